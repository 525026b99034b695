/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/collective/passes.h"

#include <math.h>

#include "base/clock.h"
#include "probes/probe.h"

static void put_last_rank(json_t *line, const json_t *lasts, size_t ranks)
{
    struct arena arena = {0};
    size_t *counts = ARENA_ARRAY(&arena, size_t, ranks + 1), most = 0, index;
    const json_t *last;
    json_array_foreach(lasts, index, last) {
        size_t rank = (size_t)json_integer_value(last);
        if (rank < ranks && ++counts[rank] > counts[most])
            most = rank;
    }
    json_put_number(line, "last_rank", (double)most);
    json_put_number(line, "last_share",
                    round(100 * (double)counts[most] / (double)json_array_size(lasts)));
    arena_release(&arena);
}

void passes_print(struct passes *passes, FILE *out, const json_t *row)
{
    const json_t *means = json_object_get(row, "rank_us"), *mean;
    size_t index, ranks = json_array_size(means);
    int64_t now_ms = (clock_steady_us() - passes->began_us) / 1000,
            before_ms = (passes->last_us - passes->began_us) / 1000;
    double sum_us = 0;
    json_array_foreach(means, index, mean)
        sum_us += json_number_value(mean);
#define MEMBER(key) key, json_object_get(row, key)
    json_t *line =
        json_pack("{sO* sO* sI sI so sO* sO* sO*}", MEMBER("pass"), MEMBER("passes"),
                  "t", (json_int_t)now_ms, "took", (json_int_t)(now_ms - before_ms),
                  "mean_us", json_quantity(round(100 * sum_us / (double)ranks) / 100),
                  MEMBER("size"), MEMBER("checked"), MEMBER("wrong"));
#undef MEMBER
    put_last_rank(line, json_object_get(row, "last_ranks"), ranks);
    probe_print(out, line);
    passes->last_us = passes->began_us + 1000 * now_ms;
    passes->has_wrong |= json_get_integer(row, "wrong", 0) != 0;
}
