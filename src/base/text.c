/* SPDX-License-Identifier: Apache-2.0 */
#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool text_equal(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

const char *text_after(const char *text, const char *marker)
{
    const char *found = strstr(text, marker);
    return found ? found + strlen(marker) : NULL;
}

bool text_has_any(const char *text, const char *const *markers)
{
    for (; *markers; markers++)
        if (strstr(text, *markers))
            return true;
    return false;
}

int text_index(const char *text, const char *const *list)
{
    for (int i = 0; list[i]; i++)
        if (text_equal(text, list[i]))
            return i;
    return -1;
}

const char *text_plural(size_t count)
{
    return count == 1 ? "" : "s";
}

bool char_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

bool char_is_alpha(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

bool char_is_alnum(char c)
{
    return char_is_digit(c) || char_is_alpha(c);
}

bool char_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

const char *text_skip_space(const char *text)
{
    while (char_is_space(*text))
        text++;
    return text;
}

static bool is_no_break_space(const char *at)
{
    return at[0] == '\xc2' && at[1] == '\xa0';
}

char *text_trim(char *text)
{
    while (char_is_space(*text) || is_no_break_space(text))
        text += char_is_space(*text) ? 1 : 2;
    char *end = text + strlen(text);
    for (;;) {
        if (end > text && char_is_space(end[-1]))
            end--;
        else if (end - text >= 2 && is_no_break_space(end - 2))
            end -= 2;
        else
            break;
    }
    *end = '\0';
    return text;
}

char *text_lower(char *text)
{
    for (char *at = text; *at; at++)
        if (*at >= 'A' && *at <= 'Z')
            *at += 'a' - 'A';
    return text;
}

static const char *skip_escape(const char *at)
{
    if (at[1] == '[') {
        at += 2 + strspn(at + 2, "0123456789;?");
        return at + (*at && *at != '\n');
    }
    if (at[1] == ']') { /* a window title or a link */
        at += 2 + strcspn(at + 2, "\a\n\x1b");
        return at + (text_starts(at, "\x1b\\") ? 2 : *at == '\a');
    }
    return at + (at[1] == '(' && at[2] && at[2] != '\n' ? 3 : 1);
}

void text_strip_colour(char *text)
{
    char *out = strchr(text, '\x1b');
    if (!out)
        return;
    for (const char *at = out; *at;) {
        if (*at == '\x1b')
            at = skip_escape(at);
        else
            *out++ = *at++;
    }
    *out = '\0';
}

size_t text_words(char *text, char **words, size_t limit)
{
    size_t count = 0;
    char *state = NULL;
    for (char *word = strtok_r(text, " \t\r\n", &state); word;
         word = strtok_r(NULL, " \t\r\n", &state), count++)
        if (count < limit)
            words[count] = word;
    return count;
}

char *text_word(struct arena *arena, const char *text)
{
    text = text_skip_space(text);
    return arena_strndup(arena, text, strcspn(text, " \t\r\n"));
}

char *text_replace(struct arena *arena, const char *text, const char *old,
                   const char *new)
{
    struct buffer out = {0};
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old)) {
        buffer_add(&out, text, (size_t)(at - text));
        buffer_puts(&out, new);
    }
    buffer_puts(&out, text);
    return buffer_finish(&out, arena);
}

string_list text_split(struct arena *arena, const char *text, char separator)
{
    string_list parts = {0};
    for (;;) {
        const char *end = strchrnul(text, separator);
        VEC_PUSH(arena, &parts, arena_strndup(arena, text, (size_t)(end - text)));
        if (!*end)
            return parts;
        text = end + 1;
    }
}

char *text_join(struct arena *arena, const string_list *list, const char *separator)
{
    struct buffer out = {0};
    for (size_t i = 0; i < list->count; i++) {
        buffer_puts(&out, i ? separator : "");
        buffer_puts(&out, list->items[i]);
    }
    return buffer_finish(&out, arena);
}

char *text_choices(struct arena *arena, const char *const *list)
{
    struct buffer out = {0};
    for (; *list; list++) {
        buffer_separate(&out, list[1] ? ", " : " or ");
        buffer_puts(&out, *list);
    }
    return buffer_finish(&out, arena);
}

void list_append(struct arena *arena, string_list *list, const string_list *more)
{
    VEC_EACH(text, more)
        VEC_PUSH(arena, list, *text);
}

bool list_has(const string_list *list, const char *text)
{
    VEC_EACH(item, list)
        if (text_equal(*item, text))
            return true;
    return false;
}

bool lists_overlap(const string_list *some, const string_list *others)
{
    VEC_EACH(text, some)
        if (list_has(others, *text))
            return true;
    return false;
}

static int compare_naturally(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

void list_sort_unique(string_list *list)
{
    if (list->count < 2)
        return;
    qsort(list->items, list->count, sizeof *list->items, compare_naturally);
    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++)
        if (strcmp(list->items[i], list->items[kept - 1]) != 0)
            list->items[kept++] = list->items[i];
    list->count = kept;
}

static size_t digits_length(const char *text)
{
    size_t length = 0;
    while (char_is_digit(text[length]))
        length++;
    return length;
}

