/* SPDX-License-Identifier: Apache-2.0 */
/* The cluster by leaf and rack, with what is known against each node. */

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "report/sections/figures/common.h"
#include "report/writer.h"

enum { REASONS_SHOWN = 3, MOST_LINKS = 300 };

struct reason {
    enum mark mark;
    const char *text;
    const struct gate_result *result;
    const char *file;
    unsigned line;
    const char *card; /* its anchor */
};

struct node {
    const char *name, *leaf, *rack;
    size_t order, leaf_order, rack_order;
    bool has_result, is_suspected;
    struct reason reasons[REASONS_SHOWN]; /* the worst first */
    size_t reason_count;
    const struct gate_result *last_gate;
    enum mark last_mark;
    enum mark in_company;   /* the worst of the failures that it shares with others */
    struct reason untraced; /* such a failure that no member explains */
};

struct atlas {
    struct model *model;
    struct arena *arena, scratch;
    VEC(struct node *) nodes;
    struct map by_name;
    bool is_partial; /* a gate has more failures than it lists */
};

static struct node *add_node(struct atlas *atlas, const char *name)
{
    struct node *node = ARENA_NEW(&atlas->scratch, struct node);
    *node = (struct node){name, .order = atlas->nodes.count};
    map_put(&atlas->scratch, &atlas->by_name, name, node);
    VEC_PUSH(&atlas->scratch, &atlas->nodes, node);
    return node;
}

static struct node *find_node(const struct atlas *atlas, const char *name)
{
    if (!name)
        return NULL;
    const struct host *host =
        cluster_find(&atlas->model->verdict->contract->cluster, name);
    return map_get(&atlas->by_name, host ? host->name : name);
}

/* Without a cluster, the nodes are those that the evidence names. */
static void list_nodes(struct atlas *atlas)
{
    const struct verdict *verdict = atlas->model->verdict;
    const struct cluster *cluster = &verdict->contract->cluster;
    string_list measured =
                    readings_hosts(atlas->model->judgement->judge, &atlas->scratch),
                names = {0};
    list_append(&atlas->scratch, &names,
                cluster->nodes.count ? &cluster->nodes : &measured);
    if (!cluster->nodes.count) {
        VEC_EACH(result, &verdict->gates) {
            VEC_EACH(failure, &(*result)->failures) {
                string_list hosts = labels_hosts(atlas->arena, failure->labels);
                list_append(&atlas->scratch, &names, &hosts);
            }
            VEC_EACH(hold, &(*result)->holds)
                list_append(&atlas->scratch, &names, &(*hold)->nodes);
        }
        list_sort_unique(&names);
    }
    const char *first_rail = cluster->rails.count ? cluster->rails.items[0] : NULL;
    VEC_EACH(name, &names) {
        struct node *node = add_node(atlas, *name);
        const struct host *host = cluster_find(cluster, *name);
        node->rack =
            host && host->rack ? host->rack : topology_rack(&cluster->topology, *name);
        node->leaf = host && host->leaf
                         ? host->leaf
                         : topology_leaf(&cluster->topology, *name, first_rail);
    }
    VEC_EACH(name, &measured) {
        struct node *node = find_node(atlas, *name);
        if (node)
            node->has_result = true;
    }
}

static enum mark mark_of(const struct node *node)
{
    return node->reason_count ? node->reasons[0].mark : MARK_NONE;
}

/* A gate gives a node one reason, unless it has a worse one. */
static bool is_news(struct node *node, const struct gate_result *result, enum mark mark)
{
    if (!node || (node->last_gate == result && node->last_mark >= mark))
        return false;
    node->last_gate = result;
    node->last_mark = mark;
    return true;
}

static void add_reason(struct node *node, struct reason reason)
{
    if (!node)
        return;
    for (size_t i = 0; i < node->reason_count && i < REASONS_SHOWN; i++)
        if (node->reasons[i].mark == reason.mark &&
            text_equal(node->reasons[i].text, reason.text))
            return;
    size_t at = node->reason_count < REASONS_SHOWN ? node->reason_count : REASONS_SHOWN;
    for (; at && node->reasons[at - 1].mark < reason.mark; at--)
        if (at < REASONS_SHOWN)
            node->reasons[at] = node->reasons[at - 1];
    if (at < REASONS_SHOWN)
        node->reasons[at] = reason;
    node->reason_count++;
}

