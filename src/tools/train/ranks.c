/* SPDX-License-Identifier: Apache-2.0
 * Each rank's share of the work and the waiting. */
#include <math.h>
#include <stdlib.h>

#include "analysis/training/pace.h"
#include "base/stats.h"
#include "tools/train/stream.h"

/* Of one metric; more would add nothing to a hold. */
enum { MOST_GAPS = 64 };

struct rank_sums {
    int rank;
    double steps, seconds, input, compute, traced;
    double quiet_steps, quiet_compute; /* beside no drain */
    double span, busy, exposed, idle;
    bool is_traced_on_cpu;
    unsigned line, trace_line;
};

/* Of the ranks that report, however many the job claims. */
struct census {
    struct map by_rank;
    VEC(struct rank_sums *) ranks;
};

const struct labels *ranks_place(const struct train_stream *stream, int rank)
{
    const char *host = stream_host(stream, rank);
    const struct labels *labels =
        reading_label_integer(stream->reading, NULL, "rank", rank);
    /* In place of the job's hosts, so that no other node is blamed with it. */
    return reading_label(stream->reading,
                         reading_label(stream->reading, labels, "node", host), "hosts",
                         host);
}

static struct rank_sums *sums_of(struct arena *arena, struct census *census, int rank)
{
    struct map_entry *entry = map_entry(arena, &census->by_rank, &rank, sizeof rank);
    if (!entry->value) {
        entry->value =
            arena_copy(arena, &(struct rank_sums){rank}, sizeof(struct rank_sums));
        VEC_PUSH(arena, &census->ranks, (struct rank_sums *)entry->value);
    }
    return entry->value;
}

/* The last step that every rank reported: a rank that was killed has fewer. */
static int64_t last_common_step(const struct train_life *life,
                                const struct life_events *kept)
{
    int64_t common = INT64_MAX;
    if (life->ending == LIFE_DONE && !kept->was_due)
        return common;
    VEC_EACH(entry, &kept->steps) {
        int64_t last = stream_find_rank(kept, entry->rank)->last_step;
        common = last < common ? last : common;
    }
    return common;
}

static void add_steps(const struct train_stream *stream, size_t index,
                      struct census *census)
{
    const struct life_events *kept = &stream->lives.items[index];
    const struct train_life *life = &stream->job.lives.items[index];
    int64_t common = last_common_step(life, kept);
    VEC_EACH(entry, &kept->steps) {
        const struct train_step *own = &entry->step,
                                *first =
                                    train_step_find(life, own->number - own->count + 1),
                                *last = train_step_find(life, own->number);
        /* Rank 0's marks hold for all, but a command may profile one rank alone. */
        first = first ? first : own;
        last = last ? last : own;
        if (entry->rank >= life->ranks || own->number - own->count >= common ||
            !pace_counts(first) || !pace_counts(last))
            continue;
        struct rank_sums *sum = sums_of(stream->arena, census, entry->rank);
        if (entry->rank && own->is_traced && !plan_is_reference_job(stream) &&
            (sum->traced += (double)own->count) <= MOST_UNPLANNED_TRACED)
            continue;
        sum->steps += (double)own->count;
        sum->seconds += own->seconds;
        sum->input += own->input;
        sum->compute += own->compute;
        sum->line = own->line;
        if (pace_is_beside_drain(life, first) || pace_is_beside_drain(life, last))
            continue;
        sum->quiet_steps += (double)own->count;
        sum->quiet_compute += own->compute;
    }
}

/* A rank's own work in a step; NAN if it is not told. */
static double compute_of(const struct rank_sums *sum)
{
    return sum->quiet_steps > 0 ? sum->quiet_compute / sum->quiet_steps
           : sum->steps > 0     ? sum->compute / sum->steps
                                : NAN;
}

static int compare_ranks(const void *first, const void *second)
{
    return (*(struct rank_sums *const *)first)->rank -
           (*(struct rank_sums *const *)second)->rank;
}

