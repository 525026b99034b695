/* SPDX-License-Identifier: Apache-2.0 */
/* Reads a loose stream a part at a time, since it may be larger than memory. */
#pragma once

#include "tools/reading.h"

/* Whether a file begins as we write a stream. Any other form of one is read whole. */
bool loose_is_stream(const char *path);
/* As tools_read(). */
int loose_stream_read(struct pool *pool, const char *path, const struct source *source,
                      const struct sink *sink, struct error *err);
