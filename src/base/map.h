/* SPDX-License-Identifier: Apache-2.0 */
/* A hash table from bytes to a pointer, living in an arena. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

struct map_entry {
    const char *key; /* the table's copy, followed by a NUL */
    void *value;     /* NULL in a new entry */
    uint32_t hash, length;
};

/* Ready to use when zeroed. */
struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

/* Find or add the entry of a key. The pointer holds until the next addition. */
struct map_entry *map_entry(struct arena *arena, struct map *map, const void *key,
                            size_t length);
void *map_find(const struct map *map, const void *key, size_t length);

/* The same, keyed by a string. */
void map_put(struct arena *arena, struct map *map, const char *key, const void *value);
void *map_get(const struct map *map, const char *key);

/* Use the table as a set. Returns whether the key is new. */
bool map_mark(struct arena *arena, struct map *map, const void *key, size_t length);

/* Fast and well mixed, but not cryptographic. */
uint64_t hash_bytes(uint64_t seed, const void *data, size_t length);
uint64_t hash_text(uint64_t seed, const char *text);
