/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/http/client.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "probes/http/library.h"

enum {
    TRANSFER_BYTES = 512 << 10,
    MOST_KEPT_BYTES = 16 << 20,
    /* Before a large body, libcurl waits for a go-ahead that some servers never give.
     */
    GO_AHEAD_MS = 20,
};

struct http_client {
    void *handle;
    const struct http_request *request;
    struct http_response *response;
    const char *refusal;
    char complaint[LIBCURL_ERROR_SIZE];
};

struct http_client *http_open(struct error *err)
{
    if (libcurl_open(err) < 0)
        return NULL;
    struct http_client *client = memory_required(calloc(1, sizeof *client));
    client->handle = memory_required(libcurl.easy_init());
    return client;
}

void http_close(struct http_client *client)
{
    if (client)
        libcurl.easy_cleanup(client->handle);
    free(client);
}

bool http_library_from(int major, int minor)
{
    return libcurl_release >= LIBCURL_RELEASE(major, minor);
}

static size_t keep(struct http_client *client, struct buffer *kept, const char *data,
                   size_t length)
{
    if (kept->length + length > MOST_KEPT_BYTES) {
        client->refusal = "the answer is too long";
        return 0;
    }
    buffer_add(kept, data, length);
    return length;
}

static size_t take_header(char *data, size_t size, size_t count, void *context)
{
    struct http_client *client = context;
    return keep(client, &client->response->headers, data, size * count);
}

static size_t take_body(char *data, size_t size, size_t count, void *context)
{
    struct http_client *client = context;
    const struct http_request *request = client->request;
    long *status = &client->response->status;
    libcurl.easy_getinfo(client->handle, LIBCURLINFO_RESPONSE_CODE, status);
    if (!request->receive || *status / 100 != 2)
        return keep(client, &client->response->body, data, size * count);
    if (request->receive(request->context, data, size * count))
        return size * count;
    client->refusal = "the answer is not what was asked for";
    return 0;
}

#define SET(option, value)                                                             \
    libcurl.easy_setopt(client->handle, LIBCURLOPT_##option, value)

static void set_transport(struct http_client *client)
{
    libcurl_confine(client->handle);
    SET(CONNECTTIMEOUT, client->request->patience_s);
    SET(LOW_SPEED_LIMIT, 1L);
    SET(LOW_SPEED_TIME, client->request->patience_s);
    SET(EXPECT_100_TIMEOUT_MS, (long)GO_AHEAD_MS);
    SET(BUFFERSIZE, (long)TRANSFER_BYTES);
    SET(UPLOAD_BUFFERSIZE, (long)TRANSFER_BYTES);
    SET(ERRORBUFFER, client->complaint);
    SET(HEADERFUNCTION, take_header);
    SET(HEADERDATA, client);
    SET(WRITEFUNCTION, take_body);
    SET(WRITEDATA, client);
}

static unsigned prepare(struct http_client *client, struct curl_slist *headers)
{
    const struct http_request *request = client->request;
    libcurl.easy_reset(client->handle);
    set_transport(client);
    SET(URL, request->url);
    SET(HTTPHEADER, headers);
    SET(CUSTOMREQUEST, request->method);
    if (text_equal(request->method, "HEAD"))
        SET(NOBODY, 1L);
    if (request->body) {
        SET(POSTFIELDSIZE_LARGE, (int64_t)request->body_length);
        SET(POSTFIELDS, request->body);
    }
    unsigned code = request->ca_file ? SET(CAINFO, request->ca_file) : LIBCURLE_OK;
    if (!request->aws.scope || code != LIBCURLE_OK)
        return code;
    SET(USERNAME, request->aws.key_id);
    SET(PASSWORD, request->aws.secret);
    /* A failure must stop the request, or those two would be sent as they are. */
    return SET(AWS_SIGV4, request->aws.scope);
}

static bool is_transient(unsigned code)
{
    return code == LIBCURLE_COULDNT_RESOLVE_HOST || code == LIBCURLE_COULDNT_CONNECT ||
           code == LIBCURLE_PARTIAL_FILE || code == LIBCURLE_OPERATION_TIMEDOUT ||
           code == LIBCURLE_SSL_CONNECT_ERROR || code == LIBCURLE_GOT_NOTHING ||
           code == LIBCURLE_SEND_ERROR || code == LIBCURLE_RECV_ERROR;
}

enum http_outcome http_perform(struct http_client *client,
                               const struct http_request *request,
                               struct http_response *response, struct error *err)
{
    struct curl_slist *headers = NULL;
    *client = (struct http_client){client->handle, request, response};
    response->status = 0;
    buffer_cut(&response->headers, 0);
    buffer_cut(&response->body, 0);
    VEC_EACH(header, &request->headers)
        headers = memory_required(libcurl.slist_append(headers, *header));
    unsigned code = prepare(client, headers);
    if (code == LIBCURLE_OK)
        code = libcurl.easy_perform(client->handle);
    libcurl.slist_free_all(headers);
    libcurl.easy_getinfo(client->handle, LIBCURLINFO_RESPONSE_CODE, &response->status);
    if (code == LIBCURLE_OK)
        return HTTP_ANSWERED;
    error_format(err, "%s",
                 client->refusal      ? client->refusal
                 : *client->complaint ? client->complaint
                                      : libcurl.easy_strerror(code));
    return is_transient(code) ? HTTP_BROKEN : HTTP_FAILED;
}

const char *http_header(struct arena *arena, struct http_response *response,
                        const char *name)
{
    const char *start = arena_printf(arena, "\n%s:", name),
               *value = strcasestr(buffer_text(&response->headers), start);
    if (!value)
        return NULL;
    value += strlen(start);
    return text_trim(arena_strndup(arena, value, strcspn(value, "\r\n")));
}

void http_response_release(struct http_response *response)
{
    buffer_release(&response->headers);
    buffer_release(&response->body);
}

const char *http_encode(struct arena *arena, const char *text, const char *kept)
{
    struct buffer encoded = {0};
    for (; *text; text++)
        if (char_is_alnum(*text) || strchr("-._~", *text) || strchr(kept, *text))
            buffer_putc(&encoded, *text);
        else
            buffer_printf(&encoded, "%%%02X", (unsigned char)*text);
    return buffer_finish(&encoded, arena);
}
