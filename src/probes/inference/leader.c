/* SPDX-License-Identifier: Apache-2.0
 * The leader of several clients. It sends no request, so it may wait for the server. */
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "probes/inference/conduct.h"
#include "probes/inference/server.h"
#include "probes/inference/team.h"
#include "probes/lobby.h"

enum {
    POLL_MS = 20,
    WAIT_MS = 120000,
    SHORTEST_SILENCE_US = 5000000, /* a member that sends ticks each second */
    /* For an order to reach all members before its time, beyond their round trips. */
    START_LEAD_US = 250000,
    STOP_LEAD_US = 1000000,
    FAREWELL_US = 2000000,
    EARLIEST_US = 600000000, /* far more than a member's clock can be ahead */
};

enum client_state {
    CLIENT_ABSENT,
    CLIENT_PREPARING,
    CLIENT_IDLE,
    CLIENT_WARMING,
    CLIENT_SENDING,
    CLIENT_GONE,
};

struct team_client {
    struct mail mail;
    enum client_state state;
};

struct team {
    struct inference_job *job;
    struct engine_setup setup; /* for the schedule */
    struct lobby lobby;
    struct team_client *clients;
    json_t *order; /* the job */
    struct outlet *outlet;
    struct server_watch *watch;
    int64_t wait_us, longest_trip_us;
    int64_t start_us; /* 0 until it is chosen */
    enum engine_end end;
    bool has_limit, is_closing;
};

static bool has_any(const struct team *team, enum client_state state)
{
    for (size_t i = 0; i < team->lobby.count; i++)
        if (team->clients[i].state == state)
            return true;
    return false;
}

static void tell_all(struct team *team, json_t *order)
{
    for (size_t i = 0; i < team->lobby.count; i++)
        mail_post(&team->clients[i].mail, order);
    json_decref(order);
}

static void halt(struct team *team, enum engine_end end)
{
    if (team->end == ENGINE_DONE)
        tell_all(team, json_pack("{sb}", "halt", true));
    team->end = team->end == ENGINE_ABORTED ? ENGINE_ABORTED : end;
}

/* The rest would be another traffic than the agreed one, so they stop too. */
static void give_up(struct team *team, size_t seat, const char *how)
{
    struct inference_job *job = team->job;
    bool is_news = team->clients[seat].state != CLIENT_GONE && !team->is_closing;
    team->clients[seat].state = CLIENT_GONE;
    if (!is_news)
        return;
    outlet_put(team->outlet,
               conduct_trouble((int)seat, arena_printf(&job->arena, "%s: %s",
                                                       job->clients.items[seat], how)));
    halt(team, ENGINE_HALTED);
}

static void greet(void *context, size_t seat, const json_t *hello)
{
    struct team *team = context;
    struct team_client *client = &team->clients[seat];
    (void)hello;
    tcp_send_at_once(client->mail.fd);
    client->state = team->end == ENGINE_DONE ? CLIENT_PREPARING : CLIENT_IDLE;
    if (client->state == CLIENT_PREPARING)
        mail_post(&client->mail, team->order);
}

/* The watch keeps a byte for each index, up to the highest. */
static bool could_be_due(const struct team *team, const json_t *line)
{
    int64_t elapsed_us = team->start_us ? clock_steady_us() - team->start_us : 0;
    uint64_t due = team->job->goes_round
                       ? schedule_due_by(&team->setup, elapsed_us + EARLIEST_US)
                       : team->job->offers.count;
    return json_is_true(json_object_get(line, "warmup")) ||
           (uint64_t)json_get_integer(line, "index", 0) < due;
}

static void hear(void *context, size_t seat, json_t *message)
{
    struct team *team = context;
    struct team_client *client = &team->clients[seat];
    int64_t trip_us = json_get_integer(message, "set", -1),
            end = json_get_integer(message, "ended", -1);
    if (json_get_text(message, "inference")) {
        if (could_be_due(team, message))
            server_watch_note(team->watch, message);
        outlet_put(team->outlet, json_incref(message));
    } else if (json_object_get(message, "ping")) {
        mail_send(&client->mail,
                  json_pack("{sI}", "pong", (json_int_t)clock_steady_us()));
    } else if (trip_us >= 0 && client->state == CLIENT_PREPARING) {
        client->state = CLIENT_IDLE;
        if (trip_us > team->longest_trip_us && trip_us < team->wait_us)
            team->longest_trip_us = trip_us;
    } else if (end >= 0 && client->state != CLIENT_GONE) {
        client->state = CLIENT_IDLE;
        if (end != ENGINE_DONE)
            halt(team, end == ENGINE_ABORTED ? ENGINE_ABORTED : ENGINE_HALTED);
    } else if (json_get_text(message, "problem")) {
        give_up(team, seat, json_get_text(message, "problem"));
    } else if (json_object_get(message, "gone")) {
        give_up(team, seat, "its process ended");
    }
}

static void lose(void *context, size_t seat)
{
    give_up(context, seat, "its process ended, or its connection broke");
}

static void check_silence(struct team *team)
{
    int64_t longest_us =
        team->wait_us > SHORTEST_SILENCE_US ? team->wait_us : SHORTEST_SILENCE_US;
    for (size_t i = 0; i < team->lobby.count; i++) {
        enum client_state state = team->clients[i].state;
        int64_t reply_us =
            state == CLIENT_WARMING ? (int64_t)(team->job->method.timeout_s * 1e6) : 0;
        if (state == CLIENT_ABSENT || state == CLIENT_IDLE)
            team->lobby.seats[i].heard_us = team->lobby.pumped_us;
        else if (lobby_silence_us(&team->lobby, i) > longest_us + reply_us)
            give_up(team, i, "it fell silent");
    }
}

