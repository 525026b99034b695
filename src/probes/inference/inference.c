/* SPDX-License-Identifier: Apache-2.0
 * The inference probe: which part to play. */
#include "base/text.h"
#include "probes/inference/alone.h"
#include "probes/inference/engine.h"
#include "probes/inference/flags.h"
#include "probes/inference/team.h"

static int check_options(const struct probe_request *request, struct error *err)
{
    static const char *const of_section[] = {INFERENCE_FLAGS, NULL};
    VEC_EACH(option, &request->options)
        if (text_index(option->key, of_section) >= 0 &&
            pairs_get(&request->options, "job"))
            return error_set(err, "--%s cannot go with --job, which has the section",
                             option->key);
    return 0;
}

/* A job's lack of a key belongs in its output, which is evidence. */
static int check_job(const struct probe_request *request, struct inference_job *job,
                     struct error *err)
{
    if (job->clients.count > 1 && !request->serve)
        return error_set(err, "a job of %zu clients needs --serve", job->clients.count);
    if (job->goes_round && !pairs_get(&request->options, "raw"))
        return error_set(err,
                         "a drill's traffic has no end of its own, and needs --raw");
    return pairs_get(&request->options, "job")
               ? 0
               : engine_check(&job->arena, &job->method, err);
}

static int check(const struct probe_request *request, struct error *err)
{
    struct inference_job job;
    if (check_options(request, err) < 0 || inference_check_team(request, err) < 0)
        return -1;
    if (request->connect)
        return 0;
    int result =
        inference_job_read(request, &job, err) < 0 ? -1 : check_job(request, &job, err);
    inference_job_release(&job);
    return result;
}

static bool capture(FILE *out, const struct probe_request *request)
{
    struct inference_job job;
    struct error err;
    if (request->connect)
        return inference_follow(out, request);
    bool is_well = inference_job_read(request, &job, &err) == 0;
    if (is_well)
        is_well = request->serve ? inference_lead(out, request, &job)
                                 : inference_run_alone(out, &job);
    else
        fprintf(stderr, "shakedown: %s\n", err.text);
    inference_job_release(&job);
    return is_well;
}

const struct probe probe_inference = {
    .name = "inference",
    .summary = "Requests to an OpenAI-compatible service, each accounted for",
    .tool = "inference",
    .client_tool = "inference-member",
    .keeps_own_time = true,
    .holds = true,
    .options = (const char *const[]){INFERENCE_FLAGS, "job", "serve", "bind", "connect",
                                     "position", "wait", NULL},
    .check = check,
    .capture = capture,
};
