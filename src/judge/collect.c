/* SPDX-License-Identifier: Apache-2.0 */
/* The judge's sink: hands each record to the gates that want it. */

#include <string.h>

#include "base/text.h"
#include "contract/methods.h"
#include "judge/cabling.h"
#include "judge/inference_runs.h"

enum { REJECTED_VALUES_KEPT = 6 };

#define LINK_METRIC "cable.rate"

/* Where the records of one metric go. */
struct route {
    VEC(struct tally *) tallies;
    bool is_software, of_one_node, is_kept, is_busbw, is_swept, is_training;
    bool is_for_contention, is_inference, is_uuid;
    host_link_list *links; /* for the cabling gate; else NULL */
    bool is_service;
    bool is_sites; /* in a table, since the contract gives the name a meaning of its own
                    */
};

static const struct route *route_of(struct judge *judge, const char *metric)
{
    struct map_entry *entry =
        map_entry(judge->arena, &judge->routes, &metric, sizeof metric);
    if (entry->value)
        return entry->value;
    struct route *route = entry->value = ARENA_NEW(judge->arena, struct route);
    const struct metric_info *info = metric_find(metric);
    route->is_software = info && (info->flags & METRIC_SOFTWARE);
    route->is_service = services_need(metric);
    route->is_kept = judge->keeps && judge->keeps(metric);
    route->is_busbw = strcmp(metric, "collective.busbw") == 0;
    route->is_uuid = strcmp(metric, "gpu.uuid") == 0;
    route->is_swept = route->is_busbw || strcmp(metric, "rdma.bandwidth") == 0;
    route->of_one_node = info && metric_stages(metric) == STAGE_BIT(STAGE_NODE);
    route->is_training = info && metric_stages(metric) == STAGE_BIT(STAGE_TRAIN);
    route->is_for_contention = judge->contract->contention && contention_needs(metric);
    route->is_inference = judge->contract->inference && info &&
                          metric_stages(metric) == STAGE_BIT(STAGE_INFERENCE);
    const struct topology *agreed = &judge->contract->cluster.topology;
    if (strcmp(metric, LINK_METRIC) == 0 && agreed->ports.count && !agreed->is_coarse)
        route->links = ARENA_NEW(judge->arena, host_link_list);
    EACH_TALLY(tally, judge)
        if (gate_takes(tally->gate, metric))
            VEC_PUSH(judge->arena, &route->tallies, tally);
    VEC_EACH(tally, &route->tallies)
        route->is_sites |= (*tally)->gate->purpose == GATE_JUDGES &&
                           !(*tally)->gate->optional &&
                           gate_has_limit((*tally)->gate) &&
                           !methods_find_metric(judge->contract, metric);
    return route;
}

static struct run_state *state_of(struct judge *judge, const struct run *run)
{
    if (judge->runs.count && (*VEC_LAST(&judge->runs))->run == run)
        return *VEC_LAST(&judge->runs);
    struct run_state *state = ARENA_NEW(judge->arena, struct run_state);
    *state = (struct run_state){.run = run,
                                .index = judge->runs.count,
                                .execution = state,
                                .transport = labels_get(run->facts, "transport"),
                                .settings = labels_get(run->facts, "nccl_settings")};
    VEC_PUSH(judge->arena, &judge->runs, state);
    return state;
}

/* Wrong data and its like stay strict, whoever used the name first. */
static const struct metric_info *info_of(const struct judge *judge,
                                         const struct run *run, const char *metric)
{
    const struct metric_info *info = metric_find(metric);
    return run->is_table && !metric_is_strict(info)
               ? methods_find_metric(judge->contract, metric)
               : info;
}

static struct group *group_of(struct judge *judge, struct tally *tally,
                              const char *metric, const struct labels *conditions,
                              const struct run *run)
{
    bool is_reference = run->is_reference;
    uint64_t key[] = {(uintptr_t)metric, (uint64_t)conditions->id << 1 | is_reference};
    struct map_entry *entry =
        map_entry(judge->arena, &tally->groups_by_key, key, sizeof key);
    if (!entry->value) {
        struct group *group = entry->value = ARENA_NEW(judge->arena, struct group);
        *group = (struct group){.metric = metric,
                                .info = info_of(judge, run, metric),
                                .conditions = conditions};
        VEC_PUSH(judge->arena, is_reference ? &tally->references : &tally->groups,
                 group);
    }
    return entry->value;
}

static void add_sample(struct judge *judge, struct group *group,
                       const struct record *record, struct sample sample)
{
    if (record->kind == VALUE_NUMBER) {
        group->unit = group->unit ? group->unit : record->unit;
        if (unit_agrees(record->unit, group->unit)) {
            sample.number = unit_convert(record->number, record->unit, group->unit);
        } else {
            sample.kind = VALUE_UNAVAILABLE;
            sample.has_odd_unit = true;
            sample.text = arena_printf(
                judge->arena, "it is given in '%s' and in '%s', which do not convert",
                group->unit->name, record->unit->name);
        }
    }
    VEC_PUSH(judge->arena, &group->samples, sample);
}

/* Remember a few values that a term turned away, to explain an empty gate. */
static void note_rejection(struct judge *judge, struct tally *tally,
                           const struct term *term, const struct view *view)
{
    string_list *values = &tally->rejected[term - tally->gate->where.items];
    const char *value = labels_get(view->all, term->key);
    if (!value || list_has(values, value))
        return;
    if (values->count == REJECTED_VALUES_KEPT) /* the last sizes are the largest */
        memmove(values->items, values->items + 1,
                --values->count * sizeof *values->items);
    VEC_PUSH(judge->arena, values, value);
}

