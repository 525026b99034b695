/* SPDX-License-Identifier: Apache-2.0 */
/* Reads a task's output into a fingerprint and a judge, and sees whether it did its
 * work. */

#include "canary/look.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "runner/inspect.h"

/* The memory is gone over at least four times, however short this is. */
enum { BURNS_TO_MEMORY = 3 };

struct fork {
    struct look *look;
    struct sink taker, judge;
};

/* The datatype that the baseline has a rate for, if it has none for the usual one. */
static const char *burn_datatype(const struct subject *node)
{
    const char *datatype = NULL;
    for (size_t i = 0; node && node->known && i < node->known->traits.count; i++) {
        const struct trait *trait = &node->known->traits.items[i];
        const char *own = labels_get(trait->conditions, "datatype");
        if (text_equal(trait->metric, "burn.rate") && !text_equal(datatype, "bf16") &&
            text_equal(labels_get(trait->conditions, "tool"), "shakedown") && own &&
            text_index(own, (const char *[]){"bf16", "fp8", "tf32", NULL}) >= 0)
            datatype = own;
    }
    return datatype ? datatype : "bf16";
}

struct contract *look_contract(const struct canary *canary, const char *node,
                               struct error *err)
{
    struct buffer text = {0};
    json_t *name = json_text(node);
    long long burn_ms = canary->request.burn_ms;
    buffer_puts(&text,
                "version: 1\nstages: [node]\ncluster: {profile: health, nodes: ");
    json_add_line(&text, name);
    json_decref(name);
    buffer_printf(
        &text,
        "}\ngates:\n"
        "- {id: burn-slowdown, metric: burn.slowdown, max: 0}\n"
        "- {id: burn, metric: burn.duration, where: {datatype: %s}, min: %lld ms}\n"
        "- {id: memory, metric: vram.duration, min: %lld ms}\n"
        "- {id: copy, metric: copy.wrong, max: 0}\n",
        burn_datatype(map_get(&canary->nodes_by_name, node)), burn_ms,
        burn_ms / BURNS_TO_MEMORY);
    struct contract *contract =
        contract_parse("the canary's gates", text.data, text.length, NULL, err);
    buffer_release(&text);
    return contract;
}

static void fork_record(void *context, const struct run *run,
                        const struct record *record)
{
    struct fork *fork = context;
    VEC_PUSH(fork->look->arena, &fork->look->records, *record);
    fork->taker.record(fork->taker.context, run, record);
    fork->judge.record(fork->judge.context, run, record);
}

static void fork_run(void *context, const struct run *run)
{
    struct fork *fork = context;
    VEC_PUSH(fork->look->arena, &fork->look->runs, run);
    fork->taker.end(fork->taker.context, run);
    fork->judge.end(fork->judge.context, run);
}

static int read_turn(struct look *look, struct turn *turn, struct error *err)
{
    look->contract =
        look_contract(look->canary, turn->task->members.items[0].node, err);
    if (!look->contract)
        return -1;
    look->judge = judge_create(&(struct judge_terms){
        .contract = look->contract, .date = date_today(), .pool = &look->now.pool});
    struct taker *taker = taker_create(&look->now);
    struct fork fork = {look, taker_sink(taker, look->subject->name),
                        judge_sink(look->judge)};
    int result = inspect_read_turn(turn, &look->now.pool,
                                   &(struct sink){fork_record, fork_run, &fork}, err);
    taker_finish(taker);
    look->verdict = judge_finish(look->judge);
    return result;
}

const struct record *look_record(const struct look *look, const char *metric,
                                 const char *gpu)
{
    VEC_EACH(record, &look->records)
        if (text_equal(record->metric, metric) &&
            text_equal(labels_get(record->labels, "gpu"), gpu))
            return record;
    return NULL;
}

/* A campaign holds on these, since it could not tell which GPU hung. The node did. */
static bool tells_of_hang(const char *reason)
{
    return reason &&
           text_has_any(reason, (const char *[]){"a copy never ended",
                                                 "never finished preparing", NULL});
}

