/* SPDX-License-Identifier: Apache-2.0
 * The rates of a storage job's steps, for the job and for each node. */
#include <math.h>

#include "base/text.h"
#include "tools/storage/capture.h"

/* Of the time that a step was given. */
#define WHOLE_SHARE 0.95

static void emit(const struct storage_capture *capture, const struct storage_step *step,
                 const char *metric, double value, const char *unit,
                 const struct labels *labels)
{
    reading_number(capture->reading, capture->run, metric, value, unit, labels,
                   step->line);
}

static const struct labels *path_labels(const struct storage_capture *capture,
                                        const struct storage_step *step)
{
    return reading_label(capture->reading, NULL, "test", step->path);
}

/* The conditions of a step's transfers. */
const struct labels *storage_step_labels(const struct storage_capture *capture,
                                         const struct storage_step *step,
                                         const char *pattern)
{
    struct reading *reading = capture->reading;
    int64_t block = json_get_integer(step->work, "block", -1),
            file = json_get_integer(step->work, "file_bytes", -1);
    const struct labels *labels =
        reading_label(reading, path_labels(capture, step), "pattern", pattern);
    labels =
        reading_label_integer(reading, labels, "block", block < file ? block : file);
    return reading_label_integer(reading, labels, "concurrency",
                                 json_get_integer(step->work, "threads", -1));
}

/* Of `bytes` or `objects`. Returns the slowest node's. */
static double emit_rates(const struct storage_capture *capture,
                         const struct storage_step *step, const char *metric,
                         const char *node_metric, const char *key,
                         const struct labels *labels)
{
    const char *unit = text_equal(key, "bytes") ? "B/s" : NULL;
    double slowest = INFINITY;
    emit(capture, step, metric, storage_step_sum(step, key) / step->seconds, unit,
         labels);
    for (size_t i = 0; i < json_array_size(step->nodes); i++) {
        const json_t *answer = json_array_get(step->nodes, i);
        emit(capture, step, node_metric, storage_node_rate(answer, key), unit,
             storage_node_labels(capture, labels, answer));
        slowest = fmin(slowest, storage_node_rate(answer, key));
    }
    return slowest;
}

static double stored_bytes(const struct storage_capture *capture,
                           const struct storage_step *step)
{
    return (double)capture->hosts.count * json_get_number(step->work, "files", 0) *
           json_get_number(step->work, "file_bytes", 0);
}

/* Only when every node did some of the work. */
static void emit_tested(const struct storage_capture *capture,
                        const struct storage_step *step)
{
    bool is_everyone = true;
    for (size_t i = 0; i < json_array_size(step->nodes); i++)
        is_everyone &=
            json_get_number(json_array_get(step->nodes, i), "objects", 0) > 0;
    if (!is_everyone)
        return;
    struct reading *reading = capture->reading;
    double bytes = stored_bytes(capture, step),
           asked_s = json_get_number(step->work, "duration", 0),
           lasted_s = step->seconds < WHOLE_SHARE * asked_s ? step->seconds : asked_s;
    if (text_equal(step->name, "burst"))
        bytes = fmin(bytes, storage_step_sum(step, "bytes"));
    const struct labels *labels = storage_step_labels(capture, step, NULL);
    double gpus = json_get_number(capture->observed->first, "gpus", 0);
    if (text_equal(step->name, "cold") && gpus > 0)
        labels = reading_label(
            reading, labels, "gpus",
            arena_printf(capture->arena, "%.0f", gpus * (double)capture->hosts.count));
    labels = reading_label(reading, labels, "root", capture->root);
    labels = reading_label(reading, labels, "size",
                           arena_printf(capture->arena, "%.0f", bytes));
    labels = reading_label(reading, labels, "lasting",
                           arena_printf(capture->arena, "%.0f", floor(lasted_s)));
    emit(capture, step, "storage.tested", 1, NULL, labels);
}

static void emit_not_cold(const struct storage_capture *capture,
                          const struct storage_step *step, const char *const *metrics,
                          const struct labels *labels)
{
    labels = reading_label(capture->reading, labels, "cache", "cold");
    for (; *metrics; metrics++)
        reading_unavailable(capture->reading, capture->run, *metrics, STORAGE_NOT_COLD,
                            labels, step->line);
    reading_unavailable(capture->reading, capture->run, "storage.tested",
                        STORAGE_NOT_COLD, path_labels(capture, step), step->line);
}

static void emit_burst(const struct storage_capture *capture,
                       const struct storage_step *step)
{
    const struct labels *labels = storage_step_labels(capture, step, "sequential");
    emit_rates(capture, step, "storage.write", "storage.node_write", "bytes", labels);
    emit(capture, step, "storage.write_time", step->seconds, NULL, labels);
    emit(capture, step, "storage.checkpoint_size", storage_step_sum(step, "bytes"),
         NULL, path_labels(capture, step));
    storage_emit_pace(capture, step, path_labels(capture, step));
    emit_tested(capture, step);
}

