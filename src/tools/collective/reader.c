/* SPDX-License-Identifier: Apache-2.0 */
/* Reads the observations of the collective probe: a run for each sweep and repeat. */

#include <string.h>

#include "base/text.h"
#include "tools/collective/job.h"
#include "tools/tool.h"

enum { CAPTURE_VERSION = 1, EXIT_REPORTED = 1 };
/* As nccl-tests does, the probe gives each rank a multiple of 16 bytes of a shared
 * buffer, and any other buffer whole elements. */
enum { ROUNDING_BYTES = 16, ELEMENT_BYTES = 4 };

static const char *const yields[] = {"collective.*", NULL};

static bool recognise(const char *text)
{
    return strstr(text, OBSERVED_MARK("collective"));
}

static bool is_member(const struct observed *observed)
{
    return text_equal(json_get_text(observed->first, "side"), "member");
}

/* What nccl-tests prints in that column. */
static const char *redop_of(const struct collective *op)
{
    return strstr(op->name, "reduce") || text_equal(op->name, "sendrecv") ? "sum"
                                                                          : "none";
}

static void check_rows(struct probe_job *job, const struct job_sweep *sweep)
{
    struct reading *reading = job->reading;
    struct run *run = sweep->run;
    unsigned last_line = job->observed->last_line;
    int64_t step = sweep->op->formula == BUS_SHARED ? ROUNDING_BYTES * job->rank_count
                                                    : ELEMENT_BYTES;
    bool all_checked = true;
    /* A soak keeps the passes to itself, and asks only about the rest. */
    if (job->is_loop && !sweep->measured)
        return;
    if (!sweep->measured)
        reading_mark(reading, run, RUN_INCOMPLETE, last_line,
                     "the sweep of %s has no result", sweep->op->name);
    VEC_EACH(row, &sweep->rows) {
        all_checked &= !row->json || row->checked;
        if (run->status != RUN_OK)
            continue;
        if (!row->json && row->asked >= step)
            reading_mark(reading, run, RUN_INCOMPLETE, last_line,
                         "the result at %s is missing",
                         bytes_format(job->arena, (double)row->asked));
        else if (row->json && row->asked - row->size >= step)
            reading_mark(reading, run, RUN_INCOMPLETE, row->line,
                         "the size of this row is not the one that was asked for");
        else if (row->json && !row->checked)
            reading_mark(reading, run, RUN_INCOMPLETE, row->line,
                         "the data at %s was not checked",
                         bytes_format(job->arena, (double)row->size));
    }
    if (sweep->measured)
        reading_fact(reading, run, "validated", all_checked ? "true" : "false");
}

static void emit_row(const struct probe_job *job, const struct job_row *row)
{
    struct reading *reading = job->reading;
    struct run *run = row->sweep->run;
    const struct labels *labels =
        reading_label(reading, reading_label_integer(reading, NULL, "size", row->size),
                      "buffers", row->in_place ? "in-place" : "out-of-place");
    double algbw = (double)row->size / row->time_us / 1e3;
    if (job->rank_count)
        reading_number(reading, run, "collective.busbw",
                       algbw * collective_bus_factor(row->sweep->op, job->rank_count),
                       NULL, labels, row->line);
    reading_number(reading, run, "collective.algbw", algbw, NULL, labels, row->line);
    reading_number(reading, run, "collective.time", row->time_us, NULL, labels,
                   row->line);
    job_emit_times(job, row);
    if (row->checked || row->wrong)
        reading_number(reading, run, "collective.wrong", (double)row->wrong, NULL,
                       labels, row->line);
    if (row->slowest_ratio == 0)
        return;
    reading_number(reading, run, "collective.slow_iterations", (double)row->slow_count,
                   NULL, labels, row->line);
    reading_number(reading, run, "collective.slowest_iteration",
                   100 * row->slowest_ratio, NULL, labels, row->line);
}

/* Wrong data whose row is lost, or counts none, must still reject. */
static void emit_uncounted(const struct probe_job *job, const struct job_sweep *sweep)
{
    VEC_EACH(row, &sweep->rows)
        if (row->json && row->wrong)
            return;
    if (!sweep->wrong_ranks.count)
        return;
    const struct observed_line *line = sweep->wrong_ranks.items[0];
    int64_t count = json_get_integer(line->json, "count", 1);
    reading_number(job->reading, sweep->run, "collective.wrong",
                   count > 1 ? (double)count : 1, NULL, NULL, line->line);
}

static void emit_port(struct reading *reading, struct run *run,
                      const struct labels *labels, const struct job_port *port)
{
    const char *colon = strchrnul(port->name, ':');
    labels = reading_label(
        reading, labels, "device",
        arena_strndup(&reading->scratch, port->name, (size_t)(colon - port->name)));
    labels = reading_label_integer(reading, labels, "port", integer_after(colon, ":"));
    reading_number(reading, run, "collective.port_bytes", port->bytes, NULL, labels,
                   port->line);
}

