/* SPDX-License-Identifier: Apache-2.0 */
/* Seeded chance, in streams that do not disturb one another. */
#pragma once

#include <stdint.h>

struct sim_random {
    uint64_t state;
};

/* A stream for one purpose, so that a new kind of draw changes no other. */
struct sim_random sim_random_for(uint64_t seed, const char *purpose, uint64_t number);
uint64_t sim_random_bits(struct sim_random *random);
/* From 0 to limit - 1. */
int sim_random_below(struct sim_random *random, int limit);
/* Evenly, from `least` to just under `most`. */
double sim_random_between(struct sim_random *random, double least, double most);
/* A factor around 1, bell-shaped, and never more than three deviations away. */
double sim_random_noise(struct sim_random *random, double deviation);
