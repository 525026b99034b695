/* SPDX-License-Identifier: Apache-2.0 */
/* Warns of terms that prove less than they seem to. */

#include <math.h>
#include <strings.h>

#include "analysis/ceiling.h"
#include "analysis/lint/linter.h"
#include "base/clock.h"
#include "base/text.h"
#include "evidence/settings.h"

enum { FEWEST_PLACES = 3 };

static void warn(struct linter *l, const struct gate *gate, const char *rule,
                 const char *reason, const char *remedy)
{
    lint_note(l, gate, (struct remark){WARNING, rule, reason, remedy});
}

static bool is_builtin(const struct linter *l, const struct gate *gate)
{
    const char *name = text_after(gate->defined_by, "profile ");
    VEC_EACH(profile, &l->contract->profiles)
        if (text_equal(profile->name, name))
            return profile->is_builtin;
    return !text_equal(gate->defined_by, "contract");
}

/* Sizes may differ: a floor at any of them catches a slow fleet. */
static bool may_share_results(const struct gate *a, const struct gate *b)
{
    VEC_EACH(term, &a->where) {
        const struct term *other = gate_term(b, term->key);
        bool shared = !other || !term->values.count || !other->values.count ||
                      text_equal(term->key, "size");
        VEC_EACH(value, &term->values)
            shared = shared || list_has(&other->values, *value);
        if (!shared)
            return false;
    }
    return !a->stages || !b->stages || (a->stages & b->stages);
}

static bool has_anchor(const struct linter *l, const struct gate *gate)
{
    const struct metric_info *info = metric_find(gate->metric);
    bool wants_cap = info ? info->better == BETTER_LOWER : !gate->min.unit;
    VEC_EACH(other, &l->contract->gates)
        if (other->purpose == GATE_JUDGES && other->of != OF_FLEET_MEDIAN &&
            other->of != OF_GATE &&
            ((wants_cap ? other->max.unit : other->min.unit) || other->allowed.count) &&
            metric_patterns_overlap(other->metric, gate->metric) &&
            may_share_results(gate, other))
            return true;
    return false;
}

/* The most places that the gate's results can have; 0 if that cannot be told. */
static double count_places(struct linter *l, const struct gate *gate)
{
    const struct term *some = gate_term(gate, "node");
    double nodes = (double)(some && some->values.count ? some->values.count
                                                       : l->cluster->nodes.count),
           most = 0;
    if (!text_starts(gate->metric, "collective.")) {
        bool per_gpu = (gate->each & EACH_GPU) ||
                       (!gate->each && (gate->stages & STAGE_BIT(STAGE_NODE)));
        bool per_port = (gate->each & EACH_PORT) || text_starts(gate->metric, "rdma.");
        return nodes * (per_gpu    ? l->cluster->gpus_per_node
                        : per_port ? (double)l->cluster->rails.count
                                   : 1);
    }
    struct shapes shapes = shapes_of_gate(l, l->cluster, gate);
    VEC_EACH(run, &shapes.runs)
        most = fmax(most, (double)run->nodes >= nodes ? fmin(nodes, 1) : nodes);
    return most;
}

static void advise_median(struct linter *l, const struct gate *gate)
{
    double places = count_places(l, gate);
    if (!has_anchor(l, gate))
        warn(l, gate, "median-without-floor",
             "no absolute floor stands beside the fleet median, so a uniformly slow "
             "fleet passes",
             SAY(l, "add a gate on the same %s with a limit of its own", gate->metric));
    if (places > 0 && places < FEWEST_PLACES)
        warn(l, gate, "median-of-few",
             SAY(l,
                 "a fleet median takes three places, and this gate has %.0f, so it is "
                 "never tested",
                 places),
             "use an absolute limit, or make the gate `optional`");
}

static void advise_open(struct linter *l, const struct gate *gate)
{
    string_list open = {0};
    if (!gate_term(gate, "op"))
        VEC_PUSH(l->arena, &open, "op");
    if (!gate_term(gate, "size"))
        VEC_PUSH(l->arena, &open, "size");
    if (!gate_term(gate, "ranks") && !gate_term(gate, "nodes"))
        VEC_PUSH(l->arena, &open, "ranks");
    if (open.count)
        warn(l, gate, "open-conditions",
             SAY(l,
                 "the gate leaves %s open, so unlike runs are held to one limit, and "
                 "any of them satisfies it",
                 text_join(l->arena, &open, ", ")),
             "name them, as in `where: {op: all_reduce, ranks: 16, size: 4 GiB}`");
}

static void advise_collective(struct linter *l, const struct gate *gate)
{
    struct shapes shapes = shapes_of_gate(l, l->cluster, gate);
    bool crosses = false;
    VEC_EACH(run, &shapes.runs)
        crosses |= ceiling_domains(l->cluster, run->nodes) > 1;
    advise_open(l, gate);
    if (crosses && !gate->transport && !gate_term(gate, "transport") &&
        !text_equal(l->cluster->fabric_type, "tcp"))
        warn(l, gate, "no-transport",
             "a run across nodes may fall back to TCP, and the gate does not ask how "
             "it went",
             "add `transport: rdma`");
    if (text_equal(gate->metric, "collective.algbw"))
        warn(l, gate, "algbw",
             "algbw changes with the number of ranks, and published figures are bus "
             "bandwidth",
             "gate on collective.busbw");
}

