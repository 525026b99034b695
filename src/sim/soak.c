/* SPDX-License-Identifier: Apache-2.0 */
#include "sim/soak.h"

#include <math.h>

#include "sim/cluster.h"

#define HOUR_S 3600.0
#define DAY_S (24 * HOUR_S)
#define DECLINE 0.05
enum { MOST_NODES_FOR_A_DAY = 64 };

double sim_soak_default_s(int node_count)
{
    double hours = floor(24.0 * MOST_NODES_FOR_A_DAY / node_count);
    return HOUR_S * fmax(SIM_SHORTEST_SOAK_H, fmin(24, hours));
}

/* When a kind begins, as a share of the soak; for how many seconds, unless it stays;
 * and how large it gets. Each is drawn between two bounds. */
static const struct {
    double begins[2], lasts_s[2], size[2];
} bounds[SIM_MISHAPS] = {
    [SIM_DECLINE] = {.size = {DECLINE, DECLINE}},
    [SIM_SLOW_LINK] = {{0.4, 0.6}, .size = {0.1, 0.3}},
    [SIM_FLAP] = {{0.1, 0.9}, {4, 12}},
    [SIM_ECC_CREEP] = {{0.1, 0.5}, .size = {30, 200}},
    [SIM_LEAK] = {.size = {0.2, 0.6}},
    [SIM_REBOOT] = {{0.2, 0.8}, {240, 600}},
    [SIM_SILENCE] = {{0.1, 0.4}, {2400, 3600}},
    [SIM_XID] = {{0.1, 0.9}},
};

static double draw(struct sim_random *random, const double between[2])
{
    return sim_random_between(random, between[0], between[1]);
}

static const char *describe(struct arena *arena, enum sim_mishap_kind kind,
                            const struct sim_mishap *it)
{
    double hours = it->from_s / HOUR_S, minutes = (it->until_s - it->from_s) / 60;
    switch (kind) {
    case SIM_DECLINE:
        return arena_printf(arena, "GPU %d heats and clocks down, by %.0f%% in the end",
                            it->part, 100 * it->size);
    case SIM_SLOW_LINK:
        return arena_printf(arena, "the port of rail %d is %.0f%% slow from %.2f h",
                            it->part, 100 * it->size, hours);
    case SIM_FLAP:
        return arena_printf(arena, "the port of rail %d flaps once, at %.2f h",
                            it->part, hours);
    case SIM_ECC_CREEP:
        return arena_printf(arena, "GPU %d corrects ever more ECC errors from %.2f h",
                            it->part, hours);
    case SIM_LEAK:
        return arena_printf(arena, "a process of the load grows by %.0f%%",
                            100 * it->size);
    case SIM_REBOOT:
        return arena_printf(arena, "it reboots at %.2f h, which takes %.0f min", hours,
                            minutes);
    case SIM_SILENCE:
        return arena_printf(arena, "its telemetry falls silent at %.2f h, for %.0f min",
                            hours, minutes);
    default:
        return arena_printf(arena, "GPU %d logs Xid %d at %.2f h", it->part,
                            SIM_SOAK_XID, hours);
    }
}

const char *sim_soak_plant(struct sim_cluster *cluster, enum sim_mishap_kind kind,
                           const struct sim_node *node, int part,
                           struct sim_random *random)
{
    struct sim_mishap *mishap = &cluster->soak.mishaps[kind];
    double from_s = cluster->soak.duration_s * draw(random, bounds[kind].begins),
           lasts_s = draw(random, bounds[kind].lasts_s);
    *mishap = (struct sim_mishap){
        node, part, from_s, lasts_s > 0 ? from_s + lasts_s : cluster->soak.duration_s,
        draw(random, bounds[kind].size)};
    return describe(&cluster->arena, kind, mishap);
}

const struct sim_mishap *sim_soak_mishap(const struct sim_cluster *cluster,
                                         enum sim_mishap_kind kind,
                                         const struct sim_node *node, int part)
{
    const struct sim_mishap *mishap = &cluster->soak.mishaps[kind];
    return mishap->node == node && (part < 0 || mishap->part == part) ? mishap : NULL;
}

double sim_mishap_progress(const struct sim_mishap *mishap, double at_s)
{
    if (!mishap || !mishap->node || at_s <= mishap->from_s)
        return 0;
    return fmin(1, (at_s - mishap->from_s) / (mishap->until_s - mishap->from_s));
}

bool sim_mishap_is_on(const struct sim_mishap *mishap, double at_s)
{
    return mishap && mishap->node && at_s >= mishap->from_s && at_s < mishap->until_s;
}

double sim_soak_booted_s(const struct sim_mishap *reboot)
{
    return (reboot->from_s + reboot->until_s) / 2;
}

double sim_soak_pace(const struct sim_cluster *cluster, double at_s)
{
    const struct sim_mishap *decline = &cluster->soak.mishaps[SIM_DECLINE],
                            *link = &cluster->soak.mishaps[SIM_SLOW_LINK];
    return (1 - decline->size * sim_mishap_progress(decline, at_s)) *
           (sim_mishap_progress(link, at_s) > 0 ? 1 - link->size : 1);
}

double sim_soak_room(const struct sim_cluster *cluster, double at_s)
{
    struct sim_random random = sim_random_for(cluster->seed, "room", 0);
    double swing = sim_random_between(&random, 1, 3),
           phase = sim_random_between(&random, 0, 1);
    return swing * sin(2 * M_PI * (at_s / DAY_S + phase));
}

double sim_wander_on(struct sim_wander *wander, double kept, struct sim_random *random)
{
    return wander->value = kept * wander->value +
                           sqrt(1 - kept * kept) * (sim_random_noise(random, 1) - 1);
}
