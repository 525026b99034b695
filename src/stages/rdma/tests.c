/* SPDX-License-Identifier: Apache-2.0 */
#include "stages/rdma/tests.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "stages/wants.h"

enum { LATENCY_SIZE = 2, ATOMIC_SIZE = 8, LARGEST_SIZE = 1 << 30, SIZE_STEP = 16 };
enum {
    DURATION_MS = 2000,
    WAIT_MS = 15000,
    START_MS = 1500,
    GPU_START_MS = 90000,
    WAITS = 6,
    OUTPUT_LIMIT = 1 << 18
};

static string_list values_of(struct arena *arena, const struct gate *gate,
                             const char *key, const char *fallback)
{
    const struct term *term = gate_term(gate, key);
    if (!term || term->kind == TERM_LARGEST ||
        (term->kind == TERM_VALUES && !term->values.count))
        return TASK_WORDS(arena, fallback);
    if (term->kind == TERM_VALUES)
        return term->any ? TASK_WORDS(arena, term->values.items[0]) : term->values;
    /* A range is swept in a few steps, with both its ends. */
    string_list values = {0};
    int64_t low = term->kind == TERM_RANGE && term->low > 1
                      ? (int64_t)fmin(term->low, LARGEST_SIZE)
                  : !strcmp(key, "size") ? LATENCY_SIZE
                                         : 1,
            high = term->kind != TERM_RANGE ? low
                   : isfinite(term->high)   ? (int64_t)fmin(term->high, LARGEST_SIZE)
                                            : integer_after(fallback, "");
    for (int64_t value = low; value < high; value *= SIZE_STEP)
        VEC_PUSH(arena, &values, arena_printf(arena, "%lld", (long long)value));
    VEC_PUSH(arena, &values,
             arena_printf(arena, "%lld", (long long)(high > low ? high : low)));
    return values;
}

/* Writes map the fabric, and other verbs get a spot check. */
static enum coverage coverage_for(const struct cluster *cluster,
                                  const struct gate *gate, const char *op)
{
    int agreed = cluster->coverage
                     ? text_index(cluster->coverage, cluster_coverage_names)
                     : COVERAGE_TOPOLOGY;
    if (gate->each & EACH_PAIR)
        return agreed > COVERAGE_ALL_PAIRS ? (enum coverage)agreed : COVERAGE_ALL_PAIRS;
    return !op || !strcmp(op, "write") ? (enum coverage)agreed : COVERAGE_SMOKE;
}

static double floor_of(const struct cluster *cluster, const struct gate *gate)
{
    const struct unit *unit = unit_find("Gb/s");
    if (!gate->min.unit || !text_ends(gate->metric, ".bandwidth"))
        return 0;
    if (gate->of == OF_NOTHING)
        return unit_agrees(gate->min.unit, unit)
                   ? unit_convert(gate->min.number, gate->min.unit, unit)
                   : 0;
    if (gate->of == OF_FIGURE && unit_agrees(gate->of_figure.unit, unit))
        return gate->min.number / 100 *
               unit_convert(gate->of_figure.number, gate->of_figure.unit, unit);
    return gate->of == OF_CEILING ? gate->min.number / 100 * cluster->rate_gbit_s : 0;
}

static const char *name_of(struct arena *arena, const struct fabric_test *test)
{
    return !test->op
               ? "tcp"
               : arena_printf(arena, "%s %s %s %lld B%s%s", test->op,
                              test->is_latency ? "latency" : "bandwidth",
                              test->on_gpu ? "gpu" : "host", (long long)test->size,
                              test->qps > 1 ? arena_printf(arena, " %lld qps",
                                                           (long long)test->qps)
                                            : "",
                              test->both_ways ? " both ways" : "");
}

static void add_test(struct arena *arena, fabric_tests *tests, struct fabric_test test)
{
    test.name = name_of(arena, &test);
    VEC_EACH(known, tests) {
        if (strcmp(known->name, test.name) != 0)
            continue;
        known->coverage =
            test.coverage > known->coverage ? test.coverage : known->coverage;
        known->floor = fmax(known->floor, test.floor);
        return;
    }
    if (tests->count <= MOST_FABRIC_TESTS)
        VEC_PUSH(arena, tests, test);
}

