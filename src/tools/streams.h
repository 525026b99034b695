/* SPDX-License-Identifier: Apache-2.0 */
/* A log as the output of each host or process that wrote to it. */
#pragma once

#include "tools/reading.h"

struct stream {
    const char *host; /* NULL unless a prefix or a heading names it */
    bool is_file;     /* only a file's name suggests the host */
    VEC(struct log_line) lines;
};

/* The `read` of a tool that has a `read_stream`, which it calls for each stream. Output
 * under a heading of several hosts is read once for each of them. */
int streams_read(struct reading *reading, struct error *err);

/* An incomplete run for a line of this tool's that belongs to none; nothing for NULL.
 */
int stream_report_stray(struct reading *reading, const struct stream *stream,
                        const struct log_line *line, struct error *err);

/* A run, not yet opened, with the stream's host and the tool's label. */
struct run *stream_new_run(struct reading *reading, const struct stream *stream,
                           unsigned line);
