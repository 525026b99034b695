/* SPDX-License-Identifier: Apache-2.0 */
/* One node's part in a job: it starts the ranks, and speaks for them. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "probes/collective/crew.h"
#include "probes/collective/job.h"
#include "probes/collective/machine.h"
#include "probes/collective/rank.h"
#include "probes/collective/tally.h"

enum { LOOK_MS = 50, LEAVE_MS = 10000 };

struct supervisor {
    struct mail *leader;
    const char *root, *name;
    int64_t wait_ms, heard_us, spoke_us;
    struct crew crew;
    json_t *survey, *ports, *rows;
    json_t *ready; /* what each rank said when it was */
    size_t arrivals[MILESTONE_FINISHED + 1];
    bool has_ranks, has_moved, told_death, is_dismissed;
};

static void set_own(struct supervisor *node, const char *name, const char *value)
{
    struct nccl_log *log = &node->crew.log;
    VEC_PUSH(&log->arena, &log->own_settings, name);
    setenv(name, value, 1);
}

static void tell_skipped(struct supervisor *node, const char *what)
{
    mail_send(node->leader, json_pack("{so}", "skipped",
                                      json_sprintf("%s: %s", what, strerror(errno))));
}

static void tell_logs(struct supervisor *node)
{
    crew_read_log(&node->crew);
    mail_send(node->leader,
              json_pack("{so}", "logs", nccl_log_take(&node->crew.log, node->name)));
}

static void start_survey(struct supervisor *node, const json_t *order)
{
    struct crew *crew = &node->crew;
    node->name = json_copy_text(&crew->log.arena, order, "name");
    if (json_object_get(order, "wait_ms"))
        node->wait_ms = json_get_clamped(order, "wait_ms", 1, INT32_MAX);
    setenv("SHAKEDOWN_NODE", node->name, 1);
    set_own(node, "NCCL_DEBUG", "INFO");
    set_own(node, "NCCL_DEBUG_SUBSYS", "INIT,ENV,NET,NVLS,TUNING");
    set_own(node, "NCCL_DEBUG_FILE", ""); /* empty, so that no nccl.conf sets it */
    int child = crew_fork(crew);
    if (child < 0)
        tell_skipped(node, "no process can be started");
    if (child != 0)
        return;
    struct mail *mail = &crew->hands[0].mail;
    mail_send(mail, json_pack("{so}", "survey", survey_node(&crew->log.arena)));
    mail_flush(mail);
    _exit(0);
}

static void end_survey(struct supervisor *node)
{
    crew_dismiss(&node->crew, 0);
    machine_describe(node->survey, &node->crew.log.own_settings);
    mail_send(node->leader, json_pack("{si sO}", "reached", MILESTONE_SURVEYED,
                                      "survey", node->survey));
}

static _Noreturn void become_rank(struct supervisor *node, const json_t *order)
{
    static struct rank rank;
    size_t index = node->crew.count;
    const json_t *gpus = json_object_get(node->survey, "gpus");
    rank = (struct rank){&node->crew.hands[index].mail, &node->crew.boards[index]};
    rank_place(&rank, order, index);
    if (json_is_true(json_object_get(order, "shares_gpus")))
        setenv("NCCL_HOSTID", arena_printf(&rank.arena, "shakedown-%d", rank.number),
               1);
    rank_run(&rank, json_array_get(gpus, index % json_array_size(gpus)),
             text_equal(json_get_text(node->survey, "library"), "rccl"));
}

static void launch(struct supervisor *node, const json_t *order)
{
    size_t count = (size_t)json_get_clamped(order, "launch", 0, MOST_RANKS_ON_NODE);
    if (json_is_true(json_object_get(order, "shares_gpus"))) {
        set_own(node, "NCCL_HOSTID", "");
        if (json_is_true(json_object_get(order, "one_machine")) &&
            !getenv("NCCL_SOCKET_IFNAME"))
            set_own(node, "NCCL_SOCKET_IFNAME", "lo");
    }
    node->ports = machine_read_ports(node->root);
    node->has_ranks = true;
    while (node->crew.count < count) {
        int child = crew_fork(&node->crew);
        if (child == 0)
            become_rank(node, order);
        if (child < 0) {
            tell_skipped(node, "no process can be started");
            return;
        }
        json_array_append_new(node->ready, json_null());
    }
}

static void answer_roll(struct supervisor *node)
{
    json_t *states = json_array();
    for (size_t i = 0; i < node->crew.count; i++)
        json_array_append_new(states, crew_describe(&node->crew, i));
    tell_logs(node);
    mail_send(node->leader,
              json_pack("{so so}", "roll", states, "ports",
                        machine_port_growth(node->root, node->ports, node->name)));
}

static void tell_ranks(struct supervisor *node, const json_t *order)
{
    for (size_t i = 0; i < node->crew.count; i++)
        mail_post(&node->crew.hands[i].mail, order);
}

