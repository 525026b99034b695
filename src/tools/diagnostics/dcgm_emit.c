/* SPDX-License-Identifier: Apache-2.0 */
/* Turns a run of `dcgmi diag` into records, findings and a status. */

#include <string.h>

#include "base/text.h"
#include "tools/diagnostics/dcgm.h"
#include "tools/fields.h"

enum { FINDING_LIMIT = 32, EXIT_ISOLATE = 205, EXIT_ERROR = 226 };

static enum dcgm_status worst_on_gpus(const struct dcgm_test *test)
{
    enum dcgm_status status = DCGM_ABSENT;
    for (int gpu = 0; gpu < NODE_GPU_LIMIT; gpu++)
        status = dcgm_worse(status, test->on_gpu[gpu]);
    return status;
}

static enum dcgm_status worst_of(const struct dcgm_test *test)
{
    return dcgm_worse(worst_on_gpus(test), dcgm_worse(test->on_all, test->summary));
}

/* A failure that no GPU's own result explains is the node's, and blames no GPU. */
static bool fails_on_node(const struct dcgm_test *test)
{
    return test->on_all == DCGM_FAIL ||
           (test->summary == DCGM_FAIL && worst_on_gpus(test) != DCGM_FAIL);
}

static enum dcgm_status status_on(const struct dcgm_test *test, int gpu)
{
    enum dcgm_status own = gpu < 0 ? DCGM_ABSENT : test->on_gpu[gpu];
    if (test->summary == DCGM_WARN && worst_on_gpus(test) < DCGM_WARN)
        own = dcgm_worse(own, DCGM_WARN);
    return test->on_all == DCGM_FAIL ? own : dcgm_worse(own, test->on_all);
}

static const char *describe(struct arena *arena, const struct dcgm_message *message)
{
    return arena_printf(
        arena, "%s%s%.400s%s", message->check ? message->check : "",
        message->check ? ": " : "", message->text,
        message->error_id > 0
            ? arena_printf(arena, " (error %lld)", (long long)message->error_id)
            : "");
}

static const char *why_none(struct arena *arena, const struct dcgm_test *test, int gpu)
{
    if (fails_on_node(test))
        return arena_printf(arena, "the test %s failed for the node as a whole",
                            test->name);
    if (worst_of(test) != DCGM_SKIP && status_on(test, gpu) != DCGM_SKIP)
        return arena_printf(arena, "the test %s has no result", test->name);
    VEC_EACH(message, &test->messages)
        if (!message->is_info && (message->gpu == gpu || message->gpu < 0))
            return arena_printf(arena, "the test %s was skipped: %s", test->name,
                                describe(arena, message));
    return arena_printf(arena, "the test %s was skipped", test->name);
}

static void report_test(struct reading *reading, struct run *run,
                        const struct dcgm_test *test)
{
    struct arena *arena = &reading->scratch;
    enum dcgm_status status = worst_of(test);
    if (status == DCGM_SKIP)
        return;
    string_list gpus = {0}, texts = {0};
    for (int gpu = 0; gpu < NODE_GPU_LIMIT; gpu++)
        if (status > DCGM_SKIP && test->on_gpu[gpu] == status)
            VEC_PUSH(arena, &gpus, arena_printf(arena, "%d", gpu));
    const char *what =
        arena_printf(arena, "DCGM's test %s %s%s%s", test->name,
                     status == DCGM_FAIL   ? "failed"
                     : status == DCGM_WARN ? "warns"
                                           : "says",
                     gpus.count ? " on GPU " : "", text_join(arena, &gpus, ","));
    /* DCGM 4 repeats each GPU's warnings in the summary. */
    VEC_EACH(message, &test->messages)
        if (!message->is_info && texts.count < FINDING_LIMIT &&
            !list_has(&texts, describe(arena, message)))
            VEC_PUSH(arena, &texts, describe(arena, message));
    if (texts.count == 0 && status > DCGM_SKIP)
        VEC_PUSH(arena, &texts, "it gives no message");
    int level = dcgm_known(test->name)->level;
    const char *next = arena_printf(&reading->pool->arena, "dcgmi diag -r %s -v",
                                    level == 1 ? "1" : test->name);
    VEC_EACH(text, &texts) /* however many came before, a failed test is named */
        if (run->findings.count < FINDING_LIMIT ||
            (status == DCGM_FAIL && text == texts.items))
            reading_finding(reading, run,
                            status == DCGM_FAIL ? SEVERITY_P2 : SEVERITY_P3, test->line,
                            next, "%s: %s", what, *text);
    if (status == DCGM_FAIL)
        reading_mark(reading, run, RUN_FAILED, test->line, "%s: %s", what,
                     text_join(arena, &texts, "; "));
}

