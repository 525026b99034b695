/* SPDX-License-Identifier: Apache-2.0 */
/* Folds results into traits: lays each to its node and part, and measures its noise. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/stats.h"
#include "base/text.h"
#include "fingerprint/traits.h"

struct value {
    struct value *next;
    const char *with;
    double number;
};

struct cell {
    struct node_print *node;
    struct trait trait;
    struct value *values; /* the newest first */
};

/* A part that a result speaks of. */
struct end {
    struct node_print *node;
    const struct labels *part;
    const char *with;
};
typedef VEC(struct end) end_list;
typedef VEC(double) number_list;

struct taker {
    struct fingerprint *print;
    struct pool *pool;
    struct arena scratch;
    struct map cells_by_key, ends, conditions;
    VEC(struct cell *) cells;
    number_list numbers;
    const char *node;            /* of the sink */
    VEC(struct current) pending; /* of the sink's run, whose status is not yet known */
};

struct taker *taker_create(struct fingerprint *print)
{
    struct taker *taker = memory_required(calloc(1, sizeof *taker));
    *taker = (struct taker){.print = print, .pool = &print->pool};
    return taker;
}

static const struct labels *without(struct taker *taker, const struct labels *labels,
                                    const char *const *keys)
{
    struct label *items = ARENA_ARRAY(&taker->scratch, struct label, labels->count + 1);
    size_t count = 0;
    VEC_EACH(label, labels)
        if (text_index(label->key, keys) < 0)
            items[count++] = (struct label){pool_intern(taker->pool, label->key),
                                            pool_intern(taker->pool, label->value)};
    return labels_make(taker->pool, items, count);
}

static void add_end(struct taker *taker, end_list *ends, const char *node,
                    const struct labels *part, const char *with)
{
    VEC_PUSH(&taker->scratch, ends,
             (struct end){node ? fingerprint_add_node(taker->print, node)
                               : &taker->print->fabric,
                          part, with ? pool_intern(taker->pool, with) : NULL});
}

static void add_path(struct taker *taker, end_list *ends, const struct labels *place,
                     const struct labels *part)
{
    struct pool *pool = taker->pool;
    const char *node = labels_get(place, "node"), *peer = labels_get(place, "peer");
    const char *rail = labels_get(place, "peer_rail");
    const struct labels *far = labels_with(pool, labels_none(pool), END_LABEL, "peer");
    far = labels_with(pool, far, "rail", rail ? rail : labels_get(place, "rail"));
    far = labels_with(pool, far, "gpu", labels_get(place, "peer_gpu"));
    add_end(taker, ends, node,
            without(taker, part, (const char *[]){"peer_gpu", "peer_rail", NULL}),
            peer);
    add_end(taker, ends, peer, far, node);
}

/* Another campaign pairs nodes differently, so a path is laid to its two ends. */
static end_list find_ends(struct taker *taker, const struct labels *place,
                          bool is_paired)
{
    static const char *const of_hosts[] = {"node", "peer",   "hosts", "rack",
                                           "leaf", "domain", NULL},
                             *const of_switch[] = {"switch", "switch_port", NULL};
    const struct labels *part = without(taker, place, of_hosts);
    const char *node = labels_get(place, "node");
    string_list hosts = labels_hosts(&taker->scratch, place);
    end_list ends = {0};
    if (node && labels_get(place, "peer")) {
        add_path(taker, &ends, place, part);
    } else if (node || hosts.count == 1) {
        add_end(taker, &ends, node ? node : hosts.items[0],
                without(taker, part, of_switch), NULL);
    } else if (hosts.count == 2 && is_paired) {
        add_end(taker, &ends, hosts.items[0], part, hosts.items[1]);
        add_end(taker, &ends, hosts.items[1], part, hosts.items[0]);
    } else {
        if (hosts.count)
            part = labels_with(taker->pool, part, "hosts",
                               hostlist_compress(&taker->scratch, &hosts));
        add_end(taker, &ends, NULL, part, NULL);
    }
    return ends;
}

