/* SPDX-License-Identifier: Apache-2.0 */
/* The log of the ROCm Validation Suite: its actions, and the summary that ends it. */

#include <string.h>

#include "base/text.h"
#include "tools/accelerators/rvs.h"
#include "tools/accelerators/table.h"
#include "tools/tool.h"

#define TITLE "ROCm Validation Suite (RVS) Summary"
enum { LONGEST_NAME = 200 };

struct parser {
    struct rvs_session session;  /* has no run before the first */
    struct rvs_action *action;   /* the one that is running */
    struct map unjudged, latest; /* by name: the first without a verdict; the last */
    enum { BEFORE_SUMMARY, IN_OVERVIEW, IN_VERDICTS, AFTER_SUMMARY } place;
    string_list names; /* the row of the overview above a row of addresses */
    int64_t devices_due;
    const char *complaint; /* the first error that belongs to no GPU */
    unsigned last_line;
};

static bool recognise(const char *text)
{
    return strstr(text, TITLE) ||
           (strstr(text, "[RESULT]") && strstr(text, "Action name"));
}

static char *name_of(struct arena *arena, const char *text)
{
    return text_lower(
        text_trim(arena_strndup(arena, text, strnlen(text, LONGEST_NAME))));
}

static struct rvs_action *add_action(struct parser *parser, const char *name,
                                     unsigned line)
{
    struct arena *arena = &parser->session.reading->scratch;
    struct rvs_action *action = ARENA_NEW(arena, struct rvs_action),
                      *before = map_get(&parser->latest, name);
    *action = (struct rvs_action){name, "", line};
    if (before)
        before->repeat = action;
    if (!map_get(&parser->unjudged, name))
        map_put(arena, &parser->unjudged, name, action);
    map_put(arena, &parser->latest, name, action);
    VEC_PUSH(arena, &parser->session.actions, action);
    return action;
}

/* | NAME | MODULE | PASS |. With -q there is nothing else about an action. */
static void read_verdict(struct parser *parser, const string_list *cells, unsigned line)
{
    struct arena *arena = &parser->session.reading->scratch;
    bool passed = !strcmp(cells->items[2], "PASS");
    const char *name = name_of(arena, cells->items[0]);
    struct rvs_action *action = map_get(&parser->unjudged, name);
    action = action ? action : add_action(parser, name, line);
    action->module = name_of(arena, cells->items[1]);
    action->verdict = passed ? RVS_PASS : RVS_FAIL;
    map_put(arena, &parser->unjudged, name, action->repeat);
}

static const char *after_last_dash(const char *text)
{
    const char *dash = strrchr(text, '-');
    return dash ? text_skip_space(dash + 1) : "";
}

/* A device takes two rows: "NAME - ID", and below it "NUMBER - NODE - ADDRESS". They
 * come in the order of their addresses, so a GPU's partitions are together. */
static void read_devices(struct parser *parser, const string_list *cells)
{
    struct rvs_session *session = &parser->session;
    for (size_t i = 0; i < cells->count && i < parser->names.count; i++) {
        struct rvs_device device = {
            .address = pci_address_parse(after_last_dash(cells->items[i]))};
        if (!device.address.is_known || session->devices.count >= ACCELERATOR_LIMIT ||
            !integer_parse(after_last_dash(parser->names.items[i]), &device.id))
            continue;
        if (session->devices.count) {
            const struct rvs_device *last = VEC_LAST(&session->devices);
            bool is_partition = pci_address_same_chip(last->address, device.address);
            session->is_partitioned |= is_partition;
            device.gpu = last->gpu + !is_partition;
        }
        VEC_PUSH(&session->reading->scratch, &session->devices, device);
    }
    parser->names = *cells;
}

static void read_summary(struct parser *parser, const char *text, unsigned line)
{
    static const char *const verdicts[] = {"PASS", "FAIL", NULL};
    static const char *const spinner[] = {"||||", "////", "----", "\\\\", NULL};
    struct reading *reading = parser->session.reading;
    string_list cells = table_cells(&reading->scratch, text);
    if (parser->place == IN_VERDICTS) {
        if (cells.count == 3 && text_index(cells.items[2], verdicts) >= 0)
            read_verdict(parser, &cells, line);
        else if (text_starts(text, "+--"))
            parser->place = AFTER_SUMMARY;
        else if (*text == '|' && !text_has_any(text, spinner))
            reading_mark(reading, parser->session.run, RUN_INCOMPLETE, line,
                         "this row is cut short or garbled");
    } else if (cells.count == 3 && !strcmp(cells.items[0], "Action Name")) {
        parser->place = IN_VERDICTS;
    } else if (cells.count == 2 && !strcmp(cells.items[0], "RVS version")) {
        reading_fact(reading, parser->session.run, "tool_version", cells.items[1]);
    } else if (cells.count == 2 && !strcmp(cells.items[0], "GPUs")) {
        parser->devices_due = integer_after(cells.items[1], "");
    } else if (cells.count == 2) {
        read_devices(parser, &cells);
    }
}