/* One test for each combination of the values in its `where`. */
static void add_tests(struct arena *arena, const struct cluster *cluster,
                      const struct gate *gate, fabric_tests *tests)
{
    static const char *const verbs[] = {"write", "read", "send", "atomic", NULL};
    bool is_latency = text_starts(gate->metric, "rdma.lat");
    string_list ops = values_of(arena, gate, "op", "write"),
                memories = values_of(arena, gate, "memory", "host"),
                sizes = values_of(arena, gate, "size", is_latency ? "2" : "1048576"),
                qps = is_latency ? TASK_WORDS(arena, "1")
                                 : values_of(arena, gate, "qps", "1"),
                ways = is_latency ? TASK_WORDS(arena, "one-way")
                                  : values_of(arena, gate, "direction", "one-way");
    for (size_t n = 0;
         n < ops.count * memories.count * sizes.count * qps.count * ways.count; n++) {
        size_t rest = n;
        const string_list *lists[] = {&ways, &qps, &sizes, &memories, &ops};
        const char *picked[COUNT_OF(lists)];
        for (size_t i = 0; i < COUNT_OF(lists); rest /= lists[i++]->count)
            picked[i] = lists[i]->items[rest % lists[i]->count];
        const char *op = picked[4];
        if (text_index(op, verbs) >= 0)
            add_test(
                arena, tests,
                (struct fabric_test){
                    NULL, op, is_latency, !strcmp(picked[3], "gpu"),
                    !strcmp(picked[0], "both"),
                    !strcmp(op, "atomic") ? ATOMIC_SIZE : integer_after(picked[2], ""),
                    integer_after(picked[1], ""), coverage_for(cluster, gate, op),
                    floor_of(cluster, gate)});
    }
}

fabric_tests tests_wanted(struct arena *arena, const struct contract *contract)
{
    const struct cluster *cluster = &contract->cluster;
    gate_refs of_rdma = wants_gates(arena, contract, "rdma.", NULL),
              of_tcp = wants_gates(arena, contract, "tcp.", NULL);
    fabric_tests tests = {0};
    VEC_EACH(gate, &of_rdma)
        if (!text_equal(cluster->fabric_type, "tcp"))
            add_tests(arena, cluster, *gate, &tests);
    VEC_EACH(gate, &of_tcp)
        if ((*gate)->stages == STAGE_BIT(STAGE_RDMA))
            add_test(
                arena, &tests,
                (struct fabric_test){.coverage = coverage_for(cluster, *gate, NULL),
                                     .floor = floor_of(cluster, *gate)});
    return tests;
}

struct fabric_test tests_first(struct arena *arena, const struct contract *contract)
{
    /* Every EFA can send, and only the newer can write. */
    struct fabric_test test = {
        .op = text_equal(contract->cluster.fabric_type, "efa") ? "send" : "write",
        .is_latency = true,
        .size = LATENCY_SIZE,
        .qps = 1};
    test.name = name_of(arena, &test);
    return test;
}

static const char *tests_rail_name(const struct cluster *cluster, size_t rail)
{
    return cluster->rails.count ? cluster->rails.items[rail] : "0";
}

static bool suits_perftest(const struct fabric_node *node,
                           const struct fabric_test *test)
{
    static const char *const gpu_flags[] = {"use_cuda", "use_rocm", "FLAGS", NULL};
    return node->perftest_flags &&
           (!test->on_gpu || text_has_any(node->perftest_flags, gpu_flags));
}

static bool suits_our_probe(const struct cluster *cluster,
                            const struct fabric_test *test)
{
    return !strcmp(test->op, "write") && !test->both_ways &&
           !(test->is_latency && test->on_gpu) &&
           test->size * test->qps <= LARGEST_SIZE && !cluster->rdma_cm &&
           !text_equal(cluster->fabric_type, "efa");
}

bool tests_spare_perftest(const struct contract *contract)
{
    struct arena arena = {0};
    fabric_tests tests = tests_wanted(&arena, contract);
    bool is_spared = tests.count > 0;
    VEC_EACH(test, &tests)
        is_spared &= !test->op || (suits_our_probe(&contract->cluster, test) &&
                                   !text_equal(contract->cluster.engine, "perftest"));
    arena_release(&arena);
    return is_spared;
}

/* Where neither will do, perftest is tried, so that the evidence says what it lacks. */
static const char *engine_for(const struct cluster *cluster,
                              const struct fabric_test *test,
                              const struct fabric_path *path)
{
    if (!suits_our_probe(cluster, test))
        return "perftest";
    if (cluster->engine)
        return cluster->engine;
    return suits_perftest(path->node, test) && suits_perftest(path->peer, test)
               ? "perftest"
               : "verbs";
}

static void add_number(struct arena *arena, string_list *argv, const char *option,
                       int64_t number)
{
    if (number >= 0)
        VEC_PUSH(arena, argv,
                 arena_printf(arena, "--%s=%lld", option, (long long)number));
}

static int64_t duration_of(const struct cluster *cluster)
{
    return cluster->test_ms > 0 ? (int64_t)cluster->test_ms : DURATION_MS;
}

