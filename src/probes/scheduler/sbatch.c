/* SPDX-License-Identifier: Apache-2.0
 * A job of ours as a batch script, and the options that it is submitted with. */
#include <string.h>

#include "base/files.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "probes/scheduler/slurm.h"

/* These would edit or divert the marks, clash with --quiet, or leave a step no PATH. */
#define SRUN_SETTINGS                                                                  \
    "SLURM_LABELIO SRUN_OUTPUT SRUN_ERROR SLURM_DEBUG SLURM_EXPORT_ENV "               \
    "SRUN_EXPORT_ENV"

/* A preempted job's srun would kill its tasks at once, so the member that must save is
 * the batch script itself. GraceTime signals only steps, so a step passes that on. */
static const char *batch_script(struct session *session, const struct job *job)
{
    string_list member = member_command(session, job);
    const char *start =
        text_equal(job->mode, "count")
            ? TEXT("srun --overlap --quiet sh -c 'trap \"kill -TERM $0; exit\" TERM; "
                   "sleep %d & wait' $$ &\nexec",
                   session->life_s)
            : TEXT("exec srun --quiet --mpi=none --kill-on-bad-exit=0 --wait=0 "
                   "--nodes=%zu --ntasks=%zu",
                   job->size, job->size);
    /* A job may begin suspended, and srun then gives up asking for a long while. */
    if (job->share == SHARE_CPUS)
        start = TEXT("until squeue --noheader --jobs=$SLURM_JOB_ID --format=%%T | grep "
                     "-q RUNNING; "
                     "do sleep 1; done\n%s",
                     start);
    return TEXT("#!/bin/sh\nexec >>%s 2>&1\nunset " SRUN_SETTINGS "\n"
                "echo \"@sd batch $(date +%%s.%%N) $SLURMD_NODENAME\"\n%s %s\n",
                text_shell_quote(&session->scratch, slurm_marks_path(session, job)),
                start, task_describe_command(&session->scratch, &member));
}

/* A node list would force all its nodes on a job, so the others are excluded instead.
 */
static int confine(struct session *session, const struct job *job, string_list *argv)
{
    struct arena *arena = &session->scratch;
    string_list others = {0};
    table rows;
    if (job->size == job->nodes.count) {
        VEC_PUSH(arena, argv,
                 TEXT("--nodelist=%s", hostlist_compress(arena, &job->nodes)));
        return 0;
    }
    if (slurm_table(session,
                    WORDS("sinfo", "--all", "--Node", "--noheader", "--format=%N"), 1,
                    &rows) < 0)
        return -1;
    VEC_EACH(row, &rows)
        if (!list_has(&job->nodes, row->items[0]))
            VEC_PUSH(arena, &others, row->items[0]);
    list_sort_unique(&others);
    if (others.count)
        VEC_PUSH(arena, argv, TEXT("--exclude=%s", hostlist_compress(arena, &others)));
    return 0;
}

/* --exclusive would take the GPUs too, and Slurm slices no GPU. */
static int ask_for_all_cpus(struct session *session, const struct job *job,
                            string_list *argv)
{
    int64_t fewest = INT32_MAX;
    table rows;
    if (slurm_table(session,
                    WORDS("sinfo", "--all", "--Node", "--noheader", "--format=%N|%c"),
                    2, &rows) < 0)
        return -1;
    VEC_EACH(row, &rows) {
        int64_t cpus = integer_after(row->items[1], "");
        if (list_has(&job->nodes, row->items[0]) && cpus > 0 && cpus < fewest)
            fewest = cpus;
    }
    VEC_PUSH(&session->scratch, argv, "--oversubscribe");
    VEC_PUSH(&session->scratch, argv, TEXT("--cpus-per-task=%lld", (long long)fewest));
    return 0;
}

/* Of two options the later counts: our defaults, the site's, the lane's. */
static string_list request_words(struct session *session, const struct job *job)
{
    static const char *const keys[] = {"partition", "account", "qos", "reservation"};
    struct arena *arena = &session->scratch;
    const char *resource = json_get_text(session->settings, "gpu_resource");
    int64_t gpus = json_get_integer(session->settings, "gpus", 0);
    const json_t *layers[] = {session->settings,
                              job->lane ? json_object_get(session->settings, job->lane)
                                        : NULL};
    string_list argv = WORDS("sbatch", "--mem=512M");
    if (job->share == SHARE_NODE)
        VEC_PUSH(arena, &argv, "--exclusive");
    if (gpus && job->share != SHARE_CPUS)
        VEC_PUSH(arena, &argv,
                 TEXT("--gres=%s:%lld", resource ? resource : "gpu",
                      job->share == SHARE_NODE ? (long long)gpus : 1));
    for (size_t layer = 0; layer < COUNT_OF(layers); layer++) {
        string_list options = json_copy_list(arena, layers[layer], "options");
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            if (json_get_text(layers[layer], keys[i]))
                VEC_PUSH(
                    arena, &argv,
                    TEXT("--%s=%s", keys[i], json_get_text(layers[layer], keys[i])));
        list_append(arena, &argv, &options);
    }
    return argv;
}

int slurm_submit(struct session *session, struct job *job)
{
    int minutes = (session->life_s + 59) / 60;
    string_list argv = request_words(session, job),
                own = WORDS("--parsable", TEXT("--job-name=%s", job->name),
                            TEXT("--nodes=%zu", job->size), "--ntasks-per-node=1",
                            TEXT("--time=%d", minutes),
                            TEXT("--deadline=now+%dminutes", 3 * minutes), "--chdir=/",
                            "--output=/dev/null", "--error=/dev/null",
                            text_equal(job->mode, "count") ? "--requeue"
                                                           : "--no-requeue");
    list_append(&session->scratch, &argv, &own);
    /* Made here, so that no cache of a network file system remembers it as absent. */
    if (file_put_at(slurm_marks_path(session, job), 0, "", 0, &session->err) < 0 ||
        confine(session, job, &argv) < 0 ||
        (job->share == SHARE_CPUS && ask_for_all_cpus(session, job, &argv) < 0))
        return -1;
    const char *output = slurm_client(session, argv, batch_script(session, job));
    if (!output)
        return -1;
    string_list lines = text_split(&session->scratch, text_trim((char *)output), '\n');
    const char *last = lines.count ? *VEC_LAST(&lines) : "";
    job->id = arena_strndup(&session->arena, last, strspn(last, "0123456789"));
    return *job->id ? 0
                    : error_set(&session->err, "sbatch printed no job id: %s", last);
}
