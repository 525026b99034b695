/* SPDX-License-Identifier: Apache-2.0 */
/* The output of lspci. */

#include "tools/host/lspci.h"

#include <string.h>

#include "base/text.h"
#include "tools/host/pci_report.h"
#include "tools/tool.h"

static const char *const yields[] = {"gpu.pci_count",
                                     "gpu.numa_node",
                                     "gpu.nic_path",
                                     "gpu.pcie_width",
                                     "pcie.acs_redirects",
                                     "pcie.downgraded",
                                     "pcie.width",
                                     "pcie.generation",
                                     "pcie.max_*",
                                     "pcie.relaxed_ordering",
                                     NULL};

static bool recognise(const char *text)
{
    static const char *const marks[] = {" controller: ", " controller [0", " bridge: ",
                                        " accelerators", ": 10de:",        ": 1002:",
                                        ": Device ",     ": 15b3:",        NULL};
    return text_has_any(text, marks);
}

/* Other tools print addresses too, but none a class after them. */
static bool is_lspci(const struct pci_tree *tree)
{
    VEC_EACH(device, &tree->devices)
        if ((*device)->class >= 0)
            return true;
    return false;
}

static bool has_host_bridge(const struct pci_tree *tree)
{
    VEC_EACH(device, &tree->devices)
        if ((*device)->class == 0x0600)
            return true;
    return false;
}

/* In an inventory the GPU's driver gives this. */
static void report_gpu_widths(const struct pci_report *report)
{
    VEC_EACH(each, &report->tree->devices) {
        const struct pci_device *gpu = *each;
        if (gpu->index >= 0 && gpu->vendor == VENDOR_NVIDIA && !gpu->is_dead &&
            gpu->now.width > 0)
            reading_number(
                report->reading, report->run, "gpu.pcie_width", gpu->now.width, NULL,
                reading_label_integer(report->reading, NULL, "gpu", gpu->index),
                gpu->line);
    }
}

/* Without -v, only a device that does not answer shows the state of its link. */
static void report_dead(const struct pci_report *report)
{
    struct pci_tree dead = {report->tree->arena};
    VEC_EACH(device, &report->tree->devices)
        if ((*device)->is_dead)
            VEC_PUSH(dead.arena, &dead.devices, *device);
    struct pci_report part = *report;
    part.tree = &dead;
    pci_report_links(&part);
}

static int report_listing(struct reading *reading, const struct stream *stream,
                          struct lspci_listing *listing, struct error *err)
{
    struct pci_tree *tree = &listing->tree;
    unsigned line = tree->devices.items[0]->line;
    struct pci_report report = {reading, stream_new_run(reading, stream, line), tree,
                                line, .how_to_read = "ask for `sudo lspci -D -vvv`"};
    /* Healthy nodes differ only in their serials, and are no copies of each other. */
    report.run->content = listing->serials;
    if (listing->damage)
        reading_mark(reading, report.run, RUN_INCOMPLETE, listing->damage_line, "%s",
                     listing->damage);
    if (reading_open(reading, report.run, err) < 0)
        return -1;
    int64_t nvidia = pci_count_nvidia(tree);
    bool is_whole = !listing->damage && !listing->has_one_slot;
    if (is_whole)
        pci_index_by_bus(tree);
    if (is_whole && (nvidia || (has_host_bridge(tree) && !listing->has_one_vendor)))
        reading_number(reading, report.run, "gpu.pci_count", (double)nvidia, NULL, NULL,
                       line);
    if (listing->has_details) {
        pci_report_links(&report);
        report_gpu_widths(&report);
    } else {
        report_dead(&report);
    }
    if (is_whole && listing->has_all_details && !listing->has_one_vendor)
        pci_report_paths(&report);
    reading_close(reading, report.run);
    return 0;
}

static int read_stream(struct reading *reading, const struct stream *stream,
                       struct error *err)
{
    lspci_listings listings =
        lspci_parse(&reading->scratch, stream->lines.items, stream->lines.count);
    VEC_EACH(listing, &listings)
        if (is_lspci(&(*listing)->tree) &&
            report_listing(reading, stream, *listing, err) < 0)
            return -1;
    return 0;
}

const struct tool tool_lspci = {
    .name = "lspci",
    .summary = "lspci, best as `sudo lspci -D -vvv`",
    .input = TOOL_LOG,
    .yields = yields,
    .command = "sudo lspci -D -vvv",
    .recognise = recognise,
    .opens = lspci_is_heading,
    .read = streams_read,
    .read_stream = read_stream,
};
