/* SPDX-License-Identifier: Apache-2.0 */
/* Records a gate's failures and holds, and settles its state from them. */

#include <string.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "judge/tally.h"
#include "tools/tool.h"

struct figure figure_of(struct judge *judge, double number, const struct unit *unit,
                        int digits)
{
    return (struct figure){quantity_describe(judge->arena, number, unit, digits), true,
                           number};
}

/* A table can lower the standing of its rows, but not raise it. */
enum origin origin_of(const struct sample *sample)
{
    const struct run *run = sample->run->run;
    const char *origin = labels_get(sample->view->all, "origin");
    int stated = origin ? text_index(origin, origin_names) : -1;
    return stated > (int)run->origin ? (enum origin)stated : run->origin;
}

struct observation observe(struct judge *judge, const struct group *group,
                           const struct sample *sample)
{
    const struct run *run = sample->run->run;
    struct observation seen = {.metric = group->metric,
                               .labels = sample->view->all,
                               .where =
                                   labels_merge(judge->pool, sample->view->conditions,
                                                sample->view->place->labels),
                               .asserted = run->asserted,
                               .value = {.text = sample->text},
                               .origin = origin_of(sample),
                               .file = run->file,
                               .line = sample->line,
                               .job = sample->run->job};
    if (seen.job)
        seen.cause = labels_get(seen.labels, "note");
    if (sample->kind == VALUE_NUMBER) {
        seen.value = figure_of(judge, sample->number, group->unit, 15);
        seen.value.text = sample->text ? sample->text
                                       : quantity_describe(judge->arena, sample->number,
                                                           group->unit, 7);
        seen.unit = group->unit->name;
    }
    return seen;
}

bool waiver_reaches(const struct judge *judge, const struct waiver *waiver,
                    const string_list *hosts)
{
    VEC_EACH(name, &waiver->nodes) {
        const struct host *host = cluster_find(&judge->contract->cluster, *name);
        if (list_has(hosts, host ? host->name : *name))
            return true;
    }
    return waiver->nodes.count == 0;
}

static const struct waiver *find_waiver(struct judge *judge, struct tally *tally,
                                        const struct labels *labels,
                                        enum gate_class class, enum standing standing)
{
    const struct gate *gate = tally->gate;
    VEC_EACH(waiver, &judge->waivers) {
        if (strcmp(waiver->gate, gate->id) != 0)
            continue;
        string_list hosts =
            waiver->nodes.count ? labels_hosts(judge->arena, labels) : (string_list){0};
        if (!waiver_reaches(judge, waiver, &hosts))
            continue;
        if (!class_is_waivable(class))
            outcome_remark(
                judge, tally,
                arena_printf(judge->arena,
                             "its waiver covers nothing: %s cannot be waived",
                             class_names[class]));
        else if (gate->critical)
            outcome_remark(judge, tally,
                           "its waiver covers nothing: the gate is critical");
        else if (standing != MAY_BE_WAIVED)
            outcome_remark(judge, tally,
                           "its waiver covers a missed limit, not an error or the "
                           "wrong transport");
        else if (waiver->expires < judge->verdict.date)
            outcome_remark(
                judge, tally,
                arena_printf(judge->arena, "the waiver of %s expired after %s",
                             waiver->owner, date_format(waiver->expires).text));
        else
            return waiver;
    }
    return NULL;
}

/* Whether it is the first failure of its node, its peer or its group of hosts. One that
 * is a node's own, or that no waiver covers, is told apart from the others. */
static bool is_first_there(struct judge *judge, struct tally *tally,
                           const struct observation *failure)
{
    const struct labels *labels = failure->labels;
    if (!labels)
        return false;
    const char *node = labels_get(labels, "node"), *peer = labels_get(labels, "peer"),
               *hosts = labels_get(labels, "hosts");
    const char *names[] = {node, peer, hosts};
    bool is_shared = peer || (hosts && strchr(hosts, ',')), is_first = false;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        is_first |= names[i] &&
                    outcome_is_new(judge, tally, TOPIC_FAILED, hash_text(0, names[i]),
                                   is_shared, failure->waiver != NULL);
    return is_first;
}

/* Nodes are left out, drained and listed by these, so that a flood from one must not
 * hide another. */
