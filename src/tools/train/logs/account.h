/* SPDX-License-Identifier: Apache-2.0
 * What the dialects share: they enter what each line says, and the account merges the
 * ranks' repeats, works out the intervals and decides whether the job was whole. */
#pragma once

#include "tools/train/dialect.h"
#include "tools/train/logs/scan.h"

extern const struct dialect dialect_mlperf, dialect_megatron, dialect_nemo,
    dialect_torchtitan, dialect_hugging_face, dialect_deepspeed;

/* Whether the time that a line gives has the saves since the last line in it. */
enum save_share { SAVES_APART, SAVES_WITHIN, SAVES_PERHAPS };

/* What a line says of the steps since the last. A figure that it lacks is NAN. */
struct entry {
    struct train_step step;
    double clock;                     /* when it ended, to subtract from the next */
    double step_s, batch, tokens;     /* of one step */
    double samples_seen, tokens_seen; /* since the job's first step */
    double rank_rate, sample_rate;    /* tokens/s of one rank; samples/s of all */
    double paused;                    /* in saves and evaluations */
    enum save_share saves;
    bool is_clocked; /* its time is the difference of two clocks */
};

struct logged_save {
    struct train_save save;
    double begun;
    bool has_no_last_line; /* only the job's going on shows that it ended */
};

struct logged_pause {
    int64_t after; /* that step */
    struct train_pause pause;
};

/* What is known of the life that is being read. */
struct draft {
    VEC(struct entry) entries; /* by number */
    VEC(struct logged_save) saves;
    VEC(struct logged_pause) pauses;
    int64_t first_step, announced; /* or 0 */
    int64_t current;               /* the step of the latest line, from any rank */
    int ranks, nodes;
    double began, stepped_at, ended_at;
    unsigned line, step_line; /* its first, and that of its latest new step */
    /* Where another rank's log began, which may yet turn out to be another job's. */
    const struct dialect_line *sequel;
    bool sequel_has_steps;
    bool shows_start, awaits_end, has_end;
    /* The first error that may also be the script's own, or one that it survived. */
    struct dialect_doubt error;
};

/* Means that the framework gives, for a log whose steps cannot be timed. */
struct quoted_rates {
    double tokens_per_s, rank_tokens_per_s, samples_per_s, step_s, flops, mfu;
    unsigned line;
};

struct account {
    struct arena *arena;
    struct train_job *job;
    bool stops_at_next_job; /* when a launch follows a whole one; `rest` is its line */
    const struct dialect_line *rest;

    const struct dialect_line *line, *end;
    double latest; /* of the lines' times so far */
    struct draft draft;
    struct quoted_rates quoted;
    struct dialect_doubt doubt;
    bool has_trained, was_cancelled;
    unsigned excused_until; /* a traceback before this line is of no error */
};

/* account.c. Set the first three members, and call this. */
void account_read(struct account *account, const struct dialect *dialect,
                  const dialect_lines *lines);
/* Whether a line of the start-up, seen now, would belong to another launch. */
bool account_is_relaunch(const struct account *account);
/* The line belongs to another launch. Returns false if that is left for `rest`. */
bool account_relaunch(struct account *account);
/* The line belongs to the head of a further log, of another rank or another job. */
void account_sequel(struct account *account);
/* Whether two stamps of a file are too far apart for two ranks' lines of one step. */
bool account_stamps_differ(const struct account *account, double a, double b);
/* The line is one of the start-up. */
void account_begin(struct account *account);
/* The line shows new work; account_step() calls it. */
void account_progress(struct account *account);
void account_end(struct account *account);
struct entry account_entry(const struct account *account, int64_t number);
/* Set the loss from what follows the marker. */
void entry_read_loss(struct entry *entry, const char *text, const char *marker);
void account_step(struct account *account, const struct entry *entry);
/* The save of that step, which is added if there is none. */
struct logged_save *account_save(struct account *account, int64_t step);
void account_evaluation(struct account *account, int64_t after, double seconds,
                        double ended);
/* The first value of a setting stands. NULL and a negative count set nothing. */
void account_set(struct account *account, const char *name, const char *value);
void account_set_count(struct account *account, const char *name, int64_t value);
/* Set `parallel` from the degrees of tensor, pipeline, context and expert parallelism.
 */
void account_set_parallel(struct account *account, int64_t tp, int64_t pp, int64_t cp,
                          int64_t ep);
/* A setting that is a positive number, or NAN. */
double account_setting(const struct account *account, const char *name);
/* Set a count of ranks or nodes, if the value can be one. */
void account_size(int *size, int64_t value);
/* The first doubt stands, unless this one is the first failure. */
void account_doubt(struct account *account, bool is_failure, unsigned line,
                   const char *format, ...) PRINTF_LIKE(4, 5);

/* settle.c. Turn the draft into a life of the job. */
void account_settle(struct account *account);
bool draft_is_whole(const struct draft *draft);

/* errors.c. Look at the line for an error of any framework or launcher. */
void account_watch(struct account *account);
