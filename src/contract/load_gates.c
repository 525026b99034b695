/* SPDX-License-Identifier: Apache-2.0 */
/* Gathers the gates of a contract, its profiles and its sections into one list. */
#include "contract/load.h"

#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "contract/methods.h"
#include "evidence/task.h"

enum { MOST_GATES = 5000 };

static bool suits_workload(const struct contract *contract, const struct gate *gate)
{
    int has_trait = methods_have_trait(contract, gate->workload);
    if (has_trait >= 0)
        return has_trait;
    if (text_equal(gate->workload, "sharded"))
        return contract->sharded;
    return !gate->workload ||
           text_equal(gate->workload,
                      contract->workload_kind ? contract->workload_kind : "training");
}

/* The stages of the group sizes that a gate lists; 0 if they cannot be told. */
static stage_set stages_of_groups(const struct contract *contract,
                                  const struct gate *gate)
{
    const struct term *nodes = gate_term(gate, "nodes"),
                      *term = nodes ? nodes : gate_term(gate, "ranks");
    int64_t per_node = nodes ? 1 : contract->cluster.gpus_per_node;
    stage_set stages = 0;
    if (term && contract->collectives.share_gpus && contract->cluster.nodes.count == 1)
        return STAGE_BIT(STAGE_INTRANODE);
    for (size_t i = 0; term && per_node && i < term->values.count; i++)
        stages |= STAGE_BIT(stage_of_collective(
            (integer_after(term->values.items[i], "") - 1) / per_node + 1));
    return stages;
}

/* Tell a collective gate's stage from its ranks, and a site's from the stages listed.
 */
static void settle_stage(const struct loader *l, struct gate *gate)
{
    const struct contract *contract = l->contract;
    const struct term *ranks = gate_term(gate, "ranks");
    stage_set of_groups = stages_of_groups(contract, gate);
    if (gate->stages == STAGES_COLLECTIVE && ranks && ranks->all_ranks)
        gate->stages = STAGE_BIT(contract->cluster.nodes.count == 1 ? STAGE_INTRANODE
                                                                    : STAGE_SCALE);
    else if (gate->stages == STAGES_COLLECTIVE && of_groups)
        gate->stages = of_groups;
    if (l->lists_stages && stages_single(gate->stages) < 0) {
        stage_set listed =
            gate->stages ? gate->stages & contract->stages : contract->stages;
        if (stages_single(listed) >= 0)
            gate->stages = listed;
    }
}

/* A gate replaces a profile's, but no term that the contract states elsewhere. */
static int check_replaceable(struct loader *l, const struct doc *node, const char *id)
{
    const struct gate *taken = contract_gate(l->contract, id);
    if (taken &&
        (taken->purpose == GATE_STATEMENT || text_equal(taken->defined_by, "software")))
        return doc_fail(node, l->err, "the id '%s' is taken by the contract's `%s`", id,
                        taken->defined_by);
    return 0;
}

static void drop_for_workload(struct loader *l, const struct gate *gate,
                              const char *profile)
{
    VEC_PUSH(l->arena, &l->dropped, gate->id);
    if (!profile)
        VEC_PUSH(
            l->arena, &l->contract->warnings,
            arena_printf(l->arena,
                         "%s:%u: gate %s is not judged: it is for %s workloads, and "
                         "`workload` describes none",
                         gate->file, gate->line, gate->id, gate->workload));
}

/* Returns 1 if a profile's gate is for a cluster of another size. */
static int is_for_other_size(struct loader *l, const struct doc *gate,
                             const char *profile)
{
    static const char *const keys[] = {"min", "max", NULL};
    const struct doc *size = doc_get(gate, "cluster_size");
    int least = 1, most = HOSTLIST_LIMIT, nodes = (int)l->contract->cluster.nodes.count;
    if (!size)
        return 0;
    if (!profile)
        return doc_fail(size, l->err,
                        "cluster_size belongs in a profile, not in the contract");
    if (doc_check_map(size, "cluster_size", keys, l->err) < 0 ||
        doc_integer(size, "min", 1, HOSTLIST_LIMIT, &least, l->err) < 0 ||
        doc_integer(size, "max", least, HOSTLIST_LIMIT, &most, l->err) < 0)
        return -1;
    return nodes < least || nodes > most;
}

