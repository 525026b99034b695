/* SPDX-License-Identifier: Apache-2.0 */
#include "contract/load.h"

#include <stdlib.h>
#include <string.h>

#include "base/decode.h"
#include "base/files.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "contract/methods.h"
#include "contract/profiles.h"
#include "evidence/task.h"

enum { MOST_PROFILES = 64, MOST_GATES = 5000 };

struct loaded_profile {
    const char *name;
    const struct doc *root;
};

struct loader {
    struct contract *contract;
    struct arena *arena;
    const struct doc *root;
    const struct profile_source *source;
    VEC(struct loaded_profile) profiles; /* the included before the including */
    string_list dropped;                 /* ids of gates that do not apply here */
    bool lists_stages;
    struct error *err;
};

static int read_version(const struct doc *root, struct error *err)
{
    int version = 0;
    if (!doc_get(root, "version"))
        return doc_fail(root, err,
                        "the key 'version' is missing: start with `version: %d`",
                        CONTRACT_VERSION);
    if (doc_integer(root, "version", 1, 1000000, &version, err) < 0)
        return -1;
    if (version > CONTRACT_VERSION)
        return doc_fail(doc_get(root, "version"), err,
                        "version %d is newer than this release, which reads version %d",
                        version, CONTRACT_VERSION);
    return 0;
}

static int fetch_profile(struct loader *l, const char *name, struct buffer *text)
{
    if (l->source)
        return l->source->read(l->source->context, name, text, l->err);
    if (profile_is_path(name))
        return file_read_text(contract_path_beside(l->contract, name), DOC_SIZE_LIMIT,
                              text, l->err);
    return profile_find(l->arena, name, text, l->err);
}

static int load_profile(struct loader *l, const char *name, const struct doc *from)
{
    static const char *const keys[] = {"version", "summary", "include",
                                       "cluster", "gates",   NULL};
    VEC_EACH(known, &l->contract->profiles)
        if (strcmp(known->name, name) == 0)
            return 0;
    if (l->contract->profiles.count == MOST_PROFILES)
        return doc_fail(from, l->err, "more than the limit of %d profiles",
                        MOST_PROFILES);
    struct buffer bytes = {0};
    int result = fetch_profile(l, name, &bytes);
    const char *text = buffer_finish(&bytes, l->arena);
    if (result < 0)
        return doc_wrap(from, l->err);
    VEC_PUSH(l->arena, &l->contract->profiles,
             (struct profile_text){name, text, result == 1});
    const struct doc *root = doc_parse(
        l->arena,
        profile_is_path(name) ? name : arena_printf(l->arena, "profile %s", name), text,
        l->err);
    string_list includes = {0};
    if (!root || doc_check_map(root, "a profile", keys, l->err) < 0 ||
        read_version(root, l->err) < 0 ||
        doc_texts(l->arena, root, "include", &includes, l->err) < 0)
        return -1;
    VEC_EACH(include, &includes)
        if (load_profile(l, *include, doc_get(root, "include")) < 0)
            return -1;
    if (doc_get(doc_get(root, "cluster"), "topology"))
        return doc_fail(doc_get(root, "cluster"), l->err,
                        "cluster.topology belongs in the contract, not in a profile");
    VEC_PUSH(l->arena, &l->profiles, (struct loaded_profile){name, root});
    return cluster_read(l->arena, &l->contract->cluster, doc_get(root, "cluster"),
                        l->err);
}

static int read_cluster(struct loader *l)
{
    struct contract *contract = l->contract;
    const struct doc *node = doc_get(l->root, "cluster");
    const char *profile = NULL;
    if (doc_text(node, "profile", &profile, l->err) < 0 ||
        (profile && load_profile(l, profile, doc_get(node, "profile")) < 0) ||
        cluster_read(l->arena, &contract->cluster, node, l->err) < 0 ||
        rail_map_read(contract, node, l->source, l->err) < 0 ||
        doc_integer(l->root, "spares", 0, HOSTLIST_LIMIT, &contract->spares, l->err) <
            0)
        return -1;
    size_t nodes = contract->cluster.nodes.count;
    if (profile && nodes == 0)
        return doc_fail(
            node, l->err,
            "a profile checks every node, so cluster needs the key 'nodes'");
    if (contract->spares && (size_t)contract->spares >= nodes)
        return doc_fail(doc_get(l->root, "spares"), l->err,
                        "spares must be fewer than the nodes in cluster.nodes");
    if (contract_claims_production(contract) && nodes == 0)
        return doc_fail(doc_get(l->root, "scope"), l->err,
                        "a %s scope needs cluster.nodes", scope_names[contract->scope]);
    return 0;
}

