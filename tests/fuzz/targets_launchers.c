/* SPDX-License-Identifier: Apache-2.0 */
/* Fuzz targets: what the launchers' clients answer. A case has the parts of answers.h.
 * Each line of its first part is an option, NAME=VALUE; `job` stands for SLURM_JOB_ID.
 */
#include <stdlib.h>
#include <string.h>

#include "answers.h"
#include "base/text.h"
#include "fuzz.h"
#include "launch/channel.h"
#include "peers.h"

#define SAID "said"

/* salloc gives its answer when the script ends. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
WRAP(struct channel *, channel_open, struct arena *arena, const string_list *argv)
{
    if (!peers_are_on())
        return __real_channel_open(arena, argv);
    struct channel *channel = ARENA_NEW(arena, struct channel);
    long status = 1;
    const char *text = answers_take(text_join(arena, argv, " "), &status);
    text = arena_printf(arena, "%s\n", text ? text : "");
    fuzz_put(SAID, text, strlen(text));
    channel->stream = peers_open_file(status ? "/dev/null" : SAID);
    channel->errors = peers_open_file(status ? SAID : "/dev/null");
    return channel;
}

static void say(const char *text)
{
    puts(text);
}

static void read_options(struct site *site, const char *text)
{
    string_list lines = text_split(&site->arena, text, '\n');
    VEC_EACH(line, &lines) {
        size_t length = strcspn(*line, "=");
        if ((*line)[length])
            VEC_PUSH(&site->arena, &site->options,
                     (struct pair){arena_strndup(&site->arena, *line, length),
                                   *line + length + 1});
    }
    unsetenv("SLURM_JOB_NODELIST");
    setenv("SLURM_JOB_ID", pairs_get(&site->options, "job") ? "7" : "", 1);
}

static void use_nodes(struct site *site, const string_list *nodes)
{
    const struct launcher *launcher = site->launcher;
    VEC_EACH(node, nodes) {
        string_list argv = launcher->command(site, &(string_list){node, 1, 1}, "true");
        VEC_EACH(word, &argv)
            fuzz_require(*word, "a command has all its words");
        puts(task_describe_command(&site->arena, &argv));
    }
    launcher->needs_anew(site, nodes);
}

static void launch(const struct buffer *input, const char *name)
{
    struct error err;
    struct site site = {.launcher = launcher_find(name, &err),
                        .tag = "sd",
                        .patience_ms = 200,
                        .budget_ms = 20000,
                        .say = say};
    string_list own = {0}, nodes = TASK_WORDS(&site.arena, "n1", "n2", "n3");
    pair_list parts = fuzz_parts(&site.arena, input->data);
    read_options(&site, parts.items[0].value);
    answers_set(&parts);
    peers_begin("0~40");
    if (site.launcher->default_nodes(&site, &own, &err) < 0)
        puts(err.text);
    if (site.launcher->acquire(&site, &nodes, &err) < 0)
        puts(err.text);
    else
        use_nodes(&site, &nodes);
    VEC_EACH(node, &site.unreachable)
        printf("%s is left out: %s\n", node->key, node->value);
    site.launcher->release(&site);
    peers_end();
    answers_set(NULL);
    arena_release(&site.arena);
}

void fuzz_allocation(struct buffer *input)
{
    launch(input, "slurm");
}

void fuzz_pods(struct buffer *input)
{
    launch(input, "kubernetes");
}
