/* SPDX-License-Identifier: Apache-2.0 */
#include "base/map.h"

#include <string.h>

static uint64_t mix(uint64_t x)
{
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93ULL;
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93ULL;
    return x ^ (x >> 32);
}

uint64_t hash_bytes(uint64_t seed, const void *data, size_t length)
{
    const unsigned char *at = data;
    uint64_t hash = mix(seed + length + 1);
    for (; length >= 8; at += 8, length -= 8) {
        uint64_t word;
        memcpy(&word, at, 8);
        hash = mix(hash ^ word);
    }
    uint64_t tail = 0;
    while (length--)
        tail = tail << 8 | *at++;
    return mix(hash ^ tail);
}

uint64_t hash_text(uint64_t seed, const char *text)
{
    return text ? hash_bytes(seed, text, strlen(text)) : mix(seed);
}

/* The entry that holds the key, or the empty one where it belongs. */
static struct map_entry *probe(const struct map *map, const void *key, size_t length,
                               uint32_t hash)
{
    for (size_t at = hash;; at++) {
        struct map_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->key || (entry->hash == hash && entry->length == length &&
                            memcmp(entry->key, key, length) == 0))
            return entry;
    }
}

static void grow(struct arena *arena, struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->entries = ARENA_ARRAY(arena, struct map_entry, map->capacity);
    for (size_t i = 0; i < old.capacity; i++) {
        const struct map_entry *entry = &old.entries[i];
        if (entry->key)
            *probe(map, entry->key, entry->length, entry->hash) = *entry;
    }
}

struct map_entry *map_entry(struct arena *arena, struct map *map, const void *key,
                            size_t length)
{
    if (map->count * 4 >= map->capacity * 3)
        grow(arena, map);
    uint32_t hash = (uint32_t)hash_bytes(0, key, length);
    struct map_entry *entry = probe(map, key, length, hash);
    if (!entry->key) {
        *entry = (struct map_entry){arena_strndup(arena, key, length), NULL, hash,
                                    (uint32_t)length};
        map->count++;
    }
    return entry;
}

void *map_find(const struct map *map, const void *key, size_t length)
{
    if (map->count == 0)
        return NULL;
    return probe(map, key, length, (uint32_t)hash_bytes(0, key, length))->value;
}

void map_put(struct arena *arena, struct map *map, const char *key, const void *value)
{
    map_entry(arena, map, key, strlen(key))->value = (void *)value;
}

void *map_get(const struct map *map, const char *key)
{
    return map_find(map, key, strlen(key));
}

bool map_mark(struct arena *arena, struct map *map, const void *key, size_t length)
{
    struct map_entry *entry = map_entry(arena, map, key, length);
    bool is_new = !entry->value;
    entry->value = (void *)entry->key;
    return is_new;
}
