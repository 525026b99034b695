/* SPDX-License-Identifier: Apache-2.0 */
/* The built-in gates: what the scope claims, and what guards the evidence. */

#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "contract/inference.h"
#include "judge/cabling.h"

static struct tally begin(struct judge *judge, const char *id, const char *defined_by,
                          const char *statement)
{
    struct gate *gate = ARENA_NEW(judge->arena, struct gate);
    *gate = gate_new(id, NULL, defined_by);
    gate->class = CLASS_COVERAGE;
    gate->statement = statement;
    struct gate_result *result = ARENA_NEW(judge->arena, struct gate_result);
    result->gate = gate;
    return (struct tally){.gate = gate, .result = result};
}

static void end(struct judge *judge, struct tally *tally, bool show_a_pass)
{
    outcome_settle(judge, tally);
    if (show_a_pass || tally->result->state != STATE_PASS)
        VEC_PUSH(judge->arena, &judge->verdict.gates, tally->result);
}

typedef bool (*sample_test)(const struct judge *judge, const struct gate *gate,
                            const struct group *group, const struct sample *sample);

/* Whether some gate with a floor or ceiling is met by a result that passes the test. */
static bool is_shown(const struct judge *judge, sample_test test)
{
    EACH_TALLY(tally, judge) {
        const struct gate *gate = tally->gate;
        bool met =
            tally->result->state == STATE_PASS || tally->result->state == STATE_WAIVED;
        if (gate->purpose != GATE_JUDGES || !met || !gate_tests_values(gate))
            continue;
        VEC_EACH(group, &tally->groups)
            VEC_EACH(sample, &(*group)->samples)
                if (sample->use == USE_COUNTS && !sample->view->place->foreign &&
                    test(judge, gate, *group, sample))
                    return true;
    }
    return false;
}

static void require(struct judge *judge, const char *id, const char *statement,
                    sample_test test)
{
    struct tally tally = begin(judge, id, "scope", statement);
    if (!is_shown(judge, test))
        outcome_hold(judge, &tally, NULL, NULL, 0,
                     "the contract's claim needs %s, and no gate that is met shows one",
                     statement);
    end(judge, &tally, true);
}

static bool is_full_scale(const struct judge *judge, const struct gate *gate,
                          const struct group *group, const struct sample *sample)
{
    const struct cluster *cluster = &judge->contract->cluster;
    size_t nodes = cluster->nodes.count - judge->spared.count,
           hosts = sample->view->place->hosts.count;
    int64_t ranks = labels_integer(sample->view->all, "ranks", 0);
    int64_t gpus = labels_integer(sample->view->all, "gpus", ranks);
    const char *transport = sample->run->transport
                                ? sample->run->transport
                                : labels_get(sample->view->all, "transport");
    bool all_nodes = hosts ? hosts >= nodes : cluster->gpus_per_node > 0;
    return !strcmp(group->metric, "collective.busbw") && gate->min.unit && all_nodes &&
           gpus >= (int64_t)nodes * cluster->gpus_per_node &&
           (!cluster_needs_rdma(cluster) || text_equal(gate->transport, "rdma") ||
            text_equal(transport, "rdma"));
}

static bool is_workload(const struct judge *judge, const struct gate *gate,
                        const struct group *group, const struct sample *sample)
{
    (void)sample;
    const char *kind = judge->contract->workload_kind;
    bool training = text_starts(group->metric, "train.") &&
                    !text_equal(kind, "inference") &&
                    !judge->contract->train.workload.on_cpu;
    bool inference =
        text_starts(group->metric, "inference.") && text_equal(kind, "inference");
    /* That a job runs steadily does not show that it is fast enough. */
    return (training || inference) && gate->class == CLASS_PERFORMANCE &&
           !text_equal(gate->defined_by, "profile " TRAIN_PROFILE) &&
           !text_equal(gate->defined_by, "profile " INFERENCE_PROFILE);
}

static bool is_soak(const struct judge *judge, const struct gate *gate,
                    const struct group *group, const struct sample *sample)
{
    (void)judge;
    return !strcmp(group->metric, "soak.duration") && gate->min.unit &&
           sample->number > 0;
}