size_t number_length(const char *text)
{
    size_t at = *text == '-' || *text == '+';
    size_t digits = digits_length(text + at);
    at += digits;
    if (text[at] == '.') {
        size_t decimals = digits_length(text + at + 1);
        digits += decimals;
        at += decimals + 1;
    }
    if (digits == 0)
        return 0;
    if (text[at] == 'e' || text[at] == 'E') {
        size_t sign = text[at + 1] == '-' || text[at + 1] == '+';
        size_t exponent = digits_length(text + at + 1 + sign);
        at += exponent ? 1 + sign + exponent : 0;
    }
    return at;
}

bool number_parse(const char *text, double *value)
{
    size_t length = number_length(text);
    if (length == 0 || text[length])
        return false;
    *value = strtod(text, NULL);
    /* The bound leaves room for any conversion of units. */
    return fabs(*value) < 1e250;
}

bool integer_parse(const char *text, int64_t *value)
{
    const char *digits = text + (*text == '-');
    if (!*digits || digits[digits_length(digits)])
        return false;
    errno = 0;
    *value = strtoll(text, NULL, 10);
    return errno == 0;
}

int integer_read(const char *name, const char *text, int64_t least, int64_t most,
                 int64_t *value, struct error *err)
{
    if (text && (!integer_parse(text, value) || *value < least || *value > most))
        return error_set(err, "%s is a whole number from %lld to %lld, not '%s'", name,
                         (long long)least, (long long)most, text);
    return 0;
}

int64_t integer_after(const char *text, const char *marker)
{
    const char *at = text_after(text, marker);
    if (!at)
        return -1;
    at = text_skip_space(at);
    size_t length = digits_length(at);
    return length && length <= 18 ? strtoll(at, NULL, 10) : -1;
}

struct number_text number_format(double value, int digits)
{
    struct number_text out;
    double size = fabs(value);
    if (size < 9e15 && (value == floor(value) || size >= pow(10, digits) - 1))
        snprintf(out.text, sizeof out.text, "%.0f", value + 0.0);
    else
        snprintf(out.text, sizeof out.text, "%.*g", digits, value);
    return out;
}

enum { LONGEST_WORD = 64 };

/* Edits (insert, delete, replace, swap neighbours) that turn a into b. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strnlen(a, LONGEST_WORD), columns = strnlen(b, LONGEST_WORD);
    unsigned char cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            int best = (int)(i + j);
            if (i && j) {
                best = cost[i - 1][j - 1] + ((a[i - 1] | 32) != (b[j - 1] | 32));
                if (cost[i - 1][j] + 1 < best)
                    best = cost[i - 1][j] + 1;
                if (cost[i][j - 1] + 1 < best)
                    best = cost[i][j - 1] + 1;
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1] &&
                cost[i - 2][j - 2] + 1 < best)
                best = cost[i - 2][j - 2] + 1;
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[rows][columns];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
    size_t distance = edit_distance(nearest->word, candidate);
    /* "minimum" is nearer to "min" than its edit distance says. */
    if (distance > 2 && strlen(candidate) > 2 && strlen(nearest->word) > 2 &&
        (text_starts(nearest->word, candidate) ||
         text_starts(candidate, nearest->word)))
        distance = 3;
    else if (distance > 2)
        distance++;
    if (!nearest->best || distance < nearest->distance) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

bool nearest_is_slip(const struct nearest *nearest)
{
    return nearest->best && nearest->distance <= (strlen(nearest->word) > 8 ? 2U : 1U);
}

const char *text_nearest(const char *word, const char *const *list)
{
    struct nearest nearest = {.word = word};
    for (; *list; list++)
        nearest_offer(&nearest, *list);
    return nearest.best ? nearest.best : "";
}

size_t utf8_length(const char *text, size_t available)
{
    const unsigned char *at = (const unsigned char *)text;
    if (at[0] < 0x80)
        return 1;
    size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
    if (at[0] < 0xc2 || at[0] > 0xf4 || length > available)
        return 0;
    for (size_t i = 1; i < length; i++)
        if ((at[i] & 0xc0) != 0x80)
            return 0;
    bool overlong = (at[0] == 0xe0 && at[1] < 0xa0) || (at[0] == 0xf0 && at[1] < 0x90);
    bool outside = (at[0] == 0xed && at[1] >= 0xa0) || (at[0] == 0xf4 && at[1] >= 0x90);
    return overlong || outside ? 0 : length;
}

void text_add_printable(struct buffer *out, const char *text)
{
    for (size_t left = strlen(text); left;) {
        const unsigned char *at = (const unsigned char *)text;
        size_t length = utf8_length(text, left);
        if (length == 0 || at[0] < 0x20 || at[0] == 0x7f ||
            (at[0] == 0xc2 && at[1] < 0xa0)) {
            buffer_printf(out, "\\x%02x", at[0]);
            length = 1;
        } else {
            buffer_add(out, text, length);
        }
        text += length;
        left -= length;
    }
}

const char *text_shell_quote(struct arena *arena, const char *text)
{
    const char *at = text;
    while (*at && (char_is_alnum(*at) || strchr("_-+./:,@%=", *at)))
        at++;
    if (*text && !*at)
        return text;
    struct buffer out = {0};
    buffer_putc(&out, '\'');
    for (at = text; *at; at++) {
        if (*at == '\'')
            buffer_puts(&out, "'\\''");
        else
            buffer_putc(&out, *at);
    }
    buffer_putc(&out, '\'');
    return buffer_finish(&out, arena);
}
