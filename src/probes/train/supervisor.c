/* SPDX-License-Identifier: Apache-2.0 */
/* One node's part in a job: it starts keepers and errands, and speaks for them. */

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "probes/train/errands.h"
#include "probes/train/keeper.h"
#include "probes/train/network.h"
#include "probes/train/train.h"

enum { LOOK_MS = 50, NAP_MS = 5, MOST_READS = 16 };
#define LEAVE_S 1.5

struct child {
    struct mail mail;
    int rank;      /* -1 for an errand */
    bool has_told; /* its `exit`, or its `done` */
    bool is_called;
};

struct supervisor {
    struct arena arena;
    struct mail *leader;
    const char *root, *address, *interface;
    int position;
    struct child children[TRAIN_MOST_RANKS_ON_NODE];
    size_t count;
    int64_t work_id, roll_id; /* of the orders that are not yet done, or 0 */
    json_t *halted;
    double heard_at, beat, beaten_at;
    bool has_moved, has_spoken, is_dismissed;
};

static void tell_problem(struct supervisor *node, const char *text)
{
    mail_send(node->leader, json_pack("{sI so}", "done", (json_int_t)node->work_id,
                                      "problem", json_text(text)));
    node->work_id = 0;
}

static void forget_children(struct supervisor *node)
{
    while (node->count)
        mail_release(&node->children[--node->count].mail);
}

/* Returns as fork() does. */
static int add_child(struct supervisor *node, int rank)
{
    struct child *child = &node->children[node->count];
    *child = (struct child){.rank = rank};
    int pid = mail_fork_apart(&child->mail);
    if (pid < 0)
        tell_problem(node, arena_printf(&node->arena, "no process can be started: %s",
                                        strerror(errno)));
    node->count += pid > 0;
    return pid;
}

static void launch(struct supervisor *node, json_t *order)
{
    int ranks = train_ranks_per_node(order),
        count = json_is_true(json_object_get(order, "per_node")) ? 1 : ranks;
    /* The leader's own node takes the address by which the others reached it. */
    json_put_text(order, "address", node->address);
    json_put_text(
        order, "interface",
        node->address ? node->interface : train_interface(&node->arena, json_get_text(order, "address")));
    node->beat = json_get_number(order, "beat", 1);
    for (int i = 0, pid = 1; i < count && pid > 0; i++)
        if ((pid = add_child(node, node->position * ranks + i)) == 0)
            train_keep(&node->children[node->count].mail, order, node->position, i);
}

static void begin_work(struct supervisor *node, json_t *order)
{
    forget_children(node);
    node->work_id = json_get_integer(order, "id", 0);
    if (text_equal(json_get_text(order, "do"), "launch"))
        launch(node, order);
    else if (add_child(node, -1) == 0)
        train_errand(&node->children[0].mail, order, node->root);
}

/* To the keeper of its `rank`, or to all. */
static void pass_on(struct supervisor *node, const json_t *order, bool is_roll)
{
    for (struct child *child = node->children; child < node->children + node->count;
         child++) {
        if (child->rank < 0 ||
            json_get_integer(order, "rank", child->rank) != child->rank)
            continue;
        mail_post(&child->mail, order);
        child->is_called |= is_roll;
    }
    if (is_roll)
        node->roll_id = json_get_integer(order, "id", 0);
}

static void obey(struct supervisor *node, json_t *order, struct error *err)
{
    const char *what = json_get_text(order, "do"),
               *refusal = json_get_text(order, "refused");
    node->heard_at = train_now();
    if (json_object_get(order, "ping")) {
        mail_send(node->leader,
                  json_pack("{sO sf sf}", "pong", json_object_get(order, "ping"),
                            "steady", train_now(), "wall",
                            (double)clock_now_us() / 1e6));
    } else if (refusal) {
        error_format(err, "the first node refuses: %s", refusal);
        mail_close(node->leader);
    } else if (text_equal(what, "bye")) {
        node->is_dismissed = true;
    } else if (json_object_get(order, "id") && !text_equal(what, "roll")) {
        begin_work(node, order);
    } else {
        pass_on(node, order, text_equal(what, "roll"));
    }
}

static void shoot_all(struct supervisor *node)
{
    json_t *order = json_pack("{ss}", "do", "shoot");
    pass_on(node, order, false);
    json_decref(order);
}

static void hear_child(struct supervisor *node, struct child *child, json_t *message)
{
    const char *name = json_get_text(message, "train");
    if (name) {
        child->has_told |= text_equal(name, "exit");
        if (text_equal(name, "kill") && json_object_get(message, "whole_node"))
            shoot_all(node);
        mail_post(node->leader, message);
    } else if (json_object_get(message, "done")) {
        child->has_told = true;
        node->work_id = 0;
        mail_post(node->leader, message);
    } else if (json_object_del(message, "present") == 0) {
        child->is_called = false;
        if (json_object_get(message, "state"))
            json_array_append(node->halted, message);
    } else {
        *(json_object_get(message, "moved") ? &node->has_moved : &node->has_spoken) =
            true;
    }
}

