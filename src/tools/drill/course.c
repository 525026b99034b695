/* SPDX-License-Identifier: Apache-2.0
 * For the report: the stretches in which each thing that a drill watched was in one
 * state. Where nothing was seen, there is no stretch. */
#include <math.h>
#include <stdlib.h>

#include "base/stats.h"
#include "base/text.h"
#include "tools/drill/account.h"

enum { MOST_STRETCHES = 60, MOST_MONITORED = 3, STALL_IN_STEPS = 5 };
#define GAP_IN_INTERVALS 1.5

struct lane {
    const struct account *account;
    const char *name;
    int stretches;
};
typedef VEC(double) moment_list;

static void emit(struct lane *lane, const char *state, double from, double until,
                 unsigned line)
{
    const struct account *account = lane->account;
    struct reading *reading = account->reading;
    double second = from - account_began(account, PHASE_INJECT);
    if (!isfinite(second) || !(until >= from) || !isfinite(until) ||
        lane->stretches > MOST_STRETCHES)
        return;
    const struct labels *labels = reading_label(reading, NULL, "part", lane->name);
    if (lane->stretches++ == MOST_STRETCHES) {
        state = "not shown";
        until = fmax(until, account_began(account, PHASE_OVER));
    }
    labels = reading_label(reading, labels, "note", state);
    labels = reading_label(reading, labels, "second",
                           arena_printf(account->arena, "%.3f", second));
    reading_number(reading, account->run, "drills.course",
                   round((until - from) * 1e3) / 1e3, NULL, labels, line);
}

static void emit_phases(const struct account *account)
{
    static const char *const states[PHASE_COUNT] = {[PHASE_BASELINE] = "before",
                                                    [PHASE_INJECT] = "fault",
                                                    [PHASE_ROLLBACK] = "rollback",
                                                    [PHASE_RECOVERY] = "after",
                                                    [PHASE_OVER] = ""};
    struct lane lane = {account, "drill"};
    for (int from = PHASE_BASELINE, next = from + 1; next < PHASE_COUNT; next++) {
        if (!states[next] || isnan(account_began(account, next)))
            continue;
        emit(&lane, states[from], account_began(account, from),
             account_began(account, next), account->phases[from].line);
        from = next;
    }
}

static void emit_check(const struct account *account, const char *check,
                       const char *good, const char *bad)
{
    poll_list polls = account_polls(account, check, NULL);
    struct lane lane = {account, check};
    const struct poll *first = NULL, *last = NULL;
    VEC_EACH(poll, &polls) {
        if (poll->is_stopped)
            continue;
        if (first && !poll->status != !first->status) {
            emit(&lane, first->status ? bad : good, first->began, poll->began,
                 first->line);
            first = NULL;
        }
        first = first ? first : poll;
        last = poll;
    }
    if (first)
        emit(&lane, first->status ? bad : good, first->began, last->ended, first->line);
}

/* Moments that lie further apart than `longest` have a gap between them. */
static void emit_moments(struct lane lane, const char *state,
                         const moment_list *moments, double longest)
{
    for (size_t first = 0, i = 0; i < moments->count; i++) {
        if (i + 1 < moments->count &&
            moments->items[i + 1] - moments->items[i] <= longest)
            continue;
        emit(&lane, state, moments->items[first], moments->items[i],
             lane.account->phases[PHASE_INJECT].line);
        first = i + 1;
    }
}

/* What any answer showed as healthy, even one that was put right later. */
static void emit_monitor(const struct account *account, const char *node)
{
    poll_list polls = account_polls(account, "monitoring", node);
    moment_list moments = {0};
    struct map seen = {0};
    VEC_EACH(poll, &polls) {
        struct arena scratch = {0};
        struct monitor_answer answer = answers_samples(
            &scratch, &account->drill, poll->status ? "" : poll->output);
        VEC_EACH(sample, &answer.samples)
            if (sample->health == HEALTH_GOOD &&
                sample->time >= account_began(account, PHASE_BASELINE) &&
                sample->time <= poll->ended + account->drill.monitoring.interval &&
                map_mark(account->arena, &seen, &sample->time, sizeof sample->time))
                VEC_PUSH(account->arena, &moments, sample->time);
        arena_release(&scratch);
    }
    stats_sort(moments.items, moments.count);
    emit_moments(
        (struct lane){account, arena_printf(account->arena, "monitor of %s", node)},
        "healthy", &moments, GAP_IN_INTERVALS * account->drill.monitoring.interval);
}

