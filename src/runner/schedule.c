/* SPDX-License-Identifier: Apache-2.0 */
#include "runner/schedule.h"

#include <string.h>

#include "base/interrupt.h"
#include "base/map.h"
#include "base/text.h"
#include "runner/streaming.h"

enum { WAIT_MS = 250, COMMIT_US = 100000, MOST_TURNS = 2, LONGEST_TOKEN = 4096 };

enum slot_state { SLOT_WAITING, SLOT_BEGUN, SLOT_RUNNING, SLOT_OVER };

struct slot {
    struct turn turn;
    enum slot_state state;
    string_list nodes;
    const char *token;
    size_t next; /* the first member not yet started */
    int turns;
    int64_t deadline_us;
    bool cut_short;
    const char **tokens; /* of each leader that is ready */
    const struct schedule *schedule;
    struct streaming streaming; /* zeroed, unless the task is a stream */
};

struct scheduler {
    const struct schedule *schedule;
    struct executor *executor;
    struct arena arena;
    struct slot *slots;
    size_t count, finished, over, running;
    struct map held; /* node -> the claims on it */
    int64_t started_us, committed_us, done_ms, total_ms;
    bool stopping, freed;
};

static string_list *claims_on(struct scheduler *s, const char *node)
{
    struct map_entry *entry = map_entry(&s->arena, &s->held, node, strlen(node));
    return entry->value ? entry->value
                        : (entry->value = ARENA_NEW(&s->arena, string_list));
}

static bool is_free(struct scheduler *s, const struct slot *slot)
{
    const string_list *wanted = &slot->turn.task->claims;
    VEC_EACH(node, &slot->nodes)
        VEC_EACH(held, claims_on(s, *node))
            if ((wanted->count && (list_has(wanted, "*") || !strcmp(*held, "*"))) ||
                list_has(wanted, *held))
                return false;
    return true;
}

static void set_claims(struct scheduler *s, const struct slot *slot, bool take)
{
    VEC_EACH(node, &slot->nodes) {
        string_list *held = claims_on(s, *node);
        VEC_EACH(claim, &slot->turn.task->claims) {
            size_t at = 0;
            while (!take && at < held->count && held->items[at] != *claim)
                at++;
            if (take)
                VEC_PUSH(&s->arena, held, *claim);
            else if (at < held->count)
                held->items[at] = held->items[--held->count];
        }
    }
}

static bool is_stream(const struct slot *slot)
{
    return slot->turn.task->stream.tool != NULL;
}

static int put_piece(void *context, struct buffer *piece, struct error *err)
{
    struct slot *slot = context;
    const struct schedule *schedule = slot->schedule;
    return schedule->piece ? schedule->piece(schedule->context, &slot->turn, piece, err)
                           : 0;
}

static int begin(struct scheduler *s, struct slot *slot, struct error *err)
{
    const struct task *task = slot->turn.task;
    slot->turn.executions =
        ARENA_ARRAY(&s->arena, struct execution, task->members.count);
    for (size_t i = 0; i < task->members.count; i++)
        slot->turn.executions[i] =
            (struct execution){.member = &task->members.items[i],
                               .output_limit = task->output_limit,
                               .is_streamed = is_stream(slot)};
    slot->tokens = ARENA_ARRAY(&s->arena, const char *, task->members.count);
    if (is_stream(slot)) {
        slot->streaming = (struct streaming){task, slot->turn.executions, s->executor,
                                             slot, put_piece};
        streaming_open(&slot->streaming, &s->arena);
    }
    slot->state = SLOT_BEGUN;
    slot->next = 0;
    slot->token = "";
    slot->turns++;
    s->running++;
    set_claims(s, slot, true);
    int result = s->schedule->begin
                     ? s->schedule->begin(s->schedule->context, &slot->turn, err)
                     : 0;
    slot->streaming.is_failed = result < 0;
    return result;
}

