/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps records as they are read, and screens them as a gate would. */

#include "judge/current.h"

#include "base/text.h"
#include "judge/inference_runs.h"
#include "judge/tally.h"

enum { PAGE_RECORDS = 1024 };

struct kept {
    const char *metric;
    const struct unit *unit;
    struct sample sample;
};

struct kept_page {
    struct kept_page *next;
    size_t count;
    struct kept items[PAGE_RECORDS];
};

struct citation {
    const char *metric, *file;
    const struct labels *labels;
    uint64_t line;
};

void current_begin(struct judge *judge, bool (*keeps)(const char *metric))
{
    judge->keeps = keeps;
}

void current_keep(struct judge *judge, struct run_state *state, const struct view *view,
                  const struct record *record)
{
    if (!judge->kept_last || judge->kept_last->count == PAGE_RECORDS) {
        struct kept_page *page = ARENA_NEW(judge->arena, struct kept_page);
        *(judge->kept_last ? &judge->kept_last->next : &judge->kept_first) = page;
        judge->kept_last = page;
    }
    judge->kept_last->items[judge->kept_last->count++] =
        (struct kept){record->metric,
                      record->unit,
                      {.number = record->number,
                       .text = record->text,
                       .view = view,
                       .run = state,
                       .line = record->line,
                       .kind = (uint8_t)record->kind}};
}

stage_set current_stages(const char *metric, const struct labels *conditions)
{
    stage_set stages = metric_stages(metric);
    int64_t nodes = labels_integer(conditions, "nodes", 0);
    return stages == STAGES_COLLECTIVE && nodes ? STAGE_BIT(stage_of_collective(nodes))
                                                : stages;
}

static struct map index_superseded(const struct judge *judge, struct arena *arena)
{
    struct map index = {0};
    EACH_TALLY(tally, judge) {
        VEC_EACH(miss, &tally->result->superseded) {
            struct citation key = {miss->metric, miss->file, miss->labels, miss->line};
            map_entry(arena, &index, &key, sizeof key)->value = miss;
        }
    }
    return index;
}

static bool is_own_run(struct judge *judge, const struct sample *sample)
{
    static const struct gate any_gate = {0};
    const struct run_state *state = sample->run;
    return !state->copy && !experiment_is_marked(state->run) &&
           !experiment_override(judge, &any_gate, state) && !inference_is_search(state);
}

static bool is_in_doubt(struct judge *judge, const struct kept *kept)
{
    struct group group = {
        .metric = kept->metric, .info = metric_find(kept->metric), .unit = kept->unit};
    return (kept->sample.run->run->is_table &&
            screen_row_error(kept->sample.view->all)) ||
           screen_row_doubt(judge, &group, &kept->sample);
}

static bool is_current(struct judge *judge, const struct map *superseded,
                       const struct kept *kept)
{
    const struct view *view = kept->sample.view;
    const struct run *run = kept->sample.run->run;
    struct citation key = {kept->metric, run->file, view->all, kept->sample.line};
    if (view->place->foreign || history_is_spared(judge, &view->place->hosts) ||
        !is_own_run(judge, &kept->sample) || is_in_doubt(judge, kept) ||
        map_find(superseded, &key, sizeof key))
        return false;
    return !judge->changes.count ||
           !history_change_since(judge, run->sequence, &view->place->hosts,
                                 current_stages(kept->metric, view->conditions));
}

void current_visit(struct judge *judge, current_visitor *visit, void *context)
{
    struct arena scratch = {0};
    struct map superseded = index_superseded(judge, &scratch);
    for (const struct kept_page *page = judge->kept_first; page; page = page->next) {
        for (const struct kept *kept = page->items; kept < page->items + page->count;
             kept++) {
            const struct sample *sample = &kept->sample;
            if (is_current(judge, &superseded, kept))
                visit(context,
                      &(struct current){kept->metric, sample->kind, sample->number,
                                        kept->unit, sample->text,
                                        sample->view->place->labels,
                                        sample->view->conditions,
                                        sample->run->run->status == RUN_OK});
        }
    }
    arena_release(&scratch);
}
