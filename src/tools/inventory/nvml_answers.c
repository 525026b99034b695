/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/inventory/nvml_answers.h"

#include <string.h>

#include "base/text.h"

enum form {
    AS_NUMBER,
    AS_TEXT,
    AS_WORD,
    AS_SWITCH,
    AS_CHOICE,
    AS_FABRIC_STATE,
    AS_HEALTH
};
enum { LINK_ACTIVE = 1, LINK_ASLEEP = 2 };
enum { SUMMARY_HEALTHY = 1 }; /* 0 is unknown, and the others are faults */

/* By NVML's numbers, in nvidia-smi's words. */
static const char *const compute_modes[] = {"default", "exclusive-thread", "prohibited",
                                            "exclusive-process", NULL};
static const char *const virtualizations[] = {"none",      "pass-through", "vgpu",
                                              "host-vgpu", "host-vsga",    NULL};
static const char *const actions[] = {
    "none",      "reset",           "reboot",
    "drain-p2p", "drain-and-reset", "recover-imex-domain",
    "bus-reset", "system-reboot",   NULL};
static const char *const fabric_states[] = {"not-supported", "not-started",
                                            "in-progress", "completed", NULL};

static const struct meaning {
    const char *key;
    enum gpu_field field;
    enum form form;
    const char *unit, *own_unit; /* NVML's and the catalogue's, where they differ */
    const char *const *choices;
} meanings[] = {
    {"name", GPU_NAME, AS_TEXT},
    {"uuid", GPU_UUID, AS_TEXT},
    {"serial", GPU_SERIAL, AS_TEXT},
    {"vbios", GPU_VBIOS, AS_TEXT},
    {"bus_id", GPU_BUS_ID, AS_TEXT},
    {"part_number", GPU_PART_NUMBER, AS_TEXT},
    {"inforom", GPU_INFOROM, AS_TEXT},
    {"gsp_firmware", GPU_GSP_FIRMWARE, AS_TEXT},
    {"memory_total", GPU_MEMORY, AS_NUMBER, "B", "MiB"},
    {"memory_used", GPU_MEMORY_USED, AS_NUMBER, "B", "MiB"},
    {"bar1_total", GPU_BAR1, AS_NUMBER, "B", "MiB"},
    {"persistence", GPU_PERSISTENCE, AS_SWITCH},
    {"mig", GPU_MIG, AS_SWITCH},
    {"compute_mode", GPU_COMPUTE_MODE, AS_CHOICE, .choices = compute_modes},
    {"virtualization", GPU_VIRTUALIZATION, AS_CHOICE, .choices = virtualizations},
    {"ecc", GPU_ECC, AS_SWITCH},
    {"ecc_corrected", GPU_ECC_CORRECTED},
    {"ecc_uncorrected", GPU_ECC_UNCORRECTED},
    {"ecc_corrected_lifetime", GPU_ECC_CORRECTED_LIFETIME},
    {"ecc_uncorrected_lifetime", GPU_ECC_UNCORRECTED_LIFETIME},
    {"sram_threshold_exceeded", GPU_SRAM_THRESHOLD_EXCEEDED},
    {"remapped_corrected", GPU_REMAPPED_CORRECTED},
    {"remapped_uncorrected", GPU_REMAPPED_UNCORRECTED},
    {"remap_pending", GPU_REMAP_PENDING},
    {"remap_failed", GPU_REMAP_FAILED},
    {"channel_repair_pending", GPU_CHANNEL_REPAIR_PENDING},
    {"tpc_repair_pending", GPU_TPC_REPAIR_PENDING},
    {"unrepairable", GPU_UNREPAIRABLE},
    {"retired_single", GPU_RETIRED_SINGLE},
    {"retired_double", GPU_RETIRED_DOUBLE},
    {"retired_pending", GPU_RETIRED_PENDING},
    {"temperature", GPU_TEMPERATURE},
    {"slowdown_temperature", GPU_SLOWDOWN_TEMPERATURE},
    {"power", GPU_POWER, AS_NUMBER, "mW", "W"},
    {"power_limit", GPU_POWER_LIMIT, AS_NUMBER, "mW", "W"},
    {"clock_max", GPU_CLOCK_MAX},
    {"memory_clock_max", GPU_MEMORY_CLOCK_MAX},
    {"clock_events", GPU_CLOCK_EVENTS},
    {"pcie_generation", GPU_PCIE_GENERATION},
    {"pcie_generation_max", GPU_PCIE_GENERATION_MAX},
    {"pcie_width", GPU_PCIE_WIDTH},
    {"pcie_width_max", GPU_PCIE_WIDTH_MAX},
    {"pcie_replays", GPU_PCIE_REPLAYS},
    {"recovery_action", GPU_RECOVERY_ACTION, AS_CHOICE, .choices = actions},
    {"reset_required", GPU_RESET_REQUIRED},
    {"drain_recommended", GPU_DRAIN_RECOMMENDED},
    {"fabric_state", GPU_FABRIC_STATE, AS_FABRIC_STATE, .choices = fabric_states},
    {"fabric_status", GPU_FABRIC_STATUS, AS_WORD},
    {"fabric_cluster", GPU_CLUSTER_UUID, AS_WORD},
    {"fabric_clique", GPU_CLIQUE_ID},
    {"fabric_health", GPU_FABRIC_FAULTS, AS_HEALTH},
};

