/* SPDX-License-Identifier: Apache-2.0
 * The search for the highest rate that meets the gates. Rates are requests/s. */
#pragma once

#include "contract/inference.h"

enum search_outcome { SEARCH_MET, SEARCH_MISSED, SEARCH_UNPROVEN };

struct search_step {
    double rate; /* 0 if the run does not show it */
    enum search_outcome outcome;
    const char *reason; /* NULL if it met the gates */
};

struct search {
    VEC(struct search_step) steps;
    VEC(double) floors; /* of the gates on its result */
};

struct search_result {
    double met;    /* the highest that passed with no lower one failing; or 0 */
    double missed; /* the lowest that failed; or infinity */
};

/* To the digits that a search tells apart. */
double search_round(double rate);
struct search_result search_conclude(const struct search *search);
/* The rate to try next; 0 when the search is over. */
double search_next(const struct inference_method *method, const struct search *search);
/* "40 requests/s meets the gates", and the like. */
const char *search_describe(struct arena *arena, const struct search_step *step);
