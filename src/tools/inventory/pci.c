/* SPDX-License-Identifier: Apache-2.0 */
/* The PCIe tree's part of an inventory. */

#include <linux/pci_regs.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tools/host/lspci.h"
#include "tools/host/pci_report.h"
#include "tools/inventory/host.h"

#define DEVICES "/sys/bus/pci/devices"

enum { WIDTH_OF_ALL_ONES = 0x3f };

static const struct seen *file_of(struct snapshot *snapshot,
                                  const struct pci_device *device, const char *name)
{
    return snapshot_find(snapshot, DEVICES "/%s/%s", device->name, name);
}

/* Decimal, or hexadecimal after 0x; -1 if there is none. */
static int number_in(struct snapshot *snapshot, const struct pci_device *device,
                     const char *name)
{
    const char *text = host_text(file_of(snapshot, device, name));
    return char_is_digit(*text) ? (int)(strtoul(text, NULL, 0) & 0xffffff) : -1;
}

static struct pci_device *find_named(const struct pci_tree *tree, const char *name)
{
    struct pci_address address = pci_address_parse(name);
    return address.is_known ? pci_find(tree, address) : NULL;
}

static void read_registers(struct snapshot *snapshot, struct pci_device *device)
{
    int acs = number_in(snapshot, device, "config/acs_control"),
        control = number_in(snapshot, device, "config/device_control");
    if (acs >= 0 ||
        text_equal(seen_text(file_of(snapshot, device, "config/acs_control")), "none"))
        device->acs =
            acs > 0 && (acs & (PCI_ACS_RR | PCI_ACS_CR)) ? ACS_REDIRECTS : ACS_DIRECT;
    if (control >= 0) {
        device->max_payload = 128 << ((control & PCI_EXP_DEVCTL_PAYLOAD) >> 5);
        device->max_read_request = 128 << ((control & PCI_EXP_DEVCTL_READRQ) >> 12);
        device->relaxed_ordering = (control & PCI_EXP_DEVCTL_RELAX_EN) != 0;
    }
}

static void read_device(struct snapshot *snapshot, struct pci_device *device)
{
    const struct seen *numa = file_of(snapshot, device, "numa_node");
    int class = number_in(snapshot, device, "class");
    /* Version 1 holds NVIDIA's devices alone. */
    device->vendor =
        snapshot->version == 1 ? VENDOR_NVIDIA : number_in(snapshot, device, "vendor");
    device->product = number_in(snapshot, device, "device");
    device->class = class < 0 ? -1 : class >> 8;
    if (!numa && !file_of(snapshot, device, "max_link_width") &&
        !file_of(snapshot, device, "path"))
        return;
    device->line = numa ? numa->line : device->line;
    device->numa_node = number_in(snapshot, device, "numa_node");
    if (device->numa_node < 0 &&
        text_equal(
            seen_text(snapshot_find(snapshot, "/sys/devices/system/node/online")), "0"))
        device->numa_node = 0;
    device->now = (struct pci_link){
        pci_generation(seen_text(file_of(snapshot, device, "current_link_speed"))),
        number_in(snapshot, device, "current_link_width")};
    device->best = (struct pci_link){
        pci_generation(seen_text(file_of(snapshot, device, "max_link_speed"))),
        number_in(snapshot, device, "max_link_width")};
    device->is_dead = device->now.width == WIDTH_OF_ALL_ONES;
    read_registers(snapshot, device);
}

/* The folder of a device lies in those of the bridges above it. */
static void attach_bridges(struct snapshot *snapshot, const struct pci_tree *tree,
                           const struct pci_device *device)
{
    const char *path = seen_text(file_of(snapshot, device, "path"));
    string_list steps =
        path ? text_split(snapshot->arena, path, '/') : (string_list){0};
    struct pci_device *above = NULL;
    VEC_EACH(step, &steps) {
        struct pci_device *below = find_named(tree, *step);
        if (below)
            pci_attach(below, above);
        above = below;
    }
}

/* Returns whether the probe looked for them, as that of version 1 did not. */
static bool name_rdma_devices(struct snapshot *snapshot, const struct pci_tree *tree)
{
    VEC_EACH(answer, &snapshot->answers) {
        json_t *owners = json_object_get(answer->json, "rdma_addresses"), *address;
        const char *name;
        json_object_foreach(owners, name, address) {
            struct pci_device *nic = find_named(tree, json_string_value(address));
            if (nic)
                VEC_PUSH(snapshot->arena, &nic->rdma, name);
        }
        if (owners)
            return true;
    }
    return false;
}

