/* SPDX-License-Identifier: Apache-2.0 */
/* Phase 1: the inventory of each node, then the TCP path between them. */

#include "stages/stages.h"

/* NVML takes seconds to wake a node whose GPUs are not in persistence mode. */
enum { ESTIMATE_MS = 1000, DEADLINE_MS = 120000, OUTPUT_LIMIT = 4 << 20 };
enum { TCP_DURATION_MS = 2000, TCP_WAIT_MS = 15000 };

void stage_plan_inventory(struct arena *arena, const string_list *nodes,
                          task_list *tasks)
{
    string_list argv = TASK_WORDS(arena, TASK_SELF, "probe", "node", "--raw");
    VEC_EACH(node, nodes) {
        struct task task = {.name = arena_printf(arena, "inventory %s", *node),
                            .estimate_ms = ESTIMATE_MS,
                            .deadline_ms = DEADLINE_MS,
                            .output_limit = OUTPUT_LIMIT};
        VEC_PUSH(arena, &task.members,
                 (struct member){.node = *node, .argv = argv, .tool = "inventory"});
        VEC_PUSH(arena, tasks, task);
    }
}

static bool plan(struct arena *arena, const struct stage_input *input, task_list *tasks)
{
    if (input->step == 0)
        stage_plan_inventory(arena, &input->nodes, tasks);
    else if (input->step == 1 && !input->is_rehearsal &&
             stage_wants_tcp(input->contract))
        stage_plan_tcp_ring(arena, &input->nodes, TCP_DURATION_MS, TCP_WAIT_MS, tasks);
    return tasks->count > 0;
}

const struct stage_driver stage_node = {STAGE_NODE, plan};
