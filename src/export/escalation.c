/* SPDX-License-Identifier: Apache-2.0 */
#include "export/escalation.h"

#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "judge/frozen.h"

enum { SOME_PEERS = 8, MOST_CHOICES = 380 };

typedef VEC(const struct attempt *) attempt_list;

static struct arena *arena_of(const struct escalation *escalation)
{
    return &escalation->judgement->campaign.arena;
}

static void file_under(struct arena *arena, struct map *map, const char *key,
                       const struct attempt *attempt)
{
    struct map_entry *entry = map_entry(arena, map, key, strlen(key));
    entry->value = entry->value ? entry->value : ARENA_NEW(arena, attempt_list);
    attempt_list *list = entry->value;
    if (!list->count || *VEC_LAST(list) != attempt)
        VEC_PUSH(arena, list, attempt);
}

static const char *host_name(const struct escalation *escalation, const char *name)
{
    const struct host *host =
        cluster_find(&escalation->judgement->contract->cluster, name);
    return host ? host->name : name;
}

struct indexing {
    struct escalation *escalation;
    const struct attempt *attempt;
};

static void index_record(void *context, const struct run *run,
                         const struct record *record)
{
    struct indexing *at = context;
    const char *node = labels_get(record->labels, "node");
    node = node ? node : labels_get(run->facts, "node");
    if (node && labels_get(record->labels, "counter"))
        file_under(arena_of(at->escalation), &at->escalation->counters,
                   host_name(at->escalation, node), at->attempt);
}

static void index_run(void *context, const struct run *run)
{
    struct indexing *at = context;
    VEC_EACH(process, &run->processes)
        file_under(arena_of(at->escalation), &at->escalation->processes, *process,
                   at->attempt);
}

/* What we ran says what it is; an imported file has to be read. */
static void index_attempts(struct escalation *escalation, struct map *by_file)
{
    struct campaign *campaign = &escalation->judgement->campaign;
    struct error ignored; /* the judge has read them */
    VEC_EACH(attempt, &campaign->attempts) {
        struct indexing at = {escalation, *attempt};
        struct pool pool = {0};
        for (size_t i = 0; i < (*attempt)->outputs.count; i++) {
            const struct output *output = &(*attempt)->outputs.items[i];
            if (output->file)
                file_under(&campaign->arena, by_file, output->file, *attempt);
            if (!output->node)
                frozen_output_read(campaign, *attempt, output, &pool,
                                   &(struct sink){index_record, index_run, &at},
                                   &ignored);
            else if (text_equal(output->tool, "counters"))
                file_under(&campaign->arena, &escalation->counters, output->node,
                           *attempt);
            else if (text_equal(output->tool, "inventory"))
                file_under(&campaign->arena, &escalation->inventories, output->node,
                           *attempt);
        }
        pool_release(&pool);
    }
}

static const struct attempt *attempt_behind(const struct campaign *campaign,
                                            const struct map *by_file,
                                            const struct observation *failure)
{
    int64_t sequence = failure->line;
    if (text_equal(failure->file, JOURNAL_FILE))
        return map_find(&campaign->attempts_by_sequence, &sequence, sizeof sequence);
    const struct piece *piece =
        campaign_piece_at(campaign, failure->file, failure->line ? failure->line : 1);
    if (piece)
        return piece->attempt;
    const attempt_list *attempts =
        failure->file ? map_get(by_file, failure->file) : NULL;
    const struct attempt *found = NULL;
    int64_t latest = -1;
    for (size_t i = 0; attempts && i < attempts->count; i++)
        for (size_t o = 0; o < attempts->items[i]->outputs.count; o++) {
            const struct output *output = &attempts->items[i]->outputs.items[o];
            if (text_equal(output->file, failure->file) && output->line > latest &&
                (output->line < failure->line || !output->line) && output->length) {
                latest = output->line;
                found = attempts->items[i];
            }
        }
    return found;
}

