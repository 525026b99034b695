/* SPDX-License-Identifier: Apache-2.0 */
/* One sample of an NVIDIA GPU. */

#include <dlfcn.h>

#include "base/clock.h"
#include "probes/inventory/nvml_gpu.h"
#include "probes/telemetry/nvidia.h"
#include "tools/pci_address.h"

/* The links' counters take a call to the firmware each, so they get 1% of the time. */
enum { LINK_REST_FACTOR = 100, LONGEST_LINK_REST_US = 30 * SECOND_US };

struct look {
    struct watcher *watcher;
    struct asked_gpu gpu;
    const char *problem; /* the first */
};

/* Whether the call answered. What a GPU lacks is no trouble. */
static bool answered(struct look *look, const char *call, unsigned status)
{
    if (status != NVML_API_SUCCESS && !nvml_lacks(status) && !look->problem)
        look->problem = arena_printf(&look->watcher->capture.arena, "%s: %s", call,
                                     nvml_message(look->gpu.library, status));
    return status == NVML_API_SUCCESS;
}

static int64_t ask_number(struct look *look, const char *call)
{
    nvml_number_call ask = (nvml_number_call)dlsym(look->gpu.library, call);
    unsigned value = 0;
    return ask && answered(look, call, ask(look->gpu.device, &value)) ? (int64_t)value
                                                                      : UNKNOWN;
}

static int64_t ask_choice(struct look *look, const char *call, unsigned which)
{
    nvml_choice_call ask = (nvml_choice_call)dlsym(look->gpu.library, call);
    unsigned value = 0;
    return ask && answered(look, call, ask(look->gpu.device, which, &value))
               ? (int64_t)value
               : UNKNOWN;
}

static bool ask_struct(struct look *look, const char *call, void *answer)
{
    nvml_struct_call ask = (nvml_struct_call)dlsym(look->gpu.library, call);
    return ask && answered(look, call, ask(look->gpu.device, answer));
}

static int64_t ask_reasons(struct look *look)
{
    const char *call = "nvmlDeviceGetCurrentClocksThrottleReasons";
    nvml_mask_call ask = (nvml_mask_call)dlsym(look->gpu.library, call);
    unsigned long long mask = 0;
    return ask && answered(look, call, ask(look->gpu.device, &mask)) ? (int64_t)mask
                                                                     : UNKNOWN;
}

static int64_t ask_errors(struct look *look, unsigned type)
{
    const char *call = "nvmlDeviceGetTotalEccErrors";
    nvml_errors_call ask = (nvml_errors_call)dlsym(look->gpu.library, call);
    unsigned long long count = 0;
    return ask && answered(
                      look, call,
                      ask(look->gpu.device, type, NVML_API_SINCE_DRIVER_LOAD, &count))
               ? (int64_t)count
               : UNKNOWN;
}

static int64_t field_count(const struct nvml_field *field)
{
    double value = nvml_field_number(field);
    return field->status == NVML_API_SUCCESS && value >= 0 && value < 0x1p63
               ? (int64_t)value
               : UNKNOWN;
}

/* A GPU without the sensor says 0. */
static int64_t ask_memory_temperature(struct look *look)
{
    struct nvml_field field = {FIELD_MEMORY_TEMP};
    nvml_ask_fields(&look->gpu, &field, 1);
    return field_count(&field) > 0 ? field_count(&field) : UNKNOWN;
}

/* Replays and recoveries: on Hopper, before it, and on Blackwell, which counts damaged
 * packets in place of replays. The first generation that answers is taken. */
static void find_links(struct look *look, struct nvidia_gpu *gpu)
{
    unsigned span = nvml_link_span(&look->gpu);
    const struct {
        unsigned fields[2], links;
    } generations[] = {
        {{FIELD_NVLINK_ERROR_DL_REPLAY, FIELD_NVLINK_ERROR_DL_RECOVERY}, span},
        {{FIELD_NVLINK_REPLAY_ERROR_COUNT_TOTAL,
          FIELD_NVLINK_RECOVERY_ERROR_COUNT_TOTAL},
         1},
        {{FIELD_NVLINK_COUNT_RCV_ERRORS, FIELD_NVLINK_COUNT_LINK_RECOVERY_EVENTS},
         span},
    };
    for (size_t at = 0; span && at < COUNT_OF(generations) && !gpu->link_count; at++) {
        struct nvml_field fields[LINK_FIELDS];
        unsigned count = 2 * generations[at].links;
        for (unsigned i = 0; i < count; i++)
            fields[i] = (struct nvml_field){generations[at].fields[i % 2], i / 2};
        nvml_ask_fields(&look->gpu, fields, count);
        for (unsigned i = 0; i < count; i++) {
            if (field_count(&fields[i]) < 0)
                continue;
            gpu->link_values[gpu->link_count] = field_count(&fields[i]);
            gpu->links[gpu->link_count++] = fields[i];
        }
    }
    gpu->knows_links = true;
}

