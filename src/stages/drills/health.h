/* SPDX-License-Identifier: Apache-2.0
 * The health subset that follows a drill, on the nodes of its blast radius. */
#pragma once

#include "contract/drills.h"
#include "stages/stages.h"

/* Those that still take part. */
string_list health_nodes(struct arena *arena, const struct stage_input *input,
                         const struct drill *drill);
void health_plan_inventory(struct arena *arena, const struct stage_input *input,
                           const struct drill *drill, task_list *tasks);
/* TCP and collectives, as far as the contract has gates on them; but no collective
 * on GPUs that serve. */
void health_plan_traffic(struct arena *arena, const struct stage_input *input,
                         const struct drill *drill, task_list *tasks);
