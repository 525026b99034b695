/* SPDX-License-Identifier: Apache-2.0
 * The probe `drill`: one drill of a contract, or the look at what is in service after
 * it. */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "base/files.h"
#include "base/interrupt.h"
#include "probes/drill/served.h"
#include "probes/drill/services.h"
#include "probes/probe.h"

enum { VERSION = 1, TICK_MS = 10, REVIEW_TRIES = 3 };

struct order {
    struct arena arena;
    json_t *json;
    struct drill drill;
    struct cluster cluster;
};

static int read_order(const struct probe_request *request, struct order *order,
                      struct error *err)
{
    const char *path = pairs_get(&request->options, "job");
    struct buffer text = {0};
    if (!path || !getenv(FAULT_FOLDER_VARIABLE))
        return error_set(err, "only `shakedown run drills --approve` starts the probe "
                              "drill, so that its fault is always rolled back");
    int result = file_read_text(path, 4 * (size_t)DOC_SIZE_LIMIT, &text, err);
    order->json = json_loads(buffer_text(&text), 0, NULL);
    buffer_release(&text);
    if (result == 0 && drill_from_json(&order->arena, order->json, &order->drill,
                                       &order->cluster, err) < 0)
        return error_wrap(err, "%s", path);
    return result;
}

static void release_order(struct order *order)
{
    json_decref(order->json);
    arena_release(&order->arena);
}

static int check(const struct probe_request *request, struct error *err)
{
    struct order order = {0};
    int result = read_order(request, &order, err);
    release_order(&order);
    return result;
}

static void print_order(FILE *out, const char *name, const struct order *order)
{
    json_t *line = probe_first_line(name, VERSION), *masked = json_object(), *value;
    const char *key;
    json_object_foreach(order->json, key, value)
        if (json_is_string(value))
            drill_put_masked(masked, key, json_string_value(value));
    json_object_set_new(line, "job", masked);
    probe_print(out, line);
}

static bool review(struct course *course)
{
    struct checks *checks = &course->checks;
    struct check *check = checks_add(checks, "in_service", course->drill->in_service);
    check->is_needed_once = true;
    while ((checks_tend(checks) || check->is_on) && !interrupt_requested()) {
        check->is_on &= check->polls + (check->errand.shell != 0) < REVIEW_TRIES;
        poll(NULL, 0, TICK_MS);
    }
    return !interrupt_requested();
}

/* A second go at the same task must not add its fault to the first one's. */
static bool drill(struct course *course)
{
    if (!fault_lock(&course->fault) || course->fault.lock < 0 ||
        fault_state(&course->fault).is_injected) {
        json_t *line = drill_line("lack");
        json_put_text(line, "text", "an earlier go at this drill is not settled");
        probe_print(course->checks.out, line);
        return true;
    }
    struct subject *services = services_new(course->checks.arena),
                   *served = served_new(course->checks.arena, services);
    bool has_ended =
        course_run(course, course->drill->service.traffic ? served : services);
    served_release(served);
    services_release(services);
    return has_ended;
}

static bool capture(FILE *out, const struct probe_request *request)
{
    struct order order = {0};
    struct error err;
    const char *file = getenv(FAULT_FILE_VARIABLE);
    bool has_ended = read_order(request, &order, &err) == 0;
    if (has_ended) {
        bool reviews = json_object_get(order.json, "rechecked");
        struct course course = {&order.drill, &order.cluster,
                                fault_new(&order.arena, &order.drill, file ? file : "",
                                          getenv(FAULT_FOLDER_VARIABLE),
                                          &(string_list){0}),
                                .checks = {out, &course.fault, &order.arena}};
        interrupt_catch();
        /* The death of the agent leaves us the time to start the rollback. */
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        print_order(out, reviews ? "drill-review" : "drill", &order);
        has_ended = reviews ? review(&course) : drill(&course);
        checks_release(&course.checks);
        fault_unlock(&course.fault);
    }
    if (has_ended)
        probe_print(out, json_pack("{ss}", "end", "done"));
    release_order(&order);
    return has_ended;
}

const struct probe probe_drill = {
    .name = "drill",
    .summary = "A failure drill, with the site's commands; only `run` starts it",
    .tool = "drill",
    .keeps_own_time = true,
    .options = (const char *const[]){"job", NULL},
    .check = check,
    .capture = capture,
};
