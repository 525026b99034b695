/* SPDX-License-Identifier: Apache-2.0 */
/* The ways to reach nodes. */
#pragma once

#include "base/process.h"
#include "contract/cluster.h"
#include "evidence/task.h"

struct launcher {
    const char *name;
    /* Which of the cluster's nodes it can reach. Fails if none. */
    int (*reach)(struct arena *arena, const struct cluster *cluster, string_list *nodes,
                 struct error *err);
    /* Run one member of a task on its node. */
    void (*run)(const struct task *task, const struct member *member,
                struct process_result *result);
};

const struct launcher *launcher_find(const char *name, struct error *err);
/* The name of this machine. */
const char *launcher_own_host(struct arena *arena);
