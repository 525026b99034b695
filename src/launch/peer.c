/* SPDX-License-Identifier: Apache-2.0 */
#include "launch/peer.h"

#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

/* The quickest of a few round trips gives the best offset. */
enum { FIRST_PINGS = 3 };

void peer_abandon(struct fleet *fleet, struct peer *peer, const char *cause,
                  bool restartable)
{
    VEC_EACH(entry, &peer->running) {
        struct execution *execution = entry->execution;
        execution->result.ending = ENDING_LOST;
        execution->cause = cause;
        execution->restartable = restartable;
        execution->done = fleet->changed = true;
    }
    peer->running.count = 0;
}

void peer_leave_channel(struct fleet *fleet, struct peer *peer)
{
    struct channel *channel = peer->channel;
    peer->channel = NULL;
    /* Agents live on in the job step that started them, so a shared channel stays;
     * a local one is the agent itself. */
    const struct launcher *launcher = fleet->site->launcher;
    if (channel && --channel->users == 0 && !launcher->is_shared)
        channel_end(channel, launcher->is_here ? 0 : SIGTERM);
}

void peer_lose(struct fleet *fleet, struct peer *peer, const char *problem)
{
    peer_leave_channel(fleet, peer);
    peer_abandon(fleet, peer, problem, false);
    link_reset(&peer->link);
    peer->state = PEER_LOST;
    peer->report.problem = problem;
    fleet->changed = true;
}

void peer_ping(struct peer *peer)
{
    peer->pinged_us = clock_steady_us();
    link_send(&peer->link,
              json_pack("{ss sI}", "type", "ping", "sent", (json_int_t)clock_now_us()),
              NULL, 0);
}

void peer_dismiss(struct peer *peer)
{
    link_send(&peer->link, json_pack("{ss}", "type", "quit"), NULL, 0);
}

void peer_start(struct fleet *fleet, struct peer *peer, struct execution *execution)
{
    const struct member *member = execution->member;
    struct running running = {++fleet->next_id, execution};
    json_t *files = json_object();
    VEC_EACH(file, &member->files)
        json_put_text(files, file->name, file->text);
    link_send(&peer->link,
              json_pack("{ss sI so so so so sI sI sb}", "type", "start", "id",
                        (json_int_t)running.id, "argv",
                        json_text_list(&execution->argv), "environment",
                        json_text_list(&member->environment), "cleanup",
                        json_text_list(&member->cleanup), "files", files, "deadline_ms",
                        (json_int_t)execution->deadline_ms, "output_limit",
                        (json_int_t)execution->output_limit, "streamed",
                        execution->is_streamed),
              NULL, 0);
    VEC_PUSH(fleet->arena, &peer->running, running);
}

static void read_hello(struct fleet *fleet, struct peer *peer, const json_t *message)
{
    struct node_report *report = &peer->report;
    bool is_ours = false;
    report->host = json_copy_text(fleet->arena, message, "host");
    report->architecture = json_copy_text(fleet->arena, message, "architecture");
    report->agent_sha256 = json_copy_text(fleet->arena, message, "sha256");
    report->boot_id = json_copy_text(fleet->arena, message, "boot");
    VEC_EACH(image, &fleet->images)
        is_ours |= text_equal(image->digest.hex, report->agent_sha256);
    if (!is_ours)
        peer_lose(fleet, peer,
                  "the agent that answered is not the executable that was sent");
    else if (json_get_integer(message, "version", 0) != WIRE_VERSION)
        peer_lose(fleet, peer, "the --agent executable is of another release");
    else
        peer_ping(peer);
}

static void read_pong(struct fleet *fleet, struct peer *peer, const json_t *message)
{
    int64_t sent_us = json_get_integer(message, "sent", 0),
            time_us = json_get_integer(message, "time", 0);
    if (sent_us <= 0 || time_us <= 0)
        return;
    int64_t trip_us = clock_now_us() - sent_us;
    if (peer->pongs++ == 0 || trip_us < peer->report.round_trip_us) {
        peer->report.round_trip_us = trip_us;
        peer->report.clock_offset_us = time_us - sent_us - trip_us / 2;
    }
    if (peer->pongs < FIRST_PINGS)
        peer_ping(peer);
    /* Up means that it hears us too. */
    if (peer->pongs >= FIRST_PINGS && peer->state == PEER_CONNECTING) {
        peer->state = PEER_UP;
        peer->tries = 0;
        peer->suspected = false;
        fleet->changed = true;
    }
}

