/* SPDX-License-Identifier: Apache-2.0 */
/* The GPUs' part of an inventory: what NVML and IMEX answered. */

#include <string.h>

#include "base/text.h"
#include "tools/inventory/nvml_answers.h"
#include "tools/inventory/snapshot.h"
#include "tools/nvidia/imex.h"

struct inventory {
    struct snapshot *snapshot;
    struct gpu_outlet node; /* for what is about no GPU */
    unsigned line;
    bool is_foreign;
    int64_t gpus_listed; /* -1 until NVML has counted them */
    unsigned count_line;
    int64_t gpus_answering, gpus_stated;
    /* The GPU whose lines are being read. */
    bool is_open;
    int64_t index;
    struct gpu_state state;
    VEC(struct gpu_links) links;
};

/* Version 1 reads as it always has: with the metrics and findings of its time. */
static enum gpu_field metrics_end(const struct inventory *inventory)
{
    return inventory->snapshot->version == 1 ? GPU_VERSION_1_METRICS : GPU_METRICS;
}

static struct gpu_outlet outlet_of_gpu(const struct inventory *inventory)
{
    struct gpu_outlet outlet = inventory->node;
    outlet.labels =
        reading_label_integer(outlet.reading, NULL, "gpu", inventory->index);
    outlet.name =
        arena_printf(inventory->snapshot->arena, "%lld", (long long)inventory->index);
    return outlet;
}

static void close_gpu(struct inventory *inventory)
{
    if (!inventory->is_open)
        return;
    struct gpu_outlet outlet = outlet_of_gpu(inventory);
    struct gpu_state *state = &inventory->state;
    const struct gpu_answer *uuid = &state->fields[GPU_UUID];
    gpu_settle(inventory->snapshot->arena, state);
    gpu_emit(&outlet, state, metrics_end(inventory));
    bool answers = uuid->kind != ANSWER_FAILED;
    if (inventory->snapshot->version > 1)
        answers = gpu_examine(&outlet, state);
    else if (!answers)
        gpu_report_silent(&outlet, uuid);
    inventory->gpus_answering += answers && uuid->kind != ANSWER_NONE;
    inventory->is_open = false;
    *state = (struct gpu_state){0};
}

static void open_gpu(struct inventory *inventory, const json_t *observation)
{
    int64_t index = json_get_integer(observation, "gpu", -1);
    if (index != inventory->index)
        close_gpu(inventory);
    inventory->index = index;
    inventory->is_open = true;
}

static void read_state(struct inventory *inventory, const json_t *observation)
{
    struct arena *arena = inventory->snapshot->arena;
    open_gpu(inventory, observation);
    struct gpu_links links = {outlet_of_gpu(inventory)};
    nvml_read_state(arena, observation, inventory->line, &inventory->state, &links);
    close_gpu(inventory);
    links_emit_state(&links);
    links_emit_errors(&links, links.active.kind != ANSWER_GIVEN
                                  ? links.active
                                  : (struct gpu_answer){ANSWER_UNSUPPORTED, 0,
                                                        links.active.number > 0
                                                            ? "Not Supported"
                                                            : "no link is up",
                                                        inventory->line});
    VEC_PUSH(arena, &inventory->links, links);
    inventory->gpus_stated++;
}

static void read_answer(struct inventory *inventory, const char *key,
                        const json_t *observation)
{
    struct gpu_answer answer;
    enum gpu_field field = nvml_read_answer(inventory->snapshot->arena, key,
                                            observation, inventory->line, &answer);
    if (field == GPU_FIELDS)
        return;
    if (inventory->state.fields[field].kind != ANSWER_NONE)
        close_gpu(inventory); /* a second answer must not hide the first */
    open_gpu(inventory, observation);
    inventory->state.fields[field] = answer;
}

static void read_version(struct inventory *inventory, const char *metric,
                         const char *text, const char *error)
{
    struct gpu_answer answer = {ANSWER_GIVEN, 0, text, inventory->line};
    if (error || !text || !*text)
        answer = (struct gpu_answer){ANSWER_FAILED, 0, error ? error : "nothing",
                                     inventory->line};
    gpu_emit_answer(&inventory->node, metric, &answer);
}

