/* SPDX-License-Identifier: Apache-2.0 */
/* The results that still speak for the cluster, with or without a gate. Unlike a
 * reading, each is one run's, and may be a text. */
#pragma once

#include "judge/judge.h"

struct current {
    const char *metric;
    enum value_kind kind;
    double number;
    const struct unit *unit;
    const char *text;
    const struct labels *place, *conditions; /* with hosts under the contract's names */
    bool is_whole;                           /* its run ended well */
};

typedef void current_visitor(void *context, const struct current *result);

/* Say which metrics are wanted, before any run is read. NULL wants none. */
void current_begin(struct judge *judge, bool (*keeps)(const char *metric));
/* Once the judge has finished, in the order of reading. What is stale, superseded, a
 * copy, an experiment, in doubt, or of spares or strangers is passed over. */
void current_visit(struct judge *judge, current_visitor *visit, void *context);
/* The one stage that such a result is of; all that it may be of, or 0, if unknown. */
stage_set current_stages(const char *metric, const struct labels *conditions);
