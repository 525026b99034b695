/* SPDX-License-Identifier: Apache-2.0 */
/* Whether the ranks of a job ran where its first line says, each on a GPU of its own.
 */

#include <string.h>

#include "base/text.h"
#include "tools/collective/job.h"
#include "tools/timeline.h"

/* A driver, and a monitor beside it, hold some memory on an idle GPU. */
enum { IDLE_MIB = 1024 };

static bool shares_gpus(const struct probe_job *job)
{
    return json_is_true(json_object_get(job->observed->first, "shares_gpus"));
}

static void count_ranks(struct probe_job *job)
{
    int64_t count = 0;
    VEC_EACH(node, &job->nodes) {
        if (!node->ranks) {
            reading_mark(job->reading, job->whole, RUN_INCOMPLETE, job->whole->line,
                         "the ranks of %s are missing", node->name);
            return;
        }
        count += node->ranks;
    }
    job->rank_count = count;
}

static void check_ranks(struct probe_job *job)
{
    VEC_EACH(entry, &job->ranks) {
        const struct job_rank *rank = *entry;
        int64_t local = rank->number - rank->node->first_rank;
        if (local < 0 || local >= rank->node->ranks ||
            rank->number >= job->rank_count || rank->gpu < 0)
            reading_mark(job->reading, job->whole, RUN_INCOMPLETE, rank->line,
                         "rank %lld does not fit the ranks and GPUs of %s",
                         (long long)rank->number, rank->node->name);
    }
    int64_t number = 0;
    while (number < job->rank_count && job_rank(job, number))
        number++;
    if (number < job->rank_count)
        reading_mark(job->reading, job->whole, RUN_INCOMPLETE, job->whole->line,
                     "rank %lld is missing", (long long)number);
    if (job->rank_count == 1)
        reading_mark(job->reading, job->whole, RUN_INCOMPLETE, job->whole->line,
                     "one rank moves no data between GPUs");
}

static void check_machines(struct probe_job *job)
{
    struct map machines = {0};
    VEC_EACH(node, &job->nodes) {
        if (!node->boot_id || !*node->boot_id)
            continue;
        const struct job_node *other = map_get(&machines, node->boot_id);
        map_put(job->arena, &machines, node->boot_id, node);
        if (!other)
            continue;
        if (shares_gpus(job))
            reading_finding(job->reading, job->whole, SEVERITY_P2, node->line, NULL,
                            "%s and %s are one machine", other->name, node->name);
        else
            reading_mark(job->reading, job->whole, RUN_INCOMPLETE, node->line,
                         "%s and %s are one machine", other->name, node->name);
        return;
    }
}

static void check_idle(struct probe_job *job, const struct job_rank *rank)
{
    int64_t busy_mib = json_get_integer(rank->json, "busy_mib", 0);
    if (busy_mib <= IDLE_MIB || timeline_has_compute(job->reading))
        return;
    reading_finding(job->reading, job->whole, SEVERITY_P2, rank->line, "nvidia-smi",
                    "others held %lld MiB on GPU %lld, and may have slowed the test",
                    (long long)busy_mib, (long long)rank->gpu);
    job_pin_finding(job, job->whole, rank->node);
}

/* Returns how many distinct GPUs the ranks have. */
static size_t check_gpus(struct probe_job *job)
{
    struct map gpus = {0};
    VEC_EACH(entry, &job->ranks) {
        const struct job_rank *rank = *entry;
        const char *key = json_get_text(rank->json, "uuid");
        if (!key || !*key)
            key = arena_printf(job->arena, "%s %lld", rank->node->name,
                               (long long)rank->gpu);
        const struct job_rank *other = map_get(&gpus, key);
        if (!other) {
            map_put(job->arena, &gpus, key, rank);
            check_idle(job, rank);
        } else if (!shares_gpus(job)) {
            reading_mark(job->reading, job->whole, RUN_INCOMPLETE, rank->line,
                         "%s and %s ran on one GPU", job_rank_text(job, other->number),
                         job_rank_text(job, rank->number));
        }
    }
    if (shares_gpus(job) && gpus.count < job->ranks.count)
        reading_finding(job->reading, job->whole, SEVERITY_P2, job->whole->line, NULL,
                        "%zu ranks ran on only %zu GPU%s", job->ranks.count, gpus.count,
                        text_plural(gpus.count));
    return gpus.count;
}

static void set_facts(struct probe_job *job, size_t gpus)
{
    struct reading *reading = job->reading;
    struct run *whole = job->whole;
    string_list hosts = {0};
    VEC_EACH(node, &job->nodes)
        VEC_PUSH(job->arena, &hosts, node->name);
    list_sort_unique(&hosts);
    if (hosts.count) {
        whole->facts = labels_with(reading->pool, whole->facts, "node",
                                   hosts.count == 1 ? hosts.items[0] : NULL);
        reading_fact(reading, whole, "hosts", text_join(job->arena, &hosts, ","));
        reading_fact_integer(reading, whole, "nodes", (int64_t)hosts.count);
    }
    if (job->rank_count)
        reading_fact_integer(reading, whole, "ranks", job->rank_count);
    if (job->rank_count && job->rank_count == (int64_t)job->ranks.count)
        reading_fact_integer(reading, whole, "gpus", (int64_t)gpus);
    const struct job_rank *first = job_rank(job, 0);
    if (first)
        reading_fact(reading, whole, "gpu_model", json_get_text(first->json, "model"));
}

void job_check_placement(struct probe_job *job)
{
    count_ranks(job);
    check_ranks(job);
    check_machines(job);
    set_facts(job, check_gpus(job));
}
