/* SPDX-License-Identifier: Apache-2.0 */
/* What the parts of lint share. Not for use outside this folder. */
#pragma once

#pragma once

#include "analysis/expect.h"
#include "analysis/lint/lint.h"

struct linter {
    struct arena *arena;
    const struct contract *contract;
    const struct cluster *cluster;
    struct hardware hardware;
    const struct doc *root; /* for the lines of what is no gate */
    struct lint_result *result;
};

enum severity { FINE, WARNING, REFUSAL };

struct remark {
    enum severity severity;
    const char *rule, *reason, *remedy;
    const char *figure; /* default: the gate's limit */
};

#define SAY(l, ...) arena_printf((l)->arena, __VA_ARGS__)

/* lint.c */
void lint_note(struct linter *l, const struct gate *gate, struct remark remark);
/* For a place in the contract that is no gate; `at` may be NULL. */
void lint_note_at(struct linter *l, const struct doc *at, struct remark remark);
void lint_unchecked(struct linter *l, const char *what);
const char *lint_figure(struct linter *l, double number, const char *unit);
/* The least and the most that a value may be, where the gate states that as a figure.
 */
bool lint_floor(const struct gate *gate, const char *unit, double *floor);
bool lint_cap(const struct gate *gate, const char *unit, double *cap);
/* Whether the gate selects that value of a label, and no other. */
bool lint_selects(const struct gate *gate, const char *label, const char *value);
/* The largest number that a term needs a result for; 0 if it needs none. */
double lint_demanded(const struct term *term);

/* shapes.c: the runs that a gate on collectives is about. */
typedef VEC(struct trial_shape) shape_list;
struct shapes {
    shape_list runs; /* without their op */
    bool each_run;   /* each needs a result; else any one will do */
    string_list ops;
    bool each_op;
};
struct shapes shapes_of_gate(struct linter *l, const struct cluster *cluster,
                             const struct gate *gate);
int shapes_gpus_per_node(const struct linter *l, const struct gate *gate);

void lint_collective(struct linter *l, const struct gate *gate);  /* collectives.c */
void lint_limits(struct linter *l, const struct gate *gate);      /* limits.c */
void lint_feasible(struct linter *l, const struct gate *gate);    /* feasible.c */
void lint_inference(struct linter *l);                            /* inference.c */
void lint_advise_gate(struct linter *l, const struct gate *gate); /* advice.c */
void lint_advise_contract(struct linter *l, int64_t date);
