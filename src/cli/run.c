/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown run, and the same under the name cluster-validate. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "cli/cli.h"
#include "judge/frozen.h"
#include "report/report.h"
#include "runner/runner.h"

/* One use of the command. */
struct job {
    struct args *args;
    struct run_request request;
    struct ledger ledger;
    struct judgement judgement;
    bool opened;
    int stopped_at;
};

static void say(const char *text)
{
    cli_say("%s", text);
}

static struct contract *survey_contract(struct args *args, struct error *err)
{
    string_list nodes = {0};
    if (args_nodes(args, NULL, &nodes, err) < 0)
        return NULL;
    if (nodes.count == 0)
        VEC_PUSH(&args->arena, &nodes, launcher_own_host(&args->arena));
    struct buffer text = {0};
    json_t *list = json_text(hostlist_compress(&args->arena, &nodes));
    buffer_puts(&text, "# Written by `shakedown run`, which was given no contract.\n"
                       "version: 1\nname: survey\nscope: partial\nstages: "
                       "[node]\ncluster:\n  profile: health\n  nodes: ");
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
    if (!is_survey)
        return arena_printf(arena, "evidence-%s", path_escape(arena, contract->name));
    struct time_text now = clock_format_compact(clock_now_us());
    const char *folder = arena_printf(arena, "survey-%s", now.text);
    for (int n = 2; path_exists(folder); n++)
        folder = arena_printf(arena, "survey-%s-%d", now.text, n);
    return folder;
}

static int choose_nodes(struct job *job, const struct contract *contract,
                        struct error *err)
{
    struct args *args = job->args;
    string_list reachable = {0}, wanted = {0};
    if (args_nodes(args, &contract->cluster, &wanted, err) < 0 ||
        job->request.launcher->reach(&args->arena, &contract->cluster, &reachable,
                                     err) < 0)
        return -1;
    VEC_EACH(node, &wanted)
        if (!list_has(&reachable, *node) && strcmp(*node, "localhost") != 0)
            return error_set(err, "the %s launcher cannot reach %s",
                             job->request.launcher->name, *node);
    job->request.nodes = (string_list){0};
    VEC_EACH(node, &reachable)
        VEC_PUSH(&args->arena, &job->request.nodes, arena_strdup(&args->arena, *node));
    return 0;
}

static int read_options(struct job *job, struct error *err)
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
    double deadline_ms = 0;
    if (args_has(args, "deadline") &&
        quantity_parse_as(&args->arena, args_value(args, "deadline"), "ms",
                          &deadline_ms, err) < 0)
        return error_wrap(err, "--deadline");
    request->deadline_ms = (int64_t)fmin(deadline_ms, 1e12);
    request->command = args->line;
    request->say = say;
    request->summarize = report_summary;
    request->keep_going = args_has(args, "keep-going");
    request->party = args_value(args, "party");
    if (request->party && text_index(request->party, parties) < 0)
        return error_set(err, "--party is buyer or supplier, not '%s'", request->party);
    request->launcher = launcher_find(
        args_has(args, "launcher") ? args_value(args, "launcher") : "local", err);
    return request->launcher ? 0 : -1;
}

/* Everything that can be wrong with the input is found before a folder is made. */
static int open_folder(struct job *job, struct error *err)
{
    struct args *args = job->args;
    const char *path = args_value(args, "contract");
    struct ledger_request request = {.folder = args_value(args, "out")};
    if (path || !request.folder || !campaign_is_folder(request.folder)) {
        if (!(request.contract =
                  path ? contract_load(path, err) : survey_contract(args, err)))
            return -1;
        if (choose_nodes(job, request.contract, err) < 0) {
            contract_destroy(request.contract);
            return -1;
        }
        request.folder = request.folder
                             ? request.folder
                             : default_folder(&args->arena, request.contract, !path);
    }
    job->opened = true;
    if (ledger_open(&job->ledger, &request, err) < 0)
        return -1;
    VEC_EACH(change, &job->ledger.amended)
        cli_say("the contract is amended: %s", *change);
    return choose_nodes(job, job->ledger.contract, err);
}

static int carry_out(struct job *job, struct error *err)
{
    struct run_request *request = &job->request;
    if (read_options(job, err) < 0 || open_folder(job, err) < 0)
        return -1;
    const struct contract *contract = job->ledger.contract;
    if (!request->stages || request->stages == STAGES_ALL)
        request->stages = contract->stages ? contract->stages : STAGE_BIT(STAGE_NODE);
    if (!request->party && contract->scope == SCOPE_PURCHASE)
        request->party = "buyer";
    if (runner_run(&job->ledger, request, &job->judgement, &job->stopped_at, err) < 0)
        return -1;
    cli_say("the evidence is in %s", job->ledger.store.campaign.folder);
    return 0;
}

/* A survey is for looking at, so it shows the inventory after the verdict. */
static void show_inventory(struct job *job)
{
    struct campaign *campaign = &job->ledger.store.campaign;
    struct run_printer printer = {.out = stdout, .whole = args_has(job->args, "all")};
    struct sink sink = report_runs_sink(&printer);
    struct pool pool = {0};
    struct error ignored;
    VEC_EACH(attempt, &campaign->attempts) {
        if ((*attempt)->stage_run != *VEC_LAST(&campaign->stage_runs))
            continue;
        putchar('\n');
        VEC_EACH(output, &(*attempt)->outputs)
            frozen_output_read(campaign, *attempt, output, &pool, &sink, &ignored);
    }
    arena_release(&printer.arena);
    pool_release(&pool);
}

