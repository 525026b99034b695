/* SPDX-License-Identifier: Apache-2.0 */
/* The launcher for this machine. It never answers for another node. */

#include <string.h>

#include "launch/launcher.h"

static int reach(struct arena *arena, const struct cluster *cluster, string_list *nodes,
                 struct error *err)
{
    const char *own = launcher_own_host(arena);
    const struct host *host = cluster_find(cluster, own);
    if (!host)
        host = cluster_find(cluster, "localhost");
    if (!host && cluster->nodes.count)
        return error_set(err,
                         "the local launcher reaches only this machine, and %s is not "
                         "among the nodes; "
                         "if it is one of them, give it as an alias in cluster.hosts",
                         own);
    VEC_PUSH(arena, nodes, host ? host->name : own);
    return 0;
}

static void run(const struct task *task, const struct member *member,
                struct process_result *result)
{
    struct arena arena = {0};
    const char **argv = ARENA_ARRAY(&arena, const char *, member->argv.count + 1);
    for (size_t i = 0; i < member->argv.count; i++)
        argv[i] = strcmp(member->argv.items[i], TASK_SELF) == 0
                      ? process_own_path(&arena)
                      : member->argv.items[i];
    process_run(&(struct process_request){.argv = argv,
                                          .environment = &member->environment,
                                          .deadline_ms = task->deadline_ms,
                                          .output_limit = task->output_limit},
                result);
    arena_release(&arena);
}

const struct launcher launcher_local = {"local", reach, run};
