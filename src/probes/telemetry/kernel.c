/* SPDX-License-Identifier: Apache-2.0 */
/* Follows the kernel's log for new lines on a GPU, a link or a machine check. */

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/text.h"
#include "probes/inventory/host.h"
#include "probes/telemetry/sampler.h"
#include "tools/host/kernel_line.h"
#include "tools/host/xid.h"

enum { LONGEST_RECORD = 8192, LONGEST_KEPT = 300, MOST_READS_A_TURN = 100000 };

static const char *const topics[] = {"NVRM:",
                                     "nvidia-nvswitch",
                                     "amdgpu",
                                     "Link down",
                                     "Link up",
                                     "Link is Down",
                                     "Link is Up",
                                     "Link Down",
                                     "Link Up",
                                     "Cable unplugged",
                                     "Cable error",
                                     "NETDEV WATCHDOG",
                                     "PCIe Bus Error",
                                     "AER:",
                                     "[Hardware Error]",
                                     "Machine check",
                                     "Machine Check",
                                     "EDAC",
                                     "Memory failure",
                                     "Out of memory",
                                     NULL};

struct follower {
    int fd;
    struct buffer unread;
    struct ration ration;
    int64_t left_out;
};

/* Lines of one kind share a ration. 0 for a line of no interest. */
static uint64_t kind_of(const char *message)
{
    struct xid_message xid = {0};
    enum xid_match match = xid_parse(message, &xid);
    uint64_t key[] = {match, pci_address_order(xid.address), (uint64_t)xid.code,
                      xid.weight};
    if (match != XID_NONE)
        return hash_bytes(0, key, sizeof key) | 1;
    for (size_t i = 0; topics[i]; i++)
        if (strstr(message, topics[i]))
            return 2 * (i + 1);
    return 0;
}

static void take_line(struct watcher *watcher, struct follower *log, const char *line)
{
    if (*line == ' ') /* a record's details for machines */
        return;
    const char *message = kernel_line_parse(line).message;
    uint64_t kind = kind_of(message);
    if (!kind)
        return;
    if (!ration_allows(&log->ration, kind)) {
        log->left_out++;
        return;
    }
    json_t *fields = json_object();
    json_put_text(fields, "text",
                  arena_printf(&watcher->capture.arena, "%.*s", LONGEST_KEPT, message));
    if (log->left_out)
        json_put_number(fields, "left_out", (double)log->left_out);
    log->left_out = 0;
    row_print_event(watcher->sampler, "kernel", fields);
}

static void take_lines(struct watcher *watcher, struct follower *log)
{
    char *line = log->unread.data, *end = line + log->unread.length;
    for (char *stop; (stop = memchr(line, '\n', (size_t)(end - line)));
         line = stop + 1) {
        *stop = '\0';
        take_line(watcher, log, line);
    }
    size_t rest = end - line < LONGEST_RECORD ? (size_t)(end - line) : 0;
    memmove(log->unread.data, line, rest);
    buffer_cut(&log->unread, rest);
}

static void sample(struct watcher *watcher)
{
    struct follower *log = watcher->context;
    const char *problem = NULL;
    for (int i = 0; i < MOST_READS_A_TURN; i++) {
        ssize_t length =
            read(log->fd, buffer_reserve(&log->unread, LONGEST_RECORD), LONGEST_RECORD);
        if (length > 0) {
            buffer_cut(&log->unread, log->unread.length + (size_t)length);
            take_lines(watcher, log);
        } else if (length < 0 && errno == EPIPE) {
            problem = "the kernel overwrote lines of its log before they were read";
        } else {
            watcher->sampler->kernel_shows_xids = length == 0 || errno == EAGAIN;
            break;
        }
    }
    watcher_complain(watcher, problem);
}

static void release(struct watcher *watcher)
{
    struct follower *log = watcher->context;
    close(log->fd);
    buffer_release(&log->unread);
    arena_release(&log->ration.arena);
}

/* Some containers link the name to their console. Below a root it may be a copy. */
static int open_at_end(const char *root)
{
    struct capture capture = {.root = root};
    struct stat info;
    const char *path = host_path(&capture, "/dev/kmsg");
    bool is_log = stat(path, &info) == 0 &&
                  (S_ISCHR(info.st_mode) ? info.st_rdev == makedev(1, 11)
                                         : *root && S_ISREG(info.st_mode));
    int fd = is_log ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    arena_release(&capture.arena);
    if (fd < 0 || lseek(fd, 0, SEEK_END) >= 0)
        return fd;
    close(fd);
    return -1;
}

void watch_kernel_log(struct sampler *sampler)
{
    static struct follower log;
    log = (struct follower){open_at_end(sampler->root)};
    if (log.fd >= 0)
        watcher_start(sampler, &(struct watcher){"the kernel's log", NO_GPU,
                                                 watcher_event_interval(sampler),
                                                 sample, release, &log});
}
