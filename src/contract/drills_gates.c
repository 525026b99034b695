/* SPDX-License-Identifier: Apache-2.0
 * The gates that follow from what a drill promises. */
#include "contract/drills.h"

#include <math.h>

#include "base/text.h"
#include "contract/inference.h"
#include "contract/load.h"
#include "contract/methods.h"
#include "evidence/task.h"

/* As the profile `training` allows, for kernels that add in another order. */
#define LOSS_PERCENT 0.5

struct deriver {
    struct contract *contract;
    const struct drill *drill;
};

static void add_term(const struct deriver *d, struct gate *gate, const char *key,
                     string_list values)
{
    VEC_PUSH(&d->contract->arena, &gate->where,
             (struct term){key, TERM_VALUES, values});
}

/* The pointer holds until the next is added. */
static struct gate *add(const struct deriver *d, const char *name, const char *metric)
{
    struct arena *arena = &d->contract->arena;
    struct gate gate =
        gate_new(arena_printf(arena, "%s.%s", d->drill->id, name), metric, "drills");
    add_term(d, &gate, "drill", TASK_WORDS(arena, d->drill->id));
    contract_put_gate(d->contract, &gate);
    return (struct gate *)contract_gate(d->contract, gate.id);
}

static struct gate *add_limit(const struct deriver *d, const char *name,
                              const char *metric, double limit)
{
    const struct metric_info *info = metric_find(metric);
    struct gate *gate = add(d, name, metric);
    *(info->better == BETTER_HIGHER ? &gate->min : &gate->max) =
        (struct quantity){limit, unit_find(info->unit)};
    return gate;
}

static void add_path(const struct deriver *d)
{
    struct arena *arena = &d->contract->arena;
    bool reroutes = text_equal(d->drill->path.recovers, "before-rollback");
    struct gate *gate = add(d, "path", "drills.path");
    gate_allow(arena, gate, "unbroken");
    gate_allow(arena, gate, "rerouted");
    if (!reroutes)
        gate_allow(arena, gate, "restored");
    add_limit(d, "path-time", reroutes ? "drills.path_outage" : "drills.path_return",
              d->drill->path.within);
}

static void add_job(const struct deriver *d)
{
    static const char *const outcomes[][2] = {
        {"survives", "survived"}, {"restarts", "restarted"}, {"dies", "died"}};
    const struct drill *drill = d->drill;
    struct gate *gate = add(d, "job", "drills.job");
    for (size_t i = 0; i < COUNT_OF(outcomes); i++)
        if (list_has(&drill->job.expect, outcomes[i][0]))
            gate_allow(&d->contract->arena, gate, outcomes[i][1]);
    if (drill->job.stall > 0)
        add_limit(d, "job-stall", "drills.job_stall", drill->job.stall)->optional =
            drill->job.expect.count > 1;
    if (drill->job.rate_percent > 0)
        add_limit(d, "job-rate", "drills.job_rate", drill->job.rate_percent);
    if (drill->beside.count)
        add_limit(d, "beside", "drills.beside", (double)drill->beside.count);
    if (drill->restart.within <= 0)
        return;
    add_limit(d, "restart", "drills.restarted", 1);
    add_limit(d, "restart-time", "drills.restart_time", drill->restart.within);
    add_limit(d, "restart-state", "drills.lost_state", 0);
    add_limit(d, "restart-newest", "drills.wrong_restores", 0);
    add_limit(d, "restart-loss", "drills.loss_difference", LOSS_PERCENT)->optional =
        true;
}

static void add_services(const struct deriver *d)
{
    const struct drill *drill = d->drill;
    if (drill->admission.submit)
        gate_allow(&d->contract->arena, add(d, "admission", "drills.admission"),
                   drill->admission.expect);
    if (drill->admission.submit && text_equal(drill->kind, "server"))
        add_limit(d, "placement", "drills.misplaced", 0);
    if (drill->management.check) {
        add_limit(d, "management", "drills.management_back", 1);
        add_limit(d, "management-outage", "drills.management_outage",
                  drill->management.outage);
    }
    if (drill->monitoring.query) {
        add_limit(d, "monitoring", "drills.false_health", 0);
        add_limit(d, "monitoring-back", "drills.monitor_back", 1);
    }
}

static void add_slowdown(const struct deriver *d, const char *part)
{
    struct arena *arena = &d->contract->arena;
    struct gate *gate =
        add_limit(d, part, "drills.slowdown", d->drill->service.slowdown_percent);
    add_term(d, gate, "part", TASK_WORDS(arena, part));
    add_term(d, gate, "percentile", TASK_WORDS(arena, d->drill->service.percentile));
}

