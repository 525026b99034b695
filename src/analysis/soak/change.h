/* SPDX-License-Identifier: Apache-2.0
 * How one series changed from its start to its end, in spite of outliers. */
#pragma once

#include "analysis/soak/course.h"

enum { FEWEST_BINS = 8 };

/* The bins of a series that have a value. */
struct points {
    size_t count;
    double values[COURSE_BINS];
    int bins[COURSE_BINS];
};

/* Level until the bin `from`, straight until the bin `until`, and level again. A step,
 * a steady slope and a late drop are all of this shape. */
struct ramp {
    int from, until;
    double before, after;
};

/* Of the bins from `first`, and before `end`. */
void points_take(struct points *points, const struct soak_series *series, size_t first,
                 size_t end);
/* Each needs a point. `rank` counts from the lowest. */
double points_ranked(const struct points *points, size_t first, size_t count,
                     size_t rank);
double points_median(const struct points *points, size_t first, size_t count);
/* The deviation of one point from its neighbours, which no slope or step raises. */
double points_noise(const struct points *points);
/* The running median. */
void points_smooth(struct points *smooth, const struct points *points);

/* Each needs three points. */
struct ramp change_ramp(const struct points *points);
/* In percent, and 0 for a rise. */
double change_loss(const struct points *points);
/* The loss that noise alone may show in one of thousands of such series. */
double change_chance(const struct points *points);
/* Whether two series that end before the bin `end` moved at the same time. */
bool change_coincides(const struct ramp *own, const struct ramp *other, size_t end);
/* When it began, in seconds. */
double change_onset(const struct ramp *ramp, const struct soak_course *course);

/* Reorders the values, of which there must be more than `rank`. */
double values_ranked(double *values, size_t count, size_t rank);
