/* SPDX-License-Identifier: Apache-2.0 */
/* What happens to the simulated cluster over a soak. Times are in seconds since the
 * first sampler started. */
#pragma once

#include <stdbool.h>

#include "sim/random.h"

struct sim_cluster;
struct sim_node;

enum sim_mishap_kind {
    SIM_DECLINE,
    SIM_SLOW_LINK,
    SIM_FLAP,
    SIM_ECC_CREEP,
    SIM_LEAK,
    SIM_REBOOT,
    SIM_SILENCE,
    SIM_XID,
    SIM_MISHAPS
};

enum { SIM_SHORTEST_SOAK_H = 2, SIM_LONGEST_SOAK_H = 720, SIM_SOAK_XID = 74 };

/* A fault that comes in the course of a soak. */
struct sim_mishap {
    const struct sim_node *node; /* NULL if it was not planted */
    int part;
    double from_s, until_s, size;
};

struct sim_soak {
    double duration_s;
    struct sim_mishap mishaps[SIM_MISHAPS];
};

/* What one program leaves for others to see. The executor owns it. */
struct sim_history {
    int64_t began_us; /* on the executor's clock; negative before the first sampler */
    double load_from_s, load_until_s;
    double rail_kb_s; /* what the load sends through a port, without mishaps */
    double *sent_kb;  /* by each node's ports since it booted */
};

/* Noise that remembers, with a deviation of 1. */
struct sim_wander {
    double value;
};

/* The soak's length unless one is asked for. */
double sim_soak_default_s(int node_count);
/* Returns what it did, in words. */
const char *sim_soak_plant(struct sim_cluster *cluster, enum sim_mishap_kind kind,
                           const struct sim_node *node, int part,
                           struct sim_random *random);
/* The mishap, if it befalls that part of that node; a negative part stands for any. */
const struct sim_mishap *sim_soak_mishap(const struct sim_cluster *cluster,
                                         enum sim_mishap_kind kind,
                                         const struct sim_node *node, int part);
/* From 0 before it to 1 after it; 0 for NULL. */
double sim_mishap_progress(const struct sim_mishap *mishap, double at_s);
bool sim_mishap_is_on(const struct sim_mishap *mishap, double at_s);
/* When the new kernel starts; the node answers only later. */
double sim_soak_booted_s(const struct sim_mishap *reboot);
/* The share of its rate that the mishaps leave to the load. */
double sim_soak_pace(const struct sim_cluster *cluster, double at_s);
/* How much warmer than on average the room is, in C. */
double sim_soak_room(const struct sim_cluster *cluster, double at_s);
/* `kept` is the share of its last value that stays. */
double sim_wander_on(struct sim_wander *wander, double kept, struct sim_random *random);
