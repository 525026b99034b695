/* SPDX-License-Identifier: Apache-2.0
 * What creeps up over a soak: memory, correctable errors, the time of a save. */
#pragma once

#include "analysis/soak/course.h"

enum { FEWEST_SAVES = 3 };

/* `value` is NAN if there are too few bins. The times are 0 if nothing grew. */
struct growth {
    double value, from_s, until_s;
};

/* In percent, of the life in which it grew most. */
struct growth growth_of_memory(const struct soak_course *course,
                               const struct soak_series *mebibytes);
/* The periods, after the first, that had new errors. */
struct growth growth_of_errors(const struct soak_course *course,
                               const struct soak_series *counts);
/* In percent. */
struct growth growth_of_saves(const struct soak_course *course);
