/* SPDX-License-Identifier: Apache-2.0 */
/* Runs tasks side by side where they share nothing. It keeps no record itself. */
#pragma once

#include "evidence/task.h"

/* One go at a task. */
struct turn {
    const struct task *task;
    struct execution *executions; /* one for each member */
    void *tag;                    /* the caller's own */
};

struct schedule {
    struct executor *executor;
    int64_t
        until_us; /* on the executor's clock: nothing runs past it; 0 for no limit */
    void *context;
    /* Each may be NULL. A failure stops all tasks. */
    int (*begin)(void *context, struct turn *turn, struct error *err);
    /* Not called for a turn that we cut short, or that is to be taken again. A stream
     * is never taken again, and always finished. */
    int (*finish)(void *context, struct turn *turn, struct error *err);
    /* After a batch of those, and before any of the begun tasks starts. */
    int (*commit)(void *context, struct error *err);
    void (*progress)(void *context, size_t done, size_t total, int64_t left_ms);
    /* Of a streamed task. It may add to the piece, and must make it durable. */
    int (*piece)(void *context, struct turn *turn, struct buffer *piece,
                 struct error *err);
};

/* Returns how many tasks were not finished, for lack of time or after Ctrl-C; or -1. */
int schedule_run(const struct schedule *schedule, const task_list *tasks,
                 struct error *err);
/* How long the tasks should take, by their estimates and claims. */
int64_t schedule_estimate_ms(const task_list *tasks);
