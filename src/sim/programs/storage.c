/* SPDX-License-Identifier: Apache-2.0 */
/* The probe `storage`. The leader works out one path for all; the others only greet. */
#include "contract/storage.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "sim/programs/leader.h"

enum { VERSION = 1, SECOND_US = 1000000, ENDLESS_S = 1000000000, GRAIN = 64 << 10 };
enum { RETEST_ROUNDS = 3, RETEST_S = 3, BAD_OFFSET = 7 << 20 };
#define NODE_NOISE 0.02
#define SECOND_NOISE 0.015
#define TOTAL_BYTES 2e15
#define FREE_BYTES 1.3e15

/* Bytes or files a second: the most that one node gets, and that all get together. */
struct capacity {
    double node, all;
};
static const struct capacity writes = {2.5e9, 40e9}, cold_reads = {5e9, 100e9},
                             warm_reads = {20e9, INFINITY}, requests = {2000, 40000};

struct job {
    struct sim_capture capture;
    struct arena arena;
    struct storage_method method;
    sim_node_list nodes;
    const char *path;
    double now;
    struct buffer answers; /* to the step in hand */
};

struct step {
    const char *name, *shelf;
    int64_t files, file_bytes, block;
    int threads;
    double duration; /* 0 for one pass */
    bool is_cached;
};

static double rate_of(struct job *job, struct capacity capacity, size_t sharers)
{
    return fmin(capacity.node, capacity.all / (double)sharers) *
           sim_random_noise(&job->capture.call->random, NODE_NOISE);
}

static void add_answer(struct job *job, size_t position, double bytes, double objects,
                       double seconds, const char *more)
{
    buffer_printf(&job->answers,
                  "%s{'position': %zu, 'bytes': %.0f, 'objects': %.0f, 'seconds': "
                  "%.4f%s}",
                  job->answers.length ? ", " : "", position, bytes, objects, seconds,
                  more);
}

static void end_step(struct job *job, const struct step *step, double seconds,
                     const char *more)
{
    sim_observe(&job->capture,
                "'storage': 'step', 't': %.4f%s, 'step': '%s'%s, 'seconds': %.4f, "
                "'work': {'shelf': '%s', 'files': %lld, 'file_bytes': %lld, 'threads': "
                "%d, 'block': %lld, 'access': '%s', 'duration': %g}, 'nodes': [%s]",
                job->now,
                job->path ? arena_printf(&job->arena, ", 'path': '%s'", job->path) : "",
                step->name, more, seconds, step->shelf, (long long)step->files,
                (long long)step->file_bytes, step->threads, (long long)step->block,
                step->is_cached ? "cached" : "direct", step->duration,
                buffer_text(&job->answers));
    buffer_release(&job->answers);
    job->now += seconds;
}

static void survey(struct job *job, const char *name, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_answer(job, i, 0, 0, 0.01,
                   arena_printf(&job->arena,
                                ", 'kind': 'simulated', 'client': '%s', 'bypass': "
                                "'direct', 'total_bytes': %.0f, 'free_bytes': %.0f",
                                job->nodes.items[i]->name, TOTAL_BYTES, FREE_BYTES));
    end_step(job, &(struct step){name, "", 1, 0, 1, 1}, 0.01, "");
}

static double time_of(const struct step *step, double rate)
{
    return step->duration > 0 ? step->duration
                              : (double)step->files * (double)step->file_bytes / rate;
}

static void print_second(struct job *job, const struct step *step, int second,
                         const char *bytes)
{
    sim_observe(&job->capture,
                "'storage': 'second', 't': %.4f, 'path': '%s', 'step': '%s', "
                "'second': %d, 'bytes': [%s]",
                job->now + second, job->path, step->name, second, bytes);
}

/* Returns how long the slowest takes. */
static double print_seconds(struct job *job, const struct step *step,
                            const double *rates)
{
    double longest = 0;
    for (size_t i = 0; i < job->nodes.count; i++)
        longest = fmax(longest, time_of(step, rates[i]));
    for (int second = 0; second < (int)ceil(longest); second++) {
        struct buffer bytes = {0};
        double noise = sim_random_noise(&job->capture.call->random, SECOND_NOISE);
        for (size_t i = 0; i < job->nodes.count; i++) {
            double busy = fmax(0, fmin(1, time_of(step, rates[i]) - second));
            buffer_printf(&bytes, "%s%lld", i ? "," : "",
                          llround(noise * busy * rates[i]));
        }
        print_second(job, step, second, bytes.data);
        buffer_release(&bytes);
    }
    return longest;
}

