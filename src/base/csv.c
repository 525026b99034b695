/* SPDX-License-Identifier: Apache-2.0 */
#include "base/csv.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

enum { HEADER_SEARCH_LINES = 100, HEADER_LIMIT = 16384, NUMBER_LIMIT = 64 };

static bool looks_like_formula(const char *text)
{
    text += strspn(text, "'");
    return *text && strchr("=+-@\t\r", *text);
}

/* Unquote in place. Returns what follows the closing quote, or NULL. */
static char *take_quoted(struct csv *csv, char *quote)
{
    char *out = quote;
    for (char *at = quote + 1; *at; at++) {
        if (*at == '"' && *++at != '"') {
            *out = '\0';
            return at;
        }
        csv->next_line += *at == '\n';
        *out++ = *at;
    }
    return NULL;
}

static char *skip_padding(const struct csv *csv, char *at)
{
    while (*at == ' ' || (*at == '\t' && csv->delimiter != '\t'))
        at++;
    return at;
}

static int read_row(struct csv *csv, struct error *err)
{
    csv->line = csv->next_line++;
    csv->count = 0;
    for (char ending = csv->delimiter; ending == csv->delimiter;) {
        char *cell = skip_padding(csv, csv->next), *at = cell;
        if (*cell == '"') {
            if (!(at = take_quoted(csv, cell)))
                return error_set(err, "a quote is never closed");
            at = skip_padding(csv, at);
            if (*at && *at != '\n' && *at != csv->delimiter)
                return error_set(err, "text follows a closing quote");
        }
        while (*at && *at != '\n' && *at != csv->delimiter)
            at++;
        ending = *at;
        *at = '\0';
        csv->next = at + (ending != '\0');
        if (csv->count == CSV_COLUMN_LIMIT)
            return error_set(err, "more than the limit of %d columns",
                             CSV_COLUMN_LIMIT);
        cell = text_trim(cell);
        csv->cells[csv->count++] = cell + (*cell == '\'' && looks_like_formula(cell));
    }
    return 0;
}

int csv_next(struct csv *csv, struct error *err)
{
    while (*csv->next) {
        if (read_row(csv, err) < 0)
            return -1;
        for (size_t i = 0; i < csv->count; i++)
            if (*csv->cells[i])
                return 1;
    }
    return 0;
}

static bool is_header(const char *line, size_t length, char delimiter,
                      const char *const *required)
{
    char copy[HEADER_LIMIT];
    struct error ignored;
    memcpy(copy, line, length);
    copy[length] = '\0';
    struct csv row = {.next = copy, .delimiter = delimiter};
    if (csv_next(&row, &ignored) != 1 || row.count < 2)
        return false;
    for (; *required; required++) {
        size_t i = 0;
        while (i < row.count && strcasecmp(row.cells[i], *required) != 0)
            i++;
        if (i == row.count)
            return false;
    }
    return true;
}

bool csv_find_header(struct csv *csv, char *text, const char *const *required)
{
    for (unsigned line = 1; *text && line <= HEADER_SEARCH_LINES; line++) {
        size_t length = strcspn(text, "\n");
        for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
            if (length < HEADER_LIMIT &&
                is_header(text, length, *delimiter, required)) {
                *csv = (struct csv){
                    .next = text, .next_line = line, .delimiter = *delimiter};
                return true;
            }
        }
        text += length + (text[length] != '\0');
    }
    return false;
}

/* The length of a thousands separator at `at`, given the decimal mark. */
static size_t separator_length(const char *at, char mark)
{
    if (*at == ' ' || *at == '\'' || *at == (mark == '.' ? ',' : '.'))
        return 1;
    if (text_starts(at, "\xc2\xa0"))
        return 2;
    return text_starts(at, "\xe2\x80\xaf") || text_starts(at, "\xe2\x80\x99") ? 3 : 0;
}

/* Read a cell on the assumption that `mark` is its decimal mark. */
static bool read_with_mark(const char *cell, char mark, double *value)
{
    char plain[NUMBER_LIMIT + 1];
    size_t length = 0;
    if (strlen(cell) > NUMBER_LIMIT)
        return false;
    if (*cell == '-' || *cell == '+')
        plain[length++] = *cell++;
    size_t digits = strspn(cell, "0123456789");
    bool may_group = digits >= 1 && digits <= 3 && *cell != '0';
    for (;;) {
        memcpy(plain + length, cell, digits);
        length += digits;
        cell += digits;
        size_t separator = may_group ? separator_length(cell, mark) : 0;
        if (!separator || strspn(cell + separator, "0123456789") != 3)
            break;
        cell += separator;
        digits = 3;
    }
    if (*cell == '.' && mark != '.')
        return false;
    strcpy(plain + length, cell); // NOLINT(clang-analyzer-security.insecureAPI.strcpy)
    if (*cell == mark)
        plain[length] = '.';
    return number_parse(plain, value);
}

char csv_decimal_mark(const char *cell)
{
    double ignored;
    bool point = read_with_mark(cell, '.', &ignored);
    bool comma = read_with_mark(cell, ',', &ignored);
    return (char)(point == comma ? '\0' : point ? '.' : ',');
}

int csv_number(const char *cell, char mark, double *value)
{
    if (mark == '.' && number_parse(cell, value))
        return 1;
    double point = 0, comma = 0;
    bool as_point = read_with_mark(cell, '.', &point);
    bool as_comma = read_with_mark(cell, ',', &comma);
    if (as_point && as_comma && point != comma) {
        /* One separator before three digits: trust it only as the file's mark. */
        *value = mark == '.' ? point : comma;
        return mark && strchr(cell, mark) ? 1 : -1;
    }
    *value = as_point ? point : comma;
    return as_point || as_comma;
}

void csv_add_cell(struct buffer *out, const char *text)
{
    double ignored;
    bool guard = looks_like_formula(text) && !number_parse(text, &ignored);
    if (!guard && !strpbrk(text, ",;\"\n\r\t")) {
        buffer_puts(out, text);
        return;
    }
    buffer_puts(out, guard ? "\"'" : "\"");
    for (; *text; text++) {
        if (*text == '"')
            buffer_putc(out, '"');
        buffer_putc(out, *text);
    }
    buffer_putc(out, '"');
}
