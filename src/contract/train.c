/* SPDX-License-Identifier: Apache-2.0
 * Reads the section `train`. */
#include "contract/train.h"

#include <stdlib.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "evidence/task.h"

const char *const train_tier_names[] = {"smoke", "benchmark", "sustained", NULL};
static const char *const train_model_names[] = {"tiny", "gpt2-124m", "gpt2-1.5b", "7b",
                                                NULL};

/* What each model runs with on a GPU of 80 GB. */
static const struct {
    int micro_batch, sequence;
    const char *parallel;
} usual[] = {{4, 32, "ddp"}, {32, 1024, "ddp"}, {8, 1024, "fsdp2"}, {2, 2048, "fsdp2"}};

enum { USUAL_MODEL = 1, MOST_STEPS = 100000000, FEWEST_CYCLES = 2 };
#define USUAL_PERIOD_S 600.0
#define LONGEST_S (90 * 86400.0)

static const char *const reference_keys[] = {
    "python",      "model",    "parallel",     "precision", "compile",
    "micro_batch", "sequence", "accumulation", "seed",      "data",
    "loader",      "device",   "trace_steps",  "batch",     NULL};
static const char *const command_keys[] = {"per", "tokens_per_rank", "flops_per_token",
                                           "manifest", NULL};

/* A choice of two; `*is_second` is left alone if the key is absent. */
static int read_either(const struct doc *node, const char *key, const char *first,
                       const char *second, bool *is_second, struct error *err)
{
    int at = *is_second;
    int result =
        doc_choice(node, key, (const char *const[]){first, second, NULL}, &at, err);
    *is_second = at == 1;
    return result;
}

static int read_path(const struct doc *node, const char *key, const char **path,
                     struct error *err)
{
    if (doc_text(node, key, path, err) < 0)
        return -1;
    return *path && **path != '/'
               ? doc_fail(doc_get(node, key), err,
                          "`%s` is a path on the nodes, from the root", key)
               : 0;
}

static int read_positive(struct arena *arena, const struct doc *node, const char *key,
                         const char *unit, double *value, struct error *err)
{
    if (doc_measure(arena, node, key, unit, value, err) < 0)
        return -1;
    return doc_get(node, key) && *value <= 0
               ? doc_fail(doc_get(node, key), err, "`%s` must be above zero", key)
               : 0;
}

static int refuse_keys(const struct doc *node, const char *const *keys,
                       const char *whose, struct error *err)
{
    for (; *keys; keys++)
        if (doc_get(node, *keys))
            return doc_fail(doc_get(node, *keys), err, "`%s` applies only to %s", *keys,
                            whose);
    return 0;
}

static int read_reference_job(struct arena *arena, struct train_workload *job,
                              const struct doc *node, struct error *err)
{
    static const char *const parallels[] = {"ddp", "fsdp2", NULL},
                             *const precisions[] = {"bf16", "fp32", NULL},
                             *const loaders[] = {"cold", "warm", "synthetic", NULL};
    int model = USUAL_MODEL;
    if (refuse_keys(node, command_keys, "a `command` of your own", err) < 0 ||
        doc_choice(node, "model", train_model_names, &model, err) < 0 ||
        read_either(node, "device", "cuda", "cpu", &job->on_cpu, err) < 0)
        return -1;
    job->model = train_model_names[model];
    job->micro_batch = usual[model].micro_batch;
    job->sequence = usual[model].sequence;
    job->parallel = usual[model].parallel;
    job->precision = job->on_cpu ? "fp32" : "bf16";
    job->compiles = !job->on_cpu;
    job->loader = "cold";
    job->accumulation = job->seed = 1;
    if (doc_texts(arena, node, "python", &job->python, err) < 0 ||
        doc_word(node, "parallel", parallels, &job->parallel, err) < 0 ||
        doc_word(node, "precision", precisions, &job->precision, err) < 0 ||
        doc_word(node, "loader", loaders, &job->loader, err) < 0 ||
        doc_bool(node, "compile", &job->compiles, err) < 0 ||
        doc_integer(node, "micro_batch", 1, 4096, &job->micro_batch, err) < 0 ||
        doc_integer(node, "accumulation", 1, 4096, &job->accumulation, err) < 0 ||
        doc_integer(node, "sequence", 8, 1 << 17, &job->sequence, err) < 0 ||
        doc_integer(node, "seed", 0, INT32_MAX, &job->seed, err) < 0 ||
        read_path(node, "data", &job->data, err) < 0)
        return -1;
    const struct doc *python = doc_get(node, "python");
    if (python && python->kind == DOC_SCALAR && strchr(python->text, ' '))
        return doc_fail(python, err,
                        "`python` is one program, or a list of words such as "
                        "[apptainer, exec, --nv, image.sif, python3]");
    if (job->python.count == 0)
        VEC_PUSH(arena, &job->python, "python3");
    return 0;
}

