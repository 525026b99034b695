/* SPDX-License-Identifier: Apache-2.0
 * A run whose only client is this process. */
#pragma once

#include "probes/inference/job.h"

/* Returns whether it got to its end. It leaves the signals that stop it blocked. */
bool inference_run_alone(FILE *out, struct inference_job *job);
