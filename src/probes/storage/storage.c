/* SPDX-License-Identifier: Apache-2.0
 * The storage probe: which side to be. */
#include "probes/storage/storage.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "probes/relay.h"
#include "probes/tcp/tcp.h"

#define OWN_OPTIONS "dir", "size", "block", "threads", "duration", "load"

static int check_options(const struct probe_request *request, struct error *err)
{
    static const char *const of_dir[] = {OWN_OPTIONS, NULL};
    bool has_dir = probe_has_option(request, "dir"),
         has_job = probe_has_option(request, "job");
    if (has_dir + has_job + (request->connect != NULL) != 1)
        return error_set(err,
                         "the probe storage needs one of --dir, --job and --connect");
    VEC_EACH(option, &request->options)
        if (text_index(option->key, of_dir) >= 0 && !has_dir)
            return error_set(err, "--%s goes with --dir", option->key);
    if (has_dir && !probe_has_option(request, "size"))
        return error_set(err, "--dir needs --size, the data to write, such as 10GiB");
    if (has_job && request->wait_ms)
        return error_set(err, "a --job has its own `wait`");
    if ((request->connect != NULL) != probe_has_option(request, "position"))
        return error_set(err, "--connect and --position go together");
    if ((request->serve || probe_has_option(request, "clean")) && !has_job)
        return error_set(err, "--serve and --clean go with --job");
    if (request->bind && !request->serve)
        return error_set(err, "--bind goes with --serve");
    return request->serve || request->connect ? tcp_check_ends(request, err) : 0;
}

static int find_position(const struct probe_request *request, int64_t *position,
                         struct error *err)
{
    return probe_read_option(request, "--position", 1, HOSTLIST_LIMIT - 1, position,
                             err);
}

static int check(const struct probe_request *request, struct error *err)
{
    int64_t position;
    if (check_options(request, err) < 0 || find_position(request, &position, err) < 0)
        return -1;
    if (request->connect)
        return 0;
    struct storage_job job;
    int result = storage_job_read(request, &job, err);
    if (result == 0 && job.hosts.count > 1 && !request->serve &&
        !probe_has_option(request, "clean"))
        result = error_set(err, "a job of %zu nodes needs --serve", job.hosts.count);
    storage_job_release(&job);
    return result;
}

static bool follow(FILE *out, const struct probe_request *request)
{
    struct error err;
    int64_t position = 0;
    find_position(request, &position, &err);
    return relay_follow(out, request,
                        &(struct relay_plan){"storage-member", STORAGE_VERSION,
                                             (int)position, storage_crew_start});
}

static bool capture(FILE *out, const struct probe_request *request)
{
    struct storage_job job;
    struct error err;
    if (request->connect)
        return follow(out, request);
    bool cleans = probe_has_option(request, "clean"),
         is_well = storage_job_read(request, &job, &err) == 0 &&
                   (!cleans || storage_clean(&job, &err) == 0);
    if (!is_well)
        fprintf(stderr, "shakedown: %s\n", err.text);
    else if (!cleans)
        is_well = storage_lead(out, request, &job);
    storage_job_release(&job);
    return is_well;
}

const struct probe probe_storage = {
    .name = "storage",
    .summary = "Writes, reads and small files on shared storage, from one node or many",
    .tool = "storage",
    .client_tool = "storage-member",
    .keeps_own_time = true,
    .options = (const char *const[]){OWN_OPTIONS, "job", "clean", "serve", "bind",
                                     "connect", "position", "wait", NULL},
    .check = check,
    .capture = capture,
};
