/* SPDX-License-Identifier: Apache-2.0 */
/* Holds the runs at each place against the limits, by the gate's repeat rule. */

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "base/stats.h"
#include "base/text.h"
#include "judge/tally.h"

/* The result of one run at a place. */
struct trial {
    const struct sample *sample;
    double margin; /* lower is worse */
    bool passes;
};

/* A figure, and the uncertainty that was measured with it. */
struct estimate {
    double value, measured;
};

struct bench {
    struct judge *judge;
    struct tally *tally;
    const struct gate *gate;
    const struct group *group;
    enum repeat_rule rule;
    struct bounds bounds;
    VEC(struct trial) trials;
    VEC(double) numbers;
    const struct sample *worst; /* in this group, and not yet recorded */
    struct bounds worst_bounds;
    struct estimate worst_combined; /* its value is NAN for none */
};

/* Margins of samples that do not count rank behind all that do. */
#define NOT_COUNTING 1e6

static bool is_expected(const struct group *group, const struct sample *sample,
                        const struct expected *expected)
{
    double wanted;
    if (sample->text && strcasecmp(sample->text, expected->text) == 0)
        return true;
    if (sample->kind != VALUE_NUMBER || !expected->is_number ||
        !bounds_convert(expected->quantity, group->unit, &wanted))
        return false;
    /* A bare 12.10 may be a version, and then it is not 12.1. */
    return same_number(sample->number, wanted) &&
           (!sample->text || wanted == floor(wanted));
}

static bool is_allowed(const struct bench *bench, const struct sample *sample)
{
    const struct gate *gate = bench->gate;
    bool allowed = gate->allowed.count == 0;
    VEC_EACH(expected, &gate->allowed)
        allowed |= is_expected(bench->group, sample, expected);
    if (!gate->pattern)
        return allowed;
    struct number_text number = number_format(sample->number, 15);
    return allowed && fnmatch(gate->pattern, sample->text ? sample->text : number.text,
                              FNM_CASEFOLD) == 0;
}

/* The uncertainty that came with a sample: 0 for none, and NAN if it cannot be used. */
static double measured_of(const struct group *group, const struct sample *sample)
{
    const struct quantity *own = sample->view->uncertainty;
    double number;
    if (!own || sample->kind != VALUE_NUMBER)
        return 0;
    return own->unit && bounds_convert(*own, group->unit, &number) ? number : NAN;
}

static double uncertainty_of(const struct bounds *bounds, struct estimate estimate)
{
    return bounds->uncertainty + bounds->uncertainty_share * fabs(estimate.value) +
           estimate.measured;
}

static bool is_too_low(const struct bounds *bounds, struct estimate estimate)
{
    return !at_least(estimate.value, bounds->low + uncertainty_of(bounds, estimate));
}

static bool is_within(const struct bounds *bounds, struct estimate estimate)
{
    return !is_too_low(bounds, estimate) &&
           at_most(estimate.value + uncertainty_of(bounds, estimate), bounds->high);
}

static struct estimate estimate_of(const struct bench *bench,
                                   const struct sample *sample)
{
    double measured = measured_of(bench->group, sample);
    return (struct estimate){sample->number, isnan(measured) ? 0 : measured};
}

/* The distance inside a limit, as a share of the larger of the two. */
static double room(double above, double below)
{
    double scale = fmax(fabs(above), fabs(below));
    return isinf(scale) ? 2 : scale == 0 ? 0 : (above - below) / scale;
}

static struct trial try_sample(const struct bench *bench, const struct sample *sample,
                               struct estimate estimate)
{
    const struct bounds *bounds = &bench->bounds;
    struct trial trial = {sample, 2, is_allowed(bench, sample)};
    if (sample->kind == VALUE_NUMBER && !bounds->unknown) {
        trial.passes &= is_within(bounds, estimate);
        trial.margin = fmin(room(estimate.value - estimate.measured, bounds->low),
                            room(bounds->high, estimate.value + estimate.measured));
    }
    if (sample->kind == VALUE_NUMBER && !gate_tests_values(bench->gate)) {
        const struct metric_info *info = bench->group->info;
        double size = atan(sample->number / 1e3);
        trial.margin = info && info->better == BETTER_LOWER ? -size : size;
    }
    trial.margin -= trial.passes ? 0 : 8;
    return trial;
}

struct wording {
    const struct bench *bench;
    const struct bounds *bounds;
    struct estimate estimate;
    bool floor;
    int digits;
};

