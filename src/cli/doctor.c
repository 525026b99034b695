/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown doctor */

#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "cli/site.h"
#include "launch/fleet.h"
#include "report/checkup.h"
#include "runner/inspect.h"
#include "stages/needs.h"
#include "stages/stages.h"

/* A silent node takes two patiences to give up. After five, all work is stopped; with
 * two more for a node that hangs just then, that stays within a minute. */
enum { PATIENCE_MS = 8000, PATIENCES_IN_ALL = 5, PATIENCES_A_TASK = 2, SEND_MS = 20 };

static void time_is_up(int signal)
{
    (void)signal;
    if (!interrupt_requested()) /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
        raise(SIGTERM);
}

/* A queue, or hundreds of silent nodes, would outlast any patience for one of them. */
static void interrupt_after(int64_t ms)
{
    sigaction(SIGALRM,
              &(struct sigaction){.sa_handler = time_is_up, .sa_flags = SA_RESTART},
              NULL);
    alarm((unsigned)(ms / 1000));
}

static task_list plan(struct checkup *checkup, int64_t patience_ms)
{
    struct arena *arena = &checkup->pool.arena;
    string_list nodes = {0};
    task_list tasks = {0};
    VEC_EACH(node, &checkup->nodes)
        if (!(*node)->report.problem)
            VEC_PUSH(arena, &nodes, (*node)->name);
    stage_plan_inventory(arena, &nodes, &tasks);
    stage_plan_search(arena, &nodes, &tasks);
    VEC_EACH(node, &nodes)
        if (stage_sends_from(checkup->contract, *node) ||
            stages_on_s3(checkup->contract))
            stage_plan_libcurl(arena, *node, &tasks);
    stage_plan_tcp_ring(arena, &nodes, SEND_MS, patience_ms / 2, &tasks);
    string_list environment = checkup->contract
                                  ? contract_environment(arena, checkup->contract)
                                  : (string_list){0};
    VEC_EACH(task, &tasks) {
        task->deadline_ms = PATIENCES_A_TASK * patience_ms;
        VEC_EACH(member, &task->members)
            member->environment = environment;
        /* Known beforehand, so that a test that never ran is seen to be missing. */
        if (task->members.count == 2) {
            struct seen_node *client =
                map_get(&checkup->by_name, task->members.items[1].node);
            client->peer = task->members.items[0].node;
        }
    }
    return tasks;
}

static void take_reports(struct checkup *checkup, struct executor *executor,
                         const char *problem)
{
    VEC_EACH(node, &checkup->nodes) {
        struct node_report *report = &(*node)->report;
        *report = executor->report(executor, (*node)->name);
        if (problem)
            report->problem = arena_strdup(&checkup->pool.arena, problem);
        else if (!report->problem && !report->agent_sha256)
            report->problem = "it was not reached in the time that there was";
    }
}

static int examine(struct checkup *checkup, struct site *site, const string_list *nodes,
                   struct error *err)
{
    /* A short patience for logins does not make a GPU wake sooner. */
    int64_t patience_ms =
        site->patience_ms > PATIENCE_MS ? site->patience_ms : PATIENCE_MS;
    struct executor *executor = fleet_create(site, err);
    if (!executor)
        return -1;
    site_set_tag(site, arena_printf(&site->arena, "doctor %d %lld", (int)getpid(),
                                    (long long)clock_now_us()));
    VEC_EACH(node, nodes)
        checkup_add_node(checkup, *node);
    interrupt_catch();
    interrupt_after(PATIENCES_IN_ALL * patience_ms);
    const char *refusal = executor->connect(executor, nodes, err) < 0
                              ? arena_strdup(&site->arena, err->text)
                              : NULL;
    take_reports(checkup, executor, refusal);
    task_list tasks = plan(checkup, patience_ms);
    struct sink sink = checkup_sink(checkup);
    int result = inspect_tasks(executor, &tasks, &checkup->pool, &sink, err);
    take_reports(checkup, executor, refusal);
    alarm(0);
    if (interrupt_requested())
        cli_say("stopped before all was checked; more --patience allows more time");
    executor->destroy(executor);
    return result;
}

static int run(struct args *args)
{
    struct error err;
    struct site site = {0};
    struct checkup checkup = {0};
    struct contract *contract = NULL;
    string_list nodes = {0};
    const char *path = args_value(args, "contract");
    bool usable = args_expect(args, 0, 0, &err) == 0 &&
                  site_from_args(args, &site, &err) == 0 &&
                  (!path || (contract = contract_load(path, &err))) &&
                  site_choose_nodes(args, &site, contract, &nodes, &err) == 0;
    if (usable) {
        site.patience_ms = args_has(args, "patience") ? site.patience_ms : PATIENCE_MS;
        checkup.launcher = site.launcher->name;
        checkup.contract = contract;
        usable = examine(&checkup, &site, &nodes, &err) == 0;
    }
    if (usable) {
        checkup_conclude(&checkup);
        if (args_has(args, "json"))
            json_print(stdout, checkup_json(&checkup));
        else
            checkup_print(stdout, &checkup);
    }
    pool_release(&checkup.pool);
    contract_destroy(contract);
    arena_release(&site.arena);
    return !usable ? cli_fail(&err) : checkup.ready ? EXIT_OK : EXIT_FAULT;
}

const struct command command_doctor = {
    .name = "doctor",
    .operands = "",
    .summary = "Say which stages can run on the nodes, and what is missing",
    .details =
        "It shows which nodes answer, their clocks, GPUs, RDMA ports and outside "
        "tools, and\n"
        "whether each resolves the next one's name and meets it over TCP. Then each "
        "stage `runs`,\n"
        "is `blocked`, or is left to `import`: the contract has no section for it, and "
        "what "
        "it lacks is\n"
        "what making its logs here would take. Tools are looked for on the PATH, and "
        "never run.\n"
        "It judges nothing, writes no evidence, and leaves nothing on the nodes. It "
        "ends within a\n"
        "minute, since --patience is 8s here; a longer one stretches every limit.\n"
        "Exit status: 0 ready, 1 the node stage or one that the contract needs is "
        "blocked, 2 bad input.",
    .options =
        (const struct option[]){
            {"contract", "FILE",
             "Take the nodes, their environment and what is needed from it", false},
            OPTIONS_SITE,
            OPTION_JSON,
            {0}},
    .examples =
        "  shakedown doctor\n"
        "  shakedown doctor --launcher ssh --nodes 'gpu[001-032]'\n"
        "  shakedown doctor --contract pod-a.yaml --launcher slurm --partition gpu "
        "--patience 1m\n",
    .run = run,
};
