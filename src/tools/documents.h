/* SPDX-License-Identifier: Apache-2.0 */
/* The JSON documents among the lines of a stream. */
#pragma once

#include "base/json.h"
#include "tools/streams.h"

/* Parse the one that starts the line at `*index`, and move that past it. NULL if it
 * breaks off; the line at which it does is left, since it may start the next. Also NULL
 * if another follows on its last line, and would be lost. */
json_t *document_parse(const struct stream *stream, size_t *index, size_t flags);

struct document {
    const struct stream *stream;
    const json_t *json; /* NULL if it is cut short or garbled */
    unsigned line;
    const char *before;  /* the line above it, which may be its command; never NULL */
    struct arena *arena; /* released with it */
};

struct document_format {
    bool (*recognise)(const char *text); /* of one document, whole or not */
    int (*read)(struct reading *reading, const struct document *document,
                struct error *err);
    bool may_be_list;
    size_t flags; /* jansson's */
};

/* Read each document that starts a line, or follows another, and is recognised. */
int documents_read(struct reading *reading, const struct stream *stream,
                   const struct document_format *format, struct error *err);
/* Its run, not yet opened, and incomplete if it has no JSON. */
struct run *document_new_run(struct reading *reading, const struct document *document);
/* The same, opened and closed: all that there is to say of one without JSON. */
int document_report_break(struct reading *reading, const struct document *document,
                          struct error *err);
/* Whether the text has that name, in its quotes, as a key. */
bool document_has_key(const char *text, const char *quoted);
