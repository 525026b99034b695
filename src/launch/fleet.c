/* SPDX-License-Identifier: Apache-2.0 */
#include "launch/fleet.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "launch/peer.h"

enum {
    MOST_LOGINS = 64, /* under way at once: a jump host refuses a crowd */
    MOST_TRIES = 2,
    BEATS = 6, /* in one patience */
    TICK_MS = 100,
    FAREWELL_US = 35000000, /* for agents to stop their tasks and clean up */
    SIGNAL_US = 3000000,
};

static struct fleet *fleet_of(struct executor *executor)
{
    return (struct fleet *)executor;
}

typedef VEC(struct peer *) peer_list;

static void open_channel(struct fleet *fleet, const peer_list *peers)
{
    struct site *site = fleet->site;
    string_list nodes = {0};
    VEC_EACH(peer, peers)
        VEC_PUSH(fleet->arena, &nodes, (*peer)->node);
    if (nodes.count == 0)
        return;
    string_list argv = site->launcher->command(
        site, &nodes, bootstrap_script(site, fleet->controller, nodes.items[0]));
    struct channel *channel = channel_open(fleet->arena, &argv);
    channel->users = peers->count;
    VEC_PUSH(fleet->arena, &fleet->channels, channel);
    VEC_EACH(entry, peers) {
        struct peer *peer = *entry;
        peer->state = PEER_CONNECTING;
        peer->channel = channel;
        peer->complaint = NULL;
        peer->spoke = false;
        peer->tries++;
        peer->since_us = clock_steady_us();
        link_rewind(&peer->link);
        if (peer->pongs)
            peer_ping(peer);
    }
}

static void open_channels(struct fleet *fleet)
{
    size_t under_way = 0;
    peer_list together = {0};
    VEC_EACH(peer, &fleet->peers)
        under_way += (*peer)->state == PEER_CONNECTING;
    VEC_EACH(peer, &fleet->peers) {
        if ((*peer)->state != PEER_WANTED)
            continue;
        if (fleet->site->launcher->is_shared && !(*peer)->suspected)
            VEC_PUSH(fleet->arena, &together, *peer);
        else if (under_way++ < MOST_LOGINS || (*peer)->running.count ||
                 fleet->site->launcher->is_shared)
            open_channel(fleet, &(peer_list){peer, 1, 1});
    }
    open_channel(fleet, &together);
}

static void try_again(struct fleet *fleet, struct peer *peer, const char *problem,
                      bool suspected)
{
    const char *said = peer->complaint ? peer->complaint : peer->channel->said;
    /* No node is given up for a failure that may have been another's. */
    bool was_alone = !fleet->site->launcher->is_shared || peer->suspected;
    if ((peer->tries >= MOST_TRIES && was_alone) || fleet->closing) {
        peer_lose(
            fleet, peer,
            arena_printf(fleet->arena, "%s%s%s", problem, *said ? ": " : "", said));
        return;
    }
    peer_leave_channel(fleet, peer);
    peer->state = PEER_WANTED;
    peer->suspected = suspected || peer->tries >= MOST_TRIES;
}

/* Of the nodes on a stalled shared stream, the silent one is the cause: the others
 * still speak, though they hear nothing. */
static void check_peer(struct fleet *fleet, struct peer *peer, int64_t now_us)
{
    int64_t patience_us = fleet->site->patience_ms * 1000;
    if (peer->state != PEER_CONNECTING && peer->state != PEER_UP)
        return;
    if (peer->channel->ended || peer->complaint) {
        /* One bad node can fail a whole shared channel before any has spoken. */
        try_again(fleet, peer,
                  peer->pongs ? "its connection ended" : "it cannot be reached",
                  peer->state != PEER_UP && !peer->spoke);
    } else if (peer->state == PEER_CONNECTING) {
        if (now_us - peer->since_us > patience_us)
            try_again(fleet, peer,
                      peer->pongs ? "it stopped answering" : "it does not answer",
                      !peer->spoke);
    } else if (now_us - peer->heard_us > patience_us) {
        peer->tries++;
        try_again(fleet, peer, "it stopped answering", true);
    } else if (link_is_waiting(&peer->link) &&
               now_us - peer->progress_us > patience_us) {
        try_again(fleet, peer, "it stopped listening",
                  now_us - peer->heard_us > patience_us / 2);
    }
}

