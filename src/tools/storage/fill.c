/* SPDX-License-Identifier: Apache-2.0
 * The write rate at the start of a fill, against that at its end. */
#include <math.h>

#include "base/text.h"
#include "contract/storage.h"
#include "tools/storage/capture.h"

static double rate_of(const struct storage_step *step)
{
    return storage_step_sum(step, "bytes") / step->seconds;
}

static void emit_end(const struct storage_capture *capture,
                     const struct storage_step *step, const struct storage_step *look,
                     const struct labels *labels)
{
    const json_t *answer = json_array_get(look->nodes, 0);
    double total = json_get_number(answer, "total_bytes", -1),
           unused = json_get_number(answer, "free_bytes", -1);
    reading_number(capture->reading, capture->run, "storage.fill_rate", rate_of(step),
                   "B/s", labels, step->line);
    if (total > 0 && unused >= 0)
        reading_number(capture->reading, capture->run, "storage.fill_level",
                       100 * (1 - unused / total), NULL, labels, look->line);
}

void storage_emit_fill(const struct storage_capture *capture)
{
    struct reading *reading = capture->reading;
    const char *name = json_get_text(capture->observed->first, "fill");
    const struct storage_step *first = storage_step_find(capture, "write", "fill"),
                              *before = storage_step_find(capture, "write", "room"),
                              *after = storage_step_find(capture, "write", "filled"),
                              *last = NULL;
    size_t whole = 0;
    double bytes = 0;
    VEC_EACH(step, &capture->steps) {
        if (!text_equal(step->name, "fill"))
            continue;
        double asked = (double)capture->hosts.count *
                       json_get_number(step->work, "files", 0) *
                       json_get_number(step->work, "file_bytes", 0);
        whole += asked > 0 && storage_step_sum(step, "bytes") == asked;
        bytes += storage_step_sum(step, "bytes");
        last = step;
    }
    if (!name || !first || !last || !before || !after || whole != STORAGE_FILL_STEPS)
        return;
    const struct labels *labels = reading_label(
        reading, storage_step_labels(capture, first, name), "root", capture->root);
    reading_number(reading, capture->run, "storage.filled", bytes, NULL, labels,
                   last->line);
    emit_end(capture, first, before, reading_label(reading, labels, "part", "first"));
    emit_end(capture, last, after, reading_label(reading, labels, "part", "last"));
    reading_number(reading, capture->run, "storage.fill_decline",
                   fmax(0, 100 * (1 - rate_of(last) / rate_of(first))), NULL, labels,
                   last->line);
}
