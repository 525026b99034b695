/* SPDX-License-Identifier: Apache-2.0 */
#include "runner/runner.h"

#include <string.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/interrupt.h"
#include "base/secrets.h"
#include "base/text.h"
#include "runner/manifest.h"
#include "runner/rollback.h"
#include "runner/serving_rollback.h"
#include "stages/inference/traffic.h"

/* The end of a budget is kept for cleaning up and judging. */
enum { RESERVE_MS = 30000, RESERVE_SHARE = 10 };

void runner_say(const struct run_request *request, const char *format, ...)
{
    struct arena scratch = {0};
    va_list args;
    va_start(args, format);
    request->say(arena_vprintf(&scratch, format, args));
    va_end(args);
    arena_release(&scratch);
}

string_list runner_active_nodes(struct runner *runner, struct arena *arena)
{
    string_list active = {0};
    VEC_EACH(node, &runner->request->nodes)
        if (!campaign_left_out(runner->campaign, *node))
            VEC_PUSH(arena, &active, *node);
    return active;
}

static int add_note(struct runner *runner, enum note_kind kind, const char *node,
                    const char *id, const char *text)
{
    struct note note = {.kind = kind,
                        .nodes = {&node, 1, 1},
                        .id = id,
                        .by = "shakedown",
                        .text = secrets_masked(runner->arena, text, NULL)};
    return store_add(&runner->ledger->store, "note", note_json(&note), runner->err);
}

int runner_leave_out(struct runner *runner, const char *node, const char *id,
                     const char *reason)
{
    if (campaign_left_out(runner->campaign, node))
        return 0;
    runner_say(runner->request, "%s is left out: %s", node, reason);
    return add_note(runner, NOTE_LEAVE_OUT, node, id, reason);
}

static void suggest_drain(struct runner *runner, const char *node)
{
    const char *name = text_shell_quote(runner->arena, node);
    if (text_equal(runner->request->launcher, "kubernetes"))
        runner_say(runner->request, "to keep pods off it: kubectl cordon %s", name);
    else
        runner_say(runner->request,
                   "to take it out of Slurm: scontrol update state=drain nodename=%s "
                   "reason=shakedown",
                   name);
}

int runner_take_back(struct runner *runner, const char *node)
{
    return campaign_left_out(runner->campaign, node)
               ? add_note(runner, NOTE_REJOIN, node, NULL, "it can be reached again")
               : 0;
}

void runner_pause(struct runner *runner, double seconds)
{
    struct executor *executor = runner->request->executor;
    int64_t until_us = executor->steady_us(executor) + (int64_t)(1e6 * seconds),
            left_us;
    while ((left_us = until_us - executor->steady_us(executor)) > 0 &&
           !interrupt_requested())
        executor->wait(executor, left_us / 1000 + 1);
}

/* Why a node cannot take part, or NULL. */
static const char *problem_of(struct runner *runner, const char *node)
{
    struct executor *executor = runner->request->executor;
    struct node_report report = executor->report(executor, node);
    const struct host *answers =
        report.host ? cluster_find(&runner->ledger->contract->cluster, report.host)
                    : NULL;
    if (report.problem || runner->request->is_rehearsal || !answers ||
        text_equal(answers->name, node))
        return report.problem;
    return arena_printf(runner->arena, "its name leads to another node, %s",
                        answers->name);
}

