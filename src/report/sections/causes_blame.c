/* SPDX-License-Identifier: Apache-2.0 */
/* Gives each failure to one cause: a node, a part of the fabric, or no part at all. */

#include <string.h>

#include "base/text.h"
#include "report/sections/culprit.h"
#include "report/sections/symptoms.h"
#include "report/suspects.h"

enum { FEWEST_ALIKE = 4, MOST_SYMPTOMS = 12 };

struct blame {
    struct draft *d;
    VEC(struct culprit *) culprits;
    struct map by_key;

    bool has_fabric;
};

static struct culprit *culprit_at(struct blame *b, enum culprit_kind kind,
                                  const char *key)
{
    struct culprit *culprit = map_get(&b->by_key, key);
    if (culprit)
        return culprit;
    culprit = ARENA_NEW(b->d->arena, struct culprit);
    culprit->kind = kind;
    culprit->node = kind == OF_NODE ? arena_strdup(b->d->arena, key) : NULL;
    map_put(b->d->arena, &b->by_key, key, culprit);
    VEC_PUSH(b->d->arena, &b->culprits, culprit);
    return culprit;
}

/* Keys of the fabric have a space, which no host's name has. */
static const char *fabric_key(struct arena *arena, const char *kind, const char *first,
                              const char *second)
{
    return arena_printf(arena, "%s %s %s", kind, first ? first : "",
                        second ? second : "");
}

static const char *path_key(struct arena *arena, const char *a, const char *b)
{
    return strcmp(a, b) < 0 ? fabric_key(arena, "path", a, b)
                            : fabric_key(arena, "path", b, a);
}

static void add_suspect(struct blame *b, const struct sighting *sighting)
{
    const struct suspect *part = &sighting->suspect;
    struct arena *arena = b->d->arena;
    const char *node = suspect_certain_node(part);
    const char *key =
        node                         ? node
        : part->kind == SUSPECT_PATH ? path_key(arena, part->node, part->peer)
        : part->node                 ? fabric_key(arena, "node", part->node, NULL)
        : part->leaf
            ? fabric_key(arena, suspect_kind_names[part->kind], part->leaf, NULL)
            : fabric_key(arena, "rail", part->rail, NULL);
    struct culprit *culprit = culprit_at(b, node ? OF_NODE : OF_FABRIC, key);
    struct writer *w = &b->d->writer;
    b->has_fabric |= !node;
    if (!culprit->sighting)
        culprit->sighting = sighting;
    VEC_PUSH(arena, &culprit->cause.wrong,
             SAY(b->d, "%s: %s (%s)", suspects_name(w, part),
                 suspects_summary(w, &part->evidence), suspects_status(w, sighting)));
}

static void list_known(struct blame *b)
{
    struct draft *d = b->d;
    string_list left_out = draft_left_out(d);
    VEC_EACH(sighting, &d->verdict->diagnosis.suspects)
        if (sighting->is_failing)
            add_suspect(b, sighting);
    VEC_EACH(hint, &d->verdict->hints) {
        /* These explain only the failures that name them. */
        if (hint->stage == STAGE_TRAIN || hint->stage == STAGE_SOAK)
            continue;
        VEC_EACH(node, &hint->nodes) {
            struct culprit *culprit = culprit_at(b, OF_NODE, *node);
            culprit->hint = culprit->hint ? culprit->hint : hint;
        }
    }
    VEC_EACH(node, &left_out)
        culprit_at(b, OF_NODE, *node)->left_out = campaign_left_out(d->campaign, *node);
}

static void attach_findings(struct blame *b)
{
    VEC_EACH(finding, &b->d->verdict->findings) {
        struct culprit *culprit =
            finding->part ? map_get(&b->by_key, finding->part) : NULL;
        if (culprit && !culprit->finding && finding->next &&
            finding->severity != SEVERITY_P3)
            culprit->finding = finding;
    }
}

/* An odd BIOS does not explain a slow collective; a slow port or a hunt does. */
static int power_to_explain(const struct culprit *culprit,
                            const struct observation *failure)
{
    const struct labels *labels = failure->labels;
    const char *rail = labels_get(labels, "rail"),
               *peer_rail = labels_get(labels, "peer_rail");
    if (!culprit)
        return 0;
    const char *slow = culprit->sighting ? culprit->sighting->suspect.rail : NULL;
    if (culprit->sighting && (!rail || !slow || culprit->cause.wrong.count > 1 ||
                              text_equal(slow, rail) || text_equal(slow, peer_rail)))
        return rail ? 4 : 1;
    /* A node that was lost, or put out for another reason, accounts only for an error.
     */
    bool is_out =
        culprit->left_out &&
        (symptom_is_error(failure) || (!rail && culprit_was_hunted(culprit->left_out)));
    return (culprit->hint && !rail ? 2 : 0) + is_out;
}

