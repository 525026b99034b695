/* SPDX-License-Identifier: Apache-2.0
 * Reads a trace of requests: ours, Mooncake's, Azure's or BurstGPT's. */
#include "analysis/inference/traffic.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "analysis/inference/draws.h"
#include "base/clock.h"
#include "base/csv.h"
#include "base/decode.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/text.h"

enum field { TIME, INPUT, OUTPUT, PROMPT, TENANT, FIELDS };

/* Microseconds up to here fit a double exactly. */
#define LATEST_US 9e15

struct format {
    const char *names[FIELDS]; /* in lower case */
    double tick_us;
};

static const struct format formats[] = {
    {{"time", "input", "output", "prompt", "tenant"}, 1e6},
    {{"timestamp", "input_length", "output_length"}, 1e3},     /* Mooncake */
    {{"timestamp", "contexttokens", "generatedtokens"}, 1e6},  /* Azure */
    {{"timestamp", "request tokens", "response tokens"}, 1e6}, /* BurstGPT */
};

#define NO_FORMAT                                                                      \
    "a trace is JSON lines or CSV with `time`, `input` and `output`, or one of "       \
    "Mooncake, Azure or BurstGPT"

/* Until they are put in order, `due_s` holds microseconds by the trace's own clock. */
struct reader {
    struct arena *arena;
    const struct format *format;
    arrival_list *arrivals;
    bool has_decimal_comma; /* as a spreadsheet that separates by semicolons writes */
    unsigned line;
    struct error *err;
};

/* Two digits, or -1. */
static int pair_at(const char *at)
{
    return char_is_digit(at[0]) && char_is_digit(at[1])
               ? (at[0] - '0') * 10 + at[1] - '0'
               : -1;
}

/* Nothing, Z, +01, +0100 or +01:00. */
static bool parse_zone(const char *text, int *minutes)
{
    *minutes = 0;
    if (!*text || text_equal(text, "Z"))
        return true;
    if (!strchr("+-", *text) || pair_at(text + 1) < 0)
        return false;
    const char *rest = text + 3 + (text[3] == ':');
    if (text[3] && (pair_at(rest) < 0 || rest[2]))
        return false;
    *minutes = (pair_at(text + 1) * 60 + (text[3] ? pair_at(rest) : 0)) *
               (*text == '-' ? -1 : 1);
    return true;
}

/* 2023-11-16 18:15:46.6805900, with a blank or a T. */
static bool parse_moment(const char *text, double *time_us)
{
    char day[11] = "";
    int64_t date;
    int zone;
    if (strlen(text) < 19 || !strchr(" T", text[10]) || text[13] != ':' ||
        text[16] != ':')
        return false;
    memcpy(day, text, 10);
    int hour = pair_at(text + 11), minute = pair_at(text + 14),
        second = pair_at(text + 17);
    const char *at = text + 19;
    int64_t micros = 0;
    if (*at == '.')
        for (int64_t worth = 100000; char_is_digit(*++at); worth /= 10)
            micros += worth * (*at - '0');
    if (!date_parse(day, &date) || hour < 0 || hour > 23 || minute < 0 || minute > 59 ||
        second < 0 || second > 60 || !parse_zone(at, &zone))
        return false;
    int64_t minutes = (date * 24 + hour) * 60 + minute - zone;
    *time_us = (double)((minutes * 60 + second) * 1000000 + micros);
    return true;
}

static int read_time(const struct reader *r, const char *text, double *time_us)
{
    if (number_parse(text, time_us) ||
        (r->has_decimal_comma && csv_number(text, ',', time_us) == 1))
        *time_us = round(*time_us * r->format->tick_us);
    else if (!parse_moment(text, time_us))
        *time_us = INFINITY;
    return fabs(*time_us) <= LATEST_US
               ? 0
               : error_set(r->err, "`%s` is %sseconds, or a date and time, not '%.40s'",
                           r->format->names[TIME],
                           r->format->tick_us < 1e6 ? "milli" : "", text);
}

/* A request that failed is recorded with no tokens. It was still made, so it gets one.
 */
