/* SPDX-License-Identifier: Apache-2.0
 * Reads the observations of the storage probe. */
#include <string.h>

#include "base/text.h"
#include "tools/storage/capture.h"
#include "tools/storage/yields.h"
#include "tools/tool.h"

/* A job with all its retests has under half as many steps. */
enum { CAPTURE_VERSION = 1, MOST_STEPS = 1000 };
#define SHORTEST_S 1e-9
#define LARGEST_COUNT 1e18

#define METRICS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define OF_ANY_PATH "storage.tested", "storage.wrong", "storage.retries"

/* A run of one path that breaks says nothing about the others. */
const char *const *const storage_path_yields[STORAGE_PATHS] = {
    METRICS(OF_ANY_PATH, "storage.write", "storage.write_time", "storage.node_write",
            "storage.node_pace", "storage.checkpoint_size", "storage.fullness",
            "storage.filled", "storage.fill_rate", "storage.fill_decline",
            "storage.fill_level"),
    METRICS(OF_ANY_PATH, "storage.read", "storage.gpu_read", "storage.node_read",
            "storage.node_pace", "storage.file_pace", "storage.decline",
            "storage.dataset_size", "storage.passes", "storage.fullness"),
    METRICS(OF_ANY_PATH, "storage.metadata_rate", "storage.node_metadata_rate"),
    METRICS(OF_ANY_PATH, "storage.iops", "storage.kv_rate", "storage.latency",
            "storage.node_latency", "storage.decline", "storage.fullness"),
};
static const char *const load_yields[] = {"storage.background", NULL};

static bool recognise(const char *text)
{
    return strstr(text, OBSERVED_MARK("storage"));
}

static bool is_count(const json_t *number)
{
    return json_is_number(number) && json_number_value(number) >= 0 &&
           json_number_value(number) < LARGEST_COUNT;
}

static bool are_buckets(const json_t *pairs)
{
    size_t index;
    const json_t *pair;
    json_array_foreach(pairs, index, pair)
        if (!is_count(json_array_get(pair, 0)) || !is_count(json_array_get(pair, 1)))
            return false;
    return true;
}

/* Of a node's answer, or of the work. */
static bool is_possible(const json_t *json)
{
    static const char *const counts[] = {
        "bytes",      "objects", "seconds",  "wrong",        "retries",
        "file_bytes", "files",   "duration", "slowest_rate", "median_rate"};
    double seconds = json_get_number(json, "seconds", 0);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (json_object_get(json, counts[i]) &&
            !is_count(json_object_get(json, counts[i])))
            return false;
    return (seconds == 0 || seconds >= SHORTEST_S) &&
           are_buckets(json_object_get(json, "read_us")) &&
           are_buckets(json_object_get(json, "write_us"));
}

/* A retest is one node's; any other step but a look at the free space is everyone's. */
static bool is_whole(const struct storage_capture *capture,
                     const struct storage_step *step)
{
    bool is_of_one = step->suspect >= 0 || text_equal(step->name, "fullness");
    size_t count = json_array_size(step->nodes);
    for (size_t i = 0; i < count; i++) {
        const json_t *answer = json_array_get(step->nodes, i);
        if (!storage_host_of(capture, answer) || !is_possible(answer) ||
            (!is_of_one && json_get_integer(answer, "position", -1) != (int64_t)i))
            return false;
    }
    return step->name && step->seconds >= SHORTEST_S && is_possible(step->work) &&
           json_get_integer(step->work, "threads", 0) > 0 &&
           count == (is_of_one ? 1 : capture->hosts.count) && count;
}

static void gather_steps(struct storage_capture *capture)
{
    VEC_EACH(line, &capture->observed->lines) {
        const json_t *json = line->json;
        if (!text_equal(json_get_text(json, "storage"), "step"))
            continue;
        struct storage_step step = {json_get_text(json, "path"),
                                    json_get_text(json, "step"),
                                    json_object_get(json, "work"),
                                    json_object_get(json, "nodes"),
                                    json_get_number(json, "seconds", 0),
                                    json_get_integer(json, "suspect", -1),
                                    line->line};
        if (capture->steps.count < MOST_STEPS && is_whole(capture, &step))
            VEC_PUSH(capture->arena, &capture->steps, step);
        else
            reading_mark(capture->reading, capture->run, RUN_INCOMPLETE, line->line,
                         "this step is garbled, or lacks the answer of a node");
    }
}

static void add_facts(const struct storage_capture *capture)
{
    struct reading *reading = capture->reading;
    struct run *run = capture->run;
    const json_t *first = capture->observed->first;
    const char *only = capture->paths.count == 1 ? capture->paths.items[0] : NULL;
    int path = text_index(only, storage_path_names);
    run->facts = labels_none(reading->pool);
    reading_fact(reading, run, "hosts",
                 text_join(capture->arena, &capture->hosts, ","));
    reading_fact(reading, run, "node",
                 capture->hosts.count == 1 ? capture->hosts.items[0] : NULL);
    reading_fact_integer(reading, run, "nodes", (int64_t)capture->hosts.count);
    reading_fact(reading, run, "protocol", json_get_text(first, "protocol"));
    if (json_is_true(json_object_get(first, "load"))) {
        run->yields = load_yields;
    } else if (path >= 0) {
        run->yields = storage_path_yields[path];
        reading_fact(reading, run, "test", only);
    }
}

static int read_job(struct reading *reading, struct observed *observed,
                    struct error *err)
{
    struct arena *arena = &observed->arena;
    const char *root = json_get_text(observed->first, "root");
    struct storage_capture capture = {reading,
                                      observed,
                                      arena,
                                      observed->run,
                                      json_copy_list(arena, observed->first, "hosts"),
                                      json_copy_list(arena, observed->first, "paths"),
                                      root ? root : "the storage"};
    add_facts(&capture);
    gather_steps(&capture);
    storage_settle(&capture);
    if (reading_open(reading, capture.run, err) < 0)
        return -1;
    storage_emit_figures(&capture);
    storage_emit_fill(&capture);
    storage_emit_seconds(&capture);
    storage_emit_wrong(&capture);
    storage_emit_s3(&capture);
    storage_emit_course(&capture);
    reading_close(reading, capture.run);
    return 0;
}

static int read_jobs(struct reading *reading, struct error *err)
{
    return observed_read(reading, "storage", CAPTURE_VERSION, read_job, err);
}

const struct tool tool_storage = {
    .name = "storage",
    .summary = "shakedown probe storage --raw",
    .input = TOOL_LOG,
    .is_ours = true,
    .yields = METRICS("storage.*"),
    .command = "shakedown run storage --approve",
    .explains_exit = true,
    .recognise = recognise,
    .read = read_jobs,
};

const struct tool tool_storage_member = OBSERVED_MEMBER("storage");
