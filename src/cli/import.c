/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown import */

#include "runner/import.h"
#include "base/archive.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/closing.h"
#include "report/report.h"

static void tell(struct args *args, const struct import_batch *batch,
                 const struct stage_run *run, const struct verdict *verdict)
{
    json_t *files = json_array();
    int runs = 0;
    VEC_EACH(file, &batch->files) {
        runs += file->runs;
        json_array_append_new(
            files, json_pack("{so si sb}", "path", json_text(loose_name(&file->file)),
                             "runs", file->runs, "masked", file->masked));
        if (file->masked)
            cli_say("%s: secrets were taken out of the stored copy",
                    loose_name(&file->file));
    }
    VEC_EACH(path, &batch->unrecognised)
        cli_say("%s: not recognised, and not imported", *path);
    json_t *json = json_pack("{ss so so ss}", "run", run->path, "files", files,
                             "unrecognised", json_text_list(&batch->unrecognised),
                             "verdict", decision_names[verdict->decision]);
    if (args_has(args, "json")) {
        json_print(stdout, json);
        return;
    }
    json_decref(json);
    printf("Imported %d run%s from %zu file%s as %s. The verdict is now: %s.\n", runs,
           text_plural((size_t)runs), batch->files.count,
           text_plural(batch->files.count), run->path,
           decision_names[verdict->decision]);
}

static int store(struct args *args, const struct import_batch *batch,
                 const char *folder, const char *stage, struct error *err)
{
    struct ledger_request request = {.folder = folder};
    if (args_has(args, "contract") &&
        !(request.contract = contract_load(args_value(args, "contract"), err)))
        return -1;
    if (!request.contract && !campaign_is_folder(folder) && !archive_recognise(folder))
        return error_set(
            err, "%s is not an evidence folder yet: give --contract to start one",
            folder);
    struct ledger ledger;
    struct judgement judgement = {0};
    const struct stage_run *run = NULL;
    bool done =
        ledger_open(&ledger, &request, err) == 0 &&
        (run = import_store(&ledger, batch, stage, args_has(args, "baseline"),
                            &args->line, err)) &&
        judge_folder(&judgement, &(struct judge_request){.date = date_today()}, folder,
                     err) == 0 &&
        report_summary(&ledger.store.campaign, run, judgement.verdict, err) == 0;
    VEC_EACH(change, &ledger.amended)
        cli_say("the contract is amended: %s", *change);
    if (done)
        tell(args, batch, run, judgement.verdict);
    judgement_release(&judgement);
    closing_close(&ledger);
    return done ? 0 : -1;
}

static int run(struct args *args)
{
    struct labelling labelling = args_labelling(args);
    struct import_batch batch = {0};
    enum stage stage = STAGE_NODE;
    struct error err;
    size_t skip = !args_has(args, "out");
    if (args_expect(args, skip + 1, SIZE_MAX, &err) < 0 ||
        (args_has(args, "stage") &&
         stage_parse(args_value(args, "stage"), &stage, &err) < 0))
        return cli_fail(&err);
    string_list paths = {args->operands.items + skip, args->operands.count - skip, 0};
    bool done =
        import_prepare(&batch, &paths, &labelling, &err) == 0 &&
        store(args, &batch, skip ? args->operands.items[0] : args_value(args, "out"),
              args_has(args, "stage") ? stage_names[stage] : IMPORTED_STAGE, &err) == 0;
    import_release(&batch);
    return done ? EXIT_OK : cli_fail(&err);
}

const struct command command_import = {
    .name = "import",
    .operands = "DIR PATH...",
    .summary = "Add other tools' logs to an evidence folder",
    .details =
        "Files are kept byte for byte, but for secrets. A new folder needs --contract, "
        "which it\n"
        "freezes; another contract for an existing folder is recorded as an amendment.",
    .options =
        (const struct option[]){
            {"contract", "FILE", "The contract of a new folder, or an amendment",
             false},
            {"out", "DIR", "The folder, if it is not the first operand", false},
            {"stage", "STAGE", "File them under this stage (default: imported)", false},
            {"baseline", NULL, "These are results for `of: baseline` to compare with",
             false},
            OPTIONS_LABELLING,
            OPTION_JSON,
            {0}},
    .examples = "  shakedown import evidence-pod-a --contract pod-a.yaml vendor/\n"
                "  shakedown import evidence-pod-a --set op=all_reduce --set "
                "party=supplier ar.log\n",
    .run = run,
};