/* All must stop at the same index, so that lies a little ahead. */
static void stop_offering(struct team *team)
{
    json_t *line = conduct_stop(&team->setup, clock_steady_us() - team->start_us +
                                                  STOP_LEAD_US + team->longest_trip_us);
    tell_all(team, json_pack("{sO}", "limit", json_object_get(line, "requests")));
    outlet_put(team->outlet, line);
    team->has_limit = true;
}

static void heed_signals(struct team *team)
{
    enum conduct_wish wish = conduct_take_signal(&team->setup, team->start_us != 0);
    if (wish == WISH_LIMIT && !team->has_limit && team->end == ENGINE_DONE)
        stop_offering(team);
    if (wish != WISH_HALT || team->is_closing)
        return;
    tcp_door_close(&team->lobby.door);
    if (team->end == ENGINE_DONE)
        outlet_put(team->outlet, conduct_trouble(-1, "the leader was told to stop"));
    halt(team, ENGINE_HALTED);
}

static void pump(struct team *team)
{
    lobby_pump(&team->lobby, POLL_MS, &(struct lobby_ears){greet, hear, lose}, team);
    check_silence(team);
    heed_signals(team);
}

/* Returns whether the run goes on. */
static bool await_none(struct team *team, enum client_state state)
{
    while (has_any(team, state))
        pump(team);
    return team->end == ENGINE_DONE;
}

static bool gather(struct team *team)
{
    int64_t until_us = clock_steady_us() + team->wait_us;
    while (team->lobby.door.is_open && clock_steady_us() < until_us)
        pump(team);
    for (size_t i = 0; i < team->lobby.count && team->lobby.door.is_open; i++)
        if (team->clients[i].state == CLIENT_ABSENT)
            give_up(team, i,
                    arena_printf(&team->job->arena, "it did not join within %g s",
                                 (double)team->wait_us / 1e6));
    tcp_door_close(&team->lobby.door);
    return await_none(team, CLIENT_PREPARING);
}

static bool warm_up(struct team *team)
{
    team->clients->state = CLIENT_WARMING;
    mail_send(&team->clients->mail, json_pack("{sb}", "warm", true));
    return await_none(team, CLIENT_WARMING);
}

static void offer_traffic(struct team *team)
{
    server_watch_before(team->watch);
    pump(team);
    if (team->end != ENGINE_DONE)
        return;
    int64_t lead_us = START_LEAD_US + team->longest_trip_us;
    team->start_us = clock_steady_us() + lead_us;
    outlet_put(team->outlet, conduct_start(lead_us));
    tell_all(team, json_pack("{sI}", "start", (json_int_t)team->start_us));
    for (size_t i = 0; i < team->lobby.count; i++)
        team->clients[i].state = CLIENT_SENDING;
    server_watch_start(team->watch, team->start_us);
    await_none(team, CLIENT_SENDING);
}

/* To hang up with their words unread might lose them ours. */
static void dismiss(struct team *team)
{
    int64_t until_us = clock_steady_us() + FAREWELL_US;
    team->is_closing = true;
    tell_all(team, json_pack("{sb}", "bye", true));
    while (has_any(team, CLIENT_IDLE) && clock_steady_us() < until_us)
        pump(team);
    for (size_t i = 0; i < team->lobby.count; i++)
        mail_release(&team->clients[i].mail);
}

static void run(struct team *team)
{
    team->watch = server_watch_open(team->job, team->setup.nonce, team->outlet);
    if (gather(team) && warm_up(team))
        offer_traffic(team);
    dismiss(team);
    if (team->end == ENGINE_DONE)
        server_watch_after(team->watch);
    server_watch_close(team->watch);
    if (team->end != ENGINE_HALTED)
        outlet_put(team->outlet, conduct_end(team->end));
}

static int open_team(struct team *team, FILE *out, const char *bind, struct error *err)
{
    struct inference_job *job = team->job;
    team->clients = ARENA_ARRAY(&job->arena, struct team_client, job->clients.count);
    lobby_prepare(&team->lobby, job->clients.count, INFERENCE_VERSION);
    for (size_t i = 0; i < job->clients.count; i++)
        lobby_reserve(&team->lobby, i, &team->clients[i].mail);
    team->order = json_pack("{sO so ss}", "job", job->described, "trace",
                            json_text(job->trace_text), "nonce", team->setup.nonce);
    if (json_dumpb(team->order, NULL, 0, 0) > TRAFFIC_MOST_SHARED_BYTES)
        return error_set(err, "a trace that clients share has at most %d MiB",
                         TRAFFIC_MOST_SHARED_BYTES >> 20);
    if ((team->setup.stop_fd = conduct_catch_signals(err)) < 0 ||
        lobby_open(&team->lobby, out, bind, err) < 0)
        return -1;
    team->outlet = outlet_open(out, err);
    return team->outlet ? 0 : -1;
}

bool inference_lead(FILE *out, const struct probe_request *request,
                    struct inference_job *job)
{
    struct team team = {job,
                        {.method = &job->method,
                         .offers = &job->offers,
                         .nonce = inference_nonce(&job->arena),
                         .goes_round = job->goes_round,
                         .stop_fd = -1},
                        .wait_us =
                            (request->wait_ms ? request->wait_ms : WAIT_MS) * 1000};
    struct error err;
    probe_print(out, inference_first_line(job));
    if (open_team(&team, out, request->bind, &err) == 0)
        run(&team);
    else
        probe_print(out, conduct_trouble(-1, err.text));
    bool is_written = team.outlet && outlet_close(team.outlet);
    if (team.setup.stop_fd >= 0)
        close(team.setup.stop_fd);
    json_decref(team.order);
    lobby_release(&team.lobby);
    return is_written && team.end == ENGINE_DONE;
}
