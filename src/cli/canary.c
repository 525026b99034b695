/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown canary */

#include "canary/canary.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/hostlist.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "cli/site.h"
#include "launch/fleet.h"
#include "probes/probe.h"

enum { RETESTS = 2, MOST_RETESTS = 20, BURN_MS = 3000, DEADLINE_MS = 30000 };

static int64_t variable_number(const char *name)
{
    int64_t number = 0;
    const char *text = getenv(name);
    return text && integer_parse(text, &number) ? number : 0;
}

/* A prolog has the job's variables too, but is outside the job. */
static bool is_in_job(void)
{
    return getenv("SLURM_JOB_ID") && !getenv("SLURM_SCRIPT_CONTEXT");
}

/* In a job's script or shell. Under srun, each task checks its own node. */
static void choose_launcher(struct args *args)
{
    if (is_in_job() && variable_number("SLURM_JOB_NUM_NODES") > 1 &&
        !getenv("SLURM_STEP_NODELIST") && !args_has(args, "launcher") &&
        !args_has(args, "node"))
        VEC_PUSH(&args->arena, &args->options, (struct pair){"launcher", "slurm"});
}

static int read_only(struct args *args, struct canary_request *request,
                     struct error *err)
{
    const char *text = args_value(args, "only");
    request->job_gpus = is_in_job() ? variable_number("SLURM_GPUS_ON_NODE") : 0;
    request->only_visible = text_equal(text, "visible");
    if (!text || request->only_visible)
        return 0;
    request->only = text_split(&args->arena, text, ',');
    bool is_sound = request->only.count > 0;
    VEC_EACH(name, &request->only)
        is_sound &= text_starts(*name, "GPU-") ||
                    (**name && !(*name)[strspn(*name, "0123456789")]);
    return is_sound ? 0
                    : error_set(err,
                                "--only takes `visible`, or GPUs by index or UUID, "
                                "such as 0,1; not '%s'",
                                text);
}

static int check_lists(const struct canary_request *request, struct error *err)
{
    VEC_EACH(setting, &request->environment)
        if (!strchr(*setting, '=') || **setting == '=')
            return error_set(err, "--env takes NAME=VALUE, not '%s'", *setting);
    VEC_EACH(pattern, &request->ignored) {
        bool fits = false;
        for (const struct metric_info *info = metric_table; info->name; info++)
            fits |=
                metric_matches(*pattern, info->name) && class_is_waivable(info->class);
        if (!fits)
            return error_set(err,
                             "--ignore: '%s' is no metric that may be ignored; "
                             "`shakedown explain` lists the metrics",
                             *pattern);
    }
    return 0;
}

static int check_flip(struct args *args, const char *flip, struct error *err)
{
    string_list parts = text_split(&args->arena, flip ? flip : "0:0", ':');
    int64_t number = 0;
    bool is_sound = parts.count == 2;
    VEC_EACH(part, &parts)
        is_sound &= integer_parse(*part, &number) && number >= 0;
    return is_sound
               ? 0
               : error_set(err, "--flip takes GPU:BIT, such as 0:1000000, not '%s'",
                           flip);
}

static int read_request(struct args *args, struct canary_request *request,
                        struct error *err)
{
    int64_t retests = RETESTS;
    *request = (struct canary_request){.baseline_path = args_value(args, "baseline"),
                                       .launcher = args_value(args, "launcher"),
                                       .is_passive = args_has(args, "passive"),
                                       .burn_ms = BURN_MS,
                                       .deadline_ms = DEADLINE_MS,
                                       .ignored = args_values(args, "ignore"),
                                       .environment = args_values(args, "env"),
                                       .root = args_value(args, "root"),
                                       .flip = args_value(args, "flip")};
    if (args_expect(args, 0, 0, err) < 0)
        return -1;
    if (!request->baseline_path)
        return error_set(err,
                         "--baseline is missing; `shakedown baseline` makes the file");
    if (!request->is_passive && !args_has(args, "approve"))
        return error_set(err, "the canary loads the GPUs, which needs --approve; "
                              "--passive loads nothing");
    if (request->root && *request->root != '/')
        return error_set(err, "--root is a path on the nodes, which begins with /");
    if (request->is_passive && request->flip)
        return error_set(err, "--flip does not go with --passive, which loads nothing");
    if (integer_read("--retests", args_value(args, "retests"), 0, MOST_RETESTS,
                     &retests, err) < 0 ||
        args_duration(args, "duration", &request->burn_ms, err) < 0 ||
        args_duration(args, "deadline", &request->deadline_ms, err) < 0 ||
        read_only(args, request, err) < 0 || check_flip(args, request->flip, err) < 0)
        return -1;
    request->retests = (int)retests;
    return check_lists(request, err);
}

