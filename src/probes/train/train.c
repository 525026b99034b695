/* SPDX-License-Identifier: Apache-2.0 */
/* The training probe: which side to be. */

#include "probes/train/train.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "probes/lobby.h"
#include "probes/train/folder.h"
#include "probes/train/job.h"

enum { PATIENCE_S = 120, ATTEMPT_MS = 15000 };

#define SMOKE_OPTIONS "dir", "model", "steps", "ranks", "device", "python"

double train_now(void)
{
    return (double)clock_steady_us() / 1e6;
}

json_t *train_line(const char *name, double t)
{
    return json_pack("{ss sf}", "train", name, "t", t);
}

double train_patience(const struct probe_request *request)
{
    return request->wait_ms ? (double)request->wait_ms / 1000 : PATIENCE_S;
}

static int check_options(const struct probe_request *request, struct error *err)
{
    static const char *const of_smoke[] = {SMOKE_OPTIONS, NULL};
    if (probe_has_option(request, "dir") + probe_has_option(request, "job") +
            probe_has_option(request, "connect") + probe_has_option(request, "clean") +
            probe_has_option(request, "write-job") !=
        1)
        return error_set(err, "the probe train needs one of --dir, --job, --connect "
                              "and --clean, or else --write-job");
    VEC_EACH(option, &request->options)
        if (text_index(option->key, of_smoke) >= 0 && !probe_has_option(request, "dir"))
            return error_set(err, "--%s goes with --dir", option->key);
    if (probe_has_option(request, "connect") != probe_has_option(request, "position"))
        return error_set(err, "--connect and --position go together");
    if (request->serve && !probe_has_option(request, "job"))
        return error_set(err, "--serve goes with --job");
    if (request->bind && !request->serve)
        return error_set(err, "--bind goes with --serve");
    return request->serve || request->connect ? tcp_check_ends(request, err) : 0;
}

static int read_position(const struct probe_request *request, int64_t *position,
                         struct error *err)
{
    return probe_read_option(request, "--position", 1, TRAIN_MOST_NODES - 1, position,
                             err);
}

/* The files have common names, such as main.py. */
static int check_job_folder(const char *folder, struct error *err)
{
    struct arena scratch = {0};
    string_list names = {0};
    int result = path_exists(folder) ? folder_list(&scratch, folder, &names, err) : 0;
    if (result == 0 && (names.count || !*folder))
        result =
            error_set(err, "--write-job takes a new or empty folder, not '%s'", folder);
    arena_release(&scratch);
    return result;
}

static bool write_job(FILE *out, const char *folder)
{
    struct arena scratch = {0};
    struct error err;
    bool is_written = train_folder_write_job(&scratch, folder, &err) == 0;
    if (is_written)
        fprintf(out, "%s\n", path_join(&scratch, folder, "main.py"));
    else
        fprintf(stderr, "shakedown: %s\n", err.text);
    arena_release(&scratch);
    return is_written;
}

static int check(const struct probe_request *request, struct error *err)
{
    int64_t position;
    if (check_options(request, err) < 0 || read_position(request, &position, err) < 0)
        return -1;
    if (probe_has_option(request, "write-job"))
        return check_job_folder(pairs_get(&request->options, "write-job"), err);
    if (request->connect || probe_has_option(request, "clean"))
        return 0;
    struct job_file job;
    int result = job_file_read(request, &job, err);
    job_file_release(&job);
    return result;
}

static bool follow(FILE *out, const struct probe_request *request)
{
    struct mail mail = {.fd = -1};
    struct error err;
    int64_t position = 0;
    read_position(request, &position, &err);
    json_t *start = probe_first_line("train-member", TRAIN_VERSION);
    json_put_number(start, "position", (double)position);
    probe_print(out, start);
    bool ended =
        lobby_reach(request, ATTEMPT_MS, (int64_t)(2000 * train_patience(request)),
                    &mail, &err) == 0;
    interrupt_catch();
    ended = ended && train_supervise(&mail, (int)position, request, &err) == 0;
    probe_print(out, ended ? json_pack("{ss}", "end", "done")
                           : json_pack("{so}", "error", json_text(err.text)));
    mail_release(&mail);
    return ended;
}

static bool capture(FILE *out, const struct probe_request *request)
{
    struct job_file job = {0};
    struct error err;
    if (request->connect)
        return follow(out, request);
    if (probe_has_option(request, "write-job"))
        return write_job(out, pairs_get(&request->options, "write-job"));
    bool cleans = probe_has_option(request, "clean");
    bool is_well =
        (cleans ? train_folder_clean(&err) : job_file_read(request, &job, &err)) == 0;
    if (!is_well)
        fprintf(stderr, "shakedown: %s\n", err.text);
    else if (!cleans)
        is_well = train_lead(out, request, &job);
    job_file_release(&job);
    return is_well;
}

const struct probe probe_train = {
    .name = "train",
    .summary = "A training job with its data and checkpoints, on one node or many",
    .tool = "train",
    .client_tool = "train-member",
    .keeps_own_time = true,
    .options =
        (const char *const[]){SMOKE_OPTIONS, "job", "clean", "write-job", "serve",
                              "bind", "connect", "position", "wait", "root", NULL},
    .check = check,
    .capture = capture,
};
