/* SPDX-License-Identifier: Apache-2.0
 * Power and traffic are no signals: in a synchronous load they fall everywhere. */
#include "analysis/soak/cause.h"

#include <math.h>

#include "base/text.h"

/* In percent. */
#define LEAST_FALL 2.0
/* A part stands out if it moved this many times as far as the fleet. */
#define APART 3
/* And this many median distances from the fleet's median. */
#define SCATTER 8

enum { MOST_NAMED = 3 };

enum scale { FALL_IN_PERCENT, RISE, RISE_OF_COUNT };

/* Causes come before what their victims show too. */
static const struct signal {
    const char *key, *words, *unit;
    enum part_kind kind;
    int series;
    enum scale scale;
    float least;
    bool victims_show_it;
} signals[] = {
    {"link_rate", "link rate", " Mb/s", PART_PORT, PORT_RATE, FALL_IN_PERCENT, 5},
    {"clock", "clock", " MHz", PART_GPU, GPU_CLOCK, FALL_IN_PERCENT, 1.5F},
    {"throttled", "throttling", "%", PART_GPU, GPU_THROTTLED, RISE, 20},
    {"gpu_errors", "link errors", "", PART_GPU, GPU_LINK_ERRORS, RISE_OF_COUNT, 3},
    {"flaps", "flaps", "", PART_PORT, PORT_FLAPS, RISE_OF_COUNT, 1},
    {"errors", "errors", "", PART_PORT, PORT_ERRORS, RISE_OF_COUNT, 3},
    {"waits", "waits", "", PART_PORT, PORT_WAITS, RISE_OF_COUNT, 10, true},
    {"resent", "resends", "", PART_PORT, PORT_RESENT, RISE_OF_COUNT, 10, true},
    {"temperature", "temperature", " C", PART_GPU, GPU_TEMPERATURE, RISE, 5},
    {SIGNAL_LAST, "share of being last", "%", PART_NODE, NODE_LAST, RISE, 30, true},
};
static const char *const part_words[] = {"GPUs", "ports", "nodes"};

struct move {
    const struct fleet_part *part;
    double before, after;
    double size; /* toward the worse */
    bool is_with_fall;
};
typedef VEC(struct move) move_list;

struct inquiry {
    struct arena *arena, scratch;
    const struct soak_course *course;
    const struct rate_fall *fall;
};

/* Drops the points after the deepest dip. */
static void cut_after_dip(struct points *points)
{
    struct points smooth;
    points_smooth(&smooth, points);
    size_t end = 0;
    for (size_t i = 0; i < smooth.count; i++)
        end = smooth.values[i] <= smooth.values[end] ? i : end;
    double bottom =
        (3 * smooth.values[end] + points_median(points, 0, points->count)) / 4;
    while (end < smooth.count && smooth.values[end] <= bottom)
        end++;
    points->count = end;
}

struct rate_fall cause_find_fall(const struct soak_course *course)
{
    struct points points;
    points_take(&points, &course->rate, 0, course->bins);
    if (points.count < FEWEST_BINS)
        return (struct rate_fall){0};
    size_t end = course->bins;
    double loss = change_loss(&points);
    if (loss < LEAST_FALL) {
        cut_after_dip(&points);
        if (points.count < FEWEST_BINS)
            return (struct rate_fall){0};
        loss = change_loss(&points);
        end = (size_t)points.bins[points.count - 1] + 1;
    }
    /* A slow start is no part of the fall. */
    double usual = points_median(&points, 0, points.count);
    for (size_t i = 0; i < points.count / 2 && points.values[i] < usual; i++)
        points.values[i] = usual;
    struct ramp ramp = change_ramp(&points);
    if (loss < LEAST_FALL || ramp.after >= ramp.before)
        return (struct rate_fall){0};
    return (struct rate_fall){loss, ramp, end};
}

static double least_move(const struct signal *signal, const struct rate_fall *fall)
{
    /* A clock that lost 2% does not account for half of the rate. */
    return signal->scale == FALL_IN_PERCENT ? fmax(signal->least, fall->loss / 4)
                                            : signal->least;
}

