/* SPDX-License-Identifier: Apache-2.0 */
/* shakedown note */

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/closing.h"
#include "judge/frozen.h"
#include "runner/ledger.h"

/* The first five stand in the order of enum note_kind, after a plain comment. */
static const char *const actions[] = {"repair", "new-baseline", "leave-out", "finding",
                                      "close",  "amend",        "waivers",   NULL};

static int choose_action(const struct args *args, const char **action,
                         struct error *err)
{
    for (const char *const *name = actions; *name; name++) {
        if (*action && args_has(args, *name))
            return error_set(err, "--%s and --%s are two notes", *action, *name);
        *action = args_has(args, *name) ? *name : *action;
    }
    if (args_expect(args, text_equal(*action, "waivers") ? 1 : 2, 2, err) < 0)
        return -1;
    if (args_has(args, "stage") && !text_equal(*action, "repair"))
        return error_set(err, "--stage goes with --repair");
    if (args_has(args, "assignee") && !text_equal(*action, "finding"))
        return error_set(err, "--assignee goes with --finding");
    if ((text_equal(*action, "amend") || text_equal(*action, "waivers")) &&
        (args_has(args, "nodes") || args_has(args, "file")))
        return error_set(err, "--%s takes neither --nodes nor --file", *action);
    if (text_equal(*action, "leave-out") && !args_has(args, "nodes"))
        return error_set(err, "--leave-out needs --nodes");
    return args->operands.count == 2 && !*text_skip_space(args->operands.items[1])
               ? error_set(err, "the note has no text")
               : 0;
}

static int number_finding(struct args *args, const struct campaign *campaign,
                          struct note *note, struct error *err)
{
    size_t findings = 0;
    bool is_open = false;
    VEC_EACH(earlier, &campaign->notes) {
        findings += earlier->kind == NOTE_FINDING;
        if (text_equal(earlier->id, note->id) &&
            (earlier->kind == NOTE_FINDING || earlier->kind == NOTE_CLOSE))
            is_open = earlier->kind == NOTE_FINDING;
    }
    if (note->kind == NOTE_CLOSE)
        return is_open ? 0 : error_set(err, "there is no open finding '%s'", note->id);
    int severity = text_index(args_value(args, "finding"), severity_names);
    note->severity = (enum severity)severity;
    note->id = arena_printf(&args->arena, "F%zu", findings + 1);
    return severity < 0 ? error_set(err, "--finding takes a severity: P1, P2 or P3")
                        : 0;
}

static int add_note(struct args *args, struct ledger *ledger, const char *action,
                    struct error *err)
{
    struct note note = {.kind = action
                                    ? (enum note_kind)(text_index(action, actions) + 1)
                                    : NOTE_COMMENT,
                        .text = args->operands.items[1],
                        .by = args_value(args, "as"),
                        .id = args_value(args, "close"),
                        .assignee = args_value(args, "assignee")};
    enum stage stage = STAGE_NODE;
    if (args_nodes(args, &ledger->contract->cluster, &note.nodes, err) < 0 ||
        (args_has(args, "stage") &&
         stage_parse(args_value(args, "stage"), &stage, err) < 0))
        return -1;
    note.stage = args_has(args, "stage") ? stage_names[stage] : NULL;
    if ((note.kind == NOTE_FINDING || note.kind == NOTE_CLOSE) &&
        number_finding(args, &ledger->store.campaign, &note, err) < 0)
        return -1;
    if (ledger_put_note(ledger, &note, args_value(args, "file"), err) < 0)
        return -1;
    cli_recorded(args, &ledger->store.campaign,
                 note.kind == NOTE_FINDING
                     ? arena_printf(&args->arena, "finding %s", note.id)
                     : note_kind_names[note.kind],
                 note_json(&note));
    if ((note.kind == NOTE_REPAIR || note.kind == NOTE_BASELINE) &&
        !args_has(args, "json"))
        cli_say("the results that this makes stale hold the verdict, until `run` or "
                "`import` replaces them");
    return 0;
}

static void warn_if_idle(const struct contract *contract, const struct waiver *waiver)
{
    const struct gate *gate = contract_gate(contract, waiver->gate);
    if (gate && gate->critical)
        cli_say("the waiver of %s covers nothing: the gate is critical", waiver->gate);
    else if (waiver->expires < date_today())
        cli_say("the waiver of %s covers nothing: it expired after %s", waiver->gate,
                date_format(waiver->expires).text);
    VEC_EACH(node, &waiver->nodes)
        if (contract->cluster.nodes.count && !cluster_find(&contract->cluster, *node)) {
            cli_say(
                "the waiver of %s names %s, which is not among the contract's nodes",
                waiver->gate, *node);
            return;
        }
}

