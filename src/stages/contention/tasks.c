/* SPDX-License-Identifier: Apache-2.0 */
#include "stages/contention/tasks.h"

#include <math.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "stages/collective/trials.h"
#include "stages/storage/jobs.h"
#include "stages/wants.h"

/* Our probe's repeats are the points of the timeline. It prints each call's time. */
enum { MOST_REPEATS = 30, MOST_ITERATIONS = 20000, MOST_OUTSIDE_ITERATIONS = 100000 };
/* A load may slow the collective down this much before it is taken for hung. */
enum {
    SLOWEST_BY = 50,
    WAITS = 4,
    START_MS = 15000,
    BURN_START_MS = 90000,
    OUTPUT_LIMIT = 64 << 20
};

#define USUAL_BYTES_A_US 80e3
/* At which a node writes the data that its loader then reads. */
#define USUAL_BYTES_A_MS 2e6
#define SLOWEST_BYTES_A_MS 2e4

double contention_usual_call_us(const struct contention_method *method)
{
    return 2 * (double)method->size / USUAL_BYTES_A_US;
}

static bool has_load(const struct contention_step *step)
{
    return step->job == CONTENTION_ALONE || step->job == CONTENTION_TOGETHER;
}

static const char *load_name(const struct contention_step *step)
{
    return has_load(step) ? contention_load_names[step->load] : "none";
}

static string_list labels_of(struct arena *arena, const struct contention_step *step)
{
    return TASK_WORDS(
        arena, arena_printf(arena, "experiment=%s", CONTENTION_EXPERIMENT), "spans=all",
        arena_printf(arena, "job=%s", contention_job_names[step->job]),
        arena_printf(arena, "load=%s", load_name(step)));
}

static const char *name_of(struct arena *arena, const struct stage_input *input,
                           const struct contention_step *step)
{
    const char *nodes = hostlist_compress(arena, &input->nodes);
    if (step->job == CONTENTION_ALONE)
        return arena_printf(arena, "load %s, alone: %s", load_name(step), nodes);
    return step->job == CONTENTION_TOGETHER
               ? arena_printf(arena, "%s, with load %s: %s", step->op, load_name(step),
                              nodes)
               : arena_printf(arena, "%s, %s: %s", step->op,
                              contention_job_names[step->job], nodes);
}

/* Choose the calls that fill the section's time. Returns the repeats. Another engine
 * would start anew for each. */
static int fill_time(struct collective_method *method, double duration_s,
                     double call_us)
{
    double calls = ceil(duration_s * 1e6 / call_us);
    bool is_own = method->engine == ENGINE_OWN;
    double iterations = is_own ? fmin(ceil(calls / MOST_REPEATS), MOST_ITERATIONS)
                               : fmin(calls, MOST_OUTSIDE_ITERATIONS);
    method->iterations = (int)fmax(method->iterations, iterations);
    return is_own ? (int)fmin(ceil(calls / method->iterations), MOST_REPEATS) : 1;
}

/* Returns whether the engine can run it. */
static bool plan_collective(struct arena *arena, const struct stage_input *input,
                            const struct contention_step *step, struct task *task)
{
    const struct contention_method *method = input->contract->contention;
    struct contract timed = *input->contract;
    struct stage_input own = *input;
    struct trial trial = {{SPAN_ALL, .ranks_per_node = timed.cluster.gpus_per_node}};
    struct sweep sweep = {step->op, .repeats = 1};
    task_list planned = {0};
    VEC_PUSH(arena, &sweep.sizes, method->size);
    if (step->call_us > 0)
        sweep.repeats =
            fill_time(&timed.collectives, method->duration_s, step->call_us);
    double work_ms = step->call_us * timed.collectives.iterations * sweep.repeats / 1e3;
    if (timed.collectives.engine != ENGINE_OWN) /* its limit is on a whole row */
        timed.collectives.wait_ms += (int64_t)(SLOWEST_BY * work_ms);
    VEC_PUSH(arena, &trial.sweeps, sweep);
    own.contract = &timed;
    struct collective_job job = trial_job(arena, &own, &trial, &input->nodes, NULL);
    job.labels = labels_of(arena, step);
    trial_plan(arena, &own, &job, &planned);
    if (planned.count != 1)
        return false;
    *task = planned.items[0];
    if (step->call_us > 0) {
        task->estimate_ms = START_MS + (int64_t)work_ms;
        task->deadline_ms = WAITS * input->contract->collectives.wait_ms +
                            (int64_t)(SLOWEST_BY * work_ms);
    }
    return true;
}

