/* SPDX-License-Identifier: Apache-2.0 */
#include "export/copy.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/decode.h"
#include "base/files.h"
#include "base/text.h"
#include "evidence/store.h"
#include "export/fields.h"
#include "export/gather.h"

struct copying {
    struct campaign *from;
    const struct copy_request *request;
    struct scrubber *scrubber;
    struct store
        store; /* nobody else knows the folder, so it is not opened or locked */
    struct arena *arena;
    struct map inputs;    /* old hash -> new */
    struct map sequences; /* of an attempt: old -> struct begun */
    struct map runs;      /* the paths of those that an extract has */
    json_t *attempts;     /* for each run's manifest */
    const char *contract_sha256;
    string_list *omitted;
    size_t pieces_seen;
};

struct begun {
    int64_t sequence;
    json_t *listed; /* in `attempts` */
};

static void add_entry(struct copying *copying, json_t *fields)
{
    json_t *time = json_incref(json_object_get(fields, "time")),
           *type = json_incref(json_object_get(fields, "type"));
    json_decref(journal_add_at(&copying->store.campaign.journal,
                               json_string_value(time), json_string_value(type),
                               fields));
    json_decref(time);
    json_decref(type);
}

static bool is_kept(const struct copying *copying, int64_t sequence)
{
    return !copying->request->extract ||
           map_find(copying->request->kept, &sequence, sizeof sequence);
}

static int scrub_bytes(struct copying *copying, struct buffer *bytes,
                       enum text_kind kind, struct buffer *out, struct error *err)
{
    if (!copying->scrubber)
        buffer_add(out, buffer_text(bytes), bytes->length);
    else if (decode_text(bytes, INPUT_LIMIT_BYTES, err) < 0)
        return -1;
    else
        scrub_replace(copying->scrubber, buffer_text(bytes), kind, out);
    return 0;
}

/* Store the input that a member names, and name the new one. Returns 1 for an
 * attachment that cannot be scrubbed. */
static int copy_input(struct copying *copying, json_t *object, const char *key,
                      struct error *err)
{
    const char *old = json_get_text(object, key),
               *made = map_get(&copying->inputs, old);
    bool is_attachment = text_starts(key, "attachment");
    struct buffer bytes = {0}, out = {0};
    struct digest digest;
    int result = made ? 0 : campaign_read_input(copying->from, old, &bytes, err);
    if (!made && result == 0 && is_attachment && copying->scrubber &&
        !attachment_decode(&bytes))
        result = 1;
    if (!made && result == 0 &&
        (result = scrub_bytes(copying, &bytes, is_attachment ? TEXT_LOG : TEXT_PROSE,
                              &out, err)) == 0 &&
        (result = store_put_input(&copying->store, buffer_text(&out), out.length,
                                  &digest, err)) == 0) {
        made = arena_strdup(copying->arena, digest.hex);
        map_put(copying->arena, &copying->inputs, old, made);
    }
    json_put_text(object, key, made);
    buffer_release(&bytes);
    buffer_release(&out);
    return result;
}

static int copy_created(struct copying *copying, json_t *entry, struct error *err)
{
    const struct copy_request *request = copying->request;
    (void)err;
    json_object_set_new(entry, "original",
                        json_pack("{ss ss}", "sha256", request->original.digest.hex,
                                  "of", request->original.of));
    json_put_text(entry, "extract", request->extract);
    if (copying->scrubber)
        json_put_bool(entry, "public", true);
    return 1;
}

static int copy_contract(struct copying *copying, json_t *entry, struct error *err)
{
    size_t index;
    json_t *profile;
    json_array_foreach(json_object_get(entry, "profiles"), index, profile)
        if (copy_input(copying, profile, "sha256", err) < 0)
            return -1;
    if (copy_input(copying, entry, "sha256", err) < 0)
        return -1;
    copying->contract_sha256 = json_copy_text(copying->arena, entry, "sha256");
    return 1;
}

static int copy_waivers(struct copying *copying, json_t *entry, struct error *err)
{
    return copy_input(copying, entry, "sha256", err) < 0 ? -1 : 1;
}

