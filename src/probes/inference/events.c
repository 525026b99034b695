/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/inference/events.h"

#include <string.h>

enum { MOST_EVENT_BYTES = 1 << 20 };

#define IS(text, length, word)                                                         \
    ((length) == sizeof(word) - 1 && !memcmp(text, word, length))

static enum event_kind dispatch(struct event_stream *events)
{
    enum event_kind kind = events->is_error   ? EVENT_ERROR
                           : events->has_data ? EVENT_DATA
                                              : EVENT_NONE;
    if (!events->has_data)
        buffer_cut(&events->data, 0);
    events->has_data = events->is_error = false;
    return kind;
}

static void take_field(struct event_stream *events, const char *line, size_t length)
{
    const char *end = line + length, *colon = memchr(line, ':', length),
               *value = colon ? colon + 1 : end;
    size_t name_length = colon ? (size_t)(colon - line) : length;
    value += value < end && *value == ' ';
    size_t value_length = (size_t)(end - value);
    /* Older releases of llama.cpp put an error in a field of that name. */
    bool is_error = IS(line, name_length, "error");
    if (is_error || IS(line, name_length, "data")) {
        if (events->has_data)
            buffer_putc(&events->data, '\n');
        else
            buffer_cut(&events->data, 0);
        buffer_add(&events->data, value, value_length);
        events->has_data = true;
        events->is_error |= is_error;
    } else if (IS(line, name_length, "event")) {
        events->is_error |= IS(value, value_length, "error");
    } else if (name_length && !IS(line, name_length, "id") &&
               !IS(line, name_length, "retry")) {
        events->has_other_text = true;
    }
}

/* Joins the piece to what came before it of its line. */
static enum event_kind take_line(struct event_stream *events, const char *line,
                                 size_t length)
{
    if (events->line.length) {
        buffer_add(&events->line, line, length);
        line = events->line.data;
        length = events->line.length;
    }
    if (!events->has_begun && length >= 3 && !memcmp(line, "\xef\xbb\xbf", 3)) {
        line += 3;
        length -= 3;
    }
    events->has_begun = true;
    if (length)
        take_field(events, line, length);
    if (events->line.length)
        buffer_cut(&events->line, 0);
    return length ? EVENT_NONE : dispatch(events);
}

static const char *line_end(const char *at, const char *end)
{
    const char *feed = memchr(at, '\n', (size_t)(end - at)),
               *back = memchr(at, '\r', (size_t)((feed ? feed : end) - at));
    return back ? back : feed ? feed : end;
}

enum event_kind events_next(struct event_stream *events, const char **at,
                            const char *end)
{
    enum event_kind kind = EVENT_NONE;
    while (kind == EVENT_NONE && *at < end) {
        const char *start = *at + (events->is_after_cr && **at == '\n'),
                   *stop = line_end(start, end);
        size_t length = (size_t)(stop - start);
        events->is_after_cr = stop < end && *stop == '\r';
        *at = stop + (stop < end);
        if ((events->has_data ? events->data.length : 0) + events->line.length +
                length >
            MOST_EVENT_BYTES) {
            events_release(events);
            return EVENT_TOO_LONG;
        }
        if (stop < end)
            kind = take_line(events, start, length);
        else
            buffer_add(&events->line, start, length);
    }
    return kind;
}

enum event_kind events_rest(struct event_stream *events)
{
    enum event_kind kind = take_line(events, "", 0);
    return kind == EVENT_NONE ? dispatch(events) : kind;
}

void events_release(struct event_stream *events)
{
    buffer_release(&events->data);
    buffer_release(&events->line);
    *events = (struct event_stream){0};
}
