/* SPDX-License-Identifier: Apache-2.0
 * Takes a log's lines in turn, and keeps what the dialect finds in them. */
#include "tools/train/logs/account.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

enum { MOST_RANKS = 10000000, RECENT_SAVES = 4096 };
/* The ranks of one launch begin to print within this time of each other. */
#define LAUNCH_SPREAD_S 600
/* And they stamp one step within this time, even by the clocks of several nodes. */
#define STEP_SPREAD_S 10

static void open_draft(struct account *account)
{
    account->draft = (struct draft){.began = NAN, .stepped_at = NAN, .ended_at = NAN};
    account->was_cancelled = false;
}

static void touch(struct account *account)
{
    account->draft.line =
        account->draft.line ? account->draft.line : account->line->number;
}

/* Lightning's and DeepSpeed's launchers, under whichever framework. */
static void take_launcher(struct draft *draft, const char *text)
{
    account_size(&draft->ranks,
                 scan_count(text, "processes registered. Starting with "));
    account_size(&draft->ranks, scan_count(text, "] dist_world_size="));
    account_size(&draft->nodes, scan_count(text, "] nnodes="));
}

void account_read(struct account *account, const struct dialect *dialect,
                  const dialect_lines *lines)
{
    void *state = arena_alloc(account->arena, dialect->state_size + 1);
    account->latest = NAN;
    account->quoted = (struct quoted_rates){NAN, NAN, NAN, NAN, NAN, NAN};
    open_draft(account);
    VEC_EACH(line, lines) {
        account->line = line;
        account->end = lines->items + lines->count;
        account->latest = fmax(account->latest, line->time);
        dialect->take(account, state, line->text);
        if (account->rest)
            break;
        if (!account->draft.step_line)
            take_launcher(&account->draft, line->text);
        account_watch(account);
    }
    if (dialect->finish && !account->rest)
        dialect->finish(account, state);
    account_settle(account);
}

bool account_relaunch(struct account *account)
{
    bool is_whole = draft_is_whole(&account->draft);
    if (is_whole && account->stops_at_next_job) {
        account->rest = account->draft.sequel ? account->draft.sequel : account->line;
        return false;
    }
    account_settle(account);
    if (!is_whole)
        account_doubt(account, false, account->line->number,
                      "the job began again without having ended");
    open_draft(account);
    return true;
}

bool account_is_relaunch(const struct account *account)
{
    const struct draft *draft = &account->draft;
    double time = account->line->time;
    /* The ranks' logs may stand one after the other. */
    bool is_of_other_rank =
        time < draft->stepped_at && fabs(time - draft->began) < LAUNCH_SPREAD_S;
    return draft->step_line && !is_of_other_rank;
}

void account_sequel(struct account *account)
{
    struct draft *draft = &account->draft;
    if (draft->step_line && (!draft->sequel || draft->sequel_has_steps))
        draft->sequel = account->line;
    draft->sequel_has_steps = false;
}

/* Under the probe a stamp is the line's arrival, which a buffer may have delayed. */
bool account_stamps_differ(const struct account *account, double a, double b)
{
    return account->stops_at_next_job && fabs(a - b) > STEP_SPREAD_S;
}

void account_begin(struct account *account)
{
    account_sequel(account);
    if (account_is_relaunch(account) && !account_relaunch(account))
        return;
    touch(account);
    account->draft.shows_start = true;
    if (!account->draft.step_line)
        account->draft.began = account->line->time;
}

void account_progress(struct account *account)
{
    touch(account);
    account->has_trained = true;
    account->draft.sequel = NULL;
    account->draft.step_line = account->line->number;
    account->draft.stepped_at = account->latest;
}

void account_end(struct account *account)
{
    if (!account->draft.has_end)
        account->draft.ended_at = account->latest;
    account->draft.has_end = true;
    account->draft.sequel = NULL;
}

struct entry account_entry(const struct account *account, int64_t number)
{
    struct entry entry = {train_step_new(number, account->line->number),
                          account->line->time,
                          NAN,
                          NAN,
                          NAN,
                          NAN,
                          NAN,
                          NAN,
                          NAN};
    entry.step.ended = account->line->time;
    return entry;
}

void entry_read_loss(struct entry *entry, const char *text, const char *marker)
{
    entry->step.loss = scan_number(text, marker);
    entry->step.bad = scan_is_not_finite(text, marker);
}

