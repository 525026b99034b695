/* SPDX-License-Identifier: Apache-2.0 */
/* What changed from one fingerprint to another. */
#pragma once

#include "fingerprint/fingerprint.h"

enum shift_kind {
    SHIFT_NEW, /* a part; or a node, if it has no traits */
    SHIFT_GONE,
    SHIFT_REPLACED,
    SHIFT_MOVED,
    SHIFT_RECABLED,
    SHIFT_VERSION,
    SHIFT_SETTING,
    SHIFT_COUNTER,
    SHIFT_FIGURE,
    SHIFT_FLEET,      /* one figure, on the whole fleet */
    SHIFT_UNMEASURED, /* the first has it, and the second does not */
};
extern const char *const shift_kind_names[];

struct shift {
    enum shift_kind kind;
    const char *node;                   /* NULL for the fabric, or the fleet */
    const struct trait *before, *after; /* either may be NULL */
    /* Whether it speaks against the second. All do, but for what got better or was not
     * measured. */
    bool is_worse;
    double excess; /* a counter's or figure's change, over what noise explains */
    const char
        *cause; /* a part's old place, a doubt, a condition, or how a node is gone */
    stage_set stale; /* the stages whose earlier results no longer hold */
};

/* It points into both fingerprints. Ready to use when zeroed. */
struct comparison {
    struct arena arena;
    VEC(struct shift) shifts;
    size_t traits, figures; /* that both have; the figures among them */
    bool classes_differ;    /* so no figure was compared */
    stage_set stale;        /* of all shifts */
};

/* Nodes are matched by their exact names. Each may hold just one. */
void fingerprints_compare(const struct fingerprint *before,
                          const struct fingerprint *after, struct comparison *result);
void comparison_release(struct comparison *comparison);

/* Without its node: "gpu=3: gpu.vbios was 96.00.74 and is 96.00.99". */
const char *shift_describe(struct arena *arena, const struct shift *shift);
json_t *shift_json(const struct shift *shift);
