/* SPDX-License-Identifier: Apache-2.0
 * Keeps the gates to the jobs that the contract's section `train` describes. */
#include <math.h>
#include <string.h>

#include "analysis/training/job.h"
#include "base/secrets.h"
#include "judge/training_derive.h"

static const char *planned(const struct training_job *job, const char *name)
{
    const struct record *record = training_record(job, "train.plan", "setting", name);
    return record ? record->text : NULL;
}

static double planned_number(const struct training_job *job, const char *name)
{
    double number;
    return planned(job, name) && number_parse(planned(job, name), &number) ? number
                                                                           : NAN;
}

static bool has_fact(const struct training_job *job, const char *key, const char *value)
{
    return text_equal(labels_get(job->facts, key), value);
}

static const char *number_text(struct arena *arena, double number)
{
    return arena_strdup(arena, number_format(number, PLAN_DIGITS).text);
}

struct agreed {
    const char *name, *value;
    bool applies;
};

static train_settings plan_of(struct arena *arena, const struct training_job *job)
{
    train_settings plan = {0};
    EACH_FIGURE(record, job, "train.plan")
        if (labels_get(record->labels, "setting"))
            VEC_PUSH(arena, &plan,
                     (struct train_setting){labels_get(record->labels, "setting"),
                                            record->text, record->line});
    return plan;
}

static const char *first_departure(struct arena *arena, const train_settings *plan,
                                   const struct agreed *agreed, size_t count)
{
    for (; count--; agreed++) {
        const char *own = train_setting_find(plan, agreed->name);
        if (agreed->applies && own && !strstr(own, SECRET_MASK) &&
            !text_equal(own, agreed->value))
            return arena_printf(arena, "has %s %.80s, and the contract %.80s",
                                agreed->name, own, agreed->value);
    }
    return NULL;
}

static const char *other_workload(struct arena *arena,
                                  const struct train_method *method,
                                  const train_settings *plan, bool is_raised)
{
    const struct train_workload *work = &method->workload;
    bool is_ours = work->command.count == 0;
    const struct agreed agreed[] = {
        {"command", is_ours ? "none" : text_join(arena, &work->command, " "), true},
        {"model", work->model, is_ours},
        {"parallel", work->parallel, is_ours},
        {"precision", work->precision, is_ours},
        {"compile", work->compiles ? "true" : "false", is_ours},
        {"micro_batch", number_text(arena, work->micro_batch), is_ours},
        {"accumulation", number_text(arena, work->accumulation), is_ours && !is_raised},
        {"sequence", number_text(arena, work->sequence), is_ours},
        {"seed", number_text(arena, work->seed), is_ours},
        {"loader", work->loader, is_ours},
        {"data", work->data ? work->data : "none", is_ours},
        {"share_gpus", "false", is_ours},
        {"image", work->image, work->image != NULL},
        {"tokens_per_rank", number_text(arena, work->tokens_per_rank), true},
        {"storage", method->storage, true},
        {"save_mode", method->saves_async ? "async" : "sync", true}};
    return first_departure(arena, plan, agreed, COUNT_OF(agreed));
}

static const char *other_method(struct arena *arena, const struct train_method *method,
                                const struct training_job *job,
                                const train_settings *plan)
{
    bool is_timed = has_fact(job, "tier", "benchmark") && training_is_plain(job),
         is_sustained = has_fact(job, "tier", "sustained");
    const struct agreed agreed[] = {
        {"peak_flops", number_text(arena, method->workload.peak_flops), true},
        {"flops_per_token", number_text(arena, method->workload.flops_per_token), true},
        {"period", number_text(arena, method->period_s), is_timed || is_sustained},
        {"warmup", number_text(arena, method->warmup),
         planned_number(job, "warmup") > method->warmup},
        {"steps", number_text(arena, method->steps),
         is_timed && planned_number(job, "steps") < method->steps},
        {"save_every", number_text(arena, method->save_every), is_timed},
        {"save_period", number_text(arena, method->period_s), is_sustained},
        {"kills", "1",
         is_sustained && method->tries_recovery && planned_number(job, "kills") < 1},
        {"resize", number_text(arena, method->resize),
         has_fact(job, "job", "recovery") && method->resize &&
             method->resize < job->nodes}};
    return first_departure(arena, plan, agreed, COUNT_OF(agreed));
}

static const char *other_size(const struct judge *judge, const struct training_job *job)
{
    const struct cluster *cluster = &judge->contract->cluster;
    const struct train_method *method = &judge->contract->train;
    int per_node =
        method->ranks_per_node ? method->ranks_per_node : cluster->gpus_per_node;
    int64_t nodes = (int64_t)(cluster->nodes.count - judge->spared.count);
    bool needs_gpus = method->workload.command.count ? cluster->gpus_per_node > 0
                                                     : !method->workload.on_cpu;
    if (needs_gpus && has_fact(job, "accelerator", "cpu"))
        return "ran on CPUs";
    if (per_node && job->ranks != job->nodes * per_node)
        return arena_printf(judge->arena, "has %lld ranks, and not %d on each node",
                            (long long)job->ranks, per_node);
    /* Our own stage takes all nodes that it can, and a gate counts those left out. */
    if (job->run->origin == ORIGIN_IMPORTED && job->nodes < nodes &&
        !has_fact(job, "job", "canary") && !has_fact(job, "job", "sweep"))
        return arena_printf(judge->arena, "ran on %lld of the %lld nodes",
                            (long long)job->nodes, (long long)nodes);
    return NULL;
}

const char *training_departure(const struct judge *judge,
                               const struct training_job *job)
{
    const struct train_method *method = &judge->contract->train;
    if (!(judge->contract->described & STAGE_BIT(STAGE_TRAIN)) ||
        job->run->is_reference || job->run->status != RUN_OK)
        return NULL;
    if (!planned(job, "command") || !labels_get(job->facts, "tier") ||
        !labels_get(job->facts, "job"))
        return "is none of the stage's jobs";
    train_settings plan = plan_of(judge->arena, job);
    bool is_raised = has_fact(job, "job", "recovery") ||
                     (has_fact(job, "job", "sweep") && method->fixes_global_batch);
    const char *departure = other_workload(judge->arena, method, &plan, is_raised);
    departure = departure ? departure : other_size(judge, job);
    return departure ? departure : other_method(judge->arena, method, job, &plan);
}

const char *training_soak_departure(const struct judge *judge,
                                    const train_settings *plan)
{
    const struct train_method *method = &judge->contract->train;
    const struct agreed period = {"save_period",
                                  number_text(judge->arena, method->period_s), true};
    const char *departure = other_workload(judge->arena, method, plan, false);
    return departure ? departure : first_departure(judge->arena, plan, &period, 1);
}
