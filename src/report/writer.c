/* SPDX-License-Identifier: Apache-2.0 */
#include "report/writer.h"

#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "stages/stages.h"

enum { SHOWN_BYTES = 400 };

void writer_more(struct writer *w, size_t count, const char *what)
{
    if (count > w->most)
        page_line(&w->page, TONE_FAINT,
                  "    and %zu more %s (--all or --json lists them)", count - w->most,
                  what);
}

const char *writer_hosts(struct writer *w, const string_list *hosts)
{
    const char *text = hostlist_compress(w->arena, hosts);
    if (w->most == SHOWN_ENTRIES && strlen(text) > SHOWN_BYTES)
        return arena_printf(w->arena, "%.*s... (%zu nodes)", SHOWN_BYTES, text,
                            hosts->count);
    return text;
}

const char *writer_cite(struct writer *w, const char *file, unsigned line)
{
    const struct campaign *campaign = w->verdict->campaign;
    return arena_printf(w->arena, "%s%s%s:%u", campaign ? campaign->name : "",
                        campaign && !text_ends(campaign->name, "/") ? "/" : "", file,
                        line);
}

static const char *last_launcher(const struct campaign *campaign)
{
    const char *launcher = NULL;
    VEC_EACH(run, &campaign->stage_runs)
        if (json_get_text((*run)->details, "launcher"))
            launcher = json_get_text((*run)->details, "launcher");
    return text_equal(launcher, "local") ? NULL : launcher;
}

const char *writer_command(struct writer *w, const char *command, const char *folder)
{
    const struct campaign *campaign = w->verdict->campaign;
    const char *words = text_after(command, "shakedown run ");
    int stage = words ? text_index(text_word(w->arena, words), stage_names) : -1;
    if (stage < 0 || strchr(words, '`'))
        return command;
    /* Without these it would survey the machine that it is typed on. */
    if (campaign && !campaign->simulated && campaign_is_folder(campaign->name)) {
        const char *launcher = last_launcher(campaign);
        command = arena_printf(
            w->arena, "%s%s%s --out %s", command, launcher ? " --launcher " : "",
            launcher ? text_shell_quote(w->arena, launcher) : "",
            folder ? folder : text_shell_quote(w->arena, campaign->name));
    }
    return stage_driver_find((enum stage)stage, w->verdict->contract)
               ? command
               : arena_printf(w->arena,
                              "from logs; or, once the contract has a section `%s`: %s",
                              stage_names[stage], command);
}

const char *writer_origins(struct writer *w, unsigned origins)
{
    string_list names = {0};
    for (int i = 0; origin_names[i]; i++)
        if (origins & 1U << i)
            VEC_PUSH(w->arena, &names, origin_names[i]);
    return text_join(w->arena, &names, ", ");
}

const char *writer_note(struct writer *w, const struct note *note)
{
    return arena_printf(w->arena, "%s%s%s, %s%s%s", note->text, note->by ? "; by " : "",
                        note->by ? note->by : "", note->time,
                        note->nodes.count ? "; on " : "",
                        writer_hosts(w, &note->nodes));
}

/* An inventory is taken twice, and mostly says the same. */
static bool is_mere_repeat(const struct observation *seen)
{
    return text_equal(seen->cause, "2 of 2 runs miss") &&
           (seen->repeats.count < 2 ||
            seen->repeats.items[0] == seen->repeats.items[1]);
}

const char *writer_cause(struct writer *w, const struct observation *seen)
{
    if (!seen->cause || is_mere_repeat(seen))
        return NULL;
    string_list repeats = {0};
    VEC_EACH(value, &seen->repeats)
        if (repeats.count < 20)
            VEC_PUSH(w->arena, &repeats,
                     arena_strdup(w->arena, number_format(*value, 7).text));
    return arena_printf(w->arena, "%s%s%s", seen->cause, repeats.count ? ": " : "",
                        text_join(w->arena, &repeats, ", "));
}

const char *writer_setting(struct writer *w, const struct difference *difference)
{
    const string_list *parts = &difference->parts;
    return arena_printf(w->arena, "%s%s%s%s", difference->metric,
                        parts->count ? " of " : "", parts->count ? parts->items[0] : "",
                        parts->count > 1
                            ? arena_printf(w->arena, " and %zu more", parts->count - 1)
                            : "");
}
