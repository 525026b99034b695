/* SPDX-License-Identifier: Apache-2.0 */
/* What `vllm bench serve` saves with --save-result or --append-result. */

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "tools/documents.h"
#include "tools/vllm.h"

static const char *const keys[VLLM_FIGURE_COUNT] = {
    [VLLM_PROMPTS] = "num_prompts",
    [VLLM_COMPLETED] = "completed",
    [VLLM_FAILED] = "failed",
    [VLLM_RATE] = "request_rate",
    [VLLM_CONCURRENCY] = "max_concurrency",
    [VLLM_DURATION] = "duration",
    [VLLM_INPUT_TOKENS] = "total_input_tokens",
    [VLLM_OUTPUT_TOKENS] = "total_output_tokens",
    [VLLM_REQUEST_RATE] = "request_throughput",
    [VLLM_THROUGHPUT] = "output_throughput",
    [VLLM_TOTAL_THROUGHPUT] = "total_token_throughput",
};

bool vllm_json_recognise(const char *text)
{
    return document_has_key(text, "\"num_prompts\"")
               ? document_has_key(text, "\"tokenizer_id\"") ||
                     document_has_key(text, "\"completed\"")
               : document_has_key(text, "\"endpoint_type\"") &&
                     document_has_key(text, "\"model_id\"");
}

static void read_figure(struct reading *reading, struct vllm_result *result,
                        const json_t *json, enum vllm_figure figure)
{
    const json_t *value = json_object_get(json, keys[figure]);
    result->lines[figure] = result->run->line;
    if (json_is_number(value) && json_number_value(value) >= 0)
        result->figures[figure] = json_number_value(value);
    else if (figure == VLLM_RATE && text_equal(json_string_value(value), "inf"))
        result->figures[figure] = INFINITY;
    else if (value && !json_is_null(value))
        reading_mark(reading, result->run, RUN_INCOMPLETE, result->run->line,
                     "its %s is not a number of zero or more", keys[figure]);
}

/* Their keys are like p99.9_ttft_ms. */
static void read_times(struct reading *reading, struct vllm_result *result,
                       const struct document *document)
{
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)document->json, key, value) {
        string_list words = text_split(document->arena, key, '_');
        if (words.count == 3 && text_equal(words.items[2], "ms") &&
            !json_is_null(value))
            vllm_add_time(reading, result, words.items[0], words.items[1],
                          json_is_number(value) ? json_number_value(value) : NAN,
                          document->line);
    }
}

/* From the lists of --save-detailed, in which a failed request has no output. */
static void count_samples(struct vllm_result *result, const json_t *json)
{
    const json_t *lengths = json_object_get(json, "output_lens"),
                 *gaps = json_object_get(json, "itls");
    if (!json_array_size(lengths) || json_array_size(lengths) != json_array_size(gaps))
        return;
    result->samples[VLLM_TPOT] = result->samples[VLLM_ITL] = 0;
    for (size_t i = 0; i < json_array_size(lengths); i++) {
        double length = json_number_value(json_array_get(lengths, i));
        result->samples[VLLM_TPOT] += length > 1;
        if (length > 0)
            result->samples[VLLM_ITL] +=
                (double)json_array_size(json_array_get(gaps, i));
    }
}

static int read_document(struct reading *reading, const struct document *document,
                         struct error *err)
{
    const json_t *json = document->json;
    if (!json)
        return document_report_break(reading, document, err);
    if (!json_object_get(json, "num_prompts")) /* another program's, which quotes one */
        return 0;
    struct vllm_result result = vllm_result_blank();
    result.run = document_new_run(reading, document);
    result.run->view = "json";
    result.model = json_get_text(json, "model_id");
    result.is_ramp = json_get_text(json, "ramp_up_strategy");
    result.has_best_of = json_object_get(json, "best_of");
    for (enum vllm_figure figure = 0; figure < VLLM_FIGURE_COUNT; figure++)
        read_figure(reading, &result, json, figure);
    read_times(reading, &result, document);
    count_samples(&result, json);
    return vllm_report(reading, &result, err);
}

/* Python writes these, as for `--burstiness inf`, and they are not JSON. */
static char *without_python_numbers(struct arena *arena, char *text)
{
    static const char *const numbers[] = {"\": Infinity", "\": NaN"};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (strstr(text, numbers[i]))
            text = text_replace(arena, text, numbers[i], "\": null");
    return text;
}

int vllm_json_read(struct reading *reading, const struct stream *stream,
                   struct error *err)
{
    static const struct document_format format = {vllm_json_recognise, read_document,
                                                  .flags = JSON_ALLOW_NUL};
    struct stream valid = {.host = stream->host, .is_file = stream->is_file};
    VEC_EACH(line, &stream->lines) {
        struct log_line copy = *line;
        copy.text = without_python_numbers(&reading->scratch, line->text);
        VEC_PUSH(&reading->scratch, &valid.lines, copy);
    }
    return documents_read(reading, &valid, &format, err);
}
