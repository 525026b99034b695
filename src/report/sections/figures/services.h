/* SPDX-License-Identifier: Apache-2.0
 * What the sections on the storage, the scheduler, inference and the drills share. */
#pragma once

#include "base/text.h"
#include "judge/services.h"
#include "report/sections/draft.h"

struct showcase {
    struct draft *d;
    enum stage stage;
    service_list figures;
    struct map told; /* the gates whose state a row shows */
    size_t links;
};

struct showcase showcase_open(struct draft *d, enum stage stage);
const char *showcase_label(const struct service_figure *figure, const char *key);
/* Those of the list that have the metric, and the label unless `key` is NULL. A NULL
 * `metric` takes any; a NULL `value`, those without the label. */
service_list showcase_select(struct showcase *s, const service_list *from,
                             const char *metric, const char *key, const char *value);
/* The first that showcase_select() would give, or NULL. */
const struct service_figure *showcase_find(const service_list *from, const char *metric,
                                           const char *key, const char *value);
/* Its label `second`, or NAN. */
double showcase_second(const struct service_figure *figure);

const char *showcase_amount(struct showcase *s, const struct unit *unit, double number);
const char *showcase_seconds(struct showcase *s, double seconds);
/* With its mark and its raw line. `figure` may be NULL, in both. */
struct cell showcase_value(struct showcase *s, const struct service_figure *figure);
struct cell showcase_limit(struct showcase *s, const struct service_figure *figure);
/* Whether it is a gate of the stage that did not pass, and no row has said so. */
bool showcase_is_untold(const struct showcase *s, const struct gate_result *result);
/* A gate's state and its reason; and its limit. */
struct cell showcase_state(struct showcase *s, const struct gate_result *result);
struct cell showcase_gate_limit(struct showcase *s, const struct gate_result *result);
/* A table of those gates. */
void showcase_add_untold(struct showcase *s);
/* Where all figures of a table have one origin, its title says so once. */
void showcase_close(struct showcase *s);

/* storage_nodes.c */
void storage_add_courses(struct showcase *s);
void storage_add_slowest(struct showcase *s);
