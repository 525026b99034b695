/* SPDX-License-Identifier: Apache-2.0
 * The flags that stand for a section. */
#pragma once

#include "base/json.h"
#include "probes/probe.h"

#define INFERENCE_FLAGS                                                                \
    "url", "model", "api", "key-variable", "ca-file", "body", "requests", "rate",      \
        "arrivals", "seed", "input", "output", "trace", "speed", "tenant", "answer",   \
        "answer-share", "timeout", "retries", "backoff", "warmup", "lag", "metrics"

/* What a --job file would hold for them. */
json_t *inference_job_of_flags(const struct probe_request *request, struct error *err);
