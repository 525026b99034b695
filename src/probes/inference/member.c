/* SPDX-License-Identifier: Apache-2.0
 * One of several clients. */
#include <unistd.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "probes/inference/engine.h"
#include "probes/inference/outlet.h"
#include "probes/inference/team.h"
#include "probes/relay.h"
#include "probes/tcp/tcp.h"

enum { PINGS = 8, LEADER_SILENCE_MS = 60000 };

#define LATEST_US (INT64_MAX / 4) /* of the leader's clock, so that sums hold */

struct client_crew {
    struct mail *orders;
    struct outlet *outlet; /* to the same socket */
    struct inference_job job;
    struct engine *engine;
    int64_t shift_us; /* added to the leader's steady clock, gives ours */
    bool is_dismissed;
};

static void emit(void *context, json_t *line)
{
    const struct client_crew *crew = context;
    outlet_put(crew->outlet, line);
}

static void obey(struct client_crew *crew, const json_t *order)
{
    crew->is_dismissed |= json_object_get(order, "bye") != NULL;
    if (json_object_get(order, "limit"))
        engine_limit(crew->engine, (uint64_t)json_get_integer(order, "limit", 0));
    else if (json_object_get(order, "halt") || crew->is_dismissed)
        engine_halt(crew->engine);
}

static void heed(void *context, struct engine *engine)
{
    struct client_crew *crew = context;
    mail_pump(crew->orders);
    for (json_t *order; (order = mail_take(crew->orders)); json_decref(order))
        obey(crew, order);
    if (crew->orders->fd < 0)
        engine_halt(engine);
}

/* The leader read its clock within the round trip, so the shortest tells most. */
static void time_leader(struct client_crew *crew)
{
    int64_t shortest_us = INT64_MAX;
    for (int pongs = 0; pongs < PINGS && !crew->is_dismissed; pongs++) {
        int64_t sent_us = clock_steady_us();
        json_t *answer;
        emit(crew, json_pack("{sb}", "ping", true));
        while ((answer = mail_await(crew->orders)) &&
               !json_object_get(answer, "pong")) {
            obey(crew, answer);
            json_decref(answer);
        }
        int64_t trip_us = clock_steady_us() - sent_us;
        crew->is_dismissed |= !answer;
        if (answer && trip_us < shortest_us) {
            shortest_us = trip_us;
            crew->shift_us =
                sent_us + trip_us / 2 - json_get_clamped(answer, "pong", 0, LATEST_US);
        }
        json_decref(answer);
    }
    emit(crew, json_pack("{sI}", "set", (json_int_t)shortest_us));
}

static void follow_orders(struct client_crew *crew)
{
    for (json_t *order; !crew->is_dismissed && (order = mail_await(crew->orders));
         json_decref(order)) {
        bool warms = json_object_get(order, "warm");
        if (!warms && !json_object_get(order, "start")) {
            obey(crew, order);
            continue;
        }
        /* An order that came along with this one would not wake the engine. */
        heed(crew, crew->engine);
        int64_t start_us =
            json_get_clamped(order, "start", 0, LATEST_US) + crew->shift_us;
        enum engine_end end =
            warms ? engine_warm_up(crew->engine) : engine_run(crew->engine, start_us);
        emit(crew, json_pack("{si}", "ended", end));
    }
}

static void work(struct client_crew *crew, const json_t *order, int position)
{
    struct inference_job *job = &crew->job;
    struct engine_setup setup;
    struct error err;
    if (inference_job_take(json_object_get(order, "job"), json_get_text(order, "trace"),
                           job, &err) == 0) {
        setup = (struct engine_setup){.method = &job->method,
                                      .offers = &job->offers,
                                      .nonce = json_get_text(order, "nonce"),
                                      .client = (size_t)position,
                                      .clients = job->clients.count,
                                      .goes_round = job->goes_round,
                                      .emit = emit,
                                      .stop_fd = crew->orders->fd,
                                      .heed = heed,
                                      .context = crew};
        crew->engine = engine_open(&setup, &err);
    }
    if (crew->engine) {
        time_leader(crew);
        follow_orders(crew);
        engine_close(crew->engine);
    } else {
        emit(crew, json_pack("{so}", "problem", json_text(err.text)));
    }
    inference_job_release(job);
}

static void serve(struct mail *orders, int position)
{
    struct client_crew crew = {orders};
    struct error err;
    json_t *order = mail_await(orders);
    FILE *socket = json_get_text(order, "nonce") ? fdopen(dup(orders->fd), "w") : NULL;
    if (socket && (crew.outlet = outlet_open(socket, &err))) {
        work(&crew, order, position);
        outlet_close(crew.outlet);
    }
    if (socket)
        fclose(socket);
    json_decref(order);
}

static int start_crew(int position, struct mail *crew)
{
    int child = mail_fork(crew);
    if (child != 0)
        return child;
    serve(crew, position);
    _exit(0);
}

static int find_position(const struct probe_request *request, int64_t *position,
                         struct error *err)
{
    return probe_read_option(request, "--position", 0, HOSTLIST_LIMIT - 1, position,
                             err);
}

int inference_check_team(const struct probe_request *request, struct error *err)
{
    static const char *const of_member[] = {"raw",      "json", "all", "connect",
                                            "position", "wait", NULL};
    int64_t position = -1;
    if (find_position(request, &position, err) < 0)
        return -1;
    if ((request->connect != NULL) != (position >= 0))
        return error_set(err, "--connect and --position go together");
    VEC_EACH(option, &request->options)
        if (request->connect && text_index(option->key, of_member) < 0)
            return error_set(err,
                             "--%s cannot go with --connect: the leader has the job",
                             option->key);
    if (request->serve && !pairs_get(&request->options, "job"))
        return error_set(err, "--serve goes with --job");
    if (request->serve || request->connect)
        return tcp_check_ends(request, err);
    return request->bind || request->wait_ms
               ? error_set(err, "--bind and --wait go with --serve")
               : 0;
}

bool inference_follow(FILE *out, const struct probe_request *request)
{
    struct error err;
    int64_t position = 0;
    find_position(request, &position, &err);
    return relay_follow(out, request,
                        &(struct relay_plan){"inference-member", INFERENCE_VERSION,
                                             (int)position, start_crew,
                                             LEADER_SILENCE_MS});
}
