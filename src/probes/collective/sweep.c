/* SPDX-License-Identifier: Apache-2.0 */
/* A rank's way through the plan, in the order of nccl-tests. */

#include "base/clock.h"
#include "base/text.h"
#include "probes/collective/rank.h"
#include "probes/collective/tally.h"

/* An event between two calls costs a few microseconds: 1% of this. */
enum { SHORT_CALL_US = 300 };
/* A loop tells of its passes this often, with the times of about so many iterations. */
enum { FOLD_US = 1000000, FOLDED_TIMES = 100 };

struct sweeper {
    struct rank *rank;
    int warmup, iterations, checks;
    const json_t *hook; /* NULL unless it names this rank */
    struct call_times times;
    int64_t rows;
    word passes;
};

/* What the checks of one row found in one buffer. */
struct finding {
    const char *where;
    word checked, wrong;
    struct mismatch one;
};

static void check(struct rank *rank, const struct region *region, struct finding *found)
{
    struct mismatch one = {0};
    word wrong = data_check(rank, region, &one);
    if (wrong && !found->wrong)
        found->one = one;
    found->wrong += wrong;
    found->checked += region->count;
}

static void use_hook(struct sweeper *sweeper, const struct region *region,
                     const char *where)
{
    if (text_equal(json_get_text(sweeper->hook, "where"), where))
        data_corrupt(sweeper->rank, region,
                     (word)json_get_integer(sweeper->hook, "at", 0));
}

static void check_once(struct sweeper *sweeper, const struct calls *calls,
                       struct finding *in_input, struct finding *in_result)
{
    struct rank *rank = sweeper->rank;
    const struct shape *shape = &calls->shape;
    struct region input = {rank->send, shape->send_count, shape->input},
                  result = {rank->receive, shape->receive_count, shape->result};
    if (calls->in_place) {
        input.start = rank->receive + shape->send_offset * ELEMENT;
        result.start += shape->receive_offset * ELEMENT;
    }
    input.values.pass = result.values.pass = ++sweeper->passes;
    data_write(rank, &(struct region){result.start, result.count, {VALUES_POISON}});
    if (shape->gives) {
        data_write(rank, &input);
        use_hook(sweeper, &input, in_input->where);
    }
    /* In place, the call writes over its input. */
    if (shape->gives && calls->in_place)
        check(rank, &input, in_input);
    GPU(rank, finish, );
    calls_run(rank, calls, 1, NULL);
    if (shape->gives && !calls->in_place)
        check(rank, &input, in_input);
    if (shape->takes) {
        use_hook(sweeper, &result, in_result->where);
        check(rank, &result, in_result);
    }
}

/* Returns whether anything is wrong. */
static bool check_row(struct sweeper *sweeper, const struct calls *calls,
                      struct finding found[2])
{
    for (int i = 0; i < sweeper->checks; i++)
        check_once(sweeper, calls, &found[0], &found[1]);
    return found[0].wrong || found[1].wrong;
}

static void describe_row(json_t *part, const struct calls *calls, int repeat,
                         bool ends_sweep, const struct finding found[2])
{
    const struct shape *shape = &calls->shape;
    json_object_update_new(
        part,
        json_pack("{ss si sI sI ss sb}", "op", op_names[shape->op], "repeat", repeat,
                  "asked", (json_int_t)shape->asked, "size", (json_int_t)shape->size,
                  "buffers", calls->in_place ? "in-place" : "out-of-place",
                  "ends_sweep", ends_sweep));
    for (size_t i = 0; i < 2; i++)
        tally_add_check(part, found[i].where, found[i].checked, found[i].wrong,
                        &found[i].one);
}

/* Events would lengthen short calls, so those run twice: bare for the mean, and then
 * with events for each iteration's time. */
static json_t *time_row(struct sweeper *sweeper, const struct calls *calls)
{
    struct rank *rank = sweeper->rank;
    int count = sweeper->iterations;
    bool apart = calls_vote(rank, calls_run(rank, calls, 1, NULL) < SHORT_CALL_US);
    int64_t began_us = clock_now_us();
    double took_us = calls_run(rank, calls, count, apart ? NULL : &sweeper->times);
    if (apart) {
        calls_vote(rank, true);
        calls_run(rank, calls, count, &sweeper->times);
    }
    int64_t ended_us = clock_now_us();
    json_t *part = tally_part(sweeper->rows++, rank->number, took_us / count,
                              sweeper->times.ended_us, sweeper->times.came_us, count);
    json_put_number(part, "began_us", (double)began_us);
    if (rank->number == 0) { /* so that all rows are on one clock, the leader's */
        json_put_number(part, "from_us", (double)began_us);
        json_put_number(part, "until_us", (double)ended_us);
    }
    json_put_bool(part, "timed_apart", apart);
    return part;
}

static void run_row(struct sweeper *sweeper, const struct calls *calls, int repeat,
                    bool ends_sweep)
{
    struct finding found[] = {{"input"}, {"result"}};
    json_t *part = time_row(sweeper, calls);
    check_row(sweeper, calls, found);
    describe_row(part, calls, repeat, ends_sweep, found);
    rank_tell(sweeper->rank, part);
}

