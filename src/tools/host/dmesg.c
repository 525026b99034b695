/* SPDX-License-Identifier: Apache-2.0 */
/* A kernel log: dmesg in any of its forms, /dev/kmsg, journalctl or syslog. */

#include <string.h>

#include "base/text.h"
#include "tools/host/kernel_line.h"
#include "tools/host/xid_log.h"
#include "tools/tool.h"

static const char *const yields[] = {"xid.*", NULL};

struct kernel_log {
    const char *host;
    unsigned line;
    bool is_real;              /* some line can only be the kernel's */
    bool has_boot, has_driver; /* the second since the last boot */
    double first_seconds, last_seconds;
    struct xid_log xids;
};

struct node_logs {
    VEC(struct kernel_log *) all;
    struct map by_host;
    struct kernel_log *current;
};

/* How the messages that are common on a GPU node start. */
static const char *const openings[] = {"Linux version ",
                                       "NVRM: ",
                                       "nvidia-nvswitch",
                                       "nvidia-peermem ",
                                       "nvidia-uvm: ",
                                       "amdgpu ",
                                       "mlx5_core ",
                                       "pcieport ",
                                       "IPv6: ADDRCONF",
                                       "audit: type=",
                                       NULL};

static bool recognise(const char *text)
{
    static const char *const prefixes[] = {"kernel: ", ",-;", "kern  :", NULL};
    return text_has_any(text, openings) || text_has_any(text, prefixes);
}

static bool is_kernel_message(const struct kernel_line *line)
{
    struct xid_message unused;
    for (const char *const *opening = openings; *opening; opening++)
        if (text_starts(line->message, *opening))
            return line->prefix != PREFIX_NONE || xid_parse(line->message, &unused);
    /* "kernel: 6.8.0" is a line of many a report. */
    return line->prefix == PREFIX_KERNEL && line->seconds >= 0;
}

static bool opens(const char *text)
{
    struct kernel_line line = kernel_line_parse(text);
    return is_kernel_message(&line);
}

/* The whole line of which `text` is the end, with the prefixes that the log removed. */
static const char *with_prefixes(const struct reading *reading, const char *text)
{
    /* Lines lie in the text that was split, but for copied pieces of a line, which the
     * last one never is. */
    if ((uintptr_t)text < (uintptr_t)reading->text ||
        (uintptr_t)text > (uintptr_t)VEC_LAST(&reading->log.lines)->text)
        return text;
    while (text > reading->text && text[-1])
        text--;
    return text;
}

/* A stamped Xid message behind a prefix that we do not know, such as grep's. */
static const char *find_stamped_xid(const char *text)
{
    struct xid_message unused;
    if (strchr(text, '`') || xid_parse(text, &unused) == XID_NONE)
        return NULL;
    for (const char *at = text; (at = strchr(at, '[')); at++) {
        struct kernel_line line = kernel_line_parse(at);
        if (line.prefix != PREFIX_NONE && is_kernel_message(&line))
            return line.message;
    }
    return NULL;
}

/* The log takes an ISO stamp for a launcher's prefix. */
static struct kernel_line parse_line(const struct reading *reading, const char *text)
{
    struct kernel_line line = kernel_line_parse(text);
    const char *xid = is_kernel_message(&line) ? NULL : find_stamped_xid(text);
    if (xid && !line.host)
        return (struct kernel_line){
            .message = xid, .prefix = PREFIX_TIME, .seconds = -1};
    for (const char *at = with_prefixes(reading, text); at < text && line.seconds < 0;
         at += strcspn(at, " ") + 1)
        if (char_is_digit(at[*at == '[']) &&
            kernel_stamp_parse(at + (*at == '['), &line.seconds) && !line.prefix)
            line.prefix = PREFIX_TIME;
    return line;
}

