/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown run */

#include "cli/job.h"
#include "judge/frozen.h"
#include "report/report.h"

/* A survey of one node is for looking at, so it shows the inventory after the verdict.
 */
static void show_inventory(struct run_job *job)
{
    struct campaign *campaign = &job->ledger.store.campaign;
    struct run_printer printer = {.out = stdout, .whole = args_has(job->args, "all")};
    struct sink sink = report_runs_sink(&printer);
    struct pool pool = {0};
    struct error ignored;
    VEC_EACH(attempt, &campaign->attempts) {
        if ((*attempt)->sequence < campaign->command_sequence || !(*attempt)->ended)
            continue;
        putchar('\n');
        VEC_EACH(output, &(*attempt)->outputs)
            frozen_output_read(campaign, *attempt, output, &pool, &sink, &ignored);
    }
    arena_release(&printer.arena);
    pool_release(&pool);
}

static int run(struct args *args)
{
    struct run_job job = {.args = args};
    struct error err;
    int status = job_carry_out(&job, &err) < 0 ? cli_fail(&err) : EXIT_OK;
    if (status == EXIT_OK && job.judgement.verdict) {
        status = cli_verdict(args, job.judgement.verdict);
        if (!args_has(args, "json") && !args_has(args, "contract") &&
            job.request.nodes.count == 1 && job.request.stages == STAGE_BIT(STAGE_NODE))
            show_inventory(&job);
    }
    job_release(&job);
    return status;
}

const struct command command_run = {
    .name = "run",
    .operands = "[STAGE...]",
    .summary = "Run stages on the nodes, keep the evidence, and judge it",
    .details =
        "A stage is a name or a phase number; the default is all of the contract's. "
        "With no\n"
        "contract, it surveys the nodes under built-in health gates, and with "
        "--approve also\n"
        "loads their GPUs for half a minute. The stages storage, scheduler, "
        "contention,\n"
        "train, inference, drills and soak run if the contract has a section of their\n"
        "name. Else they are judged on logs from `shakedown import`. After Ctrl-C\n"
        "or a crash, the same command goes on where it stopped.\n"
        "Exit status: 0 accept, 1 reject, 2 bad input, 3 conditional accept, 4 hold.",
    .options =
        (const struct option[]){
            {"contract", "FILE", "The contract (default: the folder's own)", false},
            {"out", "DIR",
             "The evidence folder (default: evidence-NAME, or survey-TIME)", false},
            {"dry-run", NULL, "Print every command, and run none", false},
            {"budget", "TIME", "Start nothing that would not end within this time",
             false},
            {"deadline", "TIME",
             "Stop a task after this long (default: the stage's own)", false},
            {"approve", NULL,
             "Stress may run: the nodes are drained, or the service may be loaded",
             false},
            {"sudo", NULL,
             "Let the inventory run a fixed list of read-only commands as root", false},
            {"keep-going", NULL, "Run a stage even if one that it rests on failed",
             false},
            {"party", "WHO", "Who measures, in a purchase: buyer or supplier", false},
            {"rehearse", NULL,
             "Let this machine play every node; the evidence is simulated", false},
            OPTIONS_SITE,
            OPTION_ALL,
            OPTION_JSON,
            {0}},
    .examples = "  shakedown run\n"
                "  shakedown run --launcher ssh --nodes 'gpu[001-032]'\n"
                "  shakedown run node --contract pod-a.yaml --launcher slurm "
                "--partition gpu --budget 40m\n"
                "  shakedown run --contract pod-a.yaml --launcher kubernetes "
                "--pod-template pod.yaml\n"
                "  shakedown run inference --contract serving.yaml --approve\n",
    .listing = &listing_stages,
    .run = run,
};
