/* SPDX-License-Identifier: Apache-2.0 */
#include "sim/executor.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>

#include "base/text.h"
#include "sim/program.h"

/* Events of one tick are seen together, as one poll of many nodes would see them. */
enum { TICK_US = 20000, ROUND_TRIP_US = 300, MOST_OFFSET_US = 2000 };
/* While a long program runs, a wait lasts this long unless something happens. */
enum { SLICE_US = 1800000000 };

#define LOST_CAUSE "it stopped answering"

/* A program that runs. Its times are on the simulator's clock. */
struct process {
    struct execution *execution;
    struct sim_answer answer;
    int64_t prints_us, ends_us;
    enum ending ending;
    int64_t began_us;
    const struct sim_node *node;
    bool has_printed;
};

struct node_state {
    bool connected;
    uint64_t calls;
};

struct simulator {
    struct executor executor;
    struct arena arena;
    const struct sim_cluster *cluster;
    struct node_state *states;
    VEC(struct process) running;
    int64_t start_us, now_us;
    struct sim_history history;
    struct sim_flows flows;
    const struct sim_node *controller; /* its index follows the nodes' */
};

static struct simulator *simulator_of(struct executor *self)
{
    return (struct simulator *)self;
}

static const struct sim_node *find_host(const struct simulator *sim, const char *name)
{
    return text_equal(name, TASK_HERE) ? sim->controller
                                       : sim_cluster_find(sim->cluster, name);
}

/* The time at which a node goes down to reboot, or at which it is back. */
static int64_t reboot_us(const struct simulator *sim, const struct sim_node *node,
                         bool is_back)
{
    const struct sim_mishap *reboot =
        sim_soak_mishap(sim->cluster, SIM_REBOOT, node, -1);
    if (!reboot || sim->history.began_us < 0)
        return SIM_NEVER;
    return sim->history.began_us +
           llround(1e6 * (is_back ? reboot->until_s : reboot->from_s));
}

static int connect_nodes(struct executor *self, const string_list *nodes,
                         struct error *err)
{
    struct simulator *sim = simulator_of(self);
    (void)err;
    VEC_EACH(name, nodes) {
        const struct sim_node *node = find_host(sim, *name);
        if (node)
            sim->states[node->index].connected = true;
    }
    return 0;
}

static struct node_report report(struct executor *self, const char *name)
{
    struct simulator *sim = simulator_of(self);
    const struct sim_node *node = find_host(sim, name);
    if (!node)
        return (struct node_report){"there is no such host"};
    if (!sim->states[node->index].connected)
        return (struct node_report){"it is not connected"};
    if (node->unreachable)
        return (struct node_report){"there is no route to it"};
    if (sim->now_us >= reboot_us(sim, node, false) &&
        sim->now_us < reboot_us(sim, node, true))
        return (struct node_report){LOST_CAUSE};
    struct sim_random random =
        sim_random_for(sim->cluster->seed, "clock", (uint64_t)node->index);
    return (struct node_report){
        .host = node->name,
        .architecture = "x86_64",
        .clock_offset_us =
            sim_random_below(&random, 2 * MOST_OFFSET_US) - MOST_OFFSET_US,
        .round_trip_us = ROUND_TRIP_US,
        .boot_id = node->boot_ids[sim->now_us >= reboot_us(sim, node, true)]};
}

/* End it at that time, unless it ends sooner. What it has not printed by then is lost.
 */
static void cut_short(struct process *process, int64_t at_us, enum ending ending,
                      int code)
{
    if (at_us >= process->ends_us)
        return;
    process->ends_us = at_us;
    process->ending = ending;
    process->answer.code = code;
    if (process->prints_us > at_us)
        process->prints_us = SIM_NEVER;
}

static void start(struct executor *self, struct execution *execution)
{
    struct simulator *sim = simulator_of(self);
    struct node_report standing = report(self, execution->member->node);
    if (standing.problem) {
        execution->result.ending = ENDING_LOST;
        execution->cause = standing.problem;
        execution->done = true;
        return;
    }
    const struct sim_node *node = find_host(sim, execution->member->node);
    struct sim_call call = {sim->cluster,
                            node,
                            execution,
                            sim->start_us + sim->now_us + standing.clock_offset_us,
                            sim_random_for(sim->cluster->seed, node->name,
                                           sim->states[node->index].calls++),
                            &sim->history,
                            sim->now_us,
                            &sim->flows};
    struct sim_answer answer = sim_program_run(&call);
    struct process process = {execution,
                              answer,
                              sim->now_us + answer.prints_us,
                              sim->now_us + answer.ends_us,
                              ENDING_EXIT,
                              sim->now_us,
                              node};
    cut_short(&process, sim->now_us + execution->deadline_ms * 1000, ENDING_DEADLINE,
              0);
    if (sim->now_us < reboot_us(sim, node, false))
        cut_short(&process, reboot_us(sim, node, false), ENDING_LOST, 0);
    VEC_PUSH(&sim->arena, &sim->running, process);
}