/* syslog may gather several hosts. One that is still booting has no name yet. */
static struct kernel_log *log_of(struct arena *arena, struct node_logs *logs,
                                 const char *host, unsigned line)
{
    host = host && !text_starts(host, "localhost") ? text_word(arena, host) : NULL;
    struct kernel_log *log = host ? map_get(&logs->by_host, host) : logs->current;
    if (!log && logs->current && !logs->current->host)
        log = logs->current;
    if (!log) {
        log = ARENA_NEW(arena, struct kernel_log);
        *log = (struct kernel_log){.line = line, .first_seconds = -1, .xids = {arena}};
        VEC_PUSH(arena, &logs->all, log);
    }
    if (host && !log->host) {
        log->host = host;
        map_put(arena, &logs->by_host, host, log);
    }
    return logs->current = log;
}

static void add_line(struct kernel_log *log, const struct kernel_line *line,
                     unsigned number)
{
    bool is_kernel = is_kernel_message(line);
    xid_log_add_line(&log->xids, line->message, line->seconds, number);
    log->is_real |= is_kernel;
    if (line->starts_boot && line->prefix != PREFIX_NONE) { /* not /proc/version */
        log->has_boot = true;
        log->has_driver = false;
    }
    log->has_driver |= text_starts(line->message, "NVRM: loading NVIDIA") ||
                       text_starts(line->message, "amdgpu ");
    /* Another program's stamps may stand in the same file. */
    bool is_near =
        line->seconds >= log->last_seconds && line->seconds < log->last_seconds + 1e8;
    if (line->seconds >= 0 && (log->first_seconds < 0 ? is_kernel : is_near)) {
        log->first_seconds =
            log->first_seconds < 0 ? line->seconds : log->first_seconds;
        log->last_seconds = line->seconds;
    }
}

static int report_log(struct reading *reading, const struct stream *stream,
                      const struct kernel_log *log, struct error *err)
{
    struct run *run = stream_new_run(reading, stream, log->line);
    reading_fact(reading, run, "node", log->host);
    struct xid_reach reach = {
        log->first_seconds < 0 ? -1 : log->last_seconds - log->first_seconds};
    if (!log->has_boot)
        reach.doubt = "the log does not start at the boot; ask for `journalctl -k -b`";
    else if (!log->has_driver)
        reach.doubt = "the log ends before a GPU driver loads";
    if (log->xids.garbled_line)
        reading_mark(reading, run, RUN_INCOMPLETE, log->xids.garbled_line,
                     "this message is cut short or garbled");
    if (reading_open(reading, run, err) < 0)
        return -1;
    xid_log_report(reading, run, &log->xids, &reach, log->line);
    reading_close(reading, run);
    return 0;
}

static int read_stream(struct reading *reading, const struct stream *stream,
                       struct error *err)
{
    struct node_logs logs = {0};
    bool is_one_host = stream->host && !stream->is_file;
    VEC_EACH(each, &stream->lines) {
        struct kernel_line line = parse_line(reading, each->text);
        /* An inventory holds kernel messages, and notes quote them. */
        if (*text_skip_space(each->text) == '{' ||
            (line.prefix == PREFIX_NONE && strchr(each->text, '`')))
            continue;
        if (logs.current || line.prefix != PREFIX_NONE || is_kernel_message(&line))
            add_line(log_of(&reading->scratch, &logs, is_one_host ? NULL : line.host,
                            each->number),
                     &line, each->number);
    }
    VEC_EACH(log, &logs.all)
        if ((*log)->is_real && report_log(reading, stream, *log, err) < 0)
            return -1;
    return 0;
}

const struct tool tool_dmesg = {
    .name = "dmesg",
    .summary = "A kernel log: dmesg, /dev/kmsg, journalctl -k or syslog",
    .input = TOOL_LOG,
    .yields = yields,
    .command = "sudo journalctl -k -b",
    .recognise = recognise,
    .opens = opens,
    .read = streams_read,
    .read_stream = read_stream,
};
