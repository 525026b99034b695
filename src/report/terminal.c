/* SPDX-License-Identifier: Apache-2.0 */
/* The verdict for a person at a terminal. */

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/suspects.h"
#include "report/writer.h"

enum { ESCALATION_PERCENT = 30, FEWEST_TO_ESCALATE = 10 };

static void show_one_line(struct writer *w, const struct gate_result *result,
                          const char *label, int width)
{
    const struct observation *worst = &result->worst;
    if (result->gate->purpose == GATE_STATEMENT && result->attestation)
        page_item(&w->page, 2, width, label, "attested: %s",
                  writer_note(w, result->attestation));
    else if (result->has_worst)
        page_item(&w->page, 2, width, label, "%s%s%s; %s (%zu result%s; %s)",
                  result->judged > (size_t)result->gate->repeat_count &&
                          worst->value.is_number
                      ? "worst "
                      : "",
                  worst->value.text,
                  result->gate->rule == RULE_EVERY
                      ? ""
                      : arena_printf(w->arena, ", judged by %s",
                                     gate_describe_repeats(w->arena, result->gate)),
                  worst->limit.text, result->judged, text_plural(result->judged),
                  writer_origins(w, result->origins));
    else if (result->judged)
        page_item(&w->page, 2, width, label, "%s (%zu result%s; %s)",
                  gate_describe_limit(w->arena, result->gate), result->judged,
                  text_plural(result->judged), writer_origins(w, result->origins));
    else
        page_item(&w->page, 2, width, label, "%s",
                  result->gate->statement ? result->gate->statement : "no result");
    VEC_EACH(remark, &result->remarks)
        page_item(&w->page, 2, width, "", "note: %s", *remark);
}

static void show_passes(struct writer *w)
{
    int width = 0;
    VEC_EACH(result, &w->verdict->gates)
        if ((*result)->state == STATE_PASS && (int)strlen((*result)->gate->id) >= width)
            width = (int)strlen((*result)->gate->id) + 1;
    if (width)
        page_heading(&w->page, "Passed");
    VEC_EACH(result, &w->verdict->gates)
        if ((*result)->state == STATE_PASS)
            show_one_line(w, *result, (*result)->gate->id, width);
    if (w->verdict->figures.count)
        page_heading(&w->page,
                     "Bus bandwidth at the workload's sizes (reported, not judged)");
    VEC_EACH(result, &w->verdict->figures)
        show_one_line(w, *result,
                      arena_printf(w->arena, "%s:",
                                   gate_describe_where(w->arena, (*result)->gate)),
                      0);
}

static void show_superseded(struct writer *w)
{
    bool any = false;
    VEC_EACH(entry, &w->verdict->gates) {
        const struct gate_result *result = *entry;
        for (size_t i = 0; i < result->superseded.count && i < w->most;
             i++, any = true) {
            const struct observation *seen = &result->superseded.items[i];
            if (!any)
                page_heading(&w->page, "Earlier results that no longer count");
            page_line(&w->page, TONE_PLAIN, "  %s: %s at %s; %s (%s)", result->gate->id,
                      seen->value.text, labels_describe(w->arena, seen->where),
                      seen->cause, writer_cite(w, seen->file, seen->line));
        }
        writer_more(w, result->superseded.count, "results");
    }
}

static void show_findings(struct writer *w)
{
    const struct verdict *verdict = w->verdict;
    if (verdict->findings.count)
        page_heading(&w->page, "Findings");
    for (size_t i = 0; i < verdict->findings.count && i < w->most; i++) {
        const struct finding *finding = &verdict->findings.items[i];
        page_line(&w->page, TONE_PLAIN, "  %s %s%s%s%s%s%s%s",
                  severity_names[finding->severity], finding->id ? finding->id : "",
                  finding->id ? " " : "", finding->part ? finding->part : "",
                  finding->part ? ": " : "", finding->text,
                  finding->assignee ? "; assigned to " : "",
                  finding->assignee ? finding->assignee : "");
        if (finding->file)
            page_line(&w->page, TONE_PLAIN, "     %s%s%s",
                      writer_cite(w, finding->file, finding->line),
                      finding->next ? "; next: " : "",
                      finding->next ? finding->next : "");
    }
    writer_more(w, verdict->findings.count, "findings");
}

