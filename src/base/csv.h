/* SPDX-License-Identifier: Apache-2.0 */
/* CSV as people and spreadsheets save it. */
#pragma once

#include "base/buffer.h"

enum { CSV_COLUMN_LIMIT = 256 };

struct csv {
    char *next; /* the text still to read; it is edited in place */
    unsigned next_line;
    char delimiter;
    unsigned line; /* where the current row starts */
    size_t count;  /* its cells, which are unquoted and trimmed */
    char *cells[CSV_COLUMN_LIMIT];
};

/* Find the header: the first line whose cells, split at a comma, semicolon, tab or bar,
 * include each of the lower-case `required` names in any case. On success the next row
 * read is that header. The text is not changed. */
bool csv_find_header(struct csv *csv, char *text, const char *const *required);
/* The same, among the top lines. */
bool csv_find_header_within(struct csv *csv, char *text, const char *const *required,
                            unsigned lines);

/* Read the next row that is neither blank nor Markdown's fence or rule. Returns 1, 0 at
 * the end, or -1. */
int csv_next(struct csv *csv, struct error *err);
/* Whether the row starts with # and is no data. One of the full `width` that starts
 * with a value such as "#2" or "#REF!" is data, unless that stands in the column
 * `key`. */
bool csv_is_comment(const struct csv *csv, size_t key, size_t width);

/* Read a number that may have grouped digits. `mark` is the decimal mark of the
 * file, which settles a spelling such as "1,234". Returns 1, 0 if the cell is no
 * number, or -1 if it is ambiguous. */
int csv_number(const char *cell, char mark, double *value);
/* The decimal mark that a cell proves ("391,2" does, "1,234" does not), or 0. */
char csv_decimal_mark(const char *cell);

/* Append one cell. Text that a spreadsheet would run as a formula gets a leading
 * apostrophe, which csv_next() takes off again. */
void csv_add_cell(struct buffer *out, const char *text);
