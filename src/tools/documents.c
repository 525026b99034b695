/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/documents.h"

#include <string.h>

#include "base/text.h"

struct feed {
    const struct log_line *line, *last;
    const char *rest; /* of that line; NULL once it has been given in full */
    struct buffer given;
    const char *piece; /* what was given last, */
    size_t before;     /* and how much before it */
};

/* Gives jansson no more than a line at a time, so that we know where it stopped. */
static size_t feed_parser(void *buffer, size_t room, void *context)
{
    struct feed *feed = context;
    if (!feed->rest && feed->line == feed->last)
        return 0;
    feed->piece = feed->rest ? feed->rest : (++feed->line)->text;
    feed->before = feed->given.length;
    size_t length = strnlen(feed->piece, room);
    memcpy(buffer, feed->piece, length);
    feed->rest = length < room ? NULL : feed->piece + length;
    if (length < room)
        ((char *)buffer)[length++] = '\n';
    buffer_add(&feed->given, buffer, length);
    return length;
}

/* `*start` is where the document starts in its line. It becomes where another starts
 * in its last line, as when files without a last newline are joined, or else NULL. */
static json_t *parse_from(const struct stream *stream, size_t *index,
                          const char **start, size_t flags, struct buffer *text)
{
    const struct log_line *first = &stream->lines.items[*index];
    struct feed feed = {first, VEC_LAST(&stream->lines), *start, *text};
    json_error_t end;
    json_t *json =
        json_load_callback(feed_parser, &feed, JSON_DISABLE_EOF_CHECK | flags, &end);
    const char *after =
        json ? text_skip_space(feed.piece + ((size_t)end.position - feed.before)) : "";
    *start = *after == '{' || *after == '[' ? after : NULL;
    *index += (size_t)(feed.line - first) + (!*start && (json || feed.line == first));
    if (json)
        buffer_cut(&feed.given, (size_t)end.position);
    else if (feed.line != first)
        buffer_cut(&feed.given, feed.before - (size_t)(feed.piece - feed.line->text));
    else if (feed.rest)
        buffer_puts(&feed.given, feed.rest);
    *text = feed.given;
    return json;
}

json_t *document_parse(const struct stream *stream, size_t *index, size_t flags)
{
    struct buffer text = {0};
    const char *start = stream->lines.items[*index].text;
    json_t *json = parse_from(stream, index, &start, flags, &text);
    buffer_release(&text);
    if (!start)
        return json;
    ++*index;
    json_decref(json);
    return NULL;
}

static bool may_start(const struct document_format *format, const char *text)
{
    return *text == '{' || (format->may_be_list && *text == '[' &&
                            strchr("{[", *text_skip_space(text + 1)));
}

int documents_read(struct reading *reading, const struct stream *stream,
                   const struct document_format *format, struct error *err)
{
    struct buffer text = {0};
    const char *start = NULL;
    bool has_break = false;
    int result = 0;
    for (size_t next = 0; next < stream->lines.count && result == 0;) {
        const struct log_line *line = &stream->lines.items[next];
        const char *before = next && !start ? line[-1].text : "";
        json_t *json = NULL;
        start = start ? start : text_skip_space(line->text);
        buffer_cut(&text, 0);
        if (may_start(format, start)) {
            json = parse_from(stream, &next, &start, format->flags, &text);
        } else {
            /* A key by itself shows a document that has lost its start. */
            if (*start == '"' && !has_break)
                buffer_puts(&text, start);
            start = NULL;
            next++;
        }
        if (text.length && format->recognise(buffer_text(&text))) {
            struct arena arena = {0};
            has_break |= !json;
            result = format->read(
                reading, &(struct document){stream, json, line->number, before, &arena},
                err);
            arena_release(&arena);
        }
        json_decref(json);
    }
    buffer_release(&text);
    return result;
}

struct run *document_new_run(struct reading *reading, const struct document *document)
{
    struct run *run = stream_new_run(reading, document->stream, document->line);
    if (!document->json)
        reading_mark(reading, run, RUN_INCOMPLETE, document->line,
                     "its JSON is cut short or garbled");
    return run;
}

int document_report_break(struct reading *reading, const struct document *document,
                          struct error *err)
{
    struct run *run = document_new_run(reading, document);
    if (reading_open(reading, run, err) < 0)
        return -1;
    reading_close(reading, run);
    return 0;
}

bool document_has_key(const char *text, const char *quoted)
{
    while ((text = text_after(text, quoted)))
        if (*text_skip_space(text) == ':')
            return true;
    return false;
}
