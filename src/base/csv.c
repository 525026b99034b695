/* SPDX-License-Identifier: Apache-2.0 */
#include "base/csv.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

enum { NUMBER_LIMIT = 64 };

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

/* Returns 1 if another cell follows in the row, 0 if not, or -1. */
static int read_cell(struct csv *csv, char **cell, struct error *err)
{
    char *start = skip_padding(csv, csv->next), *at = start;
    if (*start == '"') {
        if (!(at = take_quoted(csv, start)))
            return error_set(err, "a quote is never closed");
        at = skip_padding(csv, at);
        if (*at && *at != '\n' && *at != csv->delimiter)
            return error_set(err, "text follows a closing quote");
    }
    while (*at && *at != '\n' && *at != csv->delimiter)
        at++;
    char ending = *at;
    *at = '\0';
    csv->next = at + (ending != '\0');
    start = text_trim(start);
    *cell = start + (*start == '\'' && looks_like_formula(start));
    return ending == csv->delimiter;
}

static int read_row(struct csv *csv, struct error *err)
{
    int more = 1;
    csv->line = csv->next_line++;
    for (csv->count = 0; more > 0; csv->count += more >= 0) {
        if (csv->count == CSV_COLUMN_LIMIT)
            return error_set(err, "more than the limit of %d columns",
                             CSV_COLUMN_LIMIT);
        more = read_cell(csv, &csv->cells[csv->count], err);
    }
    return more;
}

/* A blank row, or the fence or the rule under the header of pasted Markdown. */
static bool says_nothing(const struct csv *csv)
{
    if (csv->count == 1 && text_starts(csv->cells[0], "```"))
        return true;
    for (size_t i = 0; i < csv->count; i++) {
        const char *cell = csv->cells[i];
        if (*cell &&
            (csv->delimiter != '|' || cell[strspn(cell, ":-")] || !strstr(cell, "--")))
            return false;
    }
    return true;
}

int csv_next(struct csv *csv, struct error *err)
{
    while (*csv->next) {
        if (read_row(csv, err) < 0)
            return -1;
        if (!says_nothing(csv))
            return 1;
    }
    return 0;
}

bool csv_is_comment(const struct csv *csv, size_t key, size_t width)
{
    const char *first = csv->cells[0];
    if (*first != '#')
        return false;
    bool is_value = char_is_digit(first[1]) || text_ends(first, "!") ||
                    text_ends(first, "?") || text_equal(first, "#N/A");
    return !is_value || key == 0 || csv->count < width;
}

/* One that is too wide is a header too, so that its table is refused and not passed
 * over. */
static bool is_header(char *line, char delimiter, const char *const *required)
{
    char *cell;
    struct error ignored;
    struct csv row = {.next = line, .delimiter = delimiter};
    unsigned missing = 0;
    for (size_t i = 0; required[i]; i++)
        missing |= 1U << i;
    for (int more = 1; more; row.count++) {
        if ((more = read_cell(&row, &cell, &ignored)) < 0)
            return false;
        for (size_t i = 0; required[i]; i++)
            if (strcasecmp(cell, required[i]) == 0)
                missing &= ~(1U << i);
    }
    return !missing && row.count >= 2;
}

/* The delimiter that makes the line a header, or 0. */
static char header_delimiter(struct buffer *copy, const char *line, size_t length,
                             const char *const *required)
{
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        if (!memchr(line, *delimiter, length))
            continue;
        buffer_cut(copy, 0);
        buffer_add(copy, line, length);
        if (is_header(copy->data, *delimiter, required))
            return *delimiter;
    }
    return '\0';
}

/* `word` is in lower case. Much faster than parsing each line of a long log. */
static bool mentions(const char *line, size_t length, const char *word)
{
    size_t size = strlen(word);
    for (size_t i = 0; i + size <= length; i++)
        if ((line[i] | ' ') == (word[0] | ' ') &&
            (line[i + size - 1] | ' ') == (word[size - 1] | ' ') &&
            strncasecmp(line + i, word, size) == 0)
            return true;
    return false;
}

bool csv_find_header_within(struct csv *csv, char *text, const char *const *required,
                            unsigned lines)
{
    struct buffer copy = {0};
    char delimiter = '\0';
    for (unsigned line = 1; *text && line <= lines && !delimiter; line++) {
        size_t length = (size_t)(strchrnul(text, '\n') - text);
        if (mentions(text, length, required[0]) &&
            (delimiter = header_delimiter(&copy, text, length, required)))
            *csv =
                (struct csv){.next = text, .next_line = line, .delimiter = delimiter};
        text += length + (text[length] != '\0');
    }
    buffer_release(&copy);
    return delimiter;
}

bool csv_find_header(struct csv *csv, char *text, const char *const *required)
{
    return csv_find_header_within(csv, text, required, UINT_MAX - 1);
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
