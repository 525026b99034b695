/* SPDX-License-Identifier: Apache-2.0 */
/* Which stress tasks may run: they need the user's word, and GPUs that nobody else
 * uses. */
#pragma once

#include "runner/steps.h"

/* What has happened in one stage of one command. */
struct stress {
    const char *stage;
    struct map loaded, refused; /* nodes */
    bool has_asked_for_approval;
    double patience_s; /* for GPUs that our own dying processes may still hold */
};

/* Take out the tasks that may not run now, and say why. */
int stress_refuse(struct runner *runner, struct stress *stress, task_list *tasks);
/* Whether a task looks at nodes after a load that this command has put on them. */
bool stress_precedes(struct arena *arena, const struct stress *stress,
                     const struct task *task);
