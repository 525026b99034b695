/* SPDX-License-Identifier: Apache-2.0 */
/* Sorts metrics into kinds by the catalogue, and knows how little noise can be. */

#include "fingerprint/traits.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/stats.h"
#include "base/text.h"
#include "evidence/lasting.h"

/* Our own choices. Times wander more than rates, and a small share by whole points. */
#define RATE_FLOOR 0.005
#define TIME_FLOOR 0.02
#define POINTS_FLOOR 0.5
/* One stray error in a minute at 400 Gb/s is 4e-14, and contracts allow about 1e-12. */
#define BIT_ERRORS_FLOOR 1e-13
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
    if ((info->flags & (METRIC_ALIKE | METRIC_STEADY)) ||
        ((info->flags & METRIC_TAINTS) && info->better == BETTER_NEITHER))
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

bool trait_is_scar(const struct trait *trait)
{
    static const char *const scars[] = {"gpu.ecc_uncorrected_lifetime",
                                        "gpu.retired_pages",
                                        "gpu.remapped_uncorrected",
                                        "xid.faults",
                                        "xid.recent_faults",
                                        "pcie.acs_redirects",
                                        NULL};
    return text_index(trait->metric, scars) >= 0 ||
           (text_equal(trait->metric, "pcie.errors") &&
            text_equal(labels_get(trait->conditions, "counter"), "fatal"));
}

double noise_floor(const struct metric_info *info, double value)
{
    double size = fabs(value);
    bool has_strays = info->class == CLASS_PERFORMANCE || (info->flags & METRIC_WEARS);
    if (trait_kind_of(info) == TRAIT_COUNTER)
        return counter_is_exact(info) ? 0 : sqrt(fmax(size, has_strays));
    if (info->better == BETTER_HIGHER)
        return size * RATE_FLOOR;
    if (text_equal(info->name, "soak.bit_error_rate"))
        return fmax(size * TIME_FLOOR, BIT_ERRORS_FLOOR);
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

bool host_names_fit(const char *a, const char *b)
{
    size_t length = strlen(a) < strlen(b) ? strlen(a) : strlen(b);
    return strncasecmp(a, b, length) == 0 &&
           (a[length] == b[length] || a[length] == '.' || b[length] == '.');
}

const struct node_print *fingerprint_find_node(const struct fingerprint *print,
                                               const char *name)
{
    const struct node_print *found = fingerprint_node(print, name);
    if (found)
        return found;
    VEC_EACH(node, &print->nodes) {
        if (!host_names_fit((*node)->name, name))
            continue;
        if (found)
            return NULL;
        found = *node;
    }
    return found;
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
