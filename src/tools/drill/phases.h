/* SPDX-License-Identifier: Apache-2.0
 * The phases of a drill, as its probe prints them. */
#pragma once

/* Each begins with a line of its name. */
enum phase {
    PHASE_BASELINE, /* until all is healthy */
    PHASE_LOADED,   /* the same, under what is to run beside the fault */
    PHASE_INJECT,
    PHASE_HOLD,
    PHASE_ROLLBACK,
    PHASE_PROOF,
    PHASE_RECOVERY, /* until all is healthy again */
    PHASE_AFTER,    /* the same, with nothing beside it */
    PHASE_OVER,     /* until all commands have ended */
    PHASE_COUNT
};
extern const char *const phase_names[]; /* NULL-terminated */

/* The inference probe's job, which the drill's probe finds beside its own. */
#define DRILL_TRAFFIC_FILE "traffic.json"

/* The figures of a drill's `service`, as patterns. */
#define DRILL_WRONG_METRICS "drills.wrong", "drills.leaks"
#define DRILL_SERVICE_METRICS                                                          \
    "drills.offered", "drills.lost_requests", "drills.completion", "drills.retr*",     \
        "drills.service*", "drills.checked", "drills.ttft", "drills.itl",              \
        "drills.tpot", "drills.latency", "drills.slowdown", "drills.replicas_back",    \
        "drills.queued", "drills.cache_held", DRILL_WRONG_METRICS

/* Begins the reason of a drill's run that left the cluster as it was. */
#define DRILL_UNTOUCHED "nothing was injected"
