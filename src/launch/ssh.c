/* SPDX-License-Identifier: Apache-2.0 */
/* The launcher for ssh. The user's own configuration, keys and jump hosts apply. */

#include "base/text.h"
#include "launch/launcher.h"

static string_list command(struct site *site, const string_list *nodes,
                           const char *script)
{
    struct arena *arena = &site->arena;
    string_list argv = TASK_WORDS(arena, "ssh"),
                options = site_values(site, "ssh-option");
    const char *config = pairs_get(&site->options, "ssh-config");
    if (config)
        VEC_PUSH(arena, &argv, arena_printf(arena, "-F%s", config));
    VEC_EACH(option, &options)
        VEC_PUSH(arena, &argv, arena_printf(arena, "-o%s", *option));
    /* Nobody can answer a prompt, so an unknown host key is refused, never accepted.
     * A terminal would edit the bytes, and a forwarding could be set up only once. */
    string_list rest = TASK_WORDS(
        arena, "-T", "-oBatchMode=yes", "-oClearAllForwardings=yes", "--",
        nodes->items[0],
        arena_printf(arena, "exec sh -c %s", text_shell_quote(arena, script)));
    list_append(arena, &argv, &rest);
    return argv;
}

const struct launcher launcher_ssh = {
    .name = "ssh",
    .options = (const char *const[]){"ssh-option", "ssh-config", NULL},
    .command = command,
};
