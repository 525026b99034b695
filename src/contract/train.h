/* SPDX-License-Identifier: Apache-2.0
 * The section `train`: the job of phase 6, and how far it is taken. */
#pragma once

#include "contract/doc.h"

enum train_tier { TIER_SMOKE, TIER_BENCHMARK, TIER_SUSTAINED };
extern const char *const train_tier_names[];

enum { SMOKE_STEPS = 100 };
/* The profile that the section brings with it. */
#define TRAIN_PROFILE "training"

/* The reference job, or the user's own command. */
struct train_workload {
    string_list python, command;
    bool once_a_node; /* the command starts a node's ranks itself */
    const char *model, *parallel, *precision, *loader, *data, *image;
    bool on_cpu, compiles;
    int micro_batch, accumulation, sequence, seed;
    /* What a command's log may not tell; 0 if it is not given. */
    double tokens_per_rank, flops_per_token, peak_flops;
    string_list manifest; /* name=value */
};

struct train_method {

    struct train_workload workload;
    enum train_tier tier;
    const char *storage;
    bool keeps;         /* what the jobs write there */
    int ranks_per_node; /* 0 for one on each GPU */
    int warmup, steps, trace_steps;
    VEC(int) sweep; /* node counts below the cluster's, rising */
    bool fixes_global_batch;
    bool saves_async, tries_recovery;
    int save_every, resize, restarts;
    double period_s, duration_s, wait_s;
};

/* Fills in the defaults. */
int train_read(struct arena *arena, struct train_method *method, const struct doc *node,
               size_t cluster_nodes, struct error *err);

/* Whether the method has a trait that a gate's `for` names; -1 for no such trait. */
int train_has_trait(const struct train_method *method, const char *trait);
