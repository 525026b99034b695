/* SPDX-License-Identifier: Apache-2.0 */
/* Captures what a node that has come back still knows of how it went. */

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "probes/inventory/host.h"
#include "probes/inventory/privileged.h"
#include "tools/host/kernel_line.h"
#include "tools/telemetry/aftermath.h"

enum { CAPTURE_VERSION = 1, BOOT_ID_DIGITS = 32, ALL_MS = 60000 };
enum { MOST_LINES = 300, LONGEST_KEPT = 300, TAIL_BYTES = 8 << 20, MOST_DUMPS = 64 };

struct look {
    struct capture capture;
    const char *old_id; /* without its dashes, as journalctl takes it */
    bool has_rebooted;
    double since; /* 1970; what is older says nothing of this loss */
    int64_t end_us;
};

/* NULL if it is no boot id. */
static const char *bare_id(struct arena *arena, const char *id)
{
    char *bare = text_lower(text_replace(arena, id ? id : "", "-", ""));
    return strlen(bare) == BOOT_ID_DIGITS && !bare[strspn(bare, "0123456789abcdef")]
               ? bare
               : NULL;
}

static int check(const struct probe_request *request, struct error *err)
{
    struct arena arena = {0};
    bool is_id = bare_id(&arena, pairs_get(&request->options, "boot-id"));
    arena_release(&arena);
    return is_id ? 0
                 : error_set(
                       err,
                       "aftermath needs --boot-id: the 32 hexadecimal digits that "
                       "/proc/sys/kernel/random/boot_id held before the node was lost");
}

static void print_lines(struct look *look, json_t *json, const string_list *lines)
{
    json_t *kept = json_array();
    for (size_t i = lines->count > MOST_LINES ? lines->count - MOST_LINES : 0;
         i < lines->count; i++)
        if (*lines->items[i])
            json_array_append_new(
                kept, json_text(arena_printf(&look->capture.arena, "%.*s", LONGEST_KEPT,
                                             lines->items[i])));
    json_object_set_new(json, "lines", kept);
    probe_print(look->capture.out, json);
}

static json_t *source(const char *name)
{
    return json_pack("{ss}", "source", name);
}

static void print_lack(struct look *look, const char *name, const char *problem,
                       const char *ask)
{
    json_t *json = source(name);
    json_put_text(json, "error", problem);
    json_put_text(json, "ask", ask);
    probe_print(look->capture.out, json);
}

static char *run(struct look *look, enum privileged_command command,
                 const char **problem)
{
    return privileged_run(&look->capture, command, look->old_id, look->end_us, problem);
}

static const char *spelled(struct look *look, enum privileged_command command)
{
    return text_replace(&look->capture.arena, privileged_commands[command], "BOOT",
                        look->old_id);
}

/* A user who may not read the journal gets no line, and no error. */
static bool capture_journal(struct look *look)
{
    struct arena *arena = &look->capture.arena;
    const char *problem, *text = run(look, PRIVILEGED_OLD_JOURNAL, &problem);
    if (!text || !char_is_digit(*text)) {
        print_lack(look, "journal", text ? "it shows nothing of that boot" : problem,
                   spelled(look, PRIVILEGED_OLD_JOURNAL));
        return false;
    }
    string_list lines = text_split(arena, text, '\n'), recent = {0};
    VEC_EACH(line, &lines)
        if (char_is_digit(**line) && strtod(*line, NULL) >= look->since)
            VEC_PUSH(arena, &recent, *line);
    print_lines(look, source("journal"), &recent);
    return true;
}

static bool add_tail(struct look *look, const char *path, struct buffer *text,
                     time_t *written)
{
    struct stat info;
    struct buffer part = {0};
    struct error ignored;
    path = host_path(&look->capture, path);
    if (stat(path, &info) < 0)
        return false;
    size_t length = info.st_size < TAIL_BYTES ? (size_t)info.st_size : TAIL_BYTES;
    bool is_read = file_read_part(path, (uint64_t)info.st_size - length, length, &part,
                                  &ignored) == 0;
    for (size_t i = 0; is_read && i < part.length; i++)
        if (part.data[i]) /* a crash leaves a run of zeros */
            buffer_putc(text, part.data[i]);
    buffer_release(&part);
    *written = info.st_mtime;
    return is_read;
}

/* The kernel's lines before the latest boot began, by syslog's own times. Returns false
 * if no boot begins in the text. */
static bool find_last_words(struct arena *arena, const char *text, string_list *words)
{
    string_list lines = text_split(arena, text, '\n');
    size_t boot = lines.count;
    double began = 0, seconds;
    while (boot > 0 && !(strstr(lines.items[boot - 1], " kernel: ") &&
                         text_starts(kernel_line_parse(lines.items[boot - 1]).message,
                                     "Linux version ")))
        boot--;
    if (boot == 0 || !kernel_stamp_parse(lines.items[boot - 1], &began))
        return false;
    for (size_t i = 0; i + 1 < boot; i++)
        if (strstr(lines.items[i], " kernel: ") &&
            kernel_stamp_parse(lines.items[i], &seconds) &&
            seconds >= began - AFTERMATH_SECONDS &&
            seconds <= began + AFTERMATH_SECONDS)
            VEC_PUSH(arena, words, lines.items[i]);
    return true;
}

