/* SPDX-License-Identifier: Apache-2.0 */
/* Which rank takes which GPU, and which sizes fit there. */

#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "base/units.h"
#include "probes/collective/hub.h"

/* NCCL takes memory of its own as it connects. */
enum { EIGHTHS_FOR_BUFFERS = 7 };

/* An entry of the survey. */
static json_t *place_gpu(const struct hub_node *node, int index)
{
    const json_t *gpus = json_object_get(node->survey, "gpus");
    size_t count = json_array_size(gpus);
    return count ? json_array_get(gpus, (size_t)index % count) : NULL;
}

/* The same for one GPU, by whichever node's name it is reached. */
static const char *gpu_key(struct hub *hub, const struct hub_node *node, int index)
{
    const json_t *gpu = place_gpu(node, index);
    const char *uuid = json_get_text(gpu, "uuid"),
               *host = json_get_text(node->survey, "hostname"),
               *boot = json_get_text(node->survey, "boot_id");
    return uuid ? uuid
                : arena_printf(&hub->arena, "%s %s %d", host ? host : "",
                               boot ? boot : "", (int)json_get_integer(gpu, "gpu", 0));
}

static void check_gpus(struct hub *hub, const struct hub_node *node, bool shares,
                       struct map *owners)
{
    for (int i = 0; i < node->ranks; i++) {
        const char *problem = json_get_text(place_gpu(node, i), "problem"),
                   *key = gpu_key(hub, node, i), *owner = map_get(owners, key);
        if (problem)
            hub_skip(hub, node, "GPU %d: %s", i, problem);
        else if (owner && !shares)
            hub_skip(hub, node,
                     "its GPU %d is also one of %s, and two ranks on one GPU need "
                     "--share-gpus",
                     i, owner);
        else
            map_put(&hub->arena, owners, key, node->name);
        if (problem || (owner && !shares))
            return;
    }
}

static void print_node(struct hub *hub, const struct hub_node *node)
{
    json_t *line = json_pack("{so si si}", "node", json_text(node->name), "ranks",
                             node->ranks, "first_rank", node->first_rank);
    json_object_update(line, node->survey);
    json_object_del(line, "gpus");
    json_object_del(line, "skipped");
    probe_print(hub->out, line);
}

static void place_node(struct hub *hub, struct hub_node *node, bool shares,
                       struct map *owners)
{
    const char *skipped = json_get_text(node->survey, "skipped");
    int gpus = (int)json_array_size(json_object_get(node->survey, "gpus"));
    node->ranks = node->asked_ranks ? node->asked_ranks
                                    : (int)job_clamp(gpus, 0, MOST_RANKS_ON_NODE);
    node->first_rank = hub->ranks;
    hub->ranks += node->ranks;
    print_node(hub, node);
    if (skipped)
        hub_skip(hub, node, "%s", skipped);
    else if (node->ranks > gpus && !shares)
        hub_skip(hub, node, "it has %d GPU%s for %d ranks; --share-gpus allows that",
                 gpus, text_plural((size_t)gpus), node->ranks);
    else
        check_gpus(hub, node, shares, owners);
}

void place_ranks(struct hub *hub, const json_t *plan)
{
    struct map owners = {0};
    int64_t hooked = json_get_integer(json_object_get(plan, "corrupt"), "rank", 0);
    for (size_t i = 0; i < hub->count; i++)
        place_node(hub, &hub->nodes[i],
                   json_is_true(json_object_get(plan, "shares_gpus")), &owners);
    if (hub->has_skipped)
        return;
    if (hub->ranks < 2)
        hub_skip(hub, hub->nodes, "a collective needs two ranks, and there is one");
    else if (hub->ranks > MOST_RANKS)
        hub_skip(hub, NULL, "a job has at most %d ranks", MOST_RANKS);
    else if (hooked >= hub->ranks)
        hub_skip(hub, NULL, "there is no rank %lld to corrupt", (long long)hooked);
}

void place_print_ranks(struct hub *hub)
{
    for (const struct hub_node *node = hub->nodes; node < hub->nodes + hub->count;
         node++) {
        for (int i = 0; i < node->ranks; i++) {
            json_t *line = json_pack(
                "{si so sO*}", "rank", node->first_rank + i, "node",
                json_text(node->name), "pid",
                json_object_get(json_array_get(node->ready, (size_t)i), "pid"));
            json_object_update(line, place_gpu(node, i));
            probe_print(hub->out, line);
        }
    }
}

/* The largest buffer of which every rank can have two, and the node that limits it. */
static int64_t find_room(struct hub *hub, const struct hub_node **tightest)
{
    struct map sharers = {0};
    int64_t least = INT64_MAX;
    for (const struct hub_node *node = hub->nodes; node < hub->nodes + hub->count;
         node++) {
        for (int i = 0; i < node->ranks; i++) {
            const char *key = gpu_key(hub, node, i);
            struct map_entry *entry =
                map_entry(&hub->arena, &sharers, key, strlen(key));
            if (!entry->value)
                entry->value = ARENA_NEW(&hub->arena, int64_t);
            int64_t *count = entry->value,
                    free_bytes = json_get_integer(
                        json_array_get(node->ready, (size_t)i), "free_bytes", 0),
                    room = free_bytes / 8 * EIGHTHS_FOR_BUFFERS / 2 / ++*count;
            if (room < least) {
                least = room;
                *tightest = node;
            }
        }
    }
    return least;
}

static void print_unfit(struct hub *hub, const struct hub_node *node, const char *op,
                        int64_t size)
{
    probe_print(
        hub->out,
        json_pack("{so so ss sI}", "skipped",
                  json_sprintf("two buffers of %s do not fit in a GPU's free memory",
                               bytes_format(&hub->arena, (double)size)),
                  "node", json_text(node->name), "op", op, "size", (json_int_t)size));
}

int64_t place_buffers(struct hub *hub, json_t *plan)
{
    const struct hub_node *tightest = hub->nodes;
    int64_t room = find_room(hub, &tightest), largest = 0;
    size_t index;
    json_t *sweep;
    json_array_foreach(json_object_get(plan, "sweeps"), index, sweep) {
        json_t *sizes = json_object_get(sweep, "sizes");
        for (size_t i = 0; i < json_array_size(sizes);) {
            int64_t size = json_integer_value(json_array_get(sizes, i));
            if (size > room) {
                print_unfit(hub, tightest, json_get_text(sweep, "op"), size);
                json_array_remove(sizes, i);
            } else {
                largest = size > largest ? size : largest;
                i++;
            }
        }
    }
    return largest;
}
