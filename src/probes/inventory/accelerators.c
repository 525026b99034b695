/* SPDX-License-Identifier: Apache-2.0 */
/* Captures accelerators that are not NVIDIA's. It reads sysfs and lists /dev, opens no
 * device, and asks no metadata service. */

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/files.h"
#include "base/text.h"
#include "probes/inventory/capture.h"

#define DEVICES "/sys/bus/pci/devices"
#define KFD_NODES "/sys/class/kfd/kfd/topology/nodes"
#define NEURON_DEVICES "/sys/class/neuron_device"

/* All that is read of gpu_metrics lies in its start. Its firmware samples every 100 ms.
 */
enum { METRICS_BYTES = 768, METRICS_PERIOD_NS = 110000000, BAD_PAGES_BYTES = 1 << 20 };

/* Unlike capture_peek(), this takes binary files and those longer than a page. */
static bool read_bytes(struct capture *capture, const char *path, size_t limit,
                       struct buffer *out)
{
    FILE *file = fopen(host_path(capture, path), "rbe");
    if (!file)
        return false;
    buffer_cut(out, fread(buffer_reserve(out, limit), 1, limit, file));
    int cause = ferror(file) ? errno : 0;
    fclose(file);
    errno = cause;
    return cause == 0;
}

static void capture_metrics(struct capture *capture, const char *folder,
                            const char *suffix)
{
    const char *path = path_join(&capture->arena, folder, "gpu_metrics");
    struct buffer bytes = {0}, hex = {0};
    bool was_read = read_bytes(capture, path, METRICS_BYTES, &bytes);
    const char *problem = strerror(errno);
    for (size_t i = 0; i < bytes.length; i++)
        buffer_printf(&hex, "%02x", (unsigned char)bytes.data[i]);
    capture_text(capture, arena_printf(&capture->arena, "%s%s", path, suffix),
                 was_read ? buffer_text(&hex) : NULL, problem);
    buffer_release(&bytes);
    buffer_release(&hex);
}

static void capture_bad_pages(struct capture *capture, const char *folder)
{
    const char *path = path_join(&capture->arena, folder, "ras/gpu_vram_bad_pages");
    struct buffer text = {0};
    bool was_read = read_bytes(capture, path, BAD_PAGES_BYTES, &text);
    const char *problem = strerror(was_read ? EFBIG : errno);
    capture_text(capture, path,
                 was_read && text.length < BAD_PAGES_BYTES ? buffer_text(&text) : NULL,
                 problem);
    buffer_release(&text);
}

/* Those files below a folder that fit any of the patterns, in one line. */
static void capture_matches(struct capture *capture, const char *folder,
                            const char *const *patterns)
{
    string_list names = {0};
    for (; *patterns; patterns++) {
        string_list paths =
            capture_find(capture, path_join(&capture->arena, folder, *patterns));
        VEC_EACH(path, &paths)
            VEC_PUSH(&capture->arena, &names, *path + strlen(folder) + 1);
    }
    VEC_PUSH(&capture->arena, &names, NULL);
    capture_folder(capture, folder, names.items);
}

/* xgmi_error is left alone, since reading it clears it. */
static void capture_amd_gpu(struct capture *capture, const char *folder)
{
    static const char *const files[] = {"product_name",
                                        "serial_number",
                                        "unique_id",
                                        "vbios_version",
                                        "mem_info_vram_total",
                                        "mem_info_vram_used",
                                        "max_link_speed",
                                        "max_link_width",
                                        "current_compute_partition",
                                        "current_memory_partition",
                                        "xgmi_num_links",
                                        "ras/features",
                                        NULL};
    static const char *const patterns[] = {"ras/*_err_count",
                                           "ras/aca_*",
                                           "hwmon/hwmon*/temp[12]_input",
                                           "hwmon/hwmon*/power1_average",
                                           "hwmon/hwmon*/power1_input",
                                           "hwmon/hwmon*/power1_cap",
                                           NULL};
    capture_folder(capture, folder, files);
    capture_matches(capture, folder, patterns);
    capture_bad_pages(capture, folder);
    capture_metrics(capture, folder, "");
}

