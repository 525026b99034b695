/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps what the readers made of our own output, for a command that judges after each
 * stage. */
#pragma once

#include "judge/gathered.h"

/* Ready to use when zeroed. It must outlive every verdict that it has served. */
struct recall {
    struct pool pool;
    struct map outputs;
    struct gathered streams;
    size_t records;
    bool is_given_up;
};

/* frozen_output_read(), into the recall's pool; or into `pool`, if `recall` is NULL.
 * The raw bytes are checked against their hash each time. */
int recall_output_read(struct recall *recall, struct pool *pool,
                       struct campaign *campaign, const struct attempt *attempt,
                       const struct output *output, const struct sink *sink,
                       struct error *err);
/* The same for gathered_read(), and the request's pool. */
int recall_streams_read(struct recall *recall, struct gather_request *request,
                        const struct sink *sink, struct error *err);
/* The recall; or NULL, for good, once the campaign has outgrown it. Nothing that it has
 * served may be in use. */
struct recall *recall_review(struct recall *recall);
void recall_release(struct recall *recall);
