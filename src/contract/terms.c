/* SPDX-License-Identifier: Apache-2.0 */
/* A contract in words, and the difference between two. */

#include <string.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "contract/contract.h"
#include "contract/methods.h"
#include "contract/term_changes.h"

struct writer {
    struct arena *arena;
    pair_list terms;
};

static void add(struct writer *w, const char *key, const char *value)
{
    if (value && *value)
        VEC_PUSH(w->arena, &w->terms, (struct pair){key, value});
}

static void add_count(struct writer *w, const char *key, long long count)
{
    add(w, key, count ? arena_printf(w->arena, "%lld", count) : NULL);
}

static const char *join_pairs(struct arena *arena, const pair_list *pairs)
{
    struct buffer out = {0};
    VEC_EACH(pair, pairs) {
        buffer_separate(&out, ", ");
        buffer_printf(&out, "%s=%s", pair->key, pair->value);
    }
    return buffer_finish(&out, arena);
}

static void add_stages(struct writer *w, const char *key, stage_set stages)
{
    string_list names = stages_list(w->arena, stages);
    add(w, key, text_join(w->arena, &names, ", "));
}

/* Add to the list under a key. A new key joins `keys`, unless that is NULL. */
static void join(struct writer *w, struct map *lists, string_list *keys,
                 const char *key, const char *member)
{
    string_list *list = map_get(lists, key);
    if (!list) {
        map_put(w->arena, lists, key, list = ARENA_NEW(w->arena, string_list));
        if (keys)
            VEC_PUSH(w->arena, keys, key);
    }
    VEC_PUSH(w->arena, list, member);
}

/* One term for each rack, leaf, failure domain and set of devices, and one for the
 * aliases. */
static void add_places(struct writer *w, const struct cluster *cluster)
{
    static const char *const kinds[] = {"rack", "leaf", "domain", "devices"};
    struct map members = {0};
    string_list keys = {0};
    pair_list aliases = {0};
    for (size_t i = 0; i < cluster->nodes.count; i++) {
        const struct host *host = &cluster->hosts[i];
        const char *places[] = {
            host->rack, host->leaf, host->domain,
            host->devices.count ? text_join(w->arena, &host->devices, ", ") : NULL};
        VEC_EACH(alias, &host->aliases)
            VEC_PUSH(w->arena, &aliases, (struct pair){*alias, host->name});
        for (size_t k = 0; k < COUNT_OF(places); k++)
            if (places[k])
                join(w, &members, &keys,
                     arena_printf(w->arena, "%s %s", kinds[k], places[k]), host->name);
    }
    list_sort_unique(&keys);
    VEC_EACH(key, &keys)
        add(w, *key, hostlist_compress(w->arena, map_get(&members, *key)));
    add(w, "aliases", join_pairs(w->arena, &aliases));
}

/* One term for each leaf, so that an amendment names the leaves that changed. */
static void add_topology(struct writer *w, const struct cluster *cluster)
{
    struct map rails_of = {0}, nodes_of = {0};
    string_list leaves = {0};
    VEC_EACH(port, &cluster->topology.ports) {
        if (!port->rail &&
            text_equal(cluster_find(cluster, port->node)->leaf, port->leaf))
            continue;
        const char *rail = port->rail ? port->rail : "";
        join(w, &rails_of, &leaves, port->leaf, rail);
        join(w, &nodes_of, NULL, arena_printf(w->arena, "%s\n%s", port->leaf, rail),
             port->node);
    }
    list_sort_unique(&leaves);
    VEC_EACH(leaf, &leaves) {
        string_list *rails = map_get(&rails_of, *leaf);
        struct buffer text = {0};
        list_sort_unique(rails);
        VEC_EACH(rail, rails) {
            const char *key = arena_printf(w->arena, "%s\n%s", *leaf, *rail);
            buffer_separate(&text, "; ");
            buffer_printf(&text, "%s%s%s",
                          hostlist_compress(w->arena, map_get(&nodes_of, key)),
                          **rail ? " on rail " : "", *rail);
        }
        add(w, arena_printf(w->arena, "switch %s", *leaf),
            buffer_finish(&text, w->arena));
    }
}

