/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/reading.h"

#include <math.h>
#include <string.h>

#include "base/secrets.h"
#include "base/text.h"
#include "evidence/catalogue.h"
#include "tools/tool.h"

enum { LONGEST_REASON = 240 };

struct run *reading_new_run(struct reading *reading, unsigned line)
{
    const struct source *source = reading->source;
    struct run *run = ARENA_NEW(&reading->pool->arena, struct run);
    *run = (struct run){.format = reading->tool->name,
                        .file = pool_intern(reading->pool, source->file),
                        .line = line,
                        .origin = source->origin,
                        .facts = labels_none(reading->pool),
                        .asserted = labels_none(reading->pool),
                        .yields = reading->tool->yields,

                        .view = reading->tool->name,
                        .is_reference = source->is_reference,
                        .sequence = source->sequence};
    return run;
}

const struct labels *reading_label(struct reading *reading, const struct labels *labels,
                                   const char *key, const char *value)
{
    labels = labels ? labels : labels_none(reading->pool);
    return value && *value ? labels_with(reading->pool, labels, key, value) : labels;
}

const struct labels *reading_label_integer(struct reading *reading,
                                           const struct labels *labels, const char *key,
                                           int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%lld", (long long)value);
    return reading_label(reading, labels, key, value < 0 ? NULL : text);
}

void reading_fact(struct reading *reading, struct run *run, const char *key,
                  const char *value)
{
    run->facts = reading_label(reading, run->facts, key, value);
}

void reading_fact_integer(struct reading *reading, struct run *run, const char *key,
                          int64_t value)
{
    run->facts = reading_label_integer(reading, run->facts, key, value);
}

void reading_mark(struct reading *reading, struct run *run, enum run_status status,
                  unsigned line, const char *format, ...)
{
    if (status <= run->status)
        return;
    va_list args;
    va_start(args, format);
    char *reason = text_trim(arena_vprintf(&reading->scratch, format, args));
    va_end(args);
    const char *masked = secrets_masked(&reading->scratch, reason, NULL);
    run_mark(
        run, status, line,
        arena_strndup(&reading->pool->arena, masked, strnlen(masked, LONGEST_REASON)));
}

void reading_finding(struct reading *reading, struct run *run, enum severity severity,
                     unsigned line, const char *next, const char *format, ...)
{
    struct arena *arena = &reading->pool->arena;
    va_list args;
    va_start(args, format);
    struct finding finding = {.severity = severity,
                              .text = arena_vprintf(arena, format, args),
                              .next = next,
                              .file = run->file,
                              .line = line};
    va_end(args);
    VEC_PUSH(arena, &run->findings, finding);
}

void reading_prove_placement(struct reading *reading, struct run *run, int64_t ranks,
                             size_t hosts)
{
    const struct labels *known = reading->source->known;
    int64_t asked = known ? labels_integer(known, "ranks", 0) : 0;
    if (asked == 0)
        return;
    int64_t nodes = labels_integer(known, "nodes", (int64_t)hosts);
    /* In a rehearsal, one host plays all nodes. */
    bool is_played = reading->source->origin == ORIGIN_SIMULATED && hosts == 1;
    if (ranks == asked && ((int64_t)hosts == nodes || is_played))
        return;
    if (ranks <= 0) {
        reading_mark(reading, run, RUN_INCOMPLETE, run->line, "it lists no rank");
        return;
    }
    /* It is not the test that was asked for, so its errors blame no part. */
    run->status = RUN_OK;
    reading->is_misplaced = true;
    reading_mark(
        reading, run, RUN_INCOMPLETE, run->line,
        "it lists %lld rank%s on %zu host%s, but was to have %lld on %lld%s",
        (long long)ranks, text_plural((size_t)ranks), hosts, text_plural(hosts),
        (long long)asked, (long long)nodes,
        ranks < asked && hosts == 1
            ? "; a build without MPI, or a starter that does not suit its MPI, "
              "runs each process alone"
            : "");
}

static bool names_a_host(const char *key)
{
    return !strcmp(key, "node") || !strcmp(key, "peer") || !strcmp(key, "hosts");
}

/* A log that names its hosts cannot be made to speak for others. */
static void assert_label(struct reading *reading, struct run *run,
                         const struct label *label, const char *own_hosts)
{
    if (own_hosts && names_a_host(label->key)) {
        string_list hosts = text_split(&reading->scratch, own_hosts, ',');
        if (!list_has(&hosts, label->value) && strcmp(own_hosts, label->value) != 0)
            reading_finding(
                reading, run, SEVERITY_P3, run->line, NULL,
                "%s=%.80s was supplied, but the log names other hosts, and the log "
                "counts; cluster.hosts in the contract takes aliases",
                label->key, label->value);
    } else if (!labels_get(run->facts, label->key)) {
        reading_fact(reading, run, label->key, label->value);
        run->asserted = reading_label(reading, run->asserted, label->key, label->value);
    }
}