static void note_failure(struct atlas *atlas, const struct gate_result *result,
                         const struct observation *failure)
{
    enum mark mark = failure->waiver ? MARK_WAIVED : MARK_FAIL;
    string_list hosts = observation_hosts(&atlas->scratch, failure);
    VEC_EACH(name, &hosts) {
        struct node *node = find_node(atlas, *name);
        if (node && hosts.count > 1 && mark > node->in_company)
            node->in_company = mark;
        if (hosts.count == 1 && is_news(node, result, mark))
            add_reason(
                node,
                (struct reason){
                    mark,
                    arena_printf(&atlas->scratch, "%s%s: %s is %s (limit: %s)",
                                 result->gate->id, failure->waiver ? ", waived" : "",
                                 failure->metric ? failure->metric : "it",
                                 failure->value.text, failure->limit.text),
                    result, failure->file, failure->line});
    }
}

static void note_unlisted(void *context, const struct reading *reading)
{
    struct node *node = reading->hosts->count == 1
                            ? find_node(context, reading->hosts->items[0])
                            : NULL;
    if (reading->state == READING_FAILED && reading->result->state == STATE_FAIL &&
        is_news(node, reading->result, MARK_FAIL))
        add_reason(node,
                   (struct reason){MARK_FAIL, reading->result->gate->id,
                                   reading->result, reading->file, reading->line});
}

static void note_failures(struct atlas *atlas, const struct gate_result *result)
{
    VEC_EACH(failure, &result->failures)
        note_failure(atlas, result, failure);
    if (result->failure_count > result->failures.count) {
        atlas->is_partial = true;
        if (result->failures.items->likely && !result->failures.items->likely->node)
            return;
        readings_of_gate(atlas->model->judgement->judge, result->gate, note_unlisted,
                         atlas);
    }
}

/* One run on everything is no node's own, and one absent node would mark them all. */
static bool is_of_everything(const struct gate *gate)
{
    const struct term *ranks = gate_term(gate, "ranks");
    return (ranks && ranks->all_ranks) || untested_needs_all_nodes(gate);
}

static void note_gap(struct atlas *atlas, const string_list *names,
                     struct reason reason)
{
    VEC_EACH(name, names) {
        struct node *node = find_node(atlas, *name);
        if (is_news(node, reason.result, MARK_UNTESTED))
            add_reason(node, reason);
    }
}

static void note_gaps(struct atlas *atlas, const struct gate_result *result)
{
    const struct gate *gate = result->gate;
    if (result->effect < DECISION_HOLD || is_of_everything(gate) ||
        (gate->optional && result->state == STATE_FAIL))
        return;
    note_gap(atlas, &result->missing_nodes,
             (struct reason){MARK_UNTESTED,
                             arena_printf(&atlas->scratch, "%s: no result", gate->id),
                             result});
    VEC_EACH(hold, &result->holds)
        note_gap(atlas, &(*hold)->nodes,
                 (struct reason){
                     MARK_UNTESTED,
                     arena_printf(&atlas->scratch, "%s: %s", gate->id, (*hold)->reason),
                     result});
}

static void note_suspect(struct atlas *atlas, const struct sighting *sighting)
{
    const struct suspect *suspect = &sighting->suspect;
    struct node *node = find_node(atlas, suspect_certain_node(suspect));
    if (!node)
        return;
    const struct slow_evidence *evidence = &suspect->evidence;
    const char *part =
        suspect->kind == SUSPECT_PORT
            ? arena_printf(&atlas->scratch, "its port on rail %s", suspect->rail)
            : "the node";
    node->is_suspected = true;
    add_reason(
        node,
        (struct reason){
            sighting->is_failing && node->in_company ? node->in_company : MARK_WARNING,
            arena_printf(&atlas->scratch, "%s is %s on %zu of %zu paths", part,
                         evidence->dead == evidence->slow ? "dead" : "slow",
                         evidence->slow, evidence->total),
            NULL, evidence->example.file, evidence->example.line});
}

static void note_hint(struct atlas *atlas, const struct hint *hint)
{
    struct node *node =
        hint->nodes.count == 1 ? find_node(atlas, hint->nodes.items[0]) : NULL;
    if (!node)
        return;
    node->is_suspected = true;
    add_reason(node, (struct reason){MARK_WARNING,
                                     arena_printf(&atlas->scratch, "likely cause: %s",
                                                  hint->text)});
}

