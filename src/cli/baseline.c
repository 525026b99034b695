/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown baseline */

#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/cli.h"
#include "fingerprint/fingerprint.h"

#define FILE_SUFFIX ".baseline.jsonl"

static int take(struct args *args, struct package *package, struct fingerprint *print,
                struct error *err)
{
    const char *at = args_value(args, "at"), *format = args_value(args, "format"),
               *out = args_value(args, "out");
    int64_t date = date_today();
    if (args_expect(args, 1, 1, err) < 0)
        return -1;
    if (at && !date_parse(at, &date))
        return error_set(err, "--at takes a date such as 2027-03-01, not '%s'", at);
    if (format && !text_equal(format, "file") && !text_equal(format, "contract"))
        return error_set(err, "--format is file or contract, not '%s'", format);
    if (text_equal(format, "contract") && !out && args_has(args, "json"))
        return error_set(err, "with --format contract, --json needs --out");
    if (package_open(package, args->operands.items[0], err) < 0)
        return -1;
    if (out && package_holds(package, out))
        return error_set(err, "%s is inside the evidence: choose another --out", out);
    return fingerprint_package(print, package, date, err);
}

static size_t count_traits(const struct fingerprint *print, enum trait_kind kind)
{
    size_t count = 0;
    VEC_EACH(node, &print->nodes)
        VEC_EACH(trait, &(*node)->traits)
            count += trait->kind == kind;
    VEC_EACH(trait, &print->fabric.traits)
        count += trait->kind == kind;
    return count;
}

static void print_json(const struct fingerprint *print, const char *path)
{
    json_t *json = json_object(), *counts = json_object();
    for (int kind = 0; trait_kind_names[kind]; kind++)
        json_put_number(counts, trait_kind_names[kind],
                        (double)count_traits(print, (enum trait_kind)kind));
    json_put_number(json, "version", BASELINE_VERSION);
    json_object_set_new(json, "file", json_text(path));
    json_object_set_new(json, "source", print_source_json(&print->source));
    json_put_number(json, "nodes", (double)print->nodes.count);
    json_object_set_new(json, "traits", counts);
    json_print(stdout, json);
}

static void print_line(const char *lead, const char *text)
{
    struct buffer line = {0};
    text_add_printable(&line, text);
    printf("%s%s\n", lead, buffer_text(&line));
    buffer_release(&line);
}

static void print_summary(const struct fingerprint *print, const char *path)
{
    const struct print_source *source = &print->source;
    print_line("Wrote ", path);
    printf("  %zu node%s: %zu identities, %zu versions, %zu settings, %zu cables, %zu "
           "counters, %zu figures\n",
           print->nodes.count, text_plural(print->nodes.count),
           count_traits(print, TRAIT_IDENTITY), count_traits(print, TRAIT_VERSION),
           count_traits(print, TRAIT_SETTING), count_traits(print, TRAIT_CABLE),
           count_traits(print, TRAIT_COUNTER), count_traits(print, TRAIT_FIGURE));
    print_line("  verdict: ", decision_names[source->decision]);
    VEC_EACH(waiver, &source->waivers)
        print_line("  waived: ", *waiver);
    VEC_EACH(signer, &source->signers)
        print_line("  signed, by a key that only `verify` vouches for: ", *signer);
    if (source->simulated)
        puts("  SIMULATED: it says nothing about any hardware");
    if (source->unaccepted)
        print_line("  UNACCEPTED: ", source->unaccepted);
}

/* A slip in --out must not cost the contract or the archive. */
static int check_target(const char *path, bool is_section, struct error *err)
{
    const char *mark =
        is_section ? "baseline:\n  name: " : "{\"format\": \"shakedown-baseline\"";
    struct stat info;
    if (stat(path, &info) < 0 || !S_ISREG(info.st_mode) || info.st_size == 0)
        return 0;
    struct buffer start = {0};
    bool is_ours = file_read_part(path, 0, strlen(mark), &start, err) == 0 &&
                   text_equal(buffer_text(&start), mark);
    buffer_release(&start);
    return is_ours
               ? 0
               : error_set(err,
                           "%s holds something else, and is not replaced: choose "
                           "another --out%s",
                           path, is_section ? ", or append the section with >>" : "");
}

static int deliver(struct args *args, const struct package *package,
                   const struct fingerprint *print)
{
    struct buffer bytes = {0};
    struct error err;
    bool is_section = text_equal(args_value(args, "format"), "contract");
    const char *path = args_value(args, "out");
    if (!path && !is_section)
        path = package_beside(&args->arena, package, FILE_SUFFIX);
    (is_section ? fingerprint_as_section : fingerprint_encode)(print, &bytes);
    int status = EXIT_OK;
    if (!path)
        fputs(buffer_text(&bytes), stdout);
    else if (check_target(path, is_section, &err) < 0 ||
             file_write(path, bytes.data, bytes.length, &err) < 0)
        status = cli_fail(&err);
    else
        (args_has(args, "json") ? print_json : print_summary)(print, path);
    buffer_release(&bytes);
    return status;
}

static int run(struct args *args)
{
    struct package package = {0};
    struct fingerprint print = {0};
    struct error err;
    int status = EXIT_FAULT;
    if (take(args, &package, &print, &err) < 0) {
        status = cli_fail(&err);
    } else if (print.source.unaccepted && !args_has(args, "unaccepted")) {
        cli_say(
            "%s is no baseline: %s; --unaccepted takes it anyway, and marks the file",
            package.name, print.source.unaccepted);
        if (args_has(args, "json"))
            print_json(&print, NULL);
    } else {
        status = deliver(args, &package, &print);
    }
    fingerprint_release(&print);
    package_close(&package);
    return status;
}

const struct command command_baseline = {
    .name = "baseline",
    .operands = "DIR|ARCHIVE",
    .summary =
        "Take the fingerprints of the nodes and the fabric from accepted evidence",
    .details = "It recomputes the verdict, which must be accept or conditional.\n"
               "Exit status: 0 written, 1 refused, 2 bad input.",
    .options =
        (const struct option[]){
            {"out", "FILE", "Where to write (default: DIR" FILE_SUFFIX ")", false},
            {"format", "NAME",
             "file (default); or contract, which prints the section `baseline`", false},
            {"unaccepted", NULL, "Take held, rejected or damaged evidence, and mark it",
             false},
            {"at", "DATE", "Judge as of this day, for waivers (default: today)", false},
            OPTION_JSON,
            {0}},
    .examples = "  shakedown baseline pod-a.tar.gz --out pod-a.baseline.jsonl\n"
                "  shakedown baseline evidence-pod-a --format contract >> pod-b.yaml\n",
    .run = run,
};