static string_list hosts_of(const struct escalation *escalation,
                            const struct observation *failure)
{
    string_list hosts = failure->labels
                            ? labels_hosts(arena_of(escalation), failure->labels)
                            : (string_list){0};
    VEC_EACH(host, &hosts)
        *host = host_name(escalation, *host);
    return hosts;
}

/* Those of the gate, if there is one, and else of the nodes among at most `most_hosts`.
 */
static void add_complaints(struct escalation *escalation, const char *gate,
                           size_t most_hosts)
{
    const string_list *nodes = &escalation->nodes;
    const struct verdict *verdict = escalation->judgement->verdict;
    for (size_t i = 0; i < verdict->gates.count; i++) {
        const struct gate_result *result = verdict->gates.items[i];
        for (size_t f = 0; f < result->failures.count &&
                           (!gate || text_equal(gate, result->gate->id));
             f++) {
            struct complaint complaint = {result, &result->failures.items[f]};
            bool is_wanted = gate;
            complaint.hosts = hosts_of(escalation, complaint.failure);
            for (size_t n = 0;
                 !gate && n < nodes->count && complaint.hosts.count <= most_hosts; n++)
                is_wanted |=
                    list_has(&complaint.hosts, host_name(escalation, nodes->items[n]));
            if (is_wanted)
                VEC_PUSH(arena_of(escalation), &escalation->complaints, complaint);
        }
    }
}

static const char *choices(struct arena *arena, const char *text)
{
    return !*text ? "none"
           : strlen(text) > MOST_CHOICES
               ? arena_printf(arena, "%.*s...", MOST_CHOICES, text)
               : text;
}

static int refuse_name(struct escalation *escalation, struct error *err)
{
    struct arena *arena = arena_of(escalation);
    const struct verdict *verdict = escalation->judgement->verdict;
    string_list findings = {0}, gates = {0}, nodes = {0};
    list_append(arena, &nodes, &verdict->troubled);
    VEC_EACH(note, &verdict->campaign->notes)
        if (note->kind == NOTE_FINDING && note->id)
            VEC_PUSH(arena, &findings, note->id);
    for (size_t i = 0; i < verdict->gates.count; i++) {
        const struct gate_result *result = verdict->gates.items[i];
        if (result->failures.count)
            VEC_PUSH(arena, &gates, result->gate->id);
        for (size_t f = 0; f < result->failures.count; f++) {
            string_list hosts = hosts_of(escalation, &result->failures.items[f]);
            if (hosts.count <= 2)
                list_append(arena, &nodes, &hosts);
        }
    }
    return error_set(
        err,
        "'%.60s' is no finding, and no gate or node with a failure. Findings: %s. "
        "Gates: %s. Nodes: %s",
        escalation->name, choices(arena, text_join(arena, &findings, ", ")),
        choices(arena, text_join(arena, &gates, ", ")),
        nodes.count ? choices(arena, hostlist_compress(arena, &nodes)) : "none");
}

/* A wide collective's failure is no one member's: it takes a person or the verdict to
 * have named the node. Returns whether there is anything against it. */
static bool add_for_nodes(struct escalation *escalation)
{
    const char *node = host_name(escalation, escalation->name);
    if (escalation->note)
        escalation->nodes = escalation->note->nodes;
    else
        VEC_PUSH(arena_of(escalation), &escalation->nodes, node);
    bool is_named =
        escalation->note || list_has(&escalation->judgement->verdict->troubled, node);
    add_complaints(escalation, NULL, 2);
    if (is_named && !escalation->complaints.count)
        add_complaints(escalation, NULL, SIZE_MAX);
    return is_named || escalation->complaints.count;
}

