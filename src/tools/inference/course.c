/* SPDX-License-Identifier: Apache-2.0
 * For the report: the traffic and the tails over time. */
#include "base/text.h"
#include "tools/inference/figures.h"

enum { MOST_POINTS = 60, FEWEST_POINTS = 3, SHORTEST_US = 1000000 };

enum part { PART_OFFERED, PART_COMPLETED, PART_LOST, PARTS };

struct course {
    struct reading *reading;
    struct run *run;
    const struct inference_account *account;
    int64_t points, width; /* microseconds */
};

static const struct labels *labels_at(const struct course *c, const char *part,
                                      int64_t point)
{
    return reading_label(c->reading, reading_label(c->reading, NULL, "part", part),
                         "second",
                         number_format((double)((point + 1) * c->width) / 1e6, 4).text);
}

static int64_t point_at(const struct course *c, int64_t time)
{
    return time < 0 ? 0 : time / c->width < c->points ? time / c->width : c->points - 1;
}

/* A request is offered when it is due, and completed or lost when it ends. */
static void emit_traffic(const struct course *c)
{
    static const char *const names[] = {"offered", "completed", "lost"};
    double counts[PARTS][MOST_POINTS] = {0};
    VEC_EACH(request, &c->account->requests) {
        counts[PART_OFFERED][point_at(c, request->due)]++;
        counts[request->outcome == REQUEST_COMPLETED ? PART_COMPLETED : PART_LOST]
              [point_at(c, request->due + request->last)]++;
    }
    for (int part = 0; part < PARTS; part++)
        for (int64_t i = 0; i < c->points; i++)
            reading_number(c->reading, c->run, "inference.course",
                           counts[part][i] * 1e6 / (double)c->width, NULL,
                           labels_at(c, names[part], i), c->run->line);
}

static void emit_tail(const struct course *c, const char *part,
                      enum account_measure measure, int percentile)
{
    for (int64_t i = 0; i < c->points; i++) {
        struct account_interval stretch = {
            i * c->width, i + 1 < c->points ? (i + 1) * c->width : INT64_MAX};
        struct account_tail tail =
            account_tail(c->account, measure, 10 * percentile, stretch);
        if (tail.samples)
            reading_number(c->reading, c->run, "inference.tail_course", tail.us / 1e3,
                           NULL,
                           reading_label_integer(c->reading, labels_at(c, part, i),
                                                 "percentile", percentile),
                           c->run->line);
    }
}

void inference_emit_course(struct reading *reading, struct run *run,
                           const struct inference_account *account)
{
    static const char *const names[] = {
        [MEASURE_TTFT] = "ttft", [MEASURE_ITL] = "itl", [MEASURE_LATENCY] = "latency"};
    int64_t points = account->end / SHORTEST_US;
    if (points < FEWEST_POINTS)
        return;
    points = points < MOST_POINTS ? points : MOST_POINTS;
    struct course course = {reading, run, account, points, account->end / points};
    emit_traffic(&course);
    for (enum account_measure measure = 0; measure < COUNT_OF(names); measure++) {
        emit_tail(&course, names[measure], measure, 50);
        emit_tail(&course, names[measure], measure, 99);
    }
}
