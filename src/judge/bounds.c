/* SPDX-License-Identifier: Apache-2.0 */
/* Works out a gate's limits: absolute, or a share of some reference. */

#include <math.h>
#include <string.h>

#include "analysis/ceiling.h"
#include "base/stats.h"
#include "base/text.h"
#include "judge/tally.h"

enum { FEWEST_PLACES = 3 };

bool bounds_convert(struct quantity quantity, const struct unit *unit, double *number)
{
    bool plain = unit_is_bare(quantity.unit) &&
                 (quantity.number == 0 || strcmp(unit->name, "ratio") == 0);
    if (!plain && !unit_agrees(quantity.unit, unit))
        return false;
    *number =
        plain ? quantity.number : unit_convert(quantity.number, quantity.unit, unit);
    return true;
}

static void convert(struct judge *judge, const struct group *group,
                    struct quantity quantity, double *number, struct bounds *bounds)
{
    if (quantity.unit && !bounds_convert(quantity, group->unit, number))
        bounds->unknown = arena_printf(
            judge->arena,
            "%s is measured in '%s', which does not convert to the gate's '%s'",
            group->metric, group->unit->name, quantity.unit->name);
}

static void apply_shares(const struct gate *gate, struct bounds *bounds)
{
    double reference = bounds->reference;
    /* 90% of a negative figure lies below it, as for a positive one. */
    if (gate->min.unit)
        bounds->low = reference *
                      (reference < 0 ? 200 - gate->min.number : gate->min.number) / 100;
    if (gate->max.unit)
        bounds->high = reference *
                       (reference < 0 ? 200 - gate->max.number : gate->max.number) /
                       100;
}

static void from_fleet(struct judge *judge, struct tally *tally,
                       const struct group *group, struct bounds *bounds)
{
    size_t places = group_fleet_median(group, &bounds->reference);
    if (places < FEWEST_PLACES)
        bounds->unknown = arena_printf(judge->arena,
                                       "a fleet median takes %d places that were "
                                       "measured alike, and the results%s have %zu",
                                       FEWEST_PLACES,
                                       outcome_group_name(judge, tally, group), places);
}

static const char *collective_ceiling(const struct cluster *cluster,
                                      const struct group *group, double *ceiling)
{
    if (text_equal(labels_get(group->conditions, "offload"), "sharp"))
        return "the ceiling does not hold for reduction in the switches";
    return ceiling_of_cluster(cluster, labels_get(group->conditions, "op"),
                              labels_integer(group->conditions, "ranks", 0),
                              labels_integer(group->conditions, "nodes", 0), ceiling);
}

static void from_ceiling(const struct judge *judge, const struct group *group,
                         struct bounds *bounds)
{
    const struct cluster *cluster = &judge->contract->cluster;
    bool is_rdma = !strcmp(group->metric, "rdma.bandwidth") ||
                   !strcmp(group->metric, "port.rate") ||
                   !strcmp(group->metric, "gpu.nic_rate");
    bounds->reference = cluster->rate_gbit_s;
    if (!is_rdma && strcmp(group->metric, "collective.busbw") != 0)
        bounds->unknown = "only port.rate, gpu.nic_rate, rdma.bandwidth and "
                          "collective.busbw have a ceiling";
    else if (cluster->rate_gbit_s <= 0)
        bounds->unknown = "a ceiling needs cluster.nic.rate or a profile";
    else if (!is_rdma)
        bounds->unknown = collective_ceiling(cluster, group, &bounds->reference);
    else if (text_equal(labels_get(group->conditions, "direction"), "both") ||
             labels_integer(group->conditions, "ports", 1) > 1)
        bounds->unknown = "a total of both directions, or of two ports, is never "
                          "compared with a one-way link rate";
}

/* What one training job states of its size and its GPU, the other must too; and for
 * an efficiency, both. */
