/* SPDX-License-Identifier: Apache-2.0 */
/* One launch of the ranks, from its order to its last exit. */

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/text.h"
#include "probes/train/events.h"
#include "probes/train/hub.h"
#include "probes/train/network.h"

/* Seconds: for the others to fail by themselves, and from SIGTERM to SIGKILL. */
#define SETTLE_S 1.5
#define STOP_GRACE_S 2.0
#define DUE_GRACE_S 30.0
#define HASTY_GRACE_S 0.3
#define HASTY_S 1.0
#define LONGEST_OVERRUN_S 120.0
#define ROLL_S 15.0
#define ENDING_S 30.0 /* more than a keeper takes to abandon a process */

enum { MOST_PROFILES = 4096 };

static bool is_running(const struct train_hub *hub)
{
    return train_hub_awaited(hub, AWAIT_WORK);
}

/* Its keeper counts the steps, since those that are folded get here late. */
static void arm(struct train_hub *hub, const char *key, int64_t value)
{
    int64_t rank = hub->life.plan->kill_rank;
    if (rank < 0)
        rank = (int64_t)hub->life.nodes * hub->ranks_per_node - 1;
    if (hub->job->is_per_node)
        rank -= rank % hub->ranks_per_node;
    mail_send(&hub->nodes[rank / hub->ranks_per_node].mail,
              json_pack("{ss sI sI sb}", "do", "arm", "rank", (json_int_t)rank, key,
                        (json_int_t)value, "node", hub->life.plan->kills_node));
}

static void hear_commit(struct train_hub *hub, const json_t *commit)
{
    struct running_life *life = &hub->life;
    int64_t step = json_get_integer(commit, "step", 0);
    bool is_repeat = life->commits && step == json_get_integer(hub->commit, "step", -1);
    json_decref(hub->commit);
    hub->commit = json_deep_copy(commit);
    if (!is_repeat && ++life->commits == life->plan->kill_commits &&
        isinf(life->failed_at) && step < INT64_MAX - life->plan->kill_steps)
        arm(hub, "step", step + life->plan->kill_steps);
}

static void hear_profile(const struct train_hub *hub, struct train_node *node,
                         const json_t *event)
{
    const char *file = json_get_text(event, "file");
    if (file && json_object_size(node->profiles) < MOST_PROFILES)
        json_object_set_new(node->profiles, file,
                            json_pack("{ss sO si}", "file", file, "rank",
                                      json_object_get(event, "rank"), "life",
                                      hub->lives));
}

/* It gets the earliest time that the clocks allow, so that no victim seems a cause. */
static void hear_kill(struct train_hub *hub, json_t *line)
{
    hub->life.killed_at = json_get_number(line, "t", 0) - train_hub_doubt(hub);
    json_put_number(line, "t", hub->life.killed_at);
}

static bool is_bad(const json_t *ending)
{
    return json_get_integer(ending, "code", -1) != 0;
}

/* Our stop reaches the ranks one by one, and some miss a peer before it gets to them.
 */
static void excuse(const struct running_life *life, json_t *line)
{
    const char *name = json_get_text(line, "train");
    if (json_get_number(line, "t", 0) < life->stopped_at)
        return;
    if (text_equal(name, "exit")) {
        json_put_bool(line, "stopped", true);
        if (life->is_due)
            json_put_bool(line, "due", true);
    } else if (text_equal(name, "fault")) {
        json_put_text(line, "train", "log");
        json_object_update_missing_new(line, json_pack("{ss}", "text", "a fault"));
    }
}

void train_life_hear(struct train_hub *hub, struct train_node *node, json_t *line)
{
    struct running_life *life = &hub->life;
    excuse(life, line);
    const char *name = json_get_text(line, "train");
    enum train_event_kind kind = train_event_kind(name);
    bool is_log = text_equal(name, "log"), is_exit = text_equal(name, "exit");
    life->spoke_at = train_now();
    if (is_log || is_exit)
        json_put_number(line, "position", (double)(node - hub->nodes));
    if (is_exit) {
        json_array_append(life->exits, line);
        if (is_bad(line) && !json_object_get(line, "stopped"))
            life->failed_at = fmin(life->failed_at, json_get_number(line, "t", 0));
        return;
    }
    if (kind == EVENT_PROGRESS) {
        life->has_events = true;
        life->moved_at = train_now();
    }
    if (!life->plan && !is_log && !text_equal(name, "fault"))
        return;
    if (is_log || kind == EVENT_UNKNOWN)
        hub->log_bytes += (double)json_dumpb(line, NULL, 0, 0);
    else if (text_equal(name, "kill"))
        hear_kill(hub, line);
    else if (text_equal(name, "commit"))
        hear_commit(hub, line);
    else if (text_equal(name, "profile"))
        hear_profile(hub, node, line);
    train_hub_print(hub, json_incref(line));
}

static double last_progress(const struct train_hub *hub)
{
    const struct running_life *life = &hub->life;
    bool output_counts = !life->plan || (hub->job->is_command && !life->has_events);
    return output_counts ? fmax(life->spoke_at, life->moved_at) : life->moved_at;
}

