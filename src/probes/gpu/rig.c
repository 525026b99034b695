/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/gpu/rig.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/interrupt.h"
#include "base/text.h"
#include "probes/libraries.h"

enum { CAPTURE_VERSION = 1, POLL_US = 1000 };

void rig_print_library(struct rig *rig, const char *name, const void *function,
                       const char *version)
{
    json_t *json = json_pack("{ss ss}", "library", name, "version", version);
    json_put_text(json, "path", library_path(&rig->arena, function));
    probe_print(rig->out, json);
}

static const char *open_driver(struct rig *rig)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return "there is no CUDA driver library (libcuda.so.1) here";
#define FIND(name, symbol, parameters)                                                 \
    if (!(rig->cu.name = (__typeof__(rig->cu.name))dlsym(library, #symbol)))           \
        return "the CUDA driver is too old: it lacks " #symbol;
    CU_FUNCTIONS(FIND)
#undef FIND
    rig->cu.version(&rig->cuda_version);
    rig_print_library(rig, "cuda", (const void *)rig->cu.init,
                      arena_printf(&rig->arena, "%d.%d", rig->cuda_version / 1000,
                                   rig->cuda_version % 1000 / 10));
    const char *name = NULL;
    unsigned status = rig->cu.init(0);
    if (status == 0)
        return NULL;
    rig->cu.error_name(status, &name);
    return arena_printf(
        &rig->arena, "CUDA does not start: %s (%u)%s", name ? name : "error", status,
        status == CU_API_SYSTEM_NOT_READY ? "; is nvidia-fabricmanager running?" : "");
}

/* CUDA numbers GPUs in an order of its own, so they are matched by their address. */
static bool take_gpu(struct rig *rig, struct gpu *gpu)
{
    struct nvml_pci pci = {0};
    int integrated = 0;
    const char *problem =
        sensors_take(&rig->sensors, (unsigned)gpu->index, &gpu->sensor, &pci);
    if (problem)
        return gpu_skip(gpu, "%s", problem);
    /* NVML writes the domain with eight digits, and CUDA with four. */
    const char *address = pci.bus_id + (text_starts(pci.bus_id, "0000") ? 4 : 0);
    if (rig->cu.device_at(&gpu->device, address) != 0)
        return gpu_skip(
            gpu, "CUDA does not offer it%s",
            getenv("CUDA_VISIBLE_DEVICES") ? ", and CUDA_VISIBLE_DEVICES is set" : "");
    if (!CU(gpu, attribute, &integrated, CU_API_INTEGRATED, gpu->device))
        return false;
    return !integrated || gpu_skip(gpu, "it has no memory of its own");
}

static const char *open_rig(struct rig *rig)
{
    unsigned count = 0;
    const char *problem = sensors_open(&rig->sensors, &count);
    if (!problem && count == 0)
        problem = "the driver offers no GPU";
    if (!problem && rig->request->flips && rig->request->flip_gpu >= count)
        problem = arena_printf(&rig->arena, "there is no GPU %lld to flip a bit on",
                               (long long)rig->request->flip_gpu);
    if (problem || (problem = open_driver(rig)) ||
        (rig->load->open && (problem = rig->load->open(rig))))
        return problem;
    probe_print(rig->out, json_pack("{si}", "gpus", (int)count));
    rig->gpus = ARENA_ARRAY(&rig->arena, struct gpu, count);
    for (unsigned index = 0; index < count; index++) {
        struct gpu *gpu = &rig->gpus[rig->gpu_count];
        *gpu = (struct gpu){rig, (int)index};
        rig->gpu_count += take_gpu(rig, gpu);
    }
    return NULL;
}

void rig_start(struct gpu *gpu)
{
    struct rig *rig = gpu->rig;
    gpu->phase = GPU_READY;
    for (size_t i = 0; i < rig->gpu_count; i++)
        while (rig->gpus[i].phase == GPU_PREPARING && !rig->stop)
            usleep(POLL_US);
    gpu->phase = GPU_LOADED;
}

static void *run_thread(void *context)
{
    struct gpu *gpu = context;
    if (gpu_prepare(gpu))
        gpu->rig->load->work(gpu);
    gpu->phase = GPU_DONE;
    return NULL;
}

/* Returns whether every thread has ended. */
static bool run_threads(struct rig *rig)
{
    bool *started = ARENA_ARRAY(&rig->arena, bool, rig->gpu_count);
    for (size_t i = 0; i < rig->gpu_count; i++) {
        struct gpu *gpu = &rig->gpus[i];
        int cause = pthread_create(&gpu->thread, NULL, run_thread, gpu);
        started[i] = cause == 0 ||
                     gpu_skip(gpu, "no thread can be started: %s", strerror(cause));
        if (!started[i])
            gpu->phase = GPU_DONE;
    }
    if (!rig_watch(rig))
        return false;
    for (size_t i = 0; i < rig->gpu_count; i++) {
        if (started[i])
            pthread_join(rig->gpus[i].thread, NULL);
        /* With all that was allocated in it. Who stops a load beside waits only so
         * long for its last line. */
        if (rig->gpus[i].context && !rig->request->is_beside)
            rig->cu.release(rig->gpus[i].device);
    }
    return true;
}

bool rig_run(FILE *out, const struct probe_request *request, const struct load *load)
{
    /* Static, since a thread that hangs in the driver outlives this call. */
    static struct rig rig;
    static struct probe_request kept;
    kept = *request;
    rig =
        (struct rig){out, &kept, load,
                     .duration_us = 1000 * (request->duration_ms ? request->duration_ms
                                                                 : load->default_ms)};
    if (request->is_beside)
        interrupt_catch();
    json_t *start = probe_first_line(load->name, CAPTURE_VERSION);
    if (load->describe)
        load->describe(request, start);
    probe_print(out, start);
    const char *problem = open_rig(&rig);
    if (problem)
        probe_print(out, json_pack("{so}", "skipped", json_text(problem)));
    bool ended = problem || run_threads(&rig);
    probe_print(out, json_pack("{ss}", "end", load->name));
    if (ended) {
        sensors_close(&rig.sensors);
        arena_release(&rig.arena);
    }
    return true;
}
