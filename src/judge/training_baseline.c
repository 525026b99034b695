/* SPDX-License-Identifier: Apache-2.0
 * Holds a job's manifest and loss against the baseline's jobs. */
#include <math.h>
#include <stdlib.h>

#include "judge/training_derive.h"

#define DEVIATION "train.loss_deviation"

enum { FEWEST_RUNS = 2, FEWEST_STEPS = 5, FIFTH = 5 };

static bool is_baseline(const struct training_job *job)
{
    return job->run->is_reference && !job->is_apart && training_is_plain(job);
}

static bool contradict(const struct training_job *a, const struct training_job *b,
                       const char *key)
{
    const char *own = labels_get(a->facts, key), *other = labels_get(b->facts, key);
    return own && other && own != other;
}

const char *training_mismatch(const struct training_job *job,
                              const struct training_job *baseline)
{
    if (baseline->run->status != RUN_OK)
        return "did not end well";
    if (baseline->run->content == job->run->content)
        return "is a copy of this job";
    return contradict(job, baseline, "tier")          ? "is of another tier"
           : contradict(job, baseline, "accelerator") ? "ran on another accelerator"
           : contradict(job, baseline, "batch")       ? "keeps another batch fixed"
                                                      : NULL;
}

static int64_t distance(const struct training_job *a, const struct training_job *b)
{
    return a->ranks && b->ranks   ? llabs(a->ranks - b->ranks)
           : a->nodes && b->nodes ? llabs(a->nodes - b->nodes)
                                  : INT32_MAX;
}

/* The whole baseline jobs that serve it, and are of its size or else the nearest. */
static training_list training_nearest_baselines(struct arena *arena,
                                                const training_list *jobs,
                                                const struct training_job *job)
{
    training_list nearest = {0};
    VEC_EACH(other, jobs) {
        if (!is_baseline(*other) || training_mismatch(job, *other))
            continue;
        int64_t gain =
            nearest.count ? distance(job, nearest.items[0]) - distance(job, *other) : 0;
        nearest.count = gain > 0 ? 0 : nearest.count;
        if (gain >= 0)
            VEC_PUSH(arena, &nearest, *other);
    }
    return nearest;
}

static void derive_manifest(struct judge *judge, struct training_job *job,
                            const training_list *baselines, const char *objection)
{
    training_list nearest = training_nearest_baselines(judge->arena, baselines, job);
    difference_list differences = {0};
    size_t compared = 0;
    VEC_EACH(other, &nearest) {
        compared += training_differences(judge->arena, job, *other, "train.manifest",
                                         &differences);
        VEC_PUSH(judge->arena, &job->inputs, *other);
    }
    if (compared)
        training_derive_differences(judge, job, "baseline", &differences);
    else
        training_derive_gap(
            judge, job, "train.manifest_differences",
            labels_with(judge->pool, labels_none(judge->pool), "against", "baseline"),
            nearest.count ? "the job and its baseline state no setting in common"
                          : arena_printf(judge->arena, "the baseline %s", objection));
}

/* A label may stand in for what a framework's log does not print. */
static const char *stated(const struct training_job *job, const char *name)
{
    const char *value = training_setting(job, name);
    return value ? value : labels_get(job->facts, name);
}

/* Why two jobs need not learn alike, or NULL. */
static const char *why_unlike(struct arena *arena, const struct training_job *job,
                              const struct training_job *baseline)
{
    static const struct {
        const char *name;
        bool is_needed;
    } settings[] = {{"seed", true}, {"dataset", true}, {"global_batch", true},
                    {"model"},      {"sequence"},      {"order"}};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const char *name = settings[i].name, *own = stated(job, name),
                   *other = stated(baseline, name);
        if (own && other && !text_equal(own, other))
            return arena_printf(arena, "has another %s", name);
        if (settings[i].is_needed && !(own && other))
            return arena_printf(arena, "or this job does not state its %s", name);
    }
    return NULL;
}

/* Keep the points whose step the baseline has too, and take its loss into them. */
static void widen_band(struct training_job *job, const struct training_job *baseline)
{
    size_t at = 0, kept = 0;
    EACH_FIGURE(record, baseline, "train.loss") {
        int64_t step = labels_integer(record->labels, "step", 0);
        while (at < job->band.count && job->band.items[at].step < step)
            at++;
        if (at == job->band.count || job->band.items[at].step != step)
            continue;
        struct band_point point = job->band.items[at++];
        point.low = fmin(point.low, record->number);
        point.high = fmax(point.high, record->number);
        job->band.items[kept++] = point;
    }
    job->band.count = kept;
}

