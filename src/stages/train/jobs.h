/* SPDX-License-Identifier: Apache-2.0
 * The training jobs of a campaign, from narrow to wide. */
#pragma once

#include "stages/stages.h"

enum { CANARY_STEPS = 20 };

enum train_kind { KIND_CANARY, KIND_SWEEP, KIND_FULL, KIND_DATA, KIND_RECOVERY };

struct train_case {
    enum train_tier tier;
    enum train_kind kind;
    size_t nodes; /* the first so many; 0 for all */
    int repeat;   /* from 1; 0 if it runs once */
    bool is_soak; /* a sustained job, under the tier `soak` */
};

/* The task that runs it on those nodes. Returns NULL, or why it cannot be run. */
const char *train_case_plan(struct arena *arena, const struct contract *contract,
                            const struct train_case *which, const string_list *nodes,
                            task_list *tasks);
