/* SPDX-License-Identifier: Apache-2.0 */
#include "base/decode.h"

#include <stdint.h>
#include <string.h>
#include <zlib.h>

#include "base/text.h"

enum { REPLACEMENT = 0xfffd, INFLATE_STEP = 256 * 1024 };

static void replace(struct buffer *bytes, struct buffer *with)
{
    buffer_release(bytes);
    *bytes = *with;
}

static int inflate_all(z_stream *stream, struct buffer *out, size_t limit,
                       struct error *err)
{
    for (;;) {
        stream->next_out = (Bytef *)buffer_reserve(out, INFLATE_STEP);
        stream->avail_out = INFLATE_STEP;
        int status = inflate(stream, Z_NO_FLUSH);
        buffer_cut(out, out->length + INFLATE_STEP - stream->avail_out);
        if (out->length > limit)
            return error_set(err, "unpacks to more than the limit of %zu MiB",
                             limit >> 20);
        if (status == Z_STREAM_END && stream->avail_in == 0)
            return 0;
        if (status == Z_STREAM_END)
            inflateReset(stream); /* several gzip files, joined */
        else if (status == Z_BUF_ERROR)
            return error_set(err, "the gzip data is cut short");
        else if (status != Z_OK)
            return error_set(err, "the gzip data is damaged");
    }
}

static int gunzip(struct buffer *bytes, size_t limit, struct error *err)
{
    z_stream stream = {.next_in = (Bytef *)bytes->data,
                       .avail_in = (uInt)bytes->length};
    if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK)
        return error_set(err, "cannot start zlib");
    struct buffer out = {0};
    int result = inflate_all(&stream, &out, limit, err);
    inflateEnd(&stream);
    replace(bytes, &out);
    return result;
}

/* The offset of the high byte in each UTF-16 unit, or -1 for another encoding. */
static int utf16_high_byte(const struct buffer *bytes)
{
    const unsigned char *at = (const unsigned char *)bytes->data;
    if (bytes->length < 4)
        return -1;
    if ((at[0] == 0xff && at[1] == 0xfe) || (at[0] && !at[1] && at[2] && !at[3]))
        return 1;
    if ((at[0] == 0xfe && at[1] == 0xff) || (!at[0] && at[1] && !at[2] && at[3]))
        return 0;
    return -1;
}

/* Not iconv: its converters are files that a minimal image may lack. */
static void from_utf16(struct buffer *bytes, int high)
{
    const unsigned char *at = (const unsigned char *)bytes->data;
    struct buffer out = {0};
    for (size_t i = 0; i + 1 < bytes->length; i += 2) {
        uint32_t code = (uint32_t)at[i + high] << 8 | at[i + 1 - high];
        if (code >> 10 == 0x36 && i + 3 < bytes->length &&
            at[i + 2 + high] >> 2 == 0x37) {
            uint32_t low = (at[i + 2 + high] & 3U) << 8 | at[i + 3 - high];
            code = 0x10000 + ((code & 0x3ff) << 10 | low);
            i += 2;
        }
        buffer_put_utf8(&out, code >> 11 == 0x1b ? REPLACEMENT : code);
    }
    replace(bytes, &out);
}

static uint32_t from_windows_1252(unsigned char byte)
{
    static const uint16_t quotes_and_dashes[] = {0x2018, 0x2019, 0x201c, 0x201d,
                                                 0x2022, 0x2013, 0x2014};
    if (byte >= 0x91 && byte <= 0x97)
        return quotes_and_dashes[byte - 0x91];
    return byte == 0x80 ? 0x20ac : byte >= 0xa0 ? byte : REPLACEMENT;
}

static void repair_bytes(struct buffer *bytes)
{
    struct buffer out = {0};
    size_t copied = 0;
    for (size_t at = 0; at < bytes->length;) {
        unsigned char byte = (unsigned char)bytes->data[at];
        size_t length =
            byte < 0x80 ? byte != 0 : utf8_length(bytes->data + at, bytes->length - at);
        if (length == 0) {
            buffer_add(&out, bytes->data + copied, at - copied);
            buffer_put_utf8(&out, from_windows_1252(byte));
            copied = ++at;
        }
        at += length;
    }
    if (copied) {
        buffer_add(&out, bytes->data + copied, bytes->length - copied);
        replace(bytes, &out);
    }
}

/* Drop carriage returns, and byte order marks at line starts (joined files). */
static void tidy_lines(struct buffer *bytes)
{
    char *text = buffer_text(bytes), *out = text;
    if (!strchr(text, '\r') && !strstr(text, "\xef\xbb\xbf"))
        return;
    bool has_newline = strchr(text, '\n');
    for (const char *at = text; *at; at++) {
        if (*at == '\xef' && (out == text || out[-1] == '\n') &&
            text_starts(at, "\xef\xbb\xbf"))
            at += 2;
        else if (*at != '\r')
            *out++ = *at;
        else if (!has_newline)
            *out++ = '\n';
        else if (at[1] && at[1] != '\n' && at[1] != '\r')
            *out++ = '\r'; /* a progress line rewrote itself */
    }
    buffer_cut(bytes, (size_t)(out - text));
}

int decode_text(struct buffer *bytes, size_t limit, struct error *err)
{
    if (text_starts(buffer_text(bytes), "\x1f\x8b") && gunzip(bytes, limit, err) < 0)
        return -1;
    int high = utf16_high_byte(bytes);
    if (high >= 0)
        from_utf16(bytes, high);
    repair_bytes(bytes);
    tidy_lines(bytes);
    return 0;
}
