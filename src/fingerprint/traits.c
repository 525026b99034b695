/* SPDX-License-Identifier: Apache-2.0 */
/* Sorts metrics into kinds by the catalogue, and knows how little noise can be. */

#include "fingerprint/traits.h"

#include <math.h>

#include "base/stats.h"
#include "base/text.h"
#include "evidence/lasting.h"

/* Our own choices. Times wander more than rates, and a small share by whole points. */
#define RATE_FLOOR 0.005
#define TIME_FLOOR 0.02
#define POINTS_FLOOR 0.5
/* A normal distribution's deviation, over its median distance from the median. */
#define MAD_TO_DEVIATION 1.4826

const char *const trait_kind_names[] = {"identity", "version", "setting", "cable",
                                        "counter",  "figure",  NULL};

int trait_kind_of(const struct metric_info *info)
{
    if (!info)
        return -1;
    if (info->flags & METRIC_SERIAL)
        return TRAIT_IDENTITY;
    if (info->flags & METRIC_SOFTWARE)
        return TRAIT_VERSION;
    if (info->flags & (METRIC_ALIKE | METRIC_STEADY))
        return TRAIT_SETTING;
    if (!info->unit || info->better == BETTER_NEITHER)
        return -1;
    if (info->better == BETTER_LOWER && text_equal(info->unit, "count"))
        return TRAIT_COUNTER;
    return info->class == CLASS_PERFORMANCE || info->class == CLASS_RECOVERY
               ? TRAIT_FIGURE
               : -1;
}

bool trait_is_wanted(const char *metric)
{
    return trait_kind_of(metric_find(metric)) >= 0;
}

bool counter_is_exact(const struct metric_info *info)
{
    return !class_is_waivable(info->class) || text_starts(info->summary, "1 if ");
}

double noise_floor(const struct metric_info *info, double value)
{
    double size = fabs(value);
    if (trait_kind_of(info) == TRAIT_COUNTER)
        return counter_is_exact(info)             ? 0
               : info->class == CLASS_PERFORMANCE ? sqrt(fmax(size, 1))
                                                  : sqrt(size);
    if (info->better == BETTER_HIGHER)
        return size * RATE_FLOOR;
    return fmax(size * TIME_FLOOR, text_equal(info->unit, "%") ? POINTS_FLOOR : 0);
}

double robust_deviation(double *values, size_t count, double *median)
{
    *median = stats_median(values, count);
    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i] - *median);
    return MAD_TO_DEVIATION * stats_median(values, count);
}

uint64_t labels_hash(uint64_t seed, const struct labels *labels)
{
    VEC_EACH(label, labels)
        seed = hash_text(hash_text(seed, label->key), label->value);
    return seed;
}

uint64_t trait_series(const struct trait *trait)
{
    return labels_hash(hash_text(trait->kind, trait->metric), trait->conditions);
}

uint64_t trait_key(const struct trait *trait)
{
    return labels_hash(trait_series(trait), trait->part);
}

void fingerprint_release(struct fingerprint *print)
{
    pool_release(&print->pool);
    *print = (struct fingerprint){0};
}

struct node_print *fingerprint_node(const struct fingerprint *print, const char *name)
{
    return map_get(&print->nodes_by_name, name);
}

struct node_print *fingerprint_add_node(struct fingerprint *print, const char *name)
{
    struct arena *arena = &print->pool.arena;
    struct node_print *node = fingerprint_node(print, name);
    if (node)
        return node;
    node = ARENA_NEW(arena, struct node_print);
    node->name = pool_intern(&print->pool, name);
    map_put(arena, &print->nodes_by_name, name, node);
    VEC_PUSH(arena, &print->nodes, node);
    return node;
}
