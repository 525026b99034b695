/* SPDX-License-Identifier: Apache-2.0 */
/* Writes the tables and summaries of a new folder from its own raw output. */

#include <string.h>

#include "base/clock.h"
#include "base/files.h"
#include "export/copy.h"
#include "export/gather.h"
#include "judge/frozen.h"
#include "judge/gathered.h"
#include "report/report.h"
#include "runner/metrics.h"
#include "seal/seal.h"

struct deriving {
    const struct scrubber *scrubber;
    struct metrics_table table;
    const struct alias *left;
    const char *file;
};

static void check(void *context, enum alias_kind kind, const char *text)
{
    struct deriving *deriving = context;
    const struct aliases *table = &deriving->scrubber->table;
    const struct alias *row = aliases_find(table, text, strlen(text));
    if (!row && kind == ALIAS_HOST)
        row = aliases_find(table, text, strcspn(text, "."));
    if (row && row->kind <= ALIAS_IPV4 && !deriving->left)
        deriving->left = row;
}

static void take_record(void *context, const struct run *run,
                        const struct record *record)
{
    struct deriving *deriving = context;
    metrics_table_add(&deriving->table, run, record);
    if (deriving->scrubber)
        gather_from_record(record, check, deriving);
}

static void take_run(void *context, const struct run *run)
{
    struct deriving *deriving = context;
    metrics_table_end_run(&deriving->table, run);
    if (deriving->scrubber)
        gather_from_labels(run->facts, check, deriving);
    if (deriving->left && !deriving->file)
        deriving->file = pool_intern(deriving->table.pool, run->file);
}

static int derive_run(struct campaign *campaign, const struct stage_run *run,
                      const struct scrubber *scrubber, struct error *err)
{
    struct pool pool = {0};
    struct deriving deriving = {scrubber, {.pool = &pool}};
    struct sink sink = {take_record, take_run, &deriving};
    int result = 0;
    for (size_t i = 0; i < campaign->attempts.count; i++) {
        const struct attempt *attempt = campaign->attempts.items[i];
        for (size_t o = 0;
             attempt->stage_run == run && o < attempt->outputs.count && result >= 0;
             o++)
            result = frozen_output_read(campaign, attempt, &attempt->outputs.items[o],
                                        &pool, &sink, err);
    }
    const struct piece *last = campaign_last_piece(campaign, run);
    if (result >= 0 && last)
        result = gathered_read(
            NULL, &(struct gather_request){campaign, &pool, .until = last->sequence},
            &sink, err);
    if (result >= 0 && deriving.left)
        result = error_set(err, "the %s %s would be left in %s",
                           alias_kind_names[deriving.left->kind],
                           deriving.left->original, deriving.file);
    if (result >= 0 && run->ended && !run->abandoned)
        result = metrics_table_write(
            &deriving.table,
            path_join(&pool.arena, campaign_path(campaign, run->path), "metrics.csv"),
            err);
    arena_release(&deriving.table.arena);
    pool_release(&pool);
    return result < 0 ? -1 : 0;
}

int copy_derive_metrics(struct campaign *campaign, const struct scrubber *scrubber,
                        struct error *err)
{
    VEC_EACH(run, &campaign->stage_runs)
        if (derive_run(campaign, *run, scrubber, err) < 0)
            return -1;
    return 0;
}

static int derive_summary(struct campaign *campaign, const struct stage_run *run,
                          struct error *err)
{
    struct judge_request then = {.date = date_today(),
                                 .name = SEALED_FOLDER_NAME,
                                 .until = campaign_summarized_at(campaign, run)};
    struct judgement judgement;
    date_parse(
        arena_strndup(&campaign->arena, run->started, strcspn(run->started, "T")),
        &then.date);
    int result = judge_folder(&judgement, &then, campaign->folder, err) < 0
                     ? -1
                     : report_summary(campaign, run, judgement.verdict, err);
    judgement_release(&judgement);
    return result;
}

int copy_derive_summaries(struct campaign *campaign, struct campaign *original,
                          struct error *err)
{
    VEC_EACH(run, &campaign->stage_runs) {
        const char *name = path_join(&campaign->arena, (*run)->path, "summary.json");
        if ((*run)->ended && path_exists(campaign_path(original, name)) &&
            derive_summary(campaign, *run, err) < 0)
            return -1;
    }
    return 0;
}
