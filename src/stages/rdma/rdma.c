/* SPDX-License-Identifier: Apache-2.0 */
/* Phase 2: each port against its peers, round by round, and then the suspects alone. */

#include <string.h>

#include "analysis/pairing_coverage.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "stages/rdma/retests.h"
#include "stages/rdma/tests.h"
#include "stages/wants.h"

enum { FIRST_TRIES = 3, REPEATS_ALONE = 2, LOOK_MS = 60000, LOOK_BYTES = 4 << 20 };

enum phase { SURVEYING, MAPPING, TRYING, MEASURING, RETESTING, COUNTING, DONE };

struct fabric {
    struct arena *arena;
    enum phase phase;
    struct map by_name;
    VEC(struct fabric_node *) nodes; /* whose rails are known */
    string_list names;               /* of those */
    fabric_tests tests;
    size_t test, round, tries, retested;
    bool has_worked; /* some test has */
    struct pairing *pairing;
    struct retests retests;
    retest_batches queue;
};

static struct fabric_node *node_named(struct fabric *fabric, const char *name)
{
    struct fabric_node *node = map_get(&fabric->by_name, name);
    if (!node) {
        node = arena_copy(fabric->arena,
                          &(struct fabric_node){arena_strdup(fabric->arena, name)},
                          sizeof *node);
        map_put(fabric->arena, &fabric->by_name, name, node);
    }
    return node;
}

static void add_sample(struct fabric *fabric, const struct run *run, double rate)
{
    const char *rail = labels_get(run->facts, "rail"),
               *peer_rail = labels_get(run->facts, "peer_rail");
    rail = rail ? rail : "0";
    VEC_PUSH(fabric->arena, &fabric->retests.samples,
             (struct path_sample){labels_get(run->facts, "node"), rail,
                                  labels_get(run->facts, "peer"),
                                  peer_rail ? peer_rail : rail, rate,
                                  labels_get(run->facts, "alone") != NULL});
}

static bool is_client(const struct run *run)
{
    return text_equal(labels_get(run->facts, "side"), "client");
}

static void take_record(void *context, const struct run *run,
                        const struct record *record)
{
    struct fabric *fabric = context;
    if (fabric->phase == MAPPING)
        ports_take(fabric->arena, node_named(fabric, labels_get(run->facts, "node")),
                   record);
    else if (is_client(run) && record->kind == VALUE_NUMBER &&
             text_ends(record->metric, ".bandwidth"))
        add_sample(fabric, run, record->number);
}

static void take_run(void *context, const struct run *run)
{
    struct fabric *fabric = context;
    fabric->has_worked |= is_client(run) && run->status == RUN_OK;
    if (run->status == RUN_FAILED &&
        labels_get(run->facts, "peer")) /* a server fails if its port is down */
        add_sample(fabric, run, 0);
}

static void listen(struct fabric *fabric, const struct stage_input *input)
{
    if (input->results)
        input->results->read(input->results,
                             &(struct sink){take_record, take_run, fabric});
}

static bool uses_rdma(const struct fabric *fabric)
{
    return fabric->tests.count && fabric->tests.items[0].op; /* TCP comes last */
}

/* `time` is for a look at the counters. */
static void plan_look(struct arena *arena, const struct stage_input *input,
                      const char *probe, const char *time, task_list *tasks)
{
    bool sudo = time && input->may_sudo;
    const char *name = time ? arena_printf(arena, "%s %s", probe, time) : probe;
    string_list labels = time ? TASK_WORDS(arena, arena_printf(arena, "time=%s", time))
                              : (string_list){0};
    string_list argv = TASK_WORDS(arena, TASK_SELF, "probe", probe, "--raw");
    if (sudo)
        VEC_PUSH(arena, &argv, "--sudo");
    stage_on_each_node(arena, &input->nodes,
                       (struct task){.name = name,
                                     .deadline_ms = sudo ? 3 * LOOK_MS : LOOK_MS,
                                     .output_limit = LOOK_BYTES},
                       (struct member){.argv = argv, .tool = probe, .labels = labels},
                       tasks);
}