static struct culprit *fabric_at(struct blame *b, struct arena *scratch,
                                 const char *kind, const char *name)
{
    return name ? map_get(&b->by_key, fabric_key(scratch, kind, name, NULL)) : NULL;
}

static struct culprit *on_the_way(struct blame *b, struct arena *scratch,
                                  const string_list *hosts, const char *rail)
{
    const struct topology *topology = &b->d->contract->cluster.topology;
    struct culprit *found = fabric_at(b, scratch, "rail", rail), *uplink = NULL;
    const char *first_leaf = topology_leaf(topology, hosts->items[0], rail);
    bool crosses = false;
    for (size_t i = 0; !found && i < hosts->count; i++) {
        const char *leaf = topology_leaf(topology, hosts->items[i], rail);
        crosses |= !text_equal(leaf, first_leaf);
        found = fabric_at(b, scratch, "node", hosts->items[i]);
        found = found ? found : fabric_at(b, scratch, "leaf", leaf);
        uplink = uplink ? uplink : fabric_at(b, scratch, "uplink", leaf);
    }
    return found ? found : crosses ? uplink : NULL;
}

static struct culprit *in_the_fabric(struct blame *b, struct arena *scratch,
                                     const string_list *hosts, const char *rail)
{
    const string_list *rails = &b->d->contract->cluster.rails;
    if (!b->has_fabric || hosts->count < 2)
        return NULL;
    struct culprit *found =
        hosts->count == 2
            ? map_get(&b->by_key, path_key(scratch, hosts->items[0], hosts->items[1]))
            : NULL;
    found = found ? found : on_the_way(b, scratch, hosts, rail);
    for (size_t i = 0; !found && !rail && i < rails->count; i++)
        found = on_the_way(b, scratch, hosts, rails->items[i]);
    return found;
}

static struct culprit *culprit_of(struct blame *b, struct arena *scratch,
                                  const struct gate_result *result,
                                  const struct observation *failure,
                                  const string_list *hosts)
{
    bool has_no_odd_one = text_equal(failure->cause, "no value has a majority");
    const struct likely_cause *likely = failure->likely;
    if (likely && !likely->node && !failure->job)
        return culprit_at(b, OF_NO_PART,
                          fabric_key(scratch,
                                     likely->phrase ? likely->phrase : failure->metric,
                                     labels_get(failure->labels, "scheduler"),
                                     labels_get(failure->labels, "drill")));
    if (likely && !likely->node)
        return culprit_at(b, OF_NO_PART,
                          fabric_key(scratch, "training", likely->text,
                                     likely->phrase || symptom_is_error(failure)
                                         ? NULL
                                         : failure->metric));
    if (hosts->count == 1 && !has_no_odd_one)
        return culprit_at(b, OF_NODE, hosts->items[0]);
    struct culprit *best = NULL;
    int most = 0, stage = draft_stage(result);
    for (size_t i = 0; hosts->count > 1 && i < hosts->count; i++) {
        struct culprit *culprit = map_get(&b->by_key, hosts->items[i]);
        int power = power_to_explain(culprit, failure);
        best = power > most ? culprit : best;
        most = power > most ? power : most;
    }
    /* Nothing that makes a path slow accounts for wrong data. */
    if (!class_is_waivable(result->gate->class) &&
        !(best && (best->left_out || best->hint)))
        return culprit_at(
            b, OF_NO_PART,
            fabric_key(scratch, "wrong",
                       failure->metric ? failure->metric : result->gate->id, NULL));
    if (!best && hosts->count > 1)
        best = in_the_fabric(b, scratch, hosts, labels_get(failure->labels, "rail"));
    return best ? best
                : culprit_at(
                      b, OF_NO_PART,
                      fabric_key(scratch, "among",
                                 stage < 0 ? result->gate->id : stage_names[stage],
                                 failure->metric));
}

static void lay_failure(struct blame *b, struct arena *scratch,
                        const struct gate_result *result,
                        const struct observation *failure)
{
    struct draft *d = b->d;
    string_list hosts = observation_hosts(scratch, failure);
    struct culprit *culprit = culprit_of(b, scratch, result, failure, &hosts);
    bool is_own = culprit->kind == OF_NODE && hosts.count == 1;
    const char *metric = failure->metric ? failure->metric : result->gate->id;
    /* What a GPU says of the NIC beside it would name the healthy one of the two. */
    int score = 1 + !text_starts(metric, "gpu.nic") +
                16 * !class_is_waivable(result->gate->class) + 8 * is_own +
                4 * (result->effect == DECISION_REJECT) +
                2 * !symptom_is_error(failure) +
                (failure->likely && labels_get(failure->labels, "rank"));
    cause_add_gate(d, &culprit->cause, result);
    culprit->cause.origins |= 1U << failure->origin;
    culprit->failures++;
    culprit->has_own |= is_own;
    if (score > culprit->lead_score) {
        culprit->lead = failure;
        culprit->lead_gate = result;
        culprit->lead_score = score;
    }
    for (size_t i = 0; culprit->kind == OF_NO_PART && i < hosts.count; i++) {
        uint64_t key[] = {(uintptr_t)culprit, hash_text(0, hosts.items[i])};
        if (map_mark(d->arena, &b->by_key, key, sizeof key))
            VEC_PUSH(d->arena, &culprit->among, arena_strdup(d->arena, hosts.items[i]));
    }
    metric = symptom_is_error(failure) ? "an error" : metric;
    if (culprit->metrics.count < MOST_SYMPTOMS &&
        !list_has(&culprit->metrics, metric) && (is_own || !culprit->sighting)) {
        VEC_PUSH(d->arena, &culprit->metrics, metric);
        VEC_PUSH(d->arena, &culprit->cause.wrong,
                 symptom_figures(d, result->gate, failure));
    }
}

