/* SPDX-License-Identifier: Apache-2.0
 * Reads `probe drill`. Whether a drill ended safely is a run of its own, since that
 * counts even where the drill has tested nothing. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "tools/drill/account.h"
#include "tools/tool.h"

enum { NEWEST_VERSION = 1 };

#define OF_SAFETY                                                                      \
    "drills.aborted", "drills.rollback_failed", "drills.unproven", "drills.proof_time"
#define OF_RECOVERY                                                                    \
    "drills.fault*", "drills.path*", "drills.alarm*", "drills.counter_rise",           \
        "drills.admission", "drills.misplaced", "drills.job*", "drills.beside",        \
        "drills.goodput", "drills.restart*", "drills.lost_state",                      \
        "drills.wrong_restores", "drills.loss_difference", "drills.management*",       \
        "drills.false_health", "drills.monitor*"

static const char *const serving_yields[] = {DRILL_SERVICE_METRICS, NULL};
static const char *const wrong_yields[] = {DRILL_WRONG_METRICS, NULL};
static const char *const safety_yields[] = {OF_SAFETY, NULL}, *const recovery_yields[] =
                                                                  {OF_RECOVERY, NULL};

static void emit_abort(const struct account *account)
{
    if (account->is_blind)
        account_lack(account, "drills.aborted", "the drill was broken off, since %s",
                     account->abort);
    else
        account_number(account, "drills.aborted", account->abort != NULL,
                       account->abort ? account->abort_line
                                      : account->phases[PHASE_ROLLBACK].line);
    if (account->abort)
        reading_finding(account->reading, account->run, SEVERITY_P2,
                        account->abort_line, NULL, "drill %s was aborted: %.300s",
                        account->drill.id, account->abort);
}

static void emit_safety(const struct account *account)
{
    int status = account->phases[PHASE_ROLLBACK].status;
    const struct poll *proof =
        account_first_good(account, "proof", account_began(account, PHASE_PROOF));
    emit_abort(account);
    if (status < 0)
        account_lack(account, "drills.rollback_failed",
                     "it had not ended within `wait`");
    else
        account_number(account, "drills.rollback_failed", status != 0,
                       account->phases[PHASE_ROLLBACK].line);
    if (status != 0)
        account_lack(account, "drills.unproven", "the rollback did not end well");
    else
        account_number(account, "drills.unproven", !proof,
                       proof ? proof->line : account->phases[PHASE_PROOF].line);
    if (proof)
        account_number(account, "drills.proof_time",
                       proof->ended - account_began(account, PHASE_ROLLBACK),
                       proof->line);
}

/* The site's word on whether its fault took outranks what other checks suggest. */
static int count_sightings(const struct account *account)
{
    poll_list polls = account_polls(account, "confirm", NULL);
    bool is_confirmed = false;
    VEC_EACH(poll, &polls)
        is_confirmed |=
            poll->status == 0 && poll->ended >= account_began(account, PHASE_INJECT);
    if (account->drill.confirm && !is_confirmed)
        return 0;
    return is_confirmed + services_saw_fault(account) + job_saw_fault(account) +
           serving_saw_fault(account);
}

/* A link or a server that came back by itself would look like a recovery, and a job
 * that is placed on it like a mistake. Other kinds of fault may be over in a moment. */
static bool has_gone_by_itself(const struct account *account)
{
    poll_list polls = account_polls(account, "confirm", NULL);
    bool was_there = false, is_gone = false;
    if (!text_equal(account->drill.kind, "path") &&
        !text_equal(account->drill.kind, "server"))
        return false;
    VEC_EACH(poll, &polls) {
        if (poll->status < 0 || poll->ended < account_began(account, PHASE_INJECT) ||
            poll->ended > account_began(account, PHASE_ROLLBACK))
            continue;
        is_gone = was_there && poll->status != 0;
        was_there |= poll->status == 0;
    }
    return is_gone;
}

static const char *why_untested(const struct account *account)
{
    int status = account->phases[PHASE_INJECT].status;
    const char *output = account->phases[PHASE_INJECT].output;
    if (account->abort)
        return arena_printf(account->arena, "the drill was aborted: %s",
                            account->abort);
    if (status < 0)
        return "the injection had not ended within `wait`";
    if (status)
        return arena_printf(account->arena, "the injection exited with status %d%s%s",
                            status, *output ? ": " : "",
                            strrchr(output, '\n') ? strrchr(output, '\n') + 1 : output);
    if (isnan(account_began(account, PHASE_INJECT)) ||
        isnan(account_began(account, PHASE_HOLD)))
        return "the fault was not shown to be held";
    if (isnan(account_began(account, PHASE_OVER)) ||
        isnan(account_began(account, PHASE_AFTER)))
        return "the fault was not shown to be undone";
    if (has_gone_by_itself(account))
        return "`confirm` shows that the fault went away before the rollback";
    if (count_sightings(account))
        return NULL;
    if (!account->drill.confirm && serving_doubt(account))
        return serving_doubt(account);
    return account->drill.confirm
               ? "`confirm` never showed the fault, so the drill proves nothing"
               : "the fault never showed in any check, so the drill proves nothing; if "
                 "it is meant to go unnoticed, give `confirm`";
}