static int check_ratio(const struct run *run, struct error *err)
{
    const char *op = labels_get(run->facts, "op");
    int64_t ranks = labels_integer(run->facts, "ranks", 0);
    bool supplied =
        labels_get(run->asserted, "op") || labels_get(run->asserted, "ranks");
    if (!supplied || bus_ratio_fits(&run->ratio, op, ranks))
        return 0;
    char at_ranks[40] = "";
    if (ranks)
        snprintf(at_ranks, sizeof at_ranks, " on %lld ranks", (long long)ranks);
    return error_set(
        err,
        "%s:%u: this run cannot be %s%s: its busbw is %.3f times its algbw. "
        "Give each file its own labels, with --label-from or --labels",
        run->file, run->line, op ? op : "a collective", at_ranks,
        (run->ratio.low + run->ratio.high) / 2);
}

int reading_open(struct reading *reading, struct run *run, struct error *err)
{
    const struct source *source = reading->source;
    if (source->known)
        run->facts = labels_merge(reading->pool, run->facts, source->known);
    /* The node that printed a result of several is only one of them. */
    const char *together = source->known ? labels_get(source->known, "hosts") : NULL;
    if (together && strchr(together, ','))
        run->facts = labels_with(reading->pool, run->facts, "node", NULL);
    static const char *const identifying[] = {"hosts", "node", "device", "op"};
    for (size_t i = 0; i < COUNT_OF(identifying); i++)
        run->content = hash_text(run->content, labels_get(run->facts, identifying[i]));
    run->content += run->identity;
    /* Each attempt that we ran is a run of its own, however alike their output. */
    if (source->origin == ORIGIN_MEASURED || source->origin == ORIGIN_SIMULATED)
        run->attempt_mark = hash_text((uint64_t)source->sequence, source->file);
    run->content += run->attempt_mark;
    const char *own_hosts = labels_get(run->facts, "hosts");
    if (source->asserted)
        VEC_EACH(label, source->asserted)
            assert_label(reading, run, label, own_hosts);
    return check_ratio(run, err);
}

void reading_emit(struct reading *reading, struct run *run, const struct record *record)
{
    /* Infinity would pass any floor. The bound is that of number_parse(). */
    struct record unusable;
    if (record->kind == VALUE_NUMBER && !(fabs(record->number) < 1e250)) {
        unusable = (struct record){
            record->metric, VALUE_UNAVAILABLE,
            .text =
                pool_intern(reading->pool, "the output gives no usable number for it"),
            .labels = record->labels, .line = record->line};
        record = &unusable;
    }
    /* Interned pointers stand for their strings. A sum ignores the order of rows. */
    struct {
        const void *metric, *labels, *text;
        double number;
    } content = {record->metric, record->labels, record->text, record->number};
    run->content += hash_bytes(0, &content, sizeof content);
    run->record_count++;
    reading->sink->record(reading->sink->context, run, record);
}

void reading_close(struct reading *reading, struct run *run)
{
    const struct source *source = reading->source;
    bool is_explained = reading->tool->explains_exit || reading->is_misplaced ||
                        (reading->tool->is_launched && run->record_count == 0);
    if (reading->tool->is_bystander) {
        run->status = RUN_OK;
        run->reason = NULL;
    } else if (is_explained && run->status != RUN_OK && source->ending == ENDING_EXIT &&
               source->code != 0) {
        run->reason = arena_printf(&reading->pool->arena, "%s (exit status %d)",
                                   run->reason, source->code);
    } else if (source->ending != ENDING_EXIT || source->code != 0) {
        bool by_itself =
            source->ending == ENDING_EXIT || source->ending == ENDING_SIGNAL;
        /* Only a tool that got as far as its own output can be said to have failed. */
        enum run_status status =
            by_itself && run->record_count ? RUN_FAILED : RUN_INCOMPLETE;
        if (run->status == RUN_INCOMPLETE)
            run->status = RUN_OK; /* how it ended is the better reason */
        reading_mark(reading, run, status, run->line, "it %s%s%s",
                     ending_describe(&reading->scratch, source->ending, source->code),
                     source->cause ? ": " : "", source->cause ? source->cause : "");
    }
    reading->run_count++;
    reading->sink->end(reading->sink->context, run);
}

static struct record make_record(struct reading *reading, const char *metric,
                                 const struct labels *labels, unsigned line)
{
    return (struct record){.metric = pool_intern(reading->pool, metric),
                           .labels = labels ? labels : labels_none(reading->pool),
                           .line = line};
}

void reading_number(struct reading *reading, struct run *run, const char *metric,
                    double value, const char *unit, const struct labels *labels,
                    unsigned line)
{
    struct record record = make_record(reading, metric, labels, line);
    record.unit = unit_find(metric_find(metric)->unit);
    record.number = unit ? unit_convert(value, unit_find(unit), record.unit) : value;
    reading_emit(reading, run, &record);
}

void reading_text(struct reading *reading, struct run *run, const char *metric,
                  const char *text, const struct labels *labels, unsigned line)
{
    struct record record = make_record(reading, metric, labels, line);
    record.kind = VALUE_TEXT;
    record.text = pool_intern(reading->pool, text);
    reading_emit(reading, run, &record);
}

void reading_unavailable(struct reading *reading, struct run *run, const char *metric,
                         const char *reason, const struct labels *labels, unsigned line)
{
    struct record record = make_record(reading, metric, labels, line);
    record.kind = VALUE_UNAVAILABLE;
    record.text = pool_intern(reading->pool, reason);
    reading_emit(reading, run, &record);
}
