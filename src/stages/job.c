/* SPDX-License-Identifier: Apache-2.0 */
#include "stages/job.h"

#include <string.h>

#include "base/map.h"
#include "base/slurm.h"
#include "base/text.h"

static string_list mpirun_words(struct arena *arena, const struct job *job)
{
    string_list slots = {0};
    VEC_EACH(node, &job->nodes)
        VEC_PUSH(arena, &slots,
                 arena_printf(arena, "%s:%d", *node, job->processes_per_node));
    size_t processes = job->nodes.count * (size_t)job->processes_per_node;
    string_list argv = TASK_WORDS(
        arena, "mpirun", "-np", arena_printf(arena, "%zu", processes), "--host",
        job->stays_here ? arena_printf(arena, "localhost:%zu", processes)
                        : text_join(arena, &slots, ","));
    string_list names = {0};
    VEC_EACH(setting, &job->environment) {
        const char *name = arena_strndup(arena, *setting, strcspn(*setting, "="));
        if (list_has(&names, name))
            continue;
        VEC_PUSH(arena, &names, name);
        VEC_PUSH(arena, &argv, "-x");
        VEC_PUSH(arena, &argv, name);
    }
    return argv;
}

/* When mpirun is killed, its daemons end the ranks of the other nodes. Those of its own
 * node have left its process group, and are known by the member's working folder. */
static string_list mpirun_cleanup(struct arena *arena)
{
    static const char script[] =
        "for p in /proc/[0-9]*; do [ \"$p/cwd\" -ef . ] && [ \"${p#/proc/}\" != $$ ] "
        "&& "
        "grep -qz ^OMPI_COMM_WORLD_RANK= \"$p/environ\" && kill -KILL \"${p#/proc/}\"; "
        "done";
    return TASK_WORDS(arena, "/bin/sh", "-c", script);
}

/* The counts are given in full, since the agents' own step has set them in the
 * environment. A member's own folder exists on its node alone. */
static string_list srun_words(struct arena *arena, const struct job *job,
                              const char *step)
{
    return TASK_WORDS(
        arena, "srun", "--overlap", "--kill-on-bad-exit=1", "--export=ALL",
        "--chdir=/tmp", arena_printf(arena, "--job-name=%s", step),
        arena_printf(arena, "--nodes=%zu", job->nodes.count),
        arena_printf(arena, "--ntasks=%zu",
                     job->nodes.count * (size_t)job->processes_per_node),
        arena_printf(arena, "--ntasks-per-node=%d", job->processes_per_node),
        arena_printf(arena, "--nodelist=%s", text_join(arena, &job->nodes, ",")));
}

/* The ranks outlive an srun that is killed, and would disturb every later test. */
static string_list srun_cleanup(struct arena *arena, const char *step)
{
    static const char script[] = SLURM_UNSET_FILTERS
        "squeue --noheader --steps --jobs=\"$SLURM_JOB_ID\" --format='%i %j' | "
        "while read -r id name; do [ \"$name\" != \"$0\" ] || scancel \"$id\"; done";
    return TASK_WORDS(arena, "sh", "-c", script, step);
}

void job_add_members(struct arena *arena, const struct job *job, struct task *task)
{
    const char *step =
        arena_printf(arena, "shakedown-job-%016llx",
                     (unsigned long long)hash_text(0, task->name ? task->name : ""));
    struct member member = {.node = job->nodes.items[0], .tool = job->tool};
    if (job->starter == JOB_SRUN) {
        member.argv = srun_words(arena, job, step);
        member.cleanup = srun_cleanup(arena, step);
    } else {
        member.argv = mpirun_words(arena, job);
        member.cleanup = mpirun_cleanup(arena);
        /* In an allocation it starts its daemons as a step, beside the agents'. */
        member.environment = TASK_WORDS(arena, "SLURM_OVERLAP=1");
    }
    list_append(arena, &member.environment, &job->environment);
    list_append(arena, &member.argv, &job->options);
    list_append(arena, &member.argv, &job->argv);
    VEC_PUSH(arena, &task->members, member);
    list_append(arena, &task->also_on, &job->nodes);
}
