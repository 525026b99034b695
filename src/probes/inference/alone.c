/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/inference/alone.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "probes/inference/engine.h"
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

static void tell_trouble(const struct solo *solo, const char *text)
{
    outlet_put(solo->outlet, json_pack("{ss si so}", "inference", "trouble", "client",
                                       0, "text", json_text(text)));
}

static void stop_offering(const struct solo *solo, struct engine *engine)
{
    int64_t time_us = clock_steady_us() - solo->start_us;
    uint64_t requests = schedule_due_by(&solo->setup, time_us);
    engine_limit(engine, requests);
    outlet_put(
        solo->outlet,
        json_pack(
            "{ss sI sI sI}", "inference", "stop", "t",
            (json_int_t)(time_us > 0 ? time_us : 0), "requests", (json_int_t)requests,
            "span",
            (json_int_t)(requests ? schedule_due_us(&solo->setup, requests - 1) : 0)));
}

/* SIGTERM is how a drill's traffic ends, and may come more than once. */
static void heed(void *context, struct engine *engine)
{
    const struct solo *solo = context;
    struct signalfd_siginfo signal;
    if (read(solo->setup.stop_fd, &signal, sizeof signal) != (ssize_t)sizeof signal)
        return;
    if (!solo->setup.goes_round || !solo->start_us || signal.ssi_signo != SIGTERM)
        engine_halt(engine);
    else if (engine_requests(engine) == UINT64_MAX)
        stop_offering(solo, engine);
}

static int catch_signals(void)
{
    struct sigaction hangup;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 &&
        hangup.sa_handler != SIG_IGN) /* nohup */
        sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

static enum engine_end offer_traffic(struct solo *solo, struct engine *engine)
{
    enum engine_end end = engine_warm_up(engine);
    if (end != ENGINE_DONE)
        return end;
    server_watch_before(solo->watch);
    solo->start_us = clock_steady_us() + LEAD_US;
    outlet_put(solo->outlet, json_pack("{ss sI}", "inference", "start", "epoch",
                                       (json_int_t)clock_now_us() + LEAD_US));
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
        tell_trouble(solo, err.text);
        return false;
    }
    solo->watch = server_watch_open(job, solo->setup.nonce, solo->outlet);
    enum engine_end end = offer_traffic(solo, engine);
    server_watch_close(solo->watch);
    engine_close(engine);
    if (end == ENGINE_HALTED)
        tell_trouble(solo, "it was told to stop");
    else
        outlet_put(solo->outlet,
                   json_pack("{ss}", "end", end == ENGINE_DONE ? "done" : "aborted"));
    return end == ENGINE_DONE;
}

bool inference_run_alone(FILE *out, struct inference_job *job)
{
    struct solo solo = {{.method = &job->method,
                         .offers = &job->offers,
                         .nonce = inference_nonce(&job->arena),
                         .clients = 1,
                         .goes_round = job->goes_round,
                         .emit = emit,
                         .stop_fd = catch_signals(),
                         .heed = heed,
                         .context = &solo}};
    struct error err;
    if (solo.setup.stop_fd < 0)
        error_format(&err, "cannot wait for signals: %s", strerror(errno));
    else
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
