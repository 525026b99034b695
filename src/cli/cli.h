/* SPDX-License-Identifier: Apache-2.0 */
/* Commands, their options and their exit status. */
#pragma once

#include "judge/judgement.h"

enum exit_status {
    EXIT_OK = 0,
    EXIT_FAULT = 1,
    EXIT_USAGE = 2,
    EXIT_CONDITIONAL = 3,
    EXIT_HOLD = 4
};

/* One row serves both parsing and help. */
struct option {
    const char *name;
    const char *value; /* what its value is called; NULL for a switch */
    const char *help;
    bool repeats;
};

#define OPTION_JSON                                                                    \
    {                                                                                  \
        "json", NULL, "Print the result as JSON", false                                \
    }
#define OPTION_ALL                                                                     \
    {                                                                                  \
        "all", NULL, "Cut no list short", false                                        \
    }
#define OPTIONS_LABELLING                                                              \
    {"set", "LABEL=VALUE", "Label every file; a log's own labels always win", true},   \
        {"label-from", "PATTERN", "Take labels from paths, as in '{node}/*'", false},  \
    {                                                                                  \
        "labels", "FILE", "Take labels from a CSV table with a column `file`", false   \
    }

struct args {
    struct arena arena;
    const struct command *command;
    string_list line; /* the whole command line */
    string_list operands;
    pair_list options; /* name -> value; "" for a switch */
    bool wants_help;
};

struct entry {
    const char *name, *summary;
    int phase;                  /* of a stage; 0 if it has none */
    const char *const *options; /* of a probe: those that not every entry takes */
};
typedef VEC(struct entry) entry_list;

/* A table that a command's help, its man page and completion show. */
struct listing {
    const char *title; /* NULL keeps it to completion */
    entry_list (*entries)(struct arena *arena);
    bool has_operands; /* the entries are what the command takes */
};

struct command {
    const char *name, *operands, *summary, *details;
    const struct option *options; /* ends with a NULL name */
    const char *examples;
    const struct listing *listing; /* may be NULL */
    int (*run)(struct args *args);
    bool is_internal; /* not listed in the overview */
};

extern const struct listing listing_stages;
#define COMMAND(name) extern const struct command name;
#include "cli/commands.def"
#undef COMMAND

/* A command's option of that name, or NULL. */
const struct option *command_option(const struct command *command, const char *name);
/* Parse the words after a command's name. */
int args_parse(struct args *args, const struct command *command, char *const *words,
               size_t count, struct error *err);
/* The value of an option, or NULL. */
const char *args_value(const struct args *args, const char *name);
bool args_has(const struct args *args, const char *name);
string_list args_values(struct args *args, const char *name);
/* Leaves *value alone if the option is absent. */
int args_integer(struct args *args, const char *name, int64_t least, int64_t most,
                 int64_t *value, struct error *err);
/* A time such as 40m, above zero. Leaves *ms alone if the option is absent. */
int args_duration(struct args *args, const char *name, int64_t *ms, struct error *err);
struct labelling args_labelling(struct args *args);
/* --nodes, under the contract's names. Refuses a host that is not in the cluster. */
int args_nodes(struct args *args, const struct cluster *cluster, string_list *nodes,
               struct error *err);
/* Fails unless the operands number from `least` to `most`. */
int args_expect(const struct args *args, size_t least, size_t most, struct error *err);

/* To standard error. */
void cli_say(const char *format, ...) PRINTF_LIKE(1, 2);
/* Say the error, and return EXIT_USAGE. */
int cli_fail(const struct error *err);
void cli_warn(const struct contract *contract);
/* Print a verdict as the options ask, and return its exit status. */
int cli_verdict(const struct args *args, const struct verdict *verdict);
/* Confirm the journal's last entry; `details` is consumed. */
void cli_recorded(const struct args *args, const struct campaign *campaign,
                  const char *what, json_t *details);

/* The program under the name cluster-validate. */
extern const struct command command_validate;
