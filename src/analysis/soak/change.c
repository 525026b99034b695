/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/soak/change.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Of normal noise: its deviation, over the median distance between neighbours. */
#define NOISE_PER_JUMP 1.05
/* A loss of this many deviations is no chance, even among thousands of parts. */
#define CERTAIN 4
/* Percent. Below it, no closer look is worth its time. */
#define SLIGHT_LOSS 1.0
#define AGREEMENT 0.35
#define SAME_SHAPE 0.9

enum { LONG_SERIES = 40 };

double values_ranked(double *values, size_t count, size_t rank)
{
    ptrdiff_t low = 0, high = (ptrdiff_t)count - 1, wanted = (ptrdiff_t)rank;
    while (low < high) {
        double pivot = values[wanted];
        ptrdiff_t i = low, j = high;
        while (i <= j) {
            while (i < high && values[i] < pivot)
                i++;
            while (j > low && values[j] > pivot)
                j--;
            if (i <= j) {
                double held = values[i];
                values[i++] = values[j];
                values[j--] = held;
            }
        }
        low = j < wanted ? i : low;
        high = wanted < i ? j : high;
    }
    return values[rank];
}

void points_take(struct points *points, const struct soak_series *series, size_t first,
                 size_t end)
{
    points->count = 0;
    for (size_t bin = first; bin < end && bin < COURSE_BINS; bin++) {
        if (!isfinite(series->bins[bin]))
            continue;
        points->values[points->count] = series->bins[bin];
        points->bins[points->count++] = (int)bin;
    }
}

double points_ranked(const struct points *points, size_t first, size_t count,
                     size_t rank)
{
    double copy[COURSE_BINS];
    memcpy(copy, points->values + first, count * sizeof *copy);
    return values_ranked(copy, count, rank);
}

double points_median(const struct points *points, size_t first, size_t count)
{
    return points_ranked(points, first, count, count / 2);
}

double points_noise(const struct points *points)
{
    double jumps[COURSE_BINS];
    if (points->count < 2)
        return 0;
    size_t count = points->count - 1;
    for (size_t i = 0; i < count; i++)
        jumps[i] = fabs(points->values[i + 1] - points->values[i]);
    return NOISE_PER_JUMP * values_ranked(jumps, count, (count - 1) / 2);
}

/* What lasts for less than half of this is an outlier. */
static size_t window_of(const struct points *points)
{
    return points->count < LONG_SERIES ? 3 : 5;
}

void points_smooth(struct points *smooth, const struct points *points)
{
    size_t window = window_of(points), count = points->count;
    *smooth = *points;
    for (size_t i = 0; count >= window && i < count; i++) {
        size_t first = i < window / 2 ? 0 : i - window / 2;
        first = first + window > count ? count - window : first;
        smooth->values[i] = points_median(points, first, window);
    }
}

/* By least squares on the running median, over every pair of corners. */
struct ramp change_ramp(const struct points *points)
{
    struct points smooth;
    points_smooth(&smooth, points);
    const double *y = smooth.values;
    const int *x = smooth.bins;
    double count = (double)smooth.count, mean = 0, best = -1, rest = 0;
    for (size_t i = 0; i < smooth.count; i++)
        mean += y[i] / count;
    struct ramp ramp = {0};
    for (size_t a = 0; a + 1 < smooth.count; a++) {
        rest -= y[a] - mean;
        double sum_x = 0, sum_xx = 0, sum_xy = 0, beyond = rest;
        for (size_t b = a + 1; b < smooth.count; b++) {
            double run = x[b] - x[a], level = count - 1 - (double)b;
            sum_x += run;
            sum_xx += run * run;
            sum_xy += run * (y[b] - mean);
            beyond -= y[b] - mean;
            double total = sum_x + level * run, product = sum_xy + beyond * run,
                   slope =
                       product / (sum_xx + level * run * run - total * total / count),
                   before = mean - slope * total / count;
            if (slope * product > best) {
                best = slope * product;
                ramp = (struct ramp){x[a], x[b], before, before + slope * run};
            }
        }
    }
    return ramp;
}

static double percent_lost(double before, double after)
{
    return before > 0 && after < before ? 100 * (before - after) / before : 0;
}

double change_loss(const struct points *points)
{
    size_t count = points->count, window = window_of(points),
           head = count / 8 > window ? count / 8 : window,
           quarter = count / 4 > window ? count / 4 : window;
    /* A slow start must not hide a late drop. */
    double start =
               fmax(points_median(points, 0, head), points_median(points, 0, count)),
           end = points_median(points, count - window, window);
    if (start - end < CERTAIN * points_noise(points))
        end = points_median(points, count - quarter, quarter);
    double loss = percent_lost(start, end);
    if (loss < SLIGHT_LOSS)
        return loss;
    /* The medians miss both ends of a slope. The ramp does not, where it fits. */
    struct ramp ramp = change_ramp(points);
    double fitted = percent_lost(ramp.before, ramp.after);
    return fitted > loss && fitted < (1 + AGREEMENT) * loss ? fmin(fitted, 100) : loss;
}

double change_chance(const struct points *points)
{
    /* Five deviations of the distance between the medians of an eighth and a quarter.
     */
    double deviation = 1.25 * points_noise(points) * sqrt(12 / (double)points->count);
    return 100 * 5 * deviation / points_median(points, 0, points->count);
}

static double progress(const struct ramp *ramp, size_t bin)
{
    return fmin(1, fmax(0, ((double)bin - ramp->from) / (ramp->until - ramp->from)));
}

static double correlation(const struct ramp *own, const struct ramp *other, size_t end)
{
    double a = 0, b = 0, aa = 0, bb = 0, ab = 0, count = (double)end;
    for (size_t bin = 0; bin < end; bin++) {
        double x = progress(own, bin), y = progress(other, bin);
        a += x;
        b += y;
        aa += x * x;
        bb += y * y;
        ab += x * y;
    }
    return (ab - a * b / count) / sqrt((aa - a * a / count) * (bb - b * b / count));
}

bool change_coincides(const struct ramp *own, const struct ramp *other, size_t end)
{
    /* The gentler a slope, the less sure is its beginning. */
    int slack = 2 + (other->until - other->from) / 8;
    if (abs(own->from - other->from) <= slack)
        return true;
    return own->from <= other->until && other->from <= own->until &&
           correlation(own, other, end) >= SAME_SHAPE;
}

double change_onset(const struct ramp *ramp, const struct soak_course *course)
{
    return (ramp->from + 1) * course->bin_s;
}
