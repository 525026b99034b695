/* SPDX-License-Identifier: Apache-2.0
 * A probe's flags are read as a section of a contract. Its errors then name the flag.
 */
#pragma once

#include "base/error.h"
#include "probes/probe.h"

/* What stands for the file's name in such a section. */
#define PROBE_FLAGS "the flags"

/* Rewords an error that lies in PROBE_FLAGS, and leaves any other. `sources` has, for a
 * key that is no flag that was given, the flag that it comes from; it ends in {NULL}.
 * Returns -1. */
int probe_blame_flag(const struct probe_request *request, const struct pair *sources,
                     struct error *err);
