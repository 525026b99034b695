/* SPDX-License-Identifier: Apache-2.0
 * Keeps the records of training jobs, and feeds the judge what follows from several. */
#include <math.h>

#include "base/stats.h"
#include "judge/training_derive.h"

void training_keep(struct judge *judge, struct run_state *state,
                   const struct record *record)
{
    if (state->run->is_table)
        return;
    if (!state->job) {
        state->job = ARENA_NEW(judge->arena, struct training_job);
        *state->job = (struct training_job){.run = state->run, .state = state};
        VEC_PUSH(judge->arena, &judge->jobs, state->job);
    }
    VEC_PUSH(judge->arena, &state->job->records, *record);
    state->job->figures += hash_bytes((uintptr_t)record->metric ^ record->labels->id,
                                      &record->number, sizeof record->number);
}

training_list training_jobs(const struct judge *judge, struct arena *arena)
{
    training_list current = {0};
    VEC_EACH(job, &judge->jobs)
        if (!(*job)->is_apart && !(*job)->staled_by)
            VEC_PUSH(arena, &current, *job);
    return current;
}

const struct record *training_record(const struct training_job *job, const char *metric,
                                     const char *key, const char *value)
{
    EACH_FIGURE(record, job, metric)
        if (!key || text_equal(labels_get(record->labels, key), value))
            return record;
    return NULL;
}

double training_number(const struct training_job *job, const char *metric)
{
    const struct record *record = training_record(job, metric, NULL, NULL);
    return record && record->kind == VALUE_NUMBER ? record->number : NAN;
}

double training_median(const struct training_job *job, const char *metric)
{
    struct arena scratch = {0};
    VEC(double) numbers = {0};
    EACH_FIGURE(record, job, metric)
        if (record->kind == VALUE_NUMBER)
            VEC_PUSH(&scratch, &numbers, record->number);
    double median = numbers.count ? stats_median(numbers.items, numbers.count) : NAN;
    arena_release(&scratch);
    return median;
}

const char *training_setting(const struct training_job *job, const char *name)
{
    const struct record *record =
        training_record(job, "train.manifest", "setting", name);
    return record ? record->text : NULL;
}

bool training_is_plain(const struct training_job *job)
{
    const char *name = labels_get(job->facts, "job");
    return !name || text_equal(name, "full") || text_equal(name, "sweep");
}

/* A stale job keeps the inputs of its time, so that its miss shows as superseded. */
bool training_serves(const struct training_job *input,
                     const struct training_job *subject)
{
    return input->run->status == RUN_OK && !input->is_apart && !input->departure &&
           (!input->staled_by || input->staled_by == subject->staled_by);
}

/* A run of its own, since the job's has ended; it is as old, and of the same hosts. */
static void derive(struct judge *judge, struct training_job *job, struct record record)
{
    const struct run *own = job->run;
    struct sink sink = judge_sink(judge);
    record.metric = pool_intern(judge->pool, record.metric);
    record.labels = record.labels ? record.labels : labels_none(judge->pool);
    record.line = record.line ? record.line : own->line;
    if (!job->derived) {
        struct run *run = ARENA_NEW(judge->arena, struct run);
        *run = (struct run){own->format,
                            own->file,
                            own->line,
                            own->origin,
                            .facts = own->facts,
                            .asserted = own->asserted,
                            .is_reference = own->is_reference,
                            .content = hash_text(own->content, "derived"),
                            .sequence = own->sequence};
        sink.end(sink.context, run);
        job->derived = *VEC_LAST(&judge->runs);
        job->derived->job = job;
    }
    sink.record(sink.context, job->derived->run, &record);
}

void training_derive_number(struct judge *judge, struct training_job *job,
                            const char *metric, double number,
                            const struct labels *labels, unsigned line)
{
    derive(judge, job,
           (struct record){metric, VALUE_NUMBER, number,
                           unit_find(metric_find(metric)->unit), .labels = labels,
                           .line = line});
}

void training_derive_gap(struct judge *judge, struct training_job *job,
                         const char *metric, const struct labels *labels,
                         const char *reason)
{
    derive(
        judge, job,
        (struct record){metric, VALUE_UNAVAILABLE, .text = reason, .labels = labels});
}

static void place_job(struct judge *judge, struct training_job *job, struct map *seen)
{
    static const char *const of_size[] = {"nodes", "ranks", "job"};
    const struct run *run = job->run;
    const struct view *view = view_of(judge, run->facts, labels_none(judge->pool));
    uint64_t key[] = {run->content, run->is_reference, run->status};
    job->facts = view->all;
    job->kind = view->conditions;
    for (size_t i = 0; i < COUNT_OF(of_size); i++)
        job->kind = labels_with(judge->pool, job->kind, of_size[i], NULL);
    job->hosts = &view->place->hosts;
    job->nodes = labels_integer(view->all, "nodes", 0);
    job->ranks = labels_integer(view->all, "ranks", 0);
    job->is_apart = !map_mark(judge->arena, seen, key, sizeof key);
    if (run->is_reference)
        return;
    job->departure = training_departure(judge, job);
    job->is_apart |= view->place->foreign || history_is_spared(judge, job->hosts);
    job->staled_by =
        history_change_since(judge, run->sequence, job->hosts, STAGE_BIT(STAGE_TRAIN));
}

/* An import of the folder's own output would pass for a repeat, or for a run after a
 * repair. Each run of ours has a `content` of its own, so that does not tell. */
static void find_copies_of_our_own(struct judge *judge)
{
    struct map own = {0};
    VEC_EACH(entry, &judge->jobs)
        if ((*entry)->run->origin != ORIGIN_IMPORTED)
            map_entry(judge->arena, &own, &(*entry)->figures, sizeof(uint64_t))->value =
                *entry;
    VEC_EACH(entry, &judge->jobs) {
        struct training_job *job = *entry;
        if (job->run->origin != ORIGIN_IMPORTED ||
            !map_find(&own, &job->figures, sizeof job->figures))
            continue;
        job->is_apart = true;
        job->departure = "is a copy of a job that ran here";
    }
}

static void report_sockets(struct judge *judge, const struct training_job *job)
{
    const struct run *run = job->run;
    if (job->nodes > 1 && !job->is_apart && !job->staled_by && !run->is_reference &&
        text_equal(job->state->transport, "socket") &&
        cluster_needs_rdma(&judge->contract->cluster))
        VEC_PUSH(judge->arena, &judge->verdict.findings,
                 (struct finding){
                     SEVERITY_P2,
                     .text = arena_printf(judge->arena,
                                          "a training job on %lld nodes ran over TCP "
                                          "sockets, and not over the RDMA fabric",
                                          (long long)job->nodes),
                     .file = run->file, .line = run->line});
}

void training_derive(struct judge *judge)
{
    struct map seen = {0};
    VEC_EACH(job, &judge->jobs)
        place_job(judge, *job, &seen);
    find_copies_of_our_own(judge);
    VEC_EACH(entry, &judge->jobs) {
        struct training_job *job = *entry;
        report_sockets(judge, job);
        if (job->run->status != RUN_OK || job->is_apart || !training_is_plain(job))
            continue;
        training_against_sweep(judge, job);
        if (!job->run->is_reference)
            training_against_baseline(judge, job);
    }
}

void training_settle(struct judge *judge)
{
    VEC_EACH(entry, &judge->jobs) {
        const struct training_job *job = *entry;
        for (size_t i = 0; job->derived && i < job->inputs.count; i++)
            job->inputs.items[i]->state->used |= job->derived->used;
    }
    training_blame(judge);
}
