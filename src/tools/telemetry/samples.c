/* SPDX-License-Identifier: Apache-2.0 */
/* Sums up the output of the sampler when it runs alone. A soak has its own reader. */

#include <string.h>

#include "base/json.h"
#include "base/stats.h"
#include "base/text.h"
#include "tools/nvidia/state.h"
#include "tools/observed.h"
#include "tools/telemetry/columns.h"
#include "tools/tool.h"

enum { CAPTURE_VERSION = 1, MOST_COLUMNS = 64, LEADING_WORDS = 3, MOST_FINDINGS = 20 };

enum measure { LEVEL, FLOW, GROWTH, SHARE_SET, SHARE_SLOWED };

static const struct kind {
    char letter;
    const char *line, *names;
    enum measure measures[G_COLUMNS];
} kinds[] = {
    {'g',
     "gpu",
     G_NAMES,
     {[G_THROTTLE] = SHARE_SLOWED, [G_ECC_CORRECTED] = GROWTH, GROWTH, GROWTH}},
    {'p',
     "port",
     P_NAMES,
     {SHARE_SET, LEVEL, FLOW, FLOW, GROWTH, GROWTH, GROWTH, GROWTH, GROWTH}},
    {'h', "host", "memory", {LEVEL}},
};

struct point {
    int64_t ms, value;
};
typedef VEC(struct point) series;

struct part {
    const struct kind *kind;
    const struct labels *labels;
    string_list saturated;
    unsigned line;
    series columns[MOST_COLUMNS];
};

struct watch {
    struct reading *reading;
    struct run *run;
    string_list columns[COUNT_OF(kinds)]; /* as the first line names them */
    VEC(struct part *) parts;
    struct map parts_by_number;
    bool has_end;
    unsigned last_line;
};

static bool recognise(const char *text)
{
    return strstr(text, OBSERVED_MARK("telemetry")) &&
           !strstr(text, OBSERVED_MARK("stream"));
}

static struct part *part_of(struct watch *watch, const struct kind *kind,
                            int64_t number)
{
    struct arena *arena = &watch->reading->scratch;
    int64_t key[] = {kind->letter, number};
    struct map_entry *entry =
        map_entry(arena, &watch->parts_by_number, key, sizeof key);
    if (entry->value)
        return entry->value;
    struct part *part = entry->value = ARENA_NEW(arena, struct part);
    part->kind = kind;
    part->line = watch->last_line;
    if (kind->letter != 'h')
        part->labels = reading_label_integer(watch->reading, NULL, kind->line, number);
    VEC_PUSH(arena, &watch->parts, part);
    return part;
}

static bool take_row(struct watch *watch, const struct kind *kind, const char *text)
{
    struct arena *arena = &watch->reading->scratch;
    char *words[LEADING_WORDS + MOST_COLUMNS];
    size_t count = watch->columns[kind - kinds].count;
    int64_t ms, number, value;
    if (count > MOST_COLUMNS ||
        text_words(arena_strdup(arena, text), words, COUNT_OF(words)) !=
            LEADING_WORDS + count ||
        !integer_parse(words[1], &ms) || !integer_parse(words[2], &number) || ms < 0 ||
        number < 0)
        return false;
    struct part *part = part_of(watch, kind, number);
    for (size_t i = 0; i < count; i++) {
        if (text_equal(words[LEADING_WORDS + i], "-"))
            continue;
        if (!integer_parse(words[LEADING_WORDS + i], &value) || value < 0)
            return false;
        VEC_PUSH(arena, &part->columns[i], (struct point){ms, value});
    }
    return true;
}

