/* SPDX-License-Identifier: Apache-2.0
 * The section on contention: each collective beside each load, against its twins. */
#include "report/sections/figures/contention.h"

#include <math.h>

#include "base/text.h"
#include "report/sections/figures/common.h"

/* Whether a gate fails that metric of the pairing. */
static enum mark mark_of(const struct draft *d, const struct twinning *pairing,
                         const char *metric, const char *test)
{
    const struct occasion *together = pairing->together;
    enum mark mark = MARK_NONE;
    VEC_EACH(result, &d->verdict->gates)
        VEC_EACH(failure, &(*result)->failures)
            if (text_equal(failure->metric, metric) &&
                failure->line == together->line &&
                text_equal(failure->file, together->file) &&
                (!test || text_equal(labels_get(failure->labels, "test"), test)))
                mark = failure->waiver && mark != MARK_FAIL ? MARK_WAIVED : MARK_FAIL;
    return mark;
}

static struct cell kept_cell(struct draft *d, double beside, double alone,
                             const char *unit, enum mark mark)
{
    return (struct cell){SAY(d, "%s%%", number_format(100 * beside / alone, 3).text),
                         mark,
                         .detail = SAY(d, "%s of %s %s", number_format(beside, 3).text,
                                       number_format(alone, 3).text, unit)};
}

static struct cell storage_cell(struct draft *d, const struct twinning *pairing,
                                enum storage_path path)
{
    const struct load_share *share = &pairing->storage[path];
    if (!contention_load_takes(pairing->together->load, path))
        return (struct cell){""};
    if (share->gap)
        return (struct cell){"unavailable", MARK_UNTESTED, .detail = share->gap};
    return kept_cell(
        d, share->beside / 1e9, share->alone / 1e9, "GB/s",
        mark_of(d, pairing, "contention.storage_kept", storage_path_names[path]));
}

static struct cell compute_cell(struct draft *d, const struct twinning *pairing)
{
    const struct load_share *share = &pairing->compute;
    if (!contention_load_computes(pairing->together->load))
        return (struct cell){""};
    if (share->gap)
        return (struct cell){"unavailable", MARK_UNTESTED, .detail = share->gap};
    return kept_cell(d, share->beside / 1e12, share->alone / 1e12, "TFLOP/s",
                     mark_of(d, pairing, "contention.compute_kept", NULL));
}

static void fill_figures(struct draft *d, const struct twinning *pairing,
                         struct cell *cells)
{
    const struct occasion *together = pairing->together;
    cells[0] = kept_cell(d, together->busbw, pairing->twin_busbw, "GB/s",
                         mark_of(d, pairing, "contention.collective_kept", NULL));
    cells[0].link = model_cite(d->model, together->file, together->line);
    cells[1] = storage_cell(d, pairing, PATH_WRITE);
    cells[2] = storage_cell(d, pairing, PATH_READ);
    if (!isnan(together->slow_iterations))
        cells[3] =
            (struct cell){SAY(d, "%.0f", together->slow_iterations),
                          mark_of(d, pairing, "contention.slow_iterations", NULL)};
    cells[4] =
        (struct cell){SAY(d, "%s%%", number_format(pairing->drift_percent, 2).text),
                      mark_of(d, pairing, "contention.drift", NULL)};
    cells[5] = compute_cell(d, pairing);
}

static void add_row(struct draft *d, struct block *table,
                    const struct twinning *pairing)
{
    const struct occasion *together = pairing->together;
    const char *op = together->facts ? labels_get(together->facts, "op") : NULL;
    struct cell cells[] = {{op ? figures_op_title(op) : ""},
                           {contention_load_names[together->load]},
                           {""},
                           {""},
                           {""},
                           {""},
                           {""},
                           {""}};
    table->origins |= 1U << together->attempt->stage_run->origin;
    if (pairing->gap)
        cells[2] = (struct cell){pairing->has_failed ? "failed" : "unavailable",
                                 pairing->has_failed ? MARK_FAIL : MARK_UNTESTED,
                                 .detail = pairing->gap};
    else
        fill_figures(d, pairing, &cells[2]);
    draft_row(d, table, NULL, cells);
}

static void make(struct model *model, struct section *section)
{
    const struct contention *contention = contention_of(model->judgement->judge);
    struct draft draft = draft_open(model, section), *d = &draft;
    string_list hints = {0};
    if (!contention)
        return;
    bool computes = false;
    VEC_EACH(pairing, &contention->pairings)
        computes |= contention_load_computes(pairing->together->load);
    struct block *table = draft_table(
        d, "What is kept beside a load",
        SAY(d, "Each share is of the same work alone, on the same nodes. %s",
            computes ? "With the loads compute and all, gpu-burn shares the GPUs."
                     : "The only compute beside the load is the collective's own work "
                       "on the GPUs."),
        SAY(d,
            "Collective|Load|Bus bandwidth|Writes|Reads|Slow iterations|Drift of the "
            "twins%s",
            computes ? "|Compute" : ""));
    VEC_EACH(pairing, &contention->pairings) {
        if (!pairing->is_stale && draft_has_room(table))
            add_row(d, table, pairing);
        if (pairing->hint)
            draft_add_once(d, &hints, pairing->hint);
    }
    draft_drop_if_empty(d);
    VEC_EACH(hint, &hints)
        draft_text(d, NULL, SAY(d, "A hint, and no proof: %s.", *hint));
    if (section->blocks.count)
        contention_add_timeline(d, contention);
}

const struct section_maker section_contention = {"contention", "Contention", make};
