/* SPDX-License-Identifier: Apache-2.0 */
#include "judge/inference_runs.h"

#include "base/secrets.h"
#include "base/stats.h"
#include "base/text.h"
#include "contract/inference.h"

void inference_keep(struct judge *judge, struct run_state *state,
                    const struct record *record)
{
    if (state->run->is_table)
        return;
    if (!state->inference)
        state->inference = ARENA_NEW(judge->arena, struct inference_run);
    VEC_PUSH(judge->arena, &state->inference->records, *record);
}

const struct record *inference_record(const struct run_state *state, const char *metric)
{
    if (state->inference)
        VEC_EACH(record, &state->inference->records)
            if (text_equal(record->metric, metric) && record->kind != VALUE_UNAVAILABLE)
                return record;
    return NULL;
}

/* Not what a person has said of it. */
static const char *own_fact(const struct run *run, const char *key)
{
    return labels_get(run->asserted, key) ? NULL : labels_get(run->facts, key);
}

static bool is_probes(const struct run *run)
{
    return text_equal(run->format, "inference");
}

static bool is_job(const struct run_state *state, const char *job)
{
    return text_equal(own_fact(state->run, "job"), job);
}

bool inference_is_search(const struct run_state *state)
{
    return is_probes(state->run) && is_job(state, "search") &&
           !state->run->is_reference;
}

/* What we record ourselves is masked, and a contract is not. */
static bool shows(struct arena *arena, const struct run_state *state,
                  const char *metric, const char *agreed)
{
    const struct record *record = inference_record(state, metric);
    return record && (text_equal(record->text, agreed) ||
                      text_equal(record->text, secrets_masked(arena, agreed, NULL)));
}

/* The digest stands for the requests, and for their timeout and retries. */
static const char *departure_of(struct judge *judge, const struct run_state *state,
                                const char *traffic)
{
    const struct inference_method *method = judge->contract->inference;
    const struct record *speed = inference_record(state, "inference.speed"),
                        *lag = inference_record(state, "inference.allowed_lag");
    if (!is_probes(state->run))
        return "is another tool's";
    if (!text_equal(own_fact(state->run, "traffic"), traffic))
        return "is of other traffic, or has another timeout or other retries";
    if (!text_equal(own_fact(state->run, "model"), method->model))
        return "is of another model";
    if (!shows(judge->arena, state, "inference.url", method->url))
        return "went to another URL";
    if (method->build && !shows(judge->arena, state, "inference.build", method->build))
        return "is of another build";
    if (!lag || !at_most(lag->number, method->lag_s * 1e3 + 1e-3))
        return "allowed its client more lag";
    return is_job(state, "search") || (speed && same_number(speed->number, 1))
               ? NULL
               : "ran at another speed";
}

void inference_sort_runs(struct judge *judge)
{
    if (!judge->contract->inference)
        return;
    const char *traffic = inference_traffic(judge->arena, judge->contract->inference);
    VEC_EACH(entry, &judge->runs) {
        struct run_state *state = *entry;
        const struct run *run = state->run;
        bool is_measured = run->origin != ORIGIN_IMPORTED;
        if (state->inference && (is_probes(run) || !is_measured))
            state->inference->departure = departure_of(judge, state, traffic);
        /* One that crashed before it said what it was may have been the agreed one. */
        state->is_set_aside =
            inference_is_search(state) ||
            (!is_measured && state->inference && state->inference->departure &&
             (!is_probes(run) || own_fact(run, "traffic")));
        state->used |= is_measured && inference_is_search(state);
    }
}

const char *inference_loop_doubt(const struct gate *gate, const struct group *group,
                                 const struct sample *sample)
{
    if (!text_equal(sample->run->run->format, "vllm-bench") || !group->unit ||
        !text_equal(group->unit->dimension, "time") ||
        text_equal(labels_get(sample->view->all, "loop"), "open") ||
        gate_term(gate, "loop") || gate_term(gate, "concurrency"))
        return NULL;
    return labels_get(sample->view->all, "loop")
               ? "the times are of a closed loop, and not of traffic that arrives at a "
                 "rate. Measure with --request-rate and no --max-concurrency, or "
                 "choose "
                 "with `where: {loop: ...}`"
               : "the result does not show that requests were sent at a rate; if you "
                 "know that they were, add --set loop=open";
}

const char *inference_objection(const struct judge *judge, const struct gate *gate,
                                const struct run_state *state)
{
    const struct run *run = state->run;
    const struct term *job = gate_term(gate, "job");
    if (inference_is_search(state))
        return "is a step of the search";
    if (labels_get(run->facts, "drill") || is_job(state, "drill"))
        if (!gate_term(gate, "drill") && !(job && list_has(&job->values, "drill")))
            return "is of a drill";
    /* What the stage ran before an amendment is stale, and is shown as such. */
    if (run->origin != ORIGIN_IMPORTED &&
        history_change_since(judge, run->sequence, &(string_list){0}, gate->stages))
        return NULL;
    return state->inference ? state->inference->departure : NULL;
}