static int read_length(const struct reader *r, enum field field, const char *text,
                       int *length)
{
    double tokens;
    /* Where commas mark decimals, 2.000 may be two thousand. */
    bool is_grouped = r->has_decimal_comma && csv_number(text, ',', &tokens) < 0;
    if (is_grouped || !number_parse(text, &tokens) || tokens < 0 ||
        tokens > INFERENCE_MOST_TOKENS || tokens != floor(tokens))
        return error_set(r->err,
                         "`%s` is a whole number of tokens up to %d, not '%.40s'%s",
                         r->format->names[field], INFERENCE_MOST_TOKENS, text,
                         strpbrk(text, ".,' ") ? "; write it with digits alone" : "");
    *length = tokens < 1 ? 1 : (int)tokens;
    return 0;
}

/* A field that the row lacks is "". */
static int add_row(const struct reader *r, const char *const cells[FIELDS])
{
    struct inference_arrival arrival = {.input = traffic_words(cells[PROMPT])};
    bool has_prompt = arrival.input > 0;
    for (int field = TIME; field <= OUTPUT; field++)
        if (!*cells[field] && !(field == INPUT && has_prompt))
            return error_set(r->err, "`%s` is missing", r->format->names[field]);
    if (r->arrivals->count == INFERENCE_MOST_REQUESTS)
        return error_set(r->err,
                         "more than the limit of %d requests: take a part of it",
                         INFERENCE_MOST_REQUESTS);
    if (read_time(r, cells[TIME], &arrival.due_s) < 0 ||
        (*cells[INPUT] && read_length(r, INPUT, cells[INPUT], &arrival.input) < 0) ||
        read_length(r, OUTPUT, cells[OUTPUT], &arrival.output) < 0)
        return -1;
    arrival.prompt = has_prompt ? arena_strdup(r->arena, cells[PROMPT]) : NULL;
    arrival.tenant = *cells[TENANT] ? arena_strdup(r->arena, cells[TENANT]) : NULL;
    VEC_PUSH(r->arena, r->arrivals, arrival);
    return 0;
}

static const json_t *member(json_t *row, const char *name)
{
    const char *key;
    json_t *value;
    json_object_foreach(row, key, value) {
        if (name && strcasecmp(key, name) == 0)
            return value;
    }
    return NULL;
}

static int add_object(struct reader *r, json_t *row)
{
    const char *cells[FIELDS];
    struct number_text numbers[FIELDS];
    for (size_t i = 0; !r->format && i < COUNT_OF(formats); i++)
        if (member(row, formats[i].names[TIME]) &&
            member(row, formats[i].names[OUTPUT]))
            r->format = &formats[i];
    if (!r->format)
        return error_set(r->err, NO_FORMAT);
    for (int field = 0; field < FIELDS; field++) {
        const json_t *value = member(row, r->format->names[field]);
        cells[field] = json_is_string(value) ? json_string_value(value) : "";
        if (json_is_number(value)) {
            snprintf(numbers[field].text, sizeof numbers[field].text, "%.17g",
                     json_number_value(value));
            cells[field] = numbers[field].text;
        } else if (value && !json_is_string(value) && !json_is_null(value)) {
            return error_set(r->err, "`%s` is neither a number nor a text",
                             r->format->names[field]);
        }
    }
    return add_row(r, cells);
}

static int read_json_lines(struct reader *r, const char *text)
{
    for (const char *end; *text; text = end + (*end != '\0')) {
        end = strchrnul(text, '\n');
        r->line++;
        if (text + strspn(text, " \t\r") == end)
            continue;
        json_error_t problem;
        json_t *row =
            json_loadb(text, (size_t)(end - text), JSON_REJECT_DUPLICATES, &problem);
        int result = json_is_object(row)
                         ? add_object(r, row)
                         : error_set(r->err, "this line is not one JSON object%s%s",
                                     row ? "" : ": ", row ? "" : problem.text);
        json_decref(row);
        if (result < 0)
            return -1;
    }
    return 0;
}

