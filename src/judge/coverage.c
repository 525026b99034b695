/* SPDX-License-Identifier: Apache-2.0 */
/* Holds what was measured against what the contract says should be there. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "contract/methods.h"
#include "judge/tally.h"

/* One kind of member, with a bit for each: nodes x parts, or nodes x nodes. */
struct census {
    struct judge *judge;
    struct tally *tally;
    const struct cluster *cluster;
    enum each kind;
    size_t parts;
    unsigned char **covered; /* for each node, the bits of its parts; NULL for none */
    struct arena scratch;
    string_list lacking; /* nodes with a missing member, in the current group */
};

static void cover(struct census *census, const char *name, int64_t part)
{
    const struct host *host = name ? cluster_find(census->cluster, name) : NULL;
    if (!host || part < 0 || (size_t)part >= census->parts)
        return;
    unsigned char **row = &census->covered[host->index];
    if (!*row)
        *row = arena_alloc(&census->scratch, census->parts / 8 + 1);
    (*row)[part / 8] |= (unsigned char)(1U << part % 8);
}

static bool is_covered(const struct census *census, size_t node, size_t part)
{
    const unsigned char *row = census->covered[node];
    return row && (row[part / 8] >> part % 8 & 1);
}

static int64_t rail_index(const struct cluster *cluster, const char *rail)
{
    for (size_t i = 0; i < cluster->rails.count; i++)
        if (text_equal(cluster->rails.items[i], rail))
            return (int64_t)i;
    return -1;
}

static void cover_gpus(struct census *census, const struct view *view)
{
    const struct labels *labels = view->all;
    const string_list *hosts = &view->place->hosts;
    cover(census, labels_get(labels, "node"), labels_integer(labels, "gpu", -1));
    cover(census, labels_get(labels, labels_get(labels, "peer") ? "peer" : "node"),
          labels_integer(labels, "peer_gpu", -1));
    /* A collective with a GPU of its own for each of its hosts' GPUs used them all. */
    int64_t used = labels_integer(labels, "gpus", labels_integer(labels, "ranks", -1));
    if (!labels_get(labels, "gpu") && used == (int64_t)(hosts->count * census->parts))
        VEC_EACH(host, hosts)
            for (size_t gpu = 0; gpu < census->parts; gpu++)
                cover(census, *host, (int64_t)gpu);
}

static bool asks_for_loopback(const struct gate *gate)
{
    const struct term *term = gate_term(gate, "loopback");
    return term && list_has(&term->values, "true");
}

static void cover_sample(struct census *census, const struct view *view)
{
    const string_list *hosts = &view->place->hosts;
    const char *rail = labels_get(view->all, "rail"),
               *peer_rail = labels_get(view->all, "peer_rail");
    bool one_port = census->kind == EACH_PORT && hosts->count == 1 &&
                    labels_get(view->all, "node") && labels_get(view->all, "peer") &&
                    (!peer_rail || peer_rail == rail);
    if (text_equal(labels_get(view->all, "loopback"), "true")
            ? !asks_for_loopback(census->tally->gate)
            : one_port)
        return; /* it never left the NIC */
    if (census->kind == EACH_NODE) {
        VEC_EACH(host, hosts)
            cover(census, *host, 0);
    } else if (census->kind == EACH_GPU) {
        cover_gpus(census, view);
    } else if (census->kind == EACH_PORT) {
        cover(census, labels_get(view->all, "node"), rail_index(census->cluster, rail));
        cover(census, labels_get(view->all, "peer"),
              rail_index(census->cluster, peer_rail ? peer_rail : rail));
    } else if (hosts->count == 2) {
        for (int i = 0; i < 2; i++)
            cover(census, hosts->items[i],
                  (int64_t)cluster_find(census->cluster, hosts->items[1 - i])->index);
    }
}

static void cover_group(struct census *census, const struct group *group)
{
    VEC_EACH(sample, &group->samples)
        if (sample->use == USE_COUNTS && !sample->view->place->foreign)
            cover_sample(census, sample->view);
}

/* `where` may narrow the gate to some of the cluster. */
static bool term_admits(const struct gate *gate, const char *key, const char *value)
{
    const struct term *term = gate_term(gate, key);
    double number;
    if (!term || term->kind == TERM_VALUES)
        return !term || list_has(&term->values, value);
    return value && number_parse(value, &number) && number >= term->low &&
           number <= term->high;
}

