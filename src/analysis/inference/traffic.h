/* SPDX-License-Identifier: Apache-2.0
 * The requests that are offered, as a function of the section and its trace. */
#pragma once

#include "contract/inference.h"

/* Of a trace as a JSON string: within what a mail between clients takes. */
enum { TRAFFIC_MOST_SHARED_BYTES = 60 << 20 };

typedef VEC(struct inference_arrival) arrival_list;

struct offer {
    int64_t due_us;
    int input, output;
    size_t tenant;                         /* in the method's */
    const char *prompt;                    /* the trace's own, or NULL */
    const struct inference_answer *answer; /* asked in place of the rest, or NULL */
};
typedef VEC(struct offer) offer_list;

/* In the order in which they are due, the first at 0. */
int trace_file_read(struct arena *arena, const char *name, const char *text,
                    arrival_list *arrivals, struct error *err);
/* The same from a file, which must fit *sha256. If that is NULL, it is set. */
int trace_file_load(struct arena *arena, const char *path, const char **sha256,
                    arrival_list *arrivals, struct error *err);
/* `arrivals` is NULL for a mix. At a `speed` of 2, the same requests take half as long;
 * the trace's own speed is applied here too. */
int traffic_offers(struct arena *arena, const struct inference_method *method,
                   const arrival_list *arrivals, double speed, offer_list *offers,
                   struct error *err);

/* `nonce` is new for each run, so that no cache holds an earlier run's prompts. */
const char *traffic_marker(struct arena *arena, const char *nonce, size_t tenant);
/* It begins with what no other prompt does, and has its tenant's marker. */
const char *traffic_prompt(struct arena *arena, const struct offer *offer,
                           const char *nonce, uint64_t index);
/* In any case, and whatever the white space; `equals` also forgives a final stop. */
bool traffic_answer_fits(const char *contains, const char *equals, const char *reply);
/* How many words a text has: the least that it can have of tokens. */
int traffic_words(const char *text);
/* Whether a reply with output ran out of tokens before any answer began. */
bool traffic_still_reasons(const char *finish, const char *reply);
