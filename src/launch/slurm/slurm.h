/* SPDX-License-Identifier: Apache-2.0 */
/* What the files of the Slurm launcher share. */
#pragma once

#include "base/map.h"
#include "launch/channel.h"
#include "launch/launcher.h"

struct allocation {
    const char *id;
    struct channel *holder; /* salloc, if the allocation is ours */
    const char *gpus;       /* on each node, if steps must ask for them */
};

/* A node as sinfo has it. */
struct node {
    const char *state, *reason;
    int64_t gpus;
    bool is_in_partition;
};

void slurm_add_words(struct site *site, string_list *list, string_list more);
/* Returns the lines that a client prints; none if it fails. */
int slurm_ask(struct site *site, string_list argv, string_list *lines,
              struct error *err);
/* One field of a job that has not ended, or NULL. */
const char *slurm_job_field(struct site *site, const char *id, const char *format,
                            struct error *err);
/* The fewest and the most GPUs that the job has on a node; both 0 if that is unknown.
 */
void slurm_job_gpus(struct site *site, const char *id, int64_t *fewest, int64_t *most);
int slurm_read_nodes(struct site *site, struct map *known, struct error *err);
/* Why Slurm will start nothing on it, or NULL. A job keeps a node that is draining. */
const char *slurm_out_of_service(struct site *site, const struct node *node,
                                 bool is_allocated);
/* The nodes that have no problem yet; it is an error if there is none. */
int slurm_remaining(struct site *site, const string_list *nodes, string_list *left,
                    struct error *err);
void slurm_leave_out(struct site *site, const char *node, const char *problem);
void slurm_release(struct site *site);
/* Ask for the nodes, and wait until they are ours. */
int slurm_allocate(struct site *site, const string_list *nodes, struct error *err);