static int finish(struct parser *parser, struct error *err)
{
    struct rvs_session *session = &parser->session;
    struct reading *reading = session->reading;
    struct run *run = session->run;
    if (!run)
        return 0;
    const char *problem =
        parser->place != AFTER_SUMMARY
            ? "it ends before the end of its summary, which ROCm prints from 7.1"
        : !session->devices.count ? "it found no GPU"
        : (int64_t)session->devices.count != parser->devices_due
            ? "the summary's list of GPUs is garbled"
        : !session->actions.count ? "it ran no action"
                                  : NULL;
    /* An action that RVS could not set up fails, through no fault of the node. */
    if (parser->complaint && (problem || strstr(parser->complaint, " key")))
        problem = parser->complaint;
    if (problem)
        reading_mark(reading, run, RUN_INCOMPLETE, parser->last_line, "%s", problem);
    if (reading_open(reading, run, err) < 0)
        return -1;
    VEC_EACH(action, &session->actions)
        rvs_emit_action(session, *action);
    reading_close(reading, run);
    return 0;
}

/* What follows "[LEVEL ] [SECONDS.MICROSECONDS] ", or NULL. The microseconds are padded
 * on the right with blanks, so ".47707 " is 0.047707 s. */
static const char *message_of(const char *text, double *time)
{
    static const char *const levels[] = {"[RESULT]", "[ERROR ]", "[ERROR]",
                                         "[INFO  ]", "[INFO ]",  "[INFO]"};
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        if (!text_starts(text, levels[i]))
            continue;
        const char *clock = text_skip_space(text + strlen(levels[i])),
                   *rest = *clock == '[' ? text_after(clock, "]") : NULL;
        *time =
            (double)integer_after(clock, "[") + (double)integer_after(clock, ".") / 1e6;
        return rest ? text_skip_space(rest) : NULL;
    }
    return NULL;
}

static int read_line(struct parser *parser, const struct stream *stream,
                     const struct log_line *line, struct error *err)
{
    struct reading *reading = parser->session.reading;
    struct arena *arena = &reading->scratch;
    double time = 0;
    const char *text = text_trim(arena_strdup(arena, line->text)),
               *message = message_of(text, &time);
    bool starts_action = message && text_starts(message, "Action name"),
         starts_summary = *text == '|' && strstr(text, TITLE);
    if ((starts_action || starts_summary) &&
        (!parser->session.run || parser->place != BEFORE_SUMMARY)) {
        if (finish(parser, err) < 0)
            return -1;
        *parser =
            (struct parser){{reading, stream_new_run(reading, stream, line->number)}};
    }
    if (!parser->session.run)
        return 0;
    if (parser->place != AFTER_SUMMARY)
        parser->last_line = line->number;
    const char *value = message ? text_after(message, ":") : NULL;
    if (text_starts(text, "RVS-ERROR")) {
        if (!parser->complaint && !strstr(text, "Action failed to run"))
            parser->complaint = text;
    } else if (starts_summary) {
        parser->place = IN_OVERVIEW;
    } else if (parser->place != BEFORE_SUMMARY) {
        if (parser->place != AFTER_SUMMARY)
            read_summary(parser, text, line->number);
    } else if (starts_action) {
        parser->action =
            add_action(parser, name_of(arena, value ? value : ""), line->number);
    } else if (!parser->action) {
        return 0;
    } else if (value && text_starts(message, "Module name")) {
        parser->action->module = name_of(arena, value);
    } else if (message) {
        rvs_read_message(&parser->session, parser->action, message,
                         text_starts(text, "[ERROR"), time, line->number);
    } else {
        rvs_read_table(&parser->session, parser->action, text, line->number);
    }
    return 0;
}

static int read_stream(struct reading *reading, const struct stream *stream,
                       struct error *err)
{
    struct parser parser = {{reading}};
    VEC_EACH(line, &stream->lines)
        if (read_line(&parser, stream, line, err) < 0)
            return -1;
    return finish(&parser, err);
}

static bool opens(const char *text)
{
    return text_starts(text, "[RESULT]") || (*text == '|' && strstr(text, TITLE));
}

/* Only for a gate that names it, since most are about NVIDIA's GPUs. */
static const char *ask(struct arena *arena, const char *metric,
                       const struct labels *wanted)
{
    const char *op = labels_get(wanted, "op");
    if (!labels_get(wanted, "tool"))
        return NULL;
    return arena_printf(arena, "rvs -d 3 -c %s.conf",
                        text_equal(metric, "vram.wrong")        ? "mem"
                        : text_equal(metric, "vram.bandwidth")  ? "babel"
                        : text_equal(metric, "burn.power")      ? "iet_single"
                        : !text_equal(metric, "copy.bandwidth") ? "gst_single"
                        : op && text_starts(op, "peer")         ? "pbqt_single"
                                                                : "pebb_single");
}

const struct tool tool_rvs = {
    .name = "rvs",
    .summary = "rvs (ROCm Validation Suite)",
    .input = TOOL_LOG,
    .yields = (const char *const[]){"burn.rate", "burn.power", "burn.duration",
                                    "vram.bandwidth", "vram.wrong", "copy.bandwidth",
                                    "diag.result", NULL},
    .ask = ask,
    .recognise = recognise,
    .opens = opens,
    .once = (const char *const[]){TITLE, NULL},
    .label = "rvs",
    .explains_exit = true,
    .driven = (const char *const[]){"burn.*", "vram.bandwidth", "copy.bandwidth",
                                    "diag.result", NULL},
    .read = streams_read,
    .read_stream = read_stream,
};
