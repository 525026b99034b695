/* SPDX-License-Identifier: Apache-2.0 */
/* What happened around the measurements: repairs, baselines, spares, statements. */

#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "judge/tally.h"

static string_list contract_names(struct judge *judge, const string_list *names)
{
    string_list renamed = {0};
    VEC_EACH(name, names) {
        const struct host *host = cluster_find(&judge->contract->cluster, *name);
        VEC_PUSH(judge->arena, &renamed, host ? host->name : *name);
    }
    return renamed;
}

void history_read_notes(struct judge *judge)
{
    if (!judge->campaign)
        return;
    VEC_EACH(note, &judge->campaign->notes) {
        string_list nodes = contract_names(judge, &note->nodes);
        for (size_t i = 0; note->kind == NOTE_LEAVE_OUT && i < nodes.count; i++)
            if (campaign_left_out(judge->campaign, note->nodes.items[i]))
                VEC_PUSH(judge->arena, &judge->left_out, nodes.items[i]);
        if (note->kind != NOTE_REPAIR && note->kind != NOTE_BASELINE)
            continue;
        int stage = note->stage ? text_index(note->stage, stage_names) : -1;
        struct change change = {
            note->sequence, nodes,
            stage < 0                     ? STAGES_ALL
            : note->kind == NOTE_BASELINE ? STAGE_BIT(stage)
                                          : stages_with_dependents(STAGE_BIT(stage)),
            arena_printf(judge->arena, "the %s of %s (%s)",
                         note->kind == NOTE_REPAIR ? "repair" : "new baseline",
                         note->time, note->text)};
        VEC_PUSH(judge->arena, &judge->changes, change);
    }
    list_sort_unique(&judge->left_out);
}

struct software {
    const char *metric, *version;
    int64_t sequence;
};

void history_see_software(struct judge *judge, const struct run *run,
                          const struct record *record, const struct view *view)
{
    if (record->kind != VALUE_TEXT)
        return;
    /* Only our own runs are in order of time: files are imported in any order. So a
     * file neither starts a baseline, nor hides what we last saw ourselves. */
    bool imported = run->origin == ORIGIN_IMPORTED;
    uint64_t key[] = {(uintptr_t)record->metric, view->place->labels->id, true,
                      (uintptr_t)labels_get(view->all, "module")};
    const struct software *known = map_find(&judge->software, key, sizeof key);
    key[2] = imported;
    struct map_entry *entry =
        map_entry(judge->arena, &judge->software, key, sizeof key);
    if (entry->value)
        known = entry->value;
    else
        entry->value = ARENA_NEW(judge->arena, struct software);
    if (known && known->version != record->text && known->sequence < run->sequence &&
        !imported && view->place->hosts.count)
        VEC_PUSH(judge->arena, &judge->changes,
                 (struct change){run->sequence, view->place->hosts, STAGES_ALL,
                                 arena_printf(judge->arena,
                                              "a new baseline (%s went from %s to %s)",
                                              record->metric, known->version,
                                              record->text)});
    *(struct software *)entry->value =
        (struct software){record->metric, record->text, run->sequence};
}

const char *history_baseline(struct judge *judge)
{
    string_list parts = {0};
    for (size_t i = 0; i < judge->software.capacity; i++) {
        const struct software *known = judge->software.entries[i].value;
        if (known)
            VEC_PUSH(
                judge->arena, &parts,
                arena_printf(judge->arena, "%s=%s", known->metric, known->version));
    }
    VEC_EACH(pair, &judge->contract->environment)
        VEC_PUSH(judge->arena, &parts,
                 arena_printf(judge->arena, "%s=%s", pair->key, pair->value));
    if (judge->campaign)
        VEC_EACH(note, &judge->campaign->notes)
            if (note->kind == NOTE_BASELINE)
                VEC_PUSH(judge->arena, &parts, note->text);
    list_sort_unique(&parts);
    const char *text = text_join(judge->arena, &parts, "\n");
    return parts.count
               ? arena_strndup(judge->arena, digest_of(text, strlen(text)).hex, 12)
               : NULL;
}

