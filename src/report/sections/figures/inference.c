/* SPDX-License-Identifier: Apache-2.0
 * The section on an inference service: what became of the requests, and how fast. */
#include "report/sections/figures/inference.h"

#include <math.h>
#include <stdlib.h>

#include "report/sections/figures/common.h"

typedef VEC(struct serving *) serving_list;

static bool is_of_search(const struct serving *serving)
{
    return text_equal(labels_get(serving->conditions, "job"), "search");
}

static uint64_t key_of(const struct service_figure *figure)
{
    static const char *const apart[] = {"node", "hosts", NULL}, *const within[] = {
                                                                    "percentile",
                                                                    "part", "second",
                                                                    NULL};
    uint64_t key = (uintptr_t)figure->run;
    for (const char *const *name = apart; *name; name++)
        key = hash_text(key, showcase_label(figure, *name));
    VEC_EACH(label, figure->conditions)
        if (text_index(label->key, within) < 0)
            key = hash_text(hash_text(key, label->key), label->value);
    return key;
}

/* A search's conclusion is no run of traffic. */
static bool is_traffic(const struct serving *serving)
{
    static const char *const metrics[] = {"inference.offered", "inference.completed",
                                          "inference.ttft",    "inference.itl",
                                          "inference.latency", NULL};
    VEC_EACH(figure, &serving->figures)
        if (text_index((*figure)->record.metric, metrics) >= 0)
            return true;
    return false;
}

static serving_list list_servings(struct showcase *s)
{
    serving_list all = {0}, kept = {0};
    struct map by_key = {0};
    VEC_EACH(figure, &s->figures) {
        uint64_t key = key_of(*figure);
        struct map_entry *entry = map_entry(s->d->arena, &by_key, &key, sizeof key);
        if (!entry->value) {
            entry->value = arena_copy(
                s->d->arena, &(struct serving){(*figure)->run, (*figure)->conditions},
                sizeof(struct serving));
            VEC_PUSH(s->d->arena, &all, entry->value);
        }
        struct serving *serving = entry->value;
        VEC_PUSH(s->d->arena, &serving->figures, *figure);
    }
    VEC_EACH(serving, &all)
        if (is_traffic(*serving))
            VEC_PUSH(s->d->arena, &kept, *serving);
    return kept;
}

static const struct service_figure *figure_in(struct showcase *s,
                                              const struct serving *serving,
                                              const char *name, const char *percentile)
{
    return showcase_find(&serving->figures, SAY(s->d, "inference.%s", name),
                         percentile ? "percentile" : NULL, percentile);
}

static struct cell value_in(struct showcase *s, const struct serving *serving,
                            const char *name, const char *percentile)
{
    const struct service_figure *figure = figure_in(s, serving, name, percentile);
    struct cell cell = showcase_value(s, figure);
    if (!figure || figure->record.kind != VALUE_NUMBER)
        return cell;
    /* One request in 10,000 must not be rounded away. */
    if (text_equal(name, "completion"))
        cell.text =
            SAY(s->d, "%s%%",
                number_format(floor(figure->record.number * 1e3 + 1e-6) / 1e3, 6).text);
    const char *uncertainty = showcase_label(figure, "measured_uncertainty");
    cell.detail = uncertainty ? SAY(s->d, "\u00b1 %s", uncertainty)
                              : showcase_label(figure, "note");
    return cell;
}

/* The last that missed a gate, or else that met one, or else ours. */
static const struct serving *choose(const serving_list *servings)
{
    const struct serving *chosen = NULL;
    int best = -1;
    VEC_EACH(serving, servings) {
        bool has_missed = (*serving)->run->status == RUN_FAILED, has_met = false;
        VEC_EACH(figure, &(*serving)->figures) {
            has_missed |= (*figure)->state >= READING_WAIVED;
            has_met |= (*figure)->state == READING_MET;
        }
        int rank = 8 * !is_of_search(*serving) + (has_missed ? 4 : 2 * has_met) +
                   text_equal((*serving)->run->format, "inference");
        chosen = rank >= best ? *serving : chosen;
        best = rank > best ? rank : best;
    }
    return chosen;
}

static struct cell run_cell(struct showcase *s, const struct serving *serving)
{
    const struct run *run = serving->run;
    struct cell cell = model_cite_cell(s->d->model, run->file,
                                       run->reason ? run->reason_line : run->line);
    cell.detail = run->reason;
    cell.mark = run->status == RUN_FAILED ? MARK_FAIL
                : run->status == RUN_OK   ? MARK_NONE
                                          : MARK_UNTESTED;
    return cell;
}

