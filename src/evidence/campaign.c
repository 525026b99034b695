/* SPDX-License-Identifier: Apache-2.0 */
#include "evidence/campaign.h"

#include <string.h>

#include "base/decode.h"
#include "base/files.h"
#include "base/text.h"

const char *const note_kind_names[] = {"comment",     "repair",  "baseline",
                                       "leave-out",   "finding", "close",
                                       "attestation", "rejoin",  NULL};
const char *const attested_result_names[] = {"pass", "fail", "open", NULL};

/* An entry being applied. A field that is needed and absent spoils it. */
struct entry {
    struct campaign *campaign;
    const json_t *json;
    int64_t sequence;
    bool spoiled;
};

static const char *optional(struct entry *entry, const json_t *object, const char *key)
{
    return json_copy_text(&entry->campaign->arena, object, key);
}

static const char *required(struct entry *entry, const json_t *object, const char *key)
{
    const char *text = optional(entry, object, key);
    entry->spoiled |= !text;
    return text ? text : "";
}

static int choice(struct entry *entry, const json_t *object, const char *key,
                  const char *const *names)
{
    const char *text = json_get_text(object, key);
    int index = text ? text_index(text, names) : 0;
    entry->spoiled |= index < 0;
    return index < 0 ? 0 : index;
}

static void apply_created(struct entry *entry)
{
    entry->campaign->created = true;
    entry->campaign->extract = optional(entry, entry->json, "extract");
    entry->campaign->simulated =
        json_is_true(json_object_get(entry->json, "simulated"));
}

static void apply_contract(struct entry *entry)
{
    const json_t *json = entry->json;
    struct arena *arena = &entry->campaign->arena;
    struct frozen_contract frozen = {.sequence = entry->sequence,
                                     .time = required(entry, json, "time"),
                                     .sha256 = required(entry, json, "sha256"),
                                     .reason = optional(entry, json, "reason"),
                                     .by = optional(entry, json, "by")};
    size_t index;
    const json_t *profile;
    json_array_foreach(json_object_get(json, "profiles"), index, profile)
        VEC_PUSH(arena, &frozen.profiles,
                 (struct frozen_profile){required(entry, profile, "name"),
                                         required(entry, profile, "sha256")});
    VEC_PUSH(arena, &entry->campaign->contracts, frozen);
}

static void apply_waivers(struct entry *entry)
{
    entry->campaign->waivers_sha256 = required(entry, entry->json, "sha256");
}

static void apply_run_start(struct entry *entry)
{
    const json_t *json = entry->json;
    struct stage_run *run = ARENA_NEW(&entry->campaign->arena, struct stage_run);
    *run = (struct stage_run){
        .sequence = entry->sequence,
        .path = required(entry, json, "run"),
        .stage = required(entry, json, "stage"),
        .started = required(entry, json, "time"),
        .origin = (enum origin)choice(entry, json, "origin", origin_names),
        .is_reference = json_is_true(json_object_get(json, "reference")),
        .details = json_incref(json_object_get(json, "details"))};
    entry->spoiled |= !path_is_inside(run->path);
    VEC_PUSH(&entry->campaign->arena, &entry->campaign->stage_runs, run);
}

static void apply_run_end(struct entry *entry)
{
    struct stage_run *run =
        campaign_stage_run(entry->campaign, required(entry, entry->json, "run"));
    entry->spoiled |= !run;
    if (!run)
        return;
    run->ended = true;
    run->end_sequence = entry->sequence;
    run->abandoned = json_is_true(json_object_get(entry->json, "abandoned"));
    run->manifest_sha256 = required(entry, entry->json, "manifest");
}

static void apply_command_start(struct entry *entry)
{
    entry->campaign->command_sequence = entry->sequence;
    entry->campaign->open_command = required(entry, entry->json, "key");
    entry->campaign->not_run = (string_list){0};
}

static void apply_command_end(struct entry *entry)
{
    entry->campaign->open_command = NULL;
    entry->campaign->not_run =
        json_copy_list(&entry->campaign->arena, entry->json, "not_run");
}