static int read_command(struct arena *arena, struct train_workload *job,
                        const struct doc *node, struct error *err)
{
    const struct doc *command = doc_get(node, "command"),
                     *manifest = doc_get(node, "manifest");
    if (refuse_keys(node, reference_keys,
                    "the reference job, and `command` replaces that", err) < 0 ||
        doc_texts(arena, node, "command", &job->command, err) < 0 ||
        read_either(node, "per", "rank", "node", &job->once_a_node, err) < 0 ||
        read_positive(arena, node, "tokens_per_rank", "count", &job->tokens_per_rank,
                      err) < 0 ||
        read_positive(arena, node, "flops_per_token", "count", &job->flops_per_token,
                      err) < 0 ||
        (manifest && doc_check_map(manifest, "manifest", NULL, err) < 0))
        return -1;
    if (job->command.count == 0 || !*job->command.items[0])
        return doc_fail(command, err, "`command` is empty");
    if (command->kind == DOC_SCALAR)
        job->command = TASK_WORDS(arena, "/bin/sh", "-c", command->text);
    for (size_t i = 0; manifest && i < manifest->children.count; i++) {
        const char *name = manifest->children.items[i]->key, *value = "";
        if (doc_text(manifest, name, &value, err) < 0)
            return -1;
        VEC_PUSH(arena, &job->manifest, arena_printf(arena, "%s=%s", name, value));
    }
    return 0;
}

static int read_sweep(struct arena *arena, struct train_method *method,
                      const struct doc *node, int nodes, struct error *err)
{
    const struct doc *sweep = doc_get(node, "sweep");
    string_list counts = {0};
    if (read_either(node, "batch", "per-gpu", "global", &method->fixes_global_batch,
                    err) < 0 ||
        (sweep && (sweep->kind != DOC_LIST || sweep->children.count) &&
         doc_texts(arena, node, "sweep", &counts, err) < 0))
        return -1;
    list_sort_unique(&counts);
    for (int count = 2; !sweep && count < nodes; count *= 2)
        if (!method->fixes_global_batch ||
            (int64_t)method->workload.accumulation * nodes % count == 0)
            VEC_PUSH(arena, &method->sweep, count);
    VEC_EACH(text, &counts) {
        int64_t count = 0;
        if (!integer_parse(*text, &count) || count < 1 || count > nodes)
            return doc_fail(
                sweep, err,
                "`sweep` lists node counts from 1 to the cluster's %d, not '%s'", nodes,
                *text);
        if (method->fixes_global_batch &&
            (int64_t)method->workload.accumulation * nodes % count)
            return doc_fail(
                sweep, err,
                "the global batch of %d nodes cannot be shared evenly by %s", nodes,
                *text);
        if (count < nodes)
            VEC_PUSH(arena, &method->sweep, (int)count);
    }
    return 0;
}

static int read_checkpoints(struct arena *arena, struct train_method *method,
                            const struct doc *node, struct error *err)
{
    static const char *const keys[] = {"mode", "every", "period", NULL};
    const struct doc *section = doc_get(node, "checkpoint");
    double quarter = method->duration_s / 4;
    method->period_s =
        quarter > 0 && quarter < USUAL_PERIOD_S ? quarter : USUAL_PERIOD_S;
    method->save_every = method->steps * 2 / 5 ? method->steps * 2 / 5 : 1;
    if (section &&
        (doc_check_map(section, "checkpoint", keys, err) < 0 ||
         read_either(section, "mode", "sync", "async", &method->saves_async, err) < 0 ||
         doc_integer(section, "every", 1, MOST_STEPS, &method->save_every, err) < 0 ||
         read_positive(arena, section, "period", "s", &method->period_s, err) < 0))
        return -1;
    if (method->save_every > method->steps / FEWEST_CYCLES)
        return doc_fail(section ? section : node, err,
                        "%d steps do not hold two checkpoints that are %d apart",
                        method->steps, method->save_every);
    if (method->tier == TIER_SUSTAINED &&
        method->period_s * (FEWEST_CYCLES + 1) > method->duration_s)
        return doc_fail(
            section ? section : node, err,
            "`duration` must be at least three times the checkpoints' `period`");
    return 0;
}

