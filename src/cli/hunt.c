/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown hunt */

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/hostlist.h"
#include "base/interrupt.h"
#include "base/secrets.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/closing.h"
#include "cli/hunt_round.h"
#include "report/page.h"
#include "runner/ledger.h"

enum { DEFAULT_MIN_GROUP = 2, DEFAULT_DEADLINE_MS = 3600 * 1000 };

static int read_count(const struct args *args, const char *name, size_t *count,
                      struct error *err)
{
    int64_t value;
    if (!args_has(args, name))
        return 0;
    if (!integer_parse(args_value(args, name), &value) || value < 1)
        return error_set(err, "--%s takes a whole number from 1, not '%s'", name,
                         args_value(args, name));
    *count = (size_t)value;
    return 0;
}

static int read_topology(struct args *args, struct hunt_request *request,
                         struct error *err)
{
    const char *path = args_value(args, "topology");
    if (!path)
        return 0;
    struct topology *topology = ARENA_NEW(&args->arena, struct topology);
    if (topology_read(&args->arena, path, topology, err) < 0)
        return -1;
    request->topology = topology;
    struct map placed = {0};
    VEC_EACH(port, &topology->ports)
        map_put(&args->arena, &placed, port->node, port->leaf);
    string_list absent = {0};
    VEC_EACH(node, &request->nodes)
        if (!map_get(&placed, *node))
            VEC_PUSH(&args->arena, &absent, *node);
    if (absent.count == request->nodes.count)
        return error_set(err, "%s names none of these nodes", path);
    if (absent.count)
        cli_say("warning: %s does not place %s", path,
                hostlist_compress(&args->arena, &absent));
    return 0;
}

static int read_options(struct args *args, struct hunt_request *request,
                        struct trials *trials, struct error *err)
{
    if (args_expect(args, 1, SIZE_MAX, err) < 0)
        return -1;
    if (!args_has(args, "nodes"))
        return error_set(err, "hunt needs --nodes");
    if (args_nodes(args, NULL, &request->nodes, err) < 0 ||
        read_count(args, "min-group", &request->min_group, err) < 0 ||
        read_count(args, "parallel", &trials->parallel, err) < 0 ||
        args_duration(args, "deadline", &trials->deadline_ms, err) < 0)
        return -1;
    if (request->nodes.count == 1 && !args_has(args, "min-group"))
        request->min_group = 1;
    if (request->nodes.count < request->min_group)
        return error_set(
            err, "a group has at least %zu nodes (--min-group), and --nodes has %zu",
            request->min_group, request->nodes.count);
    request->whole_has_failed = args_has(args, "failed");
    trials->argv =
        memcpy(ARENA_ARRAY(&args->arena, const char *, args->operands.count + 1),
               args->operands.items, args->operands.count * sizeof(char *));
    return read_topology(args, request, err);
}

/* Under the names that the folder's contract has for them. */
static int contract_names(struct arena *arena, const struct cluster *cluster,
                          const string_list *nodes, string_list *names,
                          struct error *err)
{
    VEC_EACH(node, nodes) {
        const struct host *host = cluster_find(cluster, *node);
        if (!host && cluster->nodes.count)
            return error_set(err, "%s is not among the contract's nodes", *node);
        VEC_PUSH(arena, names, host ? arena_strdup(arena, host->name) : *node);
    }
    return 0;
}

/* With no note, only see that one on these nodes could be added. */
static int put_note(struct args *args, const string_list *nodes, struct note *note,
                    const char *attachment, struct error *err)
{
    struct ledger_request request = {.folder = args_value(args, "out"),
                                     .adds_no_results = true};
    struct ledger ledger;
    string_list names = {0};
    int result = ledger_open(&ledger, &request, err);
    if (result == 0)
        result =
            contract_names(&args->arena, &ledger.contract->cluster, nodes, &names, err);
    if (result == 0 && note) {
        note->nodes = names;
        result = ledger_put_note(&ledger, note, attachment, err);
    }
    closing_close(&ledger);
    return result;
}

