/* SPDX-License-Identifier: Apache-2.0
 * A step is put to each gate as if it were a replay, and leaves no mark on it. */
#include "judge/inference_search.h"

#include <math.h>

#include "base/text.h"
#include "judge/inference_runs.h"

/* What became of the requests, and how soon. */
static const char *const service_metrics[] = {
    "inference.completion", "inference.completed",
    "inference.rejected",   "inference.failed",
    "inference.timed_out",  "inference.ttft",
    "inference.itl",        "inference.tpot",
    "inference.latency",    NULL};

/* A miss outranks a doubt, and the first of each is kept. */
static void worsen(struct search_step *step, enum search_outcome outcome,
                   const char *reason)
{
    if (step->outcome == SEARCH_MISSED || step->outcome == outcome)
        return;
    step->outcome = outcome;
    step->reason = reason;
}

static void doubt(struct judge *judge, struct search_step *step,
                  const struct gate *gate, const char *reason)
{
    if (!gate->optional)
        worsen(step, SEARCH_UNPROVEN,
               arena_printf(judge->arena, "gate %s: %s", gate->id, reason));
}

static void try_record(struct judge *judge, struct tally *tally,
                       const struct sample *sample, const struct record *record,
                       struct search_step *step)
{
    struct group group = {record->metric, metric_find(record->metric),
                          sample->view->conditions, record->unit};
    struct observation miss = {0};
    const char *unknown = record->kind == VALUE_NUMBER
                              ? values_try(judge, tally, &group, sample, &miss)
                              : record->text;
    if (unknown)
        doubt(judge, step, tally->gate, unknown);
    else if (miss.metric)
        worsen(step, SEARCH_MISSED,
               arena_printf(judge->arena, "gate %s has %s, and needs %s",
                            tally->gate->id, miss.value.text, miss.limit.text));
}

/* Returns whether the gate is about such a run. */
static bool try_gate(struct judge *judge, struct tally *tally, struct run_state *state,
                     const struct labels *facts, struct search_step *step)
{
    const struct gate *gate = tally->gate;
    const struct term *term, *percentiles = gate_term(gate, "percentile");
    size_t found = 0,
           needed = percentiles && !percentiles->any ? percentiles->values.count : 1;
    if (match_where(gate, state->run, view_of(judge, facts, labels_none(judge->pool)),
                    &term) == MATCH_NO)
        return false;
    judge_evaluate(judge, tally); /* which screens its baseline */
    VEC_EACH(record, &state->inference->records) {
        if (!gate_takes(gate, record->metric))
            continue;
        struct sample sample = {
            record->number, record->text, view_of(judge, facts, record->labels),
            state,          record->line, .kind = (uint8_t)record->kind};
        if (match_where(gate, state->run, sample.view, &term) != MATCH_YES)
            continue;
        found++;
        try_record(judge, tally, &sample, record, step);
    }
    if (found == 0 || found < needed)
        doubt(judge, step, gate, "the run lacks a result for it");
    return true;
}

static bool is_of_service(const struct gate *gate)
{
    bool takes_one = false;
    if (gate->purpose != GATE_JUDGES || !gate_tests_values(gate) ||
        gate_takes(gate, SEARCH_METRIC))
        return false;
    for (const char *const *metric = service_metrics; *metric; metric++)
        takes_one |= gate_takes(gate, *metric);
    return takes_one;
}

/* A service must not keep up by cutting its replies short. Where the replay's are short
 * too, that gate says so itself, and may be waived. */
static bool is_met_length(struct judge *judge, struct tally *tally)
{
    const struct gate *gate = tally->gate;
    if (gate->purpose != GATE_JUDGES || !text_equal(gate->metric, "inference.length"))
        return false;
    judge_evaluate(judge, tally);
    return tally->result->state == STATE_PASS;
}

static struct search_step step_of(struct judge *judge, struct run_state *state)
{
    const struct run *run = state->run;
    const struct record *rate = inference_record(state, "inference.offered_rate");
    struct search_step step = {rate ? search_round(rate->number) : 0};
    if (run->status != RUN_OK || !rate) {
        worsen(&step, run->status == RUN_FAILED ? SEARCH_MISSED : SEARCH_UNPROVEN,
               run->reason ? run->reason : "it has no rate");
        return step;
    }
    const struct labels *facts =
        labels_with(judge->pool, labels_with(judge->pool, run->facts, "rate", NULL),
                    "job", "replay");
    bool is_tried = false;
    EACH_TALLY(tally, judge) {
        if (is_of_service(tally->gate))
            is_tried |= try_gate(judge, tally, state, facts, &step);
        else if (is_met_length(judge, tally))
            try_gate(judge, tally, state, facts, &step);
    }
    if (!is_tried)
        worsen(&step, SEARCH_UNPROVEN, "no gate limits completion or a tail");
    return step;
}

static const struct change *staled_by(const struct judge *judge, const struct run *run)
{
    return history_change_since(judge, run->sequence, &(string_list){0},
                                STAGE_BIT(STAGE_INFERENCE));
}

