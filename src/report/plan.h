/* SPDX-License-Identifier: Apache-2.0 */
/* A plan of pairs, for a terminal and as JSON. */
#pragma once

#include <stdio.h>

#include "analysis/pairing_coverage.h"

/* A time that the estimate leaves out, and that the contract gives. */
struct plan_aside {
    const char *key, *name, *words; /* for JSON; for a row; after its time */
    double seconds;
};

struct plan_sheet {
    const struct pairing *pairing;
    int64_t gpus_per_node; /* 0 if it is not known */
    int64_t repeats, slot_ms;
    VEC(struct plan_aside) asides;
};

/* Without `all`, only the first pairs of the first rounds are listed. */
void plan_print(FILE *out, const struct plan_sheet *sheet, bool all);
void plan_print_json(FILE *out, const struct plan_sheet *sheet);

/* What follows is shared by those two. */

struct plan_time {
    double runs, side_by_side_s, serial_s;
};
struct plan_time plan_time(const struct plan_sheet *sheet,
                           const struct pairing_coverage *coverage);
string_list plan_time_left_out(struct arena *arena);
/* Why these pairs, and what a pass of them all would not prove: a sentence each. */
string_list plan_reasons(struct arena *arena, const struct pairing *pairing,
                         const struct pairing_coverage *coverage);
string_list plan_limits(struct arena *arena, const struct pairing *pairing,
                        const struct pairing_coverage *coverage);
/* Replace `cases` with those of a round; where the rails are alike, of one rail. */
void plan_round(const struct pairing *pairing, size_t round, struct arena *arena,
                pairing_cases *cases);
