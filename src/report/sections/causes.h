/* SPDX-License-Identifier: Apache-2.0 */
/* The failures and gaps of a verdict, gathered by what causes them. */
#pragma once

#pragma once

#include "report/sections/draft.h"

struct cause {
    enum decision effect; /* the worst that it has on the verdict */
    enum mark mark;
    bool is_grave; /* of correctness, safety, isolation or the evidence itself */
    size_t order;

    const char *title, *place, *owner;
    const char *reason; /* the title, to end a sentence with; NULL if it can do that */
    string_list nodes; /* those at fault, or untested; none if no node is singled out */
    string_list wrong, next; /* sentences */
    unsigned origins;
    VEC(const struct gate_result *) gates;
    const char *file, *value; /* what the cited line should show; may be NULL */
    unsigned line;
    const struct note *note; /* to cite, if there is no file */
};
typedef VEC(struct cause *) cause_list;

/* The most serious first; none for an accept. */
cause_list causes_find(struct draft *d);

/* Between the files that find them. */
void cause_add_gate(struct draft *d, struct cause *cause,
                    const struct gate_result *result);
void causes_of_failures(struct draft *d, cause_list *causes);