static bool are_alike_jobs(const char *metric, const struct labels *reference,
                           const struct labels *measured)
{
    static const char *const keys[] = {"nodes", "ranks", "accelerator", "base_nodes"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *value = labels_get(measured, keys[i]);
        if (!text_equal(labels_get(reference, keys[i]), value) ||
            (!value && text_equal(metric, "train.scaling_efficiency")))
            return false;
    }
    return true;
}

/* The whole of one cluster may be a step in the sweep of a larger. */
static bool are_sweep_and_full(const struct label *label, const char *value)
{
    static const char *const plain[] = {"sweep", "full", NULL};
    return !strcmp(label->key, "job") && value && text_index(value, plain) >= 0 &&
           text_index(label->value, plain) >= 0;
}

/* A reference must state what decides a figure, and contradict nothing. */
static bool comparable(const struct judge *judge, const struct labels *reference,
                       const struct group *group)
{
    const struct labels *measured = group->conditions;
    if (group->info && metric_stages(group->metric) == STAGE_BIT(STAGE_TRAIN) &&
        !are_alike_jobs(group->metric, reference, measured))
        return false;
    VEC_EACH(label, measured) {
        const struct label_info *info = label_find(label->key);
        const char *stated = labels_get(reference, label->key);
        bool decides = (info && (info->flags & LABEL_COMPARED)) ||
                       !strcmp(label->value, "both") ||
                       !strcmp(label->value, "in-place");
        if (!stated && decides)
            return false;
    }
    VEC_EACH(label, reference) {
        const char *value = labels_get(measured, label->key);
        int64_t size = labels_integer(measured, "size", -1),
                wanted = labels_integer(reference, "size", -1);
        const struct label_info *info = label_find(label->key);
        if (contract_label_role(judge->contract, label->key) != ROLE_CONDITION ||
            !strcmp(label->key, "baseline") || !strcmp(label->key, "party") ||
            text_equal(value, label->value) || are_sweep_and_full(label, value))
            continue;
        if (!value && !(info && (info->flags & LABEL_COMPARED)) &&
            strcmp(label->value, "both") && strcmp(label->value, "in-place"))
            continue;
        if (strcmp(label->key, "size") != 0 ||
            !match_size((double)wanted, (double)size,
                        labels_integer(measured, "ranks", 0)))
            return false;
    }
    return true;
}

static const struct group *reference_group(const struct judge *judge,
                                           const struct tally *tally,
                                           const struct group *group)
{
    /* The last one given is the newest. */
    for (size_t i = tally->references.count; i--;) {
        const struct group *reference = tally->references.items[i];
        if (reference->counted && reference->metric == group->metric &&
            comparable(judge, reference->conditions, group))
            return reference;
    }
    return NULL;
}

static bool has_loose_baseline(const struct judge *judge)
{
    VEC_EACH(state, &judge->runs)
        if ((*state)->run->is_reference)
            return !judge->campaign;
    return false;
}

/* Whether a result of the contract's baseline names a place, and it is this one. */
static bool is_for_place(const struct judge *judge,
                         const struct reference_result *result,
                         const struct place *place)
{
    bool names_one = false;
    VEC_EACH(pair, &result->labels) {
        if (contract_label_role(judge->contract, pair->key) != ROLE_PLACE)
            continue;
        const struct host *host =
            !strcmp(pair->key, "node") || !strcmp(pair->key, "peer")
                ? cluster_find(&judge->contract->cluster, pair->value)
                : NULL;
        if (!text_equal(labels_get(place->labels, pair->key),
                        host ? host->name : pair->value))
            return false;
        names_one = true;
    }
    return names_one;
}

/* Takes the results of one place, or of all if `place` is NULL. */
static bool from_contract_baseline(struct judge *judge, const struct group *group,
                                   const struct place *place, struct bounds *bounds)
{
    VEC(double) values = {0};
    VEC_EACH(result, &judge->contract->baseline.results) {
        const struct labels *labels = labels_none(judge->pool);
        double number = 0;
        if (strcmp(result->metric, group->metric) != 0 ||
            (place && !is_for_place(judge, result, place)))
            continue;
        VEC_EACH(pair, &result->labels)
            labels = labels_with(judge->pool, labels, pair->key, pair->value);
        if (!comparable(judge, labels, group))
            continue;
        convert(judge, group, result->value, &number, bounds);
        VEC_PUSH(judge->arena, &values, number);
    }
    if (values.count)
        bounds->reference = stats_median(values.items, values.count);
    return values.count > 0;
}

