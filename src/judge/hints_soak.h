/* SPDX-License-Identifier: Apache-2.0
 * Sets what the reader saw move beside a soak's failed rate. It decides no gate. */
#pragma once

#include "judge/judge.h"

void hints_of_soak(struct judge *judge);
/* A node, and then "GPU 3", "mlx5_0/1" or "eth0"; NULL if there is no node. */
const char *soak_place_name(struct arena *arena, const struct labels *labels);
