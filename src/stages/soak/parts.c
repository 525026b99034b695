/* SPDX-License-Identifier: Apache-2.0 */
#include "stages/soak/parts.h"

#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "contract/soak.h"

struct node_parts {
    int gpus;
    string_list ports, interfaces; /* those that are up */
};

void parts_see(struct soak_parts *parts, const struct run *run,
               const struct record *record)
{
    struct arena *arena = parts->arena;
    const char *name = labels_get(run->facts, "node"),
               *nic = labels_get(record->labels, "nic");
    if (!name || record->kind == VALUE_UNAVAILABLE)
        return;
    struct map_entry *entry = map_entry(arena, &parts->by_node, name, strlen(name));
    struct node_parts *node =
        entry->value ? entry->value
                     : (entry->value = ARENA_NEW(arena, struct node_parts));
    if (text_equal(record->metric, "gpu.count"))
        node->gpus = (int)record->number;
    else if (text_equal(record->metric, "gpu.vendor") &&
             !text_equal(record->text, "nvidia") && !text_equal(record->text, "amd"))
        parts->other_vendor = record->text;
    else if (text_equal(record->metric, "nic.state") && text_equal(record->text, "up"))
        VEC_PUSH(arena, &node->interfaces, nic);
    else if (text_equal(record->metric, "port.state") &&
             text_equal(record->text, "active"))
        VEC_PUSH(arena, &node->ports,
                 arena_printf(arena, "%s/%s", labels_get(record->labels, "device"),
                              labels_get(record->labels, "port")));
}

static string_list ports_of_devices(struct arena *arena, const struct node_parts *node,
                                    const string_list *devices)
{
    string_list names = {0};
    VEC_EACH(device, devices) {
        const char *prefix = arena_printf(arena, "%s/", *device);
        size_t before = names.count;
        VEC_EACH(port, &node->ports)
            if (text_starts(*port, prefix))
                VEC_PUSH(arena, &names, *port);
        if (names.count == before)
            VEC_PUSH(arena, &names, arena_printf(arena, "%s1", prefix));
    }
    return names;
}

/* A port that the contract counts and the node lacks is asked for all the same. */
static string_list ports_of(struct arena *arena, const struct cluster *cluster,
                            const char *name, const struct node_parts *node)
{
    const string_list *devices = cluster_devices(cluster, name);
    string_list names = {0};
    if (text_equal(cluster->fabric_type, "tcp") ||
        (!node->ports.count && !devices->count && !cluster_needs_rdma(cluster)))
        return node->interfaces;
    if (devices->count)
        return ports_of_devices(arena, node, devices);
    list_append(arena, &names, &node->ports);
    while (names.count < cluster->rails.count || !names.count) {
        const char *lacking = arena_printf(arena, "absent%zu/1", names.count);
        VEC_PUSH(arena, &names, lacking);
    }
    return names;
}

static json_t *ports_json(struct arena *arena, const struct soak_parts *parts,
                          const struct stage_input *input)
{
    struct alike {
        string_list nodes, names;
    };
    VEC(struct alike *) groups = {0};
    struct map by_names = {0};
    VEC_EACH(name, &input->nodes) {
        const struct node_parts *node = map_get(&parts->by_node, *name);
        string_list names = ports_of(arena, &input->contract->cluster, *name,
                                     node ? node : &(struct node_parts){0});
        const char *key = text_join(arena, &names, " ");
        struct alike *group = map_get(&by_names, key);
        if (!group) {
            group = ARENA_NEW(arena, struct alike);
            group->names = names;
            map_put(arena, &by_names, key, group);
            VEC_PUSH(arena, &groups, group);
        }
        VEC_PUSH(arena, &group->nodes, *name);
    }
    json_t *list = json_array();
    VEC_EACH(group, &groups)
        json_array_append_new(
            list, json_pack("{so so}", "nodes",
                            json_text(hostlist_compress(arena, &(*group)->nodes)),
                            "names", json_text_list(&(*group)->names)));
    return list;
}

/* Where nodes differ, one with fewer GPUs than the contract names still falls short;
 * but one node with more must not make all others seem to. */
static int gpus_of(const struct soak_parts *parts, const struct stage_input *input)
{
    int agreed = input->contract->cluster.gpus_per_node, fewest = -1;
    VEC_EACH(name, &input->nodes) {
        const struct node_parts *node = map_get(&parts->by_node, *name);
        if (node && (fewest < 0 || node->gpus < fewest))
            fewest = node->gpus;
    }
    fewest = parts->other_vendor || fewest < 0 ? 0 : fewest;
    return soak_watches_gpus(input->contract) && agreed > fewest ? agreed : fewest;
}

void parts_describe(struct arena *arena, const struct soak_parts *parts,
                    const struct stage_input *input, json_t *preface)
{
    json_object_set_new(preface, "gpus", json_integer(gpus_of(parts, input)));
    json_object_set_new(preface, "ports", ports_json(arena, parts, input));
}