static bool is_wanted(const struct census *census, const struct host *host)
{
    const struct gate *gate = census->tally->gate;
    /* A host whose rack the contract does not give may be in any. */
    return !map_get(&census->judge->spared, host->name) &&
           term_admits(gate, "node", host->name) &&
           (!host->rack || term_admits(gate, "rack", host->rack)) &&
           (!host->leaf || term_admits(gate, "leaf", host->leaf)) &&
           (!host->domain || term_admits(gate, "domain", host->domain));
}

static bool part_is_wanted(const struct census *census, size_t node, size_t part)
{
    const struct gate *gate = census->tally->gate;
    if (census->kind == EACH_GPU)
        return !gate_term(gate, "gpu") ||
               term_admits(gate, "gpu", number_format((double)part, 15).text);
    if (census->kind == EACH_PORT)
        return term_admits(gate, "rail", census->cluster->rails.items[part]);
    return census->kind == EACH_NODE ||
           (part > node && is_wanted(census, &census->cluster->hosts[part]));
}

static void add_missing(struct census *census, size_t node, size_t part)
{
    struct arena *arena = census->judge->arena;
    struct gate_result *result = census->tally->result;
    const char *name = census->cluster->nodes.items[node];
    if (!census->lacking.count || *VEC_LAST(&census->lacking) != name)
        VEC_PUSH(arena, &census->lacking, name);
    if (result->missing.count == KEPT_MISSING) {
        result->missing_count++;
    } else if (outcome_is_new(census->judge, census->tally, TOPIC_MEMBER, census->kind,
                              node, part)) {
        result->missing_count++;
        VEC_PUSH(arena, &result->missing,
                 census->kind == EACH_NODE ? name
                 : census->kind == EACH_GPU
                     ? arena_printf(arena, "%s gpu %zu", name, part)
                 : census->kind == EACH_PORT
                     ? arena_printf(arena, "%s rail %s", name,
                                    census->cluster->rails.items[part])
                     : arena_printf(arena, "%s with %s", name,
                                    census->cluster->nodes.items[part]));
    }
}

/* Of one group; or, if that is NULL, of all of them together. */
static void take_census(struct census *census, const struct group *group)
{
    const struct cluster *cluster = census->cluster;
    struct judge *judge = census->judge;
    census->covered =
        ARENA_ARRAY(&census->scratch, unsigned char *, cluster->nodes.count);
    census->lacking = (string_list){0};
    if (group)
        cover_group(census, group);
    else
        VEC_EACH(each, &census->tally->groups)
            cover_group(census, *each);
    for (size_t node = 0; node < cluster->nodes.count; node++) {
        string_list alone = {&cluster->nodes.items[node], 1, 1};
        bool checked = false;
        for (size_t part = 0; part < census->parts; part++) {
            if (is_covered(census, node, part) || !part_is_wanted(census, node, part))
                continue;
            if (!checked && (!is_wanted(census, &cluster->hosts[node]) ||
                             outcome_attested(judge, census->tally, &alone)))
                break;
            checked = true;
            add_missing(census, node, part);
        }
    }
    arena_release(&census->scratch);
    VEC_EACH(name, &census->lacking)
        if (outcome_is_new(judge, census->tally, TOPIC_NODE, (uintptr_t)*name, 0, 0))
            VEC_PUSH(judge->arena, &census->tally->result->missing_nodes, *name);
    const char *name = group && census->lacking.count &&
                               census->tally->result->holds.count < KEPT_HOLDS
                           ? outcome_group_name(judge, census->tally, group)
                           : "";
    if (*name)
        outcome_hold(judge, census->tally, &census->lacking, NULL, 0,
                     "the results%s do not cover the cluster", name);
}

static bool wants_any(const struct census *census)
{
    for (size_t node = 0; node < census->cluster->nodes.count; node++)
        if (is_wanted(census, &census->cluster->hosts[node]))
            for (size_t part = 0; part < census->parts; part++)
                if (part_is_wanted(census, node, part))
                    return true;
    return false;
}