static void transfer(struct job *job, const struct step *step, const double *rates,
                     const char *(*more)(struct job *, size_t position, double rate))
{
    double longest = print_seconds(job, step, rates);
    for (size_t i = 0; i < job->nodes.count; i++) {
        double seconds = time_of(step, rates[i]), bytes = seconds * rates[i];
        add_answer(job, i, bytes, bytes / (double)step->file_bytes, seconds,
                   more ? more(job, i, rates[i]) : "");
    }
    end_step(job, step, longest, "");
}

static double *rates_of(struct job *job, struct capacity capacity)
{
    double *rates = ARENA_ARRAY(&job->arena, double, job->nodes.count);
    for (size_t i = 0; i < job->nodes.count; i++)
        rates[i] = rate_of(job, capacity, job->nodes.count);
    return rates;
}

static int64_t in_grains(const struct job *job, int64_t size, int64_t files)
{
    return GRAIN * (int64_t)ceil((double)size / (double)job->nodes.count /
                                 (double)files / GRAIN);
}

/* Each node reads the files of the one `shift` after it. Returns whether all is right.
 */
static bool verify(struct job *job, struct step step, const char *name, size_t shift)
{
    double longest = 0, bytes = (double)step.files * (double)step.file_bytes;
    bool is_right = true;
    step.name = name;
    for (size_t i = 0; i < job->nodes.count; i++) {
        size_t owner = (i + shift) % job->nodes.count;
        double seconds = bytes / rate_of(job, cold_reads, job->nodes.count);
        bool is_wrong = job->nodes.items[owner]->has_corrupt_file;
        add_answer(
            job, i, bytes, (double)step.files, seconds,
            is_wrong ? arena_printf(&job->arena,
                                    ", 'wrong': 1, 'file': 'data/%zu.0', 'offset': %d",
                                    owner, BAD_OFFSET)
                     : "");
        longest = fmax(longest, seconds);
        is_right &= !is_wrong;
    }
    end_step(job, &step, longest, "");
    return is_right;
}

static double write_share(const struct job *job, size_t position)
{
    return job->nodes.items[position]->writes_slowly ? SIM_SLOW_WRITER : 1;
}

static void retest(struct job *job, struct step step, size_t suspect)
{
    step.name = "alone";
    step.duration = RETEST_S;
    for (size_t turn = 0; turn / 2 < RETEST_ROUNDS; turn++) {
        size_t position = (suspect + turn % 2) % job->nodes.count;
        double bytes = RETEST_S * rate_of(job, writes, 1) * write_share(job, position);
        add_answer(job, position, bytes, bytes / (double)step.file_bytes, RETEST_S, "");
        end_step(job, &step, RETEST_S,
                 arena_printf(&job->arena, ", 'suspect': %zu", suspect));
    }
}

static void test_write(struct job *job)
{
    int threads = job->method.write.threads;
    struct step burst = {"burst",
                         "data",
                         threads,
                         in_grains(job, job->method.write.size, threads),
                         job->method.write.block,
                         threads};
    double *rates = rates_of(job, writes);
    for (size_t i = 0; i < job->nodes.count; i++)
        rates[i] *= write_share(job, i);
    transfer(job, &burst, rates, NULL);
    if (!verify(job, burst, "verify", 1)) {
        if (job->nodes.count > 2) {
            verify(job, burst, "recheck", 1);
            verify(job, burst, "witness", 2);
        }
        return;
    }
    survey(job, "fullness", 1);
    for (size_t i = 0; job->nodes.count > 1 && i < job->nodes.count; i++)
        if (job->nodes.items[i]->writes_slowly)
            retest(job, burst, i);
}

static const char *file_rates(struct job *job, size_t position, double rate)
{
    int threads = job->method.read.streams * job->method.read.threads;
    return arena_printf(
        &job->arena,
        ", 'timed_files': %d, 'slowest_file': 'data/%zu.%d', 'slowest_rate': %.0f, "
        "'median_rate': %.0f",
        threads, (position + 1) % job->nodes.count,
        sim_random_below(&job->capture.call->random, threads),
        rate / threads * 0.9 * sim_random_noise(&job->capture.call->random, NODE_NOISE),
        rate / threads);
}

