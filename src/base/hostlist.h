/* SPDX-License-Identifier: Apache-2.0 */
/* Slurm host lists: gpu[001-032,040],login1. */
#pragma once

#include "base/arena.h"

enum { HOSTLIST_LIMIT = 100000, HOST_NAME_LIMIT = 253 };

/* Add the names of a list, in order, each once. Commas or white space separate
 * entries, and a name may hold several ranges. */
int hostlist_expand(struct arena *arena, const char *list, string_list *names,
                    struct error *err);
/* The same, but "@path" reads the list from a file, where # starts a comment. */
int hostlist_argument(struct arena *arena, const char *argument, string_list *names,
                      struct error *err);
/* A short list that expands to the same names, sorted. */
char *hostlist_compress(struct arena *arena, const string_list *names);
