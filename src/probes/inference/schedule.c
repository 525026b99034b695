/* SPDX-License-Identifier: Apache-2.0
 * Which offer an index stands for, when it is due, and what it is called. */
#include "probes/inference/engine.h"

#include <math.h>

/* The next round follows the last request after the mean gap, so the rate stays. */
static int64_t period_us(const struct engine_setup *setup)
{
    int64_t span_us = VEC_LAST(setup->offers)->due_us;
    if (span_us == 0)
        return setup->method->rate > 0 ? llround(1e6 / setup->method->rate) : 1000000;
    return span_us + span_us / (int64_t)(setup->offers->count - 1);
}

const struct offer *schedule_offer(const struct engine_setup *setup, uint64_t index)
{
    return &setup->offers->items[index % setup->offers->count];
}

int64_t schedule_due_us(const struct engine_setup *setup, uint64_t index)
{
    int64_t round = (int64_t)(index / setup->offers->count);
    return (round ? round * period_us(setup) : 0) +
           schedule_offer(setup, index)->due_us;
}

uint64_t schedule_due_by(const struct engine_setup *setup, int64_t time_us)
{
    if (time_us < 0)
        return 0;
    uint64_t low = (uint64_t)(time_us / period_us(setup)) * setup->offers->count,
             high = low + setup->offers->count;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (schedule_due_us(setup, middle) <= time_us)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const char *engine_request_id(struct arena *arena, const char *nonce, uint64_t index)
{
    return arena_printf(arena, ENGINE_REQUEST_ID, nonce, "", index);
}
