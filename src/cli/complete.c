/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown complete: what the shells' completion asks, in packaging/completion.*. */

#include <string.h>

#include "base/files.h"
#include "base/text.h"
#include "cli/help.h"
#include "contract/profiles.h"
#include "launch/launcher.h"

/* What the words before the cursor have settled. */
struct position {
    const struct command *command;
    const struct option *pending; /* it still lacks its value */
    string_list operands, given;
    bool only_operands;
};

static void offer(const char *typed, const char *word, const char *summary)
{
    if (text_starts(word, typed))
        printf("%s\t%s\n", word, summary);
}

static const struct option *option_of(struct arena *arena,
                                      const struct command *command, const char *word)
{
    word += strspn(word, "-");
    return command_option(command, arena_strndup(arena, word, strcspn(word, "=")));
}

static void advance(struct arena *arena, struct position *at, const char *word)
{
    if (at->pending) {
        at->pending = NULL;
    } else if (at->only_operands || *word != '-' || !word[1]) {
        VEC_PUSH(arena, &at->operands, word);
    } else if (strcmp(word, "--") == 0) {
        at->only_operands = true;
    } else {
        const struct option *option = option_of(arena, at->command, word);
        if (option && !option->repeats)
            VEC_PUSH(arena, &at->given, option->name);
        if (option && option->value && !strchr(word, '='))
            at->pending = option;
    }
}

static void offer_values(struct arena *arena, const struct option *option,
                         const char *typed)
{
    bool is_list = text_equal(option->name, "stages");
    if (is_list || text_equal(option->name, "stage")) {
        const char *comma = is_list ? strrchr(typed, ',') : NULL;
        int kept = comma ? (int)(comma + 1 - typed) : 0;
        entry_list stages = listing_stages.entries(arena);
        VEC_EACH(stage, &stages)
            offer(typed, arena_printf(arena, "%.*s%s", kept, typed, stage->name),
                  stage->summary);
    } else if (text_equal(option->name, "profile")) {
        for (const struct profile_text *profile = builtin_profiles; profile->name;
             profile++)
            offer(typed, profile->name, profile_describe(arena, profile).summary);
    } else if (text_equal(option->name, "launcher")) {
        string_list names = launcher_names(arena);
        VEC_EACH(name, &names)
            offer(typed, *name, "");
    }
}

/* Whether an option belongs only to other probes than the one that was named. */
static bool is_foreign(const entry_list *entries, const string_list *operands,
                       const char *option)
{
    bool is_owned = false, is_named = false;
    VEC_EACH(entry, entries) {
        bool owns = entry->options && text_index(option, entry->options) >= 0;
        if (owns && list_has(operands, entry->name))
            return false;
        is_owned |= owns;
        is_named |= list_has(operands, entry->name);
    }
    return is_owned && is_named;
}

static void offer_options(struct arena *arena, const struct position *at,
                          const char *typed)
{
    entry_list entries = command_entries(arena, at->command);
    for (const struct option *option = at->command->options; option->name; option++)
        if (!list_has(&at->given, option->name) &&
            !is_foreign(&entries, &at->operands, option->name))
            offer(typed, arena_printf(arena, "--%s", option->name), option->help);
    offer(typed, "--help", "Show the options and examples");
    if (at->command == &command_overview)
        offer(typed, "--version", "Show the release and the revision");
}

static void offer_operands(struct arena *arena, const struct position *at,
                           const char *typed)
{
    const struct command *command = at->command;
    entry_list entries = command_entries(arena, command);
    if (at->operands.count && !strstr(command->operands, "..."))
        return;
    VEC_EACH(entry, &entries)
        if (command == &command_validate)
            offer(typed, arena_printf(arena, "%d", entry->phase), entry->summary);
        else if (command->listing->has_operands &&
                 !list_has(&at->operands, entry->name))
            offer(typed, entry->name, entry->summary);
    if (command == &command_validate) {
        offer(typed, "all", "Every phase, in order");
        offer(typed, "help", "Show the phases and examples");
    }
}

static int run(struct args *args)
{
    struct error err;
    struct arena *arena = &args->arena;
    if (args_expect(args, 2, SIZE_MAX, &err) < 0)
        return cli_fail(&err);
    const char *const *word = args->operands.items;
    const char *const *last = word + args->operands.count - 1;
    bool is_validate = text_equal(path_name(*word++), command_validate.name);
    struct position at = {is_validate ? &command_validate : &command_overview};
    if (!is_validate && word < last) {
        at.command = text_equal(*word, "help") ? at.command : command_find(*word, &err);
        word++;
    }
    if (!at.command)
        return EXIT_OK;
    while (word < last)
        advance(arena, &at, *word++);
    const char *equals = strchr(*last, '=');
    if (at.pending) {
        offer_values(arena, at.pending, *last);
    } else if (at.only_operands || **last != '-') {
        offer_operands(arena, &at, *last);
    } else if (!equals) {
        offer_options(arena, &at, *last);
    } else {
        const struct option *option = option_of(arena, at.command, *last);
        if (option && option->value)
            offer_values(arena, option, equals + 1);
    }
    return EXIT_OK;
}

const struct command command_complete = {
    .name = "complete",
    .operands = "-- PROGRAM WORD...",
    .summary = "List what the last word of a command line may become",
    .details = "Each line has a word, a tab and its meaning. After --NAME=, it has "
               "only the value.\n"
               "If there is none, the shell offers files.",
    .options = (const struct option[]){{0}},
    .examples = "  shakedown complete -- shakedown run --la\n",
    .run = run,
    .is_internal = true,
};
