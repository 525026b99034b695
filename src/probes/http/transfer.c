/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/http/transfer.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

/* libcurl counts whole seconds, so a connection that has idled for two is not used
 * again. No common server gives one up sooner. */
enum { MOST_IDLE_S = 1, LONGEST_PAUSE_S = 1000000 };
enum { MOST_HEADER_BYTES = 256 << 10 };

#define SET(option, value)                                                             \
    libcurl.easy_setopt(stream->handle, LIBCURLOPT_##option, value)

bool transfer_is_secure(const struct http_service *service)
{
    return strncasecmp(service->url, "https:", 6) == 0;
}

bool transfer_is_busy(const struct http_stream *stream)
{
    return stream->busy_round + 1 >= stream->round->number;
}

void transfer_mark_busy(struct http_stream *stream)
{
    if (!transfer_is_busy(stream))
        stream->empty_us = stream->round->swept_us;
    stream->busy_round = stream->round->number;
}

int64_t round_work_us(const struct http_round *round)
{
    return clock_steady_us() - round->waited_us;
}

/* Connecting takes several rounds, and in each the work on other streams comes between.
 */
void transfer_mark_served(struct http_stream *stream)
{
    if (stream->is_out)
        return;
    int64_t now_us = round_work_us(stream->round),
            began_us = stream->round->last_began_us;
    stream->held_us +=
        now_us - (began_us > stream->worked_us ? began_us : stream->worked_us);
    stream->worked_us = now_us;
    stream->is_out = stream->sent > 0;
}

static struct http_piece piece_of(const struct http_stream *stream, const char *data,
                                  size_t length)
{
    int64_t now_us = clock_steady_us(), empty_us = transfer_is_busy(stream)
                                                       ? stream->empty_us
                                                       : stream->round->swept_us;
    return (struct http_piece){
        data, length, stream->status, now_us, now_us - empty_us, stream->held_us};
}

static size_t take_header(char *data, size_t size, size_t count, void *context)
{
    struct http_stream *stream = context;
    long status = 0;
    if ((stream->header_bytes += size * count) > MOST_HEADER_BYTES)
        return 0;
    libcurl.easy_getinfo(stream->handle, LIBCURLINFO_RESPONSE_CODE, &status);
    stream->status = status < 200 ? 0 : (int)status;
    struct http_piece line = piece_of(stream, data, size * count);
    stream->service->header(stream->context, &line);
    return line.length;
}

static size_t take_body(char *data, size_t size, size_t count, void *context)
{
    struct http_stream *stream = context;
    struct http_piece piece = piece_of(stream, data, size * count);
    stream->service->body(stream->context, &piece);
    return piece.length;
}

static size_t give_body(char *data, size_t size, size_t count, void *context)
{
    struct http_stream *stream = context;
    size_t left = stream->length - stream->sent,
           length = left < size * count ? left : size * count;
    memcpy(data, stream->body + stream->sent, length);
    stream->sent += length;
    return length;
}

/* When a kept connection dies without an answer, libcurl would send the request again,
 * though the service may have taken it and crashed. For that it must rewind. */
static int refuse_rewind(void *context, int64_t offset, int origin)
{
    struct http_stream *stream = context;
    (void)offset;
    (void)origin;
    stream->was_stale = true;
    return LIBCURL_SEEKFUNC_FAIL;
}

static bool is_lack(long number)
{
    return number == EMFILE || number == ENFILE || number == ENOMEM ||
           number == ENOBUFS || number == EADDRNOTAVAIL;
}

static int open_socket(void *context, unsigned purpose, struct libcurl_address *address)
{
    struct http_stream *stream = context;
    int fd =
        socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    (void)purpose;
    if (fd < 0 && is_lack(errno))
        stream->lack = errno;
    /* Left in TIME_WAIT, a port for each request would run out at 470 a second. */
    if (fd >= 0 && !transfer_is_secure(stream->service))
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                   sizeof(struct linger));
    return fd;
}

static void add_header(struct http_stream *stream, const char *header)
{
    stream->headers = memory_required(libcurl.slist_append(stream->headers, header));
}

/* With a folder of authorities beside the file, libcurl reads the whole file anew for
 * each connection. */
static void set_authorities(struct http_stream *stream)
{
    const char *file = stream->service->ca_file;
    if (file)
        SET(CAINFO, file);
    else
        libcurl.easy_getinfo(stream->handle, LIBCURLINFO_CAINFO, &file);
    if (file && access(file, R_OK) == 0)
        SET(CAPATH, (const char *)NULL);
}

/* llama.cpp closes a connection after a stream without saying so, and a request that
 * met the close would count against it. So only TLS, whose handshake is dear, keeps
 * any. */
