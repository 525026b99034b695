/* SPDX-License-Identifier: Apache-2.0
 * A chat endpoint with known delays, fast enough for bench/inference.py.
 *
 *     inference_server FIRST_US GAP_US
 *
 * It prints its port. When its input ends it prints, for each request, the index in its
 * id and the kernel's time of its arrival, in microseconds since 1970. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

enum { MOST_FILES = 65536, REQUEST_BYTES = 8192, BATCH = 256 };

#define HEAD                                                                           \
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream; charset=utf-8\r\n"            \
    "transfer-encoding: chunked\r\n\r\n"
/* As long as vLLM's. */
#define EVENT(choices)                                                                 \
    "data: {\"id\":\"chatcmpl-shakedown-0123456789abcdef-000000000\",\"object\":"      \
    "\"chat.completion.chunk\",\"created\":1800000000,\"model\":\"bench\","            \
    "\"choices\":" choices "}\n\n"
#define CHOICE(delta, finish)                                                          \
    "[{\"index\":0,\"delta\":{" delta "},\"logprobs\":null,\"finish_reason\":" finish  \
    ",\"token_ids\":null}]"
#define ENDING                                                                         \
    EVENT(CHOICE("\"content\":\" word\"", "\"length\""))                               \
    EVENT("[],\"usage\":{\"prompt_tokens\":128,\"completion_tokens\":%ld}")            \
    "data: [DONE]\n\n"

struct stream {
    STAILQ_ENTRY(stream) link;
    int fd;
    long tokens, sent;
    int64_t due_us;
    size_t length;
    char request[REQUEST_BYTES];
};
STAILQ_HEAD(queue, stream);

/* Each has one delay, so each is in the order of its times. */
static struct queue starting = STAILQ_HEAD_INITIALIZER(starting),
                    running = STAILQ_HEAD_INITIALIZER(running);
static struct stream *streams[MOST_FILES];
static int64_t first_us, gap_us;
static int epoll;
static FILE *arrivals;

static int must(int result, const char *what)
{
    if (result < 0) {
        perror(what);
        exit(2);
    }
    return result;
}

static int64_t now_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void watch(int fd)
{
    must(
        epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}}),
        "epoll_ctl");
}

static void hang_up(struct stream *stream)
{
    streams[stream->fd] = NULL;
    close(stream->fd);
    free(stream);
}

static bool say(const struct stream *stream, const char *before, const char *chunk,
                const char *after)
{
    char text[2048];
    int length = snprintf(text, sizeof text, "%s%zx\r\n%s\r\n%s", before, strlen(chunk),
                          chunk, after);
    return send(stream->fd, text, (size_t)length, MSG_NOSIGNAL) == length;
}

static long number_after(const char *text, const char *marker)
{
    const char *at = strstr(text, marker);
    return at ? strtol(at + strlen(marker), NULL, 10) : -1;
}

static void begin(struct stream *stream, int64_t arrival_us)
{
    const char *id = strstr(stream->request, "X-Request-Id: shakedown-");
    fprintf(arrivals, "%ld %lld\n",
            id ? number_after(id + strlen("X-Request-Id: shakedown-"), "-") : -1,
            (long long)arrival_us);
    stream->tokens = number_after(stream->request, "\"max_tokens\":");
    stream->due_us = arrival_us + first_us;
    epoll_ctl(epoll, EPOLL_CTL_DEL, stream->fd, NULL);
    say(stream, HEAD, EVENT(CHOICE("\"role\":\"assistant\",\"content\":\"\"", "null")),
        "");
    STAILQ_INSERT_TAIL(&starting, stream, link);
}

