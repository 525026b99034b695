/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/collective/job.h"

#include <string.h>

#include "base/text.h"

enum { MOST_ROWS = 1 << 20, MOST_RANKS_A_NODE = 1 << 16 };

/* Bounds on a time, so that no figure derived from it overflows. */
#define SHORTEST_US 1e-3
#define LONGEST_US 1e12

const struct job_rank *job_rank(const struct probe_job *job, int64_t number)
{
    return map_find(&job->ranks_by_number, &number, sizeof number);
}

const char *job_rank_text(const struct probe_job *job, int64_t number)
{
    const struct job_rank *rank = job_rank(job, number);
    if (!rank)
        return arena_printf(job->arena, "rank %lld", (long long)number);
    return arena_printf(job->arena, "rank %lld (%s, GPU %lld)", (long long)number,
                        rank->node->name, (long long)rank->gpu);
}

void job_pin_finding(const struct probe_job *job, struct run *run,
                     const struct job_node *node)
{
    run->findings.items[run->findings.count - 1].part =
        pool_intern(job->reading->pool, node->name);
}

static struct job_node *node_of(const struct probe_job *job, const json_t *json)
{
    const char *name = json_get_text(json, "node");
    return name ? map_get(&job->nodes_by_name, name) : NULL;
}

static bool promise_nodes(struct probe_job *job, const json_t *hosts)
{
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const char *name = json_string_value(json_array_get(hosts, i));
        if (name && *name && !strchr(name, ','))
            VEC_PUSH(job->arena, &job->nodes, (struct job_node){.name = name});
    }
    VEC_EACH(node, &job->nodes)
        map_put(job->arena, &job->nodes_by_name, node->name, node);
    return job->nodes.count && job->nodes_by_name.count == json_array_size(hosts);
}

static bool has_in_place(const struct collective *op)
{
    return !text_equal(op->name, "alltoall") && !text_equal(op->name, "sendrecv");
}

static struct map_entry *row_entry(struct probe_job *job, const struct collective *op,
                                   int64_t repeat, int64_t asked, bool in_place)
{
    int64_t key[] = {op - collective_table, repeat, asked, in_place};
    return map_entry(job->arena, &job->rows_by_key, key, sizeof key);
}

static void promise_rows(struct probe_job *job, struct job_sweep *sweep,
                         const json_t *sizes)
{
    for (size_t i = 0; i < json_array_size(sizes); i++)
        for (int in_place = 0; in_place <= (has_in_place(sweep->op) && !job->is_loop);
             in_place++)
            VEC_PUSH(
                job->arena, &sweep->rows,
                (struct job_row){.asked = json_integer_value(json_array_get(sizes, i)),
                                 .in_place = in_place});
}

static bool are_sizes(const json_t *sizes)
{
    for (size_t i = 0; i < json_array_size(sizes); i++)
        if (json_integer_value(json_array_get(sizes, i)) < 1)
            return false;
    return json_array_size(sizes) > 0;
}

static bool promise_sweeps(struct probe_job *job, const json_t *sweeps)
{
    size_t room = MOST_ROWS;
    for (size_t i = 0; i < json_array_size(sweeps); i++) {
        const json_t *json = json_array_get(sweeps, i),
                     *sizes = json_object_get(json, "sizes");
        const char *name = json_get_text(json, "op");
        const struct collective *op = name ? collective_find(name) : NULL;
        int64_t repeats = json_get_integer(json, "repeats", 0);
        if (!op || !are_sizes(sizes) || repeats < 1 ||
            (size_t)repeats > room / json_array_size(sizes))
            return false;
        room -= (size_t)repeats * json_array_size(sizes);
        for (int64_t repeat = 1; repeat <= repeats; repeat++) {
            struct job_sweep sweep = {
                .run = reading_new_run(job->reading, job->whole->line),
                .op = op,
                .repeat = repeat};
            promise_rows(job, &sweep, sizes);
            VEC_PUSH(job->arena, &job->sweeps, sweep);
        }
    }
    return job->sweeps.count > 0;
}

