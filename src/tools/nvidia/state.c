/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/nvidia/state.h"

#include <string.h>

#include "base/text.h"

static const char *const metrics[GPU_METRICS] = {
    [GPU_NAME] = "gpu.name",
    [GPU_UUID] = "gpu.uuid",
    [GPU_SERIAL] = "gpu.serial",
    [GPU_VBIOS] = "gpu.vbios",
    [GPU_BUS_ID] = "gpu.bus_id",
    [GPU_MEMORY] = "gpu.memory",
    [GPU_MEMORY_USED] = "gpu.memory_used",
    [GPU_BAR1] = "gpu.bar1",
    [GPU_PERSISTENCE] = "gpu.persistence",
    [GPU_MIG] = "gpu.mig",
    [GPU_ECC] = "gpu.ecc",
    [GPU_ECC_CORRECTED] = "gpu.ecc_corrected",
    [GPU_ECC_UNCORRECTED] = "gpu.ecc_uncorrected",
    [GPU_REMAP_PENDING] = "gpu.remap_pending",
    [GPU_REMAP_FAILED] = "gpu.remap_failed",
    [GPU_TEMPERATURE] = "gpu.temperature",
    [GPU_POWER] = "gpu.power",
    [GPU_POWER_LIMIT] = "gpu.power_limit",
    [GPU_CLOCK_MAX] = "gpu.clock_max",
    [GPU_MEMORY_CLOCK_MAX] = "gpu.memory_clock_max",
    [GPU_SLOWDOWN] = "gpu.slowdown",
    [GPU_PCIE_GENERATION] = "gpu.pcie_generation",
    [GPU_PCIE_GENERATION_MAX] = "gpu.pcie_generation_max",
    [GPU_PCIE_WIDTH] = "gpu.pcie_width",
    [GPU_PCIE_WIDTH_MAX] = "gpu.pcie_width_max",
    [GPU_VENDOR] = "gpu.vendor",
    [GPU_PART_NUMBER] = "gpu.part_number",
    [GPU_INFOROM] = "gpu.inforom",
    [GPU_GSP_FIRMWARE] = "gpu.gsp_firmware",
    [GPU_COMPUTE_MODE] = "gpu.compute_mode",
    [GPU_VIRTUALIZATION] = "gpu.virtualization",
    [GPU_ECC_CORRECTED_LIFETIME] = "gpu.ecc_corrected_lifetime",
    [GPU_ECC_UNCORRECTED_LIFETIME] = "gpu.ecc_uncorrected_lifetime",
    [GPU_SRAM_THRESHOLD_EXCEEDED] = "gpu.sram_threshold_exceeded",
    [GPU_REMAPPED_CORRECTED] = "gpu.remapped_corrected",
    [GPU_REMAPPED_UNCORRECTED] = "gpu.remapped_uncorrected",
    [GPU_RETIRED_PAGES] = "gpu.retired_pages",
    [GPU_THROTTLE_REASONS] = "gpu.throttle_reasons",
    [GPU_SLOWDOWN_TEMPERATURE] = "gpu.slowdown_temperature",
    [GPU_PCIE_REPLAYS] = "gpu.pcie_replays",
    [GPU_RECOVERY_ACTION] = "gpu.recovery_action",
    [GPU_FABRIC_STATE] = "gpu.fabric_state",
    [GPU_FABRIC_STATUS] = "gpu.fabric_status",
    [GPU_FABRIC_CLIQUE] = "gpu.fabric_clique",
    [GPU_FABRIC_HEALTH] = "gpu.fabric_health",
};

/* By bit. */
static const char *const event_names[] = {
    "idle",           "application-clocks", "power-cap",   "hw-slowdown",
    "sync-boost",     "sw-thermal",         "hw-thermal",  "power-brake",
    "display-clocks", "board-limit",        "reliability", NULL};
static const char *const fault_names[] = {"degraded-bandwidth",
                                          "route-recovery",
                                          "route-unhealthy",
                                          "access-timeout",
                                          "misconfigured",
                                          "unhealthy",
                                          NULL};

const char *gpu_metric(enum gpu_field field)
{
    return metrics[field];
}

struct gpu_answer gpu_answer_sum(struct gpu_answer a, struct gpu_answer b)
{
    if (a.kind != ANSWER_GIVEN || b.kind != ANSWER_GIVEN)
        return b.kind > a.kind ? b : a;
    return (struct gpu_answer){ANSWER_GIVEN, a.number + b.number, NULL,
                               b.number > a.number ? b.line : a.line};
}

const char *gpu_word(struct arena *arena, const char *text)
{
    char *word = text_lower(arena_strdup(arena, text));
    for (char *c = word; *c; c++)
        if (*c == ' ' || *c == '_')
            *c = '-';
    return word;
}

