/* SPDX-License-Identifier: Apache-2.0 */
/* Two campaigns side by side: their fingerprints, contracts, gates and findings. */
#pragma once

#include "fingerprint/compare.h"

enum { DIFF_VERSION = 1 };

enum turn { TURN_NEW, TURN_CLEARED, TURN_UNTESTED, TURN_REMAINS };
extern const char *const turn_names[];

struct gate_turn {
    enum turn turn;
    const struct print_gate *before, *after; /* either may be NULL */
    bool is_worse, is_reworded;              /* the second: its terms changed */
    string_list nodes;
};

struct finding_turn {
    enum turn turn;
    const struct print_finding *finding;
};

struct diff {
    const struct fingerprint *before, *after;
    struct comparison comparison; /* whose arena holds the rest */
    string_list warnings, contract_changes;
    VEC(struct gate_turn) gates;
    VEC(struct finding_turn) findings;
    stage_set stale; /* of the stages that the first has results for */
    bool is_clean;   /* nothing is worse or changed, and nothing forbids saying so */
};

void diff_make(struct diff *diff, const struct fingerprint *before,
               const struct fingerprint *after);
void diff_release(struct diff *diff);

void diff_print(FILE *out, const struct diff *diff, bool shows_all);
json_t *diff_json(const struct diff *diff);
