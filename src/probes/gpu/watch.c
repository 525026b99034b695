/* SPDX-License-Identifier: Apache-2.0 */
/* Samples the GPUs under load, applies the abort limits, and notices a hang. */

#include <math.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "probes/gpu/rig.h"

enum {
    POLL_US = 5000,
    SAMPLE_US = 200000,
    SHORTEST_WINDOW_US = 1000000,
    MOST_WINDOWS = 20, /* so that the output does not grow with the duration */
    DEFAULT_WAIT_MS = 90000,
};

/* The samples of one GPU since its last line. */
struct window {
    int samples;
    double celsius, watts,
        mhz; /* the highest, the sum and the lowest; NAN once unknown */
    long long clock_events;
    double abort_celsius;
};

struct watch {
    struct rig *rig;
    struct window *windows;
    int64_t began_us; /* when the first GPU was loaded; 0 before */
    int trials;
    bool is_ready;
};

static double seconds_loaded(const struct watch *watch)
{
    return round((double)(clock_steady_us() - watch->began_us) / 1e4) / 100;
}

static void print_window(struct watch *watch, size_t at)
{
    struct window *window = &watch->windows[at];
    if (window->samples == 0)
        return;
    json_t *json = json_pack(
        "{so si so so so}", "second", json_quantity(seconds_loaded(watch)), "samples",
        window->samples, "celsius", json_quantity(window->celsius), "watts",
        json_quantity(round(10 * window->watts / window->samples) / 10), "mhz",
        json_quantity(window->mhz));
    json_put_number(json, "clock_events",
                    window->clock_events < 0 ? NAN : (double)window->clock_events);
    gpu_print(&watch->rig->gpus[at], json);
    window->samples = 0;
}

static void check_limit(struct gpu *gpu, double value, double limit, const char *unit)
{
    if (limit <= 0 || value <= limit || gpu->rig->stop)
        return;
    gpu->rig->stop = true;
    gpu_print(
        gpu, json_pack("{so}", "aborted",
                       json_sprintf("reached %.0f %s, above the abort limit of %.0f %s",
                                    value, unit, limit, unit)));
}

static void sample(struct watch *watch, size_t at)
{
    struct gpu *gpu = &watch->rig->gpus[at];
    struct window *window = &watch->windows[at];
    struct sensor_reading now = sensors_read(&watch->rig->sensors, gpu->sensor);
    if (window->samples++ == 0)
        *window = (struct window){1, now.celsius, 0, now.mhz, 0, window->abort_celsius};
    window->celsius = now.celsius < 0 || isnan(window->celsius)
                          ? NAN
                          : fmax(window->celsius, now.celsius);
    window->mhz = now.mhz < 0 || isnan(window->mhz) ? NAN : fmin(window->mhz, now.mhz);
    window->watts += now.watts < 0 ? NAN : now.watts;
    window->clock_events |= now.clock_events;
    check_limit(gpu, now.celsius, window->abort_celsius, "C");
    check_limit(gpu, now.watts, watch->rig->request->abort_watts, "W");
}

static size_t count_in(const struct rig *rig, enum gpu_phase phase)
{
    size_t count = 0;
    for (size_t i = 0; i < rig->gpu_count; i++)
        count += rig->gpus[i].phase == phase;
    return count;
}

/* Only a GPU that hangs under a load of its own can be blamed for it. */
static void report_hangs(struct rig *rig)
{
    bool preparing = count_in(rig, GPU_PREPARING) > 0;
    if (rig->load->is_led && !preparing)
        probe_print(rig->out, json_pack("{ss}", "skipped", "a copy never ended"));
    for (size_t i = 0; i < rig->gpu_count; i++) {
        enum gpu_phase phase = rig->gpus[i].phase;
        if (phase == GPU_PREPARING)
            gpu_print(&rig->gpus[i],
                      json_pack("{ss}", "skipped", "CUDA never finished preparing it"));
        else if (phase == GPU_LOADED && !rig->load->is_led)
            gpu_print(&rig->gpus[i],
                      json_pack("{ss}", "fault", "it stopped answering"));
    }
    rig->stop = true;
}

/* A load beside other work is of use only on all GPUs, so it ends with the first. */
static void tend_beside(struct watch *watch)
{
    struct rig *rig = watch->rig;
    if (interrupt_requested() || (watch->began_us && count_in(rig, GPU_DONE)))
        rig->stop = true;
    if (watch->is_ready || rig->stop || rig->begun < rig->gpu_count)
        return;
    watch->is_ready = true;
    fputs("ready\n", rig->out);
    fflush(rig->out);
}

bool rig_watch(struct rig *rig)
{
    const struct probe_request *request = rig->request;
    struct watch watch = {rig, ARENA_ARRAY(&rig->arena, struct window, rig->gpu_count)};
    int64_t wait_us = 1000 * (request->wait_ms ? request->wait_ms : DEFAULT_WAIT_MS),
            window_us = rig->duration_us / MOST_WINDOWS,
            until_us = clock_steady_us() + wait_us, next_sample_us = 0,
            next_window_us = 0;
    window_us = window_us < SHORTEST_WINDOW_US ? SHORTEST_WINDOW_US : window_us;
    for (size_t i = 0; i < rig->gpu_count; i++)
        watch.windows[i].abort_celsius =
            request->abort_celsius > 0
                ? request->abort_celsius
                : sensors_slowdown_celsius(&rig->sensors, rig->gpus[i].sensor);
    for (int64_t now_us; (now_us = clock_steady_us()) < until_us; usleep(POLL_US)) {
        if (count_in(rig, GPU_DONE) == rig->gpu_count)
            break;
        if (!watch.began_us && count_in(rig, GPU_LOADED)) {
            watch.began_us = now_us;
            until_us = now_us + rig->duration_us + wait_us;
            next_window_us = now_us + window_us;
        }
        if (request->is_beside)
            tend_beside(&watch);
        if (watch.trials != rig->trials) {
            watch.trials = rig->trials;
            until_us = now_us + wait_us;
        }
        if (!watch.began_us || now_us < next_sample_us)
            continue;
        next_sample_us = now_us + SAMPLE_US;
        for (size_t i = 0; i < rig->gpu_count; i++) {
            if (rig->gpus[i].phase == GPU_LOADED)
                sample(&watch, i);
            if (now_us >= next_window_us)
                print_window(&watch, i);
        }
        next_window_us += now_us >= next_window_us ? window_us : 0;
    }
    for (size_t i = 0; i < rig->gpu_count; i++)
        print_window(&watch, i);
    if (count_in(rig, GPU_DONE) == rig->gpu_count)
        return true;
    report_hangs(rig);
    return false;
}
