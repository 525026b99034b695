/* SPDX-License-Identifier: Apache-2.0 */
/* Bandwidth between the host and each GPU, and between each two GPUs, with the data
 * checked. */

#include <stdlib.h>
#include <unistd.h>

#include "base/stats.h"
#include "probes/gpu/rig.h"

enum {
    LARGEST_BUFFER = 256 << 20,
    PEER_MS = 10,
    HOST_MS = 60, /* longer, since the host's other work disturbs these */
    TIMINGS = 3,
    MOST_COPIES = 40,

    POLL_US = 5000,
    PAGE = 4096
};

/* Each GPU has two of everything, for copies that oppose each other. */
struct buffers {
    size_t bytes;
    cu_address device[2], host[2];
    cu_stream streams[2];
    cu_event began[2], ended[2];
    int cells; /* printed so far */
};

/* One stream of copies, which `gpu` carries out. */
struct lane {
    struct gpu *gpu, *peer; /* the peer may be NULL */
    int side;
    const char *op;
    cu_address to, from;
    struct gpu *writer, *checker; /* of the source and of the destination */
};

struct trial {
    struct lane *lanes;
    size_t count;
    bool by_kernel;
    const char *direction, *measured;
};

struct leader {
    struct gpu **gpus;
    size_t count, bytes;
    bool is_host_only;
    word patterns; /* used so far */
    struct arena arena;
};

static struct buffers *buffers_of(const struct gpu *gpu)
{
    return gpu->own;
}

static bool prepare(struct gpu *gpu, struct buffers *buffers)
{
    size_t free_bytes = 0, total = 0;
    if (!CU(gpu, memory_info, &free_bytes, &total))
        return false;
    buffers->bytes =
        free_bytes / 8 < LARGEST_BUFFER ? free_bytes / 8 / PAGE * PAGE : LARGEST_BUFFER;
    for (int side = 0; side < 2; side++) {
        void *host = NULL;
        if (!CU(gpu, allocate, &buffers->device[side], buffers->bytes) ||
            !CU(gpu, allocate_host, &host, buffers->bytes,
                CU_API_HOST_PORTABLE | CU_API_HOST_MAPPED) ||
            !CU(gpu, new_stream, &buffers->streams[side], CU_API_STREAM_NON_BLOCKING) ||
            !CU(gpu, new_event, &buffers->began[side], 0) ||
            !CU(gpu, new_event, &buffers->ended[side], 0))
            return false;
        buffers->host[side] = (uintptr_t)host;
    }
    return gpu_prove_sweep(gpu, buffers->device[0], buffers->bytes);
}

static bool use(struct gpu *gpu)
{
    return CU(gpu, set_current, gpu->context);
}

/* Queue copies on each lane, turn by turn, so that they all run at once. */
static bool queue(const struct trial *trial, size_t bytes, int copies)
{
    word twins = bytes / (2 * sizeof(word));
    for (size_t i = 0; i < trial->count * (size_t)copies; i++) {
        struct lane *lane = &trial->lanes[i % trial->count];
        struct gpu *gpu = lane->gpu;
        cu_stream stream = buffers_of(gpu)->streams[lane->side];
        if (!use(gpu) ||
            !(trial->by_kernel ? gpu_launch(gpu, gpu->move, stream,
                                            (void *[]){&lane->to, &lane->from, &twins})
                               : CU(gpu, copy, lane->to, lane->from, bytes, stream)))
            return false;
    }
    return true;
}

static bool mark(const struct trial *trial, bool is_end)
{
    for (const struct lane *lane = trial->lanes; lane < trial->lanes + trial->count;
         lane++) {
        struct buffers *buffers = buffers_of(lane->gpu);
        if (!use(lane->gpu) ||
            !CU(lane->gpu, record,
                (is_end ? buffers->ended : buffers->began)[lane->side],
                buffers->streams[lane->side]))
            return false;
    }
    return true;
}

/* Copies before and after the timed ones keep each lane loaded while the others are
 * timed. */
static bool time_lanes(const struct trial *trial, size_t bytes, int copies, float *ms)
{
    if (!queue(trial, bytes, 1) || !mark(trial, false) ||
        !queue(trial, bytes, copies) || !mark(trial, true) ||
        !queue(trial, bytes, trial->count > 1 ? copies : 0))
        return false;
    for (size_t i = 0; i < trial->count; i++) {
        const struct lane *lane = &trial->lanes[i];
        struct buffers *buffers = buffers_of(lane->gpu);
        if (!use(lane->gpu) || !CU(lane->gpu, finish, ) ||
            !CU(lane->gpu, elapsed, &ms[i], buffers->began[lane->side],
                buffers->ended[lane->side]))
            return false;
    }
    return true;
}

