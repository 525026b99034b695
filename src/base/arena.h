/* SPDX-License-Identifier: Apache-2.0 */
/* Memory that is released all at once, and growable arrays that live in it. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Ready to use when zeroed. Allocation never returns NULL: without memory the
 * process ends with status 2, since no verdict could be trusted. */
struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left;
};

void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
void *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_strdup(struct arena *arena, const char *text);
char *arena_strndup(struct arena *arena, const char *text, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
char *arena_vprintf(struct arena *arena, const char *format, va_list args)
    PRINTF_LIKE(2, 0);
void arena_release(struct arena *arena);

/* Zeroed objects. */
#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))
#define ARENA_ARRAY(arena, type, n) ((type *)arena_alloc(arena, sizeof(type) * (n)))

/* Return `memory`, or end the process if it is NULL. */
void *memory_required(void *memory) __attribute__((returns_nonnull));

/* An array that grows. A push may move it, so keep no pointer across one. */
#define VEC(type)                                                                      \
    struct {                                                                           \
        __typeof__(type) *items;                                                       \
        size_t count, capacity;                                                        \
    }

void *vec_grow(struct arena *arena, void *items, size_t count, size_t *capacity,
               size_t item_size) __attribute__((returns_nonnull));

#define VEC_PUSH(arena, vec, ...)                                                      \
    do {                                                                               \
        __typeof__(*(vec)->items) pushed = (__VA_ARGS__);                              \
        (vec)->items = vec_grow(arena, (vec)->items, (vec)->count, &(vec)->capacity,   \
                                sizeof pushed);                                        \
        (vec)->items[(vec)->count++] = pushed;                                         \
    } while (0)

/* `item` points at each element in turn. */
#define VEC_EACH(item, vec)                                                            \
    for (__typeof__(*(vec)->items) *item = (vec)->items;                               \
         item && item < (vec)->items + (vec)->count; item++)

#define VEC_LAST(vec) (&(vec)->items[(vec)->count - 1])

typedef VEC(const char *) string_list;