static int read_stage_list(struct loader *l, const struct doc *node, const char *key,
                           stage_set *stages)
{
    string_list names = {0};
    if (doc_texts(l->arena, node, key, &names, l->err) < 0)
        return -1;
    VEC_EACH(name, &names) {
        enum stage stage = STAGE_NODE;
        if (stage_parse(*name, &stage, l->err) < 0)
            return doc_wrap(doc_get(node, key), l->err);
        *stages |= STAGE_BIT(stage);
    }
    return 0;
}

static int read_stages(struct loader *l)
{
    struct contract *contract = l->contract;
    const struct doc *safety = doc_get(l->root, "safety");
    stage_set approved = 0;
    if (read_stage_list(l, l->root, "stages", &contract->stages) < 0 ||
        read_stage_list(l, l->root, "optional_stages", &contract->optional_stages) <
            0 ||
        read_stage_list(l, safety, "stages", &approved) < 0)
        return -1;
    if (doc_get(safety, "stages"))
        contract->barred_stages = (STAGE_BIT(STAGE_COUNT) - 1) & ~approved;
    l->lists_stages = contract->stages != 0;
    if (!l->lists_stages && contract_claims_production(contract))
        contract->stages = contract_production_stages(contract);
    contract->stages |= contract->optional_stages | contract->described;

    return 0;
}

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

static int read_gates(struct loader *l)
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

static int read_contract(struct loader *l, const char *text)
{
    static const char *const keys[] = {
        "version",         "name",    "scope",   "cluster",       "stages",
        "optional_stages", "spares",  "site",    "workload",      "software",
        "baseline",        "owners",  "support", "prerequisites", "attestations",
        "labels",          "exclude", "gates",   "waivers",       "collectives",
        "safety",          NULL};
    struct contract *contract = l->contract;
    string_list known = task_words(l->arena, keys);
    for (const struct method_section *const *method = method_table; *method; method++)
        VEC_PUSH(l->arena, &known, stage_names[(*method)->stage]);
    VEC_PUSH(l->arena, &known, NULL);
    int scope = SCOPE_PARTIAL;
    const struct doc *root = l->root =
        doc_parse(l->arena, contract->file, text, l->err);
    /* A newer contract has keys that we do not know: say so first. */
    if (!root || (doc_get(root, "version") && read_version(root, l->err) < 0) ||
        doc_check_map(root, "the contract", known.items, l->err) < 0 ||
        read_version(root, l->err) < 0 ||
        doc_text(root, "name", &contract->name, l->err) < 0 ||
        doc_choice(root, "scope", scope_names, &scope, l->err) < 0)
        return -1;
    contract->scope = (enum scope)scope;
    if (read_cluster(l) < 0 || sections_read(contract, root, l->err) < 0 ||
        methods_read(contract, root, l->err) < 0 || read_stages(l) < 0 ||
        read_gates(l) < 0 ||
        waivers_read(l->arena, root, &contract->waivers, l->err) < 0)
        return -1;
    return waivers_check(contract, &contract->waivers, l->err);
}

struct contract *contract_parse(const char *file, const void *bytes, size_t length,
                                const struct profile_source *profiles,
                                struct error *err)
{
    struct contract *contract = memory_required(calloc(1, sizeof *contract));
    struct loader loader = {contract, &contract->arena, .source = profiles, .err = err};
    struct buffer text = {0};
    contract->file = arena_strdup(&contract->arena, file);
    contract->name = "unnamed";
    contract->is_frozen = profiles != NULL;
    buffer_add(&contract->bytes, bytes, length);
    buffer_add(&text, bytes, length);
    int result = decode_text(&text, DOC_SIZE_LIMIT, err) < 0
                     ? error_wrap(err, "%s", file)
                     : read_contract(&loader, buffer_text(&text));
    buffer_release(&text);
    if (result == 0)
        return contract;
    contract_destroy(contract);
    return NULL;
}

struct contract *contract_load(const char *path, struct error *err)
{
    struct buffer bytes = {0};
    struct contract *contract =
        file_read(path, DOC_SIZE_LIMIT, &bytes, err) < 0
            ? NULL
            : contract_parse(path, bytes.data, bytes.length, NULL, err);
    buffer_release(&bytes);
    return contract;
}
