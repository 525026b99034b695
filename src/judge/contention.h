/* SPDX-License-Identifier: Apache-2.0
 * What the stage `contention` ran, on one clock, and how its runs pair up. */
#pragma once

#include "contract/contention.h"
#include "judge/judge.h"

/* Times are seconds since 1970, on the controller's clock. */
struct stretch {
    double from, until, bytes;
};

enum flow_kind { FLOW_COLLECTIVE, FLOW_STORAGE, FLOW_PORT, FLOW_SWITCH, FLOW_COMPUTE };

/* The bytes of a collective are those that give its bus bandwidth, and those of a
 * GPU are its operations. */
struct flow {
    enum flow_kind kind;
    const char *name; /* the collective, `write` or `read`, the port or the GPU */
    const char *node; /* NULL for a collective and a switch */
    VEC(struct stretch) stretches;
    bool is_cached;
    const char *protocol;
};
typedef VEC(struct flow *) flow_list;

/* One task of the stage. */
struct occasion {
    const struct attempt *attempt;
    enum contention_job job;
    enum contention_load load; /* for the jobs that have one */
    flow_list flows;
    double from, until; /* the timed part; NAN if that is not known */
    bool is_bracketed;  /* that is the whole job, since its engine gives no times */

    /* Of its collective. `first` is NULL if it has none. */
    const struct run_state *first;
    const struct labels *facts; /* with the size */
    double busbw, slow_iterations;
    const char *file; /* of its first row */
    unsigned line;

    const struct run *broken; /* the run that tells best what went wrong, or NULL */
    const char *clock;        /* the node on whose clock it was timed */
    VEC(struct finding) findings;
};

/* A figure that is not known is NAN. */
struct load_share {
    double alone, beside; /* bytes or operations a second, of all nodes */
    const char *gap;
};

/* A collective beside a load, with its twins; each of which may be NULL. */
struct twinning {
    const struct occasion *together, *before, *after, *alone;
    const char *gap; /* why it has no figure at all, or NULL */
    bool has_failed, is_stale;
    double twin_busbw, drift_percent;
    struct load_share storage[PATH_READ + 1], compute;
    const char *hint; /* may be NULL */
};

struct contention {
    VEC(struct occasion *) occasions;
    VEC(struct twinning) pairings;
    flow_list switches;
};

/* Of a judge that has finished; NULL if the contract lacks the section. */
const struct contention *contention_of(const struct judge *judge);
/* The bytes of a flow within that time, and for how many seconds they are known. */
struct flow_part {
    double bytes, seconds;
};
struct flow_part flow_between(const struct flow *flow, double from, double until);
