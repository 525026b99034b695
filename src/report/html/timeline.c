/* SPDX-License-Identifier: Apache-2.0 */
/* Lanes over one axis of time. They stretch to any width, and their type does not. */

#include <math.h>

#include "report/html/drawing.h"

/* In percent, so that a single moment shows. */
#define NARROWEST 0.4

static struct scale fit(const struct block *block)
{
    double from = NAN, until = NAN;
    bool has_lines = false;
    VEC_EACH(lane, &block->lanes) {
        for (size_t i = 0; i < lane->spans.count; i++) {
            from = fmin(from, lane->spans.items[i].from);
            until = fmax(until, lane->spans.items[i].until);
        }
        VEC_EACH(line, &lane->lines) {
            VEC_EACH(point, &line->points) {
                from = fmin(from, point->x);
                until = fmax(until, point->x);
            }
            has_lines = true;
        }
    }
    struct scale scale = scale_make(AXIS_LINEAR, from, until, 6);
    scale.high = has_lines && until > scale.low ? until : scale.high;
    scale.from = 0;
    scale.to = 100;
    return scale;
}

static void draw_lane(struct html *html, const struct scale *scale,
                      const struct lane *lane)
{
    html_wrap(html, "<div class=lane><b>", lane->name, "</b>");
    if (lane->lines.count) {
        html_put(html, "<div>");
        drawing_strip(html, scale, lane);
        html_put(html, "</div></div>\n");
        return;
    }
    buffer_printf(html->out, "<div><svg aria-hidden=true><line x2=100%% y1=9 y2=9 />");
    VEC_EACH(span, &lane->spans) {
        double from = scale_place(scale, span->from);
        buffer_printf(html->out, "<rect class=%s x=%.2f%% width=%.2f%% height=18>",
                      mark_names[span->mark], from,
                      fmax(scale_place(scale, span->until) - from, NARROWEST));
        html_wrap(html, "<title>", span->text, "</title>");
        html_put(html, "</rect>");
    }
    html_put(html, "</svg>");
    html_wrap(html, "<small>", lane->text, "</small>");
    html_put(html, "</div></div>\n");
}

void html_timeline(struct html *html, const struct block *block)
{
    struct scale scale = fit(block);
    double value;
    html_put(html, "<div class=timeline><div class=\"lane ticks\"><b></b><svg>");
    for (int i = 0; scale_tick(&scale, i, &value); i++) {
        double x = scale_place(&scale, value);
        buffer_printf(html->out,
                      "<line x1=%.2f%% x2=%.2f%% y1=14 y2=18 />"
                      "<text x=%.2f%% y=10 class=\"%s\">",
                      x, x, x,
                      x < 3    ? "first"
                      : x > 97 ? "end"
                               : "");
        html_wrap(html, "", scale_label(&html->arena, &scale, value), " ");
        html_wrap(html, "", block->chart.x.unit ? block->chart.x.unit : "s", "</text>");
    }
    html_put(html, "</svg></div>");
    VEC_EACH(lane, &block->lanes)
        draw_lane(html, &scale, lane);
    html_put(html, "</div>");
}