static int begin_what_is_free(struct scheduler *s, struct error *err)
{
    int64_t until_us = s->schedule->until_us,
            now_us = s->executor->steady_us(s->executor);
    for (struct slot *slot = s->slots;
         (s->freed || s->stopping) && slot < s->slots + s->count; slot++) {
        if (slot->state != SLOT_WAITING)
            continue;
        /* What a stream has done counts, however short it is cut. */
        int64_t needs_us = is_stream(slot) ? 0 : slot->turn.task->estimate_ms * 1000;
        if (s->stopping || (until_us && now_us + needs_us > until_us)) {
            slot->state = SLOT_OVER;
            s->over++;
        } else if (is_free(s, slot) && begin(s, slot, err) < 0) {
            return -1;
        }
    }
    s->freed = false;
    return 0;
}

static string_list fill_token(struct arena *arena, const string_list *argv,
                              const char *token)
{
    string_list filled = {0};
    VEC_EACH(word, argv) {
        const char *at = strstr(*word, TASK_TOKEN);
        VEC_PUSH(arena, &filled,
                 at ? arena_printf(arena, "%.*s%s%s", (int)(at - *word), *word, token,
                                   at + strlen(TASK_TOKEN))
                    : *word);
    }
    return filled;
}

/* What follows `ready` on a whole line of the leader's output, or NULL. */
static const char *find_token(struct arena *arena, struct execution *leader)
{
    const char *ready = leader->member->ready, *text = buffer_text(&leader->result.out);
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        if (text_starts(text, ready) && end - text < LONGEST_TOKEN)
            return text_trim(arena_strndup(arena, text + strlen(ready),
                                           (size_t)(end - text) - strlen(ready)));
    return NULL;
}

/* It is kept, since a stream's lines leave the buffer. */
static const char *token_of(struct scheduler *s, struct slot *slot,
                            struct execution *leader)
{
    const char **token = &slot->tokens[leader - slot->turn.executions];
    return *token ? *token : (*token = find_token(&s->arena, leader));
}

static bool went_well(const struct execution *execution)
{
    return execution->result.ending == ENDING_EXIT && execution->result.code == 0;
}

/* Only a stream needs its background members for as long as it lasts. */
static bool is_broken(const struct slot *slot)
{
    bool broken = slot->cut_short || slot->streaming.has_flood;
    for (size_t i = 0; !broken && i < slot->turn.task->members.count; i++) {
        const struct execution *each = &slot->turn.executions[i];
        broken = each->done && !each->stopping &&
                 (each->member->is_background ? is_stream(slot) : !went_well(each));
    }
    return broken;
}

static bool leads_in_background(const struct execution *execution)
{
    return execution->member->ready && execution->member->is_background;
}

/* Background leaders that follow one another start together, and the next member waits
 * for them all. Returns whether it may now start, or be given up for lack of a token.
 */
static bool await_leaders(struct scheduler *s, struct slot *slot)
{
    struct execution *first = slot->turn.executions, *next = first + slot->next;
    if (next == first || !next[-1].started || !next[-1].member->ready ||
        (leads_in_background(next) && leads_in_background(next - 1)))
        return true;
    struct execution *leader = next - 1;
    while (leader > first && leads_in_background(leader) &&
           leads_in_background(leader - 1))
        leader--;
    for (; leader < next; leader++)
        if (!(slot->token = token_of(s, slot, leader)))
            return leader->done;
    return true;
}

static void start_members(struct scheduler *s, struct slot *slot)
{
    struct execution *executions = slot->turn.executions;
    bool is_over = slot->cut_short || (is_stream(slot) && is_broken(slot));
    for (; slot->next < slot->turn.task->members.count; slot->next++) {
        struct execution *execution = &executions[slot->next];
        if (!await_leaders(s, slot))
            return;
        const char *token = slot->token;
        if (!token || is_over) {
            *execution = (struct execution){
                .member = execution->member,
                .result.ending = ENDING_LOST,
                .done = true,
                .cause = "the process that it waits for never became ready"};
            continue;
        }
        int64_t left_ms =
            (slot->deadline_us - s->executor->steady_us(s->executor)) / 1000;
        execution->argv = fill_token(&s->arena, &execution->member->argv, token);
        execution->deadline_ms = left_ms > 1 ? left_ms : 1;
        execution->started = true;
        s->executor->start(s->executor, execution);
    }
}

