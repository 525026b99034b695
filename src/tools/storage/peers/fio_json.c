/* SPDX-License-Identifier: Apache-2.0 */
/* The jobs in fio's JSON, and what their options say of the page cache. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tools/storage/peers/fio.h"

enum { KIB = 1024, FEWEST_SYNCS = 10 };
/* Between the reports of --status-interval; and the error of times in whole seconds. */
enum { SHORTEST_INTERVAL_MS = 500, SLACK_S = 2 };

/* Both are NULL if the report does not show them, or cannot be trusted. */
struct options {
    const json_t *own, *global;
};

/* What the last entry of a client leaves for the next. */
struct client {
    size_t index, last; /* among the clients; and its last job, from 1 */
    const json_t *options;
    bool had_copies;
};

static const char *option(const struct options *options, const char *name)
{
    const char *value = json_get_text(options->own, name);
    return value ? value : json_get_text(options->global, name);
}

static int64_t option_count(const struct options *options, const char *name)
{
    const char *value = option(options, name);
    int64_t count = value ? integer_after(value, "") : 0;
    return count > 0 && count <= INT32_MAX ? count : 0;
}

static bool is_on(const char *value)
{
    return value && strcmp(value, "0") != 0 && strcmp(value, "none") != 0;
}

static bool is_direct(const struct options *options)
{
    const json_t *levels[] = {options->own, options->global};
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        const char *direct = json_get_text(levels[i], "direct"),
                   *buffered = json_get_text(levels[i], "buffered");
        if (direct || buffered)
            return (!direct || is_on(direct)) && !is_on(buffered);
    }
    return false;
}

/* A sync after every N writes leaves up to N behind, which must be few of them. */
static bool is_synced(const struct options *options, double writes)
{
    static const char *const at_end[] = {"end_fsync", "end_syncfs", "fsync_on_close"},
                             *const periodic[] = {"fsync", "fdatasync"};
    for (size_t i = 0; i < COUNT_OF(at_end); i++)
        if (is_on(option(options, at_end[i])))
            return true;
    for (size_t i = 0; i < COUNT_OF(periodic); i++) {
        int64_t every;
        const char *value = option(options, periodic[i]);
        if (value && integer_parse(value, &every) && every > 0 &&
            (every == 1 || (double)every * FEWEST_SYNCS <= writes))
            return true;
    }
    return false;
}

/* "4k" and "1M" are binary. Any other form is left to vary. */
static int64_t block_of(const struct options *options, enum fio_direction direction)
{
    const char *text = option(options, "bs");
    if (option(options, "bsrange") || option(options, "bssplit") ||
        option(options, "kb_base"))
        return 0;
    if (!text)
        return 4096;
    if (direction == FIO_WRITE && strchr(text, ','))
        text = strchr(text, ',') + 1;
    char *end;
    int64_t size = strtoll(text, &end, 10);
    static const char suffixes[] = "kKmMgG";
    const char *suffix = *end ? strchr(suffixes, *end) : NULL;
    end += suffix != NULL;
    end += *end == 'b' || *end == 'B';
    if (size <= 0 || size > INT32_MAX || (*end && *end != ','))
        return 0;
    return suffix ? size << (10 * (1 + (suffix - suffixes) / 2)) : size;
}

/* Releases before 3 give microseconds. The whole latency is better than its end. */
static void take_latencies(struct fio_side *side, const json_t *figures)
{
    static const struct {
        const char *key;
        double per_ms;
    } sources[] = {{"lat_ns", 1e6}, {"clat_ns", 1e6}, {"clat", 1e3}};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const json_t *table =
            json_object_get(json_object_get(figures, sources[i].key), "percentile");
        for (size_t p = 0; table && p < FIO_PERCENTILES; p++) {
            char key[16];
            snprintf(key, sizeof key, "%f", fio_percentiles[p]);
            side->latency_ms[p] = json_get_number(table, key, 0) / sources[i].per_ms;
        }
        if (table)
            return;
    }
}

static void take_side(struct fio_job *job, enum fio_direction direction,
                      const json_t *entry, const struct options *options)
{
    const json_t *figures =
        json_object_get(entry, direction == FIO_READ ? "read" : "write");
    struct fio_side *side = &job->sides[direction];
    *side = (struct fio_side){
        json_get_number(figures, "bw_bytes", json_get_number(figures, "bw", 0) * KIB),
        json_get_number(figures, "iops", 0),
        json_get_number(figures, "runtime", 0) / 1000,
        .cache = PAGE_CACHE_UNKNOWN,
        .latency_cache = PAGE_CACHE_UNKNOWN,
        .line = job->line};
    take_latencies(side, figures);
    if (!options->own)
        return;
    bool is_write = direction == FIO_WRITE;
    bool each_arrives =
        is_direct(options) || (is_write && is_on(option(options, "sync")));
    double writes = side->ops_per_s * side->seconds / (double)job->copies;
    side->block = block_of(options, direction);
    side->latency_cache = page_cache_unless(each_arrives);
    side->cache =
        page_cache_unless(each_arrives || (is_write && is_synced(options, writes)));
}

