/* SPDX-License-Identifier: Apache-2.0
 * Phase 6: one job after another, each wider or longer, while they end well. */
#include "base/text.h"
#include "stages/train/jobs.h"
#include "stages/wants.h"
#include "tools/train/figures.h"

/* Below this, a failure of the whole costs little more than that of a canary. */
enum { FEWEST_FOR_A_CANARY = 8, CANARY_NODES = 2 };

typedef VEC(struct train_case) case_list;

static int repeats_asked(const struct contract *contract, const char *job)
{
    return wants_repeats(contract, train_yields_of(job), "job", job);
}

static void add_case(struct arena *arena, case_list *cases, struct train_case which,
                     int repeats)
{
    for (int i = 1; i <= repeats; i++) {
        which.repeat = repeats > 1 ? i : 0;
        VEC_PUSH(arena, cases, which);
    }
}

static bool singles_out_small_jobs(const struct gate *gate)
{
    const struct term *job = gate_term(gate, "job");
    return (gate->stages & STAGE_BIT(STAGE_TRAIN)) &&
           !text_equal(gate->id, "train-sweep") &&
           (gate_term(gate, "nodes") || gate_term(gate, "ranks") ||
            (job &&
             (list_has(&job->values, "canary") || list_has(&job->values, "sweep"))));
}

/* The sweep's job on the same two nodes shows all that the canary would, and a launch
 * takes longer than its steps. But it then compiles from nothing, which a gate on that
 * job might count against it; and with the whole cluster's batch it is not short. */
static bool sweep_serves_as_canary(const struct contract *contract)
{
    const struct train_method *method = &contract->train;
    bool serves = false;
    VEC_EACH(count, &method->sweep)
        serves |= *count == CANARY_NODES;
    VEC_EACH(gate, &contract->gates)
        serves &= !singles_out_small_jobs(gate);
    return serves && method->tier > TIER_SMOKE && !method->fixes_global_batch &&
           method->steps >= CANARY_STEPS;
}

static void add_sweep(struct arena *arena, const struct contract *contract,
                      case_list *cases, int nodes)
{
    add_case(arena, cases,
             (struct train_case){TIER_BENCHMARK, KIND_SWEEP, (size_t)nodes},
             repeats_asked(contract, "sweep"));
}

static case_list list_cases(struct arena *arena, const struct contract *contract)
{
    const struct train_method *method = &contract->train;
    int full = repeats_asked(contract, "full");
    case_list cases = {0};
    bool starts_small = contract->cluster.nodes.count >= FEWEST_FOR_A_CANARY,
         sweep_leads = starts_small && sweep_serves_as_canary(contract);
    if (sweep_leads)
        add_sweep(arena, contract, &cases, CANARY_NODES);
    else if (starts_small)
        add_case(arena, &cases,
                 (struct train_case){TIER_SMOKE, KIND_CANARY, CANARY_NODES}, 1);
    add_case(arena, &cases, (struct train_case){TIER_SMOKE, KIND_FULL},
             method->tier == TIER_SMOKE ? full : 1);
    if (method->tier == TIER_SMOKE)
        return cases;
    VEC_EACH(count, &method->sweep)
        if (!sweep_leads || *count != CANARY_NODES)
            add_sweep(arena, contract, &cases, *count);
    add_case(arena, &cases, (struct train_case){TIER_BENCHMARK, KIND_FULL}, full);
    if (train_has_trait(method, "data-job"))
        add_case(arena, &cases, (struct train_case){TIER_BENCHMARK, KIND_DATA},
                 repeats_asked(contract, "data"));
    if (method->tries_recovery)
        add_case(arena, &cases, (struct train_case){TIER_BENCHMARK, KIND_RECOVERY},
                 repeats_asked(contract, "recovery"));
    if (method->tier == TIER_SUSTAINED)
        add_case(arena, &cases, (struct train_case){TIER_SUSTAINED, KIND_FULL}, 1);
    return cases;
}

static void pass_record(void *context, const struct run *run,
                        const struct record *record)
{
    (void)context, (void)run, (void)record;
}

static void note_trouble(void *context, const struct run *run)
{
    if (run->status != RUN_OK)
        *(const char **)context = run->reason;
}

/* Why the next job would be a waste of the cluster's time, or NULL. */
static const char *why_not(struct arena *arena, const struct stage_input *input,
                           const struct train_case *next)
{
    const char *trouble = NULL;
    if (!input->results)
        return NULL;
    input->results->read(input->results,
                         &(struct sink){pass_record, note_trouble, &trouble});
    if (trouble)
        return arena_printf(arena, "the last one did not end well: %s", trouble);
    stage_misses misses = next->tier == TIER_SUSTAINED
                              ? input->results->misses(input->results, STAGE_TRAIN)
                              : (stage_misses){0};
    return misses.count
               ? arena_printf(arena,
                              "the gate %s is missed already, so the sustained "
                              "window does not begin",
                              misses.items[0].gate)
               : NULL;
}

static bool plan(struct arena *arena, const struct stage_input *input, task_list *tasks)
{
    case_list cases = list_cases(arena, input->contract);
    if (!cases.items || (size_t)input->step >= cases.count)
        return false;
    const struct train_case *next = &cases.items[input->step];
    const char *reason = why_not(arena, input, next);
    if (reason) {
        stage_remark(arena, input, "no more jobs are run, since %s", reason);
        return false;
    }
    reason = train_case_plan(arena, input->contract, next, &input->nodes, tasks);
    if (reason)
        stage_remark(arena, input, "the job on %zu nodes is not run: %s", next->nodes,
                     reason);
    return true;
}

const struct stage_driver stage_train = {STAGE_TRAIN, plan, .listens = true,
                                         .needs_section = true};
