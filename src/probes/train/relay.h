/* SPDX-License-Identifier: Apache-2.0 */
/* Turns what one process prints into lines for the leader. It lasts as long as the
 * keeper's process, and is never released. */
#pragma once

#include "probes/train/fold.h"
#include "probes/train/logs.h"
#include "probes/train/transport.h"

struct train_relay {
    struct arena arena;
    struct mail *mail;
    int rank;
    bool is_per_node;
    struct buffer unfinished[2]; /* of standard output and error */
    struct train_logs logs;
    struct train_transport transport;
    bool hides_nccl_info; /* from the logs, since only we asked for it */
    struct train_fold new_fold;
    VEC(struct train_fold) folds;
    double began, first_skew;
    double beat, beaten_at;
    bool has_moved, has_spoken;
    int64_t steps, last_step;
};

/* `order` is the leader's launch. */
void train_relay_open(struct train_relay *relay, struct mail *mail, int rank,
                      const json_t *order);
void train_relay_add(struct train_relay *relay, int stream, const char *data,
                     size_t length);
/* Call often: sends what has become due. */
void train_relay_tend(struct train_relay *relay);
void train_relay_flush_steps(struct train_relay *relay);
/* Send all that is left. */
void train_relay_finish(struct train_relay *relay);
