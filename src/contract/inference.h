/* SPDX-License-Identifier: Apache-2.0
 * The section `inference`: the service, and the traffic that was agreed. */
#pragma once

#include "base/json.h"
#include "contract/doc.h"

#define INFERENCE_PROFILE "inference"
#define INFERENCE_KEY_VARIABLE "OPENAI_API_KEY"
#define INFERENCE_LONGEST_S (7 * 86400.0)

enum { INFERENCE_MOST_REQUESTS = 10000000, INFERENCE_MOST_TOKENS = 10000000 };

/* Lengths are tokens. */
struct inference_mix {
    int input[2], output[2]; /* each from, to; drawn evenly */
    double weight;
};

struct inference_answer {
    const char *prompt;
    const char *contains, *equals; /* one of them */
    int output;
};

struct inference_tenant {
    const char *name, *key_variable; /* the section's, unless it has its own */
};

/* One request of a trace. */
struct inference_arrival {
    double due_s;
    int input, output;
    const char *prompt, *tenant; /* may be NULL */
};

/* Times are seconds. */
struct inference_method {
    const char *url, *model, *ca_file; /* `url` ends in /v1 */
    const char *key_variable;
    bool is_chat;
    json_t *body; /* more fields for each request, or NULL; the arena's */

    struct {
        const char *file, *sha256; /* NULL for a mix */
        double speed;
        const char *path; /* `file`, from the working folder */
    } trace;
    VEC(struct inference_mix) mix;
    int requests; /* 0 for a trace, like `rate` */
    double rate;
    bool is_poisson;
    int seed;

    VEC(struct inference_tenant) tenants;
    VEC(struct inference_answer) answers;
    double answer_share; /* of 1 */

    double timeout_s, backoff_s, lag_s;
    int retries, warmup;

    string_list metrics; /* each replica's Prometheus URL */
    const char *log;     /* a command that prints the server's request log */

    string_list clients; /* none for the controller's machine */
    const char *rollback, *build;
    struct {
        double from, to; /* requests/s; 0 for no search */
        int steps;
    } search;
    const char *text; /* the section as JSON, which the probe reads with this code */
};

/* Fills in the defaults. It opens no trace. */
int inference_read(struct arena *arena, struct inference_method *method,
                   const struct doc *node, struct error *err);
/* A digest of all that decides the traffic, but not of where it goes or who sends it.
 */
const char *inference_traffic(struct arena *arena,
                              const struct inference_method *method);
