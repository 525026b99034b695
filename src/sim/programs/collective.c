/* SPDX-License-Identifier: Apache-2.0 */
/* The probe `collective`. The leader works the whole job out; the others only greet. */

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "sim/nccl.h"
#include "sim/programs/passes.h"

enum {
    VERSION = 1,
    READY_US = 300000,
    LAUNCH_US = 2500000,
    BOOTSTRAP_US = 3000000,
    CONNECT_US = 800000,
    RETRIES_US = 30000000,
    RETRAIN_US = 50000,
    ELEMENT_BYTES = 4,
    ROUNDING_BYTES = 16,
    EXIT_USAGE = 2,
};
#define NOISE 0.003
#define JITTER 0.01

struct sim_sweep {
    const struct collective *op;
    const char *sizes; /* with commas between */
    int repeats;
};

struct sim_job {
    struct sim_capture capture;
    struct arena arena;
    struct sim_group group;
    VEC(struct sim_sweep) sweeps;
    int ranks, warmup, iterations, checks;
    int last_node, flaps_an_hour;
    int spoiled_rank; /* or -1 */
    double elapsed_us, rail_bytes;
};

static int option_number(const struct sim_call *call, const char *name, int fallback)
{
    const char *text = sim_option(call, name);
    return text ? (int)integer_after(text, "") : fallback;
}

/* "OP:SIZES:REPEATS". */
static bool add_sweep(struct sim_job *job, const char *text)
{
    string_list parts = text_split(&job->arena, text, ':');
    const struct collective *op =
        parts.count == 3 ? collective_find(parts.items[0]) : NULL;
    if (op)
        VEC_PUSH(&job->arena, &job->sweeps,
                 (struct sim_sweep){op, parts.items[1],
                                    (int)integer_after(parts.items[2], "")});
    return op;
}

static bool read_arguments(struct sim_job *job, const struct sim_call *call)
{
    const char *hosts = sim_option(call, "--hosts=");
    string_list names = text_split(&job->arena, hosts ? hosts : call->node->name, ',');
    job->group = (struct sim_group){.cluster = call->cluster,
                                    .gpus = option_number(call, "--ranks=", SIM_GPUS)};
    if (!sim_cluster_find_all(&job->arena, call->cluster, &names, &job->group.nodes))
        return false;
    VEC_EACH(word, &call->execution->argv)
        if (text_starts(*word, "--sweep=") && !add_sweep(job, text_after(*word, "=")))
            return false;
    VEC_EACH(entry, &call->execution->member->environment)
        if (text_starts(*entry, "NCCL_ALGO="))
            job->group.algorithm =
                text_lower(arena_strdup(&job->arena, text_after(*entry, "=")));
    job->ranks = job->group.gpus * (int)names.count;
    job->warmup = option_number(call, "--warmup=", 5);
    job->iterations = option_number(call, "--iterations=", 20);
    job->checks = option_number(call, "--checks=", 1);
    return job->sweeps.count && job->ranks > 0 && job->iterations > 0;
}

static void begin(struct sim_job *job, struct sim_call *call, struct sim_answer *answer)
{
    struct buffer more = {0};
    buffer_puts(&more, ", 'side': 'leader', 'hosts': [");
    VEC_EACH(node, &job->group.nodes)
        buffer_printf(&more, "%s'%s'", node == job->group.nodes.items ? "" : ", ",
                      (*node)->name);
    buffer_printf(
        &more,
        "], 'warmup': %d, 'iterations': %d, 'checks': %d, 'datatype': 'float', "
        "'shares_gpus': false, 'sweeps': [",
        job->warmup, job->iterations, job->checks);
    VEC_EACH(sweep, &job->sweeps)
        buffer_printf(&more, "%s{'op': '%s', 'sizes': [%s], 'repeats': %d}",
                      sweep == job->sweeps.items ? "" : ", ", sweep->op->name,
                      sweep->sizes, sweep->repeats);
    buffer_putc(&more, ']');
    job->capture = sim_begin(call, answer, "collective", VERSION, buffer_text(&more));
    buffer_release(&more);
    if (job->group.nodes.count > 1)
        buffer_printf(&answer->out, "ready %s\n", call->node->name);
}

