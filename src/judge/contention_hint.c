/* SPDX-License-Identifier: Apache-2.0
 * Which port a collective and a load both use, as their twins show. It decides no gate.
 */
#include "judge/contention_parts.h"
#include "judge/hints.h"

/* Below this share of its twin's rate, something has suffered. */
#define HARMED_BELOW 0.9
/* A port carries a twin's traffic if it moves this share of that twin's own rate on a
 * node. A collective's bus bandwidth is spread over up to some 32 ports. */
#define STORAGE_SHARE 0.1
#define COLLECTIVE_SHARE 0.02
enum { MOST_NAMED = 4 };

static void add_carriers(struct judge *judge, const flow_list *flows,
                         const struct occasion *twin, double least, string_list *names)
{
    VEC_EACH(flow, flows) {
        if ((*flow)->kind != FLOW_PORT && (*flow)->kind != FLOW_SWITCH)
            continue;
        /* A look that reaches into another run would bring its traffic along. */
        double bytes = 0, seconds = 0;
        VEC_EACH(stretch, &(*flow)->stretches) {
            if ((*flow)->kind == FLOW_PORT
                    ? stretch->until > twin->from && stretch->from < twin->until
                    : stretch->from >= twin->from && stretch->until <= twin->until) {
                bytes += stretch->bytes;
                seconds += stretch->until - stretch->from;
            }
        }
        if (seconds > 0 && bytes / seconds >= least)
            VEC_PUSH(judge->arena, names,
                     arena_printf(judge->arena, "%s\n%s", (*flow)->name,
                                  (*flow)->node ? (*flow)->node : ""));
    }
}

/* As "PORT\nNODE", since nodes may give one name to ports of different uses. */
static string_list carriers(struct judge *judge, const struct occasion *twin,
                            double least)
{
    string_list names = {0};
    add_carriers(judge, &twin->flows, twin, least, &names);
    add_carriers(judge, &judge->contention->switches, twin, least, &names);
    return names;
}

static string_list shared_ports(struct judge *judge, const string_list *of_collective,
                                const string_list *of_load)
{
    struct map loaded = {0};
    string_list shared = {0};
    VEC_EACH(name, of_load)
        map_put(judge->arena, &loaded, *name, *name);
    VEC_EACH(name, of_collective)
        if (map_get(&loaded, *name))
            VEC_PUSH(judge->arena, &shared,
                     text_split(judge->arena, *name, '\n').items[0]);
    list_sort_unique(&shared);
    return shared;
}

static const char *bottleneck(struct judge *judge, const struct twinning *pairing,
                              double storage_rate)
{
    double nodes = (double)pairing->together->attempt->nodes.count;
    string_list of_collective =
                    carriers(judge, pairing->before,
                             COLLECTIVE_SHARE * pairing->before->busbw * 1e9),
                of_load = carriers(judge, pairing->alone,
                                   STORAGE_SHARE * storage_rate / nodes),
                shared = shared_ports(judge, &of_collective, &of_load);
    size_t count = shared.count;
    if (!of_collective.count || !of_load.count)
        return NULL;
    if (count == 0)
        return "Each alone uses other ports than the other. Suspect what lies behind "
               "both: a switch's uplinks, a PCIe switch, or the host's memory and "
               "processors";
    shared.count = count < MOST_NAMED ? count : MOST_NAMED;
    return arena_printf(
        judge->arena,
        "Each alone sends its data through %s%s. Suspect that they share "
        "that path; give the storage its own, or a traffic class",
        text_join(judge->arena, &shared, ", "),
        count > shared.count ? " and more" : "");
}

void contention_hint(struct judge *judge, struct twinning *pairing)
{
    if (contention_load_computes(pairing->together->load))
        return; /* sharing the GPUs costs both sides, whatever the ports */
    bool is_harmed = pairing->together->busbw < HARMED_BELOW * pairing->twin_busbw;
    double storage_rate = 0;
    for (enum storage_path path = 0; path <= PATH_READ; path++) {
        const struct load_share *share = &pairing->storage[path];
        is_harmed |= share->beside < HARMED_BELOW * share->alone;
        storage_rate += isnan(share->alone) ? 0 : share->alone;
    }
    const char *cause =
        is_harmed && storage_rate > 0 ? bottleneck(judge, pairing, storage_rate) : NULL;
    if (!cause)
        return;
    pairing->hint = arena_printf(
        judge->arena, "The collective and the load '%s' get in each other's way. %s",
        contention_load_names[pairing->together->load], cause);
    hints_add(judge, STAGE_CONTENTION, &(string_list){0}, NULL, "%s", pairing->hint);
}
