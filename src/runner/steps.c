/* SPDX-License-Identifier: Apache-2.0 */
#include "runner/steps.h"

#include <string.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/interrupt.h"
#include "base/secrets.h"
#include "base/text.h"
#include "contract/soak.h"
#include "runner/inspect.h"
#include "runner/manifest.h"
#include "runner/results.h"
#include "runner/rollback.h"
#include "runner/serving_rollback.h"
#include "runner/stress.h"
#include "runner/vigil.h"

enum { SIMULATED_COMMIT_US = 500000 };

struct stepping {
    struct runner *runner;
    const char *stage;
    struct recorder recorder;
    struct stress stress;
    const struct stage_driver *driver;
    struct rollback *rollback; /* while a drill runs */
    struct vigil *vigil;       /* of a soak */
    bool is_cut_short;
    struct map finished; /* cases, by name, that this command has behind it */
    size_t noted;        /* attempts that have been looked at for that */
    VEC(struct turn)
    bereft; /* turns that lost a node, until it is known whose fault that is */
    bool has_streamed;
    int64_t committed_us;
};

bool steps_plan(struct arena *arena, const struct stage_driver *driver,
                const struct stage_input *input, const struct run_request *request,
                task_list *tasks)
{
    bool has_step = input->nodes.count && driver->plan(arena, input, tasks);
    VEC_EACH(remark, &input->memory->remarks)
        runner_say(request, "stage %s: %s", stage_names[driver->stage], *remark);
    input->memory->remarks = (string_list){0};
    VEC_EACH(task, tasks) {
        task->deadline_ms =
            request->deadline_ms ? request->deadline_ms : task->deadline_ms;
        VEC_EACH(member, &task->members) {
            string_list own = member->environment;
            member->environment = contract_environment(arena, input->contract);
            list_append(arena, &member->environment, &own);
        }
    }
    return has_step;
}

static int begin_turn(void *context, struct turn *turn, struct error *err)
{
    return recorder_begin(&((struct stepping *)context)->recorder, turn, err);
}

/* In a task of several nodes, a hang may be any one's: only a lost node is blamed. */
static int record_turn(struct stepping *stepping, struct turn *turn, struct error *err)
{
    struct runner *runner = stepping->runner;
    struct executor *executor = runner->request->executor;
    const struct task *task = turn->task;
    for (size_t i = 0; !task->is_here && i < task->members.count; i++) {
        const char *node = task->members.items[i].node,
                   *problem = executor->report(executor, node).problem;
        enum ending ending = turn->executions[i].result.ending;
        bool alone = task->members.count == 1 && task->also_on.count == 0;
        if (!problem &&
            (ending == ENDING_FLOOD || (ending == ENDING_DEADLINE && alone)))
            problem = arena_printf(runner->arena, "its task '%s' %s", task->name,
                                   ending_describe(runner->arena, ending, 0));
        if (problem && runner_leave_out(runner, node, NULL, problem) < 0)
            return -1;
    }
    return recorder_finish(&stepping->recorder, turn, err);
}

static int finish_turn(void *context, struct turn *turn, struct error *err)
{
    struct stepping *stepping = context;
    struct runner *runner = stepping->runner;
    struct executor *executor = runner->request->executor;
    size_t count = turn->task->members.count;
    bool lost_a_node = false;
    if (turn->task->stream.tool) /* its driver decides what becomes of a node */
        return recorder_finish(&stepping->recorder, turn, err);
    for (size_t i = 0; !turn->task->is_here && i < count; i++)
        lost_a_node |=
            turn->executions[i].result.ending == ENDING_LOST &&
            executor->report(executor, turn->executions[i].member->node).problem;
    if (!lost_a_node)
        return record_turn(stepping, turn, err);
    struct turn kept = *turn;
    kept.executions =
        arena_copy(runner->arena, turn->executions, count * sizeof *turn->executions);
    for (size_t i = 0; i < count; i++)
        turn->executions[i].result = (struct process_result){0};
    VEC_PUSH(runner->arena, &stepping->bereft, kept);
    return 0;
}