static bool is_step(const struct judge *judge, const struct run_state *state)
{
    const struct run *run = state->run;
    return inference_is_search(state) &&
           (!state->inference || !state->inference->departure ||
            (run->origin != ORIGIN_IMPORTED &&
             (staled_by(judge, run) || run->status != RUN_OK)));
}

/* The steps of one party, between two repairs. */
struct spell {
    const char *party;
    const struct change *staled_by;
    struct search search;
    const struct run *last;
};
typedef VEC(struct spell) spell_list;

static struct spell *spell_of(struct judge *judge, spell_list *all,
                              const struct run *run)
{
    struct spell new = {labels_get(run->facts, "party"), staled_by(judge, run)};
    VEC_EACH(spell, all)
        if (spell->party == new.party && spell->staled_by == new.staled_by)
            return spell;
    VEC_PUSH(judge->arena, all, new);
    return VEC_LAST(all);
}

static struct record conclude(struct judge *judge, const struct search *search)
{
    struct search_result result = search_conclude(search);
    const struct labels *labels = labels_none(judge->pool);
    struct record record = {pool_intern(judge->pool, SEARCH_METRIC), VALUE_UNAVAILABLE,
                            .labels = labels};
    if (result.met == 0 && isinf(result.missed)) {
        record.text = search_describe(judge->arena, VEC_LAST(&search->steps));
        return record;
    }
    labels = labels_with(judge->pool, labels, "less_than",
                         isinf(result.missed) ? "unknown"
                                              : number_format(result.missed, 15).text);
    if (search_next(judge->contract->inference, search) > 0)
        labels = labels_with(judge->pool, labels, "doubt",
                             "the search has not come to its end");
    return (struct record){record.metric, VALUE_NUMBER, result.met,
                           unit_find("requests/s"), .labels = labels};
}

/* In a run of its own, as old as the last step. */
static void derive(struct judge *judge, const struct spell *spell)
{
    const struct run *last = spell->last;
    struct sink sink = judge_sink(judge);
    struct record record = conclude(judge, &spell->search);
    struct run *run = ARENA_NEW(judge->arena, struct run);
    *run = (struct run){"inference-search",
                        last->file,
                        last->line,
                        last->origin,
                        .facts = labels_with(judge->pool, last->facts, "rate", NULL),
                        .asserted = last->asserted,
                        .content = hash_text(last->content, "derived"),
                        .sequence = last->sequence};
    record.line = last->line;
    sink.end(sink.context, run);
    sink.record(sink.context, run, &record);
}

static void tell_of(struct judge *judge, struct run_state *state,
                    const struct search_step *step)
{
    const char *text = search_describe(judge->arena, step);
    EACH_TALLY(tally, judge)
        if (text_equal(tally->gate->metric, SEARCH_METRIC))
            outcome_remark(judge, tally, text);
    if (step->outcome == SEARCH_UNPROVEN)
        VEC_PUSH(judge->arena, &judge->verdict.findings,
                 (struct finding){.severity = SEVERITY_P3,
                                  .text = text,
                                  .file = state->run->file,
                                  .line = state->run->line});
    state->used = true;
}

void inference_search_derive(struct judge *judge)
{
    spell_list all = {0};
    if (!judge->contract->inference)
        return;
    VEC_EACH(state, &judge->runs) {
        if (!is_step(judge, *state))
            continue;
        struct spell *spell = spell_of(judge, &all, (*state)->run);
        struct search_step step = step_of(judge, *state);
        VEC_PUSH(judge->arena, &spell->search.steps, step);
        spell->last = (*state)->run;
        if (!spell->staled_by)
            tell_of(judge, *state, &step);
    }
    VEC_EACH(spell, &all)
        derive(judge, spell);
}

/* The least that would meet the gate, or NAN. */
static double floor_of(struct judge *judge, struct tally *tally,
                       const struct labels *conditions)
{
    const char *metric = pool_intern(judge->pool, SEARCH_METRIC);
    struct bounds bounds =
        bounds_for_group(judge, tally,
                         &(struct group){metric, metric_find(metric), conditions,
                                         unit_find("requests/s")});
    return bounds.unknown
               ? NAN
               : (bounds.low + bounds.uncertainty) / (1 - bounds.uncertainty_share);
}

struct search inference_search_since(struct judge *judge, int64_t sequence,
                                     struct arena *arena)
{
    struct search search = {0};
    VEC_EACH(state, &judge->runs) {
        const struct run *run = (*state)->run;
        if (!is_step(judge, *state) || run->sequence < sequence ||
            run->origin == ORIGIN_IMPORTED)
            continue;
        struct search_step step = step_of(judge, *state);
        step.reason = step.reason ? arena_strdup(arena, step.reason) : NULL;
        VEC_PUSH(arena, &search.steps, step);
    }
    EACH_TALLY(tally, judge) {
        double floor = text_equal(tally->gate->metric, SEARCH_METRIC)
                           ? floor_of(judge, tally, labels_none(judge->pool))
                           : NAN;
        if (floor > 0)
            VEC_PUSH(arena, &search.floors, floor);
    }
    return search;
}
