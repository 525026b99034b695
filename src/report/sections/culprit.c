/* SPDX-License-Identifier: Apache-2.0 */
#include "report/sections/culprit.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "report/sections/symptoms.h"
#include "report/suspects.h"

bool culprit_was_hunted(const struct note *left_out)
{
    return text_starts(left_out->text, "the hunt found") ||
           text_starts(left_out->text, "hunt: ");
}

/* The hunt that put a node out is on record just before. */
static const struct note *grounds_of(struct draft *d, const struct note *left_out)
{
    const struct note *note = NULL;
    if (!culprit_was_hunted(left_out) || left_out->attachment)
        return left_out;
    VEC_EACH(earlier, &d->campaign->notes)
        if (earlier->sequence < left_out->sequence && draft_is_hunt(earlier))
            note = earlier;
    return note ? note : left_out;
}

/* ", rack 4", but ", rack4". */
static const char *within(struct draft *d, const char *kind, const char *name)
{
    if (!name)
        return "";
    return strcasestr(name, kind) ? SAY(d, ", %s", name)
                                  : SAY(d, ", %s %s", kind, name);
}

static const char *place_of(struct draft *d, const char *node, const char *part)
{
    const struct host *host = cluster_find(&d->contract->cluster, node);
    const char *rack = host ? host->rack : NULL, *leaf = host ? host->leaf : NULL;
    return SAY(d, "%s%s%s%s", node, part, within(d, "rack", rack),
               within(d, "leaf", leaf));
}

static const char *sighting_phrase(const struct sighting *sighting)
{
    return sighting->suspect.evidence.rate > 0 ? "network transfers are too slow"
                                               : "no traffic gets through";
}

static void cite_sighting(struct draft *d, struct cause *cause,
                          const struct sighting *sighting)
{
    cause->file = sighting->suspect.evidence.example.file;
    cause->line = sighting->suspect.evidence.example.line;
    draft_add_once(d, &cause->next, sighting->next);
}

static const char *describe_left_out(struct draft *d, struct culprit *culprit)
{
    struct cause *cause = &culprit->cause;
    const struct note *note = culprit->left_out, *grounds = grounds_of(d, note);

    VEC_PUSH(d->arena, &cause->wrong,
             SAY(d, "left out of later tests: %s", note->text));
    if (!culprit->lead) {
        cause->effect = DECISION_HOLD;
        cause->mark = culprit_was_hunted(note) ? MARK_FAIL : MARK_WARNING;
        cause->note = grounds;
        cause->owner = draft_layer_owner(d, "hardware");
    }
    return culprit_was_hunted(note) ? "every group with this node is slow or fails"
           : text_equal(note->id, "unreachable") ? "the node cannot be reached"
                                                 : "the node was left out of the tests";
}

/* Returns what is wrong with it, without its name. */
static const char *describe_node(struct draft *d, struct culprit *culprit)
{
    struct cause *cause = &culprit->cause;
    const struct finding *finding = culprit->finding;
    const char *phrase = NULL, *part = "";

    if (culprit->left_out)
        phrase = describe_left_out(d, culprit);
    if (culprit->lead) {
        struct symptom symptom = symptom_of(d, culprit->lead_gate->gate, culprit->lead);
        phrase = symptom.phrase;
        part = culprit->has_own ? symptom_part(d, culprit->lead) : "";
        draft_add_once(d, &cause->next, symptom.remedy);
        draft_add_once(d, &cause->next,
                       culprit->lead->likely ? culprit->lead->likely->next : NULL);
    }
    if (culprit->sighting && !culprit->has_own) {
        const char *rail = culprit->sighting->suspect.rail;
        phrase = sighting_phrase(culprit->sighting);
        part = rail ? SAY(d, " rail %s", rail) : "";
        cite_sighting(d, cause, culprit->sighting);
    }
    if (culprit->hint && !culprit->sighting && !cause->next.count)
        draft_add_once(d, &cause->next, culprit->hint->text);
    draft_add_once(d, &cause->next, finding ? finding->next : NULL);
    draft_add_once(d, &cause->next, culprit->hint ? culprit->hint->next : NULL);
    VEC_PUSH(d->arena, &cause->nodes, culprit->node);
    cause->place = place_of(d, culprit->node, part);
    cause->title = SAY(d, "%s%s: %s", culprit->node, part, phrase);
    cause->reason = SAY(d, "%s (%s%s)", phrase, culprit->node, part);
    return phrase;
}

static void describe_fabric(struct draft *d, struct culprit *culprit)
{
    struct cause *cause = &culprit->cause;
    const struct suspect *suspect = &culprit->sighting->suspect;
    struct suspect part = *suspect;
    if (part.leaf && !part.node && cause->wrong.count > 1)
        part.rail = NULL;
    cause->place = suspects_name(&d->writer, &part);
    if (suspect->alternatives.count)
        cause->place = SAY(d, "%s, or %s", cause->place,
                           suspects_alternatives(&d->writer, suspect));
    cause->title =
        SAY(d, "The %s: %s", cause->place, sighting_phrase(culprit->sighting));
    cause->reason = SAY(d, "%s (%s)", sighting_phrase(culprit->sighting), cause->place);
    cite_sighting(d, cause, culprit->sighting);
}

