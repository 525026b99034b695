/* SPDX-License-Identifier: Apache-2.0 */
/* Puts labels into the contract's terms, and holds them against a gate's `where`. */

#include <string.h>

#include "base/text.h"
#include "judge/tally.h"

/* nccl-tests rounds a size down to a multiple of 16 bytes a rank. */
enum { ROUNDING_BYTES = 16 };

static const char *contract_name(const struct judge *judge, const char *name)
{
    const struct host *host = cluster_find(&judge->contract->cluster, name);
    return host ? host->name : name;
}

static const struct labels *add_if_absent(struct judge *judge,
                                          const struct labels *labels, const char *key,
                                          const char *value)
{
    return value && !labels_get(labels, key)
               ? labels_with(judge->pool, labels, key, value)
               : labels;
}

/* Replace aliases, and add the node's rack, leaf and failure domain. */
static const struct labels *rename_hosts(struct judge *judge,
                                         const struct labels *labels)
{
    const char *node = labels_get(labels, "node"), *peer = labels_get(labels, "peer");
    const char *hosts = labels_get(labels, "hosts");
    const struct host *host =
        node ? cluster_find(&judge->contract->cluster, node) : NULL;
    if (host) {
        if (strcmp(host->name, node) != 0)
            labels = labels_with(judge->pool, labels, "node", host->name);
        labels = add_if_absent(judge, labels, "rack", host->rack);
        labels = add_if_absent(judge, labels, "leaf", host->leaf);
        labels = add_if_absent(judge, labels, "domain", host->domain);
    }
    if (peer && strcmp(contract_name(judge, peer), peer) != 0)
        labels = labels_with(judge->pool, labels, "peer", contract_name(judge, peer));
    if (hosts && judge->contract->cluster.nodes.count) {
        struct arena scratch = {0};
        string_list names = text_split(&scratch, hosts, ',');
        VEC_EACH(name, &names)
            *name = contract_name(judge, *name);
        list_sort_unique(&names);
        labels =
            labels_with(judge->pool, labels, "hosts", text_join(&scratch, &names, ","));
        arena_release(&scratch);
    }
    return labels;
}

static const struct labels *with_role(struct judge *judge, const struct labels *all,
                                      enum label_role role)
{
    struct label few[16] = {{0}};
    struct label *items = all->count <= COUNT_OF(few)
                              ? few
                              : ARENA_ARRAY(judge->arena, struct label, all->count);
    size_t count = 0;
    VEC_EACH(label, all)
        if (contract_label_role(judge->contract, label->key) == role)
            items[count++] = *label;
    return labels_make(judge->pool, items, count);
}

static const struct place *place_of(struct judge *judge, const struct labels *labels)
{
    const struct cluster *cluster = &judge->contract->cluster;
    struct map_entry *entry =
        map_entry(judge->arena, &judge->places, &labels->id, sizeof labels->id);
    if (entry->value)
        return entry->value;
    struct place *place = entry->value = ARENA_NEW(judge->arena, struct place);
    *place = (struct place){labels, labels_hosts(judge->arena, labels), false};
    VEC_EACH(name, &place->hosts)
        place->foreign |= cluster->nodes.count && !cluster_find(cluster, *name);
    return place;
}

static const struct quantity *measured_uncertainty(struct judge *judge,
                                                   const struct labels *labels)
{
    const char *text = labels_get(labels, "measured_uncertainty");
    if (!text)
        return NULL;
    struct quantity *quantity = ARENA_NEW(judge->arena, struct quantity);
    struct error ignored;
    if (quantity_parse(judge->arena, text, quantity, &ignored) < 0 ||
        quantity->number < 0)
        quantity->unit = NULL;
    return quantity;
}

const struct view *view_of(struct judge *judge, const struct labels *facts,
                           const struct labels *own)
{
    uint32_t key[] = {facts->id, own->id};
    struct map_entry *entry = map_entry(judge->arena, &judge->views, key, sizeof key);
    if (entry->value)
        return entry->value;
    struct view *view = entry->value = ARENA_NEW(judge->arena, struct view);
    /* A run's hosts are renamed once, and not for each of its records. */
    if (facts->count && own->count && !labels_get(own, "node") &&
        !labels_get(own, "peer") && !labels_get(own, "hosts"))
        view->all = labels_merge(
            judge->pool, view_of(judge, facts, labels_none(judge->pool))->all, own);
    else
        view->all = rename_hosts(
            judge, facts->count ? labels_merge(judge->pool, facts, own) : own);
    view->conditions = with_role(judge, view->all, ROLE_CONDITION);
    view->place = place_of(judge, with_role(judge, view->all, ROLE_PLACE));
    view->uncertainty = measured_uncertainty(judge, view->all);
    return view;
}

