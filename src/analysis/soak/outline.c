/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/soak/outline.h"

#include <math.h>

#include "analysis/soak/change.h"
#include "base/buffer.h"
#include "base/map.h"
#include "base/text.h"

enum { MOST_APART = 4, MOST_EVENTS_OF_A_KIND = 40 };

const struct strip outline_strips[] = {
    {"clock", "GPU clock", "MHz", PART_GPU, GPU_CLOCK, false, "soak.clock_decline"},
    {"temperature", "GPU temperature", "C", PART_GPU, GPU_TEMPERATURE},
    {"power", "GPU power", "W", PART_GPU, GPU_POWER},
    {"throttled", "Throttling", "%", PART_GPU, GPU_THROTTLED},
    {"ecc", "Correctable ECC", "a minute", PART_GPU, GPU_CORRECTED, true,
     "soak.ecc_creep"},
    {"gpu_errors", "GPU link errors", "a minute", PART_GPU, GPU_LINK_ERRORS, true},
    {"link_rate", "Link rate", "Mb/s", PART_PORT, PORT_RATE},
    {"errors", "Port errors", "a minute", PART_PORT, PORT_ERRORS, true},
    {"waits", "Port waits", "a minute", PART_PORT, PORT_WAITS, true},
    {"resent", "Resends", "a minute", PART_PORT, PORT_RESENT, true},
    {"last", "Waited for", "%", PART_NODE, NODE_LAST, false, "soak.straggle"},
    {"gpu_memory", "GPU memory", "MiB", PART_GPU, GPU_MEMORY, false,
     "soak.memory_growth"},
    {"memory", "Host memory", "MiB", PART_NODE, NODE_MEMORY, false,
     "soak.memory_growth"},
    {NULL},
};

struct outline {
    struct arena *arena, scratch;
    const struct soak_course *course;
    trend_list *figures;
};

static void add_series(struct outline *o, const char *key,
                       const struct fleet_part *part, const struct soak_series *series,
                       bool is_count)
{
    struct buffer text = {0};
    bool has_value = false;
    double factor = is_count ? 60 / o->course->bin_s : 1;
    buffer_printf(&text, "%.9g", o->course->bin_s);
    for (size_t bin = 0; bin < o->course->bins; bin++) {
        has_value |= isfinite(series->bins[bin]) != 0;
        if (isfinite(series->bins[bin]))
            buffer_printf(&text, " %.5g", series->bins[bin] * factor);
        else
            buffer_puts(&text, " -");
    }
    struct trend_figure figure = fleet_figure("soak.course", part);
    figure.part = key;
    figure.text = buffer_finish(&text, o->arena);
    if (has_value)
        VEC_PUSH(o->arena, o->figures, figure);
}

static void add_fleet(struct outline *o, const struct strip *strip,
                      const fleet_parts *parts)
{
    struct soak_series median, low, high;
    double *values = ARENA_ARRAY(&o->scratch, double, parts->count);
    for (size_t bin = 0; bin < o->course->bins; bin++) {
        size_t count = 0;
        float least = INFINITY, most = -INFINITY;
        VEC_EACH(part, parts) {
            float value = part->series->bins[bin];
            if (!isfinite(value))
                continue;
            values[count++] = value;
            least = value < least ? value : least;
            most = value > most ? value : most;
        }
        low.bins[bin] = least;
        high.bins[bin] = most;
        median.bins[bin] = count ? (float)values_ranked(values, count, count / 2) : NAN;
    }
    add_series(o, strip->key, NULL, &median, strip->is_count);
    if (parts->count < 2)
        return;
    add_series(o, arena_printf(o->arena, "%s" OUTLINE_LOW, strip->key), NULL, &low,
               strip->is_count);
    add_series(o, arena_printf(o->arena, "%s" OUTLINE_HIGH, strip->key), NULL, &high,
               strip->is_count);
}

static bool is_of(const struct trend_figure *figure, const struct fleet_part *part)
{
    return figure->node == part->node && figure->port == part->port &&
           figure->gpu == part->gpu;
}

/* A cause that is a whole node takes in its parts, in the strip that showed it. */
static bool names(const struct trend_figure *cause, const struct strip *strip,
                  const struct fleet_part *part)
{
    return is_of(cause, part) ||
           (cause->node == part->node && !cause->port && cause->gpu < 0 &&
            text_equal(cause->part, strip->key));
}

/* The causes, and then the worst by the strip's metric. */
static trend_list singled_out(struct outline *o, const struct strip *strip)
{
    trend_list chosen = {0}, changed = {0};
    VEC_EACH(figure, o->figures) {
        if (figure->until_s <= 0 || !figure->node)
            continue;
        if (text_equal(figure->metric, "soak.cause"))
            VEC_PUSH(&o->scratch, &chosen, *figure);
        else if (text_equal(figure->metric, strip->metric) &&
                 (figure->gpu >= 0) == (strip->kind == PART_GPU))
            VEC_PUSH(&o->scratch, &changed, *figure);
    }
    while (changed.count && chosen.count < MOST_APART) {
        struct trend_figure *worst = changed.items;
        VEC_EACH(figure, &changed)
            worst = figure->value > worst->value ? figure : worst;
        VEC_PUSH(&o->scratch, &chosen, *worst);
        *worst = changed.items[--changed.count];
    }
    return chosen;
}

static void add_strip(struct outline *o, const struct strip *strip)
{
    fleet_parts parts =
        fleet_parts_of(&o->scratch, o->course, strip->kind, strip->series);
    trend_list chosen = singled_out(o, strip);
    size_t room = MOST_APART;
    add_fleet(o, strip, &parts);
    VEC_EACH(figure, &chosen) {
        VEC_EACH(part, &parts) {
            if (!room || !part->series || !names(figure, strip, part))
                continue;
            add_series(o, strip->key, part, part->series, strip->is_count);
            part->series = NULL;
            room--;
        }
    }
}

static void add_event(struct outline *o, struct map *counts, const char *kind,
                      const struct course_event *event)
{
    size_t *count = map_get(counts, kind);
    if (!count) {
        count = ARENA_NEW(&o->scratch, size_t);
        map_put(&o->scratch, counts, kind, count);
    }
    if (++*count > MOST_EVENTS_OF_A_KIND)
        return;
    struct trend_figure figure = fleet_figure(
        "soak.event", &(struct fleet_part){event->node, event->port, event->gpu});
    figure.part = arena_printf(o->arena, "%s %zu", kind, *count);
    figure.text = arena_printf(o->arena, "%.3f %.3f %s", event->from_s, event->until_s,
                               event->text ? event->text : "");
    VEC_PUSH(o->arena, o->figures, figure);
}

void outline_add(struct arena *arena, const struct soak_course *course,
                 trend_list *figures)
{
    struct outline o = {arena, .course = course, .figures = figures};
    struct map counts = {0};
    add_series(&o, OUTLINE_RATE, NULL, &course->rate, false);
    add_series(&o, OUTLINE_SAVES, NULL, &course->checkpoint_s, false);
    for (const struct strip *strip = outline_strips; strip->key; strip++) {
        add_strip(&o, strip);
        arena_release(&o.scratch);
    }
    VEC_EACH(life, &course->lives)
        add_event(&o, &counts, OUTLINE_LIFE,
                  &(struct course_event){NULL, life->from_s, life->until_s, .gpu = -1});
    VEC_EACH(event, &course->events)
        add_event(&o, &counts,
                  event->is_planned || !event->metric ? OUTLINE_PLANNED : event->metric,
                  event);
    arena_release(&o.scratch);
}