static void add_accounting(struct showcase *s, const serving_list *servings)
{
    static const char *const names[] = {"offered",     "completed", "rejected",
                                        "failed",      "timed_out", "wrong",
                                        "unaccounted", "completion"};
    struct block *table = draft_table(
        s->d, "What became of the requests",
        "Each offered request has one outcome, unless its run was cut short.",
        "Run|Offered|Completed|Rejected|Failed|Timed out|Wrong|No outcome|Completion");
    VEC_EACH(serving, servings) {
        if (is_of_search(*serving) || !figure_in(s, *serving, "completed", NULL) ||
            !draft_has_room(table))
            continue;
        struct cell cells[1 + COUNT_OF(names)] = {run_cell(s, *serving)};
        for (size_t i = 0; i < COUNT_OF(names); i++)
            cells[1 + i] = value_in(s, *serving, names[i], NULL);
        draft_row(s->d, table, NULL, cells);
    }
    draft_drop_if_empty(s->d);
}

static void add_tails(struct showcase *s, const struct serving *serving, size_t runs)
{
    static const struct label rows[] = {{"ttft", "First token"},
                                        {"itl", "Between tokens"},
                                        {"tpot", "For each token"},
                                        {"latency", "Whole reply"}};
    static const char *const tails[] = {"50", "90", "95", "99", "99.9"};
    struct block *table = draft_table(
        s->d, "Tails",
        SAY(s->d, "A gate adds the measured uncertainty (\u00b1) before it compares.%s",
            runs > 1 ? SAY(s->d, " These figures, and those that follow, are of %s:%u.",
                           draft_portable(s->d, serving->run->file), serving->run->line)
                     : ""),
        "Time|Median|p90|p95|p99|p99.9|Limit");
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        struct cell cells[2 + COUNT_OF(tails)] = {{rows[row].value}}, limit = {0};
        string_list limits = {0};
        bool has_any = false;
        for (size_t i = 0; i < COUNT_OF(tails); i++) {
            const struct service_figure *figure =
                figure_in(s, serving, rows[row].key, tails[i]);
            cells[1 + i] = value_in(s, serving, rows[row].key, tails[i]);
            has_any |= figure != NULL;
            if (figure && !figure->result)
                cells[1 + i].mark = MARK_NONE;
            if (!figure || !figure->result)
                continue;
            limit = showcase_limit(s, figure);
            VEC_PUSH(s->d->arena, &limits, SAY(s->d, "p%s %s", tails[i], limit.text));
        }
        limit.text = text_join(s->d->arena, &limits, "; ");
        cells[1 + COUNT_OF(tails)] = limit;
        if (has_any)
            draft_row(s->d, table, NULL, cells);
    }
    draft_drop_if_empty(s->d);
}

struct figure_row {
    const char *name, *title, *percentile;
};

static void add_figures(struct showcase *s, const struct serving *serving,
                        const char *title, const struct figure_row *rows)
{
    struct block *table = draft_table(s->d, title, NULL, "Figure|Result|Limit");
    for (const struct figure_row *row = rows; row->name; row++) {
        const struct service_figure *figure =
            figure_in(s, serving, row->name, row->percentile);
        if (figure && (figure->record.kind == VALUE_NUMBER || !row->percentile))
            draft_row(s->d, table, NULL,
                      (struct cell[]){{row->title},
                                      value_in(s, serving, row->name, row->percentile),
                                      showcase_limit(s, figure)});
    }
    draft_drop_if_empty(s->d);
}

static const struct figure_row work_rows[] = {
    {"offered_rate", "Offered"},
    {"request_rate", "Completed"},
    {"throughput", "Output of completed requests"},
    {"length", "Output, of what was asked for"},
    {"checked", "Known answers that came back"},
    {"leaks", "Replies with another tenant's marker"},
    {"retries", "Retries"},
    {NULL}};

static const struct figure_row side_rows[] = {
    {"unreconciled", "Difference between their counts"},
    {"send_lag", "How late the client sent: median", "50"},
    {"send_lag", "How late the client sent: p99", "99"},
    {NULL}};

static double rate_of(const struct serving *serving)
{
    const char *text = labels_get(serving->conditions, "rate");
    double rate;
    return text && number_parse(text, &rate) ? rate : 0;
}

static int by_rate(const void *first, const void *second)
{
    const struct serving *a = *(struct serving *const *)first,
                         *b = *(struct serving *const *)second;
    if (rate_of(a) != rate_of(b))
        return rate_of(a) < rate_of(b) ? -1 : 1;
    return (a->run->sequence > b->run->sequence) -
           (a->run->sequence < b->run->sequence);
}