static string_list command_of(struct arena *arena, const struct cluster *cluster,
                              const struct fabric_test *test, const char *engine,
                              const struct fabric_node *node,
                              const struct fabric_port *port)
{
    string_list argv = TASK_WORDS(
        arena, TASK_SELF, "probe", engine, "--raw",
        arena_printf(arena, "--device=%s", port->device),
        arena_printf(arena, "--op=%s", test->op),
        arena_printf(arena, "--duration=%lldms", (long long)duration_of(cluster)));
    const struct {
        bool is_wanted;
        const char *option;
    } switches[] = {{test->is_latency, "--latency"},
                    {test->both_ways, "--both-ways"},
                    {cluster->rdma_cm, "--rdma-cm"},
                    {text_equal(cluster->fabric_type, "efa"), "--srd"}};
    add_number(arena, &argv, "port", port->number);
    add_number(arena, &argv, "size", test->size);
    add_number(arena, &argv, "qps", test->qps);
    add_number(arena, &argv, "numa-node", port->numa_node);
    add_number(arena, &argv, "gid-index",
               cluster->gid_index ? cluster->gid_index - 1 : port->gid_index);
    add_number(arena, &argv, "traffic-class", cluster->traffic_class - 1);
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (switches[i].is_wanted)
            VEC_PUSH(arena, &argv, switches[i].option);
    if (test->on_gpu) /* with no GPU the probe refuses, and never takes host memory */
        VEC_PUSH(arena, &argv,
                 arena_printf(arena, "--gpu=%s", port->gpu ? port->gpu : "none"));
    if (!strcmp(engine, "perftest") && node->perftest_flags)
        VEC_PUSH(arena, &argv, arena_printf(arena, "--flags=%s", node->perftest_flags));
    return argv;
}

static struct member end_of(struct arena *arena, const struct cluster *cluster,
                            const struct fabric_test *test, const char *engine,
                            struct fabric_path path)
{
    struct member member = {
        .node = path.node->name,
        .tool = engine,
        .argv = command_of(arena, cluster, test, engine, path.node,
                           path.node->rails[path.rail]),
        .labels = TASK_WORDS(
            arena, arena_printf(arena, "peer=%s", path.peer->name),
            arena_printf(arena, "rail=%s", tests_rail_name(cluster, path.rail)),
            arena_printf(arena, "op=%s", test->op),
            arena_printf(arena, "size=%lld", (long long)test->size),
            arena_printf(arena, "qps=%lld", (long long)test->qps),
            arena_printf(arena, "engine=%s", engine),
            test->on_gpu ? "memory=gpu" : "memory=host")};
    if (path.peer_rail != path.rail)
        VEC_PUSH(arena, &member.labels,
                 arena_printf(arena, "peer_rail=%s",
                              tests_rail_name(cluster, path.peer_rail)));
    if (!test->is_latency)
        VEC_PUSH(arena, &member.labels,
                 test->both_ways ? "direction=both" : "direction=one-way");
    return member;
}

static struct task rdma_task(struct arena *arena, const struct cluster *cluster,
                             const struct fabric_test *test,
                             const struct fabric_path *path)
{
    const char *engine = engine_for(cluster, test, path);
    struct task task = {
        .estimate_ms = START_MS + (test->is_latency ? 0 : duration_of(cluster)),
        .deadline_ms = 2 * duration_of(cluster) + (int64_t)WAITS * WAIT_MS +
                       (test->on_gpu ? GPU_START_MS : 0),
        .output_limit = OUTPUT_LIMIT};
    struct member server = end_of(arena, cluster, test, engine,
                                  (struct fabric_path){path->peer, path->node,
                                                       path->peer_rail, path->rail}),
                  client = end_of(arena, cluster, test, engine, *path);
    server.ready = "ready ";
    server.is_background = true;
    VEC_PUSH(arena, &server.argv, "--serve");
    VEC_PUSH(arena, &server.labels, "side=server");
    VEC_PUSH(arena, &client.argv, "--connect=" TASK_TOKEN);
    VEC_PUSH(arena, &client.labels, "side=client");
    VEC_PUSH(arena, &task.members, server);
    VEC_PUSH(arena, &task.members, client);
    return task;
}

struct task tests_task(struct arena *arena, const struct cluster *cluster,
                       const struct fabric_test *test, const struct fabric_path *path,
                       const char *occasion, const char *label)
{
    struct task task = test->op
                           ? rdma_task(arena, cluster, test, path)
                           : stage_tcp_task(arena, path->node->name, path->peer->name,
                                            duration_of(cluster), WAIT_MS);
    task.name =
        arena_printf(arena, "%s, %s: %s rail %s to rail %s of %s", test->name, occasion,
                     path->node->name, tests_rail_name(cluster, path->rail),
                     tests_rail_name(cluster, path->peer_rail), path->peer->name);
    VEC_EACH(member, &task.members)
        VEC_PUSH(arena, &member->labels, label);
    return task;
}
