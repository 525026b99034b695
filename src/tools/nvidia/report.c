/* SPDX-License-Identifier: Apache-2.0 */
/* What a report of nvidia-smi covers: which GPUs, which sections, and to its end or
 * not. */

#include "tools/nvidia/report.h"

#include <string.h>

#include "base/text.h"
#include "tools/pci_address.h"

const char *const report_yields[] = {"driver.version",
                                     "cuda.version",
                                     "gpu.count",
                                     "gpu.name",
                                     "gpu.uuid",
                                     "gpu.serial",
                                     "gpu.vbios",
                                     "gpu.bus_id",
                                     "gpu.memory*",
                                     "gpu.bar1",
                                     "gpu.persistence",
                                     "gpu.mig",
                                     "gpu.ecc*",
                                     "gpu.remap*",
                                     "gpu.temperature",
                                     "gpu.power*",
                                     "gpu.clock_max",
                                     "gpu.slowdown*",
                                     "gpu.pcie_generation",
                                     "gpu.pcie_generation_max",
                                     "gpu.pcie_width",
                                     "gpu.pcie_width_max",
                                     "gpu.pcie_replays",
                                     "gpu.vendor",
                                     "gpu.part_number",
                                     "gpu.inforom",
                                     "gpu.gsp_firmware",
                                     "gpu.compute_mode",
                                     "gpu.virtualization",
                                     "gpu.sram_threshold_exceeded",
                                     "gpu.retired_pages",
                                     "gpu.throttle_reasons",
                                     "gpu.recovery_action",
                                     "gpu.fabric_*",
                                     NULL};

typedef VEC(const struct xml_element *) element_list;

size_t report_count_lost(const struct stream *stream)
{
    size_t count = 0;
    VEC_EACH(line, &stream->lines)
        count += text_starts(text_skip_space(line->text), SMI_NO_HANDLE);
    return count;
}

static size_t count_named(const struct xml_element *element, const char *name)
{
    size_t count = 0;
    VEC_EACH(child, &element->children)
        count += strcmp((*child)->name, name) == 0;
    return count;
}

/* Not one of the sections that -d selects. */
static bool is_full(const struct xml_element *gpu)
{
    return count_named(gpu, "Product Name") || count_named(gpu, "product_name");
}

static size_t count_entries(const struct xml_element *element)
{
    size_t count = element->children.count;
    VEC_EACH(child, &element->children)
        if (strcmp((*child)->name, "Processes") != 0)
            count += count_entries(*child);
    return count;
}

/* An outline has no last line. A full one lists the processes after all that we read;
 * of sections, the last GPU has as many lines as the one before it. */
static void check_whole(struct reading *reading, struct run *run,
                        const struct report *report, const element_list *gpus)
{
    struct map addresses = {0};
    VEC_EACH(entry, gpus) {
        const struct xml_element *gpu = *entry;
        const char *address = xml_attribute(gpu, "id");
        if (!address ||
            !map_mark(&reading->scratch, &addresses, address, strlen(address)))
            reading_mark(reading, run, RUN_INCOMPLETE, gpu->line,
                         "this GPU has no address of its own");
        if (report->form == REPORT_XML)
            continue;
        if (count_named(gpu, "Processes") > 1)
            reading_mark(reading, run, RUN_INCOMPLETE, gpu->line,
                         "this GPU's part runs on into one that has lost its heading");
        bool is_last_of_several = gpus->count > 1 && entry == VEC_LAST(gpus);
        if (gpu->children.count == 0 ||
            (is_full(gpu)
                 ? !count_named(gpu, "Processes")
                 : is_last_of_several && count_entries(gpu) < count_entries(entry[-1])))
            reading_mark(reading, run, RUN_INCOMPLETE, gpu->line,
                         "this GPU's part is cut short, or has lost its indentation");
    }
}

static const char *short_address(struct arena *arena, const char *text)
{
    struct pci_address address = pci_address_parse(text);
    return address.is_known ? pci_address_name(arena, address)
                            : arena_printf(arena, "%.20s", text);
}

/* `index` is -1 where the report does not show it. Returns whether the GPU answers. */
static bool emit_gpu(struct gpu_outlet outlet, const struct xml_element *gpu,
                     enum report_form form, int64_t index)
{
    struct reading *reading = outlet.reading;
    struct arena *arena = &reading->scratch;
    struct gpu_state state = {0};
    report_read_gpu(arena, gpu, form, &state);
    gpu_settle(arena, &state);
    outlet.name = index < 0 ? short_address(arena, state.fields[GPU_BUS_ID].text)
                            : arena_printf(arena, "%lld", (long long)index);
    outlet.labels =
        reading_label(reading, NULL, index < 0 ? "pci" : "gpu", outlet.name);
    bool should_have_all = is_full(gpu);
    for (enum gpu_field field = 0; should_have_all && field < GPU_METRICS; field++)
        if (state.fields[field].kind == ANSWER_NONE)
            state.fields[field] =
                (struct gpu_answer){ANSWER_UNSUPPORTED, 0, "nothing", gpu->line};
    gpu_emit(&outlet, &state, GPU_METRICS);
    return gpu_examine(&outlet, &state);
}

static void emit_version(const struct gpu_outlet *outlet, const char *metric,
                         struct gpu_answer version)
{
    if (version.kind == ANSWER_GIVEN)
        version.text = text_word(&outlet->reading->scratch, version.text);
    gpu_emit_answer(outlet, metric, &version);
}

int report_emit(struct reading *reading, struct run *run, const struct report *report,
                struct error *err)
{
    const struct xml_element *root = report->root;
    element_list gpus = {0};
    VEC_EACH(child, &root->children)
        if (strcmp((*child)->name, "gpu") == 0)
            VEC_PUSH(&reading->scratch, &gpus, *child);
    struct gpu_answer attached = report_number(root, "Attached GPUs|attached_gpus", "");
    double shown = (double)gpus.count;
    if (attached.kind != ANSWER_GIVEN || (gpus.count == 0 && attached.number > 0))
        reading_mark(reading, run, RUN_INCOMPLETE, report->last_line,
                     "it ends before its GPUs");
    else if (shown > attached.number)
        reading_mark(reading, run, RUN_INCOMPLETE, attached.line,
                     "it shows more GPUs than are attached");
    check_whole(reading, run, report, &gpus);
    if (reading_open(reading, run, err) < 0)
        return -1;

    struct gpu_outlet outlet = {reading, run, "nvidia-smi"};
    emit_version(&outlet, "driver.version",
                 report_text(root, "Driver Version|driver_version"));
    emit_version(&outlet, "cuda.version",
                 report_text(root, "CUDA Version|cuda_version"));
    /* The order gives the index only if none is left out, by -i or by being lost. */
    bool is_numbered = shown == attached.number && !report->lost;
    double answering = 0;
    for (size_t i = 0; i < gpus.count; i++)
        answering += emit_gpu(outlet, gpus.items[i], report->form,
                              is_numbered ? (int64_t)i : -1);
    if (run->status == RUN_OK && shown + (double)report->lost >= attached.number)
        reading_number(reading, run, "gpu.count", answering, NULL, NULL, attached.line);
    else if (run->status == RUN_OK)
        reading_unavailable(reading, run, "gpu.count",
                            arena_printf(&reading->scratch,
                                         "the report shows %zu of %.0f GPUs: it was "
                                         "made with -i, or is cut short",
                                         gpus.count, attached.number),
                            NULL, attached.line);
    reading_close(reading, run);
    return 0;
}