static const end_list *ends_of(struct taker *taker, const struct current *result)
{
    bool is_paired = labels_get(result->place, "hosts") &&
                     (metric_stages(result->metric) & STAGE_BIT(STAGE_PAIRS));
    uint32_t key[] = {result->place->id, is_paired};
    struct map_entry *entry = map_entry(&taker->scratch, &taker->ends, key, sizeof key);
    if (!entry->value) {
        end_list ends = find_ends(taker, result->place, is_paired);
        entry->value = arena_copy(&taker->scratch, &ends, sizeof ends);
    }
    return entry->value;
}

static const struct labels *own_conditions(struct taker *taker,
                                           const struct labels *conditions)
{
    struct map_entry *entry = map_entry(&taker->scratch, &taker->conditions,
                                        &conditions->id, sizeof conditions->id);
    if (!entry->value)
        entry->value = (void *)without(taker, conditions, (const char *[]){NULL});
    return entry->value;
}

static struct cell *cell_of(struct taker *taker, const struct end *end,
                            const struct trait *like)
{
    uint64_t key[] = {(uintptr_t)end->node, (uintptr_t)like->metric, like->kind,
                      (uint64_t)like->conditions->id << 32 | end->part->id};
    struct map_entry *entry =
        map_entry(&taker->scratch, &taker->cells_by_key, key, sizeof key);
    if (!entry->value) {
        struct cell *cell = entry->value = ARENA_NEW(&taker->scratch, struct cell);
        *cell = (struct cell){end->node, *like};
        cell->trait.part = end->part;
        VEC_PUSH(&taker->scratch, &taker->cells, cell);
    }
    return entry->value;
}

static void add_cable(struct taker *taker, const struct end *end, struct trait like,
                      const struct labels *place)
{
    const char *name = labels_get(place, "switch"),
               *port = labels_get(place, "switch_port");
    like.kind = TRAIT_CABLE;
    like.metric = CABLE_METRIC;
    cell_of(taker, end, &like)->trait.text = pool_intern(
        taker->pool,
        port ? arena_printf(&taker->scratch, "%s port %s", name, port) : name);
}

static void add_value(struct taker *taker, struct cell *cell, const char *with,
                      double number)
{
    struct value *value = ARENA_NEW(&taker->scratch, struct value);
    *value = (struct value){cell->values, with, number};
    cell->values = value;
}

void taker_add(void *context, const struct current *result)
{
    struct taker *taker = context;
    const struct metric_info *info = metric_find(result->metric);
    int kind = trait_kind_of(info);
    bool is_measured = kind == TRAIT_FIGURE || kind == TRAIT_COUNTER;
    bool is_number = result->kind == VALUE_NUMBER && isfinite(result->number);
    if (kind < 0 || (is_measured && !is_number) ||
        (kind == TRAIT_FIGURE && !result->is_whole) ||
        (!(is_number && info->unit) &&
         (result->kind == VALUE_UNAVAILABLE || !result->text)))
        return;
    struct trait like = {.metric = info->name,
                         .kind = (enum trait_kind)kind,
                         .conditions = own_conditions(taker, result->conditions),
                         .value = NAN};
    const end_list *ends = ends_of(taker, result);
    VEC_EACH(end, ends) {
        struct cell *cell = cell_of(taker, end, &like);
        if (is_measured)
            add_value(taker, cell, end->with, result->number);
        else if (is_number && info->unit)
            cell->trait.value = result->number;
        else
            cell->trait.text = pool_intern(taker->pool, result->text);
        if (end->node->name && labels_get(result->place, "switch"))
            add_cable(taker, end, like, result->place);
    }
}

/* The values with the partner of `first`, which are then struck off. */
static number_list *take_partner(struct taker *taker, struct value *first)
{
    taker->numbers.count = 0;
    for (struct value *value = first; value; value = value->next) {
        if (value->with == first->with) {
            VEC_PUSH(&taker->scratch, &taker->numbers, value->number);
            value->number = NAN;
        }
    }
    return &taker->numbers;
}

/* A part is as good as it was with its best partner: a slow partner is not its fault.
 */