static void add_search(struct showcase *s, const serving_list *servings)
{
    serving_list steps = {0};
    VEC_EACH(serving, servings)
        if (is_of_search(*serving))
            VEC_PUSH(s->d->arena, &steps, *serving);
    if (!steps.count)
        return;
    qsort((void *)steps.items, steps.count, sizeof(struct serving *), by_rate);
    struct block *table = draft_table(s->d, "The search for the highest rate",
                                      "The same requests, at other rates.",
                                      "Rate|Completion|First token, p99|Between "
                                      "tokens, p99|Whole reply, p99|Output|Run");
    VEC_EACH(step, &steps)
        if (draft_has_room(table))
            draft_row(s->d, table, NULL,
                      (struct cell[]){{SAY(s->d, "%s requests/s",
                                           number_format(rate_of(*step), 6).text)},
                                      value_in(s, *step, "completion", NULL),
                                      value_in(s, *step, "ttft", "99"),
                                      value_in(s, *step, "itl", "99"),
                                      value_in(s, *step, "latency", "99"),
                                      value_in(s, *step, "throughput", NULL),
                                      run_cell(s, *step)});
}

static void add_highest_rate(struct showcase *s)
{
    service_list all =
        showcase_select(s, &s->figures, "inference.max_rate", NULL, NULL);
    struct block *table = draft_table(s->d, "The highest rate that met the gates", NULL,
                                      "Rate|The lowest that missed|Limit");
    VEC_EACH(figure, &all) {
        const char *missed = showcase_label(*figure, "less_than");
        struct cell rate = showcase_value(s, *figure);
        rate.detail = rate.detail ? rate.detail : showcase_label(*figure, "doubt");
        if (draft_has_room(table))
            draft_row(s->d, table, NULL,
                      (struct cell[]){rate,
                                      {missed && char_is_digit(*missed)
                                           ? SAY(s->d, "%s requests/s", missed)
                                           : "none"},
                                      showcase_limit(s, *figure)});
    }
    draft_drop_if_empty(s->d);
}

static void add_profile(struct showcase *s, const struct serving *serving)
{
    static const struct label facts[] = {
        {"url", "URL"}, {"api", "API"}, {"build", "Build"}};
    struct block *block = model_add_block(s->d->model, s->d->section, BLOCK_FIELDS,
                                          "The service's profile");
    draft_field(s->d, block, "Model",
                (struct cell){labels_get(serving->conditions, "model")});
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        const struct service_figure *figure = figure_in(s, serving, facts[i].key, NULL);
        draft_field(s->d, block, facts[i].value,
                    (struct cell){figure ? figure->record.text : NULL});
    }
    draft_field(s->d, block, "Traffic",
                (struct cell){labels_get(serving->conditions, "traffic"),
                              .is_code = true,
                              .detail = "a retest must have the same digest"});
    draft_drop_if_empty(s->d);
}

static void add_roles(struct showcase *s)
{
    static const struct {
        const char *what, *role, *layer;
    } roles[] = {{"The account of requests, their answers and their tails", "Service",
                  "workload"},
                 {"Replicas that stop or restart", "Platform", "scheduler"},
                 {"Events of GPUs and other devices", "Platform", "hardware"},
                 {"Witnessing the run, and taking over this profile", "Operations"}};
    struct block *table =
        draft_table(s->d, "Who answers for what", NULL, "What|Role|Party");
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        draft_row(
            s->d, table, NULL,
            (struct cell[]){{roles[i].what},
                            {roles[i].role},
                            {roles[i].layer ? draft_layer_owner(s->d, roles[i].layer)
                                            : "whoever signs this folder"}});
}

static void make(struct model *model, struct section *section)
{
    struct draft draft = draft_open(model, section);
    struct showcase s = showcase_open(&draft, STAGE_INFERENCE);
    serving_list servings = list_servings(&s);
    const struct serving *chosen = choose(&servings);
    if (!chosen)
        return;
    add_accounting(&s, &servings);
    if (!is_of_search(chosen)) {
        add_tails(&s, chosen, servings.count);
        inference_add_charts(&s, chosen);
        add_figures(&s, chosen, "Work done", work_rows);
        add_figures(&s, chosen, "Client beside server", side_rows);
    }
    add_search(&s, &servings);
    add_highest_rate(&s);
    add_profile(&s, chosen);
    add_roles(&s);
    showcase_add_untold(&s);
    showcase_close(&s);
}

const struct section_maker section_inference = {"inference", "Inference", make};
