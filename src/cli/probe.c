/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown probe */

#include "probes/probe.h"
#include "base/decode.h"
#include "cli/cli.h"
#include "report/report.h"
#include "tools/tool.h"

enum { DEADLINE_MS = 120000, OUTPUT_LIMIT = 16 << 20 };

static int run_in_child(struct args *args, const struct probe *probe)
{
    const char *root = args_value(args, "root");
    const char *argv[] = {process_own_path(&args->arena), "probe", probe->name, "--raw",
                          root ? "--root" : NULL,         root,    NULL};
    struct run_printer printer = {
        .out = stdout, .json = args_has(args, "json"), .whole = args_has(args, "all")};
    struct sink sink = report_runs_sink(&printer);
    struct process_result result;
    struct pool pool = {0};
    struct error err;
    process_run(&(struct process_request){.argv = argv,
                                          .deadline_ms = DEADLINE_MS,
                                          .output_limit = OUTPUT_LIMIT},
                &result);
    fputs(buffer_text(&result.err), stderr);
    struct source source = {.file = probe->name,
                            .origin = ORIGIN_MEASURED,
                            .tool = probe->tool,
                            .ending = result.ending,
                            .code = result.code};
    bool read = decode_text(&result.out, OUTPUT_LIMIT, &err) == 0 &&
                tools_read(&pool, &source, buffer_text(&result.out), &sink, &err) >= 0;
    process_result_release(&result);
    arena_release(&printer.arena);
    pool_release(&pool);
    return !read ? cli_fail(&err) : printer.worst == RUN_OK ? EXIT_OK : EXIT_FAULT;
}

static int run(struct args *args)
{
    struct error err;
    const struct probe *probe = args_expect(args, 1, 1, &err) < 0
                                    ? NULL
                                    : probe_find(args->operands.items[0], &err);
    if (!probe)
        return cli_fail(&err);
    if (!args_has(args, "raw"))
        return run_in_child(args, probe);
    probe->capture(stdout, args_has(args, "root") ? args_value(args, "root") : "");
    return EXIT_OK;
}

static void list_probes(void)
{
    puts("\nProbes:");
    for (const struct probe *const *probe = probe_table; *probe; probe++)
        printf("  %-16s %s\n", (*probe)->name, (*probe)->summary);
}

const struct command command_probe = {
    .name = "probe",
    .operands = "NAME",
    .summary = "Run one probe on this machine, and print what it finds",
    .details = "It judges nothing, and stores nothing. The exit status is 1 if it "
               "could not finish.",
    .options =
        (const struct option[]){
            {"raw", NULL, "Print its observations, for `judge` or `import` elsewhere",
             false},
            {"root", "DIR", "Read /proc, /sys and /etc below DIR", false},
            OPTION_ALL,
            OPTION_JSON,
            {0}},
    .examples = "  shakedown probe node\n  shakedown probe node --raw > "
                "\"$(hostname).inventory\"\n",
    .more_help = list_probes,
    .run = run,
};