static void add_loads(struct arena *arena, const struct stage_input *input,
                      const struct contention_step *step, struct task *task)
{
    const struct contract *contract = input->contract;
    for (enum storage_path path = 0; path < STORAGE_PATHS; path++) {
        for (size_t i = 0;
             contention_load_takes(step->load, path) && i < input->nodes.count; i++) {
            struct member load =
                storage_load_member(arena, contract, path, input->nodes.items[i]);
            load.labels = labels_of(arena, step);
            VEC_PUSH(arena, &task->members, load);
        }
    }
    double stock = contention_load_takes(step->load, PATH_READ)
                       ? (double)contract->storage->read.size /
                             (double)contract->cluster.nodes.count
                       : 0;
    task->estimate_ms += (int64_t)(stock / USUAL_BYTES_A_MS);
    task->deadline_ms += (int64_t)(stock / SLOWEST_BYTES_A_MS +
                                   WAITS * 1000 * contract->storage->wait_s);
}

/* It is stopped long before its own time is up. */
static void add_burns(struct arena *arena, const struct stage_input *input,
                      const struct contention_step *step, struct task *task)
{
    task->deadline_ms += BURN_START_MS;
    string_list argv = TASK_WORDS(
        arena, TASK_SELF, "probe", "gpu-burn", "--raw", "--beside",
        arena_printf(arena, "--duration=%lldms", (long long)task->deadline_ms));
    wants_abort_limits(arena, input->contract, &argv);
    VEC_EACH(node, &input->nodes)
        VEC_PUSH(arena, &task->members,
                 (struct member){*node, argv, .tool = "shakedown-burn",
                                 .labels = labels_of(arena, step), .ready = "ready",
                                 .is_background = true});
}

/* Beside a collective they are stopped when it ends. Else they keep the time. */
static void add_watches(struct arena *arena, const struct stage_input *input,
                        const struct contention_step *step, struct task *task)
{
    bool is_beside = step->job != CONTENTION_ALONE;
    double seconds = is_beside ? (double)task->deadline_ms / 1e3
                               : input->contract->contention->duration_s;
    VEC_EACH(node, &input->nodes) {
        string_list argv =
            TASK_WORDS(arena, TASK_SELF, "probe", "traffic", "--raw",
                       arena_printf(arena, "--duration=%.0fms", seconds * 1e3));
        VEC_PUSH(arena, &task->members,
                 (struct member){*node, argv, .tool = "traffic",
                                 .labels = labels_of(arena, step),
                                 .is_background = is_beside});
    }
}

/* The loads come first: what follows them waits until each has moved data. */
void contention_plan(struct arena *arena, const struct stage_input *input,
                     const struct contention_step *step, task_list *tasks)
{
    int64_t duration_ms = (int64_t)(input->contract->contention->duration_s * 1e3);
    struct task bare = {.claims = TASK_WORDS(arena, "*"),
                        .estimate_ms = duration_ms,
                        .deadline_ms = duration_ms + START_MS,
                        .output_limit = OUTPUT_LIMIT};
    if (step->job != CONTENTION_ALONE && !plan_collective(arena, input, step, &bare))
        return;
    struct task task = bare;
    task.name = name_of(arena, input, step);
    task.is_stress = true;
    task.members = (__typeof__(task.members)){0};
    if (has_load(step))
        add_loads(arena, input, step, &task);
    if (has_load(step) && contention_load_computes(step->load))
        add_burns(arena, input, step, &task);
    if (step->job != CONTENTION_TRIAL)
        add_watches(arena, input, step, &task);
    VEC_EACH(member, &bare.members)
        VEC_PUSH(arena, &task.members, *member);
    VEC_PUSH(arena, tasks, task);
}
