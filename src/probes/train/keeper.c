/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/train/keeper.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/process.h"
#include "base/text.h"
#include "probes/train/family.h"
#include "probes/train/relay.h"
#include "probes/train/train.h"

enum { READ_STEP = 65536, LOOK_MS = 50, CANNOT_START = 127 };
#define ORPHAN_GRACE_S 0.3 /* for a launcher to pass SIGTERM on to a container */
#define LAST_WORDS_S 0.5   /* for a filter that outlives the process, such as tee */
#define ABANDON_S 10.0

struct keeper {
    struct mail *mail;
    struct train_relay relay;
    int pid; /* 0 once it is reaped */
    int pipes[2], signals;
    double looked_at, ending_at, kill_at;
    bool has_family, is_stopped, is_due;
    bool is_armed, takes_node;
    int64_t arm_step, arm_steps;
};

static json_t *own_line(const struct keeper *keeper, const char *name, double t)
{
    json_t *line = train_line(name, t);
    json_put_number(line, "rank", keeper->relay.rank);
    return line;
}

/* Its time is when the process began to end, so that a cause precedes its victims. */
static json_t *exit_line(const struct keeper *keeper, bool by_signal, int code)
{
    json_t *line =
        own_line(keeper, "exit", keeper->ending_at ? keeper->ending_at : train_now());
    json_put_number(line, by_signal ? "signal" : "code", code);
    if (keeper->is_stopped)
        json_put_bool(line, "stopped", true);
    if (keeper->is_due)
        json_put_bool(line, "due", true);
    return line;
}

static void look(struct keeper *keeper)
{
    keeper->looked_at = train_now();
    if (keeper->pid && !keeper->ending_at && family_is_ending(keeper->pid))
        keeper->ending_at = keeper->looked_at;
}

static void reap(struct keeper *keeper)
{
    struct signalfd_siginfo ignored;
    int status, pid;
    while (read(keeper->signals, &ignored, sizeof ignored) > 0)
        continue;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid != keeper->pid)
            continue;
        keeper->pid = 0;
        keeper->kill_at = fmin(keeper->kill_at, train_now() + LAST_WORDS_S);
        mail_send(keeper->mail, exit_line(keeper, WIFSIGNALED(status),
                                          WIFSIGNALED(status) ? WTERMSIG(status)
                                                              : WEXITSTATUS(status)));
    }
    keeper->has_family = pid == 0;
}

/* Returns whether any came. */
static bool read_output(struct keeper *keeper)
{
    char data[READ_STEP];
    bool came = false;
    for (int i = 0; i < 2; i++) {
        ssize_t got =
            keeper->pipes[i] < 0 ? -1 : read(keeper->pipes[i], data, sizeof data);
        came |= got > 0;
        if (got > 0)
            train_relay_add(&keeper->relay, i, data, (size_t)got);
        if (got == 0) {
            close(keeper->pipes[i]);
            keeper->pipes[i] = -1;
            look(keeper);
        }
    }
    return came;
}

/* A process that is already ending was not stopped by us. */
static void stop(struct keeper *keeper, double grace, bool is_due)
{
    look(keeper);
    keeper->is_armed = false;
    keeper->kill_at = fmin(keeper->kill_at, train_now() + grace);
    if (!keeper->pid || keeper->ending_at || keeper->is_stopped)
        return;
    keeper->is_stopped = true;
    keeper->is_due = is_due;
    kill(-keeper->pid, SIGTERM);
    kill(-keeper->pid, SIGCONT);
}

/* Returns whether the process was still there. */
static bool shoot(struct keeper *keeper)
{
    look(keeper);
    keeper->is_armed = false;
    if (!keeper->pid || keeper->ending_at)
        return false;
    keeper->kill_at = keeper->ending_at = train_now();
    kill(-keeper->pid, SIGKILL);
    train_relay_flush_steps(&keeper->relay);
    return true;
}

static void shoot_if_due(struct keeper *keeper)
{
    if (!keeper->is_armed || keeper->relay.last_step < keeper->arm_step ||
        keeper->relay.steps < keeper->arm_steps || !shoot(keeper))
        return;
    json_t *line = own_line(keeper, "kill", keeper->ending_at);
    if (keeper->takes_node)
        json_put_bool(line, "whole_node", true);
    mail_send(keeper->mail, line);
}

