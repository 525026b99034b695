/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/http/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "probes/libraries.h"

struct libcurl_api libcurl;
unsigned libcurl_release;
static struct error problem;

static void *find_library(struct error *err)
{
    const char *chosen = getenv("SHAKEDOWN_LIBCURL");
    struct arena arena = {0};
    void *library = NULL;
    if (chosen && *chosen) {
        if (!(library = dlopen(chosen, RTLD_NOW)))
            error_format(err, "the libcurl of SHAKEDOWN_LIBCURL is missing: %s",
                         dlerror());
    } else if (!(library = library_open(&arena, LIBCURL_LIBRARY)) &&
               !(library = dlopen("libcurl-gnutls.so.4", RTLD_NOW))) {
        error_format(err,
                     LIBCURL_LIBRARY " is missing: install libcurl on the node, or "
                                     "name its file in SHAKEDOWN_LIBCURL");
    }
    arena_release(&arena);
    return library;
}

static void load_library(void)
{
    void *library = find_library(&problem);
    const char *absent = NULL;
    if (!library)
        return;
#define LOAD(result, name, parameters)                                                 \
    if (!(*(void **)&libcurl.name = dlsym(library, "curl_" #name)))                    \
        absent = "curl_" #name;
    LIBCURL_CALLS(LOAD)
    LOAD(, version_info, )
    LOAD(, multi_info_read, )
#undef LOAD
    if (absent)
        error_format(&problem, "this node's libcurl lacks %s", absent);
    else if (libcurl.global_init(LIBCURL_GLOBAL_DEFAULT) != LIBCURLE_OK)
        error_format(&problem, "this node's libcurl does not start");
    else
        libcurl_release = libcurl.version_info(LIBCURLVERSION_FIRST)->version_num;
}

int libcurl_open(struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    return libcurl_release ? 0 : error_set(err, "%s", problem.text);
}

void libcurl_confine(void *handle)
{
    libcurl.easy_setopt(handle, LIBCURLOPT_PROTOCOLS,
                        (long)(LIBCURLPROTO_HTTP | LIBCURLPROTO_HTTPS));
    libcurl.easy_setopt(handle, LIBCURLOPT_HTTP_VERSION,
                        (long)LIBCURL_HTTP_VERSION_1_1);
    libcurl.easy_setopt(handle, LIBCURLOPT_PROXY, "");
    libcurl.easy_setopt(handle, LIBCURLOPT_NOSIGNAL, 1L);
}
