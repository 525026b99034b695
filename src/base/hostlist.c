/* SPDX-License-Identifier: Apache-2.0 */
#include "base/hostlist.h"

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/map.h"
#include "base/text.h"

#define SEPARATORS ", \t\r\n\v\f"
enum { MOST_DIGITS = 12, LIST_FILE_LIMIT = 16 << 20 };

struct expansion {
    struct arena *arena;
    string_list *names;
    struct map seen;
    size_t produced;
    struct buffer name;
    struct error *err;
};

struct range {
    long long first, last;
    int width;
};

static int add_name(struct expansion *x)
{
    const char *name = buffer_text(&x->name);
    if (++x->produced > HOSTLIST_LIMIT)
        return error_set(x->err, "more than the limit of %d hosts", HOSTLIST_LIMIT);
    if (x->name.length > HOST_NAME_LIMIT)
        return error_set(x->err, "a name is longer than %d bytes", HOST_NAME_LIMIT);
    /* A leading dash would reach ssh or srun as an option. */
    if (*name == '-')
        return error_set(x->err, "a name cannot begin with '-'");
    for (const char *at = name; *at; at++)
        if ((unsigned char)*at < 0x20 || *at == 0x7f)
            return error_set(x->err, "a name holds a control character");
    if (map_mark(x->arena, &x->seen, name, x->name.length))
        VEC_PUSH(x->arena, x->names, arena_strdup(x->arena, name));
    return 0;
}

static bool take_number(const char **at, long long *value, int *width)
{
    *at = text_skip_space(*at);
    size_t digits = strspn(*at, "0123456789");
    if (digits == 0 || digits > MOST_DIGITS)
        return false;
    *value = strtoll(*at, NULL, 10);
    *width = (int)digits;
    *at = text_skip_space(*at + digits);
    return true;
}

static int take_range(const char **at, struct range *range, struct error *err)
{
    int last_width;
    bool valid = take_number(at, &range->first, &range->width);
    range->last = range->first;
    if (valid && **at == '-') {
        ++*at;
        valid = take_number(at, &range->last, &last_width);
    }
    if (!valid || (**at != ',' && **at != ']'))
        return error_set(err, "brackets take numbers and ranges, as in [001-032,040]");
    if (range->last < range->first)
        return error_set(err, "the range %lld-%lld runs backwards", range->first,
                         range->last);
    return 0;
}

/* Append each expansion of [at, end) to the name built so far. */
static int expand_entry(struct expansion *x, const char *at, const char *end)
{
    const char *open = memchr(at, '[', (size_t)(end - at));
    buffer_add(&x->name, at, (size_t)((open ? open : end) - at));
    if (!open || x->name.length > HOST_NAME_LIMIT)
        return add_name(x);
    const char *close = strchrnul(open, ']');
    size_t stem = x->name.length;
    for (at = open; at < close;) {
        struct range range = {0};
        at++;
        if (take_range(&at, &range, x->err) < 0)
            return -1;
        for (long long n = range.first; n <= range.last; n++) {
            buffer_cut(&x->name, stem);
            buffer_printf(&x->name, "%0*lld", range.width, n);
            if (expand_entry(x, close + 1, end) < 0)
                return -1;
        }
    }
    return 0;
}

/* Where an entry ends, or NULL if its brackets do not pair up. */
static const char *entry_end(const char *at)
{
    bool inside = false;
    for (; *at && (inside || (*at != ',' && !char_is_space(*at))); at++) {
        if (*at == (inside ? '[' : ']'))
            return NULL;
        inside ^= *at == '[' || *at == ']';
    }
    return inside ? NULL : at;
}

/* After a failure, `*entry` is the one at fault. */
static int expand_list(struct arena *arena, const char **entry, string_list *names,
                       struct error *err)
{
    struct expansion x = {.arena = arena, .names = names, .err = err};
    VEC_EACH(name, names)
        map_mark(arena, &x.seen, *name, strlen(*name));
    x.produced = names->count;
    int result = 0;
    const char *at = *entry + strspn(*entry, SEPARATORS);
    if (!*at)
        result = error_set(err, "it names no host");
    while (*at && result == 0) {
        const char *end = entry_end(*entry = at);
        buffer_cut(&x.name, 0);
        result = end ? expand_entry(&x, at, end)
                     : error_set(err, "its brackets do not pair up");
        if (end)
            at = end + strspn(end, SEPARATORS);
    }
    buffer_release(&x.name);
    return result;
}

