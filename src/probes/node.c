/* SPDX-License-Identifier: Apache-2.0 */
/* The inventory of a node: a capture of procfs, sysfs and NVML's answers. */

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "probes/probe.h"

enum { CAPTURE_VERSION = 1, LONGEST_FILE = 8192 };

struct capture {
    FILE *out;
    const char *root;
    struct arena arena;
};

/* The start of a file, or NULL with errno set. */
static char *read_start(struct capture *capture, const char *path)
{
    char text[LONGEST_FILE];
    int fd = open(arena_printf(&capture->arena, "%s%s", capture->root, path),
                  O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof text);
    int cause = errno;
    if (fd >= 0)
        close(fd);
    errno = cause;
    return length < 0 ? NULL
                      : text_trim(arena_strndup(&capture->arena, text, (size_t)length));
}

static void capture_file(struct capture *capture, const char *path)
{
    char *text = read_start(capture, path);
    const char *problem = text ? NULL : strerror(errno);
    if (text && strstr(text, "\n\n")) /* cpuinfo repeats itself for each processor */
        *strstr(text, "\n\n") = '\0';
    json_t *json = json_object();
    json_put_text(json, "file", path);
    json_put_text(json, "text", text);
    json_put_text(json, "error", problem);
    probe_print(capture->out, json);
}

/* The paths that fit a pattern, without the root. */
static string_list find(struct capture *capture, const char *pattern)
{
    string_list paths = {0};
    glob_t found = {0};
    if (glob(arena_printf(&capture->arena, "%s%s", capture->root, pattern), 0, NULL,
             &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            VEC_PUSH(&capture->arena, &paths,
                     arena_strdup(&capture->arena,
                                  found.gl_pathv[i] + strlen(capture->root)));
    globfree(&found);
    list_sort_unique(&paths);
    return paths;
}

static void capture_below(struct capture *capture, const char *folder,
                          const char *const *names)
{
    for (; *names; names++)
        capture_file(capture, path_join(&capture->arena, folder, *names));
}

/* Real NICs; or, in a container that sees none, whatever it has. */
static void capture_interfaces(struct capture *capture)
{
    static const char *const names[] = {"operstate", "speed", "mtu", NULL};
    string_list real = find(capture, "/sys/class/net/*/device");
    string_list paths = real.count ? real : find(capture, "/sys/class/net/*/mtu");
    VEC_EACH(path, &paths)
        if (!strstr(*path, "/lo/"))
            capture_below(capture,
                          arena_strndup(&capture->arena, *path,
                                        (size_t)(path_name(*path) - *path)),
                          names);
}

static void capture_rdma(struct capture *capture)
{
    static const char *const names[] = {"state", "rate", "link_layer", NULL};
    string_list devices = find(capture, "/sys/class/infiniband/*");
    string_list ports = find(capture, "/sys/class/infiniband/*/ports/*");
    VEC_EACH(device, &devices)
        capture_file(capture, path_join(&capture->arena, *device, "fw_ver"));
    VEC_EACH(port, &ports)
        capture_below(capture, *port, names);
}

static void capture_pci(struct capture *capture)
{
    static const char *const names[] = {"class", "device", NULL};
    string_list devices = find(capture, "/sys/bus/pci/devices/*");
    VEC_EACH(device, &devices)
        if (text_equal(
                read_start(capture, path_join(&capture->arena, *device, "vendor")),
                "0x10de"))
            capture_below(capture, *device, names);
    probe_print(capture->out, json_pack("{ss si}", "listed", "/sys/bus/pci/devices",
                                        "number", (int)devices.count));
}

static bool capture_node(FILE *out, const struct probe_request *request)
{
    static const char *const files[] = {"proc/cpuinfo",
                                        "proc/meminfo",
                                        "proc/sys/kernel/osrelease",
                                        "etc/os-release",
                                        "sys/devices/system/cpu/online",
                                        "sys/devices/system/node/online",
                                        NULL};
    struct capture capture = {out, request->root ? request->root : "", {0}};
    struct utsname system = {0};
    uname(&system);
    json_t *start =
        json_pack("{ss si ss}", "shakedown", "inventory", "version", CAPTURE_VERSION,
                  "time", clock_format(clock_now_us()).text);
    json_put_text(start, "host", system.nodename);
    json_put_text(start, "architecture", system.machine);
    probe_print(out, start);
    capture_below(&capture, "/", files);
    capture_interfaces(&capture);
    capture_rdma(&capture);
    capture_pci(&capture);
    probe_nvml(out);
    probe_print(out, json_pack("{ss}", "end", "inventory"));
    arena_release(&capture.arena);
    return true;
}

const struct probe probe_node = {
    .name = "node",
    .summary = "CPU, memory, kernel, NICs, and GPUs through NVML",
    .tool = "inventory",
    .options = (const char *const[]){"root", NULL},
    .capture = capture_node,
};