static int copy_note(struct copying *copying, json_t *entry, struct error *err)
{
    if (!is_kept(copying, json_get_integer(entry, "seq", 0)))
        return 0;
    const char *sha256 = json_copy_text(copying->arena, entry, "attachment_sha256"),
               *name = json_copy_text(&copying->from->arena, entry, "attachment");
    int result = sha256 ? copy_input(copying, entry, "attachment_sha256", err) : 0;
    if (result == 1) {
        name = name ? name : "a file";
        json_put_text(entry, "text",
                      arena_printf(copying->arena,
                                   "%s [%s is left out of this export, since it is not "
                                   "plain text; its SHA-256 is %s]",
                                   json_get_text(entry, "text"), name, sha256));
        json_put_text(entry, "omitted_sha256", sha256);
        json_object_del(entry, "attachment_sha256");
        VEC_PUSH(&copying->from->arena, copying->omitted, name);
    }
    return result < 0 ? -1 : 1;
}

static int copy_plan(struct copying *copying, json_t *entry, struct error *err)
{
    (void)entry, (void)err;
    return !copying->request->extract;
}

static int copy_run_start(struct copying *copying, json_t *entry, struct error *err)
{
    const char *path = json_get_text(entry, "run");
    if (copying->request->extract && !map_get(&copying->runs, path))
        return 0;
    json_object_set_new(copying->attempts, path, json_array());
    return folder_make(arena_printf(copying->arena, "%s/%s/raw",
                                    copying->store.campaign.folder, path),
                       err) < 0
               ? -1
               : 1;
}

static int copy_attempt_start(struct copying *copying, json_t *entry, struct error *err)
{
    int64_t sequence = json_get_integer(entry, "seq", 0);
    const struct attempt *attempt =
        map_find(&copying->from->attempts_by_sequence, &sequence, sizeof sequence);
    (void)err;
    if (!attempt || !is_kept(copying, sequence))
        return 0;
    if (copying->scrubber && attempt->stage_run->origin == ORIGIN_IMPORTED)
        json_put_text(
            entry, "case",
            scrub_copy(copying->scrubber, copying->arena, attempt->name, TEXT_NAMES));
    struct begun *begun = ARENA_NEW(copying->arena, struct begun);
    *begun = (struct begun){copying->store.campaign.journal.sequence + 1,
                            json_pack("{sO sO sO* s[]}", "case",
                                      json_object_get(entry, "case"), "started",
                                      json_object_get(entry, "time"), "commands",
                                      json_object_get(entry, "commands"), "outputs")};
    json_array_append_new(json_object_get(copying->attempts, attempt->stage_run->path),
                          begun->listed);
    map_entry(copying->arena, &copying->sequences, &sequence, sizeof sequence)->value =
        begun;
    return 1;
}

static const char *raw_name(struct copying *copying, const struct output *output,
                            const json_t *json)
{
    if (text_equal(path_name(output->file), STREAM_FILE) && !output->node)
        return STREAM_FILE;
    if (output->node)
        return store_log_name(copying->arena, json_get_text(json, "node"));
    char *name = arena_strdup(copying->arena, path_name(output->file)), *to = name;
    for (const char *at = name; *at; at++) {
        bool is_escape = *at == '%' && at[1] && at[2];
        *to++ = (char)(is_escape ? strtol((char[]){at[1], at[2], 0}, NULL, 16) : *at);
        at += is_escape ? 2 : 0;
    }
    *to = '\0';
    if (!copying->scrubber)
        return name;
    if (text_ends(name, ".gz"))
        to[-3] = '\0';
    int number = (int)strspn(name, "0123456789");
    return arena_printf(
        copying->arena, "%.*s%s", number, name,
        scrub_copy(copying->scrubber, copying->arena, name + number, TEXT_NAMES));
}

