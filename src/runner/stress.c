/* SPDX-License-Identifier: Apache-2.0 */
#include "runner/stress.h"

#include "base/hostlist.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "runner/inspect.h"

static bool is_on_any(struct arena *arena, const struct task *task,
                      const struct map *nodes)
{
    string_list own = task_nodes(arena, task);
    VEC_EACH(node, &own)
        if (map_get(nodes, *node))
            return true;
    return false;
}

bool stress_precedes(struct arena *arena, const struct stress *stress,
                     const struct task *task)
{
    return task->follows_stress && is_on_any(arena, task, &stress->loaded);
}

static void ask_for_approval(struct runner *runner, struct stress *stress,
                             const char *condition)
{
    if (!stress->has_asked_for_approval)
        runner_say(runner->request, "stage %s: %s, repeat the command with --approve",
                   stress->stage, condition);
    stress->has_asked_for_approval = true;
}

static int await_idle(struct runner *runner, const struct stress *stress,
                      const string_list *nodes, string_list *busy)
{
    struct executor *executor = runner->request->executor;
    int64_t until_us =
        executor->steady_us(executor) + (int64_t)(1e6 * stress->patience_s);
    for (string_list asked = *nodes;; asked = *busy) {
        *busy = (string_list){0};
        if (inspect_busy_nodes(executor, &asked, runner->arena, busy, runner->err) < 0)
            return -1;
        if (!busy->count || executor->steady_us(executor) >= until_us ||
            interrupt_requested())
            return 0;
        runner_pause(runner, 1);
    }
}

/* Of these nodes, those that must not be stressed now. */
static int find_busy(struct runner *runner, struct stress *stress,
                     const string_list *nodes, string_list *busy)
{
    if (!runner->request->approved) {
        ask_for_approval(runner, stress,
                         "its stress tests are not run. Once the nodes are drained and "
                         "yours alone, and their power and cooling are ready");
        *busy = *nodes;
        return 0;
    }
    if (!runner->connected) /* the tasks are this machine's */
        return 0;
    if (await_idle(runner, stress, nodes, busy) < 0)
        return -1;
    string_list news = {0};
    VEC_EACH(node, busy)
        if (!map_get(&stress->refused, *node))
            VEC_PUSH(runner->arena, &news, *node);
    if (news.count)
        runner_say(
            runner->request,
            "stage %s: no stress is run on %s, whose GPUs are in use or do not answer",
            stress->stage, hostlist_compress(runner->arena, &news));
    return 0;
}

static bool takes_gpus(const struct task *task)
{
    return task->is_stress && !task->shares_gpus;
}

/* A load on a service needs the user's word, but no node to itself. */
static bool refuses_load(struct runner *runner, struct stress *stress)
{
    if (!runner->request->approved)
        ask_for_approval(runner, stress,
                         "no traffic is sent. It loads the service, and wrong output "
                         "starts the contract's rollback. Once the service may take "
                         "that");
    return !runner->request->approved;
}

int stress_refuse(struct runner *runner, struct stress *stress, task_list *tasks)
{
    struct arena *arena = runner->arena;
    string_list wanted = {0}, busy = {0};
    struct map barred = {0};
    VEC_EACH(task, tasks) {
        string_list nodes =
            takes_gpus(task) ? task_nodes(arena, task) : (string_list){0};
        list_append(arena, &wanted, &nodes);
    }
    list_sort_unique(&wanted);
    if (wanted.count && find_busy(runner, stress, &wanted, &busy) < 0)
        return -1;
    VEC_EACH(node, &busy) {
        map_put(arena, &barred, *node, stress);
        map_put(arena, &stress->refused, *node, stress);
    }
    size_t kept = 0;
    VEC_EACH(task, tasks) {
        bool refused = takes_gpus(task) ? is_on_any(arena, task, &barred)
                       : task->is_stress
                           ? refuses_load(runner, stress)
                           : task->follows_stress &&
                                 is_on_any(arena, task, &stress->refused) &&
                                 !stress_precedes(arena, stress, task);
        string_list nodes =
            takes_gpus(task) && !refused ? task_nodes(arena, task) : (string_list){0};
        VEC_EACH(node, &nodes)
            map_put(arena, &stress->loaded, *node, stress);
        runner->unfinished |= refused;
        if (!refused)
            tasks->items[kept++] = *task;
    }
    tasks->count = kept;
    return 0;
}
