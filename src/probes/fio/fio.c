/* SPDX-License-Identifier: Apache-2.0
 * Runs fio on several nodes from a common start, and times each step to the last of
 * them on one clock. fio's own server is not used: it runs anyone's commands. */

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "probes/lobby.h"

enum { VERSION = 1, PAGE = 4096, MOST_NODES = 100000, MOST_BYTES = 4 << 20 };
enum { POLL_MS = 100, ATTEMPT_MS = 10000, GATHER_MS = 60000 };

/* The stage's cleanup removes the folder that this file names. */
static const char NOTE[] = "folder";

struct leader {
    struct arena arena;
    FILE *out;
    json_t *job;
    string_list hosts;
    struct mail *mails; /* of the nodes after the first */
    const char *folder;
    bool is_direct;
};

static const char *job_file(const struct probe_request *request)
{
    VEC_EACH(option, &request->options)
        if (text_equal(option->key, "job"))
            return option->value;
    return NULL;
}

static int check(const struct probe_request *request, struct error *err)
{
    int64_t position = 0;
    if (probe_read_option(request, "--position", 1, MOST_NODES, &position, err) < 0)
        return -1;
    if (!job_file(request) == !request->connect || !request->connect != !position)
        return error_set(err, "the probe fio needs --job, or --connect and --position; "
                              "`shakedown run storage` starts it");
    return request->serve || request->connect ? tcp_check_ends(request, err) : 0;
}

/* fio works inside the folder, since it would split a path at its colons. */
static json_t *run_fio(const json_t *order)
{
    struct arena arena = {0};
    struct process_result result;
    const char *folder = json_get_text(order, "folder");
    if (!folder || !path_is_folder(folder))
        return json_pack("{ss}", "problem",
                         "it does not see the job's folder, so the path is not shared");
    string_list argv = {0}, arguments = json_copy_list(&arena, order, "arguments");
    VEC_PUSH(&arena, &argv, "fio");
    list_append(&arena, &argv, &arguments);
    VEC_PUSH(&arena, &argv, NULL);
    int64_t began_ms = clock_now_us() / 1000;
    process_run(&(struct process_request){.argv = argv.items,
                                          .folder = folder,
                                          .deadline_ms =
                                              json_get_integer(order, "deadline_ms", 0),
                                          .output_limit = MOST_BYTES},
                &result);
    json_t *answer = json_pack("{sI sI so so}", "began_ms", (json_int_t)began_ms,
                               "ended_ms", (json_int_t)(clock_now_us() / 1000), "out",
                               json_text(buffer_text(&result.out)), "err",
                               json_text(buffer_text(&result.err)));
    if (result.ending != ENDING_EXIT || result.code != 0)
        json_put_text(
            answer, "problem",
            arena_printf(&arena, "fio %s",
                         ending_describe(&arena, result.ending, result.code)));
    process_result_release(&result);
    arena_release(&arena);
    return answer;
}

static bool follow(const struct probe_request *request)
{
    struct mail mail = {.fd = -1};
    struct error err;
    int64_t position = 0;
    probe_read_option(request, "--position", 1, MOST_NODES, &position, &err);
    if (lobby_reach(request, ATTEMPT_MS, 2 * (int64_t)GATHER_MS, &mail, &err) < 0) {
        fprintf(stderr, "shakedown: %s\n", err.text);
        return false;
    }
    mail_send(&mail, json_pack("{si sI}", "version", VERSION, "position",
                               (json_int_t)position - 1));
    mail_flush(&mail);
    for (json_t *order; (order = mail_await(&mail)); json_decref(order)) {
        mail_send(&mail, run_fio(order));
        mail_flush(&mail);
    }
    mail_release(&mail);
    return true;
}

static int gather(struct leader *leader, const struct probe_request *request,
                  struct error *err)
{
    struct lobby lobby;
    size_t seats = leader->hosts.count - 1;
    int64_t until_us = clock_steady_us() + (int64_t)GATHER_MS * 1000;
    lobby_prepare(&lobby, seats, VERSION);
    for (size_t i = 0; i < seats; i++)
        lobby_reserve(&lobby, i, &leader->mails[i]);
    int result = lobby_open(&lobby, leader->out, request->bind, err);
    while (result == 0 && lobby_expects_more(&lobby) && clock_steady_us() < until_us)
        lobby_pump(&lobby, POLL_MS, &(struct lobby_ears){0}, NULL);
    for (size_t i = 0; i < seats && result == 0; i++)
        if (!lobby.seats[i].is_taken)
            result = error_set(err, "%s did not join", leader->hosts.items[i + 1]);
    lobby_release(&lobby);
    return result;
}

static bool allows_direct(struct arena *arena, const char *folder)
{
    const char *path = path_join(arena, folder, "direct");
    int fd = open(path, O_WRONLY | O_CREAT | O_DIRECT | O_CLOEXEC, 0600);
    static _Alignas(PAGE) char page[PAGE];
    bool is_refused = (fd < 0 || write(fd, page, sizeof page) < 0) && errno == EINVAL;
    if (fd >= 0)
        close(fd);
    unlink(path);
    return !is_refused;
}

