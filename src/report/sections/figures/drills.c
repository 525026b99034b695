/* SPDX-License-Identifier: Apache-2.0
 * The section on drills: each as it was declared, what came of it, and its timeline. */
#include "contract/drills.h"

#include <math.h>

#include "report/sections/figures/services.h"

enum { OPEN_DRILLS = 3, TOLD_SPANS = 6 };

static const struct label outcomes[] = {
    {"drills.fault_seen", "Checks in which the fault showed"},
    {"drills.aborted", "Aborted"},
    {"drills.path", "The path"},
    {"drills.path_outage", "Its outage"},
    {"drills.path_return", "Its outage from the rollback on"},
    {"drills.alarm", "Alarm raised"},
    {"drills.alarm_time", "Time to the alarm"},
    {"drills.counter_rise", "Rise of a counter"},
    {"drills.admission", "New jobs"},
    {"drills.misplaced", "New jobs on a lost server"},
    {"drills.job", "The running job"},
    {"drills.job_stall", "Its longest stall"},
    {"drills.job_rate", "Its rate afterwards"},
    {"drills.goodput", "Its goodput"},
    {"drills.beside", "Commands beside it"},
    {"drills.restarted", "Restarted"},
    {"drills.restart_time", "Time to restart"},
    {"drills.lost_state", "Ranks that lost state"},
    {"drills.wrong_restores", "Restores from a wrong checkpoint"},
    {"drills.loss_difference", "Difference in loss"},
    {"drills.management_back", "Management came back"},
    {"drills.management_outage", "Its longest outage"},
    {"drills.false_health", "Healthy samples from a silenced node"},
    {"drills.monitor_gap", "The monitor's gap"},
    {"drills.monitor_back", "The monitor came back"},
    {"drills.offered", "Requests offered"},
    {"drills.lost_requests", "Requests lost"},
    {"drills.completion", "Requests completed"},
    {"drills.retries", "Most retries of one request"},
    {"drills.retry_share", "Retries, of the requests"},
    {"drills.service_outage", "Requests met trouble for"},
    {"drills.service_back", "The service was whole again"},
    {"drills.service_return", "Time to that, from the rollback"},
    {"drills.wrong", "Wrong replies"},
    {"drills.leaks", "Replies with another tenant's text"},
    {"drills.checked", "Known answers checked afterwards"},
    {"drills.ttft", "First token afterwards"},
    {"drills.itl", "Between tokens afterwards"},
    {"drills.tpot", "Time for each token afterwards"},
    {"drills.latency", "Last token afterwards"},
    {"drills.slowdown", "Tails afterwards, beyond those before"},
    {"drills.replicas_back", "Replicas that serve at the end"},
    {"drills.queued", "Requests left in a queue"},
    {"drills.cache_held", "Cache still held"},
    {"drills.rollback_failed", "The rollback succeeded"},
    {"drills.unproven", "Service was proven to be back"},
    {"drills.rechecked", "Nodes came back and were checked"},
    {"drills.readmitted", "Unfit nodes in service"},
};

/* "yes" or "no" for a metric that is one of these; else `otherwise`. */
static const char *answer_of(const char *metric, bool is_set, const char *otherwise)
{
    static const char *const plain[] = {"drills.aborted",      "drills.alarm",
                                        "drills.restarted",    "drills.management_back",
                                        "drills.monitor_back", "drills.rechecked",
                                        "drills.service_back", NULL},
                             *const inverse[] = {"drills.rollback_failed",
                                                 "drills.unproven", NULL};
    bool is_inverse = text_index(metric, inverse) >= 0;
    if (!is_inverse && text_index(metric, plain) < 0)
        return otherwise;
    return is_set != is_inverse ? "yes" : "no";
}

static struct cell promise_of(struct showcase *s, const struct gate_result *result)
{
    if (!result)
        return (struct cell){0};
    struct cell cell = showcase_gate_limit(s, result);
    cell.text = answer_of(result->gate->metric, result->gate->min.unit, cell.text);
    return cell;
}

