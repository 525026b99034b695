/* SPDX-License-Identifier: Apache-2.0 */
/* What the parts of a comparison share. For this folder only. */
#pragma once

#include "fingerprint/compare.h"
#include "fingerprint/traits.h"

/* A figure or a counter that both have. */
struct twin {
    const char *node;
    const struct trait *before, *after;
};
typedef VEC(struct twin) twin_list;

struct comparing {
    const struct fingerprint *before, *after;
    struct comparison *result;
    struct arena scratch;
    struct map homes_before, homes_after; /* of identities */
    struct map twins_by_series;
    VEC(twin_list *) series;
};

/* compare.c */
void comparing_add(struct comparing *comparing, struct shift shift);

/* parts.c. The second adds the node's parts that are new, gone, replaced or moved, and
 * marks the slots that are empty now. */
void parts_index(struct comparing *comparing);
void parts_compare(struct comparing *comparing, const struct node_print *before,
                   const struct node_print *after, struct arena *arena,
                   struct map *emptied);
/* The GPU or RDMA device that a trait is of, as a hash; 0 if it is of neither. */
uint64_t trait_slot(const struct trait *trait);

/* figures.c */
void figures_pair(struct comparing *comparing, struct twin twin);
void figures_compare(struct comparing *comparing);