void gpu_emit_answer(const struct gpu_outlet *outlet, const char *metric,
                     const struct gpu_answer *answer)
{
    struct reading *reading = outlet->reading;
    if (answer->kind == ANSWER_GIVEN && answer->text)
        reading_text(reading, outlet->run, metric, answer->text, outlet->labels,
                     answer->line);
    else if (answer->kind == ANSWER_GIVEN)
        reading_number(reading, outlet->run, metric, answer->number, NULL,
                       outlet->labels, answer->line);
    else if (answer->kind != ANSWER_NONE)
        reading_unavailable(reading, outlet->run, metric,
                            arena_printf(&reading->scratch, "%s says: %s",
                                         outlet->speaker, answer->text),
                            outlet->labels, answer->line);
}

static bool is_set(const struct gpu_answer *answer)
{
    return answer->kind == ANSWER_GIVEN && answer->number > 0;
}

static bool is_other_than(const struct gpu_answer *answer, const char *text)
{
    return answer->kind == ANSWER_GIVEN && !text_equal(answer->text, text);
}

static struct gpu_answer name_bits(struct arena *arena, struct gpu_answer mask,
                                   const char *const *names, const char *none)
{
    if (mask.kind != ANSWER_GIVEN)
        return mask;
    struct buffer text = {0};
    uint64_t bits = (uint64_t)mask.number;
    for (; *names; names++, bits >>= 1)
        if (bits & 1)
            buffer_printf(&text, "%s%s", text.length ? "," : "", *names);
    if (bits)
        buffer_printf(&text, "%sother", text.length ? "," : "");
    if (!text.length)
        buffer_puts(&text, none);
    mask.text = buffer_finish(&text, arena);
    return mask;
}

/* A GPU remaps rows or retires pages, and says that it lacks the other. */
static void settle_memory(struct gpu_answer *fields)
{
    struct gpu_answer *rows = &fields[GPU_REMAP_PENDING],
                      *pages = &fields[GPU_RETIRED_PENDING];
    if (is_set(pages) ||
        (rows->kind <= ANSWER_UNSUPPORTED && pages->kind >= ANSWER_GIVEN))
        *rows = *pages;
    struct gpu_answer single = fields[GPU_RETIRED_SINGLE],
                      twofold = fields[GPU_RETIRED_DOUBLE];
    fields[GPU_RETIRED_PAGES] = single.kind < ANSWER_GIVEN ? single
                                : twofold.kind < ANSWER_GIVEN
                                    ? twofold
                                    : gpu_answer_sum(single, twofold);
}

/* Before there was an action, drivers had two flags. */
static void settle_recovery(struct gpu_answer *fields)
{
    struct gpu_answer *action = &fields[GPU_RECOVERY_ACTION];
    const struct gpu_answer *reset = &fields[GPU_RESET_REQUIRED],
                            *drain = &fields[GPU_DRAIN_RECOMMENDED];
    if (action->kind >= ANSWER_GIVEN)
        return;
    if (is_set(reset))
        *action = (struct gpu_answer){ANSWER_GIVEN, 0, "reset", reset->line};
    else if (is_set(drain))
        *action = (struct gpu_answer){ANSWER_GIVEN, 0, "drain-and-reset", drain->line};
    else if (reset->kind == ANSWER_GIVEN && drain->kind != ANSWER_FAILED)
        *action = (struct gpu_answer){ANSWER_GIVEN, 0, "none", reset->line};
}

static void settle_fabric(struct arena *arena, struct gpu_answer *fields)
{
    const struct gpu_answer *cluster = &fields[GPU_CLUSTER_UUID];
    struct gpu_answer state = fields[GPU_FABRIC_STATE], clique = fields[GPU_CLIQUE_ID];
    /* Nodes that each have a fabric of their own must not seem to share one. */
    if (cluster->kind == ANSWER_GIVEN && !cluster->text[strspn(cluster->text, "0-")])
        clique = (struct gpu_answer){ANSWER_UNSUPPORTED, 0,
                                     "the fabric belongs to no cluster", cluster->line};
    else if (clique.kind == ANSWER_GIVEN && cluster->kind == ANSWER_GIVEN)
        clique.text = arena_printf(arena, "%s.%.0f", cluster->text, clique.number);
    else if (clique.kind == ANSWER_GIVEN)
        clique = *cluster;
    fields[GPU_FABRIC_CLIQUE] = clique;
    fields[GPU_FABRIC_HEALTH] =
        name_bits(arena, fields[GPU_FABRIC_FAULTS], fault_names, "healthy");
    if (state.kind == ANSWER_NONE ||
        (state.kind == ANSWER_GIVEN && text_equal(state.text, "completed")))
        return;
    /* Until the registration has ended, the rest holds zeros that read as success. */
    if (state.kind == ANSWER_GIVEN)
        state = (struct gpu_answer){ANSWER_UNSUPPORTED, 0,
                                    "the registration is not completed", state.line};
    fields[GPU_FABRIC_STATUS] = fields[GPU_FABRIC_CLIQUE] = state;
    if (!is_set(&fields[GPU_FABRIC_FAULTS]))
        fields[GPU_FABRIC_HEALTH] = state;
}

