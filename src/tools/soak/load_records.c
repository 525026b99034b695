/* SPDX-License-Identifier: Apache-2.0
 * The records of the load as a whole. */
#include <math.h>

#include "base/text.h"
#include "tools/soak/records.h"

static const struct labels *facts_of(struct reading *reading,
                                     const struct leg_outcome *outcome)
{
    const struct labels *facts = labels_none(reading->pool);
    VEC_EACH(label, &outcome->facts)
        facts = reading_label(reading, facts, label->key, label->value);
    return facts;
}

/* The soak shows no more than its weakest leg: the fewest hosts, any use of sockets,
 * any override, and else only what all legs agree on. */
static const struct labels *weaker(struct reading *reading, const struct labels *a,
                                   const struct labels *b)
{
    static const char *const of_size[] = {"hosts", "nodes", "ranks", "gpus", NULL};
    bool is_b_smaller = labels_integer(b, "nodes", 0) < labels_integer(a, "nodes", 0);
    const struct labels *kept = is_b_smaller ? b : a, *other = is_b_smaller ? a : b,
                        *facts = kept;
    VEC_EACH(label, kept)
        if (text_index(label->key, of_size) < 0 &&
            !text_equal(label->value, labels_get(other, label->key)))
            facts = labels_with(reading->pool, facts, label->key, NULL);
    if (text_equal(labels_get(a, "transport"), "socket") ||
        text_equal(labels_get(b, "transport"), "socket"))
        facts = reading_label(reading, facts, "transport", "socket");
    facts =
        reading_label(reading, facts, "nccl_settings", labels_get(a, "nccl_settings"));
    return reading_label(reading, facts, "nccl_settings",
                         labels_get(b, "nccl_settings"));
}

void load_add_facts(const struct emitter *e)
{
    const struct soak_account *account = e->review->account;
    const struct labels *facts = NULL;
    for (size_t i = 0; i < account->legs.count; i++) {
        if (!account->legs.items[i]->passes)
            continue;
        const struct labels *own = facts_of(e->reading, &e->review->outcomes.items[i]);
        facts = facts ? weaker(e->reading, facts, own) : own;
    }
    if (facts)
        e->run->facts = labels_merge(e->reading->pool, facts, e->run->facts);
    reading_fact_integer(e->reading, e->run, "size",
                         account->size ? account->size : -1);
}

static void emit_goodput(const struct emitter *e)
{
    const struct soak_account *account = e->review->account;
    double useful_s = 0;
    for (size_t i = 0; i < account->legs.count; i++) {
        const struct soak_leg *leg = account->legs.items[i];
        const struct leg_outcome *outcome = &e->review->outcomes.items[i];
        double fresh_s = fmax(0, leg->until_s - leg->fresh_s);
        if (!outcome->unfit)
            useful_s += outcome->useful_s > fresh_s ? fresh_s : outcome->useful_s;
    }
    if (isnan(useful_s) || !e->review->loaded.count)
        reading_unavailable(e->reading, e->run, "soak.goodput",
                            "a leg has no ledger: it had no steps, or too many to keep",
                            NULL, e->run->line);
    else
        emitter_figure(e, "soak.goodput", 100 * useful_s / account->now_s, NULL,
                       &(struct incident){0, account->now_s});
}

void emit_rates(const struct emitter *e)
{
    const struct soak_account *account = e->review->account;
    const struct rate_sums *sums = &account->rates;
    const char *metric = account->is_training ? "soak.throughput" : "soak.busbw",
               *doubt = sums->count < 2 || !e->review->loaded.count
                            ? "the load did too little after its warm-up"
                            : NULL;
    struct incident about = {0, account->now_s, .line = account->rate_line};
    if (doubt || account->lacks_tokens)
        reading_unavailable(e->reading, e->run, metric,
                            doubt ? doubt : "the job does not count its tokens", NULL,
                            e->run->line);
    else
        emitter_figure(e, metric,
                       account->is_training ? sums->work / sums->seconds : sums->mean,
                       NULL, &about);
    /* A checkpoint that drains slows the steps of a healthy job too. */
    if (2 * account->calm_rates.count > sums->count)
        sums = &account->calm_rates;
    if (doubt)
        reading_unavailable(e->reading, e->run, "soak.deviation", doubt, NULL,
                            e->run->line);
    else
        emitter_figure(e, "soak.deviation",
                       100 * sqrt(sums->squares / (sums->count - 1)) / sums->mean, NULL,
                       &about);
    if (!account->is_training)
        return;
    emitter_figure(e, "soak.checkpoints", account->commits, NULL, &about);
    emit_goodput(e);
}

/* Each node that is to blame has its own count. The soak's has no place, so that it
 * blames none, and is left out where it would only repeat one node's. */
static void emit_blamed(const struct emitter *e, const char *metric,
                        const blamed_list *list, const char *doubt, unsigned line)
{
    struct arena *arena = e->review->arena;
    incident_list all = {0};
    double most = 0;
    VEC_EACH(blamed, list)
        VEC_PUSH(arena, &all, blamed->incident);
    VEC_EACH(review, &e->review->nodes) {
        incident_list own = {0};
        VEC_EACH(blamed, list)
            if (blamed->node == review->node && !blamed->incident.planned)
                VEC_PUSH(arena, &own, blamed->incident);
        most = fmax(most, incidents_sum(&own).count);
        if (own.count)
            emitter_count(e, metric, &own, emitter_place(e, review->node, NULL), NULL,
                          line);
    }
    if (most == 0 || incidents_sum(&all).count > most)
        emitter_count(e, metric, &all, NULL, doubt, line);
}

void emit_setbacks(const struct emitter *e)
{
    const struct review *review = e->review;
    const struct soak_account *account = review->account;
    const char *idle = review->loaded.count ? NULL : "the load never ran as it should";
    emit_blamed(e, "soak.failed_iterations", &review->failures, idle,
                account->rate_line);
    emit_blamed(e, "soak.wrong", &review->wrong,
                account->unproven      ? account->unproven
                : idle                 ? idle
                : account->has_checked ? NULL
                                       : "the job printed no loss",
                account->unproven ? account->unproven_line : account->rate_line);
}
