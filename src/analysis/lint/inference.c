/* SPDX-License-Identifier: Apache-2.0 */
/* Holds the gates on inference against the agreed traffic. */

#include <math.h>

#include "analysis/inference/traffic.h"
#include "analysis/lint/linter.h"
#include "base/stats.h"
#include "base/text.h"
#include "contract/inference_lacks.h"

enum { SAMPLES_BEYOND = 10, SAMPLES_OF_MEDIAN = 5 };

#define SHORT_REPLY_S 1.0
#define REPORTED "50, 90, 95, 99 and 99.9"
static const int reported_permille[] = {500, 900, 950, 990, 999};

/* The most that a replay can yield; all 0 where the trace is not at hand. */
struct extent {
    double requests, tokens, span_s;
};

static struct extent measure_traffic(struct linter *l)
{
    const struct inference_method *method = l->contract->inference;
    const char *sha256 = method->trace.sha256;
    struct arena scratch = {0};
    struct extent extent = {0};
    arrival_list arrivals;
    offer_list offers = {0};
    struct error err;
    const struct doc *section = doc_get(l->root, "inference");
    if ((sha256 &&
         trace_file_load(&scratch, method->trace.path, &sha256, &arrivals, &err) < 0) ||
        traffic_offers(&scratch, method, sha256 ? &arrivals : NULL, 1, &offers, &err) <
            0) {
        lint_note_at(
            l, doc_get(section, "trace"),
            (struct remark){REFUSAL, "bad-trace", SAY(l, "%s", err.text),
                            "put the agreed trace there, or correct the section",
                            SAY(l, "trace %s", method->trace.file)});
        offers.count = 0;
    }
    VEC_EACH(offer, &offers)
        extent = (struct extent){extent.requests + 1, extent.tokens + offer->output,
                                 (double)offer->due_us / 1e6};
    arena_release(&scratch);
    return extent;
}

static struct remark check_percentile(struct linter *l, const struct gate *gate,
                                      struct extent extent, double percentile)
{
    const char *figure = SAY(l, "percentile: %s", number_format(percentile, 9).text);
    bool of_gaps = text_equal(gate->metric, "inference.itl");
    double samples = of_gaps ? extent.tokens - extent.requests : extent.requests;
    for (size_t i = 0; i < COUNT_OF(reported_permille); i++) {
        if (!same_number(percentile, reported_permille[i] / 10.0))
            continue;
        double needed = i == 0
                            ? SAMPLES_OF_MEDIAN
                            : 1000.0 * SAMPLES_BEYOND / (1000 - reported_permille[i]);
        if (extent.requests == 0 || samples >= needed)
            return (struct remark){FINE};
        return (struct remark){
            REFUSAL, "too-few-requests",
            SAY(l, "this percentile needs %.0f %s, and the traffic has %.0f", needed,
                of_gaps ? "gaps between tokens" : "requests", samples),
            "agree on more requests, or on a lower percentile", figure};
    }
    return (struct remark){REFUSAL, "no-such-percentile",
                           "the probe reports the percentiles " REPORTED,
                           "choose one of them", figure};
}

/* Each value of a list needs a result; of `any`, or in a range, one is enough. */
static struct remark check_tail(struct linter *l, const struct gate *gate,
                                struct extent extent)
{
    const struct term *term = gate_term(gate, "percentile");
    if (!term)
        return (struct remark){WARNING, "open-conditions",
                               "the gate names no percentile, so it takes " REPORTED,
                               "name one, as in `where: {percentile: 99}`"};
    if (term->kind == TERM_RANGE) {
        for (size_t i = 0; i < COUNT_OF(reported_permille); i++)
            if (at_least(reported_permille[i] / 10.0, term->low) &&
                at_most(reported_permille[i] / 10.0, term->high))
                return check_percentile(l, gate, extent, reported_permille[i] / 10.0);
        return check_percentile(l, gate, extent,
                                isfinite(term->low) ? term->low : term->high);
    }
    struct remark remark = {FINE};
    VEC_EACH(value, &term->values) {
        double percentile = 0;
        number_parse(*value, &percentile);
        remark = check_percentile(l, gate, extent, percentile);
        if (term->any == (remark.severity == FINE))
            break;
    }
    return remark;
}

