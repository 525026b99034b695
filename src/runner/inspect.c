/* SPDX-License-Identifier: Apache-2.0 */
#include "runner/inspect.h"

#include <string.h>

#include "base/decode.h"
#include "base/text.h"
#include "runner/schedule.h"
#include "stages/stages.h"
#include "tools/tool.h"

/* AMD's driver counts its own tables as used. */
enum { AMD_BUSY_MIB = 512 };
enum { ANSWER_MS = 10000, ANSWER_BYTES = 4096 };

struct inspection {
    struct pool *pool;
    const struct sink *sink;
};

static int read_turn(void *context, struct turn *turn, struct error *err)
{
    const struct inspection *inspection = context;
    for (size_t i = 0; i < turn->task->members.count; i++) {
        struct execution *execution = &turn->executions[i];
        const struct member *member = execution->member;
        struct buffer *text = &execution->result.out;
        struct source source = {
            .file = member->node,
            .origin = ORIGIN_MEASURED,
            .tool = member->tool,
            .known = labels_with(inspection->pool,
                                 labels_from_list(inspection->pool, &member->labels),
                                 "node", member->node),
            .ending = execution->result.ending,
            .code = execution->result.code,
            .cause = execution->cause};
        if (decode_text(text, INPUT_LIMIT_BYTES, err) < 0 ||
            tools_read(inspection->pool, &source, buffer_text(text), inspection->sink,
                       err) < 0)
            return -1;
    }
    return 0;
}

int inspect_read_turn(struct turn *turn, struct pool *pool, const struct sink *sink,
                      struct error *err)
{
    return read_turn(&(struct inspection){pool, sink}, turn, err);
}

int inspect_tasks(struct executor *executor, const task_list *tasks, struct pool *pool,
                  const struct sink *sink, struct error *err)
{
    struct inspection inspection = {pool, sink};
    return schedule_run(&(struct schedule){.executor = executor,
                                           .context = &inspection,
                                           .finish = read_turn},
                        tasks, err) < 0
               ? -1
               : 0;
}

bool inspect_any_answers(struct executor *executor, const string_list *nodes)
{
    struct arena arena = {0};
    struct error ignored;
    task_list tasks = {0};
    VEC_EACH(node, nodes) {
        struct task task = {
            .name = *node, .deadline_ms = ANSWER_MS, .output_limit = ANSWER_BYTES};
        VEC_PUSH(&arena, &task.members,
                 (struct member){.node = *node,
                                 .argv = TASK_WORDS(&arena, TASK_SELF, "--version")});
        VEC_PUSH(&arena, &tasks, task);
    }
    schedule_run(&(struct schedule){.executor = executor}, &tasks, &ignored);
    bool answers = false;
    VEC_EACH(node, nodes)
        answers |= !executor->report(executor, *node).problem;
    arena_release(&arena);
    return answers;
}

struct census {
    struct pool pool;
    struct map busy, seen;
    double idle_mib; /* the most that the GPU being read may have in use */
};

static void note_use(void *context, const struct run *run, const struct record *record)
{
    struct census *census = context;
    bool of_a_gpu = labels_get(record->labels, "gpu");
    if (!strcmp(record->metric, "gpu.vendor"))
        census->idle_mib =
            text_equal(record->text, "amd") ? AMD_BUSY_MIB : TASK_BUSY_MIB;
    if (of_a_gpu && !strcmp(record->metric, "gpu.memory_used") &&
        (record->kind != VALUE_NUMBER || record->number > census->idle_mib))
        map_put(&census->pool.arena, &census->busy, labels_get(run->facts, "node"),
                run);
}

static void note_whole(void *context, const struct run *run)
{
    struct census *census = context;
    census->idle_mib = TASK_BUSY_MIB;
    if (run->status == RUN_OK)
        map_put(&census->pool.arena, &census->seen, labels_get(run->facts, "node"),
                run);
}

int inspect_busy_nodes(struct executor *executor, const string_list *nodes,
                       struct arena *arena, string_list *busy, struct error *err)
{
    struct census census = {.idle_mib = TASK_BUSY_MIB};
    task_list tasks = {0};
    stage_plan_gpu_inventory(&census.pool.arena, nodes, &tasks);
    int result = inspect_tasks(executor, &tasks, &census.pool,
                               &(struct sink){note_use, note_whole, &census}, err);
    VEC_EACH(node, nodes)
        if (map_get(&census.busy, *node) || !map_get(&census.seen, *node))
            VEC_PUSH(arena, busy, *node);
    pool_release(&census.pool);
    return result;
}
