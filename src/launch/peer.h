/* SPDX-License-Identifier: Apache-2.0 */
/* What the two halves of the fleet share: keeping streams up, and talking. */
#pragma once

#include "launch/channel.h"

enum peer_state { PEER_WANTED, PEER_CONNECTING, PEER_UP, PEER_LOST };

struct running {
    int64_t id;
    struct execution *execution;
};

/* One node's agent. */
struct peer {
    const char *node;
    enum peer_state state;
    struct channel *channel;
    struct link link;
    struct node_report report;
    const char *complaint; /* of its bootstrap script */
    VEC(struct running) running;
    int tries;      /* since it was last up */
    bool spoke;     /* on this channel */
    bool suspected; /* of stalling a shared channel, so it gets one of its own */
    int64_t since_us, heard_us, progress_us, pinged_us, rewound_us;
    int pongs;
};

struct fleet {
    struct executor executor;
    struct site *site;
    struct arena *arena; /* the site's */
    const char *controller;
    image_list images;
    VEC(struct peer *) peers;
    VEC(struct channel *) channels;
    struct map by_node, by_address;
    int64_t next_id, polled_us;
    bool acquired, closing, changed;
};

/* peer.c */
bool peer_take_line(void *fleet, struct channel *channel, const char *line);
void peer_start(struct fleet *fleet, struct peer *peer, struct execution *execution);
void peer_ping(struct peer *peer);
/* Tell its agent to clean up and exit. */
void peer_dismiss(struct peer *peer);
/* End its executions as lost. */
void peer_abandon(struct fleet *fleet, struct peer *peer, const char *cause,
                  bool restartable);
void peer_lose(struct fleet *fleet, struct peer *peer, const char *problem);
/* Stop using its channel, and close that if nobody else does. */
void peer_leave_channel(struct fleet *fleet, struct peer *peer);
