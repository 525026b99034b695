/* SPDX-License-Identifier: Apache-2.0 */
/* A CUDA driver whose GPUs are host memory, and which runs our kernels as C. */

/* It has the GPUs of the fake NVML, in reverse order. Each of these variables names one
 * that is faulty: FAKE_STUCK_BIT, FAKE_DEAD_KERNELS, FAKE_BAD_COPY, FAKE_NO_PEER,
 * FAKE_HIDDEN, FAKE_CUDA_FAULT, FAKE_CUDA_HANG, FAKE_NO_CONTEXT, FAKE_NO_DMABUF.
 * 16 names them all. FAKE_MEMORY_MIB is the memory of each, and with FAKE_REAL_CLOCK
 * events take the time of the host. Each start adds a byte to the file FAKE_STARTS;
 * with FAKE_FAULTY_START, only that start (from 1) has the faults. */

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "fake.h"

enum { MOST_GPUS = 16, MOST_BLOCKS = 256, FIRST_BUS = 0x18, STUCK_BYTE = 1000003 };
enum { INVALID_DEVICE = 101, OUT_OF_MEMORY = 2, NOT_FOUND = 500, UNAVAILABLE = 46 };
enum { NOT_SUPPORTED = 801 };
enum { HEALTHY_WAITS = 2 }; /* the probes' own proofs take these */

static _Thread_local unsigned long long fake_thread;
#define KERNEL static void
#define HELPER static
#define THREAD fake_thread
#define THREADS 3ULL
#define FETCH_ADD(counter, amount) __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED)
#include "probes/gpu/kernels.cu"

struct CUctx_st {
    int index, waits;
    size_t used, count;
    void *blocks[MOST_BLOCKS];
    unsigned char *stuck;
};

struct CUevent_st {
    double ms;
    bool is_jammed;
};

/* Its clock runs only while it copies: at 0.05 GB/s, or half that for FAKE_SLOW_COPY.
 */
struct CUstream_st {
    double ms;
    bool is_jammed;
};

struct CUfunc_st {
    const char *name;
};

static struct CUctx_st contexts[MOST_GPUS];
static struct CUfunc_st functions[] = {
    {"check_product"}, {"sweep"}, {"move"}, {"sweep_values"}};
static _Thread_local struct CUctx_st *current;

long fake_setting(const char *variable, long fallback)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : fallback;
}

static bool is_spared;

bool fake_strikes(const char *variable)
{
    if (is_spared)
        return false;
    return fake_setting(variable, -1) == current->index ||
           fake_setting(variable, -1) == MOST_GPUS;
}

static size_t memory_bytes(void)
{
    return (size_t)fake_setting("FAKE_MEMORY_MIB", 2) << 20;
}

static void *at(cu_address address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

static void *new_block(size_t bytes)
{
    return current->blocks[current->count++] = calloc(1, bytes);
}

static void spend(cu_stream stream, size_t bytes)
{
    if (stream)
        stream->ms += (double)bytes / (fake_strikes("FAKE_SLOW_COPY") ? 25000 : 50000);
}

unsigned cuInit(unsigned flags)
{
    const char *path = getenv("FAKE_STARTS");
    FILE *starts = path ? fopen(path, "ae") : NULL;
    if (starts) {
        fputc('.', starts);
        is_spared = fake_setting("FAKE_FAULTY_START", ftell(starts)) != ftell(starts);
        fclose(starts);
    }
    return flags + (unsigned)fake_setting("FAKE_CUDA_INIT", 0);
}

unsigned cuDriverGetVersion(int *version)
{
    *version = 12080;
    return 0;
}

unsigned cuGetErrorName(unsigned status, const char **name)
{
    *name = status == CU_API_ECC_UNCORRECTABLE ? "CUDA_ERROR_ECC_UNCORRECTABLE" : NULL;
    return !*name;
}

unsigned cuDeviceGetByPCIBusId(int *device, const char *address)
{
    long index = strtol(strchr(address, ':') + 1, NULL, 16) - FIRST_BUS;
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    char uuid[32];
    *device = MOST_GPUS - 1 - (int)index;
    snprintf(uuid, sizeof uuid, "GPU-fake-%ld", index);
    if (visible && strstr(visible, "GPU-fake-") && !strstr(visible, uuid))
        return INVALID_DEVICE;
    return index < 0 || index >= MOST_GPUS || index == fake_setting("FAKE_HIDDEN", -1)
               ? INVALID_DEVICE
               : 0;
}

unsigned cuDeviceGetAttribute(int *value, unsigned attribute, int device)
{
    (void)device;
    *value = attribute == CU_API_PROCESSOR_COUNT ? 132 : 0;
    return 0;
}

unsigned cuDevicePrimaryCtxRetain(cu_context *context, int device)
{
    contexts[device].index = MOST_GPUS - 1 - device;
    if (contexts[device].index == fake_setting("FAKE_NO_CONTEXT", -1))
        return UNAVAILABLE;
    *context = &contexts[device];
    return 0;
}

unsigned cuDevicePrimaryCtxRelease_v2(int device)
{
    while (contexts[device].count)
        free(contexts[device].blocks[--contexts[device].count]);
    return 0;
}

unsigned cuCtxSetCurrent(cu_context context)
{
    current = context;
    return 0;
}

unsigned cuCtxSynchronize(void)
{
    if (++current->waits <= HEALTHY_WAITS)
        return 0;
    while (fake_strikes("FAKE_CUDA_HANG"))
        pause();
    return fake_strikes("FAKE_CUDA_FAULT") ? CU_API_ECC_UNCORRECTABLE : 0;
}

unsigned cuModuleLoadData(cu_module *module, const void *image)
{
    *module = (cu_module)image;
    return 0;
}

unsigned cuModuleGetFunction(cu_function *function, cu_module module, const char *name)
{
    char entry[64];
    snprintf(entry, sizeof entry, ".entry %s(", name);
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        *function = &functions[i];
        if (!strcmp(functions[i].name, name) && strstr((const char *)module, entry))
            return 0;
    }
    return NOT_FOUND;
}

