/* SPDX-License-Identifier: Apache-2.0 */
/* The collectives of an NCCL whose ranks share a file. Each is done when it returns. */

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "fake_nccl.h"

enum { EVERY_RANK = -1, NO_RANK = -2 };

/* Every rank shows `shown` elements. This one takes `count` of them from `first` on,
 * from one rank or from each, and adds them up or sets them one after another. */
struct exchange {
    const float *from;
    float *to;
    size_t shown, first, count;
    int source;
    bool adds;
};

struct pairing {
    const float *from;
    float *to;
};

static struct {
    struct pairing peers[FAKE_MOST_RANKS];
    size_t count;
    nccl_comm comm;
    cu_stream stream;
} group;

/* The probe's barrier has one element, and is spared. */
static bool spoils(nccl_comm comm, const struct exchange *exchange, const char *fault)
{
    return exchange->shown > 1 && fake_suffers(comm, fault);
}

static void take(nccl_comm comm, const struct exchange *exchange, size_t start,
                 size_t end)
{
    size_t low = start > exchange->first ? start : exchange->first,
           high = exchange->first + exchange->count;
    bool omits = spoils(comm, exchange, "omit"), swaps = spoils(comm, exchange, "swap"),
         from_all = exchange->source == EVERY_RANK;
    high = end < high ? end : high;
    for (int rank = 0; rank < comm->ranks - omits; rank++) {
        const float *slot = comm->fabric->slots[swaps && rank < 2 ? 1 - rank : rank];
        size_t block = from_all && !exchange->adds ? (size_t)rank * exchange->count : 0;
        for (size_t i = low; i < high && (from_all || rank == exchange->source); i++) {
            float *to = &exchange->to[block + i - exchange->first];
            *to = exchange->adds && rank ? *to + slot[i - start] : slot[i - start];
        }
    }
}

static unsigned pass(nccl_comm comm, struct exchange exchange)
{
    float *own = comm->fabric->slots[comm->rank];
    unsigned status = 0;
    for (size_t start = 0; start < exchange.shown && !status; start += FAKE_SLOT) {
        size_t count =
            exchange.shown - start < FAKE_SLOT ? exchange.shown - start : FAKE_SLOT;
        if (exchange.from && !spoils(comm, &exchange, "stale"))
            memcpy(own, exchange.from + start, count * sizeof *own);
        if ((status = fake_meet(comm)))
            break;
        if (!spoils(comm, &exchange, "idle"))
            take(comm, &exchange, start, start + count);
        status = fake_meet(comm);
    }
    return status;
}

static void hold(const char *path)
{
    static double first_s;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    double now_s = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
    first_s = first_s ? first_s : now_s;
    while (path && now_s - first_s > 1.2 && truncate(path, 1) == 0)
        usleep(50000);
}

/* Returns false if the call is over, with `status`. */
static bool begin(nccl_comm comm, cu_stream stream, const char *function, size_t count,
                  unsigned *status)
{
    comm->calls++;
    fake_log_call(comm, function, count * sizeof(float));
    if ((*status = fake_enter(comm)))
        return false;
    if (getenv("FAKE_JAM_CALL") && comm->calls >= fake_setting("FAKE_JAM_CALL", 0)) {
        comm->is_jammed = true;
        fake_jam(stream);
        return false;
    }
    hold(getenv("FAKE_HOLD"));
    long delay_us = fake_setting("FAKE_CALL_US", 0);
    if (fake_is_listed("FAKE_SLOW_NODES") || fake_suffers(comm, "slow"))
        delay_us += fake_setting("FAKE_SLOW_US", 20000);
    if (delay_us)
        usleep((useconds_t)delay_us);
    return true;
}

static unsigned run(nccl_comm comm, cu_stream stream, const char *function,
                    unsigned type, struct exchange exchange)
{
    unsigned status = NCCL_API_INVALID_ARGUMENT;
    return type == NCCL_API_FLOAT &&
                   begin(comm, stream, function, exchange.count, &status)
               ? pass(comm, exchange)
               : status;
}

unsigned ncclAllReduce(const void *from, void *to, size_t count, unsigned type,
                       unsigned op, nccl_comm comm, cu_stream stream)
{
    return op + run(comm, stream, "AllReduce", type,
                    (struct exchange){from, to, count, 0, count, EVERY_RANK, true});
}

unsigned ncclReduceScatter(const void *from, void *to, size_t count, unsigned type,
                           unsigned op, nccl_comm comm, cu_stream stream)
{
    return op + run(comm, stream, "ReduceScatter", type,
                    (struct exchange){from, to, count * comm->ranks, count * comm->rank,
                                      count, EVERY_RANK, true});
}

unsigned ncclAllGather(const void *from, void *to, size_t count, unsigned type,
                       nccl_comm comm, cu_stream stream)
{
    const char *forced = getenv("NCCL_ALGO");
    if (forced && !strcasecmp(forced, "tree")) /* only all-reduce has one */
        return NCCL_API_INVALID_USAGE;
    return run(comm, stream, "AllGather", type,
               (struct exchange){from, to, count, 0, count, EVERY_RANK});
}

unsigned ncclBroadcast(const void *from, void *to, size_t count, unsigned type,
                       int root, nccl_comm comm, cu_stream stream)
{
    return run(comm, stream, "Broadcast", type,
               (struct exchange){from, to, count, 0, count, root});
}

unsigned ncclReduce(const void *from, void *to, size_t count, unsigned type,
                    unsigned op, int root, nccl_comm comm, cu_stream stream)
{
    return op + run(comm, stream, "Reduce", type,
                    (struct exchange){from, to, count, 0, count,
                                      comm->rank == root ? EVERY_RANK : NO_RANK, true});
}

unsigned ncclGroupStart(void)
{
    if (group.comm)
        memset(group.peers, 0, (size_t)group.comm->ranks * sizeof *group.peers);
    return 0;
}

unsigned ncclSend(const void *from, size_t count, unsigned type, int peer,
                  nccl_comm comm, cu_stream stream)
{
    group.peers[peer].from = from;
    group.count = count;
    group.comm = comm;
    group.stream = stream;
    return type == NCCL_API_FLOAT ? 0 : NCCL_API_INVALID_ARGUMENT;
}

unsigned ncclRecv(void *to, size_t count, unsigned type, int peer, nccl_comm comm,
                  cu_stream stream)
{
    group.peers[peer].to = to;
    return type == NCCL_API_FLOAT && count == group.count && comm == group.comm &&
                   stream == group.stream
               ? 0
               : NCCL_API_INVALID_ARGUMENT;
}

/* In each turn, all send to the rank that is so far ahead. */
unsigned ncclGroupEnd(void)
{
    nccl_comm comm = group.comm;
    unsigned status = 0;
    if (!begin(comm, group.stream, NULL, group.count, &status))
        return status;
    for (int turn = 0; turn < comm->ranks && !status; turn++) {
        int source = (comm->rank + comm->ranks - turn) % comm->ranks;
        if (group.peers[source].to)
            status = pass(comm, (struct exchange){
                                    group.peers[(comm->rank + turn) % comm->ranks].from,
                                    group.peers[source].to, group.count, 0, group.count,
                                    source});
    }
    return status;
}
