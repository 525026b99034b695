/* SPDX-License-Identifier: Apache-2.0 */
#include "stages/rdma/ports.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { MOST_GPUS = 1024 };

static struct fabric_port *port_of(struct arena *arena, struct fabric_node *node,
                                   const struct labels *labels)
{
    const char *device = labels_get(labels, "device");
    struct fabric_port blank = {device, .number = labels_integer(labels, "port", -1),
                                .numa_node = -1, .gid_index = -1};
    if (blank.number < 0) {
        if (!map_get(&node->device_facts, device))
            map_put(arena, &node->device_facts, device,
                    arena_copy(arena, &blank, sizeof blank));
        return map_get(&node->device_facts, device);
    }
    VEC_EACH(port, &node->ports)
        if (port->device == device && port->number == blank.number)
            return port;
    VEC_PUSH(arena, &node->ports, blank);
    return VEC_LAST(&node->ports);
}

static void take_port(struct fabric_port *port, const struct record *record)
{
    const char *what = record->metric + strlen("port.");
    if (!strcmp(what, "link_layer"))
        port->link_layer = record->text;
    else if (!strcmp(what, "bus_id"))
        port->bus_id = record->text;
    else if (!strcmp(what, "rate"))
        port->gbit_s = record->number;
    else if (!strcmp(what, "numa_node"))
        port->numa_node = (int64_t)record->number;
    else if (!strcmp(what, "gid_index"))
        port->gid_index = (int64_t)record->number;
}

static void take_gpu(struct arena *arena, struct fabric_node *node, size_t index,
                     const struct record *record)
{
    while (node->gpus.count <= index)
        VEC_PUSH(arena, &node->gpus, (struct fabric_gpu){0});
    struct fabric_gpu *gpu = &node->gpus.items[index];
    if (!strcmp(record->metric, "gpu.bus_id")) /* NVML's domain has eight digits */
        gpu->bus_id = record->text + (strcspn(record->text, ":") == 8 ? 4 : 0);
    else if (!strcmp(record->metric, "gpu.nic"))
        gpu->nics = record->text;
    else if (!strcmp(record->metric, "gpu.nic_path"))
        gpu->path = record->text;
}

void ports_take(struct arena *arena, struct fabric_node *node,
                const struct record *record)
{
    int64_t gpu = labels_integer(record->labels, "gpu", -1);
    if (record->kind == VALUE_UNAVAILABLE)
        return;
    if (text_starts(record->metric, "port.") && labels_get(record->labels, "device"))
        take_port(port_of(arena, node, record->labels), record);
    else if (text_starts(record->metric, "gpu.") && gpu >= 0 && gpu < MOST_GPUS &&
             record->text)
        take_gpu(arena, node, (size_t)gpu, record);
    else if (!strcmp(record->metric, "engine.perftest_flags"))
        node->perftest_flags = record->text;
}

static bool is_nearest(struct arena *arena, const struct fabric_gpu *gpu,
                       const struct fabric_port *port)
{
    string_list devices = text_split(arena, gpu->nics ? gpu->nics : "", ',');
    return list_has(&devices, port->device);
}

static bool shares_a_switch(const struct fabric_gpu *gpu)
{
    return text_equal(gpu->path, "PIX") || text_equal(gpu->path, "PXB");
}

typedef VEC(struct fabric_port *) port_list;

static bool is_of_the_fabric(const struct cluster *cluster,
                             const struct fabric_port *port, bool at_its_rate)
{
    const char *layer =
        text_equal(cluster->fabric_type, "roce") ? "ethernet" : cluster->fabric_type;
    return (!layer || text_equal(layer, port->link_layer)) &&
           (!at_its_rate || (port->gbit_s > 0 && port->gbit_s >= cluster->rate_gbit_s));
}

static int by_address(const void *first, const void *second)
{
    const struct fabric_port *a = *(struct fabric_port *const *)first,
                             *b = *(struct fabric_port *const *)second;
    int order = strcmp(a->bus_id ? a->bus_id : "", b->bus_id ? b->bus_id : "");
    return order ? order : (int)(a->number - b->number);
}

/* The fabric's ports that share a switch with a GPU, in the order of the GPUs; or, if
 * none does, all of them. Ties go by PCI address. */
