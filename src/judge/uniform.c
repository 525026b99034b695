/* SPDX-License-Identifier: Apache-2.0 */
/* The forms that compare places with each other: `same` and `spread`. */

#include <math.h>
#include <string.h>

#include "base/stats.h"
#include "base/text.h"
#include "judge/camps.h"

struct point {
    const struct sample *sample;
    double number;
};

/* Results that are to agree. */
struct bunch {
    const struct labels *by;
    VEC(struct point) points;
    size_t places;
};
typedef VEC(struct bunch *) bunch_list;

static const struct labels *bunch_key(struct judge *judge, const struct gate *gate,
                                      const struct place *place, bool by_place)
{
    const struct labels *key = labels_none(judge->pool);
    VEC_EACH(label, &gate->by)
        key = labels_with(judge->pool, key, *label, labels_get(place->labels, *label));
    return by_place ? place->labels : key;
}

/* What a place adds to its bunch. */
enum share { SHARE_VALUES, SHARE_NUMBERS, SHARE_MEDIAN };

static void add_place(struct judge *judge, struct bunch *bunch,
                      const struct group *group, size_t from, size_t to,
                      enum share share)
{
    bool as_median = share == SHARE_MEDIAN;
    const struct run_state *last_run = NULL;
    size_t before = bunch->points.count;
    for (const struct sample *sample = group->samples.items + from;
         sample < group->samples.items + to; sample++) {
        struct point point = {sample, sample->number};
        /* A second view of one run would make it look steadier than it was. */
        bool second_view = last_run && last_run != sample->run &&
                           last_run->execution == sample->run->execution;
        if (sample->use != USE_COUNTS || second_view ||
            (as_median && bunch->points.count > before))
            continue;
        if (share != SHARE_VALUES && sample->kind != VALUE_NUMBER)
            continue;
        if (as_median)
            group_median(group, from, to, &point.number);
        VEC_PUSH(judge->arena, &bunch->points, point);
        last_run = sample->run;
    }
    bunch->places += bunch->points.count > before;
}

/* A result that lacks a label of `by` belongs to no bunch, and so holds the gate. */
static bool can_be_sorted(struct judge *judge, struct tally *tally,
                          const struct sample *first, const struct sample *end)
{
    VEC_EACH(label, &tally->gate->by) {
        if (labels_get(first->view->place->labels, *label))
            continue;
        for (const struct sample *sample = first; sample < end; sample++)
            if (sample->use == USE_COUNTS) {
                outcome_hold_at(judge, tally, sample,
                                "the result does not show its %s, which `by` needs",
                                *label);
                tally->gap_count++;
            }
        return false;
    }
    return true;
}

static bunch_list make_bunches(struct judge *judge, struct tally *tally,
                               const struct group *group, enum share share,
                               bool by_place)
{
    bunch_list bunches = {0};
    struct map by_key = {0};
    for (size_t from = 0, to; from < group->samples.count; from = to) {
        const struct place *place = group->samples.items[from].view->place;
        to = group_place_end(group, from);
        if (place->foreign || !can_be_sorted(judge, tally, group->samples.items + from,
                                             group->samples.items + to))
            continue;
        const struct labels *key = bunch_key(judge, tally->gate, place, by_place);
        struct map_entry *entry =
            map_entry(judge->arena, &by_key, &key->id, sizeof key->id);
        if (!entry->value) {
            entry->value = arena_copy(judge->arena, &(struct bunch){.by = key},
                                      sizeof(struct bunch));
            VEC_PUSH(judge->arena, &bunches, entry->value);
        }
        add_place(judge, entry->value, group, from, to, share);
    }
    return bunches;
}

static void judge_same(struct judge *judge, struct tally *tally,
                       const struct group *group, const struct bunch *bunch)
{
    struct arena scratch = {0};
    VEC(const struct sample *) samples = {0};
    VEC_EACH(point, &bunch->points)
        VEC_PUSH(&scratch, &samples, point->sample);
    struct camps camps =
        camps_make(judge, &scratch, group, samples.items, samples.count);
    camps_judge(judge, tally, group, &camps, bunch->by);
    arena_release(&scratch);
}

static struct observation spread_observation(struct judge *judge,
                                             const struct gate *gate,
                                             const struct group *group,
                                             const struct point *point, double share,
                                             double centre, size_t count)
{
    const struct unit *percent = unit_find("%");
    struct observation seen = observe(judge, group, point->sample);
    seen.cause =
        arena_printf(judge->arena, "%s, of %zu results: %s here against a %s of %s",
                     statistic_meanings[gate->statistic], count,
                     figure_of(judge, point->number, group->unit, 7).text,
                     gate->statistic == SPREAD_DEVIATION ? "mean" : "median",
                     figure_of(judge, centre, group->unit, 7).text);
    seen.value = figure_of(judge, 100 * share, percent, 5);
    seen.limit = figure_of(judge, gate->spread_percent, percent, 15);
    seen.limit.text =
        arena_printf(judge->arena, "a spread of at most %s", seen.limit.text);
    seen.unit = "%";
    return seen;
}