/* Nodes that fail the same gates in the same way. */
struct likeness {
    const char *phrase;
    VEC(struct culprit *) members;
};

static struct likeness *join_likeness(struct draft *d, struct map *likenesses,
                                      struct culprit *culprit, const char *phrase)
{
    uint64_t key = hash_text(0, phrase);
    for (size_t i = 0; culprit->has_own && i < culprit->metrics.count; i++)
        key = hash_text(key, culprit->metrics.items[i]);
    if (culprit->hint)
        key = hash_text(key, culprit->hint->text);
    key = hash_bytes(key, &culprit->cause.effect, sizeof culprit->cause.effect);
    struct map_entry *entry = map_entry(d->arena, likenesses, &key, sizeof key);
    if (!entry->value)
        entry->value =
            arena_copy(d->arena, &(struct likeness){phrase}, sizeof(struct likeness));
    struct likeness *likeness = entry->value;
    VEC_PUSH(d->arena, &likeness->members, culprit);
    return likeness;
}

static void merge_alike(struct draft *d, struct cause *cause,
                        const struct likeness *likeness)
{
    bool is_cut = false;
    for (size_t i = 1; i < likeness->members.count; i++) {
        const struct culprit *member = likeness->members.items[i];
        VEC_PUSH(d->arena, &cause->nodes, member->node);
        VEC_EACH(result, &member->cause.gates)
            cause_add_gate(d, cause, *result);
    }
    VEC_EACH(result, &cause->gates)
        is_cut |= (*result)->failure_count > (*result)->failures.count;
    const char *count =
        SAY(d, "%zu nodes%s", cause->nodes.count, is_cut ? " or more" : "");
    cause->title = SAY(d, "%s: %s", count, likeness->phrase);
    cause->reason = SAY(d, "%s (%s)", likeness->phrase, count);
    cause->place = SAY(d, "%s; the details are those of %s",
                       draft_hosts(d, &cause->nodes), cause->place);
}

static void add_last_steps(struct draft *d, struct cause *cause)
{
    if (!cause->next.count)
        VEC_PUSH(d->arena, &cause->next,
                 cause->mark == MARK_FAIL && cause->nodes.count && !cause->gates.count
                     ? "Drain the node and have its GPUs and links diagnosed"
                     : "Find the cause from the raw line, and put it right");
    if (cause->gates.count && cause->effect == DECISION_HOLD)
        VEC_PUSH(d->arena, &cause->next,
                 "The miss is noncritical, so a waiver may cover it");
}

static void lay_failures(struct blame *b)
{
    VEC_EACH(entry, &b->d->verdict->gates) {
        const struct gate_result *result = *entry;
        for (size_t i = 0; result->state == STATE_FAIL && i < result->failures.count;
             i++) {
            struct arena scratch = {0};
            if (!result->failures.items[i].waiver)
                lay_failure(b, &scratch, result, &result->failures.items[i]);
            arena_release(&scratch);
        }
    }
}

void causes_of_failures(struct draft *d, cause_list *causes)
{
    struct blame b = {d};
    struct map likenesses = {0};
    list_known(&b);
    lay_failures(&b);
    attach_findings(&b);
    struct likeness **alike =
        ARENA_ARRAY(d->arena, struct likeness *, b.culprits.count);
    for (size_t i = 0; i < b.culprits.count; i++) {
        struct culprit *culprit = b.culprits.items[i];
        const char *phrase =
            culprit->lead || culprit->left_out ? culprit_describe(d, culprit) : NULL;
        alike[i] = phrase ? join_likeness(d, &likenesses, culprit, phrase) : NULL;
    }
    for (size_t i = 0; i < b.culprits.count; i++) {
        struct culprit *culprit = b.culprits.items[i];
        bool is_merged = alike[i] && alike[i]->members.count >= FEWEST_ALIKE;
        if (!culprit->cause.title ||
            (is_merged && alike[i]->members.items[0] != culprit))
            continue;
        if (is_merged)
            merge_alike(d, &culprit->cause, alike[i]);
        add_last_steps(d, &culprit->cause);
        culprit->cause.order = causes->count;
        VEC_PUSH(d->arena, causes, &culprit->cause);
    }
}