/* Returns whether every process ended well. */
static bool tell_endings(struct look *look, const struct turn *turn)
{
    const struct run *worst = NULL;
    VEC_EACH(run, &look->runs)
        if (!worst || (*run)->status > worst->status)
            worst = *run;
    /* Whoever cancels a job signals the probes too. */
    for (size_t i = 0; i < turn->task->members.count && interrupt_requested(); i++) {
        if (turn->executions[i].result.ending == ENDING_SIGNAL) {
            REMARK(look, CANARY_UNTESTED, "it was interrupted");
            return false;
        }
    }
    bool has_failed = worst && worst->status == RUN_FAILED;
    for (size_t i = 0; i < turn->task->members.count && !has_failed; i++) {
        const struct execution *execution = &turn->executions[i];
        if (execution->result.ending == ENDING_DEADLINE) {
            REMARK(look, CANARY_FAULT, "it hung, and was ended after %s s",
                   number_format((double)turn->task->deadline_ms / 1000, 3).text);
            return false;
        }
        if (execution->result.ending == ENDING_LOST && !look->subject->is_group) {
            REMARK(look, CANARY_UNTESTED, "%s",
                   execution->cause ? execution->cause : "the node does not answer");
            look->subject->may_load = false;
            return false;
        }
    }
    if (worst && worst->status == RUN_OK)
        return true;
    const char *reason = worst && worst->reason ? worst->reason : "it gave no result";
    REMARK(look, has_failed || tells_of_hang(reason) ? CANARY_FAULT : CANARY_UNTESTED,
           "%s", reason);
    return false;
}

/* A probe passes over a GPU that it cannot use, and still ends well. */
static bool tell_untested_gpus(struct look *look, bool has_ended_well)
{
    bool is_whole = has_ended_well;
    VEC_EACH(gpu, &look->subject->gpus) {
        const struct record *wrong = look_record(look, look->check->wrong, gpu->index);
        if (!gpu_is_chosen(look->canary, gpu) ||
            (wrong ? wrong->kind == VALUE_NUMBER : !has_ended_well))
            continue;
        const char *reason = wrong ? wrong->text : "it gave no result";
        REMARK(look, tells_of_hang(reason) ? CANARY_FAULT : CANARY_UNTESTED,
               "gpu=%s: %s", gpu->index, reason);
        is_whole = false;
    }
    const struct record *shared = look_record(look, look->check->wrong, NULL);
    if (is_whole && look->subject->is_group &&
        !(shared && shared->kind == VALUE_NUMBER)) {
        REMARK(look, CANARY_UNTESTED, "its data was not checked");
        return false;
    }
    return is_whole;
}

/* The readers say more than a gate does, such as what an Xid means. */
static void tell_findings(struct look *look)
{
    /* As grave as a remapping that failed or is pending, but no metric has them. */
    static const char *const defects[] = {"cannot be repaired", "awaits the repair",
                                          NULL};
    bool has_fault = look->subject->state == CANARY_FAULT;
    VEC_EACH(run, &look->runs) {
        VEC_EACH(finding, &(*run)->findings) {
            if (text_has_any(finding->text, defects))
                REMARK(look, CANARY_FAULT, "%s", finding->text);
            else if (has_fault && finding->severity <= SEVERITY_P2)
                REMARK(look, CANARY_HEALTHY, "%s", finding->text);
        }
    }
}

static size_t count_troubles(const struct subject *subject)
{
    size_t count = 0;
    VEC_EACH(remark, &subject->remarks)
        count += remark->state != CANARY_HEALTHY;
    return count;
}

static void examine(struct look *look, const struct turn *turn)
{
    struct subject *subject = look->subject;
    const struct check *check = look->check;
    size_t troubles = count_troubles(subject);
    bool has_ended_well = tell_endings(look, turn), is_whole = has_ended_well;
    if (check->wrong)
        is_whole = tell_untested_gpus(look, has_ended_well);
    else if (has_ended_well)
        gpus_survey(look);
    if (has_ended_well) {
        reference_make(look);
        fingerprints_compare(&look->before, &look->now, &look->comparison);
        changes_of_gates(look);
        changes_of_traits(look);
        rates_take(look);
    }
    if (!check->wrong)
        tell_findings(look);
    if (is_whole && troubles == count_troubles(subject) &&
        !list_has(&subject->passed, check->name))
        VEC_PUSH(&look->canary->pool.arena, &subject->passed, check->name);
}

int look_at(struct canary *canary, struct subject *subject, const struct check *check,
            struct turn *turn, struct error *err)
{
    struct look look = {canary, subject, check};
    look.arena = &look.now.pool.arena;
    int result = read_turn(&look, turn, err);
    if (result == 0)
        examine(&look, turn);
    comparison_release(&look.comparison);
    if (look.judge)
        judge_destroy(look.judge);
    contract_destroy(look.contract);
    fingerprint_release(&look.before);
    fingerprint_release(&look.now);
    return result;
}
