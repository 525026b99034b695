/* SPDX-License-Identifier: Apache-2.0
 * One request to a bucket: its credentials, its retries, and its errors in words. */

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/secrets.h"
#include "base/text.h"
#include "probes/storage/s3.h"

enum { FIRST_BACKOFF_US = 100000, LONGEST_BACKOFF_US = 5000000 };
enum attempt { ATTEMPT_DONE, ATTEMPT_AGAIN, ATTEMPT_FAILED };

static int read_credential(struct arena *arena, const char *name, bool is_needed,
                           const char **value, struct error *err)
{
    const char *set = getenv(name),
               *text = text_trim(arena_strdup(arena, set ? set : ""));
    *value = *text ? text : NULL;
    if (!*text && is_needed)
        return error_set(err, "the node's environment lacks %s, which S3 needs", name);
    for (; *text; text++)
        if ((unsigned char)*text < ' ')
            return error_set(err, "the node's %s has a control character in it", name);
    return 0;
}

int s3_open(struct s3_session *session, const struct storage_site *site,
            struct error *err)
{
    const struct storage_s3 *store = site->method->s3;
    /* Leave time for another try before the probe gives the call up. */
    long patience_s = (long)(site->method->wait_s / 3);
    *session = (struct s3_session){store, .patience_s = patience_s ? patience_s : 1};
    struct arena *arena = &session->arena;
    struct s3_credentials *own = &session->credentials;
    const char *root = storage_root(arena, site->method);
    if (!text_starts(site->home, arena_printf(arena, "%s/shakedown-storage-", root)))
        return error_set(err, "%s is not a home of ours in %s", site->home, root);
    session->home = arena_printf(arena, "%s/", site->home + strlen(store->bucket) + 2);
    return read_credential(arena, "AWS_ACCESS_KEY_ID", true, &own->key_id, err) < 0 ||
                   read_credential(arena, "AWS_SECRET_ACCESS_KEY", true, &own->secret,
                                   err) < 0 ||
                   read_credential(arena, "AWS_SESSION_TOKEN", false, &own->token,
                                   err) < 0 ||
                   !(session->http = http_open(err))
               ? -1
               : 0;
}

void s3_close(struct s3_session *session)
{
    http_close(session->http);
    http_response_release(&session->response);
    arena_release(&session->scratch);
    arena_release(&session->arena);
}

const char *s3_text(const struct xml_element *element, const char *name)
{
    for (size_t i = 0; element && i < element->children.count; i++)
        if (strcmp(element->children.items[i]->name, name) == 0)
            return element->children.items[i]->text;
    return NULL;
}

void s3_add_element(struct buffer *out, const char *name, const char *text)
{
    buffer_printf(out, "<%s>", name);
    for (; *text; text++)
        if (strchr("<>&", *text))
            buffer_printf(out, "&#%d;", *text);
        else
            buffer_putc(out, *text);
    buffer_printf(out, "</%s>", name);
}

static bool receive(void *context, const char *data, size_t length)
{
    struct s3_call *call = context;
    if (length > call->room - call->received)
        return false;
    memcpy(call->into + call->received, data, length);
    call->received += length;
    return true;
}

static struct http_request make_request(struct s3_session *session,
                                        struct s3_call *call)
{
    struct arena *arena = &session->scratch;
    const struct storage_s3 *store = session->store;
    const char *key = call->key ? http_encode(arena, call->key, "/") : "",
               *query = call->query ? call->query : "", *host = store->authority,
               *path =
                   arena_printf(arena, "/%s%s%s", store->bucket, *key ? "/" : "", key);
    if (store->is_virtual_host) {
        host = arena_printf(arena, "%s.%s", store->bucket, host);
        path = arena_printf(arena, "/%s", key);
    }
    struct http_request request = {call->method,
                                   arena_printf(arena, "%s://%s%s%s%s", store->scheme,
                                                host, path, *query ? "?" : "", query),
                                   .body = call->body,
                                   .body_length = call->body_length,
                                   .ca_file = store->ca_file,
                                   .patience_s = session->patience_s,
                                   .receive = call->into ? receive : NULL,
                                   .context = call};
    string_list *headers = &request.headers;
    VEC_PUSH(arena, headers, "x-amz-content-sha256: " S3_PAYLOAD);
    if (call->body)
        VEC_PUSH(arena, headers,
                 call->answer && call->body_length
                     ? "content-type: application/xml"
                     : "content-type: application/octet-stream");
    if (call->header)
        VEC_PUSH(arena, headers, call->header);
    if (session->credentials.token)
        VEC_PUSH(arena, headers,
                 arena_printf(arena, "x-amz-security-token: %s",
                              session->credentials.token));
    s3_sign(session, &request, host, path, query);
    return request;
}

/* A store may repeat what it was sent. */
static const char *without_credentials(struct s3_session *session, const char *text)
{
    const struct s3_credentials *own = &session->credentials;
    const char *const values[] = {own->token, own->secret, own->key_id};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        if (values[i])
            text = text_replace(&session->scratch, text, values[i], SECRET_MASK);
    return text;
}