static void add_declaration(struct draft *d, const struct drill *drill)
{
    struct block *block =
        model_add_block(d->model, d->section, BLOCK_FIELDS,
                        SAY(d, "Drill %s (%s)", drill->id, drill->kind));
    draft_field(d, block, "Fault", (struct cell){drill->fault});
    draft_field(d, block, "Blast radius",
                (struct cell){draft_hosts(d, &drill->radius)});
    draft_field(d, block, "Observer", (struct cell){drill->observer});
    draft_field(d, block, "Expected", (struct cell){drill->expected});
    draft_field(d, block, "Abort when", (struct cell){drill->abort.when});
    draft_field(d, block, "Injection", (struct cell){drill->inject, .is_code = true});
    draft_field(d, block, "Rollback", (struct cell){drill->rollback, .is_code = true});
}

static bool is_for(const struct gate *gate, const char *metric, const char *id)
{
    const struct term *term = gate_term(gate, "drill");
    return text_equal(gate->metric, metric) && (!term || list_has(&term->values, id));
}

static const char *name_of(struct showcase *s, const struct label *outcome,
                           const struct service_figure *figure)
{
    const char *percentile = showcase_label(figure, "percentile"),
               *part = showcase_label(figure, "part");
    return percentile ? SAY(s->d, "%s (%s%sp%s)", outcome->value, part ? part : "",
                            part ? ", " : "", percentile)
                      : outcome->value;
}

static void add_figure(struct showcase *s, struct block *table,
                       const struct service_figure *figure, const struct label *outcome)
{
    struct cell value = showcase_value(s, figure);
    if (figure->record.kind == VALUE_NUMBER)
        value.text = answer_of(outcome->key, figure->record.number > 0, value.text);
    value.detail = value.detail ? value.detail : showcase_label(figure, "counter");
    value.detail = value.detail ? value.detail : showcase_label(figure, "note");
    draft_row(s->d, table, NULL,
              (struct cell[]){
                  {name_of(s, outcome, figure)}, value, promise_of(s, figure->result)});
}

static void add_outcome(struct showcase *s, struct block *table, const char *id,
                        const service_list *figures, const struct label *outcome)
{
    static const char *const shown_anyway[] = {"drills.goodput",
                                               "drills.monitor_gap",
                                               "drills.offered",
                                               "drills.lost_requests",
                                               "drills.retry_share",
                                               "drills.service_outage",
                                               NULL};
    const struct service_figure *worst = NULL;
    VEC_EACH(figure, figures) {
        if (!text_equal((*figure)->record.metric, outcome->key))
            continue;
        if (showcase_label(*figure, "percentile")) {
            if ((*figure)->result)
                add_figure(s, table, *figure, outcome);
        } else if (!worst || (*figure)->state > worst->state ||
                   (*figure)->record.kind == VALUE_UNAVAILABLE) {
            worst = *figure;
        }
    }
    if (worst && (worst->result || text_index(outcome->key, shown_anyway) >= 0))
        add_figure(s, table, worst, outcome);
    VEC_EACH(result, &s->d->verdict->gates) {
        if (!is_for((*result)->gate, outcome->key, id) ||
            !showcase_is_untold(s, *result))
            continue;
        struct cell state = showcase_state(s, *result);
        /* One reason often holds for all. */
        VEC_EACH(row, &table->table.rows)
            if (text_equal(row->cells.items[1].detail, state.detail))
                state.detail = NULL;
        draft_row(s->d, table, NULL,
                  (struct cell[]){{outcome->value}, state, promise_of(s, *result)});
    }
}

static enum mark mark_of(const char *state)
{
    static const char *const good[] = {"up", "healthy", "progress", "serving", NULL},
                             *const planned[] = {"fault", "raised", NULL},
                             *const bad[] = {"down", "losing requests", NULL};
    return text_index(state, good) >= 0      ? MARK_PASS
           : text_index(state, planned) >= 0 ? MARK_WARNING
           : text_index(state, bad) >= 0     ? MARK_FAIL
                                             : MARK_NONE;
}

static const char *stretch_text(struct showcase *s, const char *state, double from,
                                double until)
{
    return SAY(s->d, "%s from %s to %s", state, showcase_seconds(s, from),
               showcase_seconds(s, until));
}