static void fold_cell(struct taker *taker, struct cell *cell)
{
    struct trait *trait = &cell->trait;
    double sign = metric_find(trait->metric)->better == BETTER_LOWER ? -1 : 1;
    for (struct value *value = cell->values; value; value = value->next) {
        if (isnan(value->number))
            continue;
        number_list *runs = take_partner(taker, value);
        bool is_figure = trait->kind == TRAIT_FIGURE;
        double figure =
            is_figure ? stats_median(runs->items, runs->count) : runs->items[0];
        trait->with = trait->runs ? NULL : value->with;
        if (trait->runs && sign * figure <= sign * trait->value)
            continue;
        trait->value = figure;
        trait->runs = (unsigned)runs->count;
        trait->noise = is_figure && runs->count > 1
                           ? stats_deviation(runs->items, runs->count)
                           : 0;
    }
}

static void set_noise(struct taker *taker, struct cell **cells, size_t count)
{
    const struct metric_info *info = metric_find(cells[0]->trait.metric);
    double median = 0, spread = 0;
    if (cells[0]->trait.kind == TRAIT_COUNTER && counter_is_exact(info))
        return;
    taker->numbers.count = 0;
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&taker->scratch, &taker->numbers, cells[i]->trait.value);
    if (count >= ENOUGH_VALUES)
        spread = robust_deviation(taker->numbers.items, count, &median);
    for (size_t i = 0; i < count; i++) {
        struct trait *trait = &cells[i]->trait;
        bool is_alone = count < ENOUGH_VALUES && trait->runs < ENOUGH_VALUES;
        double least = noise_floor(info, trait->value) * (is_alone ? 2 : 1);
        trait->noise = fmax(fmax(trait->noise, spread), least);
    }
}

static int compare_series(const struct trait *a, const struct trait *b)
{
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->metric != b->metric)
        return strcmp(a->metric, b->metric);
    return (a->conditions->id > b->conditions->id) -
           (a->conditions->id < b->conditions->id);
}

static int compare_cells(const void *first, const void *second)
{
    const struct trait *a = &(*(struct cell *const *)first)->trait,
                       *b = &(*(struct cell *const *)second)->trait;
    int order = compare_series(a, b);
    return order ? order : (a->part->id > b->part->id) - (a->part->id < b->part->id);
}

void taker_finish(struct taker *taker)
{
    struct cell **cells = taker->cells.items;
    size_t count = taker->cells.count;
    if (count)
        qsort((void *)cells, count, sizeof(struct cell *), compare_cells);
    for (size_t from = 0, to = 0; from < count; from = to) {
        for (; to < count && !compare_series(&cells[from]->trait, &cells[to]->trait);
             to++)
            if (cells[to]->values)
                fold_cell(taker, cells[to]);
        if (cells[from]->values)
            set_noise(taker, cells + from, to - from);
    }
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&taker->pool->arena, &cells[i]->node->traits, cells[i]->trait);
    arena_release(&taker->scratch);
    free(taker);
}

static void take_record(void *context, const struct run *run,
                        const struct record *record)
{
    struct taker *taker = context;
    struct pool *pool = taker->pool;
    if (!trait_is_wanted(record->metric))
        return;
    const struct labels *all = labels_merge(pool, run->facts, record->labels),
                        *place = labels_none(pool), *conditions = place;
    VEC_EACH(label, all) {
        const struct label_info *info = label_find(label->key);
        if (!info || info->role == ROLE_CONDITION)
            conditions = labels_with(pool, conditions, label->key, label->value);
        else if (info->role == ROLE_PLACE)
            place = labels_with(pool, place, label->key, label->value);
    }
    VEC_PUSH(&taker->scratch, &taker->pending,
             (struct current){record->metric, record->kind, record->number,
                              record->unit, record->text,
                              labels_with(pool, place, "node", taker->node),
                              conditions});
}

static void take_run(void *context, const struct run *run)
{
    struct taker *taker = context;
    VEC_EACH(result, &taker->pending) {
        result->is_whole = run->status == RUN_OK;
        taker_add(taker, result);
    }
    taker->pending.count = 0;
}

struct sink taker_sink(struct taker *taker, const char *node)
{
    taker->node = fingerprint_add_node(taker->print, node)->name;
    return (struct sink){take_record, take_run, taker};
}
