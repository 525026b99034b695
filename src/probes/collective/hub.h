/* SPDX-License-Identifier: Apache-2.0 */
/* The leader's view of a job's nodes, and its links to them. */
#pragma once

#include "probes/collective/job.h"
#include "probes/collective/passes.h"
#include "probes/lobby.h"

struct hub_node {
    const char *name;
    struct mail mail;
    bool has_joined;
    enum milestone reached;
    int asked_ranks, ranks, first_rank; /* no ranks before they are launched */
    json_t *survey, *ready, *roll;      /* its messages; NULL until they come */
};

struct hub {
    FILE *out;
    struct arena arena;
    int64_t wait_ms;
    struct hub_node *nodes;
    size_t count;
    int ranks;
    struct lobby lobby;
    json_t *rows, *logs, *wrongs; /* not yet printed; the last, in a loop */
    struct passes passes;
    int64_t progress_us, beat_us;
    bool has_error, has_death, has_skipped, is_closing;
};

/* hub.c. Wait briefly for news, and take it in. */
void hub_pump(struct hub *hub);
/* Returns false if the job fails, is skipped or hangs first. */
bool hub_await(struct hub *hub, enum milestone milestone);
/* Releases the message. */
void hub_tell_all(struct hub *hub, json_t *message);
void hub_print_logs(struct hub *hub);
void hub_print_wrongs(struct hub *hub);
/* Say why nothing more can be tested. The node may be NULL. */
void hub_skip(struct hub *hub, const struct hub_node *node, const char *format, ...)
    PRINTF_LIKE(3, 4);
void hub_release(struct hub *hub);

/* place.c. Each prints what it has decided, or skips the job. */
void place_ranks(struct hub *hub, const json_t *plan);
void place_print_ranks(struct hub *hub);
/* Drop the sizes for which a GPU has no room. Returns the largest that is left. */
int64_t place_buffers(struct hub *hub, json_t *plan);

/* blame.c. After the roll call of a job that failed, print who is at fault. */
void blame_print(struct hub *hub);
