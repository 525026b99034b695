/* SPDX-License-Identifier: Apache-2.0
 * The sections of a contract that describe a stage, and bring its gates with them. */
#pragma once

#include "contract/contract.h"

/* Its key is the name of its stage, which cannot be run without it. */
struct method_section {
    enum stage stage;
    const char *profile; /* whose gates it brings; may be NULL */
    int (*read)(struct contract *contract, const struct doc *node, struct error *err);
    /* All that it says, in words: amendments are found by comparing these. */
    const char *(*describe)(struct arena *arena, const struct contract *contract);
    /* Optional: whether it has the trait in a gate's `for: KEY.TRAIT`, or -1 for no
     * such trait. It is also asked where the contract lacks the section. */
    int (*has_trait)(const struct contract *contract, const char *trait);
    /* Optional: narrow a gate, from the contract or another profile, on its stage's
     * metrics. */
    void (*add_defaults)(struct contract *contract, struct gate *gate);
    /* Optional: add the gates whose limits it states. The contract may replace them. */
    void (*derive_gates)(struct contract *contract);
    bool narrows_own_gates; /* add_defaults also takes those of its own profile */
    /* Optional: add terms with keys of their own, where one line would be too long. */
    void (*add_terms)(struct arena *arena, const struct contract *contract,
                      pair_list *terms);
    bool needs_no_nodes; /* it may stand in a contract without cluster.nodes */
    /* Optional: add the gates that follow from the contract's own. It replaces none. */
    void (*follow_gates)(struct contract *contract);
};

extern const struct method_section *const method_table[]; /* NULL-terminated */

bool methods_describe(const struct contract *contract, enum stage stage);
/* Whether each stage that the gate may belong to has a section. */
bool methods_describe_gate(const struct contract *contract, const struct gate *gate);
/* The catalogue's entry, or NULL for a name that is the site's own in this contract. */
const struct metric_info *methods_find_metric(const struct contract *contract,
                                              const char *name);
int methods_read(struct contract *contract, const struct doc *root, struct error *err);
/* For "KEY.TRAIT": 1 or 0, or -1 if no section knows it. */
int methods_have_trait(const struct contract *contract, const char *name);
void methods_add_defaults(struct contract *contract, struct gate *gate);
/* The stages whose section both contracts have, and that now says something else. */
stage_set methods_amended(struct arena *arena, const struct contract *before,
                          const struct contract *after);
