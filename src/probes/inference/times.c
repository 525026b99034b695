/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/inference/times.h"

void time_bins_add(struct time_bins *bins, int64_t time_us, uint32_t count)
{
    int64_t digits = time_us < 0 ? 0 : time_us, bin = 0;
    for (; digits > 999; bin += 900)
        digits = (digits + 9) / 10;
    bins->counts[bin + digits < TIME_BINS ? bin + digits : TIME_BINS - 1] += count;
}

static json_int_t time_of(int bin)
{
    json_int_t scale = 1;
    for (; bin > 999; bin -= 900)
        scale *= 10;
    return bin * scale;
}

json_t *time_bins_take(struct time_bins *bins)
{
    json_t *list = json_array();
    for (int bin = 0; bin < TIME_BINS; bin++) {
        if (!bins->counts[bin])
            continue;
        json_t *pair = json_array();
        json_array_append_new(pair, json_integer(time_of(bin)));
        json_array_append_new(pair, json_integer(bins->counts[bin]));
        json_array_append_new(list, pair);
        bins->counts[bin] = 0;
    }
    return list;
}
