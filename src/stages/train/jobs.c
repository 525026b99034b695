/* SPDX-License-Identifier: Apache-2.0
 * The job file and the task of one training job. */
#include "stages/train/jobs.h"

#include <math.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"

enum {
    SMOKE_SAVE_EVERY = 40,
    RECOVERY_SAVE_EVERY = 20,
    REPEATED_STEPS = 10, /* are done before a stop and again after it */
    REPEAT_WARMUP = 3,   /* the first compiles, and in the second DDP regroups */
    ENDLESS = 1000000000,
    SUSTAINED_DATA_STEPS = 2000, /* the data then starts over */
    USUAL_GPUS = 8,
    /* Lines of steps that folding aims at. */
    STEP_LINES = 4000,
    SUSTAINED_STEP_LINES = 200000,
    LAUNCH_S = 60,
    SLOWEST_STEP_S = 120,
    OUTPUT_LIMIT = 1 << 30,
};
#define USUAL_STEP_S 0.5

static const char *const kind_names[] = {"canary", "sweep", "full", "data", "recovery"};

struct draft {
    struct arena *arena;
    const struct train_method *method;
    const struct train_case *which;
    int nodes, ranks_per_node;
    int64_t accumulation;
    int64_t data_steps, steps; /* that need data of their own; in all lives */
    json_t *lives;
};

/* Takes over `settings`. */
static json_t *add_life(struct draft *draft, int nodes, int64_t steps, json_t *settings)
{
    json_t *life = json_pack("{si so}", "nodes", nodes, "settings", settings);
    json_array_append_new(draft->lives, life);
    draft->steps += steps;
    return life;
}

static void add_plain_life(struct draft *draft, int steps, int save_every, bool traces)
{
    add_life(draft, draft->nodes, steps,
             json_pack("{si si si}", "steps", steps, "save_every", save_every,
                       "trace_steps", traces ? draft->method->trace_steps : 0));
    draft->data_steps = steps;
}

static json_t *add_repeat(struct draft *draft, int nodes, int64_t accumulation)
{
    return add_life(draft, nodes, REPEATED_STEPS,
                    json_pack("{si si si sI}", "more_steps", REPEATED_STEPS, "warmup",
                              REPEAT_WARMUP, "most_saves", 0, "accumulation",
                              (json_int_t)accumulation));
}

static void plan_kill(json_t *life, int commits)
{
    json_object_set_new(life, "kill",
                        json_pack("{si sb si si}", "rank", -1, "node", true, "commits",
                                  commits, "steps", REPEATED_STEPS));
}

