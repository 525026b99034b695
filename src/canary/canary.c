/* SPDX-License-Identifier: Apache-2.0 */
/* The subjects of a canary, and what is said of them. */

#include "base/text.h"
#include "canary/look.h"

const char *const canary_state_names[] = {"healthy", "changed", "not-tested", "fault",
                                          NULL};

void subject_remark(struct canary *canary, struct subject *subject,
                    enum canary_state state, const char *check, const char *format, ...)
{
    struct arena *arena = &canary->pool.arena;
    va_list args;
    va_start(args, format);
    const char *text = arena_vprintf(arena, format, args);
    va_end(args);
    VEC_EACH(remark, &subject->remarks)
        if (remark->state == state && text_equal(remark->text, text))
            return;
    VEC_PUSH(arena, &subject->remarks, (struct remark){state, check, text});
    subject->state = state > subject->state ? state : subject->state;
    canary->state = state > canary->state ? state : canary->state;
}

bool canary_ignores(const struct canary *canary, const char *metric)
{
    const struct metric_info *info = metric_find(metric);
    if (info && !class_is_waivable(info->class))
        return false;
    VEC_EACH(pattern, &canary->request.ignored)
        if (metric_matches(*pattern, metric))
            return true;
    return false;
}

double subject_known_gpus(const struct subject *node)
{
    for (size_t i = 0; node->known && i < node->known->traits.count; i++)
        if (text_equal(node->known->traits.items[i].metric, "gpu.count"))
            return node->known->traits.items[i].value;
    return 0;
}

int canary_open(struct canary *canary, const string_list *nodes, struct error *err)
{
    struct arena *arena = &canary->pool.arena;
    const char *path = canary->request.baseline_path;
    if ((nodes->count == 1
             ? fingerprint_load_node(&canary->baseline, path, nodes->items[0], err)
             : fingerprint_load(&canary->baseline, path, err)) < 0)
        return -1;
    if (canary->baseline.source.simulated)
        return error_set(err, "%s comes from a simulation, and describes no machine",
                         path);
    VEC_EACH(name, nodes) {
        struct subject *node = ARENA_NEW(arena, struct subject);
        *node =
            (struct subject){*name, fingerprint_find_node(&canary->baseline, *name)};
        VEC_PUSH(arena, &canary->nodes, node);
        map_put(arena, &canary->nodes_by_name, *name, node);
        if (!node->known) {
            node->stale = STAGES_ALL;
            subject_remark(canary, node, CANARY_UNTESTED, "baseline",
                           "the baseline has no node of this name, so nothing is "
                           "compared; --node gives another name");
        } else if (!(subject_known_gpus(node) > 0)) {
            subject_remark(canary, node, CANARY_UNTESTED, "baseline",
                           "the baseline counts no GPUs on this node, so none would "
                           "be missed; take it after the node stage");
        }
    }
    return 0;
}

void canary_release(struct canary *canary)
{
    fingerprint_release(&canary->baseline);
    pool_release(&canary->pool);
}

struct subject *canary_subject(const struct canary *canary, size_t at)
{
    return at < canary->nodes.count    ? canary->nodes.items[at]
           : at == canary->nodes.count ? canary->group
                                       : NULL;
}

const char *canary_form(const struct canary *canary)
{
    return canary->request.is_passive ? "passive" : "active";
}
