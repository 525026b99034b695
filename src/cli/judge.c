/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown judge */

#include "base/archive.h"
#include "base/clock.h"
#include "cli/cli.h"

static int judge_paths(struct args *args, struct package *package,
                       struct judgement *judgement, struct error *err)
{
    struct judge_request request = {
        args_value(args, "contract"), args_value(args, "waivers"), date_today(),
        args_labelling(args), args_values(args, "baseline")};
    const char *at = args_value(args, "at");
    if (args_expect(args, 1, SIZE_MAX, err) < 0)
        return -1;
    if (at && !date_parse(at, &request.date))
        return error_set(err, "--at takes a date such as 2027-03-01, not '%s'", at);
    const char *path = args->operands.items[0];
    if (args->operands.count > 1 ||
        !(campaign_is_folder(path) || archive_recognise(path)))
        return judge_loose_files(judgement, &request, &args->operands, err);
    if (request.labelling.settings.count || request.labelling.pattern ||
        request.labelling.table || request.baselines.count)
        return error_set(err, "an evidence folder is judged as it stands: give labels "
                              "and baselines to `shakedown import`");
    return package_open(package, path, err) < 0
               ? -1
               : judge_package(judgement, &request, package, err);
}

static int run(struct args *args)
{
    struct judgement judgement = {0};
    struct package package = {0};
    struct error err;
    int status = judge_paths(args, &package, &judgement, &err) < 0
                     ? cli_fail(&err)
                     : cli_verdict(args, judgement.verdict);
    judgement_release(&judgement);
    package_close(&package);
    return status;
}

const struct command command_judge = {
    .name = "judge",
    .operands = "PATH...",
    .summary =
        "Give the verdict on an evidence folder, an archive of one, or loose files",
    .details =
        "It reads the raw output anew and writes nothing. Loose files need "
        "--contract.\n"
        "Exit status: 0 accept, 1 reject, 2 bad input, 3 conditional accept, 4 hold.",
    .options =
        (const struct option[]){
            {"contract", "FILE", "The contract (default: the folder's own)", false},
            {"waivers", "FILE", "Waivers, beside those already on record", false},
            {"at", "DATE", "Judge as of this day, for waivers (default: today)", false},
            {"baseline", "PATH",
             "Results for `of: baseline`; to label them, use `import`", true},
            OPTIONS_LABELLING,
            OPTION_ALL,
            OPTION_JSON,
            {0}},
    .examples = "  shakedown judge evidence-pod-a\n"
                "  shakedown judge --contract pod-a.yaml --set op=all_reduce ar.log\n"
                "  shakedown judge --contract pod-a.yaml --label-from "
                "'{node}/rail{rail}.log' vendor/\n",
    .run = run,
};