static void emit_job(const struct account *account)
{
    moment_list moments = {0}, spacings = {0};
    VEC_EACH(line, &account->observed->lines) {
        const char *event =
            json_get_text(json_object_get(line->json, "event"), "train");
        double time = json_get_number(line->json, "t", 0);
        if (!text_equal(json_get_text(line->json, "drill"), "progress") &&
            !text_equal(event, "step"))
            continue;
        if (moments.count && time > *VEC_LAST(&moments) + 1e-3)
            VEC_PUSH(account->arena, &spacings, time - *VEC_LAST(&moments));
        VEC_PUSH(account->arena, &moments, time);
    }
    double usual = spacings.count ? stats_median(spacings.items, spacings.count) : 0;
    emit_moments((struct lane){account, "job"}, "progress", &moments,
                 fmax(STALL_IN_STEPS * usual, account->drill.poll));
}

/* Trouble that is no more than `poll` apart is one stretch. */
static void emit_requests(const struct account *account)
{
    const struct traffic *traffic = account->traffic;
    struct lane lane = {account, "service"};
    const struct request_entry *first = NULL;
    double since = traffic_moment(traffic, 0), until = since;
    VEC_EACH(request, &traffic->account.requests) {
        double due = traffic_moment(traffic, request->due);
        if (first && due > until + account->drill.poll) {
            emit(&lane, "losing requests", since, until, first->line);
            since = until;
            first = NULL;
        }
        if (!request_is_troubled(request))
            continue;
        if (!first) {
            emit(&lane, "serving", since, due, request->line);
            since = due;
            first = request;
        }
        until = fmax(until, traffic_moment(traffic, request_trouble_time(request)));
    }
    if (traffic->account.requests.count)
        emit(&lane, first ? "losing requests" : "serving", since,
             fmax(until,
                  traffic_moment(traffic, VEC_LAST(&traffic->account.requests)->due)),
             first ? first->line : account->run->line);
}

static void emit_replica(struct lane lane, const struct replica *replica)
{
    const struct traffic *traffic = lane.account->traffic;
    const struct server_look *first = replica->first;
    for (const struct server_look *look = first; look <= replica->last; look++) {
        if (!text_equal(look->source, first->source) ||
            (!look->page == !first->page && look != replica->last))
            continue;
        emit(&lane, first->page ? "up" : "down", traffic_moment(traffic, first->t_us),
             traffic_moment(traffic, look->t_us),
             account_look_line(lane.account, first));
        first = look;
    }
}

/* Only those that were lost. */
static void emit_replicas(const struct account *account)
{
    const struct traffic *traffic = account->traffic;
    replica_list replicas =
        traffic_replicas(account->arena, traffic,
                         traffic_time(traffic, account_began(account, PHASE_INJECT)),
                         traffic_time(traffic, account_began(account, PHASE_ROLLBACK)));
    for (size_t i = 0, shown = 0; i < replicas.count && shown < MOST_MONITORED; i++) {
        const struct replica *replica = replicas.items[i];
        if (!replica->was_lost && replica->last->page)
            continue;
        shown++;
        emit_replica((struct lane){account, arena_printf(account->arena, "replica %s",
                                                         replica->first->source)},
                     replica);
    }
}

void course_emit(const struct account *account)
{
    const struct drill *drill = &account->drill;
    emit_phases(account);
    emit_check(account, "confirm", "fault", "no fault");
    emit_check(account, "path", "up", "down");
    emit_check(account, "alarm", "raised", "quiet");
    emit_check(account, "management", "up", "down");
    emit_job(account);
    emit_requests(account);
    emit_replicas(account);
    for (size_t i = 0; i < drill->targets.count && i < MOST_MONITORED; i++)
        emit_monitor(account, drill->targets.items[i]);
}
