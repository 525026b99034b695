/* SPDX-License-Identifier: Apache-2.0 */
#include "sim/contract.h"

#include <math.h>

#include "base/hostlist.h"
#include "base/text.h"

/* Beyond this, two nodes would take minutes for one global batch. */
enum { MOST_TO_RESIZE = 64 };

/* Stands for the site's own scripts. There is no such program, and none is run. */
#define SITE "simulated-site"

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

/* Half of the nodes meet these limits, so that a healthy storage is not blamed when
 * others are left out. */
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
        "  - {id: storage-checkpoint, metric: storage.write_time, max: 25 s}\n"
        "  - {id: storage-loaders, metric: storage.read, min: %g GB/s}\n"
        "  - {id: storage-steady, metric: storage.decline, max: 10%%}\n"
        "  - {id: storage-small-files, metric: storage.metadata_rate,\n"
        "     where: {op: create}, min: %g kops/s}\n"
        "  - {id: storage-kv-tail, metric: storage.latency,\n"
        "     where: {op: read, percentile: 99}, max: %.0f ms}\n",
        fmin(2.25 * nodes, 70), fmin(3.5 * nodes, 40), fmax(40, 2.0 * nodes));
}

static void add_contention(struct buffer *text, struct buffer *gates)
{
    buffer_puts(text, "contention: {size: 4 GiB, duration: 5 s}\n");
    buffer_puts(
        gates,
        "  - {id: collectives-kept, metric: contention.collective_kept, min: 80%}\n"
        "  - {id: storage-kept, metric: contention.storage_kept, min: 80%}\n");
}

/* No name under .invalid can be resolved, should anyone try this contract for real. */
static void add_inference(struct buffer *text, struct buffer *gates)
{
    buffer_puts(text,
                "inference:\n  url: http://serving.invalid/v1\n  model: simulated-70b\n"
                "  requests: 1200\n  rate: 40 requests/s\n"
                "  mix: [{input: 200..2000, output: 50..150}]\n"
                "  answers: [{prompt: What is 6 x 7, contains: '42'}]\n"
                "  server: {metrics: ['http://serving.invalid/metrics']}\n");
    buffer_puts(gates, "  - {id: first-token, metric: inference.ttft,\n"
                       "     where: {percentile: 99}, max: 200 ms}\n"
                       "  - {id: between-tokens, metric: inference.itl,\n"
                       "     where: {percentile: 99}, max: 50 ms}\n");
}

static void add_drill(struct buffer *text, const char *id, const char *node,
                      const char *rest)
{
    buffer_printf(
        text,
        "    - id: %s\n      blast_radius: %s\n      observer: the operator\n"
        "      inject: " SITE " break %s\n      confirm: " SITE " is-broken %s\n"
        "      rollback: " SITE " mend %s\n      proof: " SITE " is-well %s\n"
        "      abort: {when: Anything else breaks, unless: " SITE " is-calm}\n"
        "%s",
        id, node, id, id, id, id, rest);
}

static void add_drills(struct buffer *text, const struct sim_cluster *cluster)
{
    buffer_puts(text, "drills:\n  in_service: " SITE " in-service\n  list:\n");
    add_drill(
        text, "link", cluster->nodes[cluster->node_count - 1].name,
        "      kind: path\n      fault: One of its two storage links is disabled\n"
        "      expected: Traffic moves to the other, and an alarm is raised\n"
        "      path: {check: " SITE " reach-storage,\n"
        "             recovers: before-rollback, within: 10 s}\n"
        "      alarm: {check: " SITE " is-alarmed, within: 45 s}\n");
    add_drill(text, "controller", cluster->nodes[0].name,
              "      kind: control\n      fault: Its slurmctld is stopped\n"
              "      expected: The backup takes over\n"
              "      management: {check: " SITE " list-jobs, outage: 45 s}\n");
}

static void add_sections(struct buffer *text, const struct sim_cluster *cluster,
                         stage_set stages, struct buffer *gates)
{
    if (stages & STAGE_BIT(STAGE_STORAGE))
        add_storage(text, gates, cluster->node_count);
    if (stages & STAGE_BIT(STAGE_SCHEDULER))
        buffer_puts(text, "scheduler:\n  slurm: {folder: /shared/acceptance, "
                          "low: {qos: low}, high: {qos: high}}\n");
    if (stages & STAGE_BIT(STAGE_CONTENTION))
        add_contention(text, gates);
    if (stages & STAGE_BIT(STAGE_TRAIN))
        add_training(text, gates, cluster->node_count);
    if (stages & STAGE_BIT(STAGE_INFERENCE))
        add_inference(text, gates);
    if (stages & STAGE_BIT(STAGE_DRILLS))
        add_drills(text, cluster);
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
    buffer_printf(
        &text,
        "owners: {hardware: supplier, fabric: supplier, software: buyer%s%s}\n"
        "collectives: {smallest: 1 KiB, factor: 16} # a short sweep\n",
        stages & STAGE_BIT(STAGE_STORAGE) ? ", storage: supplier" : "",
        stages & (STAGE_BIT(STAGE_SCHEDULER) | STAGE_BIT(STAGE_DRILLS))
            ? ", scheduler: supplier"
            : "");
    add_sections(&text, cluster, stages, &gates);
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
