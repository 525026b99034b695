/* SPDX-License-Identifier: Apache-2.0 */
/* Runs the fixed list of read-only commands that need root. */

#include "probes/inventory/privileged.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "probes/inventory/host.h"

#define BIOS_SETTINGS "/sys/devices/virtual/firmware-attributes"

/* A whole probe has two minutes, and must get to the GPUs whatever hangs here. */
enum { COMMAND_MS = 30000, ALL_MS = 90000, PORTS_MS = 60000, OUTPUT_LIMIT = 64 << 20 };
enum { LSPCI, DMESG, JOURNALCTL, IPMITOOL, GREP, MLXLINK, PERFQUERY };
_Static_assert(PERFQUERY + 1 == PRIVILEGED_OLD_JOURNAL, "one list");

const char *const privileged_commands[] = {
    [LSPCI] = "lspci -D -vvv",
    [DMESG] = "dmesg",
    [JOURNALCTL] = "journalctl -k -b -q --no-pager -o short-monotonic",
    [IPMITOOL] = "ipmitool -I open mc info",
    [GREP] = ("grep -rs --include=current_value . " BIOS_SETTINGS),
    [MLXLINK] = "mlxlink -d DEVICE -m -c --json",
    [PERFQUERY] = "perfquery -C DEVICE -P PORT",
    [PRIVILEGED_OLD_JOURNAL] =
        "journalctl -k -b BOOT -n 300 -q --no-pager -o short-unix",
    [PRIVILEGED_PSTORE] = ("grep -rhs --include=dmesg* . " PSTORE " " PSTORE_ARCHIVE),
    [PRIVILEGED_BMC_EVENTS] = "ipmitool -I open sel elist last 100",
    [PRIVILEGED_BMC_TIME] = "ipmitool -I open sel time get",
    NULL};

struct session {
    struct capture *capture;
    int64_t end_us;
    const char *boot_id;
};

/* The words to run, once they are printed; NULL if the program is not installed. sudo
 * gets the bare name, so that its own secure path and rules choose what root runs. */
static const char *const *announce(const struct session *session, int command,
                                   const char *device, const char *port)
{
    struct arena *arena = &session->capture->arena;
    string_list words = text_split(arena, privileged_commands[command], ' '),
                argv = {0};
    const char *program = capture_program(arena, words.items[0], true);
    if (!program)
        return NULL;
    if (geteuid() != 0 && session->capture->sudo) {
        VEC_PUSH(arena, &argv, "sudo");
        VEC_PUSH(arena, &argv, "-n");
    } else if (!capture_program(arena, words.items[0], false)) {
        words.items[0] = program;
    }
    VEC_EACH(word, &words)
        VEC_PUSH(arena, &argv,
                 !strcmp(*word, "DEVICE") ? device
                 : !strcmp(*word, "PORT") ? port
                 : !strcmp(*word, "BOOT") ? session->boot_id
                                          : *word);
    if (session->capture->sudo)
        fprintf(stderr, "shakedown: running %s\n", text_join(arena, &argv, " "));
    VEC_PUSH(arena, &argv, NULL);
    return argv.items;
}

static int64_t time_allowed_ms(const struct session *session)
{
    int64_t left_ms = (session->end_us - clock_steady_us()) / 1000;
    return left_ms < 1 ? 1 : left_ms < COMMAND_MS ? left_ms : COMMAND_MS;
}

/* The output of a command that succeeds. Else NULL, and the problem. */
static char *run(const struct session *session, int command, const char **problem)
{
    struct arena *arena = &session->capture->arena;
    const char *const *argv = announce(session, command, NULL, NULL);
    struct process_result result;
    *problem = "it is not installed";
    if (!argv)
        return NULL;
    process_run(&(struct process_request){.argv = argv,
                                          .deadline_ms = time_allowed_ms(session),
                                          .output_limit = OUTPUT_LIMIT},
                &result);
    /* grep ends with 2 if it could read only some of the files, and 1 if they are
     * empty. */
    bool is_good = result.ending == ENDING_EXIT &&
                   (result.code == 0 || (command == GREP && result.out.length) ||
                    (command == PRIVILEGED_PSTORE && !result.err.length));
    char *text = is_good ? arena_strdup(arena, buffer_text(&result.out)) : NULL;
    *problem = arena_printf(
        arena, "it %s%s%.200s", ending_describe(arena, result.ending, result.code),
        result.err.length ? ": " : "", text_trim(buffer_text(&result.err)));
    process_result_release(&result);
    return text;
}

/* All of lspci's output is a megabyte, with serial numbers in it. */
static const char *shorten_lspci(struct arena *arena, const char *text)
{
    static const char *const devices[] = {"bridge",  "Ethernet", "Infiniband",
                                          "Network", "Class ",   NULL};
    static const char *const details[] = {
        "\tControl:", "[100 v", "Access Control Services", "ACSCtl:", "RlxdOrd",
        "MaxReadReq", NULL};
    string_list lines = text_split(arena, text, '\n');
    struct buffer kept = {0};
    bool is_wanted = false;
    VEC_EACH(line, &lines) {
        if (char_is_alnum(**line))
            is_wanted = text_has_any(*line, devices);
        if (is_wanted && (!char_is_space(**line) || text_has_any(*line, details)))
            buffer_printf(&kept, "%.120s\n", *line);
    }
    return buffer_finish(&kept, arena);
}

