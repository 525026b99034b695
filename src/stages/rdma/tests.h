/* SPDX-License-Identifier: Apache-2.0 */
/* The kinds of test that a contract's gates ask of the fabric, and the task for one
 * path. */
#pragma once

#include "analysis/pairing.h"
#include "stages/rdma/ports.h"

struct fabric_test {
    const char *name; /* says all that follows */
    const char *op;   /* NULL for TCP */
    bool is_latency, on_gpu, both_ways;
    int64_t size, qps;
    enum coverage coverage;
    double floor; /* of its bandwidth, in Gb/s; 0 if no gate sets a fixed one */
};
typedef VEC(struct fabric_test) fabric_tests;

enum { MOST_FABRIC_TESTS = 256 };
/* One more than that, if the gates ask for too many. */
fabric_tests tests_wanted(struct arena *arena, const struct contract *contract);
/* Whether there are tests, and our own probes can do them all. */
bool tests_spare_perftest(const struct contract *contract);
/* The small test from host memory that comes first. */
struct fabric_test tests_first(struct arena *arena, const struct contract *contract);

struct fabric_path {
    const struct fabric_node *node, *peer;
    size_t rail, peer_rail;
};

/* `occasion` tells it from other tests of the same path, and `label` marks its results.
 */
struct task tests_task(struct arena *arena, const struct cluster *cluster,
                       const struct fabric_test *test, const struct fabric_path *path,
                       const char *occasion, const char *label);