const struct change *history_change_since(const struct judge *judge, int64_t sequence,
                                          const string_list *hosts, stage_set stages)
{
    const struct change *last = NULL;
    /* A result that names no host or stage may have involved any. */
    VEC_EACH(change, &judge->changes)
        if (change->sequence > (last ? last->sequence : sequence) &&
            (!stages || (change->stages & stages)) &&
            (!change->nodes.count || !hosts->count ||
             lists_overlap(&change->nodes, hosts)))
            last = change;
    return last;
}

static void adopt_transport(struct run_state *state, const char *transport)
{
    bool says_more = !state->transport || text_equal(state->transport, "local");
    if (transport && (says_more || strcmp(transport, "socket") == 0))
        state->transport = transport;
}

static void adopt_settings(struct run_state *state, const struct run_state *other)
{
    state->settings = state->settings ? state->settings : other->settings;
}

static void pair_views(struct judge *judge)
{
    struct map firsts = {0};
    VEC_EACH(entry, &judge->runs) {
        struct run_state *state = *entry;
        if (!state->run->identity)
            continue;
        struct map_entry *slot =
            map_entry(judge->arena, &firsts, &state->run->identity, sizeof(uint64_t));
        struct run_state *first = slot->value;
        if (!first) {
            slot->value = state;
        } else if (!text_equal(first->run->view, state->run->view)) {
            state->execution = first;
            adopt_transport(state, first->transport);
            adopt_transport(first, state->transport);
            adopt_settings(state, first);
            adopt_settings(first, state);
        }
    }
}

/* Debug output in a file of its own speaks for the run with the same processes.
 * Containers reuse process ids, so it must fit one run alone to prove anything. */
static void pair_debug_output(struct judge *judge)
{
    typedef VEC(struct run_state *) state_list;
    struct map by_process = {0};
    VEC_EACH(entry, &judge->runs) {
        VEC_EACH(process, &(*entry)->run->processes) {
            struct map_entry *slot =
                map_entry(judge->arena, &by_process, process, sizeof *process);
            state_list *states =
                slot->value ? slot->value
                            : (slot->value = ARENA_NEW(judge->arena, state_list));
            if ((*entry)->run->yields)
                VEC_PUSH(judge->arena, states, *entry);
        }
    }
    VEC_EACH(entry, &judge->runs) {
        struct run_state *debug = *entry;
        if (debug->run->yields)
            continue;
        VEC_EACH(process, &debug->run->processes) {
            const state_list *states = map_find(&by_process, process, sizeof *process);
            bool alone = true;
            VEC_EACH(state, states)
                alone &= (*state)->execution == states->items[0]->execution ||
                         (*state)->run->content == states->items[0]->run->content;
            VEC_EACH(state, states)
                if (alone ||
                    (text_equal(debug->transport, "socket") && !(*state)->transport))
                    adopt_transport(*state, debug->transport);
            VEC_EACH(state, states)
                if (alone)
                    adopt_settings(*state, debug);
            debug->used |= alone && states->count;
        }
    }
}

/* A run is as old as its first appearance in the folder, under whatever labels and in
 * whichever form: importing it again after a repair makes no rerun of it. Two crashes
 * that show no figures can look alike, so each of those counts as new. */
static void date_copies(struct judge *judge)
{
    struct map firsts = {0};
    VEC_EACH(entry, &judge->runs) {
        struct run *run = (struct run *)(*entry)->run;
        if (run->origin != ORIGIN_IMPORTED || !run->record_count ||
            (run->status != RUN_OK && !run->identity))
            continue;
        uint64_t key[] = {run->content, run->status};
        struct map_entry *slot = map_entry(judge->arena, &firsts, key, sizeof key);
        const struct run_state *first = slot->value ? slot->value : (*entry)->execution;
        if (!slot->value)
            slot->value = *entry;
        if (!first->transport || text_equal(first->transport, (*entry)->transport) ||
            !(*entry)->transport)
            run->sequence = first->run->sequence;
    }
}

/* The raw output of a collective that we ran is a copy if it is imported too. It shows
 * its processes or its time, so no other run looks like it. */
