/* SPDX-License-Identifier: Apache-2.0
 * A course in a few records of text, from which the report draws it. */
#pragma once

#include "analysis/soak/fleet.h"

/* A soak.course has the strip's key as its `part`, and the text "BIN_S VALUE...", with
 * "-" where there is none. Without a place it is the fleet's median; the key with one
 * of these endings gives the extremes. */
#define OUTLINE_LOW ".low"
#define OUTLINE_HIGH ".high"
#define OUTLINE_RATE "rate"
#define OUTLINE_SAVES "checkpoint"

/* A soak.event has the text "FROM_S UNTIL_S WORDS", and the `part` "KIND NUMBER". KIND
 * is the metric that counts it, or one of these. */
#define OUTLINE_LIFE "load"
#define OUTLINE_PLANNED "planned"

struct strip {
    const char *key, *title, *unit;
    enum part_kind kind;
    int series;
    bool is_count;      /* it is given for each minute */
    const char *metric; /* whose worst parts are drawn apart; may be NULL */
};
extern const struct strip outline_strips[]; /* ends with a NULL key */

/* Adds to `figures`, and draws apart the parts that they single out. */
void outline_add(struct arena *arena, const struct soak_course *course,
                 trend_list *figures);