/* For a refusal that is no fault of the store; else "". */
static const char *advice(const struct s3_call *call)
{
    static const char *const of_credentials[] = {"InvalidAccessKeyId",
                                                 "SignatureDoesNotMatch",
                                                 "ExpiredToken",
                                                 "InvalidToken",
                                                 "InvalidTokenId",
                                                 "TokenRefreshRequired",
                                                 NULL},
                             *const of_region[] = {"AuthorizationHeaderMalformed",
                                                   "IllegalLocationConstraintException",
                                                   "InvalidRegion", NULL};
    if (text_index(call->code, of_credentials) >= 0)
        return "this node's credentials are refused: ";
    if (text_index(call->code, of_region) >= 0)
        return "the store refuses this node's request, so check `region`: ";
    if (text_equal(call->code, "RequestTimeTooSkewed"))
        return "this node's clock is too far from the store's: ";
    if (text_equal(call->code, "NoSuchBucket"))
        return "the bucket does not exist: ";
    if (call->status / 100 == 3)
        return "no redirect is followed, so check `endpoint` and `region`: ";
    /* An answer to HEAD has no body, and this is how an expired token shows. */
    if (call->status == 400 && text_equal(call->method, "HEAD"))
        return "the store refuses this node's request: ";
    return call->status == 401 || call->status == 403
               ? "this node's credentials are not allowed this: "
               : "";
}

/* As in AWS's own client, an error inside a 200 counts as a 500, whatever its code. */
static bool is_worth_retrying(const struct s3_call *call)
{
    static const char *const passing[] = {
        "InternalError",          "SlowDown",
        "RequestTimeout",         "ServiceUnavailable",
        "OperationAborted",       "Throttling",
        "ThrottlingException",    "RequestLimitExceeded",
        "BandwidthLimitExceeded", NULL};
    long status = call->status;
    return status == 200 || status == 408 || status == 429 || status == 500 ||
           (status >= 502 && status <= 504) || text_index(call->code, passing) >= 0;
}

/* The answer to a Complete begins with 200 and blanks before its outcome is known.
 * A PUT that succeeds has no body, so a garbled one is an error that was cut short. */
static enum attempt read_answer(struct s3_session *session, struct s3_call *call,
                                struct error *err)
{
    const char *body = text_skip_space(buffer_text(&session->response.body));
    unsigned line;
    const struct xml_element *root =
        *body ? xml_parse(&session->scratch, body, &line, err) : NULL;
    bool is_error = root ? text_equal(root->name, "Error")
                         : *body && text_equal(call->method, "PUT");
    if (call->status / 100 == 2 && !is_error) {
        call->document = root;
        if (!call->answer || (root && text_equal(root->name, call->answer)))
            return ATTEMPT_DONE;
        error_format(err, "%s got status %ld, but no %s", call->method, call->status,
                     call->answer);
        return ATTEMPT_AGAIN;
    }
    const char *code = s3_text(root, "Code"), *message = s3_text(root, "Message");
    call->code = code ? code : "";
    error_format(err, "%s%s got status %ld%s%.80s%s%.300s", advice(call), call->method,
                 call->status, code ? ", " : "",
                 without_credentials(session, call->code), message ? ": " : "",
                 without_credentials(session, message ? message : ""));
    return is_worth_retrying(call) ? ATTEMPT_AGAIN : ATTEMPT_FAILED;
}

static enum attempt attempt(struct s3_session *session, struct s3_call *call,
                            struct error *err)
{
    arena_release(&session->scratch);
    call->received = 0;
    call->code = "";
    call->attempts++;
    struct http_request request = make_request(session, call);
    enum http_outcome outcome =
        http_perform(session->http, &request, &session->response, err);
    call->status = outcome == HTTP_ANSWERED ? session->response.status : 0;
    if (outcome == HTTP_ANSWERED)
        return read_answer(session, call, err);
    error_prepend(err, "%s to %s", call->method, session->store->authority);
    return outcome == HTTP_BROKEN ? ATTEMPT_AGAIN : ATTEMPT_FAILED;
}

/* It doubles each time, and is scattered so that nodes do not return together. */
static void back_off(int attempts)
{
    int64_t most_us = (int64_t)FIRST_BACKOFF_US << (attempts - 1), now = clock_now_us();
    uint64_t half_us =
        (uint64_t)(most_us < LONGEST_BACKOFF_US ? most_us : LONGEST_BACKOFF_US) / 2;
    usleep((useconds_t)(half_us + hash_bytes(0, &now, sizeof now) % half_us));
}

int s3_call(struct s3_session *session, struct s3_call *call, struct error *err)
{
    static const char *const full[] = {"QuotaExceeded", "XMinioStorageFull",
                                       "XMinioAdminBucketQuotaExceeded", NULL};
    enum attempt outcome;
    while ((outcome = attempt(session, call, err)) == ATTEMPT_AGAIN &&
           call->attempts <= session->store->retries) {
        session->retries++;
        back_off(call->attempts);
    }
    if (outcome == ATTEMPT_DONE)
        return 0;
    if (call->attempts > 1)
        error_prepend(err, "after %d attempts", call->attempts);
    if (call->status == 507 || text_index(call->code, full) >= 0)
        return STORAGE_FULL;
    return *advice(call) ? STORAGE_REFUSED : -1;
}
