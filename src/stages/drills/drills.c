/* SPDX-License-Identifier: Apache-2.0
 * The stage `drills`: one fault after another, each followed by a look at its nodes. */
#include "base/hostlist.h"
#include "base/text.h"
#include "stages/drills/health.h"
#include "stages/inference/traffic.h"
#include "tools/drill/phases.h"

#define JOB_FILE "drill.json"

enum step { STEP_DRILL, STEP_INVENTORY, STEP_TRAFFIC, STEP_REVIEW, STEPS_A_DRILL };
/* Each phase may take `wait`, and the commands have a grace when they are stopped. */
enum { SPARE_S = 120, REVIEW_DEADLINES = 4, OUTPUT_LIMIT = 256 << 20 };
enum { TRAFFIC_OUTPUT_LIMIT = 1 << 30 };

/* What the steps of the drill in hand have shown. */
struct news {
    struct arena *arena;
    bool is_injected;
    string_list rechecked;
    const char *trouble; /* that forbids another drill */
    int safe;            /* how many of its figures say that it ended safely */
};

static const char *const safety_metrics[] = {"drills.aborted", "drills.rollback_failed",
                                             "drills.unproven", "drills.readmitted",
                                             NULL};

static void note_record(void *context, const struct run *run,
                        const struct record *record)
{
    struct news *news = context;
    (void)run;
    news->safe += text_index(record->metric, safety_metrics) >= 0 &&
                  record->kind == VALUE_NUMBER && record->number == 0;
}

static void note_run(void *context, const struct run *run)
{
    struct news *news = context;
    const char *node = labels_get(run->facts, "node");
    if (text_equal(run->format, "drill"))
        news->is_injected |=
            run->status == RUN_OK || !text_starts(run->reason, DRILL_UNTOUCHED);
    if (text_equal(run->format, "inventory") && run->status != RUN_INCOMPLETE && node)
        VEC_PUSH(news->arena, &news->rechecked, node);
}

static struct task here_task(struct arena *arena, const char *name, const char *tool,
                             const struct drill *drill, json_t *job)
{
    struct buffer text = {0};
    struct task task = {.name = name,
                        .claims = TASK_WORDS(arena, "*"),
                        .is_here = true,
                        .is_stress = true,
                        .output_limit = OUTPUT_LIMIT};
    struct member member = {
        .node = TASK_HERE,
        .argv =
            TASK_WORDS(arena, TASK_SELF, "probe", "drill", "--raw", "--job", JOB_FILE),
        .tool = tool,
        .labels = TASK_WORDS(arena, arena_printf(arena, "drill=%s", drill->id))};
    json_add_indented(&text, job);
    json_decref(job);
    VEC_PUSH(arena, &member.files,
             (struct task_file){JOB_FILE, buffer_finish(&text, arena)});
    VEC_PUSH(arena, &task.members, member);
    return task;
}

/* No node is held, so the controller sends all of it; and nothing is reconciled with a
 * server that is killed. */
static void add_traffic(struct arena *arena, const struct stage_input *input,
                        struct task *task)
{
    const struct inference_method *method = input->contract->inference;
    struct buffer text = {0};
    json_t *job = stage_traffic_job(method, input->traffic, "drill", 1),
           *section = json_object_get(job, "section");
    json_object_del(section, "clients");
    json_object_del(json_object_get(section, "server"), "log");
    if (method->metrics.count == 0)
        json_object_del(section, "server");
    json_add_line(&text, job);
    json_decref(job);
    VEC_PUSH(arena, &task->members.items->files,
             (struct task_file){DRILL_TRAFFIC_FILE, buffer_finish(&text, arena)});
    task->output_limit = TRAFFIC_OUTPUT_LIMIT;
}