static const char *word_limit(const struct wording *w,
                              __typeof__(quantity_format) *format)
{
    const struct gate *gate = w->bench->gate;
    const struct unit *unit = w->bench->group->unit;
    struct arena *arena = w->bench->judge->arena;
    double measured = w->estimate.measured;
    struct buffer text = {0};
    buffer_printf(
        &text, "%sat %s %s", gate->growth ? "a rise of " : "",
        w->floor ? "least" : "most",
        format(arena, w->floor ? w->bounds->low : w->bounds->high, unit, w->digits));
    if (gate->of != OF_NOTHING)
        buffer_printf(
            &text, " (%s%% of %s)",
            number_format(w->floor ? gate->min.number : gate->max.number, 15).text,
            format(arena, w->bounds->reference, unit, 6));
    if (gate->uncertainty.unit || measured > 0)
        buffer_printf(&text, ", with %s of uncertainty to spare",
                      format(arena, uncertainty_of(w->bounds, w->estimate), unit, 6));
    if (measured > 0 && gate->uncertainty.unit)
        buffer_printf(&text, " (%s of it measured)", format(arena, measured, unit, 6));
    else if (measured > 0)
        buffer_printf(&text, " (as measured)");
    return buffer_finish(&text, arena);
}

/* With enough digits that a miss never looks equal to its limit. */
static void set_limit(struct bench *bench, const struct bounds *bounds, double measured,
                      struct observation *seen)
{
    const struct gate *gate = bench->gate;
    struct judge *judge = bench->judge;
    if (bounds->unknown || !seen->value.is_number ||
        (isinf(bounds->low) && isinf(bounds->high))) {
        seen->limit.text = gate_describe_limit(judge->arena, gate);
        seen->limit.is_number = gate->allowed.count == 1 && seen->value.is_number &&
                                gate->allowed.items[0].is_number &&
                                bounds_convert(gate->allowed.items[0].quantity,
                                               bench->group->unit, &seen->limit.number);
        return;
    }
    double value = seen->value.number;
    struct estimate estimate = {value, measured};
    bool floor = is_too_low(bounds, estimate) ||
                 room(value, bounds->low) <= room(bounds->high, value);
    double limit = floor ? bounds->low : bounds->high;
    int digits = 6;
    while (
        digits < 15 && !same_number(value, limit) &&
        !strcmp(number_format(value, digits).text, number_format(limit, digits).text))
        digits++;
    seen->value =
        figure_of(judge, value, bench->group->unit, digits + 1 < 15 ? digits + 1 : 15);
    seen->limit = figure_of(judge, limit, bench->group->unit, digits);
    struct wording wording = {bench, bounds, estimate, floor, digits};
    seen->limit.text = word_limit(&wording, quantity_describe);
    if (strcmp(bench->group->unit->name, "h") == 0)
        seen->limit_in_unit = word_limit(&wording, quantity_format);
}

static struct observation against_limit(struct bench *bench,
                                        const struct sample *sample, double measured)
{
    struct observation seen = observe(bench->judge, bench->group, sample);
    set_limit(bench, &bench->bounds, measured, &seen);
    return seen;
}

/* Whether a place is judged by its median or mean, and not run by run. */
static bool is_combined(const struct bench *bench)
{
    return (bench->rule == RULE_MEDIAN || bench->rule == RULE_MEAN) &&
           !bench->bounds.unknown;
}

/* `combined`, unless NULL, is the figure to show instead of the sample's own. */
static void note_worst(struct bench *bench, const struct trial *trial, bool counts,
                       const struct estimate *combined)
{
    /* Under `enough`, a place that misses may be one that is not needed. */
    double margin =
        trial->margin +
        (counts && (trial->passes || !bench->gate->enough) ? 0 : NOT_COUNTING);
    if ((!bench->tally->result->has_worst && !bench->worst) ||
        margin < bench->tally->worst_margin) {
        bench->tally->worst_margin = margin;
        bench->worst = trial->sample;
        bench->worst_combined = combined ? *combined : (struct estimate){NAN};
        bench->worst_bounds = bench->bounds;
    }
}

static void supersede(struct bench *bench, const struct sample *sample,
                      const char *cause)
{
    struct gate_result *result = bench->tally->result;
    if (result->superseded.count >= KEPT_FAILURES)
        return;
    struct observation seen =
        against_limit(bench, sample, estimate_of(bench, sample).measured);
    seen.cause = cause;
    VEC_PUSH(bench->judge->arena, &result->superseded, seen);
}

