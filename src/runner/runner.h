/* SPDX-License-Identifier: Apache-2.0 */
/* Carries out the stages of a campaign, and journals them. */
#pragma once

#include "judge/judgement.h"
#include "launch/launcher.h"
#include "runner/ledger.h"

struct run_request {
    const struct launcher *launcher;
    string_list nodes; /* those to run on, by the contract's names */
    stage_set stages;
    bool keep_going; /* run a stage although one that it rests on has not passed */
    bool stop_at_any_miss; /* not only at a fault that taints later results */
    int64_t deadline_ms;   /* for each task; 0 for the stage's own */
    const char *party;     /* who measures; may be NULL */
    string_list command;   /* for the manifest */
    /* Called with progress, and after each stage run with the verdict so far. */
    void (*say)(const char *text);
    int (*summarize)(struct campaign *campaign, const struct stage_run *run,
                     const struct verdict *verdict, struct error *err);
};

/* Leaves the verdict on the whole folder in `judgement`; release it either way.
 * `*stopped_at` is the stage that ended the run early, or -1. */
int runner_run(struct ledger *ledger, const struct run_request *request,
               struct judgement *judgement, int *stopped_at, struct error *err);
