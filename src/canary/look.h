/* SPDX-License-Identifier: Apache-2.0 */
/* One task's output, held against the baseline. For this folder only. */
#pragma once

#include "canary/canary.h"
#include "fingerprint/compare.h"
#include "judge/judge.h"
#include "runner/schedule.h"
#include "stages/stages.h"

struct check {
    const char *name;
    const char *rate, *wrong; /* the metrics of a load; NULL for an inventory */
    void (*plan)(struct arena *arena, const struct stage_input *input,
                 task_list *tasks);
    const char *option; /* for its probe; may be NULL */
    bool can_flip;
};

struct look {
    struct canary *canary;
    struct subject *subject;
    const struct check *check;
    struct fingerprint now, before; /* of the subject alone */
    struct arena *arena;
    struct comparison comparison;
    struct contract *contract;
    struct judge *judge;
    struct verdict *verdict;
    VEC(struct record) records;
    VEC(const struct run *) runs;
    string_list failed; /* the metrics on which a gate has found a fault */
};

/* canary.c. The same text is kept once. */
void subject_remark(struct canary *canary, struct subject *subject,
                    enum canary_state state, const char *check, const char *format, ...)
    PRINTF_LIKE(5, 6);
#define REMARK(look, state, ...)                                                       \
    subject_remark((look)->canary, (look)->subject, state, (look)->check->name,        \
                   __VA_ARGS__)
/* How many the baseline counts; 0 if it does not say. */
double subject_known_gpus(const struct subject *node);
bool canary_ignores(const struct canary *canary, const char *metric);

/* look.c. The health gates, and those that make the node stage plan short loads. */
struct contract *look_contract(const struct canary *canary, const char *node,
                               struct error *err);
int look_at(struct canary *canary, struct subject *subject, const struct check *check,
            struct turn *turn, struct error *err);
/* The record of a metric on that GPU, or on none if it is NULL; or NULL. */
const struct record *look_record(const struct look *look, const char *metric,
                                 const char *gpu);

/* gpus.c: which GPUs are there, and which of them may be loaded; after the loads, only
 * whether they still answer. */
void gpus_survey(struct look *look);
bool gpu_is_chosen(const struct canary *canary, const struct seen_gpu *gpu);

/* reference.c: fill `before` with what the check should find, as GPUs are numbered now.
 */
void reference_make(struct look *look);
/* The baseline's trait of that metric, whose labels all stand among these; or NULL. */
const struct trait *reference_find(const struct look *look, const char *metric,
                                   const struct labels *labels);

/* changes.c */
void changes_of_gates(struct look *look);
void changes_of_traits(struct look *look);

/* rates.c */
void rates_take(struct look *look);
bool rates_need_retest(const struct subject *subject, const struct check *check);
void rates_settle(struct canary *canary, struct subject *subject,
                  const struct check *check);

/* group.c: set up `canary->group` on these nodes, and plan its collective. */
int group_plan(struct canary *canary, const string_list *nodes, task_list *tasks,
               struct error *err);