static void keep_failure(struct judge *judge, struct tally *tally,
                         struct observation failure)
{
    struct gate_result *result = tally->result;
    if (result->failure_count == KEPT_FAILURES)
        VEC_EACH(kept, &result->failures)
            is_first_there(judge, tally, kept);
    if (result->failure_count++ < KEPT_FAILURES ||
        is_first_there(judge, tally, &failure))
        VEC_PUSH(judge->arena, &result->failures, failure);
}

void outcome_fail(struct judge *judge, struct tally *tally, struct observation failure,
                  enum standing standing)
{
    struct gate_result *result = tally->result;
    const struct metric_info *info =
        failure.metric ? metric_find(failure.metric) : NULL;
    enum gate_class class = metric_is_strict(info) ? info->class : tally->gate->class;
    failure.waiver = find_waiver(judge, tally, failure.labels, class, standing);
    bool is_new = failure.waiver != NULL;
    VEC_EACH(waiver, &result->waivers)
        is_new &= *waiver != failure.waiver;
    if (is_new)
        VEC_PUSH(judge->arena, &result->waivers, failure.waiver);
    tally->uncovered += !failure.waiver;
    tally->rejects |= standing == REJECTS || !class_is_waivable(class);
    keep_failure(judge, tally, failure);
}

void outcome_hold(struct judge *judge, struct tally *tally, const string_list *hosts,
                  const char *file, unsigned line, const char *format, ...)
{
    struct error reason;
    va_list args;
    va_start(args, format);
    vsnprintf(reason.text, sizeof reason.text, format, args);
    va_end(args);
    struct hold *hold = map_get(&tally->holds_by_reason, reason.text);
    if (!hold && tally->result->holds.count == KEPT_HOLDS) {
        snprintf(reason.text, sizeof reason.text, "there are more reasons than these");
        hold = map_get(&tally->holds_by_reason, reason.text);
    }
    if (!hold) {
        hold = ARENA_NEW(judge->arena, struct hold);
        *hold = (struct hold){.reason = arena_strdup(judge->arena, reason.text),
                              .file = file,
                              .line = line};
        map_put(judge->arena, &tally->holds_by_reason, reason.text, hold);
        VEC_PUSH(judge->arena, &tally->result->holds, hold);
    }
    hold->count++;
    tally->hold_count++;
    for (size_t i = 0; hosts && i < hosts->count; i++)
        if (outcome_is_new(judge, tally, TOPIC_HOLD_NODE, (uintptr_t)hold,
                           hash_text(0, hosts->items[i]), 0))
            VEC_PUSH(judge->arena, &hold->nodes, hosts->items[i]);
}

bool outcome_is_new(struct judge *judge, struct tally *tally, enum topic topic,
                    uint64_t a, uint64_t b, uint64_t c)
{
    uint64_t key[] = {topic, a, b, c};
    return map_mark(judge->arena, &tally->reported, key, sizeof key);
}

void outcome_remark(struct judge *judge, struct tally *tally, const char *text)
{
    if (tally->result->remarks.count < KEPT_HOLDS &&
        !list_has(&tally->result->remarks, text))
        VEC_PUSH(judge->arena, &tally->result->remarks, text);
}

bool outcome_attested(struct judge *judge, struct tally *tally,
                      const string_list *hosts)
{
    const struct note *note =
        tally->gate->attestable
            ? history_attestation(judge, tally->gate, hosts, 0, false)
            : NULL;
    if (note)
        tally->result->attestation = note;
    return note != NULL;
}

const char *outcome_group_name(struct judge *judge, const struct tally *tally,
                               const struct group *group)
{
    const struct labels *telling = labels_none(judge->pool);
    bool one_metric = true;
    VEC_EACH(other, &tally->groups) {
        one_metric &= (*other)->metric == group->metric;
        if ((*other)->metric != group->metric)
            continue;
        VEC_EACH(label, group->conditions)
            if (labels_get((*other)->conditions, label->key) != label->value &&
                !labels_get(telling, label->key))
                telling = labels_with(judge->pool, telling, label->key, label->value);
        if (other - tally->groups.items > KEPT_HOLDS && telling->count)
            break;
    }
    return arena_printf(judge->arena, "%s%s%s%s", one_metric ? "" : " of ",
                        one_metric ? "" : group->metric, telling->count ? " with " : "",
                        labels_describe(judge->arena, telling));
}

