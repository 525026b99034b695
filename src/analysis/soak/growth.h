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
/* The errors that the unluckiest of so many healthy GPUs may correct by chance. */
double growth_stray_errors(const struct soak_course *course, size_t gpus);
/* The periods, after the first, that had new errors; 0 unless they exceed `strays`. */
struct growth growth_of_errors(const struct soak_course *course,
                               const struct soak_series *counts, double strays);
/* In percent. */
struct growth growth_of_saves(const struct soak_course *course);
