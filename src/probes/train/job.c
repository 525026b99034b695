/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/train/job.h"

#include <math.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/files.h"
#include "base/text.h"
#include "probes/train/train.h"

enum {
    FILE_LIMIT = 16 << 20,
    MOST = 1000000000,
    USUAL_WAIT_S = 600,
};

static int read_count(const json_t *object, const char *key, int64_t least,
                      int64_t most, int64_t *count, struct error *err)
{
    double value = json_get_number(object, key, NAN);
    if (!json_object_get(object, key))
        return 0;
    if (value != floor(value) || value < (double)least || value > (double)most)
        return error_set(err, "`%s` is a whole number from %lld to %lld", key,
                         (long long)least, (long long)most);
    *count = (int64_t)value;
    return 0;
}

static int read_seconds(const json_t *object, const char *key, double *seconds,
                        struct error *err)
{
    if (json_object_get(object, key))
        *seconds = json_get_number(object, key, -1);
    return *seconds < 0 || *seconds > MOST
               ? error_set(err, "`%s` is a number of seconds", key)
               : 0;
}

static int read_flag(const json_t *object, const char *key, bool *flag,
                     struct error *err)
{
    const json_t *value = json_object_get(object, key);
    *flag = json_is_true(value);
    return value && !json_is_boolean(value)
               ? error_set(err, "`%s` is true or false", key)
               : 0;
}

static int check_object(const json_t *object, const char *key, struct error *err)
{
    const json_t *value = json_object_get(object, key);
    return value && !json_is_object(value) ? error_set(err, "`%s` is an object", key)
                                           : 0;
}

static int read_texts(struct job_file *job, const char *key, string_list *texts,
                      struct error *err)
{
    *texts = json_copy_list(&job->arena, job->json, key);
    return texts->count &&
                   texts->count == json_array_size(json_object_get(job->json, key))
               ? 0
               : error_set(err, "`%s` is a list of one or more texts", key);
}

static int read_plan(struct job_file *job, const json_t *life, struct error *err)
{
    const json_t *kill = json_object_get(life, "kill");
    struct train_plan plan = {
        .settings = json_object_get(life, "settings"), .kills = kill, .kill_rank = -1};
    int64_t nodes = (int64_t)job->hosts.count;
    if (!json_is_object(life))
        return error_set(err, "it is no object");
    if (read_count(life, "nodes", 1, nodes, &nodes, err) < 0 ||
        check_object(life, "settings", err) < 0 ||
        check_object(life, "kill", err) < 0 ||
        read_flag(life, "tear", &plan.tears, err) < 0 ||
        read_count(kill, "rank", -1,
                   job->ranks_per_node ? nodes * job->ranks_per_node - 1 : MOST,
                   &plan.kill_rank, err) < 0 ||
        read_flag(kill, "node", &plan.kills_node, err) < 0 ||
        read_count(kill, "commits", 0, MOST, &plan.kill_commits, err) < 0 ||
        read_count(kill, "steps", 0, MOST, &plan.kill_steps, err) < 0)
        return -1;
    plan.nodes = (size_t)nodes;
    VEC_PUSH(&job->arena, &job->plans, plan);
    return 0;
}

static int read_plans(struct job_file *job, struct error *err)
{
    size_t index;
    const json_t *life;
    json_array_foreach(json_object_get(job->json, "lives"), index, life)
        if (read_plan(job, life, err) < 0)
            return error_wrap(err, "life %zu", index + 1);
    return job->plans.count
               ? 0
               : error_set(err, "`lives` is a list of one or more launches");
}

static int read_program(struct job_file *job, struct error *err)
{
    const char *per = json_get_text(job->json, "per");
    job->is_command = json_object_get(job->json, "command");
    job->is_per_node = job->is_command && text_equal(per, "node");
    if (job->is_command == (json_object_get(job->json, "python") != NULL))
        return error_set(err, "it needs either `python` or `command`");
    if (json_object_get(job->json, "per") && !job->is_per_node &&
        !text_equal(per, "rank"))
        return error_set(err, "`per` is rank, or node for a `command`");
    return read_texts(job, job->is_command ? "command" : "python", &job->words, err);
}

