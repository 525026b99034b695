/* SPDX-License-Identifier: Apache-2.0 */
/* Interned strings and label sets: equal ones are the same pointer. */
#pragma once

#include <stdint.h>

#include "base/json.h"
#include "base/map.h"

struct label {
    const char *key, *value;
};

/* Immutable, and sorted by key. */
struct labels {
    uint32_t id; /* counts up in order of first use */
    uint32_t count;
    const struct label *items;
};

/* Owns everything that is read in one go. Ready to use when zeroed. */
struct pool {
    struct arena arena;
    struct map strings, sets;
};

const char *pool_intern(struct pool *pool, const char *text);
void pool_release(struct pool *pool);

/* From interned keys and values with distinct keys. Sorts `items` in place. */
const struct labels *labels_make(struct pool *pool, struct label *items, size_t count);
const struct labels *labels_none(struct pool *pool);
/* Set a label, or remove it if `value` is NULL. */
const struct labels *labels_with(struct pool *pool, const struct labels *labels,
                                 const char *key, const char *value);
/* All labels of both; `over` wins where they share a key. */
const struct labels *labels_merge(struct pool *pool, const struct labels *under,
                                  const struct labels *over);
/* From "key=value" entries. */
const struct labels *labels_from_list(struct pool *pool, const string_list *pairs);

const char *labels_get(const struct labels *labels, const char *key);
/* The label as a whole number, or `fallback`. */
int64_t labels_integer(const struct labels *labels, const char *key, int64_t fallback);
/* Whether `all` has each label of `some`, with its value. */
bool labels_among(const struct labels *some, const struct labels *all);
/* Every host that the labels name: node, peer and hosts. */
string_list labels_hosts(struct arena *arena, const struct labels *labels);

/* For people: "node=gpu001 rail=3 size=4 GiB". */
char *labels_describe(struct arena *arena, const struct labels *labels);
/* Numbers, flags and host lists take their JSON types. */
json_t *labels_json(const struct labels *labels);
