/* SPDX-License-Identifier: Apache-2.0 */
#include "sim/cluster.h"

#include "sim/fabric.h"

void sim_cluster_init(struct sim_cluster *cluster, int node_count, uint64_t seed)
{
    *cluster = (struct sim_cluster){.seed = seed, .node_count = node_count};
    struct arena *arena = &cluster->arena;
    cluster->soak.duration_s = sim_soak_default_s(node_count);
    cluster->nodes = ARENA_ARRAY(arena, struct sim_node, (size_t)node_count);
    for (int i = 0; i < node_count; i++) {
        struct sim_node *node = &cluster->nodes[i];
        *node = (struct sim_node){
            .name = arena_printf(arena, "sim%0*d", node_count > 999 ? 4 : 3, i + 1),
            .driver = SIM_DRIVER,
            .bios = SIM_BIOS,
            .boot_ids = {arena_printf(arena, "boot-%d", i),
                         arena_printf(arena, "reboot-%d", i)},
            .index = i,
            .rack = i / SIM_NODES_PER_RACK};
        for (int gpu = 0; gpu < SIM_GPUS; gpu++)
            node->gpus[gpu].pcie_width = SIM_PCIE_LANES;
        map_put(arena, &cluster->by_name, node->name, node);
    }
    sim_fabric_cable(cluster);
}

void sim_cluster_release(struct sim_cluster *cluster)
{
    arena_release(&cluster->arena);
}

struct sim_node *sim_cluster_find(const struct sim_cluster *cluster, const char *name)
{
    return map_get(&cluster->by_name, name);
}

bool sim_cluster_find_all(struct arena *arena, const struct sim_cluster *cluster,
                          const string_list *names, sim_node_list *nodes)
{
    VEC_EACH(name, names) {
        const struct sim_node *node = sim_cluster_find(cluster, *name);
        if (!node)
            return false;
        VEC_PUSH(arena, nodes, node);
    }
    return true;
}

int sim_working_gpus(const struct sim_node *node)
{
    int count = 0;
    for (int gpu = 0; gpu < SIM_GPUS; gpu++)
        count += !node->gpus[gpu].lost;
    return count;
}

double sim_gpu_clock_share(const struct sim_gpu *gpu)
{
    return gpu->power_brake ? 0.25 : gpu->overheats ? 0.7 : 1;
}