bool match_size(double wanted, double size, int64_t ranks)
{
    /* Rounding never halves a size: such a row is a smaller size's, or empty. */
    return size == wanted || (size < wanted && size > wanted / 2 &&
                              size >= wanted - (double)ranks * ROUNDING_BYTES);
}

bool match_value(const struct term *term, const char *wanted, const struct view *view)
{
    if (strcmp(term->key, "node") == 0)
        return list_has(&view->place->hosts, wanted);
    const char *value = labels_get(view->all, term->key);
    double want, have;
    if (!value || strcmp(value, wanted) == 0)
        return value != NULL;
    if (strcmp(term->key, "size") == 0 && number_parse(wanted, &want) &&
        number_parse(value, &have))
        return match_size(want, have, labels_integer(view->all, "ranks", 0));
    return false;
}

static bool match_term(const struct term *term, const char *value,
                       const struct view *view)
{
    double number;
    if (term->kind == TERM_RANGE) {
        if (!value || !number_parse(value, &number) || number > term->high)
            return false;
        return number >= term->low ||
               (strcmp(term->key, "size") == 0 &&
                match_size(term->low, number, labels_integer(view->all, "ranks", 0)));
    }
    VEC_EACH(wanted, &term->values)
        if (match_value(term, *wanted, view))
            return true;
    return term->kind != TERM_VALUES; /* the largest is chosen once all are in */
}

/* A result that lacks its ranks may have been rounded for those of the gate. */
static bool may_be_rounded(const struct gate *gate, const struct term *term,
                           const struct view *view)
{
    const struct term *counts = gate_term(gate, "ranks");
    if (!counts || strcmp(term->key, "size") != 0 || labels_get(view->all, "ranks"))
        return false;
    int64_t ranks = counts->all_ranks ? (int64_t)counts->high : 0;
    double size = (double)labels_integer(view->all, "size", -1), wanted;
    if (counts->values.count && !integer_parse(*VEC_LAST(&counts->values), &ranks))
        return false;
    VEC_EACH(value, &term->values)
        if (number_parse(*value, &wanted) && match_size(wanted, size, ranks))
            return true;
    return term->kind == TERM_RANGE && match_size(term->low, size, ranks);
}

/* Whether ranks that a cut log no longer lists could have satisfied the term. */
static bool may_have_reached(const struct run *run, const struct term *term,
                             const struct view *view)
{
    static const char *const counts[] = {"ranks", "nodes", "gpus", NULL},
                             *const names[] = {"node", "hosts", NULL};
    double most = term->high;
    if (!run->may_be_wider || text_index(term->key, counts) < 0)
        return run->may_be_wider && text_index(term->key, names) >= 0;
    return (term->values.count && !number_parse(*VEC_LAST(&term->values), &most)) ||
           most > (double)labels_integer(view->all, term->key, 0);
}

/* A log that names neither its collective nor its ranks still shows their ratio. */
static bool ratio_allows(const struct gate *gate, const struct run *run,
                         const struct view *view)
{
    const struct term *ops = gate_term(gate, "op"), *counts = gate_term(gate, "ranks");
    const char *op = labels_get(view->all, "op");
    int64_t ranks = labels_integer(view->all, "ranks", 0);
    size_t op_choices = !op && ops ? ops->values.count : 0;
    size_t rank_choices = !ranks && counts ? counts->values.count : 0;
    if (!run->ratio.known || (!op_choices && !rank_choices))
        return true;
    for (size_t o = 0; o == 0 || o < op_choices; o++) {
        for (size_t r = 0; r == 0 || r < rank_choices; r++) {
            if (rank_choices && !integer_parse(counts->values.items[r], &ranks))
                ranks = 0;
            if (bus_ratio_fits(&run->ratio, op_choices ? ops->values.items[o] : op,
                               ranks))
                return true;
        }
    }
    return false;
}

enum match match_where(const struct gate *gate, const struct run *run,
                       const struct view *view, const struct term **at)
{
    const struct term *unchecked = NULL;
    VEC_EACH(term, &gate->where) {
        const char *value = labels_get(view->all, term->key);
        bool present =
            value || (view->place->hosts.count && strcmp(term->key, "node") == 0);
        if (present && !match_term(term, value, view) &&
            !may_be_rounded(gate, term, view) && !may_have_reached(run, term, view)) {
            *at = term;
            return MATCH_NO;
        }
        bool lenient = (term->is_default && !text_equal(run->hidden, term->key)) ||
                       term->kind == TERM_LARGEST || term->kind == TERM_SMALLEST;
        if (!present && !lenient && !unchecked)
            unchecked = term;
    }
    *at = unchecked;
    if (!unchecked)
        return MATCH_YES;
    return ratio_allows(gate, run, view) ? MATCH_UNSURE : MATCH_NO;
}
