/* SPDX-License-Identifier: Apache-2.0 */
#include "base/arena.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena_defer.h"

/* Under AddressSanitizer each allocation is its own block, so overruns show. */
#ifdef SHAKEDOWN_SANITIZE
enum { BLOCK_SIZE = 0 };
#else
enum { BLOCK_SIZE = 64 * 1024 };
#endif
enum { ALIGNMENT = 8 };

struct arena_block {
    struct arena_block *next;
    void (*release)(void *object); /* if set, the block holds a pointer for it */
};

void *memory_required(void *memory)
{
    if (!memory) {
        fputs("shakedown: out of memory\n", stderr);
        _Exit(2);
    }
    return memory;
}

static void *add_block(struct arena *arena, size_t size)
{
    struct arena_block *block = memory_required(calloc(1, sizeof *block + size));
    block->next = arena->blocks;
    arena->blocks = block;
    return block + 1;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    if (size == 0 || size > BLOCK_SIZE / 8)
        return add_block(arena, size);
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > arena->left) {
        arena->next = add_block(arena, BLOCK_SIZE);
        arena->left = BLOCK_SIZE;
    }
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_alloc(arena, length + 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return arena_strndup(arena, text, strlen(text));
}

char *arena_vprintf(struct arena *arena, const char *format, va_list args)
{
    char *text = NULL;
    int length = vasprintf(&text, format, args);
    char *copy = arena_strdup(arena, memory_required(length < 0 ? NULL : text));
    free(text);
    return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = arena_vprintf(arena, format, args);
    va_end(args);
    return text;
}

void arena_defer(struct arena *arena, void (*release)(void *object), void *object)
{
    *(void **)add_block(arena, sizeof object) = object;
    arena->blocks->release = release;
}

void arena_release(struct arena *arena)
{
    for (struct arena_block *block = arena->blocks; block;) {
        struct arena_block *next = block->next;
        if (block->release)
            block->release(*(void **)(block + 1));
        free(block);
        block = next;
    }
    *arena = (struct arena){0};
}

void *vec_grow(struct arena *arena, void *items, size_t count, size_t *capacity,
               size_t item_size)
{
    if (items && count < *capacity)
        return items;
    *capacity = count ? count * 2 : 4;
    void *grown = arena_alloc(arena, *capacity * item_size);
    return items ? memcpy(grown, items, count * item_size) : grown;
}
