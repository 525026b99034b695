/* SPDX-License-Identifier: Apache-2.0
 * The course of any drill: a healthy start, the fault, the rollback and the proof. What
 * else is watched is a `struct subject`. */
#pragma once

#include "probes/drill/checks.h"
#include "tools/drill/phases.h"

struct course {
    const struct drill *drill;
    const struct cluster *cluster;
    struct fault fault;
    struct checks checks;
    enum phase phase;
    double began[PHASE_COUNT];
};

/* What a phase still waits for. */
struct lack {
    const char *text; /* NULL for nothing */
    bool is_final;    /* waiting will not help */
};

struct subject {
    /* A phase begins. In the first, add the checks to poll. */
    void (*enter)(struct subject *self, struct course *course);
    /* Follow its own commands, and list their pipes. Returns whether any runs. */
    bool (*tend)(struct subject *self, struct course *course, struct arena *scratch,
                 pollfd_list *fds);
    struct lack (*lack)(struct subject *self, struct course *course,
                        struct arena *scratch);
    /* Optional: what it has seen that aborts the drill in any phase, or NULL. */
    const char *(*alarm)(struct subject *self);
};

/* Returns whether it got to its end. After SIGTERM it only starts the rollback. */
bool course_run(struct course *course, struct subject *subject);
/* What a check lacks, unless a poll from `since` on has succeeded. */
struct lack course_need(struct arena *scratch, struct check *check, double since);
