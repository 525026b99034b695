/* SPDX-License-Identifier: Apache-2.0 */
/* Turns a result of `vllm bench serve` into records. */
#include "tools/vllm.h"

#include <math.h>
#include <string.h>

#include "base/stats.h"
#include "base/text.h"
#include "tools/tool.h"

enum { TAIL_SAMPLES = 10, MEDIAN = 50, MEDIAN_SAMPLES = 5 };

static const char *const timing_names[] = {"ttft", "tpot", "itl", "e2el", NULL};
static const struct {
    const char *tail, *mean;
} timing_metrics[] = {
    [VLLM_TTFT] = {"inference.ttft", "inference.ttft_mean"},
    [VLLM_TPOT] = {"inference.tpot", "inference.tpot_mean"},
    [VLLM_ITL] = {"inference.itl", "inference.itl_mean"},
    [VLLM_E2EL] = {"inference.latency", "inference.latency_mean"},
};

struct vllm_result vllm_result_blank(void)
{
    struct vllm_result result = {0};
    for (size_t i = 0; i < VLLM_FIGURE_COUNT; i++)
        result.figures[i] = NAN;
    for (size_t i = 0; i < VLLM_TIMING_COUNT; i++)
        result.samples[i] = NAN;
    return result;
}

void vllm_add_time(struct reading *reading, struct vllm_result *result,
                   const char *statistic, const char *timing, double ms, unsigned line)
{
    const char *word = text_lower(arena_strdup(&reading->scratch, statistic));
    int index =
        text_index(text_lower(arena_strdup(&reading->scratch, timing)), timing_names);
    bool is_median = text_equal(word, "median");
    double percentile = is_median ? MEDIAN : NAN;
    if (index < 0 || !(is_median || text_equal(word, "mean") ||
                       (*word == 'p' && number_parse(word + 1, &percentile))))
        return;
    if (!(ms >= 0)) {
        reading_mark(reading, result->run, RUN_INCOMPLETE, line, "its %s %s is no time",
                     statistic, timing);
        return;
    }
    struct vllm_time time = {(enum vllm_timing)index, percentile, is_median, ms, line};
    VEC_EACH(earlier, &result->times) {
        if (earlier->timing == time.timing && earlier->percentile == percentile) {
            *earlier = is_median ? *earlier : time;
            return;
        }
    }
    VEC_PUSH(&reading->scratch, &result->times, time);
}

/* NAN if it does not say. */
static double offered(const struct vllm_result *result)
{
    const double *figures = result->figures;
    return figures[VLLM_PROMPTS] > 0 ? figures[VLLM_PROMPTS]
                                     : figures[VLLM_COMPLETED] + figures[VLLM_FAILED];
}

static bool is_closed_loop(const struct vllm_result *result)
{
    return result->figures[VLLM_CONCURRENCY] > 0 ||
           (isinf(result->figures[VLLM_RATE]) && !result->is_ramp);
}

static bool has_steady_rate(const struct vllm_result *result)
{
    return isfinite(result->figures[VLLM_RATE]) && !result->is_ramp;
}

static void describe_traffic(struct reading *reading, const struct vllm_result *result)
{
    struct run *run = result->run;
    double concurrency = result->figures[VLLM_CONCURRENCY];
    reading_fact(reading, run, "model", result->model);
    if (has_steady_rate(result))
        reading_fact(reading, run, "rate",
                     number_format(result->figures[VLLM_RATE], 6).text);
    if (concurrency > 0)
        reading_fact(reading, run, "concurrency", number_format(concurrency, 12).text);
    reading_fact(reading, run, "loop",
                 is_closed_loop(result)                       ? "closed"
                 : has_steady_rate(result) || result->is_ramp ? "open"
                                                              : NULL);
    if (concurrency > 0)
        reading_finding(
            reading, run, SEVERITY_P3, run->line, NULL,
            "a closed loop: with at most %.0f requests under way, a slow "
            "server slowed the client, and that wait is in none of the times",
            concurrency);
    else if (!has_steady_rate(result) && !result->is_ramp)
        reading_finding(reading, run, SEVERITY_P3, run->line, NULL,
                        "it shows no request rate; without one, all requests are sent "
                        "at once, and the times are those of that burst");
}

