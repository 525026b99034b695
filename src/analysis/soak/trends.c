/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/soak/trends.h"

#include <math.h>

#include "analysis/soak/cause.h"
#include "analysis/soak/growth.h"
#include "analysis/soak/outline.h"
#include "base/text.h"

/* In percent. A smaller loss is given no time. */
#define NOTABLE_LOSS 2.0
/* In percent. However the fleet scatters, a clock that lost this much has declined. */
#define MOST_BY_CHANCE 5.0

enum { FEWEST_FOR_SCATTER = 64 };

#define TOO_FEW(what)                                                                  \
    "a trend needs " what " at 8 times after the warm-up, and to the end"

#define ONE_LAUNCH "the memory of one launch of the load"

struct coverage {
    size_t bins;
    int last_bin;
};

struct survey {
    struct arena *arena, scratch;
    const struct soak_course *course;
    struct coverage needed;
    trend_list figures;
};

static void add(struct survey *s, const char *metric, const struct fleet_part *part,
                struct growth found, const char *reason)
{
    struct trend_figure figure = fleet_figure(metric, part);
    figure.value = round(found.value * 100) / 100;
    figure.reason = isnan(found.value) ? reason : NULL;
    figure.from_s = found.from_s;
    figure.until_s = found.until_s;
    VEC_PUSH(s->arena, &s->figures, figure);
}

static struct growth timed(const struct survey *s, double value,
                           const struct ramp *ramp)
{
    return (struct growth){value, change_onset(ramp, s->course),
                           (double)s->course->bins * s->course->bin_s};
}

/* NAN for too few bins. */
static double loss_of(const struct survey *s, const struct soak_series *series)
{
    struct points points;
    points_take(&points, series, 0, s->course->bins);
    return points.count < FEWEST_BINS ? NAN : change_loss(&points);
}

/* A series has no trend if it was seen in under half of the load's time, or not in its
 * last quarter. */
static struct coverage coverage_needed(const struct soak_course *course)
{
    struct points rates;
    points_take(&rates, &course->rate, 0, course->bins);
    return rates.count < FEWEST_BINS
               ? (struct coverage){0}
               : (struct coverage){(rates.count + 1) / 2,
                                   rates.bins[3 * rates.count / 4 - 1]};
}

static bool covers(const struct soak_series *series, size_t end, struct coverage needed)
{
    struct points own;
    points_take(&own, series, 0, end);
    return own.count >= FEWEST_BINS && own.count >= needed.bins &&
           own.bins[own.count - 1] >= needed.last_bin;
}

static struct growth if_seen(const struct survey *s, const struct soak_series *series,
                             struct growth found)
{
    return covers(series, s->course->bins, s->needed) ? found : (struct growth){NAN};
}

static void add_decline(struct survey *s, const struct rate_fall *fall)
{
    double loss = loss_of(s, &s->course->rate);
    add(s, "soak.decline", NULL,
        loss >= NOTABLE_LOSS && fall->loss > 0 ? timed(s, loss, &fall->ramp)
                                               : (struct growth){loss},
        TOO_FEW("the load's rate"));
}

/* The median GPU's clock, each as a share of its own start. Of two, it is the faster.
 */
static struct soak_series usual_clock(struct survey *s, const fleet_parts *gpus)
{
    struct soak_series usual = {0};
    double *starts = ARENA_ARRAY(&s->scratch, double, gpus->count),
           *shares = ARENA_ARRAY(&s->scratch, double, gpus->count);
    for (size_t i = 0; i < gpus->count; i++) {
        struct points points;
        points_take(&points, gpus->items[i].series, 0, s->course->bins);
        if (points.count >= FEWEST_BINS)
            starts[i] = points_median(&points, 0, 2 + points.count / 8);
    }
    for (size_t bin = 0; bin < s->course->bins; bin++) {
        size_t count = 0;
        for (size_t i = 0; i < gpus->count; i++)
            if (starts[i] > 0 && isfinite(gpus->items[i].series->bins[bin]))
                shares[count++] = gpus->items[i].series->bins[bin] / starts[i];
        usual.bins[bin] =
            count > 1 ? (float)values_ranked(shares, count, count / 2) : 1;
    }
    return usual;
}

/* The loss that one of these GPUs may show by chance, in percent. A clock that wanders
 * slowly looks calm from bin to bin, and shows only in how the fleet's ends scatter. */
static double fleet_chance(struct survey *s, const fleet_parts *gpus)
{
    double *changes = ARENA_ARRAY(&s->scratch, double, gpus->count);
    size_t count = 0;
    VEC_EACH(gpu, gpus) {
        struct points points;
        points_take(&points, gpu->series, 0, s->course->bins);
        double start = points.count < FEWEST_BINS ? 0 : points_median(&points, 0, 3);
        if (start > 0)
            changes[count++] =
                100 * points_median(&points, points.count - 3, 3) / start;
    }
    if (count < FEWEST_FOR_SCATTER)
        return 0;
    /* Of the half that gained, which no failing GPU widens. */
    double middle = values_ranked(changes, count, count / 2),
           deviation = values_ranked(changes, count, count * 84 / 100) - middle;
    return fmin(MOST_BY_CHANCE, deviation * (sqrt(2 * log((double)count)) + 2));
}

