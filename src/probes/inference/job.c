/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/inference/job.h"

#include <inttypes.h>
#include <math.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/decode.h"
#include "base/files.h"
#include "base/text.h"
#include "probes/flag_errors.h"
#include "probes/inference/flags.h"

static int read_kind(struct inference_job *job, struct error *err)
{
    static const char *const kinds[] = {"replay", "search", "drill", NULL},
                             *const keys[] = {"job",   "speed",        "section",
                                              "trace", "trace_sha256", "clients",
                                              NULL};
    const json_t *described = job->described;
    const char *key;
    json_t *value;
    if (!json_is_object(json_object_get(described, "section")))
        return error_set(err, "a job needs a `section`");
    json_object_foreach(job->described, key, value)
        if (text_index(key, keys) < 0)
            return error_set(err, "a job has no key '%s'", key);
    job->kind =
        json_object_get(described, "job") ? json_get_text(described, "job") : *kinds;
    if (!job->kind || text_index(job->kind, kinds) < 0)
        return error_set(err, "`job` is replay, search or drill");
    job->goes_round = text_equal(job->kind, "drill");
    job->speed = json_object_get(described, "speed")
                     ? json_get_number(described, "speed", 0)
                     : 1;
    return job->speed > 0 ? 0 : error_set(err, "`speed` is a number above zero");
}

static int read_section(struct inference_job *job, const char *name, struct error *err)
{
    struct buffer text = {0};
    json_add_line(&text, json_object_get(job->described, "section"));
    const struct doc *node =
        doc_parse(&job->arena, name, buffer_finish(&text, &job->arena), err);
    return node ? inference_read(&job->arena, &job->method, node, err) : -1;
}

static const char *trace_path(const struct inference_job *job)
{
    const char *named = json_get_text(job->described, "trace");
    return named ? named : job->method.trace.path;
}

static int read_offers(struct inference_job *job, struct error *err)
{
    struct inference_method *method = &job->method;
    const char *copy_sha256 = json_get_text(job->described, "trace_sha256");
    arrival_list arrivals = {0};
    if (!method->trace.file)
        return traffic_offers(&job->arena, method, NULL, job->speed, &job->offers, err);
    int result = job->trace_text ? trace_file_read(&job->arena, trace_path(job),
                                                   job->trace_text, &arrivals, err)
                                 : trace_file_load(&job->arena, trace_path(job),
                                                   copy_sha256 ? &copy_sha256
                                                               : &method->trace.sha256,
                                                   &arrivals, err);
    return result < 0 ? -1
                      : traffic_offers(&job->arena, method, &arrivals, job->speed,
                                       &job->offers, err);
}

static void name_clients(struct inference_job *job)
{
    struct utsname system = {0};
    uname(&system);
    job->clients = json_copy_list(&job->arena, job->described, "clients");
    if (!job->clients.count)
        job->clients = job->method.clients;
    if (!job->clients.count)
        VEC_PUSH(&job->arena, &job->clients,
                 arena_strdup(&job->arena, system.nodename));
}

static int read_described(struct inference_job *job, const char *name,
                          struct error *err)
{
    if (read_kind(job, err) < 0)
        return error_wrap(err, "%s", name);
    if (read_section(job, name, err) < 0 || read_offers(job, err) < 0)
        return -1;
    name_clients(job);
    return 0;
}

int inference_job_take(const json_t *described, const char *trace_text,
                       struct inference_job *job, struct error *err)
{
    *job = (struct inference_job){.described = json_deep_copy(described)};
    job->trace_text = trace_text ? arena_strdup(&job->arena, trace_text) : NULL;
    return read_described(job, "the job", err);
}

/* For members, which may not see the file. */
static int keep_trace(struct inference_job *job, struct error *err)
{
    struct buffer text = {0};
    int result = file_read_text(trace_path(job), INPUT_LIMIT_BYTES, &text, err);
    job->trace_text = buffer_finish(&text, &job->arena);
    return result;
}

int inference_job_read(const struct probe_request *request, struct inference_job *job,
                       struct error *err)
{
    static const struct pair sources[] = {{"name", "tenant"},
                                          {"key_variable", "tenant"},
                                          {"prompt", "answer"},
                                          {"contains", "answer"},
                                          {NULL}};
    const char *file = pairs_get(&request->options, "job");
    *job = (struct inference_job){.described =
                                      file ? probe_load_job(file, err)
                                           : inference_job_of_flags(request, err)};
    if (!job->described || read_described(job, file ? file : PROBE_FLAGS, err) < 0)
        return probe_blame_flag(request, sources, err);
    return request->serve && job->method.trace.file ? keep_trace(job, err) : 0;
}

void inference_job_release(struct inference_job *job)
{
    json_decref(job->described);
    arena_release(&job->arena);
}

static json_int_t microseconds(double seconds)
{
    return llround(seconds * 1e6);
}

json_t *inference_first_line(struct inference_job *job)
{
    const struct inference_method *method = &job->method;
    json_t *line = probe_first_line("inference", INFERENCE_VERSION);
    json_t *plan = json_pack(
        "{ss so so ss ss so sI sI so sI si sI}", "job", job->kind, "url",
        json_text(method->url), "model", json_text(method->model), "api",
        method->is_chat ? "chat" : "completions", "traffic",
        inference_traffic(&job->arena, method), "speed", json_quantity(job->speed),
        "tenants", (json_int_t)method->tenants.count, "answers",
        (json_int_t)method->answers.count, "clients", json_text_list(&job->clients),
        "timeout", microseconds(method->timeout_s), "retries", method->retries, "lag",
        microseconds(method->lag_s));
    json_put_text(plan, "build", method->build);
    if (!job->goes_round) {
        json_put_number(plan, "requests", (double)job->offers.count);
        json_put_number(plan, "span", (double)VEC_LAST(&job->offers)->due_us);
    }
    json_object_set_new(line, "plan", plan);
    return line;
}

const char *inference_nonce(struct arena *arena)
{
    uint64_t bits;
    if (getrandom(&bits, sizeof bits, GRND_NONBLOCK) != (ssize_t)sizeof bits)
        bits = (uint64_t)clock_now_us() * 4194304 + (uint64_t)getpid();
    return arena_printf(arena, "%016" PRIx64, bits);
}
