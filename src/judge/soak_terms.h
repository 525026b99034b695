/* SPDX-License-Identifier: Apache-2.0
 * Whether a soak ran as the section `soak` says. Only then does its time count. */
#pragma once

#include "judge/tally.h"

/* Why not, as in "had 2 of the 4 nodes"; or NULL. The tally is of soak.duration. */
const char *soak_objection(const struct judge *judge, const struct tally *tally,
                           const struct run *run);
