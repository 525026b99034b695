/* SPDX-License-Identifier: Apache-2.0 */
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"

enum { READ_STEP = 65536, POLL_MS = 20, GRACE_US = 2000000, CANNOT_START = 127 };

const char *const ending_names[] = {"exit",  "signal", "deadline",
                                    "flood", "lost",   NULL};

static _Noreturn void become_child(const struct process_request *request, int out,
                                   int err)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    int in = request->input ? memfd_create("input", 0) : open("/dev/null", O_RDONLY);
    if (request->input &&
        (file_write_all(in, request->input, strlen(request->input)) < 0 ||
         lseek(in, 0, SEEK_SET) < 0))
        _exit(CANNOT_START);
    dup2(in, STDIN_FILENO);
    dup2(out, STDOUT_FILENO);
    dup2(err, STDERR_FILENO);
    if (request->environment)
        VEC_EACH(entry, request->environment)
            putenv((char *)*entry);
    if (!request->folder || chdir(request->folder) == 0)
        execvp(request->argv[0], (char *const *)request->argv);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", request->argv[0], strerror(errno));
    _exit(CANNOT_START);
}

/* Read what is ready. Returns whether anything was. */
static bool drain(struct pollfd pipes[2], struct process_result *result, int wait_ms)
{
    if (poll(pipes, 2, wait_ms) <= 0)
        return false;
    for (int i = 0; i < 2; i++) {
        if (!pipes[i].revents)
            continue;
        struct buffer *into = i ? &result->err : &result->out;
        ssize_t got = read(pipes[i].fd, buffer_reserve(into, READ_STEP), READ_STEP);
        if (got > 0) {
            buffer_cut(into, into->length + (size_t)got);
        } else if (got == 0 || (errno != EINTR && errno != EAGAIN)) {
            close(pipes[i].fd);
            pipes[i].fd = -1;
        }
    }
    return true;
}

/* Look without reaping, so that the group's id cannot be reused before the kill. */
static bool has_ended(pid_t child, siginfo_t *info)
{
    info->si_pid = 0;
    return waitid(P_PID, (id_t)child, info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           info->si_pid;
}

static void supervise(pid_t child, struct pollfd pipes[2],
                      const struct process_request *request,
                      struct process_result *result)
{
    int64_t deadline_us = clock_steady_us() + request->deadline_ms * 1000;
    siginfo_t info;
    for (;;) {
        bool ended = has_ended(child, &info);
        bool quiet = pipes[0].fd < 0 && pipes[1].fd < 0;
        bool was_ready = drain(pipes, result, ended ? 0 : quiet ? 1 : POLL_MS);
        if (result->out.length + result->err.length > request->output_limit) {
            result->ending = ENDING_FLOOD;
        } else if (ended && !was_ready) {
            result->ending = info.si_code == CLD_EXITED ? ENDING_EXIT : ENDING_SIGNAL;
            result->code = info.si_status;
        } else if (clock_steady_us() > deadline_us) {
            result->ending = ENDING_DEADLINE;
        } else {
            continue;
        }
        break;
    }
    kill(-child, SIGKILL);
    int64_t give_up_us = clock_steady_us() + GRACE_US;
    while (waitpid(child, NULL, WNOHANG) == 0 && clock_steady_us() < give_up_us)
        usleep(1000);
}

int process_spawn(const struct process_request *request, int pipes[2])
{
    int out[2] = {-1, -1}, err[2] = {-1, -1};
    pid_t child = -1;
    if (pipe2(out, O_CLOEXEC) == 0 && pipe2(err, O_CLOEXEC) == 0)
        child = fork();
    if (child == 0)
        become_child(request, out[1], err[1]);
    int cause = errno;
    close(out[1]);
    close(err[1]);
    if (child > 0)
        setpgid(child, child);
    for (int i = 0; i < 2; i++) {
        int fd = i ? err[0] : out[0];
        pipes[i] = child > 0 ? fd : -1;
        if (child > 0)
            fcntl(fd, F_SETFL, O_NONBLOCK);
        else
            close(fd);
    }
    errno = cause;
    return child;
}

void process_run(const struct process_request *request, struct process_result *result)
{
    *result = (struct process_result){.ending = ENDING_LOST};
    int fds[2];
    pid_t child = process_spawn(request, fds);
    if (child < 0) {
        buffer_printf(&result->err, "cannot run %s: %s\n", request->argv[0],
                      strerror(errno));
        return;
    }
    struct pollfd pipes[2] = {{fds[0], POLLIN, 0}, {fds[1], POLLIN, 0}};
    supervise(child, pipes, request, result);
    close(pipes[0].fd);
    close(pipes[1].fd);
}

void process_result_release(struct process_result *result)
{
    buffer_release(&result->out);
    buffer_release(&result->err);
}

const char *ending_describe(struct arena *arena, enum ending ending, int code)
{
    switch (ending) {
    case ENDING_EXIT:
        return arena_printf(arena, "exited with status %d", code);
    case ENDING_SIGNAL:
        return arena_printf(arena, "was ended by signal %d", code);
    case ENDING_DEADLINE:
        return "passed its deadline";
    case ENDING_FLOOD:
        return "printed more than its limit";
    default:
        return "was lost";
    }
}

const char *process_own_path(struct arena *arena)
{
    char path[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", path, sizeof path);
    return length > 0 ? arena_strndup(arena, path, (size_t)length)
                      : program_invocation_name;
}
