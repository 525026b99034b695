/* SPDX-License-Identifier: Apache-2.0
 * What the parts of the section `inference` share. Not for use outside this folder. */
#pragma once

#include "contract/inference.h"

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct inference_section {
    struct arena *arena;
    struct inference_method *method;
    const struct doc *node;
    struct error *err;
};

/* inference_service.c: where requests go, as whom, and with what in them. */
int inference_read_service(const struct inference_section *section);
const char *inference_as_json(const struct inference_section *section);

/* inference_words.c: each in words that leave nothing out. NULL where there is none. */
const char *inference_describe_load(struct arena *arena,
                                    const struct inference_method *method);
const char *inference_describe_patience(struct arena *arena,
                                        const struct inference_method *method);
const char *inference_describe_body(struct arena *arena,
                                    const struct inference_method *method);
const char *inference_describe_answer(struct arena *arena,
                                      const struct inference_answer *answer);
