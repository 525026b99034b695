/* SPDX-License-Identifier: Apache-2.0
 * What became of each request, from the lines of the inference probe. */
#pragma once

#include "base/json.h"

enum request_outcome {
    REQUEST_COMPLETED,
    REQUEST_REJECTED,
    REQUEST_FAILED,
    REQUEST_TIMED_OUT,
    REQUEST_WRONG,
    REQUEST_UNSETTLED, /* the client stopped it, or could not send it */
    REQUEST_OUTCOMES,
};

/* Times are microseconds: `due` from the common start, the others from `due`. */
struct request_entry {
    int64_t index, due, lag, last;
    int64_t first;         /* -1 without output */
    int32_t asked, tokens; /* of output; -1 without a usage report */
    int32_t chunks;
    const char *ended; /* the probe's word, which lasts */
    unsigned line;
    uint16_t status; /* 0 for none */
    uint8_t outcome, retries;
    bool is_checked : 1; /* its known answer came back, right or wrong */
    bool has_leak : 1;
};

struct time_count {
    int64_t time, count;
};
typedef VEC(struct time_count) time_counts;

struct tick_entry {
    int64_t t, client;
    time_counts gaps, blind;
    unsigned line;
};

struct account_remark {
    const char *text; /* NULL for none */
    unsigned line;
};

/* Ready for account_open() when zeroed. It keeps no line's JSON. */
struct inference_account {
    struct arena arena;
    int64_t offered;          /* by the plan, or the `stop` line; else -1 */
    int64_t span, lag, epoch; /* microseconds, as the lines give them */
    int64_t end;              /* the last request's, from the common start */

    VEC(struct request_entry) requests; /* each once, by `due`; no warm-up */
    VEC(struct tick_entry) ticks;       /* by `t` */
    int64_t wrong_warmups, leaking_warmups;

    struct account_remark wrong;   /* the first wrong reply */
    struct account_remark failure; /* the first request that failed or was rejected */
    /* Why the figures cannot be held against the service: requests or ticks are
     * missing, the client was in trouble or the bottleneck, or the setup was wrong. */
    struct account_remark doubt;
    bool is_client_late; /* the client was the bottleneck */

    struct account_setup *setup;
    unsigned last_line;
};

/* `plan` is that of the first line. */
void account_open(struct inference_account *account, const json_t *plan, unsigned line);
/* Any line after the first. Those that are not its business are passed over. */
void account_take(struct inference_account *account, const json_t *json, unsigned line);
/* After the last line, and before any question. Whether there was an `end` is for the
 * caller to check. */
void account_finish(struct inference_account *account);
void account_release(struct inference_account *account);

/* From the common start: requests that were due in [from, until), and ticks likewise.
 */
struct account_interval {
    int64_t from, until;
};
#define ACCOUNT_WHOLE ((struct account_interval){INT64_MIN, INT64_MAX})

struct account_totals {
    int64_t requests, outcomes[REQUEST_OUTCOMES];
    int64_t retries, most_retries, checked, leaks;
    /* Of the completed ones. */
    int64_t tokens, without_usage, without_output;
    int64_t asked, given; /* tokens, but for known answers and any beyond those asked */
    int64_t long_replies, buffered; /* long enough to tell; and held back, of those */
};
struct account_totals account_totals(const struct inference_account *account,
                                     struct account_interval interval);

enum account_measure {
    MEASURE_TTFT,
    MEASURE_ITL,
    MEASURE_LATENCY,
    MEASURE_TPOT,
    MEASURE_LAG,
    MEASURE_BLIND,
};

struct account_tail {
    double us, uncertainty_us; /* the plain reading, if there is any sample */
    int64_t samples, needed;
    char lack[200]; /* why no gate may rest on it; else empty */
};
/* By nearest rank. The percentile is in tenths: 990 for the 99th. */
struct account_tail account_tail(const struct inference_account *account,
                                 enum account_measure measure, int permille,
                                 struct account_interval interval);
