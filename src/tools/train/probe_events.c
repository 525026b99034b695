/* SPDX-License-Identifier: Apache-2.0
 * Takes in the lines that our probe adds to those of the ranks. */
#include <math.h>

#include "base/text.h"
#include "tools/train/event.h"

static void take_launch(const struct event *event)
{
    struct train_stream *stream = event->stream;
    int nodes = event_small(event->json, "nodes"),
        ranks = event_small(event->json, "ranks"),
        plan = event_small(event->json, "plan");
    if (nodes < 1 || ranks < nodes || plan < 0) {
        event_refuse(event, "nodes, ranks or plan");
        return;
    }
    struct train_life *life = stream_add_life(stream, event->line);
    if (!life)
        return;
    life->launched = event->time;
    life->nodes = nodes;
    life->ranks = ranks;
    life->follows_tear = stream->has_torn;
    stream->has_torn = false;
    VEC_LAST(&stream->lives)->plan = plan;
    plan_check_launch(stream);
}

static void take_tear(const struct event *event)
{
    struct train_save *save = event_earlier_save(event, event->index + 1);
    event->stream->has_torn = save != NULL;
    if (save)
        save->torn_before = event->index + 1;
}

static void take_lost(const struct event *event)
{
    event_add_sign(event, SIGN_LOST, NULL);
}

static void take_exit(const struct event *event)
{
    if (event_flag(event, "stopped") && event_flag(event, "due"))
        event->kept->was_due = true;
    else if (event_flag(event, "stopped"))
        event->kept->was_stopped = true;
    else if (json_get_integer(event->json, "code", -1) != 0)
        event_add_sign(event, SIGN_EXIT, NULL);
    event->kept->exits++;
}

static void take_kill(const struct event *event)
{
    event->kept->killed_at = event->time;
}

static void take_silence(const struct event *event)
{
    size_t index;
    const json_t *halted;
    event->kept->silent_s = fmax(event_amount(event, "seconds"), 0);
    event->kept->silent_at = event->time;
    event->kept->silent_line = event->line;
    json_array_foreach(json_object_get(event->json, "halted"), index, halted)
        VEC_PUSH(event->stream->arena, &event->kept->signs,
                 (struct sign){SIGN_HALTED, event_small(halted, "rank"), -1,
                               json_copy_text(event->stream->arena, halted, "state"),
                               .time = event->time, .line = event->line});
}

static void take_log(const struct event *event)
{
    char *line = (char *)event_text(event, "text");
    struct log log = {0};
    if (!line)
        return;
    log_split(event->stream->arena, line, 0, &log);
    VEC_PUSH(event->stream->arena, &event->kept->logs,
             (struct dialect_line){log.lines.count ? log.lines.items->text : "",
                                   event->line, event->time});
    VEC_PUSH(event->stream->arena, &event->kept->log_ranks, event->rank);
}

static void take_nccl(const struct event *event)
{
    transport_note(event->stream, event->kept, event->rank,
                   json_get_text(event->json, "text"));
}

static void take_trace(const struct event *event)
{
    VEC_PUSH(event->stream->arena, &event->stream->traces,
             (struct rank_trace){event->rank, event_amount(event, "span_us"),
                                 event_amount(event, "busy_us"),
                                 event_amount(event, "exposed_comm_us"),
                                 event_amount(event, "input_wait_us"),
                                 event_flag(event, "cpu"), event->line});
}

static void take_prepared(const struct event *event)
{
    event->stream->job.prepared = fmax(event_amount(event, "seconds"), 0);
}

static void take_problem(const struct event *event)
{
    struct train_stream *stream = event->stream;
    int position = event_small(event->json, "position");
    const char *what = event_text(event, "text");
    bool has_host = position >= 0 && (size_t)position < stream->hosts.count;
    if (stream->problem)
        return;
    stream->problem = arena_printf(
        stream->arena, "%s%s%s", has_host ? stream->hosts.items[position] : "",
        has_host ? ": " : "", what ? what : "the probe could not go on");
    stream->problem_line = event->line;
}

const struct event_taker probe_takers[] = {
    {"log", take_log},
    {"nccl", take_nccl, IN_LIFE | OF_RANK},
    {"launch", take_launch},
    {"exit", take_exit},
    {"lost", take_lost},
    {"kill", take_kill, IN_LIFE},
    {"tear", take_tear, IN_LIFE},
    {"silent", take_silence},
    {"trace", take_trace, OF_RANK},
    {"prepared", take_prepared},
    {"problem", take_problem},
    {NULL},
};
