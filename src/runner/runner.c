/* SPDX-License-Identifier: Apache-2.0 */
#include "runner/runner.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/secrets.h"
#include "base/text.h"
#include "runner/manifest.h"
#include "stages/stages.h"
#include "tools/tool.h"

struct runner {
    struct ledger *ledger;
    struct arena *arena;
    const struct run_request *request;
    struct judgement *judgement;
    struct error *err;
};

static void say(const struct runner *runner, const char *format, ...) PRINTF_LIKE(2, 3);
static void say(const struct runner *runner, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    runner->request->say(arena_vprintf(runner->arena, format, args));
    va_end(args);
}

static json_t *masked_list(struct arena *arena, const string_list *words)
{
    json_t *list = json_array();
    VEC_EACH(word, words)
        json_array_append_new(list, json_text(secrets_masked(arena, *word, environ)));
    return list;
}

/* Standard output, then standard error, each ended by a newline if it lacks one. */
static void join_streams(struct process_result *result, struct buffer *joined,
                         json_t *lengths)
{
    struct buffer *streams[] = {&result->out, &result->err};
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        tools_redact(streams[i], environ);
        json_put_number(lengths, i ? "stderr_length" : "stdout_length",
                        (double)streams[i]->length);
        buffer_add(joined, streams[i]->data, streams[i]->length);
        if (joined->length && joined->data[joined->length - 1] != '\n')
            buffer_putc(joined, '\n');
    }
}

static int run_member(struct runner *runner, struct stage_run *run,
                      const struct task *task, const struct member *member,
                      json_t *outputs)
{
    struct process_result result;
    struct buffer joined = {0};
    json_t *lengths = json_object();
    runner->request->launcher->run(task, member, &result);
    join_streams(&result, &joined, lengths);
    struct output output = {.node = member->node,
                            .tool = member->tool,
                            .ending = result.ending,
                            .code = result.code};
    VEC_EACH(label, &member->labels)
        VEC_PUSH(runner->arena, &output.labels, *label);
    if (runner->request->party)
        VEC_PUSH(runner->arena, &output.labels,
                 arena_printf(runner->arena, "party=%s", runner->request->party));
    int status = store_put_output(&runner->ledger->store, run,
                                  arena_printf(runner->arena, "%s.log", member->node),
                                  &joined, &output, runner->err);
    json_t *json = output_json(&output);
    json_object_update_new(json, lengths);
    json_array_append_new(outputs, json);
    buffer_release(&joined);
    process_result_release(&result);
    return status;
}

static int run_task(struct runner *runner, struct stage_run *run,
                    const struct task *task)
{
    struct store *store = &runner->ledger->store;
    json_t *commands = json_array();
    string_list nodes = {0};
    VEC_EACH(member, &task->members) {
        VEC_PUSH(runner->arena, &nodes, member->node);
        json_array_append_new(
            commands,
            json_pack("{so so so}", "node", json_text(member->node), "argv",
                      masked_list(runner->arena, &member->argv), "environment",
                      masked_list(runner->arena, &member->environment)));
    }
    const struct attempt *attempt =
        store_begin_attempt(store, run, task->name, &nodes, commands, runner->err);
    if (!attempt || store_commit(store, runner->err) < 0)
        return -1;
    json_t *outputs = json_array();
    VEC_EACH(member, &task->members) {
        if (run_member(runner, run, task, member, outputs) < 0) {
            json_decref(outputs);
            return -1;
        }
    }
    return store_end_attempt(store, attempt, outputs, runner->err) < 0
               ? -1
               : store_commit(store, runner->err);
}

static int judge_so_far(struct runner *runner)
{
    judgement_release(runner->judgement);
    return judge_folder(runner->judgement,
                        &(struct judge_request){.date = date_today()},
                        runner->ledger->store.campaign.folder, runner->err);
}