void gpu_settle(struct arena *arena, struct gpu_state *state)
{
    struct gpu_answer *fields = state->fields, events = fields[GPU_CLOCK_EVENTS];
    fields[GPU_VENDOR] =
        (struct gpu_answer){ANSWER_GIVEN, 0, "nvidia", fields[GPU_BUS_ID].line};
    fields[GPU_THROTTLE_REASONS] = name_bits(arena, events, event_names, "none");
    events.number = ((uint64_t)events.number & GPU_EVENTS_SLOWDOWN) != 0;
    fields[GPU_SLOWDOWN] = events;
    settle_memory(fields);
    settle_recovery(fields);
    settle_fabric(arena, fields);
}

void gpu_emit(const struct gpu_outlet *outlet, const struct gpu_state *state,
              enum gpu_field end)
{
    for (enum gpu_field field = 0; field < end; field++)
        gpu_emit_answer(outlet, metrics[field], &state->fields[field]);
}

void gpu_report_silent(const struct gpu_outlet *outlet,
                       const struct gpu_answer *failure)
{
    reading_finding(outlet->reading, outlet->run, SEVERITY_P2, failure->line,
                    "dmesg | grep -i xid", "GPU %s does not answer: %s", outlet->name,
                    failure->text);
}

static const struct gpu_answer *find_failure(const struct gpu_state *state,
                                             const char *words)
{
    for (const struct gpu_answer *answer = state->fields;
         answer < state->fields + GPU_FIELDS; answer++)
        if (answer->kind == ANSWER_FAILED && strstr(answer->text, words))
            return answer;
    return NULL;
}

static const struct warning {
    enum gpu_field field;
    const char *healthy; /* the text that raises none; NULL for a flag */
    const char *says, *next;
} warnings[] = {
    {GPU_RECOVERY_ACTION, "none", "needs a recovery action", "dmesg | grep -i xid"},
    {GPU_FABRIC_STATE, "completed", "has not joined its NVLink fabric",
     "systemctl status nvidia-fabricmanager"},
    {GPU_FABRIC_STATUS, "success", "failed to join its NVLink fabric",
     "systemctl status nvidia-fabricmanager"},
    {GPU_FABRIC_HEALTH, "healthy", "has a fault in its NVLink fabric",
     "nvidia-smi nvlink -s"},
    {GPU_SRAM_THRESHOLD_EXCEEDED, NULL, "has passed NVIDIA's limit of SRAM errors",
     "nvidia-smi -q -d ECC"},
    {GPU_UNREPAIRABLE, NULL, "has memory that cannot be repaired",
     "nvidia-smi -q -d ECC"},
    {GPU_CHANNEL_REPAIR_PENDING, NULL, "awaits the repair of a memory channel",
     "nvidia-smi -q -d ECC"},
    {GPU_TPC_REPAIR_PENDING, NULL, "awaits the repair of a TPC",
     "nvidia-smi -q -d ECC"},
};

bool gpu_examine(const struct gpu_outlet *outlet, const struct gpu_state *state)
{
    /* The driver may still know the UUID of a GPU that has left the bus. */
    const struct gpu_answer *uuid = &state->fields[GPU_UUID];
    const struct gpu_answer *lost =
        uuid->kind == ANSWER_FAILED ? uuid : find_failure(state, "GPU is lost");
    if (lost) {
        gpu_report_silent(outlet, lost);
        return false;
    }
    const struct gpu_answer *sick = find_failure(state, "requires reset");
    sick = sick ? sick : find_failure(state, "Unknown Error");
    if (sick)
        reading_finding(outlet->reading, outlet->run, SEVERITY_P2, sick->line,
                        "dmesg | grep -i xid", "GPU %s answers only in part: %s",
                        outlet->name, sick->text);
    for (const struct warning *warning = warnings;
         warning < warnings + COUNT_OF(warnings); warning++) {
        const struct gpu_answer *answer = &state->fields[warning->field];
        if (warning->healthy ? is_other_than(answer, warning->healthy) : is_set(answer))
            reading_finding(outlet->reading, outlet->run, SEVERITY_P2, answer->line,
                            warning->next, "GPU %s %s%s%.80s", outlet->name,
                            warning->says, warning->healthy ? ": " : "",
                            warning->healthy ? answer->text : "");
    }
    return true;
}
