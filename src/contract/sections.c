/* SPDX-License-Identifier: Apache-2.0 */
/* Reads the parts of a contract that describe the agreement. */

#include <string.h>

#include "base/text.h"
#include "contract/load.h"
#include "evidence/borrowed.h"

static const char *const software_keys[] = {"driver",       "cuda",      "nccl",
                                            "kernel",       "os",        "gpu_firmware",
                                            "nic_firmware", "container", NULL};
static const char *const software_metrics[] = {
    "driver.version", "cuda.version", "nccl.version",  "kernel.version",
    "os.version",     "gpu.vbios",    "port.firmware", "container.image"};

int sections_read_pairs(struct arena *arena, const struct doc *node, const char *what,
                        const char *const *keys, const char *const *values,
                        pair_list *pairs, struct error *err)
{
    if (!node)
        return 0;
    if (doc_check_map(node, what, keys, err) < 0)
        return -1;
    VEC_EACH(child, &node->children) {
        struct pair pair = {(*child)->key, NULL};
        int index = 0;
        if (values ? doc_choice(node, pair.key, values, &index, err) < 0
                   : doc_text(node, pair.key, &pair.value, err) < 0)
            return -1;
        pair.value = values ? values[index] : pair.value;
        VEC_PUSH(arena, pairs, pair);
    }
    return 0;
}

static int read_labels(struct contract *contract, const struct doc *labels,
                       struct error *err)
{
    if (sections_read_pairs(&contract->arena, labels, "labels", NULL, role_names,
                            &contract->label_roles, err) < 0)
        return -1;
    VEC_EACH(pair, &contract->label_roles) {
        const struct doc *node = doc_get(labels, pair->key);
        pair->key = text_lower(arena_strdup(&contract->arena, pair->key));
        const struct label_info *info = label_find(pair->key);
        if (info && !(info->flags & LABEL_COMMON) && !contract->is_frozen)
            return doc_fail(node, err, "'%s' is a built-in label, and keeps its role",
                            pair->key);
    }
    return 0;
}

static int read_workload(struct contract *contract, const struct doc *workload,
                         struct error *err)
{
    static const char *const keys[] = {"name", "kind", "sharded", "collectives", NULL};
    static const char *const kinds[] = {"training", "inference", NULL};
    int kind = 0;
    if (!workload)
        return 0;
    if (doc_check_map(workload, "workload", keys, err) < 0 ||
        doc_text(workload, "name", &contract->workload_name, err) < 0 ||
        doc_choice(workload, "kind", kinds, &kind, err) < 0 ||
        doc_bool(workload, "sharded", &contract->sharded, err) < 0)
        return -1;
    contract->workload_kind = kinds[kind];
    return 0;
}

static int read_support(struct contract *contract, const struct doc *support,
                        struct error *err)
{
    static const char *const keys[] = {"escalation", "evidence_period", NULL};
    if (support &&
        (doc_check_entry(support, "support", keys, keys, err) < 0 ||
         doc_text(support, "escalation", &contract->escalation, err) < 0 ||
         doc_text(support, "evidence_period", &contract->evidence_period, err) < 0))
        return -1;
    return 0;
}

