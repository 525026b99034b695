/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown agent: what a launcher starts on a node. */

#include "agent/agent.h"
#include "cli/cli.h"

static int run(struct args *args)
{
    struct agent_settings settings = {args_value(args, "folder"),
                                      args_value(args, "address"),
                                      args_value(args, "controller"), 0};
    struct error err;
    if (args_duration(args, "patience", &settings.patience_ms, &err) < 0)
        return cli_fail(&err);
    if (!settings.folder || !settings.address || !settings.controller ||
        !settings.patience_ms) {
        cli_say("`run` starts the agent by itself, with all four options");
        return EXIT_USAGE;
    }
    return agent_serve(&settings, &err) < 0 ? cli_fail(&err) : EXIT_OK;
}

const struct command command_agent = {
    .name = "agent",
    .operands = "",
    .summary = "Serve a controller over standard input and output",
    .details = "`run` and `doctor` start it on each node; you never need to.",
    .options =
        (const struct option[]){
            {"folder", "DIR", "Its private folder, which it removes at the end", false},
            {"address", "NAME", "Its name on the stream", false},
            {"controller", "ID", "Whom it serves", false},
            {"patience", "TIME", "How long it outlives a closed stream", false},
            {0}},
    .examples = "  shakedown run --dry-run    shows how it is started\n",
    .run = run,
    .is_internal = true,
};
