/* SPDX-License-Identifier: Apache-2.0 */
/* The stages that this release can run. Each only says which tasks come next. */
#pragma once

#include "contract/contract.h"
#include "evidence/record.h"
#include "evidence/task.h"

/* What a search has found, for the runner to put on record before the next step. */
struct stage_conclusion {
    const char *text; /* NULL if there is none */
    const char *log_name, *log;
    string_list faulty; /* nodes to leave out */
    const char *fault;
};

/* A figure on the wrong side of a gate's limit. */
struct stage_miss {
    const char *gate, *metric;
    const struct labels *labels;
    double limit; /* NAN if it was the transport that missed */
};
typedef VEC(struct stage_miss) stage_misses;

/* What a stage keeps from one step to the next. It follows from the results alone. */
struct stage_memory {
    struct arena arena;
    void *state;
    string_list remarks; /* for the user, after this step is planned */
    struct stage_conclusion conclusion;
};

struct search;

struct stage_results {
    /* Read what its tasks have given since the last call. The strings last for the
     * stage. If one of its streams has grown, or at the first call if it has any, that
     * is all the runs of the folder's streams, unfinished attempts included. */
    void (*read)(struct stage_results *self, const struct sink *sink);
    /* What the judge makes of the stage so far, if absent nodes were spares. */
    stage_misses (*misses)(struct stage_results *self, enum stage stage);
    /* The nodes that are left out, and those of `looked_at` that a gate on their
     * health rejects, or another stage's gate on what `stage` measured. */
    string_list (*unfit)(struct stage_results *self, enum stage stage,
                         const string_list *looked_at);
    /* What the judge makes of this command's search for the highest rate. */
    void (*search)(struct stage_results *self, struct search *search);
};

/* What the runner knows of a soak that its results do not tell. */
struct stage_vigil {
    const char *name;
    size_t legs;      /* that have been begun */
    struct map boots; /* node -> the id of its boot now; "" after a loss, if unknown */
};

struct stage_input {
    const struct contract *contract;
    string_list nodes; /* those that still take part */
    int step;          /* from 0; a step starts when the one before it is over */
    bool is_rehearsal; /* the names stand for no host, and must not be looked up */
    bool may_sudo;
    uint64_t rotation; /* how often the stage ran before, so that samples can differ */
    struct stage_memory *memory;
    struct stage_results *results;       /* NULL in a dry run */
    const struct stage_traffic *traffic; /* for `inference`, but in a rehearsal */
    const struct stage_vigil *vigil;     /* for `soak`, but in a dry run */
};

struct stage_driver {
    enum stage stage;
    /* A pure function. A step may have no task; returns false when there is no such
     * step. */
    bool (*plan)(struct arena *arena, const struct stage_input *input,
                 task_list *tasks);
    bool listens;        /* to its results */
    bool needs_section;  /* of its name, in the contract */
    bool begins_here;    /* with a task on the controller, so no node is taken before */
    bool rechecks_nodes; /* so the node stage's gates say whom to leave out */
    bool injects_faults; /* in its tasks on the controller, and they need a rollback */
    bool keeps_vigil;    /* lost nodes are waited for between its steps */
    /* Optional: the only nodes that it takes; none if it runs on the controller. */
    const string_list *(*own_nodes)(const struct contract *contract);
};

void stage_remark(struct arena *arena, const struct stage_input *input,
                  const char *format, ...) PRINTF_LIKE(3, 4);

/* NULL for a stage whose results can only be imported, under that contract; or, for no
 * contract, under any. */
const struct stage_driver *stage_driver_find(enum stage stage,
                                             const struct contract *contract);

/* One task for each node, which takes its inventory. */
void stage_plan_inventory(struct arena *arena, const string_list *nodes,
                          task_list *tasks);

/* The same, of its GPUs alone. */
void stage_plan_gpu_inventory(struct arena *arena, const string_list *nodes,
                              task_list *tasks);

/* A TCP test from a node to its peer. */
struct task stage_tcp_task(struct arena *arena, const char *node, const char *peer,
                           int64_t duration_ms, int64_t wait_ms);
/* Whether some gate of the node stage is on a tcp.* metric. */
bool stage_wants_tcp(const struct contract *contract);
/* One task for each node, in which it sends to the next by name for `duration_ms`, and
 * waits `wait_ms` for any answer. None for fewer than two nodes. */
void stage_plan_tcp_ring(struct arena *arena, const string_list *nodes,
                         int64_t duration_ms, int64_t wait_ms, task_list *tasks);