/* A link that falls silent keeps its count, or the sum would seem to be reset. */
static int64_t ask_links(struct look *look, struct nvidia_gpu *gpu)
{
    int64_t began_us = clock_steady_us(), sum = UNKNOWN;
    if (began_us >= gpu->links_due_us || look->watcher->is_last) {
        if (gpu->knows_links)
            nvml_ask_fields(&look->gpu, gpu->links, gpu->link_count);
        else
            find_links(look, gpu);
        int64_t rest_us = LINK_REST_FACTOR * (clock_steady_us() - began_us);
        gpu->links_due_us =
            began_us +
            (rest_us < LONGEST_LINK_REST_US ? rest_us : LONGEST_LINK_REST_US);
    }
    for (size_t i = 0; i < gpu->link_count; i++) {
        if (field_count(&gpu->links[i]) >= 0)
            gpu->link_values[i] = field_count(&gpu->links[i]);
        row_add(&sum, gpu->link_values[i]);
    }
    return sum;
}

static void ask_all(struct look *look, struct nvidia_gpu *gpu, int64_t *values)
{
    struct nvml_memory memory = {.version = NVML_API_MEMORY_VERSION};
    struct nvml_utilization busy = {0};
    values[G_CLOCK] = ask_choice(look, "nvmlDeviceGetClockInfo", NVML_API_CLOCK_SM);
    values[G_MEMORY_CLOCK] =
        ask_choice(look, "nvmlDeviceGetClockInfo", NVML_API_CLOCK_MEMORY);
    values[G_TEMPERATURE] =
        ask_choice(look, "nvmlDeviceGetTemperature", NVML_API_CORE_SENSOR);
    values[G_MEMORY_TEMPERATURE] = ask_memory_temperature(look);
    int64_t milliwatts = ask_number(look, "nvmlDeviceGetPowerUsage");
    values[G_POWER] = milliwatts < 0 ? UNKNOWN : (milliwatts + 500) / 1000;
    values[G_THROTTLE] = ask_reasons(look);
    if (ask_struct(look, "nvmlDeviceGetUtilizationRates", &busy))
        values[G_BUSY] = busy.gpu;
    if (ask_struct(look, "nvmlDeviceGetMemoryInfo_v2", &memory))
        values[G_MEMORY] = (int64_t)((memory.used + (1 << 20) - 1) >> 20);
    values[G_ECC_CORRECTED] = ask_errors(look, NVML_API_ERRORS_CORRECTED);
    values[G_ECC_UNCORRECTED] = ask_errors(look, NVML_API_ERRORS_UNCORRECTED);
    int64_t replays = ask_number(look, "nvmlDeviceGetPcieReplayCounter");
    if (look->problem) /* half of a sum would look like a reset, and then a leap */
        return;
    values[G_LINK_ERRORS] = replays;
    row_add(&values[G_LINK_ERRORS], ask_links(look, gpu));
}

/* Returns what went wrong, or NULL. */
static const char *identify(struct watcher *watcher, struct nvidia_gpu *gpu)
{
    struct sensor_identity identity;
    const char *problem =
        sensors_identify(gpu->sensors, (unsigned)watcher->gpu, &identity);
    json_t *fields = json_pack("{si}", "part", watcher->gpu);
    if (*identity.pci.bus_id) {
        gpu->device = identity.device;
        json_put_text(fields, "uuid", *identity.uuid ? identity.uuid : NULL);
        json_put_text(fields, "pci",
                      pci_address_name(&watcher->capture.arena,
                                       pci_address_parse(identity.pci.bus_id)));
        json_put_text(fields, "model", *identity.model ? identity.model : NULL);
    }
    if (gpu->device || !gpu->is_named)
        row_print_fact(watcher->sampler, "gpu", json_incref(fields));
    gpu->is_named = true;
    json_decref(fields);
    return problem;
}

void nvidia_gpu_sample(struct watcher *watcher)
{
    struct nvidia_gpu *gpu = watcher->context;
    struct look look = {watcher,
                        .problem = gpu->device ? NULL : identify(watcher, gpu)};
    int64_t values[G_COLUMNS];
    row_clear(values, G_COLUMNS);
    look.gpu = (struct asked_gpu){gpu->sensors->library, gpu->device};
    if (gpu->device)
        ask_all(&look, gpu, values);
    watcher_complain(watcher, look.problem);
    row_print(watcher->sampler, 'g', (size_t)watcher->gpu, values, G_COLUMNS);
}
