/* SPDX-License-Identifier: Apache-2.0 */
/* A result of `vllm bench serve`, whether it was saved as JSON or printed. */
#pragma once

#include "tools/streams.h"

enum vllm_figure {
    VLLM_PROMPTS,
    VLLM_COMPLETED,
    VLLM_FAILED,
    VLLM_RATE, /* infinite where the tool sent as fast as it could */
    VLLM_CONCURRENCY,
    VLLM_DURATION,
    VLLM_INPUT_TOKENS,
    VLLM_OUTPUT_TOKENS,
    VLLM_REQUEST_RATE,
    VLLM_THROUGHPUT,
    VLLM_TOTAL_THROUGHPUT,
    VLLM_FIGURE_COUNT,
};

enum vllm_timing { VLLM_TTFT, VLLM_TPOT, VLLM_ITL, VLLM_E2EL, VLLM_TIMING_COUNT };

struct vllm_time {
    enum vllm_timing timing;
    double percentile; /* NAN for the mean */
    bool is_median;    /* named so, and not P50 */
    double ms;
    unsigned line;
};

struct vllm_result {
    struct run *run;
    const char *model;
    double figures[VLLM_FIGURE_COUNT]; /* NAN where it is not stated */
    unsigned lines[VLLM_FIGURE_COUNT];
    double samples[VLLM_TIMING_COUNT]; /* NAN unless they are listed */
    VEC(struct vllm_time) times;
    bool is_ramp;
    bool has_best_of; /* an option of the releases up to early 2025 */
};

/* One in which nothing is stated yet. */
struct vllm_result vllm_result_blank(void);
/* Take a time by its two words, in any case: "p99" and "ttft". Others are ignored. */
void vllm_add_time(struct reading *reading, struct vllm_result *result,
                   const char *statistic, const char *timing, double ms, unsigned line);
/* Open its run, emit its records and close it. */
int vllm_report(struct reading *reading, const struct vllm_result *result,
                struct error *err);

bool vllm_json_recognise(const char *text);
int vllm_json_read(struct reading *reading, const struct stream *stream,
                   struct error *err);
bool vllm_table_recognise(const char *text);
int vllm_table_read(struct reading *reading, const struct stream *stream,
                    struct error *err);