int hostlist_expand(struct arena *arena, const char *list, string_list *names,
                    struct error *err)
{
    const char *entry = list;
    return expand_list(arena, &entry, names, err) < 0
               ? error_wrap(err, "host list '%.60s'", list)
               : 0;
}

/* The length of what a file holds here besides names: a comment, Markdown's fence, a
 * spreadsheet's quote or semicolon, an invisible space, or a count of an MPI hostfile.
 */
static size_t padding_length(const char *at, bool starts_word)
{
    static const char *const marks[] = {"\"", ";", "\xc2\xa0", "\xe2\x80\x8b"};
    static const char *const counts[] = {"slots=", "max_slots=", "max-slots="};
    if (*at == '#' || text_starts(at, "```"))
        return strcspn(at, "\n");
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (*at == *marks[i] && text_starts(at, marks[i]))
            return strlen(marks[i]);
    for (size_t i = 0; starts_word && i < COUNT_OF(counts); i++)
        if (text_starts(at, counts[i]))
            return strlen(counts[i]) + strspn(at + strlen(counts[i]), "0123456789");
    return 0;
}

static int expand_file(struct arena *arena, const char *path, char *text,
                       string_list *names, struct error *err)
{
    for (char *at = text; *at; at++)
        memset(at, ' ', padding_length(at, at > text && char_is_space(at[-1])));
    const char *setting = strchr(text, '='), *entry = setting ? setting : text;
    if (setting)
        error_format(err, "a setting is no host: keep only the names");
    else if (expand_list(arena, &entry, names, err) == 0)
        return 0;
    unsigned line = 1;
    while (entry > text && entry[-1] != '\n')
        entry--;
    for (const char *at = text; at < entry; at++)
        line += *at == '\n';
    size_t length = strcspn(entry, "\n");
    return error_wrap(err, "%s:%u: host list '%.*s'", path, line,
                      length < 60 ? (int)length : 60, entry);
}

int hostlist_argument(struct arena *arena, const char *argument, string_list *names,
                      struct error *err)
{
    if (*argument != '@')
        return hostlist_expand(arena, argument, names, err);
    struct buffer text = {0};
    int result = file_read_text(argument + 1, LIST_FILE_LIMIT, &text, err);
    if (result == 0) {
        text_strip_colour(buffer_text(&text));
        result = expand_file(arena, argument + 1, buffer_text(&text), names, err);
    }
    buffer_release(&text);
    return result;
}

/* A name as a stem and the number that ends it; width is 0 without one. */
struct numbered {
    const char *name;
    size_t stem;
    int width;
    long long number;
};

static struct numbered split_name(const char *name)
{
    size_t length = strlen(name), stem = length;
    while (stem && length - stem < MOST_DIGITS && char_is_digit(name[stem - 1]))
        stem--;
    return (struct numbered){name, stem, (int)(length - stem),
                             strtoll(name + stem, NULL, 10)};
}

static bool same_stem(const struct numbered *a, const char *name)
{
    struct numbered b = split_name(name);
    return a->width && b.width && a->stem == b.stem && !strncmp(a->name, name, a->stem);
}

/* Write names[from, to), which share a stem, as "001-003,007". */
static void add_ranges(struct buffer *out, const char **names, size_t from, size_t to)
{
    for (size_t i = from; i < to;) {
        struct numbered first = split_name(names[i]), last = first;
        buffer_printf(out, "%s%s", i > from ? "," : "", first.name + first.stem);
        for (i++; i < to; i++) {
            struct numbered next = split_name(names[i]);
            bool padded = next.name[next.stem] == '0';
            if (next.number != last.number + 1 || next.width < first.width ||
                (padded && next.width != first.width))
                break;
            last = next;
        }
        if (last.name != first.name)
            buffer_printf(out, "-%s", last.name + last.stem);
    }
}

char *hostlist_compress(struct arena *arena, const string_list *names)
{
    string_list sorted = {
        arena_copy(arena, names->items, names->count * sizeof(char *)), names->count,
        names->count};
    list_sort_unique(&sorted);
    struct buffer out = {0};
    for (size_t i = 0, end; i < sorted.count; i = end) {
        struct numbered first = split_name(sorted.items[i]);
        for (end = i + 1; end < sorted.count && same_stem(&first, sorted.items[end]);)
            end++;
        buffer_separate(&out, ",");
        if (end == i + 1) {
            buffer_puts(&out, first.name);
            continue;
        }
        buffer_printf(&out, "%.*s[", (int)first.stem, first.name);
        add_ranges(&out, sorted.items, i, end);
        buffer_putc(&out, ']');
    }
    return buffer_finish(&out, arena);
}
