/* SPDX-License-Identifier: Apache-2.0 */
#include "evidence/store.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/archive.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "evidence/package.h"

enum { MANIFEST_VERSION = 1 };

struct raw_end {
    uint64_t offset;
    unsigned line;
};

int store_lock(const char *folder, struct error *err)
{
    struct arena scratch = {0};
    int lock = open(path_join(&scratch, folder, LOCK_FILE),
                    O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (lock < 0) {
        error_format(err, "cannot write to %s: %s", folder, strerror(errno));
    } else if (flock(lock, LOCK_EX | LOCK_NB) < 0) {
        if (errno == EWOULDBLOCK)
            error_format(err, "another shakedown is writing to %s", folder);
        else
            error_format(err,
                         "cannot lock %s (%s): use a folder on another file system",
                         folder, strerror(errno));
        close(lock);
        lock = -1;
    }
    arena_release(&scratch);
    return lock;
}

/* At the first write, not on opening: a command that is refused keeps the seal. */
static int unseal(struct store *store, struct error *err)
{
    struct campaign *campaign = &store->campaign;
    if (!store->is_sealed)
        return 0;
    const char *kept = package_unseal(&campaign->arena, campaign->folder, err);
    if (!kept)
        return -1;
    store->is_sealed = false;
    fprintf(
        stderr,
        "shakedown: adding to %s ends its seal, so every party must sign again; the "
        "old seal, report and signatures are kept in %s\n",
        campaign->folder, kept);
    return 0;
}

/* A new folder may hold the contract that it is about to freeze, and nothing else. */
static int require_empty(const char *folder, struct arena *scratch, struct error *err)
{
    string_list names = {0};
    if (path_exists(folder) && folder_list(scratch, folder, &names, err) < 0)
        return -1;
    VEC_EACH(name, &names)
        if (**name != '.' && !text_starts(*name, JOURNAL_HEAD_FILE) &&
            strcmp(*name, CONTRACT_FILE) != 0 && strcmp(*name, "lost+found") != 0)
            return error_set(err,
                             "%s is not an evidence folder, and is not empty (it holds "
                             "%s): choose a new folder",
                             folder, *name);
    return folder_make(folder, err);
}

static int open_folder(struct store *store, const char *folder, bool create,
                       struct arena *scratch, struct error *err)
{
    if (archive_recognise(folder))
        return error_set(err, "%s is an archive: unpack it, to add to it", folder);
    if (!campaign_is_folder(folder) && !create)
        return error_set(
            err, "%s is not an evidence folder: `run` and `import` make one", folder);
    if (!campaign_is_folder(folder) && require_empty(folder, scratch, err) < 0)
        return -1;
    if ((store->lock = store_lock(folder, err)) < 0)
        return -1;
    store->is_sealed = package_is_sealed(folder);
    struct journal empty;
    if (!campaign_is_folder(folder) && journal_create(&empty, folder, err) < 0)
        return -1;
    if (campaign_load(&store->campaign, folder, err) < 0)
        return -1;
    if (store->campaign.damage)
        return error_set(err, "%s is damaged, so nothing can be added: %s", folder,
                         store->campaign.damage);
    return 0;
}

int store_open(struct store *store, const char *folder, bool create, bool simulated,
               struct error *err)
{
    *store = (struct store){.lock = -1};
    struct arena scratch = {0};
    int result = open_folder(store, folder, create, &scratch, err);
    arena_release(&scratch);
    if (result < 0 || store->campaign.created)
        return result;
    return store_add(store, "created",
                     json_pack("{si si ss sb}", "format", EVIDENCE_FORMAT, "rules",
                               RULES_VERSION, "shakedown", SHAKEDOWN_VERSION,
                               "simulated", simulated),
                     err);
}

void store_show_controller(struct store *store)
{
    if (store->folder_handle)
        return;
    store->folder_handle = opendir(store->campaign.folder);
    if (store->folder_handle)
        flock(dirfd(store->folder_handle), LOCK_SH | LOCK_NB);
}

void store_close(struct store *store)
{
    if (store->folder_handle)
        closedir(store->folder_handle);
    store->folder_handle = NULL;
    if (store->lock >= 0)
        close(store->lock);
    store->lock = -1;
    campaign_release(&store->campaign);
}

int store_add(struct store *store, const char *type, json_t *fields, struct error *err)
{
    json_t *entry = journal_add(&store->campaign.journal, type, fields);
    int result = campaign_apply(&store->campaign, entry, err);
    json_decref(entry);
    return result;
}

int store_commit(struct store *store, struct error *err)
{
    if (store->campaign.journal.pending.length && unseal(store, err) < 0)
        return -1;
    /* Raw output must be safe before the journal names it. */
    if (files_sync(&store->unsynced, err) < 0)
        return -1;
    store->unsynced.count = 0;
    return journal_commit(&store->campaign.journal, store->campaign.folder, err);
}

int store_put_input(struct store *store, const void *data, size_t length,
                    struct digest *digest, struct error *err)
{
    *digest = digest_of(data, length);
    const char *folder = campaign_path(&store->campaign, INPUTS_FOLDER);
    if (unseal(store, err) < 0 || folder_make(folder, err) < 0)
        return -1;
    return file_write(path_join(&store->campaign.arena, folder, digest->hex), data,
                      length, err);
}

static const char *raw_folder(struct store *store, const struct stage_run *run)
{
    return arena_printf(&store->campaign.arena, "%s/%s/raw", store->campaign.folder,
                        run->path);
}

struct stage_run *store_begin_run(struct store *store, const char *stage,
                                  enum origin origin, bool is_reference,
                                  json_t *details, struct error *err)
{
    struct campaign *campaign = &store->campaign;
    struct time_text now = clock_format_compact(clock_now_us());
    const char *path = arena_printf(&campaign->arena, "%s/%s", stage, now.text);
    for (int n = 2; campaign_stage_run(campaign, path) ||
                    path_exists(campaign_path(campaign, path));
         n++)
        path = arena_printf(&campaign->arena, "%s/%s-%d", stage, now.text, n);
    json_t *fields =
        json_pack("{ss ss ss sb so}", "run", path, "stage", stage, "origin",
                  origin_names[origin], "reference", is_reference, "details", details);
    if (store_add(store, "run-start", fields, err) < 0 || store_commit(store, err) < 0)
        return NULL;
    struct stage_run *run = *VEC_LAST(&campaign->stage_runs);
    return folder_make(raw_folder(store, run), err) < 0 ? NULL : run;
}

struct attempt *store_begin_attempt(struct store *store, struct stage_run *run,
                                    const char *name, const string_list *nodes,
                                    json_t *commands, struct error *err)
{
    json_t *fields =
        json_pack("{ss so so so*}", "run", run->path, "case", json_text(name), "nodes",
                  json_text_list(nodes), "commands", commands);
    if (store_add(store, "attempt-start", fields, err) < 0)
        return NULL;
    return *VEC_LAST(&store->campaign.attempts);
}

const char *store_log_name(struct arena *arena, const char *node)
{
    return arena_printf(arena, "%s.log", node);
}

static const char *raw_file(struct arena *arena, const struct stage_run *run,
                            const char *name)
{
    return arena_printf(arena, "%s/raw/%s", run->path, path_escape(arena, name));
}

static void keep_last(struct campaign *campaign, struct map *last_outputs,
                      const struct output *output)
{
    const struct output *last =
        output->file ? map_get(last_outputs, output->file) : NULL;
    if (output->file && (!last || last->offset < output->offset))
        map_put(&campaign->arena, last_outputs, output->file, output);
}

static int trim_log(struct campaign *campaign, const struct map *last_outputs,
                    const char *file, struct error *err)
{
    const struct output *last = map_get(last_outputs, file);
    const char *path = campaign_path(campaign, file);
    uint64_t length = last ? last->offset + last->length : 0;
    struct stat info;
    if (stat(path, &info) < 0 || (last && (uint64_t)info.st_size <= length))
        return 0;
    if ((last ? truncate(path, (off_t)length) : unlink(path)) < 0)
        return error_set(err, "cannot write %s: %s", path, strerror(errno));
    return 0;
}

int store_trim_logs(struct store *store, const struct stage_run *run, struct error *err)
{
    struct campaign *campaign = &store->campaign;
    struct arena *arena = &campaign->arena;
    struct map last_outputs = {0};
    const struct piece *piece = campaign_last_piece(campaign, run);
    if (piece)
        keep_last(campaign, &last_outputs, &piece->output);
    VEC_EACH(attempt, &campaign->attempts)
        if ((*attempt)->stage_run == run)
            VEC_EACH(output, &(*attempt)->outputs)
                keep_last(campaign, &last_outputs, output);
    VEC_EACH(attempt, &campaign->attempts) {
        if ((*attempt)->stage_run != run || (*attempt)->ended)
            continue;
        string_list names = {0};
        VEC_PUSH(arena, &names, STREAM_FILE);
        VEC_EACH(node, &(*attempt)->nodes)
            VEC_PUSH(arena, &names, store_log_name(arena, *node));
        VEC_EACH(name, &names)
            if (trim_log(campaign, &last_outputs, raw_file(arena, run, *name), err) < 0)
                return -1;
    }
    return 0;
}

int store_put_output(struct store *store, const struct stage_run *run, const char *name,
                     const struct buffer *bytes, struct output *output,
                     struct error *err)
{
    struct arena *arena = &store->campaign.arena;
    const char *file = raw_file(arena, run, name);
    struct raw_end *end = map_get(&store->raw_ends, file);
    if (!end) {
        end = ARENA_NEW(arena, struct raw_end);
        map_put(arena, &store->raw_ends, file, end);
    }
    const char *path = campaign_path(&store->campaign, file);
    if (file_put_at(path, end->offset, bytes->data, bytes->length, err) < 0)
        return -1;
    if (!store->unsynced.count || !text_equal(*VEC_LAST(&store->unsynced), path))
        VEC_PUSH(arena, &store->unsynced, path);
    output->file = file;
    output->offset = end->offset;
    output->line = end->line;
    output->length = bytes->length;
    output->sha256 = arena_strdup(arena, digest_of(bytes->data, bytes->length).hex);
    end->offset += bytes->length;
    end->line += buffer_lines(bytes);
    return 0;
}

int store_put_piece(struct store *store, const struct attempt *attempt,
                    const struct buffer *bytes, struct output *output,
                    struct error *err)
{
    if (store_put_output(store, attempt->stage_run, STREAM_FILE, bytes, output, err) <
        0)
        return -1;
    return store_add(store, "piece",
                     json_pack("{sI s[o]}", "attempt", (json_int_t)attempt->sequence,
                               "outputs", output_json(output)),
                     err);
}

int store_end_attempt(struct store *store, const struct attempt *attempt,
                      json_t *outputs, struct error *err)
{
    return store_add(store, "attempt-end",
                     json_pack("{sI so}", "attempt", (json_int_t)attempt->sequence,
                               "outputs", outputs),
                     err);
}

static json_t *attempt_json(const struct attempt *attempt)
{
    json_t *json = json_object(), *outputs = json_array();
    json_put_text(json, "case", attempt->name);
    json_put_text(json, "started", attempt->started);
    json_put_text(json, "ended", attempt->ended);
    if (attempt->commands)
        json_object_set(json, "commands", attempt->commands);
    VEC_EACH(output, &attempt->outputs)
        json_array_append_new(outputs, output_json(output));
    json_object_set_new(json, "outputs", outputs);
    if (attempt->piece_count)
        json_put_number(json, "pieces", (double)attempt->piece_count);
    return json;
}

static json_t *manifest_json(const struct campaign *campaign,
                             const struct stage_run *run, json_t *more)
{
    json_t *json =
        json_pack("{si ss ss ss ss ss}", "version", MANIFEST_VERSION, "id", run->path,
                  "stage", run->stage, "origin", origin_names[run->origin], "started",
                  run->started, "ended", clock_format(clock_now_us()).text);
    if (campaign->contracts.count)
        json_put_text(json, "contract_sha256", VEC_LAST(&campaign->contracts)->sha256);
    json_object_update(json, run->details);
    json_object_update(json, more);
    json_t *attempts = json_array();
    VEC_EACH(attempt, &campaign->attempts)
        if ((*attempt)->stage_run == run)
            json_array_append_new(attempts, attempt_json(*attempt));
    json_object_set_new(json, "attempts", attempts);
    return json;
}

int store_end_run(struct store *store, struct stage_run *run, json_t *more,
                  bool abandoned, struct error *err)
{
    struct campaign *campaign = &store->campaign;
    json_t *manifest = manifest_json(campaign, run, more);
    struct buffer text = {0};
    json_add_indented(&text, manifest);
    buffer_putc(&text, '\n');
    json_decref(manifest);
    json_decref(more);
    const char *path =
        path_join(&campaign->arena, campaign_path(campaign, run->path), MANIFEST_FILE);
    struct digest digest = digest_of(text.data, text.length);
    bool written = folder_make(raw_folder(store, run), err) == 0 &&
                   file_write(path, text.data, text.length, err) == 0;
    buffer_release(&text);
    if (!written || store_add(store, "run-end",
                              json_pack("{ss ss sb}", "run", run->path, "manifest",
                                        digest.hex, "abandoned", abandoned),
                              err) < 0)
        return -1;
    return store_commit(store, err);
}
