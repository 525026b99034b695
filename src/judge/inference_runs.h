/* SPDX-License-Identifier: Apache-2.0
 * The runs of a service, under a contract with the section `inference`. */
#pragma once

#include "judge/tally.h"

struct inference_run {
    VEC(struct record) records;
    const char *departure; /* how it differs from the agreed traffic, or NULL */
};

/* Keep a record of the inference probe's. */
void inference_keep(struct judge *judge, struct run_state *state,
                    const struct record *record);
/* NULL if the run has none. */
const struct record *inference_record(const struct run_state *state,
                                      const char *metric);
bool inference_is_search(const struct run_state *state);

/* Once all is read: find each departure, and keep the gates from drawing on the crash
 * of a run that they would not count. */
void inference_sort_runs(struct judge *judge);
/* Why the gate passes over a run's results, or NULL. */
const char *inference_objection(const struct judge *judge, const struct gate *gate,
                                const struct run_state *state);
/* Why a time that another tool took settles nothing for this gate, or NULL. */
const char *inference_loop_doubt(const struct gate *gate, const struct group *group,
                                 const struct sample *sample);
