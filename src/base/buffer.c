/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    size_t needed = buffer->length + extra + 1;
    if (!buffer->data || needed > buffer->capacity) {
        size_t doubled = buffer->capacity * 2 + 64;
        buffer->capacity = needed > doubled ? needed : doubled;
        buffer->data = memory_required(realloc(buffer->data, buffer->capacity));
        buffer->data[buffer->length] = '\0';
    }
    return buffer->data + buffer->length;
}

void buffer_cut(struct buffer *buffer, size_t length)
{
    buffer_text(buffer)[length] = '\0';
    buffer->length = length;
}

void buffer_drop_front(struct buffer *buffer, size_t count)
{
    if (!count)
        return;
    memmove(buffer->data, buffer->data + count, buffer->length - count);
    buffer_cut(buffer, buffer->length - count);
}

void buffer_add(struct buffer *buffer, const void *data, size_t length)
{
    if (length == 0)
        return;
    memcpy(buffer_reserve(buffer, length), data, length);
    buffer_cut(buffer, buffer->length + length);
}

void buffer_puts(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_putc(struct buffer *buffer, char c)
{
    buffer_add(buffer, &c, 1);
}

void buffer_put_utf8(struct buffer *buffer, uint32_t code)
{
    static const unsigned char lead[] = {0, 0xc0, 0xe0, 0xf0};
    int tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buffer_putc(buffer, (char)(lead[tail] | code >> (6 * tail)));
    while (tail--)
        buffer_putc(buffer, (char)(0x80 | (code >> (6 * tail) & 0x3f)));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    buffer_puts(buffer, memory_required(length < 0 ? NULL : text));
    free(text);
}

void buffer_separate(struct buffer *buffer, const char *separator)
{
    if (buffer->length)
        buffer_puts(buffer, separator);
}

char *buffer_text(struct buffer *buffer)
{
    return buffer->data ? buffer->data : buffer_reserve(buffer, 0);
}

unsigned buffer_lines(const struct buffer *buffer)
{
    unsigned lines = 0;
    for (size_t i = 0; i < buffer->length; i++)
        lines += buffer->data[i] == '\n';
    return lines;
}

char *buffer_finish(struct buffer *buffer, struct arena *arena)
{
    char *text = arena_strndup(arena, buffer_text(buffer), buffer->length);
    buffer_release(buffer);
    return text;
}

int buffer_flush(struct buffer *buffer, int fd)
{
    ssize_t written = buffer->length ? write(fd, buffer->data, buffer->length) : 0;
    if (written <= 0)
        return written == 0 || errno == EAGAIN || errno == EINTR ? 0 : -1;
    buffer_drop_front(buffer, (size_t)written);
    return 0;
}

void buffer_release(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
