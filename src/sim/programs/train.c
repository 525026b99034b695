/* SPDX-License-Identifier: Apache-2.0 */
/* The probe `train`. The leader works the whole job out; the others only greet. */
#include "sim/programs/train.h"

#include <math.h>
#include <signal.h>

#include "base/text.h"

enum { VERSION = 1 };
#define JOIN_S 1.0
#define PREPARE_S 4.0
#define SPAWN_S 0.2
#define SETUP_S 9.0
#define EXIT_S 1.0

void sim_train_say(struct sim_life *life, const char *event, int rank, const char *more)
{
    sim_observe(&life->job->capture, "'train': '%s', 'rank': %d, 't': %.4f%s", event,
                rank, life->job->now, more);
}

static void sim_train_all_say(struct sim_life *life, const char *event,
                              const char *more)
{
    for (int rank = 0; rank < (int)life->ranks.count; rank++)
        sim_train_say(life, event, rank, more);
}

void sim_train_pause(struct sim_life *life, const char *cause, double seconds)
{
    life->job->now += seconds;
    sim_train_all_say(life, "pause",
                      arena_printf(&life->job->arena,
                                   ", 'seconds': %.4f, 'cause': '%s'", seconds, cause));
}

int64_t sim_train_setting(const struct sim_life *life, const char *name)
{
    return json_get_integer(life->settings, name, 0);
}

static const char *word(const struct sim_life *life, const char *name)
{
    const char *text = json_get_text(life->settings, name);
    return text ? text : "none";
}

static void print_manifests(struct sim_life *life)
{
    const char *fields = arena_printf(
        &life->job->arena,
        ", 'fields': {'model': '%s', 'parameters': '%.0f', 'parallel': '%s', "
        "'data_parallel': '%zu', 'global_batch': '%lld', 'micro_batch': '%lld', "
        "'accumulation': '%lld', 'sequence': '%lld', 'precision': '%s', 'optimizer': "
        "'AdamW', 'dataset': 'generated', 'seed': '%llu', 'checkpoint_format': "
        "'torch.distributed.checkpoint', 'checkpoint_mode': '%s', 'torch': "
        "'2.9.0+cu128', 'cuda': '12.8', 'nccl': '2.28.3'}, 'environment': {}",
        word(life, "model"), life->work.parameters, word(life, "parallel"),
        life->ranks.count, (long long)life->work.global_batch,
        (long long)sim_train_setting(life, "micro_batch"),
        (long long)sim_train_setting(life, "accumulation"),
        (long long)life->work.sequence, word(life, "precision"),
        (unsigned long long)life->work.seed, word(life, "save_mode"));
    for (int rank = 0; rank < (int)life->ranks.count; rank += life->group.gpus)
        sim_train_say(life, "manifest", rank, fields);
}

static void start_ranks(struct sim_life *life)
{
    struct sim_train_job *job = life->job;
    int ranks = (int)life->group.nodes.count * life->group.gpus;
    job->now += SPAWN_S;
    VEC_EACH(node, &life->group.nodes) {
        const char *more = arena_printf(&job->arena, ", 'ranks': %d, 'host': '%s'",
                                        ranks, (*node)->name);
        for (int gpu = 0; gpu < life->group.gpus; gpu++) {
            sim_train_say(life, "start", (int)life->ranks.count, more);
            VEC_PUSH(&job->arena, &life->ranks,
                     (struct sim_rank){*node, gpu,
                                       sim_training_compute_s(&life->work,
                                                              job->group.cluster, *node,
                                                              gpu)});
        }
    }
    job->now += SETUP_S;
    sim_train_all_say(life, "ready",
                      arena_printf(&job->arena,
                                   ", 'accelerator': '" SIM_GPU_MODEL
                                   "', 'parameters': %.0f, 'flops_per_token': %.0f",
                                   life->work.parameters, life->work.flops_per_token));
    print_manifests(life);
}

static void end_ranks(struct sim_life *life)
{
    struct sim_train_job *job = life->job;
    if (life->culprit < 0)
        sim_train_all_say(life, "end", "");
    else
        sim_train_say(life, "exit", life->culprit,
                      arena_printf(&job->arena, ", 'position': %d, '%s': %d",
                                   life->culprit / life->group.gpus,
                                   life->signal ? "signal" : "code",
                                   life->signal ? life->signal : 1));
    job->now += EXIT_S;
    for (int rank = 0; rank < (int)life->ranks.count; rank++)
        if (rank != life->culprit)
            sim_train_say(
                life, "exit", rank,
                arena_printf(
                    &job->arena, ", 'position': %d, %s", rank / life->group.gpus,
                    life->culprit < 0 ? "'code': 0" : "'signal': 15, 'stopped': true"));
}

