/* SPDX-License-Identifier: Apache-2.0 */
/* The lines of the probe fio: each node's output for a step, and then the step. */

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "tools/observed.h"
#include "tools/storage/peers/fio.h"

enum { VERSION = 1 };

/* The least time that any node's fio spent before its I/O, and after it. So much of a
 * step's time is not the storage's. */
struct overhead {
    double before_s, after_s;
};
static const struct overhead NO_NODE = {INFINITY, INFINITY};

static bool recognise(const char *text)
{
    return strstr(text, OBSERVED_MARK("fio"));
}

static void take_messages(struct fio_report *report, const char *node, const char *text,
                          unsigned number)
{
    string_list lines = text_split(report->arena, text, '\n');
    VEC_EACH(each, &lines) {
        struct log_line *line = ARENA_NEW(report->arena, struct log_line);
        *line = (struct log_line){arena_printf(report->arena, "%s: %s", node, *each),
                                  number};
        fio_take_message(&report->complaints, line);
    }
}

static void note_overhead(struct overhead *least, const json_t *answer,
                          const json_t *document, const struct fio_job *job)
{
    double done_s = json_get_number(document, "timestamp_ms", NAN) / 1000,
           worked_s = fmax(job->sides[FIO_WRITE].seconds, job->sides[FIO_READ].seconds),
           before_s =
               done_s - worked_s - json_get_number(answer, "began_ms", NAN) / 1000,
           after_s = json_get_number(answer, "ended_ms", NAN) / 1000 - done_s;
    least->before_s = fmin(least->before_s, before_s > 0 ? before_s : 0);
    least->after_s = fmin(least->after_s, after_s > 0 ? after_s : 0);
}

static void take_node(struct fio_report *report, struct overhead *least,
                      const struct observed_line *line)
{
    const char *node = json_get_text(line->json, "node"),
               *out = json_get_text(line->json, "out"),
               *said = json_get_text(line->json, "err"),
               *problem = json_get_text(line->json, "problem");
    const char *start = out ? strstr(out, "{\n") : NULL;
    json_t *document = start ? json_loads(start, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    size_t before = report->jobs.count;
    said = said ? said : "";
    report->line = line->line;
    fio_json_take(report, document, node);
    if (report->jobs.count > before)
        note_overhead(least, line->json, document, VEC_LAST(&report->jobs));
    json_decref(document);
    take_messages(report, node, said, line->line);
    if (start)
        take_messages(report, node,
                      arena_strndup(report->arena, out, (size_t)(start - out)),
                      line->line);
    if ((problem || report->jobs.count == before) && !report->doubt)
        report->doubt = arena_printf(report->arena, "%s: %s%s%.*s", node,
                                     problem ? problem : "fio printed no result",
                                     *said ? ": " : "", (int)strcspn(said, "\n"), said);
}

static int emit_step(struct reading *reading, struct fio_report *report,
                     const struct overhead *least, const struct observed_line *line,
                     struct error *err)
{
    const char *step = json_get_text(line->json, "step");
    report->line = line->line;
    double seconds = json_get_number(line->json, "seconds", 0);
    report->window_s = fmax(seconds - least->before_s - least->after_s, 0.001);
    report->is_unmeasured = text_equal(step, "prepare") || text_equal(step, "verify");
    report->is_warm = text_equal(step, "warm");
    if (seconds <= 0)
        report->doubt = "a step has no time";
    /* Another node wrote the files, and fio drops their pages before each pass. */
    if (text_equal(step, "read") && report->client_count > 1)
        VEC_EACH(job, &report->jobs)
            job->sides[FIO_READ].cache = PAGE_CACHE_EXCLUDED;
    return fio_emit(reading, &(struct stream){0}, report, err);
}

static int read_job(struct reading *reading, struct observed *observed,
                    struct error *err)
{
    struct run *run = observed->run;
    struct fio_report report = {&observed->arena};
    struct overhead least = NO_NODE;
    size_t steps = 0;
    VEC_EACH(line, &observed->lines) {
        const char *error = json_get_text(line->json, "error");
        if (error) {
            reading_mark(reading, run, RUN_INCOMPLETE, line->line, "%s", error);
        } else if (json_get_text(line->json, "node")) {
            take_node(&report, &least, line);
        } else if (json_get_text(line->json, "step")) {
            if (emit_step(reading, &report, &least, line, err) < 0)
                return -1;
            report = (struct fio_report){&observed->arena};
            least = NO_NODE;
            steps++;
        }
    }
    if (!observed->has_end || !steps)
        reading_mark(reading, run, RUN_INCOMPLETE, observed->last_line,
                     "it ends before its last step");
    if (run->status == RUN_OK)
        return 0;
    if (peer_open(reading, run, err) < 0)
        return -1;
    reading_close(reading, run);
    return 0;
}

static int read_jobs(struct reading *reading, struct error *err)
{
    return observed_read(reading, "fio", VERSION, read_job, err);
}

const struct tool tool_fio_job = {
    .name = "fio-job",
    .summary = "shakedown probe fio --raw",
    .input = TOOL_LOG,
    .is_ours = true,
    .yields =
        (const char *const[]){"storage.tested", "storage.write", "storage.read", NULL},
    .label = "fio",
    .explains_exit = true,
    .recognise = recognise,
    .read = read_jobs,
};

const struct tool tool_fio_member = OBSERVED_MEMBER("fio");
