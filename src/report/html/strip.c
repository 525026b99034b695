/* SPDX-License-Identifier: Apache-2.0 */
/* Lines in a lane of a timeline. They stretch with it, and their strokes do not. */

#include <math.h>

#include "base/text.h"
#include "report/html/drawing.h"

enum { WIDTH = 1000, HEIGHT = 200, COLOURS = 6 };
/* Of the highest value, so that noise does not fill the strip. */
#define LEAST_SPAN 0.1

static bool has_value(double value)
{
    return scale_takes(AXIS_LINEAR, value);
}

static struct scale fit(const struct lane *lane)
{
    double low = NAN, high = NAN;
    VEC_EACH(line, &lane->lines) {
        VEC_EACH(point, &line->points) {
            if (!has_value(point->y))
                continue;
            low = fmin(low, fmin(point->y, point->low));
            high = fmax(high, fmax(point->y, point->high));
        }
    }
    double room = fmax(LEAST_SPAN * high - (high - low), 0) / 2;
    struct scale scale = scale_make(AXIS_LINEAR, low - room, high + room, 5);
    scale.from = HEIGHT;
    return scale;
}

static bool has_range(const struct line *line, size_t index)
{
    const struct point *point = &line->points.items[index];
    return has_value(point->y) && has_value(point->low) && has_value(point->high);
}

static void draw_band(struct buffer *out, const struct scale *x, const struct scale *y,
                      const struct line *line)
{
    const struct point *points = line->points.items;
    buffer_puts(out, "<path class=band d=\"");
    for (size_t first = 0, end; first < line->points.count; first = end + 1) {
        for (end = first; end < line->points.count && has_range(line, end); end++)
            buffer_printf(out, "%c%.0f %.0f", end == first ? 'M' : ' ',
                          scale_place(x, points[end].x),
                          scale_place(y, points[end].high));
        for (size_t i = end; i-- > first;)
            buffer_printf(out, " %.0f %.0f", scale_place(x, points[i].x),
                          scale_place(y, points[i].low));
    }
    buffer_puts(out, "\"/>");
}

/* A point without neighbours shows as a dot. */
static void draw_line(struct buffer *out, const struct scale *x, const struct scale *y,
                      const struct line *line)
{
    bool joins = false;
    buffer_puts(out, "<path class=line d=\"");
    VEC_EACH(point, &line->points) {
        if (has_value(point->y))
            buffer_printf(out, joins ? "L%.0f %.0f" : "M%.0f %.0fh1",
                          scale_place(x, point->x), scale_place(y, point->y));
        joins = has_value(point->y);
    }
    buffer_puts(out, "\"/>");
}

void drawing_strip(struct html *html, const struct scale *time, const struct lane *lane)
{
    struct scale x = *time, y = fit(lane);
    x.to = WIDTH;
    html_wrap(html, "<div class=strip><i>", scale_label(&html->arena, &y, y.high),
              "</i>");
    html_wrap(html, "<i>", scale_label(&html->arena, &y, y.low), "</i>");
    buffer_printf(
        html->out,
        "<svg aria-hidden=true viewBox=\"0 0 %d %d\" preserveAspectRatio=none>"
        "<path class=grid d=\"M0 0H%dM0 %dH%d",
        WIDTH, HEIGHT, WIDTH, HEIGHT, WIDTH);
    double tick;
    for (int i = 0; scale_tick(&x, i, &tick); i++)
        buffer_printf(html->out, "M%.0f 0V%d", scale_place(&x, tick), HEIGHT);
    html_put(html, "\"/>");
    for (size_t i = 0; i < lane->lines.count; i++) {
        buffer_printf(html->out, "<g class=s%zu>", i % COLOURS);
        draw_band(html->out, &x, &y, &lane->lines.items[i]);
        draw_line(html->out, &x, &y, &lane->lines.items[i]);
        html_put(html, "</g>");
    }
    html_put(html, "</svg></div><small>");
    for (size_t i = 0; i < lane->lines.count; i++) {
        buffer_printf(html->out, "<span class=\"key s%zu\">", i % COLOURS);
        html_wrap(html, "", lane->lines.items[i].name, "</span> ");
    }
    html_put(html, "</small>");
}
