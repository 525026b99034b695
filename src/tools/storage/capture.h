/* SPDX-License-Identifier: Apache-2.0
 * One run of the storage probe, as its reader's parts see it. */
#pragma once

#include "tools/observed.h"

/* Work that nodes began together. */
struct storage_step {
    const char *path, *name;
    const json_t *work, *nodes; /* the nodes' answers */
    double seconds;
    int64_t suspect; /* whom it retests, or -1 */
    unsigned line;
};

struct storage_capture {
    struct reading *reading;
    const struct observed *observed;
    struct arena *arena;
    struct run *run;
    string_list hosts, paths;
    const char *root;
    VEC(struct storage_step) steps;
};

/* capture.c. */

/* The first of that path (NULL for none) and name, or NULL. */
const struct storage_step *storage_step_find(const struct storage_capture *capture,
                                             const char *path, const char *name);
/* Of the node that an answer or a problem is from; NULL if it names none. */
const char *storage_host_of(const struct storage_capture *capture, const json_t *json);
/* With that node in place of the job's hosts, so that no other is blamed with it. */
const struct labels *storage_node_labels(const struct storage_capture *capture,
                                         const struct labels *labels,
                                         const json_t *json);
double storage_step_sum(const struct storage_step *step, const char *key);
/* A node's `bytes` or `objects` for each second. */
double storage_node_rate(const json_t *answer, const char *key);
/* Whether nodes that read each other's data have caches of their own. */
bool storage_nodes_are_apart(const struct storage_capture *capture);

/* trouble.c. Before the run is opened; and after. */
void storage_settle(struct storage_capture *capture);
void storage_emit_wrong(const struct storage_capture *capture);

/* course.c. */
void storage_emit_course(const struct storage_capture *capture);

/* fill.c. Nothing unless the fill is whole. */
void storage_emit_fill(const struct storage_capture *capture);

/* s3.c. What only a bucket has, or lacks. */
bool storage_is_s3(const struct storage_capture *capture);
void storage_emit_s3(const struct storage_capture *capture);

/* figures.c and kv.c. */
void storage_emit_figures(const struct storage_capture *capture);
void storage_emit_requests(const struct storage_capture *capture,
                           const struct storage_step *step,
                           const struct labels *labels);
/* The conditions of a step's transfers. */
const struct labels *storage_step_labels(const struct storage_capture *capture,
                                         const struct storage_step *step,
                                         const char *pattern);
#define STORAGE_NOT_COLD "no read here is sure to get past the node's cache"

/* seconds.c. Of a load. */
void storage_emit_seconds(const struct storage_capture *capture);

/* evenness.c. Nodes against nodes, files against files, and the end against the start.
 */
void storage_emit_pace(const struct storage_capture *capture,
                       const struct storage_step *step, const struct labels *labels);
void storage_emit_file_pace(const struct storage_capture *capture,
                            const struct storage_step *step,
                            const struct labels *labels);
/* What all nodes moved, by a line `second`. */
double storage_second_bytes(const json_t *line);
void storage_emit_decline(const struct storage_capture *capture,
                          const struct storage_step *step, const struct labels *labels);
