/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the command, and is the only code that decides the exit status. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/help.h"

static int dispatch(struct args *args, char **words, size_t count)
{
    struct error err;
    if (count == 0) {
        help_overview(stderr);
        return EXIT_USAGE;
    }
    if (!strcmp(words[0], "--version") || !strcmp(words[0], "version")) {
        printf("shakedown %s (%s)\n", SHAKEDOWN_VERSION, shakedown_revision);
        return EXIT_OK;
    }
    bool help = !strcmp(words[0], "help") || !strcmp(words[0], "--help") ||
                !strcmp(words[0], "-h");
    if (help && count == 1) {
        help_overview(stdout);
        return EXIT_OK;
    }
    const struct command *command = command_find(words[help], &err);
    if (!command ||
        (!help && args_parse(args, command, words + 1, count - 1, &err) < 0))
        return cli_fail(&err);
    if (!help && !args->wants_help)
        return command->run(args);
    help_command(stdout, command);
    return EXIT_OK;
}

/* Without memory, jansson would call a good line garbled, or leave a field out. */
static void *allocate_for_json(size_t size)
{
    return memory_required(malloc(size));
}

int main(int argc, char **argv)
{
    struct args args = {0};
    json_set_alloc_funcs(allocate_for_json, free);
    if (argc < 1)
        return EXIT_USAGE;
    for (int i = 0; i < argc; i++)
        VEC_PUSH(&args.arena, &args.line, argv[i]);
    /* A copy under that name still starts its agent as "itself". */
    bool validating = !strcmp(path_name(argv[0]), command_validate.name) &&
                      !(argc > 1 && !strcmp(argv[1], "agent"));
    int status = validating ? command_validate.run(&args)
                            : dispatch(&args, argv + 1, (size_t)argc - 1);
    arena_release(&args.arena);
    /* A verdict that was not delivered must not look like an accept. */
    if (fflush(stdout) != 0 || ferror(stdout)) {
        cli_say("cannot write the result: %s", strerror(errno));
        return EXIT_USAGE;
    }
    return status;
}
