/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/log.h"

#include <string.h>

#include "base/map.h"
#include "base/text.h"

#define DIGITS "0123456789"

void log_plain_spaces(char *text)
{
    char *out = strstr(text, "\xc2\xa0");
    if (!out)
        return;
    for (const char *at = out; *at; at++) {
        bool no_break = at[0] == '\xc2' && at[1] == '\xa0';
        at += no_break;
        *out++ = (char)(no_break ? ' ' : *at);
    }
    *out = '\0';
}

bool log_prints_any(const char *line, const char *const *messages)
{
    line = text_skip_space(line);
    for (; *messages; messages++) {
        const char *at = strstr(line, *messages);
        if (at && !memchr(line, '`', (size_t)(at - line)) &&
            !(at > line && at[-1] == '\t'))
            return true;
    }
    return false;
}

/* Whether text starts with the shape, where 9 stands for any digit. */
static bool has_shape(const char *text, const char *shape)
{
    for (; *shape; shape++, text++)
        if (*shape == '9' ? !char_is_digit(*text) : *text != *shape)
            return false;
    return true;
}

/* 2026-01-02T03:04:05.123456789+01:00, or the same in brackets with a blank. */
static size_t time_prefix(const char *text)
{
    const char *at = text + (*text == '[');
    if (!has_shape(at, "9999-99-99T99:99:99") && !has_shape(at, "9999-99-99 99:99:99"))
        return 0;
    at += strlen("9999-99-99T99:99:99");
    at += strspn(at, DIGITS ".,:+-Z");
    if (*text == '[' && *at++ != ']')
        return 0;
    if (text_starts(at, " stdout F") || text_starts(at, " stderr F"))
        at += strlen(" stdout F"); /* a container runtime's own log file */
    return *at == ' ' || !*at ? (size_t)(at - text) + (*at == ' ') : 0;
}

/* [1,0]<stdout>: from Open MPI, [rank0]: and [default0]: from torchrun, [pod/a/b]
 * from kubectl, [0] from MPICH. The stream's name is the part in brackets. */
static size_t bracket_prefix(const char *text, size_t *name_length)
{
    size_t length = strcspn(text, "] ");
    if (*text != '[' || text[length] != ']')
        return 0;
    const char *after = text + length + 1;
    *name_length = length;
    if (text_starts(after, "<std") && strchr(after, '>')) {
        after = strchr(after, '>') + 1;
        return (size_t)(after - text) + (*after == ':');
    }
    if (*after == ':' && (text_starts(text, "[rank") || text_starts(text, "[default")))
        return length + 2;
    const char *next = text_skip_space(after);
    /* ibnetdiscover numbers its ports like this, once pasting has taken its tabs. */
    bool is_port = *next == '"' && next[1] && strchr("SHR", next[1]) && next[2] == '-';
    bool numbered = length > 1 && strspn(text + 1, DIGITS) == length - 1 && !is_port;
    if ((numbered || text_starts(text, "[pod/")) && (*after == ' ' || !*after))
        return length + 1 + (*after == ' ');
    return 0;
}

/* " 3: " from srun --label. */
static size_t task_prefix(const char *text, size_t *name_length)
{
    size_t pad = strspn(text, " "), digits = strspn(text + pad, DIGITS);
    const char *after = text + pad + digits;
    if (digits == 0 || *after != ':' || (after[1] && after[1] != ' '))
        return 0;
    *name_length = pad + digits;
    return pad + digits + 1 + (after[1] == ' ');
}

/* The length of any prefix but a host's, and of the stream's name in it. */
static size_t launcher_prefix(const char *text, size_t *name_length)
{
    size_t length = time_prefix(text);
    length = length ? length : bracket_prefix(text, name_length);
    return length ? length : task_prefix(text, name_length);
}

size_t log_host_length(const char *text)
{
    size_t length = 0;
    while (char_is_alnum(text[length]) ||
           (length && text[length] && strchr("-_.", text[length])))
        length++;
    bool ends = text[length] == ':' && (!text[length + 1] || text[length + 1] == ' ');
    return ends && strspn(text, DIGITS) < length ? length : 0;
}

