/* SPDX-License-Identifier: Apache-2.0
 * All that happened in a soak, on one time axis. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tools/soak/review.h"

void review_add_event(struct review *review, const char *metric,
                      const struct soak_node *node, const struct soak_part *part,
                      const struct incident *incident)
{
    VEC_PUSH(review->arena, &review->course.events,
             (struct course_event){
                 metric, fmax(incident->from_s, 0), fmax(incident->until_s, 0),
                 node ? node->name : NULL, part && part->port ? part->port->name : NULL,
                 incident->text, part && part->gpu ? part->gpu->index : -1,
                 incident->planned != NULL});
}

static void list_part(struct review *review, const struct soak_node *node,
                      const struct soak_part *part)
{
    static const struct {
        enum part_kind kind;
        int column;
        const char *metric, *noun;
    } counted[] = {
        {PART_GPU, G_UNCORRECTED, "soak.ecc_uncorrected", "uncorrectable ECC error"},
        {PART_GPU, G_CORRECTED, "soak.ecc_corrected", "correctable ECC error"},
        {PART_GPU, G_LINK_ERRORS, "soak.link_errors", "link error"},
        {PART_PORT, P_FLAPS, "soak.flaps", "flap"},
        {PART_PORT, P_BIT_ERRORS, "soak.link_errors", "bit error"},
        {PART_PORT, P_ERRORS, "soak.link_errors", "error"}};
    for (size_t i = 0; i < COUNT_OF(counted); i++) {
        if (counted[i].kind != part->kind)
            continue;
        VEC_EACH(kept, &part->incidents[counted[i].column]) {
            struct incident incident = *kept;
            incident.text = arena_printf(review->arena, "%.0f %s%s", kept->count,
                                         counted[i].noun, kept->count > 1 ? "s" : "");
            review_add_event(review, counted[i].metric, node, part, &incident);
        }
    }
    VEC_EACH(xid, &part->xids.counted)
        review_add_event(review, "soak.xid", node, part, xid);
}

static void list_node(struct review *review, const struct node_review *own)
{
    VEC_EACH(reboot, &own->reboots)
        review_add_event(review, "soak.reboots", own->node, NULL, reboot);
    VEC_EACH(outage, &own->outages)
        review_add_event(review, "soak.outages", own->node, NULL, outage);
    VEC_EACH(xid, &own->node->xids.counted)
        review_add_event(review, "soak.xid", own->node, NULL, xid);
    VEC_EACH(part, &own->node->parts)
        list_part(review, own->node, *part);
}

/* By the leg in which it began. */
static const char *cause_of_gap(const struct review *review, struct span gap)
{
    const struct soak_account *account = review->account;
    size_t at = account->legs.count - 1;
    while (at && account->legs.items[at]->fresh_s > gap.from_s)
        at--;
    const struct leg_outcome *outcome = &review->outcomes.items[at];
    if (account->legs.items[at]->progress_s >= gap.until_s && !outcome->unfit)
        return "the load stalled";
    return text_equal(outcome->ending, "cut") ? "the controller was lost"
                                              : "the load did not run";
}

static int compare_events(const void *first, const void *second)
{
    const struct course_event *a = first, *b = second;
    int order = (a->from_s > b->from_s) - (a->from_s < b->from_s);
    order = order ? order : strcmp(a->node ? a->node : "", b->node ? b->node : "");
    order = order ? order : strcmp(a->metric, b->metric);
    order = order ? order : strcmp(a->port ? a->port : "", b->port ? b->port : "");
    return order ? order : a->gpu - b->gpu;
}

void review_list_events(struct review *review)
{
    span_list idle = spans_without(review->arena, &review->whole, &review->loaded);
    VEC_EACH(gap, &idle)
        review_add_event(review, "soak.gap", NULL, NULL,
                         &(struct incident){gap->from_s, gap->until_s,
                                            .text = cause_of_gap(review, *gap)});
    VEC_EACH(failure, &review->failures)
        review_add_event(review, "soak.failed_iterations", failure->node, NULL,
                         &failure->incident);
    VEC_EACH(wrong, &review->wrong)
        review_add_event(review, "soak.wrong", wrong->node, NULL, &wrong->incident);
    VEC_EACH(own, &review->nodes)
        list_node(review, own);
    if (review->course.events.count)
        qsort(review->course.events.items, review->course.events.count,
              sizeof(struct course_event), compare_events);
}