/* A container may be given some of the GPUs, which the driver then numbers from 0. */
static void index_gpus(struct snapshot *snapshot, struct pci_tree *tree)
{
    bool has_asked = false;
    VEC_EACH(answer, &snapshot->answers) {
        if (!text_equal(json_get_text(answer->json, "nvml"), "bus_id"))
            continue;
        struct pci_device *gpu = find_named(tree, json_get_text(answer->json, "text"));
        has_asked = true;
        if (gpu && gpu->kind == PCI_GPU)
            gpu->index = json_get_integer(answer->json, "gpu", -1);
    }
    if (!has_asked)
        pci_index_by_bus(tree);
}

/* What only root may read comes from the lspci of --sudo. Returns how to get it. */
static const char *add_registers_of_lspci(struct snapshot *snapshot,
                                          const struct pci_tree *tree)
{
    const struct seen *output = host_command(snapshot, "lspci");
    struct log log;
    if (!output)
        return "it takes root: run with --sudo";
    if (!output->text)
        return arena_printf(snapshot->arena, "lspci as root: %s",
                            output->error ? output->error : "no output");
    log_split(snapshot->arena, arena_strdup(snapshot->arena, output->text), 0, &log);
    lspci_listings listings =
        lspci_parse(snapshot->arena, log.lines.items, log.lines.count);
    VEC_EACH(listing, &listings) {
        VEC_EACH(each, &(*listing)->tree.devices) {
            const struct pci_device *shown = *each;
            struct pci_device *device = pci_find(tree, shown->address);
            if (device && device->acs == ACS_UNREAD)
                device->acs = shown->acs;
            if (device && device->max_payload < 0) {
                device->max_payload = shown->max_payload;
                device->max_read_request = shown->max_read_request;
                device->relaxed_ordering = shown->relaxed_ordering;
            }
        }
    }
    return "not even root sees it here";
}

/* `*fastest` is raised to the rate of each. */
static int64_t count_active_ports(struct snapshot *snapshot, const pci_list *nics,
                                  double *fastest)
{
    int64_t active = 0;
    VEC_EACH(nic, nics) {
        VEC_EACH(name, &(*nic)->rdma) {
            const struct seen *folder =
                snapshot_find(snapshot, "/sys/class/infiniband/%s/ports", *name);
            string_list ports = seen_children(folder);
            if (!folder)
                return -1;
            VEC_EACH(port, &ports) {
                const char *state = seen_text(
                    snapshot_find(snapshot, "%s/%s/state", folder->path, *port));
                if (!state)
                    return -1;
                const char *rate = seen_text(
                    snapshot_find(snapshot, "%s/%s/rate", folder->path, *port));
                if (!text_ends(state, "ACTIVE"))
                    continue;
                active++;
                if (rate && number_length(rate) && strtod(rate, NULL) > *fastest)
                    *fastest = strtod(rate, NULL);
            }
        }
    }
    return active;
}

/* Where any GPU has a NIC on its switch, one that has none has lost it. */
static void report_active_ports(struct snapshot *snapshot, const struct pci_tree *tree)
{
    struct own {
        const struct pci_device *gpu;
        pci_list nics;
    };
    VEC(struct own) gpus = {0};
    bool any_shares = false;
    VEC_EACH(device, &tree->devices) {
        struct own own = {*device};
        if (own.gpu->index < 0 || gpus.count == PCI_MOST_GPUS)
            continue;
        if (pci_nearest(tree, own.gpu, true, &own.nics) > PATH_PXB)
            own.nics.count = 0;
        any_shares |= own.nics.count > 0;
        VEC_PUSH(snapshot->arena, &gpus, own);
    }
    VEC_EACH(own, &gpus) {
        const struct labels *labels =
            reading_label_integer(snapshot->reading, NULL, "gpu", own->gpu->index);
        double fastest = 0;
        int64_t active = count_active_ports(snapshot, &own->nics, &fastest);
        if (active > 0 && fastest > 0 && fastest < 1e9)
            reading_number(snapshot->reading, snapshot->run, "gpu.nic_rate", fastest,
                           NULL, labels, own->gpu->line);
        else
            reading_unavailable(snapshot->reading, snapshot->run, "gpu.nic_rate",
                                "no active port that shares its switch shows a rate",
                                labels, own->gpu->line);
        if (any_shares && active >= 0)
            reading_number(snapshot->reading, snapshot->run, "gpu.nic_active_ports",
                           (double)active, NULL, labels, own->gpu->line);
        else
            reading_unavailable(
                snapshot->reading, snapshot->run, "gpu.nic_active_ports",
                any_shares ? "the state of a port is not shown"
                           : "no GPU shares a switch with an RDMA device",
                labels, own->gpu->line);
    }
}

