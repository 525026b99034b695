/* SPDX-License-Identifier: Apache-2.0
 * Server-sent events, from bytes that may be split anywhere. */
#pragma once

#include "base/buffer.h"

enum event_kind {
    EVENT_NONE, /* the bytes are used up */
    EVENT_DATA,
    EVENT_ERROR,
    EVENT_TOO_LONG, /* it is dropped */
};

/* Ready to use when zeroed. */
struct event_stream {
    struct buffer data; /* of the event that was returned last */
    struct buffer line;
    bool has_data, is_error, is_after_cr, has_begun;
    bool has_other_text; /* a line that no stream of events would have */
};

/* Takes bytes from *at on, up to the end of the next event. */
enum event_kind events_next(struct event_stream *events, const char **at,
                            const char *end);
/* After the last byte: an event that lacks only the blank line, or the end of its own.
 */
enum event_kind events_rest(struct event_stream *events);
void events_release(struct event_stream *events);
