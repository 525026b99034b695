/* SPDX-License-Identifier: Apache-2.0 */
/* Fuzz targets: the readers, and the judge on what they yield. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/decode.h"
#include "base/json.h"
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

struct families {
    struct arena arena;
    string_list names;
};

/* Of "gpu.count", that is "gpu.". */
static const char *family_of(struct arena *arena, const char *metric)
{
    return arena_strndup(arena, metric, strcspn(metric, ".") + !!strchr(metric, '.'));
}

static void note_family(void *context, const struct run *run,
                        const struct record *record)
{
    struct families *families = context;
    const char *name = family_of(&families->arena, record->metric);
    (void)run;
    if (!list_has(&families->names, name))
        VEC_PUSH(&families->arena, &families->names, name);
}

/* The gates of one family, since to judge them all takes ten times as long. NULL if
 * it has none. */
static const struct contract *contract_for(const char *family)
{
    static struct arena arena;
    static struct map loaded;
    static json_t *every_metric;
    struct error err;
    if (map_get(&loaded, family))
        return map_get(&loaded, family);
    if (!every_metric)
        every_metric = json_load_file("fixtures/every-metric.yaml", 0, NULL);
    json_t *few = json_copy(every_metric), *gates = json_put_array(few, "gates"), *gate;
    const struct contract *contract = NULL;
    size_t index;
    json_array_foreach(json_object_get(every_metric, "gates"), index, gate)
        if (text_starts(json_get_text(gate, "metric"), family))
            json_array_append(gates, gate);
    if (json_array_size(gates)) {
        json_dump_file(few, "contract.yaml", 0);
        contract = contract_load("contract.yaml", &err);
        fuzz_require(contract, "the contract loads");
        map_put(&arena, &loaded, family, contract);
    }
    json_decref(few);
    return contract;
}

static const struct contract *choose_contract(const struct buffer *input)
{
    struct families families = {0};
    struct buffer copy = {0};
    struct pool pool = {0};
    buffer_add(&copy, input->data, input->length);
    read_named(&copy, &pool, &(struct sink){note_family, check_run, &families});
    const struct contract *contract =
        families.names.count
            ? contract_for(families.names.items[input->length % families.names.count])
            : NULL;
    buffer_release(&copy);
    pool_release(&pool);
    arena_release(&families.arena);
    return contract ? contract : contract_for("gpu.");
}

void fuzz_judge(struct buffer *input)
{
    struct judge_terms terms = {.contract = choose_contract(input)};
    struct judge *judge = judge_create(&terms);
    struct sink sink = judge_sink(judge);
    judge_add_file(judge, INPUT);
    read_named(input, judge_pool(judge), &sink);
    fuzz_show_verdict(judge_finish(judge));
    judge_destroy(judge);
}
