/* SPDX-License-Identifier: Apache-2.0
 * The engine's open requests: their answers, retries and deadlines. */
#pragma once

#include "probes/inference/flight.h"
#include "probes/inference/times.h"

TAILQ_HEAD(flights, flight);

struct engine {
    struct arena arena;
    struct engine_setup setup;
    struct tenants tenants;
    struct stock stock;
    struct http_streams *streams;
    struct flights by_due, by_alarm;
    int64_t timeout_us, lag_us, start_us;
    int64_t tick_us; /* the next; INT64_MAX in the warm-up */
    uint64_t next, requests;
    enum engine_end end;
    bool has_started, has_complained;
    struct time_bins gaps, blind;
};

/* Its handlers take a flight. */
struct http_service flights_service(const char *url, const char *ca_file);
/* In the order in which they are due. The flight owns the body. */
void flights_launch(struct engine *engine, uint64_t index, struct body *body,
                    int64_t due_us);
/* Between rounds. Returns when it has something to do again. */
int64_t flights_keep_time(struct engine *engine);
/* Once the engine has its `end`. */
void flights_stop(struct engine *engine);
