/* SPDX-License-Identifier: Apache-2.0 */
/* One look at the counters of a node's RDMA ports, in the form of an inventory. */

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "probes/inventory/verbs.h"
#include "tools/counters/sources.h"

enum { CAPTURE_VERSION = 1, ETHTOOL_MS = 20000 /* for all ports together */ };

struct look {
    struct capture capture;
    const char *ethtool; /* NULL if it is not to be run */
    int64_t end_us;
};

/* The adapter's own interface, since a VLAN or a bond above it has no counters. Its
 * first GID tells it from the representors of virtual functions. */
const char *capture_port_interface(struct capture *capture, const char *device,
                                   const char *port)
{
    struct arena *arena = &capture->arena;
    const char *net = path_join(arena, device, "device/net"),
               *named =
                   capture_peek(capture, path_join(arena, port, "gid_attrs/ndevs/0"));
    if (named && *named && capture_has(capture, net, named))
        return named;
    string_list paths = capture_find(capture, path_join(arena, net, "*"));
    VEC_EACH(path, &paths) {
        const char *index = capture_peek(capture, path_join(arena, *path, "dev_port"));
        if (!index ||
            integer_after(index, "") == integer_after(path_name(port), "") - 1)
            return path_name(*path);
    }
    return NULL;
}

static void capture_interface(struct look *look, const char *device, const char *port,
                              bool is_ethernet)
{
    struct capture *capture = &look->capture;
    const char *interface = capture_port_interface(capture, device, port);
    if (!interface)
        return;
    capture_file(capture,
                 arena_printf(&capture->arena, "/sys/class/net/%s/mtu", interface));
    int64_t left_ms = (look->end_us - clock_steady_us()) / 1000;
    if (look->ethtool && is_ethernet && char_is_alnum(*interface))
        capture_command(capture,
                        arena_printf(&capture->arena, "ethtool %s/%s",
                                     path_name(device), path_name(port)),
                        (const char *const[]){look->ethtool, "-S", interface, NULL},
                        left_ms < 1 ? 1 : left_ms, ethtool_matters);
}

/* A port that is down may have gone down since the last look, so it is asked that. */
static void capture_port(struct look *look, const char *device, const char *port)
{
    struct capture *capture = &look->capture;
    struct arena *arena = &capture->arena;
    const char *state = capture_peek(capture, path_join(arena, port, "state")),
               *layer = capture_peek(capture, path_join(arena, port, "link_layer"));
    string_list names = text_split(arena, "state link_layer", ' ');
    if (!capture_has(capture, port, "gids/0")) { /* it may only manage another */
        VEC_PUSH(arena, &names, "gids/0");
        VEC_PUSH(arena, &names, "cap_mask");
    }
    capture_name_counters(capture, port,
                          state && text_ends(state, "DOWN") ? RDMA_LINK_DOWNED : NULL,
                          &names);
    VEC_PUSH(arena, &names, NULL);
    capture_folder(capture, port, names.items);
    capture_interface(look, device, port, text_equal(layer, "Ethernet"));
}

static bool capture_counters(FILE *out, const struct probe_request *request)
{
    struct look look = {{out, request->root ? request->root : "", request->sudo},
                        .end_us = clock_steady_us() + ETHTOOL_MS * 1000LL};
    struct capture *capture = &look.capture;
    struct arena *arena = &capture->arena;
    look.ethtool = *capture->root ? NULL : capture_program(arena, "ethtool", true);
    probe_print(out, probe_first_line("counters", CAPTURE_VERSION));
    string_list devices = capture_listing(capture, RDMA_DEVICES);
    VEC_EACH(name, &devices) {
        const char *device = path_join(arena, RDMA_DEVICES, *name);
        string_list ports = capture_find(capture, path_join(arena, device, "ports/*"));
        /* These tell EFA. */
        capture_folder(capture, device,
                       (const char *const[]){"device/vendor", "device/driver@", NULL});
        VEC_EACH(port, &ports)
            capture_port(&look, device, *port);
    }
    if (capture->sudo)
        capture_privileged_ports(capture);
    probe_print(out, json_pack("{ss}", "end", "counters"));
    arena_release(arena);
    return true;
}

const struct probe probe_counters = {
    .name = "counters",
    .summary = "The error and traffic counters of the RDMA ports",
    .tool = "counters",
    .options = (const char *const[]){"root", "sudo", NULL},
    .capture = capture_counters,
};
