/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/collective/plan.h"

#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "evidence/collective.h"
#include "probes/tcp/tcp.h"

enum { WAIT_MS = 120000, LONGEST_WAIT_MS = 24 * 3600 * 1000 };
enum { MOST_ITERATIONS = 100000, MOST_SIZES = 1024 };
#define LARGEST_BYTES 1099511627776.0
#define USUAL_SIZES "8..4GiB"
#define USUAL_LOOP "all_reduce:4GiB"
#define LONGEST_LOOP_S 1e8

#define LEADER_OPTIONS                                                                 \
    "hosts", "sweep", "factor", "warmup", "iterations", "checks", "corrupt", "loop",   \
        "serve", "bind"
const char *const collective_options[] = {LEADER_OPTIONS, "connect", "position",
                                          "peer",         "ranks",   "share-gpus",
                                          "wait",         "root",    NULL};

static int read_size(struct arena *arena, const char *text, int64_t *size,
                     struct error *err)
{
    double bytes = 0;
    if (!number_parse(text, &bytes) &&
        quantity_parse_as(arena, text, "B", &bytes, err) < 0)
        return -1;
    if (bytes < 1 || bytes > LARGEST_BYTES || bytes != (double)(int64_t)bytes)
        return error_set(err, "a size is whole bytes from 1 B to 1 TiB, not '%s'",
                         text);
    *size = (int64_t)bytes;
    return 0;
}

static int read_range(struct arena *arena, const char *text, int64_t factor,
                      json_t *sizes, struct error *err)
{
    const char *dots = strstr(text, "..");
    int64_t size = 0, last = 0;
    if (read_size(arena,
                  dots ? arena_strndup(arena, text, (size_t)(dots - text)) : text,
                  &size, err) < 0 ||
        read_size(arena, dots ? dots + 2 : text, &last, err) < 0)
        return -1;
    size_t count = json_array_size(sizes);
    if (size > last || size <= json_integer_value(json_array_get(sizes, count - 1)))
        return error_set(err, "the sizes must rise, and '%s' does not", text);
    for (; size <= last; size *= factor)
        json_array_append_new(sizes, json_integer(size));
    return json_array_size(sizes) > MOST_SIZES
               ? error_set(err, "it has more than %d sizes", MOST_SIZES)
               : 0;
}

static int read_sweep(struct arena *arena, const char *text, int64_t factor,
                      json_t *sweeps, struct error *err)
{
    string_list parts = text_split(arena, text, ':');
    int64_t repeats = 1;
    if (parts.count < 2 || parts.count > 3 || !*parts.items[1])
        return error_set(err, "write OP:SIZES[:REPEATS], such as all_reduce:8..1GiB");
    const struct collective *op = collective_find(parts.items[0]);
    if (!op || text_index(op->name, op_names) < 0)
        return error_set(err, "the collective is %s", text_choices(arena, op_names));
    if (parts.count == 3 &&
        integer_read("REPEATS", parts.items[2], 1, MOST_ITERATIONS, &repeats, err) < 0)
        return -1;
    json_t *sizes = json_array();
    json_array_append_new(sweeps, json_pack("{ss so si}", "op", op->name, "sizes",
                                            sizes, "repeats", (int)repeats));
    string_list ranges = text_split(arena, parts.items[1], ',');
    VEC_EACH(range, &ranges)
        if (read_range(arena, *range, factor, sizes, err) < 0)
            return -1;
    return 0;
}

static int read_sweeps(struct arena *arena, const struct probe_request *request,
                       json_t *sweeps, struct error *err)
{
    int64_t factor = 2;
    string_list texts = {0};
    if (probe_read_option(request, "--factor", 2, 1024, &factor, err) < 0)
        return -1;
    VEC_EACH(option, &request->options)
        if (text_equal(option->key, "sweep"))
            VEC_PUSH(arena, &texts, option->value);
    if (!texts.count && pairs_get(&request->options, "loop"))
        VEC_PUSH(arena, &texts, USUAL_LOOP);
    for (int op = texts.count ? OP_REDUCE : 0; op < OP_REDUCE; op++)
        VEC_PUSH(arena, &texts, arena_printf(arena, "%s:" USUAL_SIZES, op_names[op]));
    VEC_EACH(text, &texts)
        if (read_sweep(arena, *text, factor, sweeps, err) < 0)
            return error_wrap(err, "--sweep %.80s", *text);
    return 0;
}

static int read_hook(struct arena *arena, const char *text, json_t *plan,
                     struct error *err)
{
    static const char *const places[] = {"input", "result", NULL};
    string_list parts = text_split(arena, text, ':');
    int64_t rank = 0, at = 0;
    if (parts.count < 2 || parts.count > 3 || !integer_parse(parts.items[0], &rank) ||
        text_index(parts.items[1], places) < 0 ||
        (parts.count == 3 && !integer_parse(parts.items[2], &at)) || rank < 0 || at < 0)
        return error_set(
            err,
            "--corrupt takes RANK:input[:ELEMENT] or RANK:result[:ELEMENT], not '%s'",
            text);
    json_put_bool(plan, "tampered", true);
    json_object_set_new(plan, "corrupt",
                        json_pack("{sI ss sI}", "rank", (json_int_t)rank, "where",
                                  parts.items[1], "at", (json_int_t)at));
    return 0;
}

