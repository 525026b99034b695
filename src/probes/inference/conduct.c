/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/inference/conduct.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"

int conduct_catch_signals(struct error *err)
{
    struct sigaction hangup;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 &&
        hangup.sa_handler != SIG_IGN) /* nohup */
        sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    return fd < 0 ? error_set(err, "cannot wait for signals: %s", strerror(errno)) : fd;
}

enum conduct_wish conduct_take_signal(const struct engine_setup *setup,
                                      bool has_started)
{
    struct signalfd_siginfo signal;
    if (read(setup->stop_fd, &signal, sizeof signal) != (ssize_t)sizeof signal)
        return WISH_NONE;
    return setup->goes_round && has_started && signal.ssi_signo == SIGTERM ? WISH_LIMIT
                                                                           : WISH_HALT;
}

json_t *conduct_start(int64_t lead_us)
{
    return json_pack("{ss sI}", "inference", "start", "epoch",
                     (json_int_t)clock_now_us() + lead_us);
}

json_t *conduct_stop(const struct engine_setup *setup, int64_t time_us)
{
    uint64_t requests = schedule_due_by(setup, time_us);
    return json_pack("{ss sI sI sI}", "inference", "stop", "t",
                     (json_int_t)(time_us > 0 ? time_us : 0), "requests",
                     (json_int_t)requests, "span",
                     (json_int_t)(requests ? schedule_due_us(setup, requests - 1) : 0));
}

json_t *conduct_trouble(int client, const char *text)
{
    return json_pack("{ss so* so}", "inference", "trouble", "client",
                     client < 0 ? NULL : json_integer(client), "text", json_text(text));
}

json_t *conduct_end(enum engine_end end)
{
    return json_pack("{ss}", "end", end == ENGINE_DONE ? "done" : "aborted");
}
