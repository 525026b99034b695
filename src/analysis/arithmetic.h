/* SPDX-License-Identifier: Apache-2.0 */
/* The trade's small sums: coverage, scaling, reliability and goodput. */
#pragma once

#include <stdint.h>

struct coverage_counts {
    int64_t gpus;
    int64_t local_pairs; /* directed pairs of GPUs inside the nodes */
    int64_t node_pairs, pair_rail_cases;
    int64_t rounds;      /* of disjoint pairs, to test every pair of nodes */
    int64_t smoke_cases; /* to touch each NIC once */
};
struct coverage_counts coverage_count(int64_t nodes, int64_t gpus_per_node,
                                      int64_t rails);

/* Rate for each node, against that of the base. */
double scaling_efficiency(double base_nodes, double base_rate, double nodes,
                          double rate);

/* The chance that a window sees no failure, if failures come at random. */
double survival_probability(double mtbf_s, double window_s);

struct goodput {
    double scheduling, runtime; /* time with the nodes; of that, time making progress */
    double provider;            /* both together */
    double productivity;        /* and the model's FLOP utilization */
};
struct goodput goodput_layers(double window_s, double unscheduled_s, double lost_s,
                              double mfu);
