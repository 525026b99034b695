/* SPDX-License-Identifier: Apache-2.0 */
/* Fuzz targets: evidence as it is handed over. Hashes and checksums are mended first,
 * since whoever edits a package can do the same. */
#include <string.h>
#include <unistd.h>

#include "base/archive.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "base/tree.h"
#include "evidence/journal.h"
#include "fuzz.h"
#include "judge/judgement.h"
#include "report/model.h"
#include "seal/sums.h"

#define FOLDER "fixtures/evidence"

struct bundle {
    struct arena arena;
    struct map texts;
    string_list paths;
};

/* "@NAME" becomes the hash of that file, or its length under the key `length`. */
static void fill_in(const struct bundle *bundle, json_t *json)
{
    const char *key;
    size_t index;
    json_t *value;
    json_array_foreach(json, index, value)
        fill_in(bundle, value);
    json_object_foreach(json, key, value) {
        const char *name = json_string_value(value),
                   *text =
                       name && *name == '@' ? map_get(&bundle->texts, name + 1) : NULL;
        if (!text)
            fill_in(bundle, value);
        else if (text_equal(key, "length"))
            json_put_number(json, key, (double)strlen(text));
        else
            json_put_text(json, key, digest_of(text, strlen(text)).hex);
    }
}

static void write_journal(struct bundle *bundle, const char *entries)
{
    struct journal journal = {0};
    string_list lines = text_split(&bundle->arena, entries, '\n');
    VEC_EACH(line, &lines) {
        json_t *fields = json_loads(*line, 0, NULL);
        const char *time = json_copy_text(&bundle->arena, fields, "time"),
                   *type = json_copy_text(&bundle->arena, fields, "type");
        fill_in(bundle, fields);
        if (fields)
            json_decref(journal_add_at(&journal, time, type, fields));
    }
    const char *head = arena_printf(
        &bundle->arena, "{\"version\": 1, \"entries\": %lld, \"sha256\": \"%s\"}",
        (long long)journal.sequence, journal.last.hex);
    fuzz_put(FOLDER "/" JOURNAL_HEAD_FILE, head, strlen(head));
    fuzz_put(FOLDER "/" JOURNAL_FILE, buffer_text(&journal.pending),
             journal.pending.length);
    journal_release(&journal);
}

/* The journal's entries, unchained; then the contract and the files of stages, each
 * after "@@ NAME". */
static void unbundle(struct bundle *bundle, const char *text)
{
    struct arena *arena = &bundle->arena;
    pair_list parts = fuzz_parts(arena, text);
    const char *contract = "";
    VEC_EACH(part, &parts) {
        if (text_equal(part->key, "aliases"))
            fuzz_put("aliases.csv", part->value, strlen(part->value));
        if (text_equal(part->key, "contract"))
            contract = part->value;
        const char *top = arena_strndup(arena, part->key, strcspn(part->key, "/"));
        if (!path_is_inside(part->key) ||
            (text_index(top, stage_names) < 0 && !text_equal(top, IMPORTED_STAGE)))
            continue;
        fuzz_put(path_join(arena, FOLDER, part->key), part->value, strlen(part->value));
        map_put(arena, &bundle->texts, part->key, part->value);
        VEC_PUSH(arena, &bundle->paths, path_join(arena, FOLDER, top));
    }
    const char *copy =
        path_join(arena, FOLDER "/inputs", digest_of(contract, strlen(contract)).hex);
    fuzz_put(FOLDER "/contract.yaml", contract, strlen(contract));
    fuzz_put(copy, contract, strlen(contract));
    map_put(arena, &bundle->texts, "contract", contract);
    VEC_PUSH(arena, &bundle->paths, copy);
    write_journal(bundle, parts.items[0].value);
}

static void draw_report(const struct judgement *judgement,
                        const struct report_format *format)
{
    struct model model;
    struct buffer text = {0};
    model_make(&model, judgement);
    format->write(&text, &model);
    buffer_release(&text);
    model_release(&model);
}

/* In one of the forms, since all would take twice as long. */
static void judge_and_report(size_t choice)
{
    struct judgement judgement;
    struct judge_request request = {0};
    struct error err;
    date_parse("2027-01-01", &request.date);
    if (judge_folder(&judgement, &request, FOLDER, &err) == 0) {
        size_t count = 0;
        while (report_formats[count])
            count++;
        if (choice % (count + 1) == count)
            fuzz_show_verdict(judgement.verdict);
        else
            draw_report(&judgement, report_formats[choice % (count + 1)]);
    }
    judgement_release(&judgement);
}

static void release_bundle(struct bundle *bundle)
{
    VEC_EACH(path, &bundle->paths)
        folder_remove(*path);
    arena_release(&bundle->arena);
}

void fuzz_folder(struct buffer *input)
{
    struct bundle bundle = {0};
    unbundle(&bundle, input->data);
    judge_and_report(input->length);
    if (input->length % 16 == 0)
        COMMAND_LINE("status", FOLDER);
    if (input->length % 16 == 1)
        COMMAND_LINE("diff", FOLDER, "fixtures/baseline.jsonl");
    release_bundle(&bundle);
}

/* It reads the manifests whole, and looks for names in every text. A part called
 * "aliases" is the table of an earlier export. */
void fuzz_export(struct buffer *input)
{
    struct bundle bundle = {0};
    unbundle(&bundle, input->data);
    COMMAND_LINE("export", "--public",
                 input->length % 4 ? "--json" : "--escalation=sim002",
                 "--aliases=aliases.csv", "--out=out.tar.gz", FOLDER);
    unlink("out.tar.gz");
    unlink("aliases.csv");
    release_bundle(&bundle);
}

void fuzz_sums(struct buffer *input)
{
    struct arena arena = {0};
    struct error err;
    sum_list sums = {0};
    if (sums_parse(&arena, input, &sums, &err) == 0)
        VEC_EACH(sum, &sums)
            fuzz_require(path_is_inside(sum->path), "sums name only files inside");
    arena_release(&arena);
}

static void mend_tar_headers(struct buffer *tar)
{
    enum { BLOCK = 512, SUM_AT = 148, SUM_BYTES = 8, MAGIC_AT = 257 };
    for (size_t at = 0; at + BLOCK <= tar->length; at += BLOCK) {
        char *header = tar->data + at;
        unsigned sum = 0;
        if (!text_starts(header + MAGIC_AT, "ustar"))
            continue;
        memset(header + SUM_AT, ' ', SUM_BYTES);
        for (size_t i = 0; i < BLOCK; i++)
            sum += (unsigned char)header[i];
        snprintf(header + SUM_AT, SUM_BYTES, "%06o", sum & 0777777);
    }
}

void fuzz_archive(struct buffer *input)
{
    struct arena arena = {0};
    struct error err;
    tree_list entries = {0};
    mend_tar_headers(input);
    fuzz_put(INPUT, input->data, input->length);
    folder_make("outer/inner", &err);
    if (archive_recognise(INPUT))
        archive_unpack(INPUT, "outer/inner", &err);
    tree_read(&arena, "outer", &entries, &err);
    VEC_EACH(entry, &entries)
        fuzz_require(text_starts(entry->path, "inner") && entry->kind <= TREE_FOLDER,
                     "an archive yields only files and folders, inside its own");
    folder_remove("outer");
    arena_release(&arena);
}
