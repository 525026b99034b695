/* SPDX-License-Identifier: Apache-2.0 */
/* Leads a job from the meeting of its nodes to its report. */

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "probes/collective/hub.h"

enum { AFTER_DEATH_MS = 200, AFTER_ERROR_MS = 5000, FAREWELL_MS = 25000 };

/* Before anything is opened that the child should not have. */
static int start_own_node(struct hub *hub, const struct probe_request *request,
                          const struct job_options *options)
{
    struct mail mail;
    struct error err;
    int child = mail_fork(&mail);
    if (child == 0)
        _exit(supervisor_run(hub->out, &mail, request, options, &err) < 0);
    if (child < 0)
        hub_skip(hub, hub->nodes, "no process can be started: %s", strerror(errno));
    else
        lobby_add(&hub->lobby, &mail);
    return child;
}

static bool all_share(const struct hub *hub, const char *key)
{
    for (size_t i = 1; i < hub->count; i++)
        if (!text_equal(json_get_text(hub->nodes[i].survey, key),
                        json_get_text(hub->nodes[0].survey, key)))
            return false;
    return true;
}

static bool launch(struct hub *hub, json_t *plan)
{
    if (!hub_await(hub, MILESTONE_SURVEYED))
        return false;
    place_ranks(hub, plan);
    if (hub->has_skipped)
        return false;
    bool one_machine = all_share(hub, "boot_id") && all_share(hub, "hostname");
    for (struct hub_node *node = hub->nodes; node < hub->nodes + hub->count; node++)
        mail_send(&node->mail,
                  json_pack("{si si si sO sb}", "launch", node->ranks, "first_rank",
                            node->first_rank, "all_ranks", hub->ranks, "shares_gpus",
                            json_object_get(plan, "shares_gpus"), "one_machine",
                            one_machine));
    bool is_ready = hub_await(hub, MILESTONE_READY);
    place_print_ranks(hub);
    return is_ready;
}

/* Returns whether every rank got to the end. */
static bool run_job(struct hub *hub, json_t *plan, int64_t began_us)
{
    if (!launch(hub, plan))
        return false;
    int64_t launched_us = clock_steady_us(), bytes = place_buffers(hub, plan);
    hub->has_skipped |= bytes == 0;
    if (hub->has_skipped)
        return false;
    hub_tell_all(
        hub, json_pack("{sO sI sO*}", "go", plan, "bytes", (json_int_t)bytes, "id",
                       json_object_get(json_array_get(hub->nodes->ready, 0), "id")));
    if (!hub_await(hub, MILESTONE_JOINED))
        return false;
    int64_t joined_us = clock_steady_us();
    if (!hub_await(hub, MILESTONE_CONNECTED))
        return false;
    int64_t now_us = clock_steady_us();
    probe_print(hub->out,
                json_pack("{sI sI sI sI}", "startup_us",
                          (json_int_t)(now_us - began_us), "launch_us",
                          (json_int_t)(launched_us - began_us), "bootstrap_us",
                          (json_int_t)(joined_us - launched_us), "connect_us",
                          (json_int_t)(now_us - joined_us)));
    hub_print_logs(hub);
    hub_tell_all(hub, json_pack("{sb}", "sweep", true));
    hub->passes = (struct passes){began_us, now_us};
    if (!hub_await(hub, MILESTONE_FINISHED))
        return false;
    if (!hub->passes.has_wrong &&
        (double)(clock_steady_us() - now_us) < 1e6 * json_get_number(plan, "loop", 0))
        hub_skip(hub, NULL, "the loop ended before its time");
    return true;
}

/* The victims of a death may speak before it is noticed, and one may not come alone. */
static void let_settle(struct hub *hub)
{
    int64_t until_us =
        clock_steady_us() + job_clamp(hub->wait_ms, 1, AFTER_ERROR_MS) * 1000;
    while (hub->has_error && !hub->has_death && clock_steady_us() < until_us)
        hub_pump(hub);
    until_us = clock_steady_us() + AFTER_DEATH_MS * 1000LL;
    while (hub->has_death && clock_steady_us() < until_us)
        hub_pump(hub);
}

