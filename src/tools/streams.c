/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/streams.h"

#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "tools/headings.h"
#include "tools/tool.h"

/* A short heading can name any number of hosts, so what is read again has a limit. */
enum { REPEAT_LIMIT_BYTES = 256 << 20, BYTES_A_HOST = 1024 };

struct part {
    struct stream stream;
    const char *hosts; /* a heading's list, where no prefix names the host */
    size_t bytes;
};

struct splitter {
    struct arena *arena;
    struct map hosts, by_origin;
    struct heading heading; /* the last one, while it holds */
    unsigned block;         /* counts the headings and their ends */
    VEC(struct part *) parts;
};

/* What a script, or syslog, puts before the output that it quotes. */
static bool is_remark(struct arena *arena, const char *text, size_t length)
{
    static const char *const words[] = {"error",  "warning", "info",
                                        "debug",  "stdout",  "stderr",
                                        "output", "kernel",  NULL};
    return text_index(text_lower(arena_strndup(arena, text, length)), words) >= 0;
}

/* Most lines of these tools look like "word: text", just as pdsh's prefix does. So a
 * word counts as a host only if it also stands before a line that opens the output. */
static void find_hosts(struct splitter *splitter, const struct reading *reading)
{
    VEC_EACH(line, &reading->log.lines) {
        size_t length = line->host ? 0 : log_host_length(line->text);
        if (!length || map_find(&splitter->hosts, line->text, length) ||
            !reading->tool->opens(text_skip_space(line->text + length + 1)) ||
            is_remark(splitter->arena, line->text, length))
            continue;
        struct map_entry *entry =
            map_entry(splitter->arena, &splitter->hosts, line->text, length);
        entry->value = (void *)entry->key;
    }
}

static void take_host(const struct splitter *splitter, struct log_line *line)
{
    size_t length =
        line->host || !splitter->hosts.count ? 0 : log_host_length(line->text);
    if (length && (line->host = map_find(&splitter->hosts, line->text, length)))
        line->text += length + 1 + (line->text[length + 1] == ' ');
}

/* A prefix says more than a heading does. */
static struct part *part_of(struct splitter *splitter, const struct log_line *line)
{
    uintptr_t key[] = {line->stream, (uintptr_t)line->host,
                       line->host ? 0 : splitter->block};
    struct map_entry *entry =
        map_entry(splitter->arena, &splitter->by_origin, key, sizeof key);
    if (!entry->value) {
        struct part *part = entry->value = ARENA_NEW(splitter->arena, struct part);
        part->stream.host = line->host;
        part->stream.is_file = !line->host && splitter->heading.is_file;
        part->hosts = line->host ? NULL : splitter->heading.hosts;
        VEC_PUSH(splitter->arena, &splitter->parts, part);
    }
    return entry->value;
}

/* The text itself stays as it is, for the next tool. */
static char *trimmed(struct arena *arena, char *text)
{
    text += text_skip_space(text) - text;
    return *text && char_is_space(text[strlen(text) - 1])
               ? text_trim(arena_strdup(arena, text))
               : text;
}

static void split(struct splitter *splitter, const struct reading *reading)
{
    const struct log *log = &reading->log;
    struct part *part = NULL;
    for (size_t i = 0; i < log->lines.count; i++) {
        struct log_line line = log->lines.items[i];
        size_t height = heading_read(splitter->arena, log, i, &splitter->heading);
        if (height) {
            splitter->block++;
            part = NULL;
            i += height - 1;
            continue;
        }
        take_host(splitter, &line);
        if (!line.host && heading_ends_at(&splitter->heading, line.text)) {
            splitter->heading = (struct heading){0};
            splitter->block++;
        }
        /* What follows a carriage return has no prefix of its own. */
        if (!part || line.number != log->lines.items[i - 1].number || line.host ||
            line.stream)
            part = part_of(splitter, &line);
        if (reading->tool->trims && !*(line.text = trimmed(splitter->arena, line.text)))
            continue;
        part->bytes += strlen(line.text) + sizeof line;
        VEC_PUSH(splitter->arena, &part->stream.lines, line);
    }
}

/* The line at which one of the tool's texts has stood more often than `runs`. */
static const struct log_line *find_surplus(const struct tool *tool,
                                           const struct stream *stream, size_t runs)
{
    for (const char *const *text = tool->once; text && *text; text++) {
        size_t count = 0;
        VEC_EACH(line, &stream->lines) /* our probes and notes quote such output */
            if (strstr(line->text, *text) && *line->text != '{' &&
                !strchr(line->text, '`') && ++count > runs)
                return line;
    }
    return NULL;
}

static int read_stream(struct reading *reading, const struct stream *stream,
                       struct error *err)
{
    size_t before = reading->run_count;
    if (reading->tool->read_stream(reading, stream, err) < 0)
        return -1;
    return stream_report_stray(
        reading, stream,
        find_surplus(reading->tool, stream, reading->run_count - before), err);
}

static int read_part(struct reading *reading, struct part *part, uint64_t *repeated,
                     struct error *err)
{
    string_list hosts = {0};
    struct error garbled;
    if (part->hosts &&
        hostlist_expand(&reading->scratch, part->hosts, &hosts, &garbled) < 0)
        return error_set(err, "%s:%u: the hosts above this line: %s",
                         reading->source->file, part->stream.lines.items->number,
                         garbled.text);
    if (hosts.count == 0)
        return read_stream(reading, &part->stream, err);
    *repeated += (hosts.count - 1) * (uint64_t)BYTES_A_HOST;
    VEC_EACH(host, &hosts) {
        size_t runs = reading->run_count;
        if (*repeated > REPEAT_LIMIT_BYTES)
            return error_set(err,
                             "%s:%u: this output stands for too many hosts at once; "
                             "gather it in several files",
                             reading->source->file, part->stream.lines.items->number);
        part->stream.host = *host;
        if (read_stream(reading, &part->stream, err) < 0)
            return -1;
        if (reading->run_count == runs) /* it is another tool's */
            break;
        *repeated += host == hosts.items ? 0 : part->bytes;
    }
    return 0;
}

int streams_read(struct reading *reading, struct error *err)
{
    struct splitter splitter = {&reading->scratch};
    uint64_t repeated = 0;
    find_hosts(&splitter, reading);
    split(&splitter, reading);
    VEC_EACH(part, &splitter.parts)
        if ((*part)->stream.lines.count &&
            read_part(reading, *part, &repeated, err) < 0)
            return -1;
    return 0;
}

int stream_report_stray(struct reading *reading, const struct stream *stream,
                        const struct log_line *line, struct error *err)
{
    if (!line)
        return 0;
    struct run *run = stream_new_run(reading, stream, line->number);
    reading_mark(reading, run, RUN_INCOMPLETE, line->number,
                 "some of its output has lost its start, or has other text before its "
                 "lines");
    if (reading_open(reading, run, err) < 0)
        return -1;
    reading_close(reading, run);
    return 0;
}

struct run *stream_new_run(struct reading *reading, const struct stream *stream,
                           unsigned line)
{
    struct run *run = reading_new_run(reading, line);
    reading_fact(reading, run, "tool", reading->tool->label);
    reading_fact(reading, run, "node", stream->host);
    return run;
}
