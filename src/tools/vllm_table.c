/* SPDX-License-Identifier: Apache-2.0 */
/* What `vllm bench serve` prints: its arguments, its traffic, and then a table. */

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "tools/fields.h"
#include "tools/vllm.h"

#define TITLE "= Serving Benchmark Result ="
#define FIRST_REQUEST "Starting initial single prompt test run"

static const struct {
    const char *name; /* in lower case, since releases differ */
    enum vllm_figure figure;
} rows[] = {
    {"successful requests", VLLM_COMPLETED},
    {"failed requests", VLLM_FAILED},
    {"traffic request rate", VLLM_RATE},
    {"request rate configured (rps)", VLLM_RATE},
    {"maximum request concurrency", VLLM_CONCURRENCY},
    {"benchmark duration (s)", VLLM_DURATION},
    {"total input tokens", VLLM_INPUT_TOKENS},
    {"total generated tokens", VLLM_OUTPUT_TOKENS},
    {"request throughput (req/s)", VLLM_REQUEST_RATE},
    {"output token throughput (tok/s)", VLLM_THROUGHPUT},
    {"total token throughput (tok/s)", VLLM_TOTAL_THROUGHPUT},
};

struct printout {
    struct reading *reading;
    const struct stream *stream;
    struct vllm_result result; /* has a run from the first request on */
    bool is_in_table;
    bool is_sglang; /* whose benchmark has the same title, and other rows */
    unsigned last_line;
};

bool vllm_table_recognise(const char *text)
{
    return strstr(text, TITLE) || strstr(text, FIRST_REQUEST);
}

static void begin(struct printout *printout, unsigned line)
{
    if (!printout->result.run)
        printout->result.run =
            stream_new_run(printout->reading, printout->stream, line);
}

static int finish(struct printout *printout, bool is_whole, struct error *err)
{
    struct printout ended = *printout;
    *printout =
        (struct printout){ended.reading, ended.stream, .result = vllm_result_blank()};
    if (!ended.result.run || ended.is_sglang)
        return 0;
    if (!is_whole)
        reading_mark(ended.reading, ended.result.run, RUN_INCOMPLETE, ended.last_line,
                     "it ends before %s",
                     ended.is_in_table ? "the last rule of its table" : "its results");
    return vllm_report(ended.reading, &ended.result, err);
}

static void read_arguments(struct printout *printout, const char *text)
{
    struct vllm_result *result = &printout->result;
    const char *model = text_after(text, " model='");
    result->figures[VLLM_PROMPTS] = leading_number(text_after(text, " num_prompts="));
    result->has_best_of = strstr(text, " best_of=");
    if (model)
        result->model =
            arena_strndup(&printout->reading->scratch, model, strcspn(model, "'"));
}

static void read_figure(struct printout *printout, enum vllm_figure figure,
                        const char *value, unsigned line)
{
    struct vllm_result *result = &printout->result;
    bool is_traffic = figure == VLLM_RATE || figure == VLLM_CONCURRENCY;
    double number = INFINITY;
    if (!is_traffic && !printout->is_in_table)
        return;
    begin(printout, line);
    /* Above the table, the traffic has more digits. */
    if (is_traffic && (text_equal(value, "None") || !isnan(result->figures[figure])))
        return;
    if (!isnan(result->figures[figure]))
        reading_mark(printout->reading, result->run, RUN_INCOMPLETE, line,
                     "the rows of several tables are mixed");
    else if (!(figure == VLLM_RATE && text_equal(value, "inf")) &&
             !(number_parse(value, &number) && number >= 0))
        reading_mark(printout->reading, result->run, RUN_INCOMPLETE, line,
                     "this row is cut short or garbled");
    else
        result->figures[figure] = number;
    result->lines[figure] = line;
}

static void read_row(struct printout *printout, const struct log_line *line)
{
    struct arena *arena = &printout->reading->scratch;
    const char *key, *value;
    if (!field_split(arena, line->text, &key, &value))
        return;
    char *name = text_lower(arena_strdup(arena, key)), *words[3];
    printout->is_sglang |= printout->is_in_table && text_equal(name, "backend");
    printout->result.is_ramp |= text_equal(name, "traffic ramp-up strategy");
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (text_equal(name, rows[i].name))
            read_figure(printout, rows[i].figure, value, line->number);
    double ms;
    if (printout->is_in_table && text_words(name, words, 3) == 3 &&
        text_equal(words[2], "(ms)") && !text_equal(value, "nan"))
        vllm_add_time(printout->reading, &printout->result, words[0], words[1],
                      number_parse(value, &ms) ? ms : NAN, line->number);
}

static int read_line(struct printout *printout, const struct log_line *line,
                     struct error *err)
{
    const char *text = line->text;
    bool is_title = strstr(text, TITLE), is_first = strstr(text, FIRST_REQUEST);
    bool has_arguments = text_starts(text, "Namespace(");
    bool starts_another = has_arguments || (is_first && printout->result.run) ||
                          (is_title && printout->is_in_table);
    if (starts_another && finish(printout, false, err) < 0)
        return -1;
    printout->last_line = line->number;
    if (printout->is_in_table && text_starts(text, "=====") && !text[strspn(text, "=")])
        return finish(printout, true, err);
    if (is_title || is_first)
        begin(printout, line->number);
    else if (has_arguments)
        read_arguments(printout, text);
    else
        read_row(printout, line);
    printout->is_in_table |= is_title;
    return 0;
}

int vllm_table_read(struct reading *reading, const struct stream *stream,
                    struct error *err)
{
    struct printout printout = {reading, stream, .result = vllm_result_blank()};
    VEC_EACH(line, &stream->lines)
        if (*line->text != '{' && read_line(&printout, line, err) < 0)
            return -1;
    return finish(&printout, false, err);
}
