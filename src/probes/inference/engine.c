/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/inference/engine.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "probes/inference/flights.h"

enum {
    TICK_US = 1000000,
    BUILD_US = 200, /* on bodies, in one round */
    BURST = 16,     /* requests that are sent before any socket gets its turn */
};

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
        flights_launch(engine, engine->next, stock_take(&engine->stock), due_us);
        engine->next += engine->setup.clients;
    }
}

static void tick(struct engine *engine, int64_t now_us)
{
    const struct flight *flight;
    json_int_t open = 0;
    TAILQ_FOREACH(flight, &engine->by_due, by_due)
    open += flight->stream != NULL;
    json_t *line = json_pack("{ss sI sI sI so so}", "inference", "tick", "client",
                             (json_int_t)engine->setup.client, "t",
                             (json_int_t)(now_us - engine->start_us), "open", open,
                             "gaps", time_bins_take(&engine->gaps), "blind",
                             time_bins_take(&engine->blind));
    if (engine->next > engine->setup.client)
        json_object_set_new(line, "latest",
                            json_integer(schedule_due_us(
                                &engine->setup, engine->next - engine->setup.clients)));
    engine->setup.emit(engine->setup.context, line);
    engine->tick_us = now_us + TICK_US - (now_us - engine->start_us) % TICK_US;
}

static int64_t sooner(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* Returns when there is something to do again. */
static int64_t keep_time(struct engine *engine)
{
    int64_t wake_us = flights_keep_time(engine), now_us = clock_steady_us();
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
    flights_stop(engine);
}

enum engine_end engine_warm_up(struct engine *engine)
{
    for (uint64_t i = 0; i < (uint64_t)engine->setup.method->warmup && !engine->end;
         i++) {
        struct body *body = stock_warm_up(&engine->stock, i);
        flights_launch(engine, i, body, clock_steady_us());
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
    struct http_service service =
        flights_service(arena_printf(&engine->arena, "%s%s/completions", method->url,
                                     method->is_chat ? "/chat" : ""),
                        method->ca_file);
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
