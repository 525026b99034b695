/* SPDX-License-Identifier: Apache-2.0 */
#include "contract/topology/rails.h"

#include <string.h>

#include "base/text.h"

/* A stray cable is outvoted only among this many. */
enum { LEAST_VOTERS = 3, MOST_HOST_PORTS = 256 };

/* Finds the value that most of its votes are for, if one has over half. It takes the
 * votes twice: once to find the candidate, and once to count it. */
struct ballot {
    const char *leader;
    size_t lead, votes, total;
};

static struct ballot *ballot_of(struct arena *arena, struct map *ballots,
                                const char *key)
{
    struct map_entry *entry = map_entry(arena, ballots, key, strlen(key));
    if (!entry->value)
        entry->value = ARENA_NEW(arena, struct ballot);
    return entry->value;
}

static void vote(struct ballot *ballot, const char *value, int pass)
{
    if (pass == 0 && ballot->lead == 0)
        ballot->leader = value;
    bool agrees = text_equal(ballot->leader, value);
    if (pass == 0)
        ballot->lead = agrees ? ballot->lead + 1 : ballot->lead - 1;
    ballot->votes += pass && agrees;
    ballot->total += (size_t)pass;
}

static const char *winner(const struct ballot *ballot)
{
    return ballot && ballot->votes * 2 > ballot->total ? ballot->leader : NULL;
}

static size_t count_of(const struct map *counts, const char *key)
{
    const size_t *count = key ? map_get(counts, key) : NULL;
    return count ? *count : 0;
}

static void count_one(struct arena *arena, struct map *counts, const char *key)
{
    struct map_entry *entry = map_entry(arena, counts, key, strlen(key));
    if (!entry->value)
        entry->value = ARENA_NEW(arena, size_t);
    ++*(size_t *)entry->value;
}

static const char *rail_of(struct arena *arena, const struct cluster *cluster,
                           const string_list *devices, const char *device)
{
    for (size_t i = 0; i < devices->count; i++)
        if (strcmp(devices->items[i], device) == 0)
            return i < cluster->rails.count ? cluster->rails.items[i]
                   : cluster->rails.count   ? NULL
                                            : arena_printf(arena, "%zu", i);
    return NULL;
}

struct census {
    struct arena *arena;
    plug_list *plugs;
    const struct cluster *cluster;
    struct map placed; /* hosts that have a port on a rail */
    struct map ports;  /* of each named host */
    size_t usual;      /* ports of the host that the middle port belongs to */
};

static bool is_member(const struct census *census, const struct plug *plug)
{
    return plug->node &&
           (!census->cluster->nodes.count || cluster_find(census->cluster, plug->node));
}

/* Storage and management hosts have few ports. */
static bool is_small(const struct census *census, const struct plug *plug)
{
    return plug->node && count_of(&census->ports, plug->node) * 2 <= census->usual;
}

static bool awaits_rails(const struct census *census, const struct plug *plug)
{
    return is_member(census, plug) && !is_small(census, plug) &&
           count_of(&census->ports, plug->node) <= MOST_HOST_PORTS &&
           !count_of(&census->placed, plug->node);
}

/* Note the hosts that are placed, and let their ports elect a rail for each leaf. */
static struct map poll_leaves(struct census *census)
{
    struct map leaves = {0};
    for (int pass = 0; pass < 2; pass++) {
        VEC_EACH(plug, census->plugs) {
            if (!plug->rail)
                continue;
            vote(ballot_of(census->arena, &leaves, plug->leaf), plug->rail, pass);
            count_one(census->arena, &census->placed, plug->node);
        }
    }
    return leaves;
}