static void judge_spread(struct judge *judge, struct tally *tally,
                         const struct group *group, const struct bunch *bunch)
{
    const struct gate *gate = tally->gate;
    bool deviation = gate->statistic == SPREAD_DEVIATION;
    size_t count = bunch->points.count;
    double *values = ARENA_ARRAY(judge->arena, double, count);
    for (size_t i = 0; i < count; i++)
        values[i] = bunch->points.items[i].number;
    double centre = deviation ? stats_mean(values, count) : stats_median(values, count),
           scale = fabs(centre);
    if (scale == 0) {
        outcome_hold_at(judge, tally, bunch->points.items[0].sample,
                        "%s centres on zero, so it has no relative spread",
                        group->metric);
        return;
    }
    const struct point *furthest = bunch->points.items;
    VEC_EACH(point, &bunch->points)
        furthest = fabs(point->number - centre) > fabs(furthest->number - centre)
                       ? point
                       : furthest;
    double limit = 1 + gate->spread_percent / 100,
           sigma = stats_deviation(values, count);
    VEC_EACH(point, &bunch->points) {
        double share = (deviation ? sigma : fabs(point->number - centre)) / scale;
        /* Compared as 1 + share, where the rounding of the subtraction is small. */
        if ((!deviation || point == furthest) && !at_most(1 + share, limit))
            outcome_fail(
                judge, tally,
                spread_observation(judge, gate, group, point, share, centre, count),
                MAY_BE_WAIVED);
        bool shows_spread = tally->result->has_worst &&
                            text_starts(tally->result->worst.limit.text, "a spread");
        if (point == furthest && !gate_tests_values(gate) &&
            (!shows_spread || 100 * share > tally->result->worst.value.number)) {
            tally->result->worst =
                spread_observation(judge, gate, group, point, share, centre, count);
            tally->result->has_worst = true;
            tally->worst_margin = -INFINITY;
        }
    }
}

/* A deviation is laid to its furthest result alone. If a waiver covers that one, the
 * results that it does not reach must still agree. */
static void judge_spread_beyond_waivers(struct judge *judge, struct tally *tally,
                                        const struct group *group, struct bunch *bunch)
{
    const struct gate_result *result = tally->result;
    while (bunch->points.count > 1) {
        size_t failures = result->failures.count, kept = 0;
        judge_spread(judge, tally, group, bunch);
        if (tally->gate->statistic != SPREAD_DEVIATION ||
            result->failures.count == failures || !VEC_LAST(&result->failures)->waiver)
            return;
        VEC_EACH(point, &bunch->points)
            if (!waiver_reaches(judge, VEC_LAST(&result->failures)->waiver,
                                &point->sample->view->place->hosts))
                bunch->points.items[kept++] = *point;
        bunch->points.count = kept < bunch->points.count ? kept : 0;
    }
}

static void hold_alone(struct judge *judge, struct tally *tally,
                       const struct group *group, const struct bunch *bunch)
{
    tally->gap_count++;
    outcome_hold_at(judge, tally, bunch->points.items[0].sample,
                    "there is no second result%s to compare with",
                    tally->result->holds.count < KEPT_HOLDS
                        ? outcome_group_name(judge, tally, group)
                        : "");
}

void uniform_judge(struct judge *judge, struct tally *tally, const struct group *group)
{
    const struct gate *gate = tally->gate;
    bunch_list alike = gate->same
                           ? make_bunches(judge, tally, group, SHARE_VALUES, false)
                           : (bunch_list){0};
    VEC_EACH(entry, &alike) {
        if ((*entry)->places == 1 &&
            judge->contract->cluster.nodes.count - judge->spared.count != 1)
            hold_alone(judge, tally, group, *entry);
        judge_same(judge, tally, group, *entry);
    }
    enum share share = gate->across == ACROSS_PLACES ? SHARE_MEDIAN : SHARE_NUMBERS;
    bunch_list spreads =
        gate->has_spread && group->unit
            ? make_bunches(judge, tally, group, share, gate->across == ACROSS_REPEATS)
            : (bunch_list){0};
    VEC_EACH(entry, &spreads) {
        if ((*entry)->points.count == 1)
            hold_alone(judge, tally, group, *entry);
        else
            judge_spread_beyond_waivers(judge, tally, group, *entry);
    }
}
