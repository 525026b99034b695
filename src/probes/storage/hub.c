/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/storage/hub.h"

#include <string.h>

#include "base/clock.h"
#include "base/interrupt.h"

enum {
    POLL_MS = 50,
    /* After one node's problem, for the others to tell of theirs. */
    AFTERMATH_US = 1500000,
    /* Beyond the job's wait, so that a crew reports a hang before it is given up. */
    SILENCE_US = 5000000,
};

bool storage_hub_goes_on(const struct storage_hub *hub)
{
    return !hub->troubled_us && !interrupt_requested() && !ferror(hub->out);
}

size_t storage_hub_count(const struct storage_hub *hub, enum crew_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < hub->count; i++)
        count += hub->nodes[i].state == state;
    return count;
}

void storage_hub_tell(struct storage_hub *hub, enum crew_state state, json_t *order)
{
    for (size_t i = 0; i < hub->count; i++)
        if (hub->nodes[i].state == state)
            mail_post(&hub->nodes[i].mail, order);
    json_decref(order);
}

static json_t *new_line(const struct storage_hub *hub, const char *name, int64_t t_us)
{
    return json_pack("{ss sf ss* ss*}", "storage", name, "t", (double)t_us / 1e6,
                     "path", hub->path, "step", hub->step);
}

void storage_hub_problem(struct storage_hub *hub, const struct storage_node *node,
                         const char *kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    json_t *line = new_line(hub, "problem", clock_now_us());
    json_put_text(line, "kind", kind);
    json_put_text(line, "text", arena_vprintf(&hub->arena, format, args));
    va_end(args);
    if (node)
        json_put_number(line, "position", (double)(node - hub->nodes));
    probe_print(hub->out, line);
    hub->troubled_us = hub->troubled_us ? hub->troubled_us : clock_steady_us();
}

/* A node that is stopped along with us is not at fault. */
static void lose(struct storage_hub *hub, struct storage_node *node, const char *how)
{
    if (node->state != CREW_GONE && !hub->is_closing && !interrupt_requested())
        storage_hub_problem(hub, node, "lost", "%s", how);
    node->state = CREW_GONE;
}

static void hear(void *context, size_t seat, json_t *message)
{
    struct storage_hub *hub = context;
    struct storage_node *node = &hub->nodes[seat];
    if (json_object_get(message, "second")) {
        VEC_PUSH(&hub->arena, &node->seconds, json_get_integer(message, "second", 0));
    } else if (json_object_get(message, "set") && node->state == CREW_ASKED) {
        node->state = CREW_SET;
    } else if (json_object_get(message, "done") && node->state == CREW_WORKING) {
        json_decref(node->answer);
        node->answer = json_incref(json_object_get(message, "done"));
        json_put_number(node->answer, "position", (double)(node - hub->nodes));
        node->state = CREW_IDLE;
    } else if (json_object_get(message, "moving") && hub->announces) {
        fputs("ready\n", hub->out);
        fflush(hub->out);
    } else if (json_get_text(message, "problem") && json_get_text(message, "text")) {
        if (!hub->is_closing)
            storage_hub_problem(hub, node, json_get_text(message, "problem"), "%s",
                                json_get_text(message, "text"));
        node->state = CREW_GONE;
    } else if (json_object_get(message, "gone")) {
        lose(hub, node, "its process ended");
    }
}

static void hear_end(void *context, size_t seat)
{
    struct storage_hub *hub = context;
    lose(hub, &hub->nodes[seat], "its process ended, or its connection broke");
}

static void greet(void *context, size_t seat, const json_t *hello)
{
    struct storage_hub *hub = context;
    (void)hello;
    tcp_send_at_once(hub->nodes[seat].mail.fd);
    hub->nodes[seat].state = CREW_IDLE;
}

static void check_silence(struct storage_hub *hub)
{
    int64_t longest_us = (int64_t)(hub->job->method.wait_s * 1e6) + SILENCE_US;
    for (size_t i = 0; i < hub->count; i++) {
        struct storage_node *node = &hub->nodes[i];
        if (node->state != CREW_ASKED && node->state != CREW_WORKING)
            hub->lobby.seats[i].heard_us = hub->lobby.pumped_us;
        if (lobby_silence_us(&hub->lobby, i) > longest_us)
            lose(hub, node, "it fell silent");
    }
}

