/* SPDX-License-Identifier: Apache-2.0
 * One series of every GPU, port or node. */
#pragma once

#include "analysis/soak/trends.h"

enum part_kind { PART_GPU, PART_PORT, PART_NODE };

struct fleet_part {
    const char *node, *port;
    int gpu;
    const struct soak_series *series;
};
typedef VEC(struct fleet_part) fleet_parts;

/* `series` is of the kind's own enumeration. */
fleet_parts fleet_parts_of(struct arena *arena, const struct soak_course *course,
                           enum part_kind kind, int series);
/* A figure without a value; of the whole load if `part` is NULL. */
struct trend_figure fleet_figure(const char *metric, const struct fleet_part *part);
/* "12.5 h", "40 min" or "8 s". */
const char *soak_time_text(struct arena *arena, double seconds);
