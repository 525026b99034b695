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
/* The length of the name in "name: ", which may or may not be pdsh's prefix; or 0. */
size_t log_host_length(const char *text);
/* Text that was pasted through a web page or a mail has no-break spaces. */
void log_plain_spaces(char *text);

/* Whether a line prints one of the messages, rather than quoting it as notes and
 * tables about a run do. */
bool log_prints_any(const char *line, const char *const *messages);