static void take_median(struct judge *judge, const struct group *group,
                        const struct group *source, struct bounds *bounds)
{
    double median = 0;
    if (group_fleet_median(source, &median) == 0)
        bounds->unknown = "the reference has no figure";
    else
        convert(judge, group, (struct quantity){median, source->unit},
                &bounds->reference, bounds);
}

static void from_baseline(struct judge *judge, struct tally *tally,
                          const struct group *group, struct bounds *bounds)
{
    const struct group *reference = reference_group(judge, tally, group);
    EACH_TALLY(setting, judge) {
        if (setting->gate->purpose != GATE_CONFIGURATION)
            continue;
        judge_evaluate(judge, setting);
        const struct gate_result *result = setting->result;
        if (result->state != STATE_PASS) {
            bounds->unknown = arena_printf(
                judge->arena, "the baseline is for %s %s, and here it is %s",
                setting->gate->metric, setting->gate->allowed.items[0].text,
                result->failures.count ? result->failures.items[0].value.text
                                       : "not shown everywhere");
            return;
        }
    }
    if (reference)
        take_median(judge, group, reference, bounds);
    else if (!from_contract_baseline(judge, group, NULL, bounds))
        bounds->unknown = arena_printf(
            judge->arena,
            "no baseline result of %s was taken under the same conditions (%s)%s",
            group->metric, labels_describe(judge->arena, group->conditions),
            has_loose_baseline(judge)
                ? "; labels do not reach the files of --baseline, as they do with "
                  "`shakedown import --baseline`"
                : "");
}

/* The contract asks for this comparison, so op and ranks may differ; size may not. */
static const struct group *other_gates_group(const struct tally *other,
                                             const struct group *group)
{
    const struct group *found = NULL;
    int64_t size = labels_integer(group->conditions, "size", -1);
    VEC_EACH(entry, &other->groups) {
        const struct labels *conditions = (*entry)->conditions;
        int64_t theirs = labels_integer(conditions, "size", -1);
        bool fits = size < 0 || theirs < 0 ||
                    match_size((double)size, (double)theirs,
                               labels_integer(conditions, "ranks", 0)) ||
                    match_size((double)theirs, (double)size,
                               labels_integer(group->conditions, "ranks", 0));
        static const char *const alike[] = {"offload", "direction", "baseline",
                                            "nccl_version", "party"};
        for (size_t i = 0; i < COUNT_OF(alike); i++) {
            const char *own = labels_get(group->conditions, alike[i]),
                       *others = labels_get(conditions, alike[i]);
            fits &= !own || !others || own == others;
        }
        if (!(*entry)->counted || !fits)
            continue;
        if (found)
            return NULL;
        found = *entry;
    }
    return found;
}

static void from_gate(struct judge *judge, const struct tally *tally,
                      const struct group *group, struct bounds *bounds)
{
    struct tally *other = judge_tally(judge, tally->gate->of_gate);
    judge_evaluate(judge, other);
    const struct group *source = other_gates_group(other, group);
    if (other->result->state == STATE_NOT_TESTED && gate_has_limit(other->gate))
        bounds->unknown = arena_printf(
            judge->arena, "it is compared with gate %s, which is not tested",
            other->gate->id);
    else if (!source)
        bounds->unknown = arena_printf(judge->arena,
                                       "gate %s has no single figure at the same size, "
                                       "direction, offload and software",
                                       other->gate->id);
    else
        take_median(judge, group, source, bounds);
}

