/* SPDX-License-Identifier: Apache-2.0 */
#include "seal/sums.h"

#include <string.h>

#include "base/files.h"
#include "base/map.h"
#include "base/text.h"
#include "evidence/package.h"

enum { HEX_LENGTH = 64 };

/* Whether a path of the folder is the sums, or under signatures/. */
static bool sums_leave_out(const char *path)
{
    return text_equal(path, SUMS_FILE) || text_starts(path, SIGNATURES_FOLDER "/");
}

void sums_add_line(struct buffer *out, const struct sum *sum)
{
    /* Older sha256sum knows no \r, and newer drops a bare one only at the end. To
     * both, "-" is standard input. */
    bool is_escaped = strpbrk(sum->path, "\\\n") || text_ends(sum->path, "\r");
    buffer_printf(out, "%s%s  %s", is_escaped ? "\\" : "", sum->sha256,
                  text_equal(sum->path, "-") ? "./" : "");
    for (const char *at = sum->path; *at; at++) {
        if (*at == '\\' || *at == '\n')
            buffer_puts(out, *at == '\n' ? "\\n" : "\\\\");
        else if (*at == '\r' && !at[1])
            buffer_puts(out, "\\r");
        else
            buffer_putc(out, *at);
    }
    buffer_putc(out, '\n');
}

static bool unescape(char *path)
{
    char *to = path;
    for (const char *at = path; *at; at++) {
        if (*at != '\\')
            *to++ = *at;
        else if (*++at && strchr("\\nr", *at))
            *to++ = (char)(*at == 'n' ? '\n' : *at == 'r' ? '\r' : '\\');
        else
            return false;
    }
    *to = '\0';
    return true;
}

static bool parse_line(char *line, struct sum *sum)
{
    bool is_escaped = *line == '\\';
    line += is_escaped;
    if (strspn(line, "0123456789abcdef") != HEX_LENGTH ||
        !(text_starts(line + HEX_LENGTH, "  ") || text_starts(line + HEX_LENGTH, " *")))
        return false;
    char *path = line + HEX_LENGTH + 2;
    line[HEX_LENGTH] = '\0';
    path += text_starts(path, "./") ? 2 : 0;
    *sum = (struct sum){path, line};
    return !is_escaped || unescape(path);
}

int sums_parse(struct arena *arena, struct buffer *text, sum_list *sums,
               struct error *err)
{
    struct map seen = {0};
    const char *at = buffer_text(text);
    if (strlen(at) != text->length)
        return error_set(err, "is not text");
    while (*at) {
        size_t length = strcspn(at, "\n"), line = sums->count + 1;
        struct sum sum;
        if (!parse_line(arena_strndup(arena, at, length), &sum))
            return error_set(err, "has no sum on line %zu", line);
        if (!path_is_inside(sum.path) || sums_leave_out(sum.path))
            return error_set(err, "lists %s, which it cannot cover", sum.path);
        if (!map_mark(arena, &seen, sum.path, strlen(sum.path)))
            return error_set(err, "lists %s twice", sum.path);
        VEC_PUSH(arena, sums, sum);
        at += length + (at[length] == '\n');
    }
    return sums->count ? 0 : error_set(err, "lists no file");
}
