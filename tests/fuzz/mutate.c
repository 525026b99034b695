/* SPDX-License-Identifier: Apache-2.0 */
/* Changes to a text that keep most of its form: of numbers, fields, lines and bytes. */
#include <string.h>

#include "base/text.h"
#include "fuzz.h"

enum { GROWTH_LIMIT = 1 << 20, KEY_BYTES = 10 };

static const char *const extremes[] = {"0",
                                       "-1",
                                       "1",
                                       "2",
                                       "0.0",
                                       "-0.5",
                                       "1e308",
                                       "-1e308",
                                       "1.7e308",
                                       "1e-308",
                                       "5e-324",
                                       "1e999",
                                       "1e19",
                                       "1e10",
                                       "nan",
                                       "inf",
                                       "255",
                                       "256",
                                       "65536",
                                       "1000000",
                                       "2147483647",
                                       "2147483648",
                                       "-2147483648",
                                       "4294967295",
                                       "4294967296",
                                       "9007199254740993",
                                       "999999999999999999",
                                       "9223372036854775807",
                                       "-9223372036854775808",
                                       "9223372036854775808",
                                       "18446744073709551615",
                                       "9999999999999999999999999999999999"};
static const char *const values[] = {"null", "true",   "false",    "\"\"",
                                     "[]",   "{}",     "0",        "\"x\"",
                                     "[0]",  "[null]", "[[], {}]", "1e308"};
static const char *const splinters[] = {
    "\n", "\r", "\t", " ",   "\xff",   "\x1b[", "\"",        "'",    "\\", ",",
    ":",  "=",  "{",  "}",   "[",      "]",     "(",         ")",    "|",  "#",
    "-",  "/",  "%s", "N/A", "\nn1: ", "../",   "[0-99999]", "&a *a"};

struct mutation {
    struct buffer *text;
    const struct buffer *other;
    uint64_t state;
};

struct span {
    size_t from, to;
};

/* Knuth's generator for MMIX; its high bits are the good ones. */
static size_t draw(struct mutation *m, size_t bound)
{
    m->state = m->state * 6364136223846793005U + 1442695040888963407U;
    return bound ? (size_t)(m->state >> 33) % bound : 0;
}
#define CHOOSE(m, list) ((list)[draw(m, COUNT_OF(list))])

/* `data` may lie in the text. */
static void replace(struct buffer *text, struct span span, const char *data,
                    size_t length)
{
    struct buffer changed = {0};
    buffer_text(&changed);
    buffer_add(&changed, text->data, span.from);
    buffer_add(&changed, data, length);
    buffer_add(&changed, text->data + span.to, text->length - span.to);
    buffer_release(text);
    *text = changed;
}

/* What lies between two of the marks, and the second of them. */
static struct span draw_piece(struct mutation *m, const struct buffer *text,
                              const char *marks, size_t near)
{
    size_t at = near ? near - 1 + draw(m, 80) : draw(m, text->length);
    struct span span = {at < text->length ? at : text->length};
    span.to = span.from + strcspn(text->data + span.from, marks);
    span.to += span.to < text->length;
    while (span.from && !strchr(marks, text->data[span.from - 1]))
        span.from--;
    return span;
}

static struct span number_at(const struct buffer *text, size_t at)
{
    return (struct span){at, at + strspn(text->data + at, "0123456789.")};
}

/* And a word, since hashes would otherwise take most of the draws. */
static bool starts_number(const char *data, size_t at)
{
    return char_is_digit(data[at]) && (!at || strchr(" \t\n:=,[(/\"", data[at - 1]));
}

static struct span draw_number(struct mutation *m)
{
    const char *data = m->text->data;
    /* Settings stand once, at the top. */
    size_t at = draw(m, m->text->length >> (draw(m, 3) ? 0 : draw(m, 6)));
    while (at < m->text->length && !starts_number(data, at))
        at++;
    return number_at(m->text, at);
}

static void change_number(struct mutation *m)
{
    struct span span = draw_number(m);
    const char *number = CHOOSE(m, extremes);
    replace(m->text, span, number, strlen(number));
}

/* Each number that follows the same key, so that sums and differences overflow. */
static void change_numbers(struct mutation *m)
{
    size_t first = draw_number(m).from, done = 0;
    if (first < KEY_BYTES)
        return;
    const char *numbers[2] = {CHOOSE(m, extremes)}, *data = m->text->data;
    numbers[1] = draw(m, 2) ? numbers[0] : CHOOSE(m, extremes);
    struct buffer changed = {0};
    buffer_text(&changed);
    for (size_t at = KEY_BYTES, count = 0; at < m->text->length; at++) {
        if (at < done || !char_is_digit(data[at]) ||
            memcmp(data + at - KEY_BYTES, data + first - KEY_BYTES, KEY_BYTES) != 0)
            continue;
        buffer_add(&changed, data + done, at - done);
        buffer_puts(&changed, numbers[count++ % 2]);
        done = number_at(m->text, at).to;
    }
    replace(m->text, (struct span){0, done}, changed.data, changed.length);
    buffer_release(&changed);
}

