/* SPDX-License-Identifier: Apache-2.0 */
#include "cli/job.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/hostlist.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "cli/closing.h"
#include "judge/frozen.h"

#include "launch/fleet.h"
#include "probes/inventory/privileged.h"
#include "report/page.h"
#include "report/report.h"
#include "stages/inference/traffic.h"

static struct contract *survey_contract(struct run_job *job, struct error *err)
{
    string_list nodes = {0};
    if (site_nodes(job->args, &job->site, &nodes, err) < 0)
        return NULL;
    struct buffer text = {0};
    json_t *list = json_text(hostlist_compress(&job->args->arena, &nodes));
    buffer_printf(&text,
                  "# Written by `shakedown run`, which was given no contract.\n"
                  "version: 1\nname: survey\nscope: partial\nstages: "
                  "[node]\ncluster:\n  profile: %s\n  nodes: ",
                  job->request.approved ? "quick" : "health");
    json_add_line(&text, list);
    buffer_putc(&text, '\n');
    json_decref(list);
    struct contract *contract =
        contract_parse("the survey's contract", text.data, text.length, NULL, err);
    buffer_release(&text);
    return contract;
}

static const char *default_folder(struct arena *arena, const struct contract *contract,
                                  bool is_survey)
{
    return is_survey
               ? site_new_folder(arena, "survey")
               : arena_printf(arena, "evidence-%s", path_escape(arena, contract->name));
}

/* This machine answers for itself alone, except in a rehearsal. */
static int keep_this_machine(struct run_job *job, const struct cluster *cluster,
                             struct error *err)
{
    struct arena *arena = &job->args->arena;
    string_list *nodes = &job->request.nodes;
    const char *own = launcher_own_host(arena);
    const struct host *host = cluster_find(cluster, own)
                                  ? cluster_find(cluster, own)
                                  : cluster_find(cluster, "localhost");
    const char *name = host ? host->name : own;
    if (!list_has(nodes, name) || (args_has(job->args, "nodes") && nodes->count > 1))
        return error_set(err,
                         "the local launcher reaches only this machine, %s; give "
                         "--launcher to reach other nodes, or an alias "
                         "in cluster.hosts if it is one of them",
                         own);
    *nodes = TASK_WORDS(arena, arena_strdup(arena, name));
    return 0;
}

/* The stage `inference` alone needs its clients and no other node; NULL for any other
 * work. */
static const string_list *only_clients(const struct run_job *job,
                                       const struct contract *contract)
{
    return contract->inference && job->request.stages == STAGE_BIT(STAGE_INFERENCE)
               ? &contract->inference->clients
               : NULL;
}

static bool takes_no_node(const struct run_job *job, const struct contract *contract)
{
    return only_clients(job, contract) && only_clients(job, contract)->count == 0;
}

static int choose_work(struct run_job *job, const struct contract *contract,
                       struct error *err)
{
    struct args *args = job->args;
    struct run_request *request = &job->request;
    request->nodes = (string_list){0};
    if (args_nodes(args, &contract->cluster, &request->nodes, err) < 0)
        return -1;
    if (!request->stages || request->stages == STAGES_ALL)
        request->stages = contract->stages ? contract->stages : STAGE_BIT(STAGE_NODE);
    if (!request->party && contract->scope == SCOPE_PURCHASE)
        request->party = "buyer";
    if (takes_no_node(job, contract)) {
        request->nodes = TASK_WORDS(&args->arena, TASK_HERE);
        return 0;
    }
    const string_list *clients = only_clients(job, contract);
    if (!args_has(args, "nodes"))
        VEC_EACH(node, clients ? clients : &contract->cluster.nodes)
            VEC_PUSH(&args->arena, &request->nodes, arena_strdup(&args->arena, *node));
    if (request->nodes.count == 0 &&
        site_nodes(args, &job->site, &request->nodes, err) < 0)
        return -1;
    return job->site.launcher->is_here && !args_has(args, "rehearse")
               ? keep_this_machine(job, &contract->cluster, err)
               : 0;
}

static int load_traffic(struct run_job *job, const struct contract *contract,
                        struct error *err)
{
    struct run_request *request = &job->request;
    if (!contract->inference || request->is_rehearsal ||
        !(request->stages & stages_with_traffic(contract)))
        return 0;
    struct stage_traffic *traffic = ARENA_NEW(&job->args->arena, struct stage_traffic);
    request->traffic = traffic;
    return stage_traffic_load(&job->args->arena, contract->inference, traffic, err);
}