static void capture_syslog(struct look *look)
{
    struct arena *arena = &look->capture.arena;
    const char *path = capture_has(&look->capture, "/var/log", "kern.log")
                           ? "/var/log/kern.log"
                           : "/var/log/messages";
    struct buffer text = {0};
    string_list words = {0};
    time_t written;
    add_tail(look, arena_printf(arena, "%s.1", path), &text, &written);
    bool is_read = add_tail(look, path, &text, &written);
    if (is_read && (double)written >= look->since &&
        find_last_words(arena, buffer_text(&text), &words))
        print_lines(look, source("syslog"), &words);
    else
        print_lack(
            look, "syslog",
            is_read ? "its end does not reach from the last boot to this one"
                    : "there is no kern.log or messages that may be read",
            arena_printf(arena, "grep -B %d 'Linux version' %s", MOST_LINES, path));
    buffer_release(&text);
}

/* A dump has the time of its crash. systemd moves it from the one folder to the other.
 */
static bool read_dumps(struct look *look)
{
    static const char *const patterns[] = {PSTORE "/dmesg*", PSTORE_ARCHIVE "/dmesg*",
                                           PSTORE_ARCHIVE "/*/dmesg*",
                                           PSTORE_ARCHIVE "/*/*/dmesg*"};
    struct arena *arena = &look->capture.arena;
    string_list names = {0};
    struct error ignored;
    size_t count = 0;
    bool is_whole =
        folder_list(arena, host_path(&look->capture, PSTORE), &names, &ignored) == 0;
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        string_list paths = capture_find(&look->capture, patterns[i]);
        VEC_EACH(path, &paths) {
            struct buffer text = {0};
            time_t written = 0;
            bool is_read = add_tail(look, *path, &text, &written);
            string_list lines = text_split(arena, buffer_text(&text), '\n');
            buffer_release(&text);
            if ((double)written < look->since)
                continue;
            is_whole &= is_read;
            if (is_read && count++ < MOST_DUMPS)
                print_lines(
                    look,
                    json_pack("{ss so}", "source", "pstore", "file", json_text(*path)),
                    &lines);
        }
    }
    if (is_whole && !count)
        print_lines(look, source("pstore"), &(string_list){0});
    return is_whole;
}

static void capture_pstore(struct look *look)
{
    const char *problem = "it is not there, or only root may read it", *text = NULL;
    if (read_dumps(look))
        return;
    if (look->capture.sudo)
        text = run(look, PRIVILEGED_PSTORE, &problem);
    if (!text) {
        print_lack(look, "pstore", problem, spelled(look, PRIVILEGED_PSTORE));
        return;
    }
    string_list lines = text_split(&look->capture.arena, text, '\n');
    print_lines(look, json_pack("{ss sb}", "source", "pstore", "undated", true),
                &lines);
}

static void capture_bmc(struct look *look)
{
    const char *problem = "it needs --sudo",
               *text = look->capture.sudo ? run(look, PRIVILEGED_BMC_EVENTS, &problem)
                                          : NULL;
    if (!text) {
        print_lack(look, "bmc", problem, spelled(look, PRIVILEGED_BMC_EVENTS));
        return;
    }
    string_list lines = text_split(&look->capture.arena, text, '\n');
    char *now = run(look, PRIVILEGED_BMC_TIME, &problem);
    json_t *json = source("bmc");
    json_put_text(json, "now", now ? text_trim(now) : NULL);
    print_lines(look, json, &lines);
}

static bool capture(FILE *out, const struct probe_request *request)
{
    struct look look = {{out, request->root ? request->root : "", request->sudo},
                        .end_us = clock_steady_us() + ALL_MS * 1000LL};
    struct arena *arena = &look.capture.arena;
    const char *old_id = pairs_get(&request->options, "boot-id");
    json_t *first = probe_first_line("aftermath", CAPTURE_VERSION);
    host_put_boot(&look.capture, first);
    look.old_id = bare_id(arena, old_id);
    look.has_rebooted =
        !text_equal(look.old_id, bare_id(arena, json_get_text(first, "boot_id")));
    look.since = (double)clock_now_us() / 1e6 - AFTERMATH_SECONDS -
                 (look.has_rebooted ? json_get_number(first, "uptime", 0) : 0);
    json_put_text(first, "old_boot_id", old_id);
    if (json_get_text(first, "boot_id"))
        json_put_bool(first, "rebooted", look.has_rebooted);
    probe_print(out, first);
    if (!capture_journal(&look) && look.has_rebooted)
        capture_syslog(&look);
    if (look.has_rebooted)
        capture_pstore(&look);
    capture_bmc(&look);
    probe_print(out, json_pack("{ss}", "end", "aftermath"));
    arena_release(arena);
    return true;
}

const struct probe probe_aftermath = {
    .name = "aftermath",
    .summary = "After a reboot: the last boot's kernel log, and the BMC's events",
    .tool = "aftermath",
    .options = (const char *const[]){"boot-id", "root", "sudo", NULL},
    .check = check,
    .capture = capture,
};
