/* SPDX-License-Identifier: Apache-2.0 */
/* The table of commands, and --help. The man pages and completion draw on the same. */
#pragma once

#include "cli/cli.h"

/* Ends with NULL. */
extern const struct command *const command_table[];
/* The program as a whole, whose listing is the commands. It has no `run`. */
extern const struct command command_overview;

const struct command *command_find(const char *name, struct error *err);
/* What is typed to start a command: "shakedown run", or "cluster-validate". */
const char *command_words(struct arena *arena, const struct command *command);
/* What follows those words in its usage. */
const char *command_usage(struct arena *arena, const struct command *command);
/* The entries of its listing, if it has one. */
entry_list command_entries(struct arena *arena, const struct command *command);

void help_overview(FILE *out);
void help_command(FILE *out, const struct command *command);
