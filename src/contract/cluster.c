/* SPDX-License-Identifier: Apache-2.0 */
#include "contract/cluster.h"

#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "evidence/catalogue.h"

enum { MOST_GPUS = 1024, MOST_RAILS = 256 };

const char *const cluster_class_names[] = {"pcie", "nvswitch", "nvlink-rack", NULL};

const char *const cluster_coverage_names[] = {"smoke", "topology", "all-pairs",
                                              "all-ports", NULL};

static int read_memory(struct arena *arena, const struct doc *map, double *bytes,
                       struct error *err)
{
    if (doc_measure(arena, map, "memory", "B", bytes, err) < 0)
        return -1;
    if (doc_get(map, "memory") && *bytes < 1e6)
        return doc_fail(doc_get(map, "memory"), err,
                        "memory needs a unit, as in 80 GB");
    return 0;
}

static int read_gpu(struct arena *arena, struct cluster *cluster, const struct doc *gpu,
                    struct error *err)
{
    static const char *const keys[] = {"model",  "generation",   "form_factor",
                                       "memory", "interconnect", "pcie_rate",
                                       NULL};
    if (gpu && (doc_check_map(gpu, "cluster.gpu", keys, err) < 0 ||
                doc_text(gpu, "model", &cluster->gpu_model, err) < 0 ||
                doc_text(gpu, "generation", &cluster->gpu_generation, err) < 0 ||
                doc_text(gpu, "form_factor", &cluster->form_factor, err) < 0 ||
                doc_text(gpu, "interconnect", &cluster->interconnect, err) < 0 ||
                doc_measure(arena, gpu, "pcie_rate", "Gb/s", &cluster->gpu_pcie_gbit_s,
                            err) < 0 ||
                read_memory(arena, gpu, &cluster->gpu_memory_bytes, err) < 0))
        return -1;
    return 0;
}

static int read_nic(struct arena *arena, struct cluster *cluster, const struct doc *nic,
                    struct error *err)
{
    static const char *const keys[] = {"model", "rate", "devices", NULL};
    if (doc_get(nic, "devices"))
        cluster->nic_devices = (string_list){0};
    if (nic &&
        (doc_check_map(nic, "cluster.nic", keys, err) < 0 ||
         doc_hosts(arena, nic, "devices", &cluster->nic_devices, err) < 0 ||
         doc_text(nic, "model", &cluster->nic_model, err) < 0 ||
         doc_measure(arena, nic, "rate", "Gb/s", &cluster->rate_gbit_s, err) < 0))
        return -1;
    return 0;
}

static int read_setting(const struct doc *fabric, const char *key, int most,
                        int *one_more, struct error *err)
{
    int number = *one_more - 1;
    if (doc_integer(fabric, key, 0, most, &number, err) < 0)
        return -1;
    *one_more = number + 1;
    return 0;
}

/* How the fabric is to be tested. */
static int read_method(struct arena *arena, struct cluster *cluster,
                       const struct doc *fabric, struct error *err)
{
    static const char *const engines[] = {"perftest", "verbs", NULL};
    if (doc_word(fabric, "coverage", cluster_coverage_names, &cluster->coverage, err) <
            0 ||
        doc_word(fabric, "engine", engines, &cluster->engine, err) < 0 ||
        read_setting(fabric, "traffic_class", 255, &cluster->traffic_class, err) < 0 ||
        read_setting(fabric, "gid_index", 1023, &cluster->gid_index, err) < 0 ||
        doc_bool(fabric, "rdma_cm", &cluster->rdma_cm, err) < 0 ||
        doc_measure(arena, fabric, "duration", "ms", &cluster->test_ms, err) < 0)
        return -1;
    if (doc_get(fabric, "duration") &&
        (cluster->test_ms < 1 || cluster->test_ms > 3600000))
        return doc_fail(doc_get(fabric, "duration"), err,
                        "duration is from 1 ms to 1 h");
    return 0;
}

