/* SPDX-License-Identifier: Apache-2.0 */
/* The writes: a stream of them for bandwidth, and one at a time for latency. */

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/stats.h"
#include "probes/verbs/verbs.h"

/* Small writes go in chains of which only the last reports its completion. */
enum { LONGEST_CHAIN = 16, CHAIN_BYTES = 256 << 10, POLLED_AT_ONCE = 32 };
/* What is queued must drain after the test, which on a slow link could take minutes. */
enum { QUEUED_US = 50000 };
enum { WARM_TRIPS = 10, FEWEST_TRIPS = 10, MOST_TRIPS = 10000 };
enum { SPINS = 4096, QUIET_US = 1000 };

static const struct verbs_operations *calls(const struct end *end)
{
    return (const void *)end->context;
}

/* Makes a write between two offsets of the regions. */
static void aim(const struct end *end, struct verbs_write *write, size_t from,
                size_t to)
{
    *write->sg_list = (struct verbs_sge){
        end->region.address + from, (uint32_t)end->request.size, end->region.key->lkey};
    write->num_sge = 1;
    write->opcode = VERBS_API_RDMA_WRITE;
    write->send_flags = (write->next ? 0 : VERBS_API_SIGNALED) |
                        (end->sends_inline ? VERBS_API_INLINE : 0);
    write->remote_addr = end->remote_address + to;
    write->rkey = end->remote_key;
}

/* Returns how many came, or -1. */
static int poll_completions(struct end *end, struct verbs_completion *done, int most)
{
    int count = calls(end)->poll_cq(end->completions, most, (void *)done);
    if (count < 0)
        return END_FAULT(end, "%s cannot report its completions", end->request.device);
    for (int i = 0; i < count; i++)
        if (done[i].status)
            return END_FAULT(
                end, "%sa write ended with '%s' (status %u, vendor's code 0x%x)",
                done[i].status == VERBS_API_RETRY_EXCEEDED ? "the path is dead: " : "",
                end->api.wc_status_str(done[i].status), done[i].status,
                done[i].vendor_err);
    return count;
}

static int post(struct end *end, size_t pair, struct verbs_write *first)
{
    struct ibv_send_wr *refused;
    struct verbs_completion done[POLLED_AT_ONCE];
    int code = calls(end)->post_send(end->pairs.items[pair], (void *)first, &refused);
    if (code == 0)
        return 0;
    /* A queue pair that has just failed may refuse more; its completion says why. */
    int count;
    while ((count = poll_completions(end, done, POLLED_AT_ONCE)) > 0)
        continue;
    return count < 0 ? -1 : END_FAULT(end, "ibv_post_send: %s", strerror(abs(code)));
}

static int check_progress(struct end *end, int64_t silent_us, const char *missing)
{
    return silent_us <= end->request.wait_ms * 1000
               ? 0
               : END_FAULT(end, "the path is dead: %s within %g s", missing,
                           (double)end->request.wait_ms / 1000);
}

struct flow {
    struct verbs_write chain[LONGEST_CHAIN];
    struct verbs_sge pieces[LONGEST_CHAIN];
    size_t length, depth;  /* writes in a chain, and in a queue */
    size_t *posted, *done; /* writes, for each queue pair */
    size_t queued;         /* chains, in all */
};

static size_t clamp(double value, size_t least, size_t most)
{
    return value > (double)most ? most : value < (double)least ? least : (size_t)value;
}

static void plan_flow(struct end *end, const struct transfer *pace, struct flow *flow)
{
    double size = (double)end->request.size, pairs = (double)end->pairs.count,
           rate = pace->elapsed_us ? (double)pace->bytes / (double)pace->elapsed_us : 0;
    size_t least = clamp((double)end->region.slots, 2, VERBS_QUEUE_DEPTH);
    flow->depth = clamp(rate * QUEUED_US / size / pairs, least, VERBS_QUEUE_DEPTH);
    flow->length =
        clamp(fmin(CHAIN_BYTES / size, (double)flow->depth / 4), 1, LONGEST_CHAIN);
    flow->posted = ARENA_ARRAY(&end->arena, size_t, end->pairs.count);
    flow->done = ARENA_ARRAY(&end->arena, size_t, end->pairs.count);
    for (size_t i = 0; i < flow->length; i++) {
        flow->chain[i].sg_list = &flow->pieces[i];
        flow->chain[i].next = i + 1 < flow->length ? &flow->chain[i + 1] : NULL;
    }
}

static int top_up(struct end *end, struct flow *flow, size_t pair, bool is_over)
{
    const struct region *region = &end->region;
    size_t *posted = &flow->posted[pair];
    while (*posted - flow->done[pair] + flow->length <= flow->depth &&
           (!is_over || *posted < region->slots)) {
        for (size_t i = 0; i < flow->length; i++) {
            size_t slot = pair * region->slots + (*posted)++ % region->slots;
            aim(end, &flow->chain[i], slot * region->stride, slot * region->stride);
            flow->chain[i].wr_id = pair;
        }
        if (post(end, pair, flow->chain) < 0)
            return -1;
        flow->queued++;
    }
    return 0;
}