/* Returns whether every node can take its part. */
static bool assemble(struct sim_job *job)
{
    int absent = 0, short_of_gpus = 0;
    VEC_EACH(entry, &job->group.nodes) {
        const struct sim_node *node = *entry;
        if (node->unreachable || node->hangs) {
            absent++;
            sim_observe(&job->capture,
                        "'fault': 'absent', 'node': '%s', 'text': 'it did not report'",
                        node->name);
        } else if (sim_working_gpus(node) < job->group.gpus) {
            short_of_gpus++;
            sim_observe(&job->capture,
                        "'skipped': '%d ranks need as many GPUs, and there are %d', "
                        "'node': '%s'",
                        job->group.gpus, sim_working_gpus(node), node->name);
        }
    }
    job->elapsed_us = LAUNCH_US;
    if (absent)
        job->elapsed_us += 1e3 * option_number(job->capture.call, "--wait=", 0);
    return !absent && !short_of_gpus;
}

static void place_ranks(struct sim_job *job, const struct sim_node *node, int first)
{
    const char *algorithm = job->group.algorithm;
    sim_observe(&job->capture,
                "'node': '%s', 'hostname': '%s', 'boot_id': 'boot-%d', 'ranks': %d, "
                "'first_rank': %d, 'library': 'nccl', 'library_version': '2.28.3', "
                "'library_path': '/usr/lib/libnccl.so.2', 'settings': {%s}",
                node->name, node->name, node->index, job->group.gpus, first,
                algorithm ? arena_printf(&job->arena, "'NCCL_ALGO': '%s'", algorithm)
                          : "");
    for (int gpu = 0, rank = first; rank < first + job->group.gpus; gpu++) {
        if (node->gpus[gpu].lost)
            continue;
        if (node->gpus[gpu].bad_memory && job->checks)
            job->spoiled_rank = rank;
        if (job->group.nodes.count > 1)
            job->flaps_an_hour += node->ports[gpu].flaps_an_hour;
        sim_observe(&job->capture,
                    "'rank': %d, 'node': '%s', 'pid': %d, 'gpu': %d, 'pci': "
                    "'0000:%02x:00.0', 'uuid': '%s', 'model': '" SIM_GPU_MODEL "'",
                    rank++, node->name, 4000 + gpu, gpu,
                    sim_root_bus(gpu) + SIM_GPU_BUS,
                    sim_gpu_uuid(job->group.cluster, node, gpu).text);
    }
}

static void say(struct sim_job *job, const struct sim_node *node, const char *text)
{
    sim_observe(&job->capture, "'log': '%s', 'node': '%s', 'count': %d", text,
                node->name, job->group.gpus);
}

static void print_log(struct sim_job *job, const struct sim_node *node, bool has_nvls)
{
    say(job, node,
        node->nvls_off ? "NVLS multicast support is not available on dev 0"
        : has_nvls     ? "NVLS multicast support is available on dev 0"
                       : "24 coll channels, 24 collnet channels, 0 nvls channels");
    if (job->group.gpus > 1)
        say(job, node, "Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM");
    if (job->group.nodes.count > 1)
        say(job, node,
            arena_printf(&job->arena, "Channel 00/0 : 0[0] -> 8[0] [send] via NET/%s",
                         node->uses_sockets      ? "Socket/0"
                         : node->lacks_gpudirect ? "IB/0"
                                                 : "IB/0/GDRDMA"));
}

static void start_up(struct sim_job *job)
{
    bool has_nvls = sim_nccl_has_nvls(&job->group);
    job->spoiled_rank = -1;
    job->last_node = sim_nccl_straggler(&job->group);
    for (size_t i = 0; i < job->group.nodes.count; i++)
        place_ranks(job, job->group.nodes.items[i], (int)i * job->group.gpus);
    VEC_EACH(node, &job->group.nodes)
        print_log(job, *node, has_nvls);
    job->elapsed_us += BOOTSTRAP_US + CONNECT_US;
}