/* A keeper that is killed takes its process with it. */
static void tell_death(struct supervisor *node, struct child *child)
{
    child->has_told = true;
    if (child->rank < 0) {
        tell_problem(node, "a process of the probe died");
        return;
    }
    json_t *line = train_line("exit", train_now());
    json_put_number(line, "rank", child->rank);
    json_put_number(line, "signal", SIGKILL);
    mail_send(node->leader, line);
}

static bool is_behind(const struct supervisor *node)
{
    return node->leader->out.length > TRAIN_BACKLOG;
}

static void hear_children(struct supervisor *node)
{
    bool any_runs = false, any_is_called = false;
    for (struct child *child = node->children; child < node->children + node->count;
         child++) {
        for (int reads = 0;
             reads < MOST_READS && !is_behind(node) && mail_pump(&child->mail); reads++)
            for (json_t *message; (message = mail_take(&child->mail));
                 json_decref(message))
                hear_child(node, child, message);
        if (child->mail.fd < 0 && !child->has_told)
            tell_death(node, child);
        any_runs |= child->mail.fd >= 0;
        any_is_called |= child->mail.fd >= 0 && child->is_called;
    }
    if (node->roll_id && !any_is_called) {
        mail_send(node->leader, json_pack("{sI sO}", "done", (json_int_t)node->roll_id,
                                          "halted", node->halted));
        json_array_clear(node->halted);
        node->roll_id = 0;
    }
    if (node->work_id && !any_runs) {
        mail_send(node->leader, json_pack("{sI}", "done", (json_int_t)node->work_id));
        node->work_id = 0;
    }
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
}

static void tell_progress(struct supervisor *node)
{
    if ((!node->has_moved && !node->has_spoken) ||
        train_now() - node->beaten_at < node->beat)
        return;
    mail_send(node->leader,
              json_pack("{sb}", node->has_moved ? "moved" : "spoke", true));
    node->has_moved = node->has_spoken = false;
    node->beaten_at = train_now();
}

static void await_news(const struct supervisor *node)
{
    struct pollfd watched[1 + TRAIN_MOST_RANKS_ON_NODE] = {mail_watched(node->leader)};
    for (size_t i = 0; i < node->count; i++)
        watched[1 + i] = mail_watched(&node->children[i].mail);
    poll(watched, is_behind(node) ? 1 : 1 + node->count, LOOK_MS);
}

/* The leader's own node dies with it, and leaves signals to it. */
static void serve(struct supervisor *node, double patience, struct error *err)
{
    error_format(err, "the first node has gone");
    while (!node->is_dismissed && node->leader->fd >= 0) {
        await_news(node);
        hear_children(node);
        tell_progress(node);
        mail_pump(node->leader);
        for (json_t *order; (order = mail_take(node->leader)); json_decref(order))
            obey(node, order, err);
        bool is_alone = train_now() - node->heard_at > 2 * patience;
        if (node->position && (is_alone || interrupt_requested())) {
            error_format(err, is_alone ? "the first node has fallen silent"
                                       : "it was told to stop");
            return;
        }
    }
}

/* Keepers end their ranks when the socket closes. An errand dies with this process. */
static void leave(struct supervisor *node)
{
    bool has_keepers = node->count && node->children[0].rank >= 0;
    forget_children(node);
    for (double until = train_now() + LEAVE_S; has_keepers && train_now() < until;) {
        int pid = waitpid(-1, NULL, WNOHANG);
        has_keepers = pid >= 0;
        poll(NULL, 0, pid ? 0 : NAP_MS);
    }
}

int train_supervise(struct mail *leader, int position,
                    const struct probe_request *request, struct error *err)
{
    struct supervisor node = {.leader = leader,
                              .root = request->root,
                              .position = position,
                              .halted = json_array(),
                              .heard_at = train_now()};
    struct utsname system = {0};
    uname(&system);
    if (position) {
        node.address = train_socket_address(&node.arena, leader->fd, true);
        node.interface = train_interface(
            &node.arena, train_socket_address(&node.arena, leader->fd, false));
    }
    mail_send(leader, json_pack("{si si so ss*}", "position", position, "version",
                                TRAIN_VERSION, "host", json_text(system.nodename),
                                "address", node.address));
    serve(&node, train_patience(request), err);
    leave(&node);
    json_decref(node.halted);
    arena_release(&node.arena);
    return node.is_dismissed ? 0 : -1;
}