static struct map_entry *planned_entry(struct campaign *campaign, const char *stage,
                                       const char *name)
{
    uint64_t key = hash_text(hash_text(0, stage), name);
    return map_entry(&campaign->arena, &campaign->planned_by_name, &key, sizeof key);
}

static void apply_plan(struct entry *entry)
{
    struct campaign *campaign = entry->campaign;
    const struct stage_run *run =
        campaign_stage_run(campaign, required(entry, entry->json, "run"));
    string_list names = json_copy_list(&campaign->arena, entry->json, "cases");
    entry->spoiled |= !run;
    if (!run)
        return;
    if (json_is_true(json_object_get(entry->json, "whole")))
        VEC_EACH(planned, &campaign->planned)
            (*planned)->settled |= strcmp((*planned)->stage, run->stage) == 0;
    VEC_EACH(name, &names) {
        struct map_entry *slot = planned_entry(campaign, run->stage, *name);
        if (!slot->value) {
            slot->value = ARENA_NEW(&campaign->arena, struct planned_case);
            VEC_PUSH(&campaign->arena, &campaign->planned, slot->value);
        }
        *(struct planned_case *)slot->value =
            (struct planned_case){run->stage, *name, false};
    }
}

static void apply_attempt_start(struct entry *entry)
{
    struct campaign *campaign = entry->campaign;
    struct attempt *attempt = ARENA_NEW(&campaign->arena, struct attempt);
    *attempt = (struct attempt){
        .sequence = entry->sequence,
        .stage_run = campaign_stage_run(campaign, required(entry, entry->json, "run")),
        .name = required(entry, entry->json, "case"),
        .started = required(entry, entry->json, "time"),
        .nodes = json_copy_list(&campaign->arena, entry->json, "nodes")};
    entry->spoiled |= !attempt->stage_run;
    if (entry->spoiled)
        return;
    attempt->commands = json_incref(json_object_get(entry->json, "commands"));
    VEC_PUSH(&campaign->arena, &campaign->attempts, attempt);
    map_entry(&campaign->arena, &campaign->attempts_by_sequence, &entry->sequence,
              sizeof entry->sequence)
        ->value = attempt;
}

static struct output read_output(struct entry *entry, const json_t *json)
{
    struct arena *arena = &entry->campaign->arena;
    struct output output = {
        .file = optional(entry, json, "file"),
        .offset = (uint64_t)json_get_integer(json, "offset", 0),
        .length = (uint64_t)json_get_integer(json, "length", 0),
        .stdout_length = json_get_integer(json, "stdout_length", -1),
        .line = (unsigned)json_get_integer(json, "line", 0),
        .sha256 = optional(entry, json, "sha256"),
        .tool = optional(entry, json, "tool"),
        .node = optional(entry, json, "node"),
        .labels = json_copy_list(arena, json, "labels"),
        .asserted = json_copy_list(arena, json, "asserted"),
        .ending = (enum ending)choice(entry, json, "ending", ending_names),
        .code = (int)json_get_integer(json, "code", 0),
        .cause = optional(entry, json, "cause")};
    entry->spoiled |= output.file && (!path_is_inside(output.file) || !output.sha256 ||
                                      output.length > INPUT_LIMIT_BYTES);
    return output;
}

json_t *output_json(const struct output *output)
{
    json_t *json = json_object();
    json_put_text(json, "node", output->node);
    json_put_text(json, "tool", output->tool);
    json_put_text(json, "ending", ending_names[output->ending]);
    json_put_number(json, "code", output->code);
    json_put_text(json, "cause", output->cause);
    if (output->file) {
        json_put_text(json, "file", output->file);
        json_put_number(json, "offset", (double)output->offset);
        json_put_number(json, "length", (double)output->length);
        json_put_number(json, "line", output->line);
        json_put_text(json, "sha256", output->sha256);
    }
    if (output->labels.count)
        json_object_set_new(json, "labels", json_text_list(&output->labels));
    if (output->asserted.count)
        json_object_set_new(json, "asserted", json_text_list(&output->asserted));
    return json;
}

static struct attempt *open_attempt(struct entry *entry)
{
    int64_t sequence = json_get_integer(entry->json, "attempt", -1);
    struct attempt *attempt =
        map_find(&entry->campaign->attempts_by_sequence, &sequence, sizeof sequence);
    entry->spoiled |= !attempt || attempt->ended;
    return entry->spoiled ? NULL : attempt;
}

