/* SPDX-License-Identifier: Apache-2.0 */
#include "contract/waiver.h"

#include "contract/contract.h"

static int read_waiver(struct arena *arena, const struct doc *node,
                       waiver_list *waivers, struct error *err)
{
    static const char *const keys[] = {"gate",    "owner",  "impact", "remedy",
                                       "expires", "retest", "nodes",  NULL};
    static const char *const needed[] = {"gate",   "owner",   "impact",
                                         "remedy", "expires", NULL};
    struct waiver waiver = {.file = node->file, .line = node->line};
    if (doc_check_entry(node, "a waiver", keys, needed, err) < 0 ||
        doc_text(node, "gate", &waiver.gate, err) < 0 ||
        doc_text(node, "owner", &waiver.owner, err) < 0 ||
        doc_text(node, "impact", &waiver.impact, err) < 0 ||
        doc_text(node, "remedy", &waiver.remedy, err) < 0 ||
        doc_date(node, "expires", &waiver.expires, err) < 0 ||
        doc_hosts(arena, node, "nodes", &waiver.nodes, err) < 0)
        return -1;
    waiver.retest = waiver.expires;
    if (doc_date(node, "retest", &waiver.retest, err) < 0)
        return -1;
    VEC_PUSH(arena, waivers, waiver);
    return 0;
}

int waivers_read(struct arena *arena, const struct doc *map, waiver_list *waivers,
                 struct error *err)
{
    const struct doc *const *entries;
    size_t count;
    if (doc_entries(map, "waivers", &entries, &count, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (read_waiver(arena, entries[i], waivers, err) < 0)
            return -1;
    return 0;
}

int waivers_parse(struct arena *arena, const char *file, const char *text,
                  waiver_list *waivers, struct error *err)
{
    static const char *const keys[] = {"waivers", "version", NULL};
    static const char *const needed[] = {"waivers", NULL};
    const struct doc *root = doc_parse(arena, file, text, err);
    int version = CONTRACT_VERSION;
    if (!root || doc_check_entry(root, "a waiver file", keys, needed, err) < 0 ||
        doc_integer(root, "version", 1, CONTRACT_VERSION, &version, err) < 0)
        return -1;
    return waivers_read(arena, root, waivers, err);
}

int waivers_check(const struct contract *contract, const waiver_list *waivers,
                  struct error *err)
{
    VEC_EACH(waiver, waivers)
        if (contract_require_gate(contract, waiver->gate, err) < 0)
            return error_wrap(err, "%s:%u", waiver->file, waiver->line);
    return 0;
}
