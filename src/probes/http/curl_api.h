/* SPDX-License-Identifier: Apache-2.0
 * The little of libcurl's interface that we use, so that building needs no header. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* tests/curl/check_header.c holds each of these against <curl/curl.h>. */

#define LIBCURL_LIBRARY "libcurl.so.4"
#define LIBCURL_RELEASE(major, minor) ((unsigned)(major) << 16 | (unsigned)(minor) << 8)

struct curl_slist;

/* The members that every release has. */
struct libcurl_version {
    unsigned age;
    const char *version;
    unsigned version_num;
};

struct libcurl_message {
    unsigned msg;
    void *easy_handle;
    union {
        void *whatever;
        unsigned result;
    } data;
};

struct libcurl_address {
    int family, socktype, protocol;
};

/* Each constant: its name without CURL, and its value. */
// clang-format off
#define LIBCURL_CONSTANTS(X) \
    X(_GLOBAL_DEFAULT, 3) \
    X(_ERROR_SIZE, 256) \
    X(_HTTP_VERSION_1_1, 2) \
    X(_SOCKET_TIMEOUT, -1) \
    X(_POLL_IN, 1) \
    X(_POLL_OUT, 2) \
    X(_POLL_REMOVE, 4) \
    X(_CSELECT_IN, 1) \
    X(_CSELECT_OUT, 2) \
    X(_SEEKFUNC_FAIL, 1) \
    X(M_OK, 0) \
    X(MSG_DONE, 1) \
    X(MOPT_SOCKETFUNCTION, 20001) \
    X(MOPT_SOCKETDATA, 10002) \
    X(MOPT_TIMERFUNCTION, 20004) \
    X(MOPT_TIMERDATA, 10005) \
    X(VERSION_FIRST, 0) \
    X(PROTO_HTTP, 1) \
    X(PROTO_HTTPS, 2) \
    X(E_OK, 0) \
    X(E_UNSUPPORTED_PROTOCOL, 1) \
    X(E_URL_MALFORMAT, 3) \
    X(E_COULDNT_RESOLVE_HOST, 6) \
    X(E_COULDNT_CONNECT, 7) \
    X(E_WEIRD_SERVER_REPLY, 8) \
    X(E_PARTIAL_FILE, 18) \
    X(E_OUT_OF_MEMORY, 27) \
    X(E_OPERATION_TIMEDOUT, 28) \
    X(E_SSL_CONNECT_ERROR, 35) \
    X(E_GOT_NOTHING, 52) \
    X(E_SEND_ERROR, 55) \
    X(E_RECV_ERROR, 56) \
    X(E_SSL_CACERT_BADFILE, 77) \
    X(INFO_RESPONSE_CODE, 0x200002) \
    X(INFO_PRIVATE, 0x100015) \
    X(INFO_OS_ERRNO, 0x200019) \
    X(INFO_CAINFO, 0x10003d) \
    X(OPT_WRITEDATA, 10001) \
    X(OPT_URL, 10002) \
    X(OPT_PROXY, 10004) \
    X(OPT_ERRORBUFFER, 10010) \
    X(OPT_WRITEFUNCTION, 20011) \
    X(OPT_POSTFIELDS, 10015) \
    X(OPT_LOW_SPEED_LIMIT, 19) \
    X(OPT_LOW_SPEED_TIME, 20) \
    X(OPT_HTTPHEADER, 10023) \
    X(OPT_HEADERDATA, 10029) \
    X(OPT_CUSTOMREQUEST, 10036) \
    X(OPT_NOBODY, 44) \
    X(OPT_CAINFO, 10065) \
    X(OPT_CONNECTTIMEOUT, 78) \
    X(OPT_HEADERFUNCTION, 20079) \
    X(OPT_HTTP_VERSION, 84) \
    X(OPT_BUFFERSIZE, 98) \
    X(OPT_NOSIGNAL, 99) \
    X(OPT_POSTFIELDSIZE_LARGE, 30120) \
    X(OPT_EXPECT_100_TIMEOUT_MS, 227) \
    X(OPT_USERNAME, 10173) \
    X(OPT_PASSWORD, 10174) \
    X(OPT_PROTOCOLS, 181) \
    X(OPT_UPLOAD_BUFFERSIZE, 280) \
    X(OPT_POST, 47) \
    X(OPT_READFUNCTION, 20012) \
    X(OPT_READDATA, 10009) \
    X(OPT_SEEKFUNCTION, 20167) \
    X(OPT_SEEKDATA, 10168) \
    X(OPT_OPENSOCKETFUNCTION, 20163) \
    X(OPT_OPENSOCKETDATA, 10164) \
    X(OPT_PRIVATE, 10103) \
    X(OPT_CAPATH, 10097) \
    X(OPT_FRESH_CONNECT, 74) \
    X(OPT_FORBID_REUSE, 75) \
    X(OPT_MAXAGE_CONN, 288) \
    X(OPT_CONNECT_ONLY, 141) \
    X(OPT_AWS_SIGV4, 10305)
// clang-format on

enum {
#define LIBCURL_CONSTANT(name, value) LIBCURL##name = (value),
    LIBCURL_CONSTANTS(LIBCURL_CONSTANT)
#undef LIBCURL_CONSTANT
};

/* Each function: what it returns, its name without curl_, and its parameters. */
#define LIBCURL_CALLS(X)                                                               \
    X(unsigned, global_init, (long))                                                   \
    X(void *, easy_init, (void))                                                       \
    X(void, easy_reset, (void *))                                                      \
    X(void, easy_cleanup, (void *))                                                    \
    X(unsigned, easy_setopt, (void *, unsigned, ...))                                  \
    X(unsigned, easy_getinfo, (void *, unsigned, ...))                                 \
    X(unsigned, easy_perform, (void *))                                                \
    X(const char *, easy_strerror, (unsigned))                                         \
    X(struct curl_slist *, slist_append, (struct curl_slist *, const char *))          \
    X(void, slist_free_all, (struct curl_slist *))                                     \
    X(time_t, getdate, (const char *, const time_t *))                                 \
    X(void *, multi_init, (void))                                                      \
    X(int, multi_cleanup, (void *))                                                    \
    X(int, multi_setopt, (void *, unsigned, ...))                                      \
    X(int, multi_add_handle, (void *, void *))                                         \
    X(int, multi_remove_handle, (void *, void *))                                      \
    X(int, multi_socket_action, (void *, int, int, int *))

struct libcurl_api {
#define LIBCURL_MEMBER(result, name, parameters) result(*name) parameters;
    LIBCURL_CALLS(LIBCURL_MEMBER)
#undef LIBCURL_MEMBER
    const struct libcurl_version *(*version_info)(unsigned);
    const struct libcurl_message *(*multi_info_read)(void *, int *);
};
