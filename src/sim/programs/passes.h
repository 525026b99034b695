/* SPDX-License-Identifier: Apache-2.0 */
/* The passes of the probe `collective` under --loop. */
#pragma once

#include "sim/nccl.h"
#include "sim/programs/node.h"

struct sim_loop {
    const struct sim_group *group;
    const struct collective *op;
    int64_t size;
    int iterations, checks;
    bool is_wrong;
    double startup_s, seconds;
};

/* Gives the answer its sequel. Returns the seconds from the first pass to the end. */
double sim_passes_begin(const struct sim_loop *loop, struct sim_call *call,
                        struct sim_answer *answer);
