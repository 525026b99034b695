/* SPDX-License-Identifier: Apache-2.0 */
/* From samples to paths that are fast or slow. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/locate_model.h"
#include "base/stats.h"

/* Halfway, in deviations, between a healthy path and one that has lost 15%. */
#define LEAST_MARGIN 0.09
#define MOST_MARGIN 0.5
/* The usual rate is sought from here, so most of a fabric may be slow. */
#define UPPER_QUANTILE 0.85
#define LEAST_WINDOW 0.1
#define DEVIATION_PER_MAD 1.4826

enum { LEVEL_STEPS = 4, RATES_OF_A_FABRIC = 4096, FEWEST_TO_KNOW_NOISE = 20 };

struct builder {
    struct model *model;
    const struct locate_request *request;
    double slow_below, fast_from;
};

/* A sample, by the indexes of its ports. */
struct entry {
    uint32_t ends[2]; /* the lower first */
    uint32_t sample;
    bool is_reversed;
};

/* The repeats of one direction of a path, either alone or beside other traffic. */
struct repeats {
    const struct path_sample *slowest;
    double highest, sum;
    size_t count;
};

struct level level_of(struct arena *arena, double *rates, size_t count, size_t most)
{
    if (count > most) { /* an even share says as much, and sorts faster */
        for (size_t i = 0; i < most; i++) {
            size_t from = i * count / most, to = (i + 1) * count / most;
            rates[i] = rates[from + hash_bytes(0, &i, sizeof i) % (to - from)];
        }
        count = most;
    }
    stats_sort(rates, count);
    double *distances = ARENA_ARRAY(arena, double, count);
    struct level level = {rates[lround(UPPER_QUANTILE * (double)(count - 1))], 0};
    for (int step = 0; step < LEVEL_STEPS; step++) {
        double window = fmax(LEAST_WINDOW * level.rate, 3 * level.deviation);
        size_t from = 0, to = count;
        while (from + 1 < count && rates[from] < level.rate - window)
            from++;
        while (to > from + 1 && rates[to - 1] > level.rate + window)
            to--;
        level.rate = rates[(from + to) / 2];
        for (size_t i = from; i < to; i++)
            distances[i - from] = fabs(rates[i] - level.rate);
        level.deviation = DEVIATION_PER_MAD * stats_median(distances, to - from);
    }
    return level;
}

static uint64_t path_key(const struct port *a, const struct port *b)
{
    return a->index < b->index ? (uint64_t)a->index << 32 | b->index
                               : (uint64_t)b->index << 32 | a->index;
}

static int compare_with_path(const void *key, const void *item)
{
    const struct path *path = item;
    uint64_t a = *(const uint64_t *)key, b = path_key(path->from, path->to);
    return (a > b) - (a < b);
}

const struct path *model_path(const struct model *model, const struct port *a,
                              const struct port *b)
{
    uint64_t key = path_key(a, b);
    return bsearch(&key, model->paths.items, model->paths.count, sizeof(struct path),
                   compare_with_path);
}

/* A counting sort by one end, which keeps the order of the other. */
static void sort_by_end(struct arena *arena, const struct entry *in, struct entry *out,
                        size_t count, size_t ports, int end)
{
    size_t *starts = ARENA_ARRAY(arena, size_t, ports + 1);
    for (size_t i = 0; i < count; i++)
        starts[in[i].ends[end] + 1]++;
    for (size_t i = 0; i < ports; i++)
        starts[i + 1] += starts[i];
    for (size_t i = 0; i < count; i++)
        out[starts[in[i].ends[end]]++] = in[i];
}

/* A loopback never left its NIC, and is left out. */
static size_t list_entries(struct builder *b, struct entry *entries)
{
    size_t count = 0;
    for (size_t i = 0; i < b->request->count; i++) {
        const struct path_sample *sample = &b->request->samples[i];
        struct port *from = model_port(b->model, sample->node, sample->rail),
                    *to = model_port(b->model, sample->peer, sample->peer_rail);
        if (sample->device)
            from->self.name.device = sample->device;
        uint64_t key = path_key(from, to);
        if (from != to && isfinite(sample->rate) && sample->rate >= 0)
            entries[count++] = (struct entry){{(uint32_t)(key >> 32), (uint32_t)key},
                                              (uint32_t)i,
                                              from->index > to->index};
    }
    struct arena scratch = {0};
    struct entry *half = ARENA_ARRAY(&scratch, struct entry, count + 1);
    sort_by_end(&scratch, entries, half, count, b->model->ports.count, 1);
    sort_by_end(&scratch, half, entries, count, b->model->ports.count, 0);
    arena_release(&scratch);
    return count;
}

static void set_thresholds(struct builder *b, const struct entry *entries, size_t count)
{
    struct model *model = b->model;
    struct arena scratch = {0};
    double *rates = ARENA_ARRAY(&scratch, double, count + 1), floor = b->request->floor;
    size_t live = 0;
    for (size_t i = 0; i < count; i++)
        if (b->request->samples[entries[i].sample].rate > 0)
            rates[live++] = b->request->samples[entries[i].sample].rate;
    struct level level =
        live ? level_of(&scratch, rates, live, RATES_OF_A_FABRIC) : (struct level){0};
    arena_release(&scratch);
    model->usual = level.rate;
    model->deviations = sqrt(2 * log((double)live + 1)) + 1;
    model->margin = live ? model->deviations * level.deviation / level.rate : 0;
    model->margin = fmin(fmax(model->margin, LEAST_MARGIN), MOST_MARGIN);
    /* So few rates do not show their noise, and a floor is then the better guide. */
    if (floor > 0 && live < FEWEST_TO_KNOW_NOISE)
        model->margin = fmax(model->margin, 1 - floor / fmax(level.rate, floor));
    /* A floor within the noise of healthy paths singles none of them out. */
    double noise = live < FEWEST_TO_KNOW_NOISE ? 0 : level.deviation;
    model->is_below_floor = !live || !at_least(level.rate - noise, floor);
    if (!model->is_below_floor)
        floor = fmin(floor, level.rate - 3 * noise);
    b->slow_below = fmax(level.rate * (1 - model->margin), floor);
    b->fast_from = fmax((b->slow_below + level.rate) / 2, b->slow_below);
}

