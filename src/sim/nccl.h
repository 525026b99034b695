/* SPDX-License-Identifier: Apache-2.0 */
/* How fast NCCL is on a group of simulated nodes. */
#pragma once

#include "evidence/collective.h"
#include "sim/cluster.h"

struct sim_group {
    const struct sim_cluster *cluster;
    sim_node_list nodes;
    int gpus;              /* the first so many of each node, with their rails */
    const char *algorithm; /* NCCL_ALGO in lower case, or NULL */
};

/* Whether NCCL sets NVLS up, and whether it then takes it for that collective. */
bool sim_nccl_has_nvls(const struct sim_group *group);
bool sim_nccl_uses_nvls(const struct sim_group *group, const struct collective *op);
/* Whether a node's fault makes all its traffic to other nodes go over TCP. */
bool sim_nccl_over_sockets(const struct sim_group *group);
/* The node that holds the others up, or -1. */
int sim_nccl_straggler(const struct sim_group *group);
/* The bus bandwidth that ever larger messages approach, in GB/s; 0 if a path is dead.
 */
double sim_nccl_rate(const struct sim_group *group, const struct collective *op);
/* The time of one operation at that rate. */
double sim_nccl_time_us(const struct sim_group *group, const struct collective *op,
                        double gbyte_s, int64_t size);
