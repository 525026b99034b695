/* SPDX-License-Identifier: Apache-2.0 */
/* Small string operations, strict numbers and "did you mean". */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

/* NULL equals only NULL. */
bool text_equal(const char *a, const char *b);
bool text_starts(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);
/* What follows the first `marker` in `text`, or NULL. */
const char *text_after(const char *text, const char *marker);
/* Whether `text` holds any entry of a NULL-terminated list. */
bool text_has_any(const char *text, const char *const *markers);
/* The position of `text` in a NULL-terminated list, or -1. */
int text_index(const char *text, const char *const *list);
/* "s" unless count is 1. */
const char *text_plural(size_t count);

bool char_is_digit(char c);
bool char_is_alpha(char c);
bool char_is_alnum(char c);
bool char_is_space(char c);

const char *text_skip_space(const char *text);
/* These work in place. Trimming takes no-break spaces too. */
char *text_trim(char *text);
char *text_lower(char *text);
/* Drop a terminal's colour codes, titles and links. */
void text_strip_colour(char *text);
/* Split at white space into at most `limit` words. Returns how many there were. */
size_t text_words(char *text, char **words, size_t limit);
/* A copy of the next word. */
char *text_word(struct arena *arena, const char *text);

/* A copy with every `old`, which is not empty, replaced. */
char *text_replace(struct arena *arena, const char *text, const char *old,
                   const char *new);
string_list text_split(struct arena *arena, const char *text, char separator);
char *text_join(struct arena *arena, const string_list *list, const char *separator);
/* "a, b or c" from a NULL-terminated list. */
char *text_choices(struct arena *arena, const char *const *list);
void list_append(struct arena *arena, string_list *list, const string_list *more);
bool list_has(const string_list *list, const char *text);
bool lists_overlap(const string_list *some, const string_list *others);
/* Sort so that "gpu2" comes before "gpu10", and drop repeats. */
void list_sort_unique(string_list *list);

/* The length of the decimal number that `text` starts with; 0 if there is none. */
size_t number_length(const char *text);
/* These take the whole text: no blanks, hexadecimal, NaN, infinity or overflow. */
bool number_parse(const char *text, double *value);
bool integer_parse(const char *text, int64_t *value);
/* An integer within limits, for a setting that the error calls `name`. Leaves `value`
 * alone if the text is NULL. */
int integer_read(const char *name, const char *text, int64_t least, int64_t most,
                 int64_t *value, struct error *err);
/* The unsigned integer after `marker` and any blanks, or -1. */
int64_t integer_after(const char *text, const char *marker);

struct number_text {
    char text[40];
};
/* Up to `digits` significant digits, with no exponent for ordinary magnitudes. */
struct number_text number_format(double value, int digits);

/* Keeps the candidate that is closest to `word`. */
struct nearest {
    const char *word;
    const char *best;
    size_t distance;
};
void nearest_offer(struct nearest *nearest, const char *candidate);
/* Whether the best candidate is close enough to be a slip of the hand. */
bool nearest_is_slip(const struct nearest *nearest);
const char *text_nearest(const char *word, const char *const *list);

/* The length of the valid UTF-8 sequence at `text`, or 0. */
size_t utf8_length(const char *text, size_t available);
/* Append text with control characters and invalid bytes written as \xNN. */
void text_add_printable(struct buffer *out, const char *text);
/* The text as one word of a POSIX shell command. */
const char *text_shell_quote(struct arena *arena, const char *text);
