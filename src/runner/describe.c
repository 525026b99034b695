/* SPDX-License-Identifier: Apache-2.0 */
/* A dry run: says what each stage would run, and runs nothing. */
#include "runner/runner.h"

#include "base/text.h"
#include "runner/steps.h"
#include "stages/inference/traffic.h"

static void describe_task(struct arena *arena, const struct run_request *request,
                          const struct task *task)
{
    VEC_EACH(member, &task->members) {
        bool shows_files = task->is_here || task->shares_gpus ||
                           text_equal(member->node, request->nodes.items[0]);
        runner_say(request, "  on %s%s: %s%s%s", member->node,
                   task->is_stress ? " (stress)" : "",
                   task_describe_command(arena, &member->environment),
                   member->environment.count ? " " : "",
                   task_describe_command(arena, &member->argv));
        VEC_EACH(file, &member->files) {
            string_list lines =
                request->traffic && file->text == request->traffic->trace_text
                    ? TASK_WORDS(arena, arena_printf(arena, "the text of %s",
                                                     request->traffic->trace_path))
                    : text_split(arena, file->text, '\n');
            for (size_t i = 0; shows_files && i < lines.count; i++)
                runner_say(request, "    %s: %s", file->name, lines.items[i]);
        }
        if (member->cleanup.count)
            runner_say(request, "  on %s, afterwards: %s", member->node,
                       task_describe_command(arena, &member->cleanup));
    }
}

void runner_describe(const struct contract *contract, const struct run_request *request)
{
    struct arena arena = {0};
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        if (runner_refuses_stage(contract, request, (enum stage)stage))
            continue;
        const struct stage_driver *driver =
            stage_driver_find((enum stage)stage, contract);
        struct stage_memory memory = {0};
        struct stage_input input = {contract,
                                    request->nodes,
                                    0,
                                    request->is_rehearsal,
                                    request->may_sudo,
                                    .memory = &memory,
                                    .traffic = request->traffic};
        int shown = 0;
        if (!(request->stages & STAGE_BIT(stage)))
            continue;
        if (!driver)
            runner_say(request, "stage %s: " RUNNER_UNDRIVEN, stage_names[stage]);
        for (task_list tasks = {0};
             driver && steps_plan(&arena, driver, &input, request, &tasks);
             tasks.count = 0, input.step++) {
            if (tasks.count == 0)
                continue;
            runner_say(request, "stage %s, step %d: %zu task%s, about %lld s",
                       stage_names[stage], ++shown, tasks.count,
                       text_plural(tasks.count),
                       (long long)(schedule_estimate_ms(&tasks) + 999) / 1000);
            VEC_EACH(task, &tasks)
                describe_task(&arena, request, task);
        }
        arena_release(&memory.arena);
    }
    arena_release(&arena);
}
