/* SPDX-License-Identifier: Apache-2.0 */
/* Reads a returned node's last words into findings. They explain, and decide nothing.
 */

#include "tools/telemetry/aftermath.h"

#include <string.h>
#include <time.h>

#include "base/json.h"
#include "base/secrets.h"
#include "base/text.h"
#include "tools/host/kernel_line.h"
#include "tools/host/xid.h"
#include "tools/observed.h"
#include "tools/tool.h"

enum { CAPTURE_VERSION = 1, MOST_FINDINGS = 30 };
enum { SEL_DATE = 1, SEL_TIME, SEL_SENSOR, SEL_EVENT, SEL_DIRECTION };

/* The first that fits is taken. The markers are in lower case. */
struct sign {
    const char *what;
    enum severity severity;
    const char *markers[8];
};

static const struct sign kernel_signs[] = {
    {"a kernel panic", SEVERITY_P2, {"kernel panic - "}},
    {"a kernel bug",
     SEVERITY_P2,
     {"kernel bug at", "bug: unable to handle", "bug: kernel null pointer",
      "oops: ", "general protection fault"}},
    {"a locked CPU", SEVERITY_P2, {"soft lockup", "hard lockup"}},
    {"a machine check",
     SEVERITY_P2,
     {"machine check exception", "machine check: ", "event severity: fatal",
      "memory failure: "}},
    {"a hardware error", SEVERITY_P3, {"[hardware error]", "pcie bus error"}},
    {"a thermal event",
     SEVERITY_P2,
     {"critical temperature reached", "temperature too high"}},
    {"thermal throttling",
     SEVERITY_P3,
     {"temperature above threshold", "temperature is above threshold"}},
    {"a lack of memory", SEVERITY_P3, {"out of memory: "}},
    {NULL},
};

/* By the sensor's type, with which ipmitool begins its name, and the event. */
static const struct sign bmc_signs[] = {
    {"a kernel panic", SEVERITY_P2, {"kernel panic", "run-time critical stop"}},
    {"a thermal event",
     SEVERITY_P2,
     {"thermal trip", "overtemperature", "temperature|upper critical going high",
      "temperature|upper non-recoverable going high", "fan|lower critical going low"}},
    {"a machine check",
     SEVERITY_P2,
     {"|ierr", "|uncorrectable", "machine check exception", "|bus fatal error",
      "|bus uncorrectable error", "|pci serr", "|fatal nmi"}},
    {"a power event",
     SEVERITY_P2,
     {"ac lost", "power supply|failure detected", "power unit|failure detected",
      "power supply|redundancy lost", "voltage|lower critical",
      "voltage|upper critical"}},
    {"a watchdog's reset", SEVERITY_P2, {"watchdog2|hard reset", "watchdog2|power"}},
    {"a power-off",
     SEVERITY_P3,
     {"power unit|power off/down", "power unit|power cycle", "power button pressed"}},
    {NULL},
};

struct inquest {
    struct reading *reading;
    struct observed *observed;
    struct arena *arena;
    struct map told;
    const char *source;
    unsigned line;
};

static bool recognise(const char *text)
{
    return strstr(text, OBSERVED_MARK("aftermath"));
}

static const struct sign *sign_in(struct arena *arena, const struct sign *signs,
                                  const char *text)
{
    const char *lower = text_lower(arena_strdup(arena, text));
    while (signs->what && !text_has_any(lower, signs->markers))
        signs++;
    return signs->what ? signs : NULL;
}

/* Each kind is told once, with its first line. One of unknown date may be from any
 * time. */
static void tell(struct inquest *inquest, const char *what, enum severity severity,
                 bool is_dated, const char *text)
{
    struct run *run = inquest->observed->run;
    uint64_t kind = hash_text(is_dated, what);
    if (!map_mark(inquest->arena, &inquest->told, &kind, sizeof kind) ||
        (run->findings.count >= MOST_FINDINGS && severity == SEVERITY_P3))
        return;
    reading_finding(inquest->reading, run, is_dated ? severity : SEVERITY_P3,
                    inquest->line, NULL, "%s shows %s%s: %.200s", inquest->source, what,
                    is_dated ? " before the node came back" : ", of unknown date",
                    secrets_masked(inquest->arena, text, NULL));
}

static void read_kernel_line(struct inquest *inquest, const char *text, bool is_dated)
{
    const char *message = kernel_line_parse(text).message;
    const struct sign *sign = sign_in(inquest->arena, kernel_signs, message);
    struct xid_message xid = {0};
    if (xid_parse(message, &xid) == XID_FOUND && xid.weight != XID_HARMLESS &&
        !xid.is_detail)
        tell(inquest,
             xid.code < 0
                 ? "a GPU's fault"
                 : arena_printf(inquest->arena, "%s %d",
                                xid.source == SOURCE_SWITCH ? "SXid" : "Xid", xid.code),
             xid.weight == XID_FAULT ? SEVERITY_P2 : SEVERITY_P3, is_dated, message);
    else if (sign)
        tell(inquest, sign->what, sign->severity, is_dated, message);
}

