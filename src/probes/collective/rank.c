/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/collective/rank.h"

#include <nettle/base16.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "probes/gpu/sensors.h"

void rank_does(struct rank *rank, enum activity activity)
{
    board_set(&rank->board->activity, activity);
    board_count(&rank->board->steps);
}

void rank_tell(struct rank *rank, json_t *message)
{
    fflush(stdout);
    rank_does(rank, ACTIVITY_IDLE);
    mail_send(rank->mail, message);
    mail_flush(rank->mail);
    rank_does(rank, ACTIVITY_OWN);
}

static json_t *await_order(struct rank *rank)
{
    rank_does(rank, ACTIVITY_IDLE);
    json_t *order = mail_await(rank->mail);
    if (!order)
        _exit(1);
    rank_does(rank, ACTIVITY_OWN);
    return order;
}

static _Noreturn void give_up(struct rank *rank, json_t *message)
{
    rank_tell(rank, message);
    for (;;)
        json_decref(await_order(rank));
}

void rank_skip(struct rank *rank, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *reason = arena_vprintf(&rank->arena, format, args);
    va_end(args);
    give_up(rank, json_pack("{so}", "skipped",
                            json_text(arena_printf(&rank->arena, "rank %d: %s",
                                                   rank->number, reason))));
}

/* `is_own`: no peer and no path can have caused it. */
static _Noreturn void fail(struct rank *rank, const char *text, bool is_own)
{
    give_up(rank, json_pack("{so sb}", "error", json_text(text), "own", is_own));
}

void rank_check_gpu(struct rank *rank, const char *call, unsigned status)
{
    if (status == 0)
        return;
    const char *text = arena_printf(
        &rank->arena, "%s (%u) in the call '%s'%s",
        vendor_error_name(&rank->vendor, status), status, call,
        status == CU_API_SYSTEM_NOT_READY ? "; is nvidia-fabricmanager running?" : "");
    if (status == RUNTIME_API_NO_MEMORY ||
        (!rank->is_ready && status != CU_API_ECC_UNCORRECTABLE &&
         status != CU_API_NVLINK_UNCORRECTABLE))
        rank_skip(rank, "%s", text);
    fail(rank, text, true);
}

void rank_check_nccl(struct rank *rank, const char *call, unsigned status)
{
    /* NCCL takes no other algorithm where the forced one cannot do a collective. */
    const char *forced = status != NCCL_API_INVALID_USAGE ? NULL
                         : getenv("NCCL_ALGO")            ? "NCCL_ALGO"
                                                          : "NCCL_PROTO";
    if (forced && getenv(forced))
        rank_skip(rank, "the library refuses the call '%s', and %s is set to %.80s",
                  call, forced, getenv(forced));
    if (status)
        fail(rank,
             arena_printf(&rank->arena, "%s error %u in the call '%s': %s",
                          rank->vendor.is_amd ? "RCCL" : "NCCL", status, call,
                          rank->vendor.nccl.error_name(status)),
             status == NCCL_API_GPU_ERROR || status == NCCL_API_INVALID_ARGUMENT ||
                 status == NCCL_API_INVALID_USAGE);
}

static void move_near(unsigned index)
{
    struct sensors sensors = {0};
    struct sensor_identity identity;
    unsigned count = 0;
    if (!sensors_open(&sensors, &count) &&
        !sensors_identify(&sensors, index, &identity))
        sensors_move_near(&sensors, identity.device);
}

static void take_gpu(struct rank *rank, const json_t *gpu)
{
    int device = 0, index = (int)json_get_integer(gpu, "gpu", 0);
    cu_context context = NULL;
    if (!rank->vendor.is_amd)
        move_near((unsigned)index);
    GPU(rank, init, 0);
    if (rank->vendor.runtime.device_at(&device, json_get_text(gpu, "pci")) != 0)
        rank_skip(rank, "the runtime does not offer GPU %d%s", index,
                  getenv("CUDA_VISIBLE_DEVICES") ? ", and CUDA_VISIBLE_DEVICES is set"
                                                 : "");
    if (rank->vendor.is_amd) {
        rank_check_gpu(rank, "choose", rank->vendor.hip.choose(device));
    } else {
        CUDA(rank, retain, &context, device);
        CUDA(rank, set_current, context);
    }
    rank_does(rank, ACTIVITY_OWN);
    GPU(rank, new_stream, &rank->stream, CU_API_STREAM_NON_BLOCKING);
    for (size_t i = 0; i < COUNT_OF(rank->events); i++)
        GPU(rank, new_event, &rank->events[i], 0);
    GPU(rank, allocate, &rank->vote, ELEMENT);
    data_prepare(rank, device);
}

static json_t *reached(enum milestone milestone)
{
    return json_pack("{si}", "reached", milestone);
}

static void tell_ready(struct rank *rank)
{
    size_t free_bytes = 0, total = 0;
    json_t *message = reached(MILESTONE_READY);
    GPU(rank, memory_info, &free_bytes, &total);
    json_put_number(message, "free_bytes", (double)free_bytes);
    json_put_number(message, "pid", getpid());
    rank->is_ready = true;
    if (rank->number == 0) {
        nccl_id id;
        char text[2 * sizeof id + 1] = "";
        NCCL(rank, new_id, &id);
        base16_encode_update(text, sizeof id, (const uint8_t *)&id);
        json_put_text(message, "id", text);
    }
    rank_tell(rank, message);
}

static void join(struct rank *rank, const char *text)
{
    nccl_id id;
    struct base16_decode_ctx decoder;
    size_t length = sizeof id;
    base16_decode_init(&decoder);
    if (!text || strlen(text) != 2 * sizeof id ||
        !base16_decode_update(&decoder, &length, (uint8_t *)&id, 2 * sizeof id, text))
        fail(rank, "the communicator's id came damaged", false);
    rank_does(rank, ACTIVITY_CALLING);
    NCCL(rank, join, &rank->comm, rank->count, id, rank->number);
    rank_tell(rank, reached(MILESTONE_JOINED));
    calls_vote(rank, false);
    rank_tell(rank, reached(MILESTONE_CONNECTED));
}

void rank_place(struct rank *rank, const json_t *launch, size_t index)
{
    rank->number =
        (int)(json_get_clamped(launch, "first_rank", 0, MOST_RANKS) + (int64_t)index);
    rank->count = (int)json_get_clamped(launch, "all_ranks", 0, MOST_RANKS);
}

void rank_run(struct rank *rank, const json_t *gpu, bool is_amd)
{
    const char *problem = vendor_open(&rank->arena, &rank->vendor, is_amd);
    if (problem)
        rank_skip(rank, "%s", problem);
    take_gpu(rank, gpu);
    tell_ready(rank);
    json_t *order = await_order(rank);
    if (rank->number >= rank->count || !plan_is_sound(json_object_get(order, "go")))
        fail(rank, "the leader's order makes no sense", false);
    size_t bytes = (size_t)json_get_integer(order, "bytes", 0);
    GPU(rank, allocate, &rank->send, bytes);
    GPU(rank, allocate, &rank->receive, bytes);
    join(rank, json_get_text(order, "id"));
    json_decref(await_order(rank));
    sweeps_run(rank, json_object_get(order, "go"));
    rank_tell(rank, reached(MILESTONE_FINISHED));
    /* Only now is it sure that no peer needs this one. The switches hold resources for
     * a communicator, which the next job may want at once. */
    json_decref(await_order(rank));
    rank->vendor.nccl.leave(rank->comm);
    _exit(0);
}
