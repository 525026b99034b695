/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/collective/hub.h"

#include "base/clock.h"
#include "base/text.h"
#include "probes/collective/tally.h"

enum { POLL_MS = 20 };

void hub_tell_all(struct hub *hub, json_t *message)
{
    for (size_t i = 0; i < hub->count; i++)
        mail_post(&hub->nodes[i].mail, message);
    json_decref(message);
}

static void print_all(FILE *out, json_t *lines)
{
    size_t index;
    json_t *line;
    json_array_foreach(lines, index, line)
        probe_print(out, json_incref(line));
    json_array_clear(lines);
}

void hub_print_logs(struct hub *hub)
{
    print_all(hub->out, hub->logs);
}

void hub_print_wrongs(struct hub *hub)
{
    print_all(hub->out, hub->wrongs);
}

void hub_skip(struct hub *hub, const struct hub_node *node, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    json_t *line = json_object();
    json_put_text(line, "skipped", arena_vprintf(&hub->arena, format, args));
    va_end(args);
    json_put_text(line, "node", node ? node->name : NULL);
    probe_print(hub->out, line);
    hub->has_skipped = true;
}

static void keep(json_t **slot, json_t *value)
{
    if (value && !*slot)
        *slot = json_incref(value);
}

static void hear_row(struct hub *hub, const struct hub_node *node, json_t *part)
{
    /* The nodes' clocks may differ, so the first one's dates all rows. */
    if (node != hub->nodes)
        json_object_del(part, "began_us");
    json_t *row = tally_merge(hub->rows, part, (size_t)hub->ranks);
    if (json_object_get(row, "pass")) {
        hub_print_logs(hub);
        passes_print(&hub->passes, hub->out, row);
        hub_print_wrongs(hub);
    } else if (row) {
        tally_print(hub->out, row);
    }
    if (json_is_true(json_object_get(row, "ends_sweep")))
        hub_print_logs(hub);
    json_decref(row);
}

static void hear(void *context, size_t seat, json_t *message)
{
    struct hub *hub = context;
    struct hub_node *node = &hub->nodes[seat];
    if (hub->is_closing)
        return;
    const char *trouble = json_get_text(message, "trouble"),
               *skipped = json_get_text(message, "skipped");
    if (json_object_get(message, "row")) {
        hear_row(hub, node, message);
    } else if (json_object_get(message, "reached")) {
        node->reached =
            (enum milestone)json_get_clamped(message, "reached", 0, MILESTONE_FINISHED);
        keep(&node->survey, json_object_get(message, "survey"));
        keep(&node->ready, json_object_get(message, "ready"));
    } else if (json_object_get(message, "logs")) {
        json_array_extend(hub->logs, json_object_get(message, "logs"));
    } else if (json_object_get(message, "wrongs")) {
        json_array_extend(hub->wrongs, json_object_get(message, "wrongs"));
    } else if (json_object_get(message, "roll")) {
        keep(&node->roll, message);
    } else if (trouble) {
        *(text_equal(trouble, "died") ? &hub->has_death : &hub->has_error) = true;
    } else if (skipped) {
        hub_skip(hub, node, "%s", skipped);
    }
    /* Last, since a slow reader of our output is no hang. */
    hub->progress_us = clock_steady_us();
}

static void lose(void *context, size_t seat)
{
    struct hub *hub = context;
    (void)seat;
    hub->has_death = true;
}

static void greet(void *context, size_t seat, const json_t *hello)
{
    struct hub *hub = context;
    struct hub_node *node = &hub->nodes[seat];
    node->has_joined = true;
    node->asked_ranks = (int)json_get_clamped(hello, "ranks", 0, MOST_RANKS_ON_NODE);
    mail_send(&node->mail, json_pack("{so sI}", "name", json_text(node->name),
                                     "wait_ms", (json_int_t)hub->wait_ms));
    hub->progress_us = clock_steady_us();
}

void hub_pump(struct hub *hub)
{
    lobby_pump(&hub->lobby, POLL_MS, &(struct lobby_ears){greet, hear, lose}, hub);
    if (clock_steady_us() >= hub->beat_us && !hub->is_closing) {
        hub_tell_all(hub, json_object());
        hub->beat_us = clock_steady_us() + hub->wait_ms * 500;
    }
}

bool hub_await(struct hub *hub, enum milestone milestone)
{
    /* A supervisor may hold back word of progress for one beat. */
    int64_t limit_us = (hub->wait_ms + job_beat_ms(hub->wait_ms)) * 1000;
    hub->progress_us = clock_steady_us();
    for (size_t i = 0; i < hub->count; i++) {
        while (hub->nodes[i].reached < milestone) {
            if (hub->has_error || hub->has_death || hub->has_skipped)
                return false;
            hub_pump(hub);
            if (clock_steady_us() - hub->progress_us > limit_us)
                return false;
        }
    }
    return true;
}

void hub_release(struct hub *hub)
{
    lobby_release(&hub->lobby);
    for (size_t i = 0; i < hub->count; i++) {
        mail_release(&hub->nodes[i].mail);
        json_decref(hub->nodes[i].survey);
        json_decref(hub->nodes[i].ready);
        json_decref(hub->nodes[i].roll);
    }
    json_decref(hub->rows);
    json_decref(hub->logs);
    json_decref(hub->wrongs);
    arena_release(&hub->arena);
}
