/* SPDX-License-Identifier: Apache-2.0 */
/* What moves at a time, so that collectives and loads on the storage feel each other.
 */
#pragma once

#include "sim/nccl.h"

struct sim_flows {
    double *load_b_s; /* of each node, to or from the storage */
    /* The latest collective's calls, on the executor's clock. */
    int64_t from_us, until_us;
    double rail_b_s;
};

/* The share of its rate that a collective on those nodes keeps beside their loads. */
double sim_flows_collective_share(const struct sim_flows *flows,
                                  const struct sim_group *group);
/* Between two times: the seconds of the collective's calls, and the bytes that a load
 * of that rate moves. */
double sim_flows_collective_s(const struct sim_flows *flows, int64_t from_us,
                              int64_t until_us);
double sim_flows_load_bytes(const struct sim_flows *flows,
                            const struct sim_cluster *cluster, double load_b_s,
                            int64_t from_us, int64_t until_us);
