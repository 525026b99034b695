/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/gathering.h"

#include <string.h>

#include "base/text.h"

/* A first line that is no head is for the tool to find garbled. */
static json_t *read_head(const char *text, size_t length)
{
    struct piece_reader reader = piece_open(text, length, 0);
    struct piece_line line;
    return piece_next(&reader, &line) && line.kind == PIECE_HEAD ? piece_json(&line)
                                                                 : NULL;
}

int gathering_take(struct gathering *gathering, const struct source *source,
                   const char *text, size_t length, struct error *err)
{
    json_t *head = read_head(text, length);
    int64_t version = json_get_integer(head, "version", STREAM_VERSION);
    json_decref(head);
    if (version > STREAM_VERSION)
        return error_set(err,
                         "%s:%u: this stream has version %lld, and this release reads "
                         "up to %d",
                         source->file, source->lines_before + 1, (long long)version,
                         STREAM_VERSION);
    if (!gathering->state)
        gathering->state = gathering->tool->gather->open();
    gathering->last = *source;
    return gathering->tool->gather->take(gathering->state, source, text, length, err);
}

int gathering_emit(struct gathering *gathering, struct pool *pool,
                   const struct sink *sink, struct error *err)
{
    struct reading reading = {pool, sink, &gathering->last, gathering->tool};
    int result = gathering->state
                     ? gathering->tool->gather->emit(gathering->state, &reading, err)
                     : 0;
    arena_release(&reading.scratch);
    return result < 0 ? -1 : (int)reading.run_count;
}

void gathering_close(struct gathering *gathering)
{
    if (gathering->state)
        gathering->tool->gather->close(gathering->state);
    gathering->state = NULL;
}

static int choose_tool(struct gathering *gathering, const struct source *source,
                       const char *text, size_t length, struct error *err)
{
    json_t *head = read_head(text, length);
    const char *name = json_get_text(head, "tool");
    const struct tool *found = name ? tool_find(name) : NULL;
    for (const struct tool *const *tool = tool_table; *tool && !name && !found; tool++)
        found = (*tool)->gather ? *tool : NULL;
    gathering->tool = found && found->gather ? found : NULL;
    if (!gathering->tool)
        error_format(err, "%s: this release has no reader for a stream of '%.80s'",
                     source->file, name ? name : "");
    json_decref(head);
    return gathering->tool ? 0 : -1;
}

static unsigned count_lines(const char *text, size_t length)
{
    unsigned count = 0;
    for (const char *at = text; (at = memchr(at, '\n', length - (size_t)(at - text)));
         at++)
        count++;
    return count;
}

int64_t gathering_take_all(struct gathering *gathering, struct source *source,
                           const char *text, size_t length, bool is_whole,
                           struct error *err)
{
    size_t taken = 0;
    while (taken < length) {
        const char *piece = text + taken;
        size_t size = piece_length(piece, length - taken);
        if (!is_whole && taken + size == length)
            break;
        if ((!gathering->tool &&
             choose_tool(gathering, source, piece, size, err) < 0) ||
            gathering_take(gathering, source, piece, size, err) < 0)
            return -1;
        source->lines_before += count_lines(piece, size);
        taken += size;
    }
    return (int64_t)taken;
}
