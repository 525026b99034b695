/* SPDX-License-Identifier: Apache-2.0 */
/* The verbs probe: what the client and the server do, step by step. */

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "probes/rdma/machine.h"
#include "probes/verbs/verbs.h"

enum { MOST_BYTES = 1 << 30 };
/* What the server's own steps may add to a wait: the kernel's search for a route, and
 * CUDA's start on a node with many GPUs. */
enum { ROUTE_MS = 10000, GPU_START_MS = 90000 };
/* The client decides when a path is dead, so the server outwaits it by this much. */
enum { PATIENCE_MS = 120000 };
/* A process that dies gives up its memory before its sockets. */
enum { LAST_WORDS_US = 200000 };

static int read_flip(const struct probe_request *request, int64_t size, int64_t *bit,
                     struct error *err)
{
    const char *text = pairs_get(&request->options, "flip-bit");
    *bit = -1;
    if (text && request->serve)
        return error_set(err, "--flip-bit goes with --connect");
    if (text && (!integer_parse(text, bit) || *bit < 0 || *bit >= 8 * size))
        return error_set(err, "--flip-bit is from 0 to %lld, not '%s'",
                         (long long)(8 * size - 1), text);
    return 0;
}

static const char *beyond_us(const struct rdma_request *rdma)
{
    return !text_equal(rdma->op, "write")      ? "any --op but write"
           : rdma->both_ways                   ? "--both-ways"
           : rdma->rdma_cm                     ? "--rdma-cm"
           : rdma->srd                         ? "--srd"
           : rdma->is_latency && rdma->gpu     ? "--latency with --gpu"
           : rdma->is_latency && rdma->qps > 1 ? "--latency with several --qps"
           : rdma->size * rdma->qps > MOST_BYTES
               ? "more than 1 GiB of --size times --qps"
               : NULL;
}

static int check(const struct probe_request *request, struct error *err)
{
    struct arena arena = {0};
    struct rdma_request rdma;
    int64_t bit;
    int result = rdma_request_read(&arena, request, &rdma, err);
    arena_release(&arena);
    if (result < 0)
        return -1;
    if (beyond_us(&rdma))
        return error_set(err, "the probe verbs does not support %s", beyond_us(&rdma));
    return read_flip(request, rdma.size, &bit, err) < 0 ? -1
                                                        : tcp_check_ends(request, err);
}

/* Comes after the ends have met: they prepare side by side, and the server can tell the
 * client why it could not. */
static int prepare(struct end *end)
{
    if (getrandom(&end->seed, sizeof end->seed, 0) != (ssize_t)sizeof end->seed)
        return END_ERROR(end, "cannot make a pattern: %s", strerror(errno));
    machine_bind_numa(&end->arena, end->request.numa_node);
    return verbs_open_port(end) < 0 || verbs_make_region(end) < 0
               ? -1
               : verbs_make_pairs(end);
}

/* Give an order about a pattern. `wrong`, unless NULL, grows by the answer's count. */
static int order(struct end *end, const char *what, uint64_t seed, int64_t *wrong)
{
    if (verbs_say(end, json_pack("{ss sI}", "do", what, "seed", (json_int_t)seed)) < 0)
        return -1;
    json_t *answer = verbs_hear(end);
    if (!answer)
        return -1;
    int64_t count = json_get_clamped(answer, "wrong", -1, INT64_MAX / 4);
    json_decref(answer);
    if (wrong && count < 0)
        return END_ERROR(end, "the other end did not count the wrong words");
    if (wrong)
        *wrong += count;
    return 0;
}

/* To a writer, a server that has died looks like a dead path. */
static int doubt_fault(struct end *end)
{
    if (end->is_fault && verbs_is_spoken_to(end, LAST_WORDS_US))
        json_decref(verbs_hear(end));
    return -1;
}

/* One pattern, written to a poisoned target and then checked there. */
static int write_pass(struct end *end, int64_t duration_ms, int64_t flipped_bit,
                      struct transfer *transfer, int64_t *wrong)
{
    uint64_t seed = ++end->seed;
    if (verbs_fill(end, seed, false, flipped_bit) < 0 ||
        order(end, "poison", seed, NULL) < 0)
        return -1;
    return verbs_stream(end, duration_ms, transfer) < 0
               ? doubt_fault(end)
               : order(end, "count", seed, wrong);
}

static int join_server(FILE *out, struct end *end)
{
    const struct rdma_request *request = &end->request;
    json_t *own = verbs_describe(end);
    json_put_number(own, "busy_ms", (double)(request->duration_ms + request->wait_ms));
    end->stream.wait_ms += request->gpu ? GPU_START_MS : ROUTE_MS;
    json_t *other = verbs_say(end, own) < 0 ? NULL : verbs_hear(end),
           *path = other ? verbs_connect(end, other) : NULL;
    json_decref(other);
    if (!path)
        return -1;
    probe_print(out, path);
    return 0;
}

