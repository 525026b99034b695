/* SPDX-License-Identifier: Apache-2.0
 * The lines of a node's sampler, but for its rows and Xids. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "tools/soak/book.h"

enum { TELEMETRY_VERSION = 1 };

static const char kind_letters[] = "gph";
static const char *const column_names[PART_KINDS][COLUMNS + 1] = {
    {"clock", "temperature", "power", "throttle", "busy", "memory", "ecc_corrected",
     "ecc_uncorrected", "link_errors"},
    {"up", "rate", "sent", "flaps", "bit_errors", "errors", "waits", "resent"},
    {"memory", "load_memory", "load_total"}};

static int column_of(enum part_kind kind, const json_t *name)
{
    return json_is_string(name)
               ? text_index(json_string_value(name), column_names[kind])
               : -1;
}

/* Links train while a node boots, so their counters start anew with the next sample. */
static void reboot_parts(struct soak_node *node)
{
    VEC_EACH(entry, &node->parts) {
        struct soak_part *part = *entry;
        part->may_fall = ~0U;
        for (int column = 0; column < COLUMNS; column++)
            if (part->port || column == G_LINK_ERRORS)
                part->values[column] = -1;
    }
}

static void see_boot(struct soak_account *account, struct soak_node *node,
                     const char *boot_id, double at_s, unsigned line)
{
    bool is_reboot = boot_id && node->boot_id && strcmp(boot_id, node->boot_id) != 0,
         was_lost = node->absences.count && isnan(VEC_LAST(&node->absences)->back_s);
    if (is_reboot && !was_lost)
        VEC_PUSH(account->arena, &node->absences,
                 (struct absence){fmin(node->sampled_s, at_s), NAN});
    if (is_reboot || was_lost)
        VEC_LAST(&node->absences)->back_s =
            fmax(at_s, VEC_LAST(&node->absences)->from_s);
    if (is_reboot) {
        VEC_LAST(&node->absences)->is_reboot = true;
        VEC_LAST(&node->absences)->line = line;
        reboot_parts(node);
    }
    if (boot_id && (is_reboot || !node->boot_id))
        node->boot_id = arena_strdup(account->arena, boot_id);
    node->line = line;
}

static bool take_header(struct soak_account *account, struct soak_member *member,
                        const json_t *json, const struct piece_line *line)
{
    const char *boot_id = json_get_text(json, "boot_id");
    if (member->has_columns ||
        json_get_integer(json, "version", 0) != TELEMETRY_VERSION)
        return false;
    for (int kind = 0; kind < PART_KINDS; kind++) {
        const json_t *names = json_object_get(json_object_get(json, "columns"),
                                              (char[]){kind_letters[kind], '\0'});
        if (json_array_size(names) > MOST_COLUMNS)
            return false;
        member->widths[kind] = (int)json_array_size(names);
        for (size_t i = 0; i < json_array_size(names); i++)
            member->columns[kind][i] =
                (signed char)column_of((enum part_kind)kind, json_array_get(names, i));
    }
    member->has_columns = true;
    VEC_PUSH(&account->open.arena, &member->parts[PART_HOST], member->node->host);
    see_boot(account, member->node, boot_id && *boot_id ? boot_id : NULL,
             member_time(account, member, 0, line), line->number);
    return true;
}

/* The faults of the old one stand, and the new one has yet to be soaked. */
static void replace_gpu(struct soak_account *account, struct soak_node *node,
                        struct soak_part *part, const struct piece_line *line)
{
    account_remark(account, SEVERITY_P2, node->name, line->number,
                   "GPU %d is another GPU than before, so the node's time under load "
                   "counts from here",
                   part->gpu->index);
    node->whole_s = fmax(account_leg(account)->fresh_s, part->last_s);
    for (int column = 0; column < COLUMNS; column++)
        part->values[column] = -1;
    part->seen = 0;
    part->levels_s = NAN;
    series_clear(part->series, GPU_SERIES);
    memset(part->weights, 0, sizeof *part->weights * (size_t)part_levels[PART_GPU]);
}

static struct soak_part *meet_gpu(struct soak_account *account, struct soak_node *node,
                                  int index, const json_t *json,
                                  const struct piece_line *line)
{
    struct soak_part *part = node_gpu(account, node, index);
    const char *uuid = json_get_text(json, "uuid");
    struct pci_address address = pci_address_parse(json_get_text(json, "pci"));
    if (uuid && *uuid && !text_equal(uuid, part->uuid)) {
        if (part->uuid)
            replace_gpu(account, node, part, line);
        part->uuid = arena_strdup(account->arena, uuid);
    }
    part->address = address.is_known ? address : part->address;
    return part;
}

