/* SPDX-License-Identifier: Apache-2.0 */
/* Finds fio's reports in a log, and the messages that belong to each. */
#include "tools/storage/peers/fio.h"

#include <string.h>

#include "base/text.h"
#include "tools/documents.h"

static const char VERSION_KEY[] = "\"fio version\"";

static bool recognise(const char *text)
{
    return strstr(text, VERSION_KEY) || strstr(text, ": (groupid=") ||
           strstr(text, ": (g=0): rw=") || strstr(text, ";fio-");
}

static bool opens(const char *text)
{
    return text_starts(text, VERSION_KEY) || fio_text_opens(text) ||
           fio_terse_opens(text);
}

void fio_take_message(struct complaints *complaints, const struct log_line *line)
{
    static const char *const wrong[] = {"verify failed at file", "verify: bad ",
                                        "verify failed for zeroed data", NULL};
    static const char *const errors[] = {"fio: io_u error",
                                         "/file:", "fio: end_fsync failed",
                                         "it appears to be stuck", NULL};
    static const char *const stops[] = {"fio: terminating on signal",
                                        "fio: failed to connect to", NULL};
    const char *text = line->text;
    if (*text == '"')
        return;
    if (text_has_any(text, wrong))
        complaints_add_wrong(complaints, line, 1);
    else if (text_has_any(text, stops) ||
             (text_starts(text, "fio: client ") && strstr(text, " time")) ||
             (strstr(text, "client <") && strstr(text, ">: exited with error")))
        complaints->stop = line;
    else if (strstr(text, "fio: "))
        complaints_look(complaints, line, errors);
}

static bool starts_document(const struct stream *stream, size_t index)
{
    const struct log_line *line = &stream->lines.items[index];
    return *line->text == '{' && (strstr(line->text, VERSION_KEY) ||
                                  (index + 1 < stream->lines.count &&
                                   text_starts(line[1].text, VERSION_KEY)));
}

static bool has_any(const struct complaints *complaints)
{
    return complaints->wrong || complaints->error || complaints->stop;
}

/* fio's messages come before its report, and those after the last one are its too. */
static int read_documents(struct reading *reading, const struct stream *stream,
                          struct error *err)
{
    struct fio_report report = {0};
    struct complaints pending = {0};
    json_t *last = NULL;
    for (size_t next = 0; next < stream->lines.count;) {
        const struct log_line *line = &stream->lines.items[next];
        bool is_whole = starts_document(stream, next);
        if (!is_whole && !text_starts(line->text, VERSION_KEY)) {
            fio_take_message(&pending, line);
            next++;
            continue;
        }
        json_t *json = is_whole ? document_parse(stream, &next, 0) : NULL;
        next += !is_whole;
        bool gives_way = fio_json_replaces(json, last) &&
                         (fio_json_is_interim(last) || !has_any(&report.complaints)),
             is_interim = json && fio_json_is_interim(json);
        json_decref(last);
        if (report.line && !gives_way && fio_emit(reading, stream, &report, err) < 0) {
            json_decref(json);
            return -1;
        }
        report = (struct fio_report){&reading->scratch, .line = line->number,
                                     .complaints = pending};
        last = json;
        if (json)
            fio_json_take(&report, json, NULL);
        if (!json || is_interim)
            report.doubt = json ? "it ends while its jobs were still running"
                                : "its JSON is cut short or garbled";
        pending = is_interim ? pending : (struct complaints){0};
    }
    json_decref(last);
    struct complaints *own = &report.complaints;
    if (pending.wrong && !own->wrong)
        complaints_add_wrong(own, pending.wrong, pending.wrong_count);
    own->error = own->error ? own->error : pending.error;
    own->stop = own->stop ? own->stop : pending.stop;
    return report.line ? fio_emit(reading, stream, &report, err) : 0;
}

static int read_stream(struct reading *reading, const struct stream *stream,
                       struct error *err)
{
    return read_documents(reading, stream, err) < 0 ||
                   fio_terse_read(reading, stream, err) < 0
               ? -1
               : fio_text_read(reading, stream, err);
}

static const char *const yields[] = {
    "storage.write",      "storage.read",      "storage.iops",  "storage.latency",
    "storage.node_write", "storage.node_read", "storage.wrong", NULL};

const struct tool tool_fio = {
    .name = "fio",
    .summary = "fio",
    .input = TOOL_LOG,
    .yields = yields,
    .label = "fio",
    .explains_exit = true,
    .recognise = recognise,
    .opens = opens,
    .trims = true,
    .read = streams_read,
    .read_stream = read_stream,
};
