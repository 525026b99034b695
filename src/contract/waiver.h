/* SPDX-License-Identifier: Apache-2.0 */
/* Waivers: a named owner's acceptance of one noncritical miss, for a time. */
#pragma once

#include "contract/doc.h"

struct contract;

struct waiver {
    const char *gate, *owner, *impact, *remedy;
    int64_t expires;   /* the last day on which it covers */
    int64_t retest;    /* the day agreed for a retest; `expires` if none is */
    string_list nodes; /* none means wherever the gate misses */
    const char *file;
    unsigned line;
};
typedef VEC(struct waiver) waiver_list;

/* Add the entries under `waivers` in a map. */
int waivers_read(struct arena *arena, const struct doc *map, waiver_list *waivers,
                 struct error *err);
/* Add those of a waiver file's decoded text. */
int waivers_parse(struct arena *arena, const char *file, const char *text,
                  waiver_list *waivers, struct error *err);
/* Refuse a waiver that names no gate of the contract. */
int waivers_check(const struct contract *contract, const waiver_list *waivers,
                  struct error *err);
