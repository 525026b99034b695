/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown status */

#include <unistd.h>

#include "base/interrupt.h"
#include "cli/cli.h"
#include "report/status.h"

enum { NAP_US = 100000, NAPS_A_LOOK = 10 };

#define CLEAR_SCREEN "\033[H\033[J"

static void show(const struct args *args, json_t *status, bool redraws)
{
    if (args_has(args, "json")) {
        json_print(stdout, json_incref(status));
    } else {
        fputs(redraws ? CLEAR_SCREEN : "", stdout);
        status_print(stdout, status);
    }
    fflush(stdout);
}

static int follow(const struct args *args, struct status_view *view, struct error *err)
{
    bool on_screen = isatty(STDOUT_FILENO) && !args_has(args, "json"),
         watches = !args_has(args, "once") && (on_screen || args_has(args, "watch"));
    if (watches)
        interrupt_catch();
    for (bool is_first = true; !interrupt_requested(); is_first = false) {
        int64_t seen = view->campaign.journal.sequence;
        json_t *status = status_look(view, err);
        if (!status)
            return -1;
        bool goes_on = watches && status_may_change(view, status);
        if (on_screen || is_first || !goes_on ||
            view->campaign.journal.sequence != seen)
            show(args, status, on_screen && (goes_on || !is_first));
        json_decref(status);
        if (!goes_on || ferror(stdout))
            break;
        for (int nap = 0; nap < NAPS_A_LOOK && !interrupt_requested(); nap++)
            usleep(NAP_US);
    }
    return 0;
}

static int run(struct args *args)
{
    struct error err;
    if (args_expect(args, 1, 1, &err) < 0)
        return cli_fail(&err);
    struct status_view view = {args->operands.items[0]};
    int status = follow(args, &view, &err) < 0 ? cli_fail(&err) : EXIT_OK;
    status_release(&view);
    return status;
}

const struct command command_status = {
    .name = "status",
    .operands = "DIR",
    .summary = "Show how a running or finished campaign stands",
    .details =
        "It takes no lock, writes nothing and gives no verdict. On a terminal it\n"
        "redraws until the run ends, or Ctrl-C; elsewhere it prints once.",
    .options =
        (const struct option[]){
            {"watch", NULL, "Off a terminal too, print again whenever there is news",
             false},
            {"once", NULL, "Print once, even on a terminal", false},
            OPTION_JSON,
            {0}},
    .examples = "  shakedown status evidence\n"
                "  shakedown status evidence --json --watch\n",
    .run = run,
};