static json_t *new_cell(const struct trial *trial, const struct lane *lane)
{
    buffers_of(lane->gpu)->cells++;
    json_t *json = json_pack("{ss ss ss ss}", "op", lane->op, "method",
                             trial->by_kernel ? "kernel" : "copy-engine", "direction",
                             trial->direction, "measured", trial->measured);
    if (lane->peer)
        json_put_number(json, "peer_gpu", lane->peer->index);
    return json;
}

/* Send fresh data, time that many copies of it, and check what the last has left. */
static bool run_round(struct leader *leader, const struct trial *trial, int copies,
                      float *ms, word *wrong)
{
    word first = leader->patterns + 1;
    for (const struct lane *lane = trial->lanes; lane < trial->lanes + trial->count;
         lane++) {
        struct pattern fresh = {++leader->patterns << 40, 0};
        if (!use(lane->writer) ||
            !gpu_sweep(lane->writer, lane->from, leader->bytes, SWEEP_WRITES, fresh,
                       fresh) ||
            !CU(lane->writer, finish, ))
            return false;
    }
    if (trial->lanes->gpu->rig->stop || !time_lanes(trial, leader->bytes, copies, ms))
        return false;
    for (size_t i = 0; i < trial->count; i++) {
        const struct lane *lane = &trial->lanes[i];
        struct pattern sent = {(first + i) << 40, 0};
        struct wrongs wrongs;
        if (!use(lane->checker) ||
            !gpu_sweep(lane->checker, lane->to, leader->bytes, SWEEP_CHECKS, sent,
                       sent) ||
            !gpu_collect(lane->checker, &wrongs))
            return false;
        wrong[i] += wrongs.count;
    }
    return true;
}

static bool run_trial(struct leader *leader, const struct trial *trial)
{
    float *ms = ARENA_ARRAY(&leader->arena, float, TIMINGS * trial->count),
          timed_ms = trial->lanes->peer ? PEER_MS : HOST_MS;
    word *wrong = ARENA_ARRAY(&leader->arena, word, trial->count);
    trial->lanes->gpu->rig->trials++;
    if (!run_round(leader, trial, 1, ms, wrong))
        return false;
    int copies =
        ms[0] * MOST_COPIES < timed_ms ? MOST_COPIES : 2 + (int)(timed_ms / ms[0]);
    for (size_t timing = 0; timing < TIMINGS; timing++)
        if (!run_round(leader, trial, copies, ms + timing * trial->count, wrong))
            return false;
    for (size_t i = 0; i < trial->count; i++) {
        double times[TIMINGS];
        for (size_t timing = 0; timing < TIMINGS; timing++)
            times[timing] = ms[timing * trial->count + i];
        json_t *json = new_cell(trial, &trial->lanes[i]);
        json_put_number(json, "bytes", (double)leader->bytes * copies);
        json_put_number(json, "elapsed_ns",
                        (double)(int64_t)(1e6 * stats_median(times, TIMINGS)));
        json_put_number(json, "wrong", (double)wrong[i]);
        gpu_print(trial->lanes[i].gpu, json);
    }
    return true;
}

/* Side 0 goes to the GPU, and side 1 comes from it. */
static struct lane host_lane(struct gpu *gpu, int side)
{
    cu_address device = buffers_of(gpu)->device[side],
               host = buffers_of(gpu)->host[side];
    return side == 0 ? (struct lane){gpu,    NULL, side, "host_to_device",
                                     device, host, gpu,  gpu}
                     : (struct lane){gpu,  NULL,   side, "device_to_host",
                                     host, device, gpu,  gpu};
}

static bool run_host_trials(struct leader *leader)
{
    struct lane *all = ARENA_ARRAY(&leader->arena, struct lane, leader->count);
    for (size_t i = 0; i < leader->count; i++) {
        struct gpu *gpu = leader->gpus[i];
        struct lane both[] = {host_lane(gpu, 0), host_lane(gpu, 1)};
        for (int kind = 0; kind < (leader->is_host_only ? 2 : 4); kind++)
            if (!run_trial(leader, &(struct trial){&both[kind % 2], 1, kind >= 2,
                                                   "one-way", "one-at-a-time"}))
                return false;
        if (!leader->is_host_only &&
            !run_trial(leader,
                       &(struct trial){both, 2, false, "opposed", "one-at-a-time"}))
            return false;
        /* Now, before an idle link drops its speed. */
        gpu_print(
            gpu,
            json_pack(
                "{so so}", "pcie_generation",
                json_quantity(sensors_pcie_generation(&gpu->rig->sensors, gpu->sensor)),
                "pcie_width",
                json_quantity(sensors_pcie_width(&gpu->rig->sensors, gpu->sensor))));
    }
    for (int side = 0; side < 2 && !leader->is_host_only; side++) {
        for (size_t i = 0; i < leader->count; i++)
            all[i] = host_lane(leader->gpus[i], side);
        if (!run_trial(leader, &(struct trial){all, leader->count, false, "one-way",
                                               "together"}))
            return false;
    }
    return true;
}

