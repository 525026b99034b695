/* SPDX-License-Identifier: Apache-2.0
 * The controller's lines of a leg: its members, their clocks and their endings. */
#include <math.h>

#include "base/text.h"
#include "tools/soak/book.h"

/* How long before the previous piece a line may have been printed. */
#define LONGEST_DELAY_S 5.0

double account_time(const struct soak_account *account, int64_t at_us)
{
    return (double)(at_us - account->course.began_us) / 1e6;
}

double member_time(const struct soak_account *account, struct soak_member *member,
                   double ms, const struct piece_line *line)
{
    const struct soak_leg *leg = account_leg(account);
    double latest_s = account_time(account, line->at_us);
    if (!member->has_clock)
        member->zero_s = fmax(member->zero_s, leg->piece_s - ms / 1e3);
    member->has_clock = true;
    double own_s = member->zero_s + ms / 1e3,
           earliest_s = leg->piece_s - LONGEST_DELAY_S;
    own_s = own_s < earliest_s ? earliest_s : own_s;
    return own_s > latest_s ? latest_s : own_s;
}

bool leg_lost_all(const struct soak_leg *leg)
{
    return leg->hosts > 1 && leg->lost_nodes == leg->hosts;
}

static void move_clock(struct soak_account *account, double at_s)
{
    struct soak_leg *leg = account_leg(account);
    leg->until_s = fmax(leg->until_s, at_s);
    account->now_s = fmax(account->now_s, at_s);
}

static void take_start(struct soak_account *account, const json_t *json,
                       const struct piece_line *line)
{
    struct leg_state *open = &account->open;
    const char *name = json_get_text(json, "node"), *tool = json_get_text(json, "tool");
    struct soak_node *node = name ? map_get(&account->nodes_by_name, name) : NULL;
    if (!node || node->leg != account_leg(account) ||
        line->member > account_leg(account)->hosts * MOST_COLUMNS)
        return;
    while (open->members.count <= line->member)
        VEC_PUSH(&open->arena, &open->members, NULL);
    if (open->members.items[line->member])
        return;
    struct soak_member *member = ARENA_NEW(&open->arena, struct soak_member);
    member->node = node;
    member->zero_s = account_time(account, line->at_us);
    if (text_equal(tool, "telemetry") && !node->has_sampler) {
        member->role = MEMBER_SAMPLER;
        node->has_sampler = true;
    } else if (text_equal(tool, account->course.load) && !open->has_leader) {
        member->role = MEMBER_LEADER;
        open->has_leader = true;
    }
    open->members.items[line->member] = member;
}

static void lose_node(struct soak_account *account, struct soak_node *node, double at_s,
                      unsigned line)
{
    struct soak_leg *leg = account_leg(account);
    struct absence *last = node->absences.count ? VEC_LAST(&node->absences) : NULL;
    if (node->lost_in == leg)
        return;
    node->lost_in = leg;
    leg->lost_nodes++;
    if (last && isnan(last->back_s) && !leg_lost_all(last->leg))
        return;
    if (last && isnan(last->back_s))
        last->back_s = at_s;
    VEC_PUSH(account->arena, &node->absences,
             (struct absence){fmin(node->sampled_s, at_s), at_s, NAN, leg, line});
}

/* A member that only exits with an error has mostly lost its leader. */
static void note_crash(struct soak_account *account, const struct soak_member *member,
                       enum ending ending, int code, const struct piece_line *line)
{
    struct soak_leg *leg = account_leg(account);
    double at_s = account_time(account, line->at_us);
    if (leg->crash.count > 0 ||
        !(ending == ENDING_SIGNAL || (ending == ENDING_EXIT && code)))
        return;
    leg->crash = (struct incident){
        at_s, at_s, 1, line->number,
        arena_printf(account->arena, "the load on %s %s", member->node->name,
                     ending_describe(&account->open.arena, ending, code))};
    leg->crashed_node = ending == ENDING_SIGNAL ? member->node->name : NULL;
}

/* The lines that were dropped are of time under load, unlike those of a gap. */
static void note_flood(struct soak_account *account, const struct soak_member *member,
                       unsigned line)
{
    if (member->role == MEMBER_LEADER)
        load_doubt(account, line, "the load printed too much, and lines were dropped");
    else if (member->role == MEMBER_SAMPLER)
        node_blind(member->node, line,
                   "the sampler printed too much, and lines were dropped");
}

