/* SPDX-License-Identifier: Apache-2.0
 * What the inference probe is asked to do, by flags or by a file. */
#pragma once

#include "analysis/inference/traffic.h"
#include "probes/probe.h"

enum { INFERENCE_VERSION = 1 };

struct inference_job {
    struct arena arena;
    json_t *described; /* as a --job file has it */
    const char *kind;  /* replay, search or drill */
    bool goes_round;
    double speed;
    struct inference_method method;
    const char *trace_text; /* for members; NULL for a mix, or without --serve */
    offer_list offers;
    string_list clients; /* at least this machine */
};

/* Release the job even if these fail. */
int inference_job_read(const struct probe_request *request, struct inference_job *job,
                       struct error *err);
/* From what a --job file holds. `trace_text` stands in for the file that it names. */
int inference_job_take(const json_t *described, const char *trace_text,
                       struct inference_job *job, struct error *err);
void inference_job_release(struct inference_job *job);

json_t *inference_first_line(struct inference_job *job);
/* New for each run. */
const char *inference_nonce(struct arena *arena);