static void stop(struct executor *self, struct execution *execution)
{
    struct simulator *sim = simulator_of(self);
    VEC_EACH(process, &sim->running)
        if (process->execution == execution)
            cut_short(process, sim->now_us, ENDING_SIGNAL, SIGTERM);
}

static void deliver_output(struct process *process)
{
    struct execution *execution = process->execution;
    const struct buffer *from[] = {&process->answer.out, &process->answer.err};
    struct buffer *to[] = {&execution->result.out, &execution->result.err};
    size_t room = execution->output_limit;
    if (from[0]->length + from[1]->length > room) {
        process->ends_us = process->prints_us;
        process->ending = ENDING_FLOOD;
        process->answer.code = 0;
    }
    for (size_t i = 0; i < COUNT_OF(from); i++) {
        size_t length = from[i]->length < room ? from[i]->length : room;
        if (length)
            buffer_add(to[i], from[i]->data, length);
        room -= length;
    }
    process->prints_us = SIM_NEVER;
    process->has_printed = true;
}

static void deliver_slice(struct process *process, int64_t now_us)
{
    struct sim_sequel *sequel = process->answer.sequel;
    struct execution *execution = process->execution;
    bool is_over = process->ends_us <= now_us;
    int64_t until_us = (is_over ? process->ends_us : now_us) - process->began_us;
    if (sequel->print)
        sequel->print(sequel, until_us, &execution->result.out);
    if (is_over)
        sequel->end(sequel, until_us,
                    process->ending <= ENDING_SIGNAL ? &execution->result.out : NULL);
}

static void finish(struct process *process)
{
    free(process->answer.sequel);
    process->execution->result.ending = process->ending;
    process->execution->result.code = process->answer.code;
    process->execution->done = true;
    buffer_release(&process->answer.out);
    buffer_release(&process->answer.err);
}

static void advance(struct executor *self, int64_t ms)
{
    struct simulator *sim = simulator_of(self);
    int64_t until_us = sim->now_us + ms * 1000;
    VEC_EACH(process, &sim->running)
        if (process->answer.sequel && until_us < sim->now_us + SLICE_US)
            until_us = sim->now_us + SLICE_US;
    VEC_EACH(process, &sim->running) {
        int64_t next_us = process->prints_us < process->ends_us ? process->prints_us
                                                                : process->ends_us;
        next_us = (next_us + TICK_US - 1) / TICK_US * TICK_US;
        until_us = next_us < until_us ? next_us : until_us;
    }
    sim->now_us = until_us;
    size_t kept = 0;
    VEC_EACH(process, &sim->running) {
        if (process->prints_us <= sim->now_us)
            deliver_output(process);
        if (process->answer.sequel && process->has_printed)
            deliver_slice(process, sim->now_us);
        if (process->ends_us <= sim->now_us && process->ending == ENDING_LOST) {
            process->execution->cause = LOST_CAUSE;
            sim->history.sent_kb[process->node->index] = 0;
        }
        if (process->ends_us <= sim->now_us)
            finish(process);
        else
            sim->running.items[kept++] = *process;
    }
    sim->running.count = kept;
}

static int64_t steady_us(struct executor *self)
{
    return simulator_of(self)->now_us;
}

static int64_t now_us(struct executor *self)
{
    return simulator_of(self)->start_us + simulator_of(self)->now_us;
}

static void disconnect(struct executor *self)
{
    struct simulator *sim = simulator_of(self);
    VEC_EACH(process, &sim->running) {
        process->ending = ENDING_LOST;
        process->answer.code = 0;
        process->execution->cause = "its node was given back";
        finish(process);
    }
    sim->running.count = 0;
    for (int i = 0; i <= sim->controller->index; i++)
        sim->states[i].connected = false;
}

static void destroy(struct executor *self)
{
    disconnect(self);
    struct arena arena = simulator_of(self)->arena;
    arena_release(&arena);
}

struct executor *sim_executor_create(const struct sim_cluster *cluster,
                                     int64_t start_us)
{
    struct arena arena = {0};
    struct simulator *sim = ARENA_NEW(&arena, struct simulator);
    struct sim_node *controller = ARENA_NEW(&arena, struct sim_node);
    *controller = (struct sim_node){"simhead", .index = cluster->node_count};
    size_t hosts = (size_t)cluster->node_count + 1;
    struct node_state *states = ARENA_ARRAY(&arena, struct node_state, hosts);
    double *sent_kb = ARENA_ARRAY(&arena, double, hosts),
           *load_b_s = ARENA_ARRAY(&arena, double, hosts);
    *sim = (struct simulator){.executor = {.connect = connect_nodes,
                                           .report = report,
                                           .start = start,
                                           .stop = stop,
                                           .wait = advance,
                                           .steady_us = steady_us,
                                           .disconnect = disconnect,
                                           .destroy = destroy,
                                           .now_us = now_us},
                              .arena = arena,
                              .cluster = cluster,
                              .states = states,
                              .start_us = start_us,
                              .history = {.began_us = -1, .sent_kb = sent_kb},
                              .flows = {load_b_s},
                              .controller = controller};
    return &sim->executor;
}
