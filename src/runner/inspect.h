/* SPDX-License-Identifier: Apache-2.0 */
/* Looks at nodes without keeping a record. */
#pragma once

#include "evidence/record.h"
#include "runner/schedule.h"

/* Read the output of one turn into a sink. */
int inspect_read_turn(struct turn *turn, struct pool *pool, const struct sink *sink,
                      struct error *err);

/* Run tasks, and read their output into a sink. Each run has the fact `node`. */
int inspect_tasks(struct executor *executor, const task_list *tasks, struct pool *pool,
                  const struct sink *sink, struct error *err);
/* The nodes on which some GPU is in use, or cannot be shown to be idle. */
int inspect_busy_nodes(struct executor *executor, const string_list *nodes,
                       struct arena *arena, string_list *busy, struct error *err);

/* Ask each node for a sign of life, and wait until it gives one or is given up. */
bool inspect_any_answers(struct executor *executor, const string_list *nodes);
