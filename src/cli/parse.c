/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown parse */

#include "cli/cli.h"
#include "report/report.h"
#include "tools/tool.h"

static int run(struct args *args)
{
    struct run_printer printer = {
        .out = stdout, .json = args_has(args, "json"), .whole = args_has(args, "all")};
    struct sink sink = report_runs_sink(&printer);
    struct labelling labelling = args_labelling(args);
    struct pool pool = {0};
    loose_list files = {0};
    struct error err;
    int status = EXIT_OK;
    if (args_expect(args, 1, SIZE_MAX, &err) < 0 ||
        loose_find(&pool, &args->operands, &labelling, &files, &err) < 0) {
        files.count = 0;
        status = cli_fail(&err);
    } else if (files.count == 0) {
        cli_say("there is no file to read");
        status = EXIT_USAGE;
    }
    VEC_EACH(file, &files) {
        int runs = loose_read(&pool, file, false, &sink, &err);
        printer.records.count = 0;
        if (runs == 0)
            error_format(
                &err, "%s: not recognised; `shakedown parse --help` lists the formats",
                loose_name(file));
        if (runs <= 0)
            status = cli_fail(&err);
    }
    arena_release(&printer.arena);
    pool_release(&pool);
    return status;
}

static entry_list list_formats(struct arena *arena)
{
    entry_list entries = {0};
    for (const struct tool *const *tool = tool_table; *tool; tool++)
        VEC_PUSH(arena, &entries, (struct entry){(*tool)->name, (*tool)->summary});
    return entries;
}

const struct command command_parse = {
    .name = "parse",
    .operands = "FILE...",
    .summary = "Recognise other tools' output, and print its runs",
    .details = "A file is recognised by its content, also in gzip; - is standard "
               "input, and a folder\n"
               "is all its files. The exit status is 2 if one is not recognised. A run "
               "that failed is\n"
               "still a run: look at its status.",
    .options = (const struct option[]){OPTIONS_LABELLING, OPTION_ALL, OPTION_JSON, {0}},
    .examples = "  shakedown parse all_reduce.log\n  kubectl logs nccl-launcher | "
                "shakedown parse --json -\n",
    .listing = &(const struct listing){"Formats", list_formats},
    .run = run,
};