static int add_gates(struct loader *l, const struct doc *root, const char *profile)
{
    const struct doc *const *entries;
    size_t count;
    struct map lines = {0};
    if (doc_entries(root, "gates", &entries, &count, l->err) < 0)
        return -1;
    if (count > MOST_GATES)
        return doc_fail(doc_get(root, "gates"), l->err,
                        "more than the limit of %d gates", MOST_GATES);
    for (size_t i = 0; i < count; i++) {
        struct gate gate;
        if (gate_read(l->contract, entries[i], profile, &gate, l->err) < 0)
            return -1;
        int other_size = is_for_other_size(l, entries[i], profile);
        if (other_size < 0)
            return -1;
        if (other_size) {
            VEC_PUSH(l->arena, &l->dropped, gate.id);
            continue;
        }
        const struct doc *earlier = map_get(&lines, gate.id);
        if (earlier)
            return doc_fail(entries[i], l->err,
                            "the id '%s' appears twice; it is also on line %u", gate.id,
                            earlier->line);
        map_put(l->arena, &lines, gate.id, entries[i]);
        if (check_replaceable(l, entries[i], gate.id) < 0)
            return -1;
        settle_stage(l, &gate);
        if (suits_workload(l->contract, &gate))
            contract_put_gate(l->contract, &gate);
        else
            drop_for_workload(l, &gate, profile);
    }
    return 0;
}

static void remove_gate(struct contract *contract, const struct gate *gate)
{
    size_t index = (size_t)(gate - contract->gates.items);
    memmove(contract->gates.items + index, gate + 1,
            (--contract->gates.count - index) * sizeof *gate);
}

/* A profile's gates apply in the stages listed, and need two nodes to cross a fabric.
 */
static void drop_inapplicable(struct loader *l)
{
    struct contract *contract = l->contract;
    stage_set between_nodes =
        STAGE_BIT(STAGE_RDMA) | STAGE_BIT(STAGE_PAIRS) | STAGE_BIT(STAGE_SCALE);
    for (size_t i = contract->gates.count; i--;) {
        const struct gate *gate = &contract->gates.items[i];
        if ((l->lists_stages && gate->stages && !(gate->stages & contract->stages)) ||
            (contract->cluster.nodes.count == 1 && gate->stages &&
             !(gate->stages & ~between_nodes))) {
            VEC_PUSH(l->arena, &l->dropped, gate->id);
            remove_gate(contract, gate);
        }
    }
}

static int read_exclusion(struct loader *l, const struct doc *node)
{
    static const char *const keys[] = {"gate", "condition", "reason", NULL},
                             *const needed[] = {"reason", NULL};
    struct exclusion exclusion = {0};
    if (doc_check_entry(node, "an exclusion", keys, needed, l->err) < 0 ||
        doc_text(node, "gate", &exclusion.gate, l->err) < 0 ||
        doc_text(node, "condition", &exclusion.condition, l->err) < 0 ||
        doc_text(node, "reason", &exclusion.reason, l->err) < 0)
        return -1;
    if (!exclusion.gate == !exclusion.condition)
        return doc_fail(node, l->err,
                        "an exclusion names either a gate or a condition");
    const struct gate *gate =
        exclusion.gate ? contract_gate(l->contract, exclusion.gate) : NULL;
    if (exclusion.gate && !list_has(&l->dropped, exclusion.gate) &&
        contract_require_gate(l->contract, exclusion.gate, l->err) < 0)
        return doc_wrap(node, l->err);
    if (gate && (strchr(gate->id, ':') || text_equal(gate->defined_by, "scope")))
        return doc_fail(node, l->err, "%s is built in, and cannot be excluded",
                        gate->id);
    if (gate)
        remove_gate(l->contract, gate);
    VEC_PUSH(l->arena, &l->contract->exclusions, exclusion);
    return 0;
}

