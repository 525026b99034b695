/* SPDX-License-Identifier: Apache-2.0
 * The leader's links to the crews, and the steps that it takes them through. */
#pragma once

#include "probes/lobby.h"
#include "probes/storage/storage.h"
#include "probes/storage/work.h"

enum crew_state {
    CREW_ABSENT,
    CREW_IDLE,
    CREW_ASKED,
    CREW_SET,
    CREW_WORKING,
    CREW_GONE
};

struct storage_node {
    struct mail mail;
    enum crew_state state;
    json_t *answer;       /* to its last step */
    VEC(int64_t) seconds; /* its bytes in each that is not yet printed */
};

struct storage_hub {
    FILE *out;
    const struct storage_job *job;
    struct arena arena;
    struct lobby lobby;
    struct storage_node *nodes;
    size_t count;
    int64_t troubled_us; /* when the first problem came; 0 while there is none */
    bool is_closing, saw_wrong_data;
    /* Of the step in hand: */
    const char *path, *step;
    int suspect;      /* whom it retests, or -1 */
    int64_t began_us; /* since 1970 */
    int64_t printed_seconds;
    bool
        announces; /* prints `ready` once data moves; a signal is then its proper end */
};

enum { ALL_NODES = -1 };

/* hub.c. Wait briefly for news, and take it in. */
void storage_hub_pump(struct storage_hub *hub);
/* Whether nothing has gone wrong, and no signal has come. */
bool storage_hub_goes_on(const struct storage_hub *hub);
size_t storage_hub_count(const struct storage_hub *hub, enum crew_state state);
/* To all in that state. Releases the order. */
void storage_hub_tell(struct storage_hub *hub, enum crew_state state, json_t *order);
/* The job cannot go on. The node may be NULL. */
void storage_hub_problem(struct storage_hub *hub, const struct storage_node *node,
                         const char *kind, const char *format, ...) PRINTF_LIKE(4, 5);
/* Have one node, or ALL_NODES, do the work from a common start, and print the outcome.
 * Returns whether they did it. */
bool storage_hub_step(struct storage_hub *hub, const char *step, int position,
                      const struct work *work);

/* paths.c. Survey the storage, and take the job's paths in turn. */
void storage_run_paths(struct storage_hub *hub);

/* retest.c. Each node's bytes a second in the last step, which all took. */
const double *storage_node_rates(struct storage_hub *hub);
/* Have each node that was slow at that work do it alone, in turn with a typical one. */
void storage_retest_slow_nodes(struct storage_hub *hub, const struct work *work,
                               const double *rates);
/* If the last step, which did that work, read wrong data: have it read again, by the
 * same nodes and by others. Returns whether it did. */
bool storage_retest_wrong_data(struct storage_hub *hub, const struct work *work);