/* When every node goes at once, the cause is a lost login, network or allocation. No
 * node is barred for that, and the same command takes the cases again. */
static int settle_losses(struct stepping *stepping, const string_list *nodes,
                         bool can_record)
{
    struct runner *runner = stepping->runner;
    struct executor *executor = runner->request->executor;
    bool outage = can_record && stepping->bereft.count && nodes->count > 1 &&
                  !inspect_any_answers(executor, nodes);
    VEC_EACH(turn, &stepping->bereft) {
        can_record =
            can_record && (outage || record_turn(stepping, turn, runner->err) == 0);
        for (size_t i = 0; i < turn->task->members.count; i++)
            process_result_release(&turn->executions[i].result);
    }
    stepping->bereft.count = 0;
    VEC_EACH(node, nodes)
        if (outage && can_record)
            can_record =
                runner_leave_out(
                    runner, *node, LEFT_OUT_UNREACHABLE,
                    arena_printf(runner->arena, "all nodes were lost at once; %s",
                                 executor->report(executor, *node).problem)) == 0;
    runner->unfinished |= outage;
    return can_record ? store_commit(&runner->ledger->store, runner->err) : -1;
}

/* The simulator streams a day in seconds, and would spend them waiting for the disk. */
static int commit(void *context, struct error *err)
{
    struct stepping *stepping = context;
    const struct runner *runner = stepping->runner;
    if (stepping->has_streamed && runner->campaign->simulated &&
        !runner->request->is_rehearsal &&
        clock_steady_us() - stepping->committed_us < SIMULATED_COMMIT_US)
        return 0;
    stepping->committed_us = clock_steady_us();
    return store_commit(stepping->recorder.store, err);
}

static int record_piece(void *context, struct turn *turn, struct buffer *piece,
                        struct error *err)
{
    struct stepping *stepping = context;
    stepping->has_streamed = true;
    return recorder_piece(&stepping->recorder, turn, piece, err) < 0
               ? -1
               : commit(stepping, err);
}

static void progress(void *context, size_t done, size_t total, int64_t left_ms)
{
    const struct stepping *stepping = context;
    rollback_tell(stepping->rollback);
    if (stepping->runner->request->progress)
        stepping->runner->request->progress(stepping->stage, done, total, left_ms);
}

static json_t *agents_json(const struct runner *runner, const string_list *nodes)
{
    struct executor *executor = runner->request->executor;
    json_t *agents = json_object();
    VEC_EACH(node, nodes) {
        struct node_report report = executor->report(executor, *node);
        json_t *json =
            json_pack("{sI sI}", "clock_offset_us", (json_int_t)report.clock_offset_us,
                      "round_trip_us", (json_int_t)report.round_trip_us);
        json_put_text(json, "host", report.host);
        json_put_text(json, "architecture", report.architecture);
        json_put_text(json, "sha256", report.agent_sha256);
        json_object_set_new(agents, *node, json);
    }
    return agents;
}

static int begin_run(struct stepping *stepping, const string_list *nodes)
{
    struct runner *runner = stepping->runner;
    const struct run_request *request = runner->request;
    json_t *details = manifest_context(&request->command);
    json_put_text(details, "launcher", request->launcher);
    json_put_bool(details, "stress_approved", request->approved);
    json_put_bool(details, "sudo", request->may_sudo);
    json_object_set_new(details, "topology",
                        manifest_topology(&runner->ledger->contract->cluster, nodes));
    if (runner->connected)
        json_object_set_new(details, "agents", agents_json(runner, nodes));
    stepping->recorder.run = store_begin_run(
        stepping->recorder.store, stepping->stage,
        runner->campaign->simulated ? ORIGIN_SIMULATED : ORIGIN_MEASURED, false,
        details, runner->err);
    runner_say(request, "stage %s: running on %s", stepping->stage,
               hostlist_compress(runner->arena, nodes));
    return stepping->recorder.run ? 0 : -1;
}

/* The executor of a step. The scheduler can be tested, and a node taken down, only
 * while we hold no node. */
