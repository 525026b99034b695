/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/load/load.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"

enum { MOST_GPUS = 128 };

const struct observed_line *load_find(const struct loaded_gpu *gpu, const char *key)
{
    for (size_t i = gpu->lines.count; i--;)
        if (json_object_get(gpu->lines.items[i].json, key))
            return &gpu->lines.items[i];
    return NULL;
}

double load_number(const struct observed_line *line, const char *key)
{
    return json_get_number(line->json, key, NAN);
}

void load_put(struct load_run *load, const char *metric, double value, const char *unit,
              const struct labels *labels, unsigned line)
{
    if (value >= 0 && value < 1e250)
        reading_number(load->reading, load->run, metric, value, unit, labels, line);
    else
        reading_unavailable(load->reading, load->run, metric,
                            "it could not be measured", labels, line);
}

void load_put_wrong(struct load_run *load, const struct loaded_gpu *gpu,
                    const struct observed_line *line, const char *metric,
                    const char *things)
{
    double wrong = load_number(line, "wrong");
    load_put(load, metric, wrong, NULL, gpu->labels, line->line);
    if (wrong > 0)
        reading_mark(load->reading, load->run, RUN_FAILED, line->line,
                     "GPU %d gave %.0f wrong %s%s%s%s", gpu->index, wrong, things,
                     wrong == 1 ? "" : "s", gpu->first_mismatch ? ": " : "",
                     gpu->first_mismatch ? gpu->first_mismatch : "");
}

static const char *describe_mismatch(struct arena *arena, const json_t *json)
{
    const char *expected = json_get_text(json, "expected"),
               *found = json_get_text(json, "found");
    unsigned long long differing =
        strtoull(expected, NULL, 16) ^ strtoull(found ? found : "", NULL, 16);
    int64_t offset = json_get_integer(json, "offset", -1);
    const char *where =
        offset >= 0 ? arena_printf(arena, "the word at offset 0x%llx",
                                   (unsigned long long)offset)
                    : arena_printf(arena, "row %lld, column %lld",
                                   (long long)json_get_integer(json, "row", -1),
                                   (long long)json_get_integer(json, "column", -1));
    const char *bit = __builtin_popcountll(differing) == 1
                          ? arena_printf(arena, " (bit %d)", __builtin_ctzll(differing))
                          : "";
    return arena_printf(arena, "%s is 0x%.16s, not 0x%.16s%s", where,
                        found ? found : "", expected, bit);
}

/* All GPUs share a process, which one's exception or hang can take down. */
static size_t count_faults(struct load_run *load)
{
    if (!load->faults)
        VEC_EACH(line, &load->observed->lines)
            load->faults += json_get_text(line->json, "fault") != NULL;
    return load->faults;
}

static void sort_gpu_line(struct load_run *load, struct loaded_gpu *gpu,
                          const struct observed_line *line)
{
    struct reading *reading = load->reading;
    const char *fault = json_get_text(line->json, "fault"),
               *aborted = json_get_text(line->json, "aborted");
    if (json_get_text(line->json, "skipped")) {
        gpu->skipped = json_get_text(line->json, "skipped");
        gpu->skipped_line = line->line;
    } else if (fault && count_faults(load) > 1) {
        reading_mark(reading, load->run, RUN_FAILED, line->line,
                     "%zu GPUs failed together, as they may when one does, and the "
                     "kernel log says which: %s",
                     count_faults(load), fault);
    } else if (fault) {
        reading_mark(reading, load->run, RUN_FAILED, line->line,
                     "GPU %d failed under load: %s", gpu->index, fault);
    } else if (aborted) {
        reading_mark(reading, load->run, RUN_FAILED, line->line, "GPU %d %s",
                     gpu->index, aborted);
    } else if (json_object_get(line->json, "flipped")) {
        reading_mark(reading, load->run, RUN_INCOMPLETE, line->line,
                     "a bit was flipped on purpose");
        reading_finding(reading, load->run, SEVERITY_P2, line->line, NULL,
                        "--flip changed a bit on GPU %d on purpose: this run tests the "
                        "probe, not the GPU",
                        gpu->index);
    } else if (json_get_text(line->json, "expected")) {
        if (!gpu->first_mismatch)
            gpu->first_mismatch = describe_mismatch(&load->observed->arena, line->json);
    } else {
        VEC_PUSH(&load->observed->arena, &gpu->lines, *line);
    }
}