/* Supplied hosts cannot make a result that names its own speak for others too. */
static const struct labels *facts_for(struct judge *judge, const struct route *route,
                                      const struct run *run,
                                      const struct record *record)
{
    const struct labels *facts = run->facts;
    if (run->asserted->count == 0)
        return facts;
    bool names_hosts = labels_get(record->labels, "hosts");
    bool names_node = labels_get(record->labels, "node") ||
                      (labels_get(facts, "node") && !labels_get(run->asserted, "node"));
    if (labels_get(run->asserted, "node") && names_hosts)
        facts = labels_with(judge->pool, facts, "node", NULL);
    if (labels_get(run->asserted, "peer") && (names_hosts || route->of_one_node))
        facts = labels_with(judge->pool, facts, "peer", NULL);
    if (labels_get(run->asserted, "hosts") && names_node)
        facts = labels_with(judge->pool, facts, "hosts", NULL);
    return facts;
}

static bool is_host_link(const struct run *run, const struct record *record)
{
    return !run->is_table && !run->is_reference &&
           labels_get(record->labels, "switch") &&
           !labels_get(record->labels, "peer_switch");
}

static void note_top_figure(struct run_state *state, const struct record *record)
{
    int64_t size = labels_integer(record->labels, "size", 0);
    if (record->kind == VALUE_NUMBER && size > state->top_size) {
        state->top_size = size;
        state->top_busbw = record->number;
    }
}

/* A table's column `out_of_bounds` counts the wrong data of the row's whole run,
 * whether or not a gate takes that row. A zero shows a clean rerun. */
static void take_bounds(struct judge *judge, struct run_state *state,
                        const struct labels *facts, const struct record *record)
{
    int64_t count = labels_integer(record->labels, "out_of_bounds", -1);
    if (count < 0 || !text_starts(record->metric, "collective."))
        return;
    const char *metric = pool_intern(judge->pool, "collective.wrong");
    const struct labels *labels =
        labels_with(judge->pool, record->labels, "size", NULL);
    const struct view *view =
        view_of(judge, facts, labels_with(judge->pool, labels, "buffers", NULL));
    struct record wrong = {metric, VALUE_NUMBER, .number = (double)count,
                           .unit = unit_find("count")};
    VEC_EACH(tally, &route_of(judge, metric)->tallies)
        if ((*tally)->gate->purpose == GATE_WRONG_DATA &&
            outcome_is_new(judge, *tally, TOPIC_BOUNDS, state->index, view->all->id, 0))
            add_sample(judge,
                       group_of(judge, *tally, metric, view->conditions, state->run),
                       &wrong,
                       (struct sample){.view = view,
                                       .run = state,
                                       .line = record->line,
                                       .order = judge->order++,
                                       .kind = VALUE_NUMBER});
}

static void take_record(void *context, const struct run *run,
                        const struct record *record)
{
    struct judge *judge = context;
    const struct route *route = route_of(judge, record->metric);
    struct run_state *state = state_of(judge, run);
    if (route->is_kept && !run->is_reference)
        current_keep(
            judge, state,
            view_of(judge, facts_for(judge, route, run, record), record->labels),
            record);
    if (run->is_table && !run->is_reference)
        take_bounds(judge, state, facts_for(judge, route, run, record), record);
    if (route->is_uuid && !run->is_reference)
        twins_keep(judge, run,
                   view_of(judge, facts_for(judge, route, run, record), record->labels),
                   record);
    if (route->is_busbw)
        note_top_figure(state, record);
    if (route->is_training)
        training_keep(judge, state, record);
    if (route->is_inference)
        inference_keep(judge, state, record);
    if (route->is_for_contention)
        contention_keep(judge, state, record);
    if (route->links && is_host_link(run, record)) {
        state->used = true;
        VEC_PUSH(
            judge->arena, route->links,
            (struct host_link){state, record->labels, record->number, record->line});
    }
    if (route->tallies.count == 0 && run->is_table && !state->failed_row &&
        screen_row_error(record->labels))
        state->failed_row = record->line;
    if (route->tallies.count == 0 && !route->is_software && !route->is_swept &&
        !route->is_service)
        return;
    const struct view *view =
        view_of(judge, facts_for(judge, route, run, record), record->labels);
    if (route->is_software && !run->is_reference)
        history_see_software(judge, run, record, view);
    if (route->is_service)
        services_keep(judge, state, view, record);
    uint32_t order = judge->order;
    VEC_EACH(entry, &route->tallies) {
        struct tally *tally = *entry;
        const struct term *term;
        if (route->is_sites && run->is_table && tally->gate->purpose == GATE_WRONG_DATA)
            continue;
        enum match match = match_where(tally->gate, run, view, &term);
        if (run->is_reference &&
            (match != MATCH_YES || (tally->gate->of != OF_BASELINE)))
            continue;
        tally->seen += !run->is_reference;
        if (match == MATCH_NO) {
            note_rejection(judge, tally, term, view);
            continue;
        }
        add_sample(
            judge, group_of(judge, tally, record->metric, view->conditions, run),
            record,
            (struct sample){.text = record->text,
                            .view = view,
                            .run = state,
                            .line = record->line,
                            .order = judge->order++,
                            .kind = (uint8_t)record->kind,
                            .use = match == MATCH_YES ? USE_COUNTS : USE_UNSURE});
    }
    if (route->is_swept && (judge->order == order || run->is_reference))
        sweeps_keep(judge, state, view, record);
}

static void take_run(void *context, const struct run *run)
{
    state_of(context, run);
}

const host_link_list *collected_host_links(struct judge *judge)
{
    const host_link_list *links =
        route_of(judge, pool_intern(judge->pool, LINK_METRIC))->links;
    return links && links->count ? links : NULL;
}

struct sink judge_sink(struct judge *judge)
{
    return (struct sink){take_record, take_run, judge};
}
