/* SPDX-License-Identifier: Apache-2.0
 * Reads a framework's log that came without our probe. */
#include "tools/train/logs/loose.h"

#include <math.h>

#include "analysis/training/pace.h"
#include "base/text.h"
#include "tools/train/figures.h"

/* How far into a line its time stamp may begin. */
enum { STAMP_REACH = 100 };
/* One for each other dialect: a log that is given many times would take as many. */
enum { MOST_OTHERS = 5 };

/* A stamp at the line's start counts as a prefix, and so lies before its text. Only
 * a piece that another follows on the same line may have been moved elsewhere. */
static double stamp_of(const struct reading *reading, const struct log_line *line)
{
    const char *start = line->text;
    if (line == VEC_LAST(&reading->log.lines) || line[1].number != line->number)
        while (start != reading->text && start[-1] && line->text - start < STAMP_REACH)
            start--;
    return scan_stamp(start, (size_t)(line->text - start) + STAMP_REACH);
}

/* None, if the job also printed events: their reader has told of it. */
static dialect_lines gather(struct reading *reading)
{
    const struct tool *events = tool_find("train");
    dialect_lines lines = {0};
    VEC_EACH(line, &reading->log.lines) {
        if (!text_starts(line->text, "{\""))
            VEC_PUSH(&reading->scratch, &lines,
                     (struct dialect_line){line->text, line->number,
                                           stamp_of(reading, line)});
        else if (events->recognise(line->text))
            return (dialect_lines){0};
    }
    return lines;
}

static void emit_quoted(struct reading *reading, struct run *run,
                        const struct account *account)
{
    struct pace pace = pace_of(&reading->scratch, account->job, LOADER_UNKNOWN);
    const struct quoted_rates *quoted = &account->quoted;
    int known_ranks = account->job->lives.items->ranks;
    double ranks = known_ranks ? (double)known_ranks : NAN;
    const struct {
        const char *metric;
        double measured, quoted;
    } rates[] = {{"train.throughput", pace.tokens_per_s,
                  fmin(quoted->tokens_per_s, quoted->rank_tokens_per_s * ranks)},
                 {"train.gpu_throughput", pace.tokens_per_s / ranks,
                  fmin(quoted->rank_tokens_per_s, quoted->tokens_per_s / ranks)},
                 {"train.sample_rate", pace.samples_per_s, quoted->samples_per_s},
                 {"train.step_time", pace.step_s, quoted->step_s},
                 {"train.flops", pace.flops, quoted->flops / 1e12},
                 {"train.mfu",
                  isnan(pace.flops) || !account->job->accelerator ? pace.mfu : 0,
                  100 * quoted->mfu}};
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        if (isnan(rates[i].measured))
            train_number(reading, run, rates[i].metric, rates[i].quoted, NULL,
                         quoted->line);
}

static int emit_job(struct reading *reading, const struct account *account,
                    struct error *err)
{
    const struct train_job *job = account->job;
    const struct dialect_doubt *doubt = &account->doubt;
    struct run *run = reading_new_run(reading, job->lives.items->line);
    train_add_facts(reading, run, job);
    if (doubt->text)
        reading_mark(reading, run, doubt->is_failure ? RUN_FAILED : RUN_INCOMPLETE,
                     doubt->line, "%s", doubt->text);
    if (reading_open(reading, run, err) < 0)
        return -1;
    train_emit(reading, run, job);
    emit_quoted(reading, run, account);
    if (job->target_line && isnan(job->time_to_target))
        reading_unavailable(reading, run, "train.time_to_target",
                            "the log does not say when the run began and ended", NULL,
                            job->target_line);
    reading_close(reading, run);
    return 0;
}

static struct account read_job(struct arena *arena, const struct dialect *dialect,
                               const dialect_lines *lines, struct train_job *job)
{
    struct account account = {arena, job, .stops_at_next_job = true};
    *job = train_job_new();
    account_read(&account, dialect, lines);
    return account;
}

/* Of the lines in which a launch began and made its steps. */
static bool is_within(const struct train_job *job, unsigned line)
{
    size_t low = 0, high = job->lives.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        bool is_later = job->lives.items[middle].line > line;
        high = is_later ? middle : high;
        low = is_later ? low : middle + 1;
    }
    if (low == 0)
        return false;
    const struct train_life *life = &job->lives.items[low - 1];
    return line <= (life->steps.count ? VEC_LAST(&life->steps)->line : life->line) ||
           (life->steps.count == 0 && line <= job->target_line);
}

static struct train_job read_whole(struct arena *arena, const struct dialect *dialect,
                                   const dialect_lines *lines)
{
    struct train_job job = train_job_new();
    account_read(&(struct account){arena, &job}, dialect, lines);
    return job;
}

/* A framework that another runs on has its steps among the other's. If it has several,
 * and all elsewhere, it is a job of its own, and the other's lines are taken out. */
static bool find_own_lines(struct arena *arena, const struct dialect *dialect,
                           dialect_lines *lines)
{
    for (int round = 0; round < MOST_OTHERS; round++) {
        const struct dialect *chosen = dialects_choose(lines);
        if (!chosen || chosen == dialect)
            return chosen != NULL;
        struct train_job own = read_whole(arena, dialect, lines),
                         other = read_whole(arena, chosen, lines);
        size_t steps = 0, kept = 0;
        VEC_EACH(life, &own.lives)
            VEC_EACH(step, &life->steps) {
                if (is_within(&other, step->line))
                    return false;
                steps++;
            }
        VEC_EACH(line, lines)
            if (!is_within(&other, line->number))
                lines->items[kept++] = *line;
        if (steps < 2 || kept == lines->count)
            return false;
        lines->count = kept;
    }
    return true;
}

int dialect_read_loose(struct reading *reading, const struct dialect *dialect,
                       struct error *err)
{
    dialect_lines lines = gather(reading);
    if (!find_own_lines(&reading->scratch, dialect, &lines))
        return 0;
    while (lines.count) {
        struct train_job job;
        dialect_lines own = lines;
        struct account account = read_job(&reading->scratch, dialect, &own, &job);
        /* The next job's first lines may have been entered as another rank's. */
        if (account.rest) {
            own.count = (size_t)(account.rest - lines.items);
            account = read_job(&reading->scratch, dialect, &own, &job);
        }
        if (account.rest)
            own.count = (size_t)(account.rest - lines.items);
        if (job.lives.count && emit_job(reading, &account, err) < 0)
            return -1;
        lines.count -= own.count;
        lines.items += own.count;
    }
    return 0;
}
