/* SPDX-License-Identifier: Apache-2.0
 * What the parts of the section on inference share. */
#pragma once

#include "report/sections/figures/services.h"

/* The figures of one run, or of one set of conditions in a table. */
struct serving {
    const struct run *run;
    const struct labels *conditions; /* but for the percentile, and those of a course */
    service_list figures;
};

/* inference_charts.c */
void inference_add_charts(struct showcase *s, const struct serving *serving);
