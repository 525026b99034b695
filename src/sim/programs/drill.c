/* SPDX-License-Identifier: Apache-2.0 */
/* The probe `drill`. No command is run: each check answers as the simulated site would.
 */

#include <math.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "contract/drills.h"
#include "sim/programs/leader.h"
#include "tools/drill/phases.h"

enum { VERSION = 1, REROUTE_S = 3, ALARM_S = 20, TAKEOVER_S = 25 };
#define ANSWER_S 0.05

struct course {
    struct sim_capture capture;
    struct arena arena;
    struct drill drill;
    struct cluster cluster;
    const char *serving; /* until it has been printed once */
    enum phase phase;
    double now, injected;
};

static void poll_check(struct course *course, const char *check, bool succeeds,
                       const char *output)
{
    course->now += ANSWER_S;
    sim_observe(
        &course->capture,
        "'drill': 'poll', 't': %.4f, 'check': '%s', 'began': %.4f, 'status': %d%s",
        course->now, check, course->now - ANSWER_S, !succeeds,
        output ? arena_printf(&course->arena, ", 'out': '%s'", output) : "");
}

static void poll_all(struct course *course)
{
    const struct drill *drill = &course->drill;
    const struct sim_site *site = &course->capture.call->cluster->site;
    bool is_held = course->phase == PHASE_HOLD;
    double began = course->now, since = is_held ? began - course->injected : INFINITY;
    if (course->phase < PHASE_ROLLBACK) {
        poll_check(course, "abort", true, NULL);
        poll_check(course, "in_service", true, course->serving);
        course->serving = NULL;
    }
    if (course->phase < PHASE_ROLLBACK && drill->confirm)
        poll_check(course, "confirm", is_held, NULL);
    if (course->phase == PHASE_BASELINE || course->phase == PHASE_PROOF)
        poll_check(course, "proof", true, NULL);
    if (drill->path.check)
        poll_check(course, "path",
                   since >= (site->reroutes_slowly ? SIM_SLOW_REROUTE_S : REROUTE_S),
                   NULL);
    if (drill->alarm.check)
        poll_check(course, "alarm", is_held && since >= ALARM_S && !site->is_silent,
                   NULL);
    if (drill->management.check)
        poll_check(course, "management", since >= TAKEOVER_S, NULL);
    course->now = fmax(course->now, began + drill->poll);
}

static void go_through(struct course *course, enum phase phase)
{
    double began = course->now;
    course->phase = phase;
    sim_observe(&course->capture, "'drill': 'phase', 't': %.4f, 'phase': '%s'", began,
                phase_names[phase]);
    if (phase == PHASE_INJECT || phase == PHASE_ROLLBACK) {
        course->injected = phase == PHASE_INJECT ? began : course->injected;
        course->now += ANSWER_S;
        sim_observe(&course->capture,
                    "'drill': 'ended', 't': %.4f, 'status': 0, 'text': ''",
                    course->now);
    } else if (phase != PHASE_OVER) {
        do
            poll_all(course);
        while (phase == PHASE_HOLD && course->now < began + course->drill.hold);
    }
}

/* The site's own health check finds what ours does, and keeps those nodes out. */
static const char *list_serving(struct course *course, const char *unfit_list)
{
    string_list unfit = {0}, serving = {0};
    struct error ignored;
    hostlist_expand(&course->arena, unfit_list ? unfit_list : "", &unfit, &ignored);
    VEC_EACH(node, &course->cluster.nodes)
        if (!list_has(&unfit, *node))
            VEC_PUSH(&course->arena, &serving, *node);
    return hostlist_compress(&course->arena, &serving);
}

static bool is_simulated(const struct drill *drill)
{
    return !drill->job.run && !drill->admission.submit && !drill->counters.read &&
           !drill->monitoring.query && !drill->service.traffic;
}

static double lead(struct sim_call *call, struct sim_answer *answer, const json_t *plan)
{
    double began = (double)call->time_us / 1e6, seconds = -1;
    struct course course = {.now = began};
    struct error ignored;
    bool reviews = json_object_get(plan, "rechecked");
    if (drill_from_json(&course.arena, plan, &course.drill, &course.cluster,
                        &ignored) == 0 &&
        is_simulated(&course.drill)) {
        course.capture =
            sim_begin_with(call, answer, reviews ? "drill-review" : "drill", VERSION,
                           json_pack("{sO}", "job", plan));
        course.serving = list_serving(&course, json_get_text(plan, "unfit"));
        if (reviews)
            poll_check(&course, "in_service", true, course.serving);
        for (int phase = 0; !reviews && phase < PHASE_COUNT; phase++)
            go_through(&course, (enum phase)phase);
        sim_observe(&course.capture, "'end': 'done'");
        seconds = course.now - began;
    }
    arena_release(&course.arena);
    return seconds;
}

static void take_part(struct sim_call *call, struct sim_answer *answer)
{
    sim_lead(call, answer, lead,
             "a simulated drill watches only a path, an alarm and management");
}

const struct sim_program sim_drill = {
    .words = (const char *const[]){TASK_SELF, "probe", "drill", "--raw", NULL},
    .takes_more = true,
    .answer = take_part,
};
