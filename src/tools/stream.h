/* SPDX-License-Identifier: Apache-2.0 */
/* The pieces of a streamed task's output, and the readers that gather them. */
#pragma once

#include "tools/reading.h"

#define STREAM_MARK "{\"shakedown\": \"stream\""
enum { STREAM_VERSION = 1 };

/* The `gather` of a tool whose input is TOOL_STREAM. One state gets every piece of a
 * folder, in the journal's order and across attempts; or those of one loose file. */
struct gatherer {
    void *(*open)(void);
    /* The text is whole lines, and lasts for the call. A copy of the source lasts until
     * `close`; its `sequence` is that of the attempt. A piece that is damaged is left
     * out. Fails only for input that its author must correct. */
    int (*take)(void *state, const struct source *source, const char *text,
                size_t length, struct error *err);
    /* Emits the runs of all that it has taken. More pieces may follow, and then it is
     * called again, so it must leave the state fit for that. `reading->source` is the
     * last piece's; point it at a kept one for a run of an earlier attempt. */
    int (*emit)(void *state, struct reading *reading, struct error *err);
    void (*close)(void *state);
};

/* The `recognise` of such a tool. */
bool stream_recognise(const char *text);

enum piece_kind {
    PIECE_OUTPUT, /* a member's line */
    PIECE_HEAD,   /* this and the next four are the controller's, in JSON */
    PIECE_BEGIN,
    PIECE_START,
    PIECE_END,
    PIECE_OVER,
    PIECE_GARBLED, /* no line of a stream, or a member's lines that were cut short */
};

struct piece_line {
    enum piece_kind kind;
    const char *text; /* in the piece, so a newline follows it and no NUL */
    size_t length;
    unsigned number; /* in the file */
    size_t member;   /* of PIECE_OUTPUT, PIECE_START and PIECE_END; not checked */
    int64_t at_us;   /* of the controller's line; for any other, of the piece's head */
};

struct piece_reader {
    const char *next, *end;
    unsigned number;
    size_t member, owed;
    int64_t at_us;
};

struct piece_reader piece_open(const char *text, size_t length, unsigned lines_before);
/* Returns false at the end. It copies and allocates nothing. */
bool piece_next(struct piece_reader *reader, struct piece_line *line);
/* The line as JSON, to be released; NULL if it is none. */
json_t *piece_json(const struct piece_line *line);
/* The length of the first piece in a text of several. */
size_t piece_length(const char *text, size_t length);
