/* SPDX-License-Identifier: Apache-2.0
 * What a failure of an inference service suggests. It is never laid to a node. */
#include <math.h>

#include "base/text.h"
#include "judge/hints.h"
#include "judge/services.h"

#define AGAIN "shakedown run inference --approve"
#define SAME_TRACE ", and run the same trace again"
#define FEWER "Lower the concurrency of each replica, or add replicas" SAME_TRACE

/* A queue has grown if the first token takes this many times as long as at the start. A
 * stream is interrupted if its tail is this many times its median. */
enum { GROWTH = 2, SPIKE = 4 };

enum pattern {
    QUEUE,
    CROWDED,
    PREFILL,
    INTERRUPTED,
    EITHER,
    LOST,
    CAPACITY,
    WRONG,
    LEAK,
    PLAIN
};

static const struct advice {
    const char *metrics[4]; /* that have it, unless the run's figures say more */
    const char *phrase, *text;
} advice[] = {
    [QUEUE] = {{NULL},
               "requests wait in a queue",
               "Requests come faster than they are served. " FEWER},
    [CROWDED] = {{"inference.itl", "inference.tpot"},
                 "tokens come too slowly",
                 "Decoding is slow throughout, as in too large a batch. " FEWER},
    [PREFILL] =
        {{"inference.ttft"},
         "the first token is late",
         "The first token is late, and no queue is seen to grow. Fix prefill (its "
         "chunks, prefix caching, or replicas of its own)" SAME_TRACE},
    [INTERRUPTED] =
        {{NULL},
         "streams stall between tokens",
         "Most tokens are on time and some are far later, as when prefill "
         "interrupts decoding. Fix prefill (smaller chunks, or replicas of its "
         "own)" SAME_TRACE},
    [EITHER] = {{"inference.latency", "inference.throughput", "inference.request_rate"},
                "replies take too long",
                "Lower the concurrency of each replica, or fix prefill" SAME_TRACE},
    [LOST] = {{"inference.completion", "inference.completed", "inference.failed"},
              "requests are not answered",
              "Look up the failed requests in the service's log, and its replicas' "
              "restarts. Put that right" SAME_TRACE},
    [CAPACITY] =
        {{"inference.max_rate"},
         "it cannot take the agreed rate",
         "Add replicas, or mend what the search's lowest miss shows" SAME_TRACE},
    [WRONG] =
        {{"inference.wrong"},
         "it gives wrong answers",
         "Go back to the last validated build, and have its weights, tokenizer and "
         "chat template compared with this one's"},
    [LEAK] =
        {{"inference.leaks"},
         "a tenant sees another's data",
         "Take the service from its users, and go back to the last validated build. "
         "Suspect a cache or a router that tenants share"},
    [PLAIN] = {{NULL}},
};

/* What is known of the run that failed; NAN where nothing is. */
struct symptoms {
    double turned_away, failed, median_ttft, median_itl, median_latency;
    double early_ttft, late_ttft;
};

static const struct run *run_of(const service_list *figures,
                                const struct observation *failure)
{
    VEC_EACH(figure, figures)
        if ((*figure)->record.labels == failure->labels &&
            (*figure)->run->file == failure->file &&
            (*figure)->record.line == failure->line)
            return (*figure)->run;
    return NULL;
}

static struct symptoms symptoms_of(const service_list *figures, const struct run *run)
{
    struct symptoms seen = {0, 0, NAN, NAN, NAN, NAN, NAN};
    VEC_EACH(figure, figures) {
        const struct record *record = &(*figure)->record;
        const char *name = text_after(record->metric, "inference."),
                   *percentile = labels_get(record->labels, "percentile");
        if ((*figure)->run != run || record->kind != VALUE_NUMBER ||
            (percentile && !text_equal(percentile, "50")))
            continue;
        if (text_equal(name, "rejected") || text_equal(name, "timed_out"))
            seen.turned_away += record->number;
        seen.failed = text_equal(name, "failed") ? record->number : seen.failed;
        seen.median_ttft = text_equal(name, "ttft") ? record->number : seen.median_ttft;
        seen.median_itl = text_equal(name, "itl") ? record->number : seen.median_itl;
        if (text_equal(name, "latency"))
            seen.median_latency = record->number;
        if (text_equal(name, "tail_course") &&
            text_equal(labels_get(record->labels, "part"), "ttft")) {
            seen.early_ttft = isnan(seen.early_ttft) ? record->number : seen.early_ttft;
            seen.late_ttft = record->number;
        }
    }
    return seen;
}

