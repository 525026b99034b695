/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/soak/fleet.h"

fleet_parts fleet_parts_of(struct arena *arena, const struct soak_course *course,
                           enum part_kind kind, int series)
{
    fleet_parts parts = {0};
    VEC_EACH(node, &course->nodes) {
        if (kind == PART_NODE)
            VEC_PUSH(arena, &parts,
                     (struct fleet_part){node->name, NULL, -1, &node->series[series]});
        for (size_t i = 0; kind == PART_GPU && i < node->gpus.count; i++) {
            const struct course_gpu *gpu = node->gpus.items[i];
            if (gpu)
                VEC_PUSH(arena, &parts,
                         (struct fleet_part){node->name, NULL, gpu->index,
                                             &gpu->series[series]});
        }
        for (size_t i = 0; kind == PART_PORT && i < node->ports.count; i++) {
            const struct course_port *port = node->ports.items[i];
            if (port)
                VEC_PUSH(arena, &parts,
                         (struct fleet_part){node->name, port->name, -1,
                                             &port->series[series]});
        }
    }
    return parts;
}

struct trend_figure fleet_figure(const char *metric, const struct fleet_part *part)
{
    return part ? (struct trend_figure){metric, part->node, part->port, part->gpu}
                : (struct trend_figure){metric, .gpu = -1};
}

const char *soak_time_text(struct arena *arena, double seconds)
{
    return seconds >= 2 * 3600 ? arena_printf(arena, "%.1f h", seconds / 3600)
           : seconds >= 600    ? arena_printf(arena, "%.0f min", seconds / 60)
           : seconds >= 10     ? arena_printf(arena, "%.0f s", seconds)
                               : arena_printf(arena, "%.2g s", seconds);
}