static void note_absences(struct atlas *atlas)
{
    const struct verdict *verdict = atlas->model->verdict;
    VEC_EACH(entry, &atlas->nodes) {
        struct node *node = *entry;
        const struct note *note =
            verdict->campaign ? campaign_left_out(verdict->campaign, node->name) : NULL;
        if (note)
            add_reason(node,
                       (struct reason){
                           MARK_UNTESTED,
                           arena_printf(&atlas->scratch, "left out: %s",
                                        note->text ? note->text : "no reason given"),
                           NULL, JOURNAL_FILE, (unsigned)note->sequence});
    }
    VEC_EACH(name, &verdict->spared)
        add_reason(find_node(atlas, *name),
                   (struct reason){MARK_UNTESTED, "a spare stands in for it"});
}

/* A shared failure blames no member. But unless one of them explains it, none of them
 * has passed either. */
static void note_shared(struct atlas *atlas, const struct gate_result *result,
                        const struct observation *failure)
{
    string_list hosts = labels_hosts(&atlas->scratch, failure->labels);
    /* The storage or the scheduler explains its own failures. */
    bool is_explained = hosts.count < 2 ||
                        (failure->likely && (failure->likely->node || !failure->job));
    struct reason reason = {MARK_NONE, NULL, result, failure->file, failure->line};
    VEC_EACH(name, &hosts) {
        struct node *node = find_node(atlas, *name);
        is_explained |= node && node->is_suspected;
        if (node && node->is_suspected && !node->untraced.result)
            node->untraced = reason;
    }
    for (size_t i = 0; !is_explained && i < hosts.count; i++) {
        struct node *node = find_node(atlas, hosts.items[i]);
        if (node && !node->untraced.result)
            node->untraced = reason;
    }
}

/* Whatever "What to fix" lays to a node is its own, though no gate names it alone. */
static void note_card(struct atlas *atlas, const struct card *card)
{
    for (size_t i = 0; card->mark == MARK_FAIL && i < card->nodes.count; i++) {
        struct node *node = find_node(atlas, card->nodes.items[i]);
        if (node && mark_of(node) != MARK_FAIL)
            add_reason(node,
                       (struct reason){MARK_FAIL, card->title, .card = card->anchor});
    }
}

static void note_cards(struct atlas *atlas, const struct section *section)
{
    for (size_t i = 0; text_equal(section->anchor, "fix") && i < section->blocks.count;
         i++)
        VEC_EACH(card, &section->blocks.items[i]->cards)
            note_card(atlas, card);
}

static void gather(struct atlas *atlas)
{
    const struct verdict *verdict = atlas->model->verdict;
    note_absences(atlas);
    VEC_EACH(result, &verdict->gates) {
        note_failures(atlas, *result);
        note_gaps(atlas, *result);
    }
    VEC_EACH(sighting, &verdict->diagnosis.suspects)
        note_suspect(atlas, sighting);
    VEC_EACH(finding, &verdict->findings)
        if (finding->severity != SEVERITY_P3)
            add_reason(find_node(atlas, finding->part),
                       (struct reason){MARK_WARNING, finding->text, NULL, finding->file,
                                       finding->line});
    VEC_EACH(hint, &verdict->hints)
        note_hint(atlas, hint);
    VEC_EACH(result, &verdict->gates)
        VEC_EACH(failure, &(*result)->failures)
            note_shared(atlas, *result, failure);
    VEC_EACH(section, &atlas->model->sections)
        note_cards(atlas, section);
}

static const char *explain(struct atlas *atlas, const struct node *node)
{
    struct buffer text = {0};
    for (size_t i = 0; i < node->reason_count && i < REASONS_SHOWN; i++)
        buffer_printf(&text, "%s%s", i ? "; " : "", node->reasons[i].text);
    if (node->reason_count > REASONS_SHOWN)
        buffer_printf(&text, "; and %zu more", node->reason_count - REASONS_SHOWN);
    return buffer_finish(&text, atlas->arena);
}

static struct tile tile_of(struct atlas *atlas, const struct node *node, size_t *links)
{
    struct tile tile = {node->name, .mark = mark_of(node)};
    const struct reason *cited = &node->untraced;
    VEC_PUSH(atlas->arena, &tile.nodes, node->name);
    if (node->reason_count) {
        tile.detail = explain(atlas, node);
        if (node->reasons[0].file || node->reasons[0].result || node->reasons[0].card)
            cited = node->reasons;
    } else if (cited->result) {
        tile.detail = arena_printf(
            atlas->arena,
            "it took part in a test that missed %s, which is traced to no node",
            cited->result->gate->id);
    } else if (!node->has_result) {
        tile.mark = MARK_UNTESTED;
        tile.detail = "no result that counts names it";
    } else if (atlas->is_partial) {
        tile.detail = "there are more failures than are listed, and one may be its own";
    } else {
        tile.mark = MARK_PASS;
        tile.detail = "no fault of its own";
    }
    tile.link = cited->card ? cited->card
                            : figures_link(atlas->model, links, cited->file,
                                           cited->line, cited->result);
    if (!tile.link && tile.mark > MARK_PASS)
        tile.link = "gates";
    return tile;
}