static void take_end(struct soak_account *account, struct soak_member *member,
                     const json_t *json, const struct piece_line *line)
{
    struct soak_leg *leg = account_leg(account);
    const char *word = json_get_text(json, "ending");
    int ending = word ? text_index(word, ending_names) : -1,
        code = (int)json_get_integer(json, "code", 0);
    bool is_asked = json_is_true(json_object_get(json, "stopped"));
    double at_s = account_time(account, line->at_us);
    member->has_ended = true;
    if (member->role == MEMBER_LEADER) {
        leg->leader_ended_s = at_s;
        leg->has_finished = !is_asked && ending == ENDING_EXIT && code == 0;
    }
    if (ending == ENDING_FLOOD)
        note_flood(account, member, line->number);
    if (ending == ENDING_LOST || ending == ENDING_FLOOD || ending < 0)
        leg->lost_s = fmin(leg->lost_s, at_s);
    else if (!is_asked && member->role != MEMBER_SAMPLER)
        note_crash(account, member, (enum ending)ending, code, line);
    else if (!is_asked && !leg->has_finished && leg->crash.count == 0)
        leg->sampler_ended_s = fmin(leg->sampler_ended_s, at_s);
    if (ending == ENDING_LOST && !json_is_true(json_object_get(json, "restartable")))
        lose_node(account, member->node, at_s, line->number);
}

static void take_event(struct soak_account *account, struct soak_member *member,
                       const struct piece_line *line)
{
    struct soak_leg *leg = account_leg(account);
    json_t *json = piece_json(line);
    move_clock(account, account_time(account, line->at_us));
    if (line->kind == PIECE_START) {
        take_start(account, json, line);
    } else if (line->kind == PIECE_END && member && !member->has_ended) {
        take_end(account, member, json, line);
    } else if (line->kind == PIECE_OVER) {
        leg->is_over = true;
        leg->is_interrupted = json_is_true(json_object_get(json, "interrupted"));
    }
    json_decref(json);
}

/* A piece that was cut short takes the head of the next for a member's line. */
static bool is_garbled(const struct piece_line *line)
{
    return line->kind == PIECE_GARBLED ||
           (line->kind == PIECE_OUTPUT && *line->text == '{' &&
            text_starts(line->text, STREAM_MARK));
}

static void take_garbled(struct soak_account *account, unsigned line)
{
    static const char reason[] = "the stream of the soak has garbled lines";
    account_remark(account, SEVERITY_P2, NULL, line, "%s", reason);
    account_lose_lines(account, line, reason);
}

/* Many lines that were taken at one time fill several pieces, which count as one. */
static void see_piece(struct soak_account *account, int64_t at_us)
{
    struct soak_leg *leg = account_leg(account);
    if (account_time(account, at_us) > leg->in_hand_s) {
        leg->piece_s = leg->in_hand_s;
        leg->in_hand_s = account_time(account, at_us);
    }
}

void leg_take(struct soak_account *account, const struct piece_line *line)
{
    see_piece(account, line->at_us);
    struct soak_member *member = line->member < account->open.members.count
                                     ? account->open.members.items[line->member]
                                     : NULL;
    if (is_garbled(line))
        take_garbled(account, line->number);
    else if (line->kind != PIECE_OUTPUT)
        take_event(account, member, line);
    else if (member && member->role == MEMBER_SAMPLER)
        sampler_take(account, member, line);
    else if (member && member->role == MEMBER_LEADER)
        leader_take(account, member, line);
}

void leg_end_piece(struct soak_account *account, int64_t at_us)
{
    see_piece(account, at_us);
    move_clock(account, account_leg(account)->in_hand_s);
}

void leg_close(struct soak_account *account)
{
    struct soak_leg *leg = account_leg(account);
    laggards_move(account, NAN);
    VEC_EACH(node, &account->nodes)
        spans_add(account->arena, &(*node)->holes,
                  (struct span){node_shown_until(account, *node, false), leg->until_s},
                  SIZE_MAX);
    leg->outcome = leg_outcome(account->arena, account);
    leg->is_closed = true;
    arena_release(&account->open.arena);
    buffer_release(&account->open.kept);
    account->open = (struct leg_state){0};
}
