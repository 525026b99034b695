/* SPDX-License-Identifier: Apache-2.0 */
#include "cli/help.h"

#include <string.h>

#include "base/text.h"

const struct command *const command_table[] = {
#define COMMAND(name) &(name),
#include "cli/commands.def"
#undef COMMAND
    NULL};

static entry_list list_commands(struct arena *arena)
{
    entry_list entries = {0};
    for (const struct command *const *command = command_table; *command; command++)
        if (!(*command)->is_internal)
            VEC_PUSH(arena, &entries,
                     (struct entry){(*command)->name, (*command)->summary});
    return entries;
}

const struct command command_overview = {
    .name = "shakedown",
    .operands = "COMMAND [options]",
    .summary = "Accepts or rejects a GPU cluster against a contract",
    .details = "Exit status:\n"
               "  0 accept, or done   1 reject, or a fault   2 bad usage or input\n"
               "  3 conditional accept                       4 hold: evidence or a "
               "waiver is missing",
    .options = (const struct option[]){{0}},
    .examples = "  shakedown run                                  survey this machine\n"
                "  shakedown init --profile h100-sxm-8x400g-ib --nodes 'gpu[001-032]' "
                "> pod.yaml\n"
                "  shakedown judge --contract pod.yaml vendor-logs/\n"
                "  shakedown COMMAND --help\n",
    .listing = &(const struct listing){"Commands", list_commands, .has_operands = true},
};

static entry_list list_stages(struct arena *arena)
{
    entry_list entries = {0};
    for (int i = 0; i < STAGE_COUNT; i++)
        VEC_PUSH(arena, &entries,
                 (struct entry){stage_names[i], stage_table[i].question,
                                stage_table[i].phase});
    return entries;
}

const struct listing listing_stages = {"Stages", list_stages, .has_operands = true};

const struct command *command_find(const char *name, struct error *err)
{
    struct nearest nearest = {.word = name};
    for (const struct command *const *command = command_table; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        if (!(*command)->is_internal)
            nearest_offer(&nearest, (*command)->name);
    }
    error_format(err, "unknown command '%s'; the nearest is '%s' (--help lists them)",
                 name, nearest.best);
    return NULL;
}

const char *command_words(struct arena *arena, const struct command *command)
{
    bool is_program = command == &command_overview || command == &command_validate;
    return is_program ? command->name
                      : arena_printf(arena, "shakedown %s", command->name);
}

const char *command_usage(struct arena *arena, const struct command *command)
{
    return text_trim(arena_printf(
        arena, "%s %s", command->options->name ? "[options]" : "", command->operands));
}

entry_list command_entries(struct arena *arena, const struct command *command)
{
    return command->listing ? command->listing->entries(arena) : (entry_list){0};
}

static void print_head(FILE *out, struct arena *arena, const struct command *command)
{
    fprintf(out, "Usage: %s %s\n\n%s.\n", command_words(arena, command),
            command_usage(arena, command), command->summary);
}

static void print_listing(FILE *out, struct arena *arena, const struct command *command,
                          int name_width)
{
    if (!command->listing || !command->listing->title)
        return;
    entry_list entries = command_entries(arena, command);
    bool has_phases = false;
    VEC_EACH(entry, &entries)
        has_phases |= entry->phase != 0;
    fprintf(out, "\n%s:\n", command->listing->title);
    VEC_EACH(entry, &entries)
        if (has_phases)
            fprintf(out, "  %c %-11s %s\n", entry->phase ? '0' + entry->phase : ' ',
                    entry->name, entry->summary);
        else
            fprintf(out, "  %-*s %s\n", name_width, entry->name, entry->summary);
}

void help_overview(FILE *out)
{
    struct arena arena = {0};
    print_head(out, &arena, &command_overview);
    print_listing(out, &arena, &command_overview, 9);
    fprintf(out, "\n%s\n\nExamples:\n%s", command_overview.details,
            command_overview.examples);
    arena_release(&arena);
}

void help_command(FILE *out, const struct command *command)
{
    struct arena arena = {0};
    print_head(out, &arena, command);
    fprintf(out, "%s\n", command->details);
    print_listing(out, &arena, command, 16);
    if (command->options->name)
        fputs("\nOptions:\n", out);
    for (const struct option *option = command->options; option->name; option++) {
        int width =
            fprintf(out, "  --%s %s", option->name, option->value ? option->value : "");
        fprintf(out, "%*s%s\n", width < 26 ? 26 - width : 1, "", option->help);
    }
    fprintf(out, "\nExamples:\n%s", command->examples);
    arena_release(&arena);
}
