/* SPDX-License-Identifier: Apache-2.0 */
#include "launch/launcher.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/text.h"

enum { CLIENT_OUTPUT_LIMIT = 256 << 20 };

extern const struct launcher launcher_local, launcher_ssh, launcher_slurm,
    launcher_kubernetes;

static const struct launcher *const launchers[] = {
    &launcher_local,
    &launcher_ssh,
    &launcher_slurm,
    &launcher_kubernetes,
};

string_list launcher_names(struct arena *arena)
{
    string_list names = {0};
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        VEC_PUSH(arena, &names, launchers[i]->name);
    return names;
}

const struct launcher *launcher_find(const char *name, struct error *err)
{
    struct nearest nearest = {.word = name};
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        if (strcmp(launchers[i]->name, name) == 0)
            return launchers[i];
        nearest_offer(&nearest, launchers[i]->name);
    }
    error_format(err, "unknown launcher '%s'; the nearest is '%s'", name, nearest.best);
    return NULL;
}

int launcher_check_options(const struct site *site, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        for (const char *const *name = launchers[i]->options;
             launchers[i] != site->launcher && name && *name; name++)
            if (pairs_get(&site->options, *name))
                return error_set(err, "--%s goes with --launcher %s", *name,
                                 launchers[i]->name);
    return 0;
}

const char *launcher_own_host(struct arena *arena)
{
    struct utsname system = {0};
    return uname(&system) == 0 && *system.nodename
               ? arena_strdup(arena, system.nodename)
               : "localhost";
}

string_list site_values(struct site *site, const char *option)
{
    string_list values = {0};
    VEC_EACH(pair, &site->options)
        if (strcmp(pair->key, option) == 0)
            VEC_PUSH(&site->arena, &values, pair->value);
    return values;
}

void site_say(struct site *site, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    site->say(arena_vprintf(&site->arena, format, args));
    va_end(args);
}

const char *site_ask(struct site *site, const string_list *argv, const char *input,
                     int64_t deadline_ms, struct error *err)
{
    const char **words = ARENA_ARRAY(&site->arena, const char *, argv->count + 1);
    memcpy(words, argv->items, argv->count * sizeof *words);
    struct process_result result;
    process_run(&(struct process_request){.argv = words,
                                          .input = input,
                                          .deadline_ms = deadline_ms,
                                          .output_limit = CLIENT_OUTPUT_LIMIT},
                &result);
    const char *output = NULL;
    if (result.ending == ENDING_EXIT && result.code == 0)
        output = arena_strdup(&site->arena, buffer_text(&result.out));
    else
        error_format(err, "%s %s: %.600s", words[0],
                     ending_describe(&site->arena, result.ending, result.code),
                     text_trim(buffer_text(&result.err)));
    process_result_release(&result);
    return output;
}
