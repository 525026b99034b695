/* SPDX-License-Identifier: Apache-2.0
 * A storage job, from a file or from flags. Its `storage` is a contract's section. */
#include <stdlib.h>
#include <sys/utsname.h>

#include "base/files.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "probes/flag_errors.h"
#include "probes/storage/storage.h"

#define USUAL_SLOW_BELOW 0.7

static int read_section(struct storage_job *job, const char *file, struct error *err)
{
    struct buffer text = {0};
    const json_t *section = json_object_get(job->json, "storage");
    if (!json_is_object(section))
        return error_set(err, "%s: `storage` is a map, as in a contract", file);
    /* The default sizes are the whole cluster's, even where some of it is left out. */
    int64_t nodes = json_get_integer(job->json, "nodes", job->sharers);
    if (nodes < job->sharers || nodes > HOSTLIST_LIMIT)
        return error_set(err, "%s: `nodes` counts at least the `hosts`", file);
    json_add_line(&text, section);
    const struct doc *node =
        doc_parse(&job->arena, file, buffer_finish(&text, &job->arena), err);
    return node ? storage_read(&job->arena, &job->method, node, (size_t)nodes,
                               job->gpus, err)
                : -1;
}

int storage_job_parse(json_t *json, const char *file, struct storage_job *job,
                      struct error *err)
{
    job->json = json;
    job->hosts = json_copy_list(&job->arena, json, "hosts");
    job->slow_below = json_get_number(json, "slow_below", USUAL_SLOW_BELOW);
    job->is_load = json_is_true(json_object_get(json, "load"));
    job->load_s = json_get_number(json, "duration", 0);
    int64_t gpus = json_get_integer(json, "gpus", 0);
    if (job->hosts.count == 0 || job->hosts.count > HOSTLIST_LIMIT || gpus < 0 ||
        gpus > STORAGE_MOST_THREADS)
        return error_set(
            err, "%s: `hosts` lists the nodes, and `gpus` counts one's GPUs", file);
    job->gpus = (int)gpus;
    job->sharers = json_get_integer(json, "sharers", (int64_t)job->hosts.count);
    if (job->sharers < (int64_t)job->hosts.count || job->sharers > HOSTLIST_LIMIT)
        return error_set(err, "%s: `sharers` counts at least the `hosts`", file);
    if (read_section(job, file, err) < 0)
        return -1;
    if (!job->method.path && !job->method.s3)
        return error_set(err, "%s: `storage` needs either `path` or `s3`", file);
    const char *only = json_get_text(json, "only");
    int path = only ? text_index(only, storage_path_names) : -1;
    if (only && path < 0)
        return error_set(err, "%s: `only` is %s", file,
                         text_choices(&job->arena, storage_path_names));
    for (int i = 0; only && i < STORAGE_PATHS; i++)
        job->method.tests[i] = i == path;
    if (job->is_load &&
        (job->hosts.count > 1 || (path != PATH_WRITE && path != PATH_READ)))
        return error_set(err, "%s: a load is one node's, and `only` writes or reads",
                         file);
    return 0;
}

static int read_bytes(struct arena *arena, const struct probe_request *request,
                      const char *flag, double *bytes, struct error *err)
{
    const char *text = pairs_get(&request->options, flag);
    if (text && !number_parse(text, bytes) &&
        quantity_parse_as(arena, text, "B", bytes, err) < 0)
        return error_wrap(err, "--%s", flag);
    if (*bytes < 1 || *bytes > 0x1p53)
        return error_set(err, "--%s lies between 1 B and 8192 TiB", flag);
    return 0;
}

/* Write the size, and read it once: the same files serve both. */
static json_t *section_of_flags(struct arena *arena,
                                const struct probe_request *request, struct error *err)
{
    const char *dir = pairs_get(&request->options, "dir");
    double size = 0, block = 4 << 20;
    int64_t threads = 8;
    if (read_bytes(arena, request, "size", &size, err) < 0 ||
        read_bytes(arena, request, "block", &block, err) < 0 ||
        probe_read_option(request, "--threads", 1, STORAGE_MOST_THREADS, &threads,
                          err) < 0)
        return NULL;
    if (!dir || !*dir) {
        error_format(err, "--dir names a folder");
        return NULL;
    }
    if (*dir != '/') {
        char *here = realpath(".", NULL);
        dir = path_join(arena, here ? here : ".", dir);
        free(here);
    }
    const char *size_text = arena_printf(arena, "%.0f B", size),
               *block_text = arena_printf(arena, "%.0f B", block);
    return json_pack(
        "{so s[ss] so s{ss ss sI} s{ss ss ss sI so ss}}", "path", json_text(dir),
        "paths", "write", "read", "wait",
        json_text(arena_printf(
            arena, "%.3f s", request->wait_ms ? (double)request->wait_ms / 1000 : 120)),
        "write", "size", size_text, "block", block_text, "threads", (json_int_t)threads,
        "read", "size", size_text, "file", "8192 TiB", "block", block_text, "threads",
        (json_int_t)threads, "duration",
        json_text(arena_printf(arena, "%.3f s", (double)request->duration_ms / 1000)),
        "warm", "0 s");
}

static json_t *job_of_flags(struct arena *arena, const struct probe_request *request,
                            struct error *err)
{
    const char *load = pairs_get(&request->options, "load");
    struct utsname system = {0};
    uname(&system);
    if (load && !text_equal(load, "write") && !text_equal(load, "read")) {
        error_format(err, "--load is write or read, not '%s'", load);
        return NULL;
    }
    json_t *section = section_of_flags(arena, request, err);
    return section
               ? json_pack("{s[o] so sb ss* sf}", "hosts", json_text(system.nodename),
                           "storage", section, "load", load != NULL, "only", load,
                           "duration", (double)request->duration_ms / 1000)
               : NULL;
}

int storage_job_read(const struct probe_request *request, struct storage_job *job,
                     struct error *err)
{
    static const struct pair sources[] = {
        {"path", "dir"}, {"wait", "wait"}, {"duration", "duration"}, {NULL}};
    const char *file = pairs_get(&request->options, "job");
    *job = (struct storage_job){.is_from_file = file};
    json_t *json =
        file ? probe_load_job(file, err) : job_of_flags(&job->arena, request, err);
    return json && storage_job_parse(json, file ? file : PROBE_FLAGS, job, err) == 0
               ? 0
               : probe_blame_flag(request, sources, err);
}

void storage_job_release(struct storage_job *job)
{
    json_decref(job->json);
    arena_release(&job->arena);
}
