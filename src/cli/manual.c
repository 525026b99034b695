/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown manual: the man pages, from the tables that serve --help. */

#include <ctype.h>
#include <string.h>

#include "base/files.h"
#include "base/text.h"
#include "cli/help.h"

/* Roff would take these as requests, or set them in a form that a shell does not read.
 */
static const char *const escapes[128] = {
    ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['"'] = "\\(dq",
    ['`'] = "\\(ga", ['~'] = "\\(ti", ['^'] = "\\(ha"};

static const char *escape(struct arena *arena, const char *text)
{
    struct buffer out = {0};
    if (*text == '.')
        buffer_puts(&out, "\\&");
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (*at < COUNT_OF(escapes) && escapes[*at])
            buffer_puts(&out, escapes[*at]);
        else
            buffer_putc(&out, (char)*at);
    return buffer_finish(&out, arena);
}

/* Prose is filled anew; indented lines are tables or commands, and keep their layout.
 */
static void add_text(struct buffer *page, struct arena *arena, const char *text)
{
    string_list lines = text_split(arena, text, '\n');
    bool is_verbatim = false;
    VEC_EACH(line, &lines) {
        bool is_indented = text_starts(*line, "  ");
        if (is_indented != is_verbatim)
            buffer_puts(page, is_indented ? ".nf\n" : ".fi\n");
        is_verbatim = is_indented;
        if (text_starts(*line, "Exit status") ||
            (!**line && line + 1 < lines.items + lines.count))
            buffer_puts(page, ".PP\n");
        if (**line)
            buffer_printf(page, "%s\n", escape(arena, *line));
    }
    if (is_verbatim)
        buffer_puts(page, ".fi\n");
}

static const char *option_tag(struct arena *arena, const struct option *option)
{
    const char *name =
        arena_printf(arena, "\\fB\\-\\-%s\\fR", escape(arena, option->name));
    return option->value ? arena_printf(arena, "%s\\ \\fI%s\\fR", name,
                                        escape(arena, option->value))
                         : name;
}

static void add_listing(struct buffer *page, struct arena *arena,
                        const struct command *command)
{
    entry_list entries = command_entries(arena, command);
    char *title = arena_strdup(arena, command->listing->title);
    for (char *at = title; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    buffer_printf(page, ".SH %s\n", title);
    VEC_EACH(entry, &entries) {
        buffer_printf(page, ".TP\n\\fB%s\\fR%s\n%s\n", escape(arena, entry->name),
                      entry->phase ? arena_printf(arena, " (phase %d)", entry->phase)
                                   : "",
                      escape(arena, entry->summary));
        string_list tags = {0};
        for (const struct option *option = command->options; option->name; option++)
            if (entry->options && text_index(option->name, entry->options) >= 0)
                VEC_PUSH(arena, &tags, option_tag(arena, option));
        if (tags.count)
            buffer_printf(page, ".br\nTakes %s\n", text_join(arena, &tags, ", "));
    }
}

static const char *page_name(struct arena *arena, const struct command *command)
{
    return text_replace(arena, command_words(arena, command), " ", "-");
}

static void add_references(struct buffer *page, struct arena *arena,
                           const struct command *command)
{
    buffer_puts(page, ".SH SEE ALSO\n");
    if (command != &command_overview) {
        buffer_puts(page, ".BR shakedown (1)\n");
        return;
    }
    entry_list commands = command_entries(arena, command);
    VEC_EACH(entry, &commands)
        buffer_printf(page, ".BR shakedown\\-%s (1),\n", escape(arena, entry->name));
    buffer_printf(
        page,
        ".BR %s (1)\n.PP\nThe manual and the examples are in\n.I share/doc/shakedown\n"
        "under the prefix of the installation. Start with\n.IR README.md .\n",
        escape(arena, command_validate.name));
}

static int write_page(struct arena *arena, const char *folder,
                      const struct command *command, struct error *err)
{
    struct buffer page = {0};
    const char *name = page_name(arena, command), *title = escape(arena, name);
    buffer_printf(&page,
                  ".TH %s 1 \"\" \"Shakedown %s\" \"Shakedown Manual\"\n.nh\n.ad l\n",
                  title, SHAKEDOWN_VERSION);
    buffer_printf(&page, ".SH NAME\n%s \\- %s\n", title,
                  escape(arena, command->summary));
    buffer_printf(&page, ".SH SYNOPSIS\n.B %s\n%s\n",
                  escape(arena, command_words(arena, command)),
                  escape(arena, command_usage(arena, command)));
    buffer_printf(&page, ".SH DESCRIPTION\n%s.\n", escape(arena, command->summary));
    add_text(&page, arena, command->details);
    if (command->listing && command->listing->title)
        add_listing(&page, arena, command);
    if (command->options->name)
        buffer_puts(&page, ".SH OPTIONS\n");
    for (const struct option *option = command->options; option->name; option++)
        buffer_printf(&page, ".TP\n%s%s\n%s\n", option_tag(arena, option),
                      option->repeats ? " (may be repeated)" : "",
                      escape(arena, option->help));
    buffer_puts(&page, ".SH EXAMPLES\n");
    add_text(&page, arena, command->examples);
    add_references(&page, arena, command);
    int status = file_put_at(arena_printf(arena, "%s/%s.1", folder, name), 0, page.data,
                             page.length, err);
    buffer_release(&page);
    return status;
}

static int run(struct args *args)
{
    struct error err;
    if (args_expect(args, 1, 1, &err) < 0)
        return cli_fail(&err);
    const char *folder = args->operands.items[0];
    if (folder_make(folder, &err) < 0 ||
        write_page(&args->arena, folder, &command_overview, &err) < 0 ||
        write_page(&args->arena, folder, &command_validate, &err) < 0)
        return cli_fail(&err);
    for (const struct command *const *command = command_table; *command; command++)
        if (!(*command)->is_internal &&
            write_page(&args->arena, folder, *command, &err) < 0)
            return cli_fail(&err);
    return EXIT_OK;
}

const struct command command_manual = {
    .name = "manual",
    .operands = "DIR",
    .summary = "Write the man pages into a folder",
    .details = "Installing does this by itself.",
    .options = (const struct option[]){{0}},
    .examples = "  shakedown manual man1 && man man1/shakedown-run.1\n",
    .run = run,
    .is_internal = true,
};