static void take_census(struct census *census)
{
    size_t by_count[MOST_HOST_PORTS + 1] = {0}, total = 0, below = 0;
    VEC_EACH(plug, census->plugs)
        if (plug->node)
            count_one(census->arena, &census->ports, plug->node);
    VEC_EACH(plug, census->plugs) {
        size_t count = count_of(&census->ports, plug->node);
        if (is_member(census, plug) && count <= MOST_HOST_PORTS) {
            by_count[count]++;
            total++;
        }
    }
    while (census->usual < MOST_HOST_PORTS && below * 2 <= total && total)
        below += by_count[++census->usual];
}

/* The names that most hosts have, among those that have the commonest one. */
static string_list common_devices(const struct census *census)
{
    struct map all = {0}, family = {0}, counts = {0};
    string_list devices = {0};
    const char *commonest = NULL;
    VEC_EACH(plug, census->plugs) {
        if (!awaits_rails(census, plug))
            continue;
        count_one(census->arena, &all, plug->device);
        if (count_of(&all, plug->device) > count_of(&all, commonest))
            commonest = plug->device;
    }
    VEC_EACH(plug, census->plugs)
        if (awaits_rails(census, plug) && text_equal(plug->device, commonest))
            count_one(census->arena, &family, plug->node);
    VEC_EACH(plug, census->plugs) {
        if (!count_of(&family, plug->node))
            continue;
        count_one(census->arena, &counts, plug->device);
        if (count_of(&counts, plug->device) == family.count / 2 + 1)
            VEC_PUSH(census->arena, &devices, plug->device);
    }
    list_sort_unique(&devices);
    return devices;
}

/* The best rate of a device's ports; 0 if it mostly shares its leaves with storage. */
static double compute_rate(const struct census *census, const struct map *small_on_leaf,
                           const char *device)
{
    size_t ports = 0, beside_storage = 0;
    double best = 0;
    VEC_EACH(plug, census->plugs) {
        if (!awaits_rails(census, plug) || !text_equal(plug->device, device))
            continue;
        ports++;
        beside_storage += count_of(small_on_leaf, plug->leaf) >= 2;
        best = plug->gbit_s > best ? plug->gbit_s : best;
    }
    return beside_storage * 2 > ports ? 0 : best;
}

static string_list infer_devices(const struct census *census)
{
    string_list common = common_devices(census), fastest = {0};
    struct map small_on_leaf = {0};
    double best = 0;
    if (common.count == census->cluster->rails.count)
        return common;
    VEC_EACH(plug, census->plugs)
        if (is_small(census, plug))
            count_one(census->arena, &small_on_leaf, plug->leaf);
    VEC_EACH(device, &common) {
        double rate = compute_rate(census, &small_on_leaf, *device);
        if (rate > best)
            fastest.count = 0;
        if (rate >= best) {
            best = rate;
            VEC_PUSH(census->arena, &fastest, *device);
        }
    }
    return fastest;
}

/* One fabric may call a device mlx5_4 on some hosts, and HCA-5 on others. Such a name
 * takes the rail of the leaves that its ports are on. */
static size_t follow_leaves(struct census *census)
{
    struct arena *arena = census->arena;
    struct map leaves = poll_leaves(census), devices = {0}, followers = {0},
               taken = {0};
    for (int pass = 0; pass < 3; pass++) {
        VEC_EACH(plug, census->plugs) {
            if (!awaits_rails(census, plug))
                continue;
            struct ballot *ballot = ballot_of(arena, &devices, plug->device);
            uint64_t key = hash_text(hash_text(0, plug->node), winner(ballot));
            if (pass < 2) {
                vote(ballot, winner(map_get(&leaves, plug->leaf)), pass);
            } else if (winner(ballot) && map_mark(arena, &taken, &key, sizeof key)) {
                plug->rail = winner(ballot);
                plug->is_unsure = ballot->total < LEAST_VOTERS;
                count_one(arena, &followers, plug->node);
            }
        }
    }
    return followers.count;
}

