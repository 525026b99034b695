/* SPDX-License-Identifier: Apache-2.0
 * How a leg went. The leader's kept lines go to the load's own reader, whose records
 * end here. */
#include <math.h>

#include "base/text.h"
#include "tools/soak/book.h"

/* The other ranks may print their errors this long before we know of the cause. */
enum { LOSS_NOTICED_S = 120, STOP_NOTICED_S = 10 };
enum { MOST_FINDINGS = 64 };

struct hearing {
    struct arena *arena;
    const struct soak_account *account;
    struct leg_outcome outcome;
    double interruptions;
    const char *doubt; /* why the load's reader finds it incomplete */
    unsigned doubt_line;
    const char *hosts;
    int64_t ranks;
    bool is_on_cpus;
};

static unsigned raw_line(const struct soak_account *account, unsigned line)
{
    size_t count = account->open.kept_lines.count;
    return !count || !line
               ? account_leg(account)->line
               : account->open.kept_lines.items[(line < count ? line : count) - 1];
}

static const char *copy(const struct hearing *hearing, const char *text)
{
    return text ? arena_strdup(hearing->arena, text) : NULL;
}

static void hear_record(void *context, const struct run *run,
                        const struct record *record)
{
    struct hearing *hearing = context;
    struct leg_outcome *outcome = &hearing->outcome;
    (void)run;
    if (record->kind == VALUE_TEXT && text_equal(record->metric, "train.plan"))
        VEC_PUSH(hearing->arena, &outcome->plan,
                 (struct label){copy(hearing, labels_get(record->labels, "setting")),
                                copy(hearing, record->text)});
    if (record->kind != VALUE_NUMBER)
        return;
    if (text_equal(record->metric, "collective.wrong") && record->number > 0) {
        outcome->wrong += record->number;
        outcome->wrong_line = raw_line(hearing->account, record->line);
    } else if (text_equal(record->metric, "goodput.time") &&
               text_equal(labels_get(record->labels, "cause"), "useful")) {
        outcome->useful_s = record->number;
    } else if (text_equal(record->metric, "train.interruptions") &&
               !record->labels->count) {
        hearing->interruptions = record->number;
    }
}

/* The blame for a failure goes with the failure, which may yet be excused. */
static void hear_finding(struct hearing *hearing, const struct finding *finding)
{
    struct leg_outcome *outcome = &hearing->outcome;
    bool is_blame = finding->severity == SEVERITY_P1,
         is_wrong = is_blame && text_starts(finding->text, "wrong data");
    if (is_wrong && !outcome->wrong_part)
        outcome->wrong_part = copy(hearing, finding->part);
    if (is_blame && !is_wrong && !outcome->failed_part)
        outcome->failed_part = copy(hearing, finding->part);
    if (is_blame ? !is_wrong : outcome->findings.count >= MOST_FINDINGS)
        return;
    VEC_PUSH(hearing->arena, &outcome->findings,
             (struct finding){finding->severity, copy(hearing, finding->part),
                              copy(hearing, finding->text),
                              copy(hearing, finding->next),
                              .line = raw_line(hearing->account, finding->line)});
}

static void hear_facts(struct hearing *hearing, const struct labels *facts)
{
    static const char *const carried[] = {
        "hosts",        "nodes",     "ranks",     "gpus",
        "op",           "transport", "network",   "gpudirect",
        "nvls",         "sharp",     "offload",   "nccl_settings",
        "nccl_version", "datatype",  "algorithm", "gpu_model",
        "accelerator",  NULL};
    VEC_EACH(label, facts)
        if (text_index(label->key, carried) >= 0)
            VEC_PUSH(
                hearing->arena, &hearing->outcome.facts,
                (struct label){copy(hearing, label->key), copy(hearing, label->value)});
    hearing->hosts = copy(hearing, labels_get(facts, "hosts"));
    hearing->ranks = labels_integer(facts, "ranks", 0);
    hearing->is_on_cpus = text_equal(labels_get(facts, "accelerator"), "cpu");
}

static void hear_run(void *context, const struct run *run)
{
    struct hearing *hearing = context;
    const struct soak_account *account = hearing->account;
    struct leg_outcome *outcome = &hearing->outcome;
    unsigned line = raw_line(account, run->reason_line);
    if (!outcome->facts.count)
        hear_facts(hearing, run->facts);
    VEC_EACH(finding, &run->findings)
        hear_finding(hearing, finding);
    if (run->status == RUN_FAILED && text_starts(run->reason, "wrong data")) {
        outcome->wrong_text = copy(hearing, run->reason);
        outcome->wrong = fmax(outcome->wrong, 1);
        outcome->wrong_line = outcome->wrong_line ? outcome->wrong_line : line;
    } else if (run->status == RUN_FAILED) {
        outcome->failure = (struct incident){
            .count = 1, .line = line, .text = copy(hearing, run->reason)};
    } else if (run->status == RUN_INCOMPLETE &&
               run->reason_line <
                   account->open.kept_lines.count + !account->open.has_end) {
        /* At the end it only misses the rows that the passes stand for. */
        hearing->doubt = copy(hearing, run->reason);
        hearing->doubt_line = line;
    }
}