static int common_divisor(int a, int b)
{
    while (b) {
        int rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* The losses after a resize compare only at the same global batch, which both numbers
 * of nodes must therefore divide. */
static void add_recovery(struct draft *draft)
{
    int nodes = draft->nodes,
        resize = draft->method->resize < nodes ? draft->method->resize : 0;
    if (resize && draft->accumulation * nodes % resize)
        draft->accumulation *= resize / common_divisor(nodes, resize);
    draft->data_steps = 2 * RECOVERY_SAVE_EVERY + 2 * REPEATED_STEPS;
    plan_kill(add_life(draft, nodes, draft->data_steps,
                       json_pack("{si si si}", "steps", ENDLESS, "save_every",
                                 RECOVERY_SAVE_EVERY, "most_saves", 2)),
              2);
    add_repeat(draft, nodes, draft->accumulation);
    if (resize)
        add_repeat(draft, resize, draft->accumulation * nodes / resize);
    json_put_bool(add_repeat(draft, nodes, draft->accumulation), "tear", true);
}

static void add_passes(struct draft *draft)
{
    static const char *const loaders[] = {"cold", "warm", "synthetic"};
    int steps = draft->method->steps / 3;
    json_t *passes = json_array();
    for (size_t i = 0; i < COUNT_OF(loaders); i++)
        json_array_append_new(passes,
                              json_pack("{ss si}", "loader", loaders[i], "steps",
                                        steps + (i ? 0 : draft->method->warmup)));
    draft->data_steps = steps + draft->method->warmup;
    add_life(draft, draft->nodes, 3 * (int64_t)steps,
             json_pack("{so si}", "passes", passes, "save_every", 0));
}

static void add_sustained(struct draft *draft)
{
    const struct train_method *method = draft->method;
    for (int lives = 1 + method->tries_recovery; lives > 0; lives--) {
        json_t *life = add_life(
            draft, draft->nodes, 0,
            json_pack("{si sf}", "steps", ENDLESS, "save_period", method->period_s));
        if (lives > 1)
            plan_kill(life, 1);
    }
    draft->steps = (int64_t)(method->duration_s / USUAL_STEP_S);
    draft->data_steps = SUSTAINED_DATA_STEPS;
    /* A soak is to pass over all of its data, even at a quarter of the usual pace. */
    if (draft->which->is_soak && draft->steps / 4 < draft->data_steps)
        draft->data_steps = draft->steps / 4 + 1;
}

static void add_lives(struct draft *draft)
{
    const struct train_method *method = draft->method;
    enum train_kind kind = draft->which->kind;
    if (kind == KIND_CANARY) {
        add_plain_life(draft, CANARY_STEPS, CANARY_STEPS / 2, false);
    } else if (kind == KIND_DATA) {
        add_passes(draft);
    } else if (kind == KIND_RECOVERY) {
        add_recovery(draft);
    } else if (draft->which->tier == TIER_SUSTAINED) {
        add_sustained(draft);
    } else if (draft->which->tier == TIER_BENCHMARK) {
        add_plain_life(draft, method->steps, method->save_every, true);
    } else {
        add_plain_life(draft, SMOKE_STEPS, SMOKE_SAVE_EVERY, true);
        if (train_has_trait(method, "reference-job"))
            add_repeat(draft, draft->nodes, draft->accumulation);
    }
}

static json_t *settings_json(const struct draft *draft)
{
    const struct train_method *method = draft->method;
    const struct train_workload *job = &method->workload;
    json_t *settings = json_pack("{si ss}", "warmup", method->warmup, "save_mode",
                                 method->saves_async ? "async" : "sync");
    json_put_text(settings, "image", job->image);
    if (job->command.count)
        return settings;
    double samples = (double)draft->data_steps * (double)draft->accumulation *
                     job->micro_batch * draft->nodes *
                     (draft->ranks_per_node ? draft->ranks_per_node : USUAL_GPUS);
    json_object_update_new(
        settings,
        json_pack("{ss ss ss ss sb si sI si si ss sf sf}", "model", job->model,
                  "device", job->on_cpu ? "cpu" : "cuda", "parallel", job->parallel,
                  "precision", job->precision, "compile", job->compiles, "micro_batch",
                  job->micro_batch, "accumulation", (json_int_t)draft->accumulation,
                  "sequence", job->sequence, "seed", job->seed, "loader", job->loader,
                  "stuck_after", method->wait_s / 2, "timeout", method->wait_s * 2));
    if (job->data)
        json_put_text(settings, "data", job->data);
    else
        json_put_number(settings, "tokens", samples * (job->sequence + 1));
    return settings;
}

static void put_workload(const struct draft *draft, json_t *json)
{
    const struct train_workload *job = &draft->method->workload;
    if (job->peak_flops > 0)
        json_put_number(json, "peak_flops", job->peak_flops);
    if (job->command.count == 0) {
        json_object_set_new(json, "python", json_text_list(&job->python));
        json_put_bool(json, "prepare", !job->data);
        return;
    }
    json_t *manifest = json_object();
    VEC_EACH(entry, &job->manifest)
        json_put_text(manifest,
                      arena_strndup(draft->arena, *entry, strcspn(*entry, "=")),
                      text_after(*entry, "="));
    json_put_text(manifest, "image", job->image);
    json_object_set_new(json, "manifest", manifest);
    json_object_set_new(json, "command", json_text_list(&job->command));
    json_put_text(json, "per", job->once_a_node ? "node" : "rank");
    if (job->tokens_per_rank > 0)
        json_put_number(json, "tokens_per_rank", job->tokens_per_rank);
    if (job->flops_per_token > 0)
        json_put_number(json, "flops_per_token", job->flops_per_token);
}

static const char *job_file(const struct draft *draft, const string_list *hosts)
{
    const struct train_method *method = draft->method;
    bool is_sustained = draft->which->tier == TIER_SUSTAINED;
    double lines = (double)draft->steps * draft->nodes *
                   (draft->ranks_per_node ? draft->ranks_per_node : USUAL_GPUS);
    json_t *json = json_pack(
        "{ss ss ss so si so sb so so si sf sf sI sf}", "tier",
        draft->which->is_soak ? "soak" : train_tier_names[draft->which->tier], "job",
        kind_names[draft->which->kind], "batch",
        method->fixes_global_batch ? "global" : "per-gpu", "hosts",
        json_text_list(hosts), "ranks_per_node", draft->ranks_per_node, "storage",
        json_text(method->storage), "keep", method->keeps, "settings",
        settings_json(draft), "lives", draft->lives, "restarts",
        is_sustained ? method->restarts : 0, "duration",
        is_sustained ? method->duration_s : 0, "wait", method->wait_s, "fold",
        (json_int_t)ceil(lines / (is_sustained ? SUSTAINED_STEP_LINES : STEP_LINES)),
        "period", method->period_s);
    struct buffer text = {0};
    put_workload(draft, json);
    json_add_line(&text, json);
    json_decref(json);
    return buffer_finish(&text, draft->arena);
}

static const char *case_name(struct arena *arena, const struct train_case *which,
                             const string_list *hosts)
{
    return arena_printf(arena, "%s %s%s on %s", train_tier_names[which->tier],
                        kind_names[which->kind],
                        which->repeat ? arena_printf(arena, " %d", which->repeat) : "",
                        hostlist_compress(arena, hosts));
}

static void add_members(struct arena *arena, const string_list *hosts, const char *file,
                        struct task *task)
{
    struct member leader = {
        .node = hosts->items[0],
        .argv =
            TASK_WORDS(arena, TASK_SELF, "probe", "train", "--raw", "--job=job.json"),
        .cleanup = TASK_WORDS(arena, TASK_SELF, "probe", "train", "--clean"),
        .tool = "train",
        .labels = TASK_WORDS(
            arena, arena_printf(arena, "hosts=%s", text_join(arena, hosts, ","))),
        .ready = hosts->count > 1 ? "ready " : NULL};
    if (leader.ready)
        VEC_PUSH(arena, &leader.argv, "--serve");
    VEC_PUSH(arena, &leader.files, (struct task_file){"job.json", file});
    VEC_PUSH(arena, &task->members, leader);
    for (size_t i = 1; i < hosts->count; i++)
        VEC_PUSH(arena, &task->members,
                 (struct member){
                     .node = hosts->items[i],
                     .argv = TASK_WORDS(arena, TASK_SELF, "probe", "train", "--raw",
                                        arena_printf(arena, "--connect=%s", TASK_TOKEN),
                                        arena_printf(arena, "--position=%zu", i)),
                     .tool = "train-member"});
}

const char *train_case_plan(struct arena *arena, const struct contract *contract,
                            const struct train_case *which, const string_list *nodes,
                            task_list *tasks)
{
    const struct train_method *method = &contract->train;
    string_list hosts = {nodes->items, which->nodes ? which->nodes : nodes->count};
    struct draft draft = {arena,
                          method,
                          which,
                          (int)hosts.count,
                          method->ranks_per_node ? method->ranks_per_node
                                                 : contract->cluster.gpus_per_node,
                          method->workload.accumulation};
    if (which->nodes >= nodes->count)
        return "too few nodes take part";
    if (which->kind == KIND_SWEEP && method->fixes_global_batch) {
        if (draft.accumulation * (int64_t)nodes->count % draft.nodes)
            return "they cannot share the global batch of the nodes that take part "
                   "evenly";
        draft.accumulation = draft.accumulation * (int64_t)nodes->count / draft.nodes;
    }
    draft.lives = json_array();
    add_lives(&draft);
    bool is_sustained = which->tier == TIER_SUSTAINED;
    double launches = (double)json_array_size(draft.lives) + 1 +
                      (is_sustained ? method->restarts : 0),
           longest_s =
               is_sustained ? method->duration_s : (double)draft.steps * SLOWEST_STEP_S;
    /* The probe ends a hang itself; the deadline is for a probe that hangs. */
    struct task task = {
        .name = case_name(arena, which, &hosts),
        .claims = TASK_WORDS(arena, "*"),
        .is_stress = !method->workload.on_cpu,
        .estimate_ms =
            (int64_t)(1000 * ((double)json_array_size(draft.lives) * LAUNCH_S +
                              (double)draft.steps * USUAL_STEP_S)),
        .deadline_ms = (int64_t)(1000 * (launches * 4 * method->wait_s + longest_s)),
        .output_limit = OUTPUT_LIMIT};
    add_members(arena, &hosts, job_file(&draft, &hosts), &task);
    VEC_PUSH(arena, tasks, task);
    return NULL;
}
