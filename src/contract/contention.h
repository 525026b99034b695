/* SPDX-License-Identifier: Apache-2.0
 * The section `contention`: which collectives run beside which loads. */
#pragma once

#include "contract/storage.h"

/* The label `experiment` of all that the stage runs, which keeps it from other gates.
 */
#define CONTENTION_EXPERIMENT "contention"

enum contention_load {
    LOAD_CHECKPOINT,
    LOAD_LOADER,
    LOAD_BOTH,
    LOAD_COMPUTE,
    LOAD_ALL,
    CONTENTION_LOADS
};
extern const char *const contention_load_names[];
bool contention_load_takes(enum contention_load load, enum storage_path path);
bool contention_load_computes(enum contention_load load);

/* The label `job` of the stage's tasks. */
enum contention_job {
    CONTENTION_TRIAL,  /* a short collective, to learn how many calls fill the time */
    CONTENTION_BEFORE, /* the collective alone */
    CONTENTION_ALONE,  /* the load alone */
    CONTENTION_TOGETHER,
    CONTENTION_AFTER,
};
extern const char *const contention_job_names[];

struct contention_method {
    bool loads[CONTENTION_LOADS];
    string_list ops;
    int64_t size;
    double duration_s;
    double idle_share; /* of a timed stretch, in which a node's load may move nothing */
};
