/* SPDX-License-Identifier: Apache-2.0 */
#include "runner/import.h"

#include <string.h>
#include <unistd.h>

#include "base/decode.h"
#include "base/files.h"
#include "base/secrets.h"
#include "base/text.h"
#include "evidence/catalogue.h"
#include "runner/manifest.h"
#include "tools/tool.h"

/* What a verdict could draw from a file, as one hash. */
static void sum_labels(uint64_t *sum, const struct labels *labels)
{
    VEC_EACH(label, labels) {
        const struct label_info *info = label_find(label->key);
        if (info && (info->role != ROLE_DETAIL || (info->flags & LABEL_PROVEN)))
            *sum = hash_text(hash_text(*sum, label->key), label->value);
    }
}

static void sum_record(void *context, const struct run *run,
                       const struct record *record)
{
    uint64_t *sum = context;
    (void)run;
    *sum = hash_bytes(hash_text(*sum, record->metric), &record->number,
                      sizeof record->number);
    sum_labels(sum, record->labels);
}

static void sum_run(void *context, const struct run *run)
{
    uint64_t *sum = context;
    *sum = hash_text(*sum, run_status_names[run->status]);
    sum_labels(sum, run->facts);
}

static int count_runs(struct pool *pool, const struct loose_file *file,
                      const struct buffer *bytes, uint64_t *sum, struct error *err)
{
    struct sink sink = {sum_record, sum_run, sum};
    struct source source = {.file = loose_name(file),
                            .origin = ORIGIN_IMPORTED,
                            .asserted = file->asserted};
    struct buffer text = {0};
    buffer_add(&text, bytes->data, bytes->length);
    int runs = decode_text(&text, INPUT_LIMIT_BYTES, err) < 0
                   ? error_wrap(err, "%s", source.file)
                   : tools_read(pool, &source, buffer_text(&text), &sink, err);
    buffer_release(&text);
    return runs;
}

static int prepare_file(struct pool *pool, struct import_file *file, struct error *err)
{
    uint64_t before = 0, after = 0;
    if (file_read(file->file.path, INPUT_LIMIT_BYTES, &file->bytes, err) < 0 ||
        (file->runs = count_runs(pool, &file->file, &file->bytes, &before, err)) < 0)
        return -1;
    file->masked = file->runs && tools_redact(&file->bytes, environ);
    if (!file->masked ||
        (count_runs(pool, &file->file, &file->bytes, &after, err) == file->runs &&
         after == before))
        return 0;
    return error_set(
        err,
        "%s: masking its secrets would change its results. Take them out of the "
        "file, or unset the secret variable whose value it holds",
        loose_name(&file->file));
}

int import_prepare(struct import_batch *batch, const string_list *paths,
                   const struct labelling *labelling, struct error *err)
{
    *batch = (struct import_batch){0};
    loose_list found = {0};
    if (loose_find(&batch->pool, paths, labelling, &found, err) < 0)
        return -1;
    VEC_EACH(loose, &found) {
        struct import_file file = {.file = *loose};
        int result = prepare_file(&batch->pool, &file, err);
        if (result < 0 || file.runs == 0)
            buffer_release(&file.bytes);
        if (result < 0)
            return -1;
        if (file.runs)
            VEC_PUSH(&batch->pool.arena, &batch->files, file);
        else
            VEC_PUSH(&batch->pool.arena, &batch->unrecognised, loose_name(loose));
    }
    if (batch->files.count == 0)
        return error_set(
            err, "no file was recognised; `shakedown parse --help` lists the formats");
    return 0;
}

/* A folder's metrics.csv repeats its runs: imported, they would count twice, or pass
 * for a rerun. */
static int refuse_own_tables(struct campaign *campaign,
                             const struct import_batch *batch, struct error *err)
{
    struct buffer table = {0};
    const struct import_file *own = NULL;
    VEC_EACH(run, &campaign->stage_runs) {
        const char *name = path_join(&campaign->arena, (*run)->path, "metrics.csv");
        if (file_read(campaign_path(campaign, name), INPUT_LIMIT_BYTES, &table, err) <
            0)
            continue;
        VEC_EACH(file, &batch->files)
            if (file->bytes.length == table.length &&
                !memcmp(file->bytes.data, table.data, table.length))
                own = file;
    }
    buffer_release(&table);
    return own ? error_set(
                     err,
                     "%s is this folder's own table of results, and no new evidence",
                     loose_name(&own->file))
               : 0;
}

static const char *stored_name(struct arena *arena, const struct import_file *file)
{
    return secrets_masked(arena, loose_name(&file->file), environ);
}

static int store_file(struct store *store, struct stage_run *run,
                      const struct import_file *file, size_t number, struct error *err)
{
    struct arena *arena = &store->campaign.arena;
    struct output output = {0};
    VEC_EACH(label, file->file.asserted)
        VEC_PUSH(arena, &output.asserted,
                 arena_printf(
                     arena, "%s=%s", label->key,
                     secrets_masked_value(arena, label->key, label->value, environ)));
    char *name =
        arena_printf(arena, "%zu-%s", number,
                     path_name(secrets_masked(arena, file->file.path, environ)));
    if (file->masked && text_ends(name, ".gz")) /* a masked copy is plain text */
        name[strlen(name) - strlen(".gz")] = '\0';
    const struct attempt *attempt = store_begin_attempt(
        store, run, stored_name(arena, file), &(string_list){0}, NULL, err);
    if (!attempt || store_put_output(store, run, name, &file->bytes, &output, err) < 0)
        return -1;
    return store_end_attempt(store, attempt, json_pack("[o]", output_json(&output)),
                             err);
}

struct stage_run *import_store(struct ledger *ledger, const struct import_batch *batch,
                               const char *stage, bool is_reference,
                               const string_list *command, struct error *err)
{
    struct arena *arena = &ledger->store.campaign.arena;
    if (refuse_own_tables(&ledger->store.campaign, batch, err) < 0 ||
        manifest_close_leftovers(ledger, err) < 0)
        return NULL;
    json_t *details = manifest_context(command), *masked = json_array();
    /* The importer's environment says nothing of the runs in these files. */
    json_object_del(details, "environment");
    json_object_del(details, "allocation");
    VEC_EACH(file, &batch->files)
        if (file->masked)
            json_array_append_new(masked, json_text(stored_name(arena, file)));
    json_object_set_new(details, "masked", masked);
    string_list unrecognised = {0};
    VEC_EACH(path, &batch->unrecognised)
        VEC_PUSH(arena, &unrecognised, secrets_masked(arena, *path, environ));
    json_object_set_new(details, "unrecognised", json_text_list(&unrecognised));
    struct stage_run *run = store_begin_run(&ledger->store, stage, ORIGIN_IMPORTED,
                                            is_reference, details, err);
    size_t number = 0;
    VEC_EACH(file, &batch->files)
        if (!run || store_file(&ledger->store, run, file, ++number, err) < 0)
            return NULL;
    return run && manifest_finish_run(ledger, run, err) == 0 ? run : NULL;
}

void import_release(struct import_batch *batch)
{
    VEC_EACH(file, &batch->files)
        buffer_release(&file->bytes);
    pool_release(&batch->pool);
}
