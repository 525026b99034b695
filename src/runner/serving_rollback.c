/* SPDX-License-Identifier: Apache-2.0
 * The rollback is owed from the journal entry with the wrong output until its finding.
 * Meanwhile a file of that attempt's says how far it got, so that it runs once. */
#include "runner/serving_rollback.h"

#include <poll.h>
#include <string.h>

#include "base/text.h"
#include "contract/inference.h"
#include "probes/drill/fault.h"
#include "runner/rollback.h"

#define FINDING_TEXT "the service gave wrong output"
#define LOG_NAME "rollback.log"

enum { TICK_MS = 20 };

static void note_wrong(void *context, const struct run *run,
                       const struct record *record)
{
    static const char *const metrics[] = {"inference.wrong", "drills.wrong", NULL};
    (void)run;
    *(bool *)context |= text_index(record->metric, metrics) >= 0 &&
                        record->kind == VALUE_NUMBER && record->number > 0;
}

static void pass_run(void *context, const struct run *run)
{
    (void)context, (void)run;
}

static bool shows_wrong(struct runner *runner, const struct attempt *attempt)
{
    const struct stage_run *run = attempt->stage_run;
    struct pool pool = {0};
    struct error ignored;
    bool is_wrong = false;
    if (!attempt->ended || run->origin != ORIGIN_MEASURED ||
        !(text_equal(run->stage, stage_names[STAGE_INFERENCE]) ||
          (text_equal(run->stage, stage_names[STAGE_DRILLS]) &&
           text_starts(attempt->name, DRILL_CASE))))
        return false;
    VEC_EACH(output, &attempt->outputs)
        recall_output_read(runner->ledger->recall, &pool, runner->campaign, attempt,
                           output, &(struct sink){note_wrong, pass_run, &is_wrong},
                           &ignored);
    pool_release(&pool);
    return is_wrong;
}

static bool is_our_finding(const struct note *note)
{
    return note->kind == NOTE_FINDING && text_equal(note->by, "shakedown") &&
           text_starts(note->text, FINDING_TEXT);
}

static int64_t last_finding(const struct campaign *campaign)
{
    int64_t sequence = 0;
    VEC_EACH(note, &campaign->notes)
        sequence = is_our_finding(note) ? note->sequence : sequence;
    return sequence;
}

/* Nothing is run between wrong output and its rollback, so only the last of our own
 * attempts can be owed one. */
static const struct attempt *find_owed(struct runner *runner)
{
    const struct campaign *campaign = runner->campaign;
    const struct attempt *last = NULL;
    VEC_EACH(attempt, &campaign->attempts)
        last = (*attempt)->stage_run->origin == ORIGIN_MEASURED ? *attempt : last;
    return last && last->sequence > last_finding(campaign) && shows_wrong(runner, last)
               ? last
               : NULL;
}

/* A rollback now might undo what a person has done about the service. */
static bool is_seen_to(const struct campaign *campaign, const struct attempt *attempt)
{
    VEC_EACH(note, &campaign->notes)
        if (note->sequence > attempt->sequence &&
            (note->kind == NOTE_REPAIR || note->kind == NOTE_BASELINE) &&
            (!note->stage || text_equal(note->stage, stage_names[STAGE_INFERENCE])))
            return true;
    return false;
}

/* `log` may be NULL. */
static int record(struct runner *runner, const struct attempt *attempt,
                  enum severity severity, const char *outcome, const char *log)
{
    struct arena *arena = runner->arena;
    struct store *store = &runner->ledger->store;
    struct digest digest;
    struct note note = {
        .kind = NOTE_FINDING,
        .severity = severity,
        .id = rollback_next_finding(runner),
        .by = "shakedown",
        .text = arena_printf(arena, FINDING_TEXT " in '%s' of %s, and %s",
                             attempt->name, attempt->stage_run->path, outcome),
        .attachment = log ? LOG_NAME : NULL,
        .attachment_sha256 = log ? digest.hex : NULL};
    runner_say(runner->request, "%s: %s", note.id, note.text);
    if (log && store_put_input(store, log, strlen(log), &digest, runner->err) < 0)
        return -1;
    if (log)
        runner_say(runner->request, "what the rollback printed is in %s/%s",
                   campaign_path(runner->campaign, INPUTS_FOLDER), digest.hex);
    return store_add(store, "note", note_json(&note), runner->err) < 0
               ? -1
               : store_commit(store, runner->err);
}

/* Ctrl-C does not end these waits. A second one ends us, and not the rollback. */
static int run_once(struct runner *runner, struct fault *fault)
{
    struct error ignored;
    fault_create(fault, &ignored); /* a full disk must not stop it */
    for (bool has_told = false; !fault_lock(fault); has_told = true) {
        if (!has_told)
            runner_say(runner->request, "waiting for the rollback, which still runs");
        poll(NULL, 0, TICK_MS);
    }
    struct fault_state state = fault_state(fault);
    if (state.is_rolled_back)
        return state.rollback_status;
    fault_roll_back(fault);
    runner_say(runner->request,
               FINDING_TEXT ", so the rollback is running. It is never cut short, and "
                            "goes on if you leave");
    while (!fault_has_ended(fault))
        poll(NULL, 0, TICK_MS);
    return fault->status;
}

static int roll_back(struct runner *runner, const struct contract *contract,
                     const struct attempt *attempt)
{
    struct arena *arena = runner->arena;
    const char *command = contract->inference ? contract->inference->rollback : NULL;
    if (!command)
        return record(runner, attempt, SEVERITY_P2,
                      "the contract declares no rollback, so that build may still be "
                      "serving",
                      NULL);
    const char *file = rollback_file(
        runner, arena_printf(arena, ".rollback-%lld", (long long)attempt->sequence));
    struct fault fault = {&(struct drill){.rollback = command},
                          file,
                          arena_printf(arena, "%s.log", file),
                          rollback_folder_of(arena, attempt),
                          contract_environment(arena, contract),
                          .lock = -1,
                          .shell = -1};
    bool has_ended = fault_state(&fault).is_rolled_back;
    if (!has_ended && is_seen_to(runner->campaign, attempt))
        return record(runner, attempt, SEVERITY_P2,
                      "no rollback was seen to end. None is run now, since a repair "
                      "or a new baseline is on record",
                      NULL);
    if (!has_ended && !runner->request->approved)
        return error_set(runner->err,
                         FINDING_TEXT " in %s, and nothing is run before its rollback "
                                      "(%s): repeat the command with --approve",
                         attempt->stage_run->path, command);
    int status = run_once(runner, &fault);
    int result =
        record(runner, attempt, status ? SEVERITY_P1 : SEVERITY_P2,
               status ? arena_printf(arena,
                                     "ITS ROLLBACK FAILED, so that build may still be "
                                     "serving: it %s",
                                     ending_describe(arena, ENDING_EXIT, status))
                      : "its rollback went well: it exited with status 0",
               arena_printf(arena, "%s\n", fault_whole_output(arena, &fault)));
    if (result == 0)
        fault_remove(&fault);
    fault_unlock(&fault);
    return result;
}

int serving_roll_back(struct runner *runner)
{
    const struct attempt *attempt = find_owed(runner);
    struct contract *contract = attempt ? rollback_contract_of(runner, attempt) : NULL;
    int result = !attempt ? 0 : contract ? roll_back(runner, contract, attempt) : -1;
    contract_destroy(contract);
    return result;
}

bool serving_is_aborted(const struct runner *runner)
{
    return last_finding(runner->campaign) > runner->campaign->command_sequence;
}