static bool is_slow(const struct builder *b, double rate)
{
    return rate == 0 || !at_least(rate, b->slow_below);
}

static struct path judge_repeats(const struct builder *b, const struct repeats *repeats)
{
    double lowest = repeats->slowest->rate,
           mean = repeats->sum / (double)repeats->count;
    struct path path = {.example = repeats->slowest, .rate = mean};
    if (is_slow(b, lowest) && repeats->highest >= b->fast_from &&
        repeats->highest - lowest > b->model->margin * b->model->usual) {
        path.state = PATH_MIXED;
        path.rate = lowest;
    } else {
        path.state = is_slow(b, mean)      ? PATH_SLOW
                     : mean < b->fast_from ? PATH_DOUBTFUL
                                           : PATH_FAST;
    }
    return path;
}

/* What was measured alone decides. */
static struct path judge_direction(const struct builder *b,
                                   const struct repeats *crowded,
                                   const struct repeats *alone)
{
    if (!alone->count)
        return judge_repeats(b, crowded);
    struct path path = judge_repeats(b, alone);
    struct path before = crowded->count ? judge_repeats(b, crowded) : path;
    path.is_slow_alone = path.state >= PATH_SLOW;
    if (path.is_slow_alone && (before.state == PATH_FAST || before.state == PATH_MIXED))
        path.state = PATH_MIXED;
    if (!path.is_slow_alone && before.state >= PATH_SLOW) {
        path = before;
        /* Other traffic slows a path, but does not kill it. */
        path.state = crowded->slowest->rate == 0 ? PATH_MIXED : PATH_CLEARED;
    }
    path.was_alone = true;
    return path;
}

/* The two directions share a cable, so a retest of one speaks for both. */
static bool is_worse(const struct path *a, const struct path *b)
{
    if ((a->state >= PATH_SLOW) != (b->state >= PATH_SLOW))
        return a->state >= PATH_SLOW;
    if (a->state >= PATH_SLOW && a->is_slow_alone != b->is_slow_alone)
        return a->is_slow_alone;
    if (a->state >= PATH_SLOW && a->was_alone != b->was_alone)
        return a->was_alone;
    return a->rate < b->rate;
}

static void add_path(struct builder *b, const struct entry *first,
                     const struct entry *end)
{
    struct model *model = b->model;
    struct repeats all[2][2] = {0};
    for (const struct entry *entry = first; entry < end; entry++) {
        const struct path_sample *sample = &b->request->samples[entry->sample];
        struct repeats *repeats = &all[entry->is_reversed][sample->is_alone];
        if (!repeats->count++ || sample->rate < repeats->slowest->rate)
            repeats->slowest = sample;
        repeats->highest = fmax(repeats->highest, sample->rate);
        repeats->sum += sample->rate;
    }
    struct path *path = &model->paths.items[model->paths.count++];
    int slow_ways = 0;
    for (int way = 0; way < 2; way++) {
        if (!all[way][0].count && !all[way][1].count)
            continue;
        struct path one = judge_direction(b, &all[way][0], &all[way][1]);
        one.from = model->ports.items[first->ends[way]];
        one.to = model->ports.items[first->ends[!way]];
        one.from->fast_sending += one.state == PATH_FAST;
        one.to->fast_receiving += one.state == PATH_FAST;
        slow_ways += one.state >= PATH_SLOW;
        if (!path->example || is_worse(&one, path))
            *path = one;
    }
    path->is_slow_both_ways = slow_ways == 2;
    if (path->state >= PATH_SLOW)
        VEC_PUSH(model->arena, &model->slow, path);

    struct part *parts[PARTS_OF_A_PATH];
    size_t count = model_parts_between(model->ports.items[first->ends[0]],
                                       model->ports.items[first->ends[1]], parts);
    for (size_t i = 0; i < count; i++) {
        parts[i]->total++;
        parts[i]->fast += path->state == PATH_FAST;
        parts[i]->fast_alone_only +=
            path->state == PATH_FAST && !all[0][0].count && !all[1][0].count;
        parts[i]->has_cleared |= path->state == PATH_CLEARED;
        if (path->state >= PATH_SLOW)
            VEC_PUSH(model->arena, &parts[i]->slow, path);
    }
}

void model_build(struct model *model, const struct locate_request *request)
{
    struct builder b = {.model = model, .request = request};
    struct arena scratch = {0};
    struct entry *entries = ARENA_ARRAY(&scratch, struct entry, request->count + 1);
    size_t count = list_entries(&b, entries);
    set_thresholds(&b, entries, count);
    model->paths.items = ARENA_ARRAY(model->arena, struct path, count + 1);
    for (size_t from = 0, to = 0; from < count; from = to) {
        while (to < count &&
               !memcmp(entries[to].ends, entries[from].ends, sizeof entries->ends))
            to++;
        add_path(&b, entries + from, entries + to);
    }
    buffer_release(&model->key);
    arena_release(&scratch);
}