static void speak(struct fleet *fleet, struct peer *peer, int64_t now_us)
{
    int64_t beat_us = fleet->site->patience_ms * 1000 / BEATS;
    if (!peer->channel || !peer->link.session || !channel_takes_frames(peer->channel) ||
        peer->heard_us < peer->since_us)
        return;
    if (!link_is_waiting(&peer->link) && now_us - peer->pinged_us > beat_us)
        peer_ping(peer);
    if (peer->link.transmitted == peer->link.acknowledged) {
        peer->progress_us = peer->rewound_us = now_us;
    } else if (now_us - peer->rewound_us > 2 * beat_us &&
               peer->channel->unwritten.length == 0) {
        link_rewind(&peer->link); /* a line was garbled */
        peer->rewound_us = now_us;
    }
    link_write_frames(&peer->link, &peer->channel->unwritten, false);
}

/* Time in which we were not listening counts against no node. */
static void forgive_our_absence(struct fleet *fleet, int64_t now_us)
{
    int64_t away_us = fleet->polled_us ? now_us - fleet->polled_us : 0;
    VEC_EACH(entry, &fleet->peers) {
        struct peer *peer = *entry;
        peer->since_us += away_us;
        peer->heard_us += away_us;
        peer->progress_us += away_us;
    }
}

static void turn(struct fleet *fleet, int64_t wait_ms)
{
    forgive_our_absence(fleet, clock_steady_us());
    if (!fleet->closing)
        open_channels(fleet);
    int64_t now_us = clock_steady_us();
    VEC_EACH(peer, &fleet->peers)
        speak(fleet, *peer, now_us);
    /* poll() refuses more entries than the limit on open files. */
    size_t count = 0;
    struct pollfd *watched =
        memory_required(calloc(2 * fleet->channels.count + 1, sizeof *watched));
    struct channel **open =
        memory_required(calloc(fleet->channels.count + 1, sizeof *open));
    VEC_EACH(channel, &fleet->channels) {
        if ((*channel)->ended)
            continue;
        channel_flush(*channel, watched + 2 * count);
        open[count++] = *channel;
    }
    poll(watched, 2 * count, count || wait_ms < 5 ? (int)wait_ms : 5);
    for (size_t i = 0; i < count; i++)
        channel_read(open[i], watched + 2 * i, peer_take_line, fleet);
    free(watched);
    free((void *)open);
    fleet->polled_us = clock_steady_us();
    VEC_EACH(peer, &fleet->peers)
        check_peer(fleet, *peer, fleet->polled_us);
}

static void wait_for_change(struct executor *self, int64_t ms)
{
    struct fleet *fleet = fleet_of(self);
    int64_t until_us = clock_steady_us() + ms * 1000;
    do
        turn(fleet, fleet->changed ? 0 : ms < TICK_MS ? ms : TICK_MS);
    while (!fleet->changed && clock_steady_us() < until_us && !interrupt_requested());
    fleet->changed = false;
}

static struct peer *add_peer(struct fleet *fleet, const char *node)
{
    struct peer *peer = map_get(&fleet->by_node, node);
    if (!peer) {
        peer = ARENA_NEW(fleet->arena, struct peer);
        peer->node = arena_strdup(fleet->arena, node);
        peer->link.address = bootstrap_address(fleet->site, peer->node);
        map_put(fleet->arena, &fleet->by_node, node, peer);
        map_put(fleet->arena, &fleet->by_address, peer->link.address, peer);
        VEC_PUSH(fleet->arena, &fleet->peers, peer);
    }
    if (peer->state == PEER_LOST)
        *peer = (struct peer){.node = peer->node, .link.address = peer->link.address};
    return peer;
}

