/* SPDX-License-Identifier: Apache-2.0 */
#include "judge/judge.h"
#include "contract/inference_lacks.h"
#include "judge/standins.h"

#include <stdlib.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "judge/camps.h"
#include "judge/hints_soak.h"
#include "judge/inference_runs.h"
#include "judge/inference_search.h"
#include "judge/suspects.h"

struct judge *judge_create(const struct judge_terms *terms)
{
    const struct contract *contract = terms->contract;
    struct judge *judge = memory_required(calloc(1, sizeof *judge));
    struct arena *arena = judge->arena = &judge->memory;
    judge->pool = terms->pool ? terms->pool : &judge->own_pool;
    judge->contract = contract;
    judge->campaign = terms->campaign;
    judge->verdict = (struct verdict){
        .contract = contract,
        .contract_sha256 = arena_strdup(
            arena, digest_of(contract->bytes.data, contract->bytes.length).hex),
        .campaign = terms->campaign,
        .date = terms->date,
        .simulated = terms->campaign && terms->campaign->simulated};
    VEC_EACH(waiver, &contract->waivers)
        VEC_PUSH(arena, &judge->waivers, *waiver);
    VEC_EACH(waiver, &terms->waivers)
        VEC_PUSH(arena, &judge->waivers, *waiver);
    judge->tallies = ARENA_ARRAY(arena, struct tally, contract->gates.count);
    EACH_TALLY(tally, judge) {
        tally->gate = &contract->gates.items[tally - judge->tallies];
        tally->rejected = ARENA_ARRAY(arena, string_list, tally->gate->where.count);
        tally->result = ARENA_NEW(arena, struct gate_result);
        tally->result->gate = tally->gate;
    }
    history_read_notes(judge);
    return judge;
}

void judge_destroy(struct judge *judge)
{
    if (judge) {
        pool_release(&judge->own_pool);
        arena_release(&judge->memory);
    }
    free(judge);
}

struct pool *judge_pool(struct judge *judge)
{
    return judge->pool;
}

void judge_add_file(struct judge *judge, const char *path)
{
    if (map_get(&judge->files, path))
        return;
    struct file_report *file = ARENA_NEW(judge->arena, struct file_report);
    *file = (struct file_report){.path = arena_strdup(judge->arena, path),
                                 .use = FILE_UNRECOGNISED};
    map_put(judge->arena, &judge->files, path, file);
    VEC_PUSH(judge->arena, &judge->verdict.files, file);
}

void judge_add_problem(struct judge *judge, const char *text)
{
    VEC_PUSH(judge->arena, &judge->problems, arena_strdup(judge->arena, text));
}

struct tally *judge_tally(const struct judge *judge, const char *id)
{
    return &judge->tallies[contract_gate(judge->contract, id) -
                           judge->contract->gates.items];
}

/* Whether the gate has a result or a statement on these hosts (one, or none for any)
 * from after the change. */
static bool is_shown_since(struct judge *judge, const struct tally *tally,
                           const string_list *hosts, const struct change *change)
{
    VEC_EACH(group, &tally->groups)
        VEC_EACH(sample, &(*group)->samples)
            if (sample->use == USE_COUNTS &&
                sample->run->run->sequence >= change->sequence &&
                (!hosts->count ||
                 list_has(&sample->view->place->hosts, hosts->items[0])))
                return true;
    return history_attestation(judge, tally->gate, hosts, change->sequence, false);
}

static bool is_changed_throughout(const struct judge *judge, const struct tally *tally,
                                  int64_t sequence)
{
    const string_list *nodes = &judge->contract->cluster.nodes;
    VEC_EACH(node, nodes)
        if (!history_change_since(judge, sequence, &(string_list){node, 1, 1},
                                  tally->gate->stages))
            return false;
    return true;
}

/* Whether a denial is behind us: each node that it names has been repaired since. One
 * that has not also been measured again holds the gate. */
static bool lift_denial(struct judge *judge, struct tally *tally,
                        const struct note *note, const string_list *hosts)
{
    for (size_t i = 0; i == 0 || i < hosts->count; i++) {
        string_list one = {0};
        if (hosts->count)
            one = (string_list){&hosts->items[i], 1, 1};
        const struct change *repair =
            history_change_since(judge, note->sequence, &one, tally->gate->stages);
        if (!repair)
            return false;
        bool shown = is_shown_since(judge, tally, &one, repair);
        if (tally->gate->purpose == GATE_STATEMENT)
            return shown;
        if (!shown && !history_is_spared(judge, &one))
            outcome_hold(
                judge, tally, &one, JOURNAL_FILE, (unsigned)note->sequence,
                "it was attested as not met, and has not been measured since %s",
                repair->what);
    }
    return hosts->count || is_changed_throughout(judge, tally, note->sequence);
}

