/* SPDX-License-Identifier: Apache-2.0
 * libcurl's multi socket interface, over epoll and a timerfd. */
#include "probes/http/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "probes/http/transfer.h"

enum {
    /* A long wait cannot be told from a process that was not run, so data that end a
     * wait may be as old as the wait. Short waits keep that bound small. */
    LOOK_US = 500,
    PRIMING_US = 3000000,
    RESERVED_FILES = 65536,
};

struct socket {
    struct http_stream *stream; /* NULL for one of libcurl's own */
    bool is_watched;
    uint64_t dropped_round; /* an event of that round is not its successor's */
};

struct http_streams {
    struct arena arena;
    struct http_service service;
    void *multi;
    int epoll, timer, watched;
    int64_t armed_us, curl_due_us;
    VEC(struct socket) sockets; /* by descriptor */
    /* Has room for them all, so that a socket that it lacks has no data. */
    VEC(struct epoll_event) events;
    int ready, served;
    size_t open;
    struct http_round round;
    int64_t swept_us, began_us; /* of this round, for the next */
};

static struct http_stream *stream_of(void *handle)
{
    struct http_stream *stream = NULL;
    libcurl.easy_getinfo(handle, LIBCURLINFO_PRIVATE, &stream);
    return stream;
}

static struct socket *socket_at(struct http_streams *streams, int fd)
{
    while (streams->sockets.count <= (size_t)fd) {
        VEC_PUSH(&streams->arena, &streams->sockets, (struct socket){0});
        VEC_PUSH(&streams->arena, &streams->events, (struct epoll_event){0});
    }
    return &streams->sockets.items[fd];
}

