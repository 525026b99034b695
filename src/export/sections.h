/* SPDX-License-Identifier: Apache-2.0 */
/* Learns the hosts that a contract's commands and URLs name outside its cluster. */
#pragma once

#include "contract/contract.h"
#include "export/scrub.h"

/* Of `storage`, `scheduler` and `drills`. Add the cluster's own hosts first. */
void sections_learn(struct scrubber *scrubber, const struct contract *contract);
/* The same for what the inference probe quotes: its URLs, replies and errors. */
void sections_learn_output(struct scrubber *scrubber, const char *text);
/* Once settled. Aliases in its prompts give the agreed traffic another digest, and its
 * runs must then have that one. */
void sections_rename_traffic(struct scrubber *scrubber,
                             const struct contract *contract);
