/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/checkpoint.h"

#include <math.h>

#include "base/stats.h"

double checkpoint_lag_s(const struct checkpoint_policy *policy)
{
    return policy->pause_s + policy->drain_s + policy->commit_s;
}

double checkpoint_worst_age_s(const struct checkpoint_policy *policy)
{
    return policy->period_s + checkpoint_lag_s(policy);
}

double checkpoint_pause_share(const struct checkpoint_policy *policy)
{
    return policy->pause_s / policy->period_s;
}

bool checkpoint_keeps_up(const struct checkpoint_policy *policy)
{
    return !at_least(checkpoint_lag_s(policy), policy->period_s);
}

double checkpoint_age_at_s(const struct checkpoint_policy *policy, double at_s)
{
    double committed = floor((at_s - checkpoint_lag_s(policy)) / policy->period_s);
    return at_s - committed * policy->period_s;
}

bool checkpoint_period_range(const struct checkpoint_policy *policy, double max_age_s,
                             double max_pause_share, double *shortest_s,
                             double *longest_s)
{
    double lag_s = checkpoint_lag_s(policy);
    *shortest_s =
        fmax(lag_s, max_pause_share > 0 ? policy->pause_s / max_pause_share : 0);
    *longest_s = max_age_s > 0 ? max_age_s - lag_s : INFINITY;
    return at_most(*shortest_s, *longest_s) && *longest_s > lag_s;
}