/* The lower of two middle ranks, so that one slow rank of two stands out in full. */
static double median_compute(struct arena *arena, const struct census *census,
                             int ranks)
{
    VEC(double) times = {0};
    VEC_EACH(sum, &census->ranks)
        if (!isnan(compute_of(*sum)))
            VEC_PUSH(arena, &times, compute_of(*sum));
    if (times.count == 0 || (times.count == 1 && ranks > 1))
        return NAN;
    stats_sort(times.items, times.count);
    return times.items[(times.count - 1) / 2];
}

static const char *const metrics[] = {
    "train.compute_time",    "train.rank_spread", "train.input_wait",
    "train.collective_wait", "train.gpu_busy",    "train.exposed_communication",
    "train.input_idle"};
enum { FIRST_OF_TRACE = 4 };

/* Not finite if the rank does not tell. */
static double figure_of(const struct rank_sums *sum, size_t metric, double median)
{
    double waited = sum->seconds - sum->input - sum->compute;
    bool is_busy_known = !sum->is_traced_on_cpu && !(sum->busy > sum->span);
    const struct {
        double part, whole;
    } figures[COUNT_OF(metrics)] = {{compute_of(sum), 1},
                                    {compute_of(sum), median},
                                    {100 * sum->input, sum->seconds},
                                    {waited < 0 ? 0 : 100 * waited, sum->seconds},
                                    {is_busy_known ? 100 * sum->busy : NAN, sum->span},
                                    {100 * sum->exposed, sum->span},
                                    {100 * sum->idle, sum->span}};
    return figures[metric].whole > 0 ? figures[metric].part / figures[metric].whole
                                     : NAN;
}

/* Where ranks report for themselves, one that does not may be the slow one. */
static void emit_gaps(struct train_stream *stream, const struct census *census,
                      size_t metric, double median)
{
    bool is_of_trace = metric >= FIRST_OF_TRACE;
    int told = 0, gaps = 0;
    VEC_EACH(sum, &census->ranks)
        told += isfinite(figure_of(*sum, metric, median)) != 0;
    if (told < (plan_is_reference_job(stream) ? 1 : 2))
        return;
    for (int rank = 0; rank < stream->job.lives.items->ranks && gaps < MOST_GAPS;
         rank++) {
        const struct rank_sums *sum = map_find(&census->by_rank, &rank, sizeof rank);
        if (sum && isfinite(figure_of(sum, metric, median)))
            continue;
        gaps++;
        reading_unavailable(stream->reading, stream->run, metrics[metric],
                            is_of_trace ? "this rank's trace is missing, or lacks it"
                                        : "this rank's steps do not tell it",
                            ranks_place(stream, rank), stream->last_line);
    }
}

static void emit_rank(struct train_stream *stream, const struct rank_sums *sum,
                      double median)
{
    const struct labels *place = ranks_place(stream, sum->rank);
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        train_number(stream->reading, stream->run, metrics[i],
                     figure_of(sum, i, median), place,
                     i < FIRST_OF_TRACE ? sum->line : sum->trace_line);
}

void ranks_emit(struct train_stream *stream)
{
    int ranks = stream->job.lives.count ? stream->job.lives.items->ranks : 0;
    if (ranks < 1 || !run_yields(stream->run, "train.rank_spread"))
        return;
    struct census census = {0};
    for (size_t i = 0; i < stream->lives.count; i++)
        if (stream->job.lives.items[i].ranks == ranks)
            add_steps(stream, i, &census);
    VEC_EACH(trace, &stream->traces) {
        if (trace->rank >= ranks)
            continue;
        struct rank_sums *sum = sums_of(stream->arena, &census, trace->rank);
        sum->span += trace->span;
        sum->busy += trace->busy;
        sum->exposed += trace->exposed;
        sum->idle += trace->input;
        sum->is_traced_on_cpu = trace->is_of_cpu;
        sum->trace_line = trace->line;
    }
    if (census.ranks.count)
        qsort((void *)census.ranks.items, census.ranks.count, sizeof(void *),
              compare_ranks);
    double median = median_compute(stream->arena, &census, ranks);
    VEC_EACH(sum, &census.ranks)
        emit_rank(stream, *sum, median);
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        emit_gaps(stream, &census, i, median);
    manifests_emit(stream);
}
