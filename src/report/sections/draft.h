/* SPDX-License-Identifier: Apache-2.0 */
/* What the sections in words share: a section being written, and its phrases. */
#pragma once

#pragma once

#include "report/model.h"
#include "report/writer.h"

/* The most rows of one table, and the most nodes that one row gives the filter. */
enum { MOST_ROWS = 100, MOST_ROW_NODES = 256 };

struct draft {
    struct model *model;
    struct section *section;
    struct arena *arena;
    const struct verdict *verdict;
    const struct contract *contract;
    const struct campaign *campaign;
    struct writer writer; /* for the phrases that the terminal uses too */
};

struct draft draft_open(struct model *model, struct section *section);

#define SAY(d, ...) arena_printf((d)->arena, __VA_ARGS__)

void draft_text(struct draft *d, const char *title, const char *text);
/* `columns` are separated by '|'. */
struct block *draft_table(struct draft *d, const char *title, const char *caption,
                          const char *columns);
/* Whether the table takes another row; if not, the row counts as omitted. */
bool draft_has_room(struct block *table);
/* One cell for each column. `nodes` may be NULL. The row holds until the next. */
struct row *draft_row(struct draft *d, struct block *table, const string_list *nodes,
                      const struct cell *cells);
/* A field without text is left out. */
void draft_field(struct draft *d, struct block *block, const char *name,
                 struct cell value);
/* Take the last block away again if it lists nothing. */
void draft_drop_if_empty(struct draft *d);

/* "3 nodes". */
const char *draft_count(struct draft *d, size_t count, const char *noun);
/* "a, b, c and 4 more". */
const char *draft_some(struct draft *d, const string_list *list, size_t most,
                       const char *separator);
void draft_add_once(struct draft *d, string_list *list, const char *text);
const char *draft_hosts(struct draft *d, const string_list *hosts);
/* The judge names the folder as it was given; a report travels with it. */
const char *draft_portable(struct draft *d, const char *text);
/* A next step, with the flags that it needs if it is a `shakedown run`. */
const char *draft_command(struct draft *d, const char *text);
const char *draft_hold(struct draft *d, const struct hold *hold);
const char *draft_layer_owner(struct draft *d, const char *layer);
const char *draft_owner(struct draft *d, const struct gate_result *result);
/* The gate's id, linked to its entry. */
struct cell draft_gate_cell(struct draft *d, const struct gate_result *result);
/* The stage that a gate's results belong to, or -1. */
int draft_stage(const struct gate_result *result);
bool draft_is_hunt(const struct note *note);
/* The log that a note keeps, at its last line, or else the note in the journal. */
struct cell draft_note_cell(struct draft *d, const struct note *note);
/* The nodes that are left out now, and for which no spare stands in. */
string_list draft_left_out(struct draft *d);
/* "FIRST to LAST" of the stage runs; NULL if there was none. */
const char *draft_window(struct draft *d);
/* The distinct values of a member of the runs' details, or of one inside it. */
string_list draft_details(struct draft *d, const char *key, const char *inner);

/* first_screen.c; `chief` is the first thing to fix, or NULL. */
void first_screen_fill(struct draft *d, const char *chief, size_t others);
/* "32 nodes, each with 8 GPUs (...)"; NULL if the contract names no node. */
const char *first_screen_cluster(struct draft *d);
/* gates.c: cite its failures now, before the figures use up the excerpts. */
void gates_reserve_excerpts(struct draft *d);
