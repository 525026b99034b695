/* SPDX-License-Identifier: Apache-2.0 */
/* Matches the traits of two fingerprints, node by node. */

#include <math.h>

#include "base/stats.h"
#include "base/text.h"
#include "fingerprint/comparing.h"

/* The memory that a kernel can use differs a little from boot to boot. */
#define SIZE_TOLERANCE 0.005

static stage_set stale_after(const struct shift *shift)
{
    const struct trait *trait = shift->before ? shift->before : shift->after;
    stage_set fabric = stages_with_dependents(STAGE_BIT(STAGE_RDMA));
    if (shift->kind >= SHIFT_COUNTER)
        return 0;
    if (!trait && shift->kind == SHIFT_GONE)
        return stages_with_dependents(STAGE_BIT(STAGE_SCALE));
    /* As in a campaign, new software opens a new baseline. */
    if (!trait || shift->kind == SHIFT_VERSION)
        return STAGES_ALL;
    if (metric_stages(trait->metric) != STAGE_BIT(STAGE_NODE))
        return fabric;
    return labels_get(trait->part, "device") || text_starts(trait->metric, "port.")
               ? fabric | STAGE_BIT(STAGE_NODE)
               : STAGES_ALL;
}

void comparing_add(struct comparing *comparing, struct shift shift)
{
    shift.is_worse |= shift.kind < SHIFT_COUNTER;
    shift.stale = stale_after(&shift);
    comparing->result->stale |= shift.stale;
    VEC_PUSH(&comparing->result->arena, &comparing->result->shifts, shift);
}

static bool are_same(const struct trait *before, const struct trait *after)
{
    if (before->text || after->text)
        return text_equal(before->text, after->text);
    if (text_equal(metric_find(before->metric)->unit, "GiB"))
        return fabs(after->value - before->value) <= SIZE_TOLERANCE * before->value;
    /* A file keeps fewer digits than a double has. */
    return fabs(after->value - before->value) <= 1e-9 * fabs(before->value);
}

static void compare_traits(struct comparing *comparing, struct twin twin)
{
    static const enum shift_kind kinds[] = {[TRAIT_VERSION] = SHIFT_VERSION,
                                            [TRAIT_SETTING] = SHIFT_SETTING,
                                            [TRAIT_CABLE] = SHIFT_RECABLED};
    enum trait_kind kind = twin.before->kind;
    comparing->result->traits++;
    comparing->result->figures += kind == TRAIT_FIGURE;
    if (kind == TRAIT_FIGURE || kind == TRAIT_COUNTER)
        figures_pair(comparing, twin);
    else if (kind != TRAIT_IDENTITY && !are_same(twin.before, twin.after))
        comparing_add(comparing,
                      (struct shift){kinds[kind], twin.node, twin.before, twin.after});
}

/* The one condition in which a trait that only the second has differs, or NULL. */
static const char *other_condition(const struct trait *before,
                                   const struct trait *after)
{
    const char *key = NULL;
    if (!after || before->conditions->count != after->conditions->count)
        return NULL;
    VEC_EACH(label, before->conditions) {
        if (text_equal(label->value, labels_get(after->conditions, label->key)))
            continue;
        if (key)
            return NULL;
        key = label->key;
    }
    return key;
}

struct matching {
    struct arena arena;
    struct map later, emptied;
    struct map
        strays; /* by metric and part: lists of traits that only the second has */
};
typedef VEC(const struct trait *) trait_list;

static uint64_t stray_key(const struct trait *trait)
{
    return labels_hash(hash_text(0, trait->metric), trait->part);
}

static void index_later(struct matching *matching, const struct node_print *before,
                        const struct node_print *after)
{
    struct arena *arena = &matching->arena;
    struct map earlier = {0};
    VEC_EACH(trait, &before->traits) {
        uint64_t key = trait_key(trait);
        map_mark(arena, &earlier, &key, sizeof key);
    }
    VEC_EACH(trait, &after->traits) {
        uint64_t key = trait_key(trait), stray = stray_key(trait);
        map_entry(arena, &matching->later, &key, sizeof key)->value = trait;
        if (!map_mark(arena, &earlier, &key, sizeof key))
            continue;
        struct map_entry *entry =
            map_entry(arena, &matching->strays, &stray, sizeof stray);
        trait_list *list = entry->value ? entry->value : ARENA_NEW(arena, trait_list);
        entry->value = list;
        VEC_PUSH(arena, list, trait);
    }
}

static void add_unmeasured(struct comparing *comparing, const struct matching *matching,
                           const char *node, const struct trait *trait)
{
    uint64_t slot = trait_slot(trait), key = stray_key(trait);
    const trait_list *strays = map_find(&matching->strays, &key, sizeof key);
    struct shift shift = {SHIFT_UNMEASURED, node, trait};
    if (map_find(&matching->emptied, &slot, sizeof slot))
        return;
    for (size_t i = 0; strays && i < strays->count && !shift.cause; i++)
        shift.cause = other_condition(trait, strays->items[i]);
    if (trait->kind == TRAIT_FIGURE && comparing->result->classes_differ)
        shift.cause = "class";
    comparing_add(comparing, shift);
}

static void compare_nodes(struct comparing *comparing, const struct node_print *before,
                          const struct node_print *after)
{
    struct matching matching = {0};
    index_later(&matching, before, after);
    if (before->name)
        parts_compare(comparing, before, after, &matching.arena, &matching.emptied);
    VEC_EACH(trait, &before->traits) {
        uint64_t key = trait_key(trait);
        const struct trait *later = map_find(&matching.later, &key, sizeof key);
        if (later &&
            !(trait->kind == TRAIT_FIGURE && comparing->result->classes_differ))
            compare_traits(comparing, (struct twin){before->name, trait, later});
        else
            add_unmeasured(comparing, &matching, before->name, trait);
    }
    arena_release(&matching.arena);
}

/* As opposed to a retest of a few nodes, or a test of a service. */
static bool covers_most_nodes(const struct fingerprint *print)
{
    size_t heard = 0;
    VEC_EACH(node, &print->nodes)
        heard += (*node)->traits.count > 0;
    return 2 * heard > print->nodes.count;
}

void fingerprints_compare(const struct fingerprint *before,
                          const struct fingerprint *after, struct comparison *result)
{
    struct comparing comparing = {before, after, result};
    result->classes_differ = before->source.class && after->source.class &&
                             !text_equal(before->source.class, after->source.class);
    bool misses_silent = covers_most_nodes(after);
    parts_index(&comparing);
    VEC_EACH(node, &before->nodes) {
        const struct node_print *later = fingerprint_node(after, (*node)->name);
        if (!later)
            comparing_add(&comparing, (struct shift){SHIFT_GONE, (*node)->name});
        else if (misses_silent && (*node)->traits.count && !later->traits.count)
            comparing_add(
                &comparing,
                (struct shift){SHIFT_GONE, (*node)->name,
                               .cause = "in the contract, but without any result"});
        else
            compare_nodes(&comparing, *node, later);
    }
    VEC_EACH(node, &after->nodes)
        if (!fingerprint_node(before, (*node)->name))
            comparing_add(&comparing, (struct shift){SHIFT_NEW, (*node)->name});
    compare_nodes(&comparing, &before->fabric, &after->fabric);
    figures_compare(&comparing);
    arena_release(&comparing.scratch);
}

void comparison_release(struct comparison *comparison)
{
    arena_release(&comparison->arena);
    *comparison = (struct comparison){0};
}
