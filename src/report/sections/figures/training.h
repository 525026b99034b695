/* SPDX-License-Identifier: Apache-2.0
 * What the parts of the section on training share. */
#pragma once

#include "base/text.h"
#include "judge/training.h"
#include "report/sections/draft.h"

struct exhibit {
    struct draft *d;
    training_list jobs; /* the baseline's too */
    struct map misses;  /* a record -> the worst mark that a gate gave it */
    size_t links;
};

/* Whether it is the candidate's, and ended well. */
bool exhibit_is_whole(const struct training_job *job);
/* The job to show a metric of, or NULL: one that missed a gate on any of `related`,
 * which may be NULL; else the longest and widest. */
const struct training_job *exhibit_choose(const struct exhibit *e, const char *metric,
                                          const char *const *related);
/* The baseline's jobs of the same kind and size that have the metric. */
training_list exhibit_incumbents(const struct exhibit *e,
                                 const struct training_job *job, const char *metric);
/* "benchmark job on 8 nodes". */
const char *exhibit_name(const struct exhibit *e, const struct training_job *job);
enum mark exhibit_mark(const struct exhibit *e, const struct training_job *job,
                       const struct record *record);

const char *exhibit_seconds(const struct exhibit *e, double seconds);
/* A figure of that record's metric, in few digits. */
const char *exhibit_figure(const struct exhibit *e, const struct record *record,
                           double number);
/* With its mark and its raw line. `record` may be NULL. */
struct cell exhibit_cell(struct exhibit *e, const struct training_job *job,
                         const struct record *record);
struct cell exhibit_metric(struct exhibit *e, const struct training_job *job,
                           const char *metric);
/* A table of one row: those of the metrics that the job has, each under its name. */
void exhibit_row(struct exhibit *e, const struct training_job *job, const char *title,
                 const char *caption, const struct label *figures, size_t count);
/* The median of the jobs' largest figures, which bears the worst of their marks. */
struct cell exhibit_median(struct exhibit *e, const training_list *jobs,
                           const char *metric, double *median);

void training_add_comparison(struct exhibit *e);
void training_add_differences(struct exhibit *e);
void training_add_charts(struct exhibit *e);
void training_add_sweeps(struct exhibit *e);
void training_add_loader(struct exhibit *e);
void training_add_ranks(struct exhibit *e);
void training_add_restores(struct exhibit *e);
void training_add_policy(struct exhibit *e);
void training_add_ledger(struct exhibit *e);
