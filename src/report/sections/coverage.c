/* SPDX-License-Identifier: Apache-2.0 */
/* What was covered, and what was not tested, and why. */

#include "base/text.h"
#include "contract/drills.h"
#include "judge/services.h"
#include "report/sections/draft.h"

enum { SHOWN_REASONS = 3 };

struct reach {
    struct map nodes, pairs;
    size_t runs, cases, finished, widest;
};

static void count_attempt(struct draft *d, struct reach *reach,
                          const struct attempt *attempt)
{
    const string_list *nodes = &attempt->nodes;
    bool is_whole = attempt->ended != NULL;
    VEC_EACH(output, &attempt->outputs)
        is_whole &= output->ending == ENDING_EXIT;
    reach->cases++;
    reach->finished += is_whole;
    if (!is_whole)
        return;
    reach->widest = nodes->count > reach->widest ? nodes->count : reach->widest;
    VEC_EACH(node, nodes)
        map_put(d->arena, &reach->nodes, *node, reach);
    if (nodes->count == 2) {
        uint64_t key = hash_text(0, nodes->items[0]) + hash_text(0, nodes->items[1]);
        map_mark(d->arena, &reach->pairs, &key, sizeof key);
    }
}

static const char *standing_of(struct draft *d, int stage, const struct reach *reach)
{
    size_t gates = 0, judged = 0;
    VEC_EACH(result, &d->verdict->gates) {
        gates += draft_stage(*result) == stage;
        judged +=
            draft_stage(*result) == stage &&
            ((*result)->judged || (*result)->failure_count || (*result)->attestation);
    }
    if (gates)
        return SAY(d, "%zu of %zu have results%s", judged, gates,
                   d->contract->optional_stages & STAGE_BIT(stage) ? " (optional)"
                                                                   : "");
    return reach->runs ? "none, so nothing is judged" : NULL;
}

/* These run on the controller, and reach nodes through the site's own commands. */
static size_t count_reached(struct draft *d, int stage)
{
    service_list figures =
        services_figures(d->model->judgement->judge, d->arena, (enum stage)stage);
    string_list nodes = {0}, drills = {0};
    int64_t most = 0;
    VEC_EACH(figure, &figures) {
        int64_t among = labels_integer((*figure)->record.labels, "among", 0);
        most = among > most ? among : most;
        draft_add_once(d, &drills, labels_get((*figure)->record.labels, "drill"));
    }
    VEC_EACH(id, &drills) {
        const struct drill *drill =
            d->contract->drills ? drills_find(d->contract, *id) : NULL;
        if (drill)
            list_append(d->arena, &nodes, &drill->radius);
    }
    list_sort_unique(&nodes);
    return nodes.count + (size_t)most;
}

static void add_stage(struct draft *d, struct block *table, int stage,
                      const struct reach *reach, const char *standing)
{
    size_t nodes = d->contract->cluster.nodes.count, pairs = nodes * (nodes - 1) / 2;
    bool is_of_pairs = (stage == STAGE_RDMA || stage == STAGE_PAIRS) && nodes > 1;
    const char *extent =
        is_of_pairs ? SAY(d, "%zu of %zu pairs of nodes", reach->pairs.count, pairs)
        : stage == STAGE_SCHEDULER ? "jobs that the scheduler placed"
        : stage == STAGE_DRILLS    ? "the blast radius of each drill"
        : reach->widest > 1        ? SAY(d, "up to %zu nodes together", reach->widest)
                                   : "each node alone";
    size_t reached = stage == STAGE_SCHEDULER || stage == STAGE_DRILLS
                         ? count_reached(d, stage)
                         : reach->nodes.count;
    draft_row(d, table, NULL,
              (struct cell[]){
                  {stage_names[stage]},
                  {standing},
                  {reach->cases ? SAY(d, "%zu of %zu ran to their end", reach->finished,
                                      reach->cases)
                                : "none run by Shakedown"},
                  {reach->cases && nodes ? SAY(d, "%zu of %zu", reached, nodes) : NULL},
                  {reach->finished ? extent : NULL}});
}

static void add_stages(struct draft *d)
{
    struct reach reaches[STAGE_COUNT] = {0};
    stage_set outside = 0;
    VEC_EACH(run, &d->campaign->stage_runs) {
        int stage = text_index((*run)->stage, stage_names);
        if (stage >= 0)
            reaches[stage].runs++;
    }
    VEC_EACH(attempt, &d->campaign->attempts) {
        int stage = text_index((*attempt)->stage_run->stage, stage_names);
        if (stage >= 0 && (*attempt)->stage_run->origin != ORIGIN_IMPORTED)
            count_attempt(d, &reaches[stage], *attempt);
    }
    struct block *table = draft_table(
        d, "What was covered",
        "Where fewer than all pairs were measured, they are a sample: a fault on one "
        "other path would not show.",
        "Stage|Gates|Cases|Nodes|Extent");
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        const char *standing = standing_of(d, stage, &reaches[stage]);
        if (standing)
            add_stage(d, table, stage, &reaches[stage], standing);
        else
            outside |= STAGE_BIT(stage);
    }
    draft_drop_if_empty(d);
    string_list names = stages_list(d->arena, outside),
                gaps = stages_list(d->arena, d->verdict->gaps);
    struct block *rest = model_add_block(d->model, d->section, BLOCK_FIELDS, NULL);
    draft_field(d, rest, "Stages without a gate",
                (struct cell){text_join(d->arena, &names, ", ")});
    draft_field(d, rest, "A claim for production also needs",
                (struct cell){text_join(d->arena, &gaps, ", ")});
    draft_field(d, rest, "Agreed coverage of the fabric",
                (struct cell){d->contract->cluster.coverage});
    if (d->contract->exclusions.count)
        draft_field(d, rest, "Excluded by the contract",
                    (struct cell){draft_count(d, d->contract->exclusions.count, "item"),
                                  .link = "exceptions"});
    draft_drop_if_empty(d);
}

