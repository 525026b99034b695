/* SPDX-License-Identifier: Apache-2.0
 * The controller's half of a rollback. No drill starts before the last is settled, so
 * only the journal's last one can be open. */
#include "runner/rollback.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/hostlist.h"
#include "base/interrupt.h"
#include "base/secrets.h"
#include "base/text.h"
#include "judge/frozen.h"
#include "probes/drill/errand.h"

#define FAULT_FILE ".drill"
#define SETTLED_NOTE "drill-settled"
#define FAILED_TEXT "THE ROLLBACK FAILED"

enum { TICK_MS = 20, QUOTED_BYTES = 300 };

struct rollback {
    struct runner *runner;
    struct fault fault;
    bool told_of_fault, told_of_rollback;
};

static const char *drill_id(const char *name)
{
    return text_starts(name, DRILL_CASE) ? name + strlen(DRILL_CASE) : NULL;
}

static bool is_failure(const struct note *note)
{
    return note->kind == NOTE_FINDING && text_equal(note->by, "shakedown") &&
           text_starts(note->text, FAILED_TEXT);
}

/* The last drill, unless it is settled: by us, or by whoever closed our finding. */
static const struct attempt *find_open(const struct campaign *campaign,
                                       const char **finding)
{
    const struct attempt *last = NULL;
    *finding = NULL;
    VEC_EACH(attempt, &campaign->attempts)
        if (drill_id((*attempt)->name) &&
            (*attempt)->stage_run->origin == ORIGIN_MEASURED)
            last = *attempt;
    VEC_EACH(note, &campaign->notes) {
        if (!last || note->sequence < last->sequence)
            continue;
        if (is_failure(note))
            *finding = note->id;
        if ((note->kind == NOTE_COMMENT && text_equal(note->id, SETTLED_NOTE)) ||
            (note->kind == NOTE_CLOSE && *finding && text_equal(note->id, *finding)))
            last = NULL;
    }
    return last;
}

static int add_note(struct runner *runner, struct note *note, struct error *err)
{
    note->by = "shakedown";
    note->text = secrets_masked(runner->arena, note->text, environ);
    runner_say(runner->request, "%s", note->text);
    return store_add(&runner->ledger->store, "note", note_json(note), err) < 0
               ? -1
               : store_commit(&runner->ledger->store, err);
}

const char *rollback_next_finding(struct runner *runner)
{
    size_t findings = 0;
    VEC_EACH(note, &runner->campaign->notes)
        findings += note->kind == NOTE_FINDING;
    return arena_printf(runner->arena, "F%zu", findings + 1);
}

static int record_failure(struct rollback *rollback, const char *cause,
                          struct error *err)
{
    struct runner *runner = rollback->runner;
    const struct drill *drill = rollback->fault.drill;
    const char *finding;
    find_open(runner->campaign, &finding);
    struct note note = {
        .kind = NOTE_FINDING,
        .severity = SEVERITY_P1,
        .id = finding ? finding : rollback_next_finding(runner),
        .assignee = secrets_masked(runner->arena, drill->observer, environ),
        .text =
            arena_printf(runner->arena,
                         FAILED_TEXT " in drill %s, so its fault MAY STILL BE IN "
                                     "PLACE on %s (%s): %s",
                         drill->id, hostlist_compress(runner->arena, &drill->radius),
                         drill->fault, cause)};
    runner->is_halted = true;
    if (finding)
        runner_say(runner->request, "%s", note.text);
    int result = finding ? 0 : add_note(runner, &note, err);
    runner_say(runner->request,
               "the next `run --approve` tries the rollback again. Or undo the fault "
               "yourself, and say so with `shakedown note --close %s`. The command: %s",
               note.id, drill->rollback);
    return result;
}

static int record_success(struct rollback *rollback, const char *what,
                          struct error *err)
{
    struct runner *runner = rollback->runner;
    struct note note = {.kind = NOTE_COMMENT,
                        .id = SETTLED_NOTE,
                        .text = arena_printf(runner->arena, "drill %s %s",
                                             rollback->fault.drill->id, what)};
    if (add_note(runner, &note, err) < 0)
        return -1;
    fault_remove(&rollback->fault);
    return 0;
}