static void add_method(struct writer *w, const struct cluster *cluster)
{
    add(w, "coverage", cluster->coverage);
    add(w, "engine", cluster->engine);
    if (cluster->traffic_class)
        add(w, "traffic class",
            arena_printf(w->arena, "%d", cluster->traffic_class - 1));
    if (cluster->gid_index)
        add(w, "GID index", arena_printf(w->arena, "%d", cluster->gid_index - 1));
    add(w, "rdma_cm", cluster->rdma_cm ? "yes" : NULL);
    if (cluster->test_ms > 0)
        add(w, "test duration",
            quantity_format(w->arena, cluster->test_ms / 1000, unit_find("s"), 15));
}

static void add_cluster(struct writer *w, const struct cluster *cluster)
{
    add(w, "profile", cluster->profile);
    add(w, "class", cluster->class);
    add(w, "nodes", hostlist_compress(w->arena, &cluster->nodes));
    add_count(w, "GPUs a node", cluster->gpus_per_node);
    add(w, "GPU model", cluster->gpu_model);
    add(w, "GPU generation", cluster->gpu_generation);
    add(w, "form factor", cluster->form_factor);
    if (cluster->gpu_memory_bytes > 0)
        add(w, "GPU memory",
            quantity_format(w->arena, cluster->gpu_memory_bytes / 1e9, unit_find("GB"),
                            6));
    if (cluster->gpu_pcie_gbit_s > 0)
        add(w, "GPU PCIe rate",
            quantity_format(w->arena, cluster->gpu_pcie_gbit_s, unit_find("Gb/s"), 6));
    add(w, "interconnect", cluster->interconnect);
    add_count(w, "nodes a scale-up domain", cluster->nodes_per_domain);
    add(w, "rails", text_join(w->arena, &cluster->rails, ", "));
    add(w, "NIC model", cluster->nic_model);
    add(w, "NIC devices", text_join(w->arena, &cluster->nic_devices, ", "));
    if (cluster->rate_gbit_s > 0)
        add(w, "link rate",
            quantity_format(w->arena, cluster->rate_gbit_s, unit_find("Gb/s"), 15));
    add(w, "fabric", cluster->fabric_type);
    add(w, "data center", cluster->data_center);
    add(w, "layout", cluster->layout);
    add(w, "oversubscription", cluster->oversubscription);
    add(w, "addressing", cluster->addressing);
    add(w, "isolation", cluster->isolation);
    add_method(w, cluster);
    add_places(w, cluster);
    add_topology(w, cluster);
}

static void add_references(struct writer *w, const struct contract *contract)
{
    for (size_t i = 0; i < contract->software.count; i++)
        add(w, arena_printf(w->arena, "software %zu", i + 1),
            join_pairs(w->arena, &contract->software.items[i]));
    add(w, "baseline", contract->baseline.name);
    add(w, "baseline source", contract->baseline.source);
    for (size_t i = 0; i < contract->baseline.results.count; i++) {
        const struct reference_result *result = &contract->baseline.results.items[i];
        add(w, arena_printf(w->arena, "baseline result %zu", i + 1),
            arena_printf(
                w->arena, "%s %s (%s)", result->metric,
                quantity_format(w->arena, result->value.number, result->value.unit, 15),
                join_pairs(w->arena, &result->labels)));
    }
}

