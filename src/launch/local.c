/* SPDX-License-Identifier: Apache-2.0 */
/* The launcher for this machine. */

#include "launch/launcher.h"

static int default_nodes(struct site *site, string_list *nodes, struct error *err)
{
    (void)err;
    VEC_PUSH(&site->arena, nodes, launcher_own_host(&site->arena));
    return 0;
}

static string_list command(struct site *site, const string_list *nodes,
                           const char *script)
{
    (void)nodes;
    return TASK_WORDS(&site->arena, "/bin/sh", "-c", script);
}

const struct launcher launcher_local = {.name = "local",
                                        .is_here = true,
                                        .default_nodes = default_nodes,
                                        .command = command};
