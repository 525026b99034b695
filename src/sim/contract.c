/* SPDX-License-Identifier: Apache-2.0 */
#include "sim/contract.h"

#include <math.h>

#include "base/hostlist.h"
#include "base/text.h"

/* Beyond this, two nodes would take minutes for one global batch. */
enum { MOST_TO_RESIZE = 64 };

static const char *node_range(struct arena *arena, const struct sim_cluster *cluster,
                              int first, int count)
{
    string_list names = {0};
    for (int i = first; i < first + count && i < cluster->node_count; i++)
        VEC_PUSH(arena, &names, cluster->nodes[i].name);
    return hostlist_compress(arena, &names);
}

/* Healthy nodes, as sim/training.c has them, meet these limits. */
static void add_training(struct buffer *text, struct buffer *gates, int nodes)
{
    buffer_printf(text,
                  "train:\n  storage: /shared/acceptance\n  model: 7b\n"
                  "  accumulation: 2\n  sweep: [%s]\n",
                  nodes > 8 ? "2, 8" : "2");
    if (nodes > 2 && nodes <= MOST_TO_RESIZE)
        buffer_puts(text, "  resize: 2\n");
    buffer_puts(
        gates,
        "  - {id: training-mfu, metric: train.mfu, min: 42%}\n"
        "  - {id: training-restore, metric: checkpoint.restore_time, max: 2 min}\n"
        "  # Of a job of two minutes, with its start-up.\n"
        "  - {id: training-goodput, metric: goodput.provider, min: 70%}\n");
    if (nodes > 2)
        buffer_puts(
            gates,
            "  - {id: training-scaling, metric: train.scaling_efficiency, min: 95%}\n");
}

/* The floors are about 70% of what sim/programs/storage.c gives healthy nodes. */
static void add_storage(struct buffer *text, struct buffer *gates, int nodes)
{
    buffer_printf(text,
                  "storage:\n  path: /shared/acceptance\n"
                  "  write: {size: %.0f GB}\n"
                  "  read: {size: %.0f GB, duration: 30 s, warm: 5 s}\n"
                  "  kv: {duration: 20 s}\n",
                  fmin(25.0 * nodes, 400), fmin(100.0 * nodes, 2000));
    buffer_printf(
        gates,
        "  - {id: storage-checkpoint, metric: storage.write_time, max: 15 s}\n"
        "  - {id: storage-loaders, metric: storage.read, min: %g GB/s}\n"
        "  - {id: storage-steady, metric: storage.decline, max: 10%%}\n"
        "  - {id: storage-small-files, metric: storage.metadata_rate,\n"
        "     where: {op: create}, min: %g kops/s}\n"
        "  - {id: storage-kv-tail, metric: storage.latency,\n"
        "     where: {op: read, percentile: 99}, max: %.0f ms}\n",
        fmin(3.5 * nodes, 70), fmin(5.0 * nodes, 40), fmax(40, 2.0 * nodes));
}

struct contract *sim_contract(const struct sim_cluster *cluster, stage_set stages,
                              const char *heading, struct error *err)
{
    struct arena arena = {0};
    struct buffer text = {0}, gates = {0};
    string_list names = stages_list(&arena, stages);
    buffer_printf(&text,
                  "# %s\nversion: 1\nname: demo\nscope: partial\nstages: [%s]\n"
                  "cluster:\n  profile: " SIM_PROFILE "\n  nodes: \"%s\"\n"
                  "  hosts: # each `leaf` stands for eight switches, one a rail\n",
                  heading, text_join(&arena, &names, ", "),
                  node_range(&arena, cluster, 0, cluster->node_count));
    for (int i = 0; i < cluster->node_count; i += SIM_NODES_PER_RACK)
        buffer_printf(&text, "    - {nodes: \"%s\", rack: rack%d, leaf: leaf%d}\n",
                      node_range(&arena, cluster, i, SIM_NODES_PER_RACK),
                      cluster->nodes[i].rack + 1, cluster->nodes[i].group + 1);
    if (stages & STAGE_BIT(STAGE_NODE))
        buffer_puts(&text, "software: {driver: " SIM_DRIVER "}\n");
    buffer_printf(&text,
                  "owners: {hardware: supplier, fabric: supplier, software: buyer%s}\n"
                  "collectives: {smallest: 1 KiB, factor: 16} # a short sweep\n",
                  stages & STAGE_BIT(STAGE_STORAGE) ? ", storage: supplier" : "");
    if (stages & STAGE_BIT(STAGE_STORAGE))
        add_storage(&text, &gates, cluster->node_count);
    if (stages & STAGE_BIT(STAGE_TRAIN))
        add_training(&text, &gates, cluster->node_count);
    if (stages & STAGE_BIT(STAGE_SOAK))
        buffer_printf(&text,
                      "soak:\n  duration: %g h\n  collective: {iterations: 1000}\n",
                      cluster->soak.duration_s / 3600);
    if (gates.length)
        buffer_printf(&text, "gates:\n%s", buffer_finish(&gates, &arena));
    struct contract *contract =
        contract_parse("the demo's contract", text.data, text.length, NULL, err);
    buffer_release(&text);
    arena_release(&arena);
    return contract;
}
