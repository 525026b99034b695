/* SPDX-License-Identifier: Apache-2.0 */
/* The places and medians of a group of samples that has been screened. */

#include <stdlib.h>

#include "base/stats.h"
#include "judge/tally.h"

size_t group_place_end(const struct group *group, size_t from)
{
    size_t end = from + 1;
    while (end < group->samples.count && group->samples.items[end].view->place ==
                                             group->samples.items[from].view->place)
        end++;
    return end;
}

bool group_median(const struct group *group, size_t from, size_t to, double *median)
{
    double few[16], *values = to - from <= COUNT_OF(few)
                                  ? few
                                  : memory_required(calloc(to - from, sizeof(double)));
    size_t count = 0;
    for (const struct sample *sample = group->samples.items + from;
         sample < group->samples.items + to; sample++)
        if (sample->use == USE_COUNTS && sample->kind == VALUE_NUMBER)
            values[count++] = sample->number;
    if (count)
        *median = stats_median(values, count);
    if (values != few)
        free(values);
    return count > 0;
}

size_t group_fleet_median(const struct group *group, double *median)
{
    double *values = memory_required(calloc(group->samples.count + 1, sizeof(double)));
    size_t count = 0;
    for (size_t from = 0, to; from < group->samples.count; from = to) {
        to = group_place_end(group, from);
        const struct sample *first = &group->samples.items[from];
        if (!first->view->place->foreign || first->run->run->is_reference)
            count += group_median(group, from, to, &values[count]);
    }
    if (count)
        *median = stats_median(values, count);
    free(values);
    return count;
}