/* Whether the gate is about each part of a cluster, and not about one job on all of it.
 */
static bool needs_each(const struct linter *l, const struct gate *gate)
{
    const struct term *ranks = gate_term(gate, "ranks");
    double gpus = (double)cluster_gpus(l->cluster),
           nodes = (double)l->cluster->nodes.count;
    if (text_starts(gate->metric, "collective."))
        return !(ranks && ranks->all_ranks) &&
               !(gpus > 0 && lint_demanded(ranks) >= gpus) &&
               !(nodes > 0 && lint_demanded(gate_term(gate, "nodes")) >= nodes);
    return text_starts(gate->metric, "rdma.") || (gate->stages & STAGE_BIT(STAGE_NODE));
}

void lint_advise_gate(struct linter *l, const struct gate *gate)
{
    /* The built-in profiles are not the user's to reword. */
    if (is_builtin(l, gate))
        return;
    if (!gate_has_limit(gate))
        warn(l, gate, "no-limit", "the gate only reports its figure, and never passes",
             "add min, max or equals");
    if (gate->of == OF_FLEET_MEDIAN)
        advise_median(l, gate);
    if (text_starts(gate->metric, "collective.") && gate->class == CLASS_PERFORMANCE)
        advise_collective(l, gate);
    if (!gate->each && !gate_term(gate, "node") && needs_each(l, gate))
        warn(l, gate, "no-each",
             "without `each`, one result anywhere passes the gate, and a part that was "
             "left out goes unnoticed",
             l->cluster->nodes.count
                 ? "add `each: node`, or gpu or port"
                 : "give cluster.nodes, and add `each: node`, or gpu or port");
}

/* Also those that force TCP, and any other switch that turns something off. */
static bool is_override(const struct pair *setting)
{
    if (text_equal(setting->key, "NCCL_NET"))
        return strcasecmp(setting->value, "socket") == 0;
    return setting_is_override(setting->key, setting->value) ||
           (text_starts(setting->key, "NCCL_") && text_ends(setting->key, "_DISABLE") &&
            !text_equal(setting->value, "0"));
}

static void advise_settings(struct linter *l)
{
    VEC_EACH(setting, &l->contract->environment)
        if (is_override(setting))
            lint_note_at(
                l, doc_get(doc_get(doc_get(l->root, "site"), "env"), setting->key),
                (struct remark){WARNING, "diagnostic-override",
                                "this is an override for diagnosis. Declared in "
                                "site.env it joins the baseline, so the cluster is "
                                "accepted in a setup that hides a path or a fault",
                                "remove it, unless production runs with it; a gate "
                                "asks for Ring with `where: {algorithm: ring}`",
                                SAY(l, "%s=%s", setting->key, setting->value)});
}

static void advise_waivers(struct linter *l, int64_t date)
{
    VEC_EACH(waiver, &l->contract->waivers)
        if (waiver->expires < date)
            lint_note(l,
                      &(struct gate){.id = waiver->gate,
                                     .file = waiver->file,
                                     .line = waiver->line},
                      (struct remark){
                          WARNING, "expired-waiver",
                          "the waiver has expired, and covers nothing",
                          "remove it, or agree on a new date",
                          SAY(l, "expires: %s", date_format(waiver->expires).text)});
}

static void advise_stages(struct linter *l)
{
    const struct contract *contract = l->contract;
    const struct doc *listed = doc_get(l->root, "stages");
    stage_set bare = contract->stages & ~contract->optional_stages;
    VEC_EACH(gate, &contract->gates)
        if (gate->purpose == GATE_JUDGES && !gate->optional &&
            stages_single(gate->stages) >= 0)
            bare &= ~gate->stages;
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        if (bare & STAGE_BIT(stage))
            lint_note_at(
                l, listed ? listed : doc_get(l->root, "scope"),
                (struct remark){WARNING, "stage-without-gate",
                                "the stage has no gate that is required, so the "
                                "verdict is a hold at best",
                                SAY(l,
                                    "add one, with `stage: %s` if its metric does not "
                                    "tell; or list `stages` without it",
                                    stage_names[stage]),
                                SAY(l, "stage %s", stage_names[stage])});
}

static void advise_soak(struct linter *l)
{
    static const char *const words[] = {"trend", "slope", "decline", "drift", NULL};
    const struct gate *first = NULL;
    VEC_EACH(gate, &l->contract->gates) {
        if (gate->purpose != GATE_JUDGES || gate->stages != STAGE_BIT(STAGE_SOAK))
            continue;
        if (text_has_any(gate->metric, words))
            return;
        first = first ? first : gate;
    }
    if (first)
        warn(l, first, "soak-without-trend",
             "the soak has no gate on a trend: a steady decline of 5% stays within 3% "
             "of the median",
             "add the section `soak`, which runs it and brings such gates; or a gate "
             "such as `metric: soak.decline, max: 2%`, and import that figure as CSV");
}

void lint_advise_contract(struct linter *l, int64_t date)
{
    advise_settings(l);
    advise_waivers(l, date);
    advise_stages(l);
    advise_soak(l);
}