static void survey(struct fabric *fabric, struct arena *arena,
                   const struct stage_input *input, task_list *tasks)
{
    fabric->tests = tests_wanted(fabric->arena, input->contract);
    if (fabric->tests.count > MOST_FABRIC_TESTS) {
        /* A gate on a range would pass on whatever part of it was run. */
        fabric->tests.count = 0;
        stage_remark(arena, input,
                     "the gates ask for more than the limit of %d kinds of test, so "
                     "none is run; the first too many is '%s'",
                     MOST_FABRIC_TESTS, fabric->tests.items[MOST_FABRIC_TESTS].name);
    }
    if (input->is_rehearsal && fabric->tests.count && !VEC_LAST(&fabric->tests)->op)
        fabric->tests.count--; /* the TCP probe looks its peer's name up */
    fabric->phase = fabric->tests.count ? MAPPING : DONE;
    if (fabric->phase == DONE || !uses_rdma(fabric))
        return;
    stage_plan_inventory(arena, &input->nodes, tasks);
    plan_look(arena, input, "rdma-engines", NULL, tasks);
    plan_look(arena, input, "counters", "before", tasks);
}

static void map_rails(struct fabric *fabric, struct arena *arena,
                      const struct stage_input *input)
{
    const struct cluster *cluster = &input->contract->cluster;
    string_list unmapped = {0};
    const char *first_problem = NULL;
    listen(fabric, input);
    VEC_EACH(name, &input->nodes) {
        struct fabric_node *node = node_named(fabric, *name);
        const char *problem = uses_rdma(fabric) && input->results
                                  ? ports_map_rails(fabric->arena, cluster, node)
                                  : NULL;
        if (!input->results)
            ports_imagine(fabric->arena, cluster, node);
        first_problem = first_problem ? first_problem : problem;
        if (problem) {
            VEC_PUSH(arena, &unmapped, node->name);
            continue;
        }
        VEC_PUSH(fabric->arena, &fabric->nodes, node);
        VEC_PUSH(fabric->arena, &fabric->names, node->name);
    }
    if (unmapped.count)
        stage_remark(arena, input, "%s cannot be tested: %s",
                     hostlist_compress(arena, &unmapped), first_problem);
    if (fabric->nodes.count < 2)
        stage_remark(arena, input, "no path is tested, since that takes two nodes");
    fabric->phase = fabric->nodes.count < 2 ? DONE
                    : uses_rdma(fabric)     ? TRYING
                                            : MEASURING;
}

/* One small test shows a missing engine or a wrong setting before thousands do. Its
 * pair may be the faulty one, so others are tried, and where there are too few, all
 * goes ahead. */
static void try_first(struct fabric *fabric, struct arena *arena,
                      const struct stage_input *input, task_list *tasks)
{
    listen(fabric, input);
    if (fabric->has_worked || (fabric->tries && !input->results) ||
        (fabric->tries < FIRST_TRIES && 2 * fabric->tries + 1 >= fabric->nodes.count)) {
        fabric->retests = (struct retests){0};
        fabric->phase = MEASURING;
    } else if (fabric->tries == FIRST_TRIES) {
        stage_remark(arena, input,
                     "a small test failed on %d pairs of nodes, so no other is run: "
                     "the cause is common to them",
                     FIRST_TRIES);
        fabric->phase = COUNTING;
    } else {
        struct fabric_test test = tests_first(arena, input->contract);
        struct fabric_path path = {fabric->nodes.items[2 * fabric->tries],
                                   fabric->nodes.items[2 * fabric->tries + 1]};
        fabric->tries++;
        VEC_PUSH(arena, tasks,
                 tests_task(arena, &input->contract->cluster, &test, &path, "first",
                            "alone=true"));
    }
}

static void begin_test(struct fabric *fabric, struct arena *arena,
                       const struct stage_input *input, const struct fabric_test *test)
{
    const struct cluster *cluster = &input->contract->cluster;
    struct pairing_request request = {
        fabric->names,
        test->op && cluster->rails.count ? cluster->rails
                                         : TASK_WORDS(fabric->arena, "0"),
        &cluster->topology, test->coverage, input->rotation};
    fabric->pairing = pairing_make(fabric->arena, &request);
    struct pairing_coverage coverage = pairing_coverage(fabric->pairing);
    stage_remark(arena, input, "%s: %s", test->name,
                 pairing_headline(arena, fabric->pairing, &coverage));
}

