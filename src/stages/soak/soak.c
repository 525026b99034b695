/* SPDX-License-Identifier: Apache-2.0
 * Phase 7: an inventory, then legs until each load has been watched for its time. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "stages/soak/legs.h"

enum { MOST_IDLE_LEGS = 3, AFTERMATH_MS = 300000, AFTERMATH_LIMIT = 16 << 20 };

/* What the reader makes of one load, over all legs so far. */
struct progress {
    struct map watched_s, boots; /* by node */
    const char *ending;          /* of its last leg */
    double failures, wrong;
};

struct soaking {
    struct arena *arena;
    const char *name;
    struct soak_parts parts;
    struct progress loads[SOAK_LOADS];
    bool has_news; /* from the reading under way, which brings all anew */
    int load;
    struct soak_leg last; /* that this process planned; its number is 0 for none */
    double missing_s;     /* before that leg */
    int idle_legs;
};

static void see_record(void *context, const struct run *run,
                       const struct record *record)
{
    struct soaking *soaking = context;
    const char *load = labels_get(run->facts, "load"),
               *node = labels_get(record->labels, "node");
    if (text_equal(run->format, "inventory"))
        parts_see(&soaking->parts, run, record);
    int index = load ? text_index(load, soak_load_names) : -1;
    if (index < 0 || record->kind == VALUE_UNAVAILABLE ||
        !text_equal(labels_get(run->facts, "soak"), soaking->name))
        return;
    if (!soaking->has_news)
        memset(soaking->loads, 0, sizeof soaking->loads);
    soaking->has_news = true;
    struct progress *progress = &soaking->loads[index];
    double seconds = 3600 * record->number;
    /* A node's count is part of the load's, which is left out if it would be the same.
     */
    if (text_equal(record->metric, "soak.wrong"))
        progress->wrong = fmax(progress->wrong, record->number);
    else if (text_equal(record->metric, "soak.failed_iterations"))
        progress->failures = fmax(progress->failures, record->number);
    else if (text_equal(record->metric, "soak.ending"))
        progress->ending = record->text;
    else if (node && text_equal(record->metric, "soak.boot_id"))
        map_put(soaking->arena, &progress->boots, node, record->text);
    else if (node && text_equal(record->metric, "soak.duration"))
        map_put(soaking->arena, &progress->watched_s, node,
                arena_copy(soaking->arena, &seconds, sizeof seconds));
}

static void pass_run(void *context, const struct run *run)
{
    (void)context, (void)run;
}

static double missing_s(const struct stage_input *input,
                        const struct progress *progress)
{
    double least_s = INFINITY;
    VEC_EACH(node, &input->nodes) {
        const double *watched_s = map_get(&progress->watched_s, *node);
        least_s = fmin(least_s, watched_s ? *watched_s : 0);
    }
    return input->contract->soak->duration_s - least_s;
}

static void plan_inventory(struct arena *arena, const struct stage_input *input,
                           const struct soaking *soaking, task_list *tasks)
{
    stage_plan_inventory(arena, &input->nodes, tasks);
    VEC_EACH(task, tasks)
        task->name = arena_printf(arena, "%s, %s", soaking->name, task->name);
}

static void add_aftermath(struct arena *arena, const struct stage_input *input,
                          const char *node, const char *boot, task_list *tasks)
{
    struct task task = {.name =
                            arena_printf(arena, "aftermath of %s on %s", boot, node),
                        .deadline_ms = AFTERMATH_MS,
                        .output_limit = AFTERMATH_LIMIT};
    struct member member = {
        .node = node,
        .argv = TASK_WORDS(arena, TASK_SELF, "probe", "aftermath", "--raw",
                           arena_printf(arena, "--boot-id=%s", boot)),
        .tool = "aftermath"};
    if (input->may_sudo)
        VEC_PUSH(arena, &member.argv, "--sudo");
    stage_remark(arena, input, "%s was rebooted, so its logs are collected", node);
    VEC_PUSH(arena, &task.members, member);
    VEC_PUSH(arena, tasks, task);
}

static bool plan_aftermath(struct arena *arena, const struct stage_input *input,
                           struct soaking *soaking, task_list *tasks)
{
    const struct progress *latest = soaking->loads + SOAK_LOADS - 1;
    while (latest > soaking->loads && !latest->ending)
        latest--;
    if (!soaking->has_news || text_equal(latest->ending, "finished"))
        return false;
    VEC_EACH(node, &input->nodes) {
        const char *before = map_get(&latest->boots, *node),
                   *now = map_get(&input->vigil->boots, *node);
        if (before && now && !text_equal(before, now))
            add_aftermath(arena, input, *node, before, tasks);
    }
    return tasks->count;
}