static int watch_socket(void *handle, int fd, int what, void *context, void *unused)
{
    struct http_streams *streams = context;
    struct socket *socket = socket_at(streams, fd);
    struct epoll_event event = {(what & LIBCURL_POLL_IN ? EPOLLIN : 0U) |
                                    (what & LIBCURL_POLL_OUT ? EPOLLOUT : 0U),
                                {.fd = fd}};
    (void)unused;
    if (what == LIBCURL_POLL_REMOVE) {
        epoll_ctl(streams->epoll, EPOLL_CTL_DEL, fd, NULL);
        *socket = (struct socket){.dropped_round = streams->round.number};
        return 0;
    }
    bool is_watched = (socket->is_watched &&
                       epoll_ctl(streams->epoll, EPOLL_CTL_MOD, fd, &event) == 0) ||
                      epoll_ctl(streams->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
    /* A stream that is never read would time out, as if the service had stalled. */
    if (!is_watched && (errno == ENOMEM || errno == ENOSPC))
        memory_required(NULL);
    socket->is_watched = is_watched;
    if ((socket->stream = stream_of(handle))) {
        transfer_mark_busy(socket->stream);
        transfer_mark_served(socket->stream);
    }
    return 0;
}

static int set_curl_timer(void *multi, long ms, void *context)
{
    struct http_streams *streams = context;
    (void)multi;
    streams->curl_due_us = ms < 0 ? INT64_MAX : clock_steady_us() + 1000 * ms;
    return 0;
}

struct http_stream *http_stream_start(struct http_streams *streams,
                                      const char *const *headers, const char *body,
                                      size_t length, void *context)
{
    struct http_stream *stream = memory_required(malloc(sizeof *stream));
    *stream = (struct http_stream){.streams = streams,
                                   .service = &streams->service,
                                   .round = &streams->round,
                                   .context = context,
                                   .body = body,
                                   .length = length,
                                   .busy_round = streams->round.number,
                                   .empty_us = clock_steady_us(),
                                   .worked_us = round_work_us(&streams->round)};
    transfer_prepare(stream, headers);
    if (libcurl.multi_add_handle(streams->multi, stream->handle) != LIBCURLM_OK)
        memory_required(NULL);
    streams->curl_due_us = 0;
    streams->open++;
    return stream;
}

void http_stream_cancel(struct http_stream *stream)
{
    libcurl.multi_remove_handle(stream->streams->multi, stream->handle);
    libcurl.easy_cleanup(stream->handle);
    libcurl.slist_free_all(stream->headers);
    stream->streams->open--;
    free(stream);
}

static void end_streams(struct http_streams *streams)
{
    const struct libcurl_message *message;
    for (int left; (message = libcurl.multi_info_read(streams->multi, &left));) {
        struct http_stream *stream = stream_of(message->easy_handle);
        if (message->msg != LIBCURLMSG_DONE || !stream)
            continue;
        enum http_ending ending = transfer_ending(stream, message->data.result);
        struct http_stream gone = *stream;
        http_stream_cancel(stream);
        if (gone.body)
            streams->service.ended(gone.context, ending, gone.complaint);
        else
            *(struct http_stream **)gone.context = NULL;
    }
}

static void act(struct http_streams *streams, int fd, int events)
{
    int running;
    libcurl.multi_socket_action(streams->multi, fd, events, &running);
}

/* libcurl names its next time only when that changes, so one that fired early stays. */
static bool run_timers(struct http_streams *streams)
{
    int64_t now_us = clock_steady_us();
    if (streams->curl_due_us > now_us)
        return false;
    streams->curl_due_us = now_us + 1000;
    act(streams, LIBCURL_SOCKET_TIMEOUT, 0);
    return true;
}

/* A socket that has data in every round would never be seen empty. */
static void look_for_more(struct http_stream *stream, int fd)
{
    int64_t now_us = clock_steady_us();
    int unread;
    if (ioctl(fd, FIONREAD, &unread) == 0 && unread == 0)
        stream->empty_us = now_us;
}

static void serve(struct http_streams *streams, const struct epoll_event *event)
{
    int fd = event->data.fd;
    const struct socket *socket = socket_at(streams, fd);
    if (!socket->is_watched || socket->dropped_round == streams->round.number)
        return;
    struct http_stream *stream = socket->stream;
    bool was_busy = stream && transfer_is_busy(stream);
    if (stream)
        transfer_mark_busy(stream);
    /* An error goes as input, so that what came before it is read first. */
    act(streams, fd,
        (event->events & ~(unsigned)EPOLLOUT ? LIBCURL_CSELECT_IN : 0) |
            (event->events & EPOLLOUT ? LIBCURL_CSELECT_OUT : 0));
    run_timers(streams); /* which hand over what libcurl has read and kept */
    if (stream)
        transfer_mark_served(stream);
    if (was_busy && socket_at(streams, fd)->stream == stream)
        look_for_more(stream, fd);
}

bool http_streams_step(struct http_streams *streams)
{
    if (!run_timers(streams) && streams->served < streams->ready) {
        struct epoll_event event = streams->events.items[streams->served++];
        serve(streams, &event);
    }
    end_streams(streams);
    return streams->served < streams->ready;
}

/* Setting the timer also clears it. One that will fire sooner is left, to save a call.
 */
static void arm(struct http_streams *streams, int64_t now_us, int64_t until_us)
{
    struct itimerspec when = {
        .it_value = {until_us / 1000000, until_us % 1000000 * 1000}};
    if (streams->armed_us > now_us && streams->armed_us <= until_us)
        return;
    timerfd_settime(streams->timer, TFD_TIMER_ABSTIME, &when, NULL);
    streams->armed_us = until_us;
}

/* A request that can be written at last is not to wait for all that can be read. */
static void put_writers_first(struct http_streams *streams)
{
    struct epoll_event *events = streams->events.items;
    for (int i = 0, writers = 0; i < streams->ready; i++)
        if (events[i].events & EPOLLOUT) {
            struct epoll_event writer = events[i];
            events[i] = events[writers];
            events[writers++] = writer;
        }
}

static void begin_round(struct http_streams *streams, int64_t asleep_us)
{
    struct http_round *round = &streams->round;
    *round = (struct http_round){round->number + 1, streams->swept_us,
                                 round->waited_us + clock_steady_us() - asleep_us,
                                 streams->began_us};
    streams->began_us = round_work_us(round);
    streams->swept_us = asleep_us;
}

bool http_streams_wait(struct http_streams *streams, int64_t until_us)
{
    int64_t now_us = clock_steady_us();
    if (streams->open && until_us > now_us + LOOK_US)
        until_us = now_us + LOOK_US;
    if (until_us > streams->curl_due_us)
        until_us = streams->curl_due_us;
    if (until_us > now_us)
        arm(streams, now_us, until_us);
    streams->served = 0;
    streams->ready = epoll_wait(streams->epoll, streams->events.items,
                                (int)streams->events.count, until_us > now_us ? -1 : 0);
    if (streams->ready < 0)
        return false;
    begin_round(streams, now_us);
    bool is_readable = false;
    for (int i = 0; i < streams->ready; i++) {
        int fd = streams->events.items[i].data.fd;
        if (fd == streams->timer && streams->armed_us > now_us)
            streams->swept_us = streams->armed_us;
        is_readable |= fd == streams->watched;
    }
    put_writers_first(streams);
    return is_readable;
}

int64_t http_streams_swept_us(const struct http_streams *streams)
{
    return streams->swept_us;
}

static int watch_own(struct http_streams *streams, int fd, struct error *err)
{
    struct epoll_event event = {EPOLLIN, {.fd = fd}};
    if (fd < 0 || epoll_ctl(streams->epoll, EPOLL_CTL_ADD, fd, &event) < 0)
        return error_set(err, "cannot wait for events: %s", strerror(errno));
    socket_at(streams, fd);
    return 0;
}

int http_streams_watch(struct http_streams *streams, int fd, struct error *err)
{
    if (streams->watched >= 0)
        epoll_ctl(streams->epoll, EPOLL_CTL_DEL, streams->watched, NULL);
    streams->watched = fd;
    return fd < 0 ? 0 : watch_own(streams, fd, err);
}

/* In a process with threads, each growth of the kernel's table of descriptors stalls it
 * for milliseconds. */
static void reserve_files(int fd)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    int count = files.rlim_max < RESERVED_FILES ? (int)files.rlim_max : RESERVED_FILES,
        highest = fcntl(fd, F_DUPFD_CLOEXEC, count - 1);
    if (highest >= 0)
        close(highest);
}

