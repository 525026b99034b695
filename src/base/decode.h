/* SPDX-License-Identifier: Apache-2.0 */
/* Turns a file as it was saved into plain UTF-8 with \n line ends. */
#pragma once

#include "base/buffer.h"

/* The most that one input may hold, also after decompression. */
#define INPUT_LIMIT_BYTES ((size_t)1 << 30)

/* Undo gzip, UTF-16, a byte order mark, Windows-1252 and CR line ends, in place.
 * A NUL becomes U+FFFD, so the result is one C string. Lines keep their numbers. */
int decode_text(struct buffer *bytes, size_t limit, struct error *err);
