/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown demo */

#include <string.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/closing.h"
#include "cli/site.h"
#include "judge/frozen.h"
#include "report/model.h"
#include "report/page.h"
#include "report/report.h"
#include "runner/runner.h"
#include "sim/contract.h"
#include "sim/executor.h"
#include "sim/faults.h"
#include "stages/inference/traffic.h"

enum { DEFAULT_NODES = 32, DEFAULT_SEED = 1 };

static int read_soak(struct args *args, stage_set stages, double *seconds,
                     struct error *err)
{
    const char *text = args_value(args, "soak");
    if (text && !(stages & STAGE_BIT(STAGE_SOAK)))
        return error_set(err, "--soak needs the stage soak");
    if (text && (quantity_parse_as(&args->arena, text, "s", seconds, err) < 0 ||
                 *seconds < 3600.0 * SIM_SHORTEST_SOAK_H ||
                 *seconds > 3600.0 * SIM_LONGEST_SOAK_H))
        return error_set(err, "--soak is a time from %dh to %dh, not '%s'",
                         SIM_SHORTEST_SOAK_H, SIM_LONGEST_SOAK_H, text);
    return 0;
}

static int read_stages(struct args *args, stage_set *stages, struct error *err)
{
    const char *text = args_value(args, "stages");
    string_list names = text ? text_split(&args->arena, text, ',') : (string_list){0};
    *stages = text ? 0 : STAGES_ALL;
    VEC_EACH(name, &names) {
        enum stage stage = STAGE_NODE;
        if (stage_parse(*name, &stage, err) < 0)
            return -1;
        *stages |= STAGE_BIT(stage);
    }
    if (*stages & STAGE_BIT(STAGE_CONTENTION)) /* its loads need that section */
        *stages |= STAGE_BIT(STAGE_STORAGE);
    return *stages ? 0 : error_set(err, "--stages names no stage");
}

/* Another cluster's results would be judged as this one's. The ledger itself refuses
 * a folder of real evidence, and a damaged one. */
static bool holds_another_cluster(const char *folder, const struct contract *contract)
{
    if (!campaign_is_folder(folder))
        return false;
    struct campaign campaign;
    struct error ignored;
    bool other = campaign_load(&campaign, folder, &ignored) == 0 &&
                 campaign.simulated && campaign.contracts.count &&
                 !frozen_contract_is(VEC_LAST(&campaign.contracts), contract);
    campaign_release(&campaign);
    return other;
}

static struct contract *write_contract(struct args *args,
                                       const struct sim_cluster *cluster,
                                       stage_set stages, const char *folder,
                                       struct error *err)
{
    string_list kinds = args_values(args, "fault");
    /* Only a hash, so that the folder does not tell what was planted. */
    const char *named = text_join(&args->arena, &kinds, " ");
    const char *heading = arena_printf(
        &args->arena, "A simulated cluster: shakedown demo --nodes %d --seed %llu%s",
        cluster->node_count, (unsigned long long)cluster->seed,
        args_has(args, "healthy") ? " --healthy"
        : kinds.count             ? arena_printf(&args->arena, ", with the faults %.8s",
                                                 digest_of(named, strlen(named)).hex)
                                  : "");
    struct contract *contract = sim_contract(cluster, stages, heading, err);
    if (!contract || !holds_another_cluster(folder, contract))
        return contract;
    contract_destroy(contract);
    error_format(err, "%s holds another simulated campaign: give a new folder", folder);
    return NULL;
}

static int run_campaign(struct args *args, const struct sim_cluster *cluster,
                        struct ledger *ledger, struct judgement *judgement,
                        struct error *err)
{
    const struct inference_method *service = ledger->contract->inference;
    struct stage_traffic traffic = {0};
    if (service && stage_traffic_load(&args->arena, service, &traffic, err) < 0)
        return -1;
    struct run_request request = {.executor =
                                      sim_executor_create(cluster, clock_now_us()),
                                  .launcher = "simulator",
                                  .nodes = ledger->contract->cluster.nodes,
                                  .stages = ledger->contract->stages,
                                  .approved = true,
                                  .keep_going = true,
                                  .command = args->line,
                                  .traffic = service ? &traffic : NULL,
                                  .say = site_show_message,
                                  .summarize = report_summary};
    int stopped_at, result = runner_run(ledger, &request, judgement, &stopped_at, err);
    request.executor->destroy(request.executor);
    return result;
}