/* A node that does not answer is the likely cause, and is lost. */
static void report_silence(struct train_hub *hub)
{
    json_t *line = train_line("silent", train_now());
    json_put_number(line, "seconds",
                    round((train_now() - last_progress(hub)) * 1000) / 1000);
    hub->life.failed_at = train_now();
    train_hub_ask(hub, hub->nodes, hub->life.nodes, AWAIT_ROLL,
                  json_pack("{ss}", "do", "roll"));
    double until = train_now() + fmin(hub->patience, ROLL_S);
    while (train_hub_awaited(hub, AWAIT_ROLL) && train_now() < until &&
           !interrupt_requested())
        train_hub_pump(hub);
    json_object_set(line, "halted", hub->life.halted);
    train_hub_print(hub, line);
    for (struct train_node *node;
         !interrupt_requested() && (node = train_hub_awaited(hub, AWAIT_ROLL));)
        train_hub_lose(hub, node);
}

static void settle(struct train_hub *hub)
{
    train_hub_tell(hub, hub->life.nodes, json_pack("{ss}", "do", "disarm"));
    for (double until = train_now() + SETTLE_S;
         is_running(hub) && !hub->is_over && train_now() < until;)
        train_hub_pump(hub);
}

/* Returns whether the job has outlasted its duration. */
static bool watch(struct train_hub *hub)
{
    while (is_running(hub) && !hub->is_over) {
        if (isfinite(hub->life.failed_at) || isfinite(hub->life.killed_at)) {
            settle(hub);
            break;
        }
        if (hub->pumped_at - last_progress(hub) > hub->job->wait) {
            report_silence(hub);
            break;
        }
        if (train_now() > hub->due_at + fmin(hub->job->wait, LONGEST_OVERRUN_S))
            return true;
        train_hub_pump(hub);
    }
    return false;
}

static void tell_stop(struct train_hub *hub, double grace, bool is_due)
{
    train_hub_tell(
        hub, hub->life.nodes,
        json_pack("{ss sf sb}", "do", "stop", "grace", grace, "due", is_due));
}

/* Whoever signals us allows only two seconds. */
static void stop(struct train_hub *hub, bool is_due)
{
    double grace = is_due ? fmin(hub->job->wait, DUE_GRACE_S) : STOP_GRACE_S,
           until = train_now() + grace + ENDING_S;
    hub->life.stopped_at = train_now() - (is_due ? train_hub_doubt(hub) : 0);
    hub->life.is_due = is_due;
    tell_stop(hub, grace, is_due);
    while (is_running(hub) && train_now() < until && !interrupt_requested())
        train_hub_pump(hub);
    tell_stop(hub, HASTY_GRACE_S, is_due);
    for (until = train_now() + HASTY_S; is_running(hub) && train_now() < until;)
        train_hub_pump(hub);
    for (struct train_node *node; (node = train_hub_awaited(hub, AWAIT_WORK));)
        train_hub_lose(hub, node);
}

static int by_time(const void *a, const void *b)
{
    const json_t *one = *(json_t *const *)a, *other = *(json_t *const *)b;
    double later = json_get_number(one, "t", 0) - json_get_number(other, "t", 0);
    return (later > 0) - (later < 0);
}

static void print_exits(struct train_hub *hub)
{
    struct arena arena = {0};
    size_t count = json_array_size(hub->life.exits);
    json_t **exits = ARENA_ARRAY(&arena, json_t *, count + 1);
    for (size_t i = 0; i < count; i++)
        exits[i] = json_array_get(hub->life.exits, i);
    qsort(exits, count, sizeof *exits, by_time);
    for (size_t i = 0; i < count; i++)
        if (hub->life.plan || is_bad(exits[i]))
            train_hub_print(hub, json_incref(exits[i]));
    arena_release(&arena);
}

static void launch(struct train_hub *hub)
{
    const struct train_plan *plan = hub->life.plan;
    if (plan) {
        json_t *line = train_line("launch", train_now());
        if (hub->lives++ == 0 && hub->job->duration > 0)
            hub->due_at = train_now() + hub->job->duration;
        json_put_number(line, "life", hub->lives);
        json_put_number(line, "plan", (double)(plan - hub->job->plans.items));
        json_put_number(line, "nodes", (double)plan->nodes);
        json_put_number(line, "ranks",
                        (double)plan->nodes * (double)hub->ranks_per_node);
        train_hub_print(hub, line);
    }
    train_hub_ask(hub, hub->nodes, hub->life.nodes, AWAIT_WORK,
                  train_launch_order(hub));
    if (plan && plan->kills && plan->kill_commits == 0)
        arm(hub, "steps", plan->kill_steps);
}

enum life_end train_life_run(struct train_hub *hub, const struct train_plan *plan)
{
    struct running_life *life = &hub->life;
    train_hub_time(hub);
    if ((hub->port = train_free_port(hub->port)) < 0)
        train_hub_problem(hub, hub->nodes, "no port is free: %s", strerror(errno));
    if (hub->is_over)
        return ENDED_BADLY;
    *life = (struct running_life){.plan = plan,
                                  .nodes = plan ? plan->nodes : hub->count,
                                  .moved_at = train_now(),
                                  .killed_at = INFINITY,
                                  .failed_at = INFINITY,
                                  .stopped_at = INFINITY,
                                  .exits = json_array(),
                                  .halted = json_array()};
    launch(hub);
    stop(hub, watch(hub));
    print_exits(hub);
    json_decref(life->exits);
    json_decref(life->halted);
    life->exits = life->halted = NULL;
    return isfinite(life->killed_at) && life->killed_at <= life->failed_at
               ? ENDED_BY_PLAN
           : isfinite(life->failed_at) ? ENDED_BADLY
                                       : ENDED_WELL;
}
