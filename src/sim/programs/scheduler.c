/* SPDX-License-Identifier: Apache-2.0 */
/* The probe `scheduler`: what its tests see of a Slurm that has no other jobs. */
#include "contract/scheduler.h"

#include <math.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "sim/programs/leader.h"

enum { VERSION = 1, NVIDIA_MAJOR = 195, LOW = 100, USUAL = 1000, HIGH = 10000 };
#define CYCLE_S 1.0
#define PROLOG_S 2.0
#define SKEW_S 0.4
#define GRACE_S 10.0

struct session {
    struct sim_capture capture;
    struct arena arena;
    const json_t *plan;
    sim_node_list nodes;
    double seconds; /* since the probe began */
};

#define SAY(session, format, ...)                                                      \
    sim_observe(&(session)->capture, "'ms': %.0f, " format, 1e3 * (session)->seconds,  \
                __VA_ARGS__)

static double clock_s(const struct session *session)
{
    return (double)session->capture.call->time_us / 1e6 + session->seconds;
}

static sim_node_list part_of(const struct session *session, size_t first, size_t count)
{
    return (sim_node_list){session->nodes.items + first, count, count};
}

static void survey(struct session *session)
{
    SAY(session, "'busy': %s", "{}");
}

static void watch(struct session *session)
{
    session->seconds += json_get_number(session->plan, "watch", 0);
}

/* `text` may be NULL. */
static void mark(struct session *session, const char *job, const char *what,
                 const struct sim_node *node, const char *text)
{
    SAY(session, "'job': '%s', 'mark': '%s', 'node': '%s', 'clock_ms': %.0f%s", job,
        what, node->name, 1e3 * clock_s(session),
        text ? arena_printf(&session->arena, ", 'text': '%s'", text) : "");
}

static void queue(struct session *session, const char *job, int priority)
{
    SAY(session,
        "'job': '%s', 'state': 'waiting', 'reason': 'Resources', 'priority': %d", job,
        priority);
}

static void submit(struct session *session, const char *job, size_t size, int priority)
{
    SAY(session, "'job': '%s', 'submitted': 'shakedown-simulated-%s', 'size': %zu", job,
        job, size);
    queue(session, job, priority);
}

static void bind_nodes(struct session *session, const char *job, sim_node_list nodes)
{
    string_list names = {0};
    VEC_EACH(node, &nodes)
        VEC_PUSH(&session->arena, &names, (*node)->name);
    session->seconds += CYCLE_S;
    SAY(session, "'job': '%s', 'state': 'running', 'bound': '%s'", job,
        hostlist_compress(&session->arena, &names));
    session->seconds +=
        PROLOG_S * sim_random_noise(&session->capture.call->random, 0.1);
    mark(session, job, "batch", nodes.items[0], NULL);
}

static void start_members(struct session *session, const char *job, sim_node_list nodes)
{
    VEC_EACH(node, &nodes) {
        session->seconds += SKEW_S / (double)nodes.count;
        mark(session, job, "start", *node, NULL);
    }
}

static void start(struct session *session, const char *job, sim_node_list nodes)
{
    bind_nodes(session, job, nodes);
    start_members(session, job, nodes);
}

static void run(struct session *session, const char *job, sim_node_list nodes,
                int priority)
{
    submit(session, job, nodes.count, priority);
    start(session, job, nodes);
}

static void release(struct session *session, const char *job)
{
    SAY(session, "'job': '%s', 'released': '%s'", job, job);
    session->seconds += CYCLE_S;
    SAY(session, "'job': '%s', 'state': 'ended'", job);
}

static void test_startup(struct session *session)
{
    double queued = clock_s(session);
    run(session, "all", session->nodes, USUAL);
    SAY(session, "'job': 'all', 'queued_s': %.0f, 'scheduled_s': %.0f", floor(queued),
        floor(queued + CYCLE_S));
}

/* A job that has only the first `vacant` of its nodes until `rival` ends. */
static void start_after(struct session *session, const char *job, sim_node_list nodes,
                        size_t vacant, const char *rival)
{
    size_t early = session->capture.call->cluster->site.splits_gangs ? vacant : 0;
    if (early)
        start(session, job, (sim_node_list){nodes.items, early, early});
    watch(session);
    release(session, rival);
    bind_nodes(session, job, nodes);
    start_members(session, job,
                  (sim_node_list){nodes.items + early, nodes.count - early});
}

/* The last nodes, from the very last. */
static sim_node_list backwards(struct session *session, size_t count)
{
    sim_node_list nodes = {0};
    for (size_t i = 1; i <= count; i++)
        VEC_PUSH(&session->arena, &nodes,
                 session->nodes.items[session->nodes.count - i]);
    return nodes;
}

static void test_gang(struct session *session)
{
    size_t all = session->nodes.count;
    run(session, "holder", part_of(session, 0, 1), USUAL);
    submit(session, "gang", all, USUAL);
    start_after(session, "gang", backwards(session, all), all - 1, "holder");
}

static void test_competing(struct session *session)
{
    size_t size = session->nodes.count / 2 + 1;
    submit(session, "first", size, USUAL);
    submit(session, "second", size, USUAL);
    start(session, "first", part_of(session, 0, size));
    start_after(session, "second", backwards(session, size),
                session->nodes.count - size, "first");
}

