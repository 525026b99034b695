/* SPDX-License-Identifier: Apache-2.0
 * What the answer to one attempt says, as it comes. */
#pragma once

#include "probes/http/streams.h"
#include "probes/inference/events.h"
#include "probes/inference/tenants.h"

enum ending {
    ENDED_NOT,
    ENDED_FINISH,
    ENDED_STATUS,
    ENDED_ERROR,
    ENDED_CUT,
    ENDED_GARBLED,
    ENDED_BROKEN,
    ENDED_UNREACHABLE,
    ENDED_TIMEOUT,
    ENDED_STOPPED,
    ENDED_LOCAL,
};

/* A marker may be spread over the tokens of any of these. */
enum strand {
    STRAND_CONTENT,
    STRAND_REASONING,
    STRAND_REASONING_CONTENT,
    STRAND_ARGUMENTS,
    STRAND_REFUSAL,
    STRAND_BYTES,
    STRANDS,
};

struct reply {
    const struct tenants *tenants;
    size_t tenant;
    bool keeps_content;

    enum ending ended; /* once it is known; what follows is only searched for markers */
    int status, chunks;
    int64_t prompt_tokens, output_tokens; /* -1 without a usage report */
    struct buffer finish, content;
    struct buffer complaint; /* the server's words, unmasked, or ours */
    const struct tenant *leaked;
    struct buffer around_leak;

    struct event_stream events;
    bool has_events;
    struct buffer opening, token;
    struct marker_watch watches[STRANDS];
};

void reply_begin(struct reply *reply, const struct tenants *tenants, size_t tenant,
                 bool keeps_content);
void reply_take_header(struct reply *reply, const struct http_piece *line);
void reply_take_body(struct reply *reply, const struct http_piece *piece);
/* Each settles `ended`, unless the answer has: by the transfer, or by the client. */
void reply_end(struct reply *reply, enum http_ending ending, const char *complaint);
void reply_give_up(struct reply *reply, enum ending ending, const char *complaint);
void reply_release(struct reply *reply);
