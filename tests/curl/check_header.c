/* SPDX-License-Identifier: Apache-2.0
 * Holds our declarations against libcurl's curl.h. */

/* CURLOPT_PROTOCOLS has a successor, which the releases that we support lack. */
#define CURL_DISABLE_DEPRECATION
#include <curl/curl.h>

#include "probes/http/curl_api.h"

#if LIBCURL_VERSION_NUM < CURL_VERSION_BITS(7, 84, 0)
#define CURLINFO_CAINFO LIBCURLINFO_CAINFO
#endif

#define SAME(ours, theirs)                                                             \
    _Static_assert((long long)(ours) == (long long)(theirs), #theirs)
#define CHECK_CONSTANT(name, value) SAME(LIBCURL##name, CURL##name);
#define CHECK_TYPE(ours, theirs)                                                       \
    _Static_assert(__builtin_types_compatible_p(ours, __typeof__(theirs)), #theirs)
#define CHECK_CALL(result, name, parameters)                                           \
    CHECK_TYPE(result(*) parameters, &curl_##name);
#define FIELD(ours, theirs, field)                                                     \
    SAME(offsetof(struct ours, field), offsetof(theirs, field));                       \
    CHECK_TYPE(__typeof__(((struct ours *)0)->field), ((theirs *)0)->field)

LIBCURL_CONSTANTS(CHECK_CONSTANT)
LIBCURL_CALLS(CHECK_CALL)
CHECK_CALL(curl_version_info_data *, version_info, (unsigned))
FIELD(libcurl_version, curl_version_info_data, age);
FIELD(libcurl_version, curl_version_info_data, version);
FIELD(libcurl_version, curl_version_info_data, version_num);
CHECK_CALL(CURLMsg *, multi_info_read, (void *, int *))
FIELD(libcurl_message, CURLMsg, msg);
FIELD(libcurl_message, CURLMsg, easy_handle);
FIELD(libcurl_message, CURLMsg, data.result);
FIELD(libcurl_address, struct curl_sockaddr, family);
FIELD(libcurl_address, struct curl_sockaddr, socktype);
FIELD(libcurl_address, struct curl_sockaddr, protocol);
SAME(LIBCURL_RELEASE(7, 87), CURL_VERSION_BITS(7, 87, 0));

CHECK_TYPE(int64_t, curl_off_t);
CHECK_TYPE(size_t (*)(char *, size_t, size_t, void *), curl_write_callback);
CHECK_TYPE(size_t (*)(char *, size_t, size_t, void *), curl_read_callback);
CHECK_TYPE(int (*)(void *, int64_t, int), curl_seek_callback);
CHECK_TYPE(int (*)(void *, unsigned, struct curl_sockaddr *), curl_opensocket_callback);
CHECK_TYPE(int (*)(void *, int, int, void *, void *), curl_socket_callback);
CHECK_TYPE(int (*)(void *, long, void *), curl_multi_timer_callback);