static void find_own_logs(struct judge *judge)
{
    struct map own = {0};
    VEC_EACH(entry, &judge->runs) {
        struct run *run = (struct run *)(*entry)->run;
        if (run->is_table || run->is_reference || !run->record_count || !run->yields ||
            !run_yields(run, "collective.busbw"))
            continue;
        uint64_t printed = run->content - run->attempt_mark;
        const struct run *original = map_find(&own, &printed, sizeof printed);
        if (!original && run->attempt_mark) {
            map_entry(judge->arena, &own, &printed, sizeof printed)->value = run;
        } else if (original && !run->attempt_mark) {
            run->content = original->content;
            run->sequence = original->sequence;
        }
    }
}

void history_pair_runs(struct judge *judge)
{
    if (judge->campaign)
        find_own_logs(judge);
    pair_views(judge);
    pair_debug_output(judge);
    if (judge->changes.count)
        date_copies(judge);
}

static void see_hosts(struct judge *judge, const string_list *hosts)
{
    VEC_EACH(name, hosts)
        map_put(judge->arena, &judge->seen_nodes, *name, *name);
}

/* Spares stand in for nodes that were left out, or that appear nowhere. A node with
 * some results and not others is a gap in the evidence, not a spare. */
void history_choose_spares(struct judge *judge)
{
    const struct cluster *cluster = &judge->contract->cluster;
    if (judge->contract->spares == 0)
        return;
    for (size_t i = 0; i < judge->places.capacity; i++)
        if (judge->places.entries[i].value)
            see_hosts(judge,
                      &((const struct place *)judge->places.entries[i].value)->hosts);
    VEC_EACH(state, &judge->runs)
        see_hosts(judge, &view_of(judge, (*state)->run->facts, labels_none(judge->pool))
                              ->place->hosts);
    string_list absent = {0};
    VEC_EACH(node, &cluster->nodes)
        if (!map_get(&judge->seen_nodes, *node) || list_has(&judge->left_out, *node))
            VEC_PUSH(judge->arena, &absent, *node);
    if (absent.count > (size_t)judge->contract->spares)
        return;
    judge->verdict.spared = absent;
    VEC_EACH(node, &absent)
        map_put(judge->arena, &judge->spared, *node, *node);
}

bool history_is_spared(const struct judge *judge, const string_list *hosts)
{
    if (judge->spared.count)
        VEC_EACH(name, hosts)
            if (map_get(&judge->spared, *name))
                return true;
    return false;
}

/* A pass must speak for all of the hosts; doubt about one of them withdraws it. */
static bool note_covers(const struct judge *judge, const struct note *note,
                        const string_list *hosts)
{
    struct arena scratch = {0};
    struct map covered = {0};
    size_t count = 0;
    VEC_EACH(name, &note->nodes) {
        const struct host *host = cluster_find(&judge->contract->cluster, *name);
        const char *own = host ? host->name : *name;
        count += list_has(hosts, own) && map_mark(&scratch, &covered, own, strlen(own));
    }
    arena_release(&scratch);
    if (note->result != ATTESTED_PASS)
        return !note->nodes.count || !hosts->count || count;
    return !note->nodes.count || (hosts->count && count >= hosts->count);
}

const struct note *history_attestation(const struct judge *judge,
                                       const struct gate *gate,
                                       const string_list *hosts, int64_t sequence,
                                       bool of_transport)
{
    const struct note *last = NULL;
    if (judge->campaign)
        VEC_EACH(note, &judge->campaign->notes)
            if (note->kind == NOTE_ATTESTATION && text_equal(note->id, gate->id) &&
                note->sequence > sequence &&
                ((note->transport != NULL) == of_transport ||
                 (of_transport && note->result != ATTESTED_PASS)) &&
                note_covers(judge, note, hosts))
                last = note;
    if (!last || last->result != ATTESTED_PASS ||
        (gate->purpose == GATE_STATEMENT &&
         !text_equal(last->answers, gate->statement)))
        return NULL;
    return gate->purpose == GATE_STATEMENT ||
                   !history_change_since(judge, last->sequence, hosts, gate->stages)
               ? last
               : NULL;
}
