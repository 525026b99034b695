/* SPDX-License-Identifier: Apache-2.0 */
/* What a stage run's manifest says of where and how it ran. */
#pragma once

#include "runner/ledger.h"

/* The command line, the environment with its secrets masked, this executable's
 * version and checksum, and the scheduler's allocation. */
json_t *manifest_context(const string_list *command);
/* The contract's rails, and the rack, leaf and failure domain of each node. */
json_t *manifest_topology(const struct cluster *cluster, const string_list *nodes);

/* Close a stage run: its manifest gains the versions and GPU identities that its
 * output shows, and metrics.csv is written beside it. */
int manifest_finish_run(struct ledger *ledger, struct stage_run *run,
                        struct error *err);
/* Close the runs that a crash left open. An import's files are then ignored, and a
 * stage's finished attempts count. */
int manifest_close_leftovers(struct ledger *ledger, struct error *err);
