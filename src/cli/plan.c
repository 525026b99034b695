/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown plan */

#include "report/plan.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/cli.h"
#include "stages/wants.h"

enum { MOST_RAILS = 256, MOST_GPUS = 1024, MOST_REPEATS = 1000000, SLOT_MS = 2000 };
/* JSON keeps integers up to here exact. */
#define MOST_SEED INT64_C(999999999999999)

static int read_nodes(struct args *args, const struct cluster *cluster,
                      string_list *nodes, struct error *err)
{
    string_list named = {0};
    struct map seen = {0};
    if (args_nodes(args, cluster, &named, err) < 0)
        return -1;
    if (!args_has(args, "nodes"))
        named = cluster->nodes;
    /* A node may have been named twice, by its alias. */
    VEC_EACH(name, &named)
        if (!map_get(&seen, *name)) {
            map_put(&args->arena, &seen, *name, *name);
            VEC_PUSH(&args->arena, nodes, *name);
        }
    if (nodes->count < 2)
        return error_set(err, "a plan needs two nodes or more: give --nodes, as in "
                              "'gpu[001-032]', or a --contract that lists them");
    return 0;
}

/* The rails keep the contract's names, if it has enough. */
static int read_rails(struct args *args, const struct cluster *cluster,
                      string_list *rails, struct error *err)
{
    int64_t count = cluster->rails.count ? (int64_t)cluster->rails.count : 1;
    if (args_integer(args, "rails", 1, MOST_RAILS, &count, err) < 0)
        return -1;
    for (size_t i = 0; i < (size_t)count; i++)
        VEC_PUSH(&args->arena, rails,
                 (size_t)count <= cluster->rails.count
                     ? cluster->rails.items[i]
                     : arena_printf(&args->arena, "%zu", i));
    return 0;
}

static int read_coverage(struct args *args, const struct cluster *cluster,
                         enum coverage *coverage, struct error *err)
{
    const char *name =
        args_has(args, "coverage") ? args_value(args, "coverage") : cluster->coverage;
    int index = name ? text_index(name, cluster_coverage_names) : COVERAGE_TOPOLOGY;
    if (index < 0)
        return error_set(err, "--coverage is %s, not '%s'",
                         text_choices(&args->arena, cluster_coverage_names), name);
    *coverage = (enum coverage)index;
    return 0;
}

static int read_topology(struct args *args, struct pairing_request *request,
                         struct error *err)
{
    const char *path = args_value(args, "topology");
    if (!path)
        return 0;
    struct topology *topology = ARENA_NEW(&args->arena, struct topology);
    if (topology_read(&args->arena, path, topology, err) < 0)
        return -1;
    request->topology = topology;
    VEC_EACH(node, &request->nodes)
        VEC_EACH(rail, &request->rails)
            if (topology_leaf(topology, *node, *rail))
                return 0;
    return error_set(err,
                     "%s gives a leaf for none of the plan's ports, such as %s on rail "
                     "%s: do its nodes and rails have other names?",
                     path, request->nodes.items[0], request->rails.items[0]);
}

/* The sections `soak` and `train` state their durations as gates too. */
static void add_asides(struct arena *arena, const struct contract *contract,
                       struct plan_sheet *sheet)
{
    gate_refs gates = wants_gates(arena, contract, "", NULL);
    const struct plan_aside asides[] = {
        {"job_start_s", "queue, launch", " at most, for a job on all nodes",
         wants_cap(&gates, "scheduler.start_time", 0)},
        {"train_startup_s", "train launch", " at most, for each training job",
         wants_cap(&gates, "train.startup", 0)},
        {"train_s", "training", " at least", wants_floor(&gates, "train.duration", 0)},
        {"soak_s", "soak", " at least", 3600 * wants_floor(&gates, "soak.duration", 0)},
    };
    for (size_t i = 0; i < COUNT_OF(asides); i++)
        if (asides[i].seconds > 0)
            VEC_PUSH(arena, &sheet->asides, asides[i]);
}

/* Options override the contract, which may be NULL. */
static int plan(struct args *args, const struct contract *contract, struct error *err)
{
    static const struct cluster none;
    const struct cluster *cluster = contract ? &contract->cluster : &none;
    struct pairing_request request = {.topology = &cluster->topology};
    struct plan_sheet sheet = {
        .gpus_per_node = cluster->gpus_per_node,
        .repeats = 1,
        .slot_ms = cluster->test_ms > 0 ? (int64_t)cluster->test_ms : SLOT_MS};
    int64_t seed = 0;
    if (read_coverage(args, cluster, &request.coverage, err) < 0 ||
        read_nodes(args, cluster, &request.nodes, err) < 0 ||
        read_rails(args, cluster, &request.rails, err) < 0 ||
        read_topology(args, &request, err) < 0 ||
        args_integer(args, "seed", 0, MOST_SEED, &seed, err) < 0 ||
        args_integer(args, "gpus", 1, MOST_GPUS, &sheet.gpus_per_node, err) < 0 ||
        args_integer(args, "repeats", 1, MOST_REPEATS, &sheet.repeats, err) < 0 ||
        args_duration(args, "slot", &sheet.slot_ms, err) < 0)
        return -1;
    if (contract)
        add_asides(&args->arena, contract, &sheet);
    request.rotation = (uint64_t)seed;
    sheet.pairing = pairing_make(&args->arena, &request);
    if (args_has(args, "json"))
        plan_print_json(stdout, &sheet);
    else
        plan_print(stdout, &sheet, args_has(args, "all"));
    return 0;
}

static int run(struct args *args)
{
    struct error err;
    struct contract *contract = NULL;
    const char *path = args_value(args, "contract");
    if (args_expect(args, 0, 0, &err) < 0 ||
        (path && !(contract = contract_load(path, &err))))
        return cli_fail(&err);
    if (contract)
        cli_warn(contract);
    int result = plan(args, contract, &err);
    contract_destroy(contract);
    return result < 0 ? cli_fail(&err) : EXIT_OK;
}

const struct command command_plan = {
    .name = "plan",
    .operands = "",
    .summary = "Show which pairs test the fabric, what they omit, and the time",
    .details = "It runs nothing. Options override the contract.\n\nCoverage:\n"
               "  smoke      each NIC once\n"
               "  topology   each NIC within its leaf and across, and each pair of "
               "leaves\n"
               "  all-pairs  each pair of nodes, on each rail\n"
               "  all-ports  each pair of NICs, across rails and within a node too",
    .options =
        (const struct option[]){
            {"contract", "FILE", "Take the nodes, rails, topology and coverage from it",
             false},
            {"nodes", "LIST", "A host list, or @FILE", false},
            {"rails", "N", "NIC ports of a node on the fabric (default 1)", false},
            {"coverage", "NAME", "One of the four above (default topology)", false},
            {"topology", "FILE", "Which leaf each port is cabled to", false},
            {"seed", "N", "Another number gives other pairs (default 0)", false},
            {"gpus", "N", "GPUs of a node, to count their pairs", false},
            {"repeats", "N", "Runs of each case (default 1)", false},
            {"slot", "TIME", "The length of one run (default 2s, or the contract's)",
             false},
            OPTION_ALL,
            OPTION_JSON,
            {0}},
    .examples =
        "  shakedown plan --contract pod.yaml\n"
        "  shakedown plan --nodes 'gpu[001-032]' --rails 8 --coverage all-pairs "
        "--json\n"
        "  shakedown plan --nodes @hosts --rails 8 --topology rails.csv --slot 5min\n",
    .run = run,
};
