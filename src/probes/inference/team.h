/* SPDX-License-Identifier: Apache-2.0
 * Several clients that share one trace, and the leader that speaks for them.
 *
 * The leader sends `job`. A member makes ready, times the leader's clock with `ping`
 * and `pong`, and says `set`. Then it does as told: `warm` or `start`, which it answers
 * with its lines and `ended`; meanwhile `limit` or `halt`; at last `bye`. */
#pragma once

#include "probes/inference/job.h"

int inference_check_team(const struct probe_request *request, struct error *err);
/* Both return whether they got to their end. */
bool inference_lead(FILE *out, const struct probe_request *request,
                    struct inference_job *job);
bool inference_follow(FILE *out, const struct probe_request *request);
