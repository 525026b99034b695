/* SPDX-License-Identifier: Apache-2.0 */
/* Sustained tensor-core products, each element checked against the CPU's exact answer.
 */

#include <dlfcn.h>

#include "base/clock.h"
#include "probes/gpu/problem.h"
#include "probes/gpu/rig.h"
#include "probes/libraries.h"

enum {
    SMALLEST_SIZE = 256,
    BATCH_US = 100000,
    STRETCH_US = 1000000,
    LARGEST_BATCH = 256,
    DEFAULT_MS = 15000
};

struct burn {
    struct gpu *gpu;
    const struct lt_api *lt;
    const struct datatype *type;
    struct problem problem;
    cu_address a, b, product, answers, workspace;
    size_t workspace_bytes;
    lt_handle handle;
    lt_operation operation;
    lt_layout input, output;
    int64_t products;
    int64_t told_products, told_us; /* at the timeline's last line */
};

static const char *open_cublas(struct rig *rig)
{
    /* A library of CUDA 13 needs a driver of CUDA 13; an older one runs on both. */
    void *library = rig->cuda_version >= 13000
                        ? library_open(&rig->arena, "libcublasLt.so.13")
                        : NULL;
    if (!library && !(library = library_open(&rig->arena, "libcublasLt.so.12")))
        return "there is no cuBLASLt (libcublasLt.so.12, or .13 with a CUDA 13 driver) "
               "here: `pip install "
               "nvidia-cublas-cu12`, or name its folder in LD_LIBRARY_PATH";
#define FIND(name, symbol, parameters)                                                 \
    if (!(rig->lt.name = (__typeof__(rig->lt.name))dlsym(library, #symbol)))           \
        return "cuBLASLt lacks " #symbol;
    LT_FUNCTIONS(FIND)
#undef FIND
    lt_version_call get_version = (lt_version_call)dlsym(library, "cublasLtGetVersion");
    size_t version = get_version ? get_version() : 0;
    rig_print_library(rig, "cublaslt", (const void *)rig->lt.create,
                      arena_printf(&rig->arena, "%zu.%zu.%zu", version / 10000,
                                   version / 100 % 100, version % 100));
    return NULL;
}

/* cuBLASLt's own codes hide the GPU's error, which the driver still has. */
static bool lt_did(struct burn *burn, unsigned status)
{
    struct gpu *gpu = burn->gpu;
    if (status == 0 || !CU(gpu, finish, ))
        return status == 0;
    if (status == LT_API_NOT_SUPPORTED)
        return gpu_skip(gpu, "cuBLASLt has no %s product for it", burn->type->name);
    return gpu_skip(gpu, "cuBLASLt failed with status %u", status);
}

/* Fill a matrix with the random lines, over and over. */
static bool spread(struct burn *burn, cu_address *matrix, const void *lines,
                   size_t count)
{
    struct gpu *gpu = burn->gpu;
    size_t line = burn->problem.depth * burn->type->bytes,
           total = burn->problem.size * line, period = count * line;
    bool ok =
        CU(gpu, allocate, matrix, total) && CU(gpu, upload, *matrix, lines, period);
    for (size_t at = period; ok && at < total; at += period)
        ok = CU(gpu, copy, *matrix + at, *matrix,
                total - at < period ? total - at : period, NULL);
    return ok;
}

static bool prepare(struct burn *burn, struct arena *arena)
{
    struct gpu *gpu = burn->gpu;
    const struct datatype *type = burn->type;
    size_t free_bytes = 0, total = 0, size = PROBLEM_LARGEST;
    int32_t transposed = LT_API_TRANSPOSED;
    if (!CU(gpu, memory_info, &free_bytes, &total))
        return false;
    while (size > SMALLEST_SIZE && problem_bytes(size) > free_bytes)
        size /= 2;
    burn->problem = problem_make(arena, type, size);
    burn->workspace_bytes = size * size;
    size_t depth = burn->problem.depth,
           answer_bytes = PROBLEM_COLUMNS * size * sizeof(float);
    return spread(burn, &burn->a, burn->problem.rows, PROBLEM_ROWS) &&
           spread(burn, &burn->b, burn->problem.columns, PROBLEM_COLUMNS) &&
           CU(gpu, allocate, &burn->product, size * size * sizeof(float)) &&
           CU(gpu, allocate, &burn->workspace, burn->workspace_bytes) &&
           CU(gpu, allocate, &burn->answers, answer_bytes) &&
           CU(gpu, upload, burn->answers, burn->problem.answers, answer_bytes) &&
           lt_did(burn, burn->lt->create(&burn->handle)) &&
           lt_did(burn, burn->lt->new_operation(&burn->operation, type->compute,
                                                LT_API_FP32)) &&
           lt_did(burn, burn->lt->set(burn->operation, LT_API_TRANSPOSE_A, &transposed,
                                      sizeof transposed)) &&
           lt_did(burn, burn->lt->new_layout(&burn->input, type->element, depth, size,
                                             (int64_t)depth)) &&
           lt_did(burn, burn->lt->new_layout(&burn->output, LT_API_FP32, size, size,
                                             (int64_t)size));
}

static void *as_pointer(cu_address address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

static bool multiply(struct burn *burn, float scale)
{
    static const float none = 0;
    void *product = as_pointer(burn->product);
    return lt_did(burn, burn->lt->multiply(
                            burn->handle, burn->operation, &scale, as_pointer(burn->a),
                            burn->input, as_pointer(burn->b), burn->input, &none,
                            product, burn->output, product, burn->output, NULL,
                            as_pointer(burn->workspace), burn->workspace_bytes, NULL));
}

static bool check(struct burn *burn, float scale)
{
    size_t size = burn->problem.size;
    unsigned quads = (unsigned)(size * size / 4),
             period = (unsigned)(PROBLEM_COLUMNS * size / 4);
    return gpu_launch(burn->gpu, burn->gpu->check_product, NULL,
                      (void *[]){&burn->product, &quads, &burn->answers, &period,
                                 &scale, &burn->gpu->wrongs});
}

/* A check that did nothing would find nothing, so it must first find every element
 * different from a NaN. This also loads the library's kernel before the clock starts.
 */
static bool prove_check(struct burn *burn)
{
    size_t elements = burn->problem.size * burn->problem.size;
    struct wrongs wrongs;
    if (!multiply(burn, 4) || !check(burn, __builtin_nanf("")) ||
        !gpu_collect(burn->gpu, &wrongs))
        return false;
    return wrongs.count == elements ||
           gpu_skip(
               burn->gpu,
               "its check found %llu of %zu elements that were made wrong to try it",
               wrongs.count, elements);
}

static bool run_batch(struct burn *burn, int count, struct wrongs *wrongs)
{
    /* Each product differs from the last, so one that was never written shows. */
    static const float scales[] = {1, -1, 2, -2, 0.5F};
    size_t bytes = burn->problem.size * burn->problem.size * sizeof(float);
    for (int i = 0; i < count; i++, burn->products++) {
        float scale = scales[(size_t)burn->products % COUNT_OF(scales)];
        if (!multiply(burn, scale) ||
            (burn->products == 0 && !gpu_flip(burn->gpu, burn->product, bytes)) ||
            (!burn->gpu->rig->request->unchecked && !check(burn, scale)))
            return false;
    }
    return gpu_collect(burn->gpu, wrongs);
}

static void tell_stretch(struct burn *burn, int64_t least_us)
{
    int64_t now_us = clock_now_us();
    if (!burn->gpu->rig->request->is_beside || now_us - burn->told_us < least_us)
        return;
    gpu_print(burn->gpu,
              json_pack("{sI sI sI}", "done",
                        (json_int_t)(burn->products - burn->told_products), "from_us",
                        (json_int_t)burn->told_us, "until_us", (json_int_t)now_us));
    burn->told_products = burn->products;
    burn->told_us = now_us;
}

static void run_load(struct burn *burn)
{
    struct rig *rig = burn->gpu->rig;
    struct wrongs wrongs = {0};
    size_t size = burn->problem.size;
    int64_t began_us = clock_steady_us(), elapsed_us = 0;
    burn->told_us = clock_now_us();
    for (int count = 1; elapsed_us < rig->duration_us && !wrongs.count && !rig->stop;) {
        int64_t before_us = elapsed_us;
        if (!run_batch(burn, count, &wrongs))
            return;
        elapsed_us = clock_steady_us() - began_us;
        rig->begun += before_us == 0;
        tell_stretch(burn, STRETCH_US);
        count *=
            count < LARGEST_BATCH && 2 * (elapsed_us - before_us) < BATCH_US ? 2 : 1;
    }
    tell_stretch(burn, 0);
    for (word i = 0; i < wrongs.noted; i++) {
        json_t *json = mismatch_json(&wrongs.first[i]);
        word row = wrongs.first[i].at % size, column = wrongs.first[i].at / size;
        json_put_number(json, "row", (double)row);
        json_put_number(json, "column", (double)column);
        gpu_print(burn->gpu, json);
    }
    gpu_print(burn->gpu,
              json_pack("{sI sI sI sI sI}", "products", (json_int_t)burn->products,
                        "size", (json_int_t)size, "depth",
                        (json_int_t)burn->problem.depth, "elapsed_us",
                        (json_int_t)elapsed_us, "wrong", (json_int_t)wrongs.count));
}

static void work(struct gpu *gpu)
{
    struct arena arena = {0};
    struct burn burn = {gpu, &gpu->rig->lt, datatype_find(gpu->rig->request->datatype)};
    bool prepared = prepare(&burn, &arena) && prove_check(&burn);
    arena_release(&arena);
    if (prepared) {
        rig_start(gpu);
        run_load(&burn);
    }
    if (burn.input)
        burn.lt->free_layout(burn.input);
    if (burn.output)
        burn.lt->free_layout(burn.output);
    if (burn.operation)
        burn.lt->free_operation(burn.operation);
    if (burn.handle)
        burn.lt->destroy(burn.handle);
}

static void describe(const struct probe_request *request, json_t *start)
{
    json_put_text(start, "datatype", datatype_find(request->datatype)->name);
    json_put_bool(start, "checked", !request->unchecked);
    if (request->is_beside)
        json_put_bool(start, "beside", true);
}

static int check_request(const struct probe_request *request, struct error *err)
{
    return datatype_find(request->datatype)
               ? 0
               : error_set(err, "--datatype takes bf16, fp8 or tf32, not '%s'",
                           request->datatype);
}

static bool capture(FILE *out, const struct probe_request *request)
{
    static const struct load load = {"gpu-burn", DEFAULT_MS, describe, open_cublas,
                                     work};
    return rig_run(out, request, &load);
}

const struct probe probe_gpu_burn = {
    .name = "gpu-burn",
    .summary = "Tensor-core products on all GPUs, with every result checked",
    .tool = "shakedown-burn",
    .options =
        (const char *const[]){"duration", "wait", "datatype", "abort-temperature",
                              "abort-power", "flip", "unchecked", "beside", NULL},
    .check = check_request,
    .capture = capture,
};
