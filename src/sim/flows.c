/* SPDX-License-Identifier: Apache-2.0 */
#include "sim/flows.h"

#include <math.h>

/* What each keeps beside the other: on networks of their own, and on one rail. */
#define KEPT_APART 0.97
#define KEPT_ON_ONE_RAIL 0.6

static double kept(const struct sim_cluster *cluster)
{
    return cluster->site.shares_a_rail ? KEPT_ON_ONE_RAIL : KEPT_APART;
}

double sim_flows_collective_share(const struct sim_flows *flows,
                                  const struct sim_group *group)
{
    VEC_EACH(node, &group->nodes)
        if (flows->load_b_s[(*node)->index] > 0)
            return kept(group->cluster);
    return 1;
}

double sim_flows_collective_s(const struct sim_flows *flows, int64_t from_us,
                              int64_t until_us)
{
    return fmax(0, fmin((double)until_us, (double)flows->until_us) -
                       fmax((double)from_us, (double)flows->from_us)) /
           1e6;
}

double sim_flows_load_bytes(const struct sim_flows *flows,
                            const struct sim_cluster *cluster, double load_b_s,
                            int64_t from_us, int64_t until_us)
{
    return load_b_s *
           ((double)(until_us - from_us) / 1e6 -
            (1 - kept(cluster)) * sim_flows_collective_s(flows, from_us, until_us));
}
