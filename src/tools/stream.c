/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/stream.h"

#include <string.h>

#include "base/text.h"

enum { MOST_DIGITS = 18 };

bool stream_recognise(const char *text)
{
    return text_starts(text_skip_space(text), STREAM_MARK);
}

struct piece_reader piece_open(const char *text, size_t length, unsigned lines_before)
{
    return (struct piece_reader){text, text + length, lines_before};
}

static bool begins(const struct piece_line *line, const char *prefix)
{
    size_t length = strlen(prefix);
    return line->length >= length && memcmp(line->text, prefix, length) == 0;
}

/* Moves past the digits; -1 if there are none. A newline always ends them. */
static int64_t take_integer(const char **text)
{
    int64_t value = 0;
    int digits = 0;
    for (; char_is_digit(**text) && digits < MOST_DIGITS; (*text)++, digits++)
        value = value * 10 + (**text - '0');
    return digits && !char_is_digit(**text) ? value : -1;
}

static int64_t field(const struct piece_line *line, const char *key)
{
    const char *at = memmem(line->text, line->length, key, strlen(key));
    if (!at)
        return -1;
    at += strlen(key);
    at += strspn(at, " ");
    return take_integer(&at);
}

static bool take_count(struct piece_reader *reader, const struct piece_line *line)
{
    const char *at = line->text + 1;
    int64_t member = *line->text == '@' ? take_integer(&at) : -1;
    if (member < 0 || *at++ != ' ')
        return false;
    int64_t count = take_integer(&at);
    if (count < 0 || *at != '\n')
        return false;
    reader->member = (size_t)member;
    reader->owed = (size_t)count;
    return true;
}

static void classify(struct piece_reader *reader, struct piece_line *line)
{
    static const char *const prefixes[] = {[PIECE_HEAD] = STREAM_MARK,
                                           [PIECE_BEGIN] = "{\"stream\": \"begin\"",
                                           [PIECE_START] = "{\"stream\": \"start\"",
                                           [PIECE_END] = "{\"stream\": \"end\"",
                                           [PIECE_OVER] = "{\"stream\": \"over\""};
    enum piece_kind kind = PIECE_HEAD;
    while (kind < PIECE_GARBLED && !begins(line, prefixes[kind]))
        kind++;
    int64_t at_us = field(line, "\"at\":"),
            member = kind == PIECE_START || kind == PIECE_END
                         ? field(line, "\"member\":")
                         : 0;
    line->kind = at_us < 0 || member < 0 ? PIECE_GARBLED : kind;
    if (line->kind == PIECE_GARBLED)
        return;
    line->member = (size_t)member;
    line->at_us = at_us;
    if (kind == PIECE_HEAD)
        reader->at_us = at_us;
}

/* What is left has no newline, or lacks lines that were announced. */
static bool take_rest(struct piece_reader *reader, struct piece_line *line)
{
    bool is_cut = reader->owed || reader->next < reader->end;
    *line = (struct piece_line){PIECE_GARBLED, "\n", .number = reader->number + 1,
                                .at_us = reader->at_us};
    reader->next = reader->end;
    reader->owed = 0;
    return is_cut;
}

bool piece_next(struct piece_reader *reader, struct piece_line *line)
{
    for (;;) {
        const char *text = reader->next,
                   *end = memchr(text, '\n', (size_t)(reader->end - text));
        if (!end)
            return take_rest(reader, line);
        reader->next = end + 1;
        *line =
            (struct piece_line){PIECE_OUTPUT,     text,           (size_t)(end - text),
                                ++reader->number, reader->member, reader->at_us};
        if (reader->owed) {
            reader->owed--;
            return true;
        }
        if (line->length && !take_count(reader, line) &&
            !begins(line, "# shakedown: ")) {
            classify(reader, line);
            return true;
        }
    }
}

json_t *piece_json(const struct piece_line *line)
{
    return json_loadb(line->text, line->length, 0, NULL);
}

size_t piece_length(const char *text, size_t length)
{
    struct piece_reader reader = piece_open(text, length, 0);
    struct piece_line line;
    for (bool is_first = true; piece_next(&reader, &line); is_first = false)
        if (line.kind == PIECE_HEAD && !is_first)
            return (size_t)(line.text - text);
    return length;
}
