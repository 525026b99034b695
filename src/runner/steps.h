/* SPDX-License-Identifier: Apache-2.0 */
/* What the runner's two halves share: choosing stages, and running one. */
#pragma once

#include "runner/record.h"
#include "runner/runner.h"
#include "stages/stages.h"

struct runner {
    struct ledger *ledger;
    struct campaign *campaign;
    struct arena *arena;
    const struct run_request *request;
    struct judgement *judgement;
    struct error *err;
    int64_t until_us; /* the end of the budget, on the executor's clock */
    bool connected;
    bool is_halted;  /* a drill's fault may still be in place, so nothing more is run */
    bool unfinished; /* some case was not run, so the same command has more to do */
};

void runner_say(const struct run_request *request, const char *format, ...)
    PRINTF_LIKE(2, 3);
/* For a stage that has no driver under the contract. */
#define RUNNER_UNDRIVEN "it is run only if the contract has a section of that name"
bool runner_refuses_stage(const struct contract *contract,
                          const struct run_request *request, enum stage stage);
/* The requested nodes that are not left out. */
string_list runner_active_nodes(struct runner *runner, struct arena *arena);
/* Reach the nodes, unless they are reached already. */
int runner_connect(struct runner *runner);
/* Give them back, if they are. */
void runner_disconnect(struct runner *runner);
/* Record it, unless the node is left out already. `id` may be NULL. */
int runner_leave_out(struct runner *runner, const char *node, const char *id,
                     const char *reason);
/* Record that it can be reached again, if it is left out. */
int runner_take_back(struct runner *runner, const char *node);
/* Let that time pass on the executor's clock, unless the run is interrupted. */
void runner_pause(struct runner *runner, double seconds);

/* A step's tasks, with the site's settings and the request's deadline. */
bool steps_plan(struct arena *arena, const struct stage_driver *driver,
                const struct stage_input *input, const struct run_request *request,
                task_list *tasks);
/* Run what is left of a stage. `*run` is its new stage run, or NULL if nothing was. */
int steps_run(struct runner *runner, const struct stage_driver *driver,
              struct stage_run **run);
