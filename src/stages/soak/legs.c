/* SPDX-License-Identifier: Apache-2.0 */
#include "stages/soak/legs.h"

#include <math.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "stages/collective/engine.h"
#include "stages/train/jobs.h"

enum { PIECE_LIMIT = 64 << 20, WAITS = 8, SHORTEST_PIECE_MS = 500 };
enum { LONGEST_PIECE_MS = 60000 };

const char *leg_prefix(struct arena *arena, const char *soak)
{
    return arena_printf(arena, "%s, leg ", soak);
}

static const char *time_option(struct arena *arena, const char *name, double seconds)
{
    return arena_printf(arena, "--%s=%.0fms", name, ceil(1000 * seconds));
}

static struct task collective_task(struct arena *arena, const struct stage_input *input,
                                   double seconds)
{
    const struct soak_method *method = input->contract->soak;
    struct contract own = *input->contract;
    struct sweep sweep = {method->collective.op, .repeats = 1};
    struct collective_job job = {.nodes = input->nodes,
                                 .ranks_per_node = own.cluster.gpus_per_node,
                                 .shares_gpus =
                                     own.collectives.share_gpus ||
                                     (input->is_rehearsal && input->nodes.count > 1),
                                 .is_rehearsal = input->is_rehearsal};
    task_list tasks = {0};
    own.collectives.engine = ENGINE_OWN; /* no other can loop */
    own.collectives.iterations = method->collective.iterations;
    own.collectives.checks = own.collectives.checks ? own.collectives.checks : 1;
    own.collectives.wait_ms = (int64_t)(1000 * method->wait_s);
    VEC_PUSH(arena, &sweep.sizes, method->collective.size);
    VEC_PUSH(arena, &job.sweeps, sweep);
    engine_plan(arena, &own, &job, &tasks);
    VEC_PUSH(arena, &tasks.items[0].members.items[0].argv,
             time_option(arena, "loop", seconds));
    return tasks.items[0];
}

static struct task train_task(struct arena *arena, const struct stage_input *input,
                              double seconds)
{
    struct contract own = *input->contract;
    task_list tasks = {0};
    own.train.duration_s = seconds;
    own.train.wait_s = own.soak->wait_s;
    /* A failure ends the leg, so that it is seen and counted in one place. */
    own.train.restarts = 0;
    own.train.tries_recovery = false;
    train_case_plan(arena, &own,
                    &(struct train_case){TIER_SUSTAINED, KIND_FULL, .is_soak = true},
                    &input->nodes, &tasks);
    return tasks.items[0];
}

static json_t *planned_json(struct arena *arena, const struct soak_method *method)
{
    json_t *list = json_array();
    VEC_EACH(fault, &method->planned)
        json_array_append_new(
            list, json_pack("{so so sf sf}", "what", json_text(fault->what), "nodes",
                            json_text(hostlist_compress(arena, &fault->nodes)), "from",
                            fault->from_s, "until", fault->until_s));
    return list;
}

static const char *preface_of(struct arena *arena, const struct stage_input *input,
                              const struct soak_parts *parts,
                              const struct soak_leg *leg)
{
    const struct soak_method *method = input->contract->soak;
    struct buffer text = {0};
    json_t *json =
        json_pack("{ss sI ss so sf sf sf sf sf so}", "soak", leg->soak, "leg",
                  (json_int_t)leg->number, "load", soak_load_names[leg->load], "hosts",
                  json_text(hostlist_compress(arena, &input->nodes)), "duration",
                  method->duration_s, "interval", method->interval_s, "port_interval",
                  method->port_interval_s, "warmup", method->warmup_s, "wait",
                  method->wait_s, "planned", planned_json(arena, method));
    parts_describe(arena, parts, input, json);
    json_add_line(&text, json);
    json_decref(json);
    return text_trim(buffer_finish(&text, arena));
}

struct task leg_task(struct arena *arena, const struct stage_input *input,
                     const struct soak_parts *parts, const struct soak_leg *leg)
{
    const struct soak_method *method = input->contract->soak;
    struct task load = leg->load == SOAK_TRAIN
                           ? train_task(arena, input, leg->seconds)
                           : collective_task(arena, input, leg->seconds);
    /* The probes end a hang themselves; the deadline is for a probe that hangs. */
    struct task task = {
        .name = arena_printf(arena, "%s%zu: %s on %s", leg_prefix(arena, leg->soak),
                             leg->number, soak_load_names[leg->load],
                             hostlist_compress(arena, &input->nodes)),
        .claims = load.claims,
        .is_stress = true,
        .estimate_ms = (int64_t)(1000 * leg->seconds),
        .deadline_ms = (int64_t)(1000 * (leg->seconds + WAITS * method->wait_s + 120)),
        .output_limit = PIECE_LIMIT,
        .stream = {"soak", preface_of(arena, input, parts, leg),
                   (int64_t)fmax(SHORTEST_PIECE_MS,
                                 fmin(LONGEST_PIECE_MS, 1000 * method->interval_s))}};
    struct member sampler = {
        .argv =
            TASK_WORDS(arena, TASK_SELF, "probe", "telemetry", "--raw",
                       time_option(arena, "interval", method->interval_s),
                       time_option(arena, "port-interval", method->port_interval_s)),
        .tool = "telemetry",
        .ready = "ready",
        .is_background = true};
    VEC_EACH(node, &input->nodes) {
        sampler.node = *node;
        VEC_PUSH(arena, &task.members, sampler);
    }
    VEC_EACH(member, &load.members)
        VEC_PUSH(arena, &task.members, *member);
    return task;
}