static int read_exclusions(struct loader *l)
{
    const struct doc *const *entries;
    size_t count;
    if (doc_entries(l->root, "exclude", &entries, &count, l->err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (read_exclusion(l, entries[i]) < 0)
            return -1;
    return 0;
}

static int check_reference(const struct contract *contract, const struct gate *gate,
                           struct error *err)
{
    const struct gate *other = gate;
    for (size_t steps = 0; other->of == OF_GATE; steps++) {
        const char *id = other->of_gate;
        if (contract_require_gate(contract, id, err) < 0)
            return -1;
        if (!(other = contract_gate(contract, id)) || other->purpose != GATE_JUDGES)
            return error_set(
                err, "gate %s is excluded, or has no figure to compare with", id);
        if (steps == contract->gates.count)
            return error_set(err, "gate %s refers to itself, through `of`", gate->id);
    }
    if (gate->of != OF_GATE)
        return 0;
    const struct metric_info *own = methods_find_metric(contract, gate->metric);
    const struct metric_info *theirs =
        methods_find_metric(contract, contract_gate(contract, gate->of_gate)->metric);
    if (own && theirs &&
        (!theirs->unit || !unit_agrees(unit_find(own->unit), unit_find(theirs->unit))))
        return error_set(err, "%s cannot be compared with %s", own->name, theirs->name);
    return 0;
}

/* In a purchase, the whole cluster's figures must come from both sides. */
static void require_both_parties(struct arena *arena, struct gate *gate)
{
    stage_set whole =
        STAGE_BIT(STAGE_SCALE) | STAGE_BIT(STAGE_TRAIN) | STAGE_BIT(STAGE_INFERENCE);
    struct term party = {.key = "party"};
    VEC_PUSH(arena, &party.values, "buyer");
    VEC_PUSH(arena, &party.values, "supplier");
    if (gate->purpose == GATE_JUDGES && gate->class == CLASS_PERFORMANCE &&
        (gate->stages & whole) && !gate_term(gate, "party"))
        VEC_PUSH(arena, &gate->where, party);
}

/* A profile may have only optional gates for a stage. The stage is then optional too,
 * unless the contract asks for it: then its first floor on collectives is required. */
static void settle_optional_stages(struct contract *contract)
{
    stage_set gated = contract->optional_stages;
    VEC_EACH(gate, &contract->gates)
        if (gate->purpose == GATE_JUDGES && !gate->optional &&
            stages_single(gate->stages) >= 0)
            gated |= gate->stages;
    VEC_EACH(gate, &contract->gates) {
        if (!text_starts(gate->defined_by, "profile") ||
            stages_single(gate->stages) < 0 || (gate->stages & gated))
            continue;
        if (!(gate->stages & contract->stages))
            contract->optional_stages |= gate->stages;
        else if (gate_is_extra(gate) && gate->min.unit && gate->of != OF_FLEET_MEDIAN)
            gate->optional = false;
        else
            continue;
        gated |= gate->stages;
    }
}

static int finish_gates(struct loader *l)
{
    struct contract *contract = l->contract;
    size_t deciding = 0;
    settle_optional_stages(contract);
    VEC_EACH(gate, &contract->gates) {
        deciding += gate->purpose == GATE_JUDGES || gate->purpose == GATE_STATEMENT;
        if (gate->purpose != GATE_JUDGES)
            continue;
        if (check_reference(contract, gate, l->err) < 0)
            return error_wrap(l->err, "%s:%u", gate->file, gate->line);
        if (stages_single(gate->stages) >= 0)
            contract->stages |= gate->stages;
        if (contract->scope == SCOPE_PURCHASE)
            require_both_parties(l->arena, gate);
    }
    if (deciding == 0 && !contract->stages)
        return doc_fail(l->root, l->err,
                        "the contract has no gates, so nothing could pass: add "
                        "`gates`, or a cluster with a profile");
    derive_builtin_gates(contract);
    return 0;
}

int load_gates(struct loader *l)
{
    struct contract *contract = l->contract;
    bool has_profile = l->profiles.count;
    for (const struct method_section *const *entry = method_table; *entry; entry++) {
        const struct method_section *method = *entry;
        const struct doc *node = doc_get(l->root, stage_names[method->stage]);
        if (node && method->profile && load_profile(l, method->profile, node) < 0)
            return -1;
        if (node && method->derive_gates)
            method->derive_gates(contract);
    }
    VEC_EACH(profile, &l->profiles)
        if (add_gates(l, profile->root, profile->name) < 0)
            return -1;
    if (contract->cluster.nodes.count &&
        (has_profile || (contract->stages & STAGE_BIT(STAGE_NODE))))
        derive_cluster_gates(contract);
    drop_inapplicable(l);
    if (sections_add_gates(contract, l->root, l->err) < 0 ||
        add_gates(l, l->root, NULL) < 0)
        return -1;
    for (const struct method_section *const *method = method_table; *method; method++)
        if ((*method)->follow_gates && methods_describe(contract, (*method)->stage))
            (*method)->follow_gates(contract);
    return read_exclusions(l) < 0 ? -1 : finish_gates(l);
}