static struct remark check_timeout(struct linter *l, const struct gate *gate)
{
    double cap_s = 0, timeout_s = l->contract->inference->timeout_s;
    if (!lint_cap(gate, "s", &cap_s) || at_most(cap_s, timeout_s))
        return (struct remark){FINE};
    return (struct remark){
        WARNING, "above-timeout",
        SAY(l,
            "a request is given up after %s, so one within this limit "
            "may count as timed out",
            lint_figure(l, timeout_s, "s")),
        "raise `timeout`, or lower the limit"};
}

static struct remark check_rate(struct linter *l, const struct gate *gate,
                                struct extent extent)
{
    bool of_tokens = text_equal(gate->metric, "inference.throughput");
    const char *unit = of_tokens ? "tokens/s" : "requests/s";
    double least = 0, work = of_tokens ? extent.tokens : extent.requests;
    if ((!of_tokens && !text_equal(gate->metric, "inference.request_rate")) ||
        !lint_floor(gate, unit, &least) || extent.span_s == 0 ||
        least * (extent.span_s + SHORT_REPLY_S) <= work)
        return (struct remark){FINE};
    if (least * extent.span_s < work)
        return (struct remark){WARNING, "above-offered",
                               SAY(l,
                                   "a rate runs to the end of the last reply, and this "
                                   "floor leaves that only %s",
                                   lint_figure(l, work / least - extent.span_s, "s")),
                               "set the floor below the offered rate"};
    return (struct remark){REFUSAL, "above-offered",
                           SAY(l, "the traffic asks for only %s",
                               lint_figure(l, work / extent.span_s, unit)),
                           "lower the floor, or agree on more traffic"};
}

/* A lower floor beside the profile's relaxes nothing. */
static struct remark check_completion(struct linter *l, const struct gate *gate)
{
    const struct gate *ours = contract_gate(l->contract, "inference-completion");
    double least = 0, our_least = 0;
    if (!text_equal(gate->metric, "inference.completion") || !ours ||
        !text_starts(ours->defined_by, "profile ") || !lint_floor(gate, "%", &least) ||
        !lint_floor(ours, "%", &our_least) || at_least(least, our_least))
        return (struct remark){FINE};
    return (struct remark){WARNING, "stricter-default",
                           SAY(l, "the gate %s still asks for %s", ours->id,
                               lint_figure(l, our_least, "%")),
                           "give this gate that id, to replace it"};
}

static void note(struct linter *l, const struct gate *gate, struct remark remark)
{
    if (gate->optional && remark.severity == REFUSAL)
        remark.severity = WARNING;
    lint_note(l, gate, remark);
}

static void check_gate(struct linter *l, const struct gate *gate, struct extent extent)
{
    static const char *const tails[] = {"inference.ttft",     "inference.itl",
                                        "inference.latency",  "inference.tpot",
                                        "inference.send_lag", NULL};
    struct inference_lack lack = inference_lack_for(l->contract, gate);
    /* A search offers other rates, and a drill goes on for as long as it takes. */
    bool is_replay = lint_selects(gate, "job", "replay");
    if (lack.reason)
        lint_note_at(l, doc_get(l->root, "inference"),
                     (struct remark){WARNING, "undeclared", lack.reason, lack.remedy,
                                     SAY(l, "gate %s", gate->id)});
    if (text_index(gate->metric, tails) >= 0) {
        note(l, gate, check_tail(l, gate, is_replay ? extent : (struct extent){0}));
        note(l, gate, check_timeout(l, gate));
    }
    if (is_replay) {
        note(l, gate, check_rate(l, gate, extent));
        note(l, gate, check_completion(l, gate));
    }
}

void lint_inference(struct linter *l)
{
    if (!l->contract->inference)
        return;
    struct extent extent = measure_traffic(l);
    VEC_EACH(gate, &l->contract->gates)
        if (gate->purpose == GATE_JUDGES && text_starts(gate->metric, "inference."))
            check_gate(l, gate, extent);
}
