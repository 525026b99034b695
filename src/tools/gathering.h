/* SPDX-License-Identifier: Apache-2.0 */
/* Feeds the pieces of a stream to the tool that gathers them. */
#pragma once

#include "tools/tool.h"

/* Ready to use when zeroed, but for `tool`. */
struct gathering {
    const struct tool *tool;
    void *state;
    struct source last;
};

/* The source's strings and labels must last until it is closed. */
int gathering_take(struct gathering *gathering, const struct source *source,
                   const char *text, size_t length, struct error *err);
/* Returns the number of runs. More may be taken afterwards. */
int gathering_emit(struct gathering *gathering, struct pool *pool,
                   const struct sink *sink, struct error *err);
void gathering_close(struct gathering *gathering);

/* Takes each piece of a text, and moves `source` past them. Without `is_whole`, the
 * last is left, as more of it may follow. The first piece names the tool, if none is
 * set. Returns the bytes taken, or -1. */
int64_t gathering_take_all(struct gathering *gathering, struct source *source,
                           const char *text, size_t length, bool is_whole,
                           struct error *err);
