/* SPDX-License-Identifier: Apache-2.0
 * How often each time was seen, rounded up to three digits. */
#pragma once

#include "base/json.h"

enum { TIME_DECADES = 10, TIME_BINS = 100 + 900 * TIME_DECADES };

/* Ready to use when zeroed. */
struct time_bins {
    uint32_t counts[TIME_BINS];
};

void time_bins_add(struct time_bins *bins, int64_t time_us, uint32_t count);
/* [[time, count], ...], and it is empty again. */
json_t *time_bins_take(struct time_bins *bins);
