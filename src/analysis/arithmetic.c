/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/arithmetic.h"

#include <math.h>

struct coverage_counts coverage_count(int64_t nodes, int64_t gpus_per_node,
                                      int64_t rails)
{
    int64_t pairs = nodes * (nodes - 1) / 2;
    return (struct coverage_counts){
        .gpus = nodes * gpus_per_node,
        .local_pairs = nodes * gpus_per_node * (gpus_per_node - 1),
        .node_pairs = pairs,
        .pair_rail_cases = pairs * rails,
        .rounds = nodes < 2 ? 0 : nodes - 1 + nodes % 2,
        .smoke_cases = nodes < 2 ? 0 : (nodes + 1) / 2 * rails,
    };
}

double scaling_efficiency(double base_nodes, double base_rate, double nodes,
                          double rate)
{
    return rate * base_nodes / (base_rate * nodes);
}

double survival_probability(double mtbf_s, double window_s)
{
    return exp(-window_s / mtbf_s);
}

struct goodput goodput_layers(double window_s, double unscheduled_s, double lost_s,
                              double mfu)
{
    double held_s = window_s - unscheduled_s, provider = (held_s - lost_s) / window_s;
    return (struct goodput){.scheduling = held_s / window_s,
                            .runtime = held_s > 0 ? (held_s - lost_s) / held_s : 0,
                            .provider = provider,
                            .productivity = provider * mfu};
}
