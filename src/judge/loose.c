/* SPDX-License-Identifier: Apache-2.0 */
#include "judge/loose.h"

#include <string.h>

#include "base/csv.h"
#include "base/decode.h"
#include "base/files.h"
#include "base/text.h"
#include "evidence/campaign.h"
#include "evidence/catalogue.h"
#include "judge/loose_stream.h"
#include "tools/tool.h"

enum { LABEL_TABLE_LIMIT = 64 << 20, MOST_PLACEHOLDERS = 8 };

static int assert_label(struct pool *pool, const struct labels **labels,
                        const char *key, const char *value, struct error *err)
{
    key = text_lower(text_trim(arena_strdup(&pool->arena, key)));
    const struct label_info *info = label_find(key);
    if (!*key || strchr(key, '=') || !*value)
        return error_set(err, "a label needs a name and a value, as in op=all_reduce");
    if (strcmp(key, "transport") == 0)
        return error_set(
            err,
            "transport cannot be asserted: it takes the run's NCCL_DEBUG=INFO output, "
            "or an attestation (shakedown attest --transport)");
    if (info && (info->flags & LABEL_PROVEN))
        return error_set(err, "%s cannot be asserted: only the evidence can show it",
                         key);
    if (!(value = label_normalize(&pool->arena, key, value, err)))
        return error_wrap(err, "%s", key);
    *labels = labels_with(pool, *labels, key, value);
    return 0;
}

static int read_settings(struct pool *pool, const string_list *settings,
                         const struct labels **labels, struct error *err)
{
    VEC_EACH(setting, settings) {
        const char *equals = strchrnul(*setting, '=');
        const char *key =
            arena_strndup(&pool->arena, *setting, (size_t)(equals - *setting));
        if (assert_label(pool, labels, key, text_skip_space(equals + (*equals != '\0')),
                         err) < 0)
            return error_wrap(err, "--set %s", *setting);
    }
    return 0;
}

/* {label} and * each take part of one path component, as little as will do. Returns 1
 * or 0; or -1 if no later start would help, since a placeholder has tried them all. */
static int match_pattern(struct arena *arena, const char *pattern, const char *path,
                         string_list *found)
{
    for (; *pattern && *pattern != '{' && *pattern != '*'; pattern++, path++)
        if (*pattern != *path)
            return 0;
    if (!*pattern)
        return !*path;
    const char *rest = *pattern == '*' ? pattern + 1 : strchrnul(pattern, '}') + 1;
    for (size_t length = *pattern == '{', most = strcspn(path, "/"); length <= most;
         length++) {
        int match = match_pattern(arena, rest, path + length, found);
        if (match < 0)
            break;
        if (match == 0)
            continue;
        if (*pattern == '{') {
            VEC_PUSH(arena, found,
                     arena_strndup(arena, pattern + 1, (size_t)(rest - pattern - 2)));
            VEC_PUSH(arena, found, arena_strndup(arena, path, length));
        }
        return 1;
    }
    return -1;
}

static int check_pattern(const char *pattern, struct error *err)
{
    size_t placeholders = 0, labels = 0;
    for (const char *at = pattern; *at; at++) {
        placeholders += *at == '*' || *at == '{';
        labels += *at == '{';
        if (*at == '{' && (at[1] == '}' || at[1 + strcspn(at + 1, "{}/")] != '}'))
            labels = placeholders = MOST_PLACEHOLDERS + 1;
    }
    if (labels == 0 || placeholders > MOST_PLACEHOLDERS)
        return error_set(err,
                         "--label-from '%s': a pattern has 1 to %d parts such as "
                         "{node} or *, as in '{node}/*'",
                         pattern, MOST_PLACEHOLDERS);
    return 0;
}

/* Try each ending of the path, the longest first. */
static int label_from_path(struct pool *pool, const char *pattern,
                           struct loose_file *file, bool *matched, struct error *err)
{
    string_list found = {0};
    const char *tail = file->path;
    while (tail && match_pattern(&pool->arena, pattern, tail, &found) <= 0)
        tail = text_after(tail, "/");
    *matched |= tail != NULL;
    for (size_t i = 0; i + 1 < found.count; i += 2)
        if (assert_label(pool, &file->asserted, found.items[i], found.items[i + 1],
                         err) < 0)
            return error_wrap(err, "--label-from, for %s", file->path);
    return 0;
}

static bool path_ends_with(const char *path, const char *tail)
{
    tail += text_starts(tail, "./") ? 2 : 0;
    size_t stem = strlen(path) - strlen(tail);
    return text_ends(path, tail) && (stem == 0 || path[stem - 1] == '/');
}

typedef VEC(struct loose_file *) namesakes;

/* From the last part of a path to the files that have it. */
static struct map index_by_name(struct arena *arena, loose_list *files)
{
    struct map index = {0};
    VEC_EACH(file, files) {
        const char *name = path_name(file->path);
        struct map_entry *entry = map_entry(arena, &index, name, strlen(name));
        namesakes *list = entry->value ? entry->value : ARENA_NEW(arena, namesakes);
        VEC_PUSH(arena, list, file);
        entry->value = list;
    }
    return index;
}

