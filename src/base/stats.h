/* SPDX-License-Identifier: Apache-2.0 */
/* Statistics, and comparison that forgives only the rounding of doubles. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Smallest first. `values` may be NULL if there are none. */
void stats_sort(double *values, size_t count);

/* Each needs at least one value. The median reorders them. */
double stats_median(double *values, size_t count);
double stats_mean(const double *values, size_t count);
/* The sample standard deviation; needs at least two. */
double stats_deviation(const double *values, size_t count);

/* Inclusive limits. 37.8 is at least 90% of 42, although 42 * 0.9 > 37.8 in
 * doubles: a difference in the last three bits of the mantissa is none. */
bool at_least(double value, double limit);
bool at_most(double value, double limit);
bool same_number(double a, double b);
