/* SPDX-License-Identifier: Apache-2.0 */
/* The collectives, and the factor from algorithm to bus bandwidth. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum bus_formula {
    BUS_TWICE_SHARED, /* 2 (n - 1) / n */
    BUS_SHARED,       /* (n - 1) / n */
    BUS_WHOLE,        /* 1 */
};

struct collective {
    const char *name;
    enum bus_formula formula;
};

extern const struct collective collective_table[]; /* ends with a NULL name */

/* By any usual spelling: all_reduce, AllReduce, all-reduce, all_reduce_perf_mpi. */
const struct collective *collective_find(const char *spelling);
double collective_bus_factor(const struct collective *collective, int64_t ranks);

/* The ratio of busbw to algbw that a table shows, given its rounding. */
struct bus_ratio {
    bool known;
    bool may_be_unscaled; /* all_gather printed algbw = busbw until 2021 */
    double low, high;
};

/* Whether that collective at that many ranks could have printed the ratio. Pass
 * NULL or 0 for what is unknown. */
bool bus_ratio_fits(const struct bus_ratio *ratio, const char *op, int64_t ranks);