void rollback_tell(struct rollback *rollback)
{
    if (!rollback)
        return;
    const struct run_request *request = rollback->runner->request;
    const struct drill *drill = rollback->fault.drill;
    struct fault_state state = fault_state(&rollback->fault);
    if (state.is_injected && !rollback->told_of_fault)
        runner_say(request, "drill %s: injecting the fault: %s", drill->id,
                   drill->fault);
    if (state.is_rolling_back && !rollback->told_of_rollback)
        runner_say(request,
                   "drill %s: the rollback is running. It is never cut short, and goes "
                   "on if you leave",
                   drill->id);
    rollback->told_of_fault |= state.is_injected;
    rollback->told_of_rollback |= state.is_rolling_back;
}

/* Ctrl-C does not end these waits. A second one ends us, and not the rollback. */
static bool await(struct rollback *rollback, bool (*is_done)(struct fault *fault))
{
    double until = drill_now() + rollback->fault.drill->wait;
    while (!is_done(&rollback->fault)) {
        if (drill_now() > until)
            return false;
        rollback_tell(rollback);
        poll(NULL, 0, TICK_MS);
    }
    return true;
}

static bool await_proof(struct rollback *rollback)
{
    const struct drill *drill = rollback->fault.drill;
    struct errand errand = {0};
    double until = drill_now() + drill->wait;
    bool is_proven = false;
    runner_say(rollback->runner->request,
               "drill %s: waiting for the proof that service may resume", drill->id);
    for (bool is_over = false; errand.shell || !(is_over || is_proven);) {
        is_over = drill_now() > until || interrupt_requested();
        if (!errand.shell && !is_over && drill_now() >= errand.started + drill->poll)
            errand_start(&errand, &rollback->fault, drill->proof, false, NULL);
        if (is_over || drill_now() > errand.started + drill->deadline)
            errand_stop(&errand);
        poll(NULL, 0, TICK_MS);
        is_proven = errand_tend(&errand) && !errand.is_stopped && errand.status == 0;
    }
    errand_release(&errand);
    return is_proven;
}

static const char *describe_status(struct rollback *rollback, int status)
{
    struct arena *arena = rollback->runner->arena;
    const char *output = fault_output(arena, &rollback->fault),
               *last = strrchr(output, '\n');
    return arena_printf(arena, "it %s%s%.*s",
                        ending_describe(arena, ENDING_EXIT, status),
                        *output ? ": " : "", QUOTED_BYTES, last ? last + 1 : output);
}

/* Only the command that started a drill goes by what its probe has left in the file. */
static int settle(struct rollback *rollback, bool is_own, struct error *err)
{
    static const char *const endless = "it still runs, and is left to go on";
    struct fault *fault = &rollback->fault;
    if (!await(rollback, fault_lock))
        return record_failure(rollback, endless, err);
    struct fault_state state = fault_state(fault);
    if (is_own && fault->lock >= 0 && !state.is_injected)
        return record_success(rollback, "injected nothing", err);
    if (!is_own || !state.is_rolled_back) {
        rollback->told_of_rollback = state.is_concluded = false;
        fault_roll_back(fault);
        rollback_tell(rollback);
        if (!await(rollback, fault_has_ended))
            return record_failure(rollback, endless, err);
        state.rollback_status = fault->status;
    }
    if (state.rollback_status)
        return record_failure(rollback,
                              describe_status(rollback, state.rollback_status), err);
    if (state.is_concluded || (!interrupt_requested() && await_proof(rollback)))
        return record_success(rollback, "was rolled back", err);
    if (!interrupt_requested())
        return record_failure(rollback, "it ended well, but the proof never came", err);
    runner_say(rollback->runner->request, "before service resumes, see the proof: %s",
               fault->drill->proof);
    return record_success(rollback, "was rolled back, and its proof was not awaited",
                          err);
}

const char *rollback_file(struct runner *runner, const char *name)
{
    char real[PATH_MAX];
    const char *evidence = runner->campaign->folder;
    return path_join(runner->arena, realpath(evidence, real) ? real : evidence, name);
}

static struct rollback rollback_new(struct runner *runner,
                                    const struct contract *contract,
                                    const struct drill *drill, const char *folder)
{
    string_list site = contract_environment(runner->arena, contract);
    const char *file = rollback_file(runner, FAULT_FILE);
    return (struct rollback){runner,
                             fault_new(runner->arena, drill, file, folder, &site)};
}

