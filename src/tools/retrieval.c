/* SPDX-License-Identifier: Apache-2.0
 * Reads what a site's vector queries returned, and works out recall and latency. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/stats.h"
#include "base/text.h"
#include "tools/tool.h"

/* A tail is stated only if this many queries lie beyond it. */
enum { FORMAT_VERSION = 1, TAIL_SAMPLES = 10 };

static const char *const yields[] = {"retrieval.*", NULL};
static const struct {
    const char *name;
    size_t one_in; /* of the queries is slower */
} percentiles[] = {{"50", 2}, {"95", 20}, {"99", 100}, {"99.9", 1000}};

struct batch {
    struct reading *reading;
    struct run *run;
    int64_t k, announced;
    struct map names;
    VEC(double) latencies_ms; /* infinite for a query that failed */
    size_t hits, failed;
    unsigned last_line;
};

static bool recognise(const char *text)
{
    return strstr(text, "\"retrieval\"") && strstr(text, "\"queries\"");
}

/* 7 and "7" are one id. NULL for any other type. */
static const char *id_text(struct arena *arena, const json_t *id)
{
    return json_is_integer(id) ? arena_printf(arena, "%lld", json_integer_value(id))
                               : json_string_value(id);
}

/* The distinct ids among the first k. Indexes pad a short list with null or -1. */
static bool gather_ids(struct arena *arena, const json_t *list, int64_t k,
                       struct map *seen, string_list *ids)
{
    for (size_t i = 0; i < json_array_size(list) && i < (size_t)k; i++) {
        const json_t *item = json_array_get(list, i);
        const char *id = id_text(arena, item);
        if (json_is_null(item) || text_equal(id, "-1"))
            continue;
        if (!id)
            return false;
        if (map_mark(arena, seen, id, strlen(id)))
            VEC_PUSH(arena, ids, id);
    }
    return json_is_array(list);
}

/* Returns what is wrong with the line, or NULL. */
static const char *count_answer(struct batch *batch, struct arena *arena,
                                const json_t *query)
{
    struct map in_truth = {0}, in_results = {0};
    string_list truth = {0}, results = {0};
    double latency_ms = json_get_number(query, "latency_ms", 0);
    if (!gather_ids(arena, json_object_get(query, "ids"), batch->k, &in_results,
                    &results) ||
        !gather_ids(arena, json_object_get(query, "truth"), batch->k, &in_truth,
                    &truth))
        return "needs `ids` and `truth`, as lists of whole numbers or strings";
    if (truth.count < (size_t)batch->k)
        return arena_printf(arena,
                            "has %zu distinct id%s of ground truth, and k is %lld",
                            truth.count, text_plural(truth.count), (long long)batch->k);
    if (latency_ms <= 0)
        return "needs a `latency_ms` above zero";
    VEC_EACH(id, &results)
        batch->hits += !map_mark(arena, &in_truth, *id, strlen(*id));
    VEC_PUSH(&batch->reading->scratch, &batch->latencies_ms, latency_ms);
    return NULL;
}

static void count_failure(struct batch *batch, const char *name, const json_t *error)
{
    struct reading *reading = batch->reading;
    VEC_PUSH(&reading->scratch, &batch->latencies_ms, INFINITY);
    if (batch->failed++ == 0 && json_is_string(error))
        reading_finding(reading, batch->run, SEVERITY_P3, batch->last_line, NULL,
                        "the first query to fail was %.60s: %.200s", name,
                        json_string_value(error));
}

static bool is_failure(const json_t *error)
{
    return error && !json_is_null(error) && !json_is_false(error) &&
           !text_equal(json_string_value(error), "");
}

static void read_query(struct batch *batch, const json_t *query)
{
    struct arena arena = {0};
    const json_t *error = json_object_get(query, "error");
    const char *name = id_text(&arena, json_object_get(query, "query")),
               *problem = NULL;
    if (!name)
        problem = "is named by neither a whole number nor a string";
    else if (!map_mark(&batch->reading->scratch, &batch->names, name, strlen(name)))
        problem = "appears twice";
    else if (is_failure(error))
        count_failure(batch, name, error);
    else
        problem = count_answer(batch, &arena, query);
    if (problem)
        reading_mark(batch->reading, batch->run, RUN_INCOMPLETE, batch->last_line,
                     "query %.60s %s", name ? name : "?", problem);
    arena_release(&arena);
}