static int measure(FILE *out, struct end *end, const struct probe_request *request)
{
    const struct rdma_request *rdma = &end->request;
    struct transfer transfer = {0};
    int64_t wrong = 0, flipped_bit;
    /* The first pass warms the path up, and tells how much may be queued on it. */
    if (read_flip(request, rdma->size, &flipped_bit, &end->err) < 0 ||
        tcp_call(request, &end->stream, &end->err) < 0 || prepare(end) < 0 ||
        join_server(out, end) < 0 || write_pass(end, 0, -1, &transfer, &wrong) < 0)
        return -1;
    int result = write_pass(end, rdma->is_latency ? 0 : rdma->duration_ms, flipped_bit,
                            &transfer, &wrong);
    json_int_t passes = result == 0 ? 2 : 1;
    /* Wrong words that were found stand, whatever goes wrong later. */
    if (result == 0 || wrong)
        probe_print(out, json_pack("{sI sI}", "checked_words",
                                   passes * verbs_word_count(end), "wrong_words",
                                   (json_int_t)wrong));
    if (result < 0 || (rdma->is_latency && order(end, "echo", 0, NULL) < 0))
        return -1;
    json_t *timing = rdma->is_latency
                         ? verbs_ping(end)
                         : json_pack("{sI sI}", "bytes", (json_int_t)transfer.bytes,
                                     "elapsed_us", (json_int_t)transfer.elapsed_us);
    if (!timing)
        return doubt_fault(end);
    probe_print(out, timing);
    return order(end, "end", 0, NULL);
}

static int join_client(struct end *end)
{
    end->stream.wait_ms = end->request.wait_ms + PATIENCE_MS;
    json_t *other = verbs_hear(end), *path = other ? verbs_connect(end, other) : NULL;
    int64_t busy_ms = json_get_integer(other, "busy_ms", 0);
    if (busy_ms > 0 && busy_ms <= 2LL * TCP_LONGEST_MS)
        end->stream.wait_ms += busy_ms;
    bool joined = path;
    json_decref(other);
    json_decref(path);
    return joined ? verbs_say(end, verbs_describe(end)) : -1;
}

static int obey(struct end *end, const char *what, uint64_t seed)
{
    static const char *const orders[] = {"poison", "count", "echo", "end", NULL};
    int64_t wrong = -1;
    if (!what || text_index(what, orders) < 0)
        return END_ERROR(end, "the client gives an unknown order");
    if ((text_equal(what, "poison") && verbs_fill(end, seed, true, -1) < 0) ||
        (text_equal(what, "count") && verbs_count_wrong(end, seed, &wrong) < 0) ||
        verbs_say(end, json_pack("{sI}", "wrong", (json_int_t)wrong)) < 0)
        return -1;
    return text_equal(what, "echo") ? verbs_echo(end) : 0;
}

static int serve(FILE *out, struct end *end, const struct probe_request *request)
{
    if (tcp_admit(out, request, &end->stream, &end->err) < 0 || prepare(end) < 0 ||
        join_client(end) < 0)
        return -1;
    for (json_t *message; (message = verbs_hear(end));) {
        const char *what = json_copy_text(&end->arena, message, "do");
        uint64_t seed = (uint64_t)json_get_integer(message, "seed", 0);
        json_decref(message);
        if (obey(end, what, seed) < 0)
            return -1;
        if (text_equal(what, "end"))
            return 0;
    }
    return -1;
}

/* To close on unread data would reset the connection, and might lose the reason. So the
 * server stays until the client has left. */
static void tell_failure(struct end *end, bool stays)
{
    char unread[256];
    int64_t until_us = clock_steady_us() + (end->request.wait_ms + GPU_START_MS) * 1000;
    if (end->stream.fd < 0 || verbs_say(end, verbs_failure(end)) < 0)
        return;
    shutdown(end->stream.fd, SHUT_WR);
    while (stays && clock_steady_us() < until_us &&
           tcp_await(end->stream.fd, POLLIN, until_us) &&
           recv(end->stream.fd, unread, sizeof unread, 0) > 0)
        continue;
}

static void print_start(FILE *out, const struct probe_request *request,
                        const struct rdma_request *rdma)
{
    json_t *start = probe_first_line("verbs", VERBS_VERSION);
    json_put_text(start, "side", request->serve ? "server" : "client");
    json_put_text(start, "peer", request->peer);
    json_put_text(start, "device", rdma->device);
    json_put_text(start, "test", rdma->is_latency ? "latency" : "bandwidth");
    json_put_number(start, "size", (double)rdma->size);
    json_put_number(start, "qps", (double)rdma->qps);
    json_put_text(start, "memory", rdma->gpu ? "gpu" : "host");
    json_put_text(start, "gpu", rdma->gpu);
    probe_print(out, start);
}

static bool capture(FILE *out, const struct probe_request *request)
{
    struct end end = {0};
    bool done = rdma_request_read(&end.arena, request, &end.request, &end.err) == 0;
    end.stream = (struct stream){-1, end.request.wait_ms};
    print_start(out, request, &end.request);
    done = done && (request->serve ? serve : measure)(out, &end, request) == 0;
    probe_print(out, done ? json_pack("{ss}", "end", "verbs") : verbs_failure(&end));
    if (!done)
        tell_failure(&end, request->serve);
    if (end.stream.fd >= 0)
        close(end.stream.fd);
    verbs_close_port(&end);
    arena_release(&end.arena);
    return done;
}

const struct probe probe_verbs = {
    .name = "verbs",
    .summary =
        "RDMA write bandwidth or latency between two ports, with the data checked",
    .tool = "verbs",
    /* All of rdma_options, so that check() can say which it does not support. */
    .options = (const char *const[]){"serve",     "connect",       "peer",
                                     "bind",      "duration",      "wait",
                                     "device",    "port",          "op",
                                     "latency",   "size",          "qps",
                                     "both-ways", "gpu",           "numa-node",
                                     "gid-index", "traffic-class", "rdma-cm",
                                     "srd",       "flags",         "flip-bit",
                                     NULL},
    .check = check,
    .capture = capture,
};