int runner_connect(struct runner *runner)
{
    struct executor *executor = runner->request->executor;
    string_list wanted = {0}, barred = {0};
    if (runner->connected)
        return 0;
    VEC_EACH(node, &runner->request->nodes) {
        const struct note *out = campaign_left_out(runner->campaign, *node);
        string_list *list =
            !out || text_equal(out->id, LEFT_OUT_UNREACHABLE) ? &wanted : &barred;
        VEC_PUSH(runner->arena, list, *node);
    }
    runner->connected = true;
    if (barred.count)
        runner_say(runner->request,
                   "still left out: %s. To take a node back, record its repair with "
                   "`shakedown note --repair --nodes`",
                   hostlist_compress(runner->arena, &barred));
    if (wanted.count && executor->connect(executor, &wanted, runner->err) < 0 &&
        !interrupt_requested())
        return -1;
    for (size_t i = 0; i < wanted.count && !interrupt_requested(); i++) {
        const char *node = wanted.items[i], *problem = problem_of(runner, node);
        if (problem ? runner_leave_out(runner, node, LEFT_OUT_UNREACHABLE, problem) < 0
                    : runner_take_back(runner, node) < 0)
            return -1;
    }
    return store_commit(&runner->ledger->store, runner->err);
}

void runner_disconnect(struct runner *runner)
{
    if (runner->connected)
        runner->request->executor->disconnect(runner->request->executor);
    runner->connected = false;
}

static int judge_so_far(struct runner *runner)
{
    judgement_release(runner->judgement);
    runner->ledger->recall = recall_review(&runner->ledger->memory);
    return judge_folder(runner->judgement,
                        &(struct judge_request){.date = date_today(),
                                                .written = runner->campaign,
                                                .recall = runner->ledger->recall},
                        runner->campaign->folder, runner->err);
}

/* Leave out each node whose own fault would taint later results. Returns how many. */
static int leave_out_tainted(struct runner *runner, enum stage stage)
{
    size_t before = runner->campaign->notes.count;
    VEC_EACH(entry, &runner->judgement->verdict->gates) {
        const struct gate_result *result = *entry;
        if (!gate_result_taints(result, stage))
            continue;
        VEC_EACH(failure, &result->failures) {
            string_list hosts = labels_hosts(runner->arena, failure->labels);
            if (hosts.count != 1 ||
                !list_has(&runner->request->nodes, hosts.items[0]) ||
                campaign_left_out(runner->campaign, hosts.items[0]))
                continue;
            if (runner_leave_out(runner, hosts.items[0], NULL,
                                 arena_printf(runner->arena,
                                              LEFT_OUT_BY_GATE
                                              "%s; consider draining it",
                                              result->gate->id)) < 0)
                return -1;
            suggest_drain(runner, hosts.items[0]);
        }
    }
    return store_commit(&runner->ledger->store, runner->err) < 0
               ? -1
               : (int)(runner->campaign->notes.count - before);
}

/* A stage with nodes of its own takes no other: they may all be serving. */
static int take_steps(struct runner *runner, const struct stage_driver *driver,
                      struct stage_run **run)
{
    const struct run_request *whole = runner->request;
    if (!driver->own_nodes)
        return !driver->begins_here && runner_connect(runner) < 0
                   ? -1
                   : steps_run(runner, driver, run);
    const string_list *own = driver->own_nodes(runner->ledger->contract);
    struct run_request narrowed = *whole;
    string_list taken =
        own->count ? (string_list){0} : TASK_WORDS(runner->arena, TASK_HERE);
    VEC_EACH(node, own)
        if (list_has(&whole->nodes, *node))
            VEC_PUSH(runner->arena, &taken, *node);
    narrowed.nodes = taken;
    runner_disconnect(runner);
    runner->request = &narrowed;
    int result =
        own->count && runner_connect(runner) < 0 ? -1 : steps_run(runner, driver, run);
    if (result == 0 && own->count &&
        runner_active_nodes(runner, runner->arena).count == 0)
        runner_say(whole, "stage %s: none of its nodes, %s, takes part",
                   stage_names[driver->stage], hostlist_compress(runner->arena, own));
    runner_disconnect(runner);
    runner->request = whole;
    return result;
}

static int run_stage(struct runner *runner, const struct stage_driver *driver)
{
    struct stage_run *run = NULL;
    judgement_release(runner->judgement); /* of a large cluster it takes gigabytes */
    if (take_steps(runner, driver, &run) < 0 || judge_so_far(runner) < 0)
        return -1;
    int removed =
        leave_out_tainted(runner, driver->rechecks_nodes ? STAGE_NODE : driver->stage);
    if (removed < 0 || (removed && judge_so_far(runner) < 0))
        return -1;
    return run ? runner->request->summarize(runner->campaign, run,
                                            runner->judgement->verdict, runner->err)
               : 0;
}