static void add_serving(const struct deriver *d)
{
    const struct inference_method *method = d->contract->inference;
    const struct drill *drill = d->drill;
    add_limit(d, "completion", "drills.completion", drill->service.completion_percent);
    add_limit(d, "service", "drills.service_back", 1);
    add_limit(d, "service-time", "drills.service_return", drill->service.within);
    if (drill->service.outage > 0)
        add_limit(d, "service-outage", "drills.service_outage", drill->service.outage);
    add_limit(d, "retries", "drills.retries", method->retries);
    if (drill->service.retry_percent > 0)
        add_limit(d, "retry-share", "drills.retry_share", drill->service.retry_percent);
    add_limit(d, "correct", "drills.wrong", 0);
    if (methods_have_trait(d->contract, "inference.tenants") > 0)
        add_limit(d, "isolated", "drills.leaks", 0);
    add_limit(d, "answers", "drills.checked", fmax(1, (double)method->answers.count));
    add_limit(d, "replicas", "drills.replicas_back",
              fmax(1, (double)method->metrics.count));
    add_limit(d, "queues", "drills.queued", 0);
    if (drill->service.cache_percent > 0)
        add_limit(d, "cache", "drills.cache_held", drill->service.cache_percent);
    if (drill->service.slowdown_percent <= 0)
        return;
    add_slowdown(d, "ttft");
    add_slowdown(d, "itl");
    add_slowdown(d, "latency");
}

/* Our name for the tail of the agreed traffic that a gate limits, or NULL. */
static const char *tail_of(const struct gate *gate)
{
    static const char *const theirs[] = {"inference.ttft", "inference.itl",
                                         "inference.tpot", "inference.latency", NULL},
                             *const ours[] = {"drills.ttft", "drills.itl",
                                              "drills.tpot", "drills.latency"};
    const struct term *job = gate_term(gate, "job");
    int index = gate->metric ? text_index(gate->metric, theirs) : -1;
    return index >= 0 && gate->purpose == GATE_JUDGES && gate->max.unit &&
                   gate->of <= OF_FIGURE && (!job || list_has(&job->values, "replay"))
               ? ours[index]
               : NULL;
}

static bool has_gate(const struct deriver *d, const char *name)
{
    return contract_gate(
        d->contract, arena_printf(&d->contract->arena, "%s.%s", d->drill->id, name));
}

static void repeat_gate(const struct deriver *d, struct gate own)
{
    struct arena *arena = &d->contract->arena;
    const char *name = arena_printf(arena, "after-%s", own.id);
    const struct term *percentile = gate_term(&own, "percentile");
    if (has_gate(d, name))
        return;
    struct gate *gate = add(d, name, tail_of(&own));
    if (percentile)
        VEC_PUSH(arena, &gate->where, *percentile);
    gate->max = own.max;
    gate->of = own.of;
    gate->of_figure = own.of_figure;
    gate->uncertainty = own.uncertainty;
    gate->critical = own.critical;
    gate->optional = own.optional;
}

void drill_derive_tails(struct contract *contract, const struct drill *drill)
{
    const struct deriver d = {contract, drill};
    bool has_limit = false;
    if (!drill->service.traffic || drill->service.slowdown_percent > 0)
        return;
    for (size_t i = 0, count = contract->gates.count; i < count; i++) {
        if (!tail_of(&contract->gates.items[i]))
            continue;
        has_limit |= !contract->gates.items[i].optional;
        repeat_gate(&d, contract->gates.items[i]);
    }
    /* Without a limit it holds the verdict, and shows the figure. */
    if (!has_limit && !has_gate(&d, "tails"))
        add_term(&d, add(&d, "tails", "drills.slowdown"), "percentile",
                 TASK_WORDS(&contract->arena, "90"));
}

/* Only this gate asks for the hold, so that an amendment hides no earlier miss. */
static void add_fault(const struct deriver *d)
{
    struct gate *gate = add_limit(d, "fault", "drills.fault_seen", 1);
    VEC_PUSH(&d->contract->arena, &gate->where,
             (struct term){"lasting", TERM_RANGE, .low = floor(d->drill->hold),
                           .high = INFINITY});
}

void drill_derive_gates(struct contract *contract, const struct drill *drill)
{
    const struct deriver d = {contract, drill};
    add_fault(&d);
    add_limit(&d, "contained", "drills.aborted", 0);
    add_limit(&d, "rollback", "drills.rollback_failed", 0);
    add_limit(&d, "proof", "drills.unproven", 0);
    if (drill->path.check)
        add_path(&d);
    if (drill->alarm.check) {
        add_limit(&d, "alarm", "drills.alarm", 1);
        add_limit(&d, "alarm-time", "drills.alarm_time", drill->alarm.within);
    }
    if (drill->counters.read)
        add_term(&d, add_limit(&d, "counters", "drills.counter_rise", 0), "counter",
                 drill->counters.unchanged);
    if (drill->job.run)
        add_job(&d);
    add_services(&d);
    if (drill->service.traffic)
        add_serving(&d);
    /* Not `each`, which would let a spare stand in for a node that never came back. */
    add_term(&d, add_limit(&d, "health", "drills.rechecked", 1), "node", drill->radius);
    add_limit(&d, "readmission", "drills.readmitted", 0);
}
