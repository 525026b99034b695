/* SPDX-License-Identifier: Apache-2.0 */
/* Makes the pieces of a streamed task from what its members print. */
#pragma once

#include "evidence/task.h"

/* What a stream has said of one member. */
struct streamed_member {
    bool has_start, has_end;
    bool has_flooded;
    bool is_held; /* the start of a key waits for its end, so as to be masked with it */
};

struct streaming {
    const struct task *task;
    struct execution *executions;
    struct executor *executor;
    void *context;
    int (*put)(void *context, struct buffer *piece, struct error *err);

    struct streamed_member *members;
    int64_t epoch_us; /* the time of day, less the executor's steady clock */
    int64_t due_us;
    bool has_begun, has_flood;
    bool is_failed; /* a piece could not be stored, so none may follow it */
};

/* With the fields up to `put` set. */
void streaming_open(struct streaming *streaming, struct arena *arena);
/* Keeps the members' buffers within bounds. Returns whether a piece is due. */
bool streaming_watch(struct streaming *streaming);

enum stream_standing { STREAM_GOES_ON, STREAM_IS_OVER, STREAM_IS_INTERRUPTED };
/* Takes the members' whole lines, masks them and hands them to `put`. */
int streaming_take(struct streaming *streaming, enum stream_standing standing,
                   struct error *err);
