/* SPDX-License-Identifier: Apache-2.0
 * The collective, the storage, the ports and the switches over one stretch of time. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "report/sections/figures/common.h"
#include "report/sections/figures/contention.h"

enum { SLICES = 120, MOST_LINES = 6 };

struct slice {
    double sum, low, high; /* of the rates of its flows, in GB/s */
    size_t flows;
};

struct trace {
    const char *name;
    double bytes;
    struct slice slices[SLICES];
};
typedef VEC(struct trace *) trace_list;

struct timeline {
    struct draft *d;
    VEC(const struct occasion *) occasions;
    double from, until;
    unsigned origins;
    trace_list charts[FLOW_SWITCH + 1];
    struct map by_name;
    bool names_nodes; /* each load has a line of its own */
};

static const char *trace_name(const struct timeline *timeline,
                              const struct occasion *occasion, const struct flow *flow)
{
    if (occasion && flow->kind == FLOW_COLLECTIVE)
        return SAY(timeline->d, "%s, %s", figures_op_title(flow->name),
                   occasion->job == CONTENTION_TOGETHER ? "beside a load" : "alone");
    return flow->kind == FLOW_STORAGE && timeline->names_nodes
               ? SAY(timeline->d, "%s, %s", flow->node, flow->name)
               : flow->name;
}

static struct trace *trace_of(struct timeline *timeline, enum flow_kind kind,
                              const char *name)
{
    struct arena *arena = timeline->d->arena;
    uint64_t key = hash_text(kind, name);
    struct map_entry *entry = map_entry(arena, &timeline->by_name, &key, sizeof key);
    if (!entry->value) {
        struct trace *trace = entry->value = ARENA_NEW(arena, struct trace);
        trace->name = name;
        VEC_PUSH(arena, &timeline->charts[kind], trace);
    }
    return entry->value;
}

static void add_flow(struct timeline *timeline, const struct occasion *occasion,
                     const struct flow *flow)
{
    struct trace *trace =
        trace_of(timeline, flow->kind, trace_name(timeline, occasion, flow));
    double width = (timeline->until - timeline->from) / SLICES;
    for (int i = 0; i < SLICES; i++) {
        double from = timeline->from + i * width;
        struct flow_part part = flow_between(flow, from, from + width);
        struct slice *slice = &trace->slices[i];
        if (!(part.seconds > 0))
            continue;
        double rate = part.bytes / part.seconds / 1e9;
        slice->low = slice->flows ? fmin(slice->low, rate) : rate;
        slice->high = fmax(slice->high, rate);
        slice->sum += rate;
        slice->flows++;
        trace->bytes += part.bytes;
    }
}

static int busier_first(const void *first, const void *second)
{
    const struct trace *a = *(const struct trace *const *)first,
                       *b = *(const struct trace *const *)second;
    return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1)
                                : strcmp(a->name, b->name);
}

/* Slices without a figure stay in, as gaps, so that all charts span the same time. */
static struct line line_of(const struct timeline *timeline, const struct trace *trace)
{
    struct line line = {trace->name};
    double width = (timeline->until - timeline->from) / SLICES;
    for (int i = 0; i < SLICES; i++) {
        const struct slice *slice = &trace->slices[i];
        VEC_PUSH(timeline->d->arena, &line.points,
                 (struct point){timeline->from + (i + 0.5) * width,
                                slice->flows ? slice->sum / (double)slice->flows : NAN,
                                slice->flows > 1 ? slice->low : NAN,
                                slice->flows > 1 ? slice->high : NAN});
    }
    return line;
}

static void add_chart(struct timeline *timeline, enum flow_kind kind)
{
    static const struct {
        const char *title, *caption, *measure;
    } charts[] = {
        {"The collective", "Each twin, and each run beside a load.", "Bus bandwidth"},
        {"Storage", "A node's rate: first each load alone, then beside the collective.",
         "Storage rate"},
        {"Ports and interfaces", "The busiest; the mean of the nodes.",
         "Sent and received"},
        {"Switch ports", "The busiest, by the switch's own clock.", "Rate"},
    };
    trace_list *all = &timeline->charts[kind];
    struct draft *d = timeline->d;
    if (kind >= FLOW_PORT && all->count)
        qsort(all->items, all->count, sizeof *all->items, busier_first);
    while (kind >= FLOW_PORT && all->count &&
           (all->count > MOST_LINES || (*VEC_LAST(all))->bytes == 0))
        all->count--;
    if (all->count == 0)
        return;
    struct block *block =
        model_add_block(d->model, d->section, BLOCK_CHART, charts[kind].title);
    block->text = charts[kind].caption;
    block->origins = kind == FLOW_SWITCH ? 1U << ORIGIN_IMPORTED : timeline->origins;
    block->chart =
        (struct chart){{"Time", .kind = AXIS_TIME}, {charts[kind].measure, "GB/s"}};
    VEC_EACH(trace, all)
        VEC_PUSH(d->arena, &block->chart.lines, line_of(timeline, *trace));
}

static void take_occasion(struct timeline *timeline, const struct occasion *occasion)
{
    VEC_PUSH(timeline->d->arena, &timeline->occasions, occasion);
    timeline->origins |= 1U << occasion->attempt->stage_run->origin;
    timeline->names_nodes &= 2 * occasion->attempt->nodes.count <= MOST_LINES;
    VEC_EACH(flow, &occasion->flows) {
        timeline->from = fmin(timeline->from, (*flow)->stretches.items[0].from);
        timeline->until = fmax(timeline->until, VEC_LAST(&(*flow)->stretches)->until);
    }
}

/* From after the last trial that anything follows. */
static void choose_round(struct timeline *timeline, const struct contention *contention)
{
    struct occasion *const *all = contention->occasions.items;
    size_t end = contention->occasions.count;
    while (end && all[end - 1]->job == CONTENTION_TRIAL)
        end--;
    size_t first = end;
    while (first && all[first - 1]->job != CONTENTION_TRIAL)
        first--;
    for (; first < end; first++)
        take_occasion(timeline, all[first]);
}

void contention_add_timeline(struct draft *d, const struct contention *contention)
{
    struct timeline timeline = {d, .from = NAN, .until = NAN, .names_nodes = true};
    choose_round(&timeline, contention);
    if (!(timeline.until > timeline.from))
        return;
    VEC_EACH(occasion, &timeline.occasions)
        VEC_EACH(flow, &(*occasion)->flows)
            if ((*flow)->kind != FLOW_COMPUTE)
                add_flow(&timeline, *occasion, *flow);
    VEC_EACH(flow, &contention->switches)
        add_flow(&timeline, NULL, *flow);
    for (enum flow_kind kind = 0; kind <= FLOW_SWITCH; kind++)
        add_chart(&timeline, kind);
}