static int make_folder(struct leader *leader, struct error *err)
{
    const char *root = json_get_text(leader->job, "path");
    double needed = json_get_number(leader->job, "bytes", 0);
    struct statvfs space;
    if (statvfs(root, &space) < 0)
        return error_set(err, "%s: %s", root, strerror(errno));
    double left = (double)space.f_bavail * (double)space.f_frsize;
    if (space.f_blocks && left < needed)
        return error_set(err, "%s has %.0f bytes free, and the test needs %.0f", root,
                         left, needed);
    leader->folder = mkdtemp(path_join(&leader->arena, root, "shakedown-fio.XXXXXX"));
    if (!leader->folder)
        return error_set(err, "cannot make a folder in %s: %s", root, strerror(errno));
    leader->is_direct = json_is_true(json_object_get(leader->job, "direct")) &&
                        allows_direct(&leader->arena, leader->folder);
    return file_write(NOTE, leader->folder, strlen(leader->folder), err);
}

static json_t *order_for(struct leader *leader, const json_t *step, size_t position)
{
    struct arena *arena = &leader->arena;
    bool is_shifted = json_is_true(json_object_get(step, "shifted")),
         is_direct =
             leader->is_direct && !json_is_true(json_object_get(step, "buffered"));
    size_t owner = (position + is_shifted) % leader->hosts.count;
    string_list arguments = json_copy_list(arena, step, "arguments");
    VEC_PUSH(arena, &arguments,
             arena_printf(arena, "--filename_format=%zu.$jobnum.$filenum", owner));
    VEC_PUSH(arena, &arguments, arena_printf(arena, "--randseed=%zu", owner + 1));
    VEC_PUSH(arena, &arguments, is_direct ? "--direct=1" : "--direct=0");
    return json_pack("{so so sI}", "folder", json_text(leader->folder), "arguments",
                     json_text_list(&arguments), "deadline_ms",
                     (json_int_t)json_get_integer(step, "deadline_ms", 0));
}

/* Returns whether fio ended well on every node. */
static bool take_step(struct leader *leader, const json_t *step)
{
    size_t count = leader->hosts.count;
    json_t *answers = json_array(), *own = order_for(leader, step, 0);
    int64_t began_us = clock_steady_us();
    for (size_t i = 1; i < count; i++) {
        mail_send(&leader->mails[i - 1], order_for(leader, step, i));
        mail_flush(&leader->mails[i - 1]);
    }
    bool is_well = true;
    for (size_t i = 0; i < count; i++) {
        json_t *answer = i ? mail_await(&leader->mails[i - 1]) : run_fio(own);
        answer = answer ? answer : json_pack("{ss}", "problem", "it left the job");
        is_well &= !json_object_get(answer, "problem");
        json_put_text(answer, "node", leader->hosts.items[i]);
        json_array_append_new(answers, answer);
    }
    json_t *line = json_pack("{so sf}", "step", json_text(json_get_text(step, "name")),
                             "seconds", (double)(clock_steady_us() - began_us) / 1e6);
    for (size_t i = 0; i < count; i++)
        probe_print(leader->out, json_incref(json_array_get(answers, i)));
    probe_print(leader->out, line);
    json_decref(answers);
    json_decref(own);
    return is_well;
}

static int lead(struct leader *leader, const struct probe_request *request,
                struct error *err)
{
    const json_t *steps = json_object_get(leader->job, "steps");
    leader->hosts = json_copy_list(&leader->arena, leader->job, "hosts");
    if (!leader->hosts.count || !json_get_text(leader->job, "path") ||
        !json_array_size(steps))
        return error_set(err, "%s is no job for the probe fio", job_file(request));
    leader->mails = ARENA_ARRAY(&leader->arena, struct mail, leader->hosts.count);
    for (size_t i = 0; i < leader->hosts.count; i++)
        leader->mails[i].fd = -1;
    if ((leader->hosts.count > 1 && gather(leader, request, err) < 0) ||
        make_folder(leader, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(steps); i++)
        if (!take_step(leader, json_array_get(steps, i)))
            break;
    return 0;
}

static bool capture(FILE *out, const struct probe_request *request)
{
    if (request->connect)
        return follow(request);
    struct leader leader = {.out = out,
                            .job = json_load_file(job_file(request), 0, NULL)};
    struct error err;
    probe_print(out, probe_first_line("fio", VERSION));
    if (lead(&leader, request, &err) < 0)
        probe_print(out, json_pack("{so}", "error", json_text(err.text)));
    if (leader.folder)
        folder_remove(leader.folder);
    probe_print(out, json_pack("{ss}", "end", "done"));
    for (size_t i = 0; leader.mails && i < leader.hosts.count; i++)
        mail_release(&leader.mails[i]);
    json_decref(leader.job);
    arena_release(&leader.arena);
    return true;
}

const struct probe probe_fio = {
    .name = "fio",
    .summary = "fio on several nodes from a common start, for the storage stage",
    .tool = "fio-job",
    .client_tool = "fio-member",
    .keeps_own_time = true,
    .options =
        (const char *const[]){"job", "serve", "bind", "connect", "position", NULL},
    .check = check,
    .capture = capture,
};
