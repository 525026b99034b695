/* SPDX-License-Identifier: Apache-2.0 */
#include "evidence/journal.h"

#include <string.h>

#include "base/clock.h"
#include "base/decode.h"
#include "base/files.h"
#include "base/text.h"

enum { HEAD_VERSION = 1, HEAD_LIMIT = 1 << 20 };

struct head {
    int64_t sequence;
    struct digest last;
};

static int read_head(const char *path, struct head *head, struct error *err)
{
    struct buffer text = {0};
    int result = file_read(path, HEAD_LIMIT, &text, err);
    json_t *json =
        result < 0 ? NULL : json_loadb(buffer_text(&text), text.length, 0, NULL);
    const char *last = json_get_text(json, "sha256");
    head->sequence = json_get_integer(json, "entries", -1);
    if (last)
        snprintf(head->last.hex, sizeof head->last.hex, "%s", last);
    if (result == 0 && (json_get_integer(json, "version", 0) != HEAD_VERSION || !last ||
                        head->sequence < 0 || (head->sequence == 0 && *last)))
        result = error_set(err, "%s is damaged", JOURNAL_HEAD_FILE);
    json_decref(json);
    buffer_release(&text);
    return result;
}

static int write_head(const struct journal *journal, const char *folder,
                      struct error *err)
{
    struct arena arena = {0};
    const char *text = arena_printf(
        &arena, "{\"version\": %d, \"entries\": %lld, \"sha256\": \"%s\"}\n",
        HEAD_VERSION, (long long)journal->sequence, journal->last.hex);
    int result = file_write(path_join(&arena, folder, JOURNAL_HEAD_FILE), text,
                            strlen(text), err);
    arena_release(&arena);
    return result;
}

/* The entry on this line if it follows the journal's last one, else NULL. */
static json_t *parse_next(const struct journal *journal, const char *line,
                          size_t length)
{
    json_t *entry = json_loadb(line, length, JSON_REJECT_DUPLICATES, NULL);
    if (json_get_integer(entry, "seq", -1) == journal->sequence + 1 &&
        text_equal(json_get_text(entry, "previous"), journal->last.hex))
        return entry;
    json_decref(entry);
    return NULL;
}

/* An entry is vouched for by the one after it, or by the head; so each is visited
 * one step late. */
static int follow_chain(struct journal *journal, const struct buffer *text,
                        const struct head *head, journal_visitor visit, void *context,
                        struct error *err)
{
    json_t *waiting = NULL;
    int result = 0;
    while (result == 0 && journal->sequence < head->sequence) {
        const char *line = text->data + journal->length;
        const char *end = memchr(line, '\n', text->length - journal->length);
        json_t *entry = end ? parse_next(journal, line, (size_t)(end - line)) : NULL;
        if (!entry) {
            result = error_set(err,
                               end ? "%s: the chain of hashes breaks at line %lld"
                                   : "%s is cut short at line %lld",
                               JOURNAL_FILE, (long long)journal->sequence + 1);
            break;
        }
        if (waiting)
            result = visit(context, waiting, err);
        json_decref(waiting);
        waiting = entry;
        journal->sequence++;
        journal->last = digest_of(line, (size_t)(end - line));
        journal->length += (size_t)(end - line) + 1;
    }
    if (result == 0 && waiting && head->last.hex[0] &&
        strcmp(journal->last.hex, head->last.hex) != 0)
        result = error_set(err, "%s: line %lld is not what %s names", JOURNAL_FILE,
                           (long long)journal->sequence, JOURNAL_HEAD_FILE);
    if (result == 0 && waiting)
        result = visit(context, waiting, err);
    json_decref(waiting);
    return result;
}

/* A crash can leave the head behind the journal. Whole entries that continue the
 * chain count, so an older head hides nothing. */
static void advance_head(struct head *head, const struct buffer *text)
{
    struct journal walk = {0};
    struct head found = *head;
    bool head_is_on_chain = head->sequence == 0;
    for (const char *end;
         (end = memchr(text->data + walk.length, '\n', text->length - walk.length));) {
        const char *line = text->data + walk.length;
        json_t *entry = walk.sequence < head->sequence
                            ? json_object()
                            : parse_next(&walk, line, (size_t)(end - line));
        if (!entry)
            break;
        walk.last = digest_of(line, (size_t)(end - line));
        walk.length += (size_t)(end - line) + 1;
        if (++walk.sequence == head->sequence)
            head_is_on_chain = strcmp(walk.last.hex, head->last.hex) == 0;
        if (walk.sequence > head->sequence)
            found = (struct head){walk.sequence, walk.last};
        json_decref(entry);
    }
    if (head_is_on_chain)
        *head = found;
}

/* A crash leaves part of a line, or blocks of zeros. Whole entries off the chain come
 * from an edit or a merge, and the next commit would write over them. */