static int read_fabric(struct arena *arena, struct cluster *cluster,
                       const struct doc *fabric, struct error *err)
{
    static const char *const keys[] = {
        "type",      "layout",   "oversubscription", "addressing",
        "isolation", "coverage", "engine",           "traffic_class",
        "gid_index", "rdma_cm",  "duration",         NULL};
    static const char *const types[] = {"infiniband", "roce", "efa", "tcp", NULL};
    if (fabric &&
        (doc_check_map(fabric, "cluster.fabric", keys, err) < 0 ||
         doc_word(fabric, "type", types, &cluster->fabric_type, err) < 0 ||
         read_method(arena, cluster, fabric, err) < 0 ||
         doc_text(fabric, "layout", &cluster->layout, err) < 0 ||
         doc_text(fabric, "oversubscription", &cluster->oversubscription, err) < 0 ||
         doc_text(fabric, "addressing", &cluster->addressing, err) < 0 ||
         doc_text(fabric, "isolation", &cluster->isolation, err) < 0))
        return -1;
    return 0;
}

/* A count, for rails numbered from 0, or a list of their names. */
static int read_rails(struct arena *arena, struct cluster *cluster,
                      const struct doc *node, struct error *err)
{
    const struct doc *rails = doc_get(node, "rails");
    int count = 0;
    if (!rails)
        return 0;
    cluster->rails = (string_list){0};
    if (rails->kind == DOC_LIST) {
        if (doc_texts(arena, node, "rails", &cluster->rails, err) < 0)
            return -1;
        VEC_EACH(rail, &cluster->rails)
            *rail = label_normalize(arena, "rail", *rail, err);
        list_sort_unique(&cluster->rails);
        return cluster->rails.count > MOST_RAILS
                   ? doc_fail(rails, err, "more than the limit of %d rails", MOST_RAILS)
                   : 0;
    }
    if (doc_integer(node, "rails", 0, MOST_RAILS, &count, err) < 0)
        return -1;
    for (int i = 0; i < count; i++)
        VEC_PUSH(arena, &cluster->rails, arena_printf(arena, "%d", i));
    return 0;
}

static int add_name(struct arena *arena, struct cluster *cluster, const char *name,
                    struct host *host, const struct doc *node, struct error *err)
{
    const char *key = text_lower(arena_strdup(arena, name));
    const struct host *owner = map_get(&cluster->by_name, key);
    if (owner && owner != host)
        return doc_fail(node, err, "the name '%s' stands for both %s and %s", name,
                        owner->name, host->name);
    map_put(arena, &cluster->by_name, key, host);
    return 0;
}

/* "gpu1.example" is also "gpu1", unless it is an address. */
static size_t short_length(const char *name)
{
    return name[strspn(name, "0123456789.")] ? strcspn(name, ".") : strlen(name);
}

int cluster_index(struct arena *arena, struct cluster *cluster, const struct doc *node,
                  struct error *err)
{
    static struct host ambiguous;
    struct map shorts = {0};
    cluster->hosts = ARENA_ARRAY(arena, struct host, cluster->nodes.count);
    cluster->by_name = (struct map){0};
    for (size_t i = 0; i < cluster->nodes.count; i++) {
        const char *name = cluster->nodes.items[i];
        cluster->hosts[i] = (struct host){.name = name, .index = i};
        if (add_name(arena, cluster, name, &cluster->hosts[i], node, err) < 0)
            return -1;
        struct map_entry *entry = map_entry(
            arena, &shorts, text_lower(arena_strdup(arena, name)), short_length(name));
        entry->value = entry->value ? &ambiguous : &cluster->hosts[i];
    }
    for (size_t i = 0; i < shorts.capacity; i++) {
        const struct map_entry *entry = &shorts.entries[i];
        if (entry->key && entry->value != &ambiguous &&
            !map_get(&cluster->by_name, entry->key))
            map_put(arena, &cluster->by_name, entry->key, entry->value);
    }
    return 0;
}

