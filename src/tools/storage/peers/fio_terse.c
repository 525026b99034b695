/* SPDX-License-Identifier: Apache-2.0 */
/* fio's terse output, versions 3 to 5: a line for each job, with no options and no end.
 */

#include <string.h>

#include "base/text.h"
#include "tools/fields.h"
#include "tools/storage/peers/fio.h"

/* A line has a head; a side for reads, writes and, from version 4, trims; the use of
 * processors and two histograms; and any disks, errors and description. */
enum { VERSION, RELEASE, NAME, GROUP, ERROR, HEAD_FIELDS };
enum {
    KIB_A_SECOND = 1,
    OPS_A_SECOND,
    MILLISECONDS,
    PERCENTILES = 12,
    PERCENTILES_END = 32
};
enum { SIDE_FIELDS = 41, SIDE_FIELDS_5 = 47, USAGE_FIELDS = 34, DISK_FIELDS = 9 };

bool fio_terse_opens(const char *text)
{
    return *text >= '3' && *text <= '5' && text_starts(text + 1, ";fio-");
}

static struct fio_side side_of(const char *const *fields, unsigned line)
{
    struct fio_side side = {1024 * leading_number(fields[KIB_A_SECOND]),
                            leading_number(fields[OPS_A_SECOND]),
                            leading_number(fields[MILLISECONDS]) / 1000,
                            .cache = PAGE_CACHE_UNKNOWN,
                            .latency_cache = PAGE_CACHE_UNKNOWN,
                            .line = line};
    /* "99.000000%=20", in microseconds that are rounded down. */
    for (size_t field = PERCENTILES; field < PERCENTILES_END; field++)
        for (size_t i = 0; i < FIO_PERCENTILES; i++)
            if (leading_number(fields[field]) == fio_percentiles[i])
                side.latency_ms[i] = (double)integer_after(fields[field], "%=") / 1000;
    return side;
}

/* With `continue_on_error`, a count and the first error follow the disks. */
static int64_t tolerated_error(const string_list *fields, size_t at)
{
    int64_t count, first;
    while (at + DISK_FIELDS <= fields->count &&
           text_ends(fields->items[at + DISK_FIELDS - 1], "%"))
        at += DISK_FIELDS;
    return at + 2 <= fields->count && integer_parse(fields->items[at], &count) &&
                   count > 0 && integer_parse(fields->items[at + 1], &first)
               ? first
               : 0;
}

/* Returns why the line cannot be taken, or NULL. */
static const char *take_job(struct fio_report *report, struct map *seen,
                            const struct log_line *line)
{
    string_list fields = text_split(report->arena, line->text, ';');
    size_t width = *line->text == '5' ? SIDE_FIELDS_5 : SIDE_FIELDS,
           usage = HEAD_FIELDS + (*line->text == '3' ? 2 : 3) * width,
           end = usage + USAGE_FIELDS;
    struct fio_job job = {.copies = 1, .company = FIO_WITH_NONE, .line = line->number};
    if (fields.count < end || !text_ends(fields.items[usage], "%") ||
        !text_ends(fields.items[end - 1], "%") ||
        !integer_parse(fields.items[GROUP], &job.group) ||
        !integer_parse(fields.items[ERROR], &job.error))
        return "a line is cut short or garbled, or has reads and writes unified";
    job.name = fields.items[NAME];
    job.error = job.error ? job.error : tolerated_error(&fields, end);
    job.sides[FIO_READ] = side_of(fields.items + HEAD_FIELDS, line->number);
    job.sides[FIO_WRITE] = side_of(fields.items + HEAD_FIELDS + width, line->number);
    report->version = text_after(fields.items[RELEASE], "fio-");
    VEC_PUSH(report->arena, &report->jobs, job);

    const char *key =
        arena_printf(report->arena, "%lld %s", (long long)job.group, job.name);
    bool is_repeated = map_get(seen, key);
    map_put(report->arena, seen, key, report);
    return is_repeated ? "a job has several lines, which may be its copies, its "
                         "reports on the way or other runs; "
                         "use --group_reporting, or --output-format=json"
                       : NULL;
}

int fio_terse_read(struct reading *reading, const struct stream *stream,
                   struct error *err)
{
    struct fio_report report = {&reading->scratch};
    struct map seen = {0};
    VEC_EACH(line, &stream->lines) {
        /* Another format of the same execution says more. */
        if (strstr(line->text, "\"fio version\"") || strstr(line->text, ": (groupid="))
            return 0;
        if (!fio_terse_opens(line->text)) {
            fio_take_message(&report.complaints, line);
            continue;
        }
        const char *doubt = take_job(&report, &seen, line);
        report.doubt = report.doubt ? report.doubt : doubt;
        report.line = report.line ? report.line : line->number;
    }
    return report.line ? fio_emit(reading, stream, &report, err) : 0;
}
