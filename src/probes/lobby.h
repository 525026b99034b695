/* SPDX-License-Identifier: Apache-2.0 */
/* How the nodes of a job meet its leader. Each shows the token's secret, and then says
 * its `position` and `version`; one that cannot be seated is told `refused`. */
#pragma once

#include "probes/mail.h"
#include "probes/tcp/tcp.h"

/* What a leader does with the news from a seat. Each is optional, and the messages stay
 * the lobby's. */
struct lobby_ears {
    void (*greet)(void *hub, size_t seat, const json_t *hello);
    void (*hear)(void *hub, size_t seat, json_t *message);
    void (*lose)(void *hub, size_t seat); /* after its last words */
};

struct lobby_seat {
    struct mail *mail; /* the leader's to release */
    bool is_taken;
    int64_t heard_us;
};

struct lobby {
    struct arena arena;
    struct tcp_door door;
    int version;
    struct lobby_seat *seats;
    size_t count, seated;
    VEC(struct mail) callers; /* they have not yet said who they are */
    struct pollfd *watched;   /* one for each seat, and then our own */
    int64_t pumped_us;
    /* While a slow reader of its output holds the leader up, nobody can be heard. This
     * is for how long the last pump was, if long; it counts as nobody's silence. */
    int64_t stall_us;
};

void lobby_prepare(struct lobby *lobby, size_t seats, int version);
/* Say where each seat's mail is kept, before the first pump. */
void lobby_reserve(struct lobby *lobby, size_t seat, struct mail *mail);
/* Listen, and print `ready TOKEN`. The door closes when all are seated. */
int lobby_open(struct lobby *lobby, FILE *out, const char *bind, struct error *err);
/* A caller that needs no door. */
void lobby_add(struct lobby *lobby, const struct mail *caller);
bool lobby_expects_more(const struct lobby *lobby);

/* Wait that long for news, and hand it over. */
void lobby_pump(struct lobby *lobby, int wait_ms, const struct lobby_ears *ears,
                void *hub);
int64_t lobby_silence_us(const struct lobby *lobby, size_t seat);
void lobby_release(struct lobby *lobby);

/* A node's side. `patience_ms` should last until the leader must have reported it
 * absent, since its exit would have the leader stopped. */
int lobby_reach(const struct probe_request *request, int64_t attempt_ms,
                int64_t patience_ms, struct mail *mail, struct error *err);