static void show_stale(struct bench *bench, const struct trial *trial,
                       const struct sample *last_here)
{
    struct judge *judge = bench->judge;
    const struct sample *sample = trial->sample;
    if (sample->kind == VALUE_UNAVAILABLE || (trial->passes && !bench->bounds.unknown))
        return;
    const struct change *change =
        history_change_since(judge, sample->run->run->sequence,
                             &sample->view->place->hosts, bench->gate->stages);
    const char *now = last_here->use == USE_COUNTS
                          ? observe(judge, bench->group, last_here).value.text
                          : NULL;
    supersede(bench, sample,
              arena_printf(judge->arena, "before %s%s%s", change->what,
                           now ? "; now " : "", now ? now : ""));
}

static void hold_unsure(struct bench *bench, const struct trial *trial)
{
    const struct gate *gate = bench->gate;
    const struct term *term = NULL;
    if (trial->passes && !bench->bounds.unknown && !gate->same && !gate->has_spread)
        return;
    match_where(gate, trial->sample->run->run, trial->sample->view, &term);
    outcome_hold_at(bench->judge, bench->tally, trial->sample,
                    "a result that does not show its %s may be this gate's, and %s; "
                    "label it with --set, --label-from or --labels",
                    term ? term->key : "labels",
                    trial->passes ? "cannot be compared" : "misses the limit");
}

static void hold_unbounded(struct bench *bench, const struct sample *sample)
{
    outcome_hold_at(bench->judge, bench->tally, sample, "%s", bench->bounds.unknown);
    /* A cluster may be too small to have a median. */
    bench->tally->gap_count += bench->gate->of == OF_FLEET_MEDIAN;
}

/* A search leaves a gap between the rate that passed and the next that failed. Whether
 * the gate's floor lies in it, by more than rates are rounded. */
static bool is_undecided(const struct bench *bench, const struct trial *trial)
{
    const struct sample *sample = trial->sample;
    const char *text = labels_get(sample->view->all, "less_than");
    double above;
    return text && text_equal(bench->group->metric, "inference.max_rate") &&
           is_too_low(&bench->bounds, estimate_of(bench, sample)) &&
           (!number_parse(text, &above) ||
            !is_too_low(&bench->bounds, (struct estimate){above / 1.002}));
}

/* Rows of one run, or two views of it, are one trial: the worse of them. */
static void add_trial(struct bench *bench, struct trial trial)
{
    struct trial *last = bench->trials.count ? VEC_LAST(&bench->trials) : NULL;
    const struct run_state *run = trial.sample->run;
    if (!last || run->run->is_table || last->sample->run->execution != run->execution)
        VEC_PUSH(bench->judge->arena, &bench->trials, trial);
    else if (trial.margin < last->margin)
        *last = trial;
}

static void gather_trials(struct bench *bench, const struct sample *first,
                          const struct sample *end)
{
    bool needs_number =
        bench->gate->min.unit || bench->gate->max.unit || bench->gate->has_spread;
    bench->trials.count = 0;
    for (const struct sample *sample = first; sample < end; sample++) {
        if (sample->use == USE_DROPPED)
            continue;
        struct trial trial = try_sample(bench, sample, estimate_of(bench, sample));
        if (sample->use == USE_STALE) {
            show_stale(bench, &trial, end - 1);
            continue;
        }
        if (sample->use != USE_COUNTS || !is_combined(bench))
            note_worst(bench, &trial, sample->use == USE_COUNTS, NULL);
        if (sample->use == USE_SHOWN)
            continue;
        if (needs_number && sample->kind != VALUE_NUMBER)
            outcome_hold_at(bench->judge, bench->tally, sample,
                            "%s is '%.60s', which is not a number",
                            bench->group->metric, sample->text);
        else if (needs_number && isnan(measured_of(bench->group, sample)))
            outcome_hold_at(
                bench->judge, bench->tally, sample,
                "its measured_uncertainty is '%.60s', and must be a quantity "
                "of at least 0 that converts to '%s'",
                labels_get(sample->view->all, "measured_uncertainty"),
                bench->group->unit->name);
        else if (sample->use == USE_UNSURE)
            hold_unsure(bench, &trial);
        else if (bench->bounds.unknown)
            hold_unbounded(bench, sample);
        else if (is_undecided(bench, &trial))
            outcome_hold_at(bench->judge, bench->tally, sample,
                            "the search shows neither that the floor is met nor that "
                            "it is missed: it must lie from `from` to `to`, and a run "
                            "at that rate must prove something");
        else
            add_trial(bench, trial);
    }
}

static size_t count_misses(const struct bench *bench)
{
    size_t misses = 0;
    VEC_EACH(trial, &bench->trials)
        misses += !trial->passes;
    return misses;
}

