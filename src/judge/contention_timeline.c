/* SPDX-License-Identifier: Apache-2.0
 * Gathers the runs of each task of the stage `contention`, and puts them on one clock.
 */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "judge/contention_parts.h"

#define SWITCH_METRIC "contention.switch_bytes"

bool contention_owns(const struct run *run)
{
    return run->origin != ORIGIN_IMPORTED && !run->is_table &&
           text_equal(labels_get(run->facts, "experiment"), CONTENTION_EXPERIMENT);
}

bool contention_needs(const char *metric)
{
    return text_starts(metric, "contention.") ||
           text_equal(metric, "collective.busbw") ||
           text_equal(metric, "collective.slow_iterations");
}

void contention_keep(struct judge *judge, struct run_state *state,
                     const struct record *record)
{
    if (record->kind != VALUE_NUMBER ||
        (!contention_owns(state->run) && !text_equal(record->metric, SWITCH_METRIC)))
        return;
    if (!state->timed)
        state->timed = ARENA_NEW(judge->arena, struct kept_records);
    VEC_PUSH(judge->arena, &state->timed->records, *record);
}

struct clock_error contention_clock(const struct occasion *occasion, const char *node)
{
    const json_t *agent = json_object_get(
        json_object_get(occasion->attempt->stage_run->details, "agents"), node);
    return (struct clock_error){json_get_number(agent, "clock_offset_us", NAN) / 1e6,
                                json_get_number(agent, "round_trip_us", NAN) / 2e6};
}

struct flow_part flow_between(const struct flow *flow, double from, double until)
{
    struct flow_part part = {0};
    VEC_EACH(stretch, &flow->stretches) {
        double seconds = fmin(until, stretch->until) - fmax(from, stretch->from);
        if (seconds > 0) {
            part.seconds += seconds;
            part.bytes += stretch->bytes * seconds / (stretch->until - stretch->from);
        }
    }
    return part;
}

/* A run's flows are the last in the list. */
static struct flow *flow_of(struct judge *judge, flow_list *flows, struct flow wanted)
{
    for (size_t i = flows->count; i-- && flows->items[i]->node == wanted.node;)
        if (flows->items[i]->kind == wanted.kind &&
            text_equal(flows->items[i]->name, wanted.name))
            return flows->items[i];
    struct flow *flow = arena_copy(judge->arena, &wanted, sizeof wanted);
    VEC_PUSH(judge->arena, flows, flow);
    return flow;
}

static struct stretch stretch_of(const struct occasion *occasion, const char *node,
                                 const struct record *record)
{
    double offset = contention_clock(occasion, node).offset;
    return (struct stretch){(double)record->from_us / 1e6 - offset,
                            (double)record->until_us / 1e6 - offset, record->number};
}

static void add_stretch(struct judge *judge, struct occasion *occasion,
                        struct flow wanted, struct stretch stretch)
{
    if (!wanted.name || !(stretch.until > stretch.from))
        return;
    struct flow *flow = flow_of(judge, &occasion->flows, wanted);
    VEC_PUSH(judge->arena, &flow->stretches, stretch);
}

/* What is added up over the runs of an occasion. */
struct sums {
    size_t rows, timed_rows, counted_rows;
    double slowness, slow_iterations;
    struct stretch watch; /* of the first node */
};

static void take_collective(struct judge *judge, struct occasion *occasion,
                            const struct run_state *state, struct sums *sums)
{
    double busbw = 0;
    VEC_EACH(record, &state->timed->records) {
        if (text_equal(record->metric, "collective.busbw")) {
            busbw = record->number;
            sums->slowness += 1 / busbw;
            if (sums->rows++)
                continue;
            occasion->file = state->run->file;
            occasion->line = record->line;
            occasion->facts = labels_with(judge->pool, occasion->facts, "size",
                                          labels_get(record->labels, "size"));
        } else if (text_equal(record->metric, "collective.slow_iterations")) {
            sums->counted_rows++;
            sums->slow_iterations += record->number;
        } else {
            struct stretch row = stretch_of(occasion, occasion->clock, record);
            row.bytes = busbw * 1e9 * (row.until - row.from);
            sums->timed_rows++;
            occasion->from = fmin(occasion->from, row.from);
            occasion->until = fmax(occasion->until, row.until);
            add_stretch(
                judge, occasion,
                (struct flow){FLOW_COLLECTIVE, labels_get(occasion->facts, "op")}, row);
        }
    }
}

static void take_node(struct judge *judge, struct occasion *occasion,
                      const struct run_state *state, struct sums *sums)
{
    const char *node = labels_get(state->run->facts, "node");
    for (size_t i = 0; node && i < state->timed->records.count; i++) {
        const struct record *record = &state->timed->records.items[i];
        const struct labels *own = record->labels;
        struct stretch stretch = stretch_of(occasion, node, record);
        if (text_equal(record->metric, "contention.storage_bytes"))
            add_stretch(
                judge, occasion,
                (struct flow){FLOW_STORAGE, labels_get(own, "test"), node,
                              .is_cached = text_equal(labels_get(own, "cache"), "warm"),
                              .protocol = labels_get(state->run->facts, "protocol")},
                stretch);
        else if (text_equal(record->metric, "contention.port_bytes"))
            add_stretch(judge, occasion,
                        (struct flow){FLOW_PORT, labels_get(own, "nic"), node},
                        stretch);
        else if (text_equal(record->metric, "contention.operations"))
            add_stretch(judge, occasion,
                        (struct flow){FLOW_COMPUTE, labels_get(own, "gpu"), node},
                        stretch);
        else if (text_equal(node, occasion->clock))
            sums->watch = stretch;
    }
}

