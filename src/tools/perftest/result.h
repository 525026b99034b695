/* SPDX-License-Identifier: Apache-2.0 */
/* One run of a perftest program, as its text and its JSON both describe it. */
#pragma once

#include "tools/reading.h"

/* A figure that was not printed is negative. */
struct perftest_row {
    unsigned line;
    int64_t size;
    double peak, bandwidth, message_rate_mpps; /* bandwidths in the result's unit */
    double typical_us, mean_us, p99_us, p999_us;
};

struct perftest_result {
    struct run *run;
    const char *title; /* "RDMA_Write Bidirectional BW Test"; NULL in a fragment */
    const char *unit;  /* of bandwidth: Gb/s or MiB/s */
    VEC(struct perftest_row) rows;
};

extern const char *const perftest_yields[];

struct perftest_row perftest_row_empty(unsigned line);
/* Take a "key : value" of the heading, by its name in either form of output. */
void perftest_setting(struct reading *reading, struct run *run, const char *key,
                      const char *value);
/* Whether a row's message rate bears out its bandwidth in that unit. */
bool perftest_row_fits(const struct perftest_row *row, const char *unit);
int perftest_result_finish(struct reading *reading, struct perftest_result *result,
                           struct error *err);
