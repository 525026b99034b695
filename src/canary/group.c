/* SPDX-License-Identifier: Apache-2.0 */
/* One all-reduce across the nodes, at a size for which the baseline has a figure. */

#include <stdlib.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "canary/look.h"
#include "stages/collective/engine.h"

/* The first is large enough to show bandwidth, and the second to show wrong data. */
enum { BEST_BYTES = 1 << 30, UNCOMPARED_BYTES = 8 << 20 };
/* NCCL takes longer to connect many nodes than a GPU takes to answer. */
enum { WAITS_TO_CONNECT = 4 };

static bool is_candidate(const struct trait *trait, size_t nodes)
{
    const struct labels *conditions = trait->conditions;
    const char *algorithm = labels_get(conditions, "algorithm");
    return text_equal(trait->metric, "collective.busbw") &&
           text_equal(labels_get(conditions, "op"), "all_reduce") &&
           text_equal(labels_get(conditions, "buffers"), "out-of-place") &&
           (!algorithm || text_equal(algorithm, "default")) &&
           !labels_get(conditions, "load") &&
           !text_equal(labels_get(conditions, "party"), "supplier") &&
           labels_integer(conditions, "nodes", 0) == (int64_t)nodes &&
           labels_integer(conditions, "size", 0) > 0;
}

static int64_t size_of(const struct trait *trait)
{
    return labels_integer(trait->conditions, "size", 0);
}

/* Other groups of as many nodes may have been placed better, so the slowest counts. */
static void offer(const struct trait **best, const struct node_print *print,
                  size_t nodes)
{
    for (size_t i = 0; print && i < print->traits.count; i++) {
        const struct trait *trait = &print->traits.items[i];
        if (!is_candidate(trait, nodes))
            continue;
        if (!*best ||
            (size_of(trait) == size_of(*best) ? trait->value < (*best)->value
                                              : llabs(size_of(trait) - BEST_BYTES) <
                                                    llabs(size_of(*best) - BEST_BYTES)))
            *best = trait;
    }
}

/* A pair's figure is kept with each of its nodes. */
static const struct trait *find_figure(const struct canary *canary,
                                       const string_list *nodes)
{
    const struct trait *best = NULL;
    offer(&best, &canary->baseline.fabric, nodes->count);
    VEC_EACH(name, nodes) {
        const struct subject *node = map_get(&canary->nodes_by_name, *name);
        offer(&best, node->known, nodes->count);
    }
    return best;
}

int group_plan(struct canary *canary, const string_list *nodes, task_list *tasks,
               struct error *err)
{
    struct arena *arena = &canary->pool.arena;
    const struct trait *figure = find_figure(canary, nodes);
    struct node_print *known = ARENA_NEW(arena, struct node_print);
    if (figure) {
        VEC_PUSH(arena, &known->traits, *figure);
        known->traits.items->part = labels_none(&canary->pool);
    }
    canary->group = ARENA_NEW(arena, struct subject);
    *canary->group = (struct subject){hostlist_compress(arena, nodes), known,
                                      .is_group = true, .may_load = true};
    struct contract *contract = look_contract(canary, nodes->items[0], err);
    if (!contract)
        return -1;
    struct sweep sweep = {"all_reduce", .repeats = 1};
    struct collective_job job = {"canary", *nodes};
    VEC_PUSH(arena, &sweep.sizes, figure ? size_of(figure) : UNCOMPARED_BYTES);
    VEC_PUSH(arena, &job.sweeps, sweep);
    contract->collectives.wait_ms = WAITS_TO_CONNECT * canary->request.deadline_ms;
    engine_plan(arena, contract, &job, tasks);
    contract_destroy(contract);
    VEC_EACH(member, &tasks->items->members)
        list_append(arena, &member->environment, &canary->request.environment);
    return 0;
}