static void listen_to(struct stream *stream)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(struct timeval))];
    } stamp = {0};
    struct iovec room = {stream->request + stream->length,
                         REQUEST_BYTES - 1 - stream->length};
    struct msghdr message = {.msg_iov = &room,
                             .msg_iovlen = 1,
                             .msg_control = &stamp,
                             .msg_controllen = sizeof stamp};
    ssize_t length = recvmsg(stream->fd, &message, 0);
    if (length <= 0) {
        hang_up(stream);
        return;
    }
    stream->length += (size_t)length;
    const char *body = strstr(stream->request, "\r\n\r\n");
    if (!body ||
        (long)strlen(body + 4) < number_after(stream->request, "Content-Length:"))
        return;
    struct timeval time;
    memcpy(&time, CMSG_DATA(&stamp.header), sizeof time);
    begin(stream, time.tv_sec ? time.tv_sec * 1000000 + time.tv_usec : now_us());
}

static void admit(int door)
{
    for (int fd; (fd = accept4(door, NULL, NULL, SOCK_NONBLOCK)) >= 0;) {
        if (fd >= MOST_FILES || !(streams[fd] = calloc(1, sizeof *streams[fd])))
            must(-1, "too many streams");
        streams[fd]->fd = fd;
        watch(fd);
    }
}

static void send_token(struct stream *stream)
{
    if (++stream->sent >= stream->tokens) {
        char ending[1024];
        snprintf(ending, sizeof ending, ENDING, stream->sent);
        say(stream, "", ending, "0\r\n\r\n");
        hang_up(stream);
    } else if (say(stream, "", EVENT(CHOICE("\"content\":\" word\"", "null")), "")) {
        stream->due_us += gap_us;
        STAILQ_INSERT_TAIL(&running, stream, link);
    } else {
        hang_up(stream);
    }
}

/* Returns when the next token is due, or 0. */
static int64_t send_due(void)
{
    for (int sent = 0;; sent++) {
        struct stream *first = STAILQ_FIRST(&starting), *later = STAILQ_FIRST(&running);
        struct queue *queue =
            first && (!later || first->due_us < later->due_us) ? &starting : &running;
        struct stream *stream = STAILQ_FIRST(queue);
        if (!stream || stream->due_us > now_us() || sent == BATCH)
            return stream ? stream->due_us : 0;
        STAILQ_REMOVE_HEAD(queue, link);
        send_token(stream);
    }
}

static int open_door(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    int door = must(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket"), on = 1;
    setsockopt(door, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(door, SOL_SOCKET, SO_TIMESTAMP, &on, sizeof on);
    must(bind(door, (struct sockaddr *)&address, length), "bind");
    must(listen(door, MOST_FILES), "listen");
    must(getsockname(door, (struct sockaddr *)&address, &length), "getsockname");
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    return door;
}

static void serve(int door)
{
    int timer = must(timerfd_create(CLOCK_REALTIME, 0), "timerfd_create");
    epoll = must(epoll_create1(0), "epoll_create1");
    watch(door);
    watch(timer);
    watch(STDIN_FILENO);
    for (;;) {
        struct epoll_event events[BATCH];
        int64_t due_us = send_due();
        struct itimerspec when = {
            .it_value = {due_us / 1000000, due_us % 1000000 * 1000}};
        timerfd_settime(timer, TFD_TIMER_ABSTIME, &when, NULL);
        for (int i = 0, count = epoll_wait(epoll, events, BATCH, -1); i < count; i++) {
            int fd = events[i].data.fd;
            if (fd == STDIN_FILENO)
                return;
            if (fd == door)
                admit(door);
            else if (streams[fd])
                listen_to(streams[fd]);
        }
    }
}

int main(int count, char **words)
{
    struct rlimit files;
    char *text = NULL;
    size_t length = 0;
    if (count != 3 || !(arrivals = open_memstream(&text, &length))) {
        fputs("usage: inference_server FIRST_US GAP_US\n", stderr);
        return 2;
    }
    first_us = strtol(words[1], NULL, 10);
    gap_us = strtol(words[2], NULL, 10);
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    serve(open_door());
    fclose(arrivals);
    fputs(text, stdout);
    free(text);
    return 0;
}