static bool has_results(const struct verdict *verdict, enum stage stage)
{
    VEC_EACH(result, &verdict->gates)
        if (((*result)->gate->stages & STAGE_BIT(stage)) &&
            ((*result)->judged || (*result)->state != STATE_NOT_TESTED))
            return true;
    return false;
}

/* A gate whose failure taints later stages, and that leaving nodes out has not removed.
 */
static const struct gate *standing_taint(struct runner *runner, enum stage stage)
{
    bool nobody_left = runner_active_nodes(runner, runner->arena).count == 0;
    VEC_EACH(result, &runner->judgement->verdict->gates) {
        if (!(*result)->gate || !gate_result_taints(*result, stage))
            continue;
        VEC_EACH(failure, &(*result)->failures) {
            string_list hosts = labels_hosts(runner->arena, failure->labels);
            if (nobody_left || hosts.count != 1 ||
                (list_has(&runner->request->nodes, hosts.items[0]) &&
                 !campaign_left_out(runner->campaign, hosts.items[0])))
                return (*result)->gate;
        }
    }
    return NULL;
}

/* Why a stage may not run yet, or NULL. Misses that taint nothing only affect the
 * verdict. */
static const char *why_closed(struct runner *runner, enum stage stage)
{
    const struct contract *contract = runner->ledger->contract;
    for (int before = 0; before < STAGE_COUNT; before++) {
        if (!(stage_foundations(stage) & contract->stages & STAGE_BIT(before)))
            continue;
        const struct gate *taint = standing_taint(runner, (enum stage)before);
        if (taint)
            return arena_printf(runner->arena, "stage %s failed gate %s",
                                stage_names[before], taint->id);
        if (runner->judgement->verdict->widespread & STAGE_BIT(before))
            return arena_printf(runner->arena, "most of stage %s failed alike",
                                stage_names[before]);
        if (!has_results(runner->judgement->verdict, (enum stage)before) &&
            !(contract->optional_stages & STAGE_BIT(before)))
            return arena_printf(runner->arena, "stage %s has no results yet",
                                stage_names[before]);
    }
    return NULL;
}

bool runner_refuses_stage(const struct contract *contract,
                          const struct run_request *request, enum stage stage)
{
    bool is_barred = (contract->barred_stages & request->stages & STAGE_BIT(stage)) &&
                     stage_driver_find(stage, contract);
    if (is_barred)
        runner_say(request,
                   "stage %s is not run: the contract's safety.stages omits it",
                   stage_names[stage]);
    return is_barred;
}

/* Returns 1 if it ran or was judged, 0 if it is closed or stops the run, or -1. Unless
 * it is closed, it is struck from `not_run`. */
static int take_stage(struct runner *runner, enum stage stage, bool *stop,
                      stage_set *not_run)
{
    const struct run_request *request = runner->request;
    const struct stage_driver *driver =
        stage_driver_find(stage, runner->ledger->contract);
    const char *name = stage_names[stage],
               *closed = request->keep_going ? NULL : why_closed(runner, stage);
    if (runner_refuses_stage(runner->ledger->contract, request, stage)) {
        *stop = request->stop_at_any_miss;
        return 0;
    }
    if (closed) {
        runner_say(request,
                   "stage %s is closed: %s (--keep-going runs it all the same)", name,
                   closed);
        *stop = request->stop_at_any_miss;
        return 0;
    }
    *not_run &= ~STAGE_BIT(stage);
    if (driver && run_stage(runner, driver) < 0)
        return -1;
    const struct verdict *verdict = runner->judgement->verdict;
    if (!driver && has_results(verdict, stage))
        runner_say(request, "stage %s: judged on the results that were imported", name);
    else if (!driver)
        runner_say(request,
                   "stage %s: " RUNNER_UNDRIVEN
                   "; add its logs with `shakedown import`",
                   name);
    enum decision decision = verdict_for_stages(verdict, STAGE_BIT(stage));
    const struct gate *taint = standing_taint(runner, stage);
    *stop = !request->keep_going &&
            (taint || (request->stop_at_any_miss && decision >= DECISION_HOLD));
    if (*stop)
        runner_say(request, "stopped: stage %s %s%s", name,
                   taint                       ? "failed gate "
                   : decision == DECISION_HOLD ? "is not fully tested"
                                               : "failed",
                   taint ? taint->id : "");
    return !*stop;
}

