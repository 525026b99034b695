/* SPDX-License-Identifier: Apache-2.0 */
/* Fuzz targets: the readers, and the judge on what they yield. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/decode.h"
#include "base/text.h"
#include "fuzz.h"
#include "judge/judge.h"
#include "report/report.h"
#include "tools/gathering.h"
#include "tools/tool.h"

/* NaN is on neither side of a limit, and infinity passes every floor. */
static void check_record(void *context, const struct run *run,
                         const struct record *record)
{
    struct arena arena = {0};
    (void)context;
    if (record->kind == VALUE_NUMBER && !isfinite(record->number))
        fuzz_require(false, arena_printf(&arena, "%s gives a finite %s", run->format,
                                         record->metric));
    fuzz_require(record_describe(&arena, record), "a record can be described");
    arena_release(&arena);
}

static void check_run(void *context, const struct run *run)
{
    (void)context;
    fuzz_require(run->status == RUN_OK || run->reason, "a bad run has a reason");
}

static const struct sink checker = {check_record, check_run};

void fuzz_recognised(struct buffer *input)
{
    struct pool pool = {0};
    struct error err;
    struct source source = {.file = INPUT, .origin = ORIGIN_IMPORTED};
    tools_redact(input, NULL);
    if (decode_text(input, INPUT_LIMIT_BYTES, &err) == 0)
        tools_read(&pool, &source, buffer_text(input), &checker, &err);
    pool_release(&pool);
}

/* The first line names a tool that we started; the rest is its output. */
static void read_named(struct buffer *input, struct pool *pool, const struct sink *sink)
{
    struct error err;
    if (decode_text(input, INPUT_LIMIT_BYTES, &err) < 0)
        return;
    char *name = buffer_text(input), *text = strchr(name, '\n');
    if (!text)
        return;
    *text++ = '\0';
    struct gathering gathering = {tool_find(name)};
    if (!gathering.tool)
        return;
    struct source source = {.file = INPUT,
                            .origin = ORIGIN_MEASURED,
                            .sequence = 1,
                            .known =
                                labels_with(pool, labels_none(pool), "node", "sim001"),
                            .tool = gathering.tool->name,
                            .code = input->length % 8 == 0};
    if (gathering.tool->input != TOOL_STREAM)
        tools_read(pool, &source, text, sink, &err);
    else if (gathering_take_all(&gathering, &source, text, strlen(text), true, &err) >
             0)
        gathering_emit(&gathering, pool, sink, &err);
    gathering_close(&gathering);
}

void fuzz_named(struct buffer *input)
{
    struct pool pool = {0};
    read_named(input, &pool, &checker);
    pool_release(&pool);
}

void fuzz_judge(struct buffer *input)
{
    static struct judge_terms terms;
    struct error err;
    if (!terms.contract)
        terms.contract = contract_load("fixtures/every-metric.yaml", &err);
    fuzz_require(terms.contract, "the contract loads");
    struct judge *judge = judge_create(&terms);
    struct sink sink = judge_sink(judge);
    judge_add_file(judge, INPUT);
    read_named(input, judge_pool(judge), &sink);
    fuzz_show_verdict(judge_finish(judge));
    judge_destroy(judge);
}
