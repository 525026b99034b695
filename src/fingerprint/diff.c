/* SPDX-License-Identifier: Apache-2.0 */
/* Follows gates and findings from one campaign to the next, and sums up. */

#include "fingerprint/diff.h"

#include "base/text.h"
#include "contract/term_changes.h"
#include "fingerprint/traits.h"

const char *const turn_names[] = {"new", "cleared", "untested", "remains", NULL};

static const struct print_gate *gate_of(const struct fingerprint *print, const char *id)
{
    VEC_EACH(gate, &print->gates)
        if (text_equal(gate->id, id))
            return gate;
    return NULL;
}

static bool has_trait(const struct node_print *node, const char *metric)
{
    VEC_EACH(trait, &node->traits)
        if (metric_matches(metric, trait->metric))
            return true;
    return false;
}

static bool has_metric(const struct fingerprint *print, const char *metric)
{
    VEC_EACH(node, &print->nodes)
        if (has_trait(*node, metric))
            return true;
    return has_trait(&print->fabric, metric);
}

/* A node that was taken out has not been mended. */
static bool is_dropped(const struct diff *diff, const char *name)
{
    const struct node_print *earlier = fingerprint_node(diff->before, name),
                            *later = fingerprint_node(diff->after, name);
    return earlier && (!later || (earlier->traits.count && !later->traits.count));
}

static bool has_result(const struct node_print *node, const struct trait *like)
{
    uint64_t part = labels_hash(0, like->part);
    VEC_EACH(trait, &node->traits)
        if (text_equal(trait->metric, like->metric) &&
            labels_hash(0, trait->part) == part)
            return true;
    return false;
}

/* A gate may pass on the other parts alone. */
static bool is_left_out(const struct diff *diff, const char *name, const char *metric)
{
    const struct node_print *earlier = fingerprint_node(diff->before, name),
                            *later = fingerprint_node(diff->after, name);
    if (!earlier || !later || !metric)
        return false;
    VEC_EACH(trait, &earlier->traits)
        if (metric_matches(metric, trait->metric) && !has_result(later, trait))
            return true;
    return false;
}

static bool is_cleared(const struct diff *diff, const struct print_gate *before,
                       const struct print_gate *after)
{
    VEC_EACH(node, &before->nodes)
        if (is_dropped(diff, *node) || is_left_out(diff, *node, before->metric))
            return false;
    if (after)
        return after->state == STATE_PASS;
    /* Some built-in gates are listed only while they do not pass. */
    bool is_unlisted = text_starts(before->id, "wrong-data:") ||
                       text_starts(before->id, "findings:") ||
                       text_starts(before->id, "evidence:");
    return is_unlisted &&
           !(diff->before->source.stages & ~diff->after->source.stages) &&
           (!before->metric || has_metric(diff->after, before->metric));
}

static bool has_failures(const struct print_gate *gate)
{
    return gate && (gate->state == STATE_FAIL || gate->state == STATE_WAIVED);
}

static string_list newly_failing(struct arena *arena, const struct print_gate *before,
                                 const struct print_gate *after)
{
    struct map known = {0};
    string_list nodes = {0};
    for (size_t i = 0; before && i < before->nodes.count; i++)
        map_put(arena, &known, before->nodes.items[i], before);
    VEC_EACH(node, &after->nodes)
        if (!map_get(&known, *node))
            VEC_PUSH(arena, &nodes, *node);
    return nodes;
}

static void follow_gate(struct diff *diff, const struct print_gate *before,
                        const struct print_gate *after)
{
    struct arena *arena = &diff->comparison.arena;
    const char *key = arena_printf(arena, "gate %s", before ? before->id : after->id);
    bool was_open = before && before->effect != DECISION_ACCEPT;
    struct gate_turn turn = {
        .before = before,
        .after = after,
        .is_worse =
            after && after->effect > (before ? before->effect : DECISION_ACCEPT),
        .is_reworded = before && after &&
                       !text_equal(pairs_get(&diff->before->terms, key),
                                   pairs_get(&diff->after->terms, key))};
    if (has_failures(after)) {
        turn.nodes = newly_failing(arena, before, after);
        turn.is_worse |= !has_failures(before) || turn.nodes.count;
        turn.turn = turn.is_worse ? TURN_NEW : TURN_REMAINS;
        turn.nodes = turn.nodes.count ? turn.nodes : after->nodes;
    } else if (was_open && is_cleared(diff, before, after)) {
        turn.turn = TURN_CLEARED;
        turn.nodes = before->nodes;
    } else if (has_failures(before) || (before && before->state == STATE_PASS &&
                                        (!after || after->state != STATE_PASS))) {
        turn.turn = TURN_UNTESTED;
        turn.nodes = before->nodes;
    } else if (turn.is_worse || was_open) {
        turn.turn = turn.is_worse ? TURN_NEW : after ? TURN_REMAINS : TURN_UNTESTED;
    } else {
        return;
    }
    VEC_PUSH(arena, &diff->gates, turn);
}