static void settle_case(struct campaign *campaign, const struct attempt *attempt)
{
    struct planned_case *planned =
        planned_entry(campaign, attempt->stage_run->stage, attempt->name)->value;
    if (planned && attempt->stage_run->origin != ORIGIN_IMPORTED)
        planned->settled = true;
}

static void apply_piece(struct entry *entry)
{
    const json_t *outputs = json_object_get(entry->json, "outputs");
    struct attempt *attempt = open_attempt(entry);
    struct piece piece = {entry->sequence, attempt,
                          required(entry, entry->json, "time"),
                          read_output(entry, json_array_get(outputs, 0))};
    entry->spoiled |=
        json_array_size(outputs) != 1 || !piece.output.file || !piece.output.tool;
    if (!attempt || entry->spoiled)
        return;
    VEC_PUSH(&entry->campaign->arena, &entry->campaign->pieces, piece);
    /* A stream is never taken again: its reader says whether enough of it is there. */
    if (attempt->piece_count++ == 0)
        settle_case(entry->campaign, attempt);
}

static void apply_attempt_end(struct entry *entry)
{
    struct attempt *attempt = open_attempt(entry);
    if (!attempt)
        return;
    size_t index;
    const json_t *output;
    json_array_foreach(json_object_get(entry->json, "outputs"), index, output)
        VEC_PUSH(&entry->campaign->arena, &attempt->outputs,
                 read_output(entry, output));
    if (entry->spoiled)
        return;
    attempt->ended = required(entry, entry->json, "time");
    settle_case(entry->campaign, attempt);
}

static void follow_note(struct campaign *campaign, const struct note *note)
{
    bool takes_back = note->kind == NOTE_REPAIR || note->kind == NOTE_REJOIN;
    if (takes_back || note->kind == NOTE_LEAVE_OUT)
        VEC_EACH(node, &note->nodes)
            map_put(&campaign->arena, &campaign->left_out, *node,
                    takes_back ? NULL
                               : arena_copy(&campaign->arena, note, sizeof *note));
    if (note->kind == NOTE_REPAIR && note->nodes.count == 0)
        campaign->left_out = (struct map){0};
    /* What the open command has finished is stale, so there is nothing to resume. */
    if (note->kind == NOTE_REPAIR || note->kind == NOTE_BASELINE)
        campaign->open_command = NULL;
    VEC_PUSH(&campaign->arena, &campaign->notes, *note);
}

static void apply_note(struct entry *entry)
{
    const json_t *json = entry->json;
    struct note note = {
        .sequence = entry->sequence,
        .kind = (enum note_kind)choice(entry, json, "kind", note_kind_names),
        .time = required(entry, json, "time"),
        .by = optional(entry, json, "by"),
        .text = required(entry, json, "text"),
        .nodes = json_copy_list(&entry->campaign->arena, json, "nodes"),
        .stage = optional(entry, json, "stage"),
        .id = optional(entry, json, "id"),
        .assignee = optional(entry, json, "assignee"),
        .severity = (enum severity)choice(entry, json, "severity", severity_names),
        .result =
            (enum attested_result)choice(entry, json, "result", attested_result_names),
        .answers = optional(entry, json, "answers"),
        .transport = optional(entry, json, "transport"),
        .attachment = optional(entry, json, "attachment"),
        .attachment_sha256 = optional(entry, json, "attachment_sha256")};
    if (!entry->spoiled)
        follow_note(entry->campaign, &note);
}

json_t *note_json(const struct note *note)
{
    json_t *json = json_object();
    json_put_text(json, "kind", note_kind_names[note->kind]);
    json_put_text(json, "time", note->time);
    json_put_text(json, "id", note->id);
    json_put_text(json, "by", note->by);
    json_put_text(json, "text", note->text);
    if (note->nodes.count)
        json_object_set_new(json, "nodes", json_text_list(&note->nodes));
    json_put_text(json, "stage", note->stage);
    json_put_text(json, "assignee", note->assignee);
    if (note->kind == NOTE_FINDING)
        json_put_text(json, "severity", severity_names[note->severity]);
    if (note->kind == NOTE_ATTESTATION)
        json_put_text(json, "result", attested_result_names[note->result]);
    json_put_text(json, "answers", note->answers);
    json_put_text(json, "transport", note->transport);
    json_put_text(json, "attachment", note->attachment);
    json_put_text(json, "attachment_sha256", note->attachment_sha256);
    return json;
}

