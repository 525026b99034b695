/* SPDX-License-Identifier: Apache-2.0 */
/* Samples AMD Instinct GPUs through the sysfs of amdgpu. */

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/text.h"
#include "probes/telemetry/sampler.h"
#include "tools/accelerators/amd.h"
#include "tools/pci_address.h"

#define KFD_NODES "/sys/class/kfd/kfd/topology/nodes/*/properties"
enum { AMD_VENDOR = 0x1002 };

static const char *peek(struct capture *capture, const char *folder, const char *name)
{
    return capture_peek(capture, path_join(&capture->arena, folder, name));
}

static int64_t scaled(int64_t value, int64_t divisor)
{
    return value < 0 ? UNKNOWN : value / divisor + (value % divisor * 2 >= divisor);
}

static int64_t either(int64_t first, int64_t second)
{
    return first >= 0 ? first : second;
}

/* In Hz, thousandths of a degree and microwatts. From MI300 on there is no sensor at
 * the edge, and the second die of an MI250 says 0 W. */
static void read_sensors(struct capture *capture, const char *device, int64_t *values)
{
    string_list found =
        capture_find(capture, path_join(&capture->arena, device, "hwmon/hwmon*"));
    if (!found.count)
        return;
    const char *folder = found.items[0];
    int64_t power = either(peek_count(capture, folder, "power1_input"),
                           peek_count(capture, folder, "power1_average"));
    values[G_CLOCK] = scaled(peek_count(capture, folder, "freq1_input"), 1000000);
    values[G_MEMORY_CLOCK] =
        scaled(peek_count(capture, folder, "freq2_input"), 1000000);
    values[G_TEMPERATURE] = scaled(either(peek_count(capture, folder, "temp1_input"),
                                          peek_count(capture, folder, "temp2_input")),
                                   1000);
    values[G_MEMORY_TEMPERATURE] =
        scaled(peek_count(capture, folder, "temp3_input"), 1000);
    values[G_POWER] = power ? scaled(power, 1000000) : UNKNOWN;
}

/* Each block's file has "ue: N", "ce: N" and perhaps "de: N", for deferred errors. */
static void read_errors(struct capture *capture, const char *device, int64_t *values)
{
    bool is_aca = !capture_has(capture, device, "ras/umc_err_count");
    if (is_aca && !capture_has(capture, device, "ras/aca_umc"))
        return;
    string_list paths =
        capture_find(capture, path_join(&capture->arena, device,
                                        is_aca ? "ras/aca_*" : "ras/*_err_count"));
    bool is_whole = true;
    VEC_EACH(path, &paths) {
        const char *text = capture_peek(capture, *path);
        text = text ? text : "";
        is_whole &= integer_after(text, "ce:") >= 0 && integer_after(text, "ue:") >= 0;
        row_add(&values[G_ECC_CORRECTED], integer_after(text, "ce:"));
        row_add(&values[G_ECC_UNCORRECTED], integer_after(text, "ue:"));
        row_add(&values[G_ECC_UNCORRECTED], integer_after(text, "de:"));
    }
    if (!is_whole)
        values[G_ECC_CORRECTED] = values[G_ECC_UNCORRECTED] = UNKNOWN;
}

static const char *instinct_name(struct capture *capture, const char *device)
{
    const char *id = peek(capture, device, "device");
    return id ? amd_instinct_name(strtoull(id, NULL, 16)) : NULL;
}

static void identify(struct watcher *watcher, const char *device)
{
    struct capture *capture = &watcher->capture;
    const char *model = instinct_name(capture, device);
    json_t *fields = json_pack("{si}", "part", watcher->gpu);
    json_put_text(fields, "uuid", peek(capture, device, "unique_id"));
    json_put_text(fields, "pci", path_name(device));
    json_put_text(fields, "model",
                  model ? model : peek(capture, device, "product_name"));
    row_print_fact(watcher->sampler, "gpu", fields);
}

static void sample(struct watcher *watcher)
{
    struct capture *capture = &watcher->capture;
    const char *device = watcher->context;
    int64_t values[G_COLUMNS];
    row_clear(values, G_COLUMNS);
    if (watcher->steps == 1)
        identify(watcher, device);
    read_sensors(capture, device, values);
    read_errors(capture, device, values);
    values[G_BUSY] = peek_count(capture, device, "gpu_busy_percent");
    values[G_MEMORY] =
        scaled(peek_count(capture, device, "mem_info_vram_used"), 1 << 20);
    values[G_LINK_ERRORS] = peek_count(capture, device, "pcie_replay_count");
    watcher_complain(watcher, values[G_TEMPERATURE] < 0
                                  ? "amdgpu does not tell its temperature"
                                  : NULL);
    row_print(watcher->sampler, 'g', (size_t)watcher->gpu, values, G_COLUMNS);
}

static void release(struct watcher *watcher)
{
    free(watcher->context);
}

/* As in the inventory, only the GPUs that KFD offers this process have an index. */
static bool is_offered(struct capture *capture, const string_list *nodes,
                       const char *device)
{
    struct pci_address at = pci_address_parse(path_name(device));
    VEC_EACH(node, nodes) {
        const char *text = capture_peek(capture, *node);
        if (text && integer_after(text, "vendor_id") == AMD_VENDOR &&
            integer_after(text, "domain") == at.domain &&
            integer_after(text, "location_id") / 8 == (int64_t)at.bus * 32 + at.slot)
            return true;
    }
    return false;
}

static bool is_instinct(struct capture *capture, const char *device)
{
    const char *class = peek(capture, device, "class");
    return text_equal(peek(capture, device, "vendor"), "0x1002") &&
           (instinct_name(capture, device) || (class && text_starts(class, "0x12")));
}

static int by_address(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool watch_amd_gpus(struct sampler *sampler)
{
    struct capture capture = {.root = sampler->root};
    string_list nodes = capture_find(&capture, KFD_NODES), devices = {0};
    int count = 0;
    if (nodes.count)
        devices = capture_find(&capture, "/sys/bus/pci/devices/*");
    if (devices.count)
        qsort(devices.items, devices.count, sizeof *devices.items, by_address);
    VEC_EACH(device, &devices)
        if (count < MOST_GPUS && is_instinct(&capture, *device) &&
            is_offered(&capture, &nodes, *device))
            watcher_start(sampler, &(struct watcher){
                                       "a GPU", count++, sampler->interval_us, sample,
                                       release, memory_required(strdup(*device))});
    arena_release(&capture.arena);
    return count > 0;
}
