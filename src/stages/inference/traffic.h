/* SPDX-License-Identifier: Apache-2.0
 * What the stage `inference` must know of its traffic. A trace has to be read for it,
 * which a driver cannot do. */
#pragma once

#include "contract/inference.h"

struct stage_traffic {
    size_t requests;
    double span_s;          /* when the last is due */
    const char *trace_path; /* from the root; NULL for a mix */
    /* For `clients`: the trace as plain text, and the SHA-256 of that. */
    const char *trace_text, *text_sha256;
};

/* Fails if the trace is not the agreed one, or the traffic cannot be made. */
int stage_traffic_load(struct arena *arena, const struct inference_method *method,
                       struct stage_traffic *traffic, struct error *err);