static bool take_port(struct watch *watch, const json_t *json)
{
    struct reading *reading = watch->reading;
    char *name = arena_strdup(&reading->scratch, json_get_text(json, "name")
                                                     ? json_get_text(json, "name")
                                                     : ""),
         *slash = strchr(name, '/');
    if (!*name)
        return false;
    struct part *part = part_of(watch, &kinds[1], json_get_integer(json, "part", 0));
    part->saturated = json_copy_list(&reading->scratch, json, "saturated");
    if (slash)
        *slash = '\0';
    part->labels = reading_label(reading, NULL, slash ? "device" : "nic", name);
    if (slash)
        part->labels = reading_label(reading, part->labels, "port", slash + 1);
    return true;
}

static bool take_object(struct watch *watch, const json_t *json)
{
    struct reading *reading = watch->reading;
    const char *kind = json_get_text(json, "telemetry"),
               *text = json_get_text(json, "text");
    int64_t gpu = json_get_integer(json, "gpu", json_get_integer(json, "part", -1));
    watch->has_end |= json_get_text(json, "end") != NULL;
    if (text_equal(kind, "port"))
        return take_port(watch, json);
    if (text_equal(kind, "xid"))
        text = arena_printf(&reading->scratch, "Xid %lld",
                            (long long)json_get_integer(json, "xid", -1));
    if (text && gpu >= 0)
        text = arena_printf(&reading->scratch, "GPU %lld: %s", (long long)gpu, text);
    if (text && text_equal(kind, "trouble"))
        reading_mark(reading, watch->run, RUN_INCOMPLETE, watch->last_line, "%s", text);
    else if (text && watch->run->findings.count < MOST_FINDINGS)
        reading_finding(reading, watch->run, SEVERITY_P3, watch->last_line, NULL,
                        "%.300s", text);
    return json_object_size(json) > 0;
}

static void take_line(struct watch *watch, const struct log_line *line)
{
    bool is_sound = true;
    watch->last_line = line->number;
    if (*line->text == '{') {
        json_t *json = json_loads(line->text, 0, NULL);
        is_sound = take_object(watch, json);
        json_decref(json);
    }
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++)
        if (*line->text == kind->letter && line->text[1] == ' ')
            is_sound = take_row(watch, kind, line->text);
    if (!is_sound)
        reading_mark(watch->reading, watch->run, RUN_INCOMPLETE, line->number,
                     "this line is garbled");
}

/* What each sample, or each step between two, adds. A counter that falls was reset. */
static size_t amounts_of(const series *points, enum measure measure, double *amounts)
{
    size_t count = 0;
    VEC_EACH(point, points) {
        const struct point *before = point > points->items ? point - 1 : point;
        int64_t step =
            point->value - (point->value < before->value ? 0 : before->value);
        if (measure == LEVEL)
            amounts[count++] = (double)point->value;
        else if (measure == SHARE_SET || measure == SHARE_SLOWED)
            amounts[count++] =
                point->value & (measure == SHARE_SET ? 1 : GPU_EVENTS_SLOWDOWN) ? 100
                                                                                : 0;
        else if (measure == GROWTH && point != before)
            amounts[count++] = (double)step;
        /* The last sample may come right after another, too soon to tell a rate. */
        else if (measure == FLOW && point->ms > before->ms &&
                 (count == 0 || point != VEC_LAST(points)))
            amounts[count++] = 8 * (double)step / (double)(point->ms - before->ms);
    }
    return count;
}

static void emit_levels(struct watch *watch, const struct part *part,
                        const char *metric, double *amounts, size_t count)
{
    static const char *const names[] = {"least", "median", "most"};
    double figures[] = {amounts[0], stats_median(amounts, count), 0};
    for (size_t i = 0; i < count; i++) {
        figures[0] = amounts[i] < figures[0] ? amounts[i] : figures[0];
        figures[2] = amounts[i] > figures[2] ? amounts[i] : figures[2];
    }
    for (size_t i = 0; i < COUNT_OF(names); i++)
        reading_number(
            watch->reading, watch->run, metric, figures[i], NULL,
            reading_label(watch->reading, part->labels, "statistic", names[i]),
            part->line);
}

