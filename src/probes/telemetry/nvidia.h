/* SPDX-License-Identifier: Apache-2.0 */
/* One NVIDIA GPU under watch. */
#pragma once

#include "probes/gpu/sensors.h"
#include "probes/inventory/nvml_gpu.h"
#include "probes/telemetry/sampler.h"

enum { LINK_FIELDS = 2 * NVML_MOST_LINKS };

struct nvidia_gpu {
    const struct sensors *sensors;
    nvml_device device; /* NULL until the driver has told where it is */
    bool is_named;
    /* The counters of its NVLinks that the driver has, and their latest values. */
    bool knows_links;
    size_t link_count;
    struct nvml_field links[LINK_FIELDS];
    int64_t link_values[LINK_FIELDS], links_due_us;
};

/* nvidia_gpu.c. The watcher's context is the GPU. */
void nvidia_gpu_sample(struct watcher *watcher);