int escalation_find(struct escalation *escalation, struct judgement *judgement,
                    const char *name, struct error *err)
{
    *escalation = (struct escalation){judgement, name};
    VEC_EACH(note, &judgement->campaign.notes)
        if (note->kind == NOTE_FINDING && text_equal(note->id, name))
            escalation->note = note;
    if (!escalation->note)
        add_complaints(escalation, name, 0);
    if (!escalation->complaints.count && !add_for_nodes(escalation))
        return refuse_name(escalation, err);
    struct map by_file = {0};
    index_attempts(escalation, &by_file);
    VEC_EACH(complaint, &escalation->complaints)
        complaint->attempt =
            attempt_behind(&judgement->campaign, &by_file, complaint->failure);
    return 0;
}

static struct bracket bracket_in(const attempt_list *attempts,
                                 const struct attempt *attempt)
{
    struct bracket bracket = {0};
    for (size_t i = 0; attempts && i < attempts->count; i++) {
        const struct attempt *other = attempts->items[i];
        if (!attempt || other->sequence < attempt->sequence)
            bracket.before = other;
        else if (!bracket.after)
            bracket.after = other;
    }
    return bracket;
}

struct bracket escalation_counters(const struct escalation *escalation,
                                   const char *host, const struct attempt *attempt)
{
    return bracket_in(map_get(&escalation->counters, host), attempt);
}

static bool keep_entry(struct escalation *escalation, int64_t sequence)
{
    return map_mark(arena_of(escalation), &escalation->kept, &sequence,
                    sizeof sequence);
}

static bool keep(struct escalation *escalation, const struct attempt *attempt)
{
    return attempt && keep_entry(escalation, attempt->sequence);
}

static void keep_surroundings(struct escalation *escalation, const string_list *hosts,
                              const struct attempt *attempt)
{
    VEC_EACH(host, hosts) {
        struct bracket counters = escalation_counters(escalation, *host, attempt);
        keep(escalation, counters.before);
        keep(escalation, counters.after);
        keep(escalation,
             bracket_in(map_get(&escalation->inventories, *host), attempt).before);
    }
}

/* An imported table and its members' debug output name the same processes. */
static void keep_debug_output(struct escalation *escalation)
{
    for (size_t i = 0; i < escalation->processes.capacity; i++) {
        const attempt_list *sharing = escalation->processes.entries[i].value;
        bool is_wanted = false;
        for (size_t a = 0; sharing && a < sharing->count; a++)
            is_wanted |= map_find(&escalation->kept, &sharing->items[a]->sequence,
                                  sizeof(int64_t)) != NULL;
        for (size_t a = 0; is_wanted && a < sharing->count; a++)
            keep(escalation, sharing->items[a]);
    }
}

/* What decides whether a result counts, and nobody's remarks. */
static void keep_notes(struct escalation *escalation)
{
    VEC_EACH(note, &escalation->judgement->campaign.notes) {
        bool is_wanted = note->kind == NOTE_REPAIR || note->kind == NOTE_BASELINE ||
                         note->kind == NOTE_LEAVE_OUT || note->kind == NOTE_REJOIN ||
                         note->transport ||
                         (escalation->note && text_equal(note->id, escalation->name));
        for (size_t i = 0;
             note->kind == NOTE_ATTESTATION && i < escalation->complaints.count; i++)
            is_wanted |=
                text_equal(note->id, escalation->complaints.items[i].result->gate->id);
        if (is_wanted)
            keep_entry(escalation, note->sequence);
    }
}

/* Attempts of one kind differ only in their numbers and their nodes. */
static const char *kind_of(struct arena *arena, const struct attempt *attempt)
{
    const char *tool = attempt->outputs.count ? attempt->outputs.items[0].tool : NULL;
    return arena_printf(arena, "%s %s", attempt->stage_run->stage, tool ? tool : "");
}