static int read_keys(struct job_file *job, struct error *err)
{
    const json_t *json = job->json;
    job->storage = json_get_text(json, "storage");
    job->wait = USUAL_WAIT_S;
    if (read_texts(job, "hosts", &job->hosts, err) < 0 || read_program(job, err) < 0 ||
        read_count(json, "ranks_per_node", 0, TRAIN_MOST_RANKS_ON_NODE,
                   &job->ranks_per_node, err) < 0 ||
        read_count(json, "restarts", 0, MOST, &job->restarts, err) < 0 ||
        read_count(json, "fold", 0, MOST, &job->fold, err) < 0 ||
        read_seconds(json, "duration", &job->duration, err) < 0 ||
        read_seconds(json, "wait", &job->wait, err) < 0 ||
        read_flag(json, "keep", &job->keeps, err) < 0 ||
        read_flag(json, "prepare", &job->prepares, err) < 0 ||
        check_object(json, "settings", err) < 0)
        return -1;
    if (job->hosts.count > TRAIN_MOST_NODES)
        return error_set(err, "`hosts` has over %d names", TRAIN_MOST_NODES);
    if (job->wait <= 0)
        return error_set(err, "`wait` must be above zero");
    if (!job->storage || !*job->storage)
        return error_set(err, "`storage` names a folder");
    return read_plans(job, err);
}

static int read_file(const char *path, struct job_file *job, struct error *err)
{
    struct buffer text = {0};
    json_error_t why;
    int result = file_read_text(path, FILE_LIMIT, &text, err);
    if (result == 0 &&
        !(job->json = json_loads(buffer_text(&text), JSON_REJECT_DUPLICATES, &why)))
        result = error_set(err, "%s:%d: %s", path, why.line, why.text);
    else if (result == 0 && read_keys(job, err) < 0)
        result = error_wrap(err, "%s", path);
    buffer_release(&text);
    return result;
}

/* A path may hold blanks; anything else is a command of several words. */
static json_t *python_words(struct arena *arena, const char *text)
{
    string_list words = {0};
    string_list parts = text_split(arena, text, path_exists(text) ? '\n' : ' ');
    VEC_EACH(part, &parts)
        if (**part)
            VEC_PUSH(arena, &words, *part);
    return json_text_list(&words);
}

static int make_smoke(const struct probe_request *request, struct job_file *job,
                      struct error *err)
{
    const char *device = pairs_get(&request->options, "device"),
               *model = pairs_get(&request->options, "model"),
               *python = pairs_get(&request->options, "python");
    bool on_cpu = text_equal(device, "cpu");
    int64_t steps = SMOKE_STEPS, ranks = on_cpu;
    struct utsname system = {0};
    if (device && !on_cpu && !text_equal(device, "cuda"))
        return error_set(err, "--device is cuda or cpu, not '%s'", device);
    if (probe_read_option(request, "--steps", 1, MOST, &steps, err) < 0 ||
        probe_read_option(request, "--ranks", 1, TRAIN_MOST_RANKS_ON_NODE, &ranks,
                          err) < 0)
        return -1;
    uname(&system);
    json_t *settings = json_pack(
        "{so ss sI sI sI}", "model",
        json_text(model    ? model
                  : on_cpu ? "tiny"
                           : "gpt2-124m"),
        "device", on_cpu ? "cpu" : "cuda", "steps", (json_int_t)steps, "warmup",
        (json_int_t)(steps + 9) / 10, "save_every", (json_int_t)(2 * steps + 4) / 5);
    job->json = json_pack(
        "{ss ss ss s[o] sI so sb so so sb s[{si}] si}", "tier", "smoke", "job", "full",
        "batch", "per-gpu", "hosts", json_text(system.nodename), "ranks_per_node",
        (json_int_t)ranks, "storage", json_text(pairs_get(&request->options, "dir")),
        "keep", false, "python", python_words(&job->arena, python ? python : "python3"),
        "settings", settings, "prepare", true, "lives", "nodes", 1, "wait",
        USUAL_WAIT_S);
    return read_keys(job, err);
}

int job_file_read(const struct probe_request *request, struct job_file *job,
                  struct error *err)
{
    const char *path = pairs_get(&request->options, "job");
    *job = (struct job_file){.is_from_file = path};
    if ((path ? read_file(path, job, err) : make_smoke(request, job, err)) < 0)
        return -1;
    return request->serve == (job->hosts.count > 1)
               ? 0
               : error_set(err, "--serve and a job with several hosts go together");
}

void job_file_release(struct job_file *job)
{
    json_decref(job->json);
    arena_release(&job->arena);
}