static int read_safety(struct contract *contract, const struct doc *safety,
                       struct error *err)
{
    static const char *const keys[] = {"stages",     "owner", "power_and_cooling",
                                       "monitoring", "abort", "cordon",
                                       NULL},
                             *const *const needed = keys + 1;
    static const char *const titles[] = {"Answers for the loads", "Power and cooling",
                                         "Monitoring", "Abort",
                                         "Decides on cordon, quarantine and return"};
    string_list parts = {0};
    if (!safety)
        return 0;
    if (doc_check_entry(safety, "safety", keys, needed, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(titles); i++) {
        const char *text = "";
        if (doc_text(safety, needed[i], &text, err) < 0)
            return -1;
        VEC_PUSH(&contract->arena, &parts,
                 arena_printf(&contract->arena, "%s: %s", titles[i], text));
    }
    contract->precautions = text_join(&contract->arena, &parts, ". ");
    return 0;
}

/* One combination of versions, or a list of them. */
static int read_software(struct contract *contract, const struct doc *root,
                         struct error *err)
{
    const struct doc *node = doc_get(root, "software");
    const struct doc *const *entries = &node;
    size_t count = node != NULL;
    if (node && node->kind != DOC_MAP &&
        doc_entries(root, "software", &entries, &count, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        pair_list versions = {0};
        if (sections_read_pairs(&contract->arena, entries[i], "software", software_keys,
                                NULL, &versions, err) < 0)
            return -1;
        bool same_parts = i == 0 || versions.count == contract->software.items[0].count;
        VEC_EACH(pair, &versions) {
            pair->key = software_metrics[text_index(pair->key, software_keys)];
            same_parts &= i == 0 || pairs_get(&contract->software.items[0], pair->key);
        }
        if (!same_parts)
            return doc_fail(entries[i], err,
                            "each combination of software must name the same parts");
        VEC_PUSH(&contract->arena, &contract->software, versions);
    }
    return 0;
}

static int read_result(struct contract *contract, const struct doc *node,
                       struct error *err)
{
    static const char *const keys[] = {"metric", "value", "where", NULL},
                             *const needed[] = {"metric", "value", NULL};
    struct arena *arena = &contract->arena;
    struct reference_result result = {0};
    const char *value = "";
    if (doc_check_entry(node, "a baseline result", keys, needed, err) < 0 ||
        doc_text(node, "metric", &result.metric, err) < 0 ||
        doc_text(node, "value", &value, err) < 0 ||
        sections_read_pairs(arena, doc_get(node, "where"), "where", NULL, NULL,
                            &result.labels, err) < 0)
        return -1;
    if (quantity_parse(arena, value, &result.value, err) < 0)
        return doc_wrap(doc_get(node, "value"), err);
    const struct metric_info *info =
        metric_is_borrowed(result.metric) ? NULL : metric_find(result.metric);
    if (info && (!info->unit || !unit_agrees(result.value.unit, unit_find(info->unit))))
        return doc_fail(doc_get(node, "value"), err, "'%s' is not in a unit of %s",
                        value, info->name);
    VEC_EACH(label, &result.labels)
        if (!(label->value = label_normalize(arena, label->key, label->value, err)))
            return doc_wrap(doc_get(node, "where"), err);
    VEC_PUSH(arena, &contract->baseline.results, result);
    return 0;
}

static int read_baseline(struct contract *contract, const struct doc *node,
                         struct error *err)
{
    static const char *const keys[] = {"name",          "source",  "class",
                                       "configuration", "results", NULL};
    const struct doc *const *entries;
    size_t count;
    int class = -1;
    if (!node)
        return 0;
    if (doc_check_map(node, "baseline", keys, err) < 0 ||
        doc_text(node, "name", &contract->baseline.name, err) < 0 ||
        doc_text(node, "source", &contract->baseline.source, err) < 0 ||
        doc_choice(node, "class", cluster_class_names, &class, err) < 0 ||
        doc_entries(node, "results", &entries, &count, err) < 0)
        return -1;
    if (class >= 0 && !text_equal(cluster_class_names[class], contract->cluster.class))
        return doc_fail(
            doc_get(node, "class"), err,
            "the baseline is of class %s and the cluster's class is %s; "
            "classes are never compared",
            cluster_class_names[class],
            contract->cluster.class ? contract->cluster.class : "not stated");
    for (size_t i = 0; i < count; i++)
        if (read_result(contract, entries[i], err) < 0)
            return -1;
    return 0;
}

int sections_read(struct contract *contract, const struct doc *root, struct error *err)
{
    if (site_read(contract, doc_get(root, "site"), err) < 0 ||
        collectives_read(&contract->arena, &contract->collectives,
                         doc_get(root, "collectives"), err) < 0 ||

        read_labels(contract, doc_get(root, "labels"), err) < 0 ||
        read_workload(contract, doc_get(root, "workload"), err) < 0 ||
        read_support(contract, doc_get(root, "support"), err) < 0 ||
        read_safety(contract, doc_get(root, "safety"), err) < 0 ||
        sections_read_pairs(&contract->arena, doc_get(root, "owners"), "owners",
                            layer_names, NULL, &contract->owners, err) < 0 ||
        read_software(contract, root, err) < 0 ||
        read_baseline(contract, doc_get(root, "baseline"), err) < 0)
        return -1;
    return 0;
}

static void add_software_gates(struct contract *contract)
{
    for (size_t k = 0; software_keys[k] && contract->software.count; k++) {
        struct gate gate =
            gate_new(arena_printf(&contract->arena, "software-%s", software_keys[k]),
                     software_metrics[k], "software");
        string_list versions = {0};
        VEC_EACH(combination, &contract->software)
            if (pairs_get(combination, gate.metric))
                VEC_PUSH(&contract->arena, &versions,
                         pairs_get(combination, gate.metric));
        list_sort_unique(&versions);
        VEC_EACH(version, &versions)
            gate_allow(&contract->arena, &gate, *version);
        gate.each = contract->cluster.nodes.count ? EACH_NODE : 0;
        if (versions.count)
            contract_put_gate(contract, &gate);
    }
}

static int add_configuration_gates(struct contract *contract,
                                   const struct doc *baseline, struct error *err)
{
    pair_list settings = {0};
    if (sections_read_pairs(&contract->arena, doc_get(baseline, "configuration"),
                            "baseline.configuration", NULL, NULL, &settings, err) < 0)
        return -1;
    VEC_EACH(setting, &settings) {
        struct gate gate =
            gate_new(arena_printf(&contract->arena, "baseline:%s", setting->key),
                     setting->key, "baseline");
        gate.purpose = GATE_CONFIGURATION;
        gate.each = contract->cluster.nodes.count ? EACH_NODE : 0;
        gate_allow(&contract->arena, &gate, setting->value);
        contract_put_gate(contract, &gate);
    }
    return 0;
}

/* The sizes that the framework sends are reported beside the gated ones. */
static int add_workload_figures(struct contract *contract, const struct doc *workload,
                                struct error *err)
{
    const struct doc *const *entries;
    size_t count;
    if (doc_entries(workload, "collectives", &entries, &count, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        struct gate gate =
            gate_new(arena_printf(&contract->arena, "workload:%zu", i + 1),
                     "collective.busbw", "workload");
        gate.purpose = GATE_FIGURE;
        if (where_read(contract, entries[i], &gate.where, err) < 0)
            return -1;
        gate_add_defaults(&contract->arena, &gate);
        contract_put_gate(contract, &gate);
    }
    return 0;
}

static struct gate statement_gate(const char *id, const char *statement,
                                  const char *defined_by)
{
    struct gate gate = gate_new(id, NULL, defined_by);
    gate.purpose = GATE_STATEMENT;
    gate.class = CLASS_COVERAGE;
    gate.statement = statement;
    return gate;
}

static int add_statements(struct contract *contract, const struct doc *root,
                          const char *key, struct error *err)
{
    static const char *const keys[] = {"id",    "statement", "owner",
                                       "class", "critical",  NULL};
    static const char *const needed[] = {"id", "statement", NULL};
    const struct doc *const *entries;
    size_t count;
    if (doc_entries(root, key, &entries, &count, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        const struct doc *node = entries[i];
        struct gate gate = statement_gate("", NULL, key);
        int class = CLASS_COVERAGE;
        if (doc_check_entry(node, arena_printf(&contract->arena, "an entry of %s", key),
                            keys, needed, err) < 0 ||
            doc_text(node, "id", &gate.id, err) < 0 ||
            gate_check_id(node, gate.id, err) < 0 ||
            doc_text(node, "statement", &gate.statement, err) < 0 ||
            doc_text(node, "owner", &gate.owner, err) < 0 ||
            doc_choice(node, "class", class_names, &class, err) < 0 ||
            doc_bool(node, "critical", &gate.critical, err) < 0)
            return -1;
        if (contract_gate(contract, gate.id))
            return doc_fail(node, err, "the id '%s' is taken", gate.id);
        gate.class = (enum gate_class) class;
        gate.critical |= !class_is_waivable(gate.class);
        contract_put_gate(contract, &gate);
    }
    return 0;
}

static void add_implied_statements(struct contract *contract)
{
    if (contract->escalation) {
        struct gate gate = statement_gate(
            "support",
            arena_printf(&contract->arena,
                         "The provider supports diagnosis through %s, and keeps its "
                         "evidence for %s",
                         contract->escalation, contract->evidence_period),
            "support");
        contract_put_gate(contract, &gate);
    }
    if (contract->precautions) {
        struct gate gate = statement_gate("safety", contract->precautions, "safety");
        gate.class = CLASS_SAFETY;
        contract_put_gate(contract, &gate);
    }
    if (contract->scope == SCOPE_PURCHASE) {
        struct gate gate = statement_gate(
            "supplier-witnessed",
            "The supplier's results were taken before a witness of the buyer", "scope");
        contract_put_gate(contract, &gate);
    }
}

int sections_add_gates(struct contract *contract, const struct doc *root,
                       struct error *err)
{
    add_software_gates(contract);
    add_implied_statements(contract);
    if (add_statements(contract, root, "prerequisites", err) < 0 ||
        add_statements(contract, root, "attestations", err) < 0 ||
        add_configuration_gates(contract, doc_get(root, "baseline"), err) < 0)
        return -1;
    return add_workload_figures(contract, doc_get(root, "workload"), err);
}