/* Why no further leg is run, or NULL. */
static const char *why_over(struct arena *arena, const struct stage_input *input,
                            struct soaking *soaking)
{
    const struct soak_method *method = input->contract->soak;
    for (int load = 0; load < SOAK_LOADS; load++) {
        if (soaking->loads[load].wrong > 0)
            return "the load gave wrong data";
        if (soaking->loads[load].failures > method->restarts)
            return arena_printf(arena,
                                "the load failed more often than the %d restarts allow",
                                method->restarts);
    }
    if (!soaking->last.number)
        return NULL;
    if (text_equal(soaking->loads[soaking->last.load].ending, "unfit"))
        return "the load cannot run here";
    double gained_s =
        soaking->missing_s - missing_s(input, &soaking->loads[soaking->last.load]);
    /* One that ran to its end and was hardly watched would be repeated for ever. */
    double needed_s = text_equal(soaking->loads[soaking->last.load].ending, "finished")
                          ? soaking->missing_s / 2
                          : 0;
    soaking->idle_legs = gained_s > needed_s ? 0 : soaking->idle_legs + 1;
    return soaking->idle_legs > MOST_IDLE_LEGS
               ? arena_printf(arena, "%d legs in a row added too little watched time",
                              soaking->idle_legs)
               : NULL;
}

/* Only the time between a node's samples under load counts, and a training job takes
 * time to start. A leg that fell short of that would cost another start. */
static double margin_s(const struct soak_method *method, int load, int idle_legs)
{
    double start_s =
        load == SOAK_TRAIN ? fmin(method->wait_s, fmax(5, method->duration_s / 10)) : 0;
    return ldexp(2 * method->interval_s + start_s, idle_legs);
}

static bool find_load(struct arena *arena, const struct stage_input *input,
                      struct soaking *soaking)
{
    for (; soaking->load < SOAK_LOADS; soaking->load++) {
        if (!input->contract->soak->loads[soaking->load] ||
            missing_s(input, &soaking->loads[soaking->load]) <= 0)
            continue;
        if (soaking->load != SOAK_COLLECTIVE || !soaking->parts.other_vendor)
            return true;
        stage_remark(arena, input,
                     "the load `collective` needs GPUs, and the vendor here is "
                     "%s: soak them with `load: train`",
                     soaking->parts.other_vendor);
    }
    return false;
}

static bool plan_leg(struct arena *arena, const struct stage_input *input,
                     struct soaking *soaking, task_list *tasks)
{
    const char *reason = input->vigil ? why_over(arena, input, soaking) : NULL;
    if (reason)
        stage_remark(arena, input, "the soak ends, since %s", reason);
    if (reason || !find_load(arena, input, soaking))
        return false;
    soaking->missing_s = missing_s(input, &soaking->loads[soaking->load]);
    soaking->last = (struct soak_leg){
        soaking->name, 1 + (input->vigil ? input->vigil->legs : soaking->last.number),
        (enum soak_load)soaking->load,
        soaking->missing_s +
            margin_s(input->contract->soak, soaking->load, soaking->idle_legs)};
    VEC_PUSH(arena, tasks, leg_task(arena, input, &soaking->parts, &soaking->last));
    if (input->vigil)
        stage_remark(arena, input, "leg %zu: %.0f s of the load %s are to go",
                     soaking->last.number, ceil(soaking->missing_s),
                     soak_load_names[soaking->load]);
    else
        soaking->load++;
    return true;
}

static bool plan(struct arena *arena, const struct stage_input *input, task_list *tasks)
{
    struct stage_memory *memory = input->memory;
    struct soaking *soaking = memory->state;
    if (!soaking) {
        soaking = memory->state = ARENA_NEW(&memory->arena, struct soaking);
        soaking->arena = soaking->parts.arena = &memory->arena;
        soaking->name = input->vigil ? input->vigil->name : "soak";
        plan_inventory(arena, input, soaking, tasks);
        return true;
    }
    if (!input->vigil)
        return plan_leg(arena, input, soaking, tasks);
    /* The runner has said why it did not begin the last leg. */
    if (input->vigil->legs < soaking->last.number)
        return false;
    soaking->has_news = false;
    input->results->read(input->results, &(struct sink){see_record, pass_run, soaking});
    return plan_aftermath(arena, input, soaking, tasks) ||
           plan_leg(arena, input, soaking, tasks);
}

const struct stage_driver stage_soak = {STAGE_SOAK, plan, .listens = true,
                                        .needs_section = true, .keeps_vigil = true};