static void test_read(struct job *job)
{
    const struct storage_method *method = &job->method;
    int64_t files = 1 + (in_grains(job, method->read.size, 1) - 1) / method->read.file;
    struct step step = {"cold",
                        "data",
                        files,
                        in_grains(job, method->read.size, files),
                        method->read.block,
                        method->read.streams * method->read.threads,
                        method->read.cold_s};
    job->now += (double)method->read.size /
                fmin(writes.all, writes.node * (double)job->nodes.count);
    survey(job, "fullness", 1);
    transfer(job, &step, rates_of(job, cold_reads), file_rates);
    step.name = "warm";
    step.duration = method->read.warm_s;
    step.is_cached = true;
    if (step.duration > 0)
        transfer(job, &step, rates_of(job, warm_reads), NULL);
}

static void test_metadata(struct job *job)
{
    static const struct {
        const char *name;
        struct capacity capacity;
    } ops[] = {{"create", {8e3, 120e3}},
               {"stat", {30e3, 400e3}},
               {"read", {15e3, 250e3}},
               {"delete", {10e3, 150e3}}};
    int64_t files = job->method.metadata.files, size = job->method.metadata.size;
    for (size_t at = 0; at < 2 * COUNT_OF(ops); at++) {
        bool is_shared = at < COUNT_OF(ops);
        struct capacity capacity = ops[at % COUNT_OF(ops)].capacity;
        double longest = 0;
        capacity.all /= is_shared ? 2 : 1;
        for (size_t i = 0; i < job->nodes.count; i++) {
            double seconds = (double)files / rate_of(job, capacity, job->nodes.count);
            add_answer(job, i, 0, (double)files, seconds, "");
            longest = fmax(longest, seconds);
        }
        end_step(job,
                 &(struct step){ops[at % COUNT_OF(ops)].name,
                                is_shared ? "shared" : "private", files, size, size,
                                job->method.metadata.threads},
                 longest, "");
    }
}

static const char *histogram(struct job *job, double count, double usual_us)
{
    return arena_printf(&job->arena,
                        "[[%.0f, %.0f], [%.0f, %.0f], [%.0f, %.0f], [%.0f, %.0f]]",
                        0.8 * usual_us, 0.6 * count, 1.3 * usual_us, 0.38 * count,
                        2.2 * usual_us, 0.018 * count, 4 * usual_us, 0.002 * count);
}

static const char *latencies(struct job *job, size_t position, double rate)
{
    double each_second = rate / (double)job->method.kv.size,
           count = each_second * job->method.kv.duration_s,
           usual_us = 1e6 * job->method.kv.concurrency / each_second,
           reads = job->method.kv.read_share;
    (void)position;
    return arena_printf(&job->arena, ", 'read_us': %s, 'write_us': %s",
                        histogram(job, reads * count, 0.8 * usual_us),
                        histogram(job, (1 - reads) * count, 1.6 * usual_us));
}

static void test_kv(struct job *job)
{
    int64_t size = job->method.kv.size;
    survey(job, "fullness", 1);
    transfer(job,
             &(struct step){"requests", "kv", job->method.kv.objects, size, size,
                            job->method.kv.concurrency, job->method.kv.duration_s},
             rates_of(job, (struct capacity){requests.node * (double)size,
                                             requests.all * (double)size}),
             latencies);
}

/* One node's traffic beside a collective. It goes on until it is stopped. */
struct load {
    struct sim_sequel sequel;
    struct sim_call call;
    const char *path;
    struct step step;
    double b_s;
};

static void end_load(struct sim_sequel *self, int64_t at_us, struct buffer *out)
{
    struct load *load = (struct load *)self;
    struct sim_call *call = &load->call;
    struct job job = {{call, call->node, out},
                      .path = load->path,
                      .now = (double)call->time_us / SECOND_US};
    double sum = 0, seconds = (double)at_us / SECOND_US;
    call->flows->load_b_s[call->node->index] = 0;
    if (!out)
        return;
    for (int64_t from_us = 0; from_us < at_us; from_us += SECOND_US) {
        int64_t until_us = from_us + SECOND_US < at_us ? from_us + SECOND_US : at_us;
        double bytes =
            sim_random_noise(&call->random, SECOND_NOISE) *
            sim_flows_load_bytes(call->flows, call->cluster, load->b_s,
                                 call->steady_us + from_us, call->steady_us + until_us);
        print_second(&job, &load->step, (int)(from_us / SECOND_US),
                     arena_printf(&job.arena, "%lld", llround(bytes)));
        sum += bytes;
    }
    add_answer(&job, 0, sum, sum / (double)load->step.file_bytes, seconds, "");
    end_step(&job, &load->step, seconds, "");
    sim_observe(&job.capture, "'end': 'done'");
    arena_release(&job.arena);
}

