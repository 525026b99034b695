/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/tool.h"

#include <string.h>

#include "base/decode.h"
#include "base/secrets.h"
#include "base/text.h"
#include "tools/gathering.h"

enum { EXIT_NOT_FOUND = 127 };

#define TOOL(name) extern const struct tool tool_##name;
#include "tools/tools.def"
#undef TOOL

const struct tool *const tool_table[] = {
#define TOOL(name) &tool_##name,
#include "tools/tools.def" // NOLINT(readability-duplicate-include)
#undef TOOL
    NULL};

const struct tool *tool_find(const char *name)
{
    for (const struct tool *const *tool = tool_table; *tool; tool++)
        if (strcmp((*tool)->name, name) == 0)
            return *tool;
    return NULL;
}

bool tool_lists(const char *const *patterns, const char *metric)
{
    return patterns && run_yields(&(struct run){.yields = patterns}, metric);
}

static const char *ask_tool(struct arena *arena, const struct tool *tool,
                            const char *metric, const struct labels *wanted,
                            bool from_vendor)
{
    const char *named = labels_get(wanted, "tool");
    if (!tool_lists(tool->yields, metric) ||
        (named && tool->label && !text_equal(named, tool->label)))
        return NULL;
    const char *command = tool->ask ? tool->ask(arena, metric, wanted) : tool->command;
    return command && !from_vendor && tool_lists(tool->driven, metric)
               ? "shakedown run node --approve"
               : command;
}

const char *tools_ask(struct arena *arena, const char *metric,
                      const struct labels *wanted, bool from_vendor)
{
    const char *fallback = NULL;
    for (const struct tool *const *tool = tool_table; *tool; tool++) {
        const char *command = ask_tool(arena, *tool, metric, wanted, from_vendor);
        if (command && text_starts(command, "shakedown ") != from_vendor)
            return command;
        fallback = fallback ? fallback : command;
    }
    return fallback;
}

static int read_documents(struct reading *reading, struct error *err)
{
    for (const struct tool *const *tool = tool_table; *tool && !reading->run_count;
         tool++) {
        reading->tool = *tool;
        if ((*tool)->input == TOOL_DOCUMENT && (*tool)->recognise(reading->text) &&
            (*tool)->read(reading, err) < 0)
            return -1;
    }
    return 0;
}

/* `only`, unless NULL, is the one tool to ask. */
static int read_logs(struct reading *reading, const struct tool *only,
                     struct error *err)
{
    VEC(const struct tool *) found = {0};
    for (const struct tool *const *tool = tool_table; *tool; tool++)
        if ((*tool)->input == TOOL_LOG && (!only || *tool == only) &&
            (*tool)->recognise(reading->text))
            VEC_PUSH(&reading->scratch, &found, *tool);
    if (found.count)
        log_split(&reading->scratch, reading->text, reading->source->lines_before,
                  &reading->log);
    VEC_EACH(tool, &found) {
        reading->tool = *tool;
        if ((*tool)->read(reading, err) < 0)
            return -1;
    }
    return 0;
}

static int read_by_content(struct reading *reading, struct error *err)
{
    char *text = reading->text;
    /* Looked at first, since a document's reader edits the text. */
    bool is_also_log = false;
    for (const struct tool *const *tool = tool_table; *tool && !is_also_log; tool++)
        is_also_log = (*tool)->input == TOOL_LOG && (*tool)->recognise(text);
    if (is_also_log)
        reading->text = arena_strdup(&reading->scratch, text);
    int result = read_documents(reading, err);
    reading->text = text;
    return result == 0 && is_also_log ? read_logs(reading, NULL, err) : result;
}

/* A launcher frames its complaint with rules, and follows it with advice. */
static void quote_complaint(struct reading *reading, struct run *run)
{
    const struct source *source = reading->source;
    bool is_missing = source->ending == ENDING_EXIT && source->code == EXIT_NOT_FOUND;
    if (!reading->log.lines.count)
        log_split(&reading->scratch, reading->text, source->lines_before,
                  &reading->log);
    /* Among those of a launcher, the line of our own wrapper says most. */
    bool has_ours = false;
    VEC_EACH(line, &reading->log.lines)
        has_ours |= text_starts(line->text, "shakedown on ");
    VEC_EACH(line, &reading->log.lines) {
        if (!line->text[strspn(line->text, " \t-=")] ||
            text_starts(line->text, "# shakedown: ") ||
            text_starts(line->text, "Warning: Permanently added") ||
            (has_ours && !text_starts(line->text, "shakedown on ")))
            continue;
        reading_mark(reading, run, RUN_INCOMPLETE, line->number, "%s: %s",
                     is_missing ? "the program, or a library of it, is not installed"
                                : "it printed no result",
                     text_skip_space(line->text));
        return;
    }
}

