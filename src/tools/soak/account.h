/* SPDX-License-Identifier: Apache-2.0
 * How each soak of a stream stands, at any moment. */
#pragma once

#include "analysis/soak/course.h"
#include "tools/tool.h"

/* Its `gather` feeds the pieces to a state: the book, with one account for each soak
 * and load. */
extern const struct tool tool_soak;
struct soak_book;

/* The latest values; NAN where there is none. */
struct standing_gpu {
    int index;
    double clock, temperature;
    bool is_throttled;
};

struct standing_node {
    const char *name, *boot_id; /* the second may be NULL */
    double watched_s, gap_s;    /* what is only awaited is in neither */
    double sampled_s;           /* its latest sample; NAN if none came */
    bool is_lost;
    VEC(struct standing_gpu) gpus;
};

/* Times are seconds since `course.began_us`. */
struct soak_standing {
    const char *soak, *load;
    double duration_s, now_s;
    double watched_s, gap_s; /* the least and the most of any node */
    size_t legs;
    bool is_open;       /* the last leg is not over: it runs, or lost its controller */
    const char *ending; /* of the last leg, as in soak.ending */
    double rate;        /* of the latest pass or step; NAN if there is none */
    const char *rate_unit;
    double progress_s; /* when that ended; NAN likewise */
    int64_t passes;    /* or steps */
    double wrong;
    VEC(struct standing_node) nodes;
    struct soak_course course; /* with the events, the earliest first */
};

/* The accounts are in the order in which they began. */
size_t soak_book_count(const struct soak_book *book);
/* It points into the book, and holds until the next piece. */
struct soak_standing soak_book_standing(struct arena *arena,
                                        const struct soak_book *book, size_t index);
