/* SPDX-License-Identifier: Apache-2.0
 * Records of a stretch of time, from which the judge makes a timeline. */
#pragma once

#include "tools/reading.h"

struct stretch_of {
    double from, until; /* seconds since 1970, on the node's clock */
    unsigned line;
};

/* Whether an open run is one of the stage `contention`. */
bool timeline_is_wanted(const struct run *run);
/* Whether our own gpu-burn shared the GPUs with the task that is read. */
bool timeline_has_compute(const struct reading *reading);
/* Emits nothing for a stretch that is empty, or no time at all. */
void timeline_emit(struct reading *reading, struct run *run, const char *metric,
                   double value, const struct labels *labels,
                   struct stretch_of stretch);
