/* SPDX-License-Identifier: Apache-2.0 */
#include "sim/programs/passes.h"

#include <math.h>
#include <stdlib.h>

#define PASS_NOISE 0.003
#define SLOW_NOISE 0.004
#define WANDERS_S 1200.0
#define COST_OF_A_DEGREE 0.001
enum { PASSES_TO_A_SLOW_ONE = 500, ELEMENT_BYTES = 4 };

struct passes {
    struct sim_sequel sequel;
    const struct sim_cluster *cluster;
    struct sim_history *history;
    struct sim_random random;
    struct sim_wander wander;
    struct sim_loop loop; /* without its group */
    int ranks, count;
    int tardy_rank;                 /* a healthy one that is often a little late */
    int late_ranks[SIM_MISHAPS];    /* where each mishap is, or -1 */
    double began_s;                 /* since the soak began */
    double usual_s, took_s, ends_s; /* of a pass; `ends_s` since the probe began */
};

static void plan_pass(struct passes *it)
{
    const struct sim_mishap *flap = &it->cluster->soak.mishaps[SIM_FLAP];
    double at_s = it->began_s + it->ends_s,
           wander =
               sim_wander_on(&it->wander, exp(-it->usual_s / WANDERS_S), &it->random);
    it->took_s = it->usual_s * sim_random_noise(&it->random, PASS_NOISE) *
                 (1 + SLOW_NOISE * wander +
                  COST_OF_A_DEGREE * sim_soak_room(it->cluster, at_s)) /
                 sim_soak_pace(it->cluster, at_s);
    if (sim_random_below(&it->random, PASSES_TO_A_SLOW_ONE) == 0)
        it->took_s *= sim_random_between(&it->random, 1.05, 1.4);
    if (flap->node && flap->from_s >= at_s && flap->from_s < at_s + it->took_s)
        it->took_s += flap->until_s - flap->from_s;
    it->ends_s += it->took_s;
}

/* Returns the rank that was most often last, and sets in what share it was. */
static int last_rank(struct passes *it, double *share)
{
    const struct sim_mishap *mishaps = it->cluster->soak.mishaps;
    double at_s = it->began_s + it->ends_s,
           decline = sim_mishap_progress(&mishaps[SIM_DECLINE], at_s);
    *share = sim_random_between(&it->random, 0.75, 1);
    if (it->late_ranks[SIM_SLOW_LINK] >= 0 && at_s > mishaps[SIM_SLOW_LINK].from_s)
        return it->late_ranks[SIM_SLOW_LINK];
    *share *= decline;
    double by_chance = sim_random_between(&it->random, 1.2, 3) / it->ranks + 0.02;
    if (it->late_ranks[SIM_DECLINE] >= 0 && *share > by_chance)
        return it->late_ranks[SIM_DECLINE];
    *share = by_chance;
    return sim_random_below(&it->random, 3) ? sim_random_below(&it->random, it->ranks)
                                            : it->tardy_rank;
}

static void print_pass(struct passes *it, struct buffer *out)
{
    const struct sim_loop *loop = &it->loop;
    double share;
    int rank = last_rank(it, &share);
    buffer_printf(
        out,
        "{\"pass\": %d, \"t\": %lld, \"took\": %lld, \"mean_us\": %.2f, "
        "\"size\": %lld, \"checked\": %lld, \"wrong\": %d, \"last_rank\": %d, "
        "\"last_share\": %lld}\n",
        ++it->count, llround(1e3 * it->ends_s), llround(1e3 * it->took_s),
        1e6 * it->took_s / (loop->iterations + loop->checks), (long long)loop->size,
        (long long)loop->size / ELEMENT_BYTES * it->ranks * loop->checks,
        loop->is_wrong, rank, llround(100 * share));
}

static void print_passes(struct sim_sequel *self, int64_t until_us, struct buffer *out)
{
    struct passes *it = (struct passes *)self;
    for (; it->ends_s <= (double)until_us / 1e6; plan_pass(it))
        print_pass(it, out);
}

static void end_passes(struct sim_sequel *self, int64_t at_us, struct buffer *out)
{
    struct passes *it = (struct passes *)self;
    double at_s = (double)at_us / 1e6;
    it->history->load_until_s = it->began_s + at_s;
    if (out && at_s >= it->loop.startup_s + it->loop.seconds)
        sim_observe(&(struct sim_capture){.out = out}, "'end': 'collective'");
}

static void find_late_ranks(struct passes *it, const struct sim_group *group)
{
    for (int kind = 0; kind < SIM_MISHAPS; kind++) {
        const struct sim_mishap *mishap = &it->cluster->soak.mishaps[kind];
        it->late_ranks[kind] = -1;
        for (size_t i = 0; i < group->nodes.count; i++)
            if (group->nodes.items[i] == mishap->node)
                it->late_ranks[kind] =
                    (int)i * group->gpus + mishap->part % group->gpus;
    }
    struct sim_random tardy = sim_random_for(it->cluster->seed, "tardy", 0);
    it->tardy_rank = sim_random_below(&tardy, it->ranks);
}

/* The seconds from the probe's start to the end of the pass that completes the loop. */
static double foresee_end(struct passes it)
{
    double share;
    for (; it.ends_s < it.loop.startup_s + it.loop.seconds && !it.loop.is_wrong;
         plan_pass(&it))
        last_rank(&it, &share);
    return it.ends_s;
}

double sim_passes_begin(const struct sim_loop *loop, struct sim_call *call,
                        struct sim_answer *answer)
{
    const struct sim_group *group = loop->group;
    double one_s =
        sim_nccl_time_us(group, loop->op, sim_nccl_rate(group, loop->op), loop->size) /
        1e6;
    struct passes *it = memory_required(malloc(sizeof *it));
    *it = (struct passes){{print_passes, end_passes},
                          call->cluster,
                          call->history,
                          call->random,
                          .loop = *loop,
                          .ranks = (int)group->nodes.count * group->gpus,
                          .began_s = sim_soak_now(call),
                          .usual_s = one_s * (loop->iterations + loop->checks),
                          .ends_s = loop->startup_s};
    it->loop.group = NULL;
    find_late_ranks(it, group);
    sim_wander_on(&it->wander, 0, &it->random);
    plan_pass(it);
    double ends_s = foresee_end(*it);
    call->history->load_from_s = it->began_s + loop->startup_s;
    call->history->load_until_s = it->began_s + ends_s;
    call->history->rail_kb_s = (double)loop->size / 1e3 / one_s / group->gpus *
                               collective_bus_factor(loop->op, it->ranks);
    answer->sequel = &it->sequel;
    return ends_s - loop->startup_s;
}
