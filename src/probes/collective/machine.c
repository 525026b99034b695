/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/collective/machine.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "probes/inventory/verbs.h"

enum { FILE_LIMIT = 4096, BYTES_IN_WORD = 4 };

static const char *read_line(struct arena *arena, const char *path)
{
    struct buffer text = {0};
    struct error ignored;
    if (file_read(path, FILE_LIMIT, &text, &ignored) == 0)
        return text_trim(buffer_finish(&text, arena));
    buffer_release(&text);
    return NULL;
}

void machine_describe(json_t *node, const string_list *own_settings)
{
    struct arena arena = {0};
    struct utsname system = {0};
    json_t *settings = json_object();
    uname(&system);
    json_put_text(node, "hostname", system.nodename);
    json_put_text(node, "boot_id",
                  read_line(&arena, "/proc/sys/kernel/random/boot_id"));
    for (char **entry = environ; *entry; entry++) {
        const char *name = arena_strndup(&arena, *entry, strcspn(*entry, "="));
        if ((text_starts(name, "NCCL_") || text_starts(name, "RCCL_")) &&
            !list_has(own_settings, name))
            json_put_text(settings, name, text_after(*entry, "="));
    }
    json_object_set_new(node, "settings", settings);
    arena_release(&arena);
}

/* InfiniBand counts words, and a narrow counter sticks at its top. EFA counts bytes.
 * Returns -1 if it is not known. */
static json_int_t read_bytes(struct arena *arena, const char *port, const char *words,
                             const char *bytes)
{
    int64_t count = -1;
    const char *text = read_line(arena, path_join(arena, port, words));
    if (text && integer_parse(text, &count))
        return count < 0 || count == UINT32_MAX || count > INT64_MAX / BYTES_IN_WORD
                   ? -1
                   : count * BYTES_IN_WORD;
    text = read_line(arena, path_join(arena, port, bytes));
    return text && integer_parse(text, &count) ? count : -1;
}

json_t *machine_read_ports(const char *root)
{
    struct arena arena = {0};
    json_t *ports = json_object();
    const char *all = arena_printf(&arena, "%s" RDMA_DEVICES, root ? root : "");
    string_list devices = folder_names(&arena, all);
    VEC_EACH(device, &devices) {
        const char *folder = arena_printf(&arena, "%s/%s/ports", all, *device);
        string_list numbers = folder_names(&arena, folder);
        VEC_EACH(number, &numbers) {
            const char *port = path_join(&arena, folder, *number);
            json_object_set_new(
                ports, arena_printf(&arena, "%s:%s", *device, *number),
                json_pack("{sI sI}", "sent_bytes",
                          read_bytes(&arena, port, "counters/port_xmit_data",
                                     "hw_counters/tx_bytes"),
                          "received_bytes",
                          read_bytes(&arena, port, "counters/port_rcv_data",
                                     "hw_counters/rx_bytes")));
        }
    }
    arena_release(&arena);
    return ports;
}

/* -1 for a counter that is unknown, or was reset. */
static json_int_t growth(const json_t *before, const json_t *after, const char *key)
{
    int64_t first = json_get_integer(before, key, -1),
            last = json_get_integer(after, key, -1);
    return first < 0 || last < first ? -1 : last - first;
}

json_t *machine_port_growth(const char *root, const json_t *before, const char *node)
{
    json_t *ports = machine_read_ports(root), *lines = json_array(), *now;
    const char *name;
    json_object_foreach(ports, name, now) {
        json_int_t sent = growth(json_object_get(before, name), now, "sent_bytes"),
                   received =
                       growth(json_object_get(before, name), now, "received_bytes");
        if (sent >= 0 && received >= 0)
            json_array_append_new(
                lines, json_pack("{ss so sI sI}", "port", name, "node", json_text(node),
                                 "sent_bytes", sent, "received_bytes", received));
    }
    json_decref(ports);
    return lines;
}
