/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/lint/linter.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

static void add(struct linter *l, struct lint_finding finding, struct remark remark)
{
    finding.refuses = remark.severity == REFUSAL;
    finding.rule = remark.rule;
    finding.reason = remark.reason;
    finding.remedy = remark.remedy;
    finding.figure = remark.figure ? remark.figure : finding.figure;
    VEC_PUSH(l->arena, &l->result->findings, finding);
    l->result->refusals += finding.refuses;
}

void lint_note(struct linter *l, const struct gate *gate, struct remark remark)
{
    if (remark.severity == FINE)
        return;
    add(l,
        (struct lint_finding){.file = gate->file ? gate->file : l->contract->file,
                              .line = gate->line ? gate->line : 1,
                              .gate = gate->id,
                              .figure = gate_describe_limit(l->arena, gate)},
        remark);
}

void lint_note_at(struct linter *l, const struct doc *at, struct remark remark)
{
    add(l, (struct lint_finding){.file = l->contract->file, .line = at ? at->line : 1},
        remark);
}

void lint_unchecked(struct linter *l, const char *what)
{
    if (!list_has(&l->result->unchecked, what))
        VEC_PUSH(l->arena, &l->result->unchecked, what);
}

const char *lint_figure(struct linter *l, double number, const char *unit)
{
    return quantity_format(l->arena, number, unit_find(unit), 4);
}

static bool convert(struct quantity quantity, const char *name, double *number)
{
    const struct unit *unit = unit_find(name);
    if (!quantity.unit || !unit || !unit_agrees(quantity.unit, unit))
        return false;
    *number = unit_convert(quantity.number, quantity.unit, unit);
    return true;
}

/* `side` is 1 for the floor, and -1 for the cap. */
static bool find_bound(const struct gate *gate, struct quantity bound, int side,
                       const char *unit, double *out)
{
    double number = 0, margin = 0;
    if (gate->growth)
        return false;
    if (gate->of == OF_FIGURE && bound.unit)
        bound = (struct quantity){gate->of_figure.number * bound.number / 100,
                                  gate->of_figure.unit};
    else if (gate->of != OF_NOTHING)
        return false;
    if (convert(bound, unit, &number)) {
        if (!convert(gate->uncertainty, unit, &margin) &&
            convert(gate->uncertainty, "ratio", &margin))
            margin *= number;
        *out = number + side * margin;
        return true;
    }
    for (size_t i = 0; i < gate->allowed.count; i++) {
        if (!gate->allowed.items[i].is_number ||
            !convert(gate->allowed.items[i].quantity, unit, &number))
            return false;
        *out = i == 0 ? number : side > 0 ? fmin(*out, number) : fmax(*out, number);
    }
    return gate->allowed.count > 0;
}

bool lint_floor(const struct gate *gate, const char *unit, double *floor)
{
    return find_bound(gate, gate->min, 1, unit, floor);
}

bool lint_cap(const struct gate *gate, const char *unit, double *cap)
{
    return find_bound(gate, gate->max, -1, unit, cap);
}

bool lint_selects(const struct gate *gate, const char *label, const char *value)
{
    const struct term *term = gate_term(gate, label);
    return term && term->values.count == 1 && text_equal(term->values.items[0], value);
}

double lint_demanded(const struct term *term)
{
    double demanded = 0, number = 0;
    if (term && term->kind == TERM_RANGE)
        return fmax(term->low, 0);
    for (size_t i = 0; term && i < term->values.count; i++)
        if (number_parse(term->values.items[i], &number))
            demanded = i && term->any ? fmin(demanded, number) : fmax(demanded, number);
    return demanded;
}

static void put_refusals_first(struct linter *l)
{
    struct lint_result sorted = *l->result;
    memset(&sorted.findings, 0, sizeof sorted.findings);
    for (int refuses = 1; refuses >= 0; refuses--)
        VEC_EACH(finding, &l->result->findings)
            if (finding->refuses == refuses)
                VEC_PUSH(l->arena, &sorted.findings, *finding);
    *l->result = sorted;
}

int lint_contract(struct arena *arena, const struct contract *contract, int64_t date,
                  struct lint_result *result, struct error *err)
{
    struct figures figures;
    struct error ignored; /* a contract in UTF-16 only loses these lines */
    *result = (struct lint_result){0};
    if (figures_load(arena, &figures, err) < 0)
        return -1;
    const struct cluster *cluster = &contract->cluster;
    struct linter l = {arena,
                       contract,
                       cluster,
                       {cluster, &figures, figures_gpu(&figures, cluster)},
                       doc_parse(arena, contract->file, contract->bytes.data, &ignored),
                       result};
    VEC_EACH(gate, &contract->gates) {
        if (gate->purpose != GATE_JUDGES)
            continue;
        size_t refusals = result->refusals;
        lint_feasible(&l, gate);
        if (result->refusals == refusals && text_starts(gate->metric, "collective."))
            lint_collective(&l, gate);
        lint_limits(&l, gate);
        lint_advise_gate(&l, gate);
    }
    lint_inference(&l);
    lint_advise_contract(&l, date);
    put_refusals_first(&l);
    return 0;
}
