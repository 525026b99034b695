/* SPDX-License-Identifier: Apache-2.0 */
/* nvidia-smi -q: an outline, in which only the indentation tells like keys apart. */

#include <string.h>

#include "base/text.h"
#include "tools/fields.h"
#include "tools/nvidia/report.h"
#include "tools/tool.h"

#define BANNER "==============NVSMI LOG"
#define ATTACHED "Attached GPUs"

enum { DEEPEST = 12, TAB = 8 };

struct outline {
    struct xml_element *root; /* NULL between two reports */
    unsigned last_line;
    bool has_banner, has_count, is_of_units;
    /* The GPU that is being read, and the sections open in it. */
    struct level {
        struct xml_element *element;
        size_t indent;
    } open[DEEPEST];
    size_t depth;
};

static bool recognise(const char *text)
{
    return strstr(text, BANNER) || strstr(text, ATTACHED);
}

static bool opens(const char *text)
{
    return text_starts(text, BANNER) || text_starts(text, ATTACHED);
}

static size_t indent_of(const char *text)
{
    size_t column = 0;
    for (; *text == ' ' || *text == '\t'; text++)
        column += *text == ' ' ? 1 : TAB - column % TAB;
    return column;
}

/* "GPU 00000000:19:00.0" */
static bool is_heading(const char *text)
{
    if (!text_starts(text, "GPU "))
        return false;
    const char *address = text_skip_space(text + strlen("GPU "));
    size_t length = strspn(address, "0123456789abcdefABCDEF:.");
    return length >= strlen("0000:00:00.0") && address[length - 2] == '.' &&
           !*text_skip_space(address + length);
}

static struct xml_element *add_entry(struct arena *arena, struct xml_element *parent,
                                     const char *text, unsigned line)
{
    struct xml_element *entry = ARENA_NEW(arena, struct xml_element);
    char *name = arena_strdup(arena, text), *colon = strchr(name, ':');
    if (colon)
        *colon = '\0';
    *entry =
        (struct xml_element){text_trim(name), colon ? text_trim(colon + 1) : "", line};
    VEC_PUSH(arena, &parent->children, entry);
    return entry;
}

/* Only a line without a value opens a section, so the reasons that are indented below
 * HW Slowdown stand beside it, as they do in XML. */
static void add_to_gpu(struct arena *arena, struct outline *outline,
                       const struct log_line *line, size_t indent)
{
    while (indent <= outline->open[outline->depth - 1].indent)
        outline->depth--;
    struct xml_element *entry = add_entry(
        arena, outline->open[outline->depth - 1].element, line->text, line->number);
    if (!strchr(line->text, ':') && outline->depth < DEEPEST)
        outline->open[outline->depth++] = (struct level){entry, indent};
    outline->last_line = line->number;
}

static void add_gpu(struct arena *arena, struct outline *outline,
                    const struct log_line *line)
{
    struct xml_element *gpu = add_entry(arena, outline->root, "gpu", line->number);
    VEC_PUSH(arena, &gpu->attributes, "id");
    VEC_PUSH(arena, &gpu->attributes, text_word(arena, text_after(line->text, "GPU ")));
    outline->open[0] = (struct level){gpu, indent_of(line->text)};
    outline->depth = 1;
    outline->last_line = line->number;
}

/* Other programs print a "Driver Version" too, and -q -u tells of S-class units. */
static int finish(struct reading *reading, const struct stream *stream,
                  const struct outline *outline, size_t lost, struct error *err)
{
    if (!outline->has_count && (!outline->has_banner || outline->is_of_units))
        return 0;
    struct report report = {REPORT_OUTLINE, outline->root, outline->last_line, lost};
    return report_emit(reading, stream_new_run(reading, stream, outline->root->line),
                       &report, err);
}

/* The last section of a GPU's part. */
static bool lists_processes(const char *text)
{
    const char *value = field_value(text, "Processes");
    return text_equal(value, "None") || text_equal(text, "Processes");
}

/* Whether the last GPU's part broke off, which its own run then says. */
static bool is_cut(const struct outline *outline)
{
    const struct xml_element *gpu = outline->open[0].element;
    return gpu && report_text(gpu, "Product Name").kind != ANSWER_NONE &&
           report_text(gpu, "Processes").kind == ANSWER_NONE;
}

static int read_stream(struct reading *reading, const struct stream *stream,
                       struct error *err)
{
    struct arena *arena = &reading->scratch;
    struct outline outline = {0};
    const struct log_line *stray = NULL;
    size_t lost = report_count_lost(stream);
    VEC_EACH(line, &stream->lines) {
        const char *text = text_skip_space(line->text);
        bool is_banner = text_starts(text, BANNER),
             is_count = field_value(text, ATTACHED);
        bool is_gpu = outline.has_count && is_heading(text);
        size_t indent = indent_of(line->text);
        if (!*text || text_starts(text, SMI_NO_HANDLE))
            continue;
        if (outline.depth && indent > outline.open[0].indent && !is_banner &&
            !is_count && !is_gpu) {
            add_to_gpu(arena, &outline, line, indent);
            continue;
        }
        outline.depth = 0;
        if (!stray && indent && lists_processes(text) && !is_cut(&outline))
            stray = line;
        bool is_head = is_count || field_value(text, "Driver Version") ||
                       field_value(text, "CUDA Version");
        if (is_banner || (is_head && (!outline.root || outline.has_count))) {
            if (finish(reading, stream, &outline, lost, err) < 0)
                return -1;
            outline = (struct outline){ARENA_NEW(arena, struct xml_element),
                                       line->number, is_banner};
            outline.root->line = line->number;
        }
        if (is_head)
            add_entry(arena, outline.root, text, outline.last_line = line->number);
        else if (is_gpu)
            add_gpu(arena, &outline, line);
        outline.has_count |= is_count;
        outline.is_of_units |= field_value(text, "Attached Units") != NULL;
    }
    if (finish(reading, stream, &outline, lost, err) < 0)
        return -1;
    return stream_report_stray(reading, stream, stray, err);
}

const struct tool tool_nvidia_smi_q = {
    .name = "nvidia-smi-q",
    .summary = "nvidia-smi -q",
    .input = TOOL_LOG,
    .yields = report_yields,
    .recognise = recognise,
    .opens = opens,
    .once = (const char *const[]){ATTACHED "  ", NULL},
    .read = streams_read,
    .read_stream = read_stream,
};
