/* SPDX-License-Identifier: Apache-2.0 */
/* nvidia-smi -q -x. It is read as a log, since pdsh gathers one document a host. */

#include <string.h>

#include "base/text.h"
#include "tools/nvidia/report.h"
#include "tools/tool.h"

#define START "<nvidia_smi_log>"
#define END "</nvidia_smi_log>"

struct document {
    struct buffer text;
    VEC(unsigned) lines; /* the file's number for each of its own */
};

static bool recognise(const char *text)
{
    return strstr(text, START);
}

static bool opens(const char *text)
{
    return text_starts(text, START) ||
           ((text_starts(text, "<?xml") || text_starts(text, "<!DOCTYPE")) &&
            recognise(text));
}

static unsigned file_line(const struct document *document, unsigned line)
{
    return line >= 1 && line <= document->lines.count ? document->lines.items[line - 1]
                                                      : *VEC_LAST(&document->lines);
}

static void renumber(const struct document *document, struct xml_element *element)
{
    element->line = file_line(document, element->line);
    VEC_EACH(child, &element->children)
        renumber(document, *child);
}

static int finish(struct reading *reading, const struct stream *stream,
                  struct document *document, size_t lost, struct error *err)
{
    if (document->lines.count == 0)
        return 0;
    struct arena tree = {0};
    struct error why;
    unsigned line = 0;
    struct run *run = stream_new_run(reading, stream, document->lines.items[0]);
    struct xml_element *root =
        xml_parse(&tree, buffer_text(&document->text), &line, &why);
    if (root) {
        renumber(document, root);
    } else {
        reading_mark(reading, run, RUN_INCOMPLETE, file_line(document, line),
                     "the XML is cut short or garbled: %s", why.text);
        root = ARENA_NEW(&tree, struct xml_element);
    }
    int result = report_emit(
        reading, run,
        &(struct report){REPORT_XML, root, *VEC_LAST(&document->lines), lost}, err);
    arena_release(&tree);
    buffer_release(&document->text);
    document->lines.count = 0;
    return result;
}

static int read_stream(struct reading *reading, const struct stream *stream,
                       struct error *err)
{
    struct document document = {0};
    size_t lost = report_count_lost(stream);
    VEC_EACH(line, &stream->lines) {
        const char *text = text_skip_space(line->text);
        if (opens(text)) {
            if (finish(reading, stream, &document, lost, err) < 0)
                return -1;
        } else if (document.lines.count == 0) {
            continue;
        }
        buffer_puts(&document.text, text);
        buffer_putc(&document.text, '\n');
        VEC_PUSH(&reading->scratch, &document.lines, line->number);
        if (strstr(text, END) && finish(reading, stream, &document, lost, err) < 0)
            return -1;
    }
    return finish(reading, stream, &document, lost, err);
}

const struct tool tool_nvidia_smi_xml = {
    .name = "nvidia-smi-xml",
    .summary = "nvidia-smi -q -x",
    .input = TOOL_LOG,
    .yields = report_yields,
    .command = "nvidia-smi -q -x",
    .recognise = recognise,
    .opens = opens,
    .once = (const char *const[]){END, NULL},
    .read = streams_read,
    .read_stream = read_stream,
};
