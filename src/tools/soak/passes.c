/* SPDX-License-Identifier: Apache-2.0
 * The passes of the collective loop. */
#include <math.h>

#include "tools/soak/book.h"

/* Bounds on a time, so that no figure derived from it overflows. */
#define SHORTEST_US 1e-3
#define LONGEST_US 1e12

static void see_last(struct soak_account *account, const json_t *json, double at_s)
{
    const struct rank_work *last =
        load_rank(account, json_get_integer(json, "last_rank", -1));
    double share = json_get_number(json, "last_share", -1);
    if (!last || !last->node || share < 0 || share > 100 ||
        !load_is_warm(account, at_s))
        return;
    laggards_move(account, at_s);
    last->node->last_share += share;
    account->open.window_passes++;
}

static void take_pass(struct soak_account *account, struct soak_member *member,
                      const json_t *json, const struct piece_line *line)
{
    struct leg_state *open = &account->open;
    struct soak_leg *leg = account_leg(account);
    int64_t number = json_get_integer(json, "pass", 0),
            count = json_get_integer(json, "passes", 1),
            size = json_get_integer(json, "size", 0);
    double ms = json_get_number(json, "t", -1),
           took_s = json_get_number(json, "took", -1) / 1e3,
           mean_us = json_get_number(json, "mean_us", 0),
           wrong = json_get_number(json, "wrong", -1);
    if (wrong > 0 && (number > open->number || !leg->wrong.count)) {
        double at_s = member_time(account, member, ms, line);
        incident_add(
            account->arena, &leg->wrong,
            (struct incident){at_s - fmax(took_s, 0), at_s, wrong, line->number});
    }
    if (number > 0 && number <= open->number)
        return;
    if (number < 1 || count != number - open->number)
        load_doubt(account, line->number, "a pass before this one is missing");
    open->number = number > 0 ? number : open->number;
    if (json_get_integer(json, "checked", 0) < 1 || wrong < 0) {
        load_doubt(account, line->number, "this pass did not check its data");
        return;
    }
    if (ms < 0 || took_s < 0 || size < 1 || (account->size && size != account->size) ||
        mean_us < SHORTEST_US || mean_us > LONGEST_US || !open->op ||
        (account->op && open->op != account->op) || !open->ranks.count) {
        load_doubt(account, line->number, "this pass does not fit its job");
        return;
    }
    count = count > 0 && count <= INT32_MAX ? count : 1;
    double at_s = load_advance(
        account, member, (struct advance){ms, took_s, mean_us * (double)count}, line);
    account->size = size;
    account->op = open->op;
    account->has_checked = true;
    leg->passes += count;
    load_add_rate(account,
                  (double)size / 1e9 *
                      collective_bus_factor(open->op, (int64_t)open->ranks.count),
                  mean_us / 1e6, at_s, line->number);
    see_last(account, json, at_s);
}

bool pass_take(struct soak_account *account, struct soak_member *member,
               const json_t *json, const struct piece_line *line)
{
    if (json_object_get(json, "pass") && !json_object_get(json, "wrong_rank") &&
        !json_object_get(json, "fault")) {
        take_pass(account, member, json, line);
        return false;
    }
    if (json_object_get(json, "shakedown")) {
        const char *op =
            json_get_text(json_array_get(json_object_get(json, "sweeps"), 0), "op");
        account->open.op = op ? collective_find(op) : NULL;
        member_time(account, member, 0, line);
    } else if (json_object_get(json, "first_rank")) {
        load_place_ranks(account, json_get_text(json, "node"),
                         json_get_integer(json, "first_rank", -1),
                         json_get_integer(json, "ranks", 0));
    }
    return true;
}
