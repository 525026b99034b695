/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/soak/review.h"

#include <math.h>

enum { GAPS_LISTED = 4 };

static void review_legs(struct review *review, bool is_live)
{
    const struct soak_account *account = review->account;
    bool last_failed = false;
    for (size_t i = 0; i < account->legs.count; i++) {
        const struct soak_leg *leg = account->legs.items[i];
        /* It takes the load's reader to find that, which is too slow for a glance. */
        struct leg_outcome outcome = leg->is_closed ? leg->outcome
                                     : is_live ? (struct leg_outcome){.ending = "cut"}
                                               : leg_outcome(review->arena, account);
        size_t end = i + 1 < account->legs.count
                         ? account->legs.items[i + 1]->first_span
                         : account->loaded.count;
        for (size_t at = leg->first_span; at < end && !outcome.unfit; at++)
            spans_add(review->arena, &review->loaded, account->loaded.items[at],
                      SIZE_MAX);
        VEC_PUSH(review->arena, &review->outcomes, outcome);
        last_failed = outcome.failure.count > 0;
    }
    const struct soak_leg *last = account_leg(account);
    double until_s = account->now_s;
    if ((last->has_finished || (is_live && !last->is_closed)) &&
        last->until_s - last->progress_s <= account->wait_s &&
        (is_live || !last_failed))
        until_s = fmax(last->progress_s, last->fresh_s);
    if (account->loaded.count)
        spans_add(review->arena, &review->whole,
                  (struct span){account->loaded.items[0].from_s, until_s}, SIZE_MAX);
}

/* `is_awaited` leaves the samples that are not yet due out of the holes. */
static span_list watched_spans(struct arena *arena, const struct review *review,
                               const struct soak_node *node, bool is_awaited)
{
    const struct soak_leg *leg = account_leg(review->account);
    span_list watched = spans_without(arena, &review->loaded, &node->holes), tail = {0};
    if (!leg->is_closed)
        spans_add(arena, &tail,
                  (struct span){node_shown_until(review->account, node, is_awaited),
                                INFINITY},
                  SIZE_MAX);
    return spans_without(arena, &watched, &tail);
}

static void review_time(struct review *review, struct node_review *own, bool is_live)
{
    struct arena scratch = {0};
    const struct soak_node *node = own->node;
    span_list watched = watched_spans(&scratch, review, node, false),
              awaited = watched_spans(&scratch, review, node, is_live),
              gaps = spans_without(&scratch, &review->whole, &awaited),
              alone = spans_without(&scratch, &review->loaded, &awaited);
    /* In whole microseconds, as the clock is. */
    own->watched_s = round(spans_length(&watched, node->whole_s) * 1e6) / 1e6;
    own->gap_s = round(spans_length(&gaps, 0) * 1e6) / 1e6;
    VEC_EACH(gap, &gaps)
        if (gap->until_s - gap->from_s >
            own->longest_gap.until_s - own->longest_gap.from_s)
            own->longest_gap = *gap;
    size_t listed = 0;
    VEC_EACH(gap, &alone)
        if (gap->until_s - gap->from_s >= review->account->interval_s &&
            listed++ < GAPS_LISTED)
            review_add_event(review, "soak.gap", node, NULL,
                             &(struct incident){gap->from_s, gap->until_s,
                                                .text = "its samples did not come"});
    arena_release(&scratch);
}

static void review_absences(struct review *review, struct node_review *own)
{
    const struct soak_account *account = review->account;
    VEC_EACH(absence, &own->node->absences) {
        bool was_alone = absence->leg && !leg_lost_all(absence->leg);
        if (!absence->is_reboot && !was_alone)
            continue;
        struct incident incident = {
            absence->from_s,
            isnan(absence->back_s) ? account->now_s : absence->back_s,
            1,
            absence->line,
            absence->is_reboot       ? "it rebooted"
            : isnan(absence->back_s) ? "it stopped answering, and has not come back"
                                     : "it stopped answering, and came back",
            account_planned(account, own->node->name, absence->from_s,
                            was_alone ? absence->lost_s : absence->back_s)};
        VEC_PUSH(review->arena, absence->is_reboot ? &own->reboots : &own->outages,
                 incident);
        VEC_PUSH(review->arena, &review->absences,
                 (struct blamed_incident){incident, own->node});
    }
}

