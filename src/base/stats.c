/* SPDX-License-Identifier: Apache-2.0 */
#include "base/stats.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static int compare_doubles(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

void stats_sort(double *values, size_t count)
{
    if (count > 1)
        qsort(values, count, sizeof *values, compare_doubles);
}

double stats_median(double *values, size_t count)
{
    stats_sort(values, count);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

double stats_mean(const double *values, size_t count)
{
    long double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return (double)(sum / count);
}

double stats_deviation(const double *values, size_t count)
{
    long double mean = stats_mean(values, count), squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return (double)sqrtl(squares / (count - 1));
}

bool same_number(double a, double b)
{
    return a == b || (isfinite(a - b) && fabs(a - b) <= 4 * DBL_EPSILON * fabs(b));
}

bool at_least(double value, double limit)
{
    return value >= limit || same_number(value, limit);
}

bool at_most(double value, double limit)
{
    return value <= limit || same_number(value, limit);
}
