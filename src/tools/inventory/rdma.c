/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/inventory/rdma.h"

#include <errno.h>
#include <string.h>

#include "base/files.h"
#include "base/text.h"
#include "tools/rdma/link.h"

#define DEVICES "/sys/class/infiniband"
#define MLXLINK "mlxlink "
enum { HAS_CONNECTION_MANAGER = 1 << 16 }; /* in a port's capability mask */
enum { INTERFACE_LIMIT = 64 }; /* looked at for a port; a switch has many more */

static struct said said_by(struct snapshot *snapshot, const struct seen *seen)
{
    if (!seen)
        return (struct said){0};
    return (struct said){seen->text,
                         arena_printf(snapshot->arena, "%s: %s", seen->path,
                                      seen->error ? seen->error : "it does not say"),
                         seen->line};
}

static struct said said_in(struct snapshot *snapshot, const char *folder,
                           const char *name)
{
    return said_by(snapshot, snapshot_find(snapshot, "%s/%s", folder, name));
}

static bool is_absent(const struct seen *seen)
{
    return seen && text_equal(seen->error, strerror(ENOENT));
}

/* Of a file that only some drivers have. */
static struct said said_if_present(struct snapshot *snapshot, const char *folder,
                                   const char *name)
{
    const struct seen *seen = snapshot_find(snapshot, "%s/%s", folder, name);
    return said_by(snapshot, is_absent(seen) ? NULL : seen);
}

static struct said last_name(struct said link)
{
    link.text = link.text ? path_name(link.text) : NULL;
    return link;
}

static const char *port_folder(struct snapshot *snapshot,
                               const struct rdma_device *device, const char *number)
{
    return arena_printf(snapshot->arena, DEVICES "/%s/ports/%s", device->name, number);
}

static void read_gids(struct snapshot *snapshot, const char *folder,
                      struct rdma_port *port)
{
    string_list entries = seen_children(snapshot_find(snapshot, "%s/gids", folder));
    VEC_EACH(entry, &entries) {
        struct said address =
            said_by(snapshot, snapshot_find(snapshot, "%s/gids/%s", folder, *entry));
        const struct seen *type = snapshot_find(snapshot, "%s/gid_attrs/types/%s",
                                                folder, *entry),
                          *interface = snapshot_find(snapshot, "%s/gid_attrs/ndevs/%s",
                                                     folder, *entry);
        gid_offer(&port->gid, gid_parse(address.text, seen_text(type),
                                        integer_after(*entry, ""), address.line));
        if (!port->gid_table.lack)
            port->gid_table = address;
        /* Later entries belong to VLANs. This also finds a bond, which has no device.
         */
        if (!port->interface.lack && seen_text(interface))
            port->interface = said_by(snapshot, interface);
    }
}

/* Children of an interface, as for a partition, come after it in the list. */
static struct said find_interface(struct snapshot *snapshot, const char *device,
                                  const char *number)
{
    const struct seen *folder =
        snapshot_find(snapshot, DEVICES "/%s/device/net", device);
    string_list names = seen_children(folder);
    for (size_t i = 0; folder && i < names.count && i < INTERFACE_LIMIT; i++) {
        const char *index = seen_text(
            snapshot_find(snapshot, "%s/%s/dev_port", folder->path, names.items[i]));
        if (!index || integer_after(index, "") == integer_after(number, "") - 1)
            return said_in_text(names.items[i], folder->line);
    }
    return (struct said){0};
}

/* An adapter with several planes has a second device that only manages them. Its
 * ports are active but carry no traffic; ibstat leaves it out by the same signs. */
static bool only_manages(struct snapshot *snapshot, const char *folder)
{
    struct said capabilities = said_in(snapshot, folder, "cap_mask");
    double mask = said_number(&capabilities);
    return is_absent(snapshot_find(snapshot, "%s/gids/0", folder)) && mask >= 0 &&
           mask <= UINT32_MAX && !((uint32_t)mask & HAS_CONNECTION_MANAGER);
}

static struct rdma_port read_port(struct snapshot *snapshot, const char *folder,
                                  const char *device, const char *number)
{
    struct rdma_port port = {.number = number,
                             .state = said_in(snapshot, folder, "state"),
                             .physical_state = said_in(snapshot, folder, "phys_state"),
                             .link_layer = said_in(snapshot, folder, "link_layer"),
                             .rate = said_in(snapshot, folder, "rate"),
                             .lid = said_in(snapshot, folder, "lid"),
                             .sm_lid = said_in(snapshot, folder, "sm_lid")};
    read_gids(snapshot, folder, &port);
    if (!port.interface.lack)
        port.interface = find_interface(snapshot, device, number);
    return port;
}

/* NULL for a device that only manages another. */
static struct rdma_device *read_device(struct snapshot *snapshot, const char *name)
{
    const char *folder = path_join(snapshot->arena, DEVICES, name);
    string_list numbers = seen_children(snapshot_find(snapshot, "%s/ports", folder));
    struct rdma_device *device = ARENA_NEW(snapshot->arena, struct rdma_device);
    *device = (struct rdma_device){
        .name = name,
        .firmware = said_in(snapshot, folder, "fw_ver"),
        .model = said_if_present(snapshot, folder, "hca_type"),
        .board = said_if_present(snapshot, folder, "board_id"),
        .guid = said_in(snapshot, folder, "node_guid"),
        .vendor = said_in(snapshot, folder, "device/vendor"),
        .part = said_in(snapshot, folder, "device/device"),
        .numa_node = said_if_present(snapshot, folder, "device/numa_node"),
        .driver = last_name(said_if_present(snapshot, folder, "device/driver"))};
    if (device->vendor.text) /* a device in software has a parent, but on no bus */
        device->bus_id = last_name(said_in(snapshot, folder, "device"));
    VEC_EACH(number, &numbers) {
        const char *path = port_folder(snapshot, device, *number);
        if (!only_manages(snapshot, path))
            VEC_PUSH(snapshot->arena, &device->ports,
                     read_port(snapshot, path, name, *number));
    }
    return numbers.count && !device->ports.count ? NULL : device;
}