static void add_exceptions(struct writer *w, const struct contract *contract)
{
    VEC_EACH(exclusion, &contract->exclusions)
        add(w,
            arena_printf(w->arena, "excluded %s",
                         exclusion->gate ? exclusion->gate : exclusion->condition),
            exclusion->reason);
    for (size_t i = 0; i < contract->waivers.count; i++) {
        const struct waiver *waiver = &contract->waivers.items[i];
        add(w, arena_printf(w->arena, "waiver %zu", i + 1),
            arena_printf(w->arena, "%s%s%s, by %s, until %s", waiver->gate,
                         waiver->nodes.count ? " on " : "",
                         hostlist_compress(w->arena, &waiver->nodes), waiver->owner,
                         date_format(waiver->expires).text));
    }
}

pair_list contract_terms(struct arena *arena, const struct contract *contract)
{
    struct writer w = {.arena = arena};
    add(&w, "name", contract->name);
    add(&w, "scope", scope_names[contract->scope]);
    add_cluster(&w, &contract->cluster);
    add_count(&w, "spares", contract->spares);
    add_stages(&w, "stages", contract->stages & ~contract->optional_stages);
    add_stages(&w, "optional stages", contract->optional_stages);
    add_stages(&w, "stages not approved to run", contract->barred_stages);
    add(&w, "workload", contract->workload_name);
    add(&w, "workload kind", contract->workload_kind);
    add(&w, "sharded state", contract->sharded ? "yes" : NULL);
    add(&w, "site settings", join_pairs(arena, &contract->environment));
    VEC_EACH(check, &contract->checks)
        add(&w, arena_printf(arena, "check %s", check->id),
            arena_printf(arena, "%s (%s%s)", check->script,
                         check->is_stress ? "stress; " : "",
                         quantity_format(arena, (double)check->deadline_ms / 1000,
                                         unit_find("s"), 15)));
    for (const struct method_section *const *method = method_table; *method; method++)
        if (methods_describe(contract, (*method)->stage))
            add(&w, stage_names[(*method)->stage],
                (*method)->describe(arena, contract));
    for (const struct method_section *const *method = method_table; *method; method++)
        if ((*method)->add_terms && methods_describe(contract, (*method)->stage))
            (*method)->add_terms(arena, contract, &w.terms);
    if (contract->collectives.is_stated)
        add(&w, "collectives", collectives_describe(arena, &contract->collectives));
    add(&w, "owners", join_pairs(arena, &contract->owners));
    add(&w, "labels", join_pairs(arena, &contract->label_roles));
    add(&w, "escalation", contract->escalation);
    add(&w, "evidence period", contract->evidence_period);
    add_references(&w, contract);
    add_exceptions(&w, contract);
    VEC_EACH(gate, &contract->gates) {
        string_list stages = stages_list(arena, gate->stages);
        if (gate->purpose != GATE_WRONG_DATA)
            add(&w, arena_printf(arena, "gate %s", gate->id),
                arena_printf(arena, "%s%s%s", gate_describe(arena, gate),
                             stages.count ? "; stage " : "",
                             text_join(arena, &stages, " or ")));
    }
    return w.terms;
}

string_list terms_changes(struct arena *arena, const pair_list *old,
                          const pair_list *new)
{
    string_list changes = {0};
    VEC_EACH(term, new) {
        const char *was = pairs_get(old, term->key);
        if (!was)
            VEC_PUSH(arena, &changes,
                     arena_printf(arena, "added %s: %s", term->key, term->value));
        else if (strcmp(was, term->value) != 0)
            VEC_PUSH(arena, &changes,
                     arena_printf(arena, "%s was \"%s\" and is \"%s\"", term->key, was,
                                  term->value));
    }
    VEC_EACH(term, old)
        if (!pairs_get(new, term->key))
            VEC_PUSH(arena, &changes,
                     arena_printf(arena, "removed %s: %s", term->key, term->value));
    return changes;
}

string_list contract_changes(struct arena *arena, const struct contract *before,
                             const struct contract *after)
{
    pair_list old = contract_terms(arena, before), new = contract_terms(arena, after);
    string_list changes = terms_changes(arena, &old, &new);
    if (changes.count == 0)
        VEC_PUSH(arena, &changes, "its text changed, and none of its terms");
    return changes;
}