/* Before any test, so that hours of them are not lost to a wrong path. */
static int prepare_folders(struct args *args, const string_list *nodes,
                           struct trials *trials, struct error *err)
{
    struct arena *arena = &args->arena;
    const char *out = trials->keep = args_value(args, "out");
    if (out && campaign_is_folder(out)) {
        if (put_note(args, nodes, NULL, NULL, err) < 0)
            return -1;
        const char *base = arena_printf(arena, "%s/hunt/%s", out,
                                        clock_format_compact(clock_now_us()).text);
        trials->keep = base;
        for (int again = 2; path_exists(trials->keep); again++)
            trials->keep = arena_printf(arena, "%s-%d", base, again);
    } else if (out && path_exists(path_join(arena, out, "hunt.log"))) {
        return error_set(err, "%s already holds a hunt; choose another folder", out);
    }
    if (out && folder_make(path_join(arena, trials->keep, "tests"), err) < 0)
        return -1;
    const char *temporary = getenv("TMPDIR");
    char *scratch = path_join(arena, temporary && *temporary ? temporary : "/tmp",
                              "shakedown-hunt-XXXXXX");
    if (!mkdtemp(scratch))
        return error_set(err, "cannot make %s: %s", scratch, strerror(errno));
    trials->scratch = scratch;
    return 0;
}

static int run_rounds(struct hunt *hunt, struct trials *trials, struct error *err)
{
    hunt_groups groups;
    for (size_t round = 1; (groups = hunt_next(hunt)).count; round++) {
        size_t passed = trials->passed, failed = trials->failed;
        cli_say("round %zu: testing %zu group%s", round, groups.count,
                text_plural(groups.count));
        int result = trials_run(trials, hunt, &groups, round, err);
        if (result < 0 || interrupt_requested()) {
            hunt_stop(hunt);
            return result;
        }
        cli_say("round %zu: %zu passed, %zu failed", round, trials->passed - passed,
                trials->failed - failed);
    }
    return 0;
}

static json_t *result_json(const struct hunt_result *result, bool was_interrupted)
{
    json_t *splits = json_array();
    VEC_EACH(split, &result->splits)
        json_array_append_new(splits,
                              json_pack("{soso}", "one", json_text_list(&split->one),
                                        "other", json_text_list(&split->other)));
    return json_pack("{sososIsIsosbso}", "bad_nodes", json_text_list(&result->bad),
                     "undecided", json_text_list(&result->undecided), "tests",
                     (json_int_t)result->tests, "rounds", (json_int_t)result->rounds,
                     "splits", splits, "interrupted", was_interrupted, "summary",
                     json_text(result->summary));
}

static void print_for_people(struct arena *arena, const struct hunt_result *result)
{
    enum { WIDTH = 11 };
    struct page page = page_open(stdout);
    page_item(&page, 0, WIDTH, "Bad", "%s",
              result->bad.count ? hostlist_compress(arena, &result->bad) : "none");
    VEC_EACH(split, &result->splits)
        page_item(&page, 0, WIDTH, "Split", "between %s and %s",
                  hostlist_compress(arena, &split->one),
                  hostlist_compress(arena, &split->other));
    if (result->undecided.count)
        page_item(&page, 0, WIDTH, "Undecided", "%s",
                  hostlist_compress(arena, &result->undecided));
    page_item(&page, 0, WIDTH, "Tests", "%zu, in %zu round%s", result->tests,
              result->rounds, text_plural(result->rounds));
    page_close(&page);
}

static void print_result(struct args *args, const struct hunt_result *result)
{
    if (args_has(args, "json") || !isatty(STDOUT_FILENO))
        json_print(stdout, result_json(result, interrupt_requested()));
    else
        print_for_people(&args->arena, result);
    cli_say("%s", result->summary);
    if (result->bad.count)
        cli_say("to take them out of Slurm: scontrol update state=drain nodename=%s "
                "reason='shakedown hunt'",
                text_shell_quote(&args->arena,
                                 hostlist_compress(&args->arena, &result->bad)));
}

static int write_in(struct arena *arena, const char *folder, const char *name,
                    struct buffer *text, struct error *err)
{
    int result = file_write(path_join(arena, folder, name), buffer_text(text),
                            text->length, err);
    buffer_release(text);
    return result;
}

