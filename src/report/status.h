/* SPDX-License-Identifier: Apache-2.0 */
/* How a campaign stands while it runs. It takes no lock and writes nothing. */
#pragma once

#include "judge/gathered.h"

/* Ready to use when zeroed and given a folder. */
struct status_view {
    const char *folder;
    struct campaign campaign;
    struct pool pool;
    struct gathered streams;
    string_list problems;
    double interval_s; /* between a soak's samples */
    int64_t journal_size;
    bool was_alive;
};

/* Read what is new, and return the JSON of `status`; or NULL. */
json_t *status_look(struct status_view *view, struct error *err);
/* Whether a later look may show more. */
bool status_may_change(const struct status_view *view, const json_t *status);
void status_release(struct status_view *view);

/* status_soak.c: the list of soaks. */
json_t *status_soaks(const struct status_view *view);
/* status_terminal.c */
void status_print(FILE *out, const json_t *status);
