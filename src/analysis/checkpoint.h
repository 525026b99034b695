/* SPDX-License-Identifier: Apache-2.0 */
/* Checkpoint policy: how old a restore can be, and what the pauses cost. */
#pragma once

#include <stdbool.h>

/* A save pauses training, drains in the background, then commits. The period runs
 * from the start of one pause to the start of the next. */
struct checkpoint_policy {
    double pause_s, drain_s, commit_s, period_s;
};

/* From the snapshot until it can be restored. */
double checkpoint_lag_s(const struct checkpoint_policy *policy);
/* The age of the newest committed snapshot just before the next one commits. */
double checkpoint_worst_age_s(const struct checkpoint_policy *policy);
double checkpoint_pause_share(const struct checkpoint_policy *policy);
/* Whether each save ends before the next begins, so that drains do not queue up. */
bool checkpoint_keeps_up(const struct checkpoint_policy *policy);
/* The age of what a failure restores, `at_s` after a committed snapshot was taken. */
double checkpoint_age_at_s(const struct checkpoint_policy *policy, double at_s);

/* The periods that meet both limits; a limit of 0 is none. Returns whether any do. */
bool checkpoint_period_range(const struct checkpoint_policy *policy, double max_age_s,
                             double max_pause_share, double *shortest_s,
                             double *longest_s);

/* Weights in 16 bits, and master weights and two moments of Adam in 32. */
enum { CHECKPOINT_BYTES_PER_PARAMETER = 14 };
