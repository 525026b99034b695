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

typedef VEC(const struct trait *) trait_list;

static int64_t size_of(const struct trait *trait)
{
    return labels_integer(trait->conditions, "size", 0);
}

static bool is_candidate(const struct trait *trait, size_t nodes, int64_t ranks)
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
           labels_integer(conditions, "ranks", ranks) == ranks && size_of(trait) > 0;
}

/* A pair's figure is kept with each of its nodes. */
static trait_list find_candidates(struct canary *canary, const string_list *nodes)
{
    struct arena *arena = &canary->pool.arena;
    VEC(const struct node_print *) prints = {0};
    trait_list found = {0};
    int64_t ranks = 0;
    VEC_PUSH(arena, &prints, &canary->baseline.fabric);
    VEC_EACH(name, nodes) {
        const struct subject *node = map_get(&canary->nodes_by_name, *name);
        ranks += (int64_t)node->gpus.count;
        if (node->known)
            VEC_PUSH(arena, &prints, node->known);
    }
    VEC_EACH(print, &prints)
        VEC_EACH(trait, &(*print)->traits)
            if (is_candidate(trait, nodes->count, ranks))
                VEC_PUSH(arena, &found, trait);
    return found;
}

/* Other groups of as many nodes may have been placed better, so the slowest counts. */
static void keep_slowest(struct pool *pool, struct node_print *known,
                         struct trait figure)
{
    figure.part = labels_none(pool);
    VEC_EACH(kept, &known->traits) {
        if (kept->conditions != figure.conditions)
            continue;
        *kept = figure.value < kept->value ? figure : *kept;
        return;
    }
    VEC_PUSH(&pool->arena, &known->traits, figure);
}

/* A figure for each set of conditions, since only the run tells which will hold.
 * Returns the size of them all. */
static int64_t choose_figures(struct canary *canary, const string_list *nodes,
                              struct node_print *known)
{
    trait_list candidates = find_candidates(canary, nodes);
    int64_t size = candidates.count ? size_of(candidates.items[0]) : UNCOMPARED_BYTES;
    VEC_EACH(trait, &candidates)
        if (llabs(size_of(*trait) - BEST_BYTES) < llabs(size - BEST_BYTES))
            size = size_of(*trait);
    VEC_EACH(trait, &candidates)
        if (size_of(*trait) == size)
            keep_slowest(&canary->pool, known, **trait);
    return size;
}

int group_plan(struct canary *canary, const string_list *nodes, task_list *tasks,
               struct error *err)
{
    struct arena *arena = &canary->pool.arena;
    struct node_print *known = ARENA_NEW(arena, struct node_print);
    int64_t size = choose_figures(canary, nodes, known);
    canary->group = ARENA_NEW(arena, struct subject);
    *canary->group = (struct subject){hostlist_compress(arena, nodes), known,
                                      .is_group = true, .may_load = true};
    struct contract *contract = look_contract(canary, nodes->items[0], err);
    if (!contract)
        return -1;
    struct sweep sweep = {"all_reduce", .repeats = 1};
    struct collective_job job = {"canary", *nodes};
    VEC_PUSH(arena, &sweep.sizes, size);
    VEC_PUSH(arena, &job.sweeps, sweep);
    contract->collectives.wait_ms = WAITS_TO_CONNECT * canary->request.deadline_ms;
    engine_plan(arena, contract, &job, tasks);
    contract_destroy(contract);
    VEC_EACH(member, &tasks->items->members)
        list_append(arena, &member->environment, &canary->request.environment);
    return 0;
}
