/* SPDX-License-Identifier: Apache-2.0 */
/* Tells the changes of figures and counters from their noise. */

#include <math.h>

#include "base/stats.h"
#include "base/text.h"
#include "fingerprint/comparing.h"

/* How often normal noise may show as a change, in a whole comparison. */
#define FALSE_ALARMS 0.01
/* The second side's noise counts up to this many times the first's: a fault adds to it.
 */
#define NOISE_GROWTH 3
/* A fleet has moved only by at least this many of the figure's floors. */
#define FLEET_FLOORS 2
/* The error of a median, over that of a mean. */
#define MEDIAN_ERROR 1.25
#define COUNTER_DEVIATIONS 5

void figures_pair(struct comparing *comparing, struct twin twin)
{
    struct arena *arena = &comparing->scratch;
    uint64_t key = trait_series(twin.before);
    struct map_entry *entry =
        map_entry(arena, &comparing->twins_by_series, &key, sizeof key);
    twin_list *twins = entry->value;
    if (!twins) {
        twins = entry->value = ARENA_NEW(arena, twin_list);
        VEC_PUSH(arena, &comparing->series, twins);
    }
    VEC_PUSH(arena, twins, twin);
}

static bool is_worse(const struct metric_info *info, double change)
{
    return info->better == BETTER_LOWER ? change > 0 : change < 0;
}

static double excess_of(double change, double limit)
{
    return limit > 0 ? fabs(change) / limit : change != 0 ? INFINITY : 0;
}

/* One that fell was reset, unless it is exact. */
static void compare_counter(struct comparing *comparing, const struct metric_info *info,
                            const struct twin *twin)
{
    double rise = twin->after->value - twin->before->value;
    double excess = excess_of(rise, COUNTER_DEVIATIONS * twin->before->noise);
    if (excess > 1 && (rise > 0 || counter_is_exact(info)))
        comparing_add(comparing, (struct shift){SHIFT_COUNTER, twin->node, twin->before,
                                                twin->after, rise > 0, excess});
}

static const struct trait *fleet_trait(struct comparing *comparing,
                                       const twin_list *twins, double value)
{
    static const struct labels no_part = {0};
    struct trait trait = *twins->items[0].before;
    trait.part = &no_part;
    trait.with = NULL;
    trait.value = value;
    trait.runs = (unsigned)twins->count;
    return arena_copy(&comparing->result->arena, &trait, sizeof trait);
}

/* Each part is held against itself, so what always sets parts apart is no noise here.
 * Returns the move in floors, or 0 if noise explains it. */
static double compare_fleet(struct comparing *comparing, const struct metric_info *info,
                            const twin_list *twins, double deviations)
{
    size_t count = twins->count;
    const char *first = twins->items[0].node, *last = VEC_LAST(twins)->node;
    if (count < 3 || (first && last && text_equal(first, last)))
        return 0;
    double *values = ARENA_ARRAY(&comparing->scratch, double, count), move = 0;
    for (size_t i = 0; i < count; i++) {
        const struct twin *twin = &twins->items[i];
        double floor = noise_floor(info, twin->before->value);
        values[i] = floor > 0 ? (twin->after->value - twin->before->value) / floor : 0;
    }
    double spread = fmax(robust_deviation(values, count, &move), 1);
    /* Few values may agree by luck. */
    double error =
        MEDIAN_ERROR * spread / sqrt((double)count) * (1 + 3.0 / (double)count);
    double excess = excess_of(move, fmax(FLEET_FLOORS, deviations * error));
    if (excess <= 1)
        return 0;
    for (size_t i = 0; i < count; i++)
        values[i] = twins->items[i].before->value;
    double was = stats_median(values, count);
    comparing_add(comparing,
                  (struct shift){SHIFT_FLEET, NULL, fleet_trait(comparing, twins, was),
                                 fleet_trait(comparing, twins,
                                             was + move * noise_floor(info, was)),
                                 is_worse(info, move), excess});
    return move;
}

static void compare_figure(struct comparing *comparing, const struct metric_info *info,
                           const struct twin *twin, double deviations,
                           double fleet_move)
{
    const struct trait *before = twin->before, *after = twin->after;
    double later_noise =
        fmin(fmax(after->noise, before->noise), NOISE_GROWTH * before->noise);
    double limit = deviations * hypot(before->noise, later_noise);
    double change = after->value - before->value;
    double own = change - fleet_move * noise_floor(info, before->value);
    double excess = fmin(excess_of(change, limit), excess_of(own, limit));
    if (excess > 1 && (own > 0) == (change > 0))
        comparing_add(comparing, (struct shift){SHIFT_FIGURE, twin->node, before, after,
                                                is_worse(info, change), excess});
}

/* How far normal noise hardly ever goes, in that many tries. */
static double deviations_for(size_t tries)
{
    return sqrt(2 * log((double)(tries ? tries : 1) / FALSE_ALARMS));
}

void figures_compare(struct comparing *comparing)
{
    double of_parts = deviations_for(comparing->result->figures),
           of_fleet = deviations_for(comparing->series.count);
    VEC_EACH(entry, &comparing->series) {
        const twin_list *twins = *entry;
        const struct trait *first = twins->items[0].before;
        const struct metric_info *info = metric_find(first->metric);
        bool is_counter = first->kind == TRAIT_COUNTER;
        double move = is_counter ? 0 : compare_fleet(comparing, info, twins, of_fleet);
        VEC_EACH(twin, twins) {
            if (is_counter)
                compare_counter(comparing, info, twin);
            else
                compare_figure(comparing, info, twin, of_parts, move);
        }
    }
}
