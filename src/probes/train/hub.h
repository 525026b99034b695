/* SPDX-License-Identifier: Apache-2.0 */
/* The leader's view of a job's nodes, and its links to them. Times are seconds on the
 * leader's steady clock until they are printed. */
#pragma once

#include "probes/lobby.h"
#include "probes/train/job.h"
#include "probes/train/train.h"

struct train_node {
    struct mail mail;
    const char *host; /* as it calls itself; NULL until it has joined */
    bool is_lost;
    /* Added to its steady clock, `shift` gives ours. Round trips bound it. */
    double shift, least_shift, most_shift, wall_offset;
    int pings_left;
    double timed_from;
    int64_t
        awaited[2]; /* the ids of its work and of a roll call; 0 once they are done */
    json_t *answer;
    json_t *profiles; /* by file */
};

enum { AWAIT_WORK, AWAIT_ROLL };

struct running_life {
    const struct train_plan *plan; /* NULL while the data is prepared */
    size_t nodes;
    double moved_at, spoke_at;
    bool has_events;
    int64_t commits;
    double killed_at, failed_at, stopped_at; /* infinite until then */
    bool is_due;
    json_t *exits, *halted;
};

struct train_hub {
    FILE *out;
    const struct job_file *job;
    struct arena arena;
    struct lobby lobby;
    struct train_node *nodes;
    size_t count;
    double epoch; /* added to our steady clock, gives seconds since 1970 */
    double patience, pumped_at, beaten_at;
    const char *folder, *address;
    int64_t ranks_per_node, last_id;
    int port, lives;
    double due_at; /* infinite without a duration */
    double log_bytes;
    struct running_life life;
    json_t *commit; /* the newest */
    bool is_over;   /* by a problem, a lost node or a signal */
    bool is_cut;    /* by a signal */
    bool is_closing;
};

/* hub.c. Wait briefly for news, and take it in. */
void train_hub_pump(struct train_hub *hub);
/* These release the line or the order. */
void train_hub_print(struct train_hub *hub, json_t *line);
/* To the first `count` nodes. */
void train_hub_tell(struct train_hub *hub, size_t count, json_t *order);
/* The same, to be answered: `slot` is AWAIT_WORK or AWAIT_ROLL. */
void train_hub_ask(struct train_hub *hub, struct train_node *nodes, size_t count,
                   int slot, json_t *order);
/* The first node that is not lost and has not answered, or NULL. */
struct train_node *train_hub_awaited(const struct train_hub *hub, int slot);
/* Measure the nodes' clocks. */
void train_hub_time(struct train_hub *hub);
/* The most by which the times of two nodes may be out of order. */
double train_hub_doubt(const struct train_hub *hub);
void train_hub_lose(struct train_hub *hub, struct train_node *node);
/* The job cannot go on. The node may be NULL. */
void train_hub_problem(struct train_hub *hub, const struct train_node *node,
                       const char *format, ...) PRINTF_LIKE(3, 4);

/* life.c. */
enum life_end { ENDED_WELL, ENDED_BY_PLAN, ENDED_BADLY };
/* Launch the ranks, and see them end. A NULL plan prepares the data. */
enum life_end train_life_run(struct train_hub *hub, const struct train_plan *plan);
/* A line from a node, with its time on our clock. */
void train_life_hear(struct train_hub *hub, struct train_node *node, json_t *line);

/* launch.c. The order that starts the life. */
json_t *train_launch_order(struct train_hub *hub);