/* False unless the plan is one of the reference job, on nodes that are there. */
static bool open_life(struct sim_life *life, struct sim_train_job *job, size_t plan)
{
    *life = (struct sim_life){job,
                              json_array_get(json_object_get(job->plan, "lives"), plan),
                              json_object(), .group = job->group, .culprit = -1};
    json_object_update(life->settings, json_object_get(job->plan, "settings"));
    json_object_update(life->settings, json_object_get(life->plan, "settings"));
    int64_t nodes = json_get_integer(life->plan, "nodes", 0),
            samples = sim_train_setting(life, "micro_batch") *
                      sim_train_setting(life, "accumulation");
    life->group.nodes.count = (size_t)nodes;
    life->work =
        (struct sim_workload){.samples = samples,
                              .sequence = sim_train_setting(life, "sequence"),
                              .global_batch = samples * nodes * job->group.gpus,
                              .seed = (uint64_t)sim_train_setting(life, "seed")};
    return nodes > 0 && (size_t)nodes <= job->group.nodes.count && samples > 0 &&
           life->work.sequence > 0 &&
           sim_training_size(&life->work, word(life, "model"));
}

static void give_up(struct sim_train_job *job, size_t position, const char *why)
{
    sim_observe(&job->capture,
                "'train': 'problem', 't': %.4f, 'position': %zu, 'text': '%s'",
                job->now, position, why);
}

/* Returns whether it ended as planned. */
static bool launch(struct sim_train_job *job, size_t plan)
{
    struct sim_life life;
    bool is_known = open_life(&life, job, plan);
    if (is_known) {
        sim_observe(&job->capture,
                    "'train': 'launch', 't': %.4f, 'life': %d, 'plan': %zu, 'nodes': "
                    "%zu, 'ranks': %zu",
                    job->now, ++job->launches, plan, life.group.nodes.count,
                    life.group.nodes.count * (size_t)life.group.gpus);
        start_ranks(&life);
        sim_train_restore(&life);
        sim_train_steps(&life);
        end_ranks(&life);
    } else {
        give_up(job, 0, "a simulated node runs only the reference job");
    }
    json_decref(life.settings);
    return is_known && (life.culprit < 0 || life.signal == SIGKILL);
}

static bool assemble(struct sim_train_job *job)
{
    job->now += JOIN_S;
    for (size_t i = 0; i < job->group.nodes.count; i++) {
        const struct sim_node *node = job->group.nodes.items[i];
        const char *problem = node->unreachable || node->hangs ? "it did not join"
                              : sim_working_gpus(node) < job->group.gpus
                                  ? "it has fewer GPUs than ranks"
                                  : NULL;
        if (problem) {
            give_up(job, i, problem);
            return false;
        }
        sim_observe(&job->capture,
                    "'train': 'joined', 't': %.4f, 'position': %zu, 'host': '%s', "
                    "'offset': 0",
                    job->now, i, node->name);
    }
    if (json_is_true(json_object_get(job->plan, "prepare"))) {
        job->now += PREPARE_S;
        sim_observe(&job->capture, "'train': 'prepared', 't': %.4f, 'seconds': %g",
                    job->now, PREPARE_S);
    }
    return true;
}

static bool run_lives(struct sim_train_job *job)
{
    double duration = json_number_value(json_object_get(job->plan, "duration"));
    int64_t restarts = json_get_integer(job->plan, "restarts", 0);
    size_t plan;
    const json_t *life;
    job->deadline = duration > 0 ? job->now + duration : INFINITY;
    json_array_foreach(json_object_get(job->plan, "lives"), plan, life) {
        if (json_is_true(json_object_get(life, "tear")))
            sim_train_tear(job);
        while (!launch(job, plan))
            if (restarts-- <= 0)
                return false;
    }
    return true;
}

static bool read_job(struct sim_train_job *job, const struct sim_call *call)
{
    const char *storage = json_get_text(job->plan, "storage");
    int64_t gpus = json_get_integer(job->plan, "ranks_per_node", 0);
    job->group = (struct sim_group){call->cluster, .gpus = gpus ? (int)gpus : SIM_GPUS};
    job->folder =
        arena_printf(&job->arena, "%s/shakedown-train", storage ? storage : "");
    return sim_plan_nodes(&job->arena, call, job->plan, "hosts", &job->group.nodes) &&
           storage && gpus >= 0;
}

static double lead(struct sim_call *call, struct sim_answer *answer, const json_t *plan)
{
    double began = (double)call->time_us / 1e6;
    struct sim_train_job job = {.plan = plan, .now = began};
    bool is_known = read_job(&job, call);
    if (is_known) {
        job.capture = sim_begin_with(call, answer, "train", VERSION,
                                     json_pack("{sf sO}", "t", began, "job", plan));
        if (sim_option(call, "--serve"))
            buffer_printf(&answer->out, "ready %s\n", call->node->name);
        if (assemble(&job))
            run_lives(&job);
        sim_observe(&job.capture, "'end': 'done', 't': %.4f", job.now);
    }
    arena_release(&job.arena);
    return is_known ? job.now - began : -1;
}

static void take_part(struct sim_call *call, struct sim_answer *answer)
{
    if (sim_option(call, "--connect="))
        sim_begin(call, answer, "train", VERSION, ", 'side': 'member'");
    sim_lead(call, answer, lead, "the job file names no hosts, or no storage");
}

const struct sim_program sim_train = {
    .words = (const char *const[]){TASK_SELF, "probe", "train", NULL},
    .takes_more = true,
    .answer = take_part,
};
