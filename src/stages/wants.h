/* SPDX-License-Identifier: Apache-2.0 */
/* What a contract's gates ask a stage to measure. */
#pragma once

#include "stages/stages.h"

typedef VEC(const struct gate *) gate_refs;

/* The gates on metrics that begin with `family`, and that want them from `tool`: the
 * one that their `where` names, or our own probes ("shakedown") if it names none. A
 * NULL `tool` takes them all. */
gate_refs wants_gates(struct arena *arena, const struct contract *contract,
                      const char *family, const char *tool);
/* The values that their `where` lists for a label, sorted, each once. */
string_list wants_values(struct arena *arena, const gate_refs *gates,
                         const char *label);
/* The highest `min`, or the lowest `max`, that they set on a metric, in the catalogue's
 * unit; `fallback` if they set none. */
double wants_floor(const gate_refs *gates, const char *metric, double fallback);
double wants_cap(const gate_refs *gates, const char *metric, double fallback);
/* The most repeats that a gate asks of a run with those yields and that label; or 1. */
int wants_repeats(const struct contract *contract, const char *const *yields,
                  const char *label, const char *value);
/* Add the options that stop one of our GPU loads at the limits of the safety gates. */
void wants_abort_limits(struct arena *arena, const struct contract *contract,
                        string_list *argv);

/* Add a copy of a task for each node, named after it, with that one member there. */
void stage_on_each_node(struct arena *arena, const string_list *nodes, struct task task,
                        struct member member, task_list *tasks);
