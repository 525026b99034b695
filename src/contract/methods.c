/* SPDX-License-Identifier: Apache-2.0
 * What all sections that describe a stage have in common. */
#include "contract/methods.h"

#include <string.h>

#include "base/text.h"
#include "contract/soak.h"
#include "evidence/borrowed.h"

#define METHOD(name) extern const struct method_section method_##name;
#include "contract/methods.def"
#undef METHOD

const struct method_section *const method_table[] = {
#define METHOD(name) &method_##name,
#include "contract/methods.def" // NOLINT(readability-duplicate-include)
#undef METHOD
    NULL};

bool methods_describe(const struct contract *contract, enum stage stage)
{
    return contract->described & STAGE_BIT(stage);
}

bool methods_describe_gate(const struct contract *contract, const struct gate *gate)
{
    return gate->stages && !(gate->stages & ~contract->described);
}

const struct metric_info *methods_find_metric(const struct contract *contract,
                                              const char *name)
{
    return metric_is_borrowed(name) && !(metric_stages(name) & contract->described)
               ? NULL
               : metric_find(name);
}

int methods_read(struct contract *contract, const struct doc *root, struct error *err)
{
    for (const struct method_section *const *method = method_table; *method; method++) {
        const char *key = stage_names[(*method)->stage];
        const struct doc *node = doc_get(root, key);
        if (!node)
            continue;
        if (contract->cluster.nodes.count == 0 && !(*method)->needs_no_nodes)
            return doc_fail(node, err, "`%s` needs cluster.nodes", key);
        if ((*method)->read(contract, node, err) < 0)
            return -1;
        contract->described |= STAGE_BIT((*method)->stage);
    }
    if (methods_describe(contract, STAGE_INFERENCE) &&
        !methods_describe(contract, STAGE_TRAIN) &&
        !doc_get(doc_get(root, "workload"), "kind"))
        contract->workload_kind = "inference";
    return 0;
}

int methods_have_trait(const struct contract *contract, const char *name)
{
    for (const struct method_section *const *method = method_table; name && *method;
         method++) {
        const char *key = stage_names[(*method)->stage];
        if (!(*method)->has_trait || !text_starts(name, key) ||
            name[strlen(key)] != '.')
            continue;
        int has = (*method)->has_trait(contract, name + strlen(key) + 1);
        return has < 0 ? -1 : has && methods_describe(contract, (*method)->stage);
    }
    return -1;
}

void methods_add_defaults(struct contract *contract, struct gate *gate)
{
    const char *profile = text_after(gate->defined_by, "profile ");
    for (const struct method_section *const *method = method_table; *method; method++)
        if ((*method)->add_defaults && methods_describe(contract, (*method)->stage) &&
            metric_stages(gate->metric) == STAGE_BIT((*method)->stage) &&
            ((*method)->narrows_own_gates || !profile ||
             !text_equal(profile, (*method)->profile)))
            (*method)->add_defaults(contract, gate);
}

static const char *all_that_it_says(struct arena *arena,
                                    const struct method_section *method,
                                    const struct contract *contract)
{
    pair_list terms = {0};
    struct buffer text = {0};
    buffer_puts(&text, method->describe(arena, contract));
    if (method->add_terms)
        method->add_terms(arena, contract, &terms);
    VEC_EACH(term, &terms)
        buffer_printf(&text, "\n%s: %s", term->key, term->value);
    return buffer_finish(&text, arena);
}

stage_set methods_amended(struct arena *arena, const struct contract *before,
                          const struct contract *after)
{
    stage_set stages = 0;
    for (const struct method_section *const *method = method_table; *method; method++)
        if ((before->described & after->described & STAGE_BIT((*method)->stage)) &&
            strcmp(all_that_it_says(arena, *method, before),
                   all_that_it_says(arena, *method, after)) != 0)
            stages |= STAGE_BIT((*method)->stage);
    if ((stages & STAGE_BIT(STAGE_TRAIN)) && after->soak &&
        after->soak->loads[SOAK_TRAIN])
        stages |= STAGE_BIT(STAGE_SOAK);
    /* Its loads are those of the section `storage`. */
    return stages & STAGE_BIT(STAGE_STORAGE)
               ? stages | (after->described & STAGE_BIT(STAGE_CONTENTION))
               : stages;
}