static void give_up(struct inventory *inventory, const char *reason)
{
    static const char *const of_node[] = {"gpu.count", "driver.version",
                                          "cuda.version"};
    static const char *const of_links[] = {"gpu.links_active", "gpu.link_rate",
                                           "gpu.link_errors"};
    struct reading *reading = inventory->node.reading;
    struct run *run = inventory->node.run;
    for (size_t i = 0; i < COUNT_OF(of_node); i++)
        reading_unavailable(reading, run, of_node[i], reason, NULL, inventory->line);
    for (enum gpu_field field = 0; field < metrics_end(inventory); field++)
        reading_unavailable(reading, run, gpu_metric(field), reason, NULL,
                            inventory->line);
    for (size_t i = 0; inventory->snapshot->version > 1 && i < COUNT_OF(of_links); i++)
        reading_unavailable(reading, run, of_links[i], reason, NULL, inventory->line);
}

static void read_line(struct inventory *inventory, const char *key,
                      const json_t *observation)
{
    struct arena *arena = inventory->snapshot->arena;
    const char *error = json_get_text(observation, "error"),
               *text = json_get_text(observation, "text");
    long long number = json_get_integer(observation, "number", -1);
    if (error && (!strcmp(key, "start") || !strcmp(key, "count"))) {
        give_up(inventory, error);
    } else if (!strcmp(key, "foreign")) {
        inventory->is_foreign = true;
        give_up(inventory,
                "NVML knows only the machine that it runs on, and --root is another's");
        reading_finding(
            inventory->node.reading, inventory->node.run, SEVERITY_P2, inventory->line,
            "shakedown probe node",
            "the root is another machine's (%.80s), so this one's GPUs are left out",
            text ? text : "");
    } else if (!strcmp(key, "count")) {
        inventory->count_line = inventory->line;
        inventory->gpus_listed = number;
    } else if (!strcmp(key, "driver")) {
        read_version(inventory, "driver.version", text, error);
    } else if (!strcmp(key, "cuda")) {
        read_version(inventory, "cuda.version",
                     number < 0 ? text
                                : arena_printf(arena, "%lld.%lld", number / 1000,
                                               number % 1000 / 10),
                     error);
    } else if (!strcmp(key, "state")) {
        read_state(inventory, observation);
    } else {
        read_answer(inventory, key, observation);
    }
}

static void count_gpus(struct inventory *inventory)
{
    struct reading *reading = inventory->node.reading;
    struct run *run = inventory->node.run;
    long long on_bus = inventory->snapshot->pci_gpus;
    long long offered = inventory->gpus_listed < 0 ? 0 : inventory->gpus_listed;
    if (inventory->gpus_listed >= 0)
        reading_number(reading, run, "gpu.count", (double)inventory->gpus_answering,
                       NULL, NULL, inventory->count_line);
    if (on_bus > offered)
        reading_finding(reading, run, SEVERITY_P2, inventory->line, "nvidia-smi -L",
                        "the PCI bus has %lld NVIDIA GPU%s and the driver offers %lld; "
                        "a container or a job may hide the others",
                        on_bus, text_plural((size_t)on_bus), offered);
    else if (offered == 0)
        reading_finding(reading, run, SEVERITY_P2, inventory->line, NULL,
                        FINDING_NO_GPU);
}

/* The GPUs are asked in turn, so the first without a state is where it stopped. */
static void report_stop(const struct inventory *inventory)
{
    const struct gpu_answer *address = &inventory->state.fields[GPU_BUS_ID];
    if (inventory->snapshot->version == 1 ||
        inventory->gpus_stated >= inventory->gpus_listed)
        return;
    reading_finding(inventory->node.reading, inventory->node.run, SEVERITY_P2,
                    inventory->line, "dmesg | grep -i xid",
                    "the inventory ends while NVML is asked about GPU %lld%s%.40s",
                    (long long)inventory->gpus_stated,
                    address->kind == ANSWER_GIVEN ? " at " : "",
                    address->kind == ANSWER_GIVEN ? address->text : "");
}

void inventory_read_nvml(struct snapshot *snapshot)
{
    struct inventory inventory = {
        snapshot, {snapshot->reading, snapshot->run, "NVML"}, .gpus_listed = -1};
    if (snapshot->has_other_gpus)
        return;
    VEC_EACH(answer, &snapshot->answers) {
        const json_t *json = answer->json;
        inventory.line = answer->line;
        if (json_get_text(json, "nvml"))
            read_line(&inventory, json_get_text(json, "nvml"), json);
        else if (text_equal(json_get_text(json, "command"), "imex"))
            imex_read_captured(snapshot->reading, snapshot->run,
                               json_get_text(json, "text"),
                               json_get_text(json, "error"), answer->line);
    }
    inventory.line = snapshot->last_line;
    if (!snapshot->is_whole)
        report_stop(&inventory);
    close_gpu(&inventory);
    links_compare(inventory.links.items, inventory.links.count);
    if (snapshot->is_whole && !inventory.is_foreign)
        count_gpus(&inventory);
}
