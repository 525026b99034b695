/* SPDX-License-Identifier: Apache-2.0
 * A job's events, gathered by life and rank, for the files that make sense of them. */
#pragma once

#include "tools/train/dialect.h"
#include "tools/train/figures.h"

/* Steps whose mark `traced` holds, where no plan says how many. */
enum { MOST_UNPLANNED_TRACED = 5 };

/* One `step` line. */
struct rank_step {
    struct train_step step; /* its `input` and `compute` are this rank's sums */
    int rank;
};

/* A sign of trouble: a `fault`, `stuck`, `exit` or `lost` line, or a halted rank. */
enum sign_kind { SIGN_FAULT, SIGN_STUCK, SIGN_HALTED, SIGN_EXIT, SIGN_LOST };
struct sign {
    enum sign_kind kind;
    int rank, position; /* -1 if it is not known */
    const char *word;   /* the kind of fault, the phase, or the process's state */
    const char *text, *file;
    int code, signal;
    double time;
    unsigned line;
};

struct rank_trace {
    int rank;
    double span, busy, exposed, input;
    bool is_of_cpu;
    unsigned line;
};

/* What one rank did in one life. */
struct rank_life {
    int64_t steps, last_step;
    double moved_at, stuck_at;
    const char *stuck_in;
    bool has_ended;
    bool is_bystander; /* it gave up because another had gone */
};

/* Why a life broke. */
struct blame {
    const char *text; /* NULL if it did not */
    const char *part; /* a node or a layer; NULL if there is no telling */
    int rank;         /* if it is that rank's node; else -1 */
    double time;
    unsigned line;
    bool may_be_setup;
    const char *symptom; /* the kind of fault, or the phase of a hang; may be NULL */
};

/* What is kept of a life beside its entry in the job. */
struct life_events {
    int plan;
    VEC(struct rank_step) steps;
    struct map ranks;
    VEC(struct sign) signs;
    dialect_lines logs;
    VEC(int) log_ranks;  /* of each of those */
    struct map channels; /* of NCCL, by node */
    struct dialect_doubt doubt;
    struct blame blame;
    int starts, ends, restores, exits;
    double silent_s, silent_at, killed_at;
    bool was_stopped, was_due; /* by the probe: early, or when its time was up */
    unsigned silent_line;
};

struct node_manifest {
    int rank;
    train_settings fields;
    unsigned line;
};

struct train_stream {
    struct reading *reading;
    struct arena *arena;
    struct run *run;
    json_t *plan; /* the probe's job file; NULL for events that came without it */
    string_list hosts;
    struct train_job job;
    VEC(struct life_events) lives; /* one for each of the job's */
    struct life_events preparation;
    struct map life_of_rank, host_of_rank, digests;
    VEC(struct node_manifest) manifests;
    VEC(struct rank_trace) traces;
    int damaged;
    const char *problem;
    unsigned damaged_line, problem_line, last_line;
    bool has_end, has_torn, marks_warmup, tells_commits;
};

/* events.c. Take in one line that has the key `train`. */
void stream_take(struct train_stream *stream, const json_t *json, unsigned line);
/* The members of an object, as texts. */
train_settings stream_settings(struct train_stream *stream, const json_t *object,
                               unsigned line);
/* The node of a rank; NULL if it is not known. */
const char *stream_host(const struct train_stream *stream, int rank);
/* "rank 3 on gpu002" */
const char *stream_name_rank(const struct train_stream *stream, int rank);

/* The first adds the rank if it is new; the second gives zeros for one. */
struct rank_life *stream_rank(struct arena *arena, struct life_events *kept, int rank);
const struct rank_life *stream_find_rank(const struct life_events *kept, int rank);

/* plan.c. What the job file says of a life; NULL without it. */
const json_t *plan_of_life(const struct train_stream *stream,
                           const struct life_events *kept);
/* A setting of that life, or else of the job, or else NULL. */
const json_t *plan_setting(const struct train_stream *stream,
                           const struct life_events *kept, const char *name);
bool plan_is_reference_job(const struct train_stream *stream);
/* These mark the run as incomplete: if its newest launch is not the plan's next, and if
 * the job itself counts other ranks than were launched. */
void plan_check_launch(struct train_stream *stream);
void plan_check_ranks(struct train_stream *stream, const struct train_life *life,
                      int ranks, unsigned line);
/* What a life that ended by itself left undone, or NULL. */
const char *plan_find_shortfall(const struct train_stream *stream,
                                const struct train_life *life,
                                const struct life_events *kept);
/* `train.plan`, which the judge holds against the contract. */
void plan_emit(struct train_stream *stream);

/* state.c */
void state_note_save(struct train_stream *stream, size_t life, int rank,
                     const json_t *event, unsigned line);
void state_note_restore(struct train_stream *stream, size_t index, int rank,
                        const json_t *event, unsigned line);
/* Count the ranks of a life that did not say what they restored. */
void state_close(struct train_stream *stream, size_t index);

/* timeline.c. Turn the steps of all ranks, or else the logs, into the job's steps. */
void timeline_settle(struct train_stream *stream);

/* blame.c. Its text is NULL if nothing broke. */
struct blame blame_find(const struct train_stream *stream,
                        const struct life_events *kept);

/* trouble.c. Say how each life ended, and the run with them. */
void trouble_settle(struct train_stream *stream);
void trouble_emit(struct train_stream *stream);
/* Say what the run's last finding is about. */
void trouble_pin(struct train_stream *stream, const char *part);

/* transport.c. Take in a line of a rank's NCCL log. */
void transport_note(struct train_stream *stream, struct life_events *kept, int rank,
                    const char *text);
/* "rdma", "socket", "local", or NULL if it is not shown. */
const char *transport_of_job(const struct train_stream *stream);

/* ranks.c */
void ranks_emit(struct train_stream *stream);
/* The labels of a figure that is one rank's alone. */
const struct labels *ranks_place(const struct train_stream *stream, int rank);

/* manifests.c */
void manifests_emit(struct train_stream *stream);
/* The one that most nodes have, or NULL; it is tied unless more than half do. */
const struct node_manifest *manifests_usual(const struct train_stream *stream,
                                            bool *is_tied);