/* The index of the first entry at or after that step. */
static size_t find_entry(const struct draft *draft, int64_t number)
{
    size_t low = 0;
    for (size_t high = draft->entries.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (draft->entries.items[middle].step.number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The job is as fast as its slowest rank. */
static void merge(struct entry *kept, const struct entry *again)
{
    struct train_step *step = &kept->step;
    kept->step_s = fmax(kept->step_s, again->step_s);
    kept->batch = fmin(kept->batch, again->batch);
    kept->rank_rate = fmin(kept->rank_rate, again->rank_rate);
    kept->sample_rate = fmin(kept->sample_rate, again->sample_rate);
    step->flops = fmin(step->flops, again->step.flops);
    step->mfu = fmin(step->mfu, again->step.mfu);
    step->loss = isnan(step->loss) ? again->step.loss : step->loss;
    step->bad = step->bad ? step->bad : again->step.bad;
    step->skipped = step->skipped ? step->skipped : again->step.skipped;
}

/* Jobs with one seed have the same losses, and some logs have none. A late line amid
 * the steps, which has a duration of its own, is a rank's whatever its stamp. */
static bool is_of_other_job(const struct account *account, const struct entry *kept,
                            const struct entry *again)
{
    const struct draft *draft = &account->draft;
    bool is_clocked = isnan(again->step_s) && isnan(again->rank_rate);
    return fabs(kept->step.loss - again->step.loss) > 0 ||
           ((draft->sequel || draft_is_whole(draft) || is_clocked) &&
            again->step.number != draft->current &&
            account_stamps_differ(account, kept->clock, again->clock));
}

void account_step(struct account *account, const struct entry *entry)
{
    struct draft *draft = &account->draft;
    int64_t number = entry->step.number;
    if (number <= 0)
        return;
    size_t at = find_entry(draft, number);
    if (at < draft->entries.count) {
        struct entry *kept = &draft->entries.items[at];
        bool is_last = at + 1 == draft->entries.count;
        if (kept->step.number == number &&
            (is_last || !is_of_other_job(account, kept, entry))) {
            merge(kept, entry);
            draft->sequel_has_steps = true;
            draft->current = number;
            return;
        }
        if (!account_relaunch(account))
            return;
    }
    VEC_PUSH(account->arena, &draft->entries, *entry);
    draft->current = number;
    account_progress(account);
    draft->step_line = entry->step.line;
}

struct logged_save *account_save(struct account *account, int64_t step)
{
    struct draft *draft = &account->draft;
    struct train_life blank = {0};
    for (size_t i = draft->saves.count; i-- && draft->saves.count - i < RECENT_SAVES;)
        if (draft->saves.items[i].save.step == step)
            return &draft->saves.items[i];
    touch(account);
    VEC_PUSH(account->arena, &draft->saves,
             (struct logged_save){
                 *train_save_add(account->arena, &blank, step, account->line->number),
                 account->line->time});
    return VEC_LAST(&draft->saves);
}

void account_evaluation(struct account *account, int64_t after, double seconds,
                        double ended)
{
    struct draft *draft = &account->draft;
    if (seconds > 0)
        VEC_PUSH(account->arena, &draft->pauses,
                 (struct logged_pause){after, {"evaluation", ended, seconds}});
}

void account_set(struct account *account, const char *name, const char *value)
{
    if (value && !account->rest && !train_setting_find(&account->job->manifest, name))
        VEC_PUSH(account->arena, &account->job->manifest,
                 (struct train_setting){name, value, account->line->number});
}

void account_set_count(struct account *account, const char *name, int64_t value)
{
    if (value >= 0 && !train_setting_find(&account->job->manifest, name))
        account_set(account, name,
                    arena_printf(account->arena, "%lld", (long long)value));
}

void account_set_parallel(struct account *account, int64_t tp, int64_t pp, int64_t cp,
                          int64_t ep)
{
    static const char *const names[] = {"tp", "pp", "cp", "ep"};
    const int64_t degrees[] = {tp, pp, cp, ep};
    string_list parts = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (degrees[i] > 1)
            VEC_PUSH(account->arena, &parts,
                     arena_printf(account->arena, "%s%lld", names[i],
                                  (long long)degrees[i]));
    account_set(account, "parallel",
                parts.count ? text_join(account->arena, &parts, " ") : "data");
}

double account_setting(const struct account *account, const char *name)
{
    return scan_positive(train_setting_find(&account->job->manifest, name), "");
}

void account_size(int *size, int64_t value)
{
    if (value > 0 && value <= MOST_RANKS)
        *size = (int)value;
}

void account_doubt(struct account *account, bool is_failure, unsigned line,
                   const char *format, ...)
{
    if (account->doubt.text && (account->doubt.is_failure || !is_failure))
        return;
    va_list args;
    va_start(args, format);
    account->doubt = (struct dialect_doubt){arena_vprintf(account->arena, format, args),
                                            line, is_failure};
    va_end(args);
}
