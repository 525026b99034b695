/* SPDX-License-Identifier: Apache-2.0 */
/* mlxlink (mstlink in mstflint), as text or JSON. Both are read as logs, because only
 * the command line before the output says which device it is about. */

#include <string.h>

#include "base/text.h"
#include "tools/documents.h"
#include "tools/fields.h"
#include "tools/rdma/link.h"
#include "tools/tool.h"

enum { WORD_LIMIT = 32 };

struct parser {
    struct reading *reading;
    const struct stream *stream;
    size_t next;               /* line */
    const char *device, *port; /* from the last command line */
};

/* Its title, or the same as a key of JSON. */
static bool opens(const char *text)
{
    text += *text == '"';
    return text_starts(text, LINK_OPERATION) || text_starts(text, LINK_PCIE) ||
           text_starts(text, "{\"result\"");
}

static bool is_first_title(const char *text)
{
    return !strcmp(text, LINK_OPERATION) || !strcmp(text, LINK_PCIE);
}

static const char *command_in(const char *text)
{
    const char *arguments = field_arguments(text, "mlxlink");
    arguments = arguments ? arguments : field_arguments(text, "mstlink");
    return arguments && strstr(arguments, "-d") ? arguments : NULL;
}

static void take_command(struct parser *parser, const char *arguments)
{
    char *words[WORD_LIMIT];
    size_t count = text_words(arena_strdup(&parser->reading->scratch, arguments), words,
                              WORD_LIMIT);
    parser->device = parser->port = NULL;
    for (size_t i = 0; i + 1 < count && i + 1 < WORD_LIMIT; i++) {
        if (strchr(words[i + 1], '$')) /* a loop's variable names nothing */
            continue;
        if (!strcmp(words[i], "-d") || !strcmp(words[i], "--device"))
            parser->device = words[i + 1];
        if (!strcmp(words[i], "-p") || !strcmp(words[i], "--port"))
            parser->port = words[i + 1];
    }
}

static int finish(struct parser *parser, const json_t *sections, const char *problem,
                  unsigned line, struct error *err)
{
    struct reading *reading = parser->reading;
    struct run *run = stream_new_run(reading, parser->stream, line);
    if (!problem && !rdma_link_is_whole(sections))
        problem = "it is cut short or garbled";
    if (problem)
        reading_mark(reading, run, RUN_INCOMPLETE, line, "%s", problem);
    reading_fact(reading, run, "device", parser->device);
    reading_fact(reading, run, "port", parser->port);
    parser->device = parser->port = NULL;
    if (reading_open(reading, run, err) < 0)
        return -1;
    /* Links in good health have the same figures, but for this one. */
    run->content =
        hash_text(run->content, json_get_text(json_object_get(sections, LINK_ERRORS),
                                              "Time Since Last Clear [Min]"));
    const char *port = labels_get(run->facts, "port");
    struct rdma_link link = {sections, labels_get(run->facts, "device"), .line = line};
    link.labels =
        reading_label(reading, reading_label(reading, NULL, "device", link.device),
                      "port", port ? port : "1");
    rdma_report_link(&(struct rdma_report){reading, run}, &link);
    reading_close(reading, run);
    return 0;
}

static bool is_rule(const struct parser *parser, size_t index)
{
    return index < parser->stream->lines.count &&
           text_starts(parser->stream->lines.items[index].text, "---");
}

/* A title is a line with a rule under it. The output ends at a title that it has had,
 * or at a command line; a key that comes again is another tool's. */
static int read_text(struct parser *parser, struct error *err)
{
    const struct log_line *lines = parser->stream->lines.items;
    unsigned first_line = lines[parser->next].number;
    json_t *sections = json_object(), *section = NULL;
    for (; parser->next < parser->stream->lines.count; parser->next++) {
        const char *text = lines[parser->next].text, *key, *value;
        if (command_in(text) || *text == '{' || (section && is_first_title(text)) ||
            json_object_get(sections, text))
            break;
        if (!section || is_rule(parser, parser->next + 1)) {
            section = json_object();
            if (json_object_set_new_nocheck(sections, text, section) < 0)
                break;
        } else if (field_split(&parser->reading->scratch, text, &key, &value) &&
                   !json_object_get(section, key)) {
            json_object_set_new_nocheck(section, key, json_text(value));
        }
    }
    int result = finish(parser, sections, NULL, first_line, err);
    json_decref(sections);
    return result;
}

static int read_json(struct parser *parser, struct error *err)
{
    const struct log_line *lines = parser->stream->lines.items;
    size_t first = parser->next;
    json_t *document = document_parse(parser->stream, &parser->next, 0);
    /* A failure has no section to know it by, only the command before it. */
    bool is_ours = parser->device;
    for (size_t i = first; i < parser->next && !is_ours; i++)
        is_ours = strstr(lines[i].text, "\"" LINK_OPERATION "\"") ||
                  strstr(lines[i].text, "\"" LINK_PCIE "\"") ||
                  strstr(lines[i].text, "\"" LINK_MODULE "\"");
    int result = 0;
    if (is_ours)
        result = finish(parser, rdma_link_sections(document),
                        document ? rdma_link_failure(document) : NULL,
                        lines[first].number, err);
    json_decref(document);
    return result;
}

static int read_stream(struct reading *reading, const struct stream *stream,
                       struct error *err)
{
    struct parser *parser = &(struct parser){reading, stream};
    int result = 0;
    while (parser->next < parser->stream->lines.count && result == 0) {
        const struct log_line *line = &parser->stream->lines.items[parser->next];
        const char *arguments = command_in(line->text);
        if (is_first_title(line->text)) {
            result = read_text(parser, err);
        } else if (!strcmp(line->text, "{") ||
                   (*line->text == '{' && strstr(line->text, "\"result\""))) {
            result = read_json(parser, err);
        } else {
            if (arguments)
                take_command(parser, arguments);
            else if (parser->device && text_starts(line->text, "-E-"))
                result = finish(parser, NULL, line->text, line->number, err);
            parser->next++;
        }
    }
    return result;
}

static bool recognise(const char *text)
{
    return strstr(text, LINK_OPERATION) || strstr(text, LINK_PCIE);
}

static const char *ask(struct arena *arena, const char *metric,
                       const struct labels *wanted)
{
    const char *device = wanted ? labels_get(wanted, "device") : NULL;
    return arena_printf(arena, "sudo mlxlink -d %s %s",
                        device ? text_shell_quote(arena, device) : "DEVICE",
                        text_starts(metric, "port.pcie_") ? "--port_type PCIE"
                                                          : "-m -c");
}

const struct tool tool_mlxlink = {
    .name = "mlxlink",
    .summary = "mlxlink, as text or JSON",
    .input = TOOL_LOG,
    .yields = (const char *const[]){"port.link_rate", "port.ber_*", "port.cable*",
                                    "port.recommendation", "port.pcie_*", NULL},
    .ask = ask,
    .recognise = recognise,
    .opens = opens,
    .once = (const char *const[]){LINK_TROUBLE, "Time Since Last Clear", NULL},
    .trims = true,
    .read = streams_read,
    .read_stream = read_stream,
};
