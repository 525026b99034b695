/* SPDX-License-Identifier: Apache-2.0 */
/* Samples the memory of the host, and of the load that runs beside the sampler. */

#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "probes/telemetry/sampler.h"
#include "probes/train/family.h"

enum { PROC_FILE_LIMIT = 1 << 20 };

static bool read_of(int64_t pid, const char *name, struct buffer *text)
{
    char path[64];
    struct error ignored;
    snprintf(path, sizeof path, "/proc/%lld/%s", (long long)pid, name);
    return file_read(path, PROC_FILE_LIMIT, text, &ignored) == 0;
}

static bool is_agent(int64_t pid)
{
    struct buffer words = {0};
    bool is_read = read_of(pid, "cmdline", &words);
    size_t second = strlen(buffer_text(&words)) + 1;
    bool is =
        is_read && second < words.length && text_equal(words.data + second, "agent");
    buffer_release(&words);
    return is;
}

/* Mapped files are left out: they grow with the page cache, and that is no leak. */
static void read_load(struct arena *arena, int64_t agent, int64_t *values)
{
    pid_list family = family_below(arena, agent);
    struct buffer status = {0};
    VEC_EACH(pid, &family) {
        int64_t held = UNKNOWN;
        if (*pid == getpid() || !read_of(*pid, "status", &status))
            continue;
        row_add(&held, integer_after(buffer_text(&status), "\nRssAnon:"));
        row_add(&held, integer_after(buffer_text(&status), "\nRssShmem:"));
        row_add(&values[H_LOAD_TOTAL], held);
        if (held > values[H_LOAD_MEMORY])
            values[H_LOAD_MEMORY] = held;
    }
    buffer_release(&status);
}

static void sample(struct watcher *watcher)
{
    const char *text = capture_peek(&watcher->capture, "/proc/meminfo");
    int64_t values[H_COLUMNS], total = integer_after(text ? text : "", "MemTotal:"),
                               free = integer_after(text ? text : "", "MemAvailable:");
    row_clear(values, H_COLUMNS);
    if (free >= 0 && total >= free)
        values[H_MEMORY] = (total - free) / 1024;
    if (is_agent(getppid()))
        read_load(&watcher->capture.arena, getppid(), values);
    row_print(watcher->sampler, 'h', 0, values, H_COLUMNS);
}

void watch_host(struct sampler *sampler)
{
    watcher_start(sampler, &(struct watcher){"the host's memory", NO_GPU,
                                             sampler->interval_us, sample});
}