static port_list candidates(struct arena *arena, const struct cluster *cluster,
                            struct fabric_node *node, bool at_its_rate)
{
    port_list all = {0}, beside = {0};
    VEC_EACH(port, &node->ports)
        if (is_of_the_fabric(cluster, port, at_its_rate))
            VEC_PUSH(arena, &all, port);
    if (all.count > 1)
        qsort(all.items, all.count, sizeof *all.items, by_address);
    bool *taken = ARENA_ARRAY(arena, bool, all.count);
    VEC_EACH(gpu, &node->gpus) {
        for (size_t i = 0; shares_a_switch(gpu) && i < all.count; i++) {
            if (taken[i] || !is_nearest(arena, gpu, all.items[i]))
                continue;
            taken[i] = true;
            VEC_PUSH(arena, &beside, all.items[i]);
        }
    }
    return beside.count ? beside : all;
}

static port_list named_ports(struct arena *arena, struct fabric_node *node,
                             const string_list *devices, size_t rails)
{
    port_list ports = {0};
    VEC_EACH(device, devices) {
        for (int64_t number = 1;
             number <= (int64_t)((rails + devices->count - 1) / devices->count);
             number++) {
            /* One that is not there is still tried, so that the evidence shows it. */
            struct fabric_port missing = {*device, .number = number, .numa_node = -1,
                                          .gid_index = -1},
                               *found = NULL;
            VEC_EACH(port, &node->ports)
                found = text_equal(port->device, *device) && port->number == number
                            ? port
                            : found;
            VEC_PUSH(arena, &ports,
                     found ? found : arena_copy(arena, &missing, sizeof missing));
        }
    }
    return ports;
}

/* GPUs that share their nearest ports take them in turn. */
static const char *nearest_gpu(struct arena *arena, const struct fabric_node *node,
                               const struct fabric_port *port, size_t rail,
                               size_t rails)
{
    string_list near = {0};
    VEC_EACH(gpu, &node->gpus)
        if (gpu->bus_id && is_nearest(arena, gpu, port))
            VEC_PUSH(arena, &near, gpu->bus_id);
    if (near.count)
        return near.items[rail % near.count];
    return node->gpus.count ? node->gpus.items[rail * node->gpus.count / rails].bus_id
                            : NULL;
}

const char *ports_map_rails(struct arena *arena, const struct cluster *cluster,
                            struct fabric_node *node)
{
    const string_list *devices = cluster_devices(cluster, node->name);
    size_t rails = cluster->rails.count ? cluster->rails.count : 1;
    VEC_EACH(port, &node->ports) {
        const struct fabric_port *shared = map_get(&node->device_facts, port->device);
        port->bus_id = shared ? shared->bus_id : NULL;
        port->numa_node = shared ? shared->numa_node : -1;
    }
    port_list ports = devices->count ? named_ports(arena, node, devices, rails)
                                     : candidates(arena, cluster, node, false);
    if (!devices->count && ports.count > rails) /* some are unused, or for storage */
        ports = candidates(arena, cluster, node, true);
    if (ports.count < rails || (!devices->count && ports.count > rails))
        return arena_printf(
            arena,
            "%zu port%s could be of its %zu rail%s; name them in cluster.nic.devices",
            ports.count, text_plural(ports.count), rails, text_plural(rails));
    node->rails = ARENA_ARRAY(arena, const struct fabric_port *, rails);
    for (size_t rail = 0; rail < rails; rail++) {
        ports.items[rail]->gpu =
            nearest_gpu(arena, node, ports.items[rail], rail, rails);
        node->rails[rail] = ports.items[rail];
    }
    return NULL;
}

void ports_imagine(struct arena *arena, const struct cluster *cluster,
                   struct fabric_node *node)
{
    node->perftest_flags = "FLAGS";
    VEC_PUSH(arena, &node->gpus, (struct fabric_gpu){"ADDRESS"});
    if (!ports_map_rails(arena, cluster, node))
        return;
    size_t rails = cluster->rails.count ? cluster->rails.count : 1;
    struct fabric_port port = {"DEVICE", .number = 1, .numa_node = -1, .gid_index = -1,
                               .gpu = "ADDRESS"};
    node->rails = ARENA_ARRAY(arena, const struct fabric_port *, rails);
    for (size_t rail = 0; rail < rails; rail++)
        node->rails[rail] = arena_copy(arena, &port, sizeof port);
}
