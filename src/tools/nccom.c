/* SPDX-License-Identifier: Apache-2.0 */
/* nccom-test, the collective benchmark of AWS Neuron. */

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "tools/nccl/result.h"
#include "tools/tool.h"

enum { CELL_LIMIT = 24 };
#define GIB_IN_GB 1.073741824

struct row {
    unsigned line;
    int64_t size;
    const char *datatype;
    struct printed time_us, algbw, busbw;
};

struct table {
    struct run *run;
    size_t columns, time, algbw, busbw; /* time is 0 without a mean */
    VEC(struct row) rows;
    bool has_footer;
    unsigned last_line;
};

static bool recognise(const char *text)
{
    return strstr(text, "size(B)") && strstr(text, "busbw(GB/s)");
}

static struct table *start_table(struct reading *reading, const struct log_line *line,
                                 char **cells, size_t count)
{
    struct table *table = ARENA_NEW(&reading->scratch, struct table);
    *table = (struct table){reading_new_run(reading, line->number), .columns = count,
                            .last_line = line->number};
    reading_fact(reading, table->run, "hosts", line->host);
    for (size_t i = 0; i < count; i++) {
        if (!strcmp(cells[i], "time:avg(us)") || !strcmp(cells[i], "time(us)"))
            table->time = i;
        table->algbw = text_starts(cells[i], "algbw") ? i : table->algbw;
        table->busbw = text_starts(cells[i], "busbw") ? i : table->busbw;
    }
    return table;
}

static void read_row(struct reading *reading, struct table *table, unsigned line,
                     char **cells, size_t count)
{
    struct row row = {.line = line};
    table->last_line = line;
    if (count == table->columns && count > 3 && integer_parse(cells[0], &row.size) &&
        printed_parse(cells[table->time], &row.time_us) &&
        printed_parse(cells[table->algbw], &row.algbw) &&
        printed_parse(cells[table->busbw], &row.busbw) &&
        bus_ratio_narrow(&table->run->ratio, row.algbw, row.busbw)) {
        row.datatype = cells[2];
        VEC_PUSH(&reading->scratch, &table->rows, row);
    } else {
        reading_mark(reading, table->run, RUN_INCOMPLETE, line,
                     "this row is cut short or garbled");
    }
}

/* The heading says GB/s, but size over time shows that some releases mean GiB/s. */
static const char *true_unit(const struct table *table)
{
    bool fits_binary = table->time > 0, fits_decimal = true;
    VEC_EACH(row, &table->rows) {
        if (row->time_us.value <= 0)
            continue;
        double rate = (double)row->size / row->time_us.value / 1e3;
        double slack =
            row->algbw.slack + rate * row->time_us.slack / row->time_us.value;
        fits_decimal &= fabs(rate - row->algbw.value) <= slack;
        fits_binary &= fabs(rate / GIB_IN_GB - row->algbw.value) <= slack;
    }
    return fits_binary && !fits_decimal ? "GiB/s" : "GB/s";
}

static int finish(struct reading *reading, const struct table *table, struct error *err)
{
    struct run *run = table->run;
    const char *unit = true_unit(table);
    reading_fact(reading, run, "printed_unit", unit);
    reading_fact(reading, run, "validated", "false"); /* it prints no check */
    if (!table->has_footer || table->rows.count == 0)
        reading_mark(reading, run, RUN_INCOMPLETE, table->last_line,
                     "it ends before its footer");
    if (reading_open(reading, run, err) < 0)
        return -1;
    VEC_EACH(row, &table->rows) {
        const struct labels *labels =
            reading_label_integer(reading, NULL, "size", row->size);
        labels = reading_label(reading, labels, "datatype", row->datatype);
        reading_number(reading, run, "collective.busbw", row->busbw.value, unit, labels,
                       row->line);
        reading_number(reading, run, "collective.algbw", row->algbw.value, unit, labels,
                       row->line);
        if (table->time)
            reading_number(reading, run, "collective.time", row->time_us.value, NULL,
                           labels, row->line);
    }
    reading_close(reading, run);
    return 0;
}

/* The runtime's messages start with a digit too: that of their date. */
static bool is_count(const char *cell)
{
    return !cell[strspn(cell, "0123456789")];
}

static int read_tables(struct reading *reading, struct error *err)
{
    struct table **open =
        ARENA_ARRAY(&reading->scratch, struct table *, reading->log.stream_count);
    VEC(struct table *) tables = {0};
    VEC_EACH(line, &reading->log.lines) {
        char *cells[CELL_LIMIT];
        size_t count =
            text_words(arena_strdup(&reading->scratch, line->text), cells, CELL_LIMIT);
        struct table **table = &open[line->stream];
        if (count == 0 || count > CELL_LIMIT)
            continue;
        if (!strcmp(cells[0], "size(B)") && recognise(line->text) &&
            strstr(line->text, "algbw")) {
            *table = start_table(reading, line, cells, count);
            VEC_PUSH(&reading->scratch, &tables, *table);
        } else if (*table && strstr(line->text, "Avg bus bandwidth")) {
            (*table)->has_footer = true;
            *table = NULL;
        } else if (*table && strstr(line->text, "ERROR")) {
            reading_mark(reading, (*table)->run, RUN_FAILED, line->number, "%s",
                         line->text);
        } else if (*table && is_count(cells[0])) {
            read_row(reading, *table, line->number, cells, count);
        }
    }
    VEC_EACH(table, &tables)
        if (finish(reading, *table, err) < 0)
            return -1;
    return 0;
}

const struct tool tool_nccom_test = {
    .name = "nccom-test",
    .summary = "nccom-test (AWS Neuron)",
    .input = TOOL_LOG,
    .yields = collective_yields,
    .recognise = recognise,
    .read = read_tables,
};
