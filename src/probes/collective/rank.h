/* SPDX-License-Identifier: Apache-2.0 */
/* One rank: a process with one GPU. */
#pragma once

#include "probes/collective/board.h"
#include "probes/collective/milestone.h"
#include "probes/collective/plan.h"
#include "probes/collective/vendor.h"
#include "probes/mail.h"

enum { CALLS_IN_FLIGHT = 128 };

struct rank {
    struct mail *mail;
    struct board *board;
    int number, count; /* in the whole job */
    struct arena arena;
    struct vendor vendor;
    bool is_ready; /* before that, an error only means that it cannot be tested */
    nccl_comm comm;
    cu_stream stream;
    cu_event events[CALLS_IN_FLIGHT + 1];
    cu_address send, receive, vote;
    cu_function kernel; /* NULL with HIP, where the host writes and compares */
    cu_address wrongs;
    unsigned blocks;
    unsigned *staging;
};

/* rank.c. Take its number and count from the order that launches it. */
void rank_place(struct rank *rank, const json_t *launch, size_t index);
/* `gpu` is an entry of the survey. A rank that fails says so and then waits to
 * be killed, since its leaving would give its peers errors of their own. So none of the
 * functions here returns a failure. */
_Noreturn void rank_run(struct rank *rank, const json_t *gpu, bool is_amd);
_Noreturn void rank_skip(struct rank *rank, const char *format, ...) PRINTF_LIKE(2, 3);
void rank_tell(struct rank *rank, json_t *message);
void rank_does(struct rank *rank, enum activity activity);
void rank_check_gpu(struct rank *rank, const char *call, unsigned status);
void rank_check_nccl(struct rank *rank, const char *call, unsigned status);
#define GPU(rank, name, ...)                                                           \
    rank_check_gpu(rank, #name, (rank)->vendor.runtime.name(__VA_ARGS__))
#define CUDA(rank, name, ...)                                                          \
    rank_check_gpu(rank, #name, (rank)->vendor.cu.name(__VA_ARGS__))
#define NCCL(rank, name, ...)                                                          \
    rank_check_nccl(rank, #name, (rank)->vendor.nccl.name(__VA_ARGS__))

/* data.c */
struct region {
    cu_address start;
    word count;
    struct values values;
};

/* Also shows that the check finds a wrong element. */
void data_prepare(struct rank *rank, int device);
/* The GPU may still be writing when this returns. */
void data_write(struct rank *rank, const struct region *region);
/* Returns how many elements are wrong, and one of them. */
word data_check(struct rank *rank, const struct region *region, struct mismatch *one);
void data_corrupt(struct rank *rank, const struct region *region, word at);

/* calls.c */
struct calls {
    struct shape shape;
    bool in_place;
    int64_t room; /* bytes of each buffer, through which the calls move on */
};

/* When each call ended and when this rank came to it, in microseconds from the start.
 */
struct call_times {
    double *ended_us, *came_us;
};

/* Make the calls back to back, and wait for the last. Returns the microseconds that all
 * took. Without `times`, nothing stands between them on the GPU. */
double calls_run(struct rank *rank, const struct calls *calls, int count,
                 const struct call_times *times);
/* A barrier. Returns whether any rank said yes. */
bool calls_vote(struct rank *rank, bool yes);

/* sweep.c. Run the plan, and tell each row. */
void sweeps_run(struct rank *rank, const json_t *plan);
