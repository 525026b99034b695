/* SPDX-License-Identifier: Apache-2.0
 * Any number of POSTs to one URL at once, in one thread, each on a connection of its
 * own. None is ever sent twice. Times are those of clock_steady_us(). */
#pragma once

#include <stdint.h>

#include "base/arena.h"

struct http_streams;
struct http_stream;

enum http_ending {
    STREAM_WHOLE,
    STREAM_SHORT,       /* closed before the end of the answer's body */
    STREAM_BROKEN,      /* lost, once the request was under way */
    STREAM_UNREACHABLE, /* nothing was sent */
    STREAM_NOT_HTTP,
    STREAM_LOCAL, /* this machine lacked files, ports or memory */
};

struct http_piece {
    const char *data;
    size_t length;
    int status;
    int64_t read_us;
    int64_t blind_us; /* the longest that it can have waited unread */
    int64_t held_us;  /* how long our own work can have held up the request */
};

/* The handlers get a stream's `context`. Only `ended` may start or cancel streams. */
struct http_service {
    const char *url, *ca_file;
    void (*header)(void *context, const struct http_piece *line);
    void (*body)(void *context, const struct http_piece *piece);
    /* The stream is gone by then. */
    void (*ended)(void *context, enum http_ending ending, const char *complaint);
};

/* It raises the limit on open files, and makes the process ignore SIGPIPE. */
struct http_streams *http_streams_open(const struct http_service *service,
                                       struct error *err);
/* Cancel every stream first. */
void http_streams_close(struct http_streams *streams);

/* The body must outlive the stream. No handler is called before the next step. */
struct http_stream *http_stream_start(struct http_streams *streams,
                                      const char *const *headers, const char *body,
                                      size_t length, void *context);
void http_stream_cancel(struct http_stream *stream);

/* A descriptor of the caller's to wait for as well, or -1 for none. */
int http_streams_watch(struct http_streams *streams, int fd, struct error *err);
/* Until there is work, at most until then. Returns whether that descriptor is readable.
 */
bool http_streams_wait(struct http_streams *streams, int64_t until_us);
/* Does a little of the work. Call it until it returns false, and only then wait. */
bool http_streams_step(struct http_streams *streams);

/* After the last step: each stream that had data by this time has had its turn. */
int64_t http_streams_swept_us(const struct http_streams *streams);

/* The pause that a Retry-After header asks for; -1 if the line is none. */
int64_t http_retry_after_us(const struct http_piece *line);
