/* SPDX-License-Identifier: Apache-2.0
 * What both loads share: progress, rates, ranks, and the lines that are kept. */
#include <math.h>

#include "base/text.h"
#include "tools/soak/book.h"

enum { MOST_RANKS = 1 << 20, MOST_SPANS = 1 << 16, MIB = 1 << 20 };
enum { ROOM_MIB = 48, RESERVE_MIB = 8 };
/* The load has stalled if it takes this many times as long as the last time, and a
 * sampler would have left a gap too. */
#define STALL_FACTOR 5
#define SHORTEST_STALL_S 2.0

static double stall_s(const struct soak_account *account)
{
    double usual_s = account->open.usual_s,
           least_s = fmax(SHORTEST_STALL_S, MOST_INTERVALS * account->interval_s);
    return usual_s > 0 ? fmin(account->wait_s, fmax(least_s, STALL_FACTOR * usual_s))
                       : account->wait_s;
}

static void add_loaded(struct soak_account *account, struct span span)
{
    const struct soak_leg *leg = account_leg(account);
    struct span *last =
        account->loaded.count > leg->first_span ? VEC_LAST(&account->loaded) : NULL;
    span.from_s = fmax(span.from_s, leg->fresh_s);
    if (last && span.from_s <= last->until_s)
        last->until_s = fmax(last->until_s, span.until_s);
    else if (span.until_s > span.from_s && account->loaded.count < MOST_SPANS)
        VEC_PUSH(account->arena, &account->loaded, span);
}

/* A stall becomes usual only as far as the rate shows it. Else a load that stalled
 * before each pass would seem busy, and as fast as ever. */
static void see_pace(struct leg_state *open, double seconds, double limit_s,
                     double timed)
{
    if (open->usual_s > 0 && seconds > limit_s) {
        open->usual_s =
            fmin(seconds, open->steady_s * fmax(1, timed / open->steady_timed));
        return;
    }
    open->usual_s = open->steady_s = seconds;
    open->steady_timed = timed;
}

double load_advance(struct soak_account *account, struct soak_member *member,
                    struct advance advance, const struct piece_line *line)
{
    struct leg_state *open = &account->open;
    struct soak_leg *leg = account_leg(account);
    double at_s = member_time(account, member, advance.ms, line),
           limit_s = advance.is_pause ? account->wait_s : stall_s(account),
           own_s = (advance.ms - open->progress_ms) / 1e3;
    bool follows = own_s <= limit_s && at_s - leg->progress_s <= limit_s;
    double from_s = follows ? leg->progress_s
                    : advance.took_s <= limit_s
                        ? fmax(at_s - advance.took_s, member->zero_s)
                        : at_s;
    add_loaded(account, (struct span){from_s, at_s});
    if (!open->is_alive)
        VEC_PUSH(account->arena, &account->course.lives,
                 (struct course_life){from_s, at_s});
    open->is_alive = true;
    open->progress_ms = advance.ms;
    if (!advance.is_pause)
        see_pace(open, fmax(own_s, advance.took_s), limit_s, advance.timed);
    leg->progress_s = fmax(leg->progress_s, at_s);
    /* A checkpoint may follow any step. */
    leg->next_s =
        leg->progress_s + (account->is_training ? account->wait_s : stall_s(account));
    VEC_LAST(&account->course.lives)->until_s = leg->progress_s;
    return at_s;
}

/* The leader's lines of the piece in hand may be yet to come. */
bool load_is_warm(const struct soak_account *account, double at_s)
{
    if (!account->open.is_alive)
        return false;
    const struct course_life *life = VEC_LAST(&account->course.lives);
    const struct soak_leg *leg = account_leg(account);
    return at_s >= life->from_s + account->warmup_s && at_s >= leg->fresh_s &&
           (at_s <= life->until_s ||
            (isnan(leg->leader_ended_s) &&
             fmin(at_s, leg->piece_s) <= life->until_s + stall_s(account)));
}

static void add_to_sums(struct rate_sums *sums, double work, double seconds)
{
    double rate = work / seconds, off = rate - sums->mean;
    sums->count++;
    sums->mean += off / sums->count;
    sums->squares += off * (rate - sums->mean);
    sums->work += work;
    sums->seconds += seconds;
}

void load_add_rate(struct soak_account *account, double work, double seconds,
                   double at_s, unsigned line)
{
    double rate = account->rate = work / seconds;
    if (!load_is_warm(account, at_s))
        return;
    add_to_sums(&account->rates, work, seconds);
    if (account->open.save_step <= account->open.commit_step)
        add_to_sums(&account->calm_rates, work, seconds);
    account->rate_line = line;
    level_add(&account->course.rate, &account->rate_weights, account_bin(account, at_s),
              (float)rate);
}

void load_doubt(struct soak_account *account, unsigned line, const char *reason)
{
    account->open.progress_ms = NAN;
    if (account->unproven)
        return;
    account->unproven = reason;
    account->unproven_line = line;
}

void load_place_ranks(struct soak_account *account, const char *node, int64_t first,
                      int64_t count)
{
    struct leg_state *open = &account->open;
    if (first < 0 || count < 1 || first > MOST_RANKS || count > MOST_RANKS - first)
        return;
    while (open->ranks.count < (size_t)(first + count))
        VEC_PUSH(&open->arena, &open->ranks, (struct rank_work){0});
    for (int64_t rank = first; rank < first + count; rank++)
        open->ranks.items[rank] =
            (struct rank_work){node ? map_get(&account->nodes_by_name, node) : NULL};
}

struct rank_work *load_rank(const struct soak_account *account, int64_t rank)
{
    return (size_t)rank < account->open.ranks.count ? &account->open.ranks.items[rank]
                                                    : NULL;
}

static bool tells_of_trouble(const json_t *json)
{
    static const char *const events[] = {"fault", "silent", "lost", NULL};
    const char *event = json_get_text(json, "train");
    return event
               ? text_index(event, events) >= 0 ||
                     (text_equal(event, "exit") && !json_object_get(json, "stopped") &&
                      json_get_integer(json, "code", -1) != 0)
               : json_get_text(json, "fault") != NULL;
}

static void keep(struct soak_account *account, const json_t *json,
                 const struct piece_line *line)
{
    struct leg_state *open = &account->open;
    struct soak_leg *leg = account_leg(account);
    bool is_trouble = tells_of_trouble(json), is_end = json_get_text(json, "end"),
         is_vital = is_trouble || is_end || json_object_get(json, "wrong_rank") ||
                    text_equal(json_get_text(json, "train"), "exit");
    if (is_trouble)
        leg->fault_s = fmin(leg->fault_s, account_time(account, line->at_us));
    if (open->kept.length + line->length >
        (size_t)(ROOM_MIB + (is_vital ? RESERVE_MIB : 0)) * MIB) {
        open->has_dropped = true;
        return;
    }
    open->has_end = is_end;
    buffer_add(&open->kept, line->text, line->length + 1);
    VEC_PUSH(&open->arena, &open->kept_lines, line->number);
}

void leader_take(struct soak_account *account, struct soak_member *member,
                 const struct piece_line *line)
{
    if (*line->text != '{' || account->open.has_end)
        return;
    json_t *json = piece_json(line);
    if (!json)
        load_doubt(account, line->number, "this line of the load is garbled");
    else if ((account->is_training ? step_take : pass_take)(account, member, json,
                                                            line))
        keep(account, json, line);
    json_decref(json);
}
