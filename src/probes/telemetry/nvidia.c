/* SPDX-License-Identifier: Apache-2.0 */
/* Opens NVML, starts a watcher for each of its GPUs, and listens for Xid events. */

#include "probes/telemetry/nvidia.h"

#include <dlfcn.h>

#include "probes/inventory/nvml_gpu.h"

enum { EVENT_WAIT_MS = 1, MOST_EVENTS_A_TURN = 1000 };

struct driver {
    struct sensors sensors;
    unsigned count;
    nvml_device devices[MOST_GPUS]; /* those that events are asked of */
    nvml_event_set events;
    nvml_event_wait_call wait;
    bool hears_all;
    struct ration ration;
};

static void ask_for_events(struct driver *driver)
{
    void *library = driver->sensors.library;
    nvml_event_create_call create =
        (nvml_event_create_call)dlsym(library, "nvmlEventSetCreate");
    nvml_event_register_call enrol =
        (nvml_event_register_call)dlsym(library, "nvmlDeviceRegisterEvents");
    nvml_handle_call open =
        (nvml_handle_call)dlsym(library, "nvmlDeviceGetHandleByIndex_v2");
    if (!create || !enrol || !open || create(&driver->events) != NVML_API_SUCCESS)
        return;
    unsigned heard = 0;
    for (unsigned i = 0; i < driver->count; i++)
        heard += open(i, &driver->devices[i]) == NVML_API_SUCCESS &&
                 enrol(driver->devices[i], NVML_API_EVENT_XID, driver->events) ==
                     NVML_API_SUCCESS;
    if (heard)
        driver->wait = (nvml_event_wait_call)dlsym(library, "nvmlEventSetWait_v2");
    driver->hears_all = heard == driver->count;
}

static struct driver *open_driver(struct watcher *watcher)
{
    struct driver *driver = ARENA_NEW(&watcher->kept, struct driver);
    const char *problem = sensors_open(&driver->sensors, &driver->count);
    if (problem && driver->sensors.library)
        watcher_complain(watcher, arena_printf(&watcher->capture.arena,
                                               "NVML does not start: %s", problem));
    if (problem)
        return driver;
    driver->count = driver->count < MOST_GPUS ? driver->count : MOST_GPUS;
    for (unsigned i = 0; i < driver->count; i++) {
        struct nvidia_gpu *gpu = ARENA_NEW(&watcher->kept, struct nvidia_gpu);
        gpu->sensors = &driver->sensors;
        watcher_start(watcher->sampler,
                      &(struct watcher){"a GPU", (int)i, watcher->sampler->interval_us,
                                        nvidia_gpu_sample, .context = gpu});
    }
    ask_for_events(driver);
    return driver;
}

static void print_xid(struct watcher *watcher, struct driver *driver,
                      const struct nvml_event *event)
{
    unsigned gpu = 0;
    while (gpu < driver->count && driver->devices[gpu] != event->device)
        gpu++;
    if (!ration_allows(&driver->ration, event->data << 16 | gpu))
        return;
    json_t *fields = json_object();
    if (gpu < driver->count)
        json_put_number(fields, "part", gpu);
    json_put_number(fields, "xid", (double)event->data);
    row_print_event(watcher->sampler, "xid", fields);
}

static void sample(struct watcher *watcher)
{
    struct driver *driver =
        watcher->context ? watcher->context : (watcher->context = open_driver(watcher));
    unsigned status = NVML_API_SUCCESS;
    if (!driver->wait)
        return;
    for (int i = 0; i < MOST_EVENTS_A_TURN && status == NVML_API_SUCCESS; i++) {
        struct nvml_event event = {0};
        status = driver->wait(driver->events, &event, EVENT_WAIT_MS);
        if (status == NVML_API_SUCCESS && event.type == NVML_API_EVENT_XID)
            print_xid(watcher, driver, &event);
    }
    bool is_well = status == NVML_API_SUCCESS || status == NVML_API_TIMEOUT;
    watcher->sampler->nvml_shows_xids = is_well && driver->hears_all;
    watcher_complain(
        watcher, is_well
                     ? NULL
                     : arena_printf(&watcher->capture.arena, "nvmlEventSetWait_v2: %s",
                                    nvml_message(driver->sensors.library, status)));
}

/* NVML is not shut down: that is one more call that may hang, and the process ends. */
static void close_driver(struct watcher *watcher)
{
    arena_release(&((struct driver *)watcher->context)->ration.arena);
}

void watch_nvidia_gpus(struct sampler *sampler)
{
    watcher_start(sampler,
                  &(struct watcher){"NVML", NO_GPU, watcher_event_interval(sampler),
                                    sample, close_driver});
}