static void check_counts(struct reading *reading, const struct vllm_result *result)
{
    struct run *run = result->run;
    double completed = result->figures[VLLM_COMPLETED], all = offered(result);
    double ended = completed + result->figures[VLLM_FAILED];
    if (isnan(completed) || !(result->figures[VLLM_DURATION] > 0))
        reading_mark(reading, run, RUN_INCOMPLETE, run->line,
                     "it lacks its count of completed requests, or its duration");
    else if (completed == 0)
        reading_mark(reading, run, RUN_INCOMPLETE, run->line, "no request completed");
    else if (completed > all || ended > all)
        reading_mark(reading, run, RUN_INCOMPLETE, run->line,
                     "it counts more requests than its %.0f prompts", all);
    else if (ended < all)
        reading_finding(reading, run, SEVERITY_P2, run->line, NULL,
                        "it accounts for only %.0f of its %.0f prompts, as when a data "
                        "set runs out; the rest count as failed",
                        ended, all);
    else if (completed < all)
        reading_finding(reading, run, SEVERITY_P2, run->line, NULL,
                        "%.0f of %.0f requests failed, and are in none of the times",
                        all - completed, all);
}

static void emit_figure(struct reading *reading, const struct vllm_result *result,
                        const char *metric, enum vllm_figure figure)
{
    if (!isnan(result->figures[figure]))
        reading_number(reading, result->run, metric, result->figures[figure], NULL,
                       NULL, result->lines[figure]);
}

static void emit_counts(struct reading *reading, const struct vllm_result *result)
{
    double completed = result->figures[VLLM_COMPLETED], all = offered(result);
    unsigned line = result->lines[VLLM_COMPLETED];
    const struct {
        const char *metric;
        double value;
    } counts[] = {{"inference.offered", all},
                  {"inference.failed", all - completed},
                  {"inference.completion", 100 * completed / all}};
    emit_figure(reading, result, "inference.completed", VLLM_COMPLETED);
    for (size_t i = 0; i < COUNT_OF(counts) && !isnan(completed); i++) {
        if (all > 0 && completed <= all)
            reading_number(reading, result->run, counts[i].metric, counts[i].value,
                           NULL, NULL, line);
        else
            reading_unavailable(reading, result->run, counts[i].metric,
                                "it does not say how many requests were sent", NULL,
                                line);
    }
}

static double mean_of(const struct vllm_result *result, enum vllm_timing timing)
{
    VEC_EACH(time, &result->times)
        if (time->timing == timing && isnan(time->percentile))
            return time->ms;
    return NAN;
}

static double sample_count(const struct vllm_result *result, enum vllm_timing timing)
{
    double completed = result->figures[VLLM_COMPLETED];
    double later_tokens = fmax(result->figures[VLLM_OUTPUT_TOKENS] - completed, 0);
    if (!isnan(result->samples[timing]))
        return result->samples[timing];
    if (timing == VLLM_TPOT)
        return fmin(completed, later_tokens);
    if (timing != VLLM_ITL)
        return completed;
    /* Its gaps are between chunks, which may have several tokens each. */
    return round(later_tokens *
                 fmin(1, mean_of(result, VLLM_TPOT) / mean_of(result, VLLM_ITL)));
}

