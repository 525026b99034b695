/* SPDX-License-Identifier: Apache-2.0
 * What changed over a soak, when, and what moved with it. */
#pragma once

#include "analysis/soak/course.h"

/* One record for the reader to emit, beside the label `load`. It is unavailable if it
 * has a `reason`, else a text if it has one, else a number in the catalogue's unit. */
struct trend_figure {
    const char *metric;
    const char *node, *port; /* as the course names them; NULL for the whole load */
    int gpu;                 /* or -1 */
    const char *part;        /* the label `part`; may be NULL */
    double value;
    const char *text, *reason;
    /* Seconds since the soak began, for the record's interval: from when a change began
     * to the end. Both are 0 if nothing changed. */
    double from_s, until_s;
};
typedef VEC(struct trend_figure) trend_list;

/* Of the load: soak.decline and, for `train`, soak.checkpoint_growth. Of each node:
 * soak.straggle and soak.memory_growth. Of each GPU: soak.clock_decline, soak.ecc_creep
 * and soak.memory_growth. For the verdict's hints and the report, the texts soak.cause,
 * soak.course and soak.event, whose number does not grow with the cluster. */
trend_list soak_trends(struct arena *arena, const struct soak_course *course);
