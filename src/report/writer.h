/* SPDX-License-Identifier: Apache-2.0 */
/* What the parts of the terminal's verdict share. */
#pragma once

#include "base/map.h"
#include "report/page.h"
#include "report/report.h"

enum { SHOWN_ENTRIES = 8, SHOWN_PATHS = 2, LABEL_WIDTH = 9 };

struct writer {
    struct page page;
    struct arena *arena;
    const struct verdict *verdict;
    size_t most;          /* entries of one list */
    struct map explained; /* reasons that an earlier gate has given in full */
};

#define detail(w, label, ...) page_item(&(w)->page, 4, LABEL_WIDTH, label, __VA_ARGS__)

/* Say how many entries of a list were not shown. */
void writer_more(struct writer *w, size_t count, const char *what);
const char *writer_hosts(struct writer *w, const string_list *hosts);
const char *writer_cite(struct writer *w, const char *file, unsigned line);
const char *writer_origins(struct writer *w, unsigned origins);
const char *writer_note(struct writer *w, const struct note *note);
/* A hint's command, with what a `run` needs to add to this very folder.
 * `folder`, unless NULL, is the word that stands for it. */
const char *writer_command(struct writer *w, const char *command, const char *folder);

/* More on a failure, with the runs behind it; NULL if there is no more to say. */
const char *writer_cause(struct writer *w, const struct observation *seen);
/* The setting that differs, and of which parts. */
const char *writer_setting(struct writer *w, const struct difference *difference);

/* terminal_gate.c: one gate in full. */
void gate_show_failed(struct writer *w, const struct gate_result *result);
void gate_show_untested(struct writer *w, const struct gate_result *result);
void gate_show_waived(struct writer *w, const struct gate_result *result);

/* terminal_untested.c: all that was not tested, with the gates of one cause together.
 */
void untested_show(struct writer *w);
bool untested_is_excused(const struct gate_result *result);
void untested_show_excused(struct writer *w);
/* Whether there are some, and all were left out. */
bool untested_are_left_out(const struct writer *w, const string_list *nodes);
bool untested_lacks_only_left_out(const struct writer *w,
                                  const struct gate_result *result);
/* Whether its test takes all nodes at once, as of the storage or the scheduler. */
bool untested_needs_all_nodes(const struct gate *gate);