/* One record for the node, which cites the device with the most. */
static void report_errors(struct snapshot *snapshot, const struct pci_tree *tree,
                          const char *counter)
{
    const char *name = arena_printf(snapshot->arena, "aer_dev_%s", counter);
    const struct labels *labels =
        reading_label(snapshot->reading, NULL, "counter", counter);
    const struct pci_device *worst = NULL;
    int64_t most = -1;
    double sum = 0;
    VEC_EACH(device, &tree->devices) {
        int64_t count = integer_after(host_text(file_of(snapshot, *device, name)), " ");
        sum += count > 0 ? (double)count : 0;
        worst = count > most ? *device : worst;
        most = count > most ? count : most;
    }
    if (!worst) {
        reading_unavailable(snapshot->reading, snapshot->run, "pcie.errors",
                            "the kernel does not count them here", labels,
                            snapshot->last_line);
        return;
    }
    reading_number(snapshot->reading, snapshot->run, "pcie.errors", sum, NULL, labels,
                   worst->line);
    if (most > 0 && text_equal(counter, "fatal"))
        reading_finding(snapshot->reading, snapshot->run, SEVERITY_P2, worst->line,
                        "dmesg | grep -i aer", "%s has had %lld fatal PCIe error%s",
                        worst->name, (long long)most, text_plural((size_t)most));
}

static void report_iommu(struct snapshot *snapshot, const struct pci_tree *tree)
{
    string_list modes = {0};
    unsigned line = 0;
    VEC_EACH(device, &tree->devices) {
        if ((*device)->kind != PCI_GPU)
            continue;
        const char *type = seen_text(file_of(snapshot, *device, "iommu_group/type"));
        VEC_PUSH(snapshot->arena, &modes,
                 !type                          ? "off"
                 : text_equal(type, "identity") ? "passthrough"
                                                : "translated");
        line = (*device)->line;
    }
    list_sort_unique(&modes);
    if (modes.count)
        reading_text(snapshot->reading, snapshot->run, "pcie.iommu",
                     text_join(snapshot->arena, &modes, ","), NULL, line);
}

/* Version 1 gave a count of the devices. */
static bool saw_the_bus(struct snapshot *snapshot)
{
    VEC_EACH(answer, &snapshot->answers)
        if (text_equal(json_get_text(answer->json, "listed"), DEVICES))
            return json_get_integer(answer->json, "number", 0) > 0;
    return seen_children(snapshot_find(snapshot, DEVICES)).count > 0;
}

static void fill_tree(struct snapshot *snapshot, struct pci_tree *tree)
{
    string_list names = seen_children(snapshot_find(snapshot, DEVICES));
    VEC_EACH(name, &names) {
        const struct seen *class = snapshot_find(snapshot, DEVICES "/%s/class", *name);
        struct pci_address address = pci_address_parse(*name);
        if (class && address.is_known)
            read_device(snapshot, pci_enter(tree, address, class->line));
    }
    VEC_EACH(device, &tree->devices)
        attach_bridges(snapshot, tree, *device);
}

void inventory_read_pci(struct snapshot *snapshot)
{
    struct pci_tree tree = {snapshot->arena, .is_virtual = host_is_virtual(snapshot)};
    if (!snapshot->is_whole)
        return;
    fill_tree(snapshot, &tree);
    bool has_details = name_rdma_devices(snapshot, &tree);
    if (!saw_the_bus(snapshot)) {
        if (has_details)
            reading_unavailable(snapshot->reading, snapshot->run, "pcie.acs_redirects",
                                "the PCI bus is not shown here", NULL,
                                snapshot->last_line);
        return;
    }
    pci_settle(&tree);
    snapshot->pci_gpus = pci_count_nvidia(&tree);
    const struct seen *bus = snapshot_find(snapshot, DEVICES);
    reading_number(snapshot->reading, snapshot->run, "gpu.pci_count",
                   (double)snapshot->pci_gpus, NULL, NULL,
                   bus ? bus->line : snapshot->last_line);
    if (!has_details)
        return;
    struct pci_report report = {snapshot->reading,
                                snapshot->run,
                                &tree,
                                snapshot->last_line,
                                .knows_rdma = true,
                                .how_to_read = add_registers_of_lspci(snapshot, &tree)};
    index_gpus(snapshot, &tree);
    pci_report_links(&report);
    pci_report_paths(&report);
    report_active_ports(snapshot, &tree);
    report_iommu(snapshot, &tree);
    report_errors(snapshot, &tree, "correctable");
    report_errors(snapshot, &tree, "nonfatal");
    report_errors(snapshot, &tree, "fatal");
}
