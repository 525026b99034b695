/* SPDX-License-Identifier: Apache-2.0
 * The section `soak`: the loads, for how long, and how closely they are watched. */
#pragma once

#include "contract/contract.h"

#define SOAK_PROFILE "soak"

enum soak_load { SOAK_COLLECTIVE, SOAK_TRAIN, SOAK_LOADS };
extern const char *const soak_load_names[];

/* A fault that the site will inject, in seconds since the soak began. */
struct soak_planned {
    const char *what;
    string_list nodes;
    double from_s, until_s;
};

struct soak_method {
    bool loads[SOAK_LOADS];
    double duration_s, interval_s, port_interval_s, warmup_s, gaps_s, rejoin_s, wait_s;
    struct {
        const char *op;
        int64_t size;
        int iterations;
    } collective;
    int restarts;
    double bit_error_rate; /* 0 if none is given */
    VEC(struct soak_planned) planned;
};

enum { SOAK_CHECKPOINTS = 3 }; /* the fewest of the load `train` */

/* Fills in the defaults, and sets contract->soak. */
int soak_read(struct contract *contract, const struct doc *node, struct error *err);
/* Whether there are GPUs, and our sampler can watch them. */
bool soak_watches_gpus(const struct contract *contract);
