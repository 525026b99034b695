/* SPDX-License-Identifier: Apache-2.0 */
/* Captures the processors, memory and system. */

#include "probes/inventory/host.h"

#include <errno.h>
#include <string.h>

#include "base/files.h"
#include "base/text.h"

enum { LONGEST_WHOLE_FILE = 32 << 20 };

char *host_read(struct capture *capture, const char *path)
{
    struct buffer text = {0};
    struct error ignored;
    if (!capture_peek(capture, path))
        return NULL;
    if (path_is_regular(host_path(capture, path)) &&
        file_read(host_path(capture, path), LONGEST_WHOLE_FILE, &text, &ignored) == 0)
        return buffer_finish(&text, &capture->arena);
    buffer_release(&text);
    errno = EIO;
    return NULL;
}

char *host_filter(struct arena *arena, const char *text,
                  bool (*is_wanted)(const char *))
{
    string_list lines = text_split(arena, text, '\n'), kept = {0};
    VEC_EACH(line, &lines)
        if (is_wanted(*line))
            VEC_PUSH(arena, &kept, *line);
    return text_join(arena, &kept, "\n");
}

static void capture_numa_memory(struct capture *capture)
{
    string_list files = capture_find(capture, "/sys/devices/system/node/node*/cpulist");
    VEC_EACH(file, &files) {
        const char *processors = capture_peek(capture, *file);
        if (!processors || !*processors) /* the memory of a GPU, or of a CXL device */
            continue;
        const char *path = arena_printf(&capture->arena, "%.*smeminfo",
                                        (int)(path_name(*file) - *file), *file);
        char *text = capture_peek(capture, path);
        if (text)
            text[strcspn(text, "\n")] = '\0';
        capture_text(capture, path, text, strerror(errno));
    }
}

/* These files of DMI identify no machine, and anyone may read them. */
static void capture_platform(struct capture *capture)
{
    static const char *const dmi[] = {"sys_vendor", "product_name", "board_vendor",
                                      "board_name", "bios_version", NULL};
    static const char *const switches = "/proc/driver/nvidia-nvswitch/devices";
    capture_folder(capture, "/sys/class/dmi/id", dmi);
    if (capture_peek(capture, "/sys/hypervisor/type"))
        capture_file(capture, "/sys/hypervisor/type");
    /* Grace's SMMU, and the companion that virtualizes its command queues. */
    string_list smmus = capture_find(capture, "/sys/class/iommu/smmu3.*");
    if (smmus.count) {
        string_list queues = capture_find(capture, "/sys/bus/acpi/devices/NVDA200C:*");
        capture_text(capture, "/sys/bus/acpi/devices/NVDA200C:*",
                     text_join(&capture->arena, &queues, "\n"), NULL);
    }
    if (!path_is_folder(host_path(capture, switches)))
        return;
    string_list names = capture_listing(capture, switches);
    VEC_EACH(name, &names)
        capture_file(capture, arena_printf(&capture->arena, "%s/%s/information",
                                           switches, *name));
}

void capture_host(struct capture *capture)
{
    static const char *const files[] = {"proc/meminfo",
                                        "proc/sys/kernel/osrelease",
                                        "etc/os-release",
                                        "sys/devices/system/cpu/online",
                                        "sys/devices/system/node/online",
                                        NULL};
    char *processors = capture_peek(capture, "/proc/cpuinfo");
    const char *problem = strerror(errno);
    if (processors && strstr(processors, "\n\n")) /* it repeats itself for each */
        *strstr(processors, "\n\n") = '\0';
    capture_text(capture, "/proc/cpuinfo", processors, problem);
    capture_folder(capture, "/", files);
    capture_numa_memory(capture);
    capture_platform(capture);
    capture_tuning(capture);
    capture_modules(capture);
    capture_kernel_log(capture);
}

void host_put_boot(struct capture *capture, json_t *line)
{
    const char *uptime = capture_peek(capture, "/proc/uptime");
    double seconds;
    json_put_text(line, "boot_id",
                  capture_peek(capture, "/proc/sys/kernel/random/boot_id"));
    if (uptime && number_parse(text_word(&capture->arena, uptime), &seconds))
        json_put_number(line, "uptime", seconds);
}
