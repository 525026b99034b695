/* SPDX-License-Identifier: Apache-2.0 */
#include "report/sections/figures/services.h"

#include <math.h>

#include "report/sections/figures/common.h"
#include "report/sections/figures/training.h"

enum { MOST_LINKS = 100 };

struct showcase showcase_open(struct draft *d, enum stage stage)
{
    struct judge *judge = d->model->judgement->judge;
    /* The counts of requests add up only within one run. */
    return (struct showcase){d, stage,
                             stage == STAGE_INFERENCE || stage == STAGE_SOAK
                                 ? services_figures_by_run(judge, d->arena, stage)
                                 : services_figures(judge, d->arena, stage),
                             .links = MOST_LINKS};
}

const char *showcase_label(const struct service_figure *figure, const char *key)
{
    return labels_get(figure->record.labels, key);
}

static bool fits(const struct service_figure *figure, const char *metric,
                 const char *key, const char *value)
{
    if (metric && !text_equal(figure->record.metric, metric))
        return false;
    const char *own = key ? showcase_label(figure, key) : NULL;
    return own == value || text_equal(own, value);
}

service_list showcase_select(struct showcase *s, const service_list *from,
                             const char *metric, const char *key, const char *value)
{
    service_list chosen = {0};
    VEC_EACH(figure, from)
        if (fits(*figure, metric, key, value))
            VEC_PUSH(s->d->arena, &chosen, *figure);
    return chosen;
}

const struct service_figure *showcase_find(const service_list *from, const char *metric,
                                           const char *key, const char *value)
{
    VEC_EACH(figure, from)
        if (fits(*figure, metric, key, value))
            return *figure;
    return NULL;
}

double showcase_second(const struct service_figure *figure)
{
    const char *text = showcase_label(figure, "second");
    double second;
    return text && figure->record.kind == VALUE_NUMBER && number_parse(text, &second)
               ? second
               : NAN;
}

const char *showcase_amount(struct showcase *s, const struct unit *unit, double number)
{
    if (text_equal(unit->name, "count"))
        return SAY(s->d, "%s",
                   number_format(number, number == floor(number) ? 15 : 3).text);
    if (text_equal(unit->name, "B") && number < 1e9)
        return SAY(s->d, "%s MB", number_format(number / 1e6, 4).text);
    if (text_equal(unit->name, "B") && number >= 1e12)
        return SAY(s->d, "%s TB", number_format(number / 1e12, 4).text);
    return exhibit_figure(&(struct exhibit){s->d}, &(struct record){.unit = unit},
                          number);
}

const char *showcase_seconds(struct showcase *s, double seconds)
{
    return SAY(s->d, "%s s", number_format(round(seconds * 10) / 10 + 0.0, 6).text);
}

struct cell showcase_value(struct showcase *s, const struct service_figure *figure)
{
    if (!figure)
        return (struct cell){0};
    const struct record *record = &figure->record;
    struct cell cell = {record->text,
                        figure->state == READING_MET ? MARK_PASS
                                                     : figures_mark(figure->state),
                        .origins = 1U << figure->run->origin};
    if (record->kind == VALUE_NUMBER)
        cell.text = showcase_amount(s, record->unit, record->number);
    if (figure->runs > 1)
        cell.detail =
            SAY(s->d, "%s of %zu runs",
                metric_find(record->metric)->better == BETTER_NEITHER ? "one" : "worst",
                figure->runs);
    if (figure->run->status != RUN_OK && cell.mark < MARK_WAIVED) {
        cell.mark = MARK_UNTESTED;
        cell.detail = "its run did not end well";
    }
    if (record->kind == VALUE_UNAVAILABLE)
        cell = (struct cell){"not known", MARK_UNTESTED, .detail = record->text};
    if (cell.mark > MARK_PASS)
        cell.link = figures_link(s->d->model, &s->links, figure->run->file,
                                 record->line, figure->result);
    if (figure->result && cell.mark == model_gate_mark(figure->result))
        map_put(s->d->arena, &s->told, figure->result->gate->id, s);
    return cell;
}

struct cell showcase_gate_limit(struct showcase *s, const struct gate_result *result)
{
    return (struct cell){gate_describe_limit(s->d->arena, result->gate),
                         .link = model_gate_anchor(s->d->model, result)};
}

struct cell showcase_limit(struct showcase *s, const struct service_figure *figure)
{
    return figure && figure->result ? showcase_gate_limit(s, figure->result)
                                    : (struct cell){0};
}

bool showcase_is_untold(const struct showcase *s, const struct gate_result *result)
{
    return result->gate->stages == STAGE_BIT(s->stage) && result->gate->metric &&
           result->gate->purpose == GATE_JUDGES && result->state != STATE_PASS &&
           !map_get(&s->told, result->gate->id);
}

struct cell showcase_state(struct showcase *s, const struct gate_result *result)
{
    static const char *const words[] = {"passed", "failed", "waived", "not tested"};
    struct cell cell = {words[result->state], model_gate_mark(result),
                        model_gate_anchor(s->d->model, result)};
    if (result->failures.count)
        cell.detail = result->failures.items->cause;
    else if (result->holds.count)
        cell.detail = draft_portable(s->d, result->holds.items[0]->reason);
    if (text_starts(cell.detail ? cell.detail : "", "the evidence has no "))
        cell.detail = NULL;
    return cell;
}

void showcase_add_untold(struct showcase *s)
{
    struct block *table =
        draft_table(s->d, "Other gates that are not met", NULL, "Gate|State");
    VEC_EACH(result, &s->d->verdict->gates)
        if (showcase_is_untold(s, *result) &&
            !untested_lacks_only_left_out(&s->d->writer, *result) &&
            draft_has_room(table))
            draft_row(s->d, table, NULL,
                      (struct cell[]){draft_gate_cell(s->d, *result),
                                      showcase_state(s, *result)});
    table->is_folded = table->table.rows.count > 3;
    draft_drop_if_empty(s->d);
}

void showcase_close(struct showcase *s)
{
    VEC_EACH(block, &s->d->section->blocks)
        figures_say_origin_once(*block);
}
