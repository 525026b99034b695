/* SPDX-License-Identifier: Apache-2.0 */
/* The programs that a simulated node has. Each is a file in programs/. */
#pragma once

#include "evidence/task.h"
#include "sim/flows.h"
#include "sim/random.h"

/* As a time: never. */
#define SIM_NEVER (INT64_MAX / 4)

struct sim_call {
    const struct sim_cluster *cluster;
    const struct sim_node *node;
    const struct execution *execution; /* its arguments, environment and files */
    int64_t time_us;                   /* since 1970, on the node's clock */
    struct sim_random random;          /* a new stream for each call */
    struct sim_history *history;
    int64_t steady_us; /* the executor's clock */
    struct sim_flows *flows;
};

/* The rest of a long program's output, made a slice at a time. It is the start of one
 * block from malloc(), which the executor frees. */
struct sim_sequel {
    /* Optional: print what has come by that time since the program's start. */
    void (*print)(struct sim_sequel *self, int64_t until_us, struct buffer *out);
    /* It ends at that time. `out` is NULL if it is given no chance to print. */
    void (*end)(struct sim_sequel *self, int64_t at_us, struct buffer *out);
};

/* What a program does if it is left alone. Times count from its start. */
struct sim_answer {
    struct buffer out, err;
    int code;
    int64_t prints_us, ends_us;
    struct sim_sequel *sequel; /* or NULL */
};

struct sim_program {
    const char *const *words; /* how its arguments begin; NULL-terminated */
    bool takes_more;          /* whether other arguments may follow */
    void (*answer)(struct sim_call *call, struct sim_answer *answer);
};

/* The answer of the program that the call names, or that of a node which lacks it. */
struct sim_answer sim_program_run(struct sim_call *call);
