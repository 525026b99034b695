/* SPDX-License-Identifier: Apache-2.0
 * One client's share of the traffic, as an open loop in the calling thread. */
#pragma once

#include <inttypes.h>

#include "analysis/inference/traffic.h"

/* From the nonce, "w" for a warm-up, and the index. */
#define ENGINE_REQUEST_ID "shakedown-%s-%s%09" PRIu64

struct engine;

/* All that it points to must outlive the engine. */
struct engine_setup {
    const struct inference_method *method;
    const offer_list *offers;
    const char *nonce;
    size_t client, clients; /* it sends each index whose remainder is `client` */
    bool goes_round;        /* indices and times count on, until it is stopped */
    /* Takes each `request`, `tick` and `trouble` line, and releases it. While it runs,
     * the loop is late and blind. */
    void (*emit)(void *context, json_t *line);
    /* -1 for none. Once it is readable, traffic that goes round is limited to what is
     * due by then, and any other is halted. */
    int stop_fd;
    /* Optional, in place of that: called whenever `stop_fd` is readable. It reads, and
     * may call engine_limit() or engine_halt(). */
    void (*heed)(void *context, struct engine *engine);
    void *context;
};

enum engine_end {
    ENGINE_DONE,    /* each request that was offered is over */
    ENGINE_ABORTED, /* by a wrong reply of its own */
    ENGINE_HALTED,
};

/* Whether this machine has the keys and the CA file. */
int engine_check(struct arena *arena, const struct inference_method *method,
                 struct error *err);
/* Does all that takes time, so choose the start afterwards: it opens libcurl, reads the
 * keys, raises the limit on files, and builds the first bodies. */
struct engine *engine_open(const struct engine_setup *setup, struct error *err);
void engine_close(struct engine *engine);

/* Sends the method's whole warm-up. One client does, before the start is chosen. */
enum engine_end engine_warm_up(struct engine *engine);
/* `start_us` is on clock_steady_us(), and may lie ahead. */
enum engine_end engine_run(struct engine *engine, int64_t start_us);

/* Offer no index from `requests` on. Open requests get to end, or time out. */
void engine_limit(struct engine *engine, uint64_t requests);
/* Offer no more, and end the open requests as `stopped`. */
void engine_halt(struct engine *engine);
/* How many requests, of all clients, a limit allows; UINT64_MAX if there is none. */
uint64_t engine_requests(const struct engine *engine);

const struct offer *schedule_offer(const struct engine_setup *setup, uint64_t index);
/* When an index is due, from the start; and how many are due by a time. Both go round.
 */
int64_t schedule_due_us(const struct engine_setup *setup, uint64_t index);
uint64_t schedule_due_by(const struct engine_setup *setup, int64_t time_us);

/* Its X-Request-Id, of one length for all. A retry adds -2, -3 and so on. */
const char *engine_request_id(struct arena *arena, const char *nonce, uint64_t index);