static void take_options(struct arena *arena, struct fio_job *job,
                         const struct options *options)
{
    const char *delay = option(options, "startdelay"), *rw = option(options, "rw"),
               *engine = option(options, "ioengine");
    job->copies =
        option_count(options, "numjobs") ? option_count(options, "numjobs") : 1;
    job->company = FIO_WITH_COPIES;
    if (!options->own)
        return;
    job->rw = arena_strdup(arena, rw ? rw : "read");
    job->engine = arena_strdup(arena, engine ? engine : "psync");
    job->depth =
        option_count(options, "iodepth") ? option_count(options, "iodepth") : 1;
    job->verifies = is_on(option(options, "verify")) &&
                    !text_equal(option(options, "verify"), "null") &&
                    !text_equal(option(options, "do_verify"), "0");
    /* From a range, each copy draws a delay of its own. */
    if (delay && strpbrk(delay, "-:,"))
        job->company = FIO_WITH_NONE;
    else if (!json_get_text(options->own, "startdelay") && !option(options, "wait_for"))
        job->company = FIO_WITH_GROUP;
}

/* With several servers, it may be a list that has each one's. */
static const json_t *global_options(const json_t *document, const char *host)
{
    const json_t *global = json_object_get(document, "global options");
    for (size_t i = 0; i < json_array_size(global); i++)
        if (text_equal(json_get_text(json_array_get(global, i), "hostname"), host))
            return json_array_get(global, i);
    return global;
}

static struct client *client_of(struct fio_report *report, struct map *clients,
                                const json_t *entry, bool is_served)
{
    const char *host = json_get_text(entry, "hostname");
    const char *key = arena_printf(report->arena, "%s,%lld", host ? host : "",
                                   (long long)json_get_integer(entry, "port", 0));
    struct map_entry *found = map_entry(report->arena, clients, key, strlen(key));
    if (!found->value) {
        struct client *client = found->value = ARENA_NEW(report->arena, struct client);
        client->index = is_served ? report->client_count++ : 0;
    }
    return found->value;
}

static void take_entry(struct fio_report *report, struct client *client,
                       const json_t *document, const json_t *entry, const char *host)
{
    const char *name = json_get_text(entry, "jobname"),
               *server = json_get_text(entry, "hostname");
    struct fio_job job = {.name = arena_strdup(report->arena, name ? name : ""),
                          .host = server ? arena_strdup(report->arena, server) : host,
                          .client = client->index,
                          .group = json_get_integer(entry, "groupid", 0),
                          .error = json_get_integer(entry, "error", 0),
                          .start_s = json_get_number(entry, "job_start", 0) / 1000,
                          .line = report->line};
    job.error = job.error ? job.error : json_get_integer(entry, "first_error", 0);
    struct fio_job *last = client->last ? &report->jobs.items[client->last - 1] : NULL;
    bool is_copy = last && !strcmp(last->name, job.name) && last->group == job.group &&
                   client->had_copies;
    /* A client looks a job's options up by its thread, so copies shift the later ones.
     */
    if (!server || !client->had_copies)
        client->options = json_object_get(entry, "job options");
    else if (!is_copy)
        client->options = NULL;
    struct options options = {
        client->options, client->options ? global_options(document, server) : NULL};
    take_options(report->arena, &job, &options);
    client->had_copies |= job.copies > 1;
    if (is_copy)
        job.copies = last->copies = 1;
    take_side(&job, FIO_WRITE, entry, &options);
    take_side(&job, FIO_READ, entry, &options);
    VEC_PUSH(report->arena, &report->jobs, job);
    client->last = report->jobs.count;
}

void fio_json_take(struct fio_report *report, const json_t *document, const char *host)
{
    const json_t *served = json_object_get(document, "client_stats"),
                 *entries = served ? served : json_object_get(document, "jobs");
    const char *version = json_get_text(document, "fio version");
    struct map clients = {0};
    if (version && text_starts(version, "fio-"))
        report->version = arena_strdup(report->arena, version + strlen("fio-"));
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        /* That entry adds up all groups, also those that followed one another. */
        if (!served || !text_equal(json_get_text(entry, "jobname"), "All clients"))
            take_entry(report, client_of(report, &clients, entry, served || host),
                       document, entry, host);
    }
}

static const json_t *first_job(const json_t *document)
{
    return json_array_get(json_object_get(document, "jobs"), 0);
}

static double of_both_sides(const json_t *document, const char *key)
{
    return json_get_number(json_object_get(first_job(document), "read"), key, 0) +
           json_get_number(json_object_get(first_job(document), "write"), key, 0);
}

bool fio_json_is_interim(const json_t *document)
{
    /* In its first seconds, fio gives the largest int whether it is done or not. */
    int64_t left_s = json_get_integer(first_job(document), "eta", 0);
    return left_s > 0 && left_s < INT32_MAX;
}

/* Only the start, which newer releases give in ms, shows that such a one was not done.
 */
static bool outlasts_early_report(const json_t *document, const json_t *earlier)
{
    double start_ms = json_get_number(first_job(earlier), "job_start", 0);
    return json_get_integer(first_job(earlier), "eta", 0) == INT32_MAX &&
           start_ms > 0 &&
           start_ms == json_get_number(first_job(document), "job_start", 0) &&
           json_get_integer(first_job(earlier), "error", 0) == 0 &&
           of_both_sides(document, "io_bytes") > of_both_sides(earlier, "io_bytes") &&
           of_both_sides(document, "runtime") >
               of_both_sides(earlier, "runtime") + SHORTEST_INTERVAL_MS;
}

bool fio_json_replaces(const json_t *document, const json_t *earlier)
{
    if (!fio_json_is_interim(earlier))
        return outlasts_early_report(document, earlier);
    double then = json_get_number(earlier, "timestamp", NAN),
           now = json_get_number(document, "timestamp", NAN),
           began = now - json_get_number(first_job(document), "elapsed", NAN);
    /* `elapsed` may start anew once the files are laid out. */
    return !(now < then - SLACK_S ||
             (of_both_sides(earlier, "io_bytes") > 0 && began > then + SLACK_S));
}
