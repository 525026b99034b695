/* SPDX-License-Identifier: Apache-2.0 */
/* What each stage's measurements need on a node, and how to look for it. */
#pragma once

#include "contract/contract.h"
#include "evidence/stage.h"
#include "evidence/task.h"

/* The metric of a search: 1 or 0, for the program in its label `program`. */
#define NEEDS_FOUND "doctor.found"
/* Found like a program, where both of S3's variables are set. */
#define NEEDS_S3_KEYS "s3-keys"
#define NEEDS_GET_LIBCURL "install libcurl, or name its file in SHAKEDOWN_LIBCURL"

struct outside_tool {
    const char *name;
    const char *const *programs; /* all must be on the PATH; NULL-terminated */
    stage_set stages;            /* whose results come from it */
    const char *remedy;
    /* Optional: whether a contract has the node stage run it as well. */
    bool (*is_wanted)(const struct contract *contract);
    const char *other_name; /* that packages give its one program; may be NULL */
    /* Optional: whether a probe of ours does all that a contract would want of it. */
    bool (*is_spared)(const struct contract *contract);
    /* Optional: the stages in which the contract has it run collectives or I/O. */
    stage_set (*collective_stages)(const struct contract *contract);
};

extern const struct outside_tool outside_tools[]; /* ends with a NULL name */
stage_set stages_on_gpus(const struct contract *contract);

/* The stages that need an RDMA port under a contract, which may be NULL. */
stage_set stages_on_rdma(const struct contract *contract);
stage_set stages_on_s3(const struct contract *contract);

/* The stages that need the tool under a contract, which may be NULL. */
stage_set outside_tool_stages(const struct outside_tool *tool,
                              const struct contract *contract);

/* A client that the stage scheduler needs on the controller, and that `is_there` does
 * not find; or NULL. */
const char *stage_lacks_client(const struct contract *contract,
                               bool (*is_there)(const char *program));

/* One task for each node, which looks for the programs and runs none of them. */
void stage_plan_search(struct arena *arena, const string_list *nodes, task_list *tasks);

/* Whether the node is one of the clients of `inference`; the contract may be NULL. */
bool stage_sends_from(const struct contract *contract, const char *node);
/* A task that reports libcurl as if it were a program. */
void stage_plan_libcurl(struct arena *arena, const char *node, task_list *tasks);
