/* SPDX-License-Identifier: Apache-2.0
 * One stream's handle of libcurl, for streams.c. */
#pragma once

#include "probes/http/library.h"
#include "probes/http/streams.h"

/* One wait for the sockets, and the work that follows from it. */
struct http_round {
    uint64_t number;
    int64_t swept_us; /* by then, a socket that the last round lacked had no data */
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
    int64_t empty_us; /* when its socket was last known to have no data */
    char complaint[LIBCURL_ERROR_SIZE];
};

bool transfer_is_secure(const struct http_service *service);
/* Makes the handle of a stream that has its service and its body. */
void transfer_prepare(struct http_stream *stream, const char *const *headers);
/* Whether it had work in this round or the last, so that data may be left from then. */
bool transfer_is_busy(const struct http_stream *stream);
/* Also puts the cause in `complaint`. */
enum http_ending transfer_ending(struct http_stream *stream, unsigned code);
