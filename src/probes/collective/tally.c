/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/collective/tally.h"

#include <math.h>

#include "base/clock.h"
#include "probes/probe.h"

/* Of a count that a node sends, so that two add up. None takes from another's. */
#define MOST_WORDS (INT64_MAX / 2)

static json_t *rounded(double us)
{
    return json_quantity(round(us * 100) / 100);
}

static double number_at(const json_t *object, const char *key, size_t index)
{
    return json_number_value(json_array_get(json_object_get(object, key), index));
}

json_t *tally_part(int64_t row, int rank, double mean_us, const double *ended_us,
                   const double *came_us, int iterations)
{
    json_t *took = json_array(), *came = json_array(), *last = json_array();
    for (int i = 0; i < iterations; i++) {
        json_array_append_new(took, rounded(ended_us[i] - (i ? ended_us[i - 1] : 0)));
        json_array_append_new(came, rounded(came_us[i]));
        json_array_append_new(last, json_integer(rank));
    }
    return json_pack("{sI s[i] s[f] so so so s[]}", "row", (json_int_t)row, "ranks",
                     rank, "rank_us", mean_us, "iterations_us", took, "came_us", came,
                     "last_ranks", last, "wrongs");
}

static void add_to(json_t *object, const char *key, int64_t amount)
{
    int64_t sum = json_get_clamped(object, key, 0, MOST_WORDS) + amount;
    json_object_set_new(object, key, json_integer(sum));
}

static void copy_members(json_t *to, const json_t *from, const char *const *keys)
{
    for (; *keys; keys++)
        json_object_set(to, *keys, json_object_get(from, *keys));
}

void tally_add_check(json_t *part, const char *where, word checked, word wrong,
                     const struct mismatch *one)
{
    add_to(part, "checked", (int64_t)checked);
    add_to(part, "wrong", (int64_t)wrong);
    if (!wrong)
        return;
    json_t *line = json_pack("{si}", "wrong_rank", (int)number_at(part, "ranks", 0));
    copy_members(line, part,
                 (const char *const[]){"op", "repeat", "size", "buffers", NULL});
    json_object_update_new(
        line, json_pack("{ss sI sI so so}", "where", where, "count", (json_int_t)wrong,
                        "at", (json_int_t)one->at, "expected",
                        json_sprintf("0x%08llx", one->expected), "found",
                        json_sprintf("0x%08llx", one->found)));
    json_array_append_new(json_object_get(part, "wrongs"), line);
}

static void take_entry(json_t *row, const json_t *part, const char *key, size_t index)
{
    json_array_set(json_object_get(row, key), index,
                   json_array_get(json_object_get(part, key), index));
}

static void merge(json_t *row, const json_t *part)
{
    static const char *const lists[] = {"ranks", "rank_us", "wrongs"};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        json_array_extend(json_object_get(row, lists[i]),
                          json_object_get(part, lists[i]));
    add_to(row, "checked", json_get_clamped(part, "checked", 0, MOST_WORDS));
    add_to(row, "wrong", json_get_clamped(part, "wrong", 0, MOST_WORDS));
    if (json_get_integer(part, "began_us", 0) && !json_get_integer(row, "began_us", 0))
        copy_members(row, part, (const char *const[]){"began_us", NULL});
    if (json_object_get(part, "from_us"))
        copy_members(row, part, (const char *const[]){"from_us", "until_us", NULL});
    for (size_t i = 0; i < json_array_size(json_object_get(row, "came_us")); i++) {
        if (number_at(part, "iterations_us", i) > number_at(row, "iterations_us", i))
            take_entry(row, part, "iterations_us", i);
        if (number_at(part, "came_us", i) > number_at(row, "came_us", i)) {
            take_entry(row, part, "came_us", i);
            take_entry(row, part, "last_ranks", i);
        }
    }
}

json_t *tally_merge(json_t *pending, json_t *part, size_t ranks)
{
    char key[24];
    snprintf(key, sizeof key, "%lld", (long long)json_get_integer(part, "row", 0));
    json_t *row = json_object_get(pending, key);
    if (row)
        merge(row, part);
    else
        json_object_set(pending, key, row = part);
    if (json_array_size(json_object_get(row, "ranks")) < ranks)
        return NULL;
    json_incref(row);
    json_object_del(pending, key);
    return row;
}

void tally_print(FILE *out, const json_t *row)
{
    size_t index, ranks = json_array_size(json_object_get(row, "ranks"));
    json_t *line = json_object(), *means = json_array(), *wrong;
    double sum_us = 0;
    for (size_t i = 0; i < ranks; i++)
        json_array_append_new(means, json_null());
    for (size_t i = 0; i < ranks; i++) {
        double mean_us = number_at(row, "rank_us", i),
               rank = number_at(row, "ranks", i);
        if (rank >= 0 && rank < (double)ranks)
            json_array_set_new(means, (size_t)rank, rounded(mean_us));
        sum_us += mean_us;
    }
    copy_members(
        line, row,
        (const char *const[]){"op", "repeat", "asked", "size", "buffers", NULL});
    json_put_text(line, "began",
                  clock_format(json_get_integer(row, "began_us", 0)).text);
    json_object_set_new(line, "mean_us", rounded(sum_us / (double)ranks));
    copy_members(line, row, (const char *const[]){"iterations_us", "last_ranks", NULL});
    json_object_set_new(line, "rank_us", means);
    copy_members(line, row,
                 (const char *const[]){"timed_apart", "checked", "wrong", "from_us",
                                       "until_us", NULL});
    probe_print(out, line);
    json_array_foreach(json_object_get(row, "wrongs"), index, wrong)
        probe_print(out, json_incref(wrong));
}
