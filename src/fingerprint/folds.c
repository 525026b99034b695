/* SPDX-License-Identifier: Apache-2.0 */
/* Groups changes: settings by host list, and figures by node and stage. */

#include "fingerprint/folds.h"

#include <stdlib.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "fingerprint/traits.h"

enum { NAMED_AT_MOST = 4, REPLACED_AT_MOST = 8 };

struct fold {
    const struct shift *lead;
    size_t count, order;
    string_list nodes, names; /* the second: of parts, or of metrics */
};

static uint64_t test_key(const struct trait *trait)
{
    stage_set stages = current_stages(trait->metric, trait->conditions);
    return stages == STAGE_BIT(STAGE_NODE)
               ? hash_bytes(0, trait->metric, strcspn(trait->metric, "."))
               : stages;
}

static const char *describe_whole(struct arena *arena, const struct shift *shift)
{
    static const struct labels none = {0};
    struct trait before = *shift->before, after = *shift->after;
    struct shift whole = {shift->kind, NULL, &before, &after};
    before.part = after.part = &none;
    return shift_describe(arena, &whole);
}

static uint64_t story_of(struct arena *arena, const struct shift *shift, bool is_terse)
{
    const struct trait *trait = shift->before;
    switch (shift->kind) {
    case SHIFT_VERSION:
    case SHIFT_SETTING:
        return hash_text(0, describe_whole(arena, shift));
    case SHIFT_COUNTER:
    case SHIFT_FIGURE:
    case SHIFT_FLEET:
        if (!is_terse)
            return (uintptr_t)shift;
        return hash_text(test_key(trait) + shift->is_worse * 0x10000ULL +
                             shift->kind * 0x20000ULL,
                         shift->node);
    case SHIFT_UNMEASURED:
        return hash_text(is_terse ? current_stages(trait->metric, trait->conditions)
                                  : hash_text(0, trait->metric),
                         shift->cause);
    default:
        return trait || shift->after ? (uintptr_t)shift
                                     : hash_text(shift->kind, shift->cause);
    }
}

static const char *some_of(struct arena *arena, string_list names, bool is_terse)
{
    list_sort_unique(&names);
    if (!is_terse || names.count <= NAMED_AT_MOST)
        return text_join(arena, &names, ", ");
    size_t more = names.count - NAMED_AT_MOST;
    names.count = NAMED_AT_MOST;
    return arena_printf(arena, "%s and %zu more", text_join(arena, &names, ", "), more);
}

static const char *story_text(struct arena *arena, const struct fold *fold,
                              bool is_terse)
{
    const struct shift *lead = fold->lead;
    const char *names = some_of(arena, fold->names, is_terse);
    if (lead->kind == SHIFT_VERSION || lead->kind == SHIFT_SETTING)
        return *names ? arena_printf(arena, "%s, on %zu part%s (%s)",
                                     describe_whole(arena, lead), fold->count,
                                     text_plural(fold->count), names)
                      : describe_whole(arena, lead);
    if (lead->kind == SHIFT_UNMEASURED)
        return arena_printf(
            arena, "%zu result%s of %s%s%s", fold->count, text_plural(fold->count),
            names, lead->cause ? "; B has them only under another value of " : "",
            lead->cause ? lead->cause : "");
    if (!lead->before && !lead->after)
        return lead->cause ? lead->cause : shift_kind_names[lead->kind];
    if (lead->kind == SHIFT_REPLACED && lead->before && fold->count > 1)
        return arena_printf(arena, "%zu parts replaced, by %s (%s)", fold->count,
                            lead->before->metric, names);
    return fold->count == 1
               ? shift_describe(arena, lead)
               : arena_printf(arena, "%s; and %zu more of this test",
                              shift_describe(arena, lead), fold->count - 1);
}

static const char *fold_text(struct arena *arena, struct fold *fold, bool is_terse)
{
    const struct shift *lead = fold->lead;
    bool is_measured = lead->kind >= SHIFT_COUNTER && lead->kind <= SHIFT_FLEET;
    list_sort_unique(&fold->nodes);
    const char *who = fold->nodes.count ? hostlist_compress(arena, &fold->nodes)
                      : lead->kind == SHIFT_FLEET ? "the whole fleet"
                                                  : "the cluster";
    return arena_printf(arena, "%s%s: %s",
                        !is_measured     ? ""
                        : lead->is_worse ? "worse   "
                                         : "better  ",
                        who, story_text(arena, fold, is_terse));
}

static int compare_folds(const void *first, const void *second)
{
    const struct fold *a = *(struct fold *const *)first,
                      *b = *(struct fold *const *)second;
    if (a->lead->is_worse != b->lead->is_worse)
        return a->lead->is_worse ? -1 : 1;
    if (a->lead->kind != b->lead->kind)
        return a->lead->kind > b->lead->kind ? -1 : 1;
    if (a->lead->excess != b->lead->excess)
        return a->lead->excess > b->lead->excess ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static void join(struct arena *arena, struct fold *fold, const struct shift *shift)
{
    fold->count++;
    if (shift->excess > fold->lead->excess)
        fold->lead = shift;
    if (shift->node && (!fold->nodes.count || *VEC_LAST(&fold->nodes) != shift->node))
        VEC_PUSH(arena, &fold->nodes, shift->node);
    if (shift->kind == SHIFT_UNMEASURED) {
        if (!list_has(&fold->names, shift->before->metric))
            VEC_PUSH(arena, &fold->names, shift->before->metric);
    } else if (shift->before && shift->before->part->count) {
        VEC_PUSH(arena, &fold->names, labels_describe(arena, shift->before->part));
    }
}

string_list shifts_fold(struct arena *arena, const struct comparison *comparison,
                        enum shift_kind first, enum shift_kind last, bool is_terse)
{
    struct map by_story = {0};
    VEC(struct fold *) folds = {0};
    string_list lines = {0};
    size_t replaced = 0;
    VEC_EACH(shift, &comparison->shifts)
        replaced += shift->kind == SHIFT_REPLACED;
    VEC_EACH(shift, &comparison->shifts) {
        if (shift->kind < first || shift->kind > last)
            continue;
        uint64_t key =
            shift->kind == SHIFT_REPLACED && is_terse && replaced > REPLACED_AT_MOST
                ? hash_text(SHIFT_REPLACED, shift->before->metric)
                : story_of(arena, shift, is_terse);
        struct map_entry *entry = map_entry(arena, &by_story, &key, sizeof key);
        if (!entry->value) {
            entry->value = arena_copy(arena, &(struct fold){shift, 0, folds.count},
                                      sizeof(struct fold));
            VEC_PUSH(arena, &folds, entry->value);
        }
        join(arena, entry->value, shift);
    }
    if (folds.count)
        qsort((void *)folds.items, folds.count, sizeof(struct fold *), compare_folds);
    VEC_EACH(fold, &folds)
        VEC_PUSH(arena, &lines, fold_text(arena, *fold, is_terse));
    return lines;
}
