/* SPDX-License-Identifier: Apache-2.0 */
/* A probe with a job file, whose leader works the whole job out for all its members. */
#pragma once

#include "base/json.h"
#include "sim/programs/node.h"

/* Returns the seconds that the job takes, or -1 if it is none that is simulated. */
typedef double sim_leader(struct sim_call *call, struct sim_answer *answer,
                          const json_t *plan);

/* `refusal` is the message for -1. Simulated jobs leave no files, so `--clean` does
 * nothing. */
void sim_lead(struct sim_call *call, struct sim_answer *answer, sim_leader *leader,
              const char *refusal);
/* The nodes of a list in the plan. False if it is empty, or names a stranger. */
bool sim_plan_nodes(struct arena *arena, const struct sim_call *call,
                    const json_t *plan, const char *key, sim_node_list *nodes);
/* A section of the contract in the plan, or NULL. */
const struct doc *sim_plan_section(struct arena *arena, const json_t *plan,
                                   const char *key);
/* As sim_begin(), with members that may need escaping. Releases them. */
struct sim_capture sim_begin_with(struct sim_call *call, struct sim_answer *answer,
                                  const char *probe, int version, json_t *more);