static void emit_fault(const struct account *account, unsigned line)
{
    double seconds =
        account_began(account, PHASE_ROLLBACK) - account_began(account, PHASE_INJECT);
    const char *held =
        arena_printf(account->arena, "%.0f", floor(fmin(seconds, account->drill.hold)));
    reading_number(account->reading, account->run, "drills.fault_seen",
                   count_sightings(account), NULL,
                   reading_label(account->reading, NULL, "lasting", held), line);
    account_number(account, "drills.fault_time", seconds, line);
}

static void emit_recovery(const struct account *account)
{
    emit_fault(account, account->phases[PHASE_INJECT].line);
    services_emit(account);
    counters_emit(account);
    monitor_emit(account);
    job_emit(account);
}

static void emit_serving(const struct account *account)
{
    serving_emit(account);
    if (!account->traffic->account.wrong.text)
        serving_emit_wrong(account);
}

/* What may be in doubt while the rest is not. */
struct part {
    uint64_t number;
    const char *const *yields;
    void (*emit)(const struct account *account);
};

static int emit_part(struct account *account, struct part part, const char *doubt,
                     struct error *err)
{
    struct reading *reading = account->reading;
    unsigned line = account->phases[PHASE_INJECT].line;
    struct run *run = account->run = reading_new_run(reading, line);
    run->yields = part.yields;
    run->content =
        hash_text(part.number, json_get_text(account->observed->first, "time"));
    reading_fact(reading, run, "drill", account->drill.id);
    if (doubt)
        reading_mark(reading, run, RUN_INCOMPLETE, line, "%s", doubt);
    if (reading_open(reading, run, err) < 0)
        return -1;
    if (!doubt)
        part.emit(account);
    reading_close(reading, run);
    return 0;
}

static int emit_tested(struct account *account, struct error *err)
{
    const char *doubt = why_untested(account);
    if (emit_part(account, (struct part){1, recovery_yields, emit_recovery}, doubt,
                  err) < 0)
        return -1;
    if (!account->drill.service.traffic)
        return 0;
    return emit_part(account, (struct part){2, serving_yields, emit_serving},
                     doubt ? doubt : serving_doubt(account), err);
}

static void check_injected(const struct account *account)
{
    if (!isnan(account_began(account, PHASE_ROLLBACK)))
        return;
    int phase = PHASE_BASELINE;
    while (phase < PHASE_INJECT && !account->phases[phase].lack)
        phase++;
    const char *lack = account->phases[phase].lack;
    reading_mark(account->reading, account->run, RUN_INCOMPLETE,
                 account->phases[phase].line, DRILL_UNTOUCHED "%s%s",
                 lack ? ", since " : "", lack ? lack : "");
}

static int read_drill(struct reading *reading, struct observed *observed,
                      struct error *err)
{
    struct account account;
    struct run *run = observed->run;
    if (account_gather(&account, reading, observed))
        check_injected(&account);
    bool is_whole = run->status == RUN_OK;
    run->yields = is_whole ? safety_yields : run->yields;
    if (reading_open(reading, run, err) < 0)
        return -1;
    if (is_whole)
        emit_safety(&account);
    course_emit(&account);
    reading_close(reading, run);
    if (is_whole && emit_tested(&account, err) < 0)
        return -1;
    /* Wrong output counts however the drill went, even if it never began. */
    return account.traffic->account.wrong.text
               ? emit_part(&account, (struct part){3, wrong_yields, serving_emit_wrong},
                           NULL, err)
               : 0;
}

static bool recognise_drill(const char *text)
{
    return strstr(text, OBSERVED_MARK("drill"));
}

static int read_drills(struct reading *reading, struct error *err)
{
    return observed_follow(reading, "drill", NEWEST_VERSION, account_keep, read_drill,
                           err);
}

const struct tool tool_drill = {
    .name = "drill",
    .summary = "A drill of shakedown run drills",
    .input = TOOL_LOG,
    .is_ours = true,
    .yields =
        (const char *const[]){OF_SAFETY, OF_RECOVERY, DRILL_SERVICE_METRICS, NULL},
    .command = "shakedown run drills --approve",
    .explains_exit = true,
    .recognise = recognise_drill,
    .read = read_drills,
};
