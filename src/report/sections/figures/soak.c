/* SPDX-License-Identifier: Apache-2.0
 * The section on the soak: for each load, the worst of each figure, and its course. */
#include "report/sections/figures/soak.h"

#include "analysis/soak/fleet.h"
#include "judge/hints_soak.h"

static const struct label outcomes[] = {
    {"soak.duration", "Watched under load"},
    {"soak.gap", "Not watched"},
    {"soak.busbw", "Mean bus bandwidth"},
    {"soak.throughput", "Mean rate"},
    {"soak.deviation", "Deviation of the rate"},
    {"soak.decline", "Decline of the rate"},
    {"soak.failed_iterations", "Failures of the load"},
    {"soak.wrong", "Wrong results"},
    {"soak.reboots", "Reboots"},
    {"soak.outages", "Outages"},
    {"soak.straggle", "A late straggler"},
    {"soak.clock_decline", "Decline of a GPU's clock"},
    {"soak.temperature", "Highest temperature"},
    {"soak.throttled", "Throttled"},
    {"soak.xid", "Xid events"},
    {"soak.ecc_uncorrected", "Uncorrectable ECC errors"},
    {"soak.ecc_creep", "Further periods with correctable errors"},
    {"soak.flaps", "Link flaps"},
    {"soak.link_errors", "Link errors"},
    {"soak.bit_error_rate", "Bit error rate"},
    {"soak.memory_growth", "Growth of memory"},
    {"soak.checkpoints", "Checkpoints"},
    {"soak.checkpoint_growth", "Slowing of checkpoints"},
};

static int gravity(const struct service_figure *figure)
{
    return figure->state > READING_OPEN               ? (int)figure->state
           : figure->record.kind == VALUE_UNAVAILABLE ? (figure->result ? 1 : -1)
                                                      : 0;
}

static bool is_worse(const struct service_figure *figure,
                     const struct service_figure *other)
{
    if (gravity(figure) != gravity(other))
        return gravity(figure) > gravity(other);
    return metric_find(figure->record.metric)->better == BETTER_HIGHER
               ? figure->record.number < other->record.number
               : figure->record.number > other->record.number;
}

static void add_outcome(struct showcase *s, struct block *table,
                        const service_list *figures, const struct label *outcome)
{
    const struct service_figure *worst = NULL;
    size_t failed = 0;
    VEC_EACH(figure, figures) {
        if (!text_equal((*figure)->record.metric, outcome->key))
            continue;
        worst = !worst || is_worse(*figure, worst) ? *figure : worst;
        failed += (*figure)->state == READING_FAILED;
    }
    if (!worst)
        return;
    struct cell value = showcase_value(s, worst), place = {0};
    if (text_equal(outcome->key, "soak.duration") &&
        worst->record.kind == VALUE_NUMBER && worst->record.number < 2)
        value.text = soak_time_text(s->d->arena, worst->record.number * 3600);
    if (value.mark > MARK_PASS)
        place.text = soak_place_name(s->d->arena, worst->record.labels);
    if (place.text && failed > 1)
        place.detail = SAY(s->d, "and %zu more", failed - 1);
    draft_row(
        s->d, table, NULL,
        (struct cell[]){{outcome->value}, value, place, showcase_limit(s, worst)});
}

static void add_causes(struct showcase *s, const service_list *figures)
{
    service_list causes = showcase_select(s, figures, "soak.cause", NULL, NULL);
    VEC_EACH(cause, &causes) {
        const struct record *record = &(*cause)->record;
        const char *place = soak_place_name(s->d->arena, record->labels);
        if (record->kind == VALUE_TEXT)
            draft_text(s->d, NULL,
                       SAY(s->d, "%s: %s.",
                           place ? SAY(s->d, "A hint, and no proof, at %s", place)
                                 : "No part is named",
                           record->text));
    }
}

static void add_load(struct showcase *s, const char *load)
{
    service_list all = showcase_select(s, &s->figures, NULL, "load", load), last = {0};
    struct block *table =
        draft_table(s->d, SAY(s->d, "Load: %s", load), "Of each figure, the worst.",
                    "Figure|Result|Where|Limit");
    for (size_t i = 0; i < COUNT_OF(outcomes); i++)
        add_outcome(s, table, &all, &outcomes[i]);
    draft_drop_if_empty(s->d);

    const struct run *run = NULL;
    VEC_EACH(figure, &all)
        if (text_equal((*figure)->record.metric, "soak.course"))
            run = (*figure)->run;
    VEC_EACH(figure, &all)
        if ((*figure)->run == run)
            VEC_PUSH(s->d->arena, &last, *figure);
    add_causes(s, &last);
    if (run)
        soak_add_timeline(s, load, &last);
}

static void make(struct model *model, struct section *section)
{
    struct draft draft = draft_open(model, section);
    struct showcase s = showcase_open(&draft, STAGE_SOAK);
    string_list loads = {0};
    VEC_EACH(figure, &s.figures)
        draft_add_once(&draft, &loads, showcase_label(*figure, "load"));
    VEC_EACH(load, &loads)
        add_load(&s, *load);
    if (loads.count)
        showcase_add_untold(&s);
    showcase_close(&s);
}

const struct section_maker section_soak = {"soak", "Soak", make};
