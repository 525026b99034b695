/* SPDX-License-Identifier: Apache-2.0 */
/* The steps of the node stage that run our own GPU probes. */

#include <math.h>

#include "base/text.h"
#include "stages/node/steps.h"

enum {
    BURN_SECONDS = 60,
    MEMORY_SECONDS = 10,
    PAIR_MS = 400,
    HOST_MS = 1300,
    USUAL_GPUS = 8
};
/* A probe waits this long for a GPU to start, and again for it to stop. */
enum { START_MS = 5000, PATIENCE_MS = 2 * 90000 + 60000, OUTPUT_LIMIT = 16 << 20 };

static void plan_probe(struct arena *arena, const struct stage_input *input,
                       const char *name, const char *tool, string_list argv,
                       int64_t takes_ms, task_list *tasks)
{
    wants_abort_limits(arena, input->contract, &argv);
    stage_on_each_node(arena, &input->nodes,
                       (struct task){.name = name,
                                     .claims = TASK_WORDS(arena, "gpu"),
                                     .is_stress = true,
                                     .estimate_ms = START_MS + takes_ms,
                                     .deadline_ms = PATIENCE_MS + 2 * takes_ms,
                                     .output_limit = OUTPUT_LIMIT},
                       (struct member){.argv = argv, .tool = tool}, tasks);
}

static const char *duration_option(struct arena *arena, int64_t ms)
{
    return arena_printf(arena, "--duration=%lldms", (long long)ms);
}

void node_plan_memory(struct arena *arena, const struct stage_input *input,
                      task_list *tasks)
{
    gate_refs gates = wants_gates(arena, input->contract, "vram.", "shakedown");
    int64_t ms =
        (int64_t)ceil(1000 * wants_floor(&gates, "vram.duration", MEMORY_SECONDS));
    if (gates.count)
        plan_probe(arena, input, "gpu-memory", "shakedown-memory",
                   TASK_WORDS(arena, TASK_SELF, "probe", "gpu-memory", "--raw",
                              duration_option(arena, ms ? ms : 1)),
                   ms, tasks);
}

void node_plan_copy(struct arena *arena, const struct stage_input *input,
                    task_list *tasks)
{
    static const char *const families[] = {"copy.", "gpu.pcie_generation_loaded",
                                           "gpu.pcie_width_loaded"};
    int64_t gpus = input->contract->cluster.gpus_per_node
                       ? input->contract->cluster.gpus_per_node
                       : USUAL_GPUS;
    bool wanted = false;
    for (size_t i = 0; i < COUNT_OF(families); i++)
        wanted |=
            wants_gates(arena, input->contract, families[i], "shakedown").count > 0;
    if (wanted)
        plan_probe(arena, input, "gpu-copy", "shakedown-copy",
                   TASK_WORDS(arena, TASK_SELF, "probe", "gpu-copy", "--raw"),
                   gpus * HOST_MS + gpus * (gpus - 1) / 2 * PAIR_MS, tasks);
}

void node_plan_burn(struct arena *arena, const struct stage_input *input,
                    task_list *tasks)
{
    static const char *const known[] = {"bf16", "fp8", "tf32", NULL};
    gate_refs gates = wants_gates(arena, input->contract, "burn.", "shakedown");
    string_list datatypes = wants_values(arena, &gates, "datatype");
    int64_t ms =
        (int64_t)ceil(1000 * wants_floor(&gates, "burn.duration", BURN_SECONDS));
    if (gates.count && datatypes.count == 0)
        VEC_PUSH(arena, &datatypes, known[0]);
    VEC_EACH(datatype, &datatypes)
        if (text_index(*datatype, known) >= 0)
            plan_probe(arena, input, arena_printf(arena, "gpu-burn %s", *datatype),
                       "shakedown-burn",
                       TASK_WORDS(arena, TASK_SELF, "probe", "gpu-burn", "--raw",
                                  arena_printf(arena, "--datatype=%s", *datatype),
                                  duration_option(arena, ms ? ms : 1)),
                       ms, tasks);
}