static void obey(struct supervisor *node, const json_t *order, struct error *err)
{
    node->heard_us = clock_steady_us();
    if (json_get_text(order, "name") && !node->name) {
        start_survey(node, order);
    } else if (json_object_get(order, "launch") && node->survey && !node->has_ranks) {
        launch(node, order);
    } else if (json_object_get(order, "go") || json_object_get(order, "sweep")) {
        tell_ranks(node, order);
    } else if (json_object_get(order, "roll")) {
        answer_roll(node);
    } else if (json_object_get(order, "bye")) {
        bool is_whole = json_is_true(json_object_get(order, "whole"));
        if (is_whole)
            tell_ranks(node, order);
        crew_dismiss(&node->crew, is_whole ? LEAVE_MS : 0);
        node->is_dismissed = true;
    } else if (json_get_text(order, "refused")) {
        error_format(err, "the first node refuses: %s",
                     json_get_text(order, "refused"));
        mail_close(node->leader);
    }
}

static void note_arrival(struct supervisor *node, size_t index, json_t *message)
{
    int64_t milestone = json_get_clamped(message, "reached", 0, MILESTONE_FINISHED);
    if (milestone == MILESTONE_READY)
        json_array_set(node->ready, index, message);
    if (++node->arrivals[milestone] < node->crew.count)
        return;
    if (milestone >= MILESTONE_CONNECTED)
        tell_logs(node);
    mail_send(node->leader,
              json_pack("{si sO*}", "reached", (int)milestone, "ready",
                        milestone == MILESTONE_READY ? node->ready : NULL));
}

static void hear_child(struct supervisor *node, size_t index, json_t *message)
{
    if (json_object_get(message, "row")) {
        json_t *row = tally_merge(node->rows, message, node->crew.count);
        if (json_is_true(json_object_get(row, "ends_sweep")))
            tell_logs(node);
        if (row)
            mail_send(node->leader, row);
    } else if (json_object_get(message, "reached")) {
        note_arrival(node, index, message);
    } else if (json_object_get(message, "survey")) {
        json_decref(node->survey);
        node->survey = json_incref(json_object_get(message, "survey"));
    } else if (json_object_get(message, "error")) {
        if (!node->crew.hands[index].error) /* the first is the cause */
            node->crew.hands[index].error = json_incref(message);
        mail_send(node->leader, json_pack("{ss}", "trouble", "error"));
    } else {
        mail_post(node->leader, message);
    }
}

static void hear_children(struct supervisor *node)
{
    struct crew *crew = &node->crew;
    node->has_moved |= crew_look(crew);
    crew_read_log(crew);
    for (size_t i = 0; i < crew->count; i++) {
        struct hand *hand = &crew->hands[i];
        while (mail_pump(&hand->mail))
            for (json_t *message; (message = mail_take(&hand->mail));
                 json_decref(message))
                hear_child(node, i, message);
        if (node->survey && !node->has_ranks) {
            end_survey(node);
        } else if (hand_is_gone(hand) && !node->told_death) {
            node->told_death = true;
            mail_send(node->leader, json_pack("{ss}", "trouble", "died"));
        }
    }
    int64_t now_us = clock_steady_us();
    if (node->has_moved &&
        now_us - node->spoke_us >= job_beat_ms(node->wait_ms) * 1000) {
        mail_send(node->leader, json_pack("{sb}", "progress", true));
        node->spoke_us = now_us;
        node->has_moved = false;
    }
}

static void await_news(const struct supervisor *node)
{
    struct pollfd watched[1 + 2 * MOST_RANKS_ON_NODE] = {mail_watched(node->leader)};
    size_t count = 1;
    for (size_t i = 0; i < node->crew.count; i++) {
        watched[count++] = mail_watched(&node->crew.hands[i].mail);
        watched[count++] = mail_watched(&node->crew.hands[i].output);
    }
    poll(watched, count, LOOK_MS);
}

static void serve(struct supervisor *node, struct error *err)
{
    error_format(err, "the first node has gone");
    while (!node->is_dismissed && node->leader->fd >= 0) {
        await_news(node);
        hear_children(node);
        mail_pump(node->leader);
        for (json_t *order; (order = mail_take(node->leader)); json_decref(order))
            obey(node, order, err);
        if (clock_steady_us() - node->heard_us >
            2000 * (node->wait_ms + job_answer_ms(node->wait_ms))) {
            error_format(err, "the first node has fallen silent");
            return;
        }
    }
}

int supervisor_run(FILE *out, struct mail *leader, const struct probe_request *request,
                   const struct job_options *options, struct error *err)
{
    struct supervisor node = {.leader = leader,
                              .root = request->root,
                              .wait_ms = options->wait_ms,
                              .heard_us = clock_steady_us()};
    if (crew_open(&node.crew, MOST_RANKS_ON_NODE, leader->fd) < 0)
        return error_set(err, "cannot share memory with the ranks: %s",
                         strerror(errno));
    node.rows = json_object();
    node.ready = json_array();
    mail_send(leader,
              json_pack("{si si si}", "position", (int)options->position, "ranks",
                        (int)options->ranks, "version", COLLECTIVE_VERSION));
    serve(&node, err);
    crew_dismiss(&node.crew, 0);
    nccl_log_print(&node.crew.log, out);
    crew_close(&node.crew);
    json_decref(node.survey);
    json_decref(node.ports);
    json_decref(node.rows);
    json_decref(node.ready);
    return node.is_dismissed ? 0 : -1;
}
