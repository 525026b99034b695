/* SPDX-License-Identifier: Apache-2.0 */
/* The order of the checks, and which nodes go on to each. */

#include "base/text.h"
#include "canary/look.h"
#include "stages/node/steps.h"

static void plan_inventory(struct arena *arena, const struct stage_input *input,
                           task_list *tasks)
{
    stage_plan_inventory(arena, &input->nodes, tasks);
}

static const struct check inventory = {"inventory", .plan = plan_inventory},
                          second_look = {"inventory-after-load",
                                         .plan = plan_inventory},
                          collective = {"collective", "collective.busbw",
                                        "collective.wrong"};
static const struct check loads[] = {
    {"memory", "vram.bandwidth", "vram.wrong", node_plan_memory, NULL, true},
    {"copy", "copy.bandwidth", "copy.wrong", node_plan_copy, "--host-only"},
    {"burn", "burn.rate", "burn.wrong", node_plan_burn, NULL, true},
};

struct step {
    struct canary *canary;
    struct executor *executor;
    const struct check *check;
};
typedef VEC(struct subject *) subject_list;

static int finish_turn(void *context, struct turn *turn, struct error *err)
{
    const struct step *step = context;
    struct canary *canary = step->canary;
    struct subject *subject =
        step->check == &collective
            ? canary->group
            : map_get(&canary->nodes_by_name, turn->task->members.items[0].node);
    subject->has_answered = true;
    return look_at(canary, subject, step->check, turn, err);
}

/* CUDA is shown only the chosen GPUs, so that it opens no other job's. */
static const char *visible_devices(struct canary *canary, const struct subject *node)
{
    struct arena *arena = &canary->pool.arena;
    string_list uuids = {0};
    VEC_EACH(gpu, &node->gpus)
        if (gpu_is_chosen(canary, gpu))
            VEC_PUSH(arena, &uuids, gpu->uuid);
    return arena_printf(arena, "CUDA_VISIBLE_DEVICES=%s",
                        text_join(arena, &uuids, ","));
}

/* A probe names a GPU that hangs under load. The task's deadline ends any other hang.
 */
static void shorten_load(const struct step *step, const struct subject *node,
                         struct task *task)
{
    const struct canary_request *request = &step->canary->request;
    struct arena *arena = &step->canary->pool.arena;
    struct member *member = task->members.items;
    task->deadline_ms = 2 * request->deadline_ms + task->estimate_ms;
    VEC_PUSH(arena, &member->argv,
             arena_printf(arena, "--wait=%lldms", (long long)request->deadline_ms));
    if (step->check->option)
        VEC_PUSH(arena, &member->argv, step->check->option);
    if (request->flip && step->check->can_flip)
        VEC_PUSH(arena, &member->argv, arena_printf(arena, "--flip=%s", request->flip));
    if (request->only.count)
        VEC_PUSH(arena, &member->environment, visible_devices(step->canary, node));
}

static int plan_node(const struct step *step, const struct subject *node,
                     task_list *tasks, struct error *err)
{
    struct arena *arena = &step->canary->pool.arena;
    struct contract *contract = look_contract(step->canary, node->name, err);
    if (!contract)
        return -1;
    step->check->plan(
        arena, &(struct stage_input){contract, TASK_WORDS(arena, node->name)}, tasks);
    contract_destroy(contract);
    struct task *task = VEC_LAST(tasks);
    task->deadline_ms = step->canary->request.deadline_ms;
    list_append(arena, &task->members.items->environment,
                &step->canary->request.environment);
    if (step->check->wrong)
        shorten_load(step, node, task);
    else if (step->canary->request.root)
        VEC_PUSH(arena, &task->members.items->argv,
                 arena_printf(arena, "--root=%s", step->canary->request.root));
    return 0;
}

static int run_tasks(const struct step *step, const subject_list *subjects,
                     const task_list *tasks, struct error *err)
{
    VEC_EACH(subject, subjects)
        (*subject)->has_answered = false;
    if (schedule_run(&(struct schedule){.executor = step->executor,
                                        .context = (void *)step,
                                        .finish = finish_turn},
                     tasks, err) < 0)
        return -1;
    VEC_EACH(subject, subjects) {
        if ((*subject)->has_answered)
            continue;
        subject_remark(step->canary, *subject, CANARY_UNTESTED, step->check->name,
                       "it was interrupted");
        (*subject)->may_load = false;
    }
    return 0;
}

static bool is_due(const struct subject *node, const struct check *check, int try)
{
    if (check == &inventory)
        return true;
    if (node->state == CANARY_FAULT)
        return false;
    if (check == &second_look)
        return node->was_loaded;
    return node->may_load && (try == 0 || rates_need_retest(node, check));
}

static int check_nodes(const struct step *step, int try, struct error *err)
{
    struct canary *canary = step->canary;
    subject_list due = {0};
    task_list tasks = {0};
    VEC_EACH(node, &canary->nodes) {
        if (!is_due(*node, step->check, try))
            continue;
        VEC_PUSH(&canary->pool.arena, &due, *node);
        (*node)->was_loaded |= step->check->wrong != NULL;
        if (plan_node(step, *node, &tasks, err) < 0)
            return -1;
    }
    return due.count ? run_tasks(step, &due, &tasks, err) : 0;
}

static int load_nodes(const struct step *step, struct error *err)
{
    for (int try = 0; try <= step->canary->request.retests; try++)
        if (check_nodes(step, try, err) < 0)
            return -1;
    VEC_EACH(node, &step->canary->nodes)
        rates_settle(step->canary, *node, step->check);
    return 0;
}

/* A node that is left out has a remark of its own, so the whole is not healthy. */
static int check_group(const struct step *step, struct error *err)
{
    struct canary *canary = step->canary;
    string_list fit = {0};
    task_list tasks = {0};
    VEC_EACH(node, &canary->nodes)
        if (is_due(*node, step->check, 0))
            VEC_PUSH(&canary->pool.arena, &fit, (*node)->name);
    if (fit.count < 2)
        return 0;
    if (group_plan(canary, &fit, &tasks, err) < 0)
        return -1;
    for (int try = 0;
         try <= canary->request.retests && is_due(canary->group, step->check, try);
         try++)
        if (run_tasks(step, &(subject_list){&canary->group, 1}, &tasks, err) < 0)
            return -1;
    rates_settle(canary, canary->group, step->check);
    return 0;
}

int canary_run(struct canary *canary, struct executor *executor, struct error *err)
{
    string_list names = {0};
    VEC_EACH(node, &canary->nodes)
        VEC_PUSH(&canary->pool.arena, &names, (*node)->name);
    if (executor->connect(executor, &names, err) < 0) {
        VEC_EACH(node, &canary->nodes)
            subject_remark(canary, *node, CANARY_UNTESTED, inventory.name, "%s",
                           err->text);
        return 0;
    }
    if (check_nodes(&(struct step){canary, executor, &inventory}, 0, err) < 0)
        return -1;
    if (canary->request.is_passive)
        return 0;
    for (const struct check *load = loads; load < loads + COUNT_OF(loads); load++)
        if (load_nodes(&(struct step){canary, executor, load}, err) < 0)
            return -1;
    return check_group(&(struct step){canary, executor, &collective}, err) < 0
               ? -1
               : check_nodes(&(struct step){canary, executor, &second_look}, 0, err);
}
