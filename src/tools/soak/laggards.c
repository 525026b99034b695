/* SPDX-License-Identifier: Apache-2.0
 * For which nodes the others waited, in windows of one bin. */
#include <math.h>

#include "base/stats.h"
#include "tools/soak/book.h"

/* Some rank is always last. One is waited for if it works this much longer than the
 * median node's slowest. */
#define LONGER_WORK 1.05

static void weigh_work(struct soak_account *account)
{
    struct arena scratch = {0};
    VEC(double) works = {0};
    VEC_EACH(node, &account->nodes)
        (*node)->last_share = NAN;
    VEC_EACH(rank, &account->open.ranks) {
        if (rank->node && rank->steps > 0)
            rank->node->last_share =
                fmax(rank->node->last_share, rank->compute_s / rank->steps);
        rank->compute_s = rank->steps = 0;
    }
    VEC_EACH(node, &account->nodes)
        if (!isnan((*node)->last_share))
            VEC_PUSH(&scratch, &works, (*node)->last_share);
    double usual_s = works.count > 2    ? stats_median(works.items, works.count)
                     : works.count == 2 ? fmin(works.items[0], works.items[1])
                                        : NAN;
    VEC_EACH(node, &account->nodes)
        (*node)->last_share = isnan(usual_s + (*node)->last_share)          ? NAN
                              : (*node)->last_share > LONGER_WORK * usual_s ? 100
                                                                            : 0;
    arena_release(&scratch);
}

static void close_window(struct soak_account *account)
{
    struct leg_state *open = &account->open;
    size_t bin = account_bin(account, open->window_s);
    if (account->is_training)
        weigh_work(account);
    double passes = account->is_training ? 1 : open->window_passes;
    VEC_EACH(entry, &account->nodes) {
        struct soak_node *node = *entry;
        if (node->leg == account_leg(account) && passes > 0)
            level_add(&node->series[NODE_LAST], &node->weights[NODE_LAST], bin,
                      (float)(node->last_share / passes));
        node->last_share = 0;
    }
    open->window_passes = 0;
    open->window_s = NAN;
}

void laggards_move(struct soak_account *account, double at_s)
{
    struct leg_state *open = &account->open;
    double bin_s = account->course.bin_s;
    if (!isnan(open->window_s) &&
        (isnan(at_s) || floor(at_s / bin_s) > floor(open->window_s / bin_s)))
        close_window(account);
    if (isnan(open->window_s))
        open->window_s = at_s;
}
