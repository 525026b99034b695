/* SPDX-License-Identifier: Apache-2.0 */
/* A simulated training job, as its probe, its steps and its checkpoints share it. */
#pragma once

#include "sim/programs/leader.h"
#include "sim/training.h"

struct sim_checkpoint {
    int64_t step;
    bool is_torn;
};

struct sim_train_job {
    struct sim_capture capture;
    struct arena arena;
    const json_t *plan; /* the job file */
    const char *folder;
    struct sim_group group;
    VEC(struct sim_checkpoint) shelf; /* those that are committed, oldest first */
    int launches;
    double now, deadline; /* in seconds since 1970 */
};

struct sim_rank {
    const struct sim_node *node;
    int gpu;
    double usual_s;                      /* its compute in a step */
    double input_s, compute_s;           /* sums over the steps not yet printed */
    double traced_input_s, traced_own_s; /* sums over the traced steps */
};

/* One launch of the ranks. */
struct sim_life {
    struct sim_train_job *job;
    const json_t *plan;
    json_t *settings;
    struct sim_workload work;
    struct sim_group group;
    VEC(struct sim_rank) ranks;
    int64_t restored, step;
    bool lost_optimizer;
    int saves, commits;
    int64_t saving; /* the step of the checkpoint that is being written, or 0 */
    double save_began, drain_began, commit_due;
    int culprit; /* the rank that ended it early, or -1 */
    int signal;  /* that ended that rank; 0 if it gave up */
};

/* train.c. Print an event of a rank, at the job's time. `more` are further members,
 * each after a comma. */
void sim_train_say(struct sim_life *life, const char *event, int rank,
                   const char *more);
void sim_train_pause(struct sim_life *life, const char *cause, double seconds);
/* 0 if it is absent. */
int64_t sim_train_setting(const struct sim_life *life, const char *name);

/* train_steps.c. Train until the plan is done, or a rank ends the life. */
void sim_train_steps(struct sim_life *life);

/* train_saves.c */
void sim_train_tear(struct sim_train_job *job);
void sim_train_restore(struct sim_life *life);
void sim_train_save(struct sim_life *life);
/* Commit the checkpoint that is being written, if its time has come. */
void sim_train_commit(struct sim_life *life);
