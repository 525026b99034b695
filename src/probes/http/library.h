/* SPDX-License-Identifier: Apache-2.0
 * The node's libcurl, opened at run time. */
#pragma once

#include "base/error.h"
#include "probes/http/curl_api.h"

extern struct libcurl_api libcurl;
extern unsigned libcurl_release; /* 0 until it is open */

/* The first call opens SHAKEDOWN_LIBCURL, or else the node's. */
int libcurl_open(struct error *err);
/* To HTTP/1.1, with or without TLS, and with no proxy and no signals. */
void libcurl_confine(void *handle);
