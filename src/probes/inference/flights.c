/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/inference/flights.h"

#include "base/clock.h"

enum { LINGER_US = 1000000 }; /* for the end of a body that has said its last */

static void clear_alarm(struct flight *flight)
{
    if (flight->alarm_us)
        TAILQ_REMOVE(&flight->engine->by_alarm, flight, by_alarm);
    flight->alarm_us = 0;
}

static void set_alarm(struct flight *flight, int64_t alarm_us)
{
    struct flights *list = &flight->engine->by_alarm;
    clear_alarm(flight);
    flight->alarm_us = alarm_us;
    struct flight *before = TAILQ_LAST(list, flights);
    while (before && before->alarm_us > alarm_us)
        before = TAILQ_PREV(before, flights, by_alarm);
    if (before)
        TAILQ_INSERT_AFTER(list, before, flight, by_alarm);
    else
        TAILQ_INSERT_HEAD(list, flight, by_alarm);
}

static void complain(struct engine *engine, const char *cause)
{
    if (engine->has_complained)
        return;
    engine->has_complained = true;
    engine->setup.emit(
        engine->setup.context,
        json_pack("{ss sI so}", "inference", "trouble", "client",
                  (json_int_t)engine->setup.client, "text",
                  json_text(arena_printf(&engine->arena, "a request failed here: %s",
                                         cause))));
}

static void land(struct flight *flight)
{
    struct engine *engine = flight->engine;
    bool is_wrong;
    if (flight->reply.ended == ENDED_LOCAL)
        complain(engine, buffer_text(&flight->reply.complaint));
    engine->setup.emit(engine->setup.context, flight_line(flight, &engine->setup,
                                                          engine->start_us, &is_wrong));
    if (is_wrong)
        engine->end = ENGINE_ABORTED;
    clear_alarm(flight);
    TAILQ_REMOVE(&engine->by_due, flight, by_due);
    flight_free(flight);
}

/* Once the reply has its ending, and the stream is gone. */
static void retry_or_land(struct flight *flight)
{
    const struct engine *engine = flight->engine;
    int64_t now_us = clock_steady_us(),
            deadline_us = flight->due_us + engine->timeout_us,
            pause_us = flight_pause_us(flight, engine->setup.method);
    flight->stream = NULL;
    flight->ended_us = flight->ended_us ? flight->ended_us : now_us;
    if (pause_us < 0 || now_us + pause_us >= deadline_us || engine->end) {
        land(flight);
        return;
    }
    flight_start_over(flight);
    set_alarm(flight, now_us + pause_us);
}

static void give_up(struct flight *flight, enum ending ending, const char *cause)
{
    if (flight->stream)
        http_stream_cancel(flight->stream);
    reply_give_up(&flight->reply, ending, cause);
    retry_or_land(flight);
}

/* What is read after the deadline completes no request. But if it may have lain here
 * since well before, the service is not to blame. */
static void mind_deadline(struct flight *flight, const struct http_piece *piece)
{
    int64_t deadline_us = flight->due_us + flight->engine->timeout_us;
    if (piece->read_us <= deadline_us)
        return;
    if (piece->read_us - piece->blind_us < deadline_us - flight->engine->lag_us)
        reply_give_up(&flight->reply, ENDED_LOCAL,
                      "the client did not read the answer before its timeout");
    else
        reply_give_up(&flight->reply, ENDED_TIMEOUT, "");
}

static void take_header(void *context, const struct http_piece *line)
{
    struct flight *flight = context;
    int64_t pause_us = http_retry_after_us(line);
    reply_take_header(&flight->reply, line);
    if (!flight->earlier && !flight->held_us)
        flight->held_us = line->held_us;
    if (pause_us >= 0)
        flight->retry_after_us = pause_us;
    if (flight->reply.leaked)
        flight->engine->end = ENGINE_ABORTED;
}

static void time_chunks(struct flight *flight, const struct http_piece *piece,
                        uint32_t chunks)
{
    struct engine *engine = flight->engine;
    if (!flight->is_warmup) {
        if (flight->first_us)
            time_bins_add(&engine->gaps, piece->read_us - flight->latest_us, 1);
        time_bins_add(&engine->gaps, 0, chunks - 1);
        time_bins_add(&engine->blind, piece->blind_us, chunks);
    }
    flight->first_us = flight->first_us ? flight->first_us : piece->read_us;
    flight->latest_us = piece->read_us;
}

static void take_body(void *context, const struct http_piece *piece)
{
    struct flight *flight = context;
    struct reply *reply = &flight->reply;
    int before = reply->chunks;
    mind_deadline(flight, piece);
    reply_take_body(reply, piece);
    if (reply->chunks > before)
        time_chunks(flight, piece, (uint32_t)(reply->chunks - before));
    if (reply->leaked)
        flight->engine->end = ENGINE_ABORTED;
    if (reply->ended && !flight->ended_us) {
        flight->ended_us = piece->read_us;
        set_alarm(flight, piece->read_us + LINGER_US);
    }
}

static void take_end(void *context, enum http_ending ending, const char *complaint)
{
    struct flight *flight = context;
    int before = flight->reply.chunks;
    const struct http_piece end = {.read_us = clock_steady_us()};
    mind_deadline(flight, &end);
    reply_end(&flight->reply, ending, complaint);
    if (flight->reply.chunks > before)
        time_chunks(flight, &end, 1);
    retry_or_land(flight);
}

void flights_launch(struct engine *engine, uint64_t index, struct body *body,
                    int64_t due_us)
{
    struct flight *flight = flight_new(&engine->setup, &engine->tenants, index, body);
    flight->engine = engine;
    flight->is_warmup = !engine->has_started;
    flight->due_us = due_us;
    flight->sent_us = clock_steady_us();
    TAILQ_INSERT_TAIL(&engine->by_due, flight, by_due);
    if (flight->sent_us - due_us < engine->timeout_us)
        flight_send(flight, &engine->setup, engine->streams);
    else
        give_up(flight, ENDED_LOCAL, "the client was later than the whole timeout");
}

int64_t flights_keep_time(struct engine *engine)
{
    int64_t now_us = clock_steady_us(),
            swept_us = http_streams_swept_us(engine->streams), wake_us = INT64_MAX;
    struct flight *flight;
    while ((flight = TAILQ_FIRST(&engine->by_due)) &&
           (wake_us = flight->due_us + engine->timeout_us) <= swept_us)
        give_up(flight, ENDED_TIMEOUT, "");
    while (!engine->end && (flight = TAILQ_FIRST(&engine->by_alarm)) &&
           flight->alarm_us <= now_us) {
        clear_alarm(flight);
        if (flight->stream)
            give_up(flight, ENDED_TIMEOUT, "");
        else
            flight_send(flight, &engine->setup, engine->streams);
    }
    flight = TAILQ_FIRST(&engine->by_alarm);
    return flight && flight->alarm_us < wake_us ? flight->alarm_us : wake_us;
}

void flights_stop(struct engine *engine)
{
    while (!TAILQ_EMPTY(&engine->by_due))
        give_up(TAILQ_FIRST(&engine->by_due), ENDED_STOPPED, "");
}

struct http_service flights_service(const char *url, const char *ca_file)
{
    return (struct http_service){url, ca_file, take_header, take_body, take_end};
}
