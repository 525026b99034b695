/* SPDX-License-Identifier: Apache-2.0 */
#include "agent/child.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "evidence/task.h"

enum {
    READ_STEP = 16384,
    READS_A_TURN = 16,
    SPARE_BACKLOG = 16 << 20, /* other members share the link */
    ABANDON_US = 5000000,
    EVICTION_US = 500000,
    CLEANUP_US = 30000000
};

static void spawn(struct child *child, const string_list *words, int64_t limit_us)
{
    const char **argv = ARENA_ARRAY(&child->arena, const char *, words->count + 2);
    argv[0] = "";
    for (size_t i = 0; i < words->count; i++)
        argv[i] = words->items[i];
    if (strcmp(argv[0], TASK_SELF) == 0)
        argv[0] = arena_printf(&child->arena, "/proc/%d/exe", (int)getpid());
    child->pid = process_spawn(
        &(struct process_request){
            .argv = argv, .environment = &child->environment, .folder = child->folder},
        child->pipes);
    child->deadline_us = clock_steady_us() + limit_us;
    child->kill_at_us = child->give_up_us = 0;
}

static bool put_files(struct child *child, const json_t *files)
{
    struct error ignored;
    const char *name;
    const json_t *text;
    if (folder_make(child->folder, &ignored) < 0)
        return false;
    json_object_foreach((json_t *)files, name, text)
        if (!path_is_inside(name) ||
            file_put_at(path_join(&child->arena, child->folder, name), 0,
                        json_string_value(text), json_string_length(text),
                        &ignored) < 0)
            return false;
    return true;
}

/* One that lies centuries off must not wrap around into the past. */
static int64_t deadline_us_of(const json_t *message)
{
    const int64_t most_ms = INT64_MAX / 2000,
                  ms = json_get_integer(message, "deadline_ms", 0);
    return (ms < 0 ? 0 : ms < most_ms ? ms : most_ms) * 1000;
}

struct child *child_start(const json_t *message)
{
    struct child *child = memory_required(calloc(1, sizeof *child));
    struct arena *arena = &child->arena;
    string_list argv = json_copy_list(arena, message, "argv");
    child->id = json_get_integer(message, "id", 0);
    child->folder = arena_printf(arena, "task-%lld", (long long)child->id);
    child->environment = json_copy_list(arena, message, "environment");
    child->cleanup = json_copy_list(arena, message, "cleanup");
    child->output_limit = (size_t)json_get_integer(message, "output_limit", 0);
    child->is_streamed = json_is_true(json_object_get(message, "streamed"));
    child->pid = child->pipes[0] = child->pipes[1] = -1;
    if (put_files(child, json_object_get(message, "files")))
        spawn(child, &argv, deadline_us_of(message));
    child->ending = ENDING_LOST;
    child->code = child->pid < 0 ? errno : 0;
    return child;
}

void child_stop(struct child *child, int64_t grace_us)
{
    if (child->pid < 0 || child->cleaning || child->kill_at_us)
        return;
    kill(-child->pid, SIGTERM);
    child->kill_at_us = clock_steady_us() + grace_us;
}

static void end_by_us(struct child *child, enum ending ending)
{
    if (!child->ended_by_us && !child->cleaning)
        child->ending = ending;
    child->ended_by_us = true;
    child->kill_at_us = child->kill_at_us ? child->kill_at_us : 1;
}

/* A stream has no end, so its limit is on what the controller has yet to take. */
static size_t room_for(const struct child *child, const struct link *link)
{
    if (!child->is_streamed)
        return child->output_limit - child->output;
    return link_backlog(link) < child->output_limit + SPARE_BACKLOG ? READ_STEP : 0;
}

/* Returns whether more may be waiting. */
static bool pass_output(struct child *child, int stream, struct link *link)
{
    char data[READ_STEP];
    for (int turn = 0; turn < READS_A_TURN; turn++) {
        ssize_t got = child->pipes[stream] < 0
                          ? -1
                          : read(child->pipes[stream], data, sizeof data);
        if (got == 0) {
            close(child->pipes[stream]);
            child->pipes[stream] = -1;
        }
        if (got <= 0)
            return false;
        size_t room = child->cleaning ? 0 : room_for(child, link);
        size_t kept = (size_t)got < room ? (size_t)got : room;
        child->output += kept;
        if (kept)
            link_send(link,
                      json_pack("{ss sI si}", "type", "output", "id",
                                (json_int_t)child->id, "stream", stream),
                      data, kept);
        if (kept < (size_t)got && !child->cleaning) {
            end_by_us(child, ENDING_FLOOD);
            return false;
        }
    }
    return !child->cleaning;
}

/* Returns whether the process is gone, or has been given up. */
static bool watch(struct child *child, struct link *link)
{
    siginfo_t info = {0};
    int64_t now_us = clock_steady_us();
    /* Look without reaping, so that the group's id cannot be reused before the kill. */
    bool ended =
        waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
        info.si_pid;
    bool more = pass_output(child, 0, link);
    more |= pass_output(child, 1, link);
    if (!ended && now_us > child->deadline_us)
        end_by_us(child, ENDING_DEADLINE);
    if (ended || (child->kill_at_us && now_us >= child->kill_at_us)) {
        kill(-child->pid, SIGKILL);
        child->give_up_us = child->give_up_us ? child->give_up_us : now_us + ABANDON_US;
    }
    /* A scheduler signals all of a job's processes in turn, and the agent may be next.
     */
    if (ended && info.si_code == CLD_KILLED && !child->kill_at_us &&
        now_us < child->give_up_us - ABANDON_US + EVICTION_US)
        return false;
    /* A process in a hung driver call survives SIGKILL. */
    if ((!ended || more) && (!child->give_up_us || now_us < child->give_up_us))
        return false;
    if (!child->ended_by_us && !child->cleaning) {
        child->ending = !ended                       ? ENDING_DEADLINE
                        : info.si_code == CLD_EXITED ? ENDING_EXIT
                                                     : ENDING_SIGNAL;
        child->code = info.si_status;
    }
    waitpid(child->pid, NULL, WNOHANG);
    close(child->pipes[0]);
    close(child->pipes[1]);
    child->pid = child->pipes[0] = child->pipes[1] = -1;
    return true;
}

bool child_tend(struct child *child, struct link *link)
{
    if (child->pid > 0 && !watch(child, link))
        return true;
    if (child->cleanup.count && !child->cleaning) {
        child->cleaning = true;
        spawn(child, &child->cleanup, CLEANUP_US);
        return true;
    }
    json_t *end = json_pack("{ss sI ss si}", "type", "end", "id", (json_int_t)child->id,
                            "ending", ending_names[child->ending], "code",
                            child->ending == ENDING_LOST ? 0 : child->code);
    json_put_text(end, "cause",
                  child->ending == ENDING_LOST ? strerror(child->code) : NULL);
    link_send(link, end, NULL, 0);
    folder_remove(child->folder);
    arena_release(&child->arena);
    free(child);
    return false;
}