/* False if the part was not seen both before and after. */
static bool measure(const struct signal *signal, const struct rate_fall *fall,
                    const struct soak_series *series, struct move *move)
{
    struct points before, after, all;
    const struct ramp *ramp = &fall->ramp;
    int quarter = (ramp->until - ramp->from) / 4;
    points_take(&before, series, 0, (size_t)(ramp->from + quarter) + 1);
    points_take(&after, series, (size_t)(ramp->until - quarter), fall->end);
    if (before.count < 2 || after.count < 2)
        return false;
    move->before = points_median(&before, 0, before.count);
    move->after = points_ranked(&after, 0, after.count, (after.count - 1) / 2);
    move->size = move->after - move->before;
    if (signal->scale == FALL_IN_PERCENT)
        move->size = move->before > 0 ? -100 * move->size / move->before : 0;
    if (move->size < least_move(signal, fall) ||
        (signal->scale == RISE_OF_COUNT && move->after < 2 * move->before) ||
        fabs(move->after - move->before) < 3 * points_noise(&before))
        return true;
    points_take(&all, series, 0, fall->end);
    struct ramp own = change_ramp(&all);
    move->is_with_fall = change_coincides(&own, ramp, fall->end);
    return true;
}

double cause_late_share(const struct rate_fall *fall, const struct soak_series *last)
{
    struct move move = {0};
    return fall->loss > 0 &&
                   measure(&signals[COUNT_OF(signals) - 1], fall, last, &move) &&
                   move.is_with_fall
               ? move.after
               : 0;
}

/* Nothing waits or is sent again while the load does not run. */
static const struct soak_series *under_load(struct inquiry *q,
                                            const struct soak_series *series)
{
    struct soak_series *kept = arena_copy(&q->scratch, series, sizeof *series);
    for (size_t bin = 0; bin < COURSE_BINS; bin++)
        if (isnan(q->course->rate.bins[bin]))
            kept->bins[bin] = NAN;
    return kept;
}

static move_list moves_of(struct inquiry *q, const struct signal *signal)
{
    bool needs_load = signal->victims_show_it && signal->kind == PART_PORT;
    fleet_parts parts =
        fleet_parts_of(&q->scratch, q->course, signal->kind, signal->series);
    move_list moves = {0};
    VEC_EACH(part, &parts) {
        struct move move = {part};
        if (measure(signal, q->fall,
                    needs_load ? under_load(q, part->series) : part->series, &move))
            VEC_PUSH(&q->scratch, &moves, move);
    }
    return moves;
}

/* How far the median part moved, and how far one must have, to stand out. */
struct bar {
    double usual, least;
};

static struct bar bar_of(struct inquiry *q, const struct signal *signal,
                         const move_list *moves)
{
    if (moves->count == 1)
        return (struct bar){0};
    double *sizes = ARENA_ARRAY(&q->scratch, double, moves->count);
    for (size_t i = 0; i < moves->count; i++)
        sizes[i] = moves->items[i].size;
    size_t middle = (moves->count - 1) / 2;
    double usual = values_ranked(sizes, moves->count, middle);
    for (size_t i = 0; i < moves->count; i++)
        sizes[i] = fabs(sizes[i] - usual);
    double scatter = SCATTER * values_ranked(sizes, moves->count, middle);
    return (struct bar){usual,
                        fmax(APART * usual, usual + fmax(scatter, signal->least))};
}

static const struct move *furthest(const move_list *moves)
{
    const struct move *most = moves->items;
    VEC_EACH(move, moves)
        most = move->size > most->size ? move : most;
    return most;
}

static bool share_a_node(const move_list *moves)
{
    VEC_EACH(move, moves)
        if (move->part->node != moves->items->part->node)
            return false;
    return true;
}

/* Those that moved with the fall, and about as far as the furthest of them. */
static move_list leaders_of(struct inquiry *q, const move_list *moves)
{
    move_list leaders = {0};
    double most = 0;
    VEC_EACH(move, moves)
        most = move->is_with_fall ? fmax(most, move->size) : most;
    VEC_EACH(move, moves)
        if (move->is_with_fall && move->size * APART > most)
            VEC_PUSH(&q->scratch, &leaders, *move);
    return leaders;
}

/* In a room that warms, the fleet's own tail must not hide a part far beyond it. */
static void drop_followers(move_list *leaders, struct bar bar)
{
    double most = furthest(leaders)->size;
    size_t kept = 0;
    if (most < bar.least)
        return;
    VEC_EACH(move, leaders)
        if (2 * (move->size - bar.usual) >= most - bar.usual)
            leaders->items[kept++] = *move;
    leaders->count = kept;
}

