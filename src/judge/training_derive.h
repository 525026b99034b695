/* SPDX-License-Identifier: Apache-2.0
 * What the files that compare training jobs share. */
#pragma once

#include "analysis/training/job.h"
#include "base/text.h"
#include "judge/tally.h"
#include "judge/training.h"

/* Whether a job may be an input of a figure for `subject`. */
bool training_serves(const struct training_job *input,
                     const struct training_job *subject);

/* Feed the judge a record of the job. `labels` may be NULL. */
void training_derive_number(struct judge *judge, struct training_job *job,
                            const char *metric, double number,
                            const struct labels *labels, unsigned line);
void training_derive_gap(struct judge *judge, struct training_job *job,
                         const char *metric, const struct labels *labels,
                         const char *reason);
/* `train.manifest_differences`, naming the settings. */
void training_derive_differences(struct judge *judge, struct training_job *job,
                                 const char *against,
                                 const difference_list *differences);
const char *training_name_differences(struct arena *arena,
                                      const difference_list *differences);

/* training_contract.c: how a job differs from those of the section `train`, or NULL. */
const char *training_departure(const struct judge *judge,
                               const struct training_job *job);
/* The same for the job of a soak, from its `train.plan`. */
const char *training_soak_departure(const struct judge *judge,
                                    const train_settings *plan);

void training_against_sweep(struct judge *judge, struct training_job *job);
void training_against_baseline(struct judge *judge, struct training_job *job);

/* training_blame.c: give each failure of a job its likely cause. */
void training_blame(struct judge *judge);
/* hints_train.c: the layer and the advice for each pattern. */
enum training_pattern {
    PATTERN_UNKNOWN,
    PATTERN_SHARED_INPUT,
    PATTERN_NODE_INPUT,
    PATTERN_IDLE_GPUS,
    PATTERN_SLOW_RANK,
    PATTERN_EXPOSED,
    PATTERN_COLLECTIVE,
    PATTERN_LOST_STATE,
    PATTERN_SLOW_CHECKPOINT,
    PATTERN_STORAGE,
    PATTERN_HUNG_SAVE,
    PATTERN_LOSS,
    PATTERN_MANIFEST,
    PATTERN_MEMORY,
    PATTERN_SLOW_START,
    PATTERN_SETUP,
    PATTERN_DEAD_RANK,
    PATTERN_QUEUE,
};
/* Add the pattern's hint. `node` is NULL if no one node is at fault. */
const struct likely_cause *hints_of_training(struct judge *judge,
                                             const struct training_job *job,
                                             enum training_pattern pattern,
                                             const char *node);