/* KFD refuses to describe a GPU that this process may not use. */
static void capture_kfd(struct capture *capture)
{
    static const char *const kept[] = {"vendor_id ", "location_id ", "domain ", NULL};
    string_list paths = capture_find(capture, KFD_NODES "/*/properties");
    VEC_EACH(path, &paths) {
        const char *text = capture_peek(capture, *path), *problem = strerror(errno);
        string_list lines = text_split(&capture->arena, text ? text : "", '\n'),
                    wanted = {0};
        VEC_EACH(line, &lines)
            if (text_has_any(*line, kept))
                VEC_PUSH(&capture->arena, &wanted, *line);
        capture_text(capture, *path,
                     text ? text_join(&capture->arena, &wanted, "\n") : NULL, problem);
    }
}

static void capture_amd(struct capture *capture, const string_list *folders,
                        bool has_accelerator)
{
    capture_file(capture, "/sys/module/amdgpu/version");
    capture_file(capture, "/opt/rocm/.info/version");
    capture_kfd(capture);
    VEC_EACH(folder, folders)
        capture_amd_gpu(capture, *folder);
    /* From MI300 on, throttling shows only as counters that grow between two samples.
     */
    if (!has_accelerator)
        return;
    if (!*capture->root)
        nanosleep(&(struct timespec){.tv_nsec = METRICS_PERIOD_NS}, NULL);
    VEC_EACH(folder, folders)
        capture_metrics(capture, *folder, ".later");
}

static void capture_neuron(struct capture *capture)
{
    static const char *const files[] = {"connected_devices",
                                        "info/serial_number",
                                        "info/architecture/device_name",
                                        "stats/hardware/sram_ecc_uncorrected",
                                        "stats/hardware/mem_ecc_uncorrected",
                                        "stats/hardware/mem_ecc_repairable_uncorrected",
                                        NULL};
    static const char *const patterns[] = {
        "neuron_core*/stats/memory_usage/device_mem/present", NULL};
    string_list folders = capture_find(capture, NEURON_DEVICES "/neuron[0-9]*");
    if (folders.count)
        capture_file(capture, "/sys/module/neuron/version");
    VEC_EACH(folder, &folders) {
        capture_folder(capture, *folder, files);
        capture_matches(capture, *folder, patterns);
    }
}

static void capture_device_nodes(struct capture *capture, const char *pattern)
{
    string_list paths = capture_find(capture, pattern);
    VEC_EACH(path, &paths)
        capture_text(capture, *path, "", NULL);
}

static const char *peek_below(struct capture *capture, const char *folder,
                              const char *name)
{
    const char *text = capture_peek(capture, path_join(&capture->arena, folder, name));
    return text ? text : "";
}

void capture_accelerators(struct capture *capture)
{
    static const char *const vendors[] = {"0x1002", "0x1d0f", "0x1ae0", NULL};
    static const char *const identity[] = {
        "vendor",  "class",        "device", "subsystem_device",
        "driver@", "iommu_group@", NULL};
    string_list names = {0}, amd = {0};
    struct error ignored;
    bool has_accelerator = false, has_aws = false, has_google = false;
    folder_list(&capture->arena,
                arena_printf(&capture->arena, "%s" DEVICES, capture->root), &names,
                &ignored);
    VEC_EACH(name, &names) {
        const char *folder = path_join(&capture->arena, DEVICES, *name),
                   *vendor = peek_below(capture, folder, "vendor");
        if (text_index(vendor, vendors) < 0)
            continue;
        /* The same vendors make disks, NICs and bridges. */
        const char *class = peek_below(capture, folder, "class");
        bool is_amd = !strcmp(vendor, "0x1002"),
             is_gpu = text_starts(class, "0x03") || text_starts(class, "0x12");
        if (is_amd ? !is_gpu
                   : text_starts(class, "0x01") || text_starts(class, "0x02") ||
                         text_starts(class, "0x06"))
            continue;
        capture_folder(capture, folder, identity);
        if (is_amd)
            VEC_PUSH(&capture->arena, &amd, folder);
        has_accelerator |= is_amd && text_starts(class, "0x12");
        has_aws |= !strcmp(vendor, "0x1d0f");
        has_google |= !strcmp(vendor, "0x1ae0");
    }
    if (amd.count)
        capture_amd(capture, &amd, has_accelerator);
    if (has_aws) {
        capture_device_nodes(capture, "/dev/neuron[0-9]*");
        capture_neuron(capture);
    }
    if (has_google) {
        capture_device_nodes(capture, "/dev/accel[0-9]*");
        capture_device_nodes(capture, "/dev/vfio/*[0-9]");
    }
}