static bool stand_out(const struct signal *signal, struct bar bar,
                      const move_list *moves, const move_list *leaders)
{
    VEC_EACH(move, leaders)
        if (move->size < bar.least)
            return false;
    /* What victims show says nothing without others to compare with. */
    if (moves->count == 1)
        return !signal->victims_show_it;
    return share_a_node(leaders) ||
           (!signal->victims_show_it && leaders->count <= MOST_NAMED &&
            4 * leaders->count <= moves->count);
}

static const char *move_text(struct inquiry *q, const struct signal *signal,
                             const struct move *move)
{
    bool is_count = signal->scale == RISE_OF_COUNT;
    double factor = is_count ? 60 / q->course->bin_s : 1;
    int digits = is_count ? 3 : 4;
    return arena_printf(q->arena, "from %s to %s%s",
                        number_format(move->before * factor, digits).text,
                        number_format(move->after * factor, digits).text,
                        is_count ? " a minute" : signal->unit);
}

static struct trend_figure cause_at(struct inquiry *q, const struct fleet_part *part,
                                    const char *key, const char *what)
{
    struct trend_figure figure = fleet_figure("soak.cause", part);
    figure.part = key;
    figure.from_s = change_onset(&q->fall->ramp, q->course);
    figure.until_s = (double)q->fall->end * q->course->bin_s;
    figure.text =
        arena_printf(q->arena, "the rate fell by %.1f%% from %s on, and %s",
                     q->fall->loss, soak_time_text(&q->scratch, figure.from_s), what);
    return figure;
}

static const char *verb_of(const struct signal *signal)
{
    return signal->scale == FALL_IN_PERCENT ? "fell" : "rose";
}

/* Of several parts, or of a whole node if `node` is given. */
static struct trend_figure cause_among(struct inquiry *q, const struct signal *signal,
                                       const move_list *leaders, size_t of,
                                       const char *node)
{
    const char *count = node ? arena_printf(q->arena, "%zu of its", leaders->count)
                             : arena_printf(q->arena, "%zu of %zu", leaders->count, of);
    return cause_at(
        q, &(struct fleet_part){node, NULL, -1}, node ? signal->key : CAUSE_SHARED,
        arena_printf(q->arena, "the %s of %s %s %s with it (at most %s)", signal->words,
                     count, part_words[signal->kind], verb_of(signal),
                     move_text(q, signal, furthest(leaders))));
}

static trend_list name_parts(struct inquiry *q, const struct signal *signal,
                             const move_list *leaders)
{
    trend_list named = {0};
    if (leaders->count > 1 && share_a_node(leaders)) {
        VEC_PUSH(q->arena, &named,
                 cause_among(q, signal, leaders, 0, leaders->items->part->node));
        return named;
    }
    VEC_EACH(move, leaders)
        VEC_PUSH(q->arena, &named,
                 cause_at(q, move->part, signal->key,
                          arena_printf(q->arena, "its %s %s with it, %s", signal->words,
                                       verb_of(signal), move_text(q, signal, move))));
    return named;
}

trend_list cause_of_fall(struct arena *arena, const struct soak_course *course,
                         const struct rate_fall *fall)
{
    struct inquiry q = {arena, .course = course, .fall = fall};
    trend_list causes = {0};
    struct trend_figure shared = {0};
    for (size_t i = 0; !causes.count && i < COUNT_OF(signals); i++) {
        const struct signal *signal = &signals[i];
        move_list moves = moves_of(&q, signal), leaders = leaders_of(&q, &moves);
        if (!leaders.count)
            continue;
        /* Where many wait, some node is last, and need not be the cause. */
        if (shared.metric && signal->kind == PART_NODE)
            break;
        struct bar bar = bar_of(&q, signal, &moves);
        if (signal->scale == FALL_IN_PERCENT)
            drop_followers(&leaders, bar);
        if (stand_out(signal, bar, &moves, &leaders)) {
            causes = name_parts(&q, signal, &leaders);
        } else if (leaders.count > 1) {
            shared = shared.metric
                         ? shared
                         : cause_among(&q, signal, &leaders, moves.count, NULL);
            if (!signal->victims_show_it)
                break;
        }
    }
    if (!causes.count)
        VEC_PUSH(arena, &causes,
                 shared.metric ? shared
                               : cause_at(&q, NULL, CAUSE_UNSEEN,
                                          "no GPU or link stood out at that time"));
    arena_release(&q.scratch);
    return causes;
}
