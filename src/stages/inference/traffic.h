/* SPDX-License-Identifier: Apache-2.0
 * What the stage `inference` must know of its traffic. A trace has to be read for it,
 * which a driver cannot do. */
#pragma once

#include "contract/contract.h"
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
/* The stages that send it. */
stage_set stages_with_traffic(const struct contract *contract);
/* What the probe's --job file holds, for one client on the controller's machine. */
json_t *stage_traffic_job(const struct inference_method *method,
                          const struct stage_traffic *traffic, const char *kind,
                          double speed);
