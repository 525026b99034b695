/* SPDX-License-Identifier: Apache-2.0
 * Looks for the completed requests in what a command prints. */
#pragma once

#include "base/json.h"

/* Ready to use when zeroed. */
struct log_search {
    struct buffer sought; /* for each index: the attempt that completed, from 1; or 0 */
    int64_t wanted, seen;
};

void log_search_add(struct log_search *search, const json_t *request);
/* Returns the `server-log` line. A log may lag, so the command runs again while ids are
 * missing; all its runs share the time. */
json_t *log_search_run(struct log_search *search, const char *command,
                       const char *nonce, int64_t patience_us);
void log_search_release(struct log_search *search);