/* A person's word that a gate is not met stands until a repair is on record. */
static void judge_denials(struct judge *judge, struct tally *tally)
{
    if (!judge->campaign)
        return;
    VEC_EACH(note, &judge->campaign->notes) {
        if (note->kind != NOTE_ATTESTATION || note->result != ATTESTED_FAIL ||
            !text_equal(note->id, tally->gate->id))
            continue;
        const struct labels *where = labels_none(judge->pool);
        if (note->nodes.count)
            where = labels_with(judge->pool, where, "hosts",
                                text_join(judge->arena, &note->nodes, ","));
        const struct view *view = view_of(judge, where, labels_none(judge->pool));
        struct observation denial = {
            .metric = tally->gate->metric,
            .labels = view->all,
            .where = view->all,
            .value = {.text = "not met"},
            .limit = {.text = "met"},
            .origin = ORIGIN_ATTESTED,
            .cause = arena_printf(judge->arena, "%s states: %s",
                                  note->by ? note->by : "someone", note->text),
            .file = JOURNAL_FILE,
            .line = (unsigned)note->sequence};
        tally->touched = true;
        if (lift_denial(judge, tally, note, &view->place->hosts))
            VEC_PUSH(judge->arena, &tally->result->superseded, denial);
        else
            outcome_fail(judge, tally, denial,
                         note->transport ? NEVER_WAIVED : MAY_BE_WAIVED);
    }
}

static void judge_statement(struct judge *judge, struct tally *tally)
{
    struct gate_result *result = tally->result;
    judge_denials(judge, tally);
    result->attestation =
        history_attestation(judge, tally->gate, &(string_list){0}, 0, false);
    if (result->attestation)
        result->origins = 1U << ORIGIN_ATTESTED;
    else if (!result->failure_count)
        outcome_hold(judge, tally, NULL, NULL, 0,
                     "nobody has attested this, or the item is still open");
}

static void judge_group(struct judge *judge, struct tally *tally, struct group *group)
{
    const struct gate *gate = tally->gate;
    size_t failures = tally->result->failure_count;
    if (gate->growth)
        growth_fold(judge, tally, group);
    values_judge(judge, tally, group);
    if (tally->result->failure_count > failures &&
        (gate->allowed.count || gate->pattern) && !gate->same && !gate->enough &&
        group->info && (group->info->flags & METRIC_ALIKE))
        camps_show(judge, tally, group);
    uniform_judge(judge, tally, group);
}

static void judge_measurements(struct judge *judge, struct tally *tally)
{
    screen_gate(judge, tally);
    stale_check(judge, tally);
    judge_denials(judge, tally);
    if (gate_is_drift(tally->gate))
        drift_judge(judge, tally);
    else
        VEC_EACH(group, &tally->groups)
            judge_group(judge, tally, *group);
    quorum_judge(judge, tally);
    size_t holds = tally->hold_count;
    if (tally->gate->purpose != GATE_WRONG_DATA)
        coverage_judge(judge, tally);
    tally->gap_count += tally->hold_count - holds;
    struct inference_lack lack = inference_lack_for(judge->contract, tally->gate);
    if (lack.reason) {
        outcome_hold(judge, tally, NULL, NULL, 0, "%s; %s", lack.reason, lack.remedy);
        tally->gap_count++;
    } else if (tally->gate->purpose == GATE_JUDGES && !gate_has_limit(tally->gate))
        outcome_hold(
            judge, tally, NULL, NULL, 0,
            "the gate has no limit, so its figure is reported and nothing passes");
}

void judge_evaluate(struct judge *judge, struct tally *tally)
{
    if (tally->evaluated)
        return;
    tally->evaluated = true;
    if (tally->gate->purpose == GATE_STATEMENT)
        judge_statement(judge, tally);
    else
        judge_measurements(judge, tally);
    outcome_settle(judge, tally);
}

struct verdict *judge_finish(struct judge *judge)
{
    struct verdict *verdict = &judge->verdict;
    history_pair_runs(judge);
    history_choose_spares(judge);
    contention_derive(judge);
    training_derive(judge);
    inference_sort_runs(judge);
    standins_set_aside(judge);
    inference_search_derive(judge);
    EACH_TALLY(tally, judge) {
        enum gate_purpose purpose = tally->gate->purpose;
        judge_evaluate(judge, tally);
        if (purpose == GATE_FIGURE)
            VEC_PUSH(judge->arena, &verdict->figures, tally->result);
        else if (purpose == GATE_WRONG_DATA ? tally->result->state != STATE_PASS ||
                                                  tally->result->superseded.count
                                            : purpose != GATE_CONFIGURATION)
            VEC_PUSH(judge->arena, &verdict->gates, tally->result);
    }
    services_blame(judge);
    hints_of_inference(judge);
    hints_of_soak(judge);
    training_settle(judge);
    findings_list(judge);
    scope_judge(judge);
    verdict->diagnosis = suspects_find(judge, NULL);
    hints_draw(judge);
    findings_list_troubled(judge);
    verdict->baseline = history_baseline(judge);
    verdict->waivers = judge->waivers;
    bool anything_met = false;
    VEC_EACH(result, &verdict->gates) {
        verdict->decision = (*result)->effect > verdict->decision ? (*result)->effect
                                                                  : verdict->decision;
        anything_met |=
            (*result)->state == STATE_PASS || (*result)->state == STATE_WAIVED;
    }
    /* Optional stages that were all skipped accept nothing. */
    if (!anything_met && verdict->decision < DECISION_HOLD)
        verdict->decision = DECISION_HOLD;
    return verdict;
}