static uint64_t finding_key(const struct print_finding *finding)
{
    return hash_text(hash_text(finding->severity, finding->part), finding->text);
}

static struct map index_findings(struct arena *arena, const struct fingerprint *print)
{
    struct map index = {0};
    VEC_EACH(finding, &print->findings) {
        uint64_t key = finding_key(finding);
        map_entry(arena, &index, &key, sizeof key)->value = finding;
    }
    return index;
}

/* One of no stage, such as a person's, needs all stages to have been run again. */
static bool was_looked_for(const struct diff *diff, const struct print_finding *finding)
{
    int stage = finding->stage ? text_index(finding->stage, stage_names) : -1;
    stage_set needed = stage < 0 ? diff->before->source.stages : STAGE_BIT(stage);
    return !(needed & ~diff->after->source.stages) &&
           !(finding->part && is_dropped(diff, finding->part));
}

static void follow_findings(struct diff *diff)
{
    struct arena *arena = &diff->comparison.arena;
    struct map earlier = index_findings(arena, diff->before),
               later = index_findings(arena, diff->after);
    VEC_EACH(finding, &diff->after->findings) {
        uint64_t key = finding_key(finding);
        bool is_new = !map_find(&earlier, &key, sizeof key);
        VEC_PUSH(arena, &diff->findings,
                 (struct finding_turn){is_new ? TURN_NEW : TURN_REMAINS, finding});
    }
    VEC_EACH(finding, &diff->before->findings) {
        uint64_t key = finding_key(finding);
        if (!map_find(&later, &key, sizeof key))
            VEC_PUSH(arena, &diff->findings,
                     (struct finding_turn){
                         was_looked_for(diff, finding) ? TURN_CLEARED : TURN_UNTESTED,
                         finding});
    }
}

static void add_warnings(struct diff *diff)
{
    struct arena *arena = &diff->comparison.arena;
    const struct print_source *a = &diff->before->source, *b = &diff->after->source;
    string_list *warnings = &diff->warnings;
    if (a->simulated != b->simulated)
        VEC_PUSH(arena, warnings,
                 arena_printf(arena,
                              "%s is SIMULATED and %s is not: no difference below says "
                              "anything about hardware",
                              a->simulated ? "A" : "B", a->simulated ? "B" : "A"));
    if (a->is_damaged)
        VEC_PUSH(arena, warnings, arena_printf(arena, "A: %s", a->unaccepted));
    if (b->is_damaged)
        VEC_PUSH(arena, warnings, arena_printf(arena, "B: %s", b->unaccepted));
    if (diff->comparison.classes_differ)
        VEC_PUSH(arena, warnings,
                 arena_printf(arena,
                              "A is of class %s and B of %s, so no figure is compared",
                              a->class, b->class));
    if (!diff->comparison.traits)
        VEC_PUSH(arena, warnings, "they have no result in common");
}

static bool is_clean(const struct diff *diff)
{
    bool is_worse = diff->after->source.decision > diff->before->source.decision;
    VEC_EACH(shift, &diff->comparison.shifts)
        is_worse |= shift->is_worse;
    VEC_EACH(gate, &diff->gates)
        is_worse |= gate->is_worse;
    VEC_EACH(turn, &diff->findings)
        is_worse |= turn->turn == TURN_NEW && turn->finding->severity != SEVERITY_P3;
    return !is_worse && !diff->warnings.count;
}

void diff_make(struct diff *diff, const struct fingerprint *before,
               const struct fingerprint *after)
{
    *diff = (struct diff){before, after};
    fingerprints_compare(before, after, &diff->comparison);
    diff->contract_changes =
        terms_changes(&diff->comparison.arena, &before->terms, &after->terms);
    VEC_EACH(gate, &after->gates)
        follow_gate(diff, gate_of(before, gate->id), gate);
    VEC_EACH(gate, &before->gates)
        if (!gate_of(after, gate->id))
            follow_gate(diff, gate, NULL);
    follow_findings(diff);
    add_warnings(diff);
    diff->stale = diff->comparison.stale & before->source.stages;
    diff->is_clean = is_clean(diff);
}

void diff_release(struct diff *diff)
{
    comparison_release(&diff->comparison);
    *diff = (struct diff){0};
}
