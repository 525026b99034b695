/* SPDX-License-Identifier: Apache-2.0
 * Holds the search's runs against the gates, and derives the highest rate from them. */
#pragma once

#include "analysis/inference/search.h"
#include "judge/judge.h"

#define SEARCH_METRIC "inference.max_rate"

/* Before the gates on that metric are evaluated. */
void inference_search_derive(struct judge *judge);
/* Of a finished judge: the steps from after a journal entry, copied into `arena`. */
struct search inference_search_since(struct judge *judge, int64_t sequence,
                                     struct arena *arena);