static struct lane peer_lane(struct gpu *gpu, struct gpu *peer, bool reads)
{
    struct gpu *source = reads ? peer : gpu, *destination = reads ? gpu : peer;
    return (struct lane){gpu,
                         peer,
                         0,
                         reads ? "peer_read" : "peer_write",
                         buffers_of(destination)->device[1],
                         buffers_of(source)->device[0],
                         source,
                         destination};
}

/* Without it the driver would copy through the host, and nothing would say so. */
static bool open_path(struct gpu *gpu, struct gpu *peer)
{
    int can = 0;
    return gpu->rig->cu.can_reach(&can, gpu->device, peer->device) == 0 && can &&
           use(gpu) && gpu->rig->cu.reach(peer->context, 0) == 0;
}

static bool run_pair_trials(struct leader *leader, struct gpu *a, struct gpu *b)
{
    bool direct = open_path(a, b) && open_path(b, a);
    struct lane writes[] = {peer_lane(a, b, false), peer_lane(b, a, false)},
                reads[] = {peer_lane(a, b, true), peer_lane(b, a, true)};
    const struct trial trials[] = {{&writes[0], 1, false, "one-way", "one-at-a-time"},
                                   {&writes[1], 1, false, "one-way", "one-at-a-time"},
                                   {&reads[0], 1, false, "one-way", "one-at-a-time"},
                                   {&reads[1], 1, false, "one-way", "one-at-a-time"},
                                   {&writes[0], 1, true, "one-way", "one-at-a-time"},
                                   {&writes[1], 1, true, "one-way", "one-at-a-time"},
                                   {writes, 2, false, "opposed", "one-at-a-time"}};
    gpu_print(a, json_pack("{si}", "pairs_with", b->index));
    for (const struct trial *trial = trials; trial < trials + COUNT_OF(trials);
         trial++) {
        if (direct && !run_trial(leader, trial))
            return false;
        for (size_t i = 0; !direct && i < trial->count; i++) {
            json_t *json = new_cell(trial, &trial->lanes[i]);
            json_put_text(json, "absent", "the two GPUs have no direct path");
            gpu_print(trial->lanes[i].gpu, json);
        }
    }
    return true;
}

static void lead(struct rig *rig)
{
    struct leader leader = {.bytes = LARGEST_BUFFER,
                            .is_host_only =
                                pairs_get(&rig->request->options, "host-only")};
    leader.gpus = ARENA_ARRAY(&leader.arena, struct gpu *, rig->gpu_count);
    for (struct gpu *gpu = rig->gpus; gpu < rig->gpus + rig->gpu_count; gpu++) {
        if (!gpu->own)
            continue;
        while (gpu->phase != GPU_LOADED && !rig->stop)
            usleep(POLL_US);
        leader.gpus[leader.count++] = gpu;
        leader.bytes = buffers_of(gpu)->bytes < leader.bytes ? buffers_of(gpu)->bytes
                                                             : leader.bytes;
    }
    bool ok = run_host_trials(&leader);
    for (size_t a = 0; a < leader.count && !leader.is_host_only; a++)
        for (size_t b = a + 1; ok && b < leader.count; b++)
            ok = run_pair_trials(&leader, leader.gpus[a], leader.gpus[b]);
    for (size_t i = 0; ok && i < leader.count; i++)
        gpu_print(leader.gpus[i],
                  json_pack("{si}", "cells", buffers_of(leader.gpus[i])->cells));
    arena_release(&leader.arena);
}

/* Each thread allocates beside its own GPU. The first then drives them all, and the
 * others keep their buffers until it has ended. */
static void work(struct gpu *gpu)
{
    struct buffers buffers = {0};
    if (!prepare(gpu, &buffers))
        return;
    gpu->own = &buffers;
    rig_start(gpu);
    struct gpu *first = gpu->rig->gpus;
    while (!first->own)
        first++;
    if (first == gpu && !gpu->rig->stop)
        lead(gpu->rig);
    while (first != gpu && first->phase != GPU_DONE)
        usleep(POLL_US);
}

static bool capture(FILE *out, const struct probe_request *request)
{
    static const struct load load = {"gpu-copy", .work = work, .is_led = true};
    return rig_run(out, request, &load);
}

const struct probe probe_gpu_copy = {
    .name = "gpu-copy",
    .summary = "Host and peer bandwidth of all GPUs, by copy engine and by kernel",
    .tool = "shakedown-copy",
    .options = (const char *const[]){"wait", "abort-temperature", "abort-power",
                                     "host-only", NULL},
    .capture = capture,
};