static int by_position(const void *first, const void *second)
{
    const struct node *a = *(struct node *const *)first,
                      *b = *(struct node *const *)second;
    if (a->leaf_order != b->leaf_order)
        return a->leaf_order < b->leaf_order ? -1 : 1;
    if (a->rack_order != b->rack_order)
        return a->rack_order < b->rack_order ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

/* Leaves and racks stand in the order of their first nodes. */
static size_t first_order(struct atlas *atlas, struct map *firsts, const char *name,
                          struct node *node)
{
    struct map_entry *entry =
        map_entry(&atlas->scratch, firsts, name ? name : "", name ? strlen(name) : 0);
    entry->value = entry->value ? entry->value : node;
    return ((const struct node *)entry->value)->order;
}

static void sort_nodes(struct atlas *atlas)
{
    struct map leaves = {0}, racks = {0};
    VEC_EACH(node, &atlas->nodes) {
        (*node)->leaf_order = first_order(atlas, &leaves, (*node)->leaf, *node);
        (*node)->rack_order = first_order(atlas, &racks, (*node)->rack, *node);
    }
    qsort((void *)atlas->nodes.items, atlas->nodes.count, sizeof(struct node *),
          by_position);
}

static const char *caption(struct atlas *atlas, const size_t *counts)
{
    static const char *const words[] = {[MARK_NONE] = "neither blamed nor cleared",
                                        [MARK_PASS] = "with no fault",
                                        [MARK_WAIVED] = "waived",
                                        [MARK_UNTESTED] = "not fully tested",
                                        [MARK_WARNING] = "with a warning",
                                        [MARK_FAIL] = "failing"};
    struct buffer text = {0};
    const char *separator = ": ";
    buffer_printf(&text, "%zu node%s", atlas->nodes.count,
                  text_plural(atlas->nodes.count));
    for (size_t mark = COUNT_OF(words); mark--;) {
        if (counts[mark]) {
            buffer_printf(&text, "%s%zu %s", separator, counts[mark], words[mark]);
            separator = ", ";
        }
    }
    buffer_puts(&text,
                ". A node is marked for what is its own. A failure of a pair or a "
                "group marks only a node that it is traced to.");
    if (atlas->model->verdict->decision != DECISION_ACCEPT)
        buffer_puts(&text, " Gates on the cluster as a whole do not show here.");
    return buffer_finish(&text, atlas->arena);
}

static void draw(struct atlas *atlas, struct block *block)
{
    size_t counts[MARK_FAIL + 1] = {0}, links = MOST_LINKS;
    const struct node *last = NULL;
    for (size_t i = 0; i < atlas->nodes.count; i++) {
        const struct node *node = atlas->nodes.items[i];
        if (!last || last->leaf_order != node->leaf_order ||
            last->rack_order != node->rack_order)
            VEC_PUSH(atlas->arena, &block->map,
                     (struct tile_group){node->leaf, node->rack});
        struct tile_group *group = VEC_LAST(&block->map);
        struct tile tile = tile_of(atlas, node, &links);
        VEC_PUSH(atlas->arena, &group->tiles, tile);
        counts[tile.mark]++;
        last = node;
    }
    block->text = caption(atlas, counts);
    VEC_EACH(result, &atlas->model->verdict->gates)
        block->origins |= (*result)->origins;
    block->origins |= atlas->model->verdict->simulated ? 1U << ORIGIN_SIMULATED : 0;
}

static void make(struct model *model, struct section *section)
{
    struct atlas atlas = {model, &model->arena};
    list_nodes(&atlas);
    if (atlas.nodes.count) {
        gather(&atlas);
        sort_nodes(&atlas);
        draw(&atlas, model_add_block(model, section, BLOCK_MAP, NULL));
    }
    arena_release(&atlas.scratch);
}

const struct section_maker section_map = {"map", "Cluster map", make};
