/* SPDX-License-Identifier: Apache-2.0 */
/* A unit of work on the nodes, as plain data. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

/* One process of a task. */
struct member {
    const char *node;
    string_list argv;        /* TASK_SELF in argv[0] stands for this executable */
    string_list environment; /* NAME=VALUE */
    const char *tool;        /* the reader of its output */
    string_list labels;      /* key=value, for its records */
};

#define TASK_SELF "{shakedown}"

struct task {
    const char *name; /* of the case; the same whenever the case is planned */
    VEC(struct member) members;
    int64_t deadline_ms;
    size_t output_limit; /* for each member */
};

typedef VEC(struct task) task_list;