/* The last miss and the passing retests after it become one pass. */
static void apply_retests(struct bench *bench)
{
    size_t retests = (size_t)bench->gate->retests, count = bench->trials.count,
           after = 0;
    while (after < count && bench->trials.items[count - 1 - after].passes)
        after++;
    if (retests == 0 || after == count || after < retests ||
        count - retests < (size_t)bench->gate->repeat_count)
        return;
    struct trial *miss = &bench->trials.items[count - 1 - after];
    supersede(bench, miss->sample,
              arena_printf(bench->judge->arena, "replaced by %zu passing retest%s",
                           retests, text_plural(retests)));
    struct trial kept = miss[1];
    for (size_t i = 2; i <= retests; i++)
        kept = miss[i].margin < kept.margin ? miss[i] : kept;
    *miss = kept;
    memmove(miss + 1, miss + 1 + retests, (after - retests) * sizeof *miss);
    bench->trials.count -= retests;
}

/* With each run moved by its measured uncertainty: up for a `side` of 1, down for -1.
 */
static double combine_at(struct bench *bench, int side)
{
    bench->numbers.count = 0;
    VEC_EACH(trial, &bench->trials)
        VEC_PUSH(bench->judge->arena, &bench->numbers,
                 trial->sample->number +
                     side * estimate_of(bench, trial->sample).measured);
    return bench->rule == RULE_MEAN
               ? stats_mean(bench->numbers.items, bench->numbers.count)
               : stats_median(bench->numbers.items, bench->numbers.count);
}

static struct estimate combine(struct bench *bench)
{
    struct estimate together = {combine_at(bench, 0)};
    bool is_uncertain = false;
    VEC_EACH(trial, &bench->trials)
        is_uncertain |= trial->sample->view->uncertainty != NULL;
    if (is_uncertain && isfinite(bench->bounds.high))
        together.measured = combine_at(bench, 1) - together.value;
    if (is_uncertain && isfinite(bench->bounds.low))
        together.measured =
            fmax(together.measured, together.value - combine_at(bench, -1));
    return together;
}

/* With too few runs, a place fails only if no further run could save it. */
static bool rule_fails(struct bench *bench)
{
    const struct gate *gate = bench->gate;
    size_t count = bench->trials.count, misses = count_misses(bench),
           needed = (size_t)gate->repeat_count;
    if (bench->rule == RULE_EVERY)
        return misses > 0;
    if (bench->rule ==
        RULE_SOME) /* more runs than agreed must pass in the same share */
        return misses * needed > (needed - (size_t)gate->repeat_passes) *
                                     (count > needed ? count : needed);
    return count >= needed && !is_within(&bench->bounds, combine(bench));
}

static struct observation describe_failure(struct bench *bench)
{
    struct judge *judge = bench->judge;
    const struct trial *worst = bench->trials.items;
    VEC_EACH(trial, &bench->trials)
        worst = trial->margin < worst->margin ? trial : worst;
    struct observation failure = observe(judge, bench->group, worst->sample);
    size_t count = bench->trials.count;
    struct estimate estimate = estimate_of(bench, worst->sample);
    if (bench->rule == RULE_MEDIAN || bench->rule == RULE_MEAN) {
        estimate = combine(bench);
        failure.value = figure_of(judge, estimate.value, bench->group->unit, 7);
        failure.cause = arena_printf(judge->arena, "the %s of %zu run%s",
                                     bench->rule == RULE_MEAN ? "mean" : "median",
                                     count, text_plural(count));
    } else if (count > 1) {
        failure.cause = arena_printf(judge->arena, "%zu of %zu runs miss",
                                     count_misses(bench), count);
    }
    set_limit(bench, &bench->bounds, estimate.measured, &failure);
    VEC_EACH(trial, &bench->trials)
        if (count > 1 && trial->sample->kind == VALUE_NUMBER)
            VEC_PUSH(judge->arena, &failure.repeats, trial->sample->number);
    return failure;
}

static void mark_runs(const struct bench *bench, bool fails)
{
    if (bench->gate->purpose != GATE_JUDGES || !gate_tests_values(bench->gate) ||
        bench->gate->class != CLASS_PERFORMANCE)
        return;
    VEC_EACH(trial, &bench->trials) {
        struct run_state *run = trial->sample->run;
        run->has_met |= trial->passes;
        run->has_missed |= fails && !trial->passes;
        if (!trial->passes && bench->bounds.low > 0)
            run->share_of_floor = trial->sample->number / bench->bounds.low;
    }
}

