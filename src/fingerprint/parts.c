/* SPDX-License-Identifier: Apache-2.0 */
/* Follows parts by their identities, and by the slots that they fill. */

#include "base/text.h"
#include "fingerprint/comparing.h"

struct home {
    const char *node;
    const struct trait *trait;
};

/* One side of a node. */
struct rack {
    struct map identities;           /* by key */
    struct map slots;                /* -> a trait that shows it, an identity if any */
    VEC(const struct trait *) order; /* the first trait of each slot */
    bool has_gpus, has_devices;
};

static bool is_identity(const struct trait *trait)
{
    return trait && trait->kind == TRAIT_IDENTITY && trait->text;
}

static uint64_t identity_key(const struct trait *trait)
{
    return hash_text(hash_text(0, trait->metric), trait->text);
}

static void index_homes(struct arena *arena, const struct fingerprint *print,
                        struct map *homes)
{
    VEC_EACH(node, &print->nodes) {
        VEC_EACH(trait, &(*node)->traits) {
            if (!is_identity(trait))
                continue;
            uint64_t key = identity_key(trait);
            struct home home = {(*node)->name, trait};
            map_entry(arena, homes, &key, sizeof key)->value =
                arena_copy(arena, &home, sizeof home);
        }
    }
}

void parts_index(struct comparing *comparing)
{
    index_homes(&comparing->scratch, comparing->before, &comparing->homes_before);
    index_homes(&comparing->scratch, comparing->after, &comparing->homes_after);
}

static const struct home *home_of(const struct map *homes, const struct trait *trait)
{
    uint64_t key = is_identity(trait) ? identity_key(trait) : 0;
    return map_find(homes, &key, sizeof key);
}

uint64_t trait_slot(const struct trait *trait)
{
    const char *gpu = labels_get(trait->part, "gpu"),
               *device = labels_get(trait->part, "device");
    return gpu ? hash_text(1, gpu) : device ? hash_text(2, device) : 0;
}

/* Only an inventory shows what is absent: a test may have been of some parts alone. */
static bool shows_slot(const struct trait *trait)
{
    return trait->kind <= TRAIT_SETTING && trait->part->count == 1 &&
           !trait->conditions->count && trait_slot(trait);
}

static struct rack rack_of(struct arena *arena, const struct node_print *node)
{
    struct rack rack = {0};
    VEC_EACH(trait, &node->traits) {
        uint64_t key = is_identity(trait) ? trait_key(trait) : 0;
        if (key)
            map_entry(arena, &rack.identities, &key, sizeof key)->value = trait;
        if (!shows_slot(trait))
            continue;
        uint64_t slot = trait_slot(trait);
        struct map_entry *entry = map_entry(arena, &rack.slots, &slot, sizeof slot);
        if (!entry->value)
            VEC_PUSH(arena, &rack.order, trait);
        if (!entry->value || is_identity(trait))
            entry->value = trait;
        *(labels_get(trait->part, "gpu") ? &rack.has_gpus : &rack.has_devices) = true;
    }
    return rack;
}

/* What stands for a slot of `own` that the other side looked for and lacks; or NULL. */
static const struct trait *only_in(const struct rack *own, const struct rack *other,
                                   const struct trait *trait)
{
    uint64_t slot = trait_slot(trait);
    bool looked = labels_get(trait->part, "gpu") ? other->has_gpus : other->has_devices;
    return looked && !map_find(&other->slots, &slot, sizeof slot)
               ? map_find(&own->slots, &slot, sizeof slot)
               : NULL;
}

/* A part has arrived in a slot, which `before` filled, or nothing. */
static void add_arrival(struct comparing *comparing, const char *node,
                        const struct trait *before, const struct trait *after)
{
    struct arena *arena = &comparing->result->arena;
    const struct home *home = home_of(&comparing->homes_before, after);
    if (!home) {
        comparing_add(comparing, (struct shift){before ? SHIFT_REPLACED : SHIFT_NEW,
                                                node, before, after});
        return;
    }
    if (before && !home_of(&comparing->homes_after, before))
        comparing_add(comparing, (struct shift){SHIFT_GONE, node, before});
    comparing_add(comparing,
                  (struct shift){SHIFT_MOVED, node, before, after,
                                 .cause = arena_printf(
                                     arena, "%s %s", home->node,
                                     labels_describe(arena, home->trait->part))});
}

void parts_compare(struct comparing *comparing, const struct node_print *before,
                   const struct node_print *after, struct arena *arena,
                   struct map *emptied)
{
    struct rack earlier = rack_of(arena, before), later = rack_of(arena, after);
    struct map told = {0};
    /* A part may have two identities. The last, a GPU's UUID, is never shared. */
    for (size_t i = before->traits.count; i--;) {
        const struct trait *old = &before->traits.items[i];
        if (!is_identity(old))
            continue;
        uint64_t key = trait_key(old), part = labels_hash(0, old->part);
        const struct trait *new = map_find(&later.identities, &key, sizeof key);
        if (new && !text_equal(old->text, new->text) &&
            map_mark(arena, &told, &part, sizeof part))
            add_arrival(comparing, before->name, old, new);
    }
    VEC_EACH(first, &earlier.order) {
        const struct trait *old = only_in(&earlier, &later, *first);
        uint64_t slot = trait_slot(*first);
        if (!old)
            continue;
        map_entry(arena, emptied, &slot, sizeof slot)->value = (void *)old;
        const struct home *home = home_of(&comparing->homes_after, old);
        if (!home || !text_equal(home->node, before->name))
            comparing_add(comparing, (struct shift){SHIFT_GONE, before->name, old});
    }
    VEC_EACH(first, &later.order) {
        const struct trait *new = only_in(&later, &earlier, *first);
        if (new)
            add_arrival(comparing, before->name, NULL, new);
    }
}
