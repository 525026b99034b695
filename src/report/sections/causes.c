/* SPDX-License-Identifier: Apache-2.0 */
/* The causes that are no failure: what is untested or waived. And their order. */

#include "report/sections/causes.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/text.h"

static struct cause *cause_add(struct draft *d, cause_list *causes, enum mark mark)
{
    struct cause *cause = ARENA_NEW(d->arena, struct cause);
    *cause = (struct cause){.mark = mark, .order = causes->count};
    VEC_PUSH(d->arena, causes, cause);
    return cause;
}

void cause_add_gate(struct draft *d, struct cause *cause,
                    const struct gate_result *result)
{
    for (size_t i = cause->gates.count; i-- > 0;)
        if (cause->gates.items[i] == result)
            return;
    VEC_PUSH(d->arena, &cause->gates, result);
    cause->effect = result->effect > cause->effect ? result->effect : cause->effect;
    cause->is_grave |=
        result->state == STATE_FAIL && !class_is_waivable(result->gate->class);
    if (!cause->owner)
        cause->owner = draft_owner(d, result);
}

/* Whether each P1 only tells of a run that broke with such a node in it. */
static bool broke_on_left_out(struct draft *d)
{
    VEC_EACH(finding, &d->verdict->findings) {
        string_list hosts = {0};
        struct error ignored;
        bool has_one = false;
        if (finding->severity != SEVERITY_P1)
            continue;
        if (!finding->part || !text_starts(finding->text, "no gate covers a run") ||
            hostlist_expand(d->arena, finding->part, &hosts, &ignored) < 0)
            return false;
        VEC_EACH(host, &hosts)
            has_one |= campaign_left_out(d->campaign, *host) != NULL;
        if (!has_one)
            return false;
    }
    return true;
}

static bool has_a_card(struct draft *d, const struct finding *finding)
{
    VEC_EACH(result, &d->verdict->gates)
        VEC_EACH(failure, &(*result)->failures)
            if (failure->likely && !failure->waiver && failure->line == finding->line &&
                text_equal(failure->file, finding->file))
                return true;
    return false;
}

/* Whether the gate only tells again what broke a training job. */
static bool repeats_cards(struct draft *d, const struct gate_result *result)
{
    if (!text_equal(result->gate->id, "findings:open"))
        return false;
    VEC_EACH(finding, &d->verdict->findings)
        if (finding->severity == SEVERITY_P1 && !has_a_card(d, finding))
            return false;
    return true;
}

/* Those nodes have causes of their own, and with them back the gap would close. */
static bool follows_from_left_out(struct draft *d, const struct gate_result *result)
{
    if (text_equal(result->gate->id, "findings:open"))
        return broke_on_left_out(d);
    bool is_too_narrow = result->holds.count > 0;
    VEC_EACH(hold, &result->holds)
        is_too_narrow &= text_starts((*hold)->reason, "no result has ranks=all");
    return is_too_narrow || text_equal(result->gate->id, "coverage:left-out") ||
           untested_lacks_only_left_out(&d->writer, result);
}

static void add_gap(struct draft *d, struct cause *cause,
                    const struct gate_result *result)
{
    cause_add_gate(d, cause, result);
    VEC_EACH(entry, &result->holds) {
        const struct hold *hold = *entry;
        if (untested_are_left_out(&d->writer, &hold->nodes))
            continue;
        if (cause->wrong.count < KEPT_HOLDS)
            draft_add_once(d, &cause->wrong,
                           text_starts(hold->reason, "the evidence has no ")
                               ? "the evidence has no such result"
                               : draft_hold(d, hold));
        if (!cause->file) {
            cause->file = hold->file;
            cause->line = hold->line;
        }
    }
    VEC_EACH(node, &result->missing_nodes)
        if (!campaign_left_out(d->campaign, *node))
            VEC_PUSH(d->arena, &cause->nodes, *node);
    draft_add_once(d, &cause->next, draft_portable(d, result->next));
}

static const char *gap_title(struct draft *d, const struct cause *cause)
{
    const struct gate_result *first = cause->gates.items[0];
    const struct gate *gate = first->gate;
    int stage = draft_stage(first);
    if (text_equal(gate->id, "evidence:intact"))
        return "The evidence is incomplete, or not as it was recorded";
    if (text_equal(gate->id, "findings:open"))
        return "A finding of severity P1 is open";
    if (!gate->metric)
        return SAY(d, "Nothing shows yet: %s",
                   gate->statement ? gate->statement : gate->id);
    if (cause->gates.count == 1 || stage < 0)
        return SAY(d, "Gate %s is not fully tested", gate->id);
    return SAY(d, "%zu gates of stage %s are not fully tested", cause->gates.count,
               stage_names[stage]);
}

