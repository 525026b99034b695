/* SPDX-License-Identifier: Apache-2.0
 * An account as it stands now, with what only hindsight shows. It changes nothing. */
#pragma once

#include "tools/soak/book.h"

struct blamed_incident {
    struct incident incident;
    const struct soak_node *node; /* NULL for the whole load */
};
typedef VEC(struct blamed_incident) blamed_list;

struct node_review {
    const struct soak_node *node;
    double watched_s, gap_s;
    struct span longest_gap;
    incident_list reboots, outages;
};

struct review {
    struct arena *arena;
    const struct soak_account *account;
    VEC(struct leg_outcome) outcomes; /* one for each leg */
    span_list loaded;                 /* in the legs that count */
    span_list whole;                  /* one span, from the first load to the end */
    VEC(struct node_review) nodes;
    blamed_list absences, failures, wrong;
    struct soak_course course;
};

/* With `is_live`, samples and passes that are not yet due are no gap. */
struct review review_account(struct arena *arena, const struct soak_account *account,
                             bool is_live);
/* Those of a port's incidents that another node's absence does not explain. */
incident_list review_own(const struct review *review, const struct soak_node *node,
                         const struct soak_part *part, int column);

/* events.c */
void review_add_event(struct review *review, const char *metric,
                      const struct soak_node *node, const struct soak_part *part,
                      const struct incident *incident);
void review_list_events(struct review *review);

/* records.c */
int review_emit(struct review *review, struct reading *reading, struct error *err);
