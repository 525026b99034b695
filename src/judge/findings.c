/* SPDX-License-Identifier: Apache-2.0 */
/* Lists what is wrong beside the gates, and the nodes that are in trouble. */

#include "base/hostlist.h"
#include "base/text.h"
#include "judge/suspects.h"
#include "judge/tally.h"

static void list_noted_findings(struct judge *judge)
{
    const struct campaign *campaign = judge->campaign;
    VEC_EACH(note, &campaign->notes) {
        bool open = note->kind == NOTE_FINDING;
        for (const struct note *later = note + 1;
             open && later <= VEC_LAST(&campaign->notes); later++)
            open = later->kind != NOTE_CLOSE || !text_equal(later->id, note->id);
        if (open)
            VEC_PUSH(judge->arena, &judge->verdict.findings,
                     (struct finding){
                         .severity = note->severity,
                         .text = note->text,
                         .id = note->id,
                         .assignee = note->assignee,
                         .part = note->nodes.count
                                     ? hostlist_compress(judge->arena, &note->nodes)
                                     : NULL,
                         .file = JOURNAL_FILE,
                         .line = (unsigned)note->sequence});
    }
}

static bool expects_gpus(const struct contract *contract)
{
    VEC_EACH(gate, &contract->gates)
        if (gate->each & EACH_GPU ||
            (gate->metric && !gate->optional && text_starts(gate->metric, "gpu.")))
            return true;
    return contract->cluster.gpus_per_node > 0;
}

/* A node that is looked at twice, or a start that breaks twice alike, has its finding
 * once. */
static void list_once(struct judge *judge, const char *place, struct finding finding)
{
    uint64_t key[] = {hash_text(0, place),
                      hash_text(0, finding.part ? finding.part : ""),
                      hash_text(0, finding.text), finding.severity};
    if (map_mark(judge->arena, &judge->listed_findings, key, sizeof key))
        VEC_PUSH(judge->arena, &judge->verdict.findings, finding);
}

static void list_run(struct judge *judge, const struct run_state *state)
{
    const struct run *run = state->run;
    struct file_report *file = map_get(&judge->files, run->file);
    /* A collective stage sweeps more than its gates ask for. */
    bool is_sweep = run->origin != ORIGIN_IMPORTED && labels_get(run->facts, "spans");
    bool is_follower = run->origin != ORIGIN_IMPORTED && run->yields && !*run->yields;
    enum file_use use = state->used || is_sweep || is_follower ? FILE_USED
                        : state->copy                          ? FILE_DUPLICATE
                                                               : FILE_UNUSED;
    if (file && use < file->use)
        file->use = use;
    if (file && run->asserted->count)
        file->asserted = file->asserted
                             ? labels_merge(judge->pool, file->asserted, run->asserted)
                             : run->asserted;
    const string_list *hosts =
        &view_of(judge, run->facts, labels_none(judge->pool))->place->hosts;
    if (run->is_reference || use == FILE_DUPLICATE || experiment_is_marked(run) ||
        history_change_since(judge, run->sequence, hosts, 0))
        return;
    const char *part = hosts->count ? hostlist_compress(judge->arena, hosts) : NULL;
    const char *place = part ? part : run->file;
    bool is_spared = history_is_spared(judge, hosts);
    VEC_EACH(finding, &run->findings) {
        if (text_equal(finding->text, FINDING_NO_GPU) && !expects_gpus(judge->contract))
            continue;
        struct finding listed = *finding;
        listed.part = finding->part ? finding->part : part;
        if (listed.severity == SEVERITY_P1 && listed.part &&
            map_get(&judge->spared, listed.part))
            listed.severity = SEVERITY_P2;
        list_once(judge, place, listed);
    }
    /* What we ran ourselves was wanted, so its failure holds the verdict. */
    bool ours = run->origin != ORIGIN_IMPORTED && !is_spared;
    if (!state->used && ours && run->is_table && run->status == RUN_OK)
        VEC_PUSH(judge->arena, &judge->verdict.findings,
                 (struct finding){.severity = SEVERITY_P3,
                                  .part = part,
                                  .file = run->file,
                                  .line = run->line,
                                  .text = "no gate judges what this check printed"});
    if (state->failed_row && ours)
        VEC_PUSH(
            judge->arena, &judge->verdict.findings,
            (struct finding){.severity = SEVERITY_P1,
                             .part = part,
                             .file = run->file,
                             .line = state->failed_row,
                             .text = "a check reports a failure that no gate covers"});
    /* A stage that the contract lacks may be tried on nodes that cannot run it. */
    ours &= !is_sweep || run->status == RUN_FAILED ||
            (judge->contract->stages & STAGES_COLLECTIVE);
    /* The sweeps of one start-up end together. */
    uint64_t start = hash_text(run->line, run->file);
    if (!state->used && run->status != RUN_OK && (run->yields || ours) &&
        (!is_sweep || (ours && map_mark(judge->arena, &judge->listed_findings, &start,
                                        sizeof start))))
        list_once(judge, ours ? place : run->file,
                  (struct finding){.severity = ours ? SEVERITY_P1 : SEVERITY_P2,
                                   .part = part,
                                   .file = run->file,
                                   .line = run->reason_line,
                                   .text = arena_printf(
                                       judge->arena,
                                       "no gate covers a run with the status '%s': %s",
                                       run_status_names[run->status], run->reason)});
}

void findings_list(struct judge *judge)
{
    if (judge->campaign)
        list_noted_findings(judge);
    VEC_EACH(state, &judge->runs)
        list_run(judge, *state);
    if (judge->strangers.count)
        VEC_PUSH(
            judge->arena, &judge->verdict.findings,
            (struct finding){.severity = SEVERITY_P3,
                             .part = hostlist_compress(judge->arena, &judge->strangers),
                             .text = "these hosts are not in the cluster, so their "
                                     "results can fail a gate but not pass one"});
}

static void add_troubled(struct judge *judge, const char *name)
{
    const struct host *host =
        name ? cluster_find(&judge->contract->cluster, name) : NULL;
    if (host)
        VEC_PUSH(judge->arena, &judge->verdict.troubled, host->name);
}

/* A failure of several nodes together is not any one's. */
void findings_list_troubled(struct judge *judge)
{
    struct arena scratch = {0};
    VEC_EACH(result, &judge->verdict.gates) {
        VEC_EACH(failure, &(*result)->failures) {
            string_list hosts = observation_hosts(&scratch, failure);
            add_troubled(judge, hosts.count == 1 ? hosts.items[0] : NULL);
        }
    }
    VEC_EACH(finding, &judge->verdict.findings)
        add_troubled(judge, finding->severity == SEVERITY_P3 ? NULL : finding->part);
    VEC_EACH(sighting, &judge->verdict.diagnosis.suspects)
        if (sighting->is_failing)
            add_troubled(judge, suspect_certain_node(&sighting->suspect));
    VEC_EACH(node, &judge->left_out)
        add_troubled(judge, *node);
    list_sort_unique(&judge->verdict.troubled);
    arena_release(&scratch);
}
