/* SPDX-License-Identifier: Apache-2.0
 * The steps and saves of the training job. Rank 0's are the job's. */
#include <math.h>

#include "base/text.h"
#include "tools/soak/book.h"

/* Past this, only the steps and saves of rank 0 are kept for the ledger. */
enum { ROOM_FOR_ALL_RANKS = 8 << 20 };
#define SHORTEST_STEP_S 1e-9

struct event {
    struct soak_account *account;
    struct soak_member *member;
    const json_t *json;
    const struct piece_line *line;
    int64_t rank, step;
    double t, ms, seconds;
};

static double time_of(const struct event *event)
{
    return member_time(event->account, event->member, event->ms, event->line);
}

static void take_header(const struct event *event)
{
    struct leg_state *open = &event->account->open;
    const json_t *job = json_object_get(event->json, "job");
    open->zero_t = event->t;
    open->hosts = json_copy_list(&open->arena, job, "hosts");
    open->tokens_per_rank = json_get_number(job, "tokens_per_rank", 0);
    member_time(event->account, event->member, 0, event->line);
}

static void take_launch(const struct event *event)
{
    struct soak_account *account = event->account;
    struct leg_state *open = &account->open;
    int64_t nodes = json_get_integer(event->json, "nodes", 0),
            each = nodes > 0 ? json_get_integer(event->json, "ranks", 0) / nodes : 0;
    laggards_move(account, NAN);
    if (open->ranks.count) {
        account_leg(account)->relaunched_s = time_of(event);
        account_leg(account)->fault_s = NAN;
    }
    open->ranks.count = 0;
    for (int64_t i = 0;
         each <= MOST_PARTS && i < nodes && (size_t)i < open->hosts.count; i++)
        load_place_ranks(account, open->hosts.items[i], i * each, each);
    open->is_alive = false;
    open->progress_ms = NAN;
    open->usual_s = 0;
    open->number = open->bad_step = open->commit_step = open->save_step = 0;
}

static void see_loss(const struct event *event)
{
    struct soak_account *account = event->account;
    const json_t *loss = json_object_get(event->json, "loss");
    account->has_checked |= json_is_number(loss);
    if (!json_is_null(loss) ||
        (account->open.bad_step && event->step <= account->open.bad_step))
        return;
    account->open.bad_step = event->step;
    incident_add(account->arena, &account_leg(account)->wrong,
                 (struct incident){time_of(event), time_of(event), 1,
                                   event->line->number, "a step had no finite loss"});
}

static void take_step(const struct event *event)
{
    struct soak_account *account = event->account;
    struct leg_state *open = &account->open;
    struct rank_work *rank = load_rank(account, event->rank);
    double steps = json_get_number(event->json, "steps", 1),
           compute_s = json_get_number(event->json, "compute", -1),
           tokens = json_get_number(event->json, "tokens",
                                    open->tokens_per_rank * (double)open->ranks.count);
    bool is_ordinary = !json_is_true(json_object_get(event->json, "warmup")) &&
                       !json_is_true(json_object_get(event->json, "traced"));
    see_loss(event);
    if (!rank || event->ms < 0 || event->seconds < SHORTEST_STEP_S || steps < 1)
        return;
    if (event->rank == 0 && event->step > open->number) {
        /* A job of your own need not tell of each step. */
        double since = open->number ? (double)(event->step - open->number) : steps,
               timed = event->seconds / steps * since,
               at_s = load_advance(
                   account, event->member,
                   (struct advance){event->ms, event->seconds, timed, !is_ordinary},
                   event->line);
        open->number = event->step;
        account_leg(account)->passes++;
        account->lacks_tokens |= !(tokens > 0);
        if (is_ordinary)
            load_add_rate(account, tokens > 0 ? tokens : steps, event->seconds, at_s,
                          event->line->number);
    }
    if (is_ordinary && compute_s >= 0 && load_is_warm(account, time_of(event))) {
        laggards_move(account, time_of(event));
        rank->compute_s += compute_s;
        rank->steps += steps;
    }
}

static void see_checkpoint(const struct event *event, double seconds)
{
    struct soak_account *account = event->account;
    double at_s = time_of(event);
    if (load_is_warm(account, at_s))
        level_add(&account->course.checkpoint_s, &account->checkpoint_weights,
                  account_bin(account, at_s), (float)seconds);
}

/* A save takes from its stall to its commit, and either may be told of first. */
static void take_pause(const struct event *event, bool is_save)
{
    struct leg_state *open = &event->account->open;
    if (event->rank != 0 || event->ms < 0 || event->seconds < 0 || !open->is_alive)
        return;
    load_advance(event->account, event->member,
                 (struct advance){event->ms, event->seconds, .is_pause = true},
                 event->line);
    if (!is_save)
        return;
    open->save_step = event->step;
    open->save_t = event->t - event->seconds;
    if (event->step == open->commit_step)
        see_checkpoint(event, event->seconds);
}

static void take_commit(const struct event *event)
{
    struct leg_state *open = &event->account->open;
    if (event->step <= open->commit_step)
        return;
    open->commit_step = event->step;
    event->account->commits++;
    if (event->step == open->save_step && event->t > open->save_t)
        see_checkpoint(event, event->t - open->save_t);
}

/* That a rank moved again after it was stuck decides who is blamed for a hang. */
static bool is_needed(const struct event *event, const char *name)
{
    static const char *const many[] = {"step", "save", "drain", "pause", NULL};
    struct leg_state *open = &event->account->open;
    struct rank_work *rank = load_rank(event->account, event->rank);
    bool was_stuck = rank && rank->is_stuck, is_many = text_index(name, many) >= 0;
    if (rank && (is_many || text_equal(name, "stuck")))
        rank->is_stuck = !is_many;
    return open->kept.length < ROOM_FOR_ALL_RANKS ||
           (is_many ? event->rank == 0 || was_stuck : !text_equal(name, "log"));
}

bool step_take(struct soak_account *account, struct soak_member *member,
               const json_t *json, const struct piece_line *line)
{
    struct leg_state *open = &account->open;
    const char *name = json_get_text(json, "train");
    double t = json_get_number(json, "t", 0);
    struct event event = {account,
                          member,
                          json,
                          line,
                          json_get_integer(json, "rank", -1),
                          json_get_integer(json, "step", 0),
                          t,
                          (t - open->zero_t) * 1e3,
                          json_get_number(json, "seconds", -1)};
    open->last_t = fmax(open->last_t, t);
    if (json_object_get(json, "shakedown"))
        take_header(&event);
    else if (text_equal(name, "launch"))
        take_launch(&event);
    else if (text_equal(name, "step"))
        take_step(&event);
    else if (text_equal(name, "save") || text_equal(name, "pause"))
        take_pause(&event, *name == 's');
    else if (text_equal(name, "commit"))
        take_commit(&event);
    return !name || is_needed(&event, name);
}
