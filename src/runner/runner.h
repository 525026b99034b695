/* SPDX-License-Identifier: Apache-2.0 */
/* Carries out the stages of a campaign, and journals them. */
#pragma once

#include "evidence/task.h"
#include "judge/judgement.h"
#include "runner/ledger.h"

struct run_request {
    struct executor *executor;
    struct executor
        *here; /* for tasks on this machine; NULL if `executor` plays it too */
    const char *launcher; /* its name, for the manifest */
    string_list nodes;    /* those to run on, by the contract's names */
    stage_set stages;
    bool keep_going; /* run a stage although one that it rests on has not passed */
    bool stop_at_any_miss; /* not only at a fault that taints later results */
    bool approved;         /* stress may run */
    bool may_sudo;         /* the inventory may run its commands that need root */
    bool is_rehearsal;     /* this machine plays every node */
    int64_t deadline_ms;   /* for each task; 0 for the stage's own */
    int64_t budget_ms;     /* for all of it; 0 for none */
    const char *party;     /* who measures; may be NULL */
    string_list command;   /* for the manifest */
    const struct stage_traffic *traffic; /* if the stage `inference` is to send any */
    void (*say)(const char *text);
    void (*progress)(const char *stage, size_t done, size_t total,
                     int64_t left_ms); /* may be NULL */
    /* Called after each stage run, with the verdict so far. */
    int (*summarize)(struct campaign *campaign, const struct stage_run *run,
                     const struct verdict *verdict, struct error *err);
};

/* If the folder's last command was the same and did not finish, this resumes it. Leaves
 * the verdict on the whole folder in `judgement`; release it either way. `*stopped_at`
 * is the stage that ended the run early, or -1. */
int runner_run(struct ledger *ledger, const struct run_request *request,
               struct judgement *judgement, int *stopped_at, struct error *err);

/* Say each command that the stages would run if every node took part. */
void runner_describe(const struct contract *contract,
                     const struct run_request *request);