/* A load that could not begin is why the collective never did, and it comes first. */
static void take_run(struct judge *judge, struct occasion *occasion,
                     const struct run_state *state, struct sums *sums)
{
    const struct run *run = state->run;
    bool is_collective = run_yields(run, "collective.busbw");
    if (run->status > (occasion->broken ? occasion->broken->status : RUN_OK))
        occasion->broken = run;
    VEC_EACH(finding, &run->findings)
        if (finding->severity != SEVERITY_P3 ||
            (!is_collective && occasion->job == CONTENTION_TOGETHER))
            VEC_PUSH(judge->arena, &occasion->findings, *finding);
    if (is_collective && !occasion->first) {
        occasion->first = state;
        occasion->facts = run->facts;
    }
    if (state->timed)
        (is_collective ? take_collective : take_node)(judge, occasion, state, sums);
}

/* Rows are of equal bytes, so their harmonic mean is the rate of all. */
static void settle(struct judge *judge, struct occasion *occasion,
                   const struct sums *sums)
{
    occasion->busbw = sums->rows ? (double)sums->rows / sums->slowness : NAN;
    occasion->slow_iterations =
        sums->rows && sums->counted_rows == sums->rows ? sums->slow_iterations : NAN;
    if (sums->rows && sums->timed_rows == sums->rows)
        return;
    struct stretch watch = sums->watch;
    occasion->is_bracketed = occasion->first;
    occasion->from = watch.until > watch.from ? watch.from : NAN;
    occasion->until = watch.until > watch.from ? watch.until : NAN;
    watch.bytes = occasion->busbw * 1e9 * (watch.until - watch.from);
    if (sums->rows && !sums->timed_rows)
        add_stretch(judge, occasion,
                    (struct flow){FLOW_COLLECTIVE, labels_get(occasion->facts, "op")},
                    watch);
}

static struct occasion *open_occasion(struct judge *judge, const struct run *run)
{
    const struct attempt *attempt = map_find(&judge->campaign->attempts_by_sequence,
                                             &run->sequence, sizeof run->sequence);
    int job = text_index(labels_get(run->facts, "job"), contention_job_names),
        load = text_index(labels_get(run->facts, "load"), contention_load_names);
    bool has_load = job == CONTENTION_ALONE || job == CONTENTION_TOGETHER;
    if (!attempt || !attempt->outputs.count || job < 0 || (has_load && load < 0))
        return NULL;
    struct occasion *occasion = ARENA_NEW(judge->arena, struct occasion);
    /* Each kind of member begins with the first node, which leads the collective. */
    *occasion = (struct occasion){attempt,
                                  (enum contention_job)job,
                                  has_load ? (enum contention_load)load : 0,
                                  .from = NAN,
                                  .until = NAN,
                                  .clock = attempt->outputs.items[0].node};
    VEC_PUSH(judge->arena, &judge->contention->occasions, occasion);
    return occasion;
}

/* UTC, as 2027-03-01T12:00:00Z; or seconds since 1970. NAN for anything else. */
static double time_of(const char *text)
{
    struct tm parts = {0};
    double seconds = NAN;
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    char *end = NULL;
    if (!rest)
        return text && number_parse(text, &seconds) ? seconds : NAN;
    seconds = (double)timegm(&parts) + (*rest == '.' ? strtod(rest, &end) : 0);
    rest = end ? end : rest;
    return text_equal(rest, "Z") || text_equal(rest, "+00:00") ? seconds : NAN;
}

/* Until all are in, a switch's stretch is one look: its time, and the count. */
static void take_switch(struct judge *judge, struct run_state *state)
{
    VEC_EACH(record, &state->timed->records) {
        const struct labels *all =
            view_of(judge, state->run->facts, record->labels)->all;
        const char *name = labels_get(all, "switch"),
                   *port = labels_get(all, "switch_port");
        double time = time_of(labels_get(all, "time"));
        if (!name || isnan(time))
            continue;
        name = port ? arena_printf(judge->arena, "%s:%s", name, port) : name;
        struct flow *flow = flow_of(judge, &judge->contention->switches,
                                    (struct flow){FLOW_SWITCH, name});
        VEC_PUSH(judge->arena, &flow->stretches,
                 (struct stretch){time, time, record->number});
        state->used = true;
    }
}

static int compare_looks(const void *first, const void *second)
{
    const struct stretch *a = first, *b = second;
    return (a->from > b->from) - (a->from < b->from);
}

static void settle_switch(struct flow *flow)
{
    struct stretch *looks = flow->stretches.items;
    size_t count = flow->stretches.count;
    qsort(looks, count, sizeof *looks, compare_looks);
    flow->stretches.count = 0;
    for (size_t i = 0; i + 1 < count; i++)
        if (looks[i + 1].from > looks[i].from && looks[i + 1].bytes >= looks[i].bytes)
            looks[flow->stretches.count++] = (struct stretch){
                looks[i].from, looks[i + 1].from, looks[i + 1].bytes - looks[i].bytes};
}

void contention_gather(struct judge *judge)
{
    struct run_state **runs = judge->runs.items;
    for (size_t i = 0; i < judge->runs.count;) {
        const struct run *run = runs[i]->run;
        struct occasion *occasion =
            contention_owns(run) ? open_occasion(judge, run) : NULL;
        struct sums sums = {0};
        if (!contention_owns(run) && runs[i]->timed)
            take_switch(judge, runs[i]);
        i += !occasion;
        for (; occasion && i < judge->runs.count &&
               runs[i]->run->sequence == run->sequence;
             i++)
            take_run(judge, occasion, runs[i], &sums);
        if (occasion)
            settle(judge, occasion, &sums);
    }
    VEC_EACH(flow, &judge->contention->switches)
        settle_switch(*flow);
}
