/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/inference/skim.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { MOST_DEPTH = 64, MOST_DIGITS = 9, REPLACEMENT = 0xfffd };

static bool spoil(struct skim *skim)
{
    skim->is_bad = true;
    skim->at = "";
    return false;
}

char skim_peek(struct skim *skim)
{
    while (*skim->at == ' ' || *skim->at == '\n' || *skim->at == '\t')
        skim->at++;
    return *skim->at;
}

static bool take(struct skim *skim, char mark)
{
    bool is_next = skim_peek(skim) == mark;
    skim->at += is_next;
    return is_next;
}

/* From after the opening quote. */
static bool pass_text(struct skim *skim)
{
    const char *at = skim->at;
    for (; *at != '"'; at++)
        if (!*at || (*at == '\\' && !*++at))
            return spoil(skim);
    skim->at = at + 1;
    return true;
}

static bool has_more(struct skim *skim, char closing)
{
    bool is_first = skim->is_first;
    skim->is_first = false;
    return !skim->is_bad && !take(skim, closing) &&
           (is_first || take(skim, ',') || spoil(skim));
}

bool skim_item(struct skim *skim)
{
    return has_more(skim, ']');
}

bool skim_member(struct skim *skim)
{
    if (!has_more(skim, '}'))
        return false;
    if (!take(skim, '"'))
        return spoil(skim);
    skim->key = skim->at;
    if (!pass_text(skim))
        return false;
    skim->key_length = (size_t)(skim->at - 1 - skim->key);
    return take(skim, ':') || spoil(skim);
}

/* Python writes the last three for a log probability. */
static void pass_scalar(struct skim *skim)
{
    static const char *const words[] = {"null", "true",     "false",
                                        "NaN",  "Infinity", "-Infinity"};
    size_t length = char_is_alpha(*skim->at) ? 0 : number_length(skim->at);
    for (size_t i = 0; !length && i < COUNT_OF(words); i++)
        length = text_starts(skim->at, words[i]) ? strlen(words[i]) : 0;
    skim->at += length;
    if (!length)
        spoil(skim);
}

static void pass(struct skim *skim, int depth)
{
    if (depth > MOST_DEPTH)
        spoil(skim);
    else if (take(skim, '"'))
        pass_text(skim);
    else if (take(skim, '{'))
        for (skim->is_first = true; skim_member(skim);)
            pass(skim, depth + 1);
    else if (take(skim, '['))
        for (skim->is_first = true; skim_item(skim);)
            pass(skim, depth + 1);
    else
        pass_scalar(skim);
}

bool skim_pass(struct skim *skim)
{
    bool is_null = skim_peek(skim) == 'n';
    pass(skim, 0);
    return !is_null;
}

static bool enter(struct skim *skim, char opening)
{
    if (take(skim, opening))
        return skim->is_first = true;
    pass(skim, 0);
    return false;
}

bool skim_object(struct skim *skim)
{
    return enter(skim, '{');
}

bool skim_array(struct skim *skim)
{
    return enter(skim, '[');
}

int64_t skim_count(struct skim *skim)
{
    skim_peek(skim);
    const char *start = skim->at;
    size_t digits = strspn(start, "0123456789");
    pass(skim, 0);
    return digits && digits <= MOST_DIGITS && skim->at == start + digits
               ? strtol(start, NULL, 10)
               : -1;
}

/* The code of a \u escape at `at`, or -1. */
static long escaped_code(const char *at)
{
    char digits[5] = "";
    if (at[0] != '\\' || at[1] != 'u' || strspn(at + 2, "0123456789abcdefABCDEF") < 4)
        return -1;
    memcpy(digits, at + 2, 4);
    return strtol(digits, NULL, 16);
}

/* Returns what follows the escape, or NULL. */
static const char *add_escape(struct buffer *text, const char *at)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    long code = escaped_code(at);
    if (code < 0) {
        const char *letter = strchr(letters, at[1]);
        if (letter)
            buffer_putc(text, meanings[letter - letters]);
        return letter ? at + 2 : NULL;
    }
    long low = code >> 10 == 0x36 ? escaped_code(at + 6) : -1;
    if (low >= 0xdc00 && low <= 0xdfff) {
        buffer_put_utf8(text, 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff)));
        return at + 12;
    }
    buffer_put_utf8(text, code == 0 || code >> 11 == 0x1b ? REPLACEMENT : code);
    return at + 6;
}

bool skim_text(struct skim *skim, struct buffer *text)
{
    if (!take(skim, '"')) {
        pass(skim, 0);
        return false;
    }
    const char *at = skim->at;
    if (!pass_text(skim))
        return false;
    buffer_cut(text, 0);
    while (at && *at != '"') {
        size_t plain = strcspn(at, "\"\\");
        buffer_add(text, at, plain);
        at = at[plain] == '\\' ? add_escape(text, at + plain) : at + plain;
    }
    return at || spoil(skim);
}
