/* SPDX-License-Identifier: Apache-2.0 */
/* A short check of nodes against their baseline. It keeps no evidence. */
#pragma once

#include "evidence/task.h"
#include "fingerprint/fingerprint.h"

/* In rising rank. A remark that is CANARY_HEALTHY is only a note. */
enum canary_state { CANARY_HEALTHY, CANARY_CHANGED, CANARY_UNTESTED, CANARY_FAULT };
extern const char *const canary_state_names[];

struct canary_request {
    const char *baseline_path, *launcher;
    bool is_passive;
    int retests;
    int64_t burn_ms, deadline_ms;
    string_list only;  /* the GPUs to load, by index or UUID; none for all */
    bool only_visible; /* GPUs that are hidden from us are not missed */
    int64_t job_gpus;  /* the same, if exactly so many are seen; or 0 */
    string_list ignored, environment;
    const char *root, *flip; /* for the probes; may be NULL */
};

struct remark {
    enum canary_state state;
    const char *check, *text;
};

/* A rate that was measured, once or with its retests. */
struct rate {
    const char *check, *metric;
    const struct labels *labels; /* its part and conditions */
    double baseline;             /* NAN if there is none to compare with */
    VEC(double) readings;
    size_t misses, clear_misses; /* the second: beyond the baseline's noise */
};

struct seen_gpu {
    const char *index, *uuid;
    const char *known_as; /* its index in the baseline, if only some GPUs are visible */
};

/* A node, or the nodes of the collective together. */
struct subject {
    const char *name;
    const struct node_print *known; /* NULL if the baseline lacks it */
    enum canary_state state;
    VEC(struct remark) remarks;
    VEC(struct rate *) rates;
    string_list passed;     /* the checks that ran to their end, and found nothing */
    string_list uncompared; /* metrics of the baseline that were not seen */
    stage_set stale;
    VEC(struct seen_gpu) gpus;
    bool is_group, sees_some, may_load, was_loaded, has_answered;
    bool is_shared; /* another job may be at work on its other GPUs */
};

struct canary {
    struct pool pool;
    struct canary_request request;
    struct fingerprint baseline;
    VEC(struct subject *) nodes;
    struct map nodes_by_name;
    struct subject *group; /* NULL if no collective was due */
    enum canary_state state;
    int64_t began_us, took_us;
};

/* Load the baseline for these nodes. Release the canary either way. */
int canary_open(struct canary *canary, const string_list *nodes, struct error *err);
/* Nodes that cannot be reached are not tested, which is no error. */
int canary_run(struct canary *canary, struct executor *executor, struct error *err);
void canary_release(struct canary *canary);

/* The nodes, and then the group if there is one; NULL after the last. */
struct subject *canary_subject(const struct canary *canary, size_t at);
const char *canary_form(const struct canary *canary);
/* In most of its readings. */
bool rate_is_slow(const struct rate *rate);
double rate_median(const struct rate *rate);
/* What to make of one that is slow in most readings. */
struct remark rate_weigh_loss(const struct rate *rate);

void canary_print(FILE *out, const struct canary *canary);
json_t *canary_json(const struct canary *canary);
/* Prometheus's text format. With the status of bad input, only that is given. */
void canary_metrics(const struct canary *canary, int exit_status, bool has_run,
                    struct buffer *out);