/* Hosts with other names that share no leaf with the rest are numbered on their own. */
static string_list number_the_rest(struct census *census, size_t rails)
{
    poll_leaves(census);
    string_list devices = common_devices(census);
    if (devices.count != rails)
        return (string_list){0};
    VEC_EACH(plug, census->plugs)
        if (awaits_rails(census, plug))
            plug->rail =
                rail_of(census->arena, census->cluster, &devices, plug->device);
    return devices;
}

static bool serves_one_rail(const struct ballot *leaf)
{
    return leaf->total >= LEAST_VOTERS && leaf->votes * 4 >= leaf->total * 3;
}

static void mark_strays(struct census *census)
{
    struct map leaves = poll_leaves(census);
    size_t ports = 0, on_such_leaves = 0;
    VEC_EACH(plug, census->plugs) {
        ports += plug->rail != NULL;
        on_such_leaves += plug->rail && serves_one_rail(map_get(&leaves, plug->leaf));
    }
    if (on_such_leaves * 4 <= ports * 3) /* it is not rail-optimised */
        return;
    VEC_EACH(plug, census->plugs) {
        const struct ballot *leaf = map_get(&leaves, plug->leaf);
        if (plug->rail && serves_one_rail(leaf) &&
            !text_equal(winner(leaf), plug->rail))
            plug->strays_on = winner(leaf);
    }
}

static bool assign_stated(const struct census *census)
{
    const struct cluster *cluster = census->cluster;
    bool any = false;
    VEC_EACH(plug, census->plugs) {
        if (!is_member(census, plug))
            continue;
        plug->rail = rail_of(census->arena, cluster,
                             cluster_devices(cluster, plug->node), plug->device);
        any |= plug->rail != NULL;
    }
    return any;
}

struct rail_choice rails_assign(struct arena *arena, plug_list *plugs,
                                const struct cluster *cluster)
{
    struct census census = {arena, plugs, cluster};
    struct rail_choice choice = {.devices = cluster->nic_devices};
    VEC_EACH(plug, plugs) {
        const struct host *host = plug->node ? cluster_find(cluster, plug->node) : NULL;
        plug->node = host ? host->name : plug->node;
    }
    take_census(&census);
    if (!assign_stated(&census)) {
        choice = (struct rail_choice){true, infer_devices(&census)};
        size_t found = choice.devices.count, rails = cluster->rails.count;
        if (found == 0)
            choice.doubt = cluster->nodes.count
                               ? "the dump names none of the nodes"
                               : "no adapter in the dump bears its host's name";
        else if (rails && found != rails)
            choice.doubt = arena_printf(
                arena,
                "the dump shows %s on most nodes, for %zu rail%s: say which device is "
                "on which, in cluster.nic.devices",
                text_join(arena, &choice.devices, ", "), rails, text_plural(rails));
        VEC_EACH(plug, plugs)
            if (!choice.doubt && is_member(&census, plug) &&
                (cluster->nodes.count || !is_small(&census, plug)))
                plug->rail = rail_of(arena, cluster, &choice.devices, plug->device);
    }
    choice.followers = follow_leaves(&census);
    if (choice.is_inferred && !choice.doubt)
        choice.others = number_the_rest(&census, choice.devices.count);
    mark_strays(&census);
    return choice;
}

const char *rails_describe(struct arena *arena, const struct rail_choice *choice)
{
    struct buffer text = {0};
    if (choice->doubt)
        return choice->doubt;
    buffer_puts(&text, choice->is_inferred
                           ? "inferred from the cabling, and numbered in this order: "
                       : choice->devices.count ? "by the devices given: "
                                               : "by the devices of cluster.hosts");
    buffer_puts(&text, text_join(arena, &choice->devices, ", "));
    if (choice->others.count)
        buffer_printf(&text, "; on other leaves %s",
                      text_join(arena, &choice->others, ", "));
    if (choice->followers)
        buffer_printf(&text,
                      "; by their leaves on %zu node%s with other names for them",
                      choice->followers, text_plural(choice->followers));
    return buffer_finish(&text, arena);
}
