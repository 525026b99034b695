/* SPDX-License-Identifier: Apache-2.0 */
/* The leader's lines for a loop. */
#pragma once

#include "base/json.h"

struct passes {
    int64_t began_us, last_us; /* of the probe; of the last line, or the loop's start */
    bool has_wrong;
};

/* Print a row that holds one or more passes. */
void passes_print(struct passes *passes, FILE *out, const json_t *row);