static int read_extent(struct arena *arena, struct train_method *method,
                       const struct doc *node, int nodes, struct error *err)
{
    int tier = (int)method->tier;
    if (doc_choice(node, "tier", train_tier_names, &tier, err) < 0 ||
        doc_integer(node, "ranks_per_node", 1, 1024, &method->ranks_per_node, err) <
            0 ||
        doc_integer(node, "steps", 10, MOST_STEPS, &method->steps, err) < 0 ||
        doc_integer(node, "warmup", 1, SMOKE_STEPS / 2, &method->warmup, err) < 0 ||
        doc_integer(node, "trace_steps", 0, 20, &method->trace_steps, err) < 0 ||
        doc_integer(node, "restarts", 0, 1000, &method->restarts, err) < 0 ||
        doc_integer(node, "resize", 1, HOSTLIST_LIMIT, &method->resize, err) < 0 ||
        doc_bool(node, "recovery", &method->tries_recovery, err) < 0 ||
        read_positive(arena, node, "duration", "s", &method->duration_s, err) < 0 ||
        read_positive(arena, node, "wait", "s", &method->wait_s, err) < 0)
        return -1;
    method->tier = (enum train_tier)tier;
    if ((tier == TIER_SUSTAINED) != (method->duration_s > 0))
        return doc_fail(
            node, err,
            "the tier `sustained` needs a `duration`, and no other takes one");
    if (method->duration_s > LONGEST_S || method->wait_s < 1 ||
        method->wait_s > LONGEST_S)
        return doc_fail(node, err, "`duration` and `wait` lie between 1 s and 90 d");
    if (method->warmup + method->trace_steps > method->steps / 2)
        return doc_fail(node, err,
                        "`warmup` and `trace_steps` leave under half of the %d steps "
                        "to be measured",
                        method->steps);
    if (method->resize &&
        (method->resize >= nodes || !train_has_trait(method, "recovery")))
        return doc_fail(doc_get(node, "resize"), err,
                        "`resize` is a count below the cluster's %d nodes, and needs "
                        "`recovery` and a tier above smoke",
                        nodes);
    return 0;
}

int train_read(struct arena *arena, struct train_method *method, const struct doc *node,
               size_t cluster_nodes, struct error *err)
{
    static const char *const keys[] = {"storage",
                                       "keep",
                                       "tier",
                                       "python",
                                       "model",
                                       "parallel",
                                       "precision",
                                       "compile",
                                       "micro_batch",
                                       "sequence",
                                       "accumulation",
                                       "seed",
                                       "data",
                                       "loader",
                                       "device",
                                       "image",
                                       "command",
                                       "per",
                                       "tokens_per_rank",
                                       "flops_per_token",
                                       "manifest",
                                       "peak",
                                       "ranks_per_node",
                                       "steps",
                                       "warmup",
                                       "trace_steps",
                                       "sweep",
                                       "batch",
                                       "checkpoint",
                                       "recovery",
                                       "resize",
                                       "restarts",
                                       "duration",
                                       "wait",
                                       NULL};
    static const char *const needed[] = {"storage", NULL};
    bool is_own = doc_get(node, "command");
    *method = (struct train_method){.tier = TIER_BENCHMARK,
                                    .warmup = 10,
                                    .steps = 120,
                                    .trace_steps = is_own ? 0 : 3,
                                    .saves_async = true,
                                    .tries_recovery = !is_own,
                                    .restarts = 3,
                                    .wait_s = 900};
    struct train_workload *job = &method->workload;
    if (doc_check_entry(node, "train", keys, needed, err) < 0 ||
        read_path(node, "storage", &method->storage, err) < 0 ||
        doc_bool(node, "keep", &method->keeps, err) < 0 ||
        doc_text(node, "image", &job->image, err) < 0 ||
        read_positive(arena, node, "peak", "FLOP/s", &job->peak_flops, err) < 0 ||
        (is_own ? read_command : read_reference_job)(arena, job, node, err) < 0 ||
        read_extent(arena, method, node, (int)cluster_nodes, err) < 0 ||
        read_sweep(arena, method, node, (int)cluster_nodes, err) < 0)
        return -1;
    if (job->on_cpu && !method->ranks_per_node)
        method->ranks_per_node = 1;
    return read_checkpoints(arena, method, node, err);
}

int train_has_trait(const struct train_method *method, const char *trait)
{
    bool is_reference = method->workload.command.count == 0,
         is_long = method->tier > TIER_SMOKE;
    const struct {
        const char *name;
        bool holds;
    } traits[] = {
        {"reference-job", is_reference},
        {"traced-gpus",
         is_reference && !method->workload.on_cpu && method->trace_steps},
        {"restores", is_reference || (is_long && method->tries_recovery)},
        {"benchmark", is_long},
        {"data-job", is_reference && is_long},
        {"recovery", is_long && method->tries_recovery},
        {"resize", method->resize > 0},
        {"sustained", method->tier == TIER_SUSTAINED},
    };
    for (size_t i = 0; i < COUNT_OF(traits); i++)
        if (text_equal(traits[i].name, trait))
            return traits[i].holds;
    return -1;
}