static void show_faults(FILE *out, const sim_fault_list *faults)
{
    fflush(stdout);
    struct page page = page_open(out);
    fputc('\n', out);
    page_line(&page, TONE_PLAIN, "%s",
              faults->count
                  ? "Planted in the simulated cluster, and unknown to the judge:"
                  : "No fault was planted in the simulated cluster.");
    VEC_EACH(fault, faults)
        page_line(&page, TONE_PLAIN, "  %s  %-15s  %s", fault->node, fault->kind,
                  fault->text);
    page_close(&page);
}

static int demonstrate(struct args *args, struct sim_cluster *cluster, stage_set stages)
{
    struct error err;
    struct ledger_request opening = {
        .folder = args_has(args, "out") ? args_value(args, "out")
                                        : site_new_folder(&args->arena, "demo"),
        .simulated = true};
    if (!(opening.contract =
              write_contract(args, cluster, stages, opening.folder, &err)))
        return cli_fail(&err);
    sim_fault_list faults = {0};
    string_list kinds = args_values(args, "fault");
    if (!args_has(args, "healthy"))
        faults = sim_faults_plant(cluster, opening.contract->stages, &kinds);
    struct ledger ledger;
    struct judgement judgement = {0};
    int status;
    interrupt_catch();
    if (ledger_open(&ledger, &opening, &err) < 0 ||
        run_campaign(args, cluster, &ledger, &judgement, &err) < 0) {
        status = cli_fail(&err);
    } else {
        closing_write_report(opening.folder, &judgement);
        cli_say("the simulated evidence is in %s", opening.folder);
        cli_say("open %s/" REPORT_FILE " in a browser", opening.folder);
        status = cli_verdict(args, judgement.verdict);
        show_faults(args_has(args, "json") ? stderr : stdout, &faults);
    }
    judgement_release(&judgement);
    ledger_close(&ledger);
    return status;
}

static int run(struct args *args)
{
    struct error err;
    int64_t nodes = DEFAULT_NODES, seed = DEFAULT_SEED;
    stage_set stages = 0;
    if (args_expect(args, 0, 0, &err) < 0 || read_stages(args, &stages, &err) < 0 ||
        args_integer(args, "nodes", SIM_FEWEST_NODES, SIM_MOST_NODES, &nodes, &err) <
            0 ||
        args_integer(args, "seed", 0, INT64_MAX, &seed, &err) < 0)
        return cli_fail(&err);
    string_list kinds = args_values(args, "fault");
    if (kinds.count && args_has(args, "healthy"))
        error_format(&err, "--healthy plants no fault, so it does not go with --fault");
    if ((kinds.count && args_has(args, "healthy")) ||
        sim_faults_check(&kinds, (int)nodes, stages, &err) < 0)
        return cli_fail(&err);
    struct sim_cluster cluster;
    sim_cluster_init(&cluster, (int)nodes, (uint64_t)seed);
    int status = read_soak(args, stages, &cluster.soak.duration_s, &err) < 0
                     ? cli_fail(&err)
                     : demonstrate(args, &cluster, stages);
    sim_cluster_release(&cluster);
    return status;
}

const struct command command_demo = {
    .name = "demo",
    .operands = "",
    .summary = "Run a campaign on a simulated cluster with planted faults",
    .details =
        "It needs no GPU, contacts no host and runs no site command. It runs every\n"
        "stage, prints the verdict, and then lists the faults, which the judge never\n"
        "saw. The evidence is marked as simulated, and says nothing about any "
        "hardware.\n"
        "Exit status: 0 accept, 1 reject, 2 bad input, 3 conditional accept, 4 hold.",
    .options =
        (const struct option[]){
            {"out", "DIR", "The evidence folder (default: demo-TIME)", false},
            {"nodes", "N", "How many nodes of eight H100, 2 to 4096 (default: 32)",
             false},
            {"seed", "S", "Chooses the faults and the noise (default: 1)", false},
            {"healthy", NULL, "Plant no fault", false},
            {"fault", "KIND", "Plant only this kind, such as straggler or slow-port",
             true},
            {"stages", "LIST", "Run only these, by name or phase, such as 1,2,train",
             false},
            {"soak", "DURATION",
             "The soak's simulated length (default: 24h; less over 64 nodes)", false},
            OPTION_ALL,
            OPTION_JSON,
            {0}},
    .examples = "  shakedown demo\n"
                "  shakedown demo --healthy\n"
                "  shakedown demo --stages train --fault rank-dies\n"
                "  shakedown demo --nodes 256 --seed 7 --out demo-256\n",
    .run = run,
};
