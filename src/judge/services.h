/* SPDX-License-Identifier: Apache-2.0
 * The figures of the storage, the scheduler, inference and the drills, whether or not a
 * gate takes them. Only for a judge that has finished. */
#pragma once

#include "judge/readings.h"

/* One metric at one place, under one set of conditions. */
struct service_figure {
    struct record record; /* of the run that failed a gate, or else the worst */
    const struct run *run;
    const struct labels *conditions;
    size_t runs;
    const struct gate_result *result; /* the gate that thinks least of it; or NULL */
    enum reading_state state;
};
typedef VEC(struct service_figure *) service_list;

/* In the order of reading, each with its run's facts among its labels. What is stale, a
 * copy, an experiment, or of spares or strangers is left out. Of a course over time,
 * there is only the last. */
service_list services_figures(struct judge *judge, struct arena *arena,
                              enum stage stage);
/* A text of one run, even if it is stale; or NULL. The judge need not have finished. */
const char *services_text(const struct judge *judge, const struct run *run,
                          const char *metric);
/* The same as services_figures, but each run has figures of its own. */
service_list services_figures_by_run(struct judge *judge, struct arena *arena,
                                     enum stage stage);
