/* SPDX-License-Identifier: Apache-2.0 */
/* The program under the name cluster-validate. */

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/help.h"
#include "cli/job.h"

static entry_list list_phases(struct arena *arena)
{
    entry_list stages = listing_stages.entries(arena), phases = {0};
    VEC_EACH(stage, &stages)
        if (stage->phase)
            VEC_PUSH(arena, &phases, *stage);
    return phases;
}

static bool phases_passed(const struct run_job *job, bool all)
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

static int run(struct args *args)
{
    static const char *const words[] = {"all", "1", "2", "3", "4", "5", "6", "7", NULL};
    static const char *const variables[][2] = {{"contract", "SHAKEDOWN_CONTRACT"},
                                               {"launcher", "SHAKEDOWN_LAUNCHER"},
                                               {"out", "SHAKEDOWN_OUT"}};
    const char *phase = args->line.count == 2 ? args->line.items[1] : "";
    if (!strcmp(phase, "help") || !strcmp(phase, "--help") || !strcmp(phase, "-h")) {
        help_command(stdout, &command_validate);
        return EXIT_OK;
    }
    if (text_index(phase, words) < 0) {
        cli_say("unknown phase '%s'", phase);
        help_command(stderr, &command_validate);
        return EXIT_USAGE;
    }
    VEC_PUSH(&args->arena, &args->operands, phase);
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i][1]);
        if (value && *value)
            VEC_PUSH(&args->arena, &args->options,
                     (struct pair){variables[i][0], value});
    }
    if (text_equal(getenv("SHAKEDOWN_APPROVE"), "yes"))
        VEC_PUSH(&args->arena, &args->options, (struct pair){"approve", ""});
    struct run_job job = {.args = args, .request.stop_at_any_miss = true};
    struct error err;
    int status;
    if (job_carry_out(&job, &err) < 0) {
        status = cli_fail(&err);
    } else {
        cli_verdict(args, job.judgement.verdict);
        status = phases_passed(&job, !strcmp(phase, "all")) ? EXIT_OK : EXIT_FAULT;
    }
    job_release(&job);
    return status;
}

const struct command command_validate = {
    .name = "cluster-validate",
    .operands = "1..7 | all | help",
    .summary =
        "Run one phase, or all in order, and stop at the first that does not pass",
    .details =
        "The contract is $SHAKEDOWN_CONTRACT; without one, phase 1 surveys this "
        "machine.\n"
        "$SHAKEDOWN_LAUNCHER says how to reach the nodes (default: local).\n"
        "The evidence goes to $SHAKEDOWN_OUT (default: evidence-NAME).\n"
        "SHAKEDOWN_APPROVE=yes lets stress run, such as the soak of phase 7.\n"
        "Exit status: 0 passed, 1 failed or not tested, 2 unknown phase or bad input.",
    .options = (const struct option[]){{0}},
    .examples = "  SHAKEDOWN_CONTRACT=pod-a.yaml cluster-validate 1\n"
                "  SHAKEDOWN_CONTRACT=pod-a.yaml cluster-validate all\n",
    .listing = &(const struct listing){"Phases", list_phases},
    .run = run,
};