/* Repeat 0 is the warm-up. */
static void run_sizes(struct sweeper *sweeper, enum op op, const json_t *sizes,
                      int repeat)
{
    struct rank *rank = sweeper->rank;
    size_t count = json_array_size(sizes);
    for (size_t i = 0; i < count; i++) {
        struct calls calls = {shape_of(op, json_integer_value(json_array_get(sizes, i)),
                                       rank->number, rank->count),
                              .room =
                                  json_integer_value(json_array_get(sizes, count - 1))};
        if (calls.shape.size == 0)
            continue;
        board_set(&rank->board->op, op);
        board_set(&rank->board->size, calls.shape.size);
        if (repeat == 0) {
            calls_run(rank, &calls, sweeper->warmup, &sweeper->times);
            continue;
        }
        run_row(sweeper, &calls, repeat, i + 1 == count && !calls.shape.has_in_place);
        calls.in_place = true;
        if (calls.shape.has_in_place)
            run_row(sweeper, &calls, repeat, i + 1 == count);
    }
}

/* Time one pass, and put its iterations after those that are kept. Returns how long. */
static double time_pass(struct sweeper *sweeper, const struct calls *calls, int *kept)
{
    bool is_kept = *kept < FOLDED_TIMES;
    struct call_times times = {sweeper->times.ended_us + *kept,
                               sweeper->times.came_us + *kept};
    double took_us = calls_run(sweeper->rank, calls, sweeper->iterations, &times);
    for (int i = 0; *kept && i < sweeper->iterations; i++)
        times.ended_us[i] += times.ended_us[-1];
    *kept += is_kept ? sweeper->iterations : 0;
    return took_us;
}

/* Run passes until rank 0 says that it is time, or any rank has wrong data; and tell of
 * them as one row. Returns whether this rank has. */
static bool run_passes(struct sweeper *sweeper, const struct calls *calls,
                       int64_t until_us, int64_t *done)
{
    struct rank *rank = sweeper->rank;
    struct finding found[] = {{"input"}, {"result"}};
    int count = 0, kept = 0;
    double took_us = 0;
    for (bool is_due = false; !is_due; count++) {
        took_us += time_pass(sweeper, calls, &kept);
        bool is_wrong = check_row(sweeper, calls, found);
        /* At once, and apart: what spoils data may spoil the vote, and hang the job. */
        if (is_wrong) {
            json_t *alone = tally_part(0, rank->number, 0, NULL, NULL, 0);
            describe_row(alone, calls, 1, false, found);
            rank_tell(rank,
                      json_pack("{sO}", "wrongs", json_object_get(alone, "wrongs")));
            json_decref(alone);
        }
        is_due = calls_vote(rank, is_wrong || (rank->number == 0 &&
                                               clock_steady_us() >= until_us)) ||
                 is_wrong;
    }
    json_t *part =
        tally_part(sweeper->rows, rank->number, took_us / count / sweeper->iterations,
                   sweeper->times.ended_us, sweeper->times.came_us, kept);
    /* The first row brings NCCL's lines on the channels that it has connected by now.
     */
    describe_row(part, calls, 1, sweeper->rows++ == 0, found);
    json_put_number(part, "pass", (double)(*done += count));
    json_put_number(part, "passes", count);
    rank_tell(rank, part);
    return found[0].wrong || found[1].wrong;
}

/* Each vote is also the barrier before the next pass. */
static void run_loop(struct sweeper *sweeper, const json_t *sweep, double seconds)
{
    struct rank *rank = sweeper->rank;
    enum op op = (enum op)text_index(json_get_text(sweep, "op"), op_names);
    const json_t *sizes = json_object_get(sweep, "sizes");
    int64_t size = json_integer_value(json_array_get(sizes, 0)), done = 0;
    struct calls calls = {shape_of(op, size, rank->number, rank->count), .room = size};
    if (calls.shape.size == 0)
        rank_skip(rank, "%s of %lld B rounds to nothing", op_names[op],
                  (long long)size);
    run_sizes(sweeper, op, sizes, 0);
    calls_vote(rank, false);
    int64_t end_us = clock_steady_us() + (int64_t)(seconds * 1e6);
    for (bool is_over = false; !is_over;) {
        int64_t until_us = clock_steady_us() + FOLD_US;
        bool is_wrong =
            run_passes(sweeper, &calls, until_us < end_us ? until_us : end_us, &done);
        is_over = calls_vote(rank, is_wrong || (rank->number == 0 &&
                                                clock_steady_us() >= end_us)) ||
                  is_wrong;
    }
}

void sweeps_run(struct rank *rank, const json_t *plan)
{
    const json_t *hook = json_object_get(plan, "corrupt"), *sweep;
    struct sweeper sweeper = {
        .rank = rank,
        .warmup = (int)json_get_integer(plan, "warmup", 0),
        .iterations = (int)json_get_integer(plan, "iterations", 1),
        .checks = (int)json_get_integer(plan, "checks", 1),
        .hook = json_get_integer(hook, "rank", -1) == rank->number ? hook : NULL};
    size_t index,
        most = (size_t)sweeper.warmup + 2 * (size_t)sweeper.iterations + FOLDED_TIMES;
    sweeper.times = (struct call_times){ARENA_ARRAY(&rank->arena, double, most),
                                        ARENA_ARRAY(&rank->arena, double, most)};
    if (json_object_get(plan, "loop")) {
        run_loop(&sweeper, json_array_get(json_object_get(plan, "sweeps"), 0),
                 json_get_number(plan, "loop", 0));
        return;
    }
    json_array_foreach(json_object_get(plan, "sweeps"), index, sweep)
        for (int repeat = 0; repeat <= json_get_integer(sweep, "repeats", 1); repeat++)
            run_sizes(&sweeper,
                      (enum op)text_index(json_get_text(sweep, "op"), op_names),
                      json_object_get(sweep, "sizes"), repeat);
}