static int read_loop(struct arena *arena, const char *text, json_t *plan,
                     struct error *err)
{
    const json_t *sweeps = json_object_get(plan, "sweeps"),
                 *sweep = json_array_get(sweeps, 0);
    double seconds = 0;
    if (!number_parse(text, &seconds) &&
        quantity_parse_as(arena, text, "s", &seconds, err) < 0)
        return error_wrap(err, "--loop");
    if (seconds <= 0 || seconds > LONGEST_LOOP_S)
        return error_set(err, "--loop is a time above zero, and up to three years");
    if (json_array_size(sweeps) != 1 ||
        json_array_size(json_object_get(sweep, "sizes")) != 1 ||
        json_get_integer(sweep, "repeats", 0) != 1)
        return error_set(
            err,
            "--loop repeats one size of one collective, such as --sweep " USUAL_LOOP);
    json_put_number(plan, "loop", seconds);
    return 0;
}

static int read_plan(struct arena *arena, const struct probe_request *request,
                     json_t **plan, struct error *err)
{
    int64_t warmup = 5, iterations = 20, checks = 1;
    const char *hook = pairs_get(&request->options, "corrupt"),
               *loop = pairs_get(&request->options, "loop");
    if (probe_read_option(request, "--warmup", 0, MOST_ITERATIONS, &warmup, err) < 0 ||
        probe_read_option(request, "--iterations", 1, MOST_ITERATIONS, &iterations,
                          err) < 0 ||
        probe_read_option(request, "--checks", 1, MOST_ITERATIONS, &checks, err) < 0)
        return -1;
    json_t *sweeps = json_array();
    *plan = json_pack("{si si si ss sb so}", "warmup", (int)warmup, "iterations",
                      (int)iterations, "checks", (int)checks, "datatype", "float",
                      "shares_gpus", pairs_get(&request->options, "share-gpus") != NULL,
                      "sweeps", sweeps);
    if (hook && read_hook(arena, hook, *plan, err) < 0)
        return -1;
    if (read_sweeps(arena, request, sweeps, err) < 0)
        return -1;
    return loop ? read_loop(arena, loop, *plan, err) : 0;
}

static bool is_count(const json_t *object, const char *key, int64_t least)
{
    int64_t count = json_get_integer(object, key, -1);
    return count >= least && count <= MOST_ITERATIONS;
}

/* It has no sizes if none fits the GPUs. */
static bool is_sweep(const json_t *sweep)
{
    int64_t last = 0;
    size_t index;
    const json_t *size;
    json_array_foreach(json_object_get(sweep, "sizes"), index, size) {
        if (json_integer_value(size) <= last)
            return false;
        last = json_integer_value(size);
    }
    return (double)last <= LARGEST_BYTES && is_count(sweep, "repeats", 1) &&
           text_index(json_get_text(sweep, "op"), op_names) >= 0;
}

bool plan_is_sound(const json_t *plan)
{
    const json_t *sweeps = json_object_get(plan, "sweeps"), *sweep;
    double seconds = json_get_number(plan, "loop", 1);
    size_t index;
    json_array_foreach(sweeps, index, sweep)
        if (!is_sweep(sweep))
            return false;
    return json_array_size(sweeps) && is_count(plan, "warmup", 0) &&
           is_count(plan, "iterations", 1) && is_count(plan, "checks", 1) &&
           seconds > 0 && seconds <= LONGEST_LOOP_S;
}

static int check_member(const struct probe_request *request, struct error *err)
{
    static const char *const of_leader[] = {LEADER_OPTIONS, NULL};
    VEC_EACH(option, &request->options)
        if (text_index(option->key, of_leader) >= 0)
            return error_set(err, "--%s is for the first node, and not for --connect",
                             option->key);
    return pairs_get(&request->options, "position")
               ? 0
               : error_set(err, "--connect needs --position, this node's place in the "
                                "first node's --hosts, counted from 0");
}

static int check_leader(const struct probe_request *request, size_t hosts,
                        struct error *err)
{
    if (request->peer || pairs_get(&request->options, "position"))
        return error_set(err, "--position and --peer go with --connect");
    if (request->serve != (hosts > 1))
        return error_set(err, "--serve and --hosts with several names go together");
    return request->bind && !request->serve ? error_set(err, "--bind goes with --serve")
                                            : 0;
}

int job_options_read(struct arena *arena, const struct probe_request *request,
                     struct job_options *options, struct error *err)
{
    const char *hosts = pairs_get(&request->options, "hosts");
    struct probe_request ends = {
        .serve = request->serve, .bind = request->bind, .connect = request->connect};
    *options =
        (struct job_options){.wait_ms = request->wait_ms ? request->wait_ms : WAIT_MS};
    if (options->wait_ms > LONGEST_WAIT_MS)
        return error_set(err, "--wait is at most a day");
    if (hosts && hostlist_argument(arena, hosts, &options->hosts, err) < 0)
        return error_wrap(err, "--hosts");
    if ((request->connect ? check_member(request, err)
                          : check_leader(request, options->hosts.count, err)) < 0 ||
        ((request->serve || request->connect) && tcp_check_ends(&ends, err) < 0) ||
        probe_read_option(request, "--ranks", 1, MOST_RANKS_ON_NODE, &options->ranks,
                          err) < 0 ||
        probe_read_option(request, "--position", 1, HOSTLIST_LIMIT, &options->position,
                          err) < 0)
        return -1;
    return request->connect ? 0 : read_plan(arena, request, &options->plan, err);
}
