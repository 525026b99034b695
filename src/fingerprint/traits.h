/* SPDX-License-Identifier: Apache-2.0 */
/* What the catalogue makes of a metric in a fingerprint. For this folder only. */
#pragma once

#include "fingerprint/fingerprint.h"
#include "judge/current.h"

/* The label that tells the two ends of a path apart. */
#define END_LABEL "end"
/* It is not in the catalogue. */
#define CABLE_METRIC "cable"

/* Fewer values than this say little about their spread. */
enum { ENOUGH_VALUES = 3 };

/* An `enum trait_kind`, or -1 for a metric that no fingerprint holds. */
int trait_kind_of(const struct metric_info *info);
bool trait_is_wanted(const char *metric);
/* Whether each step of a counter matters: it counts faults, or is a yes or no. */
bool counter_is_exact(const struct metric_info *info);
/* The least noise that a figure or a counter of that size is taken to have. */
double noise_floor(const struct metric_info *info, double value);
/* The median, and a standard deviation that outliers do not sway. Spoils the values. */
double robust_deviation(double *values, size_t count, double *median);

/* In any case, and one of the two may lack its domain. */
bool host_names_fit(const char *a, const char *b);

/* These are the same in any pool. */
uint64_t labels_hash(uint64_t seed, const struct labels *labels);
uint64_t trait_series(const struct trait *trait); /* its metric and conditions */
uint64_t trait_key(const struct trait *trait);    /* and its part */

/* take.c; `context` is the taker. */
void taker_add(void *context, const struct current *result);
