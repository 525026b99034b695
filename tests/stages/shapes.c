/* SPDX-License-Identifier: Apache-2.0 */
/* Stages for tests: this file takes the place of the product's table of them. */

/* The node stage is the real one. The storage stage runs the tasks that the file in
 * $SHAPES describes: a JSON list of steps, each a list of tasks. Their output is read
 * as the measurement CSV. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "stages/job.h"
#include "stages/stages.h"

static struct member read_member(struct arena *arena, json_t *json)
{
    struct member member = {.node = json_copy_text(arena, json, "node"),
                            .argv = json_copy_list(arena, json, "argv"),
                            .environment = json_copy_list(arena, json, "environment"),
                            .cleanup = json_copy_list(arena, json, "cleanup"),
                            .tool = json_copy_text(arena, json, "tool"),
                            .ready = json_copy_text(arena, json, "ready"),
                            .is_background =
                                json_is_true(json_object_get(json, "background"))};
    const char *name;
    json_t *text;
    json_object_foreach(json_object_get(json, "files"), name, text)
        VEC_PUSH(arena, &member.files,
                 (struct task_file){arena_strdup(arena, name),
                                    arena_strdup(arena, json_string_value(text))});
    return member;
}

static void read_job(struct arena *arena, const json_t *json, struct task *task)
{
    static const char *const starters[] = {"mpirun", "srun", NULL};
    struct job job = {.starter = (enum job_starter)text_index(
                          json_get_text(json, "starter"), starters),
                      .nodes = json_copy_list(arena, json, "nodes"),
                      .processes_per_node = (int)json_get_integer(json, "per_node", 1),
                      .options = json_copy_list(arena, json, "options"),
                      .environment = json_copy_list(arena, json, "environment"),
                      .argv = json_copy_list(arena, json, "argv")};
    job_add_members(arena, &job, task);
}

static void read_task(struct arena *arena, const json_t *json,
                      const string_list *active, task_list *tasks)
{
    struct task task = {.name = json_copy_text(arena, json, "name"),
                        .claims = json_copy_list(arena, json, "claims"),
                        .is_here = json_is_true(json_object_get(json, "here")),
                        .is_stress = json_is_true(json_object_get(json, "stress")),
                        .estimate_ms = json_get_integer(json, "estimate_ms", 1),
                        .deadline_ms = json_get_integer(json, "deadline_ms", 100000),
                        .output_limit = 1 << 20};
    if (json_object_get(json, "stream")) {
        task.stream.tool = json_copy_text(arena, json, "stream");
        task.stream.preface = json_copy_text(arena, json, "preface");
        task.stream.piece_ms = json_get_integer(json, "piece_ms", 50);
    }
    size_t index;
    json_t *member;
    json_array_foreach(json_object_get(json, "members"), index, member)
        VEC_PUSH(arena, &task.members, read_member(arena, member));
    if (json_object_get(json, "job"))
        read_job(arena, json_object_get(json, "job"), &task);
    string_list nodes = task_nodes(arena, &task);
    VEC_EACH(node, &nodes)
        if (!task.is_here && !list_has(active, *node))
            return;
    VEC_PUSH(arena, tasks, task);
}

static void remark_on(void *context, const struct run *run, const struct record *record)
{
    const struct stage_input *input = context;
    if (text_equal(run->format, "tally"))
        stage_remark(&input->memory->arena, input, "step %d hears %g", input->step,
                     record->number);
}

static void ignore_run(void *context, const struct run *run)
{
    (void)context, (void)run;
}

static bool plan(struct arena *arena, const struct stage_input *input, task_list *tasks)
{
    const char *path = getenv("SHAPES");
    json_t *steps = path ? json_load_file(path, 0, NULL) : NULL, *task;
    const json_t *step = json_array_get(steps, (size_t)input->step);
    size_t index;
    json_array_foreach(step, index, task)
        read_task(arena, task, &input->nodes, tasks);
    json_decref(steps);
    if (input->results)
        input->results->read(input->results,
                             &(struct sink){remark_on, ignore_run, (void *)input});
    return step != NULL;
}

extern const struct stage_driver stage_node;

const struct stage_driver *stage_driver_find(enum stage stage,
                                             const struct contract *contract)
{
    (void)contract;
    static const struct stage_driver shapes = {STAGE_STORAGE, plan};
    return stage == STAGE_NODE ? &stage_node : stage == STAGE_STORAGE ? &shapes : NULL;
}