static bool overlap(const struct incident *a, const struct incident *b)
{
    return a->from_s < b->until_s && a->until_s >= b->from_s;
}

static const struct soak_node *node_named(const struct review *review, const char *name)
{
    return name ? map_get(&review->account->nodes_by_name, name) : NULL;
}

/* A node that shuts down in good order ends the load before it is lost. A fault that
 * was planned for after `due_s` came when the load had already stalled. */
static void add_failure(struct review *review, struct incident failure,
                        const char *part, double due_s)
{
    const struct soak_node *node = node_named(review, part);
    VEC_EACH(absence, &review->absences)
        if (absence->node == node && overlap(&failure, &absence->incident))
            return;
    failure.planned = account_planned(review->account, node ? node->name : NULL,
                                      failure.from_s, fmin(failure.until_s, due_s));
    if (part && !node)
        failure.text = arena_printf(review->arena, "%s (%s)", failure.text, part);
    if (failure.count > 0)
        VEC_PUSH(review->arena, &review->failures,
                 (struct blamed_incident){failure, node});
}

static void review_load(struct review *review, const struct soak_leg *leg,
                        const struct leg_outcome *outcome)
{
    const struct soak_node *source = node_named(review, outcome->wrong_part);
    if (outcome->relaunches > 0)
        add_failure(review,
                    (struct incident){leg->relaunched_s, leg->relaunched_s,
                                      outcome->relaunches, leg->line,
                                      "the job failed, and was launched again"},
                    NULL, NAN);
    if (outcome->failure.count > 0)
        add_failure(review, outcome->failure, outcome->failed_part, leg->next_s);
    VEC_EACH(kept, &leg->wrong) {
        struct incident wrong = *kept;
        wrong.text = wrong.text ? wrong.text : outcome->wrong_text;
        VEC_PUSH(review->arena, &review->wrong,
                 (struct blamed_incident){wrong, source});
    }
    if (outcome->wrong > 0 && !leg->wrong.count)
        VEC_PUSH(review->arena, &review->wrong,
                 (struct blamed_incident){{leg->from_s, leg->until_s, outcome->wrong,
                                           outcome->wrong_line, outcome->wrong_text},
                                          source});
}

/* What was sent to an absent node is discarded anywhere. Its absence takes no other
 * link down, unless there are only two nodes, which may share a cable. */
incident_list review_own(const struct review *review, const struct soak_node *node,
                         const struct soak_part *part, int column)
{
    incident_list own = {0};
    VEC_EACH(incident, &part->incidents[column]) {
        bool is_explained = false;
        VEC_EACH(absence, &review->absences)
            is_explained |= part->port && absence->node != node && !incident->is_many &&
                            overlap(incident, &absence->incident) &&
                            (column == P_ERRORS || review->nodes.count == 2);
        if (!is_explained)
            VEC_PUSH(review->arena, &own, *incident);
    }
    return own;
}

static void add_course_node(struct review *review, const struct soak_node *node)
{
    struct course_node own = {node->name};
    for (int i = 0; i < NODE_SERIES; i++)
        own.series[i] = node->series[i];
    VEC_EACH(part, &node->parts) {
        if ((*part)->gpu)
            VEC_PUSH(review->arena, &own.gpus, (*part)->gpu);
        else if (is_watched_port(*part))
            VEC_PUSH(review->arena, &own.ports, (*part)->port);
    }
    VEC_PUSH(review->arena, &review->course.nodes, own);
}

struct review review_account(struct arena *arena, const struct soak_account *account,
                             bool is_live)
{
    struct review review = {arena, account, .course = account->course};
    review_legs(&review, is_live);
    VEC_EACH(node, &account->nodes) {
        struct node_review own = {*node};
        review_time(&review, &own, is_live);
        review_absences(&review, &own);
        add_course_node(&review, *node);
        VEC_PUSH(arena, &review.nodes, own);
    }
    for (size_t i = 0; i < account->legs.count; i++)
        review_load(&review, account->legs.items[i], &review.outcomes.items[i]);
    review_list_events(&review);
    return review;
}
