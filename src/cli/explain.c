/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown explain */

#include "cli/cli.h"
#include "report/report.h"

static int run(struct args *args)
{
    struct error err;
    if (args_expect(args, 0, 1, &err) < 0)
        return cli_fail(&err);
    if (args->operands.count == 0) {
        report_catalogue(stdout, args_has(args, "json"));
        return EXIT_OK;
    }
    struct contract *contract = contract_load(args->operands.items[0], &err);
    if (!contract)
        return cli_fail(&err);
    cli_warn(contract);
    report_contract(stdout, contract, args_has(args, "json"));
    contract_destroy(contract);
    return EXIT_OK;
}

const struct command command_explain = {
    .name = "explain",
    .operands = "[CONTRACT]",
    .summary = "Show a contract's gates, with its profile expanded",
    .details = "With no contract, list the metrics, labels, stages and profiles that "
               "one can use.",
    .options = (const struct option[]){OPTION_JSON, {0}},
    .examples = "  shakedown explain pod-a.yaml\n  shakedown explain --json\n",
    .run = run,
};
