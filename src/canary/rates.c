/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps each reading of a rate, and blames a part only if most are slow. */

#include <math.h>

#include "base/stats.h"
#include "base/text.h"
#include "canary/look.h"

#define HOST_COPIES "copy.bandwidth"

/* Our own choice. A smaller loss is worth a look, and not a drained node. */
#define MILD_LOSS 0.10
/* A larger one is a fault, however noisy the baseline is. */
#define GROSS_LOSS 0.25
/* Host copies share the host's memory and buses, also with other virtual machines. A
 * link at half its speed or width still loses more than this. */
#define SHARED_PATH_LOSS 0.40

bool rate_is_slow(const struct rate *rate)
{
    return 2 * rate->misses > rate->readings.count;
}

double rate_median(const struct rate *rate)
{
    struct arena arena = {0};
    size_t count = rate->readings.count;
    double median = stats_median(
        arena_copy(&arena, rate->readings.items, count * sizeof(double)), count);
    arena_release(&arena);
    return median;
}

static struct rate *rate_of(struct look *look, const struct trait *trait)
{
    struct pool *pool = &look->canary->pool;
    const struct labels *labels = labels_none(pool);
    VEC_EACH(label, labels_merge(&look->now.pool, trait->part, trait->conditions))
        labels = labels_with(pool, labels, label->key, label->value);
    VEC_EACH(rate, &look->subject->rates)
        if ((*rate)->labels == labels && (*rate)->metric == look->check->rate)
            return *rate;
    struct rate *rate = ARENA_NEW(&pool->arena, struct rate);
    *rate = (struct rate){look->check->name, look->check->rate, labels, NAN};
    VEC_PUSH(&pool->arena, &look->subject->rates, rate);
    return rate;
}

static bool is_slower(const struct look *look, const struct trait *trait)
{
    VEC_EACH(shift, &look->comparison.shifts)
        if (shift->kind == SHIFT_FIGURE && shift->after == trait && shift->is_worse)
            return true;
    return false;
}

/* As the comparison pairs them: with every label the same. */
static double baseline_of(const struct look *look, const struct rate *rate)
{
    VEC_EACH(node, &look->before.nodes)
        VEC_EACH(known, &(*node)->traits)
            if (text_equal(known->metric, rate->metric) &&
                known->part->count + known->conditions->count == rate->labels->count &&
                labels_among(known->part, rate->labels) &&
                labels_among(known->conditions, rate->labels))
                return known->value;
    return NAN;
}

/* Right data and no rate would otherwise pass at any speed. `gpu` is NULL for a group.
 */
static void tell_missing_rate(struct look *look, const char *gpu)
{
    const char *metric = look->check->rate;
    const struct record *wrong = look_record(look, look->check->wrong, gpu);
    bool is_missing = !look_record(look, metric, gpu);
    VEC_EACH(record, &look->records)
        is_missing |= text_equal(record->metric, metric) &&
                      text_equal(labels_get(record->labels, "gpu"), gpu) &&
                      !(record->kind == VALUE_NUMBER && isfinite(record->number));
    if (is_missing && wrong && wrong->kind == VALUE_NUMBER)
        REMARK(look, CANARY_UNTESTED, "%s%s%s%s was not measured", gpu ? "gpu=" : "",
               gpu ? gpu : "", gpu ? ": " : "", metric);
}

static void tell_uncompared(struct look *look, const struct trait *trait)
{
    const struct node_print *known = look->subject->known;
    if (look->subject->is_group && known->traits.count)
        REMARK(look, CANARY_UNTESTED,
               "the baseline has %s under other conditions (%s, and not %s)",
               trait->metric,
               labels_describe(look->arena, known->traits.items->conditions),
               labels_describe(look->arena, trait->conditions));
    else if (known)
        REMARK(look, look->subject->is_group ? CANARY_HEALTHY : CANARY_UNTESTED,
               "the baseline has no %s to compare with", trait->metric);
}

