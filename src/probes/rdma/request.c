/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/rdma/request.h"

#include "base/text.h"
#include "base/units.h"

enum {
    BANDWIDTH_SIZE = 1 << 20,
    LATENCY_SIZE = 2,
    ATOMIC_SIZE = 8,
    LARGEST_SIZE = 1 << 30,
    DURATION_MS = 2000,
    WAIT_MS = 15000
};

const char *const rdma_options[] = {
    "serve",     "connect", "peer",      "bind",      "duration",      "wait",
    "device",    "port",    "op",        "latency",   "size",          "qps",
    "both-ways", "gpu",     "numa-node", "gid-index", "traffic-class", "rdma-cm",
    "srd",       "flags",   NULL};

static int read_size(struct arena *arena, const char *text, int64_t *size,
                     struct error *err)
{
    double bytes = 0;
    if (!text)
        return 0;
    if (!number_parse(text, &bytes) &&
        quantity_parse_as(arena, text, "B", &bytes, err) < 0)
        return error_wrap(err, "--size");
    if (bytes < 1 || bytes > LARGEST_SIZE)
        return error_set(err, "--size is from 1 B to 1 GiB");
    *size = (int64_t)bytes;
    return 0;
}

int rdma_request_read(struct arena *arena, const struct probe_request *request,
                      struct rdma_request *rdma, struct error *err)
{
    static const char *const ops[] = {"write", "read", "send", "atomic", NULL};
    const pair_list *options = &request->options;
    const char *op = pairs_get(options, "op"), *flags = pairs_get(options, "flags");
    *rdma = (struct rdma_request){
        .device = pairs_get(options, "device"),
        .port = 1,
        .op = op ? op : ops[0],
        .is_latency = pairs_get(options, "latency"),
        .qps = 1,
        .both_ways = pairs_get(options, "both-ways"),
        .gpu = pairs_get(options, "gpu"),
        .numa_node = -1,
        .gid_index = -1,
        .traffic_class = -1,
        .rdma_cm = pairs_get(options, "rdma-cm"),
        .srd = pairs_get(options, "srd"),
        .flags = flags ? text_split(arena, flags, ',') : (string_list){0},
        .duration_ms = request->duration_ms ? request->duration_ms : DURATION_MS,
        .wait_ms = request->wait_ms ? request->wait_ms : WAIT_MS};
    rdma->size = text_equal(op, "atomic") ? ATOMIC_SIZE
                 : rdma->is_latency       ? LATENCY_SIZE
                                          : BANDWIDTH_SIZE;
    if (text_index(rdma->op, ops) < 0)
        return error_set(err, "--op is write, read, send or atomic, not '%s'", op);
    if (!rdma->device || request->serve == (request->connect != NULL))
        return error_set(err, "give --device, and either --serve or --connect TOKEN");
    return probe_read_option(request, "--port", 1, 255, &rdma->port, err) < 0 ||
                   probe_read_option(request, "--qps", 1, 1024, &rdma->qps, err) < 0 ||
                   probe_read_option(request, "--numa-node", 0, 4095, &rdma->numa_node,
                                     err) < 0 ||
                   probe_read_option(request, "--gid-index", 0, 1023, &rdma->gid_index,
                                     err) < 0 ||
                   probe_read_option(request, "--traffic-class", 0, 255,
                                     &rdma->traffic_class, err) < 0
               ? -1
               : read_size(arena, pairs_get(options, "size"), &rdma->size, err);
}

int rdma_request_check(const struct probe_request *request, struct error *err)
{
    struct arena arena = {0};
    struct rdma_request rdma;
    int result = rdma_request_read(&arena, request, &rdma, err);
    arena_release(&arena);
    return result;
}
