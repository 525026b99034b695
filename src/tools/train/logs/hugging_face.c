/* SPDX-License-Identifier: Apache-2.0
 * The log of the Hugging Face Trainer. Its lines name neither a step nor a time, so
 * they are held back until the rest of the log has shown which steps they are. */
#include <math.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "tools/train/logs/loose.h"

#define START "***** Running training *****"
#define LOSS "{'loss':"
#define SUMMARY "'train_steps_per_second':"

/* One line with a loss. */
struct mark {
    struct entry entry; /* its number is that of the next progress bar, or 0 */
    double epoch, evaluation_s, evaluated;
};

struct trainer {
    VEC(struct mark) marks;
    struct map seen;
    int64_t logging_steps, bar_total;
    const char *summary; /* of the slowest rank */
    unsigned summary_line;
    bool logs_by_epoch;
};

static bool recognise(const char *text)
{
    static const char *const marks[] = {LOSS, SUMMARY, START, NULL};
    return text_has_any(text, marks);
}

static double runtime_of(const char *summary)
{
    return scan_positive(summary, "'train_runtime':");
}

/* The summary divides the steps that were planned by the time, done or not. */
static double planned_steps(const struct account *account, const struct trainer *state)
{
    return account->draft.announced > 0 ? (double)account->draft.announced
                                        : round(runtime_of(state->summary) *
                                                scan_positive(state->summary, SUMMARY));
}

/* The summary's loss is this launch's sum over the steps of all launches. */
static bool may_be_resumed(const struct trainer *state)
{
    const struct mark *marks = state->marks.items;
    double sum = 0;
    VEC_EACH(mark, &state->marks)
        sum += mark->entry.step.loss;
    bool starts_late = state->marks.count > 1 &&
                       marks[0].epoch > 1.5 * (marks[1].epoch - marks[0].epoch) + 0.02;
    return starts_late || scan_number(state->summary, "'train_loss':") <
                              0.9 * sum / (double)state->marks.count;
}

static bool is_numbered(const struct trainer *state)
{
    int64_t before = 0;
    VEC_EACH(mark, &state->marks) {
        if (mark->entry.step.number <= before)
            return false;
        before = mark->entry.step.number;
    }
    return true;
}

/* Returns false if the log does not show which steps the lines are. */
static bool number_marks(struct account *account, struct trainer *state)
{
    struct draft *draft = &account->draft;
    bool knows_start = draft->first_step > 0;
    if (!knows_start && !may_be_resumed(state))
        draft->first_step = 1;
    if (state->marks.count && is_numbered(state)) {
        const struct mark *marks = state->marks.items;
        int64_t first = marks[0].entry.step.number;
        if (state->marks.count > 1 &&
            2 * (first - draft->first_step) > 3 * (marks[1].entry.step.number - first))
            draft->first_step = 0; /* the bar shows a later start */
        return true;
    }
    int64_t begin = draft->first_step > 0 ? draft->first_step - 1 : 0,
            stride = state->logs_by_epoch ? 0 : state->logging_steps;
    if (stride <= 0 && state->summary && draft->first_step > 0 && state->marks.count)
        stride = scan_round(floor((planned_steps(account, state) - (double)begin) /
                                  (double)state->marks.count));
    int64_t number = stride > 0 ? begin - begin % stride : begin;
    VEC_EACH(mark, &state->marks)
        mark->entry.step.number = number += stride > 0 ? stride : 1;
    return stride > 0 || state->marks.count == 0;
}

/* The summary's count includes earlier launches, which the lines' growth gives away. */
static double tokens_done(const struct draft *draft, const struct trainer *state,
                          double steps)
{
    double counted = draft->first_step == 1
                         ? scan_positive(state->summary, "'num_input_tokens_seen':")
                         : NAN;
    if (state->marks.count < 2)
        return counted;
    const struct entry *first = &state->marks.items->entry,
                       *last = &VEC_LAST(&state->marks)->entry;
    double grown = steps * (last->tokens_seen - first->tokens_seen) /
                   (double)(last->step.number - first->step.number);
    return grown > 0 && !(counted <= 1.05 * grown) ? grown : counted;
}