/* The clock runs from the first write to the last acknowledgement, so no queue or
 * buffer can flatter the rate. */
int verbs_stream(struct end *end, int64_t duration_ms, struct transfer *pace)
{
    struct flow flow = {0};
    struct verbs_completion done[POLLED_AT_ONCE];
    plan_flow(end, pace, &flow);
    int64_t start_us = clock_steady_us(), heard_us = start_us, chains = 0;
    for (size_t pair = 0; pair < end->pairs.count; pair++)
        if (top_up(end, &flow, pair, duration_ms == 0) < 0)
            return -1;
    while (flow.queued) {
        int64_t asked_us = clock_steady_us();
        int count = poll_completions(end, done, POLLED_AT_ONCE);
        if (count < 0 || (count == 0 && check_progress(end, asked_us - heard_us,
                                                       "no write completed") < 0))
            return -1;
        if (count)
            heard_us = clock_steady_us();
        for (int i = 0; i < count; i++, chains++) {
            flow.done[done[i].wr_id] += flow.length;
            flow.queued--;
            if (top_up(end, &flow, done[i].wr_id,
                       heard_us - start_us >= duration_ms * 1000) < 0)
                return -1;
        }
    }
    *pace = (struct transfer){chains * (int64_t)flow.length * end->request.size,
                              heard_us > start_us ? heard_us - start_us : 1};
    return 0;
}

/* The last byte of a ping counts the round trips, and is never the zero that an inbox
 * starts with. */
static unsigned char mark_of(size_t trip)
{
    return (unsigned char)(trip % UINT8_MAX + 1);
}

/* Sends the outbox to the other end's inbox, and waits until it may be used again. */
static int send_mark(struct end *end, size_t trip)
{
    const struct region *region = &end->region;
    size_t outbox = region->slots * region->stride;
    struct verbs_sge piece;
    struct verbs_write write = {.sg_list = &piece};
    struct verbs_completion done;
    region->host[outbox + (size_t)end->request.size - 1] = mark_of(trip);
    aim(end, &write, outbox, outbox + region->stride);
    if (post(end, 0, &write) < 0)
        return -1;
    for (int64_t start_us = clock_steady_us();;) {
        int64_t silent_us = clock_steady_us() - start_us;
        for (int spin = 0; spin < SPINS; spin++) {
            int count = poll_completions(end, &done, 1);
            if (count)
                return count < 0 ? -1 : 0;
        }
        if (check_progress(end, silent_us, "no write completed") < 0)
            return -1;
    }
}

/* Returns whether the mark came, before the time was up or the other end spoke. System
 * calls would show in the latency, so they wait until it is long anyway. */
static bool await_mark(struct end *end, size_t trip, int64_t wait_ms)
{
    const struct region *region = &end->region;
    const unsigned char *last =
        region->host + (region->slots + 1) * region->stride + end->request.size - 1;
    unsigned char mark = mark_of(trip);
    for (int64_t start_us = clock_steady_us();;) {
        int64_t silent_us = clock_steady_us() - start_us;
        for (int spin = 0; spin < SPINS; spin++)
            if (__atomic_load_n(last, __ATOMIC_ACQUIRE) == mark)
                return true;
        if (silent_us < QUIET_US)
            continue;
        if (silent_us > wait_ms * 1000 || verbs_is_spoken_to(end, 0))
            return false;
        sched_yield();
    }
}

static int64_t steady_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static json_t *summarise(double *halves_us, size_t count)
{
    double median = stats_median(halves_us, count);
    stats_sort(halves_us, count);
    return json_pack("{si sf sf sf sf}", "round_trips", (int)count, "median_us", median,
                     "mean_us", stats_mean(halves_us, count), "p99_us",
                     halves_us[(count * 99 + 99) / 100 - 1], "p999_us",
                     halves_us[(count * 999 + 999) / 1000 - 1]);
}

json_t *verbs_ping(struct end *end)
{
    double *halves_us = ARENA_ARRAY(&end->arena, double, WARM_TRIPS + MOST_TRIPS);
    memset(halves_us, 0xff,
           sizeof(double) * (WARM_TRIPS + MOST_TRIPS)); /* page it in */
    int64_t now_ns = steady_ns(),
            until_ns = now_ns + end->request.duration_ms * 1000000;
    size_t trip = 0;
    for (; trip < WARM_TRIPS + FEWEST_TRIPS ||
           (trip < WARM_TRIPS + MOST_TRIPS && now_ns < until_ns);
         trip++) {
        int64_t sent_ns = now_ns;
        if (send_mark(end, trip) < 0)
            return NULL;
        if (!await_mark(end, trip, end->request.wait_ms)) {
            check_progress(end, INT64_MAX, "no answer came");
            return NULL;
        }
        now_ns = steady_ns();
        halves_us[trip] = (double)(now_ns - sent_ns) / 2000;
    }
    return summarise(halves_us + WARM_TRIPS, trip - WARM_TRIPS);
}

int verbs_echo(struct end *end)
{
    for (size_t trip = 0; await_mark(end, trip, end->stream.wait_ms); trip++)
        if (send_mark(end, trip) < 0)
            return -1;
    return 0;
}