/* The command that would produce what the gate wants. */
static const char *next_command(struct judge *judge, const struct gate *gate)
{
    if (gate->purpose == GATE_STATEMENT || gate->attestable)
        return arena_printf(
            judge->arena, "shakedown attest %s --gate %s --as NAME STATEMENT",
            judge->campaign ? text_shell_quote(judge->arena, judge->campaign->name)
                            : "DIR",
            text_shell_quote(judge->arena, gate->id));
    const struct labels *wanted = labels_none(judge->pool);
    VEC_EACH(term, &gate->where) {
        if (term->all_ranks)
            wanted = labels_with(judge->pool, wanted, term->key,
                                 number_format(term->high, 15).text);
        else if (term->values.count)
            wanted =
                labels_with(judge->pool, wanted, term->key, *VEC_LAST(&term->values));
    }
    if (judge->contract->scheduler && gate->stages == STAGE_BIT(STAGE_SCHEDULER))
        return "shakedown run scheduler --approve";
    if (judge->contract->inference && gate->stages == STAGE_BIT(STAGE_INFERENCE))
        return "shakedown run inference --approve";
    return gate->metric
               ? tools_ask(judge->arena, gate->metric, wanted, !judge->campaign)
               : NULL;
}

void outcome_needs_repair(struct judge *judge, struct tally *tally,
                          const string_list *hosts)
{
    tally->needs_repair = true;
    list_append(judge->arena, &tally->repair_nodes, hosts);
}

/* Without --nodes, a repair makes every node's results stale. */
static const char *repair_command(struct judge *judge, string_list *nodes)
{
    struct arena *arena = judge->arena;
    list_sort_unique(nodes);
    return arena_printf(
        arena, "shakedown note %s --repair%s%s REMEDY",
        text_shell_quote(arena, judge->campaign->name), nodes->count ? " --nodes " : "",
        nodes->count ? text_shell_quote(arena, hostlist_compress(arena, nodes)) : "");
}

/* A repair would begin a new soak, and throw away the time that this one has. */
static bool soak_goes_on(const struct campaign *campaign, const struct gate *gate)
{
    return campaign->open_command && gate->stages == STAGE_BIT(STAGE_SOAK);
}

void outcome_settle(struct judge *judge, struct tally *tally)
{
    const struct gate *gate = tally->gate;
    struct gate_result *result = tally->result;
    bool incomplete = result->holds.count || result->missing_count;
    bool stands_in =
        (result->attestation && gate->purpose != GATE_STATEMENT) ||
        (gate->purpose != GATE_STATEMENT && (result->origins & 1U << ORIGIN_ATTESTED));
    if (tally->uncovered) {
        result->state = STATE_FAIL;
        result->effect =
            gate->critical || tally->rejects ? DECISION_REJECT : DECISION_HOLD;
    } else if (incomplete) {
        result->state = STATE_NOT_TESTED;
        bool optional =
            gate->stages && !(gate->stages & ~judge->contract->optional_stages);
        bool excused = (optional && !tally->touched) ||
                       (gate->optional && tally->hold_count == tally->gap_count);
        /* Its gaps are excused, but the results that it has keep their conditions. */
        bool has_conditions = result->failure_count ||
                              (result->attestation && result->attestation->transport);
        result->effect = !excused         ? DECISION_HOLD
                         : has_conditions ? DECISION_CONDITIONAL
                                          : DECISION_ACCEPT;
        result->next = next_command(judge, gate);
        if (result->next && tally->needs_repair && judge->campaign &&
            !gate->attestable && !soak_goes_on(judge->campaign, gate))
            result->next =
                arena_printf(judge->arena, "%s; %s",
                             repair_command(judge, &tally->repair_nodes), result->next);
    } else if (result->failure_count || stands_in) {
        result->state = STATE_WAIVED;
        result->effect = DECISION_CONDITIONAL;
    } else {
        result->state = STATE_PASS;
        result->effect = DECISION_ACCEPT;
    }
    result->owner = contract_owner(judge->contract, gate);
    list_sort_unique(&result->missing_nodes);
}