static void emit_column(struct watch *watch, const struct part *part, const char *name,
                        enum measure measure, const series *points)
{
    struct reading *reading = watch->reading;
    const char *metric = arena_printf(&reading->scratch, "telemetry.%s", name);
    double *amounts = ARENA_ARRAY(&reading->scratch, double, points->count + 1),
           sum = 0;
    size_t count = amounts_of(points, measure, amounts);
    for (size_t i = 0; i < count; i++)
        sum += amounts[i];
    if (list_has(&part->saturated, name))
        reading_unavailable(reading, watch->run, metric,
                            "its counter is stuck at its top", part->labels,
                            part->line);
    else if (count && (measure == LEVEL || measure == FLOW))
        emit_levels(watch, part, metric, amounts, count);
    else if (count)
        reading_number(reading, watch->run, metric,
                       measure == GROWTH ? sum : sum / (double)count, NULL,
                       part->labels, part->line);
}

static void emit_part(struct watch *watch, const struct part *part)
{
    const string_list *theirs = &watch->columns[part->kind - kinds];
    string_list ours = text_split(&watch->reading->scratch, part->kind->names, ' ');
    for (size_t at = 0; at < theirs->count && at < MOST_COLUMNS; at++)
        for (size_t i = 0; i < ours.count; i++)
            if (text_equal(ours.items[i], theirs->items[at]))
                emit_column(watch, part, ours.items[i], part->kind->measures[i],
                            &part->columns[at]);
}

static int finish(struct watch *watch, struct error *err)
{
    struct reading *reading = watch->reading;
    if (!watch->run)
        return 0;
    if (!watch->has_end || !watch->parts.count)
        reading_mark(reading, watch->run, RUN_INCOMPLETE, watch->last_line,
                     "the sampler's output is cut short");
    if (reading_open(reading, watch->run, err) < 0)
        return -1;
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++)
        VEC_EACH(part, &watch->parts)
            if ((*part)->kind == kind)
                emit_part(watch, *part);
    reading_close(reading, watch->run);
    *watch = (struct watch){0};
    return 0;
}

static int begin(struct reading *reading, struct watch *watch,
                 const struct log_line *line, struct error *err)
{
    json_t *first = json_loads(line->text, 0, NULL);
    int64_t version = json_get_integer(first, "version", 0);
    *watch = (struct watch){reading, reading_new_run(reading, line->number),
                            .last_line = line->number};
    watch->run->content = hash_text(0, line->text);
    reading_fact(reading, watch->run, "node", json_get_text(first, "host"));
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        watch->columns[i] =
            json_copy_list(&reading->scratch, json_object_get(first, "columns"),
                           (const char[]){kinds[i].letter, '\0'});
    json_decref(first);
    return version <= CAPTURE_VERSION
               ? 0
               : error_set(err,
                           "%s:%u: this release reads the output of the probe "
                           "'telemetry' up to version %d",
                           reading->source->file, line->number, CAPTURE_VERSION);
}

/* pdsh or srun may have interleaved several. */
static int read_watches(struct reading *reading, struct error *err)
{
    struct watch *watches =
        ARENA_ARRAY(&reading->scratch, struct watch, reading->log.stream_count);
    VEC_EACH(line, &reading->log.lines) {
        struct watch *watch = &watches[line->stream];
        if (text_starts(line->text, OBSERVED_MARK("telemetry"))) {
            if (finish(watch, err) < 0 || begin(reading, watch, line, err) < 0)
                return -1;
        } else if (watch->run && !watch->has_end) {
            take_line(watch, line);
        }
    }
    for (size_t i = 0; i < reading->log.stream_count; i++)
        if (finish(&watches[i], err) < 0)
            return -1;
    return 0;
}

const struct tool tool_telemetry = {
    .name = "telemetry",
    .summary = "shakedown probe telemetry --raw",
    .input = TOOL_LOG,
    .is_ours = true,
    .yields = (const char *const[]){"telemetry.*", NULL},
    .recognise = recognise,
    .read = read_watches,
};
