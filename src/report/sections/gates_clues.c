/* SPDX-License-Identifier: Apache-2.0 */
/* What decides no gate: suspects, hints, findings, figures and superseded results. */

#include "base/hostlist.h"
#include "base/text.h"
#include "report/sections/gates.h"
#include "report/suspects.h"

static void add_slow(struct draft *d, struct block *table, struct cell part,
                     const char *node, const struct slow_evidence *evidence,
                     const char *status, const char *next)
{
    string_list nodes = {0};
    if (!draft_has_room(table))
        return;
    draft_add_once(d, &nodes, node);
    struct cell raw =
        model_cite_cell(d->model, evidence->example.file, evidence->example.line);
    part.link = raw.link;
    draft_row(
        d, table, &nodes,
        (struct cell[]){part,
                        {suspects_summary(&d->writer, evidence), .detail = status},
                        {next},
                        raw});
}

static void add_suspects(struct draft *d)
{
    const struct diagnosis *diagnosis = &d->verdict->diagnosis;
    struct writer *w = &d->writer;
    struct block *table = draft_table(d, "Suspects in the fabric",
                                      "The fewest parts that explain the slow paths.",
                                      "Part|Evidence|Next|Raw line");
    VEC_EACH(seen, &diagnosis->widespread)
        add_slow(d, table,
                 (struct cell){seen->is_contention ? "contention across the fabric"
                                                   : "the whole fabric",
                               MARK_WARNING},
                 NULL, &seen->evidence, seen->conditions, seen->next);
    VEC_EACH(seen, &diagnosis->suspects)
        add_slow(
            d, table,
            (struct cell){suspects_name(w, &seen->suspect),
                          seen->is_failing ? MARK_FAIL : MARK_WARNING,
                          .detail = seen->suspect.alternatives.count
                                        ? SAY(d, "or %s: these results cannot tell",
                                              suspects_alternatives(w, &seen->suspect))
                                        : NULL},
            seen->suspect.node, &seen->suspect.evidence, suspects_status(w, seen),
            seen->next);
    VEC_EACH(seen, &diagnosis->groups)
        add_slow(d, table,
                 (struct cell){SAY(d, "a group on rail %s, mostly %s", seen->group.rail,
                                   draft_hosts(d, &seen->group.nodes)),
                               MARK_WARNING},
                 NULL, &seen->group.evidence, seen->conditions, advice_for_group);
    VEC_EACH(seen, &diagnosis->contention)
        add_slow(d, table,
                 (struct cell){suspects_name(w, &seen->suspect), MARK_WARNING},
                 seen->suspect.node, &seen->suspect.evidence,
                 "slow beside other traffic, but fast alone", advice_for_contention);
    draft_drop_if_empty(d);
}

static void add_hints(struct draft *d)
{
    struct block *table = draft_table(
        d, "Likely causes", "Drawn from the pattern of failures; they prove nothing.",
        "Stage|Nodes|Pattern|Next");
    VEC_EACH(hint, &d->verdict->hints)
        if (draft_has_room(table))
            draft_row(d, table, &hint->nodes,
                      (struct cell[]){{stage_names[hint->stage]},
                                      {hint->nodes.count ? draft_hosts(d, &hint->nodes)
                                                         : "the cluster"},
                                      {hint->text},
                                      {draft_command(d, hint->next), .is_code = true}});
    draft_drop_if_empty(d);
}

static void add_finding(struct draft *d, struct block *table,
                        const struct finding *finding)
{
    string_list nodes = {0};
    struct error ignored;
    if (finding->part &&
        (hostlist_expand(d->arena, finding->part, &nodes, &ignored) < 0 ||
         !nodes.count || !cluster_find(&d->contract->cluster, nodes.items[0])))
        nodes.count = 0;
    draft_row(
        d, table, &nodes,
        (struct cell[]){{severity_names[finding->severity],
                         finding->severity == SEVERITY_P3 ? MARK_NONE : MARK_WARNING,
                         .detail = finding->id},
                        {nodes.count ? draft_hosts(d, &nodes) : finding->part},
                        {draft_portable(d, finding->text),
                         .detail = finding->assignee
                                       ? SAY(d, "assigned to %s", finding->assignee)
                                       : NULL},
                        {draft_portable(d, finding->next), .is_code = true},
                        model_cite_cell(d->model, finding->file, finding->line)});
}

static void add_findings(struct draft *d)
{
    size_t count = d->verdict->findings.count;
    struct block *table = draft_table(
        d, draft_count(d, count, "finding"),
        "Worth a look, with or without a gate. Only a P1 holds the verdict.",
        "Severity|Part|Finding|Next|Raw line");
    table->is_folded = count > SHOWN_ENTRIES;
    for (enum severity severity = SEVERITY_P1; severity <= SEVERITY_P3; severity++)
        VEC_EACH(finding, &d->verdict->findings)
            if (finding->severity == severity && draft_has_room(table))
                add_finding(d, table, finding);
    draft_drop_if_empty(d);
}

static void add_figures(struct draft *d)
{
    struct block *table =
        draft_table(d, "Bus bandwidth at the workload's sizes", "Reported, not judged.",
                    "Collective|Worst result");
    VEC_EACH(entry, &d->verdict->figures) {
        const struct gate_result *result = *entry;
        if (draft_has_room(table))
            draft_row(d, table, NULL,
                      (struct cell[]){
                          {gate_describe_where(d->arena, result->gate)},
                          {result->has_worst ? result->worst.value.text : "no result",
                           .origins = result->origins}});
    }
    draft_drop_if_empty(d);
}

static void add_superseded(struct draft *d)
{
    struct block *table =
        draft_table(d, "Earlier results that no longer count", NULL,
                    "Gate|Where|Measured|Why it no longer counts|Raw line");
    table->is_folded = true;
    VEC_EACH(result, &d->verdict->gates)
        for (size_t i = 0; i < (*result)->superseded.count; i++) {
            const struct observation *seen = &(*result)->superseded.items[i];
            if (!draft_has_room(table))
                continue;
            string_list hosts = labels_hosts(d->arena, seen->labels);
            draft_row(
                d, table, &hosts,
                (struct cell[]){draft_gate_cell(d, *result),
                                {labels_describe(d->arena, seen->where)},
                                {seen->value.text, .origins = 1U << seen->origin},
                                {seen->cause},
                                model_cite_cell(d->model, seen->file, seen->line)});
        }
    draft_drop_if_empty(d);
}

void gates_add_clues(struct draft *d)
{
    add_suspects(d);
    add_hints(d);
    add_findings(d);
    add_figures(d);
    add_superseded(d);
}