/* Over the whole launch, with its warm-up, saves and evaluations. */
static void quote_summary(struct account *account, const struct trainer *state)
{
    const struct draft *draft = &account->draft;
    double runtime = runtime_of(state->summary),
           planned = planned_steps(account, state), reached = planned;
    if (state->marks.count > 1) {
        const struct mark *last = VEC_LAST(&state->marks);
        int64_t number = last->entry.step.number,
                stride = number - last[-1].entry.step.number;
        reached = (double)(number + stride) <= planned ? (double)number : planned;
    }
    double done = reached - (double)(draft->first_step - 1);
    if (draft->first_step <= 0 || !(done > 0))
        return;
    account->quoted.line = state->summary_line;
    account->quoted.step_s = runtime / done;
    /* After a resume, some releases count the planned samples and some those done. */
    account->quoted.samples_per_s =
        draft->first_step > 1
            ? account_setting(account, "global_batch") * done / runtime
            : scan_positive(state->summary, "'train_samples_per_second':") * done /
                  planned;
    account->quoted.tokens_per_s = tokens_done(draft, state, done) / runtime;
}

static void finish(struct account *account, void *kept)
{
    struct trainer *state = kept;
    struct draft *draft = &account->draft;
    if (draft->announced <= 0)
        draft->announced = state->bar_total;
    bool has_numbers = number_marks(account, state);
    double batch = account_setting(account, "global_batch");
    if (isnan(batch))
        batch = round(scan_positive(state->summary, "'train_samples_per_second':") *
                      runtime_of(state->summary) / planned_steps(account, state));
    unsigned step_line = draft->step_line;
    const struct dialect_line *sequel = draft->sequel;
    VEC_EACH(mark, &state->marks) {
        mark->entry.batch = batch;
        mark->entry.clock = has_numbers ? mark->entry.clock : NAN;
        account_step(account, &mark->entry);
        account_evaluation(account, mark->entry.step.number, mark->evaluation_s,
                           mark->evaluated);
    }
    draft->step_line = step_line;
    draft->sequel = sequel;
    if (!has_numbers)
        account_doubt(account, false, step_line,
                      "the log does not show which steps its lines are");
    else if (state->summary)
        quote_summary(account, state);
    *state = (struct trainer){.logging_steps = state->logging_steps,
                              .logs_by_epoch = state->logs_by_epoch};
}

static void begin(struct account *account, struct trainer *state)
{
    if (account_is_relaunch(account))
        finish(account, state);
    account_begin(account);
}

/* Each node may print the line, with timings of its own. So does a second job with the
 * same seed, at another time. */
static bool is_new(struct account *account, struct trainer *state, const char *text,
                   const char *loss)
{
    const double key[] = {scan_number(text, loss), scan_number(text, "'epoch':"),
                          scan_number(text, "'grad_norm':"),
                          scan_number(text, "'learning_rate':")};
    struct map_entry *entry = map_entry(account->arena, &state->seen, key, sizeof key);
    const struct dialect_line *first = entry->value;
    entry->value = (void *)(first ? first : account->line);
    return !first || (account->draft.sequel &&
                      account_stamps_differ(account, first->time, account->line->time));
}

static void take_loss(struct account *account, struct trainer *state, const char *text)
{
    struct mark mark = {account_entry(account, 0), scan_number(text, "'epoch':")};
    if (isnan(mark.epoch) || !strchr(text, '}'))
        return;
    if (state->summary)
        account_sequel(account);
    if (!is_new(account, state, text, LOSS))
        return;
    if (state->marks.count &&
        (state->summary || mark.epoch < VEC_LAST(&state->marks)->epoch)) {
        finish(account, state);
        if (!account_relaunch(account))
            return;
        is_new(account, state, text, LOSS);
    }
    entry_read_loss(&mark.entry, text, LOSS);
    /* The Trainer leaves losses that are not finite out of its sum. */
    if (mark.entry.step.loss == 0 && scan_is_not_finite(text, "'grad_norm':")) {
        mark.entry.step.loss = NAN;
        mark.entry.step.bad = 1;
    }
    mark.entry.tokens_seen = scan_positive(text, "'num_input_tokens_seen':");
    VEC_PUSH(account->arena, &state->marks, mark);
    account_progress(account);
}

