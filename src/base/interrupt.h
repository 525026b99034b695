/* SPDX-License-Identifier: Apache-2.0 */
/* Ctrl-C as a request: the work in hand is stopped in good order. */
#pragma once

#include <stdbool.h>

/* Catch SIGINT, SIGTERM and SIGHUP once; a second one ends the process. A broken pipe
 * and a file that may not grow become errors of the write. */
void interrupt_catch(void);
bool interrupt_requested(void);