/* Returns their mean. No rank is timed on its own here, so there is no `rank_us`. */
static double time_iterations(struct sim_job *job, double usual_us,
                              struct buffer *times, struct buffer *lasts)
{
    struct sim_random *random = &job->capture.call->random;
    int gpus = job->group.gpus;
    double sum_us = 0;
    for (int i = 0; i < job->iterations; i++) {
        double time_us = usual_us * sim_random_noise(random, JITTER);
        if (sim_random_below(random, 3600000) < job->flaps_an_hour * time_us / 1e3)
            time_us += RETRAIN_US;
        sum_us += time_us;
        buffer_printf(times, "%s%lld", i ? "," : "", (long long)time_us);
        buffer_printf(lasts, "%s%d", i ? "," : "",
                      job->last_node < 0
                          ? sim_random_below(random, job->ranks)
                          : job->last_node * gpus + sim_random_below(random, gpus));
    }
    return sum_us / job->iterations;
}

static void print_row(struct sim_job *job, const struct sim_sweep *sweep,
                      double gbyte_s, int repeat, long long asked, const char *buffers)
{
    struct sim_call *call = job->capture.call;
    const struct collective *op = sweep->op;
    long long step = op->formula == BUS_SHARED ? (long long)ROUNDING_BYTES * job->ranks
                                               : ELEMENT_BYTES,
              size = asked / step * step;
    if (size < 1)
        return;
    struct buffer times = {0}, lasts = {0};
    double mean_us = time_iterations(job,
                                     sim_nccl_time_us(&job->group, op, gbyte_s, size) *
                                         sim_random_noise(&call->random, NOISE / 1.5),
                                     &times, &lasts);
    bool is_wrong = job->spoiled_rank >= 0;
    int64_t from_us =
        call->time_us + (int64_t)(job->elapsed_us + job->warmup * mean_us);
    sim_observe(
        &job->capture,
        "'op': '%s', 'repeat': %d, 'asked': %lld, 'size': %lld, 'buffers': '%s', "
        "'began': '%s', 'mean_us': %.2f, 'iterations_us': [%s], 'last_ranks': "
        "[%s], 'checked': %lld, 'wrong': %d, 'from_us': %lld, 'until_us': %lld",
        op->name, repeat, asked, size, buffers,
        clock_format(call->time_us + (int64_t)job->elapsed_us).text, mean_us,
        buffer_text(&times), buffer_text(&lasts),
        size / ELEMENT_BYTES * job->ranks * job->checks, is_wrong, (long long)from_us,
        (long long)from_us + (long long)(job->iterations * mean_us));
    if (is_wrong)
        sim_observe(&job->capture,
                    "'wrong_rank': %d, 'op': '%s', 'size': %lld, 'buffers': '%s', "
                    "'where': 'input', 'count': 1, 'at': 0, 'expected': '0x3f800000', "
                    "'found': '0x3f800001'",
                    job->spoiled_rank, op->name, size, buffers);
    int passes = job->warmup + job->iterations + job->checks;
    job->elapsed_us += passes * mean_us;
    job->rail_bytes += passes * (double)size * collective_bus_factor(op, job->ranks) /
                       (text_equal(op->name, "alltoall") ? 1 : job->group.gpus);
    buffer_release(&times);
    buffer_release(&lasts);
}

static void run_sweep(struct sim_job *job, const struct sim_sweep *sweep)
{
    string_list sizes = text_split(&job->arena, sweep->sizes, ',');
    double gbyte_s = sim_nccl_rate(&job->group, sweep->op) *
                     sim_flows_collective_share(job->capture.call->flows, &job->group);
    for (int repeat = 1; repeat <= sweep->repeats; repeat++) {
        VEC_EACH(size, &sizes) {
            long long asked = integer_after(*size, "");
            print_row(job, sweep, gbyte_s, repeat, asked, "out-of-place");
            if (!text_equal(sweep->op->name, "alltoall") &&
                !text_equal(sweep->op->name, "sendrecv"))
                print_row(job, sweep, gbyte_s, repeat, asked, "in-place");
        }
    }
    if (sim_nccl_uses_nvls(&job->group, sweep->op))
        say(job, job->group.nodes.items[0],
            arena_printf(&job->arena, "AllReduce: %s Bytes -> Algo %s proto SIMPLE",
                         text_after(sweep->sizes, ",") ? strrchr(sweep->sizes, ',') + 1
                                                       : sweep->sizes,
                         job->group.nodes.count > 1 ? "NVLS_TREE" : "NVLS"));
}