static void hear_leader(struct hearing *hearing)
{
    const struct soak_account *account = hearing->account;
    const struct leg_state *open = &account->open;
    struct buffer text = {0};
    struct pool pool = {0};
    struct error err;
    if (!open->kept.length)
        return;
    buffer_add(&text, open->kept.data, open->kept.length);
    /* The ledger of a job that was cut off ends with its last sign of life. */
    if (!open->has_end && account->is_training)
        buffer_printf(&text,
                      "{\"train\": \"exit\", \"t\": %.6f, \"rank\": 0, \"stopped\": "
                      "true}\n",
                      open->last_t);
    else if (!open->has_end)
        buffer_puts(&text, "{\"end\": \"done\"}\n");
    if (tools_read(&pool,
                   &(struct source){account->source.file, .origin = ORIGIN_MEASURED,
                                    .tool = account->course.load},
                   buffer_text(&text), &(struct sink){hear_record, hear_run, hearing},
                   &err) < 0)
        hearing->doubt = "this release cannot read the output of its load";
    pool_release(&pool);
    buffer_release(&text);
}

static const char *find_unfitness(const struct hearing *hearing)
{
    const struct soak_account *account = hearing->account;
    const struct soak_leg *leg = account_leg(account);
    if (hearing->doubt && (!account->is_training || !leg->passes))
        return hearing->doubt;
    if (!leg->passes)
        return account->is_training ? "the job printed no event of a step"
                                    : "the load made no checked pass";
    if (!text_equal(hearing->hosts, leg->host_list))
        return "the load ran on other hosts than were watched";
    if (leg->gpus && hearing->is_on_cpus)
        return "the job ran on CPUs, and left the GPUs idle";
    if (hearing->ranks < leg->gpus * (int64_t)leg->hosts)
        return arena_printf(hearing->arena, "the load had %lld ranks for %lld GPUs",
                            (long long)hearing->ranks,
                            (long long)leg->gpus * (long long)leg->hosts);
    return NULL;
}

static void find_failure(struct hearing *hearing)
{
    const struct soak_account *account = hearing->account;
    const struct soak_leg *leg = account_leg(account);
    struct leg_outcome *outcome = &hearing->outcome;
    struct incident *failure = &outcome->failure;
    double ended_s = fmin(leg->leader_ended_s, leg->until_s),
           at_s = fmin(leg->fault_s, ended_s);
    if (failure->count == 0 && leg->crash.count > 0 && leg->passes &&
        !leg->has_finished && outcome->wrong == 0 && !leg->wrong.count) {
        *failure = leg->crash;
        outcome->failed_part = leg->crashed_node;
        at_s = leg->crash.until_s;
    } else if (failure->count == 0 && !leg->has_finished &&
               ended_s - leg->progress_s > account->wait_s) {
        *failure = (struct incident){
            .count = 1,
            .line = account->rate_line ? account->rate_line : leg->line,
            .text = arena_printf(hearing->arena, "the load made no progress for %.0f s",
                                 ended_s - leg->progress_s)};
        at_s = leg->progress_s + account->wait_s;
    }
    failure->from_s = fmin(fmax(leg->progress_s, leg->from_s), at_s);
    failure->until_s = at_s;
    if (leg->lost_s <= at_s + LOSS_NOTICED_S ||
        leg->sampler_ended_s <= at_s + STOP_NOTICED_S ||
        (leg->is_interrupted && ended_s <= at_s + STOP_NOTICED_S))
        failure->count = 0;
}

struct leg_outcome leg_outcome(struct arena *arena, const struct soak_account *account)
{
    const struct soak_leg *leg = account_leg(account);
    struct hearing hearing = {arena, account, {.useful_s = NAN}};
    struct leg_outcome *outcome = &hearing.outcome;
    hear_leader(&hearing);
    if (!isnan(leg->relaunched_s))
        outcome->relaunches = fmax(0, hearing.interruptions - outcome->failure.count);
    if (account->open.has_dropped)
        outcome->useful_s = NAN;
    find_failure(&hearing);
    outcome->unfit = find_unfitness(&hearing);
    outcome->unfit_line = hearing.doubt_line ? hearing.doubt_line : leg->line;
    bool is_lost = !isnan(leg->lost_s) || !isnan(leg->sampler_ended_s),
         has_failed =
             outcome->failure.count > 0 || outcome->wrong > 0 || leg->wrong.count;
    outcome->ending = !leg->is_over         ? "cut"
                      : leg->is_interrupted ? "interrupted"
                      : has_failed          ? "failed"
                      : is_lost             ? "lost"
                      : outcome->unfit      ? "unfit"
                                            : "finished";
    return *outcome;
}
