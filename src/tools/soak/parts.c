/* SPDX-License-Identifier: Apache-2.0
 * The nodes of a soak, and their parts. */
#include <math.h>

#include "base/text.h"
#include "tools/soak/book.h"

static struct soak_part *add_part(struct arena *arena, struct soak_node *node,
                                  enum part_kind kind, struct soak_series *series,
                                  size_t count)
{
    struct soak_part *part = ARENA_NEW(arena, struct soak_part);
    *part = (struct soak_part){.kind = kind,
                               .last_ms = -1,
                               .last_s = node->leg ? node->leg->fresh_s : 0,
                               .levels_s = NAN,
                               .hottest = NAN,
                               .series = series};
    part->weights = kind == PART_HOST
                        ? node->weights
                        : ARENA_ARRAY(arena, struct weights, (size_t)part_levels[kind]);
    for (int column = 0; column < COLUMNS; column++)
        part->values[column] = -1;
    series_clear(series, count);
    VEC_PUSH(arena, &node->parts, part);
    return part;
}

/* A reboot between the two loads is one in the soak. */
static void inherit_boot(const struct soak_account *account, struct soak_node *node)
{
    const struct soak_node *earlier =
        account->sibling ? map_get(&account->sibling->nodes_by_name, node->name) : NULL;
    if (!earlier)
        return;
    node->boot_id = earlier->boot_id;
    node->sampled_s = fmin(0, account->soak_began_s + earlier->sampled_s);
}

struct soak_node *account_node(struct soak_account *account, const char *name)
{
    struct arena *arena = account->arena;
    struct soak_node *node = map_get(&account->nodes_by_name, name);
    if (node)
        return node;
    node = ARENA_NEW(arena, struct soak_node);
    node->name = arena_strdup(arena, name);
    node->sampled_s = NAN;
    inherit_boot(account, node);
    node->host = add_part(arena, node, PART_HOST, node->series, NODE_SERIES);
    spans_add(arena, &node->holes, (struct span){0, account->now_s}, SIZE_MAX);
    map_put(arena, &account->nodes_by_name, name, node);
    VEC_PUSH(arena, &account->nodes, node);
    return node;
}

struct soak_part *node_gpu(struct soak_account *account, struct soak_node *node,
                           int index)
{
    VEC_EACH(part, &node->parts)
        if ((*part)->gpu && (*part)->gpu->index == index)
            return *part;
    struct course_gpu *gpu = ARENA_NEW(account->arena, struct course_gpu);
    struct soak_part *part =
        add_part(account->arena, node, PART_GPU, gpu->series, GPU_SERIES);
    gpu->index = index;
    part->gpu = gpu;
    return part;
}

struct soak_part *node_port(struct soak_account *account, struct soak_node *node,
                            const char *name, bool may_add)
{
    VEC_EACH(part, &node->parts)
        if ((*part)->port && text_equal((*part)->port->name, name))
            return *part;
    if (!may_add || node->parts.count > MOST_PARTS)
        return NULL;
    struct course_port *port = ARENA_NEW(account->arena, struct course_port);
    struct soak_part *part =
        add_part(account->arena, node, PART_PORT, port->series, PORT_SERIES);
    port->name = arena_strdup(account->arena, name);
    part->port = port;
    return part;
}

double part_patience_s(const struct soak_account *account, const struct soak_part *part)
{
    return MOST_INTERVALS *
           (part->kind == PART_PORT ? account->port_interval_s : account->interval_s);
}

double node_shown_until(const struct soak_account *account,
                        const struct soak_node *node, bool grace)
{
    const struct soak_leg *leg = account_leg(account);
    double until_s = leg->until_s;
    if (node->leg != leg)
        return leg->fresh_s;
    VEC_EACH(entry, &node->parts) {
        const struct soak_part *part = *entry;
        if (part->is_expected &&
            !(grace && leg->until_s - part->last_s <= part_patience_s(account, part)))
            until_s = fmin(until_s, part->last_s);
    }
    return fmax(until_s, leg->fresh_s);
}