static void show_hints(struct writer *w)
{
    if (w->verdict->hints.count)
        page_heading(&w->page, "Likely causes, from the pattern of failures");
    VEC_EACH(hint, &w->verdict->hints) {
        page_item(&w->page, 2, 11, stage_names[hint->stage], "%s%s%s.",
                  writer_hosts(w, &hint->nodes), hint->nodes.count ? ": " : "",
                  hint->text);
        if (hint->next)
            page_item(&w->page, 2, 11, "", "next: %s",
                      writer_command(w, hint->next, NULL));
    }
}

static void show_record(struct writer *w)
{
    const struct verdict *verdict = w->verdict;
    if (verdict->contract->exclusions.count)
        page_heading(&w->page, "Excluded by the contract");
    VEC_EACH(exclusion, &verdict->contract->exclusions)
        page_line(&w->page, TONE_PLAIN, "  %s: %s",
                  exclusion->gate ? exclusion->gate : exclusion->condition,
                  exclusion->reason);
    VEC_EACH(amendment, &verdict->amendments) {
        page_heading(&w->page,
                     arena_printf(w->arena, "Amendment to the contract, %s%s%s%s%s",
                                  amendment->time ? amendment->time : "not on record",
                                  amendment->by ? ", by " : "",
                                  amendment->by ? amendment->by : "",
                                  amendment->reason ? ": " : "",
                                  amendment->reason ? amendment->reason : ""));
        VEC_EACH(change, &amendment->changes)
            page_line(&w->page, TONE_PLAIN, "  %s", *change);
    }
    if (verdict->campaign && verdict->campaign->notes.count) {
        page_heading(&w->page, "On record");
        VEC_EACH(note, &verdict->campaign->notes)
            page_line(&w->page, TONE_PLAIN, "  %s%s%s%s%s: %s",
                      note_kind_names[note->kind], note->id ? " " : "",
                      note->id ? note->id : "", note->result ? ", " : "",
                      note->result ? attested_result_names[note->result] : "",
                      writer_note(w, note));
    }
}

static void show_files(struct writer *w)
{
    static const char *const headings[] = {
        [FILE_USED] = "Files with asserted labels",
        [FILE_UNUSED] = "Files that no gate used",
        [FILE_DUPLICATE] = "Files that repeat another, and count once",
        [FILE_UNRECOGNISED] = "Files that were not recognised"};
    for (enum file_use use = FILE_USED; use <= FILE_UNRECOGNISED; use++) {
        size_t count = 0;
        VEC_EACH(entry, &w->verdict->files) {
            const struct file_report *file = *entry;
            if (file->use != use || (use == FILE_USED && !file->asserted))
                continue;
            if (count++ == 0)
                page_heading(&w->page, headings[use]);
            if (count <= w->most)
                page_line(&w->page, TONE_PLAIN, "  %s%s%s", file->path,
                          use == FILE_USED ? ": " : "",
                          use == FILE_USED ? labels_describe(w->arena, file->asserted)
                                           : "");
        }
        writer_more(w, count, "files");
    }
}

static void show_share(struct writer *w)
{
    const string_list *troubled = &w->verdict->troubled;
    size_t nodes = w->verdict->contract->cluster.nodes.count;
    if (troubled->count == 0 || nodes < 2)
        return;
    double percent = 100.0 * (double)troubled->count / (double)nodes;
    page_line(&w->page, TONE_PLAIN, "Nodes with findings: %zu of %zu (%s%%): %s",
              troubled->count, nodes, number_format(percent, percent < 99 ? 2 : 4).text,
              writer_hosts(w, troubled));
    if (percent >= ESCALATION_PERCENT && nodes >= FEWEST_TO_ESCALATE)
        page_line(&w->page, TONE_WARNING,
                  "About 10%% is ordinary in a new cluster. So many point to a common "
                  "cause: take it to the vendor");
}

