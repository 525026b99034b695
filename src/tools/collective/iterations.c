/* SPDX-License-Identifier: Apache-2.0 */
/* Rare slow iterations, which a mean hides. */

#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/stats.h"
#include "base/text.h"
#include "tools/collective/job.h"

/* An iteration is slow by both measures. A host's scheduler alone can hold a rank for
 * a millisecond or two, which is many times the time of a small message. */
#define SLOW_RATIO 1.5
#define SLOW_EXCESS_US 5000.0
enum { FEWEST_ITERATIONS = 5, MOST_LISTED = 5 };

struct stalls {
    size_t count, of;
    unsigned line;
    string_list listed;
    int64_t last_rank; /* in all of them; else -1 */
};

/* Iterations follow one another from the time at which the row began. */
static const char *time_text(struct arena *arena, const struct job_row *row,
                             double after_us)
{
    const char *began = json_get_text(row->json, "began");
    struct tm parts = {0};
    const char *rest = began ? strptime(began, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    if (rest && *rest == '.')
        after_us += 1e6 * strtod(rest, NULL);
    if (!rest || !(fabs(after_us) < 1e15))
        return "an unknown time";
    return arena_strdup(
        arena,
        clock_format((int64_t)timegm(&parts) * 1000000 + (int64_t)after_us).text);
}

static void note_stall(struct probe_job *job, struct stalls *stalls,
                       const struct job_row *row, size_t iteration, const char *text)
{
    const json_t *last =
        json_array_get(json_object_get(row->json, "last_ranks"), iteration);
    int64_t rank = json_is_integer(last) ? json_integer_value(last) : -1;
    if (stalls->count++ == 0) {
        stalls->line = row->line;
        stalls->last_rank = rank;
    }
    if (rank != stalls->last_rank)
        stalls->last_rank = -1;
    if (stalls->listed.count < MOST_LISTED)
        VEC_PUSH(job->arena, &stalls->listed, text);
}

static void check_row(struct probe_job *job, struct job_row *row, struct stalls *stalls)
{
    const json_t *times = json_object_get(row->json, "iterations_us");
    size_t count = json_array_size(times);
    if (count < FEWEST_ITERATIONS)
        return;
    double *sorted = ARENA_ARRAY(job->arena, double, count), after_us = 0;
    for (size_t i = 0; i < count; i++)
        if ((sorted[i] = json_number_value(json_array_get(times, i))) < 1e-3)
            return;
    double median_us = stats_median(sorted, count);
    stalls->of += count;
    for (size_t i = 0; i < count; i++) {
        double time_us = json_number_value(json_array_get(times, i));
        row->slowest_ratio = fmax(row->slowest_ratio, time_us / median_us);
        if (time_us > SLOW_RATIO * median_us && time_us > median_us + SLOW_EXCESS_US) {
            row->slow_count++;
            note_stall(job, stalls, row, i,
                       arena_printf(job->arena, "%s (%s, %s ms against %s)",
                                    time_text(job->arena, row, after_us),
                                    bytes_format(job->arena, (double)row->size),
                                    number_format(time_us / 1e3, 3).text,
                                    number_format(median_us / 1e3, 3).text));
        }
        after_us += time_us;
    }
}

void job_check_iterations(struct probe_job *job, struct job_sweep *sweep)
{
    struct stalls stalls = {0};
    VEC_EACH(row, &sweep->rows)
        if (row->json)
            check_row(job, row, &stalls);
    if (!stalls.count)
        return;
    /* Some rank is last in any one iteration. */
    const struct job_rank *last =
        stalls.count > 1 ? job_rank(job, stalls.last_rank) : NULL;
    reading_finding(job->reading, sweep->run, SEVERITY_P3, stalls.line, NULL,
                    "%zu of %zu iterations of %s %s slow, at %s%s%s", stalls.count,
                    stalls.of, sweep->op->name, stalls.count > 1 ? "were" : "was",
                    text_join(job->arena, &stalls.listed, ", "),
                    stalls.count > stalls.listed.count ? " and later" : "",
                    last ? arena_printf(job->arena, "; %s came last in each",
                                        job_rank_text(job, last->number))
                         : "");
    if (last)
        job_pin_finding(job, sweep->run, last->node);
}
