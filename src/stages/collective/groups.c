/* SPDX-License-Identifier: Apache-2.0 */
#include "stages/collective/groups.h"

#include <string.h>

#include "base/text.h"

const char *groups_leaf(const struct cluster *cluster, const char *node)
{
    return topology_leaf(&cluster->topology, node,
                         cluster->rails.count ? cluster->rails.items[0] : "0");
}

/* Without racks in the contract, the nodes fill one domain after another. */
const char *groups_domain(struct arena *arena, const struct cluster *cluster,
                          const char *node)
{
    const struct host *host = cluster_find(cluster, node);
    const char *rack =
        host && host->rack ? host->rack : topology_rack(&cluster->topology, node);
    return rack || !host
               ? rack
               : arena_printf(arena, " %zu",
                              host->index / (size_t)cluster->nodes_per_domain);
}

static group_list gather(struct arena *arena, const struct cluster *cluster,
                         const string_list *nodes, enum span span)
{
    group_list groups = {0};
    struct map positions = {0};
    VEC_EACH(node, nodes) {
        const char *key = span == SPAN_DOMAIN ? groups_domain(arena, cluster, *node)
                                              : groups_leaf(cluster, *node);
        const size_t *known = map_get(&positions, key ? key : "");
        size_t at = known ? *known : groups.count;
        if (at >= groups.count) {
            map_put(arena, &positions, key ? key : "",
                    arena_copy(arena, &at, sizeof at));
            VEC_PUSH(arena, &groups, (string_list){0});
        }
        VEC_PUSH(arena, &groups.items[at], *node);
    }
    return groups;
}

group_list groups_of_leaves(struct arena *arena, const struct cluster *cluster,
                            const string_list *nodes)
{
    return gather(arena, cluster, nodes, SPAN_LEAF);
}

size_t groups_narrowest(struct arena *arena, const struct cluster *cluster,
                        const string_list *nodes)
{
    if (cluster->nodes_per_domain <= 1)
        return 0;
    group_list domains = gather(arena, cluster, nodes, SPAN_DOMAIN);
    size_t fewest = nodes->count;
    VEC_EACH(domain, &domains)
        fewest = domain->count < fewest ? domain->count : fewest;
    return domains.count > 1 ? fewest : 0;
}

static void cover(struct arena *arena, const string_list *nodes, size_t size,
                  group_list *groups)
{
    for (size_t at = 0; size && size <= nodes->count && at < nodes->count; at += size) {
        size_t first = at + size <= nodes->count ? at : nodes->count - size;
        VEC_PUSH(arena, groups, (string_list){nodes->items + first, size, size});
    }
}

static size_t smallest_of(const group_list *groups)
{
    size_t smallest = 0;
    VEC_EACH(group, groups)
        if (group->count > 1 && (!smallest || group->count < smallest))
            smallest = group->count;
    return smallest;
}

/* Groups of the shape that take in every node. They are all of one size, so that their
 * figures compare; where the nodes do not divide evenly, two of them overlap. */
static group_list groups_of_shape(struct arena *arena, const struct cluster *cluster,
                                  const string_list *nodes, const struct shape *shape)
{
    bool in_domains = shape->span == SPAN_DOMAIN;
    group_list near =
                   gather(arena, cluster, nodes, in_domains ? SPAN_DOMAIN : SPAN_LEAF),
               groups = {0};
    /* Neighbours in the ring then share a leaf, as a scheduler would place them. */
    string_list ordered = {0};
    size_t size = shape->nodes ? shape->nodes
                  : in_domains ? smallest_of(&near)
                               : nodes->count;
    VEC_EACH(group, &near) {
        if (in_domains)
            cover(arena, group, size, &groups);
        else
            list_append(arena, &ordered, group);
    }
    cover(arena, &ordered, size, &groups);
    return groups;
}

void groups_plan(struct arena *arena, const struct stage_input *input,
                 const trial_list *trials, const char *occasion, task_list *tasks)
{
    VEC_EACH(trial, trials) {
        group_list groups = groups_of_shape(arena, &input->contract->cluster,
                                            &input->nodes, &trial->shape);
        VEC_EACH(group, &groups) {
            struct collective_job job = trial_job(arena, input, trial, group, occasion);
            trial_plan(arena, input, &job, tasks);
        }
    }
}