static struct gpu_answer unsupported(unsigned line)
{
    return (struct gpu_answer){ANSWER_UNSUPPORTED, 0, "Not Supported", line};
}

static struct gpu_answer failed(const char *error, unsigned line)
{
    return (struct gpu_answer){ANSWER_FAILED, 0, error ? error : "nothing", line};
}

static struct gpu_answer read_number(const json_t *value, unsigned line)
{
    return json_is_integer(value) && json_integer_value(value) >= 0
               ? (struct gpu_answer){ANSWER_GIVEN, json_number_value(value), NULL, line}
               : failed(NULL, line);
}

static const char *choose(struct arena *arena, const char *const *choices,
                          double number)
{
    for (int i = 0; choices[i]; i++)
        if (i == number)
            return choices[i];
    return arena_printf(arena, "code-%.0f", number);
}

/* Four faults have two bits each: 0 unknown, 1 true, 2 false. Then four bits name a
 * wrong configuration: 0 unknown, 1 none. */
static struct gpu_answer read_health(struct gpu_answer mask)
{
    uint64_t bits = (uint64_t)mask.number & 0xfff;
    unsigned faults = bits >> 8 > 1 ? FABRIC_MISCONFIGURED : 0;
    for (unsigned i = 0; i < 4; i++)
        faults |= (bits >> 2 * i & 3) == 1 ? 1U << i : 0;
    mask.number = faults;
    return bits ? mask : unsupported(mask.line);
}

/* Newer drivers know more faults than those, and sum them all up. */
static void add_summary(struct gpu_answer *faults, const json_t *answers, unsigned line)
{
    int64_t summary = json_get_integer(answers, "fabric_summary", 0);
    if (summary >= SUMMARY_HEALTHY && faults->kind != ANSWER_FAILED &&
        faults->number == 0)
        *faults = (struct gpu_answer){
            ANSWER_GIVEN, summary == SUMMARY_HEALTHY ? 0 : FABRIC_UNEXPLAINED, NULL,
            line};
}

static struct gpu_answer interpret(struct arena *arena, const struct meaning *meaning,
                                   const json_t *value, unsigned line)
{
    if (meaning->form == AS_TEXT || meaning->form == AS_WORD) {
        const char *text = json_string_value(value);
        if (!text || !*text)
            return (struct gpu_answer){ANSWER_UNSUPPORTED, 0, "nothing", line};
        return (struct gpu_answer){
            ANSWER_GIVEN, 0, meaning->form == AS_WORD ? gpu_word(arena, text) : text,
            line};
    }
    struct gpu_answer answer = read_number(value, line);
    if (answer.kind != ANSWER_GIVEN)
        return answer;
    if (meaning->form == AS_HEALTH)
        return read_health(answer);
    if (meaning->form == AS_FABRIC_STATE && answer.number == 0)
        return unsupported(line);
    if (meaning->form == AS_SWITCH)
        answer.text = answer.number > 0 ? "enabled" : "disabled";
    if (meaning->choices)
        answer.text = choose(arena, meaning->choices, answer.number);
    if (meaning->unit)
        answer.number = unit_convert(answer.number, unit_find(meaning->unit),
                                     unit_find(meaning->own_unit));
    return answer;
}

