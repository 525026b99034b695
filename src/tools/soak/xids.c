/* SPDX-License-Identifier: Apache-2.0
 * Xid events, which NVML and the kernel's log may both tell of. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "tools/host/xid.h"
#include "tools/soak/book.h"

enum way { BY_NVML = 1, BY_KERNEL = 2, BY_IMPLICATION = 4 };
enum { MOST_RECENT = 32, SAME_EVENT_S = 30, MOST_CODE = 999999 };

static bool is_known(struct soak_account *account, struct xid_log *log,
                     struct xid_sighting sighting)
{
    double within_s = fmax(SAME_EVENT_S, MOST_INTERVALS * account->interval_s);
    VEC_EACH(earlier, &log->recent) {
        if (earlier->code == sighting.code && !(earlier->ways & sighting.ways) &&
            fabs(earlier->at_s - sighting.at_s) <= within_s) {
            earlier->ways |= sighting.ways;
            return true;
        }
    }
    if (log->recent.count == MOST_RECENT)
        memmove(log->recent.items, log->recent.items + 1,
                --log->recent.count * sizeof sighting);
    VEC_PUSH(account->arena, &log->recent, sighting);
    return false;
}

static void see_xid(struct soak_account *account, struct soak_member *member,
                    struct soak_part *gpu, const struct xid_message *message,
                    enum way way, const json_t *json, const struct piece_line *line)
{
    struct soak_node *node = member->node;
    struct xid_log *log = gpu ? &gpu->xids : &node->xids;
    double at_s = member_time(account, member, json_get_number(json, "t", 0), line);
    if (message->weight == XID_HARMLESS || message->is_detail ||
        is_known(account, log, (struct xid_sighting){message->code, way, at_s}))
        return;
    struct arena scratch = {0};
    const char *meaning = message->meaning ? message->meaning : "",
               *text =
                   message->code < 0
                       ? meaning
                       : arena_printf(&scratch, "%s %d: %.120s",
                                      message->source == SOURCE_GPU ? "Xid" : "SXid",
                                      message->code, meaning);
    if (message->weight == XID_FAULT)
        incident_add(
            account->arena, &log->counted,
            (struct incident){at_s, at_s, 1, line->number, text,
                              account_planned(account, node->name, at_s, at_s)});
    else
        account_remark(account, SEVERITY_P3, node->name, line->number,
                       "in the soak, %s had %s",
                       part_name(&scratch, gpu ? gpu : node->host), text);
    arena_release(&scratch);
}

/* A bit for each code of which only the kernel's words say whether it is grave. */
static unsigned needs_words(int64_t code)
{
    return (code >= 144 && code <= 150) || code == 154 ? BIT(code - 144) : 0;
}

void node_blind(struct soak_node *node, unsigned line, const char *reason)
{
    if (node->blind)
        return;
    node->blind = reason;
    node->blind_line = line;
}

const char *xid_doubt(const struct soak_node *node, unsigned *line)
{
    if (node->blind) {
        *line = node->blind_line;
        return node->blind;
    }
    if (node->bare_codes & (node->lost_kernel_lines ? ~0U : ~node->worded_codes)) {
        *line = node->bare_line;
        return "NVML told of an Xid on its node, and the kernel's line that says how "
               "grave it is may be lost";
    }
    return node->sees_xids ? NULL : "the sampler did not say that it could see them";
}

void xid_take_event(struct soak_account *account, struct soak_member *member,
                    const json_t *json, const struct piece_line *line)
{
    const part_list *gpus = &member->parts[PART_GPU];
    int64_t code = json_get_integer(json, "xid", -1),
            index = json_get_integer(json, "part", -1);
    char words[64];
    struct xid_message message;
    snprintf(words, sizeof words, "NVRM: Xid (PCI:0000:00:00): %lld,", (long long)code);
    if (code > MOST_CODE || xid_parse(words, &message) != XID_FOUND) {
        node_blind(member->node, line->number, "this Xid event is garbled");
    } else if (member->is_watched_twice && needs_words(code)) {
        member->node->bare_codes |= needs_words(code);
        member->node->bare_line = line->number;
    } else {
        see_xid(account, member,
                (size_t)index < gpus->count ? gpus->items[index] : NULL, &message,
                BY_NVML, json, line);
    }
}

static struct soak_part *gpu_at(const struct soak_node *node,
                                const struct xid_message *message)
{
    VEC_EACH(part, &node->parts)
        if (message->has_address && (*part)->address.is_known &&
            pci_address_same_chip((*part)->address, message->address))
            return *part;
    return NULL;
}

void xid_take_kernel(struct soak_account *account, struct soak_member *member,
                     const json_t *json, const struct piece_line *line)
{
    static const char *const machine_checks[] = {"Hardware Error", "Machine check",
                                                 "Machine Check", NULL};
    const char *text = json_get_text(json, "text");
    struct xid_message message;
    enum xid_match match = text ? xid_parse(text, &message) : XID_GARBLED;
    if (match == XID_FOUND && message.source == SOURCE_GPU)
        member->node->worded_codes |= needs_words(message.code);
    if (match == XID_GARBLED)
        node_blind(member->node, line->number, "this Xid event is garbled");
    else if (match == XID_FOUND)
        see_xid(account, member, gpu_at(member->node, &message), &message,
                message.is_implied ? BY_IMPLICATION : BY_KERNEL, json, line);
    else if (text_has_any(text, machine_checks))
        account_remark(account, SEVERITY_P2, member->node->name, line->number,
                       "its kernel reported a hardware error in the soak");
}
