/* SPDX-License-Identifier: Apache-2.0
 * What the files that emit a soak's records share. */
#pragma once

#include "tools/soak/review.h"

struct emitter {
    const struct review *review;
    struct reading *reading;
    struct run *run;
};

/* Either may be NULL. */
const struct labels *emitter_place(const struct emitter *e,
                                   const struct soak_node *node,
                                   const struct soak_part *part);
/* A figure with the interval, and any text, of `about`. */
void emitter_figure(const struct emitter *e, const char *metric, double value,
                    const struct labels *place, const struct incident *about);
/* All that were not planned as one, with the time and line of the first. */
struct incident incidents_sum(const incident_list *incidents);
/* Their sum. If that is zero, `doubt` makes it unavailable. */
void emitter_count(const struct emitter *e, const char *metric,
                   const incident_list *incidents, const struct labels *place,
                   const char *doubt, unsigned line);

/* part_records.c */
void emit_node(const struct emitter *e, const struct node_review *own);
/* load_records.c */
void load_add_facts(const struct emitter *e);
void emit_rates(const struct emitter *e);
void emit_setbacks(const struct emitter *e);
