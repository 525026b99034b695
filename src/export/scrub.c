/* SPDX-License-Identifier: Apache-2.0 */
#include "export/scrub.h"

#include <string.h>

#include "base/text.h"
#include "export/scan.h"

const char *scan_put(struct scan *scan, const struct alias *row, const char *at,
                     const char *end, const char *with)
{
    if (!scan->found)
        scan->found = row;
    if (scan->out && row && with) {
        buffer_add(scan->out, scan->copied, (size_t)(at - scan->copied));
        buffer_puts(scan->out, with);
        scan->copied = end;
    }
    return end;
}

bool scan_starts_word(const struct scan *scan, const char *at)
{
    size_t before = (size_t)(at - scan->text);
    if (before == 0 || !char_is_alnum(at[-1]))
        return true;
    if ((before >= 2 && at[-2] == '\\' && strchr("nrt", at[-1])) ||
        (before >= 3 && at[-3] == '%' && char_is_digit(at[-2])))
        return true;
    if (at[-1] != 'm')
        return false;
    const char *colour = at - 1;
    while (colour > scan->text && (char_is_digit(colour[-1]) || colour[-1] == ';'))
        colour--;
    return scan_follows(scan, colour, "\033[");
}

bool scan_follows(const struct scan *scan, const char *at, const char *text)
{
    size_t length = strlen(text);
    return (size_t)(at - scan->text) >= length &&
           strncasecmp(at - length, text, length) == 0;
}

bool scan_is_near(const struct scan *scan, const char *at, size_t reach,
                  const char *const *words)
{
    char near[128];
    size_t length = 0;
    while (length < reach && length < sizeof near - 1 && at - length > scan->text &&
           *(at - length - 1) != '\n')
        length++;
    memcpy(near, at - length, length);
    near[length] = '\0';
    return text_has_any(text_lower(near), words);
}

size_t scan_name_length(const char *at)
{
    size_t length = 0;
    while (length < 256 && (char_is_alnum(at[length]) ||
                            (at[length] && length && strchr("-_.", at[length]))))
        length++;
    while (length && !char_is_alnum(at[length - 1]))
        length--;
    return length;
}

/* An alias may hold a name by chance, as anonsw0001 holds sw0001. */
static size_t alias_length(const struct scan *scan, const char *at)
{
    if (scan->is_learning || scan->out || strncasecmp(at, "anon", 4) != 0)
        return 0;
    size_t length = scan_name_length(at);
    while (length && !aliases_gave(&scan->scrubber->table, at, length))
        length--;
    return length;
}

static void pass(struct scan *scan)
{
    scan->host_columns = clues_host_columns(scan->text);
    scan->copied = scan->text;
    const char *at = scan->text;
    while (*at) {
        size_t skip = (*at | 0x20) == 'a' ? alias_length(scan, at) : 0;
        if (skip) {
            at += skip;
            continue;
        }
        if (scan->is_learning)
            clues_learn(scan, at);
        const char *end =
            scan->scrubber->roots[(unsigned char)*at] || char_is_digit(*at)
                ? names_take(scan, at)
                : NULL;
        if (!end && (char_is_alnum(*at) || *at == ':'))
            end = shapes_take(scan, at);
        at = end ? end : at + 1;
    }
    if (scan->out)
        buffer_add(scan->out, scan->copied, (size_t)(at - scan->copied));
}

void scrub_learn(struct scrubber *scrubber, const char *text, enum text_kind kind)
{
    pass(&(struct scan){scrubber, text, kind, .is_learning = true});
}

void scrub_replace(struct scrubber *scrubber, const char *text, enum text_kind kind,
                   struct buffer *out)
{
    size_t before = out->length;
    pass(&(struct scan){scrubber, text, kind, .out = out});
    VEC_EACH(digest, &scrubber->digests) {
        size_t length = strlen(digest->old);
        for (char *at = buffer_text(out) + before; (at = strstr(at, digest->old));
             at += length)
            memcpy(at, digest->new, length);
    }
}

const char *scrub_copy(struct scrubber *scrubber, struct arena *arena, const char *text,
                       enum text_kind kind)
{
    struct buffer out = {0};
    scrub_replace(scrubber, text, kind, &out);
    return buffer_finish(&out, arena);
}

const struct alias *scrub_search(struct scrubber *scrubber, const char *text,
                                 enum text_kind kind)
{
    struct scan scan = {scrubber, text, kind};
    pass(&scan);
    return scan.found;
}

void scrub_add_words(struct scrubber *scrubber, const char *text)
{
    struct arena *arena = &scrubber->table.arena;
    for (const char *at = text_lower(arena_strdup(arena, text)); *at;) {
        size_t length = 0;
        while (char_is_alnum(at[length]))
            length++;
        if (length)
            map_mark(arena, &scrubber->words, at, length);
        at += length ? length : 1;
    }
}

void scrub_add_version(struct scrubber *scrubber, const char *text)
{
    map_mark(&scrubber->table.arena, &scrubber->versions, text, strlen(text));
}

static bool is_placeholder(const char *name)
{
    static const char *const fillers[] = {"n/a",           "[n/a]",
                                          "none",          "unknown",
                                          "null",          "root",
                                          "not specified", "default string",
                                          "localhost",     "localhost.localdomain"};
    for (size_t i = 0; i < COUNT_OF(fillers); i++)
        if (strcasecmp(name, fillers[i]) == 0)
            return true;
    return !name[strspn(name, "0-:. ")];
}

void scrub_add(struct scrubber *scrubber, enum alias_kind kind, const char *name)
{
    if (!name || is_placeholder(name))
        return;
    size_t length = strlen(name), first = strcspn(name, ".");
    if (kind != ALIAS_HOST || scan_name_length(name) != length)
        first = length;
    if (aliases_find(&scrubber->table, name, first) || !shapes_add(scrubber, name)) {
        names_add(scrubber, kind, name, first);
        if (first < length)
            names_add(scrubber, ALIAS_DOMAIN, name + first + 1, length - first - 1);
    }
}

int scrub_read_table(struct scrubber *scrubber, const char *path, struct error *err)
{
    if (aliases_read(&scrubber->table, path, err) < 0)
        return -1;
    for (size_t i = 0; i < scrubber->table.rows.count; i++)
        if (scrubber->table.rows.items[i]->kind < ALIAS_IPV4)
            names_index(scrubber, scrubber->table.rows.items[i]);
    return 0;
}

int scrub_settle(struct scrubber *scrubber, struct error *err)
{
    return aliases_assign(&scrubber->table, err);
}

void scrub_release(struct scrubber *scrubber)
{
    aliases_release(&scrubber->table);
}
