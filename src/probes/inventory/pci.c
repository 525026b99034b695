/* SPDX-License-Identifier: Apache-2.0 */
/* Captures the PCIe tree: which devices there are, and all about GPUs, RDMA NICs and
 * the bridges above them. */

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/pci_regs.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "probes/inventory/host.h"
#include "tools/host/pci_tree.h"

#define DEVICES "/sys/bus/pci/devices"

enum { VENDOR_INTEL = 0x8086, VENDOR_AMD_PROCESSORS = 0x1022, LONGEST_CHAIN = 480 };

static const char *file_of(struct capture *capture, const char *device,
                           const char *name)
{
    return arena_printf(&capture->arena, DEVICES "/%s/%s", device, name);
}

/* A little-endian register; -1 past what this user may read. */
static int64_t read_register(int fd, int64_t offset, size_t size)
{
    unsigned char bytes[4] = {0};
    if (pread(fd, bytes, size, offset) != (ssize_t)size)
        return -1;
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (int64_t)bytes[3] << 24;
}

/* Every access traps to the device, so only the lists of capabilities are walked. */
static const char *read_device_control(struct arena *arena, int fd)
{
    int64_t at = read_register(fd, PCI_CAPABILITY_LIST, 1);
    for (int i = 0; i < LONGEST_CHAIN && at >= PCI_STD_HEADER_SIZEOF; i++) {
        int64_t header = read_register(fd, at & ~3, 2);
        if (header >= 0 && (header & 0xff) == PCI_CAP_ID_EXP) {
            int64_t control = read_register(fd, (at & ~3) + PCI_EXP_DEVCTL, 2);
            return control < 0 ? NULL
                               : arena_printf(arena, "0x%04x", (unsigned)control);
        }
        at = header < 0 ? -1 : header >> 8;
    }
    return NULL;
}

static const char *read_acs_control(struct arena *arena, int fd)
{
    int64_t at = PCI_CFG_SPACE_SIZE;
    for (int i = 0; i < LONGEST_CHAIN && at >= PCI_CFG_SPACE_SIZE; i++) {
        int64_t header = read_register(fd, at, 4);
        if (header < 0 || header == UINT32_MAX)
            return NULL;
        if (PCI_EXT_CAP_ID(header) == PCI_EXT_CAP_ID_ACS) {
            int64_t control = read_register(fd, at + PCI_ACS_CTRL, 2);
            return control < 0 ? NULL
                               : arena_printf(arena, "0x%04x", (unsigned)control);
        }
        at = PCI_EXT_CAP_NEXT(header);
    }
    return at == 0 ? "none" : NULL;
}

static void put_register(struct capture *capture, json_t *files, const char *device,
                         const char *name, const char *(*read_it)(struct arena *, int))
{
    int fd = open(host_path(capture, file_of(capture, device, "config")),
                  O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return;
    json_put_text(files, name, read_it(&capture->arena, fd));
    close(fd);
}

/* The line of a device, with what could be read. Its registers and the totals of its
 * errors stand as files of their own. */
static void capture_details(struct capture *capture, const char *device, bool is_bridge)
{
    static const char *const names[] = {"numa_node",          "current_link_speed",
                                        "current_link_width", "max_link_speed",
                                        "max_link_width",     "iommu_group/type"};
    static const char *const errors[] = {"aer_dev_correctable", "aer_dev_nonfatal",
                                         "aer_dev_fatal"};
    json_t *files = json_object();
    for (size_t i = 0; i < COUNT_OF(names); i++)
        json_put_text(files, names[i],
                      capture_peek(capture, file_of(capture, device, names[i])));
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        const char *text = capture_peek(capture, file_of(capture, device, errors[i]));
        json_put_text(files, errors[i], text ? strstr(text, "TOTAL_ERR_") : NULL);
    }
    if (is_bridge) {
        put_register(capture, files, device, "config/acs_control", read_acs_control);
    } else {
        put_register(capture, files, device, "config/device_control",
                     read_device_control);
        json_put_text(
            files, "path",
            capture_peek_link(capture, path_join(&capture->arena, DEVICES, device)));
    }
    json_t *json = json_object();
    json_put_text(json, "folder", path_join(&capture->arena, DEVICES, device));
    json_object_set_new(json, "files", files);
    probe_print(capture->out, json);
}

/* Print which PCI device each RDMA device belongs to, and mark those. */
static void find_rdma_devices(struct capture *capture, struct map *ends)
{
    string_list links = capture_find(capture, "/sys/class/infiniband/*/device");
    json_t *owners = json_object();
    VEC_EACH(link, &links) {
        const char *target = capture_peek_link(capture, *link),
                   *name = *link + strlen("/sys/class/infiniband/");
        if (!target)
            continue;
        json_put_text(owners, arena_strndup(&capture->arena, name, strcspn(name, "/")),
                      path_name(target));
        map_put(&capture->arena, ends, path_name(target), target);
    }
    probe_print(capture->out, json_pack("{so}", "rdma_addresses", owners));
}

static int read_id(struct capture *capture, const char *device, const char *name)
{
    const char *text = capture_peek(capture, file_of(capture, device, name));
    return text ? (int)(strtoul(text, NULL, 16) & 0xffffff) : -1;
}

/* A NIC can have hundreds of virtual functions, which matter only with an RDMA device.
 */
static bool is_end(struct capture *capture, const char *device, int vendor)
{
    if (vendor == VENDOR_INTEL || vendor == VENDOR_AMD_PROCESSORS)
        return false;
    int class = read_id(capture, device, "class");
    enum pci_kind kind = pci_kind_of(vendor, read_id(capture, device, "device"),
                                     class < 0 ? -1 : class >> 8);
    return kind == PCI_GPU ||
           (kind == PCI_NIC &&
            !capture_peek_link(capture, file_of(capture, device, "physfn")));
}

static void mark_bridges_above(struct capture *capture, const char *device,
                               struct map *bridges)
{
    const char *target =
        capture_peek_link(capture, path_join(&capture->arena, DEVICES, device));
    string_list steps = text_split(&capture->arena, target ? target : "", '/');
    for (size_t i = 0; i + 1 < steps.count; i++)
        map_put(&capture->arena, bridges, steps.items[i], device);
}

void capture_pci(struct capture *capture)
{
    static const char *const names[] = {"vendor", "class", "device", NULL};
    struct map ends = {0}, bridges = {0};
    string_list devices = capture_listing(capture, DEVICES);
    int *vendors = ARENA_ARRAY(&capture->arena, int, devices.count);
    find_rdma_devices(capture, &ends);
    for (size_t i = 0; i < devices.count; i++) {
        const char *device = devices.items[i];
        vendors[i] = read_id(capture, device, "vendor");
        if (!map_get(&ends, device) && !is_end(capture, device, vendors[i]))
            continue;
        map_put(&capture->arena, &ends, device, device);
        mark_bridges_above(capture, device, &bridges);
    }
    for (size_t i = 0; i < devices.count; i++) {
        const char *device = devices.items[i];
        bool is_wanted = map_get(&ends, device) || map_get(&bridges, device);
        /* Most devices are parts of the processors. */
        if (is_wanted ||
            (vendors[i] != VENDOR_INTEL && vendors[i] != VENDOR_AMD_PROCESSORS))
            capture_folder(capture, path_join(&capture->arena, DEVICES, device), names);
        if (is_wanted)
            capture_details(capture, device, !map_get(&ends, device));
    }
}