/* ipmitool 1.8.19 writes the year in two digits, and may write AM or PM. Both times are
 * the BMC's, so their zone does not matter. -1 if it is no time. */
static double bmc_time(const char *text)
{
    static const char *const forms[] = {"%m/%d/%y %I:%M:%S %p", "%m/%d/%y %T",
                                        "%m/%d/%Y %I:%M:%S %p", "%m/%d/%Y %T"};
    for (size_t i = 0; text && i < COUNT_OF(forms); i++) {
        struct tm time = {0};
        const char *year = strrchr(text, '/');
        if (year && (strspn(year + 1, "0123456789") == 2) == (i < 2) &&
            strptime(text, forms[i], &time))
            return (double)timegm(&time);
    }
    return -1;
}

/* "  1f | 03/01/2027 | 12:00:00 | Power Supply PS1 | Power Supply AC lost | Asserted"
 */
static void read_bmc_line(struct inquest *inquest, const char *text, double since)
{
    static const char *const types[] = {
        "Temperature", "Voltage", "Fan", "Power Supply", "Power Unit", "Watchdog2", ""};
    struct arena *arena = inquest->arena;
    string_list cells = text_split(arena, text, '|');
    const char *event = text, *const *type = types;
    double at = -1;
    VEC_EACH(cell, &cells)
        *cell = text_trim(arena_strdup(arena, *cell));
    if (cells.count > SEL_DIRECTION) {
        if (!text_equal(cells.items[SEL_DIRECTION], "Asserted"))
            return;
        while (!text_starts(cells.items[SEL_SENSOR], *type))
            type++;
        event = arena_printf(arena, "%s|%s", *type, cells.items[SEL_EVENT]);
        at = bmc_time(
            arena_printf(arena, "%s %s", cells.items[SEL_DATE], cells.items[SEL_TIME]));
    }
    const struct sign *sign = sign_in(arena, bmc_signs, event);
    bool is_dated = at >= 0 && since >= 0;
    if (sign && (!is_dated || at >= since))
        tell(inquest, sign->what, sign->severity, is_dated, text_skip_space(text));
}

static const char *title_of(const char *source)
{
    return text_equal(source, "bmc")      ? "the BMC's event log"
           : text_equal(source, "pstore") ? "the kernel's crash store"
           : text_equal(source, "syslog") ? "syslog"
                                          : "the kernel's journal";
}

static void read_source(struct inquest *inquest, const json_t *json)
{
    const json_t *first = inquest->observed->first;
    const char *source = json_get_text(json, "source"),
               *ask = json_get_text(json, "ask");
    string_list lines = json_copy_list(inquest->arena, json, "lines");
    double since = bmc_time(json_get_text(json, "now")) - AFTERMATH_SECONDS;
    if (json_is_true(json_object_get(first, "rebooted")))
        since -= json_get_number(first, "uptime", 0);
    inquest->source = title_of(source);
    if (json_get_text(json, "error"))
        reading_finding(
            inquest->reading, inquest->observed->run, SEVERITY_P3, inquest->line, NULL,
            "%s was not read (%.200s); ask an administrator for `%.200s`",
            inquest->source, json_get_text(json, "error"), ask ? ask : "it");
    VEC_EACH(line, &lines)
        if (text_equal(source, "bmc"))
            read_bmc_line(inquest, *line, since);
        else
            read_kernel_line(inquest, *line,
                             !json_is_true(json_object_get(json, "undated")));
}

static int read_inquest(struct reading *reading, struct observed *observed,
                        struct error *err)
{
    struct inquest inquest = {reading, observed, &observed->arena};
    struct run *run = observed->run;
    const json_t *rebooted = json_object_get(observed->first, "rebooted");
    double uptime = json_get_number(observed->first, "uptime", -1);
    VEC_EACH(line, &observed->lines) {
        inquest.line = line->line;
        read_source(&inquest, line->json);
    }
    if (!observed->has_end)
        reading_finding(reading, run, SEVERITY_P3, observed->last_line, NULL,
                        "the look at the node's logs was cut short");
    if (reading_open(reading, run, err) < 0)
        return -1;
    VEC_EACH(finding, &run->findings)
        finding->part = labels_get(run->facts, "node");
    if (json_is_boolean(rebooted))
        reading_number(reading, run, "aftermath.rebooted", json_is_true(rebooted), NULL,
                       NULL, run->line);
    if (uptime >= 0)
        reading_number(reading, run, "aftermath.uptime", uptime, NULL, NULL, run->line);
    reading_close(reading, run);
    return 0;
}

static int read_inquests(struct reading *reading, struct error *err)
{
    return observed_read(reading, "aftermath", CAPTURE_VERSION, read_inquest, err);
}

const struct tool tool_aftermath = {
    .name = "aftermath",
    .summary = "shakedown probe aftermath --raw",
    .input = TOOL_LOG,
    .is_ours = true,
    .yields = (const char *const[]){"aftermath.*", NULL},
    .is_bystander = true,
    .recognise = recognise,
    .read = read_inquests,
};
