/* SPDX-License-Identifier: Apache-2.0
 * When the load's rate fell, and the telemetry that moved with it. */
#pragma once

#include "analysis/soak/change.h"
#include "analysis/soak/fleet.h"

/* The label `part` of a soak.cause that names no part. One that does has its signal. */
#define CAUSE_SHARED "shared"
#define CAUSE_UNSEEN "unseen"
#define SIGNAL_LAST "last"

/* The fall of the rate that lasted, or else its deepest dip. */
struct rate_fall {
    double loss; /* percent; 0 if there is none to speak of, and then nothing is set */
    struct ramp ramp;
    size_t end; /* the bin before which it had not recovered */
};
struct rate_fall cause_find_fall(const struct soak_course *course);

/* Figures of soak.cause: one for each part that is named, or one that names none. */
trend_list cause_of_fall(struct arena *arena, const struct soak_course *course,
                         const struct rate_fall *fall);
/* The share of passes in which a node was last after the fall, if it came to be last
 * with it; else 0. */
double cause_late_share(const struct rate_fall *fall, const struct soak_series *last);