/* Why no gate may rely on the time, or NULL. */
static const char *doubt_about(struct arena *arena, const struct vllm_result *result,
                               const struct vllm_time *time)
{
    double samples = sample_count(result, time->timing);
    double failed = offered(result) - result->figures[VLLM_COMPLETED];
    /* Whole millionths, in which 99.9 is exact. */
    double beyond = round((100 - time->percentile) * 1e4) / 1e6;
    if (result->has_best_of && time->timing == VLLM_E2EL &&
        (time->is_median || isnan(time->percentile)))
        return "some releases of this age swap this mean and median";
    /* They may all have been slow, and then the percentile is among them. */
    if (!isnan(failed * beyond) && !at_most(failed, offered(result) * beyond))
        return arena_printf(arena,
                            "%.0f of %.0f requests failed after an unknown time, "
                            "enough to be this percentile",
                            failed, offered(result));
    if (time->percentile == MEDIAN)
        return samples < MEDIAN_SAMPLES ? "too few samples for a median" : NULL;
    if (isnan(time->percentile) || at_least(samples * beyond, TAIL_SAMPLES))
        return NULL;
    return arena_printf(arena,
                        "%.0f samples leave fewer than %d beyond this percentile",
                        samples, TAIL_SAMPLES);
}

static void emit_time(struct reading *reading, const struct vllm_result *result,
                      const struct vllm_time *time)
{
    bool is_mean = isnan(time->percentile);
    const struct labels *labels = reading_label(
        reading, NULL, "doubt", doubt_about(&reading->scratch, result, time));
    if (!is_mean)
        labels = reading_label(reading, labels, "percentile",
                               number_format(time->percentile, 12).text);
    reading_number(reading, result->run,
                   is_mean ? timing_metrics[time->timing].mean
                           : timing_metrics[time->timing].tail,
                   time->ms, NULL, labels, time->line);
}

int vllm_report(struct reading *reading, const struct vllm_result *result,
                struct error *err)
{
    const double *figures = result->figures;
    struct run *run = result->run;
    /* In the table's digits, so that it and the JSON are known as one run. */
    run->identity = hash_text(
        0, arena_printf(&reading->scratch, "%.0f %.2f %.0f %.0f",
                        figures[VLLM_COMPLETED], figures[VLLM_DURATION],
                        figures[VLLM_INPUT_TOKENS], figures[VLLM_OUTPUT_TOKENS]));
    describe_traffic(reading, result);
    check_counts(reading, result);
    if (reading_open(reading, run, err) < 0)
        return -1;
    emit_counts(reading, result);
    if (has_steady_rate(result) && !is_closed_loop(result))
        emit_figure(reading, result, "inference.offered_rate", VLLM_RATE);
    emit_figure(reading, result, "inference.request_rate", VLLM_REQUEST_RATE);
    emit_figure(reading, result, "inference.throughput", VLLM_THROUGHPUT);
    emit_figure(reading, result, "inference.total_throughput", VLLM_TOTAL_THROUGHPUT);
    VEC_EACH(time, &result->times)
        emit_time(reading, result, time);
    reading_close(reading, run);
    return 0;
}

static bool recognise(const char *text)
{
    return vllm_table_recognise(text) || vllm_json_recognise(text);
}

static int read_stream(struct reading *reading, const struct stream *stream,
                       struct error *err)
{
    if (vllm_table_read(reading, stream, err) < 0)
        return -1;
    return vllm_json_read(reading, stream, err);
}

const struct tool tool_vllm_bench = {
    .name = "vllm-bench",
    .summary = "vllm bench serve",
    .input = TOOL_LOG,
    .yields = (const char *const[]){"inference.offered*", "inference.completed",
                                    "inference.failed", "inference.completion",
                                    "inference.request_rate", "inference.throughput",
                                    "inference.total_throughput", "inference.ttft*",
                                    "inference.tpot*", "inference.itl*",
                                    "inference.latency*", NULL},
    .label = "vllm-bench",
    .command = "vllm bench serve --model MODEL --num-prompts 1000 --request-rate RATE "
               "--percentile-metrics ttft,tpot,itl,e2el --save-result",
    .recognise = recognise,
    .read = streams_read,
    .opens = vllm_table_recognise,
    .trims = true,
    .read_stream = read_stream,
};
