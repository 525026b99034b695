/* SPDX-License-Identifier: Apache-2.0
 * Fills the series of a course, and merges their bins as time grows. */
#include <math.h>

#include "tools/soak/book.h"

const int part_levels[PART_KINDS] = {GPU_CORRECTED, PORT_ERRORS, NODE_LAST};
static const int part_series[PART_KINDS] = {GPU_SERIES, PORT_SERIES, NODE_SERIES};

void series_clear(struct soak_series *series, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t bin = 0; bin < COURSE_BINS; bin++)
            series[i].bins[bin] = NAN;
}

void level_add(struct soak_series *series, struct weights *weights, size_t bin,
               float value)
{
    if (isnan(value))
        return;
    uint16_t *count = &weights->bins[bin];
    float *mean = &series->bins[bin];
    *count += *count < UINT16_MAX;
    *mean = *count == 1 ? value : *mean + (value - *mean) / (float)*count;
}

/* A series without weights is one of counts. */
static void merge_pairs(struct soak_series *series, struct weights *weights)
{
    for (size_t bin = 0; bin < COURSE_BINS; bin++) {
        bool is_used = bin < COURSE_BINS / 2;
        float a = is_used ? series->bins[2 * bin] : NAN,
              b = is_used ? series->bins[2 * bin + 1] : NAN;
        float of_a = weights && is_used ? (float)weights->bins[2 * bin] : 0,
              of_b = weights && is_used ? (float)weights->bins[2 * bin + 1] : 0;
        series->bins[bin] = isnan(a)   ? b
                            : isnan(b) ? a
                            : weights  ? a + (b - a) * of_b / (of_a + of_b)
                                       : a + b;
        if (weights)
            weights->bins[bin] = (uint16_t)fminf(of_a + of_b, UINT16_MAX);
    }
}

static void merge_part(struct soak_part *part)
{
    for (int i = 0; i < part_series[part->kind]; i++)
        merge_pairs(&part->series[i],
                    part->kind == PART_HOST || i < part_levels[part->kind]
                        ? &part->weights[i]
                        : NULL);
}

size_t account_bin(struct soak_account *account, double at_s)
{
    struct soak_course *course = &account->course;
    while (at_s >= course->bin_s * COURSE_BINS) {
        merge_pairs(&course->rate, &account->rate_weights);
        merge_pairs(&course->checkpoint_s, &account->checkpoint_weights);
        VEC_EACH(node, &account->nodes)
            VEC_EACH(part, &(*node)->parts)
                merge_part(*part);
        course->bin_s *= 2;
        course->bins = (course->bins + 1) / 2;
    }
    size_t bin = at_s > 0 ? (size_t)(at_s / course->bin_s) : 0;
    bin = bin < COURSE_BINS ? bin : COURSE_BINS - 1;
    course->bins = bin < course->bins ? course->bins : bin + 1;
    return bin;
}
