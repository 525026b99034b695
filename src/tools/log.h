/* SPDX-License-Identifier: Apache-2.0 */
/* A log as lines, without what launchers and terminals added. */
#pragma once

#include "base/arena.h"

struct log_line {
    char *text;
    unsigned number;
    unsigned stream;  /* lines with the same launcher prefix share one; 0 without */
    const char *host; /* from a prefix that names it, as pdsh's does; else NULL */
};

struct log {
    VEC(struct log_line) lines;
    unsigned stream_count;
};

/* Split text, in place. Colour codes go, and so do the prefixes of mpirun, srun,
 * torchrun, kubectl, pdsh and clush, and time stamps. `lines_before` is added to
 * each line's number. */
void log_split(struct arena *arena, char *text, unsigned lines_before, struct log *log);
/* Only the colour codes, for text that is not a log. */
void log_strip_colour(char *text);