static const struct {
    const char *type;
    void (*apply)(struct entry *entry);
} entry_types[] = {
    {"created", apply_created},
    {"contract", apply_contract},
    {"waivers", apply_waivers},
    {"command-start", apply_command_start},
    {"command-end", apply_command_end},
    {"plan", apply_plan},
    {"run-start", apply_run_start},
    {"run-end", apply_run_end},
    {"attempt-start", apply_attempt_start},
    {"piece", apply_piece},
    {"attempt-end", apply_attempt_end},
    {"note", apply_note},
};

int campaign_apply(struct campaign *campaign, const json_t *json, struct error *err)
{
    struct entry entry = {campaign, json, json_get_integer(json, "seq", 0), false};
    const char *type = required(&entry, json, "type"),
               *time = json_get_text(json, "time");
    snprintf(campaign->updated, sizeof campaign->updated, "%s", time ? time : "");
    for (size_t i = 0; i < COUNT_OF(entry_types); i++) {
        if (strcmp(entry_types[i].type, type) != 0)
            continue;
        entry_types[i].apply(&entry);
        return entry.spoiled ? error_set(err, "%s:%lld: this '%s' entry is malformed",
                                         JOURNAL_FILE, (long long)entry.sequence, type)
                             : 0;
    }
    return error_set(err, "%s:%lld: this release knows no entry of type '%s'",
                     JOURNAL_FILE, (long long)entry.sequence, type);
}

struct loading {
    struct campaign *campaign;
    bool too_new;
};

static int visit(void *context, const json_t *entry, struct error *err)
{
    struct loading *loading = context;
    if (!loading->campaign->created) {
        int64_t format = json_get_integer(entry, "format", 0);
        int64_t rules = json_get_integer(entry, "rules", 0);
        loading->too_new = format > EVIDENCE_FORMAT || rules > RULES_VERSION;
        if (loading->too_new || format < 1 || rules < 1)
            return error_set(err,
                             "the folder has format %lld and rules %lld, and this "
                             "release reads 1 to %d and 1 to %d",
                             (long long)format, (long long)rules, EVIDENCE_FORMAT,
                             RULES_VERSION);
    }
    int64_t until = loading->campaign->until;
    return until && json_get_integer(entry, "seq", 0) > until
               ? 0
               : campaign_apply(loading->campaign, entry, err);
}

int campaign_load(struct campaign *campaign, const char *folder, struct error *err)
{
    return campaign_load_until(campaign, folder, 0, err);
}

int campaign_load_until(struct campaign *campaign, const char *folder, int64_t until,
                        struct error *err)
{
    *campaign = (struct campaign){.until = until};
    campaign->name = campaign->folder = arena_strdup(&campaign->arena, folder);
    struct loading loading = {campaign, false};
    if (journal_replay(&campaign->journal, folder, visit, &loading, err) == 0)
        return 0;
    campaign->damage = arena_strdup(&campaign->arena, err->text);
    return loading.too_new ? error_wrap(err, "%s", folder) : 0;
}

bool campaign_borrow(struct campaign *campaign, const struct campaign *written)
{
    if (!journal_is_stored(&written->journal, written->folder))
        return false;
    *campaign = *written;
    campaign->arena = (struct arena){0};
    campaign->journal.pending = (struct buffer){0};
    campaign->is_borrowed = true;
    return true;
}

void campaign_release(struct campaign *campaign)
{
    if (campaign->is_borrowed) {
        arena_release(&campaign->arena);
        return;
    }
    VEC_EACH(run, &campaign->stage_runs)
        json_decref((*run)->details);
    VEC_EACH(attempt, &campaign->attempts)
        json_decref((*attempt)->commands);
    journal_release(&campaign->journal);
    arena_release(&campaign->arena);
}
