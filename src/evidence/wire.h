/* SPDX-License-Identifier: Apache-2.0 */
/* Messages between controller and agent, over a launcher's standard streams. */
#pragma once

/* A stream may carry banners, be shared by many agents (srun broadcasts its input,
 * in buffers of 1 KiB), and break. So bytes travel in short lines that say whose they
 * are and where they belong, and are kept until the other end has them:
 *
 *     @sd ADDRESS SESSION OFFSET RECEIVED BASE64 CRC32
 *
 * Those bytes are messages: a line of JSON, then as many bytes as its "bytes" says. */
#include <stdint.h>

#include "base/json.h"

enum {
    WIRE_VERSION = 1,
    WIRE_LINE_LIMIT = 1000,
    WIRE_PAYLOAD = 480,
    WIRE_ADDRESS_LIMIT = 255
};

struct frame {
    char address[WIRE_ADDRESS_LIMIT + 1];
    uint64_t session, offset, received;
    size_t length;
    unsigned char payload[WIRE_LINE_LIMIT];
};

/* Cuts what is read into lines, dropping any that is too long to be ours. */
struct line_reader {
    char line[WIRE_LINE_LIMIT + 1];
    size_t length;
    bool overflowed;
};
/* Take bytes up to the end of a line. Returns it, or NULL once they are used up. */
const char *line_reader_next(struct line_reader *reader, const char **data,
                             size_t *length);

/* Returns whether the line holds a whole frame. */
bool frame_parse(const char *line, struct frame *frame);

/* One end of a conversation. Ready to use when zeroed and given an address. */
struct link {
    const char *address;
    uint64_t session;       /* the agent's; a new one means a new agent */
    struct buffer outgoing; /* from `spool_start` on, in the stream */
    uint64_t spool_start, acknowledged, transmitted;
    struct buffer incoming;
    size_t consumed;
    size_t searched; /* bytes after those that hold no end of a line */
    uint64_t received, told;
};

/* Queue a message, which is consumed. `body` may be NULL. */
void link_send(struct link *link, json_t *message, const void *body, size_t length);
/* Append the frames that are due; with `beat`, at least one. */
void link_write_frames(struct link *link, struct buffer *out, bool beat);
void link_accept(struct link *link, const struct frame *frame);
/* The next whole message, or NULL. Its body holds until the next frame is accepted. */
json_t *link_receive(struct link *link, const char **body, size_t *length);
/* Send again whatever the other end has not acknowledged. */
void link_rewind(struct link *link);
/* How many bytes that is. */
uint64_t link_backlog(const struct link *link);
bool link_is_waiting(const struct link *link);
/* Forget the conversation, keeping the address. */
void link_reset(struct link *link);
