/* SPDX-License-Identifier: Apache-2.0 */
/* The form `enough`: some of a node's places must meet the limit, and the rest need
 * not. */

#include "base/text.h"
#include "judge/tally.h"

/* A later result can only lower a part's state. */
enum part_state { PART_MET, PART_UNKNOWN, PART_MISSED, PART_STATES };

/* How one node's parts fared in one group. A part is a place; but under `rails` it is a
 * port or a GPU, whichever tools saw it and whichever peers it met. */
struct quorum {
    const struct group *group;
    const struct sample *first;
    const char *node;
    bool is_asked; /* else the node was only a partner in others' tests */
    size_t counts[PART_STATES];
    struct map parts; /* -> enum part_state */
    const char *doubt;
    VEC(struct observation) misses;
};

struct outcome {
    const struct group *group;
    const struct sample *sample;
    enum part_state state;
    const struct observation *miss;
};

static struct quorum *quorum_of(struct judge *judge, struct tally *tally,
                                const struct outcome *outcome, const char *node)
{
    uint64_t key[] = {(uintptr_t)outcome->group, hash_text(0, node)};
    struct map_entry *entry =
        map_entry(judge->arena, &tally->quorums_by_node, key, sizeof key);
    if (!entry->value) {
        entry->value = arena_copy(
            judge->arena, &(struct quorum){outcome->group, outcome->sample, node},
            sizeof(struct quorum));
        VEC_PUSH(judge->arena, &tally->quorums, entry->value);
    }
    return entry->value;
}

static void count_part(struct judge *judge, struct tally *tally,
                       const struct outcome *outcome, const char *node, uint64_t part,
                       bool is_asked)
{
    struct quorum *quorum = quorum_of(judge, tally, outcome, node);
    quorum->is_asked |= is_asked;
    struct map_entry *entry =
        map_entry(judge->arena, &quorum->parts, &part, sizeof part);
    enum part_state *state = entry->value;
    if (state)
        quorum->counts[*state]--;
    else
        state = entry->value = ARENA_NEW(judge->arena, enum part_state);
    *state = outcome->state > *state ? outcome->state : *state;
    quorum->counts[*state]++;
    if (outcome->miss)
        VEC_PUSH(judge->arena, &quorum->misses, *outcome->miss);
    if (outcome->state == PART_UNKNOWN)
        quorum->doubt = outcome->sample->text;
}

static uint64_t part_of(const struct gate *gate, const struct labels *place)
{
    const char *gpu = labels_get(place, "gpu"), *rail = labels_get(place, "rail"),
               *device = labels_get(place, "device");
    if (!gate->of_rails)
        return place->id;
    if (gpu && ((gate->each & EACH_GPU) || (!rail && !device)))
        return hash_text(1, gpu);
    if (device && (!rail || text_starts(gate->metric, "port.")))
        return hash_text(2 + (uint64_t)labels_integer(place, "port", 1), device);
    return rail ? hash_text(0, rail) : place->id;
}

static bool asks_every_node(const struct gate *gate)
{
    return gate->each && !gate_term(gate, "node") && !gate_term(gate, "peer") &&
           !gate_term(gate, "rack") && !gate_term(gate, "leaf") &&
           !gate_term(gate, "domain");
}

static void count_ends(struct judge *judge, struct tally *tally,
                       const struct outcome *outcome)
{
    const struct place *place = outcome->sample->view->place;
    const char *node = labels_get(place->labels, "node"),
               *peer = labels_get(place->labels, "peer"),
               *rail = labels_get(place->labels, "rail"),
               *peer_rail = labels_get(place->labels, "peer_rail");
    const struct term *nodes = gate_term(tally->gate, "node");
    uint64_t part = part_of(tally->gate, place->labels);
    if (node || !place->hosts.count)
        count_part(judge, tally, outcome, node, part, true);
    else
        VEC_EACH(host, &place->hosts)
            count_part(judge, tally, outcome, *host, part,
                       !nodes || list_has(&nodes->values, *host));
    /* A path shows the rail at its far end too. */
    if (node && peer && rail && tally->gate->of_rails && part == hash_text(0, rail))
        count_part(judge, tally, outcome, peer,
                   hash_text(0, peer_rail ? peer_rail : rail),
                   !place->foreign && asks_every_node(tally->gate));
}

void quorum_doubt(struct judge *judge, struct tally *tally, const struct group *group,
                  const struct sample *sample)
{
    count_ends(judge, tally, &(struct outcome){group, sample, PART_UNKNOWN});
}

void quorum_count(struct judge *judge, struct tally *tally, const struct group *group,
                  const struct sample *sample, const struct observation *miss)
{
    count_ends(judge, tally,
               &(struct outcome){group, sample, miss ? PART_MISSED : PART_MET, miss});
}

/* With more misses than are lacking, some are of places that are not in use. Nothing
 * says which, so the node is blamed and none of them. */
static void fail_node(struct judge *judge, struct tally *tally,
                      const struct quorum *quorum)
{
    struct observation failure = quorum->misses.items[0];
    string_list suspects = {0};
    VEC_EACH(miss, &quorum->misses)
        VEC_PUSH(judge->arena, &suspects,
                 arena_printf(
                     judge->arena, "%s is %s",
                     labels_describe(judge->arena, labels_with(judge->pool, miss->where,
                                                               "node", NULL)),
                     miss->value.text));
    failure.labels = failure.where =
        labels_with(judge->pool, labels_none(judge->pool), "node", quorum->node);
    failure.cause = text_join(judge->arena, &suspects, "; ");
    failure.value =
        figure_of(judge, (double)quorum->counts[PART_MET], unit_find("count"), 15);
    failure.unit = "count";
    failure.limit =
        (struct figure){arena_printf(judge->arena, "%d places that are %s",
                                     tally->gate->enough, failure.limit.text),
                        true, tally->gate->enough};
    outcome_fail(judge, tally, failure, MAY_BE_WAIVED);
}

static void settle(struct judge *judge, struct tally *tally,
                   const struct quorum *quorum)
{
    size_t needed = (size_t)tally->gate->enough, met = quorum->counts[PART_MET],
           hopeful = met + quorum->counts[PART_UNKNOWN];
    if (met >= needed) {
        if (quorum->misses.count && text_starts(quorum->group->metric, "port."))
            outcome_remark(judge, tally,
                           "places beyond those needed miss the limit, and are taken "
                           "to be unused; cluster.nic.devices says which ports count");
    } else if (hopeful >= needed || quorum->misses.count == 0) {
        tally->gap_count++;
        outcome_hold_at(judge, tally, quorum->first,
                        "%zu of the %zu places needed are known to meet the limit%s%s",
                        met, needed, quorum->doubt ? ": " : "",
                        quorum->doubt ? quorum->doubt : "");
    } else if (hopeful + quorum->counts[PART_MISSED] > needed) {
        fail_node(judge, tally, quorum);
    } else {
        VEC_EACH(miss, &quorum->misses)
            if (outcome_is_new(judge, tally, TOPIC_MISS, (uintptr_t)quorum->group,
                               miss->where->id, 0))
                outcome_fail(judge, tally, *miss, MAY_BE_WAIVED);
    }
}

void quorum_judge(struct judge *judge, struct tally *tally)
{
    VEC_EACH(quorum, &tally->quorums)
        if ((*quorum)->is_asked)
            settle(judge, tally, *quorum);
}