static void release(struct job *job)
{
    judgement_release(&job->judgement);
    if (job->opened)
        ledger_close(&job->ledger);
}

static int run(struct args *args)
{
    struct job job = {.args = args};
    struct error err;
    int status = carry_out(&job, &err) < 0 ? cli_fail(&err)
                                           : cli_verdict(args, job.judgement.verdict);
    if (status != EXIT_USAGE && !args_has(args, "json") &&
        !args_has(args, "contract") && job.request.stages == STAGE_BIT(STAGE_NODE))
        show_inventory(&job);
    release(&job);
    return status;
}

const struct command command_run = {
    .name = "run",
    .operands = "[STAGE...]",
    .summary = "Run stages on the nodes, keep the evidence, and judge it",
    .details =
        "A stage is a name or a phase number; the default is all of the contract's. "
        "With no\n"
        "contract, it surveys this machine under built-in health gates. This release "
        "runs the\n"
        "node stage; the others are judged on logs from `shakedown import`.\n"
        "Exit status: 0 accept, 1 reject, 2 bad input, 3 conditional accept, 4 hold.",
    .options =
        (const struct option[]){
            {"contract", "FILE", "The contract (default: the folder's own)", false},
            {"out", "DIR",
             "The evidence folder (default: evidence-NAME, or survey-TIME)", false},
            {"launcher", "L", "How to reach the nodes: local", false},
            {"nodes", "LIST", "Run on these nodes only", false},
            {"deadline", "TIME",
             "Stop a task after this long (default: the stage's own)", false},
            {"party", "WHO", "Who measures, in a purchase: buyer or supplier", false},
            {"keep-going", NULL, "Run a stage even if one that it rests on failed",
             false},
            OPTION_ALL,
            OPTION_JSON,
            {0}},
    .examples = "  shakedown run\n  shakedown run node --contract pod-a.yaml --out "
                "evidence-pod-a\n",
    .more_help = cli_list_stages,
    .run = run,
};

static void validate_help(FILE *out)
{
    fputs(
        "Usage: cluster-validate 1..7 | all | help\n\n"
        "Runs one phase, or all in order, and stops at the first that does not pass.\n"
        "The contract is $SHAKEDOWN_CONTRACT; without one, phase 1 surveys this "
        "machine.\n"
        "The evidence goes to $SHAKEDOWN_OUT (default: evidence-NAME).\n"
        "Exit status: 0 passed, 1 failed or not tested, 2 unknown phase or bad "
        "input.\n\nPhases:\n",
        out);
    for (int i = 0; i < STAGE_COUNT; i++)
        if (stage_table[i].phase)
            fprintf(out, "  %d %-11s %s\n", stage_table[i].phase, stage_names[i],
                    stage_table[i].question);
    fputs("\nExamples:\n  SHAKEDOWN_CONTRACT=pod-a.yaml cluster-validate 1\n  "
          "SHAKEDOWN_CONTRACT=pod-a.yaml cluster-validate all\n",
          out);
}

static bool phases_passed(const struct job *job, bool all)
{
    const struct verdict *verdict = job->judgement.verdict;
    bool any_met = false;
    VEC_EACH(result, &verdict->gates)
        any_met |= ((*result)->gate->stages & job->request.stages) &&
                   (*result)->state != STATE_NOT_TESTED;
    if (!all && !any_met && job->stopped_at < 0)
        cli_say("no gate of this phase was tested, so it has not passed");
    return job->stopped_at < 0 && (all ? verdict->decision < DECISION_HOLD : any_met);
}

int cluster_validate(struct args *args)
{
    static const char *const words[] = {"all", "1", "2", "3", "4", "5", "6", "7", NULL};
    static const char *const variables[][2] = {{"contract", "SHAKEDOWN_CONTRACT"},
                                               {"out", "SHAKEDOWN_OUT"}};
    const char *phase = args->line.count == 2 ? args->line.items[1] : "";
    if (!strcmp(phase, "help") || !strcmp(phase, "--help") || !strcmp(phase, "-h")) {
        validate_help(stdout);
        return EXIT_OK;
    }
    if (text_index(phase, words) < 0) {
        cli_say("unknown phase '%s'", phase);
        validate_help(stderr);
        return EXIT_USAGE;
    }
    VEC_PUSH(&args->arena, &args->operands, phase);
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i][1]);
        if (value && *value)
            VEC_PUSH(&args->arena, &args->options,
                     (struct pair){variables[i][0], value});
    }
    struct job job = {.args = args, .request.stop_at_any_miss = true};
    struct error err;
    int status;
    if (carry_out(&job, &err) < 0) {
        status = cli_fail(&err);
    } else {
        cli_verdict(args, job.judgement.verdict);
        status = phases_passed(&job, !strcmp(phase, "all")) ? EXIT_OK : EXIT_FAULT;
    }
    release(&job);
    return status;
}
