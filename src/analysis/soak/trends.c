/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/soak/trends.h"

trend_list soak_trends(struct arena *arena, const struct soak_course *course)
{
    (void)arena;
    (void)course;
    return (trend_list){0};
}
