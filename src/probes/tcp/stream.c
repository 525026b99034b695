/* SPDX-License-Identifier: Apache-2.0 */
/* Sending and receiving, within a time. */

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "probes/tcp/tcp.h"

int tcp_await(int fd, short events, int64_t until_us)
{
    struct pollfd watched = {fd, events, 0};
    int ready;
    do {
        int64_t left_ms = (until_us - clock_steady_us() + 999) / 1000;
        ready = poll(&watched, 1, left_ms > 0 ? (int)left_ms : 0);
    } while (ready < 0 && errno == EINTR);
    return ready > 0 ? watched.revents : 0;
}

bool tcp_may_retry(void)
{
    return errno == EAGAIN || errno == EINTR;
}

int tcp_broken(long result, struct error *err)
{
    return error_set(err, "%s",
                     result == 0 ? "the other end closed the connection"
                                 : strerror(errno));
}

void tcp_send_at_once(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static int transfer(const struct stream *stream, short event, char *data, size_t length,
                    struct error *err)
{
    int64_t until_us = clock_steady_us() + stream->wait_ms * 1000;
    while (length) {
        ssize_t done = event == POLLIN ? recv(stream->fd, data, length, 0)
                                       : send(stream->fd, data, length, MSG_NOSIGNAL);
        if (done > 0) {
            data += done;
            length -= (size_t)done;
        } else if (done == 0 || !tcp_may_retry()) {
            return tcp_broken(done, err);
        } else if (!tcp_await(stream->fd, event, until_us)) {
            return error_set(err, "the other end fell silent");
        }
    }
    return 0;
}

int tcp_send(const struct stream *stream, const void *data, size_t length,
             struct error *err)
{
    return transfer(stream, POLLOUT, (char *)data, length, err);
}

int tcp_receive(const struct stream *stream, void *data, size_t length,
                struct error *err)
{
    return transfer(stream, POLLIN, data, length, err);
}
