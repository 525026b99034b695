/* SPDX-License-Identifier: Apache-2.0 */
/* Units that convert, within dimensions that must agree. */
#pragma once

#include "base/arena.h"

struct unit {
    const char *name;
    const char *dimension; /* "data rate", "time", ...; a site's unit is its own */
    double scale;          /* in the dimension's base: bytes, seconds, ... */
};

struct quantity {
    double number;
    const struct unit *unit; /* never NULL: a bare number has the unit "" */
};

/* A built-in unit by any of its spellings, or NULL. */
const struct unit *unit_find(const char *name);
/* A built-in unit, or a new one that converts only to itself. Refuses a name that
 * could mean two built-in units, such as "gb/s" or "G". */
const struct unit *unit_parse(struct arena *arena, const char *name, struct error *err);

bool unit_agrees(const struct unit *a, const struct unit *b);
bool unit_is_percent(const struct unit *unit);
bool unit_is_bare(const struct unit *unit);
/* The units must agree. */
double unit_convert(double value, const struct unit *from, const struct unit *to);

/* "440 GB/s", "4GiB", "90%" or "8". */
int quantity_parse(struct arena *arena, const char *text, struct quantity *out,
                   struct error *err);
/* Parse a quantity of the dimension of `unit`, and convert it to that. */
int quantity_parse_as(struct arena *arena, const char *text, const char *unit,
                      double *value, struct error *err);
char *quantity_format(struct arena *arena, double number, const struct unit *unit,
                      int digits);
/* The same for a person: less than an hour, given in hours, is in minutes or seconds.
 */
char *quantity_describe(struct arena *arena, double number, const struct unit *unit,
                        int digits);
/* "4 GiB" where that is exact, else "17179868160 B". */
char *bytes_format(struct arena *arena, double bytes);