static struct growth clock_decline(const struct survey *s,
                                   const struct soak_series *own,
                                   const struct soak_series *usual, double chance)
{
    struct soak_series relative;
    double loss = loss_of(s, own);
    if (!(loss > 0))
        return (struct growth){loss};
    for (size_t bin = 0; bin < s->course->bins; bin++)
        relative.bins[bin] =
            usual->bins[bin] > 0 ? own->bins[bin] / usual->bins[bin] : own->bins[bin];
    /* GPUs that wait run faster, which is no loss of one that keeps its clock. */
    loss = fmin(loss, loss_of(s, &relative));
    if (loss < NOTABLE_LOSS)
        return (struct growth){loss};
    struct points points;
    points_take(&points, &relative, 0, s->course->bins);
    if (loss < fmax(chance, change_chance(&points)))
        return (struct growth){0};
    struct ramp ramp = change_ramp(&points);
    return timed(s, loss, &ramp);
}

static void add_clocks(struct survey *s)
{
    fleet_parts gpus = fleet_parts_of(&s->scratch, s->course, PART_GPU, GPU_CLOCK);
    struct soak_series usual = usual_clock(s, &gpus);
    double chance = fleet_chance(s, &gpus);
    VEC_EACH(gpu, &gpus)
        add(s, "soak.clock_decline", gpu,
            if_seen(s, gpu->series, clock_decline(s, gpu->series, &usual, chance)),
            TOO_FEW("the GPU's clock under load"));
}

static void add_errors(struct survey *s)
{
    fleet_parts gpus = fleet_parts_of(&s->scratch, s->course, PART_GPU, GPU_CORRECTED);
    double strays = growth_stray_errors(s->course, gpus.count);
    VEC_EACH(gpu, &gpus)
        add(s, "soak.ecc_creep", gpu,
            if_seen(s, gpu->series, growth_of_errors(s->course, gpu->series, strays)),
            "a trend needs the GPU's count of correctable errors at 8 times, and to "
            "the end");
}

static struct growth memory_growth(const struct survey *s,
                                   const struct soak_series *own)
{
    return if_seen(s, own, growth_of_memory(s->course, own));
}

/* One rank's leak is lost in the sum, and a loader's does not show in the largest. */
static void add_host_memory(struct survey *s)
{
    VEC_EACH(node, &s->course->nodes) {
        struct growth largest = memory_growth(s, &node->series[NODE_MEMORY]),
                      all = memory_growth(s, &node->series[NODE_ALL_MEMORY]);
        add(s, "soak.memory_growth", &(struct fleet_part){node->name, NULL, -1},
            all.value > largest.value ? all : largest, TOO_FEW(ONE_LAUNCH));
    }
}

static void add_gpu_memory(struct survey *s)
{
    fleet_parts parts = fleet_parts_of(&s->scratch, s->course, PART_GPU, GPU_MEMORY);
    VEC_EACH(part, &parts)
        add(s, "soak.memory_growth", part, memory_growth(s, part->series),
            TOO_FEW(ONE_LAUNCH));
}

/* A node that is last because of another's link, or of the room, is no straggler. */
static bool is_accused(const trend_list *causes, const char *node)
{
    VEC_EACH(cause, causes)
        if (cause->node == node)
            return true;
    return false;
}

static void add_stragglers(struct survey *s, const struct rate_fall *fall,
                           const trend_list *causes)
{
    fleet_parts nodes = fleet_parts_of(&s->scratch, s->course, PART_NODE, NODE_LAST);
    double none = isnan(loss_of(s, &s->course->rate)) ? NAN : 0;
    /* A large job folds its ranks' steps, whose lines may then skip most bins. */
    struct coverage needed = {.last_bin = s->needed.last_bin};
    VEC_EACH(node, &nodes) {
        double share = fall->end == s->course->bins && is_accused(causes, node->node)
                           ? cause_late_share(fall, node->series)
                           : 0;
        bool is_unknown =
            nodes.count > 1 && !covers(node->series, s->course->bins, needed);
        add(s, "soak.straggle", node,
            share > 0 ? timed(s, share, &fall->ramp)
                      : (struct growth){is_unknown ? NAN : none},
            TOO_FEW("the load's rate, and which node was last,"));
    }
}

trend_list soak_trends(struct arena *arena, const struct soak_course *course)
{
    struct survey s = {arena, .course = course, .needed = coverage_needed(course)};
    struct rate_fall fall = cause_find_fall(course);
    trend_list causes =
        fall.loss > 0 ? cause_of_fall(arena, course, &fall) : (trend_list){0};
    add_decline(&s, &fall);
    VEC_EACH(cause, &causes)
        VEC_PUSH(arena, &s.figures, *cause);
    if (text_equal(course->load, "train"))
        add(&s, "soak.checkpoint_growth", NULL, growth_of_saves(course),
            "a trend needs 3 checkpoints after the warm-up, and to the end");
    add_stragglers(&s, &fall, &causes);
    add_host_memory(&s);
    add_clocks(&s);
    add_errors(&s);
    add_gpu_memory(&s);
    outline_add(arena, course, &s.figures);
    arena_release(&s.scratch);
    return s.figures;
}