static bool is_bmc_version(const char *line)
{
    return text_starts(line, "Firmware Revision");
}

static const char *shorten_ipmitool(struct arena *arena, const char *text)
{
    return host_filter(arena, text, is_bmc_version);
}

/* Those that bear on performance. Others hold asset tags and boot orders. */
static const char *shorten_bios_settings(struct arena *arena, const char *text)
{
    static const char *const topics[] = {
        "profile",        "cstate",      "c-state", "c1e",        "turbo",
        "logicalproc",    "hyperthread", "numa",    "interleave", "iommu",
        "virtualization", "sriov",       "pwrperf", "energyperf", "memfrequency",
        "determinism",    "aspm",        NULL};
    string_list lines = text_split(arena, text, '\n');
    struct buffer kept = {0};
    VEC_EACH(line, &lines) {
        const char *name = text_after(*line, "/attributes/"),
                   *value = text_after(*line, "/current_value:");
        name = name ? arena_strndup(arena, name, strcspn(name, "/")) : "";
        if (value && text_has_any(text_lower(arena_strdup(arena, name)), topics))
            buffer_printf(&kept, "%s: %.80s\n", name, value);
    }
    return buffer_finish(&kept, arena);
}

static void capture_shortened(const struct session *session, int command,
                              const char *name,
                              const char *(*shorten)(struct arena *, const char *))
{
    const char *problem, *text = run(session, command, &problem);
    json_t *json = json_object();
    json_put_text(json, "command", name);
    json_put_text(json, text ? "text" : "error",
                  text ? shorten(&session->capture->arena, text) : problem);
    probe_print(session->capture->out, json);
}

/* The kernel's buffer wraps on a busy node, and the journal keeps what it dropped. */
static void capture_logs(const struct session *session)
{
    const char *problem;
    char *log = run(session, DMESG, &problem);
    bool has_wrapped = log && !strstr(log, "] Linux version ");
    capture_kernel_text(session->capture, "sudo dmesg", log, problem);
    if (has_wrapped) {
        log = run(session, JOURNALCTL, &problem);
        capture_kernel_text(session->capture, "sudo journalctl", log, problem);
    }
}

static void capture_links(const struct session *session)
{
    struct capture *capture = session->capture;
    string_list devices = capture_find(capture, "/sys/class/infiniband/*");
    VEC_EACH(path, &devices) {
        const char *device = path_name(*path),
                   *vendor = capture_peek(
                       capture, path_join(&capture->arena, *path, "device/vendor"));
        /* udev may have renamed it. A virtual function has no link of its own. */
        if (!text_equal(vendor, "0x15b3") || !char_is_alpha(*device) ||
            text_starts(device, "mlx4") ||
            path_exists(path_join(&capture->arena, *path, "device/physfn")))
            continue;
        const char *const *argv = announce(session, MLXLINK, device, NULL);
        if (argv)
            capture_command(capture,
                            arena_printf(&capture->arena, "mlxlink %s", device), argv,
                            time_allowed_ms(session), NULL);
    }
}

/* Without a LID, perfquery asks the port itself. */
static void capture_missing_counters(const struct session *session)
{
    struct capture *capture = session->capture;
    struct arena *arena = &capture->arena;
    string_list ports = capture_find(capture, "/sys/class/infiniband/*/ports/*");
    VEC_EACH(path, &ports) {
        const char *state = capture_peek(capture, path_join(arena, *path, "state")),
                   *layer =
                       capture_peek(capture, path_join(arena, *path, "link_layer")),
                   *device = text_after(*path, "/infiniband/"),
                   *port = path_name(*path);
        device = arena_strndup(arena, device, strcspn(device, "/"));
        if (!state || !text_ends(state, "ACTIVE") || !text_equal(layer, "InfiniBand") ||
            !char_is_alpha(*device) ||
            capture_has(capture, *path, "counters/link_downed"))
            continue;
        const char *const *argv = announce(session, PERFQUERY, device, port);
        if (argv)
            capture_command(capture,
                            arena_printf(arena, "perfquery %s/%s", device, port), argv,
                            time_allowed_ms(session), NULL);
    }
}

static bool is_this_machine(const struct capture *capture)
{
    if (*capture->root)
        fputs("shakedown: --sudo runs nothing with --root, which is not this machine\n",
              stderr);
    return !*capture->root;
}

char *privileged_run(struct capture *capture, enum privileged_command command,
                     const char *boot_id, int64_t end_us, const char **problem)
{
    *problem = "nothing is run with --root";
    return *capture->root ? NULL
                          : run(&(struct session){capture, end_us, boot_id},
                                (int)command, problem);
}

void capture_privileged_ports(struct capture *capture)
{
    struct session session = {capture, clock_steady_us() + PORTS_MS * 1000LL};
    if (!is_this_machine(capture))
        return;
    capture_missing_counters(&session);
    capture_links(&session);
}

void capture_privileged(struct capture *capture)
{
    struct session session = {capture, clock_steady_us() + ALL_MS * 1000LL};
    if (!is_this_machine(capture))
        return;
    capture_shortened(&session, LSPCI, "lspci", shorten_lspci);
    capture_logs(&session);
    capture_shortened(&session, IPMITOOL, "ipmitool", shorten_ipmitool);
    if (path_is_folder(BIOS_SETTINGS))
        capture_shortened(&session, GREP, "BIOS settings", shorten_bios_settings);
    capture_links(&session);
}
