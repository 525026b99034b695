/* SPDX-License-Identifier: Apache-2.0 */
/* The measurement CSV: the way in for results of any other tool. */

#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/csv.h"
#include "base/text.h"
#include "evidence/borrowed.h"
#include "evidence/catalogue.h"
#include "tools/tool.h"

enum { TOP_LINES = 100 };
enum { METRIC, VALUE, UNIT, REQUIRED_COUNT };
static const char *const required[] = {"metric", "value", "unit", NULL};

struct column {
    const char *name;  /* interned; NULL for a required or unnamed column */
    struct map values; /* as written -> normalized and interned */
};

/* What a metric's name and unit, as written, come to. */
struct meaning {
    const char *metric;
    const struct metric_info *info;
    const struct unit *written, *unit; /* both NULL for a text */
};

struct table {
    struct reading *reading;
    struct csv csv;
    size_t at[REQUIRED_COUNT];
    struct column *columns;
    size_t column_count, named_count;
    struct map meanings;
    struct buffer key;
    char mark; /* the decimal mark, or 0 if the file shows both */
};

/* At the top, a header without `unit` is ours too, so that it is refused and not passed
 * over. Further down it is rather a summary in some program's log. */
static bool find_header(struct csv *csv, char *text)
{
    static const char *const near_enough[] = {"metric", "value", NULL};
    return csv_find_header_within(csv, text, required, TOP_LINES) ||
           csv_find_header_within(csv, text, near_enough, TOP_LINES) ||
           csv_find_header(csv, text, required);
}

static bool recognise(const char *text)
{
    struct csv csv;
    return find_header(&csv, (char *)text);
}

static int read_header(struct table *table, struct error *err)
{
    struct arena *scratch = &table->reading->scratch;
    const struct csv *csv = &table->csv;
    string_list names = {0};
    table->column_count = csv->count;
    table->columns = ARENA_ARRAY(scratch, struct column, csv->count);
    for (size_t i = 0; i < csv->count; i++) {
        char *name = text_lower(arena_strdup(scratch, csv->cells[i]));
        for (char *blank = name; (blank = strpbrk(blank, " ="));)
            *blank = '_';
        if (!*name)
            continue;
        if (list_has(&names, name))
            return error_set(err, "the column '%s' appears twice", name);
        VEC_PUSH(scratch, &names, name);
        table->named_count = i + 1;
        int index = text_index(name, required);
        if (index >= 0)
            table->at[index] = i;
        else
            table->columns[i].name = pool_intern(table->reading->pool, name);
    }
    if (list_has(&names, "unit"))
        return 0;
    return error_set(
        err, "the header needs the columns metric, value and unit, and has no 'unit'");
}

/* "1,234" means one thing or a thousand times as much: let the other values decide,
 * and else the custom that goes with the delimiter. */
static char find_decimal_mark(const struct table *table)
{
    struct csv csv = table->csv;
    char usual = csv.delimiter == ';' ? ',' : '.';
    if (usual == '.' &&
        (csv.delimiter == ',' ? !strchr(csv.next, '"') : !strchr(csv.next, ',')))
        return usual;
    struct buffer copy = {0};
    struct error ignored;
    bool point = false, comma = false;
    buffer_puts(&copy, csv.next);
    csv.next = buffer_text(&copy);
    while (csv_next(&csv, &ignored) == 1) {
        /* A version such as 12.4 has no unit, and proves nothing. */
        if (csv.count < table->named_count || !unit_find(csv.cells[table->at[UNIT]]) ||
            !*csv.cells[table->at[UNIT]])
            continue;
        char mark = csv_decimal_mark(csv.cells[table->at[VALUE]]);
        point |= mark == '.';
        comma |= mark == ',';
    }
    buffer_release(&copy);
    return (char)(point && comma ? '\0' : point ? '.' : comma ? ',' : usual);
}

static int find_units(struct arena *arena, struct meaning *meaning, const char *unit,
                      struct error *err)
{
    static const char *const textual[] = {"text", "string", "version", NULL};
    const struct metric_info *info = meaning->info;
    if (info ? !info->unit
             : text_index(text_lower(arena_strdup(arena, unit)), textual) >= 0)
        return 0;
    if (!(meaning->written = unit_parse(arena, strcmp(unit, "-") ? unit : "", err)))
        return -1;
    meaning->unit = info ? unit_find(info->unit) : meaning->written;
    if (unit_agrees(meaning->written, meaning->unit))
        return 0;
    return error_set(err, "%s is a %s, in a unit such as %s, but its unit here is '%s'",
                     meaning->metric, meaning->unit->dimension, meaning->unit->name,
                     unit);
}

