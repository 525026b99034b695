/* SPDX-License-Identifier: Apache-2.0 */
/* The telemetry probe. Its main thread asks nothing of any driver, and notices hangs.
 */

#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "base/units.h"
#include "probes/inventory/host.h"
#include "probes/telemetry/sampler.h"

enum { CAPTURE_VERSION = 1, SHORTEST_MS = 10, LONGEST_MS = 24 * 3600 * 1000 };
enum { HANG_MS = 30000, LAST_SAMPLE_MS = 2000, NAP_US = 100000, SHORT_NAP_US = 5000 };

static int read_interval(const struct probe_request *request, const char *name,
                         int64_t *us, struct error *err)
{
    const char *text = pairs_get(&request->options, name);
    struct arena arena = {0};
    double ms = (double)*us / 1000;
    int result = text ? quantity_parse_as(&arena, text, "ms", &ms, err) : 0;
    arena_release(&arena);
    if (result < 0)
        return error_wrap(err, "--%s", name);
    if (ms < SHORTEST_MS || ms > LONGEST_MS)
        return error_set(err, "--%s is a time from 10 ms to a day", name);
    *us = (int64_t)(ms * 1000);
    return 0;
}

static int read_intervals(const struct probe_request *request, int64_t *us,
                          int64_t *port_us, struct error *err)
{
    *us = SECOND_US;
    if (read_interval(request, "interval", us, err) < 0)
        return -1;
    *port_us = *us;
    return read_interval(request, "port-interval", port_us, err);
}

static int check(const struct probe_request *request, struct error *err)
{
    int64_t us, port_us;
    if (request->root && !path_is_folder(request->root))
        return error_set(err, "--root: %s is no folder", request->root);
    return read_intervals(request, &us, &port_us, err);
}

static json_t *names_of(struct arena *arena, const char *names)
{
    string_list list = text_split(arena, names, ' ');
    return json_text_list(&list);
}

static void begin(struct sampler *sampler)
{
    struct capture capture = {.root = sampler->root};
    struct arena *arena = &capture.arena;
    json_t *line = probe_first_line("telemetry", CAPTURE_VERSION);
    host_put_boot(&capture, line);
    json_object_set_new(line, "columns",
                        json_pack("{so so so}", "g", names_of(arena, G_NAMES), "p",
                                  names_of(arena, P_NAMES), "h",
                                  names_of(arena, H_NAMES)));
    probe_print(sampler->out, line);
    arena_release(arena);
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&sampler->stop, &steady);
    pthread_condattr_destroy(&steady);
    watch_kernel_log(sampler);
    watch_host(sampler);
    watch_ports(sampler);
    if (!watch_amd_gpus(sampler))
        watch_nvidia_gpus(sampler);
}

/* Only the time that we meant to sleep counts, so a process that was stopped as a whole
 * finds no hang when it goes on. */
static void look_for_hang(struct watcher *watcher, int64_t napped_us, int64_t hang_us)
{
    long long steps = watcher->steps;
    bool is_still = steps % 2 && steps == watcher->seen_steps;
    watcher->seen_steps = steps;
    watcher->stalled_us = is_still ? watcher->stalled_us + napped_us : 0;
    if (watcher->stalled_us >= hang_us && !watcher->is_hung) {
        char text[200];
        snprintf(text, sizeof text, "a call for %s hangs: no answer in %s s",
                 watcher->what, number_format((double)hang_us / SECOND_US, 3).text);
        row_print_trouble(watcher->sampler, watcher->gpu, text);
    }
    watcher->is_hung = watcher->stalled_us >= hang_us;
    if (!watcher->is_hung || watcher->gpu == NO_GPU ||
        clock_steady_us() < watcher->blank_us)
        return;
    int64_t values[G_COLUMNS];
    row_clear(values, G_COLUMNS);
    row_print(watcher->sampler, 'g', (size_t)watcher->gpu, values, G_COLUMNS);
    watcher->blank_us = clock_steady_us() + watcher->interval_us;
}

