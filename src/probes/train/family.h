/* SPDX-License-Identifier: Apache-2.0 */
/* The descendants of this process, as /proc shows them. It is their subreaper, so that
 * neither a new session nor a parent's death takes one out of the family. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

void family_kill(void);
/* "T" if a thread of theirs is stopped, "D" if one stays in a disk wait; else NULL. */
const char *family_halt(void);
/* Whether a process has begun to end. A GPU's driver can draw that out for seconds. */
bool family_is_ending(int pid);

typedef VEC(int64_t) pid_list;
/* The descendants of any process. */
pid_list family_below(struct arena *arena, int64_t ancestor);
