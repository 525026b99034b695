/* SPDX-License-Identifier: Apache-2.0 */
/* Phase 1: the inventory of each node. */

#include "stages/stages.h"

/* NVML takes seconds to wake a node whose GPUs are not in persistence mode. */
enum { DEADLINE_MS = 120000, OUTPUT_LIMIT = 16 << 20 };

static void plan(struct arena *arena, const struct contract *contract,
                 const string_list *nodes, task_list *tasks)
{
    static const char *argv[] = {TASK_SELF, "probe", "node", "--raw"};
    string_list environment = {0};
    VEC_EACH(setting, &contract->environment)
        VEC_PUSH(arena, &environment,
                 arena_printf(arena, "%s=%s", setting->key, setting->value));
    VEC_EACH(node, nodes) {
        struct task task = {.name = arena_printf(arena, "inventory %s", *node),
                            .deadline_ms = DEADLINE_MS,
                            .output_limit = OUTPUT_LIMIT};
        VEC_PUSH(arena, &task.members,
                 (struct member){.node = *node,
                                 .argv = {argv, COUNT_OF(argv), COUNT_OF(argv)},
                                 .environment = environment,
                                 .tool = "inventory"});
        VEC_PUSH(arena, tasks, task);
    }
}

const struct stage_driver stage_node = {STAGE_NODE, plan};
