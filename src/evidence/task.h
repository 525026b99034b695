/* SPDX-License-Identifier: Apache-2.0 */
/* A unit of work on the nodes as plain data, and what carries one out. */
#pragma once

#include <stdint.h>

#include "base/process.h"

/* As argv[0], this executable. */
#define TASK_SELF "{shakedown}"
/* Anywhere in an argument, what the task's leader printed after its `ready` text. */
#define TASK_TOKEN "{token}"

#define TASK_HERE "controller"

/* A GPU with more memory in use is someone else's, and is not stressed. An idle one
 * shows a few MiB; the smallest CUDA context takes hundreds. */
enum { TASK_BUSY_MIB = 128 };

/* A file to put in a member's working folder, which is its own and is removed. */
struct task_file {
    const char *name, *text;
};

/* One process of a task. */
struct member {
    const char *node;
    string_list argv;
    string_list environment; /* NAME=VALUE */
    VEC(struct task_file) files;
    string_list cleanup; /* a command to run after it, however it ends */
    const char *tool;    /* the reader of its output; NULL to go by its content */
    string_list labels;  /* key=value, for its records */
    /* Makes it a leader: later members start once it prints a line that begins so.
     * Background leaders that follow each other start together, and all are awaited. */
    const char *ready;
    bool is_background; /* runs until the others have ended, and is then stopped */
};

struct task {
    const char *name; /* of the case; the same whenever the case is planned */
    VEC(struct member) members;
    string_list also_on; /* nodes that a member reaches by itself, as mpirun does */
    /* What it needs to itself on each of its nodes: "gpu", "rail 3", or "*" for all.
     * Tasks run side by side unless they claim the same thing on one node. */
    string_list claims;
    /* It runs on the controller's machine, as the node TASK_HERE, once the nodes have
     * been given back. Then so does every task of its step. */
    bool is_here;
    bool is_stress;      /* needs the user's approval, and idle GPUs */
    bool shares_gpus;    /* of stress: they need not be idle, as it leaves them alone */
    bool follows_stress; /* looks at what stress left behind, so it is taken again after
                            any */
    int64_t estimate_ms, deadline_ms;
    size_t output_limit; /* for each member; of a stream, for one piece */
    /* Makes it a stream: its output is stored as it comes, for one reader. Any member
     * that ends unasked, but for one that has finished its work, ends the task. */
    struct {
        const char *tool;    /* NULL for no stream */
        const char *preface; /* a JSON object, for that reader */
        int64_t piece_ms;
    } stream;
};

typedef VEC(struct task) task_list;

/* A member while it runs. The executor adds to `result` as output comes. */
struct execution {
    const struct member *member;
    string_list argv; /* with the token filled in */
    int64_t deadline_ms;
    size_t output_limit;
    struct process_result result;
    const char *cause; /* why it was lost */
    bool started, stopping, done;
    bool restartable; /* lost with its agent, on a node that still answers */
    bool is_streamed; /* its output is taken as it comes, so no limit is on its sum */
};

struct node_report {
    const char *problem; /* why it cannot be reached, or NULL */
    const char *host, *architecture, *agent_sha256;
    int64_t clock_offset_us; /* its clock less ours */
    int64_t round_trip_us;   /* twice the most that the offset can be wrong by */
    const char *boot_id;     /* of its kernel, or NULL */
};

/* Real nodes through their agents, or the simulated cluster. */
struct executor {
    /* Reach the nodes, or find that they cannot be. Fails only if none could be tried.
     * Called again, with all that are wanted, it tries once more for those that are
     * lost. Nothing may be running then. */
    int (*connect)(struct executor *self, const string_list *nodes, struct error *err);
    /* How a node stands now. */
    struct node_report (*report)(struct executor *self, const char *node);
    /* The execution must stay where it is until it is done. */
    void (*start)(struct executor *self, struct execution *execution);
    void (*stop)(struct executor *self, struct execution *execution);
    /* Return when something has happened, or after that long. */
    void (*wait)(struct executor *self, int64_t ms);
    int64_t (*steady_us)(struct executor *self);
    /* Stop everything, leave nothing on the nodes, and give them back. connect() may
     * take them again. */
    void (*disconnect)(struct executor *self);
    void (*destroy)(struct executor *self);
    /* Optional: the time of day, if that is not this machine's. */
    int64_t (*now_us)(struct executor *self);
};

/* From a NULL-terminated list of words. */
string_list task_words(struct arena *arena, const char *const *words);
#define TASK_WORDS(arena, ...)                                                         \
    task_words(arena, (const char *const[]){__VA_ARGS__, NULL})
string_list task_nodes(struct arena *arena, const struct task *task);
/* A command as it could be typed into a shell. */
const char *task_describe_command(struct arena *arena, const string_list *argv);