static void run_sweeps(struct sim_job *job)
{
    const struct sim_call *call = job->capture.call;
    double began_us = job->elapsed_us;
    VEC_EACH(sweep, &job->sweeps)
        run_sweep(job, sweep);
    call->flows->from_us = call->steady_us + (int64_t)began_us;
    call->flows->until_us = call->steady_us + (int64_t)job->elapsed_us;
    call->flows->rail_b_s = job->rail_bytes > 0 && !sim_nccl_over_sockets(&job->group)
                                ? 1e6 * job->rail_bytes / (job->elapsed_us - began_us)
                                : 0;
}

static void print_ports(struct sim_job *job)
{
    bool over_sockets = sim_nccl_over_sockets(&job->group);
    VEC_EACH(node, &job->group.nodes) {
        for (int rail = 0; rail < SIM_RAILS; rail++) {
            bool is_used = !over_sockets && rail < job->group.gpus &&
                           (*node)->ports[rail].gbps > 0;
            double bytes = is_used ? job->rail_bytes : 0;
            sim_observe(&job->capture,
                        "'port': 'mlx5_%d:1', 'node': '%s', 'sent_bytes': %.0f, "
                        "'received_bytes': %.0f",
                        rail, (*node)->name, bytes, bytes);
        }
    }
}

static void run_loop(struct sim_job *job, double seconds, struct sim_answer *answer)
{
    const struct sim_sweep *sweep = job->sweeps.items;
    struct sim_loop loop = {
        &job->group,           sweep->op,   integer_after(sweep->sizes, ""),
        job->iterations,       job->checks, job->spoiled_rank >= 0,
        job->elapsed_us / 1e6, seconds};
    job->elapsed_us += 1e6 * sim_passes_begin(&loop, job->capture.call, answer);
}

/* Returns whether all went well. */
static bool run_job(struct sim_job *job, struct sim_answer *answer)
{
    if (!assemble(job))
        return false;
    start_up(job);
    if (sim_nccl_rate(&job->group, job->sweeps.items[0].op) == 0) {
        job->elapsed_us += RETRIES_US;
        sim_observe(&job->capture,
                    "'fault': 'error', 'text': 'remote process exited or there was a "
                    "network error'");
        return false;
    }
    sim_observe(&job->capture,
                "'startup_us': %.0f, 'launch_us': %d, 'bootstrap_us': %d, "
                "'connect_us': %d",
                job->elapsed_us, LAUNCH_US, BOOTSTRAP_US, CONNECT_US);
    double loop_s = sim_option_seconds(job->capture.call, "--loop=", 0);
    if (loop_s > 0) {
        run_loop(job, loop_s, answer);
        return job->spoiled_rank < 0;
    }
    run_sweeps(job);
    if (job->group.nodes.count > 1)
        print_ports(job);
    return job->spoiled_rank < 0;
}

/* An answer is printed at one time, and the members wait for the leader's `ready`. */
static void take_part(struct sim_call *call, struct sim_answer *answer)
{
    struct sim_job job = {0};
    if (sim_option(call, "--connect=")) {
        job.capture =
            sim_begin(call, answer, "collective", VERSION, ", 'side': 'member'");
        sim_observe(&job.capture, "'end': 'collective'");
    } else if (read_arguments(&job, call)) {
        begin(&job, call, answer);
        answer->code = !run_job(&job, answer);
        if (!answer->sequel)
            sim_observe(&job.capture, "'end': 'collective'");
    } else {
        buffer_puts(&answer->err, "the hosts, ranks or sweeps make no job\n");
        answer->code = EXIT_USAGE;
    }
    answer->prints_us = READY_US;
    answer->ends_us = READY_US + (int64_t)job.elapsed_us;
    arena_release(&job.arena);
}

const struct sim_program sim_collective = {
    .words = (const char *const[]){TASK_SELF, "probe", "collective", "--raw", NULL},
    .takes_more = true,
    .answer = take_part,
};