static int label_from_row(struct pool *pool, const struct csv *row,
                          const string_list *columns, const struct map *index,
                          struct error *err)
{
    size_t at = 0;
    while (at < columns->count && strcmp(columns->items[at], "file") != 0)
        at++;
    char *name = at < row->count ? row->cells[at] : (char *)"";
    for (char *slash = name; (slash = strchr(slash, '\\'));)
        *slash = '/';
    const namesakes *files = map_get(index, path_name(name));
    if (!files && csv_is_comment(row, at, columns->count))
        return 0;
    for (size_t i = columns->count; i < row->count; i++)
        if (*row->cells[i])
            return error_set(err,
                             "cell %zu ('%.40s') has no column name; put a list of "
                             "hosts in quotes",
                             i + 1, row->cells[i]);
    bool matched = false;
    for (size_t n = 0; files && n < files->count; n++) {
        struct loose_file *file = files->items[n];
        if (!path_ends_with(file->path, name))
            continue;
        matched = true;
        for (size_t i = 0; i < row->count && i < columns->count; i++)
            if (i != at && *row->cells[i] &&
                assert_label(pool, &file->asserted, columns->items[i], row->cells[i],
                             err) < 0)
                return -1;
    }
    /* Its log is missing, and might have been the one that failed. */
    return matched ? 0 : error_set(err, "no file that was given ends in '%s'", name);
}

static int label_from_table(struct pool *pool, const char *path, loose_list *files,
                            struct error *err)
{
    static const char *const required[] = {"file", NULL};
    struct buffer text = {0};
    struct csv csv = {0};
    string_list columns = {0};
    if (file_read_text(path, LABEL_TABLE_LIMIT, &text, err) < 0) {
        buffer_release(&text);
        return -1;
    }
    text_strip_colour(buffer_text(&text));
    int result =
        csv_find_header(&csv, buffer_text(&text), required)
            ? csv_next(&csv, err)
            : error_set(err,
                        "the header needs the column 'file', and one for each label");
    for (size_t i = 0; result > 0 && i < csv.count; i++)
        VEC_PUSH(&pool->arena, &columns, text_lower(csv.cells[i]));
    struct map index = index_by_name(&pool->arena, files);
    while (result > 0 && (result = csv_next(&csv, err)) > 0)
        result = label_from_row(pool, &csv, &columns, &index, err) < 0 ? -1 : 1;
    buffer_release(&text);
    return result < 0 ? error_wrap(err, "%s:%u", path, csv.line ? csv.line : 1) : 0;
}

static int list_files(struct pool *pool, const string_list *paths, string_list *found,
                      struct error *err)
{
    VEC_EACH(path, paths) {
        if (!path_is_folder(*path))
            VEC_PUSH(&pool->arena, found, *path);
        else if (folder_walk(&pool->arena, *path, found, err) < 0)
            return -1;
    }
    /* Read loosely, its repairs, failed hashes and open findings would be missed. */
    VEC_EACH(path, found)
        if (!strcmp(path_name(*path), JOURNAL_FILE) ||
            !strcmp(path_name(*path), JOURNAL_HEAD_FILE))
            return error_set(
                err,
                "%s belongs to an evidence folder: give that folder alone, to `judge`",
                *path);
    return 0;
}

int loose_find(struct pool *pool, const string_list *paths,
               const struct labelling *labelling, loose_list *files, struct error *err)
{
    const struct labels *common = labels_none(pool);
    string_list found = {0};
    bool matched = false;
    if (read_settings(pool, &labelling->settings, &common, err) < 0 ||
        (labelling->pattern && check_pattern(labelling->pattern, err) < 0) ||
        list_files(pool, paths, &found, err) < 0)
        return -1;
    VEC_EACH(path, &found) {
        struct loose_file file = {*path, common};
        if (labelling->pattern &&
            label_from_path(pool, labelling->pattern, &file, &matched, err) < 0)
            return -1;
        VEC_PUSH(&pool->arena, files, file);
    }
    if (labelling->pattern && !matched)
        return error_set(err, "--label-from '%s' fits the end of no file's path",
                         labelling->pattern);
    return labelling->table ? label_from_table(pool, labelling->table, files, err) : 0;
}

const char *loose_name(const struct loose_file *file)
{
    return strcmp(file->path, "-") == 0 ? "(standard input)" : file->path;
}

int loose_read(struct pool *pool, const struct loose_file *file, bool is_reference,
               const struct sink *sink, struct error *err)
{
    struct buffer text = {0};
    struct source source = {.file = loose_name(file),
                            .origin = ORIGIN_IMPORTED,
                            .is_reference = is_reference,
                            .asserted = file->asserted};
    if (loose_is_stream(file->path))
        return loose_stream_read(pool, file->path, &source, sink, err);
    int runs = file_read_text(file->path, INPUT_LIMIT_BYTES, &text, err);
    if (runs == 0)
        runs = tools_read(pool, &source, buffer_text(&text), sink, err);
    buffer_release(&text);
    return runs;
}
