/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown probe */

#include "probes/probe.h"
#include "base/decode.h"
#include "base/text.h"
#include "cli/cli.h"
#include "evidence/task.h"
#include "report/report.h"
#include "tools/tool.h"

enum { DEADLINE_MS = 240000, WEEK_MS = 7 * 24 * 3600 * 1000, OUTPUT_LIMIT = 64 << 20 };

static int read_limit(struct args *args, const char *name, const char *unit,
                      double *limit, struct error *err)
{
    const char *text = args_value(args, name);
    if (text && !number_parse(text, limit) &&
        quantity_parse_as(&args->arena, text, unit, limit, err) < 0)
        return error_wrap(err, "--%s", name);
    return text && *limit <= 0 ? error_set(err, "--%s must be above zero", name) : 0;
}

static int read_flip(struct args *args, struct probe_request *request,
                     struct error *err)
{
    const char *text = args_value(args, "flip");
    string_list parts = text_split(&args->arena, text ? text : "", ':');
    request->flips = text;
    if (text &&
        (parts.count != 2 || !integer_parse(parts.items[0], &request->flip_gpu) ||
         !integer_parse(parts.items[1], &request->flip_bit) || request->flip_gpu < 0 ||
         request->flip_bit < 0))
        return error_set(err, "--flip takes GPU:BIT, such as 0:1000000, not '%s'",
                         text);
    return 0;
}

static int read_request(struct args *args, const struct probe *probe,
                        struct probe_request *request, struct error *err)
{
    VEC_EACH(option, &args->options)
        for (const struct probe *const *other = probe_table; *other; other++)
            if (text_index(option->key, (*other)->options) >= 0 &&
                text_index(option->key, probe->options) < 0)
                return error_set(err, "--%s goes with the probe %s", option->key,
                                 (*other)->name);
    *request = (struct probe_request){.options = args->options,
                                      .root = args_value(args, "root"),
                                      .sudo = args_has(args, "sudo"),
                                      .only_gpus = args_has(args, "only-gpus"),
                                      .serve = args_has(args, "serve"),
                                      .bind = args_value(args, "bind"),
                                      .connect = args_value(args, "connect"),
                                      .peer = args_value(args, "peer"),
                                      .datatype = args_value(args, "datatype"),
                                      .unchecked = args_has(args, "unchecked")};
    if (read_limit(args, "abort-temperature", "C", &request->abort_celsius, err) < 0 ||
        read_limit(args, "abort-power", "W", &request->abort_watts, err) < 0 ||
        read_flip(args, request, err) < 0 ||
        args_duration(args, "duration", &request->duration_ms, err) < 0 ||
        args_duration(args, "wait", &request->wait_ms, err) < 0)
        return -1;
    return probe->check ? probe->check(request, err) : 0;
}

/* The same request with --raw, NULL-terminated. */
static const char *const *child_words(struct args *args, const struct probe *probe)
{
    struct arena *arena = &args->arena;
    string_list argv =
        TASK_WORDS(arena, process_own_path(arena), "probe", probe->name, "--raw");
    VEC_EACH(option, &args->options)
        if (text_index(option->key, probe->options) >= 0)
            VEC_PUSH(arena, &argv,
                     option->value && *option->value
                         ? arena_printf(arena, "--%s=%s", option->key, option->value)
                         : arena_printf(arena, "--%s", option->key));
    VEC_PUSH(arena, &argv, NULL);
    return argv.items;
}

static int run_in_child(struct args *args, const struct probe *probe,
                        const struct probe_request *request)
{
    int64_t deadline_ms = (probe->keeps_own_time ? WEEK_MS : DEADLINE_MS) +
                          2 * request->duration_ms + 4 * request->wait_ms;
    struct run_printer printer = {
        .out = stdout, .json = args_has(args, "json"), .whole = args_has(args, "all")};
    struct sink sink = report_runs_sink(&printer);
    struct process_result result;
    struct pool pool = {0};
    struct error err;
    process_run(&(struct process_request){.argv = child_words(args, probe),
                                          .deadline_ms = deadline_ms,
                                          .output_limit = OUTPUT_LIMIT},
                &result);
    fputs(buffer_text(&result.err), stderr);
    struct source source = {.file = probe->name,
                            .origin = ORIGIN_MEASURED,
                            .tool = request->connect && probe->client_tool
                                        ? probe->client_tool
                                        : probe->tool,
                            .ending = result.ending,
                            .code = result.code};
    bool read = decode_text(&result.out, OUTPUT_LIMIT, &err) == 0 &&
                tools_read(&pool, &source, buffer_text(&result.out), &sink, &err) >= 0;
    process_result_release(&result);
    arena_release(&printer.arena);
    pool_release(&pool);
    if (!read)
        return cli_fail(&err);
    if (printer.worst == RUN_INCOMPLETE && probe->holds)
        return EXIT_HOLD;
    return printer.worst == RUN_OK ? EXIT_OK : EXIT_FAULT;
}