/* A handshake without a request, so that reading the authorities delays none. */
static void prime(struct http_streams *streams)
{
    int64_t until_us = clock_steady_us() + PRIMING_US;
    struct http_stream *stream = http_stream_start(streams, (const char *const[]){NULL},
                                                   NULL, 0, (void *)&stream);
    while (stream && clock_steady_us() < until_us) {
        http_streams_wait(streams, until_us);
        while (http_streams_step(streams))
            continue;
    }
    if (stream)
        http_stream_cancel(stream);
}

struct http_streams *http_streams_open(const struct http_service *service,
                                       struct error *err)
{
    if (libcurl_open(err) < 0)
        return NULL;
    struct http_streams *streams = memory_required(malloc(sizeof *streams));
    *streams =
        (struct http_streams){.service = *service,
                              .multi = memory_required(libcurl.multi_init()),
                              .epoll = epoll_create1(EPOLL_CLOEXEC),
                              .timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
                              .watched = -1,
                              .curl_due_us = INT64_MAX,
                              .round = {1, clock_steady_us()},
                              .swept_us = clock_steady_us()};
    if (watch_own(streams, streams->timer, err) < 0) {
        http_streams_close(streams);
        return NULL;
    }
    signal(SIGPIPE, SIG_IGN);
    reserve_files(streams->epoll);
    libcurl.multi_setopt(streams->multi, LIBCURLMOPT_SOCKETFUNCTION, watch_socket);
    libcurl.multi_setopt(streams->multi, LIBCURLMOPT_SOCKETDATA, streams);
    libcurl.multi_setopt(streams->multi, LIBCURLMOPT_TIMERFUNCTION, set_curl_timer);
    libcurl.multi_setopt(streams->multi, LIBCURLMOPT_TIMERDATA, streams);
    if (transfer_is_secure(service))
        prime(streams);
    return streams;
}

void http_streams_close(struct http_streams *streams)
{
    if (!streams)
        return;
    libcurl.multi_cleanup(streams->multi);
    if (streams->epoll >= 0)
        close(streams->epoll);
    if (streams->timer >= 0)
        close(streams->timer);
    arena_release(&streams->arena);
    free(streams);
}
