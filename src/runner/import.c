/* SPDX-License-Identifier: Apache-2.0 */
#include "runner/import.h"

#include <unistd.h>

#include "base/decode.h"
#include "base/files.h"
#include "runner/manifest.h"
#include "tools/tool.h"

static void ignore_record(void *context, const struct run *run,
                          const struct record *record)
{
    (void)context, (void)run, (void)record;
}

static void ignore_run(void *context, const struct run *run)
{
    (void)context, (void)run;
}

static int prepare_file(struct pool *pool, struct import_file *file, struct error *err)
{
    static const struct sink nowhere = {ignore_record, ignore_run, NULL};
    struct source source = {.file = loose_name(&file->file),
                            .origin = ORIGIN_IMPORTED,
                            .asserted = file->file.asserted};
    struct buffer text = {0};
    if (file_read(file->file.path, INPUT_LIMIT_BYTES, &file->bytes, err) < 0)
        return -1;
    file->masked = tools_redact(&file->bytes, environ);
    buffer_add(&text, file->bytes.data, file->bytes.length);
    file->runs = decode_text(&text, INPUT_LIMIT_BYTES, err) < 0
                     ? error_wrap(err, "%s", source.file)
                     : tools_read(pool, &source, buffer_text(&text), &nowhere, err);
    buffer_release(&text);
    return file->runs < 0 ? -1 : 0;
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

static int store_file(struct store *store, struct stage_run *run,
                      const struct import_file *file, size_t number, struct error *err)
{
    struct arena *arena = &store->campaign.arena;
    struct output output = {.asserted = labels_to_list(arena, file->file.asserted)};
    const char *name =
        arena_printf(arena, "%zu-%s", number, path_name(file->file.path));
    const struct attempt *attempt = store_begin_attempt(
        store, run, loose_name(&file->file), &(string_list){0}, NULL, err);
    if (!attempt || store_put_output(store, run, name, &file->bytes, &output, err) < 0)
        return -1;
    return store_end_attempt(store, attempt, json_pack("[o]", output_json(&output)),
                             err);
}

struct stage_run *import_store(struct ledger *ledger, const struct import_batch *batch,
                               const char *stage, bool is_reference,
                               const string_list *command, struct error *err)
{
    if (manifest_close_leftovers(ledger, err) < 0)
        return NULL;
    json_t *details = manifest_context(command), *masked = json_array();
    /* The importer's environment says nothing of the runs in these files. */
    json_object_del(details, "environment");
    json_object_del(details, "allocation");
    VEC_EACH(file, &batch->files)
        if (file->masked)
            json_array_append_new(masked, json_text(loose_name(&file->file)));
    json_object_set_new(details, "masked", masked);
    json_object_set_new(details, "unrecognised", json_text_list(&batch->unrecognised));
    struct stage_run *run = store_begin_run(&ledger->store, stage, ORIGIN_IMPORTED,
                                            is_reference, details, err);
    for (size_t i = 0; run && i < batch->files.count; i++)
        if (store_file(&ledger->store, run, &batch->files.items[i], i + 1, err) < 0)
            return NULL;
    return run && manifest_finish_run(ledger, run, err) == 0 ? run : NULL;
}

void import_release(struct import_batch *batch)
{
    VEC_EACH(file, &batch->files)
        buffer_release(&file->bytes);
    pool_release(&batch->pool);
}