static void judge_exit(struct reading *reading, struct run *run)
{
    const struct source *source = reading->source;
    if (source->ending != ENDING_EXIT || !source->code)
        return;
    if (source->code == EXIT_ISOLATE) {
        const char *text = "DCGM asks for a GPU to be isolated";
        reading_mark(reading, run, RUN_FAILED, run->line, "%s", text);
        reading_finding(reading, run, SEVERITY_P2, run->line, "nvidia-smi -q", "%s",
                        text);
    }
    reading_mark(reading, run, RUN_INCOMPLETE, run->line,
                 "no test failed, but dcgmi %s",
                 source->code == EXIT_ERROR ? "reports an error" : "did not end well");
}

/* A run that has some tests of a level should have had the others. Returns the
 * highest such level. */
static int add_absent_tests(struct reading *reading, struct dcgm_report *report,
                            bool *has_level)
{
    int top = 0;
    VEC_EACH(test, &report->tests) {
        const struct dcgm_known *known = dcgm_known((*test)->name);
        has_level[known->level] |= !known->is_optional;
    }
    for (const struct dcgm_known *known = dcgm_known_tests; known->name; known++) {
        if (has_level[known->level] && !known->is_optional) {
            dcgm_test(reading, report, known->name, false, report->run->line);
            top = known->level;
        }
    }
    return top;
}

static void emit_status(struct reading *reading, struct run *run, const char *metric,
                        enum dcgm_status status, const char *reason,
                        const struct labels *labels, unsigned line)
{
    if (dcgm_status_words[status])
        reading_text(reading, run, metric, dcgm_status_words[status], labels, line);
    else
        reading_unavailable(reading, run, metric, reason, labels, line);
}

/* Whether a record is due for that GPU. A log that numbers none gets one for all. */
static bool is_due(const struct dcgm_report *report, int gpu)
{
    return gpu < 0 ? !memchr(report->has_gpu, true, sizeof report->has_gpu)
                   : report->has_gpu[gpu];
}

static void emit_figures(struct reading *reading, struct run *run,
                         const struct dcgm_message *message,
                         const struct labels *of_test)
{
    static const struct {
        const char *before, *after, *metric, *unit, *op, *direction;
        bool is_binary; /* its "giga" is 2^30 */
    } figures[] = {
        {"Host to GPU bandwidth:", " GB/s", "diag.bandwidth", NULL, "host_to_device",
         "one-way"},
        {"GPU to Host bandwidth:", " GB/s", "diag.bandwidth", NULL, "device_to_host",
         "one-way"},
        {"bidirectional bandwidth:", " GB/s", "diag.bandwidth", NULL, "host_to_device",
         "both"},
        {"calculated at approximately", " gigaflops", "diag.rate", "GFLOP/s",
         .is_binary = true},
        {"power average:", " W", "diag.power"},
        {"average power usage:", " W", "diag.power"},
    };
    int64_t gpu = message->gpu < 0 && text_starts(message->text, "GPU ")
                      ? integer_after(message->text, "GPU")
                      : message->gpu;
    for (size_t i = 0; i < COUNT_OF(figures) && gpu >= 0; i++) {
        double value;
        const char *unit =
            field_number(text_after(message->text, figures[i].before), &value);
        if (!unit || !text_starts(unit, figures[i].after))
            continue;
        value *= figures[i].is_binary ? 0x1p30 / 1e9 : 1;
        const struct labels *labels =
            reading_label_integer(reading, of_test, "gpu", gpu);
        labels = reading_label(reading, labels, "op", figures[i].op);
        labels = reading_label(reading, labels, "direction", figures[i].direction);
        reading_number(reading, run, figures[i].metric, value, figures[i].unit, labels,
                       message->line);
    }
}