static bool take_part(struct soak_account *account, struct soak_member *member,
                      enum part_kind kind, const json_t *json,
                      const struct piece_line *line)
{
    struct soak_node *node = member->node;
    int64_t number = json_get_integer(json, "part", -1);
    const char *name = json_get_text(json, "name");
    if (number < 0 || number >= MOST_PARTS || (kind == PART_PORT && !name))
        return false;
    struct soak_part *part = kind == PART_GPU
                                 ? meet_gpu(account, node, (int)number, json, line)
                                 : node_port(account, node, name, !node->lists_ports);
    while (member->parts[kind].count <= (size_t)number)
        VEC_PUSH(&account->open.arena, &member->parts[kind], NULL);
    member->parts[kind].items[number] = part;
    size_t index;
    const json_t *column;
    json_array_foreach(json_object_get(json, "saturated"), index, column)
        if (part && column_of(kind, column) >= 0)
            part->saturated |= BIT(column_of(kind, column));
    return true;
}

static void take_watch(struct soak_member *member, const json_t *json, unsigned line)
{
    const char *way = json_get_text(json, "xid");
    member->is_watched_twice = text_equal(way, "both");
    member->has_nvml_events = member->is_watched_twice || text_equal(way, "nvml");
    if (member->has_nvml_events || text_equal(way, "kernel"))
        member->node->sees_xids = true;
    else
        node_blind(member->node, line, "the sampler had no way to see Xid events");
}

static void take_trouble(struct soak_account *account, const struct soak_member *member,
                         const char *text, unsigned line)
{
    account_remark(account, SEVERITY_P3, member->node->name, line,
                   "its sampler had trouble: %.160s", text);
    if (!text_starts(text, "the kernel overwrote"))
        return;
    member->node->lost_kernel_lines = true;
    if (!member->has_nvml_events)
        node_blind(member->node, line, "lines of the kernel's log were lost");
}

/* Returns whether the line makes sense. */
static bool take_json(struct soak_account *account, struct soak_member *member,
                      const json_t *json, const struct piece_line *line)
{
    const char *what = json_get_text(json, "telemetry"),
               *text = json_get_text(json, "text");
    if (json_get_text(json, "shakedown"))
        return take_header(account, member, json, line);
    if (text_equal(what, "gpu") || text_equal(what, "port"))
        return take_part(account, member, *what == 'g' ? PART_GPU : PART_PORT, json,
                         line);
    if (text_equal(what, "watch"))
        take_watch(member, json, line->number);
    else if (text_equal(what, "xid"))
        xid_take_event(account, member, json, line);
    else if (text_equal(what, "kernel"))
        xid_take_kernel(account, member, json, line);
    else if (text_equal(what, "trouble") && text)
        take_trouble(account, member, text, line->number);
    return json != NULL;
}

static void take_garbled(struct soak_account *account, struct soak_node *node,
                         unsigned line)
{
    const struct soak_leg *leg = account_leg(account);
    double from_s = fmax(node->sampled_s, leg->fresh_s);
    spans_add(account->arena, &node->holes,
              (struct span){fmax(from_s - account->interval_s, leg->fresh_s),
                            from_s + account->interval_s},
              MOST_HOLES);
    account_remark(account, SEVERITY_P3, node->name, line,
                   "its sampler's output has garbled lines, which count as gaps");
}

void sampler_take(struct soak_account *account, struct soak_member *member,
                  const struct piece_line *line)
{
    const char *text = line->text;
    bool is_sound = true;
    if (line->length > 1 && text[1] == ' ' &&
        (*text == 'g' || *text == 'p' || *text == 'h')) {
        is_sound = row_take(account, member,
                            *text == 'g'   ? PART_GPU
                            : *text == 'p' ? PART_PORT
                                           : PART_HOST,
                            line);
    } else if (line->length && *text != '#' && strncmp(text, "ready", 5) != 0) {
        json_t *json = piece_json(line);
        is_sound = take_json(account, member, json, line);
        json_decref(json);
        if (!is_sound)
            node_blind(member->node, line->number,
                       "this line, which may have told of an Xid, is garbled");
    }
    if (!is_sound)
        take_garbled(account, member->node, line->number);
}