static int read_host_entry(struct arena *arena, struct cluster *cluster,
                           const struct doc *entry, struct error *err)
{
    static const char *const keys[] = {"nodes",  "aliases", "rack", "leaf",
                                       "domain", "devices", NULL};
    static const char *const needed[] = {"nodes", NULL};
    string_list nodes = {0}, aliases = {0};
    if (doc_check_entry(entry, "an entry of cluster.hosts", keys, needed, err) < 0 ||
        doc_hosts(arena, entry, "nodes", &nodes, err) < 0 ||
        doc_hosts(arena, entry, "aliases", &aliases, err) < 0)
        return -1;
    if (aliases.count && nodes.count > 1 && aliases.count != nodes.count)
        return doc_fail(
            entry, err,
            "%zu aliases for %zu nodes: give one for each, in the same order",
            aliases.count, nodes.count);
    for (size_t i = 0; i < nodes.count; i++) {
        struct host *host = (struct host *)cluster_find(cluster, nodes.items[i]);
        if (!host)
            return doc_fail(entry, err, "%s is not in cluster.nodes", nodes.items[i]);
        if (doc_text(entry, "rack", &host->rack, err) < 0 ||
            doc_text(entry, "leaf", &host->leaf, err) < 0 ||
            doc_text(entry, "domain", &host->domain, err) < 0 ||
            doc_hosts(arena, entry, "devices", &host->devices, err) < 0)
            return -1;
        for (size_t a = i; a < aliases.count && (a == i || nodes.count == 1); a++) {
            VEC_PUSH(arena, &host->aliases, aliases.items[a]);
            if (add_name(arena, cluster, aliases.items[a], host, entry, err) < 0)
                return -1;
        }
    }
    return 0;
}

int cluster_read(struct arena *arena, struct cluster *cluster, const struct doc *node,
                 struct error *err)
{
    static const char *const keys[] = {
        "profile",     "nodes", "class",  "gpus_per_node", "gpu",    "nodes_per_domain",
        "rails",       "nic",   "fabric", "hosts",         "memory", "topology",
        "data_center", NULL};
    const struct doc *const *entries;
    size_t count;
    if (!node)
        return 0;
    if (doc_check_map(node, "cluster", keys, err) < 0 ||
        doc_text(node, "profile", &cluster->profile, err) < 0 ||
        doc_word(node, "class", cluster_class_names, &cluster->class, err) < 0 ||
        doc_hosts(arena, node, "nodes", &cluster->nodes, err) < 0 ||
        doc_integer(node, "gpus_per_node", 1, MOST_GPUS, &cluster->gpus_per_node, err) <
            0 ||
        doc_integer(node, "nodes_per_domain", 1, HOSTLIST_LIMIT,
                    &cluster->nodes_per_domain, err) < 0 ||
        doc_text(node, "data_center", &cluster->data_center, err) < 0 ||
        read_memory(arena, node, &cluster->memory_bytes, err) < 0 ||
        read_gpu(arena, cluster, doc_get(node, "gpu"), err) < 0 ||
        read_nic(arena, cluster, doc_get(node, "nic"), err) < 0 ||
        read_fabric(arena, cluster, doc_get(node, "fabric"), err) < 0 ||
        read_rails(arena, cluster, node, err) < 0 ||
        (doc_get(node, "nodes") &&
         cluster_index(arena, cluster, doc_get(node, "nodes"), err) < 0) ||
        doc_entries(node, "hosts", &entries, &count, err) < 0)
        return -1;
    if (cluster->nic_devices.count > cluster->rails.count)
        return doc_fail(
            node, err,
            "nic.devices names %zu devices, and the cluster has only %zu rails",
            cluster->nic_devices.count, cluster->rails.count);
    for (size_t i = 0; i < count; i++)
        if (read_host_entry(arena, cluster, entries[i], err) < 0)
            return -1;
    return 0;
}

const struct host *cluster_find(const struct cluster *cluster, const char *name)
{
    char key[HOST_NAME_LIMIT + 1];
    size_t length = strlen(name);
    if (length > HOST_NAME_LIMIT)
        return NULL;
    text_lower(memcpy(key, name, length + 1));
    const struct host *host = map_find(&cluster->by_name, key, length);
    if (host || short_length(key) == length)
        return host;
    /* gpu1.example is the contract's gpu1, but not its gpu1.elsewhere. */
    host = map_find(&cluster->by_name, key, short_length(key));
    return host && !strchr(host->name, '.') ? host : NULL;
}

int64_t cluster_gpus(const struct cluster *cluster)
{
    return (int64_t)cluster->nodes.count * cluster->gpus_per_node;
}

const string_list *cluster_devices(const struct cluster *cluster, const char *name)
{
    const struct host *host = cluster_find(cluster, name);
    return host && host->devices.count ? &host->devices : &cluster->nic_devices;
}

bool cluster_needs_rdma(const struct cluster *cluster)
{
    size_t domain = cluster->nodes_per_domain ? (size_t)cluster->nodes_per_domain : 1;
    return cluster->nodes.count > domain && !text_equal(cluster->fabric_type, "tcp") &&
           (cluster->fabric_type || cluster->rails.count);
}
