/* SPDX-License-Identifier: Apache-2.0 */
/* What nccl-tests writes with -J. */

#include <math.h>
#include <string.h>

#include "base/files.h"
#include "base/text.h"
#include "tools/documents.h"
#include "tools/nccl/result.h"
#include "tools/tool.h"

/* It prints six decimals. */
#define SLACK 1e-6

static bool recognise(const char *text)
{
    return strstr(text, "\"start_time\"") && strstr(text, "\"args\"") &&
           (strstr(text, "\"nccl_version\"") || strstr(text, "_perf"));
}

static bool opens(const char *text)
{
    return text_starts(text, "{\"") || text_starts(text, "\"start_time\"");
}

static bool read_figure(const json_t *half, const char *key, struct printed *out)
{
    const json_t *value = json_object_get(half, key);
    *out = (struct printed){json_number_value(value), SLACK};
    return json_is_number(value) && out->value >= 0 && out->value < 1e250;
}

static bool read_half(struct nccl_result *result, const json_t *json,
                      struct nccl_half *half)
{
    if (!json_is_object(json))
        return true;
    struct printed wrong = {0};
    half->present = true;
    half->checked = read_figure(json, "nwrong", &wrong);
    half->wrong = wrong.value;
    result->cpu_time |= json_object_get(json, "cpu_time") != NULL;
    return read_figure(json, result->cpu_time ? "cpu_time" : "time", &half->time_us) &&
           read_figure(json, "alg_bw", &half->algbw) &&
           read_figure(json, "bus_bw", &half->busbw);
}

static void read_rows(struct reading *reading, struct nccl_result *result,
                      const json_t *rows)
{
    size_t index;
    const json_t *json;
    json_array_foreach(rows, index, json) {
        struct nccl_row row = {.line = result->run->line,
                               .size = json_get_integer(json, "size", -1),
                               .datatype = json_get_text(json, "type"),
                               .redop = json_get_text(json, "redop")};
        if (text_equal(row.redop, "none"))
            row.redop = NULL;
        if (row.size >= 0 && row.datatype &&
            read_half(result, json_object_get(json, "out_of_place"), &row.halves[0]) &&
            read_half(result, json_object_get(json, "in_place"), &row.halves[1]) &&
            (row.halves[0].present || row.halves[1].present))
            VEC_PUSH(&reading->scratch, &result->rows, row);
        else
            reading_mark(reading, result->run, RUN_INCOMPLETE, row.line,
                         "result %zu lacks a figure", index + 1);
    }
}

static void read_config(struct reading *reading, struct nccl_result *result,
                        const json_t *config)
{
    size_t index;
    const json_t *device;
    json_array_foreach(json_object_get(config, "devices"), index, device) {
        struct nccl_rank rank = {(int64_t)index,
                                 json_get_integer(device, "group", 0),
                                 json_get_integer(device, "pid", -1),
                                 json_get_text(device, "hostname"),
                                 "",
                                 json_get_text(device, "device_info")};
        if (rank.host && *rank.host && !strchr(rank.host, ','))
            VEC_PUSH(&reading->scratch, &result->listed, rank);
    }
    /* `devices` has one entry for each process. */
    int64_t threads = json_get_integer(config, "nthreads", 0);
    int64_t gpus = json_get_integer(config, "ngpus", 0);
    if (result->listed.count && threads > 0 && threads < 4096 && gpus > 0 &&
        gpus < 4096)
        result->ranks = (int64_t)result->listed.count * threads * gpus;
    /* Not maximum_bytes: it is written before it is reduced to fit the GPU. */
}

static void read_members(struct reading *reading, struct nccl_result *result,
                         const json_t *root)
{
    struct run *run = result->run;
    result->channels.version =
        nccl_version_text(&reading->scratch, json_get_integer(root, "nccl_version", 0));
    read_config(reading, result, json_object_get(root, "config"));
    read_rows(reading, result, json_object_get(root, "results"));
    const json_t *bounds = json_object_get(root, "out_of_bounds");
    result->footer_line = run->line;
    result->out_of_bounds = json_get_integer(bounds, "count", -1);
    if (text_equal(json_get_text(bounds, "okay"), "false") &&
        result->out_of_bounds <= 0)
        result->out_of_bounds = 1;
    static const char *const spellings[] = {"average_bus_bandwidth",
                                            "average_bus_bandwidith"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (text_equal(json_get_text(json_object_get(root, spellings[i]), "okay"),
                       "false"))
            reading_mark(reading, run, RUN_FAILED, run->line,
                         "the average is below NCCL_TESTS_MIN_BW");
    string_list errors = json_copy_list(&reading->scratch, root, "errors");
    VEC_EACH(text, &errors)
        if (**text)
            nccl_result_warn(reading, result, run->line, *text);
    string_list args = json_copy_list(&reading->scratch, root, "args");
    if (args.count && collective_find(path_name(args.items[0])))
        result->program = path_name(args.items[0]);
}

static bool may_be_ours(const char *text)
{
    return document_has_key(text, "\"start_time\"");
}

static bool is_ours(const json_t *root)
{
    const json_t *args = json_object_get(root, "args");
    const char *program = json_string_value(json_array_get(args, 0));
    return args && (json_object_get(root, "nccl_version") ||
                    (program && strstr(program, "_perf")) ||
                    json_object_get(root, "out_of_bounds"));
}

static int read_document(struct reading *reading, const struct document *document,
                         struct error *err)
{
    struct nccl_result result;
    if (document->json && !is_ours(document->json))
        return 0;
    nccl_result_init(reading, &result, document->line);
    result.run->format = "nccl-tests";
    if (document->json)
        read_members(reading, &result, document->json);
    else
        reading_mark(reading, result.run, RUN_INCOMPLETE, document->line,
                     "its JSON is cut short or damaged");
    return nccl_result_finish(reading, &result, err);
}

static int read_stream(struct reading *reading, const struct stream *stream,
                       struct error *err)
{
    static const struct document_format format = {may_be_ours, read_document};
    size_t runs = reading->run_count;
    if (documents_read(reading, stream, &format, err) < 0)
        return -1;
    /* Its figures, in a document whose start is lost or stands within a line. */
    VEC_EACH(line, &stream->lines)
        if (reading->run_count == runs && document_has_key(line->text, "\"nwrong\""))
            return read_document(reading, &(struct document){.line = line->number},
                                 err);
    return 0;
}

/* The file holds the whole environment, whose secrets may have any name. */
static bool redact(struct buffer *text)
{
    bool changed = false;
    for (char *at = text->data; (at = strstr(at, "\"env\""));) {
        at += strlen("\"env\"");
        at += strspn(at, ": \t\r\n");
        if (*at != '[')
            continue;
        char *out = ++at;
        for (bool quoted = false; *at && (quoted || *at != ']'); at++) {
            changed |= *at == '"';
            quoted ^= *at == '"';
            if (*at == '\n')
                *out++ = '\n';
            at += *at == '\\' && at[1];
        }
        size_t rest = text->length - (size_t)(at - text->data);
        memmove(out, at, rest);
        buffer_cut(text, (size_t)(out - text->data) + rest);
        at = out;
    }
    return changed;
}

const struct tool tool_nccl_json = {
    .name = "nccl-tests-json",
    .summary = "nccl-tests -J",
    .input = TOOL_LOG,
    .yields = collective_yields,

    .recognise = recognise,
    .read = streams_read,
    .redact = redact,
    .opens = opens,
    .read_stream = read_stream,
};
