/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown diff */

#include "fingerprint/diff.h"

#include "base/archive.h"
#include "base/clock.h"
#include "base/files.h"
#include "cli/cli.h"

static int load(struct fingerprint *print, const char *path, int64_t date,
                struct error *err)
{
    if (!path_is_folder(path) && !archive_recognise(path))
        return fingerprint_load(print, path, err);
    struct package package = {0};
    int result = package_open(&package, path, err) < 0
                     ? -1
                     : fingerprint_package(print, &package, date, err);
    package_close(&package);
    return result;
}

static int show(const struct args *args, const struct fingerprint *before,
                const struct fingerprint *after)
{
    struct diff diff;
    diff_make(&diff, before, after);
    if (args_has(args, "json")) {
        VEC_EACH(warning, &diff.warnings)
            cli_say("WARNING: %s", *warning);
        json_print(stdout, diff_json(&diff));
    } else {
        diff_print(stdout, &diff, args_has(args, "all"));
    }
    int status = diff.is_clean ? EXIT_OK : EXIT_FAULT;
    diff_release(&diff);
    return status;
}

static int run(struct args *args)
{
    struct fingerprint before = {0}, after = {0};
    struct error err;
    int64_t date = date_today();
    int status = args_expect(args, 2, 2, &err) < 0 ||
                         load(&before, args->operands.items[0], date, &err) < 0 ||
                         load(&after, args->operands.items[1], date, &err) < 0
                     ? cli_fail(&err)
                     : show(args, &before, &after);
    fingerprint_release(&before);
    fingerprint_release(&after);
    return status;
}

const struct command command_diff = {
    .name = "diff",
    .operands = "A B",
    .summary =
        "Compare two campaigns: parts, versions, performance, gates and findings",
    .details =
        "Each is an evidence folder, an archive of one, or a baseline file; A is "
        "the earlier.\n"
        "Exit status: 0 nothing got worse, and no part, version or setting changed;\n"
        "1 otherwise; 2 bad input.",
    .options = (const struct option[]){OPTION_ALL, OPTION_JSON, {0}},
    .examples = "  shakedown diff pod-a.baseline.jsonl evidence-march\n"
                "  shakedown diff --json pod-a.tar.gz evidence-march\n",
    .run = run,
};
