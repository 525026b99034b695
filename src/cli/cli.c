/* SPDX-License-Identifier: Apache-2.0 */
#include "cli/cli.h"

#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "report/page.h"
#include "report/report.h"

const struct option *command_option(const struct command *command, const char *name)
{
    for (const struct option *option = command->options; option->name; option++)
        if (strcmp(option->name, name) == 0)
            return option;
    return NULL;
}

static const struct option *find_option(const struct command *command, const char *name,
                                        struct error *err)
{
    const struct option *option = command_option(command, name);
    if (option)
        return option;
    struct nearest nearest = {.word = name};
    nearest_offer(&nearest, "help");
    for (option = command->options; option->name; option++)
        nearest_offer(&nearest, option->name);
    error_format(err, "%s has no option --%s; the nearest is --%s", command->name, name,
                 nearest.best);
    return NULL;
}

/* Returns how many further words it took, or -1. */
static int parse_option(struct args *args, const char *word, const char *next,
                        struct error *err)
{
    word += strspn(word, "-");
    const char *equals = strchr(word, '=');
    const char *name =
        equals ? arena_strndup(&args->arena, word, (size_t)(equals - word)) : word;
    const struct option *option = find_option(args->command, name, err);
    if (!option)
        return -1;
    const char *value = equals ? equals + 1 : option->value ? next : "";
    if (!option->value && equals)
        return error_set(err, "--%s takes no value", name);
    if (option->value && (!value || !*value || (!equals && text_starts(value, "--"))))
        return error_set(err, "--%s needs a value: %s", name, option->value);
    if (option->value && !option->repeats && args_has(args, name))
        return error_set(err, "--%s is given twice", name);
    VEC_PUSH(&args->arena, &args->options, (struct pair){option->name, value});
    return option->value && !equals;
}

int args_parse(struct args *args, const struct command *command, char *const *words,
               size_t count, struct error *err)
{
    bool only_operands = false;
    args->command = command;
    for (size_t i = 0; i < count && strcmp(words[i], "--") != 0; i++)
        args->wants_help |= !strcmp(words[i], "--help") || !strcmp(words[i], "-h");
    for (size_t i = 0; i < count && !args->wants_help; i++) {
        if (only_operands || *words[i] != '-' || !words[i][1]) {
            VEC_PUSH(&args->arena, &args->operands, words[i]);
        } else if (strcmp(words[i], "--") == 0) {
            only_operands = true;
        } else {
            int taken =
                parse_option(args, words[i], i + 1 < count ? words[i + 1] : NULL, err);
            if (taken < 0)
                return -1;
            i += (size_t)taken;
        }
    }
    return 0;
}

const char *args_value(const struct args *args, const char *name)
{
    return pairs_get(&args->options, name);
}

bool args_has(const struct args *args, const char *name)
{
    return args_value(args, name) != NULL;
}

string_list args_values(struct args *args, const char *name)
{
    string_list values = {0};
    VEC_EACH(option, &args->options)
        if (strcmp(option->key, name) == 0)
            VEC_PUSH(&args->arena, &values, option->value);
    return values;
}

int args_integer(struct args *args, const char *name, int64_t least, int64_t most,
                 int64_t *value, struct error *err)
{
    return integer_read(arena_printf(&args->arena, "--%s", name),
                        args_value(args, name), least, most, value, err);
}

int args_duration(struct args *args, const char *name, int64_t *ms, struct error *err)
{
    double value = 0;
    if (!args_has(args, name))
        return 0;
    if (quantity_parse_as(&args->arena, args_value(args, name), "ms", &value, err) < 0)
        return error_wrap(err, "--%s", name);
    if (value < 1 || value > 1e11)
        return error_set(err, "--%s is a time from 1 ms to 1000 days", name);
    *ms = (int64_t)value;
    return 0;
}

struct labelling args_labelling(struct args *args)
{
    return (struct labelling){args_values(args, "set"), args_value(args, "label-from"),
                              args_value(args, "labels")};
}

int args_nodes(struct args *args, const struct cluster *cluster, string_list *nodes,
               struct error *err)
{
    if (args_has(args, "nodes") &&
        hostlist_argument(&args->arena, args_value(args, "nodes"), nodes, err) < 0)
        return -1;
    VEC_EACH(name, nodes) {
        const struct host *host = cluster ? cluster_find(cluster, *name) : NULL;
        if (!host && cluster && cluster->nodes.count)
            return error_set(err, "%s is not among the contract's nodes", *name);
        *name = host ? arena_strdup(&args->arena, host->name) : *name;
    }
    return 0;
}

int args_expect(const struct args *args, size_t least, size_t most, struct error *err)
{
    const struct command *command = args->command;
    if (args->operands.count >= least && args->operands.count <= most)
        return 0;
    return error_set(err, "%s; usage: shakedown %s [options] %s (--help has examples)",
                     args->operands.count < least ? "something is missing"
                                                  : "too many words",
                     command->name, command->operands);
}

void cli_say(const char *format, ...)
{
    struct page page = page_open(stderr);
    va_list args;
    va_start(args, format);
    fflush(stdout);
    page_line(&page, TONE_PLAIN, "shakedown: %s",
              arena_vprintf(&page.arena, format, args));
    va_end(args);
    page_close(&page);
}

int cli_fail(const struct error *err)
{
    cli_say("%s", err->text);
    return EXIT_USAGE;
}

void cli_recorded(const struct args *args, const struct campaign *campaign,
                  const char *what, json_t *details)
{
    json_put_number(details, "entry", (double)campaign->journal.sequence);
    if (args_has(args, "json"))
        json_print(stdout, json_incref(details));
    else
        printf("Recorded: %s, as entry %lld of the journal.\n", what,
               (long long)campaign->journal.sequence);
    json_decref(details);
}

void cli_warn(const struct contract *contract)
{
    VEC_EACH(warning, &contract->warnings)
        cli_say("warning: %s", *warning);
}

int cli_verdict(const struct args *args, const struct verdict *verdict)
{
    static const int statuses[] = {EXIT_OK, EXIT_CONDITIONAL, EXIT_HOLD, EXIT_FAULT};
    cli_warn(verdict->contract);
    if (args_has(args, "json"))
        json_print(stdout, report_json(verdict));
    else
        report_terminal(stdout, verdict, args_has(args, "all"));
    return statuses[verdict->decision];
}