static int find_columns(struct reader *r, struct csv *csv, char *text, int *columns)
{
    for (size_t i = 0; !r->format && i < COUNT_OF(formats); i++) {
        const char *const needed[] = {formats[i].names[TIME], formats[i].names[OUTPUT],
                                      NULL};
        r->format = csv_find_header(csv, text, needed) ? &formats[i] : NULL;
    }
    r->line = 1;
    if (!r->format)
        return error_set(r->err, NO_FORMAT);
    if (csv_next(csv, r->err) < 0)
        return -1;
    for (int field = 0; field < FIELDS; field++) {
        const char *name = r->format->names[field];
        columns[field] = -1;
        for (size_t i = 0; name && i < csv->count; i++)
            if (strcasecmp(csv->cells[i], name) == 0)
                columns[field] = (int)i;
    }
    return 0;
}

static int read_csv(struct reader *r, char *text)
{
    struct csv csv;
    int columns[FIELDS], more;
    if (find_columns(r, &csv, text, columns) < 0)
        return -1;
    size_t width = csv.count;
    r->has_decimal_comma = csv.delimiter == ';';
    while ((more = csv_next(&csv, r->err)) > 0) {
        const char *cells[FIELDS];
        r->line = csv.line;
        if (csv.count > width)
            return error_set(r->err, "%zu cells, and the header has %zu", csv.count,
                             width);
        for (int field = 0; field < FIELDS; field++)
            cells[field] = columns[field] >= 0 && (size_t)columns[field] < csv.count
                               ? csv.cells[columns[field]]
                               : "";
        if (add_row(r, cells) < 0)
            return -1;
    }
    r->line = csv.line;
    return more;
}

static uint64_t lot_of(const struct inference_arrival *arrival)
{
    uint64_t state = draw_seed(0, (uint64_t)arrival->input, arrival->tenant);
    return draw_seed(state, (uint64_t)arrival->output, arrival->prompt);
}

/* Requests of one moment go by lot: the order of the rows must not matter, and the
 * shortest first would flatter the service. */
static int compare_arrivals(const void *a, const void *b)
{
    const struct inference_arrival *left = a, *right = b;
    if (left->due_s != right->due_s)
        return left->due_s < right->due_s ? -1 : 1;
    uint64_t first = lot_of(left), second = lot_of(right);
    return (first > second) - (first < second);
}

int trace_file_read(struct arena *arena, const char *name, const char *text,
                    arrival_list *arrivals, struct error *err)
{
    struct reader r = {arena, .arrivals = arrivals, .err = err};
    struct buffer copy = {0};
    int result;
    *arrivals = (arrival_list){0};
    if (strchr("{[", *text_skip_space(text)) /* or it is empty */) {
        result = read_json_lines(&r, text);
    } else {
        buffer_puts(&copy, text);
        result = read_csv(&r, buffer_text(&copy));
        buffer_release(&copy);
    }
    if (result < 0)
        return error_wrap(err, "%s:%u", name, r.line);
    if (arrivals->count == 0)
        return error_set(err, "%s holds no requests", name);
    qsort(arrivals->items, arrivals->count, sizeof *arrivals->items, compare_arrivals);
    double first_us = arrivals->items[0].due_s;
    VEC_EACH(arrival, arrivals)
        arrival->due_s = (arrival->due_s - first_us) / 1e6;
    return 0;
}

/* A pin on the plain text also fits a copy that was zipped, or given other line ends.
 */
static int decode_pinned(struct arena *arena, const char *path, struct buffer *bytes,
                         const char **sha256, struct error *err)
{
    struct digest stored = digest_of(buffer_text(bytes), bytes->length);
    if (decode_text(bytes, INPUT_LIMIT_BYTES, err) < 0)
        return error_wrap(err, "%s", path);
    if (!*sha256)
        *sha256 = arena_strdup(arena, stored.hex);
    if (text_equal(*sha256, stored.hex) ||
        text_equal(*sha256, digest_of(buffer_text(bytes), bytes->length).hex))
        return 0;
    return error_set(err, "%s is not the agreed trace: it has `sha256: %s`, not %s",
                     path, stored.hex, *sha256);
}

int trace_file_load(struct arena *arena, const char *path, const char **sha256,
                    arrival_list *arrivals, struct error *err)
{
    struct buffer bytes = {0};
    int result = file_read(path, INPUT_LIMIT_BYTES, &bytes, err) < 0 ||
                         decode_pinned(arena, path, &bytes, sha256, err) < 0
                     ? -1
                     : trace_file_read(arena, path, buffer_text(&bytes), arrivals, err);
    buffer_release(&bytes);
    return result;
}
