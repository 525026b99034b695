/* SPDX-License-Identifier: Apache-2.0 */
/* What `doctor` saw on the nodes, what follows from it, and how that is shown. */
#pragma once

#include "contract/contract.h"
#include "evidence/record.h"
#include "evidence/task.h"

/* How one task went. Until its run is read, it is neither whole nor has a problem. */
struct look {
    bool whole;
    const char *problem;
};

struct seen_node {
    const char *name;
    struct node_report report;
    struct look inventory, search, path;
    const char *gpu_name, *gpu_problem;
    const char *nccl; /* its file; NULL if none was found */
    int gpus, ports, active_ports;
    string_list programs;          /* found on its PATH */
    const char *peer, *resolution; /* its neighbour, and where that name leads */
};

/* One thing said about some nodes. */
struct remark {
    const char *topic, *text, *remedy;
    enum remark_level { REMARK_OK, REMARK_WARNING, REMARK_PROBLEM } level;
    string_list nodes, peers;
};
typedef VEC(struct remark) remark_list;

struct checkup {
    struct pool pool;
    const char *launcher;
    const struct contract *contract; /* may be NULL */
    VEC(struct seen_node *) nodes;
    struct map by_name;

    remark_list checks, missing[STAGE_COUNT];
    stage_set wanted; /* the node stage, and those that the contract needs */
    bool ready;       /* all that this release runs will run on all nodes */
};

/* checkup.c */
void checkup_add_node(struct checkup *checkup, const char *name);
/* Takes the runs of the inventory, the search for programs and the TCP probe. */
struct sink checkup_sink(struct checkup *checkup);
void checkup_conclude(struct checkup *checkup);
/* Say that the node keeps these stages from running. */
void checkup_miss(struct checkup *checkup, const struct seen_node *node,
                  stage_set stages, const char *topic, const char *text,
                  const char *remedy);

/* checkup_inference.c */
void checkup_inference(struct checkup *checkup);

/* checkup_print.c */
void checkup_print(FILE *out, const struct checkup *checkup);
json_t *checkup_json(const struct checkup *checkup);
