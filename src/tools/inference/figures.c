/* SPDX-License-Identifier: Apache-2.0
 * The counts, rates and tails of a run. */
#include "tools/inference/figures.h"

#include <math.h>

#include "base/text.h"

struct emitter {
    struct reading *reading;
    struct run *run;
    const struct inference_account *account;
    struct account_totals totals;
};

static void emit(const struct emitter *e, const char *metric, double value)
{
    reading_number(e->reading, e->run, metric, value, NULL, NULL, e->run->line);
}

/* `lack`, unless NULL, is why there is none. */
static void emit_ratio(const struct emitter *e, const char *metric, double above,
                       double below, const char *lack)
{
    if (lack)
        reading_unavailable(e->reading, e->run, metric, lack, NULL, e->run->line);
    else
        emit(e, metric, above / below);
}

static unsigned line_of_first(const struct emitter *e, enum request_outcome outcome)
{
    if (outcome == REQUEST_WRONG && e->account->wrong.text)
        return e->account->wrong.line;
    VEC_EACH(request, &e->account->requests)
        if (request->outcome == outcome && outcome != REQUEST_COMPLETED)
            return request->line;
    return e->run->line;
}

static void emit_counts(const struct emitter *e)
{
    static const char *const metrics[] = {"inference.completed", "inference.rejected",
                                          "inference.failed", "inference.timed_out",
                                          "inference.wrong"};
    const struct inference_account *account = e->account;
    int64_t unaccounted = account->offered;
    if (account->offered >= 0)
        emit(e, "inference.offered", (double)account->offered);
    for (enum request_outcome i = 0; i < COUNT_OF(metrics); i++) {
        int64_t count =
            e->totals.outcomes[i] + (i == REQUEST_WRONG ? account->wrong_warmups : 0);
        unsigned line = line_of_first(e, i);
        const char *note = line == account->failure.line ? account->failure.text : NULL;
        reading_number(e->reading, e->run, metrics[i], (double)count, NULL,
                       reading_label(e->reading, NULL, "note", note), line);
        unaccounted -= count;
    }
    if (account->offered >= 0)
        emit(e, "inference.unaccounted", fmax(0, (double)unaccounted));
    int64_t leaks = e->totals.leaks + account->leaking_warmups;
    reading_number(e->reading, e->run, "inference.leaks", (double)leaks, NULL, NULL,
                   leaks ? account->wrong.line : e->run->line);
    emit(e, "inference.checked", (double)e->totals.checked);
    emit(e, "inference.retries", (double)e->totals.retries);
    if (account->offered > 0)
        emit(e, "inference.completion",
             100 * (double)e->totals.outcomes[REQUEST_COMPLETED] /
                 (double)account->offered);
}

static void emit_rates(const struct emitter *e)
{
    const struct inference_account *account = e->account;
    const struct account_totals *totals = &e->totals;
    double window = (double)account->end / 1e6;
    const char *no_window = window > 0 ? NULL : "no request took any time",
               *no_usage =
                   totals->without_usage
                       ? arena_printf(&e->reading->scratch,
                                      "%lld of %lld completed requests have no "
                                      "usage report",
                                      (long long)totals->without_usage,
                                      (long long)totals->outcomes[REQUEST_COMPLETED])
                       : NULL;
    emit(e, "inference.window", window);
    emit_ratio(e, "inference.offered_rate", (double)account->offered - 1,
               (double)account->span / 1e6,
               account->span > 0 && account->offered > 1
                   ? NULL
                   : "all requests were due at once");
    emit_ratio(e, "inference.request_rate", (double)totals->outcomes[REQUEST_COMPLETED],
               window, no_window);
    emit_ratio(e, "inference.throughput", (double)totals->tokens, window,
               no_usage ? no_usage : no_window);
    emit_ratio(e, "inference.length", 100 * (double)totals->given,
               (double)totals->asked,
               no_usage        ? no_usage
               : totals->asked ? NULL
                               : "no request for a length was completed");
}

const struct labels *inference_tail_labels(struct reading *reading,
                                           const struct labels *labels,
                                           const struct account_tail *tail)
{
    double ms = ceil(tail->uncertainty_us) / 1e3;
    return reading_label(
        reading, labels, "measured_uncertainty",
        ms > 0 ? arena_printf(&reading->scratch, "%s ms", number_format(ms, 15).text)
               : NULL);
}

static void emit_tails(const struct emitter *e, const char *metric,
                       enum account_measure measure)
{
    static const int permilles[] = {500, 900, 950, 990, 999};
    for (size_t i = 0; i < COUNT_OF(permilles); i++) {
        struct account_tail tail =
            account_tail(e->account, measure, permilles[i], ACCOUNT_WHOLE);
        const struct labels *labels = reading_label(
            e->reading, NULL, "percentile", number_format(permilles[i] / 10.0, 4).text);
        if (*tail.lack)
            reading_unavailable(e->reading, e->run, metric, tail.lack, labels,
                                e->run->line);
        else /* to the judge, a time of zero is one that was not taken */
            reading_number(e->reading, e->run, metric, fmax(tail.us, 1) / 1e3, NULL,
                           inference_tail_labels(e->reading, labels, &tail),
                           e->run->line);
    }
}

static void tell_of_losses(const struct emitter *e)
{
    const int64_t *outcomes = e->totals.outcomes;
    int64_t lost = outcomes[REQUEST_REJECTED] + outcomes[REQUEST_FAILED] +
                   outcomes[REQUEST_TIMED_OUT];
    /* A search and a drill lose requests on purpose. */
    if (lost && text_equal(labels_get(e->run->facts, "job"), "replay"))
        reading_finding(e->reading, e->run, SEVERITY_P3, e->run->line, NULL,
                        "%lld of %lld requests were not completed; the tails have at "
                        "most the time until each was lost",
                        (long long)lost, (long long)e->totals.requests);
}

void inference_emit_figures(struct reading *reading, struct run *run,
                            const struct inference_account *account)
{
    struct emitter e = {reading, run, account, account_totals(account, ACCOUNT_WHOLE)};
    emit_counts(&e);
    emit_rates(&e);
    tell_of_losses(&e);
    emit_tails(&e, "inference.ttft", MEASURE_TTFT);
    emit_tails(&e, "inference.itl", MEASURE_ITL);
    emit_tails(&e, "inference.tpot", MEASURE_TPOT);
    emit_tails(&e, "inference.latency", MEASURE_LATENCY);
    emit_tails(&e, "inference.send_lag", MEASURE_LAG);
}
