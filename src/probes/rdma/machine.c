/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/rdma/machine.h"

#include <ifaddrs.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "probes/tcp/tcp.h"

#define DEVICES "/sys/class/infiniband"
#define KFD_NODES "/sys/class/kfd/kfd/topology/nodes"

enum { FILE_LIMIT = 1 << 16, MOST_NUMA_NODES = 4096, LONG_BITS = 8 * sizeof(long) };
enum { GIDS_TRIED = 16 };

const char *machine_read(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *path = arena_vprintf(arena, format, args);
    va_end(args);
    struct buffer text = {0};
    struct error ignored;
    bool was_read = file_read(path, FILE_LIMIT, &text, &ignored) == 0;
    char *content = buffer_finish(&text, arena);
    return was_read ? text_trim(content) : "";
}

void machine_bind_numa(struct arena *arena, int64_t node)
{
    cpu_set_t allowed, near;
    if (node < 0 || node >= MOST_NUMA_NODES ||
        sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return;
    string_list ranges = text_split(
        arena,
        machine_read(arena, "/sys/devices/system/node/node%d/cpulist", (int)node), ',');
    CPU_ZERO(&near);
    VEC_EACH(range, &ranges) {
        int64_t first = integer_after(*range, ""), last = integer_after(*range, "-");
        for (int64_t cpu = first;
             cpu >= 0 && cpu < CPU_SETSIZE && (cpu == first || cpu <= last); cpu++)
            if (CPU_ISSET((size_t)cpu, &allowed))
                CPU_SET((size_t)cpu, &near);
    }
    if (CPU_COUNT(&near))
        sched_setaffinity(0, sizeof near, &near);
    unsigned long mask[MOST_NUMA_NODES / LONG_BITS] = {0};
    mask[node / LONG_BITS] = 1UL << node % LONG_BITS;
    /* The kernel reads one bit fewer than it is told. */
    syscall(SYS_set_mempolicy, MPOL_PREFERRED, mask, (unsigned long)node + 2);
}

/* Those of `all` that the interfaces have, or that they do not. */
static string_list select_addresses(struct arena *arena, const string_list *all,
                                    const string_list *interfaces, bool theirs)
{
    string_list held = {0}, kept = {0};
    struct ifaddrs *list = NULL;
    if (interfaces->count && getifaddrs(&list) == 0) {
        for (const struct ifaddrs *each = list; each; each = each->ifa_next) {
            const char *address = each->ifa_addr && list_has(interfaces, each->ifa_name)
                                      ? tcp_address_text(arena, each->ifa_addr)
                                      : NULL;
            if (address)
                VEC_PUSH(arena, &held, address);
        }
        freeifaddrs(list);
    }
    VEC_EACH(address, all)
        if (list_has(&held, *address) == theirs)
            VEC_PUSH(arena, &kept, *address);
    return kept;
}

/* On RoCE a GID names its interface, which may be a VLAN or a bond. IPoIB has none. */
static string_list port_interfaces(struct arena *arena, const struct rdma_request *rdma)
{
    string_list interfaces = {0};
    bool is_chosen = rdma->gid_index >= 0;
    for (int i = 0; i < (is_chosen ? 1 : GIDS_TRIED); i++) {
        const char *name =
            machine_read(arena, DEVICES "/%s/ports/%d/gid_attrs/ndevs/%d", rdma->device,
                         (int)rdma->port, is_chosen ? (int)rdma->gid_index : i);
        if (*name)
            VEC_PUSH(arena, &interfaces, name);
    }
    const char *folder = arena_printf(arena, DEVICES "/%s/device/net", rdma->device);
    string_list own = interfaces.count ? (string_list){0} : folder_names(arena, folder);
    VEC_EACH(name, &own)
        if (integer_after(machine_read(arena, "%s/%s/dev_port", folder, *name), "") ==
            rdma->port - 1)
            VEC_PUSH(arena, &interfaces, *name);
    return interfaces;
}

string_list machine_port_addresses(struct arena *arena, const struct rdma_request *rdma)
{
    string_list all = tcp_own_addresses(arena, true),
                interfaces = port_interfaces(arena, rdma);
    return select_addresses(arena, &all, &interfaces, true);
}

string_list machine_addresses(struct arena *arena, bool ipv6)
{
    string_list all = tcp_own_addresses(arena, ipv6), interfaces = {0},
                devices = folder_names(arena, DEVICES);
    VEC_EACH(device, &devices) {
        string_list own =
            folder_names(arena, arena_printf(arena, DEVICES "/%s/device/net", *device));
        list_append(arena, &interfaces, &own);
    }
    string_list first = select_addresses(arena, &all, &interfaces, false),
                last = select_addresses(arena, &all, &interfaces, true);
    list_append(arena, &first, &last);
    return first;
}

const char *machine_nvidia_uuid(struct arena *arena, const char *pci)
{
    const char *uuid =
        text_after(machine_read(arena, "/proc/driver/nvidia/gpus/%s/information", pci),
                   "GPU UUID:");
    uuid = uuid ? text_word(arena, uuid) : "";
    return text_starts(uuid, "GPU-") && !strchr(uuid, '?') ? uuid : NULL;
}

const char *machine_amd_uuid(struct arena *arena, const char *pci)
{
    string_list nodes = folder_names(arena, KFD_NODES);
    VEC_EACH(node, &nodes) {
        const char *text = machine_read(arena, KFD_NODES "/%s/properties", *node);
        const char *id = text_after(text, "\nunique_id ");
        unsigned long long unique = id ? strtoull(id, NULL, 10) : 0;
        unsigned location = (unsigned)integer_after(text, "\nlocation_id");
        const char *address = arena_printf(
            arena, "%04x:%02x:%02x.%x", (unsigned)integer_after(text, "\ndomain"),
            location >> 8, location >> 3 & 31, location & 7);
        if (unique && !strcmp(address, pci))
            return arena_printf(arena, "GPU-%016llx", unique);
    }
    return NULL;
}