/* Two commands are the same if they would plan the same cases. */
static int begin_command(struct runner *runner)
{
    const struct run_request *request = runner->request;
    const char *text =
        arena_printf(runner->arena, "%s %x %s %s %s%s",
                     VEC_LAST(&runner->campaign->contracts)->sha256, request->stages,
                     request->launcher, request->party ? request->party : "",
                     text_join(runner->arena, &request->nodes, ","),
                     request->may_sudo ? " sudo" : "");
    struct digest key = digest_of(text, strlen(text));
    if (text_equal(runner->campaign->open_command, key.hex)) {
        runner_say(request,
                   "resuming: what this command finished before is not repeated");
        return 0;
    }
    if (store_add(&runner->ledger->store, "command-start",
                  json_pack("{ss}", "key", key.hex), runner->err) < 0)
        return -1;
    return store_commit(&runner->ledger->store, runner->err);
}

static int end_command(struct runner *runner, stage_set not_run)
{
    struct store *store = &runner->ledger->store;
    string_list names = stages_list(runner->arena, not_run);
    json_t *entry = json_object();
    if (names.count)
        json_object_set_new(entry, "not_run", json_text_list(&names));
    return store_add(store, "command-end", entry, runner->err) < 0
               ? -1
               : store_commit(store, runner->err);
}

int runner_run(struct ledger *ledger, const struct run_request *request,
               struct judgement *judgement, int *stopped_at, struct error *err)
{
    struct campaign *campaign = &ledger->store.campaign;
    struct runner runner = {ledger,  campaign,  &campaign->arena,
                            request, judgement, err};
    int64_t reserve_ms = request->budget_ms / RESERVE_SHARE < RESERVE_MS
                             ? request->budget_ms / RESERVE_SHARE
                             : RESERVE_MS;
    if (request->budget_ms)
        runner.until_us = request->executor->steady_us(request->executor) +
                          (request->budget_ms - reserve_ms) * 1000;
    *judgement = (struct judgement){0};
    *stopped_at = -1;
    store_show_controller(&ledger->store);
    if (rollback_resume(&runner) < 0 || serving_roll_back(&runner) < 0 ||
        manifest_close_leftovers(ledger, err) < 0 || begin_command(&runner) < 0 ||
        judge_so_far(&runner) < 0)
        return -1;
    bool stop = false;
    stage_set not_run = request->stages;
    for (int stage = 0; stage < STAGE_COUNT && !stop; stage++) {
        int result = !(request->stages & STAGE_BIT(stage)) ? 1
                     : runner.is_halted || serving_is_aborted(&runner)
                         ? 0
                         : take_stage(&runner, (enum stage)stage, &stop, &not_run);
        if (result < 0)
            return -1;
        *stopped_at = result || *stopped_at >= 0 ? *stopped_at : stage;
    }
    if (runner.is_halted)
        runner_say(request, "stopped: a drill's fault may still be in place");
    bool is_aborted = serving_is_aborted(&runner);
    if (is_aborted)
        runner_say(request, "stopped: nothing more is run after wrong output");
    if (runner.is_halted ||
        (!is_aborted && (runner.unfinished || interrupt_requested()))) {
        runner_say(request, "the same command will go on from here");
        return 0;
    }
    return end_command(&runner, not_run);
}
