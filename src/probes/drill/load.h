/* SPDX-License-Identifier: Apache-2.0
 * A command that runs throughout: the job, its restart, or what runs beside them. */
#pragma once

#include <stdio.h>

#include "probes/drill/errand.h"

struct load {
    const char *name, *command; /* it is never started if the command is NULL */
    bool is_job;
    /* Optional: has the first look at each line, and returns whether it took it. */
    bool (*take)(void *context, FILE *out, const char *text);
    void *context;
    struct errand errand;
    bool has_run;
    size_t chatter, dropped; /* other lines, since the drill's last turning point */
    struct buffer last_words;
    /* Since its last launch, and past its warm-up. */
    VEC(double) progress;
    bool has_launched, has_committed;
};

void load_start(struct load *load, FILE *out, const struct fault *fault);
void load_tend(struct load *load, FILE *out, struct arena *arena,
               const struct drill *drill);
/* Whether it has made progress at least three times from `since` on, over `seconds`. */
bool load_is_steady(const struct load *load, double since, double seconds);
/* "the command `job` exited with status 1: no such file" */
const char *load_describe_end(struct arena *arena, struct load *load);
void load_release(struct load *load);