static void finish_gap(struct draft *d, struct cause *cause)
{
    list_sort_unique(&cause->nodes);
    cause->title = gap_title(d, cause);
    /* Every other gap may follow from it. */
    cause->is_grave = text_equal(cause->gates.items[0]->gate->id, "evidence:intact");
    cause->place = cause->nodes.count ? SAY(d, "results are missing for %s",
                                            draft_hosts(d, &cause->nodes))
                                      : "the campaign as a whole";
    if (!cause->wrong.count)
        draft_add_once(d, &cause->wrong, "some of the cluster has no result");
    if (cause->next.count)
        return;
    draft_add_once(d, &cause->next,
                   text_equal(cause->gates.items[0]->gate->id, "findings:open")
                       ? SAY(d, "Resolve it, then: shakedown note %s --close ID REASON",
                             d->model->folder)
                       : "Supply what is missing, and judge the folder again");
}

static void find_gaps(struct draft *d, cause_list *causes)
{
    struct cause *by_stage[STAGE_COUNT] = {0};
    size_t first = causes->count;
    bool any_left_out = draft_left_out(d).count;
    VEC_EACH(entry, &d->verdict->gates) {
        const struct gate_result *result = *entry;
        int stage = result->gate->metric ? draft_stage(result) : -1;
        if (result->state != STATE_NOT_TESTED || result->effect < DECISION_HOLD ||
            repeats_cards(d, result) ||
            (any_left_out && follows_from_left_out(d, result)))
            continue;
        struct cause *cause = stage >= 0 && by_stage[stage]
                                  ? by_stage[stage]
                                  : cause_add(d, causes, MARK_UNTESTED);
        if (stage >= 0)
            by_stage[stage] = cause;
        add_gap(d, cause, result);
    }
    for (size_t i = first; i < causes->count; i++)
        finish_gap(d, causes->items[i]);
}

static void add_waived(struct draft *d, struct cause *cause,
                       const struct gate_result *result)
{
    cause_add_gate(d, cause, result);
    cause->title = SAY(d,
                       result->waivers.count
                           ? "Gate %s is missed, under a waiver"
                           : "Gate %s rests on a statement, not on a measurement",
                       result->gate->id);
    VEC_EACH(entry, &result->waivers) {
        const struct waiver *waiver = *entry;
        cause->owner = waiver->owner;
        list_append(d->arena, &cause->nodes, &waiver->nodes);
        draft_add_once(d, &cause->wrong, waiver->impact);
        draft_add_once(d, &cause->next,
                       SAY(d, "%s; retest by %s (the waiver ends on %s)",
                           waiver->remedy, date_format(waiver->retest).text,
                           date_format(waiver->expires).text));
    }
    cause->place = cause->nodes.count ? draft_hosts(d, &cause->nodes)
                                      : "wherever the gate applies";
    cause->note = result->attestation;
    if (result->attestation)
        draft_add_once(d, &cause->wrong, writer_note(&d->writer, result->attestation));
    if (!result->waivers.count)
        draft_add_once(d, &cause->next, "Measure it, to make the accept unconditional");
    if (result->failures.count || result->has_worst) {
        const struct observation *seen =
            result->failures.count ? result->failures.items : &result->worst;
        cause->file = seen->file;
        cause->line = seen->line;
    }
}

static void add_nothing_met(struct draft *d, cause_list *causes)
{
    struct cause *cause = cause_add(d, causes, MARK_UNTESTED);
    cause->effect = DECISION_HOLD;
    cause->title = "No gate has been met";
    cause->place = "the campaign as a whole";
    cause->owner = "not named";
    draft_add_once(d, &cause->wrong, "what was not tested accepts nothing");
    draft_add_once(d, &cause->next, "Run the contract's stages, or import their logs");
}

static int rank_of(const struct cause *cause)
{
    /* A fault that is known comes before the gaps that it may have left. */
    return (int)cause->effect * 4 + cause->is_grave * 2 + (cause->mark >= MARK_WARNING);
}

static int by_gravity(const void *first, const void *second)
{
    const struct cause *a = *(struct cause *const *)first,
                       *b = *(struct cause *const *)second;
    if (rank_of(a) != rank_of(b))
        return rank_of(b) - rank_of(a);
    return (a->order > b->order) - (a->order < b->order);
}

cause_list causes_find(struct draft *d)
{
    cause_list causes = {0};
    if (d->verdict->decision == DECISION_ACCEPT)
        return causes;
    causes_of_failures(d, &causes);
    find_gaps(d, &causes);
    VEC_EACH(result, &d->verdict->gates)
        if ((*result)->effect == DECISION_CONDITIONAL)
            add_waived(d, cause_add(d, &causes, MARK_WAIVED), *result);
    if (!causes.count)
        add_nothing_met(d, &causes);
    qsort((void *)causes.items, causes.count, sizeof(struct cause *), by_gravity);
    return causes;
}
