/* SPDX-License-Identifier: Apache-2.0
 * The traffic and the tails of an inference run over time. */
#include <math.h>

#include "report/sections/figures/inference.h"

static struct line line_of(struct showcase *s, const service_list *points,
                           const char *name, const char *key, const char *value)
{
    struct line line = {name};
    service_list own = showcase_select(s, points, NULL, key, value);
    VEC_EACH(point, &own)
        if (!isnan(showcase_second(*point)))
            VEC_PUSH(s->d->arena, &line.points,
                     (struct point){showcase_second(*point), (*point)->record.number,
                                    NAN, NAN});
    return line;
}

static struct block *add_chart(struct showcase *s, const struct serving *serving,
                               const char *title, const char *caption, struct axis y)
{
    struct block *block =
        model_add_block(s->d->model, s->d->section, BLOCK_CHART, title);
    block->origins = 1U << serving->run->origin;
    block->text = caption;
    block->chart = (struct chart){{"Time from the start", "s"}, y};
    return block;
}

static void add_line(struct showcase *s, struct block *block, struct line line)
{
    if (line.points.count)
        VEC_PUSH(s->d->arena, &block->chart.lines, line);
}

static void add_traffic(struct showcase *s, const struct serving *serving)
{
    service_list points =
        showcase_select(s, &serving->figures, "inference.course", NULL, NULL);
    struct line offered = line_of(s, &points, "Offered", "part", "offered"),
                lost = line_of(s, &points, "Not completed", "part", "lost");
    if (!offered.points.count)
        return;
    struct block *block =
        add_chart(s, serving, "Offered and completed",
                  "A request is offered when it is due, and completed when it ends.",
                  (struct axis){"Rate", "requests/s"});
    bool is_any_lost = false;
    VEC_EACH(point, &lost.points)
        is_any_lost |= point->y > 0;
    offered.kind = LINE_BASELINE;
    add_line(s, block, offered);
    add_line(s, block, line_of(s, &points, "Completed", "part", "completed"));
    if (is_any_lost)
        add_line(s, block, lost);
}

/* The limit of the gate that took the whole run's 99th percentile, if it is a time. */
static struct line limit_of(struct showcase *s, const struct serving *serving,
                            const char *part, const struct line *tail)
{
    struct line line = {"Limit of p99, for the whole run", LINE_FLOOR};
    const struct service_figure *figure = showcase_find(
        &serving->figures, SAY(s->d, "inference.%s", part), "percentile", "99");
    const struct gate *gate = figure && figure->result ? figure->result->gate : NULL;
    if (!gate || gate->of != OF_NOTHING || !gate->max.unit ||
        !unit_agrees(gate->max.unit, unit_find("ms")))
        return line;
    double limit = unit_convert(gate->max.number, gate->max.unit, unit_find("ms"));
    VEC_PUSH(s->d->arena, &line.points,
             (struct point){tail->points.items[0].x, limit, NAN, NAN});
    VEC_PUSH(s->d->arena, &line.points,
             (struct point){VEC_LAST(&tail->points)->x, limit, NAN, NAN});
    return line;
}

static void add_tail(struct showcase *s, const struct serving *serving,
                     const char *part, const char *title)
{
    service_list points =
        showcase_select(s, &serving->figures, "inference.tail_course", "part", part);
    struct line tail = line_of(s, &points, "p99", "percentile", "99");
    if (!tail.points.count)
        return;
    struct block *block = add_chart(
        s, serving, title,
        text_equal(part, "itl")
            ? "Of the chunks in each stretch."
            : "Of the requests due in each stretch. With under 100, p99 is the "
              "slowest.",
        (struct axis){"Time", "ms"});
    add_line(s, block, tail);
    add_line(s, block, line_of(s, &points, "Median", "percentile", "50"));
    add_line(s, block, limit_of(s, serving, part, &tail));
}

void inference_add_charts(struct showcase *s, const struct serving *serving)
{
    add_traffic(s, serving);
    add_tail(s, serving, "ttft", "First token");
    add_tail(s, serving, "itl", "Between tokens");
    add_tail(s, serving, "latency", "Whole reply");
}
