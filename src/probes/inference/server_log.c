/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/inference/server_log.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"
#include "probes/inference/engine.h"

enum {
    READ_STEP = 65536,
    POLL_MS = 20,
    RUNS = 3,
    PAUSE_MS = 500,
    MOST_NAMED = 10,
    LONGEST_SUFFIX = 4, /* a dash, the attempt, and what ends it */
};

/* Standard output and error are both searched, as `docker logs` keeps them apart. */
struct log_scan {
    struct log_search *search;
    const char *id; /* any */
    size_t length, prefix;
    struct pollfd pipes[2];
    struct buffer unread[2];
};

void log_search_add(struct log_search *search, const json_t *request)
{
    int64_t index = json_get_integer(request, "index", -1);
    struct buffer *sought = &search->sought;
    if (index < 0 || index > INT32_MAX)
        return;
    while (sought->length <= (size_t)index)
        buffer_putc(sought, 0);
    search->wanted += !sought->data[index];
    sought->data[index] =
        (char)(1 + json_array_size(json_object_get(request, "earlier")));
}

/* An earlier attempt in the log does not prove the one that completed. */
static bool shows_attempt(const char *suffix, int attempt)
{
    char *end = NULL;
    if (attempt == 1)
        return !char_is_digit(*suffix);
    return *suffix == '-' && char_is_digit(suffix[1]) &&
           strtol(suffix + 1, &end, 10) == attempt && !char_is_alnum(*end);
}

static void strike_off(const struct log_scan *scan, const char *id)
{
    struct buffer *sought = &scan->search->sought;
    size_t index = 0, at = scan->prefix;
    for (; at < scan->length && char_is_digit(id[at]); at++)
        index = index * 10 + (size_t)(id[at] - '0');
    if (at < scan->length || index >= sought->length || !sought->data[index] ||
        !shows_attempt(id + at, sought->data[index]))
        return;
    sought->data[index] = 0;
    scan->search->seen++;
}

/* Keeps the end, in which an id may have begun. */
static void scan_text(const struct log_scan *scan, struct buffer *text, bool is_last)
{
    size_t kept = is_last ? 0 : scan->length + LONGEST_SUFFIX;
    if (text->length <= kept)
        return;
    const char *end = text->data + text->length;
    for (const char *at = text->data;
         (at = memmem(at, (size_t)(end - at), scan->id, scan->prefix)) &&
         at < end - kept;
         at++)
        strike_off(scan, at);
    memmove(text->data, end - kept, kept);
    buffer_cut(text, kept);
}

/* Returns whether anything was ready. */
static bool read_pipes(struct log_scan *scan, int wait_ms)
{
    if (poll(scan->pipes, COUNT_OF(scan->pipes), wait_ms) <= 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(scan->pipes); i++) {
        struct buffer *text = &scan->unread[i];
        if (!scan->pipes[i].revents)
            continue;
        ssize_t got =
            read(scan->pipes[i].fd, buffer_reserve(text, READ_STEP), READ_STEP);
        buffer_cut(text, text->length + (size_t)(got > 0 ? got : 0));
        scan_text(scan, text, false);
        if (got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN)) {
            close(scan->pipes[i].fd);
            scan->pipes[i].fd = -1;
        }
    }
    return true;
}

/* It is not reaped, so that its group's id holds until the kill. Returns its status as
 * a shell gives it, or -1 if time runs out. */
static int follow_command(struct log_scan *scan, pid_t shell, int64_t until_us)
{
    while (clock_steady_us() < until_us) {
        siginfo_t info = {0};
        waitid(P_PID, (id_t)shell, &info, WEXITED | WNOHANG | WNOWAIT);
        if (!read_pipes(scan, info.si_pid ? 0 : POLL_MS) && info.si_pid)
            return info.si_status + (info.si_code == CLD_EXITED ? 0 : 128);
    }
    return -1;
}

static int run_command(struct log_scan *scan, const char *command, int64_t until_us,
                       struct error *err)
{
    int fds[2];
    pid_t shell = process_spawn(&(struct process_request){(const char *const[]){
                                    "/bin/sh", "-c", command, NULL}},
                                fds);
    if (shell < 0)
        return error_set(err, "cannot be started: %s", strerror(errno));
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        scan->pipes[i] = (struct pollfd){fds[i], POLLIN, 0};
    int status = follow_command(scan, shell, until_us);
    kill(-shell, SIGKILL);
    waitpid(shell, NULL, WNOHANG);
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        scan_text(scan, &scan->unread[i], true);
        buffer_release(&scan->unread[i]);
        if (scan->pipes[i].fd >= 0)
            close(scan->pipes[i].fd);
    }
    return status < 0 ? error_set(err, "did not end in time") : status;
}

static json_t *first_missing(const struct log_search *search)
{
    json_t *missing = json_array();
    for (size_t i = 0;
         i < search->sought.length && json_array_size(missing) < MOST_NAMED; i++)
        if (search->sought.data[i])
            json_array_append_new(missing, json_integer((json_int_t)i));
    return missing;
}

json_t *log_search_run(struct log_search *search, const char *command,
                       const char *nonce, int64_t patience_us)
{
    struct arena scratch = {0};
    struct log_scan scan = {search, engine_request_id(&scratch, nonce, 0)};
    struct error err;
    int64_t until_us = clock_steady_us() + patience_us;
    scan.length = strlen(scan.id);
    scan.prefix = (size_t)(strrchr(scan.id, '-') + 1 - scan.id);
    int status = run_command(&scan, command, until_us, &err);
    for (int run = 1; run < RUNS && status == 0 && search->seen < search->wanted &&
                      clock_steady_us() < until_us - patience_us / 2;
         run++) {
        poll(NULL, 0, PAUSE_MS);
        status = run_command(&scan, command, until_us, &err);
    }
    json_t *line = json_pack("{ss}", "inference", "server-log");
    if (status < 0)
        json_put_text(line, "error", err.text);
    else
        json_put_number(line, "status", status);
    json_put_number(line, "seen", (double)search->seen);
    json_object_set_new(line, "missing", first_missing(search));
    arena_release(&scratch);
    return line;
}

void log_search_release(struct log_search *search)
{
    buffer_release(&search->sought);
}
