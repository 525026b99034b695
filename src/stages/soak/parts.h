/* SPDX-License-Identifier: Apache-2.0
 * The GPUs and ports that a soak must see, from its inventory and the contract. */
#pragma once

#include "stages/stages.h"

struct soak_parts {
    struct arena *arena;
    struct map by_node;
    const char *
        other_vendor; /* of accelerators that are neither NVIDIA's nor AMD's, or NULL */
};

/* Takes a record of an inventory; others are passed over. */
void parts_see(struct soak_parts *parts, const struct run *run,
               const struct record *record);
/* Adds `gpus` and `ports` to a preface. */
void parts_describe(struct arena *arena, const struct soak_parts *parts,
                    const struct stage_input *input, json_t *preface);
