/* SPDX-License-Identifier: Apache-2.0 */
/* The part of a node's baseline that one check is held against. */

#include "base/text.h"
#include "canary/look.h"
#include "tools/tool.h"

/* These follow from the limits and variables of a process, which a prolog lacks. */
static const char *const of_process[] = {"host.open_files", "host.nccl_topology", NULL};
static const char *const of_loaded_link[] = {"gpu.pcie_generation_loaded",
                                             "gpu.pcie_width_loaded", NULL};

static bool is_of_check(const struct look *look, const struct trait *trait)
{
    const struct tool *inventory = tool_find("inventory");
    if (!look->check->wrong)
        return tool_lists(inventory->yields, trait->metric) &&
               inventory->ask(look->arena, trait->metric, trait->conditions) &&
               trait->kind != TRAIT_CABLE &&
               !text_starts(trait->metric, "cuda.library") &&
               text_index(trait->metric, of_process) < 0;
    return text_equal(trait->metric, look->check->rate) ||
           (text_equal(look->check->rate, "copy.bandwidth") &&
            text_index(trait->metric, of_loaded_link) >= 0);
}

/* NULL if the part is a GPU that cannot be seen. */
static const struct labels *part_as_seen(struct look *look, const struct labels *part)
{
    const char *known = labels_get(part, "gpu");
    if (!known || !look->subject->sees_some)
        return part;
    VEC_EACH(gpu, &look->subject->gpus)
        if (text_equal(gpu->known_as, known))
            return labels_with(&look->before.pool, part, "gpu", gpu->index);
    return NULL;
}

/* Who measured, and under which name, says nothing of how. */
static const struct labels *plain_conditions(struct pool *pool,
                                             const struct labels *conditions)
{
    const struct labels *plain = labels_none(pool);
    VEC_EACH(label, conditions)
        if (!text_equal(label->key, "party") && !text_equal(label->key, "baseline"))
            plain = labels_with(pool, plain, label->key, label->value);
    return plain;
}

void reference_make(struct look *look)
{
    const struct subject *subject = look->subject;
    struct pool *pool = &look->before.pool;
    if (!subject->known)
        return;
    struct node_print *node = fingerprint_add_node(&look->before, subject->name);
    VEC_EACH(known, &subject->known->traits) {
        struct trait trait = *known;
        if (!is_of_check(look, &trait) ||
            text_equal(labels_get(trait.conditions, "party"), "supplier") ||
            (subject->sees_some && text_equal(trait.metric, "gpu.count")) ||
            !(trait.part = part_as_seen(look, trait.part)))
            continue;
        trait.conditions = plain_conditions(pool, trait.conditions);
        VEC_PUSH(&pool->arena, &node->traits, trait);
    }
}

const struct trait *reference_find(const struct look *look, const char *metric,
                                   const struct labels *labels)
{
    VEC_EACH(node, &look->before.nodes)
        VEC_EACH(trait, &(*node)->traits)
            if (text_equal(trait->metric, metric) &&
                labels_among(trait->part, labels) &&
                labels_among(trait->conditions, labels))
                return trait;
    return NULL;
}