/* Background members end with the others, and all end when one of them goes wrong:
 * a server would wait in vain for a client that has died. Returns whether all are done.
 */
static bool stop_what_is_over(struct scheduler *s, struct slot *slot)
{
    struct execution *first = slot->turn.executions,
                     *end = first + slot->turn.task->members.count;
    bool work_is_done = true, broken = is_broken(slot), all_done = true;
    for (const struct execution *each = first; each < end; each++) {
        work_is_done &= each->done || each->member->is_background;
        all_done &= each->done;
    }
    for (struct execution *each = first; each < end; each++) {
        if (each->started && !each->done && !each->stopping &&
            (broken || work_is_done)) {
            each->stopping = true;
            s->executor->stop(s->executor, each);
        }
    }
    return all_done;
}

/* An end that we asked for is no fault of the member's own. */
static void excuse_stopped(struct execution *execution)
{
    if (!execution->stopping || execution->result.ending > ENDING_SIGNAL ||
        went_well(execution))
        return;
    bool expected = execution->member->is_background;
    execution->result.ending = expected ? ENDING_EXIT : ENDING_LOST;
    execution->result.code = 0;
    execution->cause =
        expected ? NULL : "it was stopped when another process of its task went wrong";
}

static int finish(struct scheduler *s, struct slot *slot, struct error *err)
{
    const struct task *task = slot->turn.task;
    bool again = false;
    int result = 0;
    for (size_t i = 0; !is_stream(slot) && i < task->members.count; i++) {
        again |= slot->turn.executions[i].restartable && slot->turns < MOST_TURNS;
        excuse_stopped(&slot->turn.executions[i]);
    }
    bool is_whole = !again && !slot->cut_short;
    if (s->schedule->finish &&
        (is_stream(slot) ? !slot->streaming.is_failed : is_whole))
        result = s->schedule->finish(s->schedule->context, &slot->turn, err);
    if (is_whole) {
        s->finished++;
        s->done_ms += task->estimate_ms;
    }
    for (size_t i = 0; i < task->members.count; i++)
        process_result_release(&slot->turn.executions[i].result);
    set_claims(s, slot, false);
    slot->state = again ? SLOT_WAITING : SLOT_OVER;
    s->over += !again;
    s->running--;
    s->freed = true;
    return result;
}

static int take_piece(struct scheduler *s, struct slot *slot, bool is_over,
                      struct error *err)
{
    for (size_t i = 0; i < slot->next; i++)
        if (slot->turn.executions[i].member->ready)
            token_of(s, slot, &slot->turn.executions[i]);
    return streaming_take(&slot->streaming,
                          !is_over          ? STREAM_GOES_ON
                          : slot->cut_short ? STREAM_IS_INTERRUPTED
                                            : STREAM_IS_OVER,
                          err);
}

static int tend(struct scheduler *s, struct error *err)
{
    int result = 0;
    struct error later;
    for (struct slot *slot = s->slots; slot < s->slots + s->count; slot++) {
        if (slot->state == SLOT_BEGUN) {
            slot->state = SLOT_RUNNING;
            slot->deadline_us = s->executor->steady_us(s->executor) +
                                slot->turn.task->deadline_ms * 1000;
        }
        if (slot->state != SLOT_RUNNING)
            continue;
        slot->cut_short |= s->stopping;
        start_members(s, slot);
        bool is_due = is_stream(slot) && streaming_watch(&slot->streaming),
             is_over = stop_what_is_over(s, slot);
        if ((is_due || (is_over && is_stream(slot))) &&
            take_piece(s, slot, is_over, result < 0 ? &later : err) < 0)
            result = -1;
        if (is_over && finish(s, slot, result < 0 ? &later : err) < 0)
            result = -1;
    }
    return result;
}