static bool is_op(const struct group *group, const char *op)
{
    return !strcmp(group->metric, "collective.busbw") &&
           text_equal(labels_get(group->conditions, "op"), op);
}

static bool is_all_gather(const struct judge *judge, const struct gate *gate,
                          const struct group *group, const struct sample *sample)
{
    (void)judge, (void)gate, (void)sample;
    return is_op(group, "all_gather");
}

static bool is_reduce_scatter(const struct judge *judge, const struct gate *gate,
                              const struct group *group, const struct sample *sample)
{
    (void)judge, (void)gate, (void)sample;
    return is_op(group, "reduce_scatter");
}

/* That one service keeps its callers apart says nothing of the cluster's tenants. */
static bool is_of_markers(const struct judge *judge, const struct gate *gate)
{
    return judge->contract->inference && (text_equal(gate->metric, "inference.leaks") ||
                                          text_equal(gate->metric, "drills.leaks"));
}

static void require_isolation(struct judge *judge)
{
    struct tally own =
        begin(judge, "scope:isolation", "scope", "a gate of the class isolation");
    bool met = false;
    EACH_TALLY(tally, judge)
        met |= tally->gate->class == CLASS_ISOLATION &&
               !is_of_markers(judge, tally->gate) &&
               tally->result->effect < DECISION_HOLD &&
               tally->result->state != STATE_NOT_TESTED;
    if (!met)
        outcome_hold(
            judge, &own, NULL, NULL, 0,
            "a shared cluster needs a gate of the class isolation that is met%s",
            judge->contract->inference
                ? ", besides those on the markers in a service's replies"
                : "");
    end(judge, &own, true);
}

static bool tests_collectives(const struct contract *contract)
{
    stage_set stages = contract->stages;
    VEC_EACH(gate, &contract->gates)
        if (gate->purpose == GATE_JUDGES)
            stages |= gate->stages;
    return stages & STAGES_COLLECTIVE;
}

static void check_claims(struct judge *judge)
{
    const struct contract *contract = judge->contract;
    if (contract_claims_production(contract)) {
        require(judge, "scope:full-scale",
                "a collective on every GPU of the cluster, over its fabric",
                is_full_scale);
        require(judge, "scope:workload", "a reference workload", is_workload);
        require(judge, "scope:soak", "a soak, with a floor on soak.duration", is_soak);
    }
    if (contract->scope == SCOPE_SHARED)
        require_isolation(judge);
    if (contract->sharded && tests_collectives(contract)) {
        require(judge, "workload:all-gather",
                "an all_gather, since the workload shards its state", is_all_gather);
        require(judge, "workload:reduce-scatter",
                "a reduce_scatter, since the workload shards its state",
                is_reduce_scatter);
    }
}

static void check_stages(struct judge *judge)
{
    const struct contract *contract = judge->contract;
    stage_set gated = 0, listed = contract->stages & ~contract->optional_stages;
    VEC_EACH(gate, &contract->gates)
        if (gate->purpose == GATE_JUDGES && !gate->optional &&
            stages_single(gate->stages) >= 0)
            gated |= gate->stages;
    judge->verdict.gaps = contract_production_stages(contract) & ~gated;
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        if (!(listed & ~gated & STAGE_BIT(stage)))
            continue;
        struct tally tally =
            begin(judge, arena_printf(judge->arena, "stage:%s", stage_names[stage]),
                  "scope", stage_table[stage].question);
        ((struct gate *)tally.gate)->stages = STAGE_BIT(stage);
        outcome_hold(
            judge, &tally, NULL, NULL, 0,
            "no gate belongs to this stage, and without a limit nothing passes: "
            "add one, with `stage: %s` if its metric does not tell",
            stage_names[stage]);
        end(judge, &tally, false);
    }
}

/* Strike a node's combinations that lack this version. True if that leaves none. */
static bool rules_out_the_last(struct judge *judge, struct map *ruled_out,
                               const char *node, const char *metric,
                               const char *version)
{
    const struct contract *contract = judge->contract;
    bool *out = map_get(ruled_out, node);
    if (!out) {
        out = ARENA_ARRAY(judge->arena, bool, contract->software.count);
        map_put(judge->arena, ruled_out, node, out);
    }
    size_t before = 0, after = 0;
    for (size_t i = 0; i < contract->software.count; i++) {
        before += !out[i];
        out[i] |=
            strcasecmp(pairs_get(&contract->software.items[i], metric), version) != 0;
        after += !out[i];
    }
    return before && !after;
}

