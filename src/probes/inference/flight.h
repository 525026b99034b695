/* SPDX-License-Identifier: Apache-2.0
 * One request, from when it is due until its line. Times are clock_steady_us(). */
#pragma once

#include "probes/inference/bodies.h"
#include "probes/inference/reply.h"

struct flight {
    TAILQ_ENTRY(flight) by_due, by_alarm;
    struct engine *engine;
    const struct offer *offer;
    uint64_t index;
    bool is_warmup;
    struct body *body;
    int64_t due_us, sent_us, held_us; /* the last two are of the first attempt */
    int64_t alarm_us; /* for the next attempt, or for hanging up; 0 for none */
    json_t *earlier;

    /* Of the attempt. Without a stream, it waits for that to begin. */
    struct http_stream *stream;
    struct reply reply;
    int64_t first_us, latest_us, ended_us; /* the first two are of chunks */
    int64_t retry_after_us;
};

struct flight *flight_new(const struct engine_setup *setup,
                          const struct tenants *tenants, uint64_t index,
                          struct body *body);
void flight_free(struct flight *flight);

void flight_send(struct flight *flight, const struct engine_setup *setup,
                 struct http_streams *streams);
/* After an attempt: the pause before the next; -1 if there is to be none. */
int64_t flight_pause_us(const struct flight *flight,
                        const struct inference_method *method);
/* Puts the attempt among the earlier ones. */
void flight_start_over(struct flight *flight);

/* Its `request` line, and whether that shows a leak or a wrong answer. */
json_t *flight_line(struct flight *flight, const struct engine_setup *setup,
                    int64_t start_us, bool *is_wrong);