/* Standard output and error are scrubbed apart, to find their new lengths. */
static int scrub_streams(struct copying *copying, struct buffer *bytes, json_t *json,
                         struct buffer *out, struct error *err)
{
    static const char *const keys[] = {"stdout_length", "stderr_length", NULL};
    struct buffer part = {0};
    size_t at = 0;
    int result = 0;
    for (size_t i = 0; i < COUNT_OF(keys) && result == 0; i++) {
        if (keys[i] && !json_object_get(json, keys[i]))
            continue;
        size_t rest = bytes->length - at, before = out->length,
               length = keys[i] ? (size_t)json_get_integer(json, keys[i], 0) : rest;
        length = length < rest ? length : rest;
        buffer_cut(&part, 0);
        buffer_add(&part, buffer_text(bytes) + at, length);
        result = scrub_bytes(copying, &part, TEXT_LOG, out, err);
        at += length;
        if (keys[i])
            json_put_number(json, keys[i], (double)(out->length - before));
        if (length && at < bytes->length && bytes->data[at - 1] != '\n' &&
            bytes->data[at] == '\n')
            buffer_putc(out, bytes->data[at++]);
    }
    buffer_release(&part);
    return result;
}

static int copy_output(struct copying *copying, const struct attempt *attempt,
                       const struct output *output, json_t *json, struct error *err)
{
    struct buffer bytes = {0}, out = {0};
    struct output made = {0};
    buffer_text(&out);
    bool is_copied =
        campaign_read_output(copying->from, output, &bytes, err) == 0 &&
        scrub_streams(copying, &bytes, json, &out, err) == 0 &&
        store_put_output(&copying->store, attempt->stage_run,
                         raw_name(copying, output, json), &out, &made, err) == 0;
    json_put_text(json, "file", made.file);
    json_put_number(json, "offset", (double)made.offset);
    json_put_number(json, "length", (double)made.length);
    json_put_number(json, "line", made.line);
    json_put_text(json, "sha256", made.sha256);
    buffer_release(&bytes);
    buffer_release(&out);
    return is_copied ? 0 : -1;
}

static int copy_piece(struct copying *copying, json_t *entry, struct error *err)
{
    if (copying->pieces_seen == copying->from->pieces.count)
        return 0; /* it was added during the export, which is noticed at the end */
    const struct piece *piece = &copying->from->pieces.items[copying->pieces_seen++];
    const struct begun *begun = map_find(&copying->sequences, &piece->attempt->sequence,
                                         sizeof piece->attempt->sequence);
    if (!begun)
        return 0;
    json_put_number(entry, "attempt", (double)begun->sequence);
    json_put_number(begun->listed, "pieces", (double)piece->attempt->piece_count);
    return copy_output(copying, piece->attempt, &piece->output,
                       json_array_get(json_object_get(entry, "outputs"), 0), err) < 0
               ? -1
               : 1;
}

static int copy_attempt_end(struct copying *copying, json_t *entry, struct error *err)
{
    int64_t sequence = json_get_integer(entry, "attempt", 0);
    const struct attempt *attempt =
        map_find(&copying->from->attempts_by_sequence, &sequence, sizeof sequence);
    const struct begun *begun =
        map_find(&copying->sequences, &sequence, sizeof sequence);
    json_t *outputs = json_object_get(entry, "outputs");
    if (!begun)
        return 0;
    for (size_t i = 0; i < attempt->outputs.count; i++)
        if (attempt->outputs.items[i].file &&
            copy_output(copying, attempt, &attempt->outputs.items[i],
                        json_array_get(outputs, i), err) < 0)
            return -1;
    json_put_number(entry, "attempt", (double)begun->sequence);
    json_object_set(begun->listed, "ended", json_object_get(entry, "time"));
    json_object_set(begun->listed, "outputs", outputs);
    return 1;
}

static int copy_run_end(struct copying *copying, json_t *entry, struct error *err)
{
    const char *run = json_get_text(entry, "run"),
               *name = path_join(copying->arena, run, MANIFEST_FILE);
    json_t *attempts = json_object_get(copying->attempts, run);
    if (!attempts)
        return 0;
    json_t *old = json_load_file(campaign_path(copying->from, name), 0, NULL);
    if (!json_is_object(old)) {
        json_decref(old);
        return error_set(err, "%s is no manifest", name);
    }
    json_object_del(old, "attempts");
    json_t *manifest = fields_copy(copying->scrubber, old);
    json_decref(old);
    json_put_text(manifest, "id", run);
    json_put_text(manifest, "contract_sha256", copying->contract_sha256);
    json_object_set(manifest, "attempts", attempts);
    struct buffer text = {0};
    json_add_indented(&text, manifest);
    buffer_putc(&text, '\n');
    json_decref(manifest);
    json_object_del(copying->attempts, run);
    json_put_text(entry, "manifest", digest_of(text.data, text.length).hex);
    int result = file_put_at(campaign_path(&copying->store.campaign, name), 0,
                             text.data, text.length, err);
    buffer_release(&text);
    return result < 0 ? -1 : 1;
}

