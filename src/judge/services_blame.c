/* SPDX-License-Identifier: Apache-2.0
 * Lays the failures of the storage, the scheduler and the drills to that layer. A test
 * of these runs on many nodes, and tells against one only if that one stands out. */
#include <fnmatch.h>
#include <math.h>

#include "base/text.h"
#include "contract/drills.h"
#include "judge/tally.h"
#include "tools/drill/phases.h"

#define SERVERS "Have the storage's servers, and the network to them, checked"
#define WHOLE_JOBS "Have the scheduler admit a job only with all of its nodes"
#define TOPOLOGY "Give the scheduler the contract's leaves and NVLink domains"
#define CONFINE "Have the scheduler confine each job to its own GPU devices"
#define PREEMPTION "Check the scheduler's mode of preemption, grace time and requeueing"
#define WRONG_OUTPUT "Keep users off this serving build until the cause is found"
#define SLOWER "the service is too slow after the restore"

/* The first that fits counts. */
static const struct advice {
    const char *metrics, *phrase, *text;
} known[] = {
    {"storage.wrong", "wrong data comes back",
     "Keep data off the storage until its owner has found the cause"},
    {"storage.*write*", "writes are too slow", SERVERS},
    {"storage.*read", "reads are too slow", SERVERS},
    {"storage.*metadata*", "work on small files is too slow",
     "Have the storage's metadata servers checked"},
    {"storage.*latency", "requests take too long", SERVERS},
    {"storage.decline", "the rate sinks under a long load",
     "Suspect a cache that runs out, or throttling, in the storage's servers"},
    {"storage.file_pace", "some files are slow to read",
     "Find the server or disk that holds the file"},
    {"storage.*", NULL, SERVERS},
    {"retrieval.*", "vector queries miss their limit", "Have the vector store checked"},
    {"scheduler.start_skew", "a job's members start far apart",
     "Look for a slow prolog, or a slow pull of the image"},
    {"scheduler.start_*", "jobs are slow to start",
     "See which part of the start is long: queue, prolog or pull"},
    {"scheduler.early_members", "jobs start in part", WHOLE_JOBS},
    {"scheduler.half_started", "jobs start in part", WHOLE_JOBS},
    {"scheduler.stuck_gangs", "two jobs block each other", WHOLE_JOBS},
    {"scheduler.extra_*", "jobs are spread wider than they need be", TOPOLOGY},
    {"scheduler.off_block", "its blocks are not the NVLink domains", TOPOLOGY},
    {"scheduler.*_gpus", "a job can reach GPUs that are not its own", CONFINE},
    {"scheduler.inversions", "a job of low priority goes first",
     "Check the scheduler's weights, QOS or priority classes"},
    {"scheduler.turns", "jobs do not take turns", "Check the scheduler's time slicing"},
    {"scheduler.preemption", "a preempted job does not resume", PREEMPTION},
    {"scheduler.*", NULL, PREEMPTION},
    {"collective.busbw", "collectives are too slow on the nodes that it chose",
     "See whether the job was spread out; if not, test those nodes' fabric"},
    {"drills.aborted", "it had to be aborted"},
    {"drills.rollback_failed", "the rollback failed",
     "Undo the fault by hand, before anything else"},
    {"drills.unproven", "service was not shown to be back",
     "Make sure that the fault is undone, before anything else"},
    {"drills.readmitted", "an unfit node is in service", "Take it out of service"},
    {"drills.path", "the path does not recover as promised"},
    {"drills.path_*", "the path is down for too long"},
    {"drills.alarm*", "the alarm is late or missing"},
    {"drills.counter_rise", "counters rose that should not"},
    {"drills.admission", "new jobs do not fare as promised"},
    {"drills.misplaced", "new jobs land on the lost server"},
    {"drills.job*", "the running job does not fare as promised"},
    {"drills.restart*", "the job does not restart in time"},
    {"drills.lost_requests", "too many requests are lost"},
    {"drills.los*", "the restart does not bring back what was saved"},
    {"drills.wrong_restores", "the restart does not bring back what was saved"},
    {"drills.management*", "management is out for too long"},
    {"drills.false_health", "a silent node is shown as healthy",
     "Have the monitor show a gap where it has no samples"},
    {"drills.monitor_back", "the monitor does not come back"},
    {"drills.completion", "too many requests are lost"},
    {"drills.retr*", "requests need too many retries"},
    {"drills.service_back", "the service does not become whole again"},
    {"drills.service_*", "the service takes too long to recover"},
    {"drills.wrong", "the service gives wrong output", WRONG_OUTPUT},
    {"drills.leaks", "one tenant's text reaches another", WRONG_OUTPUT},
    {"drills.replicas_back", "a replica does not serve again"},
    {"drills.queued", "requests are left in a replica's queue"},
    {"drills.cache_held", "a replica does not free its cache"},
    {"drills.slowdown", SLOWER},
    {"drills.ttft", SLOWER},
    {"drills.itl", SLOWER},
    {"drills.tpot", SLOWER},
    {"drills.latency", SLOWER},
    {"drills.*"},
};