/* Many at once, to values that JSON allows. */
static void shower_numbers(struct mutation *m)
{
    static const char *const numbers[] = {"0",
                                          "-1",
                                          "1e200",
                                          "1e308",
                                          "1e-300",
                                          "2147483647",
                                          "999999999999999999",
                                          "9223372036854775807",
                                          "-9223372036854775807"};
    const char *number = CHOOSE(m, numbers), *data = m->text->data;
    size_t one_in = (size_t)4 << draw(m, 6), done = 0;
    struct buffer changed = {0};
    buffer_text(&changed);
    for (size_t at = 0; at < m->text->length; at++) {
        if (at < done || !starts_number(data, at) || draw(m, one_in))
            continue;
        buffer_add(&changed, data + done, at - done);
        buffer_puts(&changed, number);
        done = number_at(m->text, at).to;
    }
    replace(m->text, (struct span){0, done}, changed.data, changed.length);
    buffer_release(&changed);
}

/* The value after a colon, with all that it nests, becomes one of another type. */
static void change_value(struct mutation *m)
{
    const char *data = m->text->data, *value = CHOOSE(m, values);
    size_t from = draw_piece(m, m->text, ":", 0).to, to = from;
    for (int depth = 0; data[to] && (depth || !strchr(",}]\n", data[to])); to++)
        depth += (strchr("{[", data[to]) != NULL) - (strchr("}]", data[to]) != NULL);
    replace(m->text, (struct span){from + (data[from] == ' '), to}, value,
            strlen(value));
}

/* Drop, repeat or swap lines, fields or words. */
static void rearrange(struct mutation *m)
{
    static const char *const marks[] = {"\n", "\n", ",{\n", ",{\n", " \n"};
    static const size_t repeats[] = {0, 0, 0, 0, 2, 2, 3, 70, 300};
    const char *mark = CHOOSE(m, marks), *data = m->text->data;
    struct span a = draw_piece(m, m->text, mark, 0),
                b = draw_piece(m, m->text, mark, draw(m, 2) ? a.to + 1 : 0);
    struct buffer with = {0};
    buffer_text(&with);
    if (b.from >= a.to && draw(m, 2)) {
        buffer_add(&with, data + b.from, b.to - b.from);
        buffer_add(&with, data + a.to, b.from - a.to);
        buffer_add(&with, data + a.from, a.to - a.from);
        a.to = b.to;
    } else {
        for (size_t left = CHOOSE(m, repeats); left-- && with.length < GROWTH_LIMIT;)
            buffer_add(&with, data + a.from, a.to - a.from);
    }
    replace(m->text, a, with.data, with.length);
    buffer_release(&with);
}

static void splice(struct mutation *m)
{
    const struct buffer *source = draw(m, 2) ? m->other : m->text;
    const char *mark = draw(m, 2) ? "\n" : " \n";
    struct span piece = draw_piece(m, source, mark, 0),
                place = draw_piece(m, m->text, mark, 0);
    replace(m->text, place, source->data + piece.from, piece.to - piece.from);
}

static void garble(struct mutation *m)
{
    size_t at = draw(m, m->text->length + 1), left = m->text->length - at;
    size_t lost = draw(m, 8) ? draw(m, left < 4 ? left : 4) : left;
    const char *splinter = CHOOSE(m, splinters), byte = (char)draw(m, 256);
    if (draw(m, 3))
        replace(m->text, (struct span){at, at + lost}, splinter, strlen(splinter));
    else
        replace(m->text, (struct span){at, at + (left > 0)}, &byte, 1);
}

void mutate(struct buffer *text, const struct buffer *other, uint64_t seed)
{
    static void (*const changes[])(struct mutation * m) = {
        change_number,  change_number,  change_numbers, change_numbers,
        shower_numbers, shower_numbers, change_value,   rearrange,
        rearrange,      splice,         garble};
    struct mutation m = {text, other, seed * 0x9e3779b97f4a7c15U};
    for (size_t left = 1 + draw(&m, draw(&m, 2) ? 2 : 8); left; left--)
        CHOOSE(&m, changes)(&m);
}