static int choose_nodes(struct args *args, struct site *site, string_list *nodes,
                        struct error *err)
{
    const char *name = args_value(args, "node");
    if (!name)
        return site_choose_nodes(args, site, NULL, nodes, err);
    if (!site->launcher->is_here || args_has(args, "nodes"))
        return error_set(err,
                         "--node names this machine, and goes with neither --nodes "
                         "nor another launcher");
    if (hostlist_expand(&args->arena, name, nodes, err) < 0)
        return error_wrap(err, "--node");
    return nodes->count == 1 ? 0
                             : error_set(err, "--node takes one name, not '%s'", name);
}

static int carry_out(struct args *args, struct site *site, struct canary *canary,
                     struct error *err)
{
    string_list nodes = {0};
    choose_launcher(args);
    if (read_request(args, &canary->request, err) < 0 ||
        site_from_args(args, site, err) < 0 ||
        choose_nodes(args, site, &nodes, err) < 0)
        return -1;
    if (nodes.count > 1 && canary->request.only.count)
        return error_set(err, "--only names the GPUs of one node");
    struct executor *executor =
        canary_open(canary, &nodes, err) < 0 ? NULL : fleet_create(site, err);
    if (!executor)
        return -1;
    site_set_tag(site, arena_printf(&site->arena, "canary %d %lld", (int)getpid(),
                                    (long long)canary->began_us));
    interrupt_catch();
    int result = canary_run(canary, executor, err);
    executor->destroy(executor);
    return result;
}

/* Returns the exit status, in which a fault outranks a file that cannot be written. */
static int write_metrics(const char *path, const struct canary *canary, int status)
{
    struct buffer text = {0};
    struct error err;
    canary_metrics(canary, status, status != EXIT_USAGE, &text);
    int written =
        file_write(path, text.data, text.length, &err) < 0 ? cli_fail(&err) : status;
    buffer_release(&text);
    return status == EXIT_FAULT ? status : written;
}

static int run(struct args *args)
{
    static const int statuses[] = {[CANARY_HEALTHY] = EXIT_OK,
                                   [CANARY_CHANGED] = EXIT_HOLD,
                                   [CANARY_UNTESTED] = EXIT_HOLD,
                                   [CANARY_FAULT] = EXIT_FAULT};
    struct canary canary = {.began_us = clock_now_us()};
    struct site site = {0};
    struct error err;
    int64_t began_us = clock_steady_us();
    int status = carry_out(args, &site, &canary, &err) < 0 ? cli_fail(&err)
                                                           : statuses[canary.state];
    canary.took_us = clock_steady_us() - began_us;
    if (status != EXIT_USAGE && args_has(args, "json"))
        json_print(stdout, canary_json(&canary));
    else if (status != EXIT_USAGE)
        canary_print(stdout, &canary);
    if (args_has(args, "prometheus"))
        status = write_metrics(args_value(args, "prometheus"), &canary, status);
    canary_release(&canary);
    arena_release(&site.arena);
    return status;
}

const struct command command_canary = {
    .name = "canary",
    .operands = "",
    .summary = "Check nodes against their baseline, in seconds",
    .details =
        "It compares the inventory with the baseline, and then loads the GPUs with "
        "checked\n"
        "work: memory patterns, host copies, a burn, and across several nodes an "
        "all-reduce.\n"
        "Wrong data stops it at once. A slow figure is retested, and is a fault only "
        "if it\n"
        "is down by more than a tenth. It drains nothing.\n"
        "In the script of a Slurm job of several nodes, it checks them all.\n"
        "Exit status: 0 healthy, 1 a fault, 2 bad input, 4 changed or not tested.",
    .options =
        (const struct option[]){
            {"baseline", "FILE", "What `shakedown baseline` wrote", false},
            {"passive", NULL, "Only take the inventory, which is safe beside jobs",
             false},
            {"approve", NULL, "The GPUs may be loaded", false},
            {"node", "NAME", "This machine's name in the baseline (default: its own)",
             false},
            {"only", "GPUS",
             "Load only these, by index or UUID; `visible`: ignore hidden GPUs", false},
            {"retests", "N", "Of a slow figure (default: 2)", false},
            {"duration", "TIME", "Of the burn (default: 3s)", false},
            {"deadline", "TIME",
             "A GPU that is silent this long has hung (default: 30s)", false},
            {"ignore", "METRIC", "Do not compare it; it may end in *", true},
            {"env", "NAME=VALUE", "Set it for the probes, as site.env does", true},
            {"root", "DIR", "Where a container has the host's /proc, /sys and /etc",
             false},
            {"flip", "GPU:BIT", "Flip one bit, to see that it is found", false},
            {"prometheus", "FILE", "Also write metrics for a textfile collector",
             false},
            OPTIONS_SITE,
            OPTION_JSON,
            {0}},
    .examples =
        "  shakedown canary --baseline pod-a.baseline.jsonl --passive\n"
        "  shakedown canary --baseline pod-a.baseline.jsonl --approve --only 0,1\n"
        "  shakedown canary --baseline pod-a.baseline.jsonl --approve "
        "--launcher ssh --nodes 'gpu[001-032]'\n",
    .run = run,
};
