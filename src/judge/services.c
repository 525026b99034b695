/* SPDX-License-Identifier: Apache-2.0
 * Keeps their records, and reads the gates' marks off them. It decides nothing. */
#include "judge/services.h"

#include "base/text.h"
#include "judge/tally.h"

struct service_record {
    struct record record;
    const struct run_state *state;
    const struct view *view;
};

bool services_need(const char *metric)
{
    stage_set stages = metric_stages(metric);
    return metric_find(metric) &&
           (stages == STAGE_BIT(STAGE_STORAGE) || stages == STAGE_BIT(STAGE_SOAK) ||
            stages == STAGE_BIT(STAGE_INFERENCE) ||
            stages == STAGE_BIT(STAGE_SCHEDULER) || stages == STAGE_BIT(STAGE_DRILLS));
}

void services_keep(struct judge *judge, const struct run_state *state,
                   const struct view *view, const struct record *record)
{
    if (state->run->is_reference || experiment_is_marked(state->run))
        return;
    struct service_record *kept = ARENA_NEW(judge->arena, struct service_record);
    *kept = (struct service_record){*record, state, view};
    kept->record.labels = view->all;
    VEC_PUSH(judge->arena, &judge->service_records, kept);
}

const char *services_text(const struct judge *judge, const struct run *run,
                          const char *metric)
{
    VEC_EACH(kept, &judge->service_records)
        if ((*kept)->state->run == run && (*kept)->record.kind == VALUE_TEXT &&
            text_equal((*kept)->record.metric, metric))
            return (*kept)->record.text;
    return NULL;
}

struct gathering {
    struct judge *judge;
    struct arena *arena, scratch;
    struct map by_key, by_line;
    service_list figures;
    bool is_by_run;
};

static struct map_entry *entry_of(struct gathering *g, const char *metric,
                                  const struct view *view,
                                  const struct run_state *state)
{
    uint64_t key[] = {hash_text(0, metric), view->conditions->id,
                      view->place->labels->id, g->is_by_run ? state->index : 0};
    return map_entry(&g->scratch, &g->by_key, key, sizeof key);
}

static struct map_entry *line_entry(struct gathering *g, const char *metric,
                                    const struct labels *labels, const char *file,
                                    unsigned line)
{
    uint64_t key[] = {hash_text(hash_text(0, metric), file), labels->id, line};
    return map_entry(&g->scratch, &g->by_line, key, sizeof key);
}

static bool replaces(const struct service_record *kept,
                     const struct service_figure *old)
{
    const struct record *record = &kept->record;
    int better = (int)metric_find(record->metric)->better;
    if ((kept->state->run->status == RUN_OK) != (old->run->status == RUN_OK))
        return old->run->status != RUN_OK;
    if (record->kind != VALUE_NUMBER || old->record.kind != VALUE_NUMBER)
        return record->kind != VALUE_UNAVAILABLE;
    return better == BETTER_HIGHER  ? record->number < old->record.number
           : better == BETTER_LOWER ? record->number > old->record.number
                                    : true;
}

static void take(struct gathering *g, const struct service_record *kept)
{
    struct map_entry *entry = entry_of(g, kept->record.metric, kept->view, kept->state);
    struct service_figure *figure = entry->value;
    if (!figure) {
        figure = entry->value = ARENA_NEW(g->arena, struct service_figure);
        figure->conditions = kept->view->conditions;
        VEC_PUSH(g->arena, &g->figures, figure);
    }
    if (!figure->runs++ || replaces(kept, figure)) {
        figure->record = kept->record;
        figure->run = kept->state->run;
    }
    line_entry(g, kept->record.metric, kept->view->all, kept->state->run->file,
               kept->record.line)
        ->value = (void *)kept;
}

static void mark(struct service_figure *figure, const struct gate_result *result,
                 enum reading_state state)
{
    if (figure && (!figure->result || state > figure->state)) {
        figure->result = result;
        figure->state = state;
    }
}

static void mark_failure(struct gathering *g, const struct gate_result *result,
                         const struct observation *failure)
{
    const struct service_record *kept =
        failure->metric && failure->labels && failure->file
            ? line_entry(g, failure->metric, failure->labels, failure->file,
                         failure->line)
                  ->value
            : NULL;
    if (!kept)
        return;
    struct service_figure *figure =
        entry_of(g, failure->metric, kept->view, kept->state)->value;
    figure->record = kept->record;
    figure->run = kept->state->run;
    mark(figure, result, failure->waiver ? READING_WAIVED : READING_FAILED);
}

static void mark_gate(struct gathering *g, const struct tally *tally)
{
    const struct gate_result *result = tally->result;
    VEC_EACH(group, &tally->groups)
        VEC_EACH(sample, &(*group)->samples)
            mark(entry_of(g, (*group)->metric, sample->view, sample->run)->value,
                 result,
                 sample->use == USE_COUNTS && result->state == STATE_PASS
                     ? READING_MET
                     : READING_SHOWN);
    VEC_EACH(failure, &result->failures)
        mark_failure(g, result, failure);
}

static bool is_current(const struct judge *judge, const struct service_record *kept,
                       stage_set stages)
{
    const struct place *place = kept->view->place;
    return metric_stages(kept->record.metric) == stages && !kept->state->copy &&
           !place->foreign && !history_is_spared(judge, &place->hosts) &&
           !history_change_since(judge, kept->state->run->sequence, &place->hosts,
                                 stages);
}

/* Points of two runs would make a course that never was. */
static bool is_of_last_course(struct gathering *g, struct map *lasts,
                              const struct service_record *kept)
{
    const struct labels *labels = kept->view->all;
    if (g->is_by_run || !text_ends(kept->record.metric, ".course"))
        return true;
    const char *key[] = {labels_get(labels, "test"), labels_get(labels, "drill")};
    struct map_entry *entry = map_entry(&g->scratch, lasts, key, sizeof key);
    entry->value = entry->value ? entry->value : (void *)kept->state;
    return entry->value == kept->state;
}

static service_list gather(struct judge *judge, struct arena *arena, enum stage stage,
                           bool is_by_run)
{
    struct gathering g = {judge, arena, .is_by_run = is_by_run};
    struct map lasts = {0};
    VEC(const struct service_record *) current = {0};
    for (size_t i = judge->service_records.count; i-- > 0;) {
        const struct service_record *kept = judge->service_records.items[i];
        if (is_current(judge, kept, STAGE_BIT(stage)) &&
            is_of_last_course(&g, &lasts, kept))
            VEC_PUSH(&g.scratch, &current, kept);
    }
    for (size_t i = current.count; i-- > 0;)
        take(&g, current.items[i]);
    EACH_TALLY(tally, judge)
        if (g.figures.count && tally->gate->purpose == GATE_JUDGES &&
            (tally->gate->stages & STAGE_BIT(stage)))
            mark_gate(&g, tally);
    arena_release(&g.scratch);
    return g.figures;
}

service_list services_figures(struct judge *judge, struct arena *arena,
                              enum stage stage)
{
    return gather(judge, arena, stage, false);
}

service_list services_figures_by_run(struct judge *judge, struct arena *arena,
                                     enum stage stage)
{
    return gather(judge, arena, stage, true);
}