void rates_take(struct look *look)
{
    const char *metric = look->check->rate;
    if (!metric || canary_ignores(look->canary, metric))
        return;
    if (look->subject->is_group)
        tell_missing_rate(look, NULL);
    VEC_EACH(gpu, &look->subject->gpus)
        tell_missing_rate(look, gpu->index);
    VEC_EACH(trait, &look->now.nodes.items[0]->traits) {
        if (!text_equal(trait->metric, metric) ||
            text_equal(labels_get(trait->conditions, "buffers"), "in-place"))
            continue;
        struct rate *rate = rate_of(look, trait);
        bool is_clear = is_slower(look, trait);
        VEC_PUSH(&look->canary->pool.arena, &rate->readings, trait->value);
        rate->baseline = baseline_of(look, rate);
        rate->clear_misses += is_clear;
        rate->misses += is_clear || trait->value < rate->baseline * (1 - MILD_LOSS);
        if (isnan(rate->baseline))
            tell_uncompared(look, trait);
    }
}

bool rates_need_retest(const struct subject *subject, const struct check *check)
{
    VEC_EACH(rate, &subject->rates)
        if ((*rate)->metric == check->rate && (*rate)->misses)
            return true;
    return false;
}

static void strike_off(string_list *list, const char *entry)
{
    size_t kept = 0;
    VEC_EACH(each, list)
        if (!text_equal(*each, entry))
            list->items[kept++] = *each;
    list->count = kept;
}

static const char *describe(struct arena *arena, const struct rate *rate)
{
    const char *unit = metric_find(rate->metric)->unit;
    string_list readings = {0};
    VEC_EACH(reading, &rate->readings)
        VEC_PUSH(arena, &readings,
                 arena_strdup(arena, number_format(*reading, 4).text));
    return arena_printf(arena, "%s: %s was %s %s, and is %s %s",
                        labels_describe(arena, rate->labels), rate->metric,
                        number_format(rate->baseline, 4).text, unit,
                        text_join(arena, &readings, ", "), unit);
}

struct remark rate_weigh_loss(const struct rate *rate)
{
    double loss = 1 - rate_median(rate) / rate->baseline;
    if (loss <= MILD_LOSS)
        return (struct remark){CANARY_CHANGED, .text = "a little slower, beyond noise"};
    if (loss <= SHARED_PATH_LOSS && text_equal(rate->metric, HOST_COPIES))
        return (struct remark){
            CANARY_CHANGED, .text = "slower, which other work on the host can cause"};
    if (2 * rate->clear_misses > rate->readings.count)
        return (struct remark){CANARY_FAULT, .text = "slower beyond noise"};
    if (loss <= GROSS_LOSS)
        return (struct remark){CANARY_CHANGED,
                               .text = "slower, though within the baseline's noise"};
    return (struct remark){CANARY_FAULT, .text = "much slower"};
}

/* Of a rate that was slow at least once. */
static struct remark outcome_of(struct canary *canary, const struct subject *subject,
                                const struct rate *rate)
{
    if (rate->readings.count <= (size_t)canary->request.retests)
        return (struct remark){CANARY_UNTESTED,
                               .text = "slow, and its retests did not all run"};
    if (!rate_is_slow(rate))
        return (struct remark){CANARY_HEALTHY,
                               .text = "slow at times, but not in most readings"};
    if (subject->is_shared && text_equal(rate->metric, HOST_COPIES))
        return (struct remark){CANARY_UNTESTED,
                               .text = "slow, but another job may share its path"};
    return rate_weigh_loss(rate);
}

void rates_settle(struct canary *canary, struct subject *subject,
                  const struct check *check)
{
    VEC_EACH(each, &subject->rates) {
        const struct rate *rate = *each;
        if (rate->metric != check->rate || !rate->misses)
            continue;
        struct remark outcome = outcome_of(canary, subject, rate);
        subject_remark(canary, subject, outcome.state, check->name, "%s; %s",
                       describe(&canary->pool.arena, rate), outcome.text);
    }
    VEC_EACH(remark, &subject->remarks)
        if (remark->state != CANARY_HEALTHY && remark->check == check->name)
            strike_off(&subject->passed, check->name);
}
