/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the command, and is the only code that decides the exit status. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/cli.h"

static const struct command *const commands[] = {
#define COMMAND(name) &(name),
#include "cli/commands.def"
#undef COMMAND
};

static void overview(FILE *out)
{
    fputs("Usage: shakedown COMMAND [options]\n\nAccepts or rejects a GPU cluster "
          "against a contract.\n\nCommands:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (!commands[i]->is_internal)
            fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExit status:\n"
          "  0 accept, or done   1 reject, or a fault   2 bad usage or input\n"
          "  3 conditional accept                       4 hold: evidence or a waiver "
          "is missing\n"
          "\nExamples:\n"
          "  shakedown run                                  survey this machine\n"
          "  shakedown init --profile h100-sxm-8x400g-ib --nodes 'gpu[001-032]' > "
          "pod.yaml\n"
          "  shakedown judge --contract pod.yaml vendor-logs/\n"
          "  shakedown COMMAND --help\n",
          out);
}

static const struct command *find_command(const char *name, struct error *err)
{
    struct nearest nearest = {.word = name};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
        nearest_offer(&nearest, commands[i]->name);
    }
    error_format(err, "unknown command '%s'; the nearest is '%s' (--help lists them)",
                 name, nearest.best);
    return NULL;
}

static int dispatch(struct args *args, char **words, size_t count)
{
    struct error err;
    if (count == 0) {
        overview(stderr);
        return EXIT_USAGE;
    }
    if (!strcmp(words[0], "--version") || !strcmp(words[0], "version")) {
        printf("shakedown %s (%s)\n", SHAKEDOWN_VERSION, shakedown_revision);
        return EXIT_OK;
    }
    bool help = !strcmp(words[0], "help") || !strcmp(words[0], "--help") ||
                !strcmp(words[0], "-h");
    if (help && count == 1) {
        overview(stdout);
        return EXIT_OK;
    }
    const struct command *command = find_command(words[help], &err);
    if (!command ||
        (!help && args_parse(args, command, words + 1, count - 1, &err) < 0))
        return cli_fail(&err);
    if (!help && !args->wants_help)
        return command->run(args);
    cli_help(command);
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
    bool validating = !strcmp(path_name(argv[0]), "cluster-validate") &&
                      !(argc > 1 && !strcmp(argv[1], "agent"));
    int status = validating ? cluster_validate(&args)
                            : dispatch(&args, argv + 1, (size_t)argc - 1);
    arena_release(&args.arena);
    /* A verdict that was not delivered must not look like an accept. */
    if (fflush(stdout) != 0 || ferror(stdout)) {
        cli_say("cannot write the result: %s", strerror(errno));
        return EXIT_USAGE;
    }
    return status;
}
