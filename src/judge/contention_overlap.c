/* SPDX-License-Identifier: Apache-2.0
 * Whether a load moved data on every node while something was timed, and how much. */
#include "base/hostlist.h"
#include "judge/contention_parts.h"

/* Of a sum of time stamps. */
#define ROUNDING_S 1e-4

/* How far the timed part may lie from where this node's clock puts it. */
static double slack_of(const struct occasion *occasion, const char *node)
{
    return text_equal(node, occasion->clock)
               ? 0
               : contention_clock(occasion, node).doubt +
                     contention_clock(occasion, occasion->clock).doubt;
}

/* Time that the evidence does not cover counts as idle. */
static double idle_seconds(const struct flow *flow, double from, double until)
{
    double idle = until - from;
    VEC_EACH(second, &flow->stretches)
        if (second->bytes > 0)
            idle -= fmax(0, fmin(until, second->until) - fmax(from, second->from));
    return idle;
}

static bool is_busy(const struct judge *judge, const struct occasion *occasion,
                    const struct flow *flow)
{
    double slack = slack_of(occasion, flow->node),
           allowed = judge->contract->contention->idle_share *
                     (occasion->until - occasion->from);
    return idle_seconds(flow, occasion->from - slack, occasion->until + slack) <=
           allowed + ROUNDING_S;
}

static const char *flow_gap(struct judge *judge, const struct occasion *occasion,
                            const struct flow *flow)
{
    const struct contract *contract = judge->contract;
    if (!flow)
        return "left no record of its bytes";
    if (flow->is_cached)
        return "read from the node's cache, and not from the storage";
    if (!text_equal(flow->protocol, storage_protocol(contract->storage)))
        return "did not use the contract's protocol";
    return is_busy(judge, occasion, flow)
               ? NULL
               : "is not shown to have moved data throughout the timed part";
}

static const char *path_gap(struct judge *judge, const struct occasion *occasion,
                            enum storage_path path)
{
    const char *name = storage_path_names[path], *first = NULL;
    struct map flows = {0};
    string_list nodes = {0};
    VEC_EACH(flow, &occasion->flows)
        if ((*flow)->kind == FLOW_STORAGE && text_equal((*flow)->name, name))
            map_put(judge->arena, &flows, (*flow)->node, *flow);
    VEC_EACH(node, &occasion->attempt->nodes) {
        const char *gap = isnan(contention_clock(occasion, *node).offset)
                              ? "has no known clock"
                              : flow_gap(judge, occasion, map_get(&flows, *node));
        first = first ? first : gap;
        if (gap && text_equal(gap, first))
            VEC_PUSH(judge->arena, &nodes, *node);
    }
    return first ? arena_printf(judge->arena, "the %s load on %s %s", name,
                                hostlist_compress(judge->arena, &nodes), first)
                 : NULL;
}

struct gpu_count {
    int seen, busy;
};

static const char *compute_gap(struct judge *judge, const struct occasion *occasion)
{
    struct map counts = {0};
    string_list nodes = {0};
    VEC_EACH(flow, &occasion->flows) {
        if ((*flow)->kind != FLOW_COMPUTE)
            continue;
        struct gpu_count *count = map_get(&counts, (*flow)->node);
        if (!count) {
            count = ARENA_NEW(judge->arena, struct gpu_count);
            map_put(judge->arena, &counts, (*flow)->node, count);
        }
        count->seen++;
        count->busy += is_busy(judge, occasion, *flow);
    }
    VEC_EACH(node, &occasion->attempt->nodes) {
        const struct gpu_count *count = map_get(&counts, *node);
        if (!count || count->busy < count->seen ||
            count->busy < judge->contract->cluster.gpus_per_node)
            VEC_PUSH(judge->arena, &nodes, *node);
    }
    return nodes.count
               ? arena_printf(judge->arena,
                              "the compute load on %s is not shown to have kept "
                              "every GPU busy throughout the timed part",
                              hostlist_compress(judge->arena, &nodes))
               : NULL;
}

const char *contention_load_gap(struct judge *judge, const struct occasion *occasion)
{
    const char *gap = NULL;
    for (enum storage_path path = 0; !gap && path < STORAGE_PATHS; path++)
        if (contention_load_takes(occasion->load, path))
            gap = path_gap(judge, occasion, path);
    return !gap && contention_load_computes(occasion->load)
               ? compute_gap(judge, occasion)
               : gap;
}

/* A second that reaches beyond the timed part may have had the storage to itself. */
static double node_rate(const struct occasion *occasion, const struct flow *flow)
{
    double slack = slack_of(occasion, flow->node), bytes = 0, seconds = 0;
    VEC_EACH(second, &flow->stretches) {
        if (second->from >= occasion->from + slack - ROUNDING_S &&
            second->until <= occasion->until - slack + ROUNDING_S) {
            bytes += second->bytes;
            seconds += second->until - second->from;
        }
    }
    return seconds > 0 ? bytes / seconds : NAN;
}

double contention_load_rate(const struct occasion *occasion, enum storage_path path)
{
    double rate = 0;
    VEC_EACH(flow, &occasion->flows)
        if ((*flow)->kind == FLOW_STORAGE &&
            text_equal((*flow)->name, storage_path_names[path]))
            rate += node_rate(occasion, *flow);
    return rate > 0 ? rate : NAN;
}

double contention_compute_rate(const struct occasion *occasion)
{
    double rate = 0;
    VEC_EACH(flow, &occasion->flows)
        if ((*flow)->kind == FLOW_COMPUTE)
            rate += node_rate(occasion, *flow);
    return rate > 0 ? rate : NAN;
}
