/* SPDX-License-Identifier: Apache-2.0
 * For `doctor`: whether this machine has a libcurl that the probes can use. */
#include "probes/probe.h"
#include "probes/http/library.h"

static bool capture(FILE *out, const struct probe_request *request)
{
    struct error ignored;
    (void)request;
    fprintf(out, "metric,value,unit,program\ndoctor.found,%d,count,libcurl\n",
            libcurl_open(&ignored) == 0);
    return true;
}

const struct probe probe_libcurl = {
    .name = "libcurl",
    .summary = "Whether libcurl can be opened; it calls nothing",
    .tool = "csv",
    .options = (const char *const[]){NULL},
    .capture = capture,
};