/* A value in a unit that no allowed figure converts to is neither right nor wrong. */
static void check_allowed_units(struct judge *judge, const struct gate *gate,
                                const struct group *group, struct bounds *bounds)
{
    double number;
    VEC_EACH(expected, &gate->allowed)
        if (!expected->is_number ||
            bounds_convert(expected->quantity, group->unit, &number))
            return;
    if (gate->allowed.count)
        convert(judge, group, gate->allowed.items[0].quantity, &number, bounds);
}

/* A count of faults is rightly zero everywhere; a rate or a score is not. */
static bool may_be_zero(const struct gate *gate, const struct group *group)
{
    if (strcmp(group->unit->dimension, "number") != 0)
        return false;
    if (group->info && group->info->better != BETTER_NEITHER)
        return group->info->better == BETTER_LOWER;
    return gate->max.unit;
}

struct bounds bounds_for_group(struct judge *judge, struct tally *tally,
                               const struct group *group)
{
    const struct gate *gate = tally->gate;
    struct bounds bounds = {.low = -INFINITY, .high = INFINITY};
    if (group->unit)
        check_allowed_units(judge, gate, group, &bounds);
    if (!group->unit || (!gate->min.unit && !gate->max.unit))
        return bounds;
    if (gate->uncertainty.unit && unit_is_percent(gate->uncertainty.unit) &&
        !unit_agrees(gate->uncertainty.unit, group->unit))
        bounds.uncertainty_share = gate->uncertainty.number / 100;
    else
        convert(judge, group, gate->uncertainty, &bounds.uncertainty, &bounds);
    if (bounds.unknown)
        return bounds;
    switch (gate->of) {
    case OF_NOTHING:
        convert(judge, group, gate->min, &bounds.low, &bounds);
        convert(judge, group, gate->max, &bounds.high, &bounds);
        return bounds;
    case OF_FIGURE:
        convert(judge, group, gate->of_figure, &bounds.reference, &bounds);
        break;
    case OF_FLEET_MEDIAN:
        from_fleet(judge, tally, group, &bounds);
        break;
    case OF_BASELINE:
        from_baseline(judge, tally, group, &bounds);
        break;
    case OF_CEILING:
        from_ceiling(judge, group, &bounds);
        break;
    case OF_GATE:
        from_gate(judge, tally, group, &bounds);
        break;
    }
    if (!bounds.unknown && gate->min.unit && bounds.reference == 0 &&
        !may_be_zero(gate, group))
        bounds.unknown = arena_printf(
            judge->arena, "the reference for %s is zero, so a share of it is no floor",
            group->metric);
    apply_shares(gate, &bounds);
    return bounds;
}

/* The samples are sorted by the id of their place. */
static size_t find_place(const struct group *group, const struct place *place)
{
    size_t low = 0, high = group->samples.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (group->samples.items[middle].view->place->labels->id < place->labels->id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct bounds bounds_for_place(struct judge *judge, struct tally *tally,
                               const struct group *group, const struct bounds *of_group,
                               const struct place *place)
{
    const struct gate *gate = tally->gate;
    struct bounds bounds = *of_group;
    if (bounds.unknown || !group->unit ||
        (gate->of != OF_BASELINE && gate->of != OF_GATE))
        return bounds;
    const struct group *source =
        gate->of == OF_GATE
            ? other_gates_group(judge_tally(judge, gate->of_gate), group)
            : reference_group(judge, tally, group);
    if (!source && gate->of == OF_BASELINE &&
        from_contract_baseline(judge, group, place, &bounds) && bounds.reference > 0) {
        apply_shares(gate, &bounds);
        return bounds;
    }
    bounds = *of_group;
    size_t from = source ? find_place(source, place) : 0;
    double own;
    if (source && from < source->samples.count &&
        source->samples.items[from].view->place == place &&
        group_median(source, from, group_place_end(source, from), &own) && own > 0) {
        convert(judge, group, (struct quantity){own, source->unit}, &bounds.reference,
                &bounds);
        apply_shares(gate, &bounds);
    }
    return bounds;
}
