/* SPDX-License-Identifier: Apache-2.0 */
/* The error convention: -1 or NULL, and a message in a caller-owned buffer. */
#pragma once

#define PRINTF_LIKE(format_at, first_at)                                               \
    __attribute__((format(printf, format_at, first_at)))

struct error {
    char text[1024];
};

void error_format(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_prepend(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* These yield -1, so that failing takes one line. */
#define error_set(err, ...) (error_format(err, __VA_ARGS__), error_failed())
/* Put "context: " before the cause already there. */
#define error_wrap(err, ...) (error_prepend(err, __VA_ARGS__), error_failed())

static inline int error_failed(void)
{
    return -1;
}