static void read_result(struct fleet *fleet, struct peer *peer, const json_t *message,
                        const char *body, size_t length)
{
    VEC_EACH(entry, &peer->running) {
        struct execution *execution = entry->execution;
        struct process_result *result = &execution->result;
        if (entry->id != json_get_integer(message, "id", -1))
            continue;
        fleet->changed = true;
        if (execution->is_streamed ||
            result->out.length + result->err.length + length <= execution->output_limit)
            buffer_add(json_get_integer(message, "stream", 0) ? &result->err
                                                              : &result->out,
                       body, length);
        const char *ending = json_get_text(message, "ending");
        if (!ending)
            return;
        int index = text_index(ending, ending_names);
        result->ending = index < 0 ? ENDING_LOST : (enum ending)index;
        result->code = (int)json_get_integer(message, "code", 0);
        execution->cause = json_copy_text(fleet->arena, message, "cause");
        execution->done = true;
        *entry = peer->running.items[--peer->running.count];
        return;
    }
}

static void take_frame(struct fleet *fleet, struct peer *peer,
                       const struct frame *frame)
{
    if (frame->session != peer->link.session) {
        peer_abandon(fleet, peer, "its agent was ended, and a new one started", true);
        link_reset(&peer->link);
        peer->link.session = frame->session;
        peer->pongs = 0;
        if (fleet->closing)
            peer_dismiss(peer);
    }
    peer->spoke = true;
    peer->heard_us = clock_steady_us();
    if (frame->received > peer->link.acknowledged || !link_is_waiting(&peer->link))
        peer->progress_us = peer->heard_us;
    link_accept(&peer->link, frame);
    const char *body;
    size_t length;
    for (json_t *message; (message = link_receive(&peer->link, &body, &length));
         json_decref(message)) {
        const char *type = json_get_text(message, "type");
        if (text_equal(type, "hello"))
            read_hello(fleet, peer, message);
        else if (text_equal(type, "pong"))
            read_pong(fleet, peer, message);
        else
            read_result(fleet, peer, message, body, length);
    }
}

static void offer_image(struct fleet *fleet, struct peer *peer,
                        const char *architecture)
{
    peer->spoke = true;
    VEC_EACH(image, &fleet->images) {
        if (strcmp(image->architecture, architecture) == 0) {
            channel_offer(fleet->arena, peer->channel, image,
                          bootstrap_portion(fleet->site, image));
            return;
        }
    }
    peer_lose(fleet, peer,
              arena_printf(fleet->arena,
                           "it is %.40s, and this executable is for %s: give --agent "
                           "with a build for it "
                           "(scripts/build-portable makes one)",
                           architecture, VEC_LAST(&fleet->images)->architecture));
}

/* A channel speaks only for the nodes that it is the way to now. */
static struct peer *peer_at(const struct fleet *fleet, const struct channel *channel,
                            const char *address, size_t length)
{
    struct peer *peer = map_find(&fleet->by_address, address, length);
    return peer && peer->channel == channel ? peer : NULL;
}

bool peer_take_line(void *context, struct channel *channel, const char *line)
{
    struct fleet *fleet = context;
    struct frame frame;
    struct peer *peer;
    if (frame_parse(line, &frame)) {
        if ((peer = peer_at(fleet, channel, frame.address, strlen(frame.address))))
            take_frame(fleet, peer, &frame);
        return true;
    }
    bool ready = text_starts(line, BOOTSTRAP_READY);
    if (!ready && !text_starts(line, BOOTSTRAP_FAILED))
        return false;
    const char *address = strchrnul(line, ' ') + 1, *end = strchrnul(address, ' ');
    peer = peer_at(fleet, channel, address, (size_t)(end - address));
    if (peer && ready)
        offer_image(fleet, peer, text_word(fleet->arena, end));
    else if (peer)
        peer->complaint = arena_strdup(fleet->arena, text_skip_space(end));
    return true;
}
