/* SPDX-License-Identifier: Apache-2.0
 * The records of one run of the inference probe. */
#pragma once

#include "tools/inference/account.h"
#include "tools/reading.h"

/* `labels`, which may be NULL, with the tail's uncertainty: the judge adds that. */
const struct labels *inference_tail_labels(struct reading *reading,
                                           const struct labels *labels,
                                           const struct account_tail *tail);

/* Of a finished account, into an open run. */
void inference_emit_figures(struct reading *reading, struct run *run,
                            const struct inference_account *account);
void inference_emit_course(struct reading *reading, struct run *run,
                           const struct inference_account *account);