static void plan_drill(struct arena *arena, const struct stage_input *input,
                       const struct drill *drill, task_list *tasks)
{
    if (health_nodes(arena, input, drill).count < drill->radius.count) {
        stage_remark(arena, input,
                     "drill %s is not run: not all of its blast radius, %s, takes part",
                     drill->id, hostlist_compress(arena, &drill->radius));
        return;
    }
    struct task task =
        here_task(arena, arena_printf(arena, DRILL_CASE "%s", drill->id), "drill",
                  drill, drill_json(drill, &input->contract->cluster));
    if (drill->service.traffic)
        add_traffic(arena, input, &task);
    int steady_times = drill->beside.count                        ? 3
                       : drill->job.run || drill->service.traffic ? 2
                                                                  : 0;
    task.estimate_ms = (int64_t)(1000 * (drill->hold + steady_times * drill->steady));
    task.deadline_ms = (int64_t)(1000 * (PHASE_COUNT * drill->wait + drill->hold +
                                         drill->deadline + SPARE_S));
    VEC_PUSH(arena, tasks, task);
}

static void plan_review(struct arena *arena, const struct stage_input *input,
                        const struct drill *drill, struct news *news, task_list *tasks)
{
    string_list back = health_nodes(arena, input, drill), rechecked = {0}, unfit = {0};
    VEC_EACH(node, &back)
        if (!input->results || list_has(&news->rechecked, *node))
            VEC_PUSH(arena, &rechecked, *node);
    if (input->results)
        unfit = input->results->unfit(input->results, STAGE_DRILLS, &drill->radius);
    VEC_EACH(node, &drill->radius)
        if (!list_has(&rechecked, *node) || list_has(&unfit, *node))
            news->trouble = arena_printf(news->arena, "%s is not well after drill %s",
                                         *node, drill->id);
    json_t *job = drill_json(drill, &input->contract->cluster);
    json_put_text(job, "rechecked", hostlist_compress(arena, &rechecked));
    json_put_text(job, "unfit", hostlist_compress(arena, &unfit));
    struct task task =
        here_task(arena, arena_printf(arena, "after %s: nodes in service", drill->id),
                  "drill-review", drill, job);
    task.deadline_ms =
        (int64_t)(1000 *
                  (REVIEW_DEADLINES * (drill->deadline + drill->poll) + SPARE_S));
    VEC_PUSH(arena, tasks, task);
}

/* Why no drill may follow the one before, or NULL. */
static const char *why_not(const struct stage_input *input, const struct news *news)
{
    if (input->is_rehearsal)
        return "a rehearsal must not run the site's commands";
    if (!input->results || !news->is_injected)
        return NULL;
    return news->trouble || news->safe == COUNT_OF(safety_metrics) - 1
               ? news->trouble
               : "the last one did not end safely";
}

static bool plan(struct arena *arena, const struct stage_input *input, task_list *tasks)
{
    struct stage_memory *memory = input->memory;
    size_t index = (size_t)input->step / STEPS_A_DRILL;
    if (index >= input->contract->drills->drills.count)
        return false;
    const struct drill *drill = &input->contract->drills->drills.items[index];
    struct news *news = memory->state =
        memory->state ? memory->state : ARENA_NEW(&memory->arena, struct news);
    if (input->results)
        input->results->read(input->results,
                             &(struct sink){note_record, note_run, news});
    enum step step = (enum step)(input->step % STEPS_A_DRILL);
    const char *reason = step == STEP_DRILL ? why_not(input, news) : NULL;
    if (reason) {
        stage_remark(arena, input, "no%s drill is run, since %s",
                     index ? " further" : "", reason);
        return false;
    }
    if (step == STEP_DRILL) {
        plan_drill(arena, input, drill, tasks);
        *news = (struct news){&memory->arena, !input->results && tasks->count};
    } else if (news->is_injected && step == STEP_REVIEW) {
        plan_review(arena, input, drill, news, tasks);
    } else if (news->is_injected) {
        (step == STEP_INVENTORY ? health_plan_inventory
                                : health_plan_traffic)(arena, input, drill, tasks);
    }
    return true;
}

const struct stage_driver stage_drills = {STAGE_DRILLS,          plan,
                                          .listens = true,       .needs_section = true,
                                          .begins_here = true,   .rechecks_nodes = true,
                                          .injects_faults = true};