#define ARGUMENT(type, index) (*(type *)arguments[index])
#define POINTER(index) at(ARGUMENT(cu_address, index))

unsigned cuLaunchKernel(cu_function function, unsigned x, unsigned y, unsigned z,
                        unsigned width, unsigned height, unsigned depth,
                        unsigned shared, cu_stream stream, void **arguments,
                        void **extra)
{
    (void)x, (void)y, (void)z, (void)width, (void)height, (void)depth, (void)shared,
        (void)extra;
    if (function == &functions[2])
        spend(stream, 16 * ARGUMENT(word, 2));
    for (fake_thread = 0; fake_thread < THREADS && !fake_strikes("FAKE_DEAD_KERNELS");
         fake_thread++) {
        if (function == &functions[0])
            check_product(POINTER(0), ARGUMENT(unsigned, 1), POINTER(2),
                          ARGUMENT(unsigned, 3), ARGUMENT(float, 4), POINTER(5));
        else if (function == &functions[1])
            sweep(POINTER(0), ARGUMENT(word, 1), ARGUMENT(unsigned, 2),
                  ARGUMENT(struct pattern, 3), ARGUMENT(struct pattern, 4), POINTER(5));
        else if (function == &functions[3])
            sweep_values(POINTER(0), ARGUMENT(word, 1), ARGUMENT(unsigned, 2),
                         ARGUMENT(struct values, 3), POINTER(4));
        else
            move(POINTER(0), POINTER(1), ARGUMENT(word, 2));
    }
    if (current->stuck)
        *current->stuck &= (unsigned char)~0x10U;
    return 0;
}

unsigned cuMemGetInfo_v2(size_t *free_bytes, size_t *total)
{
    *total = memory_bytes();
    *free_bytes = *total - current->used;
    return 0;
}

/* Like the real one, it cannot give all that is free. */
unsigned cuMemAlloc_v2(cu_address *address, size_t bytes)
{
    if (current->used + bytes >
        memory_bytes() / 100 * (size_t)fake_setting("FAKE_USABLE_PERCENT", 99))
        return OUT_OF_MEMORY;
    unsigned char *block = new_block(bytes);
    current->used += bytes;
    if (bytes > STUCK_BYTE && fake_strikes("FAKE_STUCK_BIT"))
        current->stuck = block + STUCK_BYTE;
    *address = (uintptr_t)block;
    return 0;
}

unsigned cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags)
{
    (void)flags;
    *pointer = new_block(bytes);
    return 0;
}

unsigned cuMemcpyHtoD_v2(cu_address to, const void *from, size_t bytes)
{
    memcpy(at(to), from, bytes);
    return 0;
}

unsigned cuMemcpyDtoH_v2(void *to, cu_address from, size_t bytes)
{
    memcpy(to, at(from), bytes);
    return 0;
}

unsigned cuMemcpyAsync(cu_address to, cu_address from, size_t bytes, cu_stream stream)
{
    spend(stream, bytes);
    memcpy(at(to), at(from), bytes);
    if (fake_strikes("FAKE_BAD_COPY"))
        ((unsigned char *)at(to))[bytes / 2] ^= 1;
    return 0;
}

unsigned cuStreamCreate(cu_stream *stream, unsigned flags)
{
    (void)flags;
    *stream = new_block(sizeof **stream);
    return 0;
}

unsigned cuEventCreate(cu_event *event, unsigned flags)
{
    (void)flags;
    *event = new_block(sizeof **event);
    return 0;
}

unsigned cuEventRecord(cu_event event, cu_stream stream)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    event->ms = getenv("FAKE_REAL_CLOCK")
                    ? (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6
                    : stream->ms;
    event->is_jammed = stream->is_jammed;
    return 0;
}

void fake_jam(cu_stream stream)
{
    stream->is_jammed = true;
}

/* The pause keeps a test of a hang from taking a processor. */
static unsigned ask(bool is_jammed)
{
    if (is_jammed)
        usleep(10000);
    return is_jammed ? RUNTIME_API_NOT_READY : 0;
}

unsigned cuStreamQuery(cu_stream stream)
{
    return ask(stream->is_jammed);
}

unsigned cuEventQuery(cu_event event)
{
    return ask(event->is_jammed);
}

unsigned cuEventElapsedTime(float *ms, cu_event start, cu_event end)
{
    *ms = (float)(end->ms - start->ms);
    return 0;
}

unsigned cuDeviceCanAccessPeer(int *can, int device, int peer)
{
    long isolated = fake_setting("FAKE_NO_PEER", -1);
    *can = contexts[device].index != isolated && contexts[peer].index != isolated;
    return 0;
}

unsigned cuCtxEnablePeerAccess(cu_context peer, unsigned flags)
{
    return flags + (peer == current);
}

unsigned cuPointerSetAttribute(const void *value, unsigned attribute,
                               cu_address address)
{
    return !value || attribute != CU_API_SYNC_MEMOPS || !address;
}

unsigned cuMemGetHandleForAddressRange(void *handle, cu_address address, size_t bytes,
                                       unsigned type, unsigned long long flags)
{
    if (fake_strikes("FAKE_NO_DMABUF") || !address || bytes % (size_t)getpagesize() ||
        type != CU_API_DMA_BUF_FD || flags)
        return NOT_SUPPORTED;
    *(int *)handle = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return 0;
}
