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
/* A part that moved by this many floors is held against how far its peers moved. */
#define GROSS_FLOORS 20
enum { ENOUGH_PEERS = 8 };

/* How the parts of one figure moved, each from its own earlier value, in floors. */
struct drift {
    size_t count;
    double median, spread;
    double shared; /* the median, if noise does not explain it; else 0 */
};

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
    double noise = trait_is_scar(twin->before) ? 0 : twin->before->noise;
    /* Stray errors come in bursts, to other ports in each soak. */
    if (text_equal(info->name, "soak.link_errors"))
        noise = fmax(noise, noise_floor(info, twin->after->value));
    double excess = excess_of(rise, COUNTER_DEVIATIONS * noise);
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
 */
static struct drift drift_of(struct comparing *comparing,
                             const struct metric_info *info, const twin_list *twins)
{
    struct drift drift = {twins->count};
    double *values = ARENA_ARRAY(&comparing->scratch, double, twins->count);
    for (size_t i = 0; i < twins->count; i++) {
        const struct twin *twin = &twins->items[i];
        double floor = noise_floor(info, twin->before->value);
        values[i] = floor > 0 ? (twin->after->value - twin->before->value) / floor : 0;
    }
    drift.spread = fmax(robust_deviation(values, twins->count, &drift.median), 1);
    return drift;
}

static void compare_fleet(struct comparing *comparing, const struct metric_info *info,
                          const twin_list *twins, double deviations,
                          struct drift *drift)
{
    size_t count = twins->count;
    const char *first = twins->items[0].node, *last = VEC_LAST(twins)->node;
    double move = drift->median;
    if (count < ENOUGH_VALUES || (first && last && text_equal(first, last)))
        return;
    /* Few values may agree by luck. */
    double error =
        MEDIAN_ERROR * drift->spread / sqrt((double)count) * (1 + 3.0 / (double)count);
    double excess = excess_of(move, fmax(FLEET_FLOORS, deviations * error));
    if (excess <= 1)
        return;
    double *values = ARENA_ARRAY(&comparing->scratch, double, count);
    for (size_t i = 0; i < count; i++)
        values[i] = twins->items[i].before->value;
    double was = stats_median(values, count);
    comparing_add(comparing,
                  (struct shift){SHIFT_FLEET, NULL, fleet_trait(comparing, twins, was),
                                 fleet_trait(comparing, twins,
                                             was + move * noise_floor(info, was)),
                                 is_worse(info, move), excess});
    drift->shared = move;
}

/* A trait's noise includes the fleet's spread. Where parts differ by design, as in
 * their distance from a processor, that alone would explain any loss. */
static double limit_of(const struct metric_info *info, const struct twin *twin,
                       double deviations, const struct drift *drift)
{
    double floor = noise_floor(info, twin->before->value);
    double noise = fmax(twin->before->noise, floor); /* an older file's may be less */
    double later_noise = fmin(fmax(twin->after->noise, noise), NOISE_GROWTH * noise);
    double limit = deviations * sqrt(noise * noise + later_noise * later_noise);
    if (drift->count < ENOUGH_PEERS || !(floor > 0))
        return limit;
    /* Few values may agree by luck. */
    double spread = drift->spread * (1 + ENOUGH_PEERS / (double)drift->count);
    return fmin(limit, floor * fmax(GROSS_FLOORS, deviations * spread));
}

static void compare_figure(struct comparing *comparing, const struct metric_info *info,
                           const struct twin *twin, double deviations,
                           const struct drift *drift)
{
    const struct trait *before = twin->before, *after = twin->after;
    double limit = limit_of(info, twin, deviations, drift);
    double change = after->value - before->value;
    bool is_alone = drift->count < ENOUGH_VALUES && before->runs < ENOUGH_VALUES;
    double own = change - drift->shared * noise_floor(info, before->value);
    double excess = fmin(excess_of(change, limit), excess_of(own, limit));
    if (excess > 1 && (own > 0) == (change > 0))
        comparing_add(
            comparing,
            (struct shift){
                SHIFT_FIGURE, twin->node, before, after, is_worse(info, change), excess,
                is_alone ? "the earlier figure has too few runs to know its noise"
                         : NULL});
}

/* How far normal noise hardly ever goes, in that many tries. */
static double deviations_for(size_t tries)
{
    return sqrt(2 * log((double)(tries ? tries : 1) / FALSE_ALARMS));
}

static uint64_t test_of(const char *node, const struct trait *trait)
{
    return hash_text(current_stages(trait->metric, trait->conditions), node);
}

/* A node that was tried only with one that is slow with several has shown nothing. */
static void excuse_partners(struct comparing *comparing)
{
    struct comparison *result = comparing->result;
    struct map slow = {0};
    VEC_EACH(shift, &result->shifts) {
        if (shift->kind != SHIFT_FIGURE || !shift->is_worse || shift->after->with)
            continue;
        uint64_t key = test_of(shift->node, shift->after);
        map_entry(&comparing->scratch, &slow, &key, sizeof key)->value = shift;
    }
    VEC_EACH(shift, &result->shifts) {
        if (shift->kind != SHIFT_FIGURE || !shift->is_worse || !shift->after->with)
            continue;
        uint64_t key = test_of(shift->after->with, shift->after);
        if (map_find(&slow, &key, sizeof key))
            *shift = (struct shift){SHIFT_UNMEASURED, shift->node, shift->before,
                                    .cause = "peer"};
    }
}

void figures_compare(struct comparing *comparing)
{
    double of_parts = deviations_for(comparing->result->figures),
           of_fleet = deviations_for(comparing->series.count);
    VEC_EACH(entry, &comparing->series) {
        const twin_list *twins = *entry;
        const struct trait *first = twins->items[0].before;
        const struct metric_info *info = metric_find(first->metric);
        if (first->kind == TRAIT_COUNTER) {
            VEC_EACH(twin, twins)
                compare_counter(comparing, info, twin);
            continue;
        }
        struct drift drift = drift_of(comparing, info, twins);
        compare_fleet(comparing, info, twins, of_fleet, &drift);
        VEC_EACH(twin, twins)
            compare_figure(comparing, info, twin, of_parts, &drift);
    }
    excuse_partners(comparing);
}
