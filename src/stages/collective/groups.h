/* SPDX-License-Identifier: Apache-2.0 */
/* Which nodes run a collective together. */
#pragma once

#include "stages/collective/trials.h"

typedef VEC(string_list) group_list;

/* NULL if the contract does not tell. */
const char *groups_leaf(const struct cluster *cluster, const char *node);
/* A name for its NVLink domain. */
const char *groups_domain(struct arena *arena, const struct cluster *cluster,
                          const char *node);
/* One group for each leaf, in the order of their first nodes. */
group_list groups_of_leaves(struct arena *arena, const struct cluster *cluster,
                            const string_list *nodes);
/* Plan each trial on the groups of its shape. */
void groups_plan(struct arena *arena, const struct stage_input *input,
                 const trial_list *trials, const char *occasion, task_list *tasks);

/* The fewest of the nodes in any NVLink domain that they use; 0 unless they use
 * several. */
size_t groups_narrowest(struct arena *arena, const struct cluster *cluster,
                        const string_list *nodes);
