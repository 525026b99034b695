/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/inference/alone.h"

#include <unistd.h>

#include "base/clock.h"
#include "probes/inference/conduct.h"
#include "probes/inference/server.h"

/* For the first lines to be written, so that they make no request late. */
enum { LEAD_US = 5000 };

struct solo {
    struct engine_setup setup;
    struct outlet *outlet;
    struct server_watch *watch;
    int64_t start_us; /* 0 in the warm-up */
};

static void emit(void *context, json_t *line)
{
    const struct solo *solo = context;
    server_watch_note(solo->watch, line);
    outlet_put(solo->outlet, line);
}

static void heed(void *context, struct engine *engine)
{
    const struct solo *solo = context;
    enum conduct_wish wish = conduct_take_signal(&solo->setup, solo->start_us != 0);
    if (wish == WISH_HALT)
        engine_halt(engine);
    if (wish != WISH_LIMIT || engine_requests(engine) != UINT64_MAX)
        return;
    json_t *line = conduct_stop(&solo->setup, clock_steady_us() - solo->start_us);
    engine_limit(engine, (uint64_t)json_get_integer(line, "requests", 0));
    outlet_put(solo->outlet, line);
}

static enum engine_end offer_traffic(struct solo *solo, struct engine *engine)
{
    enum engine_end end = engine_warm_up(engine);
    if (end != ENGINE_DONE)
        return end;
    server_watch_before(solo->watch);
    solo->start_us = clock_steady_us() + LEAD_US;
    outlet_put(solo->outlet, conduct_start(LEAD_US));
    server_watch_start(solo->watch, solo->start_us);
    end = engine_run(engine, solo->start_us);
    if (end == ENGINE_DONE)
        server_watch_after(solo->watch);
    return end;
}

static bool run(struct solo *solo, struct inference_job *job)
{
    struct error err;
    struct engine *engine = engine_open(&solo->setup, &err);
    if (!engine) {
        outlet_put(solo->outlet, conduct_trouble(0, err.text));
        return false;
    }
    solo->watch = server_watch_open(job, solo->setup.nonce, solo->outlet);
    enum engine_end end = offer_traffic(solo, engine);
    server_watch_close(solo->watch);
    engine_close(engine);
    outlet_put(solo->outlet, end == ENGINE_HALTED
                                 ? conduct_trouble(0, "it was told to stop")
                                 : conduct_end(end));
    return end == ENGINE_DONE;
}

bool inference_run_alone(FILE *out, struct inference_job *job)
{
    struct error err;
    struct solo solo = {{.method = &job->method,
                         .offers = &job->offers,
                         .nonce = inference_nonce(&job->arena),
                         .clients = 1,
                         .goes_round = job->goes_round,
                         .emit = emit,
                         .stop_fd = conduct_catch_signals(&err),
                         .heed = heed,
                         .context = &solo}};
    if (solo.setup.stop_fd >= 0)
        solo.outlet = outlet_open(out, &err);
    if (!solo.outlet) {
        fprintf(stderr, "shakedown: %s\n", err.text);
        return false;
    }
    outlet_put(solo.outlet, inference_first_line(job));
    bool is_done = run(&solo, job);
    close(solo.setup.stop_fd);
    return outlet_close(solo.outlet) && is_done;
}