static void emit_once(const struct probe_job *job, struct run *run)
{
    struct reading *reading = job->reading;
    if (job->startup)
        reading_number(
            reading, run, "collective.startup",
            json_number_value(json_object_get(job->startup->json, "startup_us")), "us",
            NULL, job->startup->line);
    VEC_EACH(node, &job->nodes) {
        /* With the job's hosts, a table of all ports would grow as the square. */
        const struct labels *labels =
            reading_label(reading, reading_label(reading, NULL, "node", node->name),
                          "hosts", node->name);
        VEC_EACH(port, &node->ports)
            emit_port(reading, run, labels, port);
    }
}

/* The probe exits 1 for trouble in any run, and may be stopped once it has told of it.
 * Neither says more than its lines do. */
static void close_run(const struct probe_job *job, struct run *run)
{
    struct reading *reading = job->reading;
    const struct source *source = reading->source;
    struct source ended_well = *source;
    ended_well.ending = ENDING_EXIT;
    ended_well.code = 0;
    if (job->says_why && (run->status != RUN_OK || (source->ending == ENDING_EXIT &&
                                                    source->code == EXIT_REPORTED)))
        reading->source = &ended_well;
    reading_close(reading, run);
    reading->source = source;
}

static int hand_over(struct probe_job *job, size_t index, struct error *err)
{
    struct reading *reading = job->reading;
    const struct job_sweep *sweep = &job->sweeps.items[index];
    const struct run *whole = job->whole;
    struct run *run = sweep->run;
    run->facts = whole->facts;
    run->content = hash_bytes(whole->content, &index, sizeof index);
    if (whole->status != RUN_OK)
        run_mark(run, whole->status, whole->reason_line, whole->reason);
    for (size_t i = 0; index == 0 && i < whole->findings.count; i++)
        VEC_PUSH(&reading->pool->arena, &run->findings, whole->findings.items[i]);
    reading_fact(reading, run, "op", sweep->op->name);
    reading_fact(reading, run, "redop", redop_of(sweep->op));
    nccl_offload_facts(reading, run, &job->channels.tuning);
    check_rows(job, sweep);
    if (reading_open(reading, run, err) < 0)
        return -1;
    VEC_EACH(row, &sweep->rows)
        if (row->json)
            emit_row(job, row);
    emit_uncounted(job, sweep);
    if (index == 0)
        emit_once(job, run);
    close_run(job, run);
    return 0;
}

static void check_whole(struct probe_job *job)
{
    struct reading *reading = job->reading;
    struct run *whole = job->whole;
    if (!job->observed->has_end)
        reading_mark(reading, whole, RUN_INCOMPLETE, job->observed->last_line,
                     "the output of the job is cut short");
    if (job->is_tampered)
        reading_mark(reading, whole, RUN_INCOMPLETE, whole->line,
                     "the job's data was spoiled on purpose, and this run found none "
                     "wrong");
    job_check_placement(job);
    job_check_network(job);
    reading_fact(reading, whole, "datatype",
                 json_get_text(job->observed->first, "datatype"));
    if (!labels_get(whole->facts, "algorithm"))
        reading_fact(reading, whole, "algorithm", "default");
}

static int read_job(struct reading *reading, struct observed *observed,
                    struct error *err)
{
    if (is_member(observed))
        return 0;
    struct probe_job job = {reading, observed, &observed->arena, observed->run};
    job_gather(&job);
    VEC_EACH(sweep, &job.sweeps) {
        job_check_data(&job, sweep);
        job_check_iterations(&job, sweep);
    }
    check_whole(&job);
    for (size_t i = 0; i < job.sweeps.count; i++)
        if (hand_over(&job, i, err) < 0)
            return -1;
    if (job.sweeps.count)
        return 0;
    if (reading_open(reading, job.whole, err) < 0)
        return -1;
    close_run(&job, job.whole);
    return 0;
}

static int read_member(struct reading *reading, struct observed *observed,
                       struct error *err)
{
    if (!is_member(observed))
        return 0;
    reading_fact(reading, observed->run, "side", "member");
    if (reading_open(reading, observed->run, err) < 0)
        return -1;
    reading_close(reading, observed->run);
    return 0;
}

static int read_jobs(struct reading *reading, struct error *err)
{
    return observed_read(reading, "collective", CAPTURE_VERSION, read_job, err);
}

static int read_members(struct reading *reading, struct error *err)
{
    return observed_read(reading, "collective", CAPTURE_VERSION, read_member, err);
}

const struct tool tool_collective = {
    .name = "collective",
    .summary = "shakedown probe collective --raw",
    .input = TOOL_LOG,
    .is_ours = true,
    .yields = yields,
    .explains_exit = true,
    .recognise = recognise,
    .read = read_jobs,
};

const struct tool tool_collective_member =
    OBSERVED_MEMBER_READ_BY("collective", recognise, read_members);