static const char *masked_command(struct args *args)
{
    string_list words = {0};
    VEC_EACH(word, &args->operands)
        VEC_PUSH(&args->arena, &words, text_shell_quote(&args->arena, *word));
    return secrets_masked(&args->arena, text_join(&args->arena, &words, " "), environ);
}

static int keep_result(struct args *args, const struct hunt_request *request,
                       const char *folder, const struct hunt_result *result,
                       struct error *err)
{
    struct arena *arena = &args->arena;
    struct buffer log = {0}, exclude = {0};
    buffer_printf(&log, "command: %s\nended: %s\n%s", masked_command(args),
                  clock_format(clock_now_us()).text, result->log);
    if (write_in(arena, folder, "hunt.log", &log, err) < 0)
        return -1;
    VEC_EACH(node, &result->bad)
        buffer_printf(&exclude, "%s\n", *node);
    if (write_in(arena, folder, "exclude.txt", &exclude, err) < 0)
        return -1;
    cli_say("the log and the exclusion list are in %s", folder);
    if (!campaign_is_folder(args_value(args, "out")))
        return 0;
    struct note note = {.kind = result->bad.count ? NOTE_LEAVE_OUT : NOTE_COMMENT,
                        .text = arena_printf(arena, "hunt: %s", result->summary)};
    if (put_note(args, result->bad.count ? &result->bad : &request->nodes, &note,
                 path_join(arena, folder, "hunt.log"), err) < 0)
        return -1;
    cli_say("recorded in the journal%s",
            result->bad.count ? "; the bad nodes are left out" : "");
    return 0;
}

static int run(struct args *args)
{
    struct hunt_request request = {.min_group = DEFAULT_MIN_GROUP};
    struct trials trials = {.deadline_ms = DEFAULT_DEADLINE_MS, .parallel = SIZE_MAX};
    struct error err;
    if (read_options(args, &request, &trials, &err) < 0 ||
        prepare_folders(args, &request.nodes, &trials, &err) < 0)
        return cli_fail(&err);
    interrupt_catch();
    struct hunt *hunt = hunt_begin(&args->arena, &request);
    int outcome = run_rounds(hunt, &trials, &err);
    folder_remove(trials.scratch);
    if (outcome < 0 && !trials.started)
        return cli_fail(&err);
    struct hunt_result result = hunt_result(hunt);
    print_result(args, &result);
    if (outcome < 0 ||
        (trials.keep && keep_result(args, &request, trials.keep, &result, &err) < 0))
        return cli_fail(&err);
    if (result.is_healthy)
        return EXIT_OK;
    return trials.failed || request.whole_has_failed ? EXIT_FAULT : EXIT_HOLD;
}

const struct command command_hunt = {
    .name = "hunt",
    .operands = "-- COMMAND...",
    .summary = "Find the nodes that make a command fail",
    .details =
        "COMMAND runs on this machine once for each group of nodes, with "
        "SHAKEDOWN_NODES\n"
        "(comma separated) and SHAKEDOWN_ROUND set; exit status 0 is a pass. "
        "The groups of a\n"
        "round share no node and run side by side. The result is JSON unless it "
        "goes to a\n"
        "terminal.\n"
        "Exit status: 0 healthy, 1 a fault was found, 2 bad input, 4 unfinished.",
    .options =
        (const struct option[]){
            {"nodes", "LIST", "The nodes to search", false},
            {"topology", "FILE", "Their leaf switches, to tell a node from its uplink",
             false},
            {"min-group", "N", "Test no smaller group (default: 2)", false},
            {"failed", NULL, "All the nodes together are known to fail", false},
            {"deadline", "TIME", "A test that takes longer has failed (default: 1h)",
             false},
            {"parallel", "N", "Run at most N tests at once (default: all of a round)",
             false},
            {"out", "DIR", "Keep the log, the tests' output and an exclusion list",
             false},
            OPTION_JSON,
            {0}},
    .examples =
        "  shakedown hunt --nodes 'gpu[001-232]' --deadline 5m -- \\\n"
        "      sh -c 'srun -w \"$SHAKEDOWN_NODES\" ./train-ten-steps.sh'\n"
        "  shakedown hunt --nodes @nodes.txt --topology fabric.csv --min-group 8 "
        "--out hunt-1 -- ./check.sh\n",
    .run = run,
};
