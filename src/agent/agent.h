/* SPDX-License-Identifier: Apache-2.0 */
/* The node's end of the connection. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct agent_settings {
    const char *folder;     /* its own; it is removed at the end */
    const char *address;    /* in frames */
    const char *controller; /* tells a new stream of ours from a new controller */
    int64_t patience_ms;
};

/* Serve a controller over standard input and output, until it says quit or falls
 * silent. If the folder has an agent already, hand it our streams, or, if it served
 * another controller, take its place. */
int agent_serve(const struct agent_settings *settings, struct error *err);