static const struct labels *without_size(struct judge *judge,
                                         const struct labels *labels)
{
    static const char *const sizes[] = {"nodes", "ranks", "among"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        labels = labels_with(judge->pool, labels, sizes[i], NULL);
    return labels;
}

static int64_t size_of(const struct group *group)
{
    return labels_integer(group->conditions, "among",
                          labels_integer(group->conditions, "nodes", 0));
}

/* A stage that ran on all nodes while some were left out, and again when they were
 * back, has to cover the cluster only the second time. The misses of the first still
 * count. */
static bool is_outgrown(struct judge *judge, const struct tally *tally,
                        const struct group *group)
{
    const struct gate *gate = tally->gate;
    if (!methods_describe_gate(judge->contract, gate) || gate_term(gate, "nodes") ||
        gate_term(gate, "ranks") || size_of(group) == 0)
        return false;
    VEC_EACH(other, &tally->groups)
        if ((*other)->counted && (*other)->metric == group->metric &&
            size_of(*other) > size_of(group) &&
            without_size(judge, (*other)->conditions) ==
                without_size(judge, group->conditions))
            return true;
    return false;
}

static void check_members(struct judge *judge, struct tally *tally, enum each kind)
{
    const struct cluster *cluster = &judge->contract->cluster;
    struct census census = {
        .judge = judge, .tally = tally, .cluster = cluster, .kind = kind};
    census.parts = kind == EACH_NODE   ? 1
                   : kind == EACH_GPU  ? (size_t)cluster->gpus_per_node
                   : kind == EACH_PORT ? cluster->rails.count
                                       : cluster->nodes.count;
    bool any = false;
    VEC_EACH(group, &tally->groups) {
        any |= (*group)->counted > 0;
        if ((*group)->counted && !gate_is_drift(tally->gate) &&
            !is_outgrown(judge, tally, *group))
            take_census(&census, *group);
    }
    if (!any || gate_is_drift(tally->gate))
        take_census(&census, NULL);
    else if (!wants_any(&census))
        outcome_hold(judge, tally, NULL, NULL, 0,
                     "the cluster has no %s that fits the gate's `where`",
                     each_names[__builtin_ctz(kind)]);
}

typedef VEC(const struct term *) term_refs;

/* Require a result for each combination of the terms' values, from `at` on. */
static void check_listed(struct judge *judge, struct tally *tally,
                         const term_refs *terms, size_t at,
                         const struct view *const *views, size_t count,
                         const char *so_far)
{
    if (count == 0) {
        outcome_hold(judge, tally, NULL, NULL, 0, "there is no result for%s", so_far);
        return;
    }
    if (at >= terms->count || !terms->items)
        return;
    const struct term *term = terms->items[at];
    const struct view **matching = memory_required(calloc(count, sizeof(void *)));
    VEC_EACH(value, &term->values) {
        size_t found = 0;
        for (size_t i = 0; i < count; i++)
            if (match_value(term, *value, views[i]))
                matching[found++] = views[i];
        struct term one = {.key = term->key, .values = {value, 1, 1}};
        check_listed(judge, tally, terms, at + 1, matching, found,
                     arena_printf(judge->arena, "%s %s=%s", so_far, term->key,
                                  term_describe(judge->arena, &one)));
    }
    free((void *)matching);
}

static void check_lists(struct judge *judge, struct tally *tally)
{
    term_refs conditions = {0}, places = {0};
    VEC_EACH(term, &tally->gate->where) {
        bool is_place = contract_label_role(judge->contract, term->key) == ROLE_PLACE;
        term_refs *list = is_place ? &places : &conditions;
        if (term->values.count > 1 && !term->any)
            VEC_PUSH(judge->arena, list, term);
    }
    if (conditions.count + places.count == 0)
        return;
    VEC(const struct view *) views = {0};
    VEC_EACH(group, &tally->groups)
        VEC_EACH(sample, &(*group)->samples)
            if (sample->use == USE_COUNTS && !sample->view->place->foreign)
                VEC_PUSH(judge->arena, &views, sample->view);
    check_listed(judge, tally, &conditions, 0, views.items, views.count, "");
    /* Not in combination: a node is never its own peer. */
    VEC_EACH(term, &places)
        if (strcmp((*term)->key, "node") != 0 || !tally->gate->each)
            check_listed(judge, tally, &(term_refs){term, 1, 1}, 0, views.items,
                         views.count, "");
}

/* A range selects results, and needs none at its ends. But a pass must not read as if
 * it spoke for all of it. An open range of ranks or nodes means any that are enough. */
static void remark_on_range(struct judge *judge, struct tally *tally,
                            const struct term *term)
{
    bool is_size = text_equal(term->key, "size"), reaches_high = isinf(term->high);
    if (term->kind != TERM_RANGE || term->all_ranks ||
        (!is_size && (isinf(term->low) || isinf(term->high))))
        return;
    struct term seen = {term->key, .kind = TERM_RANGE, .low = INFINITY,
                        .high = -INFINITY};
    VEC_EACH(group, &tally->groups) {
        const struct labels *conditions = (*group)->conditions;
        const char *text = labels_get(conditions, term->key);
        double value;
        if (!(*group)->counted || !text || !number_parse(text, &value))
            continue;
        seen.low = fmin(seen.low, value);
        seen.high = fmax(seen.high, value);
        reaches_high |= match_size(
            term->high, value, is_size ? labels_integer(conditions, "ranks", 0) : 0);
    }
    if (isinf(seen.low) ||
        (reaches_high && (isinf(term->low) || seen.low <= term->low)))
        return;
    const char *only = arena_printf(judge->arena, "%.15g", seen.low);
    if (seen.low == seen.high)
        seen = (struct term){term->key, .values = {&only, 1, 1}};
    outcome_remark(judge, tally,
                   arena_printf(judge->arena, "of %s=%s, the results cover only %s",
                                term->key, term_describe(judge->arena, term),
                                term_describe(judge->arena, &seen)));
}

static bool explain_unsure(struct judge *judge, struct tally *tally)
{
    VEC_EACH(group, &tally->groups) {
        VEC_EACH(sample, &(*group)->samples) {
            const struct term *term = NULL;
            if (sample->use == USE_COUNTS) {
                outcome_hold_at(
                    judge, tally, sample,
                    "the results are from hosts that are not in the cluster; "
                    "cluster.hosts in the contract takes aliases");
                return true;
            }
            if (sample->use != USE_UNSURE ||
                match_where(tally->gate, sample->run->run, sample->view, &term) !=
                    MATCH_UNSURE)
                continue;
            const struct label_info *info = label_find(term->key);
            if (info && (info->flags & LABEL_PROVEN))
                outcome_hold_at(judge, tally, sample, "the result does not show its %s",
                                term->key);
            else
                outcome_hold_at(
                    judge, tally, sample,
                    "the result does not show its %s; if you know it, add --set %s=%s",
                    term->key, term->key,
                    term->values.count == 1
                        ? text_shell_quote(judge->arena, term->values.items[0])
                        : "VALUE");
            return true;
        }
    }
    return false;
}

static void explain_empty(struct judge *judge, struct tally *tally)
{
    const struct gate *gate = tally->gate;
    if (explain_unsure(judge, tally) || tally->result->holds.count ||
        tally->result->failure_count)
        return;
    if (gate->each ? tally->result->attestation && !tally->result->missing_count
                   : outcome_attested(judge, tally, &(string_list){0}))
        return;
    if (tally->set_aside) {
        outcome_hold(judge, tally, NULL, NULL, 0, "%s", tally->set_aside);
        return;
    }
    /* The last term that turned records away is the nearest that any came. */
    for (size_t i = gate->where.count; i--;) {
        const struct term *term = &gate->where.items[i];
        struct term seen = {.key = term->key, .values = tally->rejected[i]};
        if (seen.values.count && (!term->is_default || i == 0 || tally->seen == 1 ||
                                  text_equal(gate->metric, "storage.tested") ||
                                  (text_starts(gate->metric, "contention.") &&
                                   text_equal(term->key, "nodes")))) {
            outcome_hold(judge, tally, NULL, NULL, 0,
                         "no result has %s=%s; the evidence has %s", term->key,
                         term_describe(judge->arena, term),
                         term_describe(judge->arena, &seen));
            return;
        }
    }
    outcome_hold(judge, tally, NULL, NULL, 0, "the evidence has no %s%s%s",
                 gate->metric, tally->seen ? " with " : "",
                 tally->seen ? gate_describe_where(judge->arena, gate) : "");
}

void coverage_judge(struct judge *judge, struct tally *tally)
{
    size_t counted = 0;
    VEC_EACH(group, &tally->groups)
        counted += (*group)->counted;
    for (int bit = 0; each_names[bit]; bit++)
        if (tally->gate->each & 1U << bit)
            check_members(judge, tally, (enum each)(1U << bit));
    VEC_EACH(term, &tally->gate->where)
        remark_on_range(judge, tally, term);
    if (counted)
        check_lists(judge, tally);
    else
        explain_empty(judge, tally);
}