static int run(struct args *args)
{
    struct error err;
    const struct probe *probe = args_expect(args, 1, 1, &err) < 0
                                    ? NULL
                                    : probe_find(args->operands.items[0], &err);
    struct probe_request request;
    if (!probe || read_request(args, probe, &request, &err) < 0)
        return cli_fail(&err);
    /* A server's peer needs its first words while it still runs. */
    bool is_endless = text_equal(probe->name, "telemetry") && !request.duration_ms;
    if (!args_has(args, "raw") && !request.serve && !is_endless &&
        !args_has(args, "clean") && !args_has(args, "load") &&
        !args_has(args, "write-job"))
        return run_in_child(args, probe, &request);
    return probe->capture(stdout, &request) ? EXIT_OK : EXIT_FAULT;
}

static entry_list list_probes(struct arena *arena)
{
    entry_list entries = {0};
    for (const struct probe *const *probe = probe_table; *probe; probe++)
        VEC_PUSH(arena, &entries,
                 (struct entry){(*probe)->name, (*probe)->summary,
                                .options = (*probe)->options});
    return entries;
}

const struct command command_probe = {
    .name = "probe",
    .operands = "NAME",
    .summary = "Run one probe on this machine, and print what it finds",
    .details = "It judges nothing, and stores nothing. The exit status is 1 if it "
               "could not finish. For inference it is 1 after a wrong reply, and 4 if "
               "the figures settle nothing.",
    .options =
        (const struct option[]){
            {"raw", NULL, "Print its observations, for `judge` or `import` elsewhere",
             false},
            {"root", "DIR", "node: read /proc, /sys and /etc below DIR", false},
            {"sudo", NULL,
             "node, aftermath: also run the read-only commands that need root", false},
            {"only-gpus", NULL, "node: leave out the host, its PCIe tree and its NICs",
             false},
            {"serve", NULL,
             "Of two ends: print `ready TOKEN`, and serve one client that has it",
             false},
            {"bind", "ADDRESS", "Serve on this address only (default: all)", false},
            {"connect", "TOKEN", "Measure the path to the server that printed it",
             false},
            {"peer", "NAME", "That server's name, which is looked up", false},
            {"duration", "TIME",
             "Of the load (a path: 2s; gpu-burn: 15s; gpu-memory: 5s)", false},
            {"wait", "TIME",
             "For a silent GPU (90s), the other end (15s; --serve: 2m) or a rank (2m)",
             false},
            {"datatype", "TYPE", "gpu-burn: bf16 (default), fp8 or tf32", false},
            {"abort-temperature", "C",
             "gpu-*: stop above this (default: the GPU's own slowdown point)", false},
            {"abort-power", "W", "gpu-*: stop if a GPU draws more than this", false},
            {"flip", "GPU:BIT",
             "gpu-burn, gpu-memory: flip one bit, to see that it is found", false},
            {"host-only", NULL, "gpu-copy: only the copy engine, to and from the host",
             false},
            {"unchecked", NULL, "gpu-burn: check nothing, to see what checking costs",
             false},
            {"device", "NAME", "perftest, verbs: the RDMA device; train: cuda or cpu",
             false},
            {"port", "N", "perftest, verbs: its port (default: 1)", false},
            {"op", "VERB", "perftest: write (default), read, send or atomic", false},
            {"latency", NULL, "perftest, verbs: measure latency, not bandwidth", false},
            {"size", "SIZE",
             "perftest, verbs: of a message (1 MiB; latency: 2 B); storage: to write",
             false},
            {"qps", "N", "perftest, verbs: queue pairs (default: 1)", false},
            {"both-ways", NULL, "perftest: load both directions, and add them up",
             false},
            {"gpu", "ADDRESS",
             "perftest, verbs: use the memory of the GPU at this PCI address", false},
            {"numa-node", "N", "perftest, verbs: run on this NUMA node", false},
            {"gid-index", "N", "perftest, verbs: the port's address, on RoCE", false},
            {"traffic-class", "N", "perftest, verbs: on RoCE", false},
            {"rdma-cm", NULL, "perftest: connect through rdma_cm", false},
            {"srd", NULL, "perftest: use EFA's transport", false},
            {"flags", "LIST",
             "perftest: its optional flags, as `probe rdma-engines` found them", false},
            {"flip-bit", "N",
             "verbs: flip this bit of one message, to see that it is found", false},
            {"sweep", "OP:SIZES[:N]",
             "collective: what to run, N times (default: all six at 8..4GiB)", true},
            {"factor", "N", "collective: from one size of a range to the next (2)",
             false},
            {"warmup", "N",
             "collective: calls at each size before a sweep (5); inference: requests",
             false},
            {"iterations", "N", "collective: timed calls at each size (20)", false},
            {"checks", "N", "collective: checked calls at each size (1)", false},
            {"loop", "SECONDS",
             "collective: repeat one size for so long, and check each pass", false},
            {"interval", "TIME",
             "telemetry: between samples of a GPU and the host (1s)", false},
            {"port-interval", "TIME",
             "telemetry: between samples of a port (as --interval)", false},
            {"boot-id", "ID", "aftermath: the boot that the node was lost in", false},
            {"ranks", "N", "collective, train: on this node (default: one on each GPU)",
             false},
            {"share-gpus", NULL,
             "collective: let ranks outnumber GPUs, which proves no speed", false},
            {"hosts", "LIST", "collective: names for the job's nodes, this one first",
             false},
            {"position", "N", "With --connect, this node's place in a job of several",
             false},
            {"corrupt", "RANK:WHERE",
             "collective: spoil its input or result, to see that it is found", false},
            {"dir", "DIR",
             "storage, train: work in a new folder in DIR, which is then removed",
             false},
            {"model", "NAME",
             "train: the size of its model; inference: its name at the service", false},
            {"steps", "N", "train: its length (default: 100)", false},
            {"python", "COMMAND", "train: a Python with PyTorch (default: python3)",
             false},
            {"block", "SIZE", "storage: of one read or write (default: 4 MiB)", false},
            {"threads", "N", "storage: each with a file of its own (default: 8)",
             false},
            {"load", "PATH", "storage: keep up `write` or `read` until stopped", false},
            {"url", "BASE", "inference: the service, with or without /v1", false},
            {"requests", "N", "inference: how many to offer", false},
            {"rate", "R", "inference: requests a second", false},
            {"api", "NAME", "inference: chat (default) or completions", false},
            {"input", "TOKENS",
             "inference: of a prompt, or a range such as 200..800 (128)", false},
            {"output", "TOKENS", "inference: of a reply, or a range (64)", false},
            {"arrivals", "KIND", "inference: poisson (default) or even", false},
            {"seed", "N", "inference: of the arrivals and lengths (1)", false},
            {"trace", "FILE", "inference: replay these requests", false},
            {"speed", "FACTOR", "inference: on the trace's rate (1)", false},
            {"timeout", "TIME", "inference: for a request, with all its attempts (2m)",
             false},
            {"retries", "N", "inference: of a request that may yet succeed (0)", false},
            {"backoff", "TIME", "inference: before the first retry; it doubles (100ms)",
             false},
            {"lag", "TIME", "inference: the most that the client may be late by (25ms)",
             false},
            {"answer", "PROMPT=TEXT",
             "inference: a question whose reply must contain TEXT", true},
            {"answer-share", "PERCENT", "inference: of the requests that ask one (2%)",
             false},
            {"tenant", "NAME[=VARIABLE]",
             "inference: a tenant, and what holds its key (a and b)", true},
            {"key-variable", "NAME", "inference: holds the key (OPENAI_API_KEY)",
             false},
            {"ca-file", "FILE", "inference: the authorities to trust for TLS", false},
            {"body", "JSON", "inference: more fields for each request", false},
            {"metrics", "URL", "inference: a replica's Prometheus metrics", true},
            {"job", "FILE",
             "fio, inference, scheduler, storage, train: run what this file describes",
             false},
            {"write-job", "DIR",
             "train: only write the reference job there, for your srun or torchrun",
             false},
            {"clean", NULL,
             "scheduler, storage, train: remove what a killed --job left", false},
            OPTION_ALL,
            OPTION_JSON,
            {0}},
    .examples =
        "  shakedown probe node\n  shakedown probe node --raw > "
        "\"$(hostname).inventory\"\n"
        "  shakedown probe gpu-burn --duration 5m --abort-temperature 88\n"
        "  shakedown probe tcp --serve                          # on gpu002\n"
        "  shakedown probe tcp --peer gpu002 --connect TOKEN    # on gpu001\n"
        "  shakedown probe verbs --device mlx5_0 --serve\n"
        "  shakedown probe verbs --device mlx5_0 --connect TOKEN\n"
        "  shakedown probe collective --sweep all_reduce:8..1GiB\n"
        "  shakedown probe collective --hosts gpu[001-002] --serve    # on gpu001\n"
        "  shakedown probe collective --position 1 --connect TOKEN    # on gpu002\n"
        "  shakedown probe telemetry --duration 10s\n"
        "  shakedown probe storage --dir /mnt/shared --size 100GiB\n"
        "  shakedown probe train --dir /mnt/shared\n"
        "  shakedown probe inference --url http://127.0.0.1:8000 --model M --requests "
        "1000 --rate 20\n",
    .listing = &(const struct listing){"Probes", list_probes, .has_operands = true},
    .run = run,
};