/* Each returns 1 to keep the entry. Those of commands are not kept: their key is an
 * unsalted hash of the nodes' names, and serves only to resume. */
static const struct {
    const char *type;
    int (*copy)(struct copying *copying, json_t *entry, struct error *err);
} copiers[] = {
    {"created", copy_created},
    {"contract", copy_contract},
    {"waivers", copy_waivers},
    {"note", copy_note},
    {"plan", copy_plan},
    {"run-start", copy_run_start},
    {"attempt-start", copy_attempt_start},
    {"piece", copy_piece},
    {"attempt-end", copy_attempt_end},
    {"run-end", copy_run_end},
};

static int copy_entry(void *context, const json_t *original, struct error *err)
{
    struct copying *copying = context;
    const char *type = json_get_text(original, "type");
    if (text_starts(type, "command-"))
        return 0;
    for (size_t i = 0; i < COUNT_OF(copiers); i++) {
        if (!text_equal(copiers[i].type, type))
            continue;
        json_t *entry = fields_copy(copying->scrubber, original);
        int result = copiers[i].copy(copying, entry, err);
        if (result > 0)
            add_entry(copying, entry);
        else
            json_decref(entry);
        return result < 0 ? -1 : 0;
    }
    return error_set(err, "an entry of type '%s' cannot be exported", type);
}

static void add_closing_note(struct copying *copying)
{
    const struct copy_request *request = copying->request;
    const char *what = request->extract
                           ? "This is an extract, with only what bears on one finding"
                           : "This is a public export, with aliases for hosts, "
                             "addresses, serial numbers and users";
    struct note note = {
        .kind = NOTE_COMMENT,
        .by = "shakedown",
        .text = arena_printf(copying->arena, "%s. The original's %s has the digest %s",
                             what, request->original.of, request->original.digest.hex)};
    json_decref(
        journal_add(&copying->store.campaign.journal, "note", note_json(&note)));
}

static int finish(struct copying *copying, struct error *err)
{
    struct campaign *made = &copying->store.campaign;
    struct buffer contract = {0};
    add_closing_note(copying);
    bool is_done =
        campaign_read_input(made, copying->contract_sha256, &contract, err) == 0 &&
        file_write(campaign_path(made, CONTRACT_FILE), contract.data, contract.length,
                   err) == 0 &&
        journal_commit(&made->journal, made->folder, err) == 0;
    buffer_release(&contract);
    return is_done ? 0 : -1;
}

int copy_campaign(struct campaign *from, const char *folder,
                  const struct copy_request *request, string_list *omitted,
                  struct error *err)
{
    struct copying copying = {from,
                              request,
                              request->scrubber,
                              .store = {.lock = -1},
                              .attempts = json_object(),
                              .omitted = omitted};
    struct journal read = {0};
    copying.arena = &copying.store.campaign.arena;
    copying.store.campaign.folder = folder;
    VEC_EACH(attempt, &from->attempts)
        if (is_kept(&copying, (*attempt)->sequence))
            map_put(copying.arena, &copying.runs, (*attempt)->stage_run->path,
                    *attempt);
    bool is_done = folder_make(folder, err) == 0 &&
                   journal_replay(&read, from->folder, copy_entry, &copying, err) == 0;
    if (is_done && read.sequence != from->journal.sequence) {
        error_format(err, "something was added to it during the export");
        is_done = false;
    }
    is_done = is_done && finish(&copying, err) == 0;
    journal_release(&read);
    json_decref(copying.attempts);
    store_close(&copying.store);
    return is_done ? 0 : -1;
}