static const struct advice *advice_on(const char *metric)
{
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (fnmatch(known[i].metrics, metric, 0) == 0)
            return &known[i];
    return NULL;
}

/* `last` is that of the failure before, which is mostly of the same run. */
static const struct run *run_of(const struct judge *judge,
                                const struct observation *failure,
                                const struct run *last)
{
    if (last && last->file == failure->file && failure[-1].line == failure->line)
        return last;
    for (size_t i = judge->runs.count; i-- > 0;) {
        const struct run *run = judge->runs.items[i]->run;
        if (run->file == failure->file && run->line <= failure->line)
            return run;
    }
    return NULL;
}

/* The node that the reader has singled out at that line, or NULL. */
static const char *node_of_finding(const struct judge *judge, const struct run *run,
                                   unsigned line)
{
    const struct host *host = NULL;
    VEC_EACH(finding, &run->findings) {
        if (finding->line != line || finding->severity == SEVERITY_P3)
            continue;
        if (!finding->part ||
            !(host = cluster_find(&judge->contract->cluster, finding->part)))
            return NULL;
    }
    return host ? host->name : NULL;
}

/* A burst lasts until its slowest writer is done. Returns that node, if it is known to
 * be slow, and the figure would have met its limit at the others' pace. */
static const char *slow_node_behind(const struct judge *judge,
                                    const struct observation *failure)
{
    static const char *const bound[] = {"storage.write", "storage.write_time",
                                        "storage.gpu_read", NULL};
    if (text_index(failure->metric, bound) < 0 || !failure->limit.is_number)
        return NULL;
    double value = failure->value.number, limit = failure->limit.number,
           percent = 100 * fmin(value / limit, limit / value);
    EACH_TALLY(tally, judge)
        VEC_EACH(other, &tally->result->failures)
            if (text_equal(other->metric, "storage.node_pace") &&
                other->file == failure->file && other->line == failure->line &&
                other->value.is_number && other->value.number <= percent)
                return labels_get(other->labels, "node");
    return NULL;
}

/* Whether more than half of the job's nodes miss the gate in this step. */
static bool is_common(const struct gate_result *result,
                      const struct observation *failure)
{
    int64_t nodes = labels_integer(failure->labels, "nodes", 1), alike = 0;
    const struct observation *end = result->failures.items + result->failures.count;
    for (const struct observation *other = result->failures.items;
         other < end && 2 * alike <= nodes; other++)
        alike += other->file == failure->file && other->line == failure->line &&
                 labels_get(other->labels, "op") == labels_get(failure->labels, "op") &&
                 labels_get(other->labels, "percentile") ==
                     labels_get(failure->labels, "percentile");
    return 2 * alike > nodes;
}

static void blame_node(struct likely_cause *cause, const struct observation *failure)
{
    const char *test = labels_get(failure->labels, "test");
    if (!failure->value.is_number || text_equal(failure->metric, "storage.wrong")) {
        cause->phrase = "it reads wrong data from the storage";
        cause->text = "Drain the node, and check its memory and its storage client";
        return;
    }
    cause->phrase = text_equal(test, "write")  ? "it writes slowly to the storage"
                    : text_equal(test, "read") ? "it reads slowly from the storage"
                                               : "the storage is slow for this node";
    cause->text = "Check the node's link to the storage, its mount and its client";
}