/* The run of a tool that we started, and that printed nothing of its own. */
static int report_silence(struct reading *reading, struct error *err)
{
    reading->tool = tool_find(reading->source->tool);
    if (!reading->tool)
        return error_set(err, "%s: this release has no reader for '%s'",
                         reading->source->file, reading->source->tool);
    struct run *run = reading_new_run(reading, reading->source->lines_before + 1);
    if (reading->tool->explains_exit || reading->tool->is_launched)
        quote_complaint(reading, run);
    reading_mark(reading, run, RUN_INCOMPLETE, run->line, "it printed no result");
    if (reading_open(reading, run, err) < 0)
        return -1;
    reading_close(reading, run);
    return 0;
}

static int read_whole_stream(struct pool *pool, const struct source *source,
                             const char *text, const struct sink *sink,
                             struct error *err)
{
    struct gathering gathering = {0};
    struct source piece = *source;
    int runs = gathering_take_all(&gathering, &piece, text, strlen(text), true, err) < 0
                   ? -1
                   : gathering_emit(&gathering, pool, sink, err);
    gathering_close(&gathering);
    return runs;
}

int tools_refuse_simulated(const struct source *source, const char *text,
                           struct error *err)
{
    if (source->origin == ORIGIN_SIMULATED || source->origin == ORIGIN_MEASURED ||
        !strstr(text, SIMULATED_MARK))
        return 0;
    return error_set(err, "%s comes from a simulation, and is no evidence of a cluster",
                     source->file);
}

int tools_read(struct pool *pool, const struct source *source, char *text,
               const struct sink *sink, struct error *err)
{
    struct reading reading = {
        .pool = pool, .sink = sink, .source = source, .text = text};
    text_strip_colour(text);
    log_plain_spaces(text);
    char *mark = strstr(text, SIMULATED_MARK);
    if (mark && tools_refuse_simulated(source, mark, err) < 0)
        return -1;
    if (mark && strcmp(mark, SIMULATED_MARK "\n") == 0)
        *mark = '\0';
    if (source->origin == ORIGIN_IMPORTED && stream_recognise(text))
        return read_whole_stream(pool, source, text, sink, err);
    const struct tool *started = source->tool ? tool_find(source->tool) : NULL;
    int result = started && started->is_ours ? read_logs(&reading, started, err)
                                             : read_by_content(&reading, err);
    if (result == 0 && reading.run_count == 0 && source->tool)
        result = report_silence(&reading, err);
    arena_release(&reading.scratch);
    return result < 0 ? -1 : (int)reading.run_count;
}

static bool redact_text(struct buffer *text, char *const *environment)
{
    bool changed = false, is_stream = stream_recognise(buffer_text(text));
    for (const struct tool *const *tool = tool_table; *tool && !is_stream; tool++)
        if ((*tool)->redact && (*tool)->recognise(buffer_text(text)))
            changed |= (*tool)->redact(text);
    return secrets_mask(text, environment) > 0 || changed;
}

bool tools_redact(struct buffer *bytes, char *const *environment)
{
    struct buffer text = {0};
    struct error ignored;
    buffer_add(&text, bytes->data, bytes->length);
    /* Compressed and UTF-16 files hide their secrets until they are decoded. */
    bool is_encoded = strlen(buffer_text(&text)) < text.length;
    if (is_encoded && decode_text(&text, INPUT_LIMIT_BYTES, &ignored) < 0) {
        buffer_cut(&text, 0);
        buffer_add(&text, bytes->data, bytes->length);
    }
    bool changed = redact_text(&text, environment);
    buffer_release(changed ? bytes : &text);
    if (changed)
        *bytes = text;
    return changed;
}