static int run_stage(struct runner *runner, const struct stage_driver *driver)
{
    struct ledger *ledger = runner->ledger;
    const struct run_request *request = runner->request;
    task_list tasks = {0};
    driver->plan(runner->arena, ledger->contract, &request->nodes, &tasks);
    json_t *details = manifest_context(&request->command);
    json_put_text(details, "launcher", request->launcher->name);
    json_object_set_new(details, "topology",
                        manifest_topology(&ledger->contract->cluster, &request->nodes));
    struct stage_run *run =
        store_begin_run(&ledger->store, stage_names[driver->stage], ORIGIN_MEASURED,
                        false, details, runner->err);
    if (!run)
        return -1;
    say(runner, "stage %s: running on %s", stage_names[driver->stage],
        hostlist_compress(runner->arena, &request->nodes));
    VEC_EACH(task, &tasks) {
        task->deadline_ms =
            request->deadline_ms ? request->deadline_ms : task->deadline_ms;
        if (run_task(runner, run, task) < 0)
            return -1;
    }
    if (manifest_finish_run(ledger, run, runner->err) < 0 || judge_so_far(runner) < 0)
        return -1;
    return request->summarize(&ledger->store.campaign, run, runner->judgement->verdict,
                              runner->err);
}

static bool has_results(const struct verdict *verdict, enum stage stage)
{
    VEC_EACH(result, &verdict->gates)
        if (((*result)->gate->stages & STAGE_BIT(stage)) &&
            ((*result)->judged || (*result)->state != STATE_NOT_TESTED))
            return true;
    return false;
}

/* Why a stage may not run yet, or NULL. Misses that taint nothing only affect the
 * verdict. */
static const char *why_closed(struct runner *runner, enum stage stage)
{
    const struct contract *contract = runner->ledger->contract;
    const struct verdict *verdict = runner->judgement->verdict;
    for (int before = 0; before < STAGE_COUNT; before++) {
        if (!(stage_foundations(stage) & contract->stages & STAGE_BIT(before)))
            continue;
        const struct gate_result *taint = verdict_taint(verdict, (enum stage)before);
        if (taint)
            return arena_printf(runner->arena, "stage %s failed gate %s",
                                stage_names[before], taint->gate->id);
        if (!has_results(verdict, (enum stage)before) &&
            !(contract->optional_stages & STAGE_BIT(before)))
            return arena_printf(runner->arena, "stage %s has no results yet",
                                stage_names[before]);
    }
    return NULL;
}

/* Returns 1 to go on, 0 to stop here, or -1. */
static int take_stage(struct runner *runner, enum stage stage)
{
    const struct run_request *request = runner->request;
    const struct stage_driver *driver = stage_driver_find(stage);
    const char *name = stage_names[stage],
               *closed = request->keep_going ? NULL : why_closed(runner, stage);
    if (closed) {
        say(runner, "stage %s is closed: %s (--keep-going runs it all the same)", name,
            closed);
        return 0;
    }
    if (driver && run_stage(runner, driver) < 0)
        return -1;
    const struct verdict *verdict = runner->judgement->verdict;
    if (!driver)
        say(runner,
            has_results(verdict, stage)
                ? "stage %s: judged on the results that were imported"
                : "stage %s: this release does not run it; add its logs with "
                  "`shakedown import`",
            name);
    enum decision decision = verdict_for_stages(verdict, STAGE_BIT(stage));
    const struct gate_result *taint = verdict_taint(verdict, stage);
    if (request->keep_going ||
        (!taint && (!request->stop_at_any_miss || decision < DECISION_HOLD)))
        return 1;
    say(runner, "stopped: stage %s %s%s", name,
        taint                       ? "failed gate "
        : decision == DECISION_HOLD ? "is not fully tested"
                                    : "failed",
        taint ? taint->gate->id : "");
    return 0;
}

int runner_run(struct ledger *ledger, const struct run_request *request,
               struct judgement *judgement, int *stopped_at, struct error *err)
{
    struct runner runner = {ledger, &ledger->store.campaign.arena, request, judgement,
                            err};
    *judgement = (struct judgement){0};
    *stopped_at = -1;
    if (manifest_close_leftovers(ledger, err) < 0 || judge_so_far(&runner) < 0)
        return -1;
    for (int stage = 0; stage < STAGE_COUNT && *stopped_at < 0; stage++) {
        int result = request->stages & STAGE_BIT(stage)
                         ? take_stage(&runner, (enum stage)stage)
                         : 1;
        if (result < 0)
            return -1;
        *stopped_at = result ? -1 : stage;
    }
    return 0;
}
