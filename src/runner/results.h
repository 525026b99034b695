/* SPDX-License-Identifier: Apache-2.0 */
/* Hands a stage the results of the tasks that it has planned, from the journal. */
#pragma once

#include "evidence/campaign.h"
#include "judge/recall.h"
#include "stages/stages.h"

struct past_results {
    struct stage_results results;
    struct campaign *campaign;
    struct recall *recall; /* may be NULL */
    struct pool pool;
    const struct map *finished; /* attempts, by the name of their case */
    string_list unread;         /* names */
    const char *stage;
    size_t pieces_read;
};

void results_open(struct past_results *past, struct campaign *campaign,
                  struct recall *recall, const struct map *finished);
void results_expect(struct past_results *past, const task_list *tasks);
void results_close(struct past_results *past);
