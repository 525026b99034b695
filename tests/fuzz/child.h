/* SPDX-License-Identifier: Apache-2.0 */
/* Runs, in this process, what the product runs in a forked child and ends by _exit().
 */
#pragma once

#include "probes/mail.h"

/* `parent` is peer 0 of the script, and what it was sent is printed. The descriptors
 * and the JSON that `run` leaves to the end of its process are released. */
void child_run(const char *script, void (*run)(struct mail *parent, void *context),
               void *context);
/* For `run`: `last` is called at its _exit(), while its variables are still there. */
void child_at_exit(void (*last)(void));