/* "Warning: ..." looks like pdsh's prefix too. A real one also stands before the
 * lines that no message starts with: comments, rules, headings and JSON. */
static bool has_host_prefixes(const struct log *log)
{
    VEC_EACH(line, &log->lines) {
        size_t length = log_host_length(line->text), name;
        if (!length)
            continue;
        const char *after = text_skip_space(line->text + length + 1), *rest = after;
        while ((length = launcher_prefix(rest, &name)))
            rest = text_skip_space(rest + length);
        /* "results: {" is a line of perftest's old JSON. */
        if (*rest == '#' || text_starts(rest, "-----") ||
            text_starts(rest, "size(B)") ||
            text_starts(rest, rest > after ? "{" : "{\""))
            return true;
    }
    return false;
}

static unsigned stream_of(struct arena *arena, struct map *streams, const char *name,
                          size_t length, unsigned outer)
{
    uint64_t key[] = {outer, hash_bytes(0, name, length)};
    struct map_entry *entry = map_entry(arena, streams, key, sizeof key);
    if (!entry->value) {
        unsigned number = (unsigned)streams->count;
        entry->value = arena_copy(arena, &number, sizeof number);
    }
    return *(const unsigned *)entry->value;
}

/* Prefixes nest: kubectl's time stamp may stand before mpirun's tag. */
static void strip_prefixes(struct arena *arena, struct log_line *line,
                           struct map *streams)
{
    for (int depth = 0; depth < 4; depth++) {
        size_t name = 0, length = launcher_prefix(line->text, &name);
        if (!length)
            return;
        if (name)
            line->stream = stream_of(arena, streams, line->text, name, line->stream);
        line->text += length;
    }
}

/* Open MPI tags each piece that it forwards, so a tag may stand inside a line. */
static char *inner_tag(char *text)
{
    for (char *end = text; (end = strstr(end, "]<std")); end++) {
        char *start = end;
        while (start > text && *start != '[' && *start != ' ' && *start != '<')
            start--;
        if (*start == '[' && start > text)
            return start;
    }
    return NULL;
}

static void add_line(struct arena *arena, struct log *log, struct log_line line,
                     struct map *streams)
{
    for (char *rest = line.text; rest;) {
        line.text = rest;
        line.stream = 0;
        strip_prefixes(arena, &line, streams);
        /* A tag that is left at the start follows a prefix that goes later. */
        rest = line.text + log_host_length(line.text);
        rest = inner_tag(rest + strspn(rest, ": "));
        if (rest)
            line.text = arena_strndup(arena, line.text, (size_t)(rest - line.text));
        VEC_PUSH(arena, &log->lines, line);
    }
}

void log_split(struct arena *arena, char *text, unsigned lines_before, struct log *log)
{
    struct map streams = {0}, hosts = {0};
    *log = (struct log){0};
    text_strip_colour(text);
    for (unsigned number = lines_before + 1; *text;) {
        struct log_line line = {.text = text, .number = number};
        text += strcspn(text, "\r\n");
        number += *text == '\n';
        if (*text)
            *text++ = '\0';
        add_line(arena, log, line, &streams);
    }
    bool by_host = has_host_prefixes(log);
    VEC_EACH(line, &log->lines) {
        size_t length = by_host ? log_host_length(line->text) : 0;
        if (!length)
            continue;
        const char *rest = line->text + length + 1;
        if (text_starts(line->text, "srun:") || text_starts(line->text, "slurmstepd:"))
            continue;
        line->host = map_entry(arena, &hosts, line->text, length)->key;
        line->stream = stream_of(arena, &streams, line->text, length, line->stream);
        line->text += length + 1 + (*rest == ' ');
        strip_prefixes(arena, line, &streams);
    }
    log->stream_count = (unsigned)streams.count + 1;
}