static void measure(struct fabric *fabric, struct arena *arena,
                    const struct stage_input *input, task_list *tasks)
{
    const struct fabric_test *test = &fabric->tests.items[fabric->test];
    pairing_cases cases = {0};
    struct map active = {0};
    if (fabric->round == 0)
        begin_test(fabric, arena, input, test);
    if (fabric->round == pairing_rounds(fabric->pairing)) {
        fabric->phase = RETESTING;
        return;
    }
    pairing_round(fabric->pairing, fabric->round++, arena, &cases);
    const char *occasion = arena_printf(arena, "round %zu", fabric->round),
               *label = arena_printf(arena, "round=%zu", fabric->round);
    VEC_EACH(name, &input->nodes)
        map_put(arena, &active, *name, *name);
    VEC_EACH(each, &cases) {
        struct fabric_path path = {fabric->nodes.items[each->node],
                                   fabric->nodes.items[each->peer], each->rail,
                                   each->peer_rail};
        if (map_get(&active, path.node->name) && map_get(&active, path.peer->name))
            VEC_PUSH(arena, tasks,
                     tests_task(arena, &input->contract->cluster, test, &path, occasion,
                                label));
    }
}

static size_t rail_index(const struct cluster *cluster, const char *rail)
{
    for (size_t i = 0; i < cluster->rails.count; i++)
        if (text_equal(cluster->rails.items[i], rail))
            return i;
    return 0;
}

static void end_test(struct fabric *fabric, struct arena *arena,
                     const struct stage_input *input)
{
    if (fabric->retests.is_widespread)
        stage_remark(arena, input,
                     "%s: too many paths are slow to blame a part; look at the "
                     "fabric's own settings",
                     fabric->tests.items[fabric->test].name);
    fabric->retests = (struct retests){0};
    fabric->round = 0;
    fabric->phase = ++fabric->test < fabric->tests.count ? MEASURING
                    : uses_rdma(fabric)                  ? COUNTING
                                                         : DONE;
}

/* Each step holds one batch. */
static void retest(struct fabric *fabric, struct arena *arena,
                   const struct stage_input *input, task_list *tasks)
{
    const struct cluster *cluster = &input->contract->cluster;
    const struct fabric_test *test = &fabric->tests.items[fabric->test];
    if (fabric->retested == REPEATS_ALONE * fabric->queue.count) {
        size_t paths = 0;
        listen(fabric, input);
        fabric->retested = 0;
        fabric->queue = test->is_latency || !input->results
                            ? (retest_batches){0}
                            : retests_next(fabric->arena, &fabric->retests,
                                           &cluster->topology, test->floor);
        if (fabric->queue.count == 0) {
            end_test(fabric, arena, input);
            return;
        }
        for (size_t i = 0; i < fabric->queue.count; i++)
            paths += fabric->queue.items[i].count;
        stage_remark(arena, input, "%s: testing %zu path%s alone", test->name, paths,
                     text_plural(paths));
    }
    retest_batch batch = fabric->queue.items[fabric->retested++ / REPEATS_ALONE];
    const char *occasion = arena_printf(
        arena, "alone %d.%zu", fabric->retests.passes + fabric->retests.is_over,
        fabric->retested);
    VEC_EACH(wanted, &batch) {
        struct fabric_path path = {
            node_named(fabric, wanted->node), node_named(fabric, wanted->peer),
            test->op ? rail_index(cluster, wanted->rail) : 0,
            test->op ? rail_index(cluster, wanted->peer_rail) : 0};
        if (list_has(&input->nodes, wanted->node) &&
            list_has(&input->nodes, wanted->peer) &&
            list_has(&fabric->names, wanted->node) &&
            list_has(&fabric->names, wanted->peer))
            VEC_PUSH(arena, tasks,
                     tests_task(arena, cluster, test, &path, occasion, "alone=true"));
    }
}

static bool plan(struct arena *arena, const struct stage_input *input, task_list *tasks)
{
    if (input->step == 0)
        input->memory->state =
            arena_copy(&input->memory->arena, &(struct fabric){&input->memory->arena},
                       sizeof(struct fabric));
    struct fabric *fabric = input->memory->state;
    switch (fabric->phase) {
    case SURVEYING:
        survey(fabric, arena, input, tasks);
        break;
    case MAPPING:
        map_rails(fabric, arena, input);
        break;
    case TRYING:
        try_first(fabric, arena, input, tasks);
        break;
    case MEASURING:
        measure(fabric, arena, input, tasks);
        break;
    case RETESTING:
        retest(fabric, arena, input, tasks);
        break;
    case COUNTING:
        plan_look(arena, input, "counters", "after", tasks);
        fabric->phase = DONE;
        break;
    case DONE:
        return false;
    }
    return true;
}

const struct stage_driver stage_rdma = {STAGE_RDMA, plan, .listens = true};
