/* SPDX-License-Identifier: Apache-2.0 */
/* Samples the RDMA ports and the network interfaces. A port keeps its number for good.
 */

#include <string.h>

#include "base/files.h"
#include "base/text.h"
#include "probes/telemetry/interfaces.h"

enum { MOST_PORTS = 512 };

struct port {
    const char *name;
    const char *folder;    /* of an RDMA port; NULL for an interface */
    const char *interface; /* the Ethernet below an RDMA port, or NULL */
    bool is_virtual, is_named;
    unsigned saturated;
};
typedef VEC(struct port) port_list;

static bool has_room_for(const port_list *ports, const char *name)
{
    VEC_EACH(port, ports)
        if (text_equal(port->name, name))
            return false;
    return ports->count < MOST_PORTS;
}

static void find_rdma_ports(struct watcher *watcher, port_list *ports)
{
    struct capture *capture = &watcher->capture;
    struct arena *arena = &capture->arena, *kept = &watcher->kept;
    string_list devices = capture_find(capture, "/sys/class/infiniband/*");
    VEC_EACH(device, &devices) {
        string_list folders =
            capture_find(capture, path_join(arena, *device, "ports/*"));
        VEC_EACH(folder, &folders) {
            const char *name = path_join(arena, path_name(*device), path_name(*folder));
            if (!has_room_for(ports, name))
                continue;
            const char *layer = capture_peek(capture,
                                             path_join(arena, *folder, "link_layer")),
                       *below = text_equal(layer, "InfiniBand")
                                    ? NULL
                                    : capture_port_interface(capture, *device, *folder);
            VEC_PUSH(kept, ports,
                     (struct port){arena_strdup(kept, name),
                                   arena_strdup(kept, *folder),
                                   below ? arena_strdup(kept, below) : NULL});
        }
    }
}

static void find_interfaces(struct arena *kept, port_list *ports,
                            const interface_list *interfaces)
{
    VEC_EACH(each, interfaces)
        if (each->values[P_UP] == 1 && !each->is_loopback &&
            (each->has_device || each->has_route) && has_room_for(ports, each->name))
            VEC_PUSH(kept, ports,
                     (struct port){arena_strdup(kept, each->name),
                                   .is_virtual = !each->has_device});
}

static struct interface *interface_named(const interface_list *list, const char *name)
{
    VEC_EACH(interface, list)
        if (text_equal(interface->name, name))
            return interface;
    return NULL;
}

/* On Ethernet, the link's own counters are the interface's. In a container, one of that
 * name may be another, and then sysfs has the one that is meant. */
static void add_ethernet(struct capture *capture, const struct port *port,
                         const interface_list *interfaces, int64_t *values)
{
    struct interface *below = interface_named(interfaces, port->interface), other;
    if (!below || !below->has_device) {
        other = interface_from_sysfs(capture, port->interface);
        below = &other;
    }
    interface_ask_driver(&capture->arena, below);
    static const enum port_column taken[] = {P_FLAPS, P_BIT_ERRORS, P_WAITS};
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        values[taken[i]] = below->values[taken[i]];
}

static void describe(struct watcher *watcher, const struct port *port, size_t part)
{
    string_list names = text_split(&watcher->capture.arena, P_NAMES, ' ');
    json_t *saturated = json_array();
    for (size_t column = 0; column < names.count; column++)
        if (port->saturated >> column & 1)
            json_array_append_new(saturated, json_text(names.items[column]));
    json_t *fields =
        json_pack("{si so ss so}", "part", (int)part, "name", json_text(port->name),
                  "kind", port->folder ? "rdma" : "net", "saturated", saturated);
    json_put_text(fields, "interface", port->interface);
    if (port->is_virtual)
        json_put_bool(fields, "virtual", true);
    row_print_fact(watcher->sampler, "port", fields);
}

static void sample_port(struct watcher *watcher, struct port *port, size_t part,
                        const interface_list *interfaces)
{
    struct capture *capture = &watcher->capture;
    struct interface *interface = interface_named(interfaces, port->name);
    int64_t values[P_COLUMNS];
    unsigned saturated = 0;
    row_clear(values, P_COLUMNS);
    values[P_UP] = 0;
    if (port->folder) {
        saturated = rdma_port_read(capture, port->folder, values);
    } else if (interface) {
        interface_ask_driver(&capture->arena, interface);
        memcpy(values, interface->values, sizeof values);
    }
    if (port->interface)
        add_ethernet(capture, port, interfaces, values);
    for (int column = P_SENT; column <= P_RECEIVED; column++)
        values[column] = values[column] < 0 ? UNKNOWN : values[column] / 1000;
    bool is_news = !port->is_named || saturated != port->saturated;
    port->is_named = true;
    port->saturated = saturated;
    if (is_news)
        describe(watcher, port, part);
    row_print(watcher->sampler, 'p', part, values, P_COLUMNS);
}

static void sample(struct watcher *watcher)
{
    if (!watcher->context)
        watcher->context = ARENA_NEW(&watcher->kept, port_list);
    port_list *ports = watcher->context;
    interface_list interfaces = interfaces_list(&watcher->capture);
    find_rdma_ports(watcher, ports);
    find_interfaces(&watcher->kept, ports, &interfaces);
    for (size_t i = 0; i < ports->count; i++)
        sample_port(watcher, &ports->items[i], i, &interfaces);
}

void watch_ports(struct sampler *sampler)
{
    watcher_start(sampler, &(struct watcher){"the ports", NO_GPU,
                                             sampler->port_interval_us, sample});
}