/* Each tail carries the recall that it was had at, for gates to select by. */
static void emit_tails(struct batch *batch, double recall)
{
    struct reading *reading = batch->reading;
    size_t count = batch->latencies_ms.count;
    const struct labels *at_recall =
        reading_label(reading, NULL, "recall", number_format(recall, 12).text);
    stats_sort(batch->latencies_ms.items, count);
    for (size_t i = 0; i < COUNT_OF(percentiles); i++) {
        const struct labels *labels =
            reading_label(reading, at_recall, "percentile", percentiles[i].name);
        size_t slower = count / percentiles[i].one_in;
        double latency_ms = batch->latencies_ms.items[count - slower - 1];
        const char *lack =
            slower < TAIL_SAMPLES
                ? arena_printf(&reading->scratch,
                               "%zu queries are too few for this tail, which takes %zu",
                               count, TAIL_SAMPLES * percentiles[i].one_in)
            : isinf(latency_ms) ? "this tail lies among the queries that failed"
                                : NULL;
        if (lack)
            reading_unavailable(reading, batch->run, "retrieval.latency", lack, labels,
                                batch->last_line);
        else
            reading_number(reading, batch->run, "retrieval.latency", latency_ms, NULL,
                           labels, batch->last_line);
    }
}

static int end_batch(struct batch *batch, struct error *err)
{
    struct reading *reading = batch->reading;
    struct run *run = batch->run;
    size_t count = batch->latencies_ms.count;
    if (!run)
        return 0;
    if ((int64_t)count != batch->announced)
        reading_mark(reading, run, RUN_INCOMPLETE, batch->last_line,
                     "it announces %lld queries, and has %zu",
                     (long long)batch->announced, count);
    if (reading_open(reading, run, err) < 0)
        return -1;
    if (count) {
        double recall =
            100.0 * (double)batch->hits / ((double)count * (double)batch->k);
        reading_number(reading, run, "retrieval.queries", (double)count, NULL, NULL,
                       batch->last_line);
        reading_number(reading, run, "retrieval.failed", (double)batch->failed, NULL,
                       NULL, batch->last_line);
        reading_number(reading, run, "retrieval.recall", recall, NULL, NULL,
                       batch->last_line);
        emit_tails(batch, recall);
    }
    reading_close(reading, run);
    return 0;
}

static int begin_batch(struct batch *batch, const struct stream *stream,
                       const json_t *header, unsigned line, struct error *err)
{
    struct reading *reading = batch->reading;
    const struct labels *known = reading->source->known;
    if (end_batch(batch, err) < 0)
        return -1;
    struct run *run = stream_new_run(reading, stream, line);
    *batch = (struct batch){reading, run, json_get_integer(header, "k", 0),
                            json_get_integer(header, "queries", 0), .last_line = line};
    int64_t asked = known ? labels_integer(known, "top_k", batch->k) : batch->k;
    if (json_get_integer(header, "retrieval", 0) != FORMAT_VERSION)
        reading_mark(reading, run, RUN_INCOMPLETE, line,
                     "this release reads only version %d of the format",
                     FORMAT_VERSION);
    if (batch->k < 1 || batch->announced < 1)
        reading_mark(reading, run, RUN_INCOMPLETE, line,
                     "its first line needs `k` and `queries`, as whole numbers from 1");
    if (asked != batch->k)
        reading_mark(reading, run, RUN_INCOMPLETE, line,
                     "it searched with k = %lld, and was asked for %lld",
                     (long long)batch->k, (long long)asked);
    reading_fact_integer(reading, run, "top_k", batch->k > 0 ? batch->k : -1);
    reading_fact_integer(reading, run, "concurrency",
                         json_get_integer(header, "concurrency", -1));
    return 0;
}

static int read_line(struct batch *batch, const struct stream *stream,
                     const struct log_line *line, struct error *err)
{
    json_error_t garbled;
    json_t *json = json_loads(line->text, JSON_REJECT_DUPLICATES, &garbled);
    int result = 0;
    if (json_is_integer(json_object_get(json, "retrieval"))) {
        result = begin_batch(batch, stream, json, line->number, err);
    } else if (batch->run && !json && strstr(line->text, "\"query\"")) {
        reading_mark(batch->reading, batch->run, RUN_INCOMPLETE, line->number,
                     "this line is garbled: %s", garbled.text);
    } else if (batch->run && batch->k > 0 && json_object_get(json, "query")) {
        batch->last_line = line->number;
        read_query(batch, json);
    }
    json_decref(json);
    return result;
}

static int read_stream(struct reading *reading, const struct stream *stream,
                       struct error *err)
{
    struct batch batch = {reading};
    VEC_EACH(line, &stream->lines)
        if (*line->text == '{' && read_line(&batch, stream, line, err) < 0)
            return -1;
    return end_batch(&batch, err);
}

static bool opens(const char *text)
{
    return *text == '{' && recognise(text);
}

const struct tool tool_retrieval = {
    .name = "retrieval",
    .summary = "the results, ground truth and latencies of vector queries",
    .input = TOOL_LOG,
    .is_ours = true,
    .yields = yields,
    .command = "shakedown run storage",
    .explains_exit = true,
    .recognise = recognise,
    .read = streams_read,
    .opens = opens,
    .trims = true,
    .read_stream = read_stream,
};
