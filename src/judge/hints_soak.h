/* SPDX-License-Identifier: Apache-2.0
 * Sets what the reader saw move beside a soak's failed rate. It decides no gate. */
#pragma once

#include "judge/judge.h"

void hints_of_soak(struct judge *judge);
/* "GPU 3", "mlx5_0/1" or "eth0"; NULL for a whole node. */
const char *soak_part_name(struct arena *arena, const struct labels *labels);
/* The same after its node; NULL if there is none. */
const char *soak_place_name(struct arena *arena, const struct labels *labels);
