/* SPDX-License-Identifier: Apache-2.0 */
/* The three parts of a training job: the leader, a supervisor on each node, and a
 * keeper for each process.
 *
 * A message with the key `train` is a line on its way to the output, and its `t` is on
 * the sender's steady clock. A supervisor answers `ping` with `pong`, and passes on
 * `moved` and `spoke`, which stand for lines that are folded or held back. Any other
 * order names what to `do`. One with an `id` gets a `done` with that id, which may
 * carry a `problem`. Whatever touches a file system or a vendor's library runs in a
 * child, so that leader and supervisor can always answer. */
#pragma once

#include "probes/mail.h"
#include "probes/probe.h"

enum { TRAIN_VERSION = 1 };
enum { TRAIN_MOST_RANKS_ON_NODE = 256 };

/* Of the leader's order to launch. */
static inline int train_ranks_per_node(const json_t *order)
{
    return (int)json_get_clamped(order, "ranks_per_node", 0, TRAIN_MOST_RANKS_ON_NODE);
}
/* Nothing more is read from those who feed a socket that is so far behind. */
enum { TRAIN_BACKLOG = 1 << 20 };

struct job_file;

/* leader.c. Returns whether it printed its end. */
bool train_lead(FILE *out, const struct probe_request *request,
                const struct job_file *job);
/* supervisor.c. Fails if the leader says no `bye`. No rank is left in any case. */
int train_supervise(struct mail *leader, int position,
                    const struct probe_request *request, struct error *err);

/* train.c. */

/* Seconds on the steady clock. */
double train_now(void);
/* A line that begins with its name, and has this time. */
json_t *train_line(const char *name, double t);
/* The seconds that a node or the storage has to answer: --wait. */
double train_patience(const struct probe_request *request);