static void add_absent(struct draft *d, struct block *table, const string_list *nodes,
                       bool is_spared)
{
    VEC_EACH(node, nodes) {
        const struct note *note = campaign_left_out(d->campaign, *node);
        if (draft_has_room(table))
            draft_row(
                d, table, &(string_list){node, 1, 1},
                (struct cell[]){{*node},
                                {note ? note->text : "it has no results"},
                                {note ? note->time : NULL},
                                {is_spared ? "yes; the node is not accepted" : "no"}});
    }
}

static void add_left_out(struct draft *d)
{
    string_list nodes = draft_left_out(d);
    struct block *table =
        draft_table(d, "Nodes that were left out",
                    SAY(d, "The contract allows %s.",
                        draft_count(d, (size_t)d->contract->spares, "spare")),
                    "Node|Why|Since|A spare stands in");
    add_absent(d, table, &nodes, false);
    add_absent(d, table, &d->verdict->spared, true);
    draft_drop_if_empty(d);
}

static void add_gap(struct draft *d, struct block *table,
                    const struct gate_result *result)
{
    string_list reasons = {0}, nodes = {0};
    const struct hold *cited = NULL;
    list_append(d->arena, &nodes, &result->missing_nodes);
    for (size_t i = 0; i < result->holds.count; i++) {
        const struct hold *hold = result->holds.items[i];
        VEC_PUSH(d->arena, &reasons, i < SHOWN_REASONS ? draft_hold(d, hold) : "");
        cited = cited || !hold->file ? cited : hold;
        if (nodes.count <= MOST_ROW_NODES)
            list_append(d->arena, &nodes, &hold->nodes);
    }
    list_sort_unique(&nodes);
    if (!reasons.count)
        VEC_PUSH(d->arena, &reasons,
                 untested_are_left_out(&d->writer, &result->missing_nodes)
                     ? "these nodes were left out"
                     : "they have no result");
    const char *missing =
        result->missing_nodes.count
            ? SAY(d, "%s, on %s", draft_count(d, result->missing_count, "result"),
                  draft_hosts(d, &result->missing_nodes))
            : draft_some(d, &result->missing, SHOWN_REASONS, ", ");
    draft_row(
        d, table, &nodes,
        (struct cell[]){
            draft_gate_cell(d, result),
            {draft_some(d, &reasons, SHOWN_REASONS, "; "),
             .link = cited ? model_cite(d->model, cited->file, cited->line) : NULL},
            {missing},
            {draft_command(d, draft_portable(d, result->next)), .is_code = true}});
}

enum gap_kind { GAP_HOLDS, GAP_BESIDE_FAILURE, GAP_OPTIONAL };

static void add_gaps(struct draft *d, enum gap_kind kind, const char *title)
{
    struct block *table = draft_table(d, title, NULL, "Gate|Why|Missing|To get it");
    table->is_folded = kind != GAP_HOLDS;
    VEC_EACH(entry, &d->verdict->gates) {
        const struct gate_result *result = *entry;
        enum gap_kind own = result->state != STATE_NOT_TESTED ? GAP_BESIDE_FAILURE
                            : result->effect < DECISION_HOLD  ? GAP_OPTIONAL
                                                              : GAP_HOLDS;
        if (own == kind && (result->holds.count || result->missing_count) &&
            draft_has_room(table))
            add_gap(d, table, result);
    }
    draft_drop_if_empty(d);
}

static void add_files(struct draft *d)
{
    static const char *const reasons[] = {
        [FILE_UNUSED] = "no gate used it",
        [FILE_DUPLICATE] = "it repeats another, and counts once",
        [FILE_UNRECOGNISED] = "it was not recognised"};
    struct block *table = draft_table(d, "Files that add nothing", NULL, "File|Why");
    table->is_folded = true;
    VEC_EACH(file, &d->verdict->files)
        if ((*file)->use != FILE_USED && draft_has_room(table))
            draft_row(d, table, NULL,
                      (struct cell[]){{(*file)->path, .is_code = true},
                                      {reasons[(*file)->use]}});
    draft_drop_if_empty(d);
}

static void make(struct model *model, struct section *section)
{
    struct draft draft = draft_open(model, section), *d = &draft;
    add_stages(d);
    add_left_out(d);
    add_gaps(d, GAP_HOLDS, "Not tested, which holds the verdict");
    add_gaps(d, GAP_BESIDE_FAILURE, "Failed, and also not tested everywhere");
    add_gaps(d, GAP_OPTIONAL, "Optional, and not tested everywhere");
    add_files(d);
}

const struct section_maker section_coverage = {
    "coverage", "Coverage, and what was not tested", make};
