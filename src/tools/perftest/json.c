/* SPDX-License-Identifier: Apache-2.0 */
/* What perftest writes with --out_json. */

#include <string.h>

#include "base/text.h"
#include "tools/perftest/result.h"
#include "tools/tool.h"

static bool opens(const char *text)
{
    text = text_skip_space(text + (*text == '{'));
    return text_starts(text, "test_info:") || text_starts(text, "\"test_info\"");
}

static bool recognise(const char *text)
{
    return strstr(text, "test_info");
}

static char *unquote(char *text)
{
    text = text_trim(text + strspn(text, " \t\""));
    text[strcspn(text, "\",")] = '\0';
    return text;
}

/* Before 2024 the file was not JSON: bare words, a member a line, trailing commas. */
static json_t *load_bare_words(struct arena *scratch, const char *text)
{
    json_t *root = json_object(), *section = NULL;
    string_list lines = text_split(scratch, text, '\n');
    int depth = 0;
    VEC_EACH(entry, &lines) {
        char *line = arena_strdup(scratch, *entry), *value = strchr(line, ':');
        bool opens = strchr(line, '{');
        depth += opens - (strchr(line, '}') != NULL);
        if (!value)
            continue;
        *value++ = '\0';
        double number;
        if (opens) {
            section = json_object();
            if (json_object_set_new(root, unquote(line), section) < 0)
                section = NULL;
        } else if (section) {
            value = unquote(value);
            json_object_set_new(section, unquote(line),
                                number_parse(value, &number) ? json_quantity(number)
                                                             : json_text(value));
        }
    }
    if (depth != 0)
        json_object_del(root, "results");
    return root;
}

static double figure(const json_t *results, const char *key)
{
    const json_t *value = json_object_get(results, key);
    return json_is_number(value) && json_number_value(value) < 1e250
               ? json_number_value(value)
               : -1;
}

static void read_results(struct reading *reading, struct perftest_result *result,
                         const json_t *results)
{
    struct perftest_row row = perftest_row_empty(result->run->line);
    row.size = json_get_integer(results, "MsgSize", -1);
    row.bandwidth = figure(results, "BW_average");
    row.message_rate_mpps = figure(results, "MsgRate");
    row.typical_us = figure(results, "t_typical");
    row.mean_us = figure(results, "t_avg");
    row.p99_us = figure(results, "percentile_99");
    row.p999_us = figure(results, "percentile_99.9");
    const char *problem = NULL;
    if (row.size < 0 || (row.bandwidth < 0 && row.mean_us < 0)) {
        problem = "it is cut short, or holds no result";
    } else if (row.bandwidth >= 0) {
        /* The file names no unit, but the message rate gives it away. */
        bool gigabits = perftest_row_fits(&row, "Gb/s"),
             mebibytes = perftest_row_fits(&row, "MiB/s");
        result->unit = gigabits ? "Gb/s" : "MiB/s";
        if (gigabits == mebibytes || row.message_rate_mpps < 0)
            problem = "it names no unit, and its message rate does not show one";
    }
    if (problem)
        reading_mark(reading, result->run, RUN_INCOMPLETE, row.line, "%s", problem);
    else
        VEC_PUSH(&reading->scratch, &result->rows, row);
}

static int read_document(struct reading *reading, struct run *run, const char **text,
                         struct error *err)
{
    json_error_t end;
    json_t *root = json_loads(*text, JSON_DISABLE_EOF_CHECK, &end);
    const char *rest = root ? *text + end.position : "";
    if (!root)
        root = load_bare_words(&reading->scratch, *text);
    *text = rest;
    struct perftest_result result = {run};
    result.run->format = "perftest";
    json_t *info = json_object_get(root, "test_info"), *value;
    const char *key;
    json_object_foreach(info, key, value)
        perftest_setting(reading, result.run, key,
                         json_is_string(value)
                             ? json_string_value(value)
                             : number_format(json_number_value(value), 15).text);
    result.title = json_get_text(info, "test");
    read_results(reading, &result, json_object_get(root, "results"));
    int status = perftest_result_finish(reading, &result, err);
    json_decref(root);
    return status;
}

/* Gather lines until the braces close, or the next document starts. They are counted
 * because the old form is no JSON. Returns whether the document is perftest's. */
static bool take_document(const struct stream *stream, size_t *next,
                          struct buffer *text)
{
    bool is_opened = false;
    int64_t depth = 0;
    do {
        const char *line = stream->lines.items[*next].text;
        if (is_opened && (*line == '{' || opens(line)))
            break;
        is_opened |= opens(line);
        for (const char *at = line; (at = strpbrk(at, "{}")); at++)
            depth += *at == '{' ? 1 : -1;
        buffer_puts(text, line);
        buffer_putc(text, '\n');
    } while (++*next < stream->lines.count && depth > 0);
    const char *whole = buffer_text(text);
    return (is_opened && (strstr(whole, "_Test") || depth > 0)) ||
           (strstr(whole, "test_info") && strstr(whole, "MsgSize"));
}

static int read_stream(struct reading *reading, const struct stream *stream,
                       struct error *err)
{
    struct buffer text = {0};
    int result = 0;
    for (size_t next = 0; next < stream->lines.count && result == 0;) {
        const struct log_line *line = &stream->lines.items[next];
        buffer_cut(&text, 0);
        bool may_start = *line->text == '{' || opens(line->text);
        next += !may_start;
        const char *rest =
            may_start && take_document(stream, &next, &text) ? text.data : "";
        /* Files without a last newline may have been joined. */
        while (result == 0 && strstr(rest, "test_info"))
            result = read_document(
                reading, stream_new_run(reading, stream, line->number), &rest, err);
    }
    buffer_release(&text);
    return result;
}

const struct tool tool_perftest_json = {
    .name = "perftest-json",
    .summary = "perftest --out_json",
    .input = TOOL_LOG,
    .yields = perftest_yields,

    .recognise = recognise,
    .read = streams_read,
    .opens = opens,
    .once = (const char *const[]){"\"MsgSize\"", "MsgSize:", NULL},
    .trims = true,
    .read_stream = read_stream,
};