static void show_decision(struct writer *w)
{
    static const char *const words[] = {"ACCEPT", "CONDITIONAL ACCEPT", "HOLD",
                                        "REJECT"};
    static const enum tone tones[] = {TONE_GOOD, TONE_WARNING, TONE_WARNING, TONE_BAD};
    const struct verdict *verdict = w->verdict;
    const struct contract *contract = verdict->contract;
    size_t counts[STATE_NOT_TESTED + 1] = {0};
    size_t excused = 0;
    VEC_EACH(result, &verdict->gates) {
        counts[(*result)->state]++;
        excused += untested_is_excused(*result);
    }
    page_line(&w->page, tones[verdict->decision],
              "%s%s  %s: %zu failed, %zu not tested%s, %zu waived, %zu passed",
              words[verdict->decision], verdict->simulated ? " (SIMULATED)" : "",
              contract->name, counts[STATE_FAIL], counts[STATE_NOT_TESTED],
              excused ? arena_printf(w->arena, " (%zu optional)", excused) : "",
              counts[STATE_WAIVED], counts[STATE_PASS]);
    string_list gaps = stages_list(w->arena, verdict->gaps);
    page_line(&w->page, TONE_PLAIN, "Scope: %s%s%s%s", scope_names[contract->scope],
              contract_claims_production(contract)
                  ? ""
                  : ", which makes no claim for production",
              gaps.count ? "; it has no gate of the stages " : "",
              text_join(w->arena, &gaps, ", "));
    page_line(&w->page, TONE_FAINT, "Contract %.12s%s%s%s, judged as of %s",
              verdict->contract_sha256, verdict->amendments.count ? " (amended)" : "",
              verdict->baseline ? ", baseline " : "",
              verdict->baseline ? verdict->baseline : "",
              date_format(verdict->date).text);
    show_share(w);
    if (verdict->spared.count)
        page_line(&w->page, TONE_WARNING,
                  "Not accepted, and counted against the spares: %s",
                  writer_hosts(w, &verdict->spared));
}

/* Whether each gate fails for nothing but one and the same run that broke. */
static bool share_a_broken_run(const struct gate_result *a, const struct gate_result *b)
{
    const struct observation *one = a->failures.items, *other = b->failures.items;
    return a->failure_count == 1 && b->failure_count == 1 && one && other &&
           one->file && text_equal(one->value.text, "failed") &&
           text_equal(other->value.text, "failed") &&
           text_equal(one->file, other->file) && one->line == other->line;
}

static void show_failed(struct writer *w, bool whole)
{
    VEC(const struct gate_result *) failed = {0};
    /* Correctness, safety and isolation stand apart from, and before, the rest. */
    for (int waivable = 0; waivable < 2; waivable++)
        VEC_EACH(result, &w->verdict->gates)
            if ((*result)->state == STATE_FAIL &&
                class_is_waivable((*result)->gate->class) == waivable)
                VEC_PUSH(w->arena, &failed, *result);
    for (size_t i = 0; i < failed.count; i++) {
        string_list alike = {0};
        if (!failed.items[i])
            continue;
        gate_show_failed(w, failed.items[i]);
        for (size_t j = i + 1; !whole && j < failed.count; j++) {
            if (failed.items[j] &&
                share_a_broken_run(failed.items[i], failed.items[j])) {
                VEC_PUSH(w->arena, &alike, failed.items[j]->gate->id);
                failed.items[j] = NULL;
            }
        }
        if (alike.count)
            page_line(&w->page, TONE_BAD, "    also      that run fails %s",
                      text_join(w->arena, &alike, ", "));
    }
}

void report_terminal(FILE *out, const struct verdict *verdict, bool whole)
{
    struct writer w = {page_open(out), &w.page.arena, verdict,
                       whole ? SIZE_MAX : SHOWN_ENTRIES};
    show_decision(&w);
    suspects_show(&w, &verdict->diagnosis);
    show_hints(&w);
    show_failed(&w, whole);
    untested_show(&w);
    for (int waivable = 0; waivable < 2; waivable++)
        VEC_EACH(result, &verdict->gates)
            if ((*result)->effect == DECISION_CONDITIONAL &&
                class_is_waivable((*result)->gate->class) == waivable)
                gate_show_waived(&w, *result);
    show_passes(&w);
    if (!whole)
        untested_show_excused(&w);
    show_superseded(&w);
    show_findings(&w);
    show_record(&w);
    show_files(&w);
    page_close(&w.page);
}
