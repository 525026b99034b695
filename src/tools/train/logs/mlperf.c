/* SPDX-License-Identifier: Apache-2.0
 * The MLLOG records of an MLPerf Training run, wherever they stand in their lines. */
#include <math.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "tools/train/logs/loose.h"

#define MARK ":::MLLOG "

struct mlperf {
    double started, evaluating; /* by the records' own clock; 0 before they are seen */
    double train_samples;
    bool is_running;
};

struct mllog {
    const char *key;
    const json_t *value, *metadata;
    double time;
};

static bool recognise(const char *text)
{
    return strstr(text, MARK);
}

static double number_of(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static double member(const json_t *object, const char *key)
{
    return number_of(json_object_get(object, key));
}

static bool is_benchmark(const struct account *account, const char *name)
{
    return text_equal(train_setting_find(&account->job->manifest, "model"), name);
}

/* "8xNVIDIA DGX H100" and "64 NVIDIA GB300 nodes". Other forms may count GPUs. */
static void take_platform(struct account *account, const char *platform)
{
    const char *after = platform + strspn(platform, "0123456789");
    bool is_system = *after == 'x' && (strstr(after, "DGX ") || strstr(after, "HGX "));
    if (after == platform || !(is_system || text_ends(after, " nodes")))
        return;
    account_size(&account->draft.nodes, scan_count(platform, ""));
    if (is_system)
        account->job->accelerator = scan_word(account->arena, after, "GX ");
}

static void take_setting(struct account *account, struct mlperf *state,
                         const struct mllog *record)
{
    static const char *const settings[][2] = {
        {"submission_benchmark", "model"},
        {"submission_division", "division"},
        {"global_batch_size", "global_batch"},
        {"gradient_accumulation_steps", "accumulation"},
        {"max_sequence_length", "sequence"},
        {"opt_name", "optimizer"},
        {"opt_base_learning_rate", "learning_rate"},
        {"seed", "seed"}};
    const char *text = json_string_value(record->value);
    double number = number_of(record->value);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (text_equal(record->key, settings[i][0]) && (text || !isnan(number)))
            account_set(account, settings[i][1],
                        arena_strdup(account->arena,
                                     text ? text : number_format(number, 12).text));
    if (text_equal(record->key, "train_samples"))
        state->train_samples = number;
    if (text_equal(record->key, "submission_platform") && text)
        take_platform(account, text);
}

/* Each benchmark counts its progress in its own way. */
static int64_t step_of(const struct account *account, const struct mlperf *state,
                       const json_t *metadata)
{
    double batch = account_setting(account, "global_batch"),
           samples = member(metadata, "samples_count"),
           epoch = member(metadata, "epoch_num");
    if (is_benchmark(account, "gpt3"))
        samples = fmin(member(metadata, "step"), epoch) /
                  account_setting(account, "sequence");
    else if (isnan(samples) && is_benchmark(account, "dlrm_dcnv2"))
        samples = epoch * state->train_samples;
    return scan_round(isnan(samples) ? member(metadata, "step_num") : samples / batch);
}

static void take_step(struct account *account, const struct mlperf *state,
                      const struct mllog *record, const json_t *loss)
{
    struct entry entry =
        account_entry(account, step_of(account, state, record->metadata));
    const struct draft *draft = &account->draft;
    /* A record of an earlier step is a late rank's: a restart has a `run_start`. */
    if (!state->is_running ||
        (draft->entries.count &&
         entry.step.number < VEC_LAST(&draft->entries)->step.number))
        return;
    entry.clock = record->time;
    entry.batch = account_setting(account, "global_batch");
    entry.tokens = entry.batch * account_setting(account, "sequence");
    entry.step.loss = number_of(loss);
    entry.step.bad = scan_is_not_finite(json_string_value(loss), "");
    account_step(account, &entry);
}

static void take_start(struct account *account, struct mlperf *state,
                       const struct mllog *record)
{
    bool is_again = account->draft.entries.count || account->draft.has_end;
    bool is_run = text_equal(record->key, "run_start");
    account_sequel(account);
    /* The ranks' logs may stand one after the other. */
    if (is_again && fabs(record->time - state->started) < (is_run ? 1 : 3600) &&
        (is_run || record->time <= state->started))
        return;
    if (is_again && !account_relaunch(account))
        return;
    if (is_again)
        *state = (struct mlperf){0};
    if (!account->draft.step_line)
        account_begin(account);
    account->draft.awaits_end = true;
    if (!is_run)
        return;
    state->started =
        state->is_running ? fmin(state->started, record->time) : record->time;
    state->is_running = true;
    account->draft.first_step = 1;
    account_progress(account);
}

static void take_stop(struct account *account, struct mlperf *state,
                      const struct mllog *record)
{
    const char *status = json_get_text(record->metadata, "status");
    struct train_job *job = account->job;
    unsigned line = account->line->number;
    double seconds =
        state->started > 0 ? round(1000 * (record->time - state->started)) / 1000 : NAN;
    if (!status)
        account_doubt(account, false, line, "the run stopped with no status");
    else if (!text_equal(status, "success"))
        account_doubt(account, true, line, "the run stopped with the status '%.40s'",
                      status);
    else if (state->started == 0)
        account_doubt(account, false, line, "the run has an end but no start");
    else if (!account->draft.has_end || job->target_line)
        job->target_line = line;
    job->time_to_target = job->target_line == line && seconds > 0
                              ? fmax(job->time_to_target, seconds)
                              : NAN;
    state->is_running = false;
    account_progress(account);
    account_end(account);
}

static void take_record(struct account *account, struct mlperf *state,
                        const struct mllog *record)
{
    const char *key = record->key;
    const json_t *loss = json_object_get(record->value, "reduced_train_loss");
    if (text_equal(key, "init_start") || text_equal(key, "run_start")) {
        take_start(account, state, record);
    } else if (text_equal(key, "run_stop")) {
        take_stop(account, state, record);
    } else if (text_equal(key, "train_loss") || text_equal(key, "loss")) {
        take_step(account, state, record, record->value);
    } else if (text_equal(key, "tracked_stats")) {
        if (loss || json_object_get(record->value, "train_step_timing in s"))
            take_step(account, state, record, loss);
    } else if (text_equal(key, "eval_start")) {
        take_step(account, state, record, NULL);
        state->evaluating = state->evaluating > 0 ? state->evaluating : record->time;
    } else if (text_equal(key, "eval_stop") && state->evaluating > 0) {
        account_evaluation(account, account->draft.current,
                           record->time - state->evaluating, account->line->time);
        state->evaluating = 0;
    } else {
        /* A log may name its submission before its `init_start`. */
        if (account->draft.has_end && text_starts(key, "submission_"))
            account_sequel(account);
        take_setting(account, state, record);
    }
}

/* Python writes numbers that JSON does not have. */
static json_t *load(struct arena *arena, const char *text)
{
    static const char *const words[] = {": NaN", ": Infinity", ": -Infinity", NULL};
    for (const char *const *word = words; *word; word++)
        text =
            strstr(text, *word) ? text_replace(arena, text, *word, ": \"nan\"") : text;
    return json_loads(text, JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, NULL);
}

static void take(struct account *account, void *state, const char *text)
{
    enum { MOST_IN_A_LINE = 64 };
    for (int i = 0; !account->rest && (text = text_after(text, MARK)); i++) {
        if (i == MOST_IN_A_LINE) {
            account_doubt(account, false, account->line->number,
                          "this line holds more than the limit of %d records",
                          MOST_IN_A_LINE);
            return;
        }
        json_t *json = load(account->arena, text);
        struct mllog record = {
            json_get_text(json, "key"), json_object_get(json, "value"),
            json_object_get(json, "metadata"), member(json, "time_ms") / 1000};
        if (record.key)
            take_record(account, state, &record);
        json_decref(json);
    }
}

const struct dialect dialect_mlperf = {recognise, take, NULL, sizeof(struct mlperf)};

/* The records `submission_poc_*` name a person. The lines keep their numbers. */
static bool redact(struct buffer *text)
{
    struct buffer kept = {0};
    const char *from = buffer_text(text);
    for (const char *at = from; (at = strstr(at, MARK));) {
        const char *start = at + strlen(MARK), *end = start + strcspn(start, "\r\n");
        const char *next = memmem(start, (size_t)(end - start), MARK, strlen(MARK));
        at = next ? next : end;
        if (!memmem(start, (size_t)(at - start), "\"submission_poc_",
                    strlen("\"submission_poc_")))
            continue;
        buffer_add(&kept, from, (size_t)(start - from));
        buffer_puts(&kept, "{\"key\": \"redacted\"}");
        from = at;
    }
    if (kept.length == 0)
        return false;
    buffer_add(&kept, from, text->length - (size_t)(from - text->data));
    buffer_release(text);
    *text = kept;
    return true;
}

static int read_log(struct reading *reading, struct error *err)
{
    return dialect_read_loose(reading, &dialect_mlperf, err);
}

const struct tool tool_mlperf_training = {
    .name = "mlperf-training",
    .summary = "The MLLOG records of MLPerf Training",
    .input = TOOL_LOG,
    .yields = (const char *const[]){YIELDS_OF_TIMES, YIELDS_OF_LOSSES, YIELDS_OF_TOKENS,
                                    "train.time_to_target", NULL},
    .recognise = recognise,
    .read = read_log,
    .redact = redact,
};
