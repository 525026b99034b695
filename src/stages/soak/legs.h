/* SPDX-License-Identifier: Apache-2.0
 * The task of one leg: a sampler on each node, and the load. */
#pragma once

#include "contract/soak.h"
#include "stages/soak/parts.h"

struct soak_leg {
    const char *soak;
    size_t number; /* from 1, over all loads */
    enum soak_load load;
    double seconds;
};

/* What the cases of that soak's legs begin with. */
const char *leg_prefix(struct arena *arena, const char *soak);
struct task leg_task(struct arena *arena, const struct stage_input *input,
                     const struct soak_parts *parts, const struct soak_leg *leg);
