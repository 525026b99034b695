/* SPDX-License-Identifier: Apache-2.0 */
/* What `dcgmi diag -j` prints in DCGM 2 to 4, and what nvvs hands to the host engine.
 */

#include <string.h>

#include "base/text.h"
#include "tools/diagnostics/dcgm.h"
#include "tools/documents.h"

static bool recognise(const char *text)
{
    return document_has_key(text, "\"DCGM Diagnostic\"") ||
           document_has_key(text, "\"DCGM GPU Diagnostic\"");
}

/* The GPUs of a result as dcgm_add_result() takes them. */
static const char *gpus_of(struct arena *arena, const json_t *result)
{
    static const char *const keys[] = {"entity_id", "gpu_id", "gpu_ids"};
    const char *group = json_get_text(result, "entity_group");
    if (group ? strcmp(group, "GPU") != 0
              : json_get_integer(result, "entity_group_id", 1) != 1)
        return "";
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const json_t *id = json_object_get(result, keys[i]);
        if (json_string_length(id))
            return json_string_value(id);
        /* An error of no GPU has the id -1, signed or not. */
        if (json_is_integer(id) && (uint32_t)json_integer_value(id) != UINT32_MAX)
            return arena_printf(arena, "%lld", (long long)json_integer_value(id));
    }
    return NULL;
}

/* A text, an object with a text and an error id, or a list of either. */
static void add_messages(struct arena *arena, struct dcgm_test *test,
                         const json_t *json, struct dcgm_message message)
{
    for (size_t i = 0; i < (json_is_array(json) ? json_array_size(json) : 1); i++) {
        const json_t *item = json_is_array(json) ? json_array_get(json, i) : json;
        const char *text = json_get_text(item, "warning");
        text = text ? text : json_get_text(item, "warnings");
        text = text ? text : json_string_value(item);
        if (!text || !*text)
            continue;
        message.text = arena_strdup(arena, text);
        message.error_id = json_get_integer(item, "error_id", -1);
        VEC_PUSH(arena, &test->messages, message);
    }
}

static void read_messages(struct arena *arena, struct dcgm_test *test,
                          const json_t *result, const char *gpus)
{
    struct dcgm_message message = {.line = test->line};
    if (!gpus || !integer_parse(gpus, &message.gpu))
        message.gpu = DCGM_NO_GPU;
    add_messages(arena, test, json_object_get(result, "warnings"), message);
    message.is_info = true;
    add_messages(arena, test, json_object_get(result, "info"), message);
}

static void read_test(struct reading *reading, struct dcgm_report *report,
                      const json_t *json, bool is_deployment)
{
    struct arena *arena = &reading->scratch;
    const char *name = json_get_text(json, "name");
    const json_t *result, *summary = json_object_get(json, "test_summary");
    size_t index;
    unsigned line = report->run->line;
    struct dcgm_test *test =
        dcgm_test(reading, report, name ? name : "unnamed", is_deployment, line);
    json_array_foreach(json_object_get(json, "results"), index, result) {
        /* DCGM 3 leaves a hole for a GPU on which the test was not run. */
        if (json_is_null(result))
            continue;
        const char *gpus = gpus_of(arena, result),
                   *word = json_get_text(result, "status");
        /* The CPU's tests say "Skip - All" there. */
        word = word && text_ends(word, " - All") ? text_word(arena, word) : word;
        dcgm_add_result(reading, report, test, name ? name : "unnamed", gpus,
                        dcgm_status_parse(word), line);
        read_messages(arena, test, result, gpus);
    }
    if (!summary)
        return;
    enum dcgm_status status = dcgm_status_parse(json_get_text(summary, "status"));
    test->summary = dcgm_worse(test->summary, status);
    if (status == DCGM_ABSENT)
        reading_mark(reading, report->run, RUN_INCOMPLETE, line,
                     "the summary of the test %s is garbled", test->name);
    read_messages(arena, test, summary, NULL);
}

static void read_devices(struct dcgm_report *report, const json_t *json)
{
    const json_t *group, *entity;
    size_t i, j;
    report->gpu_count =
        (int64_t)json_array_size(json_object_get(json, "GPU Device IDs"));
    /* Healthy nodes differ only in their serials, and are no copies of each other. */
    const char *index;
    json_t *serial;
    json_object_foreach(json_object_get(json, "GPU Device Serials"), index, serial)
        report->run->content += hash_text(0, json_string_value(serial));
    json_array_foreach(json_object_get(json, "entity_groups"), i, group) {
        if (!text_equal(json_get_text(group, "entity_group"), "GPU"))
            continue;
        json_array_foreach(json_object_get(group, "entities"), j, entity) {
            int64_t gpu = json_get_integer(entity, "entity_id", -1);
            const char *number = json_get_text(entity, "serial_num");
            report->run->content += number ? hash_text(0, number) : 0;
            if (gpu >= 0 && gpu < NODE_GPU_LIMIT)
                report->has_gpu[gpu] = true;
        }
    }
}

static void read_report(struct reading *reading, struct dcgm_report *report,
                        const json_t *json)
{
    const json_t *root = json_object_get(json, "DCGM Diagnostic"), *category, *test;
    root = root ? root : json_object_get(json, "DCGM GPU Diagnostic");
    const char *error = json_get_text(root, "runtime_error");
    size_t i, j;
    if (error)
        dcgm_add_error(reading, report, error, report->run->line);
    /* Inside the root, `version` may be that of nvvs's own format. */
    report->version = json_get_text(json_object_get(json, "metadata"), "version");
    report->version =
        report->version ? report->version : json_get_text(json, "version");
    read_devices(report, json);
    json_array_foreach(json_object_get(root, "test_categories"), i, category)
        json_array_foreach(json_object_get(category, "tests"), j, test)
            read_test(reading, report, test,
                      text_equal(json_get_text(category, "category"), "Deployment"));
}

static int read_document(struct reading *reading, const struct document *document,
                         struct error *err)
{
    const json_t *json = document->json;
    const json_t *iterations = json_object_get(json, "iterations");
    size_t count = json_array_size(iterations);
    for (size_t i = 0; i < count || i == 0; i++) {
        struct dcgm_report report = {document_new_run(reading, document),
                                     .iteration = (unsigned)i};
        if (i + 1 == count &&
            !text_equal(json_get_text(json, "Overall Result"), "Pass"))
            reading_mark(reading, report.run, RUN_INCOMPLETE, document->line,
                         "its iterations did not all pass");
        read_report(reading, &report, count ? json_array_get(iterations, i) : json);
        if (dcgm_emit(reading, &report, err) < 0)
            return -1;
    }
    return 0;
}

static int read_stream(struct reading *reading, const struct stream *stream,
                       struct error *err)
{
    static const struct document_format format = {recognise, read_document};
    return documents_read(reading, stream, &format, err);
}

static bool opens(const char *text)
{
    return text_starts(text, "\"DCGM ");
}

const struct tool tool_dcgmi_diag_json = {
    .name = "dcgmi-diag-json",
    .summary = "dcgmi diag -j",
    .input = TOOL_LOG,
    .yields = dcgm_yields,
    .ask = dcgm_ask,
    .recognise = recognise,
    .opens = opens,
    .once = (const char *const[]){"\"test_categories\"", "\"entity_groups\"",
                                  "\"GPU Device IDs\"", NULL},
    .trims = true,
    .label = "dcgm",
    .explains_exit = true,
    .driven = dcgm_yields,
    .read = streams_read,
    .read_stream = read_stream,
};
