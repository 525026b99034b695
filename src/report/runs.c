/* SPDX-License-Identifier: Apache-2.0 */
/* Runs as they were read: the run record, and a digest for people. */

#include <string.h>

#include "base/text.h"
#include "report/page.h"
#include "report/report.h"

enum { RUN_RECORD_VERSION = 1, SHOWN_RECORDS = 400, NAME_WIDTH = 24 };

static json_t *record_json(const struct record *record)
{
    json_t *value = record->kind == VALUE_NUMBER ? json_quantity(record->number)
                    : record->kind == VALUE_TEXT ? json_text(record->text)
                                                 : json_null();
    json_t *json = json_pack(
        "{so so so so sI}", "metric", json_text(record->metric), "value", value, "unit",
        json_text(record->kind == VALUE_NUMBER ? record->unit->name : ""), "labels",
        labels_json(record->labels), "line", (json_int_t)record->line);
    json_put_text(json, "unavailable",
                  record->kind == VALUE_UNAVAILABLE ? record->text : NULL);
    return json;
}

/* One measurement at a time: a table may have millions. */
static void print_json(const struct run_printer *printer, const struct run *run)
{
    json_t *findings = json_array();
    VEC_EACH(finding, &run->findings) {
        json_t *json =
            json_pack("{ss so}", "severity", severity_names[finding->severity], "text",
                      json_text(finding->text));
        json_put_text(json, "part", finding->part);
        json_array_append_new(findings, json);
    }
    json_t *head =
        json_pack("{so ss ss si sI ss so so so}", "file", json_text(run->file),
                  "format", run->format, "status", run_status_names[run->status],
                  "version", RUN_RECORD_VERSION, "line", (json_int_t)run->line,
                  "origin", origin_names[run->origin], "facts", labels_json(run->facts),
                  "asserted", labels_json(run->asserted), "findings", findings);
    json_put_text(head, "reason", run->reason);
    if (run->reason)
        json_put_number(head, "reason_line", run->reason_line);
    struct buffer text = {0};
    json_add_line(&text, head);
    json_decref(head);
    fprintf(printer->out, "%.*s, \"measurements\": [", (int)text.length - 1, text.data);
    VEC_EACH(record, &printer->records) {
        json_t *json = record_json(record);
        buffer_cut(&text, 0);
        json_add_line(&text, json);
        json_decref(json);
        fprintf(printer->out, "%s%s", record == printer->records.items ? "" : ", ",
                text.data);
    }
    fputs("]}\n", printer->out);
    buffer_release(&text);
}

static void show_record(struct page *page, const struct record *record,
                        const char *remark)
{
    page_item(page, 2, NAME_WIDTH, record->metric, "%-14s  %s%s",
              record_describe(&page->arena, record),
              labels_describe(&page->arena, record->labels), remark);
}

/* A sweep over sizes has two results: the plateau of its rate, and the floor of its
 * time. */
static bool show_sweep(struct page *page, const struct run_printer *printer)
{
    const struct record *largest = NULL, *peak = NULL, *smallest = NULL;
    VEC_EACH(record, &printer->records) {
        int64_t size = labels_integer(record->labels, "size", -1);
        bool is_rate = !strcmp(record->metric, "collective.busbw") ||
                       !strcmp(record->metric, "rdma.bandwidth");
        bool is_time = !strcmp(record->metric, "collective.time") ||
                       !strcmp(record->metric, "rdma.latency");
        if (size <= 0 || record->kind != VALUE_NUMBER ||
            text_equal(labels_get(record->labels, "buffers"), "in-place"))
            continue;
        if (is_rate && (!largest || size > labels_integer(largest->labels, "size", 0)))
            largest = record;
        if (is_rate && (!peak || record->number > peak->number))
            peak = record;
        if (is_time &&
            (!smallest || size < labels_integer(smallest->labels, "size", 0)))
            smallest = record;
    }
    if (largest)
        show_record(page, largest, "  (the largest size)");
    if (peak && peak != largest)
        show_record(page, peak, "  (the peak)");
    if (smallest)
        show_record(page, smallest, "  (the smallest size)");
    return largest || smallest;
}

/* Runs of unavailable records with one reason say it once. */
static size_t show_records(struct page *page, const struct run_printer *printer,
                           const struct run *run)
{
    size_t count = printer->whole || printer->records.count < SHOWN_RECORDS
                       ? printer->records.count
                       : SHOWN_RECORDS;
    for (size_t i = 0; i < count; i++) {
        const struct record *record = &printer->records.items[i];
        size_t alike = 0;
        /* These come last, and are for charts. */
        if (!printer->whole && text_equal(record->metric, "inference.course") &&
            text_equal(run->format, "inference"))
            return i;
        while (!printer->whole && record->kind == VALUE_UNAVAILABLE && i + 1 < count &&
               record[alike + 1].text == record->text &&
               record[alike + 1].labels == record->labels) {
            alike++;
            i++;
        }
        show_record(page, record,
                    alike ? arena_printf(&page->arena, " and so are %zu more", alike)
                          : "");
    }
    return count;
}

static void print_text(const struct run_printer *printer, const struct run *run)
{
    static const enum tone tones[] = {TONE_STRONG, TONE_WARNING, TONE_BAD};
    struct page page = page_open(printer->out);
    page_line(&page, tones[run->status], "%s:%u: %s, %s", run->file, run->line,
              run->format, run_status_names[run->status]);
    if (run->reason)
        page_line(&page, TONE_PLAIN, "  line %u: %s", run->reason_line, run->reason);
    if (run->facts->count)
        page_line(&page, TONE_PLAIN, "  %s", labels_describe(&page.arena, run->facts));
    if (run->asserted->count)
        page_line(&page, TONE_PLAIN, "  asserted: %s",
                  labels_describe(&page.arena, run->asserted));
    VEC_EACH(finding, &run->findings)
        page_line(&page, TONE_WARNING, "  %s: %s", severity_names[finding->severity],
                  finding->text);
    size_t shown = !printer->whole && !run->is_table && show_sweep(&page, printer)
                       ? 0
                       : show_records(&page, printer, run);
    if (shown < printer->records.count)
        page_line(&page, TONE_FAINT,
                  "  %zu measurements in all (--all or --json lists them)",
                  printer->records.count);
    page_close(&page);
}

static void take_record(void *context, const struct run *run,
                        const struct record *record)
{
    struct run_printer *printer = context;
    (void)run;
    VEC_PUSH(&printer->arena, &printer->records, *record);
}

static void take_run(void *context, const struct run *run)
{
    struct run_printer *printer = context;
    (printer->json ? print_json : print_text)(printer, run);
    printer->worst = run->status > printer->worst ? run->status : printer->worst;
    printer->records.count = 0;
}

struct sink report_runs_sink(struct run_printer *printer)
{
    return (struct sink){take_record, take_run, printer};
}