static bool is_settled(const struct fleet *fleet)
{
    VEC_EACH(peer, &fleet->peers)
        if ((*peer)->state == PEER_WANTED || (*peer)->state == PEER_CONNECTING)
            return false;
    return true;
}

/* One healthy machine must not answer for several nodes. Their agents stay, idle, so
 * that they are dismissed with the rest. */
static void refuse_doubles(struct fleet *fleet)
{
    struct map machines = {0};
    VEC_EACH(entry, &fleet->peers) {
        struct peer *peer = *entry;
        if (peer->state != PEER_UP || !peer->report.host)
            continue;
        const char *machine =
            arena_printf(fleet->arena, "%s %s", peer->report.host,
                         peer->report.boot_id ? peer->report.boot_id : "");
        struct peer *first = map_get(&machines, machine);
        if (!first) {
            map_put(fleet->arena, &machines, machine, peer);
            continue;
        }
        peer->report.problem = first->report.problem = arena_printf(
            fleet->arena, "more than one node's name leads to the machine '%s'",
            peer->report.host);
    }
}

static void disconnect(struct executor *self);

static string_list lost_nodes(struct fleet *fleet, const string_list *nodes)
{
    string_list lost = {0};
    VEC_EACH(node, nodes) {
        const struct peer *peer = map_get(&fleet->by_node, *node);
        if (peer && peer->state == PEER_LOST)
            VEC_PUSH(fleet->arena, &lost, *node);
    }
    return lost;
}

static int connect_nodes(struct executor *self, const string_list *nodes,
                         struct error *err)
{
    struct fleet *fleet = fleet_of(self);
    struct site *site = fleet->site;
    string_list lost = fleet->acquired ? lost_nodes(fleet, nodes) : (string_list){0};
    if (lost.count && site->launcher->needs_anew) {
        site->unreachable.count = 0;
        if (site->launcher->needs_anew(site, &lost))
            disconnect(self);
    }
    if (!fleet->acquired) {
        fleet->acquired = true;
        site->unreachable.count = 0;
        if (site->launcher->acquire && site->launcher->acquire(site, nodes, err) < 0)
            return -1;
    }
    VEC_EACH(node, nodes) {
        struct peer *peer = add_peer(fleet, *node);
        if (pairs_get(&site->unreachable, *node))
            peer_lose(fleet, peer, pairs_get(&site->unreachable, *node));
    }
    while (!is_settled(fleet) && !interrupt_requested())
        turn(fleet, TICK_MS);
    if (!site->launcher->is_here)
        refuse_doubles(fleet);
    return 0;
}

static struct node_report report(struct executor *self, const char *node)
{
    const struct peer *peer = map_get(&fleet_of(self)->by_node, node);
    return peer ? peer->report
                : (struct node_report){.problem = "it was never reached"};
}

static void start(struct executor *self, struct execution *execution)
{
    struct fleet *fleet = fleet_of(self);
    struct peer *peer = map_get(&fleet->by_node, execution->member->node);
    if (peer && peer->state != PEER_LOST && !peer->report.problem) {
        peer_start(fleet, peer, execution);
        return;
    }
    execution->result.ending = ENDING_LOST;
    execution->cause = report(self, execution->member->node).problem;
    execution->done = fleet->changed = true;
}

static void stop(struct executor *self, struct execution *execution)
{
    struct peer *peer = map_get(&fleet_of(self)->by_node, execution->member->node);
    for (size_t i = 0; peer && i < peer->running.count; i++)
        if (peer->running.items[i].execution == execution)
            link_send(&peer->link,
                      json_pack("{ss sI}", "type", "stop", "id",
                                (json_int_t)peer->running.items[i].id),
                      NULL, 0);
}

static int64_t steady_us(struct executor *self)
{
    (void)self;
    return clock_steady_us();
}