static int check_tail(const struct journal *journal, const struct buffer *text,
                      struct error *err)
{
    const char *tail = text->data + journal->length;
    if (!strstr(tail, "}\n") || strlen(tail) < text->length - journal->length)
        return 0;
    return error_set(err, "%s: the chain of hashes breaks at line %lld", JOURNAL_FILE,
                     (long long)journal->sequence + 1);
}

int journal_replay(struct journal *journal, const char *folder, journal_visitor visit,
                   void *context, struct error *err)
{
    struct arena arena = {0};
    struct buffer text = {0};
    struct head head = {0};
    struct error head_error;
    *journal = (struct journal){0};
    bool has_head = read_head(path_join(&arena, folder, JOURNAL_HEAD_FILE), &head,
                              &head_error) == 0;
    const char *path = path_join(&arena, folder, JOURNAL_FILE);
    int result = 0;
    buffer_text(&text);
    if (!has_head || head.sequence > 0 || path_exists(path))
        result = file_read(path, INPUT_LIMIT_BYTES, &text, err);
    if (!has_head)
        head = (struct head){.sequence = buffer_lines(&text)};
    else if (buffer_lines(&text) > head.sequence)
        advance_head(&head, &text);
    if (result == 0 && has_head && head.sequence > 0 && !head.last.hex[0])
        result = error_set(err, "%s is damaged", JOURNAL_HEAD_FILE);
    if (result == 0)
        result = follow_chain(journal, &text, &head, visit, context, err);
    if (result == 0)
        result = check_tail(journal, &text, err);
    if (result == 0 && !has_head)
        result = error_set(err, "%s", head_error.text);
    buffer_release(&text);
    arena_release(&arena);
    return result;
}

/* Whether each line starts as journal_add() writes the one after the line before it. */
static bool leads_to(const struct buffer *text, const struct digest *last)
{
    struct digest previous = {0};
    long long sequence = 0;
    const char *line = text->data, *stop = line + text->length;
    for (const char *end; (end = memchr(line, '\n', (size_t)(stop - line)));
         line = end + 1) {
        char start[2 * sizeof previous.hex];
        snprintf(start, sizeof start, "{\"seq\": %lld, \"previous\": \"%s\"",
                 ++sequence, previous.hex);
        if (!text_starts(line, start))
            return false;
        previous = digest_of(line, (size_t)(end - line));
    }
    return line == stop && strcmp(previous.hex, last->hex) == 0;
}

bool journal_is_stored(const struct journal *journal, const char *folder)
{
    struct arena arena = {0};
    struct buffer text = {0};
    struct head head = {0};
    struct error ignored;
    bool is_stored =
        read_head(path_join(&arena, folder, JOURNAL_HEAD_FILE), &head, &ignored) == 0 &&
        head.sequence == journal->sequence &&
        strcmp(head.last.hex, journal->last.hex) == 0 &&
        file_read(path_join(&arena, folder, JOURNAL_FILE), INPUT_LIMIT_BYTES, &text,
                  &ignored) == 0 &&
        leads_to(&text, &journal->last);
    buffer_release(&text);
    arena_release(&arena);
    return is_stored;
}

int journal_create(struct journal *journal, const char *folder, struct error *err)
{
    *journal = (struct journal){0};
    return write_head(journal, folder, err);
}

json_t *journal_add(struct journal *journal, const char *type, json_t *fields)
{
    return journal_add_at(journal, clock_format(clock_now_us()).text, type, fields);
}

json_t *journal_add_at(struct journal *journal, const char *time, const char *type,
                       json_t *fields)
{
    json_t *entry = json_object();
    json_put_number(entry, "seq", (double)++journal->sequence);
    json_put_text(entry, "previous", journal->last.hex);
    json_put_text(entry, "time", time);
    json_put_text(entry, "type", type);
    json_object_update_missing(entry, fields);
    json_decref(fields);
    size_t start = journal->pending.length;
    json_add_line(&journal->pending, entry);
    journal->last =
        digest_of(journal->pending.data + start, journal->pending.length - start);
    buffer_putc(&journal->pending, '\n');
    return entry;
}

int journal_commit(struct journal *journal, const char *folder, struct error *err)
{
    if (journal->pending.length == 0)
        return 0;
    struct arena arena = {0};
    int result = file_write_at(path_join(&arena, folder, JOURNAL_FILE), journal->length,
                               journal->pending.data, journal->pending.length, err);
    arena_release(&arena);
    if (result < 0)
        return -1;
    journal->length += journal->pending.length;
    buffer_cut(&journal->pending, 0);
    return write_head(journal, folder, err);
}

void journal_release(struct journal *journal)
{
    buffer_release(&journal->pending);
}
