/* SPDX-License-Identifier: Apache-2.0 */
/* What a job runs: the options, and the buffers of each collective at each size. */
#pragma once

#include "probes/gpu/values.h"
#include "probes/probe.h"

enum { COLLECTIVE_VERSION = 1, MOST_RANKS_ON_NODE = 128, MOST_RANKS = 1 << 20 };
enum { ELEMENT = sizeof(float), ROOT = 0 };

enum op {
    OP_ALL_REDUCE,
    OP_ALL_GATHER,
    OP_REDUCE_SCATTER,
    OP_ALLTOALL,
    OP_SENDRECV,
    OP_BROADCAST,
    OP_REDUCE,
};
extern const char *const op_names[];

struct job_options {
    string_list hosts; /* empty if not given */
    int64_t position, wait_ms;
    int64_t ranks; /* of this node; 0 for one on each GPU */
    /* The leader's: warmup, iterations, checks, shares_gpus, sweeps, loop and corrupt,
     * as its first line prints them. The caller releases it, even after a failure. */
    json_t *plan;
};

extern const char *const collective_options[]; /* for `struct probe` */
int job_options_read(struct arena *arena, const struct probe_request *request,
                     struct job_options *options, struct error *err);
/* Whether a plan that came from the leader is one that its options can give. */
bool plan_is_sound(const json_t *plan);

/* One rank's part in a collective. Counts and offsets are in elements. */
struct shape {
    enum op op;
    int64_t asked, size; /* bytes; `size` is what nccl-tests prints, and may be 0 */
    word count;          /* as NCCL takes it */
    word send_count, receive_count;
    word send_offset, receive_offset; /* in place */
    bool has_in_place, gives, takes;
    struct values input, result;
};

struct shape shape_of(enum op op, int64_t asked, int rank, int ranks);
