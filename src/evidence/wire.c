/* SPDX-License-Identifier: Apache-2.0 */
#include "evidence/wire.h"

#include <inttypes.h>
#include <nettle/base64.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/text.h"

#define FRAME_MARK "@sd "
/* Little enough in flight that one node's flood delays no other's heartbeat. */
enum { WINDOW_BYTES = 128 * 1024, FIELD_COUNT = 7 };

const char *line_reader_next(struct line_reader *reader, const char **data,
                             size_t *length)
{
    while (*length) {
        const char *end = memchr(*data, '\n', *length);
        size_t taken = end ? (size_t)(end - *data) : *length;
        reader->overflowed |= reader->length + taken > WIRE_LINE_LIMIT;
        if (!reader->overflowed) {
            memcpy(reader->line + reader->length, *data, taken);
            reader->length += taken;
        }
        *data += taken + (end != NULL);
        *length -= taken + (end != NULL);
        if (!end)
            break;
        bool whole = !reader->overflowed;
        reader->line[reader->length] = '\0';
        reader->length = reader->overflowed = 0;
        if (whole)
            return reader->line;
    }
    return NULL;
}

static unsigned long checksum(const char *text, size_t length)
{
    return crc32(0, (const Bytef *)text, (uInt)length);
}

bool frame_parse(const char *line, struct frame *frame)
{
    char copy[WIRE_LINE_LIMIT + 1], *fields[FIELD_COUNT];
    const char *start = strstr(line, FRAME_MARK); /* a banner may lack its newline */
    const char *last = start ? strrchr(start, ' ') : NULL;
    if (!last || strlen(start) > WIRE_LINE_LIMIT ||
        strtoul(last, NULL, 16) != checksum(start, (size_t)(last - start)))
        return false;
    memcpy(copy, start, strlen(start) + 1);
    if (text_words(copy, fields, FIELD_COUNT) != FIELD_COUNT ||
        strlen(fields[1]) > WIRE_ADDRESS_LIMIT)
        return false;
    memcpy(frame->address, fields[1], strlen(fields[1]) + 1);
    frame->session = strtoull(fields[2], NULL, 16);
    frame->offset = strtoull(fields[3], NULL, 16);
    frame->received = strtoull(fields[4], NULL, 16);
    frame->length = 0;
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    return strcmp(fields[5], "-") == 0 ||
           (base64_decode_update(&decoder, &frame->length, frame->payload,
                                 strlen(fields[5]), fields[5]) &&
            base64_decode_final(&decoder));
}

void link_send(struct link *link, json_t *message, const void *body, size_t length)
{
    if (length)
        json_put_number(message, "bytes", (double)length);
    json_add_line(&link->outgoing, message);
    buffer_putc(&link->outgoing, '\n');
    buffer_add(&link->outgoing, body, length);
    json_decref(message);
}

static uint64_t spool_end(const struct link *link)
{
    return link->spool_start + link->outgoing.length;
}

static void write_frame(struct link *link, struct buffer *out, size_t length)
{
    char encoded[BASE64_ENCODE_RAW_LENGTH(WIRE_PAYLOAD) + 1] = "-";
    size_t start = out->length;
    if (length)
        base64_encode_raw(encoded, length,
                          (const uint8_t *)link->outgoing.data +
                              (link->transmitted - link->spool_start));
    buffer_printf(out, FRAME_MARK "%s %" PRIx64 " %" PRIx64 " %" PRIx64 " %s",
                  link->address, link->session, link->transmitted, link->received,
                  encoded);
    buffer_printf(out, " %08lx\n", checksum(out->data + start, out->length - start));
    link->transmitted += length;
    link->told = link->received;
}

void link_write_frames(struct link *link, struct buffer *out, bool beat)
{
    size_t before = out->length;
    while (link->transmitted < spool_end(link) &&
           link->transmitted - link->acknowledged < WINDOW_BYTES) {
        uint64_t left = spool_end(link) - link->transmitted;
        write_frame(link, out, left < WIRE_PAYLOAD ? (size_t)left : WIRE_PAYLOAD);
    }
    if (out->length == before && (beat || link->told != link->received))
        write_frame(link, out, 0);
}

static void drop_front(struct buffer *buffer, size_t count)
{
    buffer_drop_front(buffer, count);
    if (buffer->length == 0)
        buffer_release(buffer);
}

void link_accept(struct link *link, const struct frame *frame)
{
    if (frame->received > link->acknowledged && frame->received <= spool_end(link)) {
        link->acknowledged = frame->received;
        link->transmitted =
            link->transmitted < frame->received ? frame->received : link->transmitted;
        size_t settled = (size_t)(link->acknowledged - link->spool_start);
        if (settled * 2 >= link->outgoing.length) {
            drop_front(&link->outgoing, settled);
            link->spool_start = link->acknowledged;
        }
    }
    if (link->consumed) {
        drop_front(&link->incoming, link->consumed);
        link->consumed = 0;
    }
    /* Bytes that we have are skipped; bytes after a gap will be sent again. */
    if (frame->offset <= link->received &&
        link->received - frame->offset < frame->length) {
        size_t skip = (size_t)(link->received - frame->offset);
        buffer_add(&link->incoming, frame->payload + skip, frame->length - skip);
        link->received += frame->length - skip;
    } else if (frame->length) {
        link->told = UINT64_MAX; /* say again how far we are */
    }
}

json_t *link_receive(struct link *link, const char **body, size_t *length)
{
    while (link->consumed < link->incoming.length) {
        const char *start = link->incoming.data + link->consumed;
        size_t left = link->incoming.length - link->consumed;
        const char *end = memchr(start + link->searched, '\n', left - link->searched);
        link->searched = end ? 0 : left;
        if (!end)
            break;
        size_t head = (size_t)(end - start) + 1;
        json_t *message = json_loadb(start, head, 0, NULL);
        int64_t bytes = json_get_integer(message, "bytes", 0);
        *body = end + 1;
        *length = bytes > 0 ? (size_t)bytes : 0;
        if (*length > left - head) {
            json_decref(message);
            break;
        }
        link->consumed += head + *length;
        if (message)
            return message;
    }
    return NULL;
}

void link_rewind(struct link *link)
{
    link->transmitted = link->acknowledged;
}

uint64_t link_backlog(const struct link *link)
{
    return spool_end(link) - link->acknowledged;
}

bool link_is_waiting(const struct link *link)
{
    return link->acknowledged < spool_end(link);
}

void link_reset(struct link *link)
{
    buffer_release(&link->outgoing);
    buffer_release(&link->incoming);
    *link = (struct link){.address = link->address};
}