static int read_options(struct run_job *job, struct error *err)
{
    static const char *const parties[] = {"buyer", "supplier", NULL};
    struct args *args = job->args;
    struct run_request *request = &job->request;
    VEC_EACH(operand, &args->operands) {
        enum stage stage = STAGE_NODE;
        if (strcmp(*operand, "all") != 0 && stage_parse(*operand, &stage, err) < 0)
            return -1;
        request->stages |= strcmp(*operand, "all") == 0 ? STAGES_ALL : STAGE_BIT(stage);
    }
    if (site_from_args(args, &job->site, err) < 0 ||
        args_duration(args, "deadline", &request->deadline_ms, err) < 0)
        return -1;
    request->launcher = job->site.launcher->name;
    request->budget_ms = job->site.budget_ms;
    request->command = args->line;
    request->say = site_show_message;
    request->progress = site_show_progress;
    request->summarize = report_summary;
    request->keep_going = args_has(args, "keep-going");
    request->approved = args_has(args, "approve");
    request->may_sudo = args_has(args, "sudo");
    request->is_rehearsal = args_has(args, "rehearse");
    request->party = args_value(args, "party");
    if (request->party && text_index(request->party, parties) < 0)
        return error_set(err, "--party is buyer or supplier, not '%s'", request->party);
    if (args_has(args, "rehearse") && !job->site.launcher->is_here)
        return error_set(err, "--rehearse goes with the local launcher");
    return 0;
}

static struct contract *folder_contract(const char *folder, struct error *err)
{
    struct campaign campaign;
    struct contract *contract = NULL;
    if (campaign_load(&campaign, folder, err) == 0 && campaign.contracts.count)
        contract = frozen_contract_load(&campaign, VEC_LAST(&campaign.contracts), err);
    else if (!campaign.damage)
        *err = (struct error){""};
    campaign_release(&campaign);
    return contract;
}

/* The one given, else the folder's own, else a survey's. */
static struct contract *choose_contract(struct run_job *job, struct error *err)
{
    const char *path = args_value(job->args, "contract"),
               *folder = args_value(job->args, "out");
    if (path)
        return contract_load(path, err);
    *err = (struct error){""};
    struct contract *contract =
        folder && campaign_is_folder(folder) ? folder_contract(folder, err) : NULL;
    return contract || *err->text ? contract : survey_contract(job, err);
}

static void print_line(const char *text)
{
    struct page page = page_open(stdout);
    page_line(&page, TONE_PLAIN, "%s", text);
    page_close(&page);
}

static void announce_sudo(struct run_job *job)
{
    void (*say)(const char *) = job->site.dry_run ? print_line : site_show_message;
    say("with --sudo, each node runs those of these commands that it has:");
    for (const char *const *command = privileged_commands; *command; command++)
        say(arena_printf(&job->args->arena, "  sudo -n %s", *command));
}

static int dry_run(struct run_job *job, const struct contract *contract,
                   struct error *err)
{
    job->site.say = job->request.say = print_line;
    site_set_tag(&job->site, "dry run");
    if (!takes_no_node(job, contract) &&
        fleet_describe(&job->site, &job->request.nodes, err) < 0)
        return -1;
    runner_describe(contract, &job->request);
    return 0;
}

static int create_executors(struct run_job *job, struct error *err)
{
    job->own_site = (struct site){.launcher = launcher_find("local", err),
                                  .patience_ms = job->site.patience_ms,
                                  .say = job->site.say};
    return (job->request.executor = fleet_create(&job->site, err)) &&
                   (job->site.launcher->is_here ||
                    (job->request.here = fleet_create(&job->own_site, err)))
               ? 0
               : -1;
}

/* Everything that can be wrong with the input is found before a folder is made. */
int job_carry_out(struct run_job *job, struct error *err)
{
    struct args *args = job->args;
    struct run_request *request = &job->request;
    struct ledger_request opening = {.folder = args_value(args, "out"),
                                     .simulated = args_has(args, "rehearse")};
    if (read_options(job, err) < 0 || !(opening.contract = choose_contract(job, err)))
        return -1;
    int result = choose_work(job, opening.contract, err);
    if (result == 0)
        result = load_traffic(job, opening.contract, err);
    if (result == 0 && request->may_sudo)
        announce_sudo(job);
    if (result == 0 && job->site.dry_run)
        result = dry_run(job, opening.contract, err);
    if (result < 0 || job->site.dry_run || create_executors(job, err) < 0) {
        contract_destroy(opening.contract);
        return job->site.dry_run ? result : -1;
    }
    if (!opening.folder)
        opening.folder =
            default_folder(&args->arena, opening.contract, !args_has(args, "contract"));
    interrupt_catch();
    job->opened = true;
    if (ledger_open(&job->ledger, &opening, err) < 0)
        return -1;
    VEC_EACH(change, &job->ledger.amended)
        cli_say("the contract is amended: %s", *change);
    char real[PATH_MAX];
    site_set_tag(&job->site, realpath(opening.folder, real) ? real : opening.folder);
    job->own_site.tag = job->site.tag;
    result = runner_run(&job->ledger, request, &job->judgement, &job->stopped_at, err);
    request->executor->disconnect(request->executor);
    closing_write_report(opening.folder, result == 0 ? &job->judgement : NULL);
    if (result == 0)
        cli_say("the evidence is in %s", opening.folder);
    return result;
}

void job_release(struct run_job *job)
{
    if (job->request.executor)
        job->request.executor->destroy(job->request.executor);
    if (job->request.here)
        job->request.here->destroy(job->request.here);
    arena_release(&job->own_site.arena);
    judgement_release(&job->judgement);
    if (job->opened)
        ledger_close(&job->ledger);
    arena_release(&job->site.arena);
}
