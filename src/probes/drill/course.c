/* SPDX-License-Identifier: Apache-2.0
 * Takes a drill through its phases. */
#include "probes/drill/course.h"

#include "base/hostlist.h"
#include "base/interrupt.h"
#include "probes/probe.h"
#include "tools/drill/answers.h"

enum { TICK_MS = 10, CANNOT_RUN = 126, NOT_FOUND = 127 };

struct guide {
    struct course *course;
    struct subject *subject;
    struct check *abort, *in_service, *confirm, *proof;
    struct named_nodes serving; /* before the fault */
    size_t compared;            /* polls of `in_service` */
    bool is_aborted, is_busy;
};

struct lack course_need(struct arena *scratch, struct check *check, double since)
{
    if (check_has_passed(check, since))
        return (struct lack){0};
    return (struct lack){check_describe(scratch, check),
                         check->status == CANNOT_RUN || check->status == NOT_FOUND};
}

static void say(const struct guide *g, const char *name, const char *text)
{
    json_t *line = drill_line(name);
    drill_put_masked(line, "text", text);
    probe_print(g->course->checks.out, line);
}

static void enter(struct guide *g, enum phase phase)
{
    struct course *course = g->course;
    json_t *line = drill_line("phase");
    course->phase = phase;
    course->began[phase] = json_get_number(line, "t", 0);
    json_put_text(line, "phase", phase_names[phase]);
    probe_print(course->checks.out, line);
    g->subject->enter(g->subject, course);
}

static struct named_nodes serving_now(struct guide *g, struct arena *arena)
{
    return answers_nodes(arena, g->course->cluster,
                         buffer_text(&g->in_service->output));
}

static struct lack lack_of_health(struct guide *g, struct arena *scratch)
{
    struct check *needed[] = {g->proof, g->abort, g->in_service};
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (!check_has_passed(needed[i], 0))
            return course_need(scratch, needed[i], 0);
    struct named_nodes serving = serving_now(g, scratch);
    VEC_EACH(node, &g->course->drill->targets)
        if (!map_get(&serving.has, *node))
            return (struct lack){
                arena_printf(scratch, "`in_service` does not list %s", *node)};
    struct lack of_confirm = course_need(scratch, g->confirm, 0);
    if (g->confirm && !of_confirm.text)
        return (struct lack){"`confirm` says that the fault is there already"};
    if (g->confirm &&
        (of_confirm.is_final || !g->confirm->polls || g->confirm->status == POLL_LATE))
        return of_confirm;
    return (struct lack){0};
}

/* A scheduler that does not answer may be the fault itself, so that is no trouble. */
static void watch_for_trouble(struct guide *g, struct arena *scratch)
{
    string_list gone = {0};
    if (g->in_service->polls > g->compared && g->in_service->status == 0) {
        struct named_nodes now = serving_now(g, scratch);
        gone = answers_spread(scratch, g->course->drill, &g->serving, &now);
    }
    g->compared = g->in_service->polls;
    g->is_aborted = gone.count || g->abort->status != 0;
    if (gone.count)
        say(g, "abort",
            arena_printf(scratch, "%s left service, outside the blast radius",
                         hostlist_compress(scratch, &gone)));
    else if (g->is_aborted)
        say(g, g->abort->status == POLL_LATE ? "blind" : "abort",
            check_describe(scratch, g->abort));
}

static struct lack lack_of_hold(struct guide *g)
{
    const struct course *course = g->course;
    double since = course->began[PHASE_HOLD];
    bool is_over = drill_now() >= since + course->drill->hold &&
                   check_has_answered(g->abort, since) &&
                   check_has_answered(g->confirm, since);
    return (struct lack){is_over ? NULL : "the fault is held"};
}

