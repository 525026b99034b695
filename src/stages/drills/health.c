/* SPDX-License-Identifier: Apache-2.0
 * Repeats a little of the earlier stages, under the same labels, so that their gates
 * judge it. */
#include "stages/drills/health.h"

#include "base/text.h"
#include "contract/methods.h"
#include "stages/collective/groups.h"

enum { TCP_DURATION_MS = 2000, TCP_WAIT_MS = 15000, SUDO_PATIENCE = 3 };

static struct map set_of(struct arena *arena, const string_list *names)
{
    struct map set = {0};
    VEC_EACH(name, names)
        map_put(arena, &set, *name, *name);
    return set;
}

string_list health_nodes(struct arena *arena, const struct stage_input *input,
                         const struct drill *drill)
{
    struct map active = set_of(arena, &input->nodes);
    string_list nodes = {0};
    VEC_EACH(node, &drill->radius)
        if (map_get(&active, *node))
            VEC_PUSH(arena, &nodes, *node);
    return nodes;
}

static void name_after(struct arena *arena, const struct drill *drill, task_list *tasks)
{
    VEC_EACH(task, tasks)
        task->name = arena_printf(arena, "after %s: %s", drill->id, task->name);
}

void health_plan_inventory(struct arena *arena, const struct stage_input *input,
                           const struct drill *drill, task_list *tasks)
{
    string_list nodes = health_nodes(arena, input, drill);
    stage_plan_inventory(arena, &nodes, tasks);
    for (size_t i = 0; input->may_sudo && i < tasks->count; i++) {
        VEC_PUSH(arena, &tasks->items[i].members.items->argv, "--sudo");
        tasks->items[i].deadline_ms *= SUDO_PATIENCE;
    }
    name_after(arena, drill, tasks);
}

/* Each node with one that the drill left alone, if there is any, or else the next. */
static group_list find_partners(struct arena *arena, const struct stage_input *input,
                                const string_list *nodes)
{
    struct map drilled = set_of(arena, nodes);
    string_list others = {0};
    group_list pairs = {0};
    VEC_EACH(node, &input->nodes)
        if (!map_get(&drilled, *node))
            VEC_PUSH(arena, &others, *node);
    for (size_t i = 0; others.count && i < nodes->count; i++)
        VEC_PUSH(arena, &pairs,
                 TASK_WORDS(arena, nodes->items[i], others.items[i % others.count]));
    for (size_t i = 0; !others.count && nodes->count > 1 && i < nodes->count; i += 2)
        VEC_PUSH(
            arena, &pairs,
            TASK_WORDS(arena, nodes->items[i], nodes->items[(i + 1) % nodes->count]));
    return pairs;
}

/* A collective would find no memory on them, and disturb the service. */
static bool are_gpus_serving(const struct contract *contract)
{
    return drills_send_traffic(contract) ||
           (contract->inference && !methods_describe(contract, STAGE_TRAIN));
}

void health_plan_traffic(struct arena *arena, const struct stage_input *input,
                         const struct drill *drill, task_list *tasks)
{
    struct stage_input drilled = *input;
    drilled.nodes = health_nodes(arena, input, drill);
    if (drilled.nodes.count == 0)
        return;
    group_list pairs = find_partners(arena, input, &drilled.nodes);
    trial_list within = trials_asked(arena, &drilled, STAGE_INTRANODE),
               between = trials_asked(arena, input, STAGE_PAIRS);
    if (are_gpus_serving(input->contract))
        within = between = (trial_list){0};
    groups_plan(arena, &drilled, &within, NULL, tasks);
    VEC_EACH(pair, &pairs) {
        VEC_EACH(trial, &between) {
            struct collective_job job = trial_job(arena, input, trial, pair, NULL);
            if (trial->shape.span == SPAN_PAIR)
                trial_plan(arena, input, &job, tasks);
        }
        for (int from = 0; from < 2 && stage_wants_tcp(input->contract); from++)
            VEC_PUSH(arena, tasks,
                     stage_tcp_task(arena, pair->items[from], pair->items[1 - from],
                                    TCP_DURATION_MS, TCP_WAIT_MS));
    }
    name_after(arena, drill, tasks);
}