static struct executor *take_executor(struct runner *runner, bool is_here)
{
    const struct run_request *request = runner->request;
    const char *own = TASK_HERE;
    if (!is_here)
        return runner_connect(runner) < 0 ? NULL : request->executor;
    runner_disconnect(runner);
    struct executor *here = request->here ? request->here : request->executor;
    return here->connect(here, &(string_list){&own, 1, 1}, runner->err) < 0 &&
                   !interrupt_requested()
               ? NULL
               : here;
}

static int run_step(struct stepping *stepping, struct arena *arena,
                    const struct stage_input *input, const task_list *planned)
{
    struct runner *runner = stepping->runner;
    task_list tasks = {0};
    VEC_EACH(task, planned)
        if (!map_get(&stepping->finished, task->name) ||
            stress_precedes(arena, &stepping->stress, task))
            VEC_PUSH(arena, &tasks, *task);
    if (tasks.count == 0)
        return 0;
    bool whole = !stepping->recorder.run &&
                 (stepping->driver->own_nodes ||
                  runner->request->nodes.count >= input->contract->cluster.nodes.count);
    bool is_here = tasks.items[0].is_here;
    struct executor *executor = take_executor(runner, is_here);
    if (!executor ||
        (!stepping->recorder.run && begin_run(stepping, &input->nodes) < 0) ||
        recorder_plan(&stepping->recorder, &tasks, whole, runner->err) < 0 ||
        stress_refuse(runner, &stepping->stress, &tasks) < 0 ||
        (stepping->driver->injects_faults &&
         rollback_prepare(runner, arena, &tasks, &stepping->rollback) < 0))
        return -1;
    if (stepping->driver->stage == STAGE_INFERENCE && tasks.count &&
        !rollback_name_folder(runner, arena, tasks.items[0].members.items))
        return -1;
    struct schedule schedule = {executor,    runner->until_us, stepping, begin_turn,
                                finish_turn, commit,           progress, record_piece};
    int undone = schedule_run(&schedule, &tasks, runner->err);
    struct error later;
    if (rollback_finish(stepping->rollback, undone < 0 ? &later : runner->err) < 0)
        undone = -1;
    stepping->rollback = NULL;
    if (is_here)
        executor->disconnect(executor);
    if (stepping->vigil && undone >= 0 &&
        vigil_await(stepping->vigil, &input->nodes) < 0)
        undone = -1;
    if (settle_losses(stepping, &input->nodes, undone >= 0) < 0 ||
        serving_roll_back(runner) < 0)
        return -1;
    if (undone > 0)
        runner_say(runner->request, "stage %s: %d case%s not %s, %s", stepping->stage,
                   undone, undone == 1 ? " was" : "s were",
                   tasks.count && tasks.items[0].stream.tool ? "finished" : "run",
                   interrupt_requested() ? "since the run was interrupted"
                                         : "for lack of time in the budget");
    runner->unfinished |= undone > 0;
    stepping->is_cut_short |= undone > 0;
    return 0;
}

/* Note the attempts that this command has finished since the last time. */
static void note_finished(struct stepping *stepping)
{
    struct runner *runner = stepping->runner;
    const struct campaign *campaign = runner->campaign;
    for (; stepping->noted < campaign->attempts.count; stepping->noted++) {
        const struct attempt *attempt = campaign->attempts.items[stepping->noted];
        if (attempt->ended && attempt->sequence > campaign->command_sequence &&
            attempt->stage_run->origin != ORIGIN_IMPORTED &&
            !strcmp(attempt->stage_run->stage, stepping->stage))
            map_put(runner->arena, &stepping->finished, attempt->name, attempt);
    }
}

/* How often earlier commands ran the stage. */
static uint64_t count_earlier_runs(const struct campaign *campaign, const char *stage)
{
    uint64_t count = 0;
    VEC_EACH(run, &campaign->stage_runs)
        count += (*run)->sequence < campaign->command_sequence &&
                 !strcmp((*run)->stage, stage);
    return count;
}

