/* SPDX-License-Identifier: Apache-2.0 */
/* What the GPU probes share: a thread on each of a node's GPUs, watched by one more. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "probes/gpu/cuda_api.h"
#include "probes/gpu/kernels.h"
#include "probes/gpu/sensors.h"
#include "probes/probe.h"

enum gpu_phase { GPU_PREPARING, GPU_READY, GPU_LOADED, GPU_DONE };

struct gpu {
    struct rig *rig;
    int index; /* NVML's, as in the inventory */
    nvml_device sensor;
    int device, processors;
    cu_context context;
    cu_function check_product, sweep, move;
    cu_address wrongs;
    pthread_t thread;
    _Atomic enum gpu_phase phase;
    bool has_failed; /* a call did, and that has been printed */
    void *own;       /* the load's */
};

struct load {
    const char *name; /* of the probe */
    int64_t default_ms;
    /* Optional: add to the first observation. */
    void (*describe)(const struct probe_request *request, json_t *start);
    /* Optional: open what else it needs. Returns NULL, or why nothing can be tested. */
    const char *(*open)(struct rig *rig);
    /* In each GPU's own thread. It calls rig_start() once it is prepared. */
    void (*work)(struct gpu *gpu);
    bool is_led; /* one thread drives all GPUs, so a hang may be any one's */
};

struct rig {
    FILE *out;
    const struct probe_request *request;
    const struct load *load;
    struct arena arena; /* the watcher's */
    struct sensors sensors;
    struct cu_api cu;
    struct lt_api lt;
    int cuda_version;
    struct gpu *gpus; /* those that can be loaded */
    size_t gpu_count;
    int64_t duration_us;
    atomic_bool stop;
    atomic_size_t begun; /* GPUs that have done some of the work of a load beside */
    atomic_int
        trials; /* begun by a load that has no duration, to show that it is alive */
};

/* The `capture` of a probe. */
bool rig_run(FILE *out, const struct probe_request *request, const struct load *load);
void rig_print_library(struct rig *rig, const char *name, const void *function,
                       const char *version);
/* Wait until every GPU is prepared, or has given up. */
void rig_start(struct gpu *gpu);
/* watch.c: sample the GPUs and apply the abort limits until all threads have ended.
 * Returns false if one never did. */
bool rig_watch(struct rig *rig);

/* gpu.c. Print an observation about a GPU, and release it. */
void gpu_print(const struct gpu *gpu, json_t *observation);
/* Say why it cannot be tested. Returns false. */
bool gpu_skip(struct gpu *gpu, const char *format, ...) PRINTF_LIKE(2, 3);
/* Whether a call worked. If not, that is printed: as a fault of the GPU under load,
 * and before that as the reason why it is not tested. */
bool gpu_did(struct gpu *gpu, const char *call, unsigned status);
#define CU(gpu, name, ...) gpu_did(gpu, #name, (gpu)->rig->cu.name(__VA_ARGS__))

bool gpu_prepare(struct gpu *gpu);
/* `arguments` point at the kernel's. */
bool gpu_launch(struct gpu *gpu, cu_function kernel, cu_stream stream,
                void **arguments);
/* `steps` are SWEEP_CHECKS and SWEEP_WRITES. */
bool gpu_sweep(struct gpu *gpu, cu_address memory, size_t bytes, unsigned steps,
               struct pattern old, struct pattern next);
/* Wait for the GPU, and take what its checks have found since the last time. */
bool gpu_collect(struct gpu *gpu, struct wrongs *wrongs);
/* Show that a sweep finds wrong words, since one that did nothing would find none. */
bool gpu_prove_sweep(struct gpu *gpu, cu_address memory, size_t bytes);
/* The test hook: flip the bit of this memory that the request names, if it is this
 * GPU's. */
bool gpu_flip(struct gpu *gpu, cu_address memory, size_t bytes);
/* An observation of a mismatch, with its values in hexadecimal. */
json_t *mismatch_json(const struct mismatch *mismatch);