/* From the last to the first, so that the earliest of like rows is found first. */
static void index_rows(struct probe_job *job)
{
    for (size_t i = job->sweeps.count; i-- > 0;) {
        struct job_sweep *sweep = &job->sweeps.items[i];
        for (size_t at = sweep->rows.count; at-- > 0;) {
            struct job_row *row = &sweep->rows.items[at];
            struct map_entry *entry =
                row_entry(job, sweep->op, sweep->repeat, row->asked, row->in_place);
            row->sweep = sweep;
            row->twin = entry->value;
            entry->value = row;
        }
    }
}

static bool read_node(struct probe_job *job, const struct observed_line *line)
{
    struct job_node *node = node_of(job, line->json);
    int64_t ranks = json_get_integer(line->json, "ranks", -1),
            first = json_get_integer(line->json, "first_rank", -1);
    if (!node || node->line || ranks < 0 || ranks > MOST_RANKS_A_NODE || first < 0)
        return false;
    node->ranks = ranks;
    node->first_rank = first;
    node->line = line->line;
    node->boot_id = json_get_text(line->json, "boot_id");
    node->library_version = json_get_text(line->json, "library_version");
    const char *name;
    json_t *settings = json_object_get(line->json, "settings"), *value;
    json_object_foreach(settings, name, value)
        if (json_is_string(value))
            nccl_tuning_set(job->arena, &job->channels.tuning, name,
                            json_string_value(value));
    return true;
}

static bool read_rank(struct probe_job *job, const struct observed_line *line)
{
    struct job_rank rank = {json_get_integer(line->json, "rank", -1),
                            json_get_integer(line->json, "gpu", -1),
                            node_of(job, line->json), line->json, line->line};
    if (rank.number < 0 || !rank.node || job_rank(job, rank.number))
        return false;
    struct job_rank *kept = arena_copy(job->arena, &rank, sizeof rank);
    map_entry(job->arena, &job->ranks_by_number, &rank.number, sizeof rank.number)
        ->value = kept;
    VEC_PUSH(job->arena, &job->ranks, kept);
    return true;
}

static bool read_row(struct probe_job *job, const struct observed_line *line)
{
    const json_t *json = line->json;
    const char *name = json_get_text(json, "op"),
               *buffers = json_get_text(json, "buffers");
    const struct collective *op = name ? collective_find(name) : NULL;
    bool in_place = text_equal(buffers, "in-place");
    if (!op || !(in_place || text_equal(buffers, "out-of-place")))
        return false;
    struct map_entry *entry = row_entry(job, op, json_get_integer(json, "repeat", 0),
                                        json_get_integer(json, "asked", 0), in_place);
    struct job_row *row = entry->value;
    if (!row)
        return false;
    row->size = json_get_integer(json, "size", 0);
    row->checked = json_get_integer(json, "checked", 0);
    row->wrong = json_get_integer(json, "wrong", row->checked ? -1 : 0);
    row->time_us = json_number_value(json_object_get(json, "mean_us"));
    if (row->size < 1 || row->size > row->asked || row->checked < 0 || row->wrong < 0 ||
        row->time_us < SHORTEST_US || row->time_us > LONGEST_US)
        return false;
    row->json = json;
    row->line = line->line;
    if (row->sweep->measured++ == 0)
        row->sweep->run->line = line->line;
    entry->value = row->twin;
    job->last_row = row;
    return true;
}

