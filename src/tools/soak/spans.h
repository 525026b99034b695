/* SPDX-License-Identifier: Apache-2.0
 * Sets of stretches of time. */
#pragma once

#include "base/arena.h"

struct span {
    double from_s, until_s;
};
/* In order, and apart from each other. */
typedef VEC(struct span) span_list;

/* With `most` spans in the list, a new one swallows the time up to its neighbour. */
void spans_add(struct arena *arena, span_list *list, struct span span, size_t most);
span_list spans_without(struct arena *arena, const span_list *list,
                        const span_list *holes);
/* Their length after a time. */
double spans_length(const span_list *list, double from_s);
