/* SPDX-License-Identifier: Apache-2.0 */
/* nvbandwidth, and the JSON that it prints with -j. */

#include <string.h>

#include "base/text.h"
#include "tools/diagnostics/copies.h"
#include "tools/documents.h"

static bool recognise(const char *text)
{
    return strstr(text, "nvbandwidth") || strstr(text, "bandwidth (GB/s)");
}

static bool recognise_json(const char *text)
{
    return document_has_key(text, "\"nvbandwidth\"");
}

/* Three tables are printed as one, and only the last one's sum is kept. */
static void read_tables(struct arena *arena, struct copy_test *test, const json_t *json)
{
    const json_t *rows = json_object_get(json, "bandwidth_matrix"), *cells, *cell;
    const char *description = json_get_text(json, "bandwidth_description");
    size_t count = description && strstr(description, " Total bandwidth") ? 3 : 1;
    size_t height = json_array_size(rows) / count, i, j;
    if (height == 0 || json_array_size(rows) % count)
        return;
    json_array_foreach(rows, i, cells) {
        struct copy_row row = {(int64_t)(i % height), -1, .line = test->line};
        struct copy_table *table = &test->tables[i / height];
        json_array_foreach(cells, j, cell)
            if (!copies_add_cell(arena, &row, json_string_value(cell)))
                return;
        VEC_PUSH(arena, &table->rows, row);
    }
    test->table_count = count;
    bool fits = copies_sum_fits(&test->tables[count - 1],
                                json_number_value(json_object_get(json, "sum")));
    for (i = 0; i < count; i++)
        test->tables[i].is_whole = fits;
}

static void read_test(struct reading *reading, struct copy_report *report,
                      const json_t *json)
{
    const char *status = json_get_text(json, "status"),
               *error = json_get_text(json, "error");
    struct copy_test *test = copies_add_test(
        reading, report, json_get_text(json, "name"), report->run->line);
    if (error)
        copies_add_error(reading, report, error, test->line);
    if (text_equal(status, "Passed"))
        read_tables(&reading->scratch, test, json);
    else if (status && strcmp(status, "Running") != 0)
        test->excuse = arena_printf(&reading->scratch, "its status is %.40s", status);
}

static int read_document(struct reading *reading, const struct document *document,
                         struct error *err)
{
    const json_t *json = document->json;
    const json_t *root = json_object_get(json, "nvbandwidth"), *test,
                 *devices = json_object_get(root, "GPU Device list");
    if (json && !json_object_get(root, "version"))
        return 0; /* someone's settings for it */
    struct copy_report report = {document_new_run(reading, document), nvbandwidth_cases,
                                 json_get_text(root, "version"),
                                 .devices = json_array_size(devices)};
    /* "0: NVIDIA H200 (00000000:19:00): (gpu01)" */
    const char *first = json_string_value(json_array_get(devices, 0)),
               *host = first ? text_after(first, "): (") : NULL,
               *error = json_get_text(root, "error");
    size_t index;
    report.host =
        host ? arena_strndup(&reading->scratch, host, strcspn(host, ")")) : NULL;
    json_array_foreach(json_object_get(root, "testcases"), index, test)
        read_test(reading, &report, test);
    if (error)
        copies_add_error(reading, &report, error, document->line);
    return copies_emit(reading, &report, err);
}

static int read_stream(struct reading *reading, const struct stream *stream,
                       struct error *err)
{
    static const struct document_format format = {recognise_json, read_document};
    if (documents_read(reading, stream, &format, err) < 0)
        return -1;
    return copies_read_text(reading, stream, nvbandwidth_cases, err);
}

static bool opens(const char *text)
{
    return text_starts(text, "\"nvbandwidth\"") ||
           text_starts(text, "nvbandwidth Version:");
}

static const char *ask(struct arena *arena, const char *metric,
                       const struct labels *wanted)
{
    bool is_named = labels_get(wanted, "op") || labels_get(wanted, "test");
    for (const struct copy_case *test = nvbandwidth_cases; is_named && test->name;
         test++) {
        bool fits = !strcmp(copy_case_metric(test), metric);
        VEC_EACH(label, wanted)
            fits &= !copy_case_label(test, label->key) ||
                    copy_case_has(test, label->key, label->value);
        if (fits)
            return arena_printf(arena, "%snvbandwidth -t %s",
                                test->traits & COPY_JOB ? "mpirun -np GPUS " : "",
                                test->name);
    }
    return "nvbandwidth";
}

const struct tool tool_nvbandwidth = {
    .name = "nvbandwidth",
    .summary = "nvbandwidth, also across nodes",
    .input = TOOL_LOG,
    .yields = (const char *const[]){"copy.bandwidth", "copy.latency", NULL},
    .ask = ask,
    .recognise = recognise,
    .opens = opens,
    .once = (const char *const[]){"NOTE: The reported results", "\"GPU Device list\"",
                                  NULL},
    .trims = true,
    .label = "nvbandwidth",
    .explains_exit = true,
    .driven = (const char *const[]){"copy.*", NULL},
    .read = streams_read,
    .read_stream = read_stream,
};