static bool read_pass(struct probe_job *job, const struct observed_line *line)
{
    const json_t *json = line->json;
    int64_t passes = json_get_integer(json, "passes", 1),
            size = json_get_integer(json, "size", 0),
            checked = json_get_integer(json, "checked", 0),
            wrong = json_get_integer(json, "wrong", -1);
    double time_us = json_get_number(json, "mean_us", 0);
    if (!job->is_loop || job->sweeps.count != 1 || job->sweeps.items->rows.count != 1)
        return false;
    struct job_row *row = job->sweeps.items->rows.items;
    if (passes < 1 || passes > MOST_ROWS || size < 1 || size > row->asked ||
        checked < 1 || wrong < 0 || time_us < SHORTEST_US || time_us > LONGEST_US)
        return false;
    job->passes += passes;
    row->time_us += (time_us - row->time_us) * (double)passes / (double)job->passes;
    row->size = size;
    row->checked = checked;
    if (!row->wrong) {
        row->wrong = wrong;
        row->json = json;
        row->line = line->line;
    }
    row->sweep->measured = 1;
    job->last_row = row;
    return true;
}

static bool read_log(struct probe_job *job, const struct observed_line *line)
{
    const json_t *json = line->json;
    struct job_node *node = node_of(job, json);
    const char *text = json_get_text(json, "log");
    if (!node || !text)
        return false;
    nccl_channels_read(job->arena, &node->channels, text);
    if (!node->socket_line && nccl_shows_sockets(job->arena, text))
        node->socket_line = line->line;
    nccl_channels_read(job->arena, &job->channels, text);
    return true;
}

static bool read_port(struct probe_job *job, const struct observed_line *line)
{
    struct job_node *node = node_of(job, line->json);
    const char *name = json_get_text(line->json, "port");
    const json_t *sent = json_object_get(line->json, "sent_bytes"),
                 *received = json_object_get(line->json, "received_bytes");
    if (!node || !name || !json_is_number(sent) || !json_is_number(received) ||
        json_number_value(sent) < 0 || json_number_value(received) < 0)
        return false;
    VEC_PUSH(job->arena, &node->ports,
             (struct job_port){name,
                               json_number_value(sent) + json_number_value(received),
                               line->line});
    return true;
}

static bool read_startup(struct probe_job *job, const struct observed_line *line)
{
    if (job->startup ||
        json_number_value(json_object_get(line->json, "startup_us")) <= 0)
        return false;
    job->startup = line;
    return true;
}

/* Returns whether the line makes sense. */
static bool read_line(struct probe_job *job, const struct observed_line *line)
{
    const json_t *json = line->json;
    job->is_tampered |= json_is_true(json_object_get(json, "tampered"));
    if (json_object_get(json, "pass"))
        return read_pass(job, line);
    if (json_object_get(json, "mean_us"))
        return read_row(job, line);
    if (json_object_get(json, "log"))
        return read_log(job, line);
    if (json_object_get(json, "port"))
        return read_port(job, line);
    if (json_object_get(json, "startup_us"))
        return read_startup(job, line);
    if (json_get_text(json, "fault"))
        job_read_fault(job, line);
    else if (json_object_get(json, "wrong_rank"))
        job_read_wrong_rank(job, line);
    else if (json_get_text(json, "skipped"))
        job_read_skip(job, line);
    else if (json_object_get(json, "rank"))
        return read_rank(job, line);
    else
        return read_node(job, line) || json_object_get(json, "tampered");
    return true;
}

void job_gather(struct probe_job *job)
{
    const json_t *first = job->observed->first;
    job->is_tampered = json_is_true(json_object_get(first, "tampered"));
    job->is_loop = json_get_number(first, "loop", 0) > 0;
    bool has_nodes = promise_nodes(job, json_object_get(first, "hosts"));
    if (!promise_sweeps(job, json_object_get(first, "sweeps")) || !has_nodes)
        reading_mark(job->reading, job->whole, RUN_INCOMPLETE, job->whole->line,
                     "this line is garbled");
    index_rows(job);
    VEC_EACH(line, &job->observed->lines)
        if (!read_line(job, line))
            reading_mark(job->reading, job->whole, RUN_INCOMPLETE, line->line,
                         "this line is garbled");
}