/* Of the storage, the scheduler, inference or a drill. */
static void describe_service(struct draft *d, struct culprit *culprit, int stage)
{
    struct cause *cause = &culprit->cause;
    const struct likely_cause *likely = culprit->lead->likely;
    const char *phrase = symptom_of(d, culprit->lead_gate->gate, culprit->lead).phrase,
               *drill = labels_get(culprit->lead->labels, "drill"),
               *scheduler = labels_get(culprit->lead->labels, "scheduler"),
               *hosts = likely->hosts->count ? draft_hosts(d, likely->hosts) : NULL,
               *name = stage == STAGE_DRILLS ? SAY(d, "drill %s", drill ? drill : "")
                                             : stage_names[stage];
    cause->title = SAY(d, "%c%s: %s", toupper((unsigned char)*name), name + 1, phrase);
    cause->reason = SAY(d, "%s (%s)", phrase, name);
    if (stage == STAGE_DRILLS)
        cause->place = hosts
                           ? SAY(d, "no node is blamed; its blast radius was %s", hosts)
                           : "no node is blamed";
    else if (stage == STAGE_INFERENCE)
        cause->place = "the service, and no one node";
    else
        cause->place = SAY(d, "the %s%s, and no one node%s%s", name,
                           scheduler ? SAY(d, " (%s)", scheduler) : "",
                           hosts && culprit->failures == 1 ? "; it showed on " : "",
                           hosts && culprit->failures == 1 ? hosts : "");
    draft_add_once(d, &cause->next, likely->text);
    draft_add_once(d, &cause->next, likely->next);
}

static void describe_layer(struct draft *d, struct culprit *culprit)
{
    struct cause *cause = &culprit->cause;
    const struct likely_cause *likely = culprit->lead->likely;
    cause->reason = symptom_of(d, culprit->lead_gate->gate, culprit->lead).phrase;
    cause->title = SAY(d, "Training: %s", cause->reason);
    cause->place = SAY(d, "the %s, and no one node", likely->layer);
    if (!likely->phrase)
        cause->place = "no one part is singled out";
    if (likely->hosts->count)
        cause->place = SAY(d, "%s; the job ran on %s", cause->place,
                           draft_hosts(d, likely->hosts));
    draft_add_once(d, &cause->next, likely->text);
    draft_add_once(d, &cause->next, likely->next);
}

static void describe_no_part(struct draft *d, struct culprit *culprit)
{
    struct cause *cause = &culprit->cause;
    const struct diagnosis *diagnosis = &d->verdict->diagnosis;
    struct symptom symptom = symptom_of(d, culprit->lead_gate->gate, culprit->lead);
    int stage = draft_stage(culprit->lead_gate);
    cause->title =
        stage < 0 ? SAY(d, "Gate %s: %s", culprit->lead_gate->gate->id, symptom.phrase)
                  : SAY(d, "Stage %s: %s", stage_names[stage], symptom.phrase);
    cause->reason = symptom.phrase;
    cause->place = culprit->among.count
                       ? SAY(d, "no one part is singled out; %s among %s",
                             draft_count(d, culprit->failures, "failure"),
                             draft_hosts(d, &culprit->among))
                       : "the results name no node";
    VEC_EACH(hint, &d->verdict->hints) {
        if ((int)hint->stage != stage || hint->nodes.count)
            continue;
        draft_add_once(d, &cause->next, hint->text);
        draft_add_once(d, &cause->next, hint->next);
    }
    if (stage == STAGE_RDMA && diagnosis->widespread.count)
        draft_add_once(d, &cause->next, diagnosis->widespread.items[0].next);
    else if (stage == STAGE_RDMA && diagnosis->groups.count)
        draft_add_once(d, &cause->next, advice_for_group);
    else if (stage == STAGE_RDMA && diagnosis->contention.count)
        draft_add_once(d, &cause->next, advice_for_contention);
    draft_add_once(d, &cause->next, symptom.remedy);
    if (!cause->next.count && culprit->among.count > 1)
        draft_add_once(d, &cause->next,
                       "Repeat the test on smaller groups, to find the part at fault");
}

const char *culprit_describe(struct draft *d, struct culprit *culprit)
{
    culprit->cause.mark = MARK_FAIL;
    if (culprit->lead) {
        culprit->cause.file = culprit->lead->file;
        culprit->cause.line = symptom_line(d, culprit->lead_gate->gate, culprit->lead);
        culprit->cause.value = culprit->lead->value.text;
        culprit->cause.owner = draft_owner(d, culprit->lead_gate);
        if (culprit->lead->likely && !culprit->lead_gate->gate->owner)
            culprit->cause.owner = draft_layer_owner(d, culprit->lead->likely->layer);
        culprit->cause.note = culprit->lead_gate->attestation;
    }
    if (culprit->kind == OF_NODE)
        return describe_node(d, culprit);
    if (culprit->kind == OF_FABRIC)
        describe_fabric(d, culprit);
    else if (culprit->lead && culprit->lead->likely && !culprit->lead->job)
        describe_service(d, culprit, draft_stage(culprit->lead_gate));
    else if (culprit->lead && culprit->lead->likely)
        describe_layer(d, culprit);
    else
        describe_no_part(d, culprit);
    return NULL;
}
