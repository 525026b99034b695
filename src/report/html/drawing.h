/* SPDX-License-Identifier: Apache-2.0 */
/* What charts and heat maps share: scales, and marks in SVG. */
#pragma once

#include "report/html/html.h"

/* Near their width on a screen, so that type has one size in all. */
enum { DRAWING_WIDTH = 400, CROWDED_WIDTH = 310 };

/* From values to a coordinate. */
struct scale {
    enum axis_kind kind;
    double low, high, step; /* of ticks; for bytes, all three are powers of two */
    double from, to;
};

/* One that holds `low` to `high`, with about so many round ticks. */
struct scale scale_make(enum axis_kind kind, double low, double high, int ticks);
/* Whether the value has a place on such an axis. */
bool scale_takes(enum axis_kind kind, double value);
double scale_place(const struct scale *scale, double value);
/* The value of a tick, counted from 0; false past the last. */
bool scale_tick(const struct scale *scale, int index, double *value);
const char *scale_label(struct arena *arena, const struct scale *scale, double value);

void drawing_open(struct html *html, double height, const char *label);
/* `look` is a list of our classes. */
void drawing_text(struct html *html, double x, double y, const char *look,
                  const char *text);
void drawing_upright_text(struct html *html, double x, double y, const char *look,
                          const char *text);
/* Open something to point at, with its tooltip. Returns the tag that ends it. */
const char *drawing_target(struct html *html, const char *what, enum mark mark,
                           const char *detail, const char *link);
/* A mark other than a pass, centred. */
void drawing_mark(struct html *html, enum mark mark, double x, double y, double size);
/* The lines of a lane, with their legend. */
void drawing_strip(struct html *html, const struct scale *time,
                   const struct lane *lane);
/* Entries of a legend, for a set of bits. */
void drawing_mark_legend(struct html *html, unsigned marks);