/* How far the loss lies outside the band, in percent of its middle. */
static double training_band_excess(const struct band_point *point)
{
    double outside = fmax(point->low - point->loss, point->loss - point->high);
    return outside > 0 ? 100 * outside / fabs((point->low + point->high) / 2) : 0;
}

static const char *draw_band(struct judge *judge, struct training_job *job,
                             const training_list *runs)
{
    EACH_FIGURE(record, job, "train.loss")
        VEC_PUSH(judge->arena, &job->band,
                 (struct band_point){labels_integer(record->labels, "step", 0),
                                     record->number, NAN, NAN, record->line});
    VEC_EACH(run, runs)
        widen_band(job, *run);
    size_t early = job->band.count / FIFTH;
    if (job->band.count - early < FEWEST_STEPS)
        return "the job and its baselines have too few steps in common";
    job->band.items += early;
    job->band.count = job->band.capacity = job->band.count - early;
    VEC_EACH(point, &job->band)
        if (!isfinite(training_band_excess(point)))
            return "the baselines' loss is zero, so no share of it can be taken";
    return NULL;
}

static void derive_deviation(struct judge *judge, struct training_job *job,
                             const training_list *runs)
{
    const struct band_point *worst = job->band.items;
    VEC_EACH(point, &job->band)
        if (training_band_excess(point) > training_band_excess(worst))
            worst = point;
    VEC_EACH(run, runs)
        VEC_PUSH(judge->arena, &job->inputs, *run);
    const char *window =
        arena_printf(judge->arena, "steps %lld to %lld, against %zu baseline runs",
                     (long long)job->band.items->step,
                     (long long)VEC_LAST(&job->band)->step, runs->count);
    training_derive_number(
        judge, job, DEVIATION, training_band_excess(worst),
        labels_with(judge->pool, labels_none(judge->pool), "note", window),
        worst->line);
}

static void derive_loss(struct judge *judge, struct training_job *job,
                        const training_list *baselines)
{
    training_list runs = {0};
    const char *objection = NULL;
    VEC_EACH(other, baselines) {
        if (!training_record(*other, "train.loss", NULL, NULL))
            continue;
        const char *own = training_mismatch(job, *other);
        own = own ? own : why_unlike(judge->arena, job, *other);
        objection = own ? own : objection;
        if (!own)
            VEC_PUSH(judge->arena, &runs, *other);
    }
    const char *lack =
        runs.count >= FEWEST_RUNS
            ? draw_band(judge, job, &runs)
            : arena_printf(judge->arena, "a band takes %d baseline runs, and %s%s%s",
                           FEWEST_RUNS, runs.count ? "one serves" : "none serves",
                           objection ? ": a baseline " : "",
                           objection ? objection : "");
    if (!lack) {
        derive_deviation(judge, job, &runs);
        return;
    }
    job->band.count = 0;
    training_derive_gap(judge, job, DEVIATION, NULL, lack);
}

/* The baseline need not have every tier, so long as it has one of ours. */
static bool is_of_a_tier_in_use(const struct judge *judge,
                                const struct training_job *baseline)
{
    VEC_EACH(job, &judge->jobs)
        if (!(*job)->run->is_reference && !(*job)->is_apart && !(*job)->staled_by &&
            training_is_plain(*job) && !contradict(*job, baseline, "tier"))
            return true;
    return false;
}

void training_against_baseline(struct judge *judge, struct training_job *job)
{
    training_list baselines = {0};
    const char *objection = NULL;
    VEC_EACH(other, &judge->jobs) {
        if (!is_baseline(*other) ||
            (contradict(job, *other, "tier") && is_of_a_tier_in_use(judge, *other)))
            continue;
        VEC_PUSH(judge->arena, &baselines, *other);
        objection = objection ? objection : training_mismatch(job, *other);
    }
    if (baselines.count == 0)
        return;
    derive_manifest(judge, job, &baselines, objection);
    if (training_record(job, "train.loss", NULL, NULL))
        derive_loss(judge, job, &baselines);
}