static enum pattern pattern_by_metric(const struct observation *failure)
{
    if (failure->cause && text_starts(failure->cause, "wrong output"))
        return text_after(failure->cause, "has the marker of") ? LEAK : WRONG;
    if (!failure->value.is_number)
        return PLAIN;
    if (text_equal(failure->metric, "inference.rejected") ||
        text_equal(failure->metric, "inference.timed_out"))
        return QUEUE;
    enum pattern pattern = 0;
    while (pattern < PLAIN && text_index(failure->metric, advice[pattern].metrics) < 0)
        pattern++;
    return pattern;
}

static enum pattern pattern_of(const service_list *figures,
                               const struct observation *failure)
{
    enum pattern pattern = pattern_by_metric(failure);
    const struct run *run = run_of(figures, failure);
    if (!run || run->is_table)
        return pattern == PREFILL || pattern == CROWDED ? EITHER : pattern;
    struct symptoms seen = symptoms_of(figures, run);
    if (pattern == WRONG && run->reason && text_after(run->reason, "has the marker of"))
        return LEAK;
    if (pattern == LOST && !text_equal(failure->metric, "inference.failed"))
        return seen.turned_away > seen.failed ? QUEUE : LOST;
    if (pattern == CROWDED)
        return text_equal(failure->metric, "inference.itl") &&
                       failure->value.number > SPIKE * seen.median_itl
                   ? INTERRUPTED
                   : CROWDED;
    if (pattern != PREFILL && pattern != EITHER)
        return pattern;
    if (seen.turned_away > 0 || seen.late_ttft > GROWTH * seen.early_ttft)
        return QUEUE;
    if (!text_equal(failure->metric, "inference.latency") || isnan(seen.median_ttft) ||
        isnan(seen.median_latency))
        return pattern;
    return 2 * seen.median_ttft > seen.median_latency ? PREFILL : CROWDED;
}

static void blame(struct judge *judge, const service_list *figures,
                  struct observation *failure)
{
    static const string_list no_node;
    enum pattern pattern = pattern_of(figures, failure);
    const struct advice *own = &advice[pattern];
    const char *next = pattern < WRONG ? AGAIN : NULL;
    struct likely_cause cause = {stage_table[STAGE_INFERENCE].layer,
                                 NULL,
                                 &no_node,
                                 own->phrase,
                                 own->text,
                                 next};
    failure->likely = arena_copy(judge->arena, &cause, sizeof cause);
    if (own->text && !failure->waiver)
        hints_add(judge, STAGE_INFERENCE, &no_node, next, "%s", own->text);
}

void hints_of_inference(struct judge *judge)
{
    struct arena scratch = {0};
    service_list figures = {0};
    EACH_TALLY(tally, judge) {
        if (tally->gate->stages != STAGE_BIT(STAGE_INFERENCE))
            continue;
        VEC_EACH(failure, &tally->result->failures) {
            /* A table may have a figure for each node's own server. */
            if (!failure->metric || !failure->labels ||
                failure->origin == ORIGIN_ATTESTED ||
                labels_hosts(&scratch, failure->labels).count)
                continue;
            if (!figures.count)
                figures = services_figures_by_run(judge, &scratch, STAGE_INFERENCE);
            blame(judge, &figures, failure);
        }
    }
    arena_release(&scratch);
}