static void add_lane(struct showcase *s, struct block *block, const char *part,
                     const service_list *stretches)
{
    static const struct label names[] = {
        {"drill", "The drill"}, {"confirm", "Confirmed"}, {"path", "Path"},
        {"alarm", "Alarm"},     {"job", "Job"},           {"management", "Management"},
        {"service", "Service"}};
    struct lane lane = {text_starts(part, "monitor")   ? SAY(s->d, "M%s", part + 1)
                        : text_starts(part, "replica") ? SAY(s->d, "R%s", part + 1)
                                                       : part};
    string_list words = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        lane.name = text_equal(part, names[i].key) ? names[i].value : lane.name;
    VEC_EACH(stretch, stretches) {
        const char *state = showcase_label(*stretch, "note");
        double from = showcase_second(*stretch),
               until = from + (*stretch)->record.number;
        if (isnan(from) || !state)
            continue;
        double last = lane.spans.count ? VEC_LAST(&lane.spans)->until : from;
        if (from - last > 0.01)
            VEC_PUSH(s->d->arena, &words, stretch_text(s, "a gap", last, from));
        VEC_PUSH(s->d->arena, &words, stretch_text(s, state, from, until));
        VEC_PUSH(s->d->arena, &lane.spans,
                 (struct time_span){from, until, mark_of(state), *VEC_LAST(&words)});
    }
    lane.text = draft_some(s->d, &words, TOLD_SPANS, "; ");
    VEC_PUSH(s->d->arena, &block->lanes, lane);
    draft_row(s->d, block, NULL, (struct cell[]){{lane.name}, {lane.text}});
}

static void add_timeline(struct showcase *s, const char *id,
                         const service_list *figures)
{
    service_list course = showcase_select(s, figures, "drills.course", NULL, NULL);
    string_list parts = {0};
    if (!course.count)
        return;
    struct block *block = draft_table(
        s->d, SAY(s->d, "%s: timeline", id),
        "Times count from the injection. Where nothing was seen, nothing is drawn.",
        "What|Course");
    block->kind = BLOCK_TIMELINE;
    block->origins = 1U << course.items[0]->run->origin;
    VEC_EACH(stretch, &course)
        draft_add_once(s->d, &parts, showcase_label(*stretch, "part"));
    VEC_EACH(part, &parts) {
        service_list own = showcase_select(s, &course, NULL, "part", *part);
        add_lane(s, block, *part, &own);
    }
}

static void add_drill(struct showcase *s, const char *id, bool may_fold)
{
    struct draft *d = s->d;
    const struct drill *drill =
        d->contract->drills ? drills_find(d->contract, id) : NULL;
    service_list figures = showcase_select(s, &s->figures, NULL, "drill", id);
    bool is_well = true;
    if (drill)
        add_declaration(d, drill);
    struct block *table =
        draft_table(d, SAY(d, "%s: outcomes", id), NULL, "Outcome|Result|Promised");
    for (size_t i = 0; i < COUNT_OF(outcomes); i++)
        add_outcome(s, table, id, &figures, &outcomes[i]);
    VEC_EACH(row, &table->table.rows)
        is_well &= row->cells.items[1].mark <= MARK_PASS;
    if (!figures.count)
        table->title = SAY(d, "%s: not tested", id);
    table->is_folded = !figures.count || (may_fold && is_well);
    draft_drop_if_empty(d);
    add_timeline(s, id, &figures);
}

static void make(struct model *model, struct section *section)
{
    struct draft draft = draft_open(model, section);
    struct showcase s = showcase_open(&draft, STAGE_DRILLS);
    string_list ids = {0};
    if (draft.contract->drills)
        VEC_EACH(drill, &draft.contract->drills->drills)
            draft_add_once(&draft, &ids, drill->id);
    VEC_EACH(figure, &s.figures)
        draft_add_once(&draft, &ids, showcase_label(*figure, "drill"));
    VEC_EACH(id, &ids)
        add_drill(&s, *id, ids.count > OPEN_DRILLS);
    showcase_close(&s);
}

const struct section_maker section_drills = {"drills", "Drills", make};
