/* SPDX-License-Identifier: Apache-2.0
 * The tenants' keys, which must not get out, and markers, which must not come back. */
#pragma once

#include "contract/inference.h"

struct tenant {
    const char *name, *marker;
    const char *key, *authorization; /* the second is a header; NULL without a key */
};

struct tenants {
    VEC(struct tenant) all;
    uint8_t endings[1 << 13]; /* a bit for the last two bytes of each marker */
};

int tenants_read(struct arena *arena, const struct inference_method *method,
                 const char *nonce, struct tenants *tenants, struct error *err);
/* A copy of a server's words without any key, or any telling part of one. */
char *tenants_mask(struct arena *arena, const struct tenants *tenants,
                   const char *text);

/* The end of a text that comes in pieces. Ready to use when zeroed. */
struct marker_watch {
    char recent[64];
    size_t seen;
};

/* The first tenant but `own` whose marker ends in this piece, in any case; or NULL.
 * `around` then gets the text near it. */
const struct tenant *marker_find(const struct tenants *tenants, size_t own,
                                 struct marker_watch *watch, const char *data,
                                 size_t length, struct buffer *around);