/* Each version may be approved, and their combination on a node not. */
static void check_combinations(struct judge *judge)
{
    struct tally own = begin(judge, "software:combination", "software",
                             "an approved combination of versions on each node");
    struct map ruled_out = {0};
    ((struct gate *)own.gate)->stages = STAGE_BIT(STAGE_NODE);
    EACH_TALLY(tally, judge) {
        if (!text_equal(tally->gate->defined_by, "software") ||
            tally->result->state == STATE_FAIL)
            continue;
        VEC_EACH(group, &tally->groups) {
            VEC_EACH(sample, &(*group)->samples) {
                const string_list *hosts = &sample->view->place->hosts;
                bool clashes = false;
                if (sample->use != USE_COUNTS || !sample->text)
                    continue;
                for (size_t i = 0; i == 0 || i < hosts->count; i++)
                    clashes |= rules_out_the_last(judge, &ruled_out,
                                                  hosts->count ? hosts->items[i] : "",
                                                  (*group)->metric, sample->text);
                if (clashes) {
                    struct observation failure = observe(judge, *group, sample);
                    failure.limit.text =
                        "a version approved together with the node's others";
                    outcome_fail(judge, &own, failure, NEVER_WAIVED);
                }
            }
        }
    }
    end(judge, &own, false);
}

static void check_left_out(struct judge *judge)
{
    struct tally tally = begin(judge, "coverage:left-out", "scope",
                               "every node takes part, but for the spares");
    string_list uncovered = {0};
    VEC_EACH(node, &judge->left_out)
        if (!map_get(&judge->spared, *node) &&
            (!judge->contract->cluster.nodes.count ||
             cluster_find(&judge->contract->cluster, *node)))
            VEC_PUSH(judge->arena, &uncovered, *node);
    if (uncovered.count)
        outcome_hold(
            judge, &tally, &uncovered, NULL, 0,
            "nodes were left out of the campaign, and the contract allows %d spare%s",
            judge->contract->spares, text_plural((size_t)judge->contract->spares));
    end(judge, &tally, false);
}

static void check_cabling(struct judge *judge)
{
    const host_link_list *links = collected_host_links(judge);
    if (!links)
        return;
    struct tally tally = begin(judge, "cabling:rail-map", "cluster",
                               "each port on the leaf that the topology gives it");
    ((struct gate *)tally.gate)->stages = STAGE_BIT(STAGE_RDMA);
    cabling_judge(judge, &tally, links);
    end(judge, &tally, true);
}

static void check_evidence(struct judge *judge)
{
    struct tally findings =
        begin(judge, "findings:open", "evidence", "no open finding of severity P1");
    VEC_EACH(finding, &judge->verdict.findings)
        if (finding->severity == SEVERITY_P1)
            outcome_hold(judge, &findings, NULL, finding->file, finding->line, "%s%s%s",
                         finding->id ? finding->id : "",
                         finding->id ? " is open: " : "", finding->text);
    end(judge, &findings, false);
    struct tally intact = begin(judge, "evidence:intact", "evidence",
                                "the evidence is whole, and as it was recorded");
    VEC_EACH(problem, &judge->problems)
        outcome_hold(judge, &intact, NULL, NULL, 0, "%s", *problem);
    end(judge, &intact, false);
    struct tally distinct = begin(judge, "evidence:distinct", "evidence",
                                  "no machine stands for two nodes");
    twins_judge(judge, &distinct);
    end(judge, &distinct, false);
    struct tally whole =
        begin(judge, "evidence:whole", "evidence", "the evidence is no extract");
    if (judge->campaign && judge->campaign->extract)
        outcome_hold(judge, &whole, NULL, NULL, 0,
                     "this is an extract for %s: only the original can be accepted",
                     judge->campaign->extract);
    end(judge, &whole, false);
}

void scope_judge(struct judge *judge)
{
    if (judge->contract->software.count > 1)
        check_combinations(judge);
    check_stages(judge);
    check_claims(judge);
    check_left_out(judge);
    check_cabling(judge);
    check_evidence(judge);
}