static void mark_samples(const struct bench *bench, bool fails)
{
    struct sample *samples = bench->group->samples.items;
    const struct trial *worst = bench->trials.items;
    for (size_t i = 0; i < bench->trials.count; i++) {
        const struct trial *trial = &bench->trials.items[i];
        struct sample *sample = &samples[trial->sample - samples];
        sample->decided = true;
        sample->place_fails = fails;
        sample->lacks_repeats = bench->trials.count < (size_t)bench->gate->repeat_count;
        worst = trial->margin < worst->margin ? trial : worst;
    }
    samples[worst->sample - samples].is_worst = true;
}

static void judge_place(struct bench *bench)
{
    const struct sample *first = bench->trials.items[0].sample;
    size_t needed = (size_t)bench->gate->repeat_count;
    bool foreign = first->view->place->foreign;
    bench->tally->result->judged += foreign ? 0 : bench->trials.count;
    if (rule_fails(bench) && !metric_is_strict(bench->group->info))
        apply_retests(bench);
    bool fails = rule_fails(bench);
    mark_runs(bench, fails);
    mark_samples(bench, fails);
    struct observation failure =
        fails ? describe_failure(bench) : (struct observation){0};
    if (bench->gate->enough)
        quorum_count(bench->judge, bench->tally, bench->group, first,
                     fails ? &failure : NULL);
    else if (fails)
        outcome_fail(bench->judge, bench->tally, failure,
                     bench->gate->purpose == GATE_WRONG_DATA ? REJECTS : MAY_BE_WAIVED);
    if (is_combined(bench) && first->kind == VALUE_NUMBER) {
        struct sample together = *first;
        struct estimate estimate = combine(bench);
        together.number = estimate.value;
        struct trial trial = try_sample(bench, &together, estimate);
        trial.sample = first;
        note_worst(bench, &trial, true, &estimate);
    }
    if (bench->trials.count < needed && !foreign)
        outcome_hold_at(
            bench->judge, bench->tally, first,
            "the gate takes %zu runs at each place, and there %s %zu%s", needed,
            bench->trials.count == 1 ? "is" : "are", bench->trials.count,
            bench->tally->result->holds.count < KEPT_HOLDS
                ? outcome_group_name(bench->judge, bench->tally, bench->group)
                : "");
}

const char *values_try(struct judge *judge, struct tally *tally,
                       const struct group *group, const struct sample *sample,
                       struct observation *miss)
{
    struct bench bench = {judge, tally, tally->gate, group,
                          .bounds = bounds_for_group(judge, tally, group)};
    struct estimate estimate = estimate_of(&bench, sample);
    const char *doubt = screen_row_doubt(judge, group, sample);
    if (doubt || bench.bounds.unknown)
        return doubt ? doubt : bench.bounds.unknown;
    if (!try_sample(&bench, sample, estimate).passes)
        *miss = against_limit(&bench, sample, estimate.measured);
    return NULL;
}

void values_judge(struct judge *judge, struct tally *tally, const struct group *group)
{
    struct bench bench = {
        .judge = judge, .tally = tally, .gate = tally->gate, .group = group};
    bench.rule = metric_is_strict(group->info) ? RULE_EVERY : tally->gate->rule;
    bool wanted = false;
    VEC_EACH(sample, &group->samples)
        wanted |= sample->use != USE_DROPPED;
    if (!wanted)
        return;
    struct bounds of_group = bounds_for_group(judge, tally, group);
    size_t others = tally->hold_count - tally->gap_count;
    for (size_t from = 0, to; from < group->samples.count; from = to) {
        const struct sample *first = &group->samples.items[from];
        to = group_place_end(group, from);
        bench.bounds =
            bounds_for_place(judge, tally, group, &of_group, first->view->place);
        gather_trials(&bench, first, group->samples.items + to);
        if (bench.trials.count)
            judge_place(&bench);
    }
    if (gate_is_extra(tally->gate))
        tally->gap_count = tally->hold_count - others;
    if (bench.worst) {
        bench.bounds = bench.worst_bounds;
        struct sample shown = *bench.worst;
        bool is_together = !isnan(bench.worst_combined.value);
        struct estimate estimate =
            is_together ? bench.worst_combined : estimate_of(&bench, &shown);
        if (is_together)
            shown = (struct sample){estimate.value, NULL, shown.view, shown.run,
                                    shown.line};
        tally->result->worst = against_limit(&bench, &shown, estimate.measured);
        if (is_together)
            tally->result->worst.cause =
                gate_describe_repeats(judge->arena, tally->gate);
        tally->result->has_worst = true;
    }
}