static void set_connection(struct http_stream *stream)
{
    SET(OPENSOCKETFUNCTION, open_socket);
    SET(OPENSOCKETDATA, stream);
    if (transfer_is_secure(stream->service)) {
        SET(MAXAGE_CONN, (long)MOST_IDLE_S);
        set_authorities(stream);
    } else {
        SET(FRESH_CONNECT, 1L);
        SET(FORBID_REUSE, 1L);
        add_header(stream, "Connection: close");
    }
}

void transfer_prepare(struct http_stream *stream, const char *const *headers)
{
    stream->handle = memory_required(libcurl.easy_init());
    libcurl_confine(stream->handle);
    set_connection(stream);
    for (; *headers; headers++)
        add_header(stream, *headers);
    add_header(stream, "Expect:");
    SET(URL, stream->service->url);
    SET(HTTPHEADER, stream->headers);
    SET(PRIVATE, stream);
    SET(ERRORBUFFER, stream->complaint);
    if (!stream->body) {
        SET(CONNECT_ONLY, 1L);
        return;
    }
    SET(POST, 1L);
    SET(POSTFIELDSIZE_LARGE, (int64_t)stream->length);
    SET(READFUNCTION, give_body);
    SET(READDATA, stream);
    SET(SEEKFUNCTION, refuse_rewind);
    SET(SEEKDATA, stream);
    SET(HEADERFUNCTION, take_header);
    SET(HEADERDATA, stream);
    SET(WRITEFUNCTION, take_body);
    SET(WRITEDATA, stream);
}

/* A name cannot be looked up without a descriptor, and libcurl does not say so. */
static int lack_of(const struct http_stream *stream, unsigned code)
{
    long number = 0;
    if (stream->lack || code == LIBCURLE_OUT_OF_MEMORY)
        return stream->lack ? stream->lack : ENOMEM;
    libcurl.easy_getinfo(stream->handle, LIBCURLINFO_OS_ERRNO, &number);
    int pair[2];
    if (code == LIBCURLE_COULDNT_RESOLVE_HOST) {
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
            return errno;
        close(pair[0]);
        close(pair[1]);
    }
    return is_lack(number) ? (int)number : 0;
}

static enum http_ending explain(struct http_stream *stream, enum http_ending ending,
                                const char *cause)
{
    snprintf(stream->complaint, sizeof stream->complaint, "%s", cause);
    return ending;
}

enum http_ending transfer_ending(struct http_stream *stream, unsigned code)
{
    if (code == LIBCURLE_OK)
        return STREAM_WHOLE;
    if (stream->header_bytes > MOST_HEADER_BYTES)
        return explain(stream, STREAM_NOT_HTTP, "the headers are longer than 256 KiB");
    if (stream->was_stale)
        return explain(stream, STREAM_BROKEN, "the connection ended without an answer");
    int lack =
        stream->sent && code != LIBCURLE_OUT_OF_MEMORY ? 0 : lack_of(stream, code);
    if (lack)
        return explain(stream, STREAM_LOCAL, strerror(lack));
    if (!*stream->complaint)
        explain(stream, STREAM_BROKEN, libcurl.easy_strerror(code));
    switch (code) {
    case LIBCURLE_URL_MALFORMAT:
    case LIBCURLE_SSL_CACERT_BADFILE:
        return STREAM_LOCAL;
    case LIBCURLE_UNSUPPORTED_PROTOCOL:
        return stream->sent ? STREAM_NOT_HTTP : STREAM_LOCAL;
    case LIBCURLE_WEIRD_SERVER_REPLY:
        return STREAM_NOT_HTTP;
    case LIBCURLE_PARTIAL_FILE:
        return STREAM_SHORT;
    case LIBCURLE_SEND_ERROR:
    case LIBCURLE_RECV_ERROR:
    case LIBCURLE_GOT_NOTHING:
        return STREAM_BROKEN;
    default:
        return stream->sent ? STREAM_BROKEN : STREAM_UNREACHABLE;
    }
}

int64_t http_retry_after_us(const struct http_piece *line)
{
    static const char name[] = "retry-after:";
    char copy[80];
    double seconds;
    if (line->length < sizeof name || line->length >= sizeof copy ||
        strncasecmp(line->data, name, sizeof name - 1) != 0)
        return -1;
    memcpy(copy, line->data, line->length);
    copy[line->length] = '\0';
    const char *value = text_trim(copy + sizeof name - 1);
    if (!number_parse(value, &seconds))
        seconds = (double)libcurl.getdate(value, NULL) - (double)clock_now_us() / 1e6;
    if (seconds < 0)
        return 0;
    return (int64_t)((seconds < LONGEST_PAUSE_S ? seconds : LONGEST_PAUSE_S) * 1e6);
}
