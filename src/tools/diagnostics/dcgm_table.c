/* SPDX-License-Identifier: Apache-2.0 */
/* The table that `dcgmi diag` prints in DCGM 2 to 4. */

#include <string.h>

#include "base/text.h"
#include "tools/diagnostics/dcgm.h"

/* A message is cut into pieces of this length, also inside a word. */
enum { PIECE_LENGTH = 45 };
enum { RESULT_WIDTH = 50 }; /* the second column, with its bars */

static const char *const errors[] = {
    "Error: Unable to complete diagnostic", "Error: Diagnostic could not be run",
    "Error: Diagnostic can only be performed",
    "Error: Unable to start an embedded host engine", NULL};

struct table {
    struct dcgm_report report;
    const char *section, *check;
    struct dcgm_test *test;
    struct dcgm_message message; /* while `text` is being put together */
    struct buffer text;
    const struct log_line *closing_rule;
};

struct parser {
    struct reading *reading;
    const struct stream *stream;
    VEC(struct table *) tables;
    struct table *open;
    int64_t iteration, iterations;
    const struct log_line *stray;
};

static bool recognise(const char *text)
{
    return strstr(text, "| Diagnostic") || strstr(text, "| Fail ") ||
           text_has_any(text, errors);
}

static void end_message(struct arena *arena, struct table *table)
{
    if (table->text.length == 0)
        return;
    table->message.text = text_trim(buffer_finish(&table->text, arena));
    VEC_PUSH(arena, &table->test->messages, table->message);
}

static void add_piece(struct table *table, const char *piece)
{
    buffer_puts(&table->text, piece);
    if (strlen(piece) < PIECE_LENGTH)
        buffer_putc(&table->text, ' ');
}

static struct table *start_table(struct parser *parser, unsigned line)
{
    struct reading *reading = parser->reading;
    struct table *table = ARENA_NEW(&reading->scratch, struct table);
    table->report.run = stream_new_run(reading, parser->stream, line);
    table->report.iteration = (unsigned)parser->iteration;
    table->section = "";
    VEC_PUSH(&reading->scratch, &parser->tables, table);
    return table;
}

