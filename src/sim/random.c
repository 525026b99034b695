/* SPDX-License-Identifier: Apache-2.0 */
#include "sim/random.h"

/* SplitMix64. */
uint64_t sim_random_bits(struct sim_random *random)
{
    uint64_t bits = random->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

struct sim_random sim_random_for(uint64_t seed, const char *purpose, uint64_t number)
{
    struct sim_random random = {seed};
    for (; *purpose; purpose++)
        random.state = sim_random_bits(&random) ^ (unsigned char)*purpose;
    random.state = sim_random_bits(&random) ^ number;
    random.state = sim_random_bits(&random);
    return random;
}

int sim_random_below(struct sim_random *random, int limit)
{
    return (int)(sim_random_bits(random) % (uint64_t)limit);
}

double sim_random_between(struct sim_random *random, double least, double most)
{
    return least + (most - least) * (double)(sim_random_bits(random) >> 11) * 0x1p-53;
}

/* Three even draws from -1 to 1 add up to a deviation of 1. */
double sim_random_noise(struct sim_random *random, double deviation)
{
    double sum = 0;
    for (int i = 0; i < 3; i++)
        sum += (double)(sim_random_bits(random) >> 11) * 0x1p-52 - 1;
    return 1 + sum * deviation;
}