struct rdma_counts inventory_read_counts(struct snapshot *snapshot,
                                         const struct rdma_device *device,
                                         const struct rdma_port *port)
{
    const char *folder = port_folder(snapshot, device, port->number);
    struct rdma_counts counts = {0};
    for (const struct rdma_counter *counter = rdma_counters; counter->name; counter++) {
        if (counter->folder)
            *rdma_count_of(&counts, counter) = (struct rdma_count){
                said_by(snapshot, snapshot_find(snapshot, "%s/%s/%s", folder,
                                                counter->folder, counter->name)),
                counter->bits, counter->bytes};
    }
    return counts;
}

void inventory_report_counts(struct snapshot *snapshot,
                             const struct rdma_device *device,
                             const struct rdma_port *port,
                             const struct rdma_counts *counts,
                             enum rdma_mention mention)
{
    const struct labels *labels = rdma_port_labels(snapshot->reading, device, port);
    rdma_report_counts(&(struct rdma_report){snapshot->reading, snapshot->run}, counts,
                       labels, mention);
    if (!rdma_counts_have_errors(counts) && rdma_is_active(port))
        reading_unavailable(snapshot->reading, snapshot->run, "port.errors",
                            "the port shows no error counter that is known", labels,
                            port->state.line);
}

/* mlxlink speaks of a device's first port. */
static void report_link(struct snapshot *snapshot, const struct observed_line *answer,
                        const struct rdma_device *device)
{
    struct rdma_report report = {snapshot->reading, snapshot->run};
    const char *text = json_get_text(answer->json, "text"),
               *start = text ? strchr(text, '{') : NULL,
               *error = json_get_text(answer->json, "error");
    json_t *document = start ? json_loads(start, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    struct rdma_link link = {
        rdma_link_sections(document), device->name,
        rdma_port_labels(snapshot->reading, device, device->ports.items), answer->line,
        .has_port = true};
    const char *problem = document ? rdma_link_failure(document) : error;
    if (!problem && !rdma_link_is_whole(link.sections))
        problem = "its output is cut short or garbled";
    if (!problem)
        rdma_report_link(&report, &link);
    else if (rdma_is_active(device->ports.items))
        rdma_report_no_link(&report, &link, problem);
    json_decref(document);
}

void inventory_report_links(struct snapshot *snapshot, const rdma_device_list *devices)
{
    struct map by_name = {0};
    VEC_EACH(device, devices)
        if ((*device)->ports.count)
            map_put(snapshot->arena, &by_name, (*device)->name, *device);
    VEC_EACH(answer, &snapshot->answers) {
        const char *command = json_get_text(answer->json, "command");
        const struct rdma_device *device =
            command && text_starts(command, MLXLINK)
                ? map_get(&by_name, command + strlen(MLXLINK))
                : NULL;
        if (device)
            report_link(snapshot, answer, device);
    }
}

static void report_in_full(struct snapshot *snapshot, const rdma_device_list *devices)
{
    struct rdma_report report = {snapshot->reading, snapshot->run};
    struct verbs_answers verbs = verbs_gather(snapshot);
    VEC_EACH(device, devices) {
        (*device)->is_efa = rdma_looks_like_efa(*device);
        verbs_fill_mtu(snapshot, &verbs, *device);
        VEC_EACH(port, &(*device)->ports)
            port->width = port->rate;
    }
    rdma_report_devices(&report, devices);
    rdma_report_findings(&report, devices);
    VEC_EACH(device, devices) {
        VEC_EACH(port, &(*device)->ports) {
            struct rdma_counts counts = inventory_read_counts(snapshot, *device, port);
            inventory_report_counts(snapshot, *device, port, &counts,
                                    MENTION_BAD_LINKS);
        }
    }
    verbs_report(snapshot, &verbs, devices);
    inventory_report_links(snapshot, devices);
}

rdma_device_list inventory_read_devices(struct snapshot *snapshot)
{
    string_list names = seen_children(snapshot_find(snapshot, DEVICES));
    rdma_device_list devices = {0};
    VEC_EACH(name, &names) {
        struct rdma_device *device = read_device(snapshot, *name);
        if (device)
            VEC_PUSH(snapshot->arena, &devices, device);
    }
    return devices;
}

void inventory_read_rdma(struct snapshot *snapshot)
{
    struct rdma_report report = {snapshot->reading, snapshot->run};
    const struct seen *folder = snapshot_find(snapshot, DEVICES);
    rdma_device_list devices = inventory_read_devices(snapshot);
    /* A folder judged before must not gain results or findings with a new release. */
    if (snapshot->version == 1)
        rdma_report_devices(&report, &devices);
    else if (devices.count)
        report_in_full(snapshot, &devices);
    if (folder && folder->error && !is_absent(folder))
        snapshot_number(snapshot, folder, "port.active_count", -1, NULL, NULL);
    else if (snapshot->is_whole)
        rdma_report_count(&report, &devices,
                          folder ? folder->line : snapshot->last_line);
}
