/* SPDX-License-Identifier: Apache-2.0
 * The bodies of requests, built before they are due. */
#pragma once

#include <sys/queue.h>

#include "probes/inference/engine.h"

/* For the caller to free(). */
struct body {
    STAILQ_ENTRY(body) link;
    size_t length;
    char text[];
};

struct stock {
    const struct engine_setup *setup;
    struct buffer
        openings[2]; /* all but the length and the prompt; of a known answer */
    struct buffer scratch;
    STAILQ_HEAD(, body) bodies;
    size_t bytes;
    uint64_t next; /* the index of the first that is not built */
};

void stock_open(struct stock *stock, const struct engine_setup *setup);
void stock_release(struct stock *stock);
/* Builds one more, unless there are enough at that time from the start. */
bool stock_add(struct stock *stock, int64_t time_us);
/* That of this client's next index. It is built now if it has to be. */
struct body *stock_take(struct stock *stock);
/* One beside the traffic, whose prompt is none of the traffic's. */
struct body *stock_warm_up(struct stock *stock, uint64_t index);
