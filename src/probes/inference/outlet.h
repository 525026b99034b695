/* SPDX-License-Identifier: Apache-2.0
 * Prints lines from a thread of its own, so that a slow reader holds up no request. */
#pragma once

#include "base/json.h"

struct outlet;

struct outlet *outlet_open(FILE *out, struct error *err);
/* From any thread. Releases the line. It waits only when far too much is unwritten. */
void outlet_put(struct outlet *outlet, json_t *line);
/* Waits until all is written. Returns whether it could be, and sets errno if not.
 * A write that fails sends this process a SIGTERM. */
bool outlet_close(struct outlet *outlet);
