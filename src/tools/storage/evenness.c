/* SPDX-License-Identifier: Apache-2.0
 * What a total would hide: a slow node, a slow file, and a rate that sinks. */
#include <math.h>
#include <stdlib.h>

#include "base/stats.h"
#include "base/text.h"
#include "tools/storage/capture.h"

enum { RETEST_ROUNDS = 3, FEWEST_FILES = 3, FEWEST_SECONDS = 6 };
#define HOT_SPOT_BELOW 0.5

/* The upper of two middle nodes, so that one slow node of two stands out in full. */
static double typical_rate(const struct storage_capture *capture,
                           const struct storage_step *step)
{
    size_t count = json_array_size(step->nodes);
    double *rates = ARENA_ARRAY(capture->arena, double, count);
    for (size_t i = 0; i < count; i++)
        rates[i] = storage_node_rate(json_array_get(step->nodes, i), "bytes");
    stats_sort(rates, count);
    return rates[count / 2];
}

struct retest {
    double pace; /* the suspect's best against the other node's worst */
    int rounds;
};

static struct retest retest_of(const struct storage_capture *capture, const char *path,
                               int64_t suspect)
{
    double best = 0, worst = INFINITY;
    int own = 0, others = 0;
    VEC_EACH(step, &capture->steps) {
        if (step->suspect != suspect || !text_equal(step->path, path))
            continue;
        const json_t *answer = json_array_get(step->nodes, 0);
        if (json_get_integer(answer, "position", -1) == suspect) {
            best = fmax(best, storage_node_rate(answer, "bytes"));
            own++;
        } else {
            worst = fmin(worst, storage_node_rate(answer, "bytes"));
            others++;
        }
    }
    return worst > 0 ? (struct retest){best / worst, own < others ? own : others}
                     : (struct retest){0};
}

/* A storage that is merely saturated serves its clients unevenly. So a low share is
 * held against a node only if it stays slow with the storage to itself. */
void storage_emit_pace(const struct storage_capture *capture,
                       const struct storage_step *step, const struct labels *labels)
{
    double typical = typical_rate(capture, step),
           slow_below = json_get_number(capture->observed->first, "slow_below", 1);
    for (size_t i = 0; typical > 0 && i < json_array_size(step->nodes); i++) {
        const json_t *answer = json_array_get(step->nodes, i);
        const struct labels *place = storage_node_labels(capture, labels, answer);
        double pace = storage_node_rate(answer, "bytes") / typical;
        struct retest retest = pace < slow_below
                                   ? retest_of(capture, step->path, (int64_t)i)
                                   : (struct retest){0};
        pace = fmax(pace, retest.pace);
        if (retest.rounds)
            place = reading_label(capture->reading, place, "alone", "true");
        if (pace >= slow_below || retest.rounds >= RETEST_ROUNDS)
            reading_number(capture->reading, capture->run, "storage.node_pace",
                           100 * pace, NULL, place, step->line);
        else
            reading_unavailable(capture->reading, capture->run, "storage.node_pace",
                                "it was slow beside the others, and not tested alone",
                                place, step->line);
    }
}

/* Files are compared within one reader, so that a slow node makes no hot spot. */
void storage_emit_file_pace(const struct storage_capture *capture,
                            const struct storage_step *step,
                            const struct labels *labels)
{
    const json_t *hottest = NULL;
    double least = INFINITY;
    for (size_t i = 0; i < json_array_size(step->nodes); i++) {
        const json_t *answer = json_array_get(step->nodes, i);
        double pace = json_get_number(answer, "slowest_rate", 0) /
                      fmax(json_get_number(answer, "median_rate", 0), 1);
        if (json_get_integer(answer, "timed_files", 0) >= FEWEST_FILES &&
            pace < least && json_get_text(answer, "slowest_file")) {
            hottest = answer;
            least = pace;
        }
    }
    if (!hottest)
        return;
    const char *file = json_get_text(hottest, "slowest_file");
    reading_number(capture->reading, capture->run, "storage.file_pace", 100 * least,
                   NULL, reading_label(capture->reading, labels, "note", file),
                   step->line);
    if (least >= HOT_SPOT_BELOW)
        return;
    reading_finding(
        capture->reading, capture->run, SEVERITY_P3, step->line, NULL,
        "a hot spot: %s read %.100s at %.0f%% of the rate of its median file",
        storage_host_of(capture, hottest), file, 100 * least);
    VEC_LAST(&capture->run->findings)->part = "storage";
}

double storage_second_bytes(const json_t *line)
{
    const json_t *bytes = json_object_get(line, "bytes");
    double sum = 0;
    for (size_t i = 0; i < json_array_size(bytes); i++)
        sum += json_number_value(json_array_get(bytes, i));
    return sum;
}

void storage_emit_decline(const struct storage_capture *capture,
                          const struct storage_step *step, const struct labels *labels)
{
    double whole = floor(json_get_number(step->work, "duration", 0)),
           third = floor(whole / 3), first = 0, last = 0, seen = 0;
    if (whole < FEWEST_SECONDS)
        return;
    VEC_EACH(line, &capture->observed->lines) {
        double second = json_get_number(line->json, "second", whole);
        if (second >= whole ||
            !text_equal(json_get_text(line->json, "path"), step->path) ||
            !text_equal(json_get_text(line->json, "step"), step->name))
            continue;
        seen++;
        first += second < third ? storage_second_bytes(line->json) : 0;
        last += second >= whole - third ? storage_second_bytes(line->json) : 0;
    }
    if (seen == whole && first > 0)
        reading_number(capture->reading, capture->run, "storage.decline",
                       100 * (1 - last / first), NULL, labels, step->line);
    else
        reading_unavailable(capture->reading, capture->run, "storage.decline",
                            "the rates of some seconds are missing", labels,
                            step->line);
}
