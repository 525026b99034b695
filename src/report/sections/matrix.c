/* SPDX-License-Identifier: Apache-2.0 */
/* The commissioning matrix: every gate, in one of eight rows to sign. */

#include "base/text.h"
#include "report/sections/draft.h"

enum step {
    INVENTORY,
    READINESS,
    TRANSFERS,
    TWO_NODE,
    SCALE_OUT,
    CONTENTION,
    RECOVERY,
    HANDOVER,
    STEP_COUNT
};

static const struct {
    const char *name, *hold, *layer;
} steps[STEP_COUNT] = {
    {"Inventory", "A part is missing, or a version or setting is not as agreed",
     "hardware"},
    {"Local readiness", "A GPU or link shows faults, or fails under load", "hardware"},
    {"Local transfers", "Copies or collectives inside a node are wrong or slow",
     "hardware"},
    {"Two-node", "A path is dead or slow, or takes the wrong transport", "fabric"},
    {"Scale-out", "The whole cluster, or its workload, misses a limit", "fabric"},
    {"Contention", "Storage is slow, or shared traffic costs too much", "fabric"},
    {"Recovery", "Jobs do not start, recover or last as promised", "scheduler"},
    {"Handover", "Evidence, a node or a sign-off is missing, or a P1 is open"},
};

static const enum step step_of_stage[STAGE_COUNT] = {
    [STAGE_NODE] = INVENTORY,      [STAGE_RDMA] = TWO_NODE,
    [STAGE_INTRANODE] = TRANSFERS, [STAGE_PAIRS] = TWO_NODE,
    [STAGE_SCALE] = SCALE_OUT,     [STAGE_STORAGE] = CONTENTION,
    [STAGE_SCHEDULER] = RECOVERY,  [STAGE_CONTENTION] = CONTENTION,
    [STAGE_TRAIN] = SCALE_OUT,     [STAGE_INFERENCE] = SCALE_OUT,
    [STAGE_DRILLS] = RECOVERY,     [STAGE_SOAK] = RECOVERY};

static enum step step_of(const struct gate_result *result)
{
    static const char *const health[] = {
        "burn.*",           "vram.*",       "diag.*",          "xid.*",
        "gpu.ecc_*",        "gpu.remap*",   "gpu.slowdown",    "gpu.sram*",
        "gpu.recovery*",    "gpu.fabric_*", "gpu.temperature", "gpu.link_errors",
        "gpu.pcie_replays", "pcie.errors",  "imex.*"};
    const char *metric = result->gate->metric;
    int stage = draft_stage(result);
    if (stage != STAGE_NODE || !metric)
        return stage < 0 ? HANDOVER : step_of_stage[stage];
    for (size_t i = 0; i < COUNT_OF(health); i++)
        if (metric_matches(health[i], metric))
            return READINESS;
    return text_starts(metric, "copy.")  ? TRANSFERS
           : text_starts(metric, "tcp.") ? TWO_NODE
                                         : INVENTORY;
}

struct standing {
    const struct gate_result *worst;
    size_t counts[STATE_NOT_TESTED + 1], excused;
    stage_set stages;
    string_list owners, reviewers;
};

/* An optional gate without results spoils no row, and makes none a pass. */
static int weight_of(const struct gate_result *result)
{
    if (untested_is_excused(result))
        return 0;
    return 2 * (int)model_gate_mark(result) + (result->effect == DECISION_REJECT);
}

static void count_gate(struct draft *d, struct standing *standing,
                       const struct gate_result *result)
{
    int stage = draft_stage(result);
    if (!standing->worst || weight_of(result) > weight_of(standing->worst))
        standing->worst = result;
    standing->counts[result->state]++;
    standing->excused += untested_is_excused(result);
    standing->stages |= stage < 0 ? 0 : STAGE_BIT(stage);
    draft_add_once(d, &standing->owners, result->owner);
    if (result->attestation && result->attestation->by)
        draft_add_once(
            d, &standing->reviewers,
            SAY(d, "%s (attested %s)", result->attestation->by, result->gate->id));
}

static struct cell state_cell(struct draft *d, const struct standing *standing)
{
    const size_t *counts = standing->counts;
    string_list parts = {0};
    if (!standing->worst)
        return (struct cell){"not in the contract"};
    if (counts[STATE_FAIL])
        VEC_PUSH(d->arena, &parts, SAY(d, "%zu failed", counts[STATE_FAIL]));
    if (counts[STATE_NOT_TESTED] > standing->excused)
        VEC_PUSH(
            d->arena, &parts,
            SAY(d, "%zu not tested", counts[STATE_NOT_TESTED] - standing->excused));
    if (counts[STATE_WAIVED])
        VEC_PUSH(d->arena, &parts, SAY(d, "%zu waived", counts[STATE_WAIVED]));
    if (counts[STATE_PASS])
        VEC_PUSH(d->arena, &parts, SAY(d, "%zu passed", counts[STATE_PASS]));
    if (standing->excused)
        VEC_PUSH(d->arena, &parts,
                 SAY(d, "%zu optional not tested", standing->excused));
    return (struct cell){text_join(d->arena, &parts, ", "),
                         model_gate_mark(standing->worst),
                         model_gate_anchor(d->model, standing->worst)};
}

static struct cell artifact_cell(struct draft *d, enum step step,
                                 const struct standing *standing)
{
    string_list paths = {0};
    const struct gate_result *worst = standing->worst;
    bool is_imported = worst && (worst->origins & 1U << ORIGIN_IMPORTED);
    VEC_EACH(run, &d->campaign->stage_runs) {
        int stage = text_index((*run)->stage, stage_names);
        if (stage < 0 ? is_imported : (standing->stages & STAGE_BIT(stage)) != 0)
            VEC_PUSH(d->arena, &paths, (*run)->path);
    }
    if (step == HANDOVER)
        VEC_PUSH(d->arena, &paths, "journal.jsonl");
    return (struct cell){paths.count ? draft_some(d, &paths, 3, ", ") : "none",
                         .is_code = paths.count > 0};
}

static void make(struct model *model, struct section *section)
{
    struct draft draft = draft_open(model, section), *d = &draft;
    struct standing standings[STEP_COUNT] = {0};
    VEC_EACH(result, &d->verdict->gates)
        count_gate(d, &standings[step_of(*result)], *result);
    struct block *table =
        draft_table(d, NULL, NULL, "Step|State|Artifact|Hold condition|Owner|Reviewer");
    for (enum step step = INVENTORY; step < STEP_COUNT; step++) {
        struct standing *standing = &standings[step];
        if (!standing->owners.count && steps[step].layer)
            draft_add_once(d, &standing->owners,
                           pairs_get(&d->contract->owners, steps[step].layer));
        draft_row(d, table, NULL,
                  (struct cell[]){{steps[step].name},
                                  state_cell(d, standing),
                                  artifact_cell(d, step, standing),
                                  {steps[step].hold},
                                  {standing->owners.count
                                       ? draft_some(d, &standing->owners, 3, ", ")
                                       : "not named"},
                                  {standing->reviewers.count
                                       ? draft_some(d, &standing->reviewers, 3, ", ")
                                       : "to sign:"}});
    }
}

const struct section_maker section_matrix = {"matrix", "Commissioning matrix", make};