void storage_hub_pump(struct storage_hub *hub)
{
    lobby_pump(&hub->lobby, POLL_MS, &(struct lobby_ears){greet, hear, hear_end}, hub);
    check_silence(hub);
}

static bool has_whole_second(const struct storage_hub *hub)
{
    bool has_any = false;
    for (size_t i = 0; i < hub->count; i++) {
        if (hub->nodes[i].state == CREW_WORKING && !hub->nodes[i].seconds.count)
            return false;
        has_any |= hub->nodes[i].seconds.count > 0;
    }
    return has_any;
}

/* A line's time is that of the second's beginning. */
static void print_seconds(struct storage_hub *hub)
{
    while (has_whole_second(hub)) {
        json_t *line = new_line(hub, "second",
                                hub->began_us + hub->printed_seconds * 1000000),
               *bytes = json_array();
        for (size_t i = 0; i < hub->count; i++) {
            __typeof__(hub->nodes->seconds) *seconds = &hub->nodes[i].seconds;
            json_array_append_new(bytes,
                                  json_integer(seconds->count ? seconds->items[0] : 0));
            if (seconds->count)
                memmove(seconds->items, seconds->items + 1,
                        --seconds->count * sizeof *seconds->items);
        }
        json_put_number(line, "second", (double)hub->printed_seconds++);
        json_object_set_new(line, "bytes", bytes);
        probe_print(hub->out, line);
    }
}

static void await_crews(struct storage_hub *hub, enum crew_state state)
{
    int64_t until_us = INT64_MAX;
    while (storage_hub_count(hub, state) && clock_steady_us() < until_us) {
        storage_hub_pump(hub);
        print_seconds(hub);
        if (storage_hub_goes_on(hub) || until_us != INT64_MAX)
            continue;
        until_us = clock_steady_us() + AFTERMATH_US;
        if (!hub->troubled_us)
            storage_hub_tell(hub, CREW_WORKING, json_pack("{sb}", "stop", true));
    }
}

static void move_crews(struct storage_hub *hub, int position, enum crew_state state,
                       json_t *order)
{
    for (size_t i = 0; i < hub->count; i++) {
        if (position != ALL_NODES && (size_t)position != i)
            continue;
        mail_post(&hub->nodes[i].mail, order);
        hub->nodes[i].state = state;
    }
    json_decref(order);
}

static void print_step(struct storage_hub *hub, int position, const struct work *work,
                       double seconds)
{
    json_t *line = new_line(hub, "step", hub->began_us), *answers = json_array();
    for (size_t i = 0; i < hub->count; i++)
        if (position == ALL_NODES || (size_t)position == i)
            json_array_append(answers, hub->nodes[i].answer);
    if (hub->suspect >= 0)
        json_put_number(line, "suspect", hub->suspect);
    json_put_number(line, "seconds", seconds);
    json_object_set_new(line, "work", work_json(work));
    json_object_set_new(line, "nodes", answers);
    probe_print(hub->out, line);
}

/* The step is timed on our clock alone, from before the first node can have begun until
 * after the last has ended. */
bool storage_hub_step(struct storage_hub *hub, const char *step, int position,
                      const struct work *work)
{
    if (!storage_hub_goes_on(hub))
        return false;
    hub->step = step;
    hub->printed_seconds = 0;
    move_crews(hub, position, CREW_ASKED, json_pack("{so}", "work", work_json(work)));
    await_crews(hub, CREW_ASKED);
    if (!storage_hub_goes_on(hub))
        return false;
    int64_t began_us = clock_steady_us();
    hub->began_us = clock_now_us();
    move_crews(hub, position, CREW_WORKING, json_pack("{sb}", "go", true));
    await_crews(hub, CREW_WORKING);
    bool is_done = storage_hub_count(hub, CREW_IDLE) == hub->count &&
                   (hub->announces || !interrupt_requested());
    if (is_done)
        print_step(hub, position, work,
                   (double)(hub->lobby.pumped_us - began_us) / 1e6);
    return is_done;
}
