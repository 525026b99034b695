/* SPDX-License-Identifier: Apache-2.0 */
/* Reads the pieces of a folder's streams, each into the tool that it names. */
#pragma once

#include "evidence/campaign.h"

/* What the tools have gathered. Ready to use when zeroed. When it is used again, with
 * the same pool, it parses only the pieces that are new. */
struct gathered {
    struct arena arena;
    VEC(struct gathering) gatherings;
    VEC(uint64_t) taken; /* the pieces, by their place and hash */
};

struct gather_request {
    struct campaign *campaign;
    struct pool *pool;
    const struct map *runs; /* the paths of those that count; NULL for all */
    int64_t until;          /* the last entry that counts; 0 for all */
    bool is_trusting;       /* a piece that has been taken is not checked again */
    string_list problems;   /* one for each file, in the campaign's arena */
};

/* Take the pieces that fit their hashes. Returns whether any piece counts. */
bool gathered_update(struct gathered *gathered, struct gather_request *request);
/* The same, and then emit the runs. `gathered` may be NULL, to keep nothing. Fails
 * with the first of the problems. */
int gathered_read(struct gathered *gathered, struct gather_request *request,
                  const struct sink *sink, struct error *err);
/* The state of a tool's gatherer, or NULL if it has had no piece. */
void *gathered_state(const struct gathered *gathered, const char *tool);
void gathered_release(struct gathered *gathered);
