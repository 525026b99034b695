/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/train/hub.h"

#include <math.h>

#include "base/interrupt.h"

enum { POLL_MS = 20, PINGS = 8 };
#define LONGEST_BEAT_S 5.0

void train_hub_print(struct train_hub *hub, json_t *line)
{
    json_put_number(line, "t", json_get_number(line, "t", 0) + hub->epoch);
    probe_print(hub->out, line);
}

void train_hub_problem(struct train_hub *hub, const struct train_node *node,
                       const char *format, ...)
{
    va_list args;
    va_start(args, format);
    json_t *line = train_line("problem", train_now());
    json_put_text(line, "text", arena_vprintf(&hub->arena, format, args));
    va_end(args);
    if (node)
        json_put_number(line, "position", (double)(node - hub->nodes));
    train_hub_print(hub, line);
    hub->is_over = true;
}

/* A node that is stopped along with us is not at fault. */
void train_hub_lose(struct train_hub *hub, struct train_node *node)
{
    bool is_news = !node->is_lost && !hub->is_closing && !interrupt_requested();
    mail_close(&node->mail);
    node->is_lost = true;
    if (!is_news)
        return;
    json_t *line = train_line("lost", train_now());
    json_put_number(line, "position", (double)(node - hub->nodes));
    train_hub_print(hub, line);
    hub->is_over = true;
}

void train_hub_tell(struct train_hub *hub, size_t count, json_t *order)
{
    for (size_t i = 0; i < count; i++)
        mail_post(&hub->nodes[i].mail, order);
    json_decref(order);
}

void train_hub_ask(struct train_hub *hub, struct train_node *nodes, size_t count,
                   int slot, json_t *order)
{
    json_put_number(order, "id", (double)++hub->last_id);
    for (size_t i = 0; i < count; i++) {
        nodes[i].awaited[slot] = hub->last_id;
        mail_post(&nodes[i].mail, order);
    }
    json_decref(order);
}

struct train_node *train_hub_awaited(const struct train_hub *hub, int slot)
{
    for (struct train_node *node = hub->nodes; node < hub->nodes + hub->count; node++)
        if (node->awaited[slot] && !node->is_lost)
            return node;
    return NULL;
}

static void ping(struct train_node *node)
{
    mail_send(&node->mail, json_pack("{sf}", "ping", train_now()));
}

/* The node read its clock between our sending and our hearing. Outside a measurement,
 * the shift moves only as far as that proves it wrong, which follows a drift. */
static void hear_pong(struct train_hub *hub, struct train_node *node,
                      const json_t *pong)
{
    double steady = json_get_number(pong, "steady", 0),
           sent = json_get_number(pong, "pong", 0), least = sent - steady,
           most = train_now() - steady;
    if (node->pings_left && sent >= node->timed_from) {
        node->least_shift = fmax(node->least_shift, least);
        node->most_shift = fmin(node->most_shift, most);
        node->shift = (node->least_shift + node->most_shift) / 2;
        if (--node->pings_left)
            ping(node);
    }
    node->shift = node == hub->nodes ? 0 : fmin(fmax(node->shift, least), most);
    node->wall_offset =
        json_get_number(pong, "wall", 0) - (steady + node->shift + hub->epoch);
}

void train_hub_time(struct train_hub *hub)
{
    for (struct train_node *node = hub->nodes; node < hub->nodes + hub->count; node++) {
        node->least_shift = -INFINITY;
        node->most_shift = INFINITY;
        node->pings_left = PINGS;
        node->timed_from = train_now() - 1e-6;
        ping(node);
    }
    for (const struct train_node *node = hub->nodes; node < hub->nodes + hub->count;
         node++)
        while (node->pings_left && node->mail.fd >= 0 && !hub->is_over)
            train_hub_pump(hub);
}

double train_hub_doubt(const struct train_hub *hub)
{
    double widest = 0;
    for (size_t i = 1; i < hub->count; i++)
        widest = fmax(widest, hub->nodes[i].most_shift - hub->nodes[i].least_shift);
    return widest;
}

static void hear_done(struct train_hub *hub, struct train_node *node, json_t *message)
{
    int64_t id = json_get_integer(message, "done", -1);
    if (id == node->awaited[AWAIT_ROLL]) {
        node->awaited[AWAIT_ROLL] = 0;
        json_array_extend(hub->life.halted, json_object_get(message, "halted"));
    } else if (id == node->awaited[AWAIT_WORK]) {
        node->awaited[AWAIT_WORK] = 0;
        json_decref(node->answer);
        node->answer = json_incref(message);
        if (json_get_text(message, "problem"))
            train_hub_problem(hub, node, "%s", json_get_text(message, "problem"));
    }
}

static void hear(void *context, size_t seat, json_t *message)
{
    struct train_hub *hub = context;
    struct train_node *node = &hub->nodes[seat];
    if (hub->is_closing)
        return;
    if (json_get_text(message, "train")) {
        json_put_number(message, "t", json_get_number(message, "t", 0) + node->shift);
        train_life_hear(hub, node, message);
    } else if (json_object_get(message, "pong")) {
        hear_pong(hub, node, message);
    } else if (json_object_get(message, "done")) {
        hear_done(hub, node, message);
    } else if (json_object_get(message, "moved")) {
        hub->life.has_events = true;
        hub->life.moved_at = train_now();
    } else {
        hub->life.spoke_at = train_now();
    }
}

static void hear_end(void *context, size_t seat)
{
    struct train_hub *hub = context;
    train_hub_lose(hub, &hub->nodes[seat]);
}

static void greet(void *context, size_t seat, const json_t *hello)
{
    struct train_hub *hub = context;
    const char *host = json_copy_text(&hub->arena, hello, "host");
    hub->nodes[seat].host = host ? host : "";
    if (seat == 1 && json_get_text(hello, "address"))
        hub->address = json_copy_text(&hub->arena, hello, "address");
}

static void forgive_stall(struct train_hub *hub)
{
    double now = train_now(), stall = (double)hub->lobby.stall_us / 1e6;
    hub->pumped_at = now;
    if (!hub->lobby.stall_us)
        return;
    hub->life.moved_at = fmin(hub->life.moved_at + stall, now);
    hub->life.spoke_at = fmin(hub->life.spoke_at + stall, now);
}

static void beat(struct train_hub *hub)
{
    if (train_now() - hub->beaten_at < fmin(hub->patience / 8, LONGEST_BEAT_S))
        return;
    hub->beaten_at = train_now();
    for (size_t i = 0; i < hub->count; i++) {
        struct train_node *node = &hub->nodes[i];
        if (node->mail.fd >= 0 &&
            (double)lobby_silence_us(&hub->lobby, i) / 1e6 > hub->patience)
            train_hub_lose(hub, node);
        ping(node);
    }
}

void train_hub_pump(struct train_hub *hub)
{
    lobby_pump(&hub->lobby, POLL_MS, &(struct lobby_ears){greet, hear, hear_end}, hub);
    forgive_stall(hub);
    beat(hub);
    if ((interrupt_requested() || ferror(hub->out)) && !hub->is_over &&
        !hub->is_closing) {
        train_hub_problem(hub, NULL, "the probe was told to stop");
        hub->is_cut = true;
    }
}