/* A resumed stage comes to the same conclusion again. */
static int record_conclusion(struct stepping *stepping,
                             struct stage_conclusion *conclusion)
{
    struct runner *runner = stepping->runner;
    struct store *store = &runner->ledger->store;
    struct digest digest;
    bool is_new = true;
    const char *log = secrets_masked(runner->arena, conclusion->log, NULL);
    if (store_put_input(store, log, strlen(log), &digest, runner->err) < 0)
        return -1;
    VEC_EACH(note, &runner->campaign->notes)
        is_new &= note->sequence < runner->campaign->command_sequence ||
                  !text_equal(note->attachment_sha256, digest.hex);
    struct note note = {.kind = NOTE_COMMENT,
                        .by = "shakedown",
                        .text = secrets_masked(runner->arena, conclusion->text, NULL),
                        .attachment = conclusion->log_name,
                        .attachment_sha256 = digest.hex};
    runner_say(runner->request, "stage %s: %s", stepping->stage, note.text);
    runner_say(runner->request, "stage %s: its log is %s/%s", stepping->stage,
               campaign_path(runner->campaign, INPUTS_FOLDER), digest.hex);
    if (is_new && store_add(store, "note", note_json(&note), runner->err) < 0)
        return -1;
    VEC_EACH(node, &conclusion->faulty)
        if (runner_leave_out(runner, *node, NULL, conclusion->fault) < 0)
            return -1;
    *conclusion = (struct stage_conclusion){0};
    return store_commit(store, runner->err);
}

/* Returns 0 when there is no such step. */
static int take_step(struct stepping *stepping, const struct stage_driver *driver,
                     struct stage_input *input, struct past_results *past)
{
    struct runner *runner = stepping->runner;
    struct arena arena = {0};
    task_list tasks = {0};
    note_finished(stepping);
    if (stepping->vigil) {
        vigil_update(stepping->vigil);
        stepping->stress.patience_s =
            input->vigil->legs ? input->contract->soak->wait_s : 0;
    }
    input->nodes = runner_active_nodes(runner, &arena);
    int result = steps_plan(&arena, driver, input, runner->request, &tasks);
    if (driver->listens)
        results_expect(past, &tasks);
    struct stage_conclusion *conclusion = &input->memory->conclusion;
    if ((conclusion->text && record_conclusion(stepping, conclusion) < 0) ||
        (result && run_step(stepping, &arena, input, &tasks) < 0))
        result = -1;
    arena_release(&arena);
    return result;
}

int steps_run(struct runner *runner, const struct stage_driver *driver,
              struct stage_run **run)
{
    const char *stage = stage_names[driver->stage];
    struct stepping stepping = {runner,
                                stage,
                                {&runner->ledger->store, NULL, runner->request->party},
                                {stage},
                                driver};
    struct stage_memory memory = {0};
    struct past_results past;
    struct stage_input input = {runner->ledger->contract,
                                .is_rehearsal = runner->request->is_rehearsal,
                                .may_sudo = runner->request->may_sudo,
                                .rotation = count_earlier_runs(runner->campaign, stage),
                                .memory = &memory,
                                .results = &past.results,
                                .traffic = runner->request->traffic};
    struct vigil vigil;
    int result;
    if (driver->keeps_vigil) {
        if (vigil_open(&vigil, runner) < 0)
            return -1;
        stepping.vigil = &vigil;
        input.vigil = &vigil.told;
    }
    results_open(&past, runner->campaign, runner->ledger->recall, &stepping.finished);
    past.stage = stage;
    /* After an interruption the later steps are still planned, so that they are missed,
     * unless they follow from the results. */
    while ((result = take_step(&stepping, driver, &input, &past)) > 0 &&
           !(driver->listens && stepping.is_cut_short) && !runner->is_halted &&
           !serving_is_aborted(runner))
        input.step++;
    results_close(&past);
    arena_release(&memory.arena);
    *run = stepping.recorder.run;
    if (result < 0)
        return -1;
    return *run ? manifest_finish_run(runner->ledger, *run, runner->err) : 0;
}