static const struct meaning *find_meaning(struct table *table, char *metric,
                                          const char *unit, struct error *err)
{
    struct reading *reading = table->reading;
    buffer_cut(&table->key, 0);
    buffer_add(&table->key, metric, strlen(metric) + 1);
    buffer_puts(&table->key, unit);
    struct map_entry *entry = map_entry(&reading->scratch, &table->meanings,
                                        table->key.data, table->key.length);
    if (entry->value)
        return entry->value;
    if (!*metric) {
        error_format(err, "the row names no metric");
        return NULL;
    }
    struct meaning *meaning = ARENA_NEW(&reading->scratch, struct meaning);
    meaning->metric = pool_intern(reading->pool, text_lower(metric));
    meaning->info =
        metric_is_borrowed(meaning->metric) ? NULL : metric_find(meaning->metric);
    int result = find_units(&reading->pool->arena, meaning, unit, err);
    /* A table that a folder holds was read when it was imported. If its unit no longer
     * fits, the name was then the site's own. */
    if (result < 0 && reading->source->origin == ORIGIN_IMPORTED &&
        reading->source->sequence > 0) {
        meaning->info = NULL;
        result = find_units(&reading->pool->arena, meaning, unit, err);
    }
    if (result < 0)
        return NULL;
    return entry->value = meaning;
}

static bool says_unavailable(const char *value)
{
    static const char *const words[] = {"",  "n/a",  "na",         "#n/a",
                                        "-", "null", "unavailable"};
    for (size_t i = 0; !char_is_digit(*value) && i < COUNT_OF(words); i++)
        if (strcasecmp(value, words[i]) == 0)
            return true;
    return false;
}

static int read_value(struct table *table, const struct meaning *meaning,
                      const char *value, struct record *record, struct error *err)
{
    struct pool *pool = table->reading->pool;
    if (says_unavailable(value)) {
        record->kind = VALUE_UNAVAILABLE;
        record->text = pool_intern(pool, "the table has no value for it");
        return 0;
    }
    /* Without a unit, 535.10 may be a version: keep it as written too. */
    bool may_be_text =
        !meaning->unit || (!meaning->info && unit_is_bare(meaning->unit));
    int found = meaning->unit ? csv_number(value, table->mark, &record->number) : 0;
    if (may_be_text) {
        record->text = pool_intern(pool, value);
        record->kind = found > 0 ? VALUE_NUMBER : VALUE_TEXT;
        record->unit = found > 0 ? meaning->unit : NULL;
        return 0;
    }
    if (found < 0)
        return error_set(
            err,
            "the value '%s' is ambiguous: its separator could mark decimals or "
            "thousands. Write it without a thousands separator",
            value);
    if (found == 0)
        return error_set(err, "the value '%.60s' of %s is not a number", value,
                         meaning->metric);
    if (meaning->info && record->number < 0 && strcmp(meaning->unit->name, "C") != 0)
        return error_set(err, "%s cannot be negative, and is %s here", meaning->metric,
                         value);
    record->number = unit_convert(record->number, meaning->written, meaning->unit);
    record->unit = meaning->unit;
    return 0;
}

/* Bytes are whole, so "65.536" and "65,536" can only be grouped digits. */
static const char *read_label(struct arena *arena, const char *name, const char *cell,
                              struct error *err)
{
    const struct label_info *info = label_find(name);
    double point, comma;
    if (info && info->kind == KIND_SIZE && csv_number(cell, '.', &point) &&
        csv_number(cell, ',', &comma)) {
        if (point != comma && point == floor(point) && comma == floor(comma)) {
            error_format(err, "'%s' is ambiguous: write it without a separator", cell);
            return NULL;
        }
        cell = arena_strdup(arena, number_format(fmax(point, comma), 15).text);
    }
    return label_normalize(arena, name, cell, err);
}