/* "Pass", "Pass - All", "Fail - GPUs: 1, 2" or "GPU0: Pass". */
static bool read_result(struct reading *reading, struct table *table, char *cell,
                        bool is_first, unsigned line)
{
    const char *word = cell, *gpus = NULL;
    char *dash = strstr(cell, " - "), *colon = strchr(cell, ':');
    size_t kind = strspn(cell, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
    if (dash && !strcmp(dash, " - All")) {
        *dash = '\0';
    } else if (dash && text_starts(dash, " - GPU") && colon > dash) {
        *dash = '\0';
        gpus = colon + 1;
    } else if (colon && kind && char_is_digit(cell[kind]) &&
               cell + kind + strspn(cell + kind, "0123456789") == colon) {
        *colon = '\0';
        word = text_skip_space(colon + 1);
        gpus = kind == 3 && text_starts(cell, "GPU") ? cell + kind : "";
    } else if (!is_first) {
        return false;
    } else if (!strcmp(table->check, table->test->name) && dcgm_status_parse(cell)) {
        /* Only DCGM 4 prints a test under its own name, with a summary beside it. */
        table->test->summary =
            dcgm_worse(table->test->summary, dcgm_status_parse(cell));
        return true;
    }
    if (!is_first && table->text.length && !dcgm_status_parse(word))
        return false;
    end_message(&reading->scratch, table);
    dcgm_add_result(reading, &table->report, table->test, table->check, gpus,
                    dcgm_status_parse(word), line);
    return true;
}

static void read_row(struct reading *reading, struct table *table, const char *name,
                     const char *piece, unsigned line)
{
    struct arena *arena = &reading->scratch;
    struct dcgm_report *report = &table->report;
    char *cell = text_trim(arena_strdup(arena, piece));
    const char *kind = arena_strndup(arena, name, strcspn(name, ":"));
    bool is_deployment = strstr(table->section, "Deployment");
    int message =
        text_index(kind, (const char *const[]){"Info", "Warning", "Error", NULL});
    if (*name)
        end_message(arena, table);
    if (strstr(table->section, "Metadata")) {
        if (!strcmp(name, "DCGM Version"))
            report->version = cell;
        if (!strcmp(name, "GPU Device IDs Detected") && *cell && !strchr(cell, '.'))
            report->gpu_count = (int64_t)text_split(arena, cell, ',').count;
    } else if (message >= 0) {
        if (!table->test)
            table->test = dcgm_test(reading, report, "unnamed", is_deployment, line);
        table->message = (struct dcgm_message){.gpu = integer_after(name, ": GPU"),
                                               .error_id = -1,
                                               .line = line,
                                               .is_info = message == 0};
        add_piece(table, piece);
    } else if (*name) {
        table->check = name;
        table->test = dcgm_test(reading, report, name, is_deployment, line);
        read_result(reading, table, cell, true, line);
    } else if (table->check && read_result(reading, table, cell, false, line)) {
        return;
    } else if (table->text.length) {
        add_piece(table, piece);
    } else if (!text_starts(cell, "Code: (")) {
        reading_mark(reading, report->run, RUN_INCOMPLETE, line, "this row is garbled");
    }
}

/* Returns whether the line is a whole row. The piece keeps its own leading blanks. */
static bool split_row(struct arena *arena, const char *text, char **name, char **piece)
{
    *name = arena_strdup(arena, text + 1);
    char *middle = strchr(*name, '|'), *end = strrchr(*name, '|');
    if (!middle)
        return false;
    bool is_whole = end != middle;
    *middle = *end = '\0';
    while (is_whole && end > middle + 1 && end[-1] == ' ')
        *--end = '\0';
    *name = text_trim(*name);
    *piece = middle + 1 + (middle[1] == ' ');
    return is_whole;
}

static void read_table_line(struct parser *parser, const struct log_line *line)
{
    struct reading *reading = parser->reading;
    struct table *table = parser->open,
                 *last = parser->tables.count ? *VEC_LAST(&parser->tables) : NULL;
    const char *text = line->text;
    char *name = NULL, *piece = NULL;
    bool is_row = *text == '|' && split_row(&reading->scratch, text, &name, &piece);
    /* A rule with a row below it opens another table, and closes none. */
    if (*text == '|' && last && last->closing_rule == line - 1)
        last->closing_rule = NULL;
    if (is_row && !strcmp(name, "Diagnostic") && !strcmp(piece, "Result")) {
        parser->open = start_table(parser, line->number);
    } else if (!table || text_starts(text, "+===")) {
        return;
    } else if (text_starts(text_skip_space(text + 1), "-----")) {
        if (text[strspn(text, "+-| ")]) {
            table->section = text;
        } else if (strlen(text) > 2 && text[strspn(text + 1, "-") + 1] == '+') {
            table->closing_rule = line;
            parser->open = NULL;
        }
    } else if (is_row) {
        read_row(reading, table, name, piece, line->number);
    } else if (table->text.length && name && !*name && piece) {
        add_piece(table, piece); /* the message holds a newline */
    } else if (*text == '|' && !(name && text_starts(name, "Warning")) &&
               !(name && text_starts(name, "Info"))) {
        reading_mark(reading, table->report.run, RUN_INCOMPLETE, line->number,
                     "this row is cut short");
    }
}

static void end_iterations(struct parser *parser, unsigned line)
{
    if (parser->iterations && parser->tables.count)
        reading_mark(parser->reading, (*VEC_LAST(&parser->tables))->report.run,
                     RUN_INCOMPLETE, line, "its iterations did not all pass");
    parser->iteration = parser->iterations = 0;
}

/* Only in dcgmi's own words and width, since other programs print tables too. */
static bool shows_failure(const char *text)
{
    const char *end = text_ends(text, " |") ? text + strlen(text) : text;
    if (end - text < RESULT_WIDTH || end[-RESULT_WIDTH] != '|')
        return false;
    const char *cell = text_skip_space(end - RESULT_WIDTH + 1);
    return text_starts(cell, "Fail ") ||
           (text_starts(cell, "GPU") && strstr(cell, ": Fail "));
}

static void read_line(struct parser *parser, const struct log_line *line)
{
    const char *text = line->text;
    if (!parser->stray && (!parser->open || *text != '|') && shows_failure(text))
        parser->stray = line;
    if (*text == '|' || *text == '+') {
        read_table_line(parser, line);
    } else if (text_starts(text, "Successfully ran diagnostic")) {
        parser->open = NULL;
    } else if (text_starts(text, "Running iteration ") && text_ends(text, "...")) {
        if (integer_after(text, "iteration") == 1)
            end_iterations(parser, line->number);
        parser->iteration = integer_after(text, "iteration") - 1;
        parser->iterations = integer_after(text, " of");
    } else if (text_starts(text, "Passed all ")) {
        parser->iteration = parser->iterations = 0;
    } else if (text_starts(text, "Error: ") && text_has_any(text, errors)) {
        parser->open = NULL;
        dcgm_add_error(parser->reading, &start_table(parser, line->number)->report,
                       text, line->number);
    }
}

static int read_stream(struct reading *reading, const struct stream *stream,
                       struct error *err)
{
    struct parser parser = {reading, stream};
    VEC_EACH(line, &stream->lines)
        read_line(&parser, line);
    if (parser.tables.count)
        end_iterations(&parser, VEC_LAST(&stream->lines)->number);
    VEC_EACH(table, &parser.tables)
        end_message(&reading->scratch, *table);
    VEC_EACH(table, &parser.tables) {
        struct dcgm_report *report = &(*table)->report;
        if (!(*table)->closing_rule)
            reading_mark(reading, report->run, RUN_INCOMPLETE, report->run->line,
                         "its table has no closing rule");
        if (dcgm_emit(reading, report, err) < 0)
            return -1;
    }
    return stream_report_stray(reading, stream, parser.stray, err);
}

static bool opens(const char *text)
{
    return text_starts(text, "| Diagnostic ");
}

const struct tool tool_dcgmi_diag_table = {
    .name = "dcgmi-diag-table",
    .summary = "dcgmi diag",
    .input = TOOL_LOG,
    .yields = dcgm_yields,
    .ask = dcgm_ask,
    .recognise = recognise,
    .opens = opens,
    .trims = true,
    .label = "dcgm",
    .explains_exit = true,
    .read = streams_read,
    .read_stream = read_stream,
};