enum gpu_field nvml_read_answer(struct arena *arena, const char *key,
                                const json_t *observation, unsigned line,
                                struct gpu_answer *answer)
{
    const char *error = json_get_text(observation, "error");
    for (const struct meaning *meaning = meanings;
         meaning < meanings + COUNT_OF(meanings); meaning++) {
        if (strcmp(meaning->key, key) != 0)
            continue;
        const char *member =
            meaning->form == AS_TEXT || meaning->form == AS_WORD ? "text" : "number";
        *answer = error ? failed(error, line)
                        : interpret(arena, meaning,
                                    json_object_get(observation, member), line);
        return meaning->field;
    }
    return GPU_FIELDS;
}

/* Why the line has no answer under a key. */
static struct gpu_answer read_absence(const json_t *observation, const char *key,
                                      unsigned line)
{
    const char *error = json_get_text(observation, "error");
    error = error ? error : json_get_text(json_object_get(observation, "errors"), key);
    return error ? failed(error, line) : unsupported(line);
}

/* A measure is one number for all links, or a list by link. */
static struct gpu_answer read_of_link(const json_t *measure, size_t link, unsigned line)
{
    return !measure ? unsupported(line)
                    : read_number(json_is_array(measure) ? json_array_get(measure, link)
                                                         : measure,
                                  line);
}

static void read_links(const json_t *answers, unsigned line, struct gpu_links *links)
{
    const json_t *states = json_object_get(answers, "link_state"),
                 *errors = json_object_get(answers, "link_errors");
    links_add_down(links, line);
    for (size_t link = 0; link < json_array_size(states); link++) {
        json_int_t state = json_integer_value(json_array_get(states, link));
        if (state != LINK_ACTIVE && state != LINK_ASLEEP)
            continue;
        bool is_first = links->active.number == 0;
        struct gpu_answer rate =
            read_of_link(json_object_get(answers, "link_speed"), link, line);
        rate.number /= 1000; /* from MB/s */
        /* A link that saves power is up, but its rate meanwhile says nothing. */
        links_add_up(links, state == LINK_ASLEEP
                                ? (struct gpu_answer){ANSWER_UNSUPPORTED, 0,
                                                      "the links are asleep", line}
                                : rate);
        for (size_t i = 0; i < LINK_COUNTERS; i++) {
            const json_t *counts = json_object_get(errors, link_counters[i].name);
            if (json_is_array(counts) || is_first)
                links_add_count(links, i, json_is_array(counts) ? (int64_t)link : -1,
                                read_of_link(counts, link, line));
        }
    }
}

void nvml_read_state(struct arena *arena, const json_t *observation, unsigned line,
                     struct gpu_state *state, struct gpu_links *links)
{
    const json_t *answers = json_object_get(observation, "answers");
    for (const struct meaning *meaning = meanings;
         meaning < meanings + COUNT_OF(meanings); meaning++) {
        const json_t *value = json_object_get(answers, meaning->key);
        if (meaning->field != GPU_BUS_ID)
            state->fields[meaning->field] =
                value ? interpret(arena, meaning, value, line)
                      : read_absence(observation, meaning->key, line);
    }
    add_summary(&state->fields[GPU_FABRIC_FAULTS], answers, line);
    if (!json_is_array(json_object_get(answers, "link_state"))) {
        links->active = read_absence(observation, "link_state", line);
        return;
    }
    read_links(answers, line, links);
    if (links->active.number == 0 && text_equal(state->fields[GPU_MIG].text, "enabled"))
        links->active = (struct gpu_answer){ANSWER_UNSUPPORTED, 0,
                                            "no link is up in MIG mode", line};
}
