/* SPDX-License-Identifier: Apache-2.0 */
/* Whether a package's raw output gives the verdict that its seal states. */
#pragma once

#include "seal/compare.h"
#include "seal/seal.h"

enum agreement {
    AGREEMENT_NOT_MADE, /* see `cause` */
    AGREEMENT_AGREES,
    AGREEMENT_CONTRADICTED, /* this very release would not have sealed it so */
    /* The seal names another release. That one may read logs differently, or a forger
     * may have written its name: nothing in a package can show which. */
    AGREEMENT_UNCONFIRMED,
};
extern const char *const agreement_names[];

enum page_state {
    PAGE_NOT_CHECKED,
    PAGE_IDENTICAL,
    PAGE_SAME_VERDICT, /* of another release: only its title and heading could be
                          checked */
    PAGE_DIFFERS,
};
extern const char *const page_state_names[];

struct used_waiver {
    const char *gate, *owner;
    int64_t expires;
};

struct recomputation {
    enum agreement agreement;
    const char *cause;
    /* What the seal says. */
    const char *verdict, *date, *time, *version, *revision;
    bool is_our_release;
    /* What the evidence says. */
    enum decision decision, decision_today;
    const char *name, *scope, *damage;
    VEC(struct amendment) amendments;
    bool simulated;
    disagreement_list disagreements;
    enum page_state page;
    string_list false_files; /* a sentence for each page or summary that misleads */
    string_list doubts;      /* summaries that cannot be held to this release */
    VEC(struct used_waiver) waivers,
        lapsed; /* all in the verdict; those that expired */
};

/* The result lives in the package, which must be safe to read. */
void recompute(struct package *package, int64_t today, struct recomputation *result);