/* A node that is still on its way is not at fault for a job that ended early. */
static void await_latecomers(struct hub *hub)
{
    while (lobby_expects_more(&hub->lobby) &&
           clock_steady_us() - hub->progress_us < hub->wait_ms * 1000)
        hub_pump(hub);
    tcp_door_close(&hub->lobby.door);
}

static void call_roll(struct hub *hub)
{
    int64_t until_us = clock_steady_us() + job_answer_ms(hub->wait_ms) * 1000;
    hub_tell_all(hub, json_pack("{sb}", "roll", true));
    for (const struct hub_node *node = hub->nodes; node < hub->nodes + hub->count;
         node++)
        while (!node->roll && node->mail.fd >= 0 && clock_steady_us() < until_us)
            hub_pump(hub);
}

static void print_ports(const struct hub *hub)
{
    size_t index;
    json_t *line;
    for (size_t i = 0; i < hub->count; i++)
        json_array_foreach(json_object_get(hub->nodes[i].roll, "ports"), index, line)
            probe_print(hub->out, json_incref(line));
}

/* Whoever started the nodes may stop them all when this one ends, so they get the time
 * to free their GPUs and print their logs. */
static void dismiss(struct hub *hub, bool is_whole)
{
    int64_t until_us = clock_steady_us() + FAREWELL_MS * 1000LL;
    hub->is_closing = true;
    hub_tell_all(hub, json_pack("{sb sb}", "bye", true, "whole", is_whole));
    for (const struct hub_node *node = hub->nodes; node < hub->nodes + hub->count;
         node++)
        while (node->roll && node->mail.fd >= 0 && clock_steady_us() < until_us)
            hub_pump(hub);
}

static void begin(struct hub *hub, const struct job_options *options)
{
    json_t *start = probe_first_line("collective", COLLECTIVE_VERSION);
    string_list hosts = options->hosts;
    if (hosts.count == 0)
        VEC_PUSH(&hub->arena, &hosts, json_copy_text(&hub->arena, start, "host"));
    hub->count = hosts.count;
    lobby_prepare(&hub->lobby, hosts.count, COLLECTIVE_VERSION);
    hub->nodes = ARENA_ARRAY(&hub->arena, struct hub_node, hosts.count);
    for (size_t i = 0; i < hosts.count; i++) {
        hub->nodes[i].name = hosts.items[i];
        lobby_reserve(&hub->lobby, i, &hub->nodes[i].mail);
    }
    json_put_text(start, "side", "leader");
    json_object_set_new(start, "hosts", json_text_list(&hosts));
    json_object_update(start, options->plan);
    probe_print(hub->out, start);
}

bool leader_run(FILE *out, const struct probe_request *request,
                const struct job_options *options)
{
    struct hub hub = {.out = out,
                      .wait_ms = options->wait_ms,
                      .rows = json_object(),
                      .logs = json_array(),
                      .wrongs = json_array()};
    struct error err;
    int64_t began_us = clock_steady_us();
    begin(&hub, options);
    int child = start_own_node(&hub, request, options);
    if (request->serve && !hub.has_skipped &&
        lobby_open(&hub.lobby, out, request->bind, &err) < 0)
        hub_skip(&hub, hub.nodes, "%s", err.text);
    bool is_whole = run_job(&hub, options->plan, began_us);
    if (!is_whole) {
        await_latecomers(&hub);
        let_settle(&hub);
    }
    bool has_fault = !is_whole && (!hub.has_skipped || hub.has_death || hub.has_error);
    call_roll(&hub);
    hub_print_wrongs(&hub);
    hub_print_logs(&hub);
    if (has_fault)
        blame_print(&hub);
    print_ports(&hub);
    probe_print(out, json_pack("{ss}", "end", "collective"));
    dismiss(&hub, is_whole);
    if (child > 0 && kill(child, SIGKILL) == 0)
        waitpid(child, NULL, hub.nodes->mail.fd < 0 ? 0 : WNOHANG);
    hub_release(&hub);
    return !has_fault;
}