/* All nodes but the first, which is held. Those of the fullest leaves come first. */
static sim_node_list vacant_by_leaf(struct session *session)
{
    sim_node_list vacant = part_of(session, 1, session->nodes.count - 1), sorted = {0};
    size_t *counts = ARENA_ARRAY(&session->arena, size_t,
                                 (size_t)session->capture.call->cluster->node_count),
           most = 0;
    VEC_EACH(node, &vacant)
        most = ++counts[(*node)->group] > most ? counts[(*node)->group] : most;
    for (size_t count = most; count > 0; count--)
        VEC_EACH(node, &vacant)
            if (counts[(*node)->group] == count)
                VEC_PUSH(&session->arena, &sorted, *node);
    return sorted;
}

static void run_briefly(struct session *session, const char *job, sim_node_list nodes)
{
    run(session, job, nodes, USUAL);
    release(session, job);
    survey(session);
}

static void test_placement(struct session *session)
{
    sim_node_list vacant = vacant_by_leaf(session);
    size_t index;
    const json_t *entry;
    run_briefly(session, "all", session->nodes);
    run(session, "holder", part_of(session, 0, 1), USUAL);
    json_array_foreach(json_object_get(session->plan, "sizes"), index, entry) {
        size_t size = (size_t)json_integer_value(entry);
        if (size && size <= vacant.count)
            run_briefly(session, arena_printf(&session->arena, "size%zu", size),
                        (sim_node_list){vacant.items, size, size});
    }
}

static void try_devices(struct session *session, const char *job, int own)
{
    submit(session, job, session->nodes.count, USUAL);
    bind_nodes(session, job, session->nodes);
    VEC_EACH(node, &session->nodes) {
        for (int gpu = 0; gpu < SIM_GPUS; gpu++)
            mark(session, job, "device", *node,
                 arena_printf(&session->arena, "%x %x %s", NVIDIA_MAJOR, gpu,
                              gpu == own || (*node)->leaves_gpus_open
                                  ? "open"
                                  : "Operation not permitted"));
        /* A job that is confined counts its own GPUs from 0. */
        mark(session, job, "visible", *node,
             arena_printf(&session->arena, "%d", (*node)->leaves_gpus_open ? own : 0));
    }
    start_members(session, job, session->nodes);
}

static void test_isolation(struct session *session)
{
    try_devices(session, "first", 0);
    try_devices(session, "second", 1);
}

static void test_priority(struct session *session)
{
    run(session, "holder", part_of(session, 0, 1), HIGH);
    submit(session, "low", 1, LOW);
    submit(session, "high", 1, HIGH);
    start_after(session, "high", part_of(session, 0, 1), 0, "holder");
}

static void test_preemption(struct session *session)
{
    static const char counter[] = "5";
    sim_node_list first = part_of(session, 0, 1);
    const struct sim_node *node = first.items[0];
    run(session, "low", first, LOW);
    mark(session, "low", "working", node, NULL);
    submit(session, "high", 1, HIGH);
    session->seconds += CYCLE_S;
    mark(session, "low", "signalled", node, NULL);
    mark(session, "low", "saved", node, counter);
    session->seconds += GRACE_S;
    mark(session, "low", "tick", node, NULL);
    queue(session, "low", LOW);
    start(session, "high", first);
    watch(session);
    release(session, "high");
    bind_nodes(session, "low", first);
    mark(session, "low", "restart", node, NULL);
    mark(session, "low", "resumed", node, counter);
}

static double lead(struct sim_call *call, struct sim_answer *answer, const json_t *plan)
{
    static void (*const tests[TEST_COUNT])(struct session *) = {
        [TEST_STARTUP] = test_startup,      [TEST_GANG] = test_gang,
        [TEST_COMPETING] = test_competing,  [TEST_PLACEMENT] = test_placement,
        [TEST_ISOLATION] = test_isolation,  [TEST_PRIORITY] = test_priority,
        [TEST_PREEMPTION] = test_preemption};
    struct session session = {.plan = plan, .seconds = -1};
    int test = text_index(json_get_text(plan, "test"), scheduler_test_names);
    if (test >= 0 && tests[test] &&
        sim_plan_nodes(&session.arena, call, plan, "nodes", &session.nodes)) {
        json_t *told = json_deep_copy(plan);
        json_object_del(told, "settings");
        session.capture = sim_begin_with(call, answer, "scheduler", VERSION, told);
        session.seconds = 0;
        survey(&session);
        tests[test](&session);
        survey(&session);
        SAY(&session, "'over': %s", "true");
        sim_observe(&session.capture, "'end': 'scheduler'");
    }
    arena_release(&session.arena);
    return session.seconds;
}

static void take_part(struct sim_call *call, struct sim_answer *answer)
{
    sim_lead(call, answer, lead, "the simulated scheduler has no such test or node");
}

const struct sim_program sim_scheduler = {
    .words = (const char *const[]){TASK_SELF, "probe", "scheduler", NULL},
    .takes_more = true,
    .answer = take_part,
};
