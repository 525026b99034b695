/* SPDX-License-Identifier: Apache-2.0 */
/* The host's part of an inventory: what procfs and sysfs said. */

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/text.h"
#include "tools/inventory/capture.h"

/* The value of "key : value" or KEY="value" on a line of its own, or NULL. */
static const char *field(struct arena *arena, const char *text, const char *key)
{
    string_list lines = text_split(arena, text, '\n');
    VEC_EACH(line, &lines) {
        const char *rest =
            text_starts(*line, key) ? text_skip_space(*line + strlen(key)) : "";
        if (*rest != ':' && *rest != '=')
            continue;
        char *value = text_trim(arena_strdup(arena, rest + 1));
        value += *value == '"';
        value[strcspn(value, "\"")] = '\0';
        return value;
    }
    return NULL;
}

/* How many "0-3,8-11" names. */
static double count_range_list(struct arena *arena, const char *text)
{
    string_list ranges = text_split(arena, text, ',');
    double count = 0;
    VEC_EACH(range, &ranges) {
        int64_t first = integer_after(*range, ""), last = integer_after(*range, "-");
        count += first < 0 ? 0 : last < first ? 1 : (double)(last - first + 1);
    }
    return count;
}

/* A text that is NULL, or a number below zero, is unavailable for that reason. */
static void put_text(struct inventory *inventory, const char *metric, const char *text,
                     const struct labels *labels, const char *reason)
{
    if (text && *text)
        reading_text(inventory->reading, inventory->run, metric, text, labels,
                     inventory->line);
    else
        reading_unavailable(inventory->reading, inventory->run, metric, reason, labels,
                            inventory->line);
}

static void put_number(struct inventory *inventory, const char *metric, double number,
                       const char *unit, const struct labels *labels,
                       const char *reason)
{
    if (number >= 0 && number < 1e250)
        reading_number(inventory->reading, inventory->run, metric, number, unit, labels,
                       inventory->line);
    else
        reading_unavailable(inventory->reading, inventory->run, metric, reason, labels,
                            inventory->line);
}

static void read_system(struct inventory *inventory, const char *path, const char *text,
                        const char *reason)
{
    struct arena *arena = &inventory->reading->scratch;
    if (!strcmp(path, "/proc/cpuinfo")) {
        const char *model = field(arena, text, "model name"),
                   *part = field(arena, text, "CPU part");
        const char *maker = field(arena, text, "CPU implementer");
        if (!model && part && maker) /* Arm names no model */
            model = arena_printf(arena, "implementer %s part %s", maker, part);
        put_text(inventory, "cpu.model", model, NULL, reason);
    } else if (!strcmp(path, "/proc/meminfo")) {
        put_number(inventory, "memory.total", (double)integer_after(text, "MemTotal:"),
                   "KiB", NULL, reason);
        put_number(inventory, "memory.swap", (double)integer_after(text, "SwapTotal:"),
                   "KiB", NULL, reason);
    } else if (!strcmp(path, "/proc/sys/kernel/osrelease")) {
        put_text(inventory, "kernel.version", text, NULL, reason);
    } else if (!strcmp(path, "/etc/os-release")) {
        put_text(inventory, "os.version", field(arena, text, "PRETTY_NAME"), NULL,
                 reason);
    } else if (text_ends(path, "/online")) {
        put_number(inventory, strstr(path, "/cpu/") ? "cpu.count" : "cpu.numa_nodes",
                   *text ? count_range_list(arena, text) : -1, NULL, NULL, reason);
    }
}

static void read_interface(struct inventory *inventory, const string_list *parts,
                           const char *text, const char *reason)
{
    const struct labels *labels =
        reading_label(inventory->reading, NULL, "nic", parts->items[0]);
    const char *name = parts->items[parts->count - 1];
    if (!strcmp(name, "operstate"))
        put_text(inventory, "nic.state", text, labels, reason);
    else if (!strcmp(name, "speed"))
        put_number(inventory, "nic.rate", (double)integer_after(text, ""), "Mb/s",
                   labels, "the link is down, or virtual");
    else if (!strcmp(name, "mtu"))
        put_number(inventory, "nic.mtu", (double)integer_after(text, ""), NULL, labels,
                   reason);
}

/* DEVICE/fw_ver, or DEVICE/ports/N/FILE */
static void read_rdma(struct inventory *inventory, const string_list *parts,
                      const char *text, const char *reason)
{
    struct reading *reading = inventory->reading;
    const struct labels *labels =
        reading_label(reading, NULL, "device", parts->items[0]);
    const char *name = parts->items[parts->count - 1];
    if (parts->count != 4) {
        put_text(inventory, "port.firmware", text, labels, reason);
        return;
    }
    labels = reading_label(reading, labels, "port", parts->items[2]);
    if (!strcmp(name, "state")) { /* "4: ACTIVE" */
        const char *words = text_after(text, ": ");
        char *state = words ? text_lower(arena_strdup(&reading->scratch, words)) : NULL;
        if (text_equal(state, "active"))
            inventory->active_ports +=
                map_mark(&reading->scratch, &inventory->port_states, &labels->id,
                         sizeof labels->id);
        put_text(inventory, "port.state", state, labels, reason);
    } else if (!strcmp(name, "rate")) { /* a port that is down still shows one */
        bool active = map_find(&inventory->port_states, &labels->id, sizeof labels->id);
        put_number(inventory, "port.rate",
                   active && number_length(text) ? strtod(text, NULL) : -1, NULL,
                   labels, active ? reason : "the port is not active");
    } else if (!strcmp(name, "link_layer")) {
        put_text(inventory, "port.link_layer",
                 text_lower(arena_strdup(&reading->scratch, text)), labels, reason);
    }
}

void inventory_read_file(struct inventory *inventory, const char *path,
                         const json_t *observation)
{
    struct arena *arena = &inventory->reading->scratch;
    const char *text = json_get_text(observation, "text"),
               *error = json_get_text(observation, "error"), *below;
    const char *reason =
        arena_printf(arena, "%s: %s", path, error ? error : "it does not say");
    text = text ? text : "";
    if ((below = text_after(path, "/sys/class/net/"))) {
        string_list parts = text_split(arena, below, '/');
        read_interface(inventory, &parts, text, reason);
    } else if ((below = text_after(path, "/sys/class/infiniband/"))) {
        string_list parts = text_split(arena, below, '/');
        read_rdma(inventory, &parts, text, reason);
    } else if (text_starts(path, "/sys/bus/pci/")) {
        /* Display controllers; an NVSwitch is a bridge. */
        inventory->pci_gpus +=
            !strcmp(path_name(path), "class") && text_starts(text, "0x03");
    } else {
        read_system(inventory, path, text, reason);
    }
}
