/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/inference/engine.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "probes/inference/flight.h"
#include "probes/inference/times.h"

enum {
    TICK_US = 1000000,
    LINGER_US = 1000000, /* for the end of a body that has said its last */
    BUILD_US = 200,      /* on bodies, in one round */
    BURST = 16,          /* requests that are sent before any socket gets its turn */
};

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

static void emit(struct engine *engine, json_t *line)
{
    engine->setup.emit(engine->setup.context, line);
}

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
    emit(engine, json_pack("{ss sI so}", "inference", "trouble", "client",
                           (json_int_t)engine->setup.client, "text",
                           json_text(arena_printf(
                               &engine->arena, "a request failed here: %s", cause))));
}

static void land(struct flight *flight)
{
    struct engine *engine = flight->engine;
    bool is_wrong;
    if (flight->reply.ended == ENDED_LOCAL)
        complain(engine, buffer_text(&flight->reply.complaint));
    emit(engine, flight_line(flight, &engine->setup, engine->start_us, &is_wrong));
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

static void launch(struct engine *engine, uint64_t index, struct body *body,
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

static int64_t next_due_us(const struct engine *engine)
{
    return engine->has_started && engine->next < engine->requests
               ? engine->start_us + schedule_due_us(&engine->setup, engine->next)
               : INT64_MAX;
}

static void launch_due(struct engine *engine)
{
    for (int i = 0; i < BURST && !engine->end; i++) {
        int64_t due_us = next_due_us(engine);
        if (due_us > clock_steady_us())
            return;
        launch(engine, engine->next, stock_take(&engine->stock), due_us);
        engine->next += engine->setup.clients;
    }
}

static void tick(struct engine *engine, int64_t now_us)
{
    const struct flight *flight;
    json_int_t open = 0;
    TAILQ_FOREACH(flight, &engine->by_due, by_due)
    open += flight->stream != NULL;
    emit(engine, json_pack("{ss sI sI sI so so}", "inference", "tick", "client",
                           (json_int_t)engine->setup.client, "t",
                           (json_int_t)(now_us - engine->start_us), "open", open,
                           "gaps", time_bins_take(&engine->gaps), "blind",
                           time_bins_take(&engine->blind)));
    engine->tick_us = now_us + TICK_US - (now_us - engine->start_us) % TICK_US;
}

static int64_t sooner(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* Returns when there is something to do again. */
static int64_t keep_time(struct engine *engine)
{
    int64_t now_us = clock_steady_us(), wake_us = INT64_MAX;
    struct flight *flight;
    while ((flight = TAILQ_FIRST(&engine->by_due)) &&
           (wake_us = flight->due_us + engine->timeout_us) <=
               http_streams_swept_us(engine->streams))
        give_up(flight, ENDED_TIMEOUT, "");
    while (!engine->end && (flight = TAILQ_FIRST(&engine->by_alarm)) &&
           flight->alarm_us <= now_us) {
        clear_alarm(flight);
        if (flight->stream)
            give_up(flight, ENDED_TIMEOUT, "");
        else
            flight_send(flight, &engine->setup, engine->streams);
    }
    if ((flight = TAILQ_FIRST(&engine->by_alarm)))
        wake_us = sooner(wake_us, flight->alarm_us);
    if (engine->tick_us <= now_us)
        tick(engine, now_us);
    return sooner(sooner(wake_us, engine->tick_us), next_due_us(engine));
}

static void restock(struct engine *engine, int64_t wake_us)
{
    int64_t now_us = clock_steady_us(), until_us = sooner(now_us + BUILD_US, wake_us);
    while (engine->has_started && now_us < until_us &&
           engine->stock.next < engine->requests &&
           stock_add(&engine->stock, now_us - engine->start_us))
        now_us = clock_steady_us();
}

static void heed(struct engine *engine)
{
    struct error ignored;
    if (engine->setup.heed) {
        engine->setup.heed(engine->setup.context, engine);
        return;
    }
    http_streams_watch(engine->streams, -1, &ignored);
    if (engine->setup.goes_round && engine->has_started)
        engine_limit(engine, schedule_due_by(&engine->setup,
                                             clock_steady_us() - engine->start_us));
    else
        engine_halt(engine);
}

static bool has_work(const struct engine *engine)
{
    return !engine->end &&
           (!TAILQ_EMPTY(&engine->by_due) || next_due_us(engine) < INT64_MAX);
}

/* Requests that fall due go between the sockets, so a long round makes none late. */
static void fly(struct engine *engine)
{
    for (int64_t wake_us = keep_time(engine); has_work(engine);
         wake_us = keep_time(engine)) {
        restock(engine, wake_us);
        if (http_streams_wait(engine->streams, wake_us))
            heed(engine);
        do
            launch_due(engine);
        while (!engine->end && http_streams_step(engine->streams));
    }
    while (!TAILQ_EMPTY(&engine->by_due))
        give_up(TAILQ_FIRST(&engine->by_due), ENDED_STOPPED, "");
}

enum engine_end engine_warm_up(struct engine *engine)
{
    for (uint64_t i = 0; i < (uint64_t)engine->setup.method->warmup && !engine->end;
         i++) {
        struct body *body = stock_warm_up(&engine->stock, i);
        launch(engine, i, body, clock_steady_us());
        fly(engine);
    }
    return engine->end;
}

enum engine_end engine_run(struct engine *engine, int64_t start_us)
{
    engine->start_us = start_us;
    engine->tick_us = start_us + TICK_US;
    engine->has_started = true;
    fly(engine);
    int64_t now_us = clock_steady_us();
    tick(engine, now_us > start_us ? now_us : start_us);
    return engine->end;
}

void engine_limit(struct engine *engine, uint64_t requests)
{
    engine->requests = requests < engine->requests ? requests : engine->requests;
}

void engine_halt(struct engine *engine)
{
    engine->end = engine->end ? engine->end : ENGINE_HALTED;
}

uint64_t engine_requests(const struct engine *engine)
{
    return engine->requests;
}

static int check_authorities(const struct inference_method *method, struct error *err)
{
    return method->ca_file && access(method->ca_file, R_OK) < 0
               ? error_set(err, "the CA file %s: %s", method->ca_file, strerror(errno))
               : 0;
}

int engine_check(struct arena *arena, const struct inference_method *method,
                 struct error *err)
{
    struct tenants tenants = {0};
    return tenants_read(arena, method, "", &tenants, err) < 0
               ? -1
               : check_authorities(method, err);
}

static int open_streams(struct engine *engine, struct error *err)
{
    const struct inference_method *method = engine->setup.method;
    struct http_service service = {arena_printf(&engine->arena, "%s%s/completions",
                                                method->url,
                                                method->is_chat ? "/chat" : ""),
                                   method->ca_file, take_header, take_body, take_end};
    if (check_authorities(method, err) < 0)
        return -1;
    engine->streams = http_streams_open(&service, err);
    return engine->streams
               ? http_streams_watch(engine->streams, engine->setup.stop_fd, err)
               : -1;
}

struct engine *engine_open(const struct engine_setup *setup, struct error *err)
{
    struct engine *engine = memory_required(calloc(1, sizeof *engine));
    engine->setup = *setup;
    engine->timeout_us = llround(setup->method->timeout_s * 1e6);
    engine->lag_us = llround(setup->method->lag_s * 1e6);
    engine->tick_us = INT64_MAX;
    engine->next = setup->client;
    engine->requests = setup->goes_round ? UINT64_MAX : setup->offers->count;
    TAILQ_INIT(&engine->by_due);
    TAILQ_INIT(&engine->by_alarm);
    stock_open(&engine->stock, &engine->setup);
    if (tenants_read(&engine->arena, setup->method, setup->nonce, &engine->tenants,
                     err) < 0 ||
        open_streams(engine, err) < 0) {
        engine_close(engine);
        return NULL;
    }
    while (stock_add(&engine->stock, 0))
        continue;
    return engine;
}

void engine_close(struct engine *engine)
{
    if (!engine)
        return;
    http_streams_close(engine->streams);
    stock_release(&engine->stock);
    arena_release(&engine->arena);
    free(engine);
}
