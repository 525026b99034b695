/* SPDX-License-Identifier: Apache-2.0
 * The training jobs that a judge has read, with what it derived by comparing them. */
#pragma once

#include "judge/judge.h"

struct band_point {
    int64_t step;
    double loss, low, high; /* the job's own, and the baselines' */
    unsigned line;
};

struct training_job {
    const struct run *run;
    const struct labels *facts; /* with hosts under the contract's names */
    const struct labels *kind;  /* its conditions, less those of its size */
    const string_list *hosts;
    int64_t nodes, ranks; /* 0 if it does not show them */
    VEC(struct record) records;
    VEC(struct band_point) band; /* the steps on which its loss was judged */

    /* For the judge. */
    struct run_state *state, *derived;
    const struct change *staled_by;
    bool is_apart;         /* a copy, or on spares or strangers */
    const char *departure; /* from the contract's section `train`; or NULL */
    uint64_t figures;      /* a hash of its records, whoever recorded them */
    VEC(struct training_job *) inputs;
};
typedef VEC(struct training_job *) training_list;

/* Those that are neither stale nor apart, baselines among them, in the order of
 * reading. Only for a judge that has finished. */
training_list training_jobs(const struct judge *judge, struct arena *arena);

#define EACH_FIGURE(each, job, name)                                                   \
    VEC_EACH(each, &(job)->records)                                                    \
        if (text_equal(each->metric, name))

/* The first record of a metric; with `key`, the first that has that label. */
const struct record *training_record(const struct training_job *job, const char *metric,
                                     const char *key, const char *value);
/* The number of the first, or NAN. */
double training_number(const struct training_job *job, const char *metric);
/* The median of a metric's numbers, or NAN. */
double training_median(const struct training_job *job, const char *metric);
/* A setting of the manifest, or NULL. */
const char *training_setting(const struct training_job *job, const char *name);
/* Whether it only trains: it is no canary, data job or recovery job. */
bool training_is_plain(const struct training_job *job);
/* What keeps a baseline from serving a job, whatever their sizes; or NULL. */
const char *training_mismatch(const struct training_job *job,
                              const struct training_job *baseline);

struct setting_difference {
    const char *name, *own, *other; /* NULL where it is not stated */
};
typedef VEC(struct setting_difference) difference_list;
/* Add the settings of `metric` in which two jobs differ, less those that follow from
 * their sizes. Returns how many settings were compared. */
size_t training_differences(struct arena *arena, const struct training_job *job,
                            const struct training_job *other, const char *metric,
                            difference_list *differences);
