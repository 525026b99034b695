/* SPDX-License-Identifier: Apache-2.0
 * The samples that we know, out of a server's metrics in Prometheus's text format. */
#pragma once

#include "base/buffer.h"

enum server_figure {
    FIGURE_REQUESTS, /* a counter of those that are over */
    FIGURE_TOKENS,   /* a counter of output */
    FIGURE_RUNNING,
    FIGURE_WAITING,
    FIGURE_CACHE,
    FIGURE_STARTED, /* when the process did, in seconds */
};

struct server_sample {
    enum server_figure figure;
    const char *series; /* its name and labels, in one spelling */
    const char *model;  /* NULL if it names none */
    const char *engine; /* samples that share this tell of one queue */
    double value;
    double rounding; /* the most by which printing has changed it */
    bool is_aside;   /* of requests that were broken off */
};

struct server_page {
    VEC(struct server_sample) samples;
    bool lacks_requests; /* it is of a server that counts only tokens */
};

/* Append the lines that exposition_read() looks at. */
void exposition_select(const char *text, struct buffer *selected);
int exposition_read(struct arena *arena, const char *text, struct server_page *page,
                    struct error *err);

/* The name under which the page counts `model`: that, or else the only one that it has.
 * NULL if it has several others. */
const char *exposition_model(const struct server_page *page, const char *model);
bool exposition_has(const struct server_page *page, enum server_figure figure);
/* A counter, over all labels of the model. Adds to `rounding`. */
double exposition_count(const struct server_page *page, enum server_figure figure,
                        const char *model, double *rounding);
/* Requests over all engines, or the fullest cache. NAN if there is no sample. */
double exposition_gauge(const struct server_page *page, enum server_figure figure,
                        const char *model);
/* Whether the later page cannot be of the process that gave the earlier one. */
bool exposition_has_restarted(const struct server_page *earlier,
                              const struct server_page *later);