static const struct labels *read_labels(struct table *table, struct error *err)
{
    struct reading *reading = table->reading;
    struct label labels[CSV_COLUMN_LIMIT];
    size_t count = 0;
    for (size_t i = 0; i < table->csv.count; i++) {
        const char *cell = table->csv.cells[i];
        struct column *column = i < table->column_count ? &table->columns[i] : NULL;
        if (!*cell || i == table->at[METRIC] || i == table->at[VALUE] ||
            i == table->at[UNIT])
            continue;
        if (!column || !column->name) {
            if (i == 0)
                continue; /* the row numbers that pandas and R write */
            error_format(err,
                         "cell %zu ('%.40s') has no column name; a decimal comma needs "
                         "quotes, or semicolons between cells",
                         i + 1, cell);
            return NULL;
        }
        struct map_entry *known =
            map_entry(&reading->scratch, &column->values, cell, strlen(cell));
        if (!known->value) {
            const char *value = read_label(&reading->scratch, column->name, cell, err);
            if (!value) {
                error_prepend(err, "%s", column->name);
                return NULL;
            }
            known->value = (void *)pool_intern(reading->pool, value);
        }
        labels[count++] = (struct label){column->name, known->value};
    }
    return count ? labels_make(reading->pool, labels, count)
                 : labels_none(reading->pool);
}

static bool repeats_header(const struct csv *csv)
{
    size_t found = 0;
    for (size_t i = 0; i < csv->count; i++)
        found += (*csv->cells[i] | 32) == 'm'   ? !strcasecmp(csv->cells[i], "metric")
                 : (*csv->cells[i] | 32) == 'v' ? !strcasecmp(csv->cells[i], "value")
                                                : 0;
    return found == 2;
}

static int read_row(struct table *table, struct run *run, struct error *err)
{
    const struct csv *csv = &table->csv;
    if (repeats_header(csv)) /* files that were joined */
        return read_header(table, err);
    if (csv_is_comment(csv, table->at[METRIC], table->named_count))
        return 0;
    if (csv->count < table->named_count)
        return error_set(err, "the row has %zu cell%s, and the header has %zu",
                         csv->count, text_plural(csv->count), table->named_count);
    struct record record = {.line = table->reading->source->lines_before + csv->line};
    if (!(record.labels = read_labels(table, err)))
        return -1;
    const struct meaning *meaning = find_meaning(table, csv->cells[table->at[METRIC]],
                                                 csv->cells[table->at[UNIT]], err);
    if (!meaning ||
        read_value(table, meaning, csv->cells[table->at[VALUE]], &record, err) < 0)
        return -1;
    record.metric = meaning->metric;
    reading_emit(table->reading, run, &record);
    return 0;
}

static int read_rows(struct table *table, struct run *run, struct error *err)
{
    if (csv_next(&table->csv, err) < 0 || read_header(table, err) < 0)
        return -1;
    table->mark = find_decimal_mark(table);
    int found;
    while ((found = csv_next(&table->csv, err)) > 0)
        if (read_row(table, run, err) < 0)
            return -1;
    return found;
}

static int read_table(struct reading *reading, struct error *err)
{
    struct table table = {.reading = reading};
    find_header(&table.csv, reading->text);
    /* A log that a folder holds must open, whatever stands far down in it. */
    bool must_open = reading->source->sequence > 0 && table.csv.next_line > TOP_LINES;
    struct run *run =
        reading_new_run(reading, reading->source->lines_before + table.csv.next_line);
    run->is_table = true;
    if (reading_open(reading, run, err) < 0)
        return -1;
    int result = read_rows(&table, run, err);
    buffer_release(&table.key);
    unsigned line = reading->source->lines_before + table.csv.line;
    if (result < 0 && !must_open)
        return error_wrap(err, "%s:%u", run->file, line);
    if (result < 0)
        reading_mark(reading, run, RUN_INCOMPLETE, line, "%s", err->text);
    else if (run->record_count == 0)
        reading_mark(reading, run, RUN_INCOMPLETE, run->line, "the table has no rows");
    reading_close(reading, run);
    return 0;
}

const struct tool tool_measurements = {
    .name = "csv",
    .summary = "Measurements as CSV: metric, value, unit and labels",
    .input = TOOL_DOCUMENT,
    .recognise = recognise,
    .read = read_table,
};
