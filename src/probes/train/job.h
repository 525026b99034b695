/* SPDX-License-Identifier: Apache-2.0 */
/* The job file, checked; or the smoke job that the command line stands for. */
#pragma once

#include "probes/probe.h"

enum { TRAIN_MOST_NODES = 65536 };

struct train_plan {
    size_t nodes;
    json_t *settings; /* may be NULL */
    bool kills, kills_node, tears;
    int64_t kill_rank, kill_commits, kill_steps;
};

struct job_file {
    struct arena arena;
    json_t *json;
    string_list hosts;
    string_list words; /* of `python` or of `command` */
    const char *storage;
    bool is_from_file, is_command, is_per_node, keeps, prepares;
    int64_t ranks_per_node, restarts, fold;
    double duration, wait;
    VEC(struct train_plan) plans;
};

/* Release it even after a failure. */
int job_file_read(const struct probe_request *request, struct job_file *job,
                  struct error *err);
void job_file_release(struct job_file *job);
