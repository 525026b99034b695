/* SPDX-License-Identifier: Apache-2.0 */
/* Writes turns into the evidence folder. */
#pragma once

#include "runner/ledger.h"
#include "runner/schedule.h"

struct recorder {
    struct store *store;
    struct stage_run *run;
    const char *party; /* a label for every record; may be NULL */
};

/* Say which cases a step is to have, so that one that never finishes is missed. With
 * `whole`, they replace what earlier runs of the stage left undone. */
int recorder_plan(struct recorder *recorder, const task_list *tasks, bool whole,
                  struct error *err);
int recorder_begin(struct recorder *recorder, struct turn *turn, struct error *err);
int recorder_finish(struct recorder *recorder, struct turn *turn, struct error *err);
int recorder_piece(struct recorder *recorder, struct turn *turn, struct buffer *piece,
                   struct error *err);