static void take_summary(struct account *account, struct trainer *state,
                         const char *text)
{
    if (!strchr(text, '}') || isnan(runtime_of(text)))
        return;
    if (!(runtime_of(text) <= runtime_of(state->summary))) {
        state->summary = text;
        state->summary_line = account->line->number;
    }
    account_progress(account);
    account_end(account);
}

/* The bar of the training has no title, and is drawn again after each line. */
static void take_bar(struct trainer *state, const char *text)
{
    const char *percent = strstr(text, "%|");
    int64_t done, total;
    if (!scan_bar(text, &done, &total) || memchr(text, ':', (size_t)(percent - text)))
        return;
    struct train_step *step =
        state->marks.count ? &VEC_LAST(&state->marks)->entry.step : NULL;
    if (!step || (!state->bar_total && !state->summary))
        state->bar_total = total;
    if (step && !step->number && total == state->bar_total)
        step->number = done;
}

static void take_setup(struct account *account, struct trainer *state, const char *text)
{
    static const char *const settings[][2] = {
        {"Instantaneous batch size per device =", "micro_batch"},
        {"distributed & accumulation) =", "global_batch"},
        {"Gradient Accumulation steps =", "accumulation"},
        {"Number of trainable parameters =", "parameters"}};
    struct draft *draft = &account->draft;
    int64_t count;
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        account_set_count(account, settings[i][1], scan_count(text, settings[i][0]));
    if ((count = scan_count(text, "Total optimization steps =")) > 0) {
        draft->announced = count;
        draft->first_step = draft->first_step > 0 ? draft->first_step : 1;
        account_set_count(account, "data_parallel",
                          scan_round(account_setting(account, "global_batch") /
                                     account_setting(account, "micro_batch") /
                                     account_setting(account, "accumulation")));
    }
    if ((strstr(text, "Continuing training from") ||
         strstr(text, "Resuming training from")) &&
        (count = scan_count(text, " global step")) > 0)
        draft->first_step = count + 1;
    /* The example scripts print their arguments, one a line. */
    if (text_starts(text, "logging_steps="))
        state->logging_steps = scan_count(text, "=");
    if (text_starts(text, "logging_strategy="))
        state->logs_by_epoch = strcasestr(text, "epoch");
    if (text_starts(text, "seed="))
        account_set_count(account, "seed", scan_count(text, "="));
    if (text_starts(text, "optim="))
        account_set(account, "optimizer", scan_word(account->arena, text, "="));
    if (text_starts(text, "bf16=True") || text_starts(text, "fp16=True"))
        account_set(account, "precision", *text == 'b' ? "bf16" : "fp16");
}

static void take(struct account *account, void *kept, const char *text)
{
    struct trainer *state = kept;
    int64_t step =
        scan_count(text_after(text, "Saving model checkpoint to "), "checkpoint-");
    if (strstr(text, LOSS)) {
        take_loss(account, state, strstr(text, LOSS));
    } else if (strstr(text, SUMMARY)) {
        take_summary(account, state, text);
    } else if (strstr(text, "'eval_runtime':")) {
        if (state->marks.count && is_new(account, state, text, "'eval_loss':")) {
            struct mark *mark = VEC_LAST(&state->marks);
            mark->evaluation_s += fmax(scan_positive(text, "'eval_runtime':"), 0);
            mark->evaluated = account->line->time;
        }
    } else if (step > 0) {
        account_save(account, step)->has_no_last_line = true;
    } else if (strstr(text, "Training completed. ")) {
        account_end(account);
    } else if (strstr(text, START)) {
        begin(account, state);
    } else if (strstr(text, "%|")) {
        take_bar(state, text);
    } else if (!account->draft.step_line) {
        take_setup(account, state, text);
    }
}

const struct dialect dialect_hugging_face = {recognise, take, finish,
                                             sizeof(struct trainer)};

static int read_log(struct reading *reading, struct error *err)
{
    return dialect_read_loose(reading, &dialect_hugging_face, err);
}

const struct tool tool_hugging_face = {
    .name = "hf-trainer",
    .summary = "The log of the Hugging Face Trainer",
    .input = TOOL_LOG,
    .yields = (const char *const[]){YIELDS_OF_TIMES, YIELDS_OF_LOSSES, YIELDS_OF_TOKENS,
                                    YIELDS_OF_STALLS, YIELDS_OF_POLICY, NULL},
    .recognise = recognise,
    .read = read_log,
};