const char *rollback_name_folder(struct runner *runner, struct arena *arena,
                                 struct member *member)
{
    char here[PATH_MAX];
    if (!getcwd(here, sizeof here)) {
        error_format(runner->err, "cannot tell the current folder: %s",
                     strerror(errno));
        return NULL;
    }
    VEC_PUSH(arena, &member->environment,
             arena_printf(arena, FAULT_FOLDER_VARIABLE "=%s", here));
    return arena_strdup(arena, here);
}

int rollback_prepare(struct runner *runner, struct arena *arena, task_list *tasks,
                     struct rollback **rollback)
{
    const struct contract *contract = runner->ledger->contract;
    if (runner->campaign->simulated) /* no fault is real, so no command may be */
        return 0;
    VEC_EACH(task, tasks) {
        struct member *member = task->members.items;
        if (!task->is_here)
            continue;
        const char *here = rollback_name_folder(runner, arena, member);
        if (!here)
            return -1;
        const struct drill *drill = drills_find(contract, drill_id(task->name));
        if (!drill)
            continue;
        *rollback = ARENA_NEW(arena, struct rollback);
        **rollback = rollback_new(runner, contract, drill, here);
        VEC_PUSH(
            arena, &member->environment,
            arena_printf(arena, FAULT_FILE_VARIABLE "=%s", (*rollback)->fault.file));
        runner_say(runner->request,
                   "drill %s: its blast radius is %s, and %s observes. Waiting for a "
                   "healthy start",
                   drill->id, hostlist_compress(arena, &drill->radius),
                   drill->observer);
        if (!fault_lock(&(*rollback)->fault))
            return error_set(runner->err,
                             "the rollback of an earlier drill still runs");
        fault_remove(&(*rollback)->fault);
        return fault_create(&(*rollback)->fault, runner->err);
    }
    return 0;
}

int rollback_finish(struct rollback *rollback, struct error *err)
{
    if (!rollback)
        return 0;
    int result = settle(rollback, true, err);
    fault_unlock(&rollback->fault);
    return result;
}

const char *rollback_folder_of(struct arena *arena, const struct attempt *attempt)
{
    string_list entries =
        json_copy_list(arena, json_array_get(attempt->commands, 0), "environment");
    VEC_EACH(entry, &entries) {
        const char *folder = text_after(*entry, FAULT_FOLDER_VARIABLE "=");
        if (folder && path_is_folder(folder))
            return folder;
    }
    return NULL;
}

static int resume_under(struct runner *runner, const struct contract *contract,
                        const struct attempt *attempt)
{
    const char *id = drill_id(attempt->name);
    const struct drill *drill = drills_find(contract, id);
    struct error ignored;
    if (!drill)
        return error_set(runner->err,
                         "drill %s was never rolled back, and its contract lacks it",
                         id);
    runner_say(runner->request,
               "drill %s began at %s and is not on record as rolled back, so its fault "
               "may still be in place on %s. Its rollback is: %s",
               id, attempt->started, hostlist_compress(runner->arena, &drill->radius),
               drill->rollback);
    if (!runner->request->approved)
        return error_set(runner->err,
                         "nothing is run before drill %s is rolled back: repeat the "
                         "command with --approve",
                         id);
    struct rollback rollback = rollback_new(runner, contract, drill,
                                            rollback_folder_of(runner->arena, attempt));
    rollback.told_of_fault = true;
    fault_create(&rollback.fault, &ignored); /* a full disk must not stop it */
    if (!fault_lock(&rollback.fault))
        runner_say(runner->request, "drill %s: waiting for its earlier commands to end",
                   id);
    fault_unlock(&rollback.fault);
    int result = settle(&rollback, false, runner->err);
    fault_unlock(&rollback.fault);
    return result;
}

struct contract *rollback_contract_of(struct runner *runner,
                                      const struct attempt *attempt)
{
    const struct frozen_contract *then = runner->campaign->contracts.items;
    VEC_EACH(frozen, &runner->campaign->contracts)
        if (frozen->sequence < attempt->sequence)
            then = frozen;
    return frozen_contract_load(runner->campaign, then, runner->err);
}

int rollback_resume(struct runner *runner)
{
    const char *finding;
    const struct attempt *attempt = find_open(runner->campaign, &finding);
    if (!attempt)
        return 0;
    struct contract *contract = rollback_contract_of(runner, attempt);
    int result = contract ? resume_under(runner, contract, attempt) : -1;
    contract_destroy(contract);
    return result;
}