static void nap(struct sampler *sampler, int64_t us, int64_t hang_us)
{
    usleep((useconds_t)us);
    for (size_t i = 0; i < sampler->count; i++)
        look_for_hang(&sampler->watchers[i], us, hang_us);
}

/* The count is read anew each time, since NVML's watcher adds those of its GPUs. */
static bool have_all_sampled(const struct sampler *sampler)
{
    for (size_t i = 0; i < sampler->count; i++)
        if (sampler->watchers[i].steps < 2 && !sampler->watchers[i].is_hung)
            return false;
    return true;
}

static bool have_all_ended(const struct sampler *sampler, bool or_hang)
{
    for (size_t i = 0; i < sampler->count; i++)
        if (!sampler->watchers[i].is_done && !(or_hang && sampler->watchers[i].is_hung))
            return false;
    return true;
}

/* Returns what was told last. */
static const char *tell_watch(struct sampler *sampler, const char *told)
{
    static const char *const ways[] = {"none", "nvml", "kernel", "both"};
    const char *way = ways[sampler->nvml_shows_xids + 2 * sampler->kernel_shows_xids];
    if (way != told)
        row_print_fact(sampler, "watch", json_pack("{ss}", "xid", way));
    return way;
}

static void supervise(struct sampler *sampler, int64_t duration_us, int64_t hang_us)
{
    while (!have_all_sampled(sampler)) {
        if (interrupt_requested())
            return;
        nap(sampler, SHORT_NAP_US, hang_us);
    }
    const char *told = tell_watch(sampler, NULL);
    fputs("ready\n", sampler->out);
    fflush(sampler->out);
    while (!interrupt_requested() && !ferror(sampler->out)) {
        int64_t left_us =
            duration_us ? sampler->began_us + duration_us - clock_steady_us() : NAP_US;
        if (left_us <= 0)
            return;
        nap(sampler, left_us < NAP_US ? left_us : NAP_US, hang_us);
        told = tell_watch(sampler, told);
    }
}

static void take_last_samples(struct sampler *sampler, int64_t hang_us)
{
    pthread_mutex_lock(&sampler->lock);
    sampler->is_stopping = true;
    pthread_cond_broadcast(&sampler->stop);
    pthread_mutex_unlock(&sampler->lock);
    for (int naps = LAST_SAMPLE_MS * 1000 / SHORT_NAP_US;
         naps > 0 && !have_all_ended(sampler, true); naps--)
        nap(sampler, SHORT_NAP_US, hang_us);
}

static bool finish(struct sampler *sampler)
{
    flockfile(sampler->out);
    probe_print(sampler->out, json_pack("{ss}", "end", "telemetry"));
    bool is_written = !ferror(sampler->out);
    /* A library's own handlers at exit may wait for the call that hangs. */
    if (!have_all_ended(sampler, false))
        _exit(!is_written);
    funlockfile(sampler->out);
    for (size_t i = sampler->count; i-- > 0;) {
        struct watcher *watcher = &sampler->watchers[i];
        pthread_join(watcher->thread, NULL);
        if (watcher->close)
            watcher->close(watcher);
        arena_release(&watcher->kept);
    }
    return is_written;
}

static bool capture(FILE *out, const struct probe_request *request)
{
    static struct sampler sampler = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct error err;
    int64_t hang_us = 1000 * (request->wait_ms ? request->wait_ms : HANG_MS);
    sampler.out = out;
    sampler.root = request->root ? request->root : "";
    sampler.began_us = clock_steady_us();
    if (read_intervals(request, &sampler.interval_us, &sampler.port_interval_us, &err) <
        0)
        return false;
    interrupt_catch();
    begin(&sampler);
    supervise(&sampler, 1000 * request->duration_ms, hang_us);
    take_last_samples(&sampler, hang_us);
    return finish(&sampler);
}

const struct probe probe_telemetry = {
    .name = "telemetry",
    .summary = "Samples of each GPU and port, and of the host's memory, beside a load",
    .tool = "telemetry",
    .options = (const char *const[]){"interval", "port-interval", "duration", "wait",
                                     "root", NULL},
    .check = check,
    .capture = capture,
};