/* With no failure to go by, all that ran on the nodes may bear on it. */
static bool is_on_nodes(const struct escalation *escalation,
                        const struct attempt *attempt)
{
    const struct note *note = escalation->note;
    if (escalation->complaints.count ||
        (note && note->stage && !text_equal(note->stage, attempt->stage_run->stage)))
        return false;
    VEC_EACH(node, &escalation->nodes)
        if (list_has(&attempt->nodes, *node))
            return true;
    return false;
}

void escalation_keep(struct escalation *escalation, enum breadth breadth)
{
    struct arena *arena = arena_of(escalation);
    struct map cases = {0}, kinds = {0}, surrounded = {0};
    stage_set unlocated = 0;
    VEC_EACH(complaint, &escalation->complaints) {
        const struct attempt *attempt = complaint->attempt;
        if (!attempt) {
            unlocated |= complaint->result->gate->stages;
        } else if (map_mark(arena, &surrounded, &attempt->sequence,
                            sizeof attempt->sequence)) {
            keep_surroundings(escalation, &attempt->nodes, attempt);
            map_put(arena, &cases, attempt->name, attempt);
            map_put(arena, &kinds, kind_of(arena, attempt), ARENA_NEW(arena, size_t));
        }
        keep_surroundings(escalation, &complaint->hosts, attempt);
    }
    VEC_EACH(entry, &escalation->judgement->campaign.attempts) {
        const struct attempt *attempt = *entry;
        size_t *peers = breadth ? map_get(&kinds, kind_of(arena, attempt)) : NULL;
        int stage = text_index(attempt->stage_run->stage, stage_names);
        if (map_get(&cases, attempt->name) || is_on_nodes(escalation, attempt) ||
            breadth == BREADTH_EVERYTHING ||
            (breadth && attempt->stage_run->is_reference) ||
            (breadth == BREADTH_ALL_PEERS &&
             (peers || (stage >= 0 && (unlocated & STAGE_BIT(stage))))))
            keep(escalation, attempt);
        else if (peers && *peers < SOME_PEERS)
            *peers += keep(escalation, attempt);
    }
    keep_debug_output(escalation);
    keep_notes(escalation);
}

static const char *key_of(struct arena *arena, const struct gate_result *result,
                          const struct observation *failure, bool with_figures)
{
    const char *place = arena_printf(
        arena, "%s\n%s\n%s", result->gate->id, failure->metric ? failure->metric : "",
        failure->where ? labels_describe(arena, failure->where) : "");
    return with_figures
               ? arena_printf(arena, "%s\n%s\n%.9g", place,
                              failure->value.text ? failure->value.text : "",
                              failure->limit.is_number ? failure->limit.number : 0)
               : place;
}

bool escalation_is_shown(const struct escalation *escalation,
                         const struct verdict *extract)
{
    const struct verdict *original = escalation->judgement->verdict;
    struct arena arena = {0};
    struct map known = {0}, shown = {0};
    bool is_shown = true;
    for (size_t i = 0; i < original->gates.count; i++) {
        const struct gate_result *result = original->gates.items[i];
        for (size_t f = 0; f < result->failures.count; f++)
            map_put(&arena, &known,
                    key_of(&arena, result, &result->failures.items[f], false), result);
        if (result->failures.count < result->failure_count)
            map_put(&arena, &known, result->gate->id, result);
    }
    for (size_t i = 0; i < extract->gates.count; i++) {
        const struct gate_result *result = extract->gates.items[i];
        for (size_t f = 0; f < result->failures.count; f++) {
            const struct observation *failure = &result->failures.items[f];
            map_put(&arena, &shown, key_of(&arena, result, failure, true), result);
            is_shown &= map_get(&known, key_of(&arena, result, failure, false)) ||
                        map_get(&known, result->gate->id);
        }
    }
    VEC_EACH(complaint, &escalation->complaints) {
        const struct gate_result *result = map_get(
            &shown, key_of(&arena, complaint->result, complaint->failure, true));
        is_shown &= result && result->state == complaint->result->state;
    }
    arena_release(&arena);
    return is_shown;
}