/* Returns whether there is anything to say. */
static bool blame_storage(const struct judge *judge, const struct gate_result *result,
                          const struct observation *failure, const struct run *run,
                          struct likely_cause *cause)
{
    if (!run || run->is_table)
        return false;
    /* Someone's benchmark on one node may well be of that node's own disk. */
    if (run->origin == ORIGIN_IMPORTED && !text_equal(run->format, "storage") &&
        cause->hosts->count < 2 && !text_starts(failure->metric, "storage.node_"))
        return false;
    const char *own = cause->hosts->count == 1 ? cause->hosts->items[0] : NULL;
    if (!failure->value.is_number) {
        const struct advice *wrong = advice_on("storage.wrong");
        bool is_wrong = failure->cause && text_starts(failure->cause, "wrong data");
        cause->phrase = is_wrong ? wrong->phrase : "a test ended in an error";
        cause->text = is_wrong ? wrong->text : SERVERS;
        cause->node = is_wrong ? node_of_finding(judge, run, failure->line) : NULL;
    } else if (text_equal(failure->metric, "storage.wrong")) {
        cause->node = labels_integer(failure->labels, "nodes", 1) > 1 ? own : NULL;
    } else if (text_starts(failure->metric, "storage.node_")) {
        cause->node = text_equal(failure->metric, "storage.node_pace") ||
                              !is_common(result, failure)
                          ? own
                          : NULL;
    } else {
        cause->node = slow_node_behind(judge, failure);
    }
    if (cause->node)
        blame_node(cause, failure);
    return true;
}

static bool is_of_service(const char *metric)
{
    static const char *const patterns[] = {DRILL_SERVICE_METRICS};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (metric_matches(patterns[i], metric))
            return true;
    return false;
}

static void blame_drill(struct judge *judge, const struct observation *failure,
                        struct likely_cause *cause)
{
    const char *id = labels_get(failure->labels, "drill");
    const struct drill *drill =
        id && judge->contract->drills ? drills_find(judge->contract, id) : NULL;
    if (!cause->text)
        cause->text = drill ? arena_printf(judge->arena,
                                           "Go through its timeline with the observer "
                                           "(%s). Expected: %s",
                                           drill->observer, drill->expected)
                            : "Go through its timeline";
    if (text_starts(failure->metric, "drills.path") ||
        text_starts(failure->metric, "drills.counter"))
        cause->layer = "fabric";
    if (text_starts(failure->metric, "drills.los") ||
        text_equal(failure->metric, "drills.wrong_restores") ||
        is_of_service(failure->metric))
        cause->layer = "workload";
    if (drill)
        cause->hosts = &drill->radius;
}

static void blame(struct judge *judge, const struct gate_result *result, int stage,
                  struct observation *failure, const struct run *run)
{
    const struct advice *advice = advice_on(failure->metric);
    if (!advice)
        return;
    const struct view *view = view_of(judge, failure->labels, labels_none(judge->pool));
    struct likely_cause cause = {stage_table[stage].layer, NULL, &view->place->hosts,
                                 advice->phrase, advice->text};
    if (stage == STAGE_STORAGE && !blame_storage(judge, result, failure, run, &cause))
        return;
    if (stage == STAGE_DRILLS)
        blame_drill(judge, failure, &cause);
    failure->likely = arena_copy(judge->arena, &cause, sizeof cause);
}

void services_blame(struct judge *judge)
{
    EACH_TALLY(tally, judge) {
        int stage = stages_single(tally->gate->stages);
        if (stage != STAGE_STORAGE && stage != STAGE_SCHEDULER && stage != STAGE_DRILLS)
            continue;
        const struct run *run = NULL;
        VEC_EACH(failure, &tally->result->failures) {
            run = stage == STAGE_STORAGE ? run_of(judge, failure, run) : NULL;
            if (failure->metric && failure->labels && !failure->job &&
                failure->origin != ORIGIN_ATTESTED)
                blame(judge, tally->result, stage, failure, run);
        }
    }
}