static void emit_test(struct reading *reading, const struct dcgm_report *report,
                      const struct dcgm_test *test, int level)
{
    const struct labels *labels = reading_label(reading, NULL, "test", test->name);
    labels = reading_label_integer(reading, labels, "level", level);
    if (fails_on_node(test))
        reading_text(reading, report->run, "diag.result", "fail", labels, test->line);
    for (int gpu = fails_on_node(test) ? 0 : DCGM_NO_GPU; gpu < NODE_GPU_LIMIT; gpu++)
        if (is_due(report, gpu))
            emit_status(reading, report->run, "diag.result", status_on(test, gpu),
                        why_none(&reading->scratch, test, gpu),
                        reading_label_integer(reading, labels, "gpu", gpu), test->line);
    VEC_EACH(message, &test->messages)
        if (message->is_info)
            emit_figures(reading, report->run, message, labels);
}

/* `gap` says why the level cannot pass, whatever its tests gave; it may be NULL. */
static void emit_suite(struct reading *reading, const struct dcgm_report *report,
                       int level, const char *gap)
{
    const struct labels *labels = reading_label_integer(reading, NULL, "level", level);
    for (int gpu = DCGM_NO_GPU; gpu < NODE_GPU_LIMIT; gpu++) {
        if (gpu >= 0 && !is_due(report, gpu))
            continue;
        enum dcgm_status status = DCGM_PASS;
        const char *reason = gap;
        VEC_EACH(test, &report->tests) {
            const struct dcgm_known *known = dcgm_known((*test)->name);
            enum dcgm_status own = status_on(*test, gpu);
            if (known->level > level)
                continue;
            if (fails_on_node(*test))
                own = gpu < 0 || own == DCGM_FAIL ? DCGM_FAIL : DCGM_ABSENT;
            if (dcgm_status_words[own])
                status = dcgm_worse(status, own);
            else if (!reason && (!known->is_optional || fails_on_node(*test)))
                reason = why_none(&reading->scratch, *test, gpu);
        }
        if (status == DCGM_FAIL || is_due(report, gpu))
            emit_status(reading, report->run, "diag.suite",
                        reason && status != DCGM_FAIL ? DCGM_SKIP : status, reason,
                        reading_label_integer(reading, labels, "gpu", gpu),
                        report->run->line);
    }
}

int dcgm_emit(struct reading *reading, struct dcgm_report *report, struct error *err)
{
    struct run *run = report->run;
    bool has_level[DCGM_LEVELS + 1] = {0};
    if (report->tests.count == 0)
        reading_mark(reading, run, RUN_INCOMPLETE, run->line, "it shows no test");
    VEC_EACH(each, &report->tests) {
        struct dcgm_test *test = *each;
        /* A CPU's pass does not stand in for a GPU in a test that is run on GPUs. */
        if (test->on_others >= DCGM_WARN || worst_on_gpus(test) == DCGM_ABSENT)
            test->on_all = dcgm_worse(test->on_all, test->on_others);
        report_test(reading, run, test);
    }
    judge_exit(reading, run);
    /* With this, a result that names no GPU covers a node that has just as many. */
    if (is_due(report, DCGM_NO_GPU) && report->gpu_count)
        reading_fact_integer(reading, run, "gpus", report->gpu_count);
    run->content += report->iteration; /* iterations look alike, and are no copies */
    if (reading_open(reading, run, err) < 0)
        return -1;
    if (report->version && *report->version)
        reading_text(reading, run, "diag.version", report->version, NULL, run->line);
    int top = add_absent_tests(reading, report, has_level);
    VEC_EACH(test, &report->tests) {
        int level = dcgm_known((*test)->name)->level;
        emit_test(reading, report, *test, level ? level : -1);
    }
    const char *gap = NULL;
    for (int level = 1; level <= top; level++) {
        if (has_level[level])
            emit_suite(reading, report, level, gap);
        else
            gap = arena_printf(&reading->scratch, "no test of level %d was run", level);
    }
    reading_close(reading, run);
    return 0;
}