static struct lack lack_of(struct guide *g, struct arena *scratch)
{
    struct course *course = g->course;
    struct lack lack = {0};
    const char *alarm = g->subject->alarm ? g->subject->alarm(g->subject) : NULL;
    if (alarm && course->phase < PHASE_INJECT)
        return (struct lack){alarm, true};
    if (alarm && !g->is_aborted && course->phase < PHASE_OVER) {
        g->is_aborted = true;
        say(g, "abort", alarm);
    }
    if (!g->is_aborted &&
        (course->phase == PHASE_INJECT || course->phase == PHASE_HOLD))
        watch_for_trouble(g, scratch);
    switch (course->phase) {
    case PHASE_BASELINE:
    case PHASE_LOADED:
        lack = lack_of_health(g, scratch);
        break;
    case PHASE_INJECT:
    case PHASE_ROLLBACK:
        return (struct lack){fault_has_ended(&course->fault) ? NULL : "it still runs",
                             g->is_aborted && course->phase == PHASE_INJECT};
    case PHASE_HOLD:
        lack = g->is_aborted ? (struct lack){"it is aborted", true} : lack_of_hold(g);
        break;
    case PHASE_PROOF:
        return (struct lack){
            course_need(scratch, g->proof, course->began[PHASE_PROOF]).text};
    case PHASE_OVER:
        return (struct lack){g->is_busy ? "some command still runs" : NULL};
    default:
        lack = g->is_aborted ? (struct lack){"it is aborted", true} : lack;
        break;
    }
    return lack.text ? lack : g->subject->lack(g->subject, course, scratch);
}

/* Returns whether the phase got what it waits for. If not, a line says what that is. */
static bool await(struct guide *g, double seconds)
{
    struct course *course = g->course;
    bool is_over = false, is_met = false;
    while (!is_over && !interrupt_requested()) {
        struct arena scratch = {0};
        pollfd_list fds = {0};
        g->is_busy = checks_tend(&course->checks);
        g->is_busy |= g->subject->tend(g->subject, course, &scratch, &fds);
        checks_watch(&scratch, &course->checks, &fds);
        struct lack lack = lack_of(g, &scratch);
        is_met = !lack.text;
        is_over = is_met || lack.is_final ||
                  drill_now() > course->began[course->phase] + seconds;
        if (is_over && !is_met)
            say(g, "lack", lack.text);
        if (!is_over)
            poll(fds.items, fds.count, TICK_MS);
        arena_release(&scratch);
    }
    return is_met && !interrupt_requested();
}

static bool go_through(struct guide *g, enum phase phase, double seconds)
{
    if (interrupt_requested())
        return false;
    enter(g, phase);
    return await(g, seconds);
}

/* Returns whether the injection, or the rollback, ended well. */
static bool await_command(struct guide *g)
{
    struct fault *fault = &g->course->fault;
    struct arena scratch = {0};
    if (!await(g, fault->drill->wait))
        return false;
    json_t *line = drill_line("ended");
    json_put_number(line, "status", fault->status);
    json_put_text(line, "text", fault_output(&scratch, fault));
    probe_print(g->course->checks.out, line);
    arena_release(&scratch);
    return fault->status == 0;
}

static void drill_the_fault(struct guide *g)
{
    struct course *course = g->course;
    const struct drill *drill = course->drill;
    struct error err;
    g->serving = serving_now(g, course->checks.arena);
    enter(g, PHASE_INJECT);
    if (fault_inject(&course->fault, &err) < 0) {
        say(g, "lack", err.text);
        return;
    }
    bool is_whole = await_command(g) && !g->is_aborted;
    if (is_whole)
        go_through(g, PHASE_HOLD, drill->hold + drill->deadline);
    enter(g, PHASE_ROLLBACK);
    fault_roll_back(&course->fault);
    check_switch(g->abort, false);
    check_switch(g->confirm, false);
    check_switch(g->in_service, false);
    if (!await_command(g))
        return;
    check_switch(g->proof, true);
    bool is_proven = go_through(g, PHASE_PROOF, drill->wait);
    if (!interrupt_requested())
        fault_conclude(&course->fault);
    if (!is_proven || !is_whole || g->is_aborted)
        return;
    go_through(g, PHASE_RECOVERY, drill->wait);
    if (!g->is_aborted)
        go_through(g, PHASE_AFTER, drill->wait);
}

bool course_run(struct course *course, struct subject *subject)
{
    const struct drill *drill = course->drill;
    struct checks *checks = &course->checks;
    struct guide g = {course, subject};
    g.abort = checks_add(checks, "abort", drill->abort.unless);
    g.in_service = checks_add(checks, "in_service", drill->in_service);
    g.confirm = checks_add(checks, "confirm", drill->confirm);
    g.proof = checks_add(checks, "proof", drill->proof);
    g.proof->is_needed_once = true;
    if (go_through(&g, PHASE_BASELINE, drill->wait) &&
        go_through(&g, PHASE_LOADED, drill->wait))
        drill_the_fault(&g);
    VEC_EACH(check, &checks->all)
        check_switch(*check, false);
    return go_through(&g, PHASE_OVER, drill->wait);
}
