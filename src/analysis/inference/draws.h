/* SPDX-License-Identifier: Apache-2.0
 * Seeded numbers, from integer arithmetic alone, so that every machine draws the same.
 */
#pragma once

#include <stdint.h>

/* SplitMix64. */
static inline uint64_t draw_bits(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static inline uint64_t draw_below(uint64_t *state, uint64_t bound)
{
    return draw_bits(state) % bound;
}

/* A state that depends on all of `state`, `number` and `text`, which may be NULL. */
static inline uint64_t draw_seed(uint64_t state, uint64_t number, const char *text)
{
    state = draw_bits(&state) ^ number;
    for (; text && *text; text++)
        state = draw_bits(&state) ^ (unsigned char)*text;
    return draw_bits(&state);
}