static void obey(struct keeper *keeper, const json_t *order)
{
    const char *what = json_get_text(order, "do");
    if (text_equal(what, "stop")) {
        stop(keeper, json_get_number(order, "grace", 0),
             json_is_true(json_object_get(order, "due")));
    } else if (text_equal(what, "arm")) {
        keeper->is_armed = true;
        keeper->arm_step = json_get_integer(order, "step", 0);
        keeper->arm_steps = json_get_integer(order, "steps", 0);
        keeper->takes_node = json_is_true(json_object_get(order, "node"));
    } else if (text_equal(what, "shoot")) {
        shoot(keeper);
    } else if (text_equal(what, "disarm")) {
        keeper->is_armed = false;
    } else if (text_equal(what, "roll")) {
        train_relay_flush_steps(&keeper->relay);
        mail_send(keeper->mail, json_pack("{sb si ss*}", "present", true, "rank",
                                          keeper->relay.rank, "state", family_halt()));
    }
}

static bool is_behind(const struct keeper *keeper)
{
    return keeper->mail->fd >= 0 && keeper->mail->out.length > TRAIN_BACKLOG;
}

static void take_turn(struct keeper *keeper)
{
    struct pollfd watched[] = {mail_watched(keeper->mail),
                               {keeper->signals, POLLIN},
                               {keeper->pipes[0], POLLIN},
                               {keeper->pipes[1], POLLIN}};
    poll(watched, is_behind(keeper) ? 2 : COUNT_OF(watched), LOOK_MS);
    if (!is_behind(keeper))
        read_output(keeper);
    reap(keeper);
    if (train_now() - keeper->looked_at >= LOOK_MS / 1e3)
        look(keeper);
    mail_pump(keeper->mail);
    for (json_t *order; (order = mail_take(keeper->mail)); json_decref(order))
        obey(keeper, order);
    if (keeper->mail->fd < 0)
        stop(keeper, ORPHAN_GRACE_S, false);
    shoot_if_due(keeper);
    train_relay_tend(&keeper->relay);
}

/* One that survives SIGKILL, in a driver or a file system, is abandoned. */
static void watch(struct keeper *keeper)
{
    while (keeper->has_family && train_now() < keeper->kill_at)
        take_turn(keeper);
    for (double until = train_now() + ABANDON_S;
         keeper->has_family && train_now() < until;) {
        family_kill();
        take_turn(keeper);
    }
    if (keeper->pid) {
        json_t *line = exit_line(keeper, true, SIGKILL);
        json_put_bool(line, "abandoned", true);
        mail_send(keeper->mail, line);
    }
    for (double until = train_now() + ABANDON_S;
         read_output(keeper) && train_now() < until;)
        continue;
}

static void spawn(struct keeper *keeper, const json_t *order)
{
    struct arena *arena = &keeper->relay.arena;
    string_list argv = json_copy_list(arena, order, "argv");
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    keeper->signals = signalfd(-1, &children, SFD_NONBLOCK | SFD_CLOEXEC);
    VEC_PUSH(arena, &argv, NULL);
    if (argv.items[0])
        keeper->pid =
            process_spawn(&(struct process_request){.argv = argv.items}, keeper->pipes);
    keeper->has_family = keeper->pid > 0;
    if (keeper->has_family)
        return;
    train_logs_add_text(
        &keeper->relay.logs,
        arena_printf(arena, "no process can be started: %s",
                     argv.items[0] ? strerror(errno) : "the order names no command"));
    keeper->pid = 0;
    mail_send(keeper->mail, exit_line(keeper, false, CANNOT_START));
}

_Noreturn void train_keep(struct mail *supervisor, const json_t *order, int position,
                          int index)
{
    struct keeper keeper = {.mail = supervisor, .pipes = {-1, -1}, .kill_at = INFINITY};
    /* Whoever kills all that is called shakedown should leave us to clear up. */
    prctl(PR_SET_NAME, "train-keeper");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    train_set_environment(order, position, index);
    train_relay_open(&keeper.relay, supervisor,
                     position * train_ranks_per_node(order) + index, order);
    keeper.relay.hides_nccl_info = train_ask_for_nccl_log(order);
    spawn(&keeper, order);
    watch(&keeper);
    train_relay_finish(&keeper.relay);
    mail_flush(supervisor);
    _exit(0);
}