/* A shared channel outlives its agents while a stalled node holds it open; an agent
 * that has gone falls silent. Ending one kills its scripts before they can clean up,
 * so those under way may finish. */
static bool anyone_is_left(const struct fleet *fleet)
{
    int64_t quiet_us = fleet->site->patience_ms * 1000 / 2, now_us = clock_steady_us();
    VEC_EACH(peer, &fleet->peers)
        if (((*peer)->state == PEER_UP && now_us - (*peer)->heard_us < quiet_us) ||
            ((*peer)->state == PEER_CONNECTING && fleet->site->launcher->is_shared))
            return true;
    return false;
}

static void end_channels(struct fleet *fleet)
{
    static const int signals[] = {SIGTERM, SIGKILL};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        int64_t until_us = clock_steady_us() + SIGNAL_US;
        bool all_gone = false;
        for (int round = 0; !all_gone && clock_steady_us() < until_us; round++) {
            all_gone = true;
            VEC_EACH(channel, &fleet->channels)
                all_gone &= channel_end(*channel, round ? 0 : signals[i]);
            usleep(all_gone ? 0 : 2000);
        }
    }
    fleet->channels.count = 0;
}

static void disconnect(struct executor *self)
{
    struct fleet *fleet = fleet_of(self);
    /* An agent whose stream has just dropped must be reached again to be dismissed. */
    int64_t until_us = clock_steady_us() + FAREWELL_US;
    while (!is_settled(fleet) && !interrupt_requested() && clock_steady_us() < until_us)
        turn(fleet, 10);
    until_us = clock_steady_us() + FAREWELL_US;
    fleet->closing = true;
    VEC_EACH(peer, &fleet->peers) {
        peer_abandon(fleet, *peer, "the campaign was stopped", false);
        peer_dismiss(*peer);
    }
    do
        turn(fleet, 10);
    while (anyone_is_left(fleet) && clock_steady_us() < until_us);
    VEC_EACH(peer, &fleet->peers)
        peer_lose(fleet, *peer, "it was given back");
    end_channels(fleet);
    if (fleet->acquired && fleet->site->launcher->release)
        fleet->site->launcher->release(fleet->site);
    fleet->acquired = fleet->closing = false;
}

static void destroy(struct executor *self)
{
    struct fleet *fleet = fleet_of(self);
    disconnect(self);
    VEC_EACH(image, &fleet->images)
        buffer_release(&image->bytes);
}

struct executor *fleet_create(struct site *site, struct error *err)
{
    struct fleet *fleet = ARENA_NEW(&site->arena, struct fleet);
    *fleet = (struct fleet){
        .executor = {connect_nodes, report, start, stop, wait_for_change, steady_us,
                     disconnect, destroy},
        .site = site,
        .arena = &site->arena,
        .controller = arena_printf(&site->arena, "%llx-%x", (long long)clock_now_us(),
                                   (unsigned)getpid())};
    channel_allow_many();
    if (bootstrap_load_images(site, &fleet->images, err) == 0)
        return &fleet->executor;
    destroy(&fleet->executor);
    return NULL;
}

int fleet_describe(struct site *site, const string_list *nodes, struct error *err)
{
    const struct launcher *launcher = site->launcher;
    if (launcher->acquire && launcher->acquire(site, nodes, err) < 0)
        return -1;
    for (size_t i = 0; i < (launcher->is_shared ? 1 : nodes->count); i++) {
        string_list argv = launcher->command(
            site, launcher->is_shared ? nodes : &(string_list){nodes->items + i, 1, 1},
            "SCRIPT");
        site_say(site, "%s", task_describe_command(&site->arena, &argv));
    }
    site_say(site, "where SCRIPT is, for %s: %s", nodes->items[0],
             bootstrap_script(site, "CONTROLLER", nodes->items[0]));
    if (launcher->release)
        launcher->release(site);
    return 0;
}
