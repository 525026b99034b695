/* SPDX-License-Identifier: Apache-2.0 */
/* A growing run of bytes on the heap, always followed by a NUL. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

/* Ready to use when zeroed. */
struct buffer {
    char *data;
    size_t length, capacity;
};

/* Make room for `extra` bytes and return where they go. Follow with buffer_cut(). */
char *buffer_reserve(struct buffer *buffer, size_t extra);
/* Set the length, within what has been written or reserved. */
void buffer_cut(struct buffer *buffer, size_t length);
/* Remove the first `count` bytes, which it must have. */
void buffer_drop_front(struct buffer *buffer, size_t count);
void buffer_add(struct buffer *buffer, const void *data, size_t length);
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_putc(struct buffer *buffer, char c);
void buffer_put_utf8(struct buffer *buffer, uint32_t code);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
/* Add `separator` unless the buffer is empty. */
void buffer_separate(struct buffer *buffer, const char *separator);
/* The contents; "" when nothing was added. */
char *buffer_text(struct buffer *buffer) __attribute__((returns_nonnull));
/* How many newlines it holds. */
unsigned buffer_lines(const struct buffer *buffer);
/* Move the text into an arena and release the buffer. */
char *buffer_finish(struct buffer *buffer, struct arena *arena);
/* Write what a descriptor will take without waiting, and drop that from the front.
 * Returns -1 if it is broken. */
int buffer_flush(struct buffer *buffer, int fd);
void buffer_release(struct buffer *buffer);