static void read_library(struct load_run *load, const struct observed_line *line)
{
    static const char *const keys[][2] = {{"version", "cuda.library_version"},
                                          {"path", "cuda.library_path"}};
    const struct labels *labels = reading_label(load->reading, NULL, "library",
                                                json_get_text(line->json, "library"));
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (json_get_text(line->json, keys[i][0]))
            reading_text(load->reading, load->run, keys[i][1],
                         json_get_text(line->json, keys[i][0]), labels, line->line);
}

static void sort_line(struct load_run *load, const struct observed_line *line)
{
    int64_t index = json_get_integer(line->json, "gpu", -1),
            count = json_get_integer(line->json, "gpus", 0);
    const char *skipped = json_get_text(line->json, "skipped");
    if (index >= 0 && (size_t)index < load->gpu_count) {
        sort_gpu_line(load, &load->gpus[index], line);
    } else if (count > 0 && count <= MOST_GPUS && !load->gpus) {
        load->gpu_count = (size_t)count;
        load->gpus =
            ARENA_ARRAY(&load->observed->arena, struct loaded_gpu, load->gpu_count);
        for (int i = 0; i < count; i++)
            load->gpus[i] = (struct loaded_gpu){
                i, reading_label_integer(load->reading, NULL, "gpu", i)};
    } else if (json_get_text(line->json, "library")) {
        read_library(load, line);
    } else {
        reading_mark(load->reading, load->run, RUN_INCOMPLETE, line->line, "%s",
                     skipped ? skipped : "this line is garbled");
    }
}

/* Returns whether it was tested. */
static bool read_gpu(struct load_run *load, const struct load_reader *reader,
                     const struct loaded_gpu *gpu)
{
    if (!gpu->skipped) {
        if (!reader->read_gpu(load, gpu))
            reading_mark(load->reading, load->run, RUN_INCOMPLETE,
                         load->observed->last_line, "GPU %d has no result", gpu->index);
        return true;
    }
    for (const char *const *metric = reader->metrics; *metric; metric++)
        reading_unavailable(load->reading, load->run, *metric, gpu->skipped,
                            gpu->labels, gpu->skipped_line);
    reading_finding(load->reading, load->run, SEVERITY_P2, gpu->skipped_line, NULL,
                    "GPU %d is not tested: %.200s", gpu->index, gpu->skipped);
    return false;
}

int load_read(struct reading *reading, struct observed *observed,
              const struct load_reader *reader, struct error *err)
{
    struct load_run load = {reading, observed->run, observed};
    bool tested = false;
    reading_fact(reading, load.run, "tool", "shakedown");
    if (reading_open(reading, load.run, err) < 0)
        return -1;
    VEC_EACH(line, &observed->lines)
        sort_line(&load, line);
    if (!observed->has_end)
        reading_mark(reading, load.run, RUN_INCOMPLETE, observed->last_line,
                     "the test is cut short");
    for (size_t i = 0; i < load.gpu_count; i++)
        tested |= read_gpu(&load, reader, &load.gpus[i]);
    if (!tested)
        reading_mark(reading, load.run, RUN_INCOMPLETE, observed->last_line,
                     "no GPU was tested");
    else if (reader->read_all)
        reader->read_all(&load);
    reading_close(reading, load.run);
    return 0;
}

const char *load_ask(struct arena *arena, const char *metric,
                     const struct labels *wanted)
{
    (void)arena, (void)metric;
    const char *tool = labels_get(wanted, "tool");
    return !tool || text_equal(tool, "shakedown") ? "shakedown run node --approve"
                                                  : NULL;
}