/* A stream needs no look until its next piece, or the end of the budget. */
static int64_t wait_ms(const struct scheduler *s)
{
    int64_t now_us = s->executor->steady_us(s->executor),
            next_us = s->schedule->until_us && !s->stopping ? s->schedule->until_us + 1
                                                            : INT64_MAX;
    for (const struct slot *slot = s->slots; slot < s->slots + s->count; slot++) {
        if (slot->state != SLOT_RUNNING)
            continue;
        if (!is_stream(slot) || slot->streaming.is_failed)
            return WAIT_MS;
        next_us = slot->streaming.due_us < next_us ? slot->streaming.due_us : next_us;
    }
    return next_us == INT64_MAX ? WAIT_MS
           : next_us > now_us   ? (next_us - now_us + 999) / 1000
                                : 1;
}

static void tell_progress(const struct scheduler *s, int64_t estimate_ms)
{
    int64_t spent_ms = (s->executor->steady_us(s->executor) - s->started_us) / 1000;
    /* The plan's estimate at first; then the pace so far. */
    int64_t left_ms =
        s->done_ms ? (int64_t)((double)spent_ms * (double)(s->total_ms - s->done_ms) /
                               (double)s->done_ms)
                   : estimate_ms - spent_ms;
    if (s->schedule->progress)
        s->schedule->progress(s->schedule->context, s->finished, s->count,
                              left_ms > 0 ? left_ms : 0);
}

/* A start is on record before it happens. Ends that come close together share one wait
 * for the disk. */
static int commit_if_due(struct scheduler *s, bool has_begun, struct error *err)
{
    int64_t now_us = s->executor->steady_us(s->executor);
    if (!s->schedule->commit ||
        (!has_begun && s->running && now_us - s->committed_us < COMMIT_US))
        return 0;
    s->committed_us = now_us;
    return s->schedule->commit(s->schedule->context, err);
}

int schedule_run(const struct schedule *schedule, const task_list *tasks,
                 struct error *err)
{
    struct executor *executor = schedule->executor;
    struct scheduler s = {schedule, executor, .count = tasks->count, .freed = true,
                          .started_us = executor->steady_us(executor)};
    int64_t estimate_ms = schedule_estimate_ms(tasks);
    struct error later;
    bool failed = false;
    s.slots = ARENA_ARRAY(&s.arena, struct slot, s.count);
    for (size_t i = 0; i < s.count; i++) {
        s.slots[i] = (struct slot){.turn.task = &tasks->items[i],
                                   .schedule = schedule,
                                   .nodes = task_nodes(&s.arena, &tasks->items[i])};
        s.total_ms += tasks->items[i].estimate_ms;
    }
    for (bool ended_some = true; s.over < s.count || ended_some;) {
        s.stopping =
            failed || interrupt_requested() ||
            (schedule->until_us && executor->steady_us(executor) > schedule->until_us);
        size_t running = s.running;
        failed |= begin_what_is_free(&s, failed ? &later : err) < 0;
        failed = failed || commit_if_due(&s, s.running > running, err) < 0;
        s.stopping |= failed;
        running = s.running;
        failed |= tend(&s, failed ? &later : err) < 0;
        tell_progress(&s, estimate_ms);
        ended_some = s.running < running;
        if (s.running && !ended_some)
            executor->wait(executor, wait_ms(&s));
    }
    arena_release(&s.arena);
    return failed ? -1 : (int)(s.count - s.finished);
}

int64_t schedule_estimate_ms(const task_list *tasks)
{
    struct arena arena = {0};
    struct map loads = {0};
    int64_t longest_ms = 0;
    VEC_EACH(task, tasks) {
        string_list nodes = task_nodes(&arena, task);
        longest_ms = task->estimate_ms > longest_ms ? task->estimate_ms : longest_ms;
        VEC_EACH(node, &nodes) {
            VEC_EACH(claim, &task->claims) {
                uint64_t key = hash_text(hash_text(0, *node), *claim);
                struct map_entry *entry = map_entry(&arena, &loads, &key, sizeof key);
                int64_t *load_ms = entry->value
                                       ? entry->value
                                       : (entry->value = ARENA_NEW(&arena, int64_t));
                *load_ms += task->estimate_ms;
                longest_ms = *load_ms > longest_ms ? *load_ms : longest_ms;
            }
        }
    }
    arena_release(&arena);
    return longest_ms;
}
