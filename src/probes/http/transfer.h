/* SPDX-License-Identifier: Apache-2.0
 * One stream's handle of libcurl, for streams.c. */
#pragma once

#include "probes/http/library.h"
#include "probes/http/streams.h"

/* One wait for the sockets, and the work that follows from it. */
struct http_round {
    uint64_t number;
    int64_t swept_us; /* by then, a socket that the last round lacked had no data */
    /* Work is timed on a clock that stands still in the waits. */
    int64_t waited_us, last_began_us;
};

struct http_stream {
    struct http_streams *streams;
    const struct http_service *service;
    const struct http_round *round;
    void *handle, *context;
    struct curl_slist *headers;
    const char *body;
    size_t length, sent, header_bytes;
    int status;
    int lack;       /* the errno, if no socket could be made */
    bool was_stale; /* libcurl wanted to send it again */
    uint64_t busy_round;
    int64_t empty_us;           /* when its socket was last known to have no data */
    bool is_out;                /* the request has begun to leave */
    int64_t held_us, worked_us; /* the second is when `held_us` last grew */
    char complaint[LIBCURL_ERROR_SIZE];
};

bool transfer_is_secure(const struct http_service *service);
/* Makes the handle of a stream that has its service and its body. */
void transfer_prepare(struct http_stream *stream, const char *const *headers);
/* Whether it had work in this round or the last, so that data may be left from then. */
bool transfer_is_busy(const struct http_stream *stream);
/* On the clock of work. */
int64_t round_work_us(const struct http_round *round);
/* Its socket has an event, or is to be watched for another. */
void transfer_mark_busy(struct http_stream *stream);
/* libcurl has just worked on it. */
void transfer_mark_served(struct http_stream *stream);
/* Also puts the cause in `complaint`. */
enum http_ending transfer_ending(struct http_stream *stream, unsigned code);