static bool is_renewed(const struct waiver *earlier, const waiver_list *waivers)
{
    VEC_EACH(waiver, waivers)
        if (text_equal(waiver->gate, earlier->gate) &&
            (!waiver->nodes.count || lists_overlap(&waiver->nodes, &earlier->nodes)))
            return true;
    return false;
}

static int replace_waivers(struct ledger *ledger, const char *path, struct error *err)
{
    struct campaign *campaign = &ledger->store.campaign;
    waiver_list before = {0}, after = {0};
    struct error ignored; /* damaged waivers may be replaced too */
    frozen_waivers_load(campaign, &before, &ignored);
    if (ledger_put_waivers(ledger, path, err) < 0 ||
        frozen_waivers_load(campaign, &after, err) < 0)
        return -1;
    VEC_EACH(waiver, &after)
        warn_if_idle(ledger->contract, waiver);
    VEC_EACH(waiver, &before)
        if (!is_renewed(waiver, &after))
            cli_say("the earlier waiver of %s, by %s, ends: %s replaces all that were "
                    "recorded before",
                    waiver->gate, waiver->owner, path);
    return 0;
}

static int record(struct args *args, struct ledger *ledger, const char *action,
                  struct error *err)
{
    if (text_equal(action, "amend")) {
        if (ledger->amended.count == 0)
            return error_set(err, "%s is the contract that the folder has already",
                             args_value(args, "amend"));
        VEC_EACH(change, &ledger->amended)
            cli_say("%s", *change);
        cli_recorded(args, &ledger->store.campaign, "amendment",
                     json_pack("{so}", "changes", json_text_list(&ledger->amended)));
        return 0;
    }
    if (!text_equal(action, "waivers"))
        return add_note(args, ledger, action, err);
    if (replace_waivers(ledger, args_value(args, "waivers"), err) < 0)
        return -1;
    if (args_has(args, "as") || args->operands.count == 2)
        cli_say("--as and TEXT are not kept with waivers: each names its own owner");
    cli_recorded(args, &ledger->store.campaign, "waivers", json_object());
    return 0;
}

static int run(struct args *args)
{
    const char *action = NULL;
    struct error err;
    if (choose_action(args, &action, &err) < 0)
        return cli_fail(&err);
    struct ledger_request request = {.folder = args->operands.items[0],
                                     .adds_no_results = true,
                                     .by = args_value(args, "as"),
                                     .reason = *VEC_LAST(&args->operands)};
    if (text_equal(action, "amend") && campaign_is_folder(request.folder) &&
        !(request.contract = contract_load(args_value(args, "amend"), &err)))
        return cli_fail(&err);
    struct ledger ledger;
    int status = ledger_open(&ledger, &request, &err) < 0 ||
                         record(args, &ledger, action, &err) < 0
                     ? cli_fail(&err)
                     : EXIT_OK;
    closing_close(&ledger);
    return status;
}

const struct command command_note = {
    .name = "note",
    .operands = "DIR TEXT",
    .summary = "Put a repair, a finding, an amendment or a remark on record",
    .details = "After a repair or a new baseline, earlier results on those nodes are "
               "stale: they stay\n"
               "visible, and must be measured again. Without one, every run counts.",
    .options =
        (const struct option[]){
            {"repair", NULL, "Something was repaired", false},
            {"new-baseline", NULL, "The software or its settings changed", false},
            {"leave-out", NULL, "The nodes take no further part; each needs a spare",
             false},
            {"finding", "SEVERITY", "Open a finding: P1 (holds the verdict), P2 or P3",
             false},
            {"close", "ID", "Close a finding", false},
            {"amend", "CONTRACT", "Amend the contract; TEXT is the reason", false},
            {"waivers", "FILE", "Make these the folder's waivers; needs no TEXT",
             false},
            {"nodes", "LIST", "The nodes concerned (default: all)", false},
            {"stage", "STAGE", "The first stage that a repair affects (default: all)",
             false},
            {"assignee", "NAME", "Who has a finding", false},
            {"as", "NAME", "Who writes the note", false},
            {"file", "FILE", "A document to keep with it", false},
            OPTION_JSON,
            {0}},
    .examples = "  shakedown note evidence-pod-a --repair --nodes gpu007 --stage rdma "
                "'Replaced the cable of rail 3'\n"
                "  shakedown note evidence-pod-a --finding P1 --assignee provider "
                "'Rack 4 trips its breaker'\n"
                "  shakedown note evidence-pod-a --waivers waivers.yaml\n",
    .run = run,
};