static const struct labels *emit_loaders(const struct storage_capture *capture,
                                         const struct storage_step *step)
{
    const struct labels *labels = reading_label(
        capture->reading, storage_step_labels(capture, step, "sequential"), "cache",
        step->name);
    double gpus = json_get_number(capture->observed->first, "gpus", 0),
           slowest = emit_rates(capture, step, "storage.read", "storage.node_read",
                                "bytes", labels);
    if (gpus > 0)
        emit(capture, step, "storage.gpu_read", slowest / gpus, "B/s", labels);
    return labels;
}

static void emit_cold(const struct storage_capture *capture,
                      const struct storage_step *step)
{
    const struct labels *labels = emit_loaders(capture, step),
                        *of_path = path_labels(capture, step);
    double size = stored_bytes(capture, step);
    emit(capture, step, "storage.dataset_size", size, NULL, of_path);
    if (size >= 1)
        emit(capture, step, "storage.passes", storage_step_sum(step, "bytes") / size,
             NULL, of_path);
    storage_emit_pace(capture, step, of_path);
    storage_emit_file_pace(capture, step, labels);
    storage_emit_decline(capture, step, labels);
    emit_tested(capture, step);
}

static void emit_warm(const struct storage_capture *capture,
                      const struct storage_step *step)
{
    const struct labels *labels = emit_loaders(capture, step);
    if (!storage_step_find(capture, step->path, "cold"))
        emit_not_cold(capture, step, (const char *const[]){"storage.read", NULL},
                      labels);
}

static void emit_small_files(const struct storage_capture *capture,
                             const struct storage_step *step)
{
    struct reading *reading = capture->reading;
    const char *folder = json_get_text(step->work, "shelf");
    const struct labels *labels = storage_step_labels(capture, step, NULL);
    labels = reading_label(reading, labels, "op", step->name);
    labels = reading_label(reading, labels, "folder", folder);
    bool looks = text_equal(step->name, "stat") || text_equal(step->name, "read"),
         is_warm =
             looks && !storage_nodes_are_apart(capture) && !storage_is_s3(capture);
    if (looks)
        labels = reading_label(reading, labels, "cache", is_warm ? "warm" : "cold");
    emit_rates(capture, step, "storage.metadata_rate", "storage.node_metadata_rate",
               "objects", labels);
    if (is_warm)
        reading_unavailable(
            reading, capture->run, "storage.metadata_rate",
            "the files were looked for in the cache of the machine that made them",
            reading_label(reading, labels, "cache", "cold"), step->line);
    if (text_equal(step->name, "delete") && text_equal(folder, "private"))
        emit_tested(capture, step);
}

static void emit_cache(const struct storage_capture *capture,
                       const struct storage_step *step)
{
    static const char *const of_reads[] = {"storage.iops", "storage.kv_rate",
                                           "storage.latency", "storage.node_latency",
                                           NULL};
    const struct labels *labels = storage_step_labels(capture, step, "random");
    storage_emit_requests(capture, step, labels);
    storage_emit_decline(capture, step, labels);
    if (text_equal(json_get_text(step->work, "access"), "cached"))
        emit_not_cold(capture, step, of_reads,
                      reading_label(capture->reading, labels, "op", "read"));
    else
        emit_tested(capture, step);
}

static void emit_fullness(const struct storage_capture *capture,
                          const struct storage_step *step)
{
    const json_t *answer = json_array_get(step->nodes, 0);
    double total = json_get_number(answer, "total_bytes", -1),
           unused = json_get_number(answer, "free_bytes", -1);
    if (total > 0 && unused >= 0)
        emit(capture, step, "storage.fullness", 100 * (1 - unused / total), NULL,
             path_labels(capture, step));
}

static void emit_load(const struct storage_capture *capture,
                      const struct storage_step *step)
{
    emit(capture, step, "storage.background",
         storage_node_rate(json_array_get(step->nodes, 0), "bytes"), "B/s",
         reading_label(capture->reading, NULL, "op", step->path));
}

void storage_emit_figures(const struct storage_capture *capture)
{
    static const struct {
        const char *step;
        void (*emit)(const struct storage_capture *, const struct storage_step *);
    } makers[] = {
        {"burst", emit_burst},        {"cold", emit_cold},
        {"warm", emit_warm},          {"create", emit_small_files},
        {"stat", emit_small_files},   {"read", emit_small_files},
        {"delete", emit_small_files}, {"requests", emit_cache},
        {"fullness", emit_fullness},  {"load", emit_load},
    };
    VEC_EACH(step, &capture->steps)
        for (size_t i = 0; i < COUNT_OF(makers); i++)
            if (text_equal(step->name, makers[i].step))
                makers[i].emit(capture, step);
}