static void begin_load(struct job *job, struct sim_answer *answer, int path,
                       size_t sharers)
{
    const struct storage_method *method = &job->method;
    struct sim_call *call = job->capture.call;
    struct load *load = memory_required(malloc(sizeof *load));
    bool is_write = path == PATH_WRITE;
    int threads =
        is_write ? method->write.threads : method->read.streams * method->read.threads;
    int64_t size =
        (is_write ? method->write.size : method->read.size) / (int64_t)sharers;
    *load = (struct load){{.end = end_load},
                          *call,
                          job->path,
                          {"load", "data", threads, in_grains(job, size, threads),
                           is_write ? method->write.block : method->read.block, threads,
                           ENDLESS_S},
                          is_write ? rate_of(job, writes, sharers) * write_share(job, 0)
                                   : rate_of(job, cold_reads, sharers)};
    call->flows->load_b_s[call->node->index] += load->b_s;
    buffer_puts(&answer->out, "ready\n");
    answer->sequel = &load->sequel;
    job->now += ENDLESS_S;
}

/* Returns the path that it names, or -1. */
static int read_job(struct job *job, const json_t *plan)
{
    const struct doc *section = sim_plan_section(&job->arena, plan, "storage");
    struct error ignored;
    return section &&
                   sim_plan_nodes(&job->arena, job->capture.call, plan, "hosts",
                                  &job->nodes) &&
                   storage_read(&job->arena, &job->method, section, job->nodes.count,
                                SIM_GPUS, &ignored) == 0 &&
                   job->method.path
               ? text_index(json_get_text(plan, "only"), storage_path_names)
               : -1;
}

static void run_path(struct job *job, struct sim_answer *answer, const json_t *plan,
                     int path)
{
    static void (*const tests[STORAGE_PATHS])(struct job *) = {test_write, test_read,
                                                               test_metadata, test_kv};
    struct sim_call *call = job->capture.call;
    string_list hosts = json_copy_list(&job->arena, plan, "hosts");
    bool is_load = json_is_true(json_object_get(plan, "load"));
    sim_begin(call, answer, "storage", VERSION,
              arena_printf(&job->arena,
                           ", 'hosts': ['%s'], 'protocol': 'posix', 'root': '%s', "
                           "'paths': ['%s'], 'gpus': %d, 'slow_below': %g, 'load': %s",
                           text_join(&job->arena, &hosts, "', '"), job->method.path,
                           storage_path_names[path], SIM_GPUS,
                           json_get_number(plan, "slow_below", 0),
                           is_load ? "true" : "false"));
    if (sim_option(call, "--serve"))
        buffer_printf(&answer->out, "ready %s\n", call->node->name);
    survey(job, "survey", job->nodes.count);
    job->path = storage_path_names[path];
    if (is_load) {
        begin_load(job, answer, path, (size_t)json_get_integer(plan, "sharers", 1));
        return;
    }
    tests[path](job);
    sim_observe(&job->capture, "'end': 'done'");
}

static double lead(struct sim_call *call, struct sim_answer *answer, const json_t *plan)
{
    double began = (double)call->time_us / 1e6;
    struct job job = {{call, call->node, &answer->out}, .now = began};
    int path = read_job(&job, plan);
    if (path >= 0)
        run_path(&job, answer, plan, path);
    arena_release(&job.arena);
    return path >= 0 ? job.now - began : -1;
}

static void take_part(struct sim_call *call, struct sim_answer *answer)
{
    sim_lead(call, answer, lead, "a simulated node tests one path of a file system");
}

const struct sim_program sim_storage = {
    .words = (const char *const[]){TASK_SELF, "probe", "storage", NULL},
    .takes_more = true,
    .answer = take_part,
};
