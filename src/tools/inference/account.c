/* SPDX-License-Identifier: Apache-2.0
 * Takes in the probe's lines, and gives each request its outcome. */
#include <stdlib.h>
#include <string.h>

#include "analysis/inference/traffic.h"
#include "base/text.h"
#include "tools/inference/account_parts.h"
#include "tools/inference/server.h"

enum { DEFAULT_LAG_US = 25000, LARGEST_STATUS = 999, FIRST_CAPACITY = 256 };
#define LATEST_US 1000000000000000LL
#define LARGEST_COUNT 1000000000

static const char *const endings[] = {"finish",  "status", "error",       "cut",
                                      "garbled", "broken", "unreachable", "timeout",
                                      "stopped", "local",  NULL};

void account_say(struct inference_account *account, struct account_remark *remark,
                 unsigned line, const char *format, ...)
{
    if (remark->text)
        return;
    va_list args;
    va_start(args, format);
    *remark =
        (struct account_remark){arena_vprintf(&account->arena, format, args), line};
    va_end(args);
}

const char *account_ending(struct arena *arena, const json_t *request)
{
    const char *ended = json_get_text(request, "ended"),
               *text = json_get_text(request, "text");
    if (text_equal(ended, "status"))
        ended = arena_printf(arena, "status %lld",
                             (long long)json_get_integer(request, "status", 0));
    else if (text_equal(ended, "finish"))
        text = json_get_text(request, "finish");
    return arena_printf(arena, "%s%s%.100s", ended ? ended : "unknown",
                        text && *text ? ": " : "", text ? text : "");
}

/* -1 for anything but a whole number from 0 to `most`. */
static int64_t whole(const json_t *number, int64_t most)
{
    double value = json_is_number(number) ? json_number_value(number) : -1;
    return value >= 0 && value <= (double)most && value == (double)(int64_t)value
               ? (int64_t)value
               : -1;
}

static int64_t time_at(const json_t *json, const char *key)
{
    return whole(json_object_get(json, key), LATEST_US);
}

static int32_t count_at(const json_t *json, const char *key)
{
    return (int32_t)whole(json_object_get(json, key), LARGEST_COUNT);
}

void account_open(struct inference_account *account, const json_t *plan, unsigned line)
{
    account->offered = count_at(plan, "requests");
    account->span = time_at(plan, "span");
    account->lag = time_at(plan, "lag") > 0 ? time_at(plan, "lag") : DEFAULT_LAG_US;
    account->last_line = line;
}

static bool has_known_answer(const json_t *json)
{
    return json_get_text(json, "contains") || json_get_text(json, "equals");
}

static bool has_leak(const json_t *json)
{
    const json_t *leak = json_object_get(json, "leak");
    return leak && !json_is_null(leak);
}

static bool is_wrong(struct inference_account *account, const json_t *json,
                     unsigned line)
{
    const char *contains = json_get_text(json, "contains"),
               *equals = json_get_text(json, "equals"),
               *reply = json_get_text(json, "reply"),
               *tenant = json_get_text(json, "tenant"),
               *other = json_get_text(json_object_get(json, "leak"), "tenant");
    if (has_leak(json)) {
        account_say(account, &account->wrong, line,
                    "wrong output: a reply to the tenant %.40s has the marker of %.40s",
                    tenant ? tenant : "?", other ? other : "another");
        return true;
    }
    reply = reply ? reply : "";
    if (!has_known_answer(json) || !server_must_count(json) ||
        traffic_answer_fits(contains, equals, reply))
        return false;
    /* A sick model may never stop either, so this is no pass. */
    if (count_at(json, "chunks") > 0 && json_get_text(json, "reply") &&
        traffic_still_reasons(json_get_text(json, "finish"), reply)) {
        account_say(account, &account->doubt, line,
                    "the model was still reasoning when the tokens for a known answer "
                    "ran out; raise that answer's `output`");
        return false;
    }
    account_say(account, &account->wrong, line,
                "wrong output: a reply was to %s '%.60s', and is '%.100s'",
                contains ? "contain" : "be", contains ? contains : equals, reply);
    return true;
}

static enum request_outcome outcome_of(const json_t *json)
{
    const char *ended = json_get_text(json, "ended");
    int64_t status = json_get_integer(json, "status", 0);
    if (server_must_count(json))
        return REQUEST_COMPLETED;
    if (text_equal(ended, "status") && (status == 429 || status == 503))
        return REQUEST_REJECTED;
    if (text_equal(ended, "stopped") || text_equal(ended, "local"))
        return REQUEST_UNSETTLED;
    return text_equal(ended, "timeout") ? REQUEST_TIMED_OUT : REQUEST_FAILED;
}

static struct request_entry entry_of(const json_t *json, unsigned line)
{
    int ending = text_index(json_get_text(json, "ended"), endings);
    int64_t status = whole(json_object_get(json, "status"), LARGEST_STATUS);
    size_t retries = json_array_size(json_object_get(json, "earlier"));
    struct request_entry entry = {
        .index = count_at(json, "index"),
        .due = time_at(json, "due"),
        .lag = time_at(json, "lag"),
        .last = time_at(json, "last"),
        .first = time_at(json, "first"),
        .asked = count_at(json, "output"),
        .tokens = count_at(json, "output_tokens"),
        .chunks = count_at(json, "chunks") < 0 ? 0 : count_at(json, "chunks"),
        .ended = ending < 0 ? NULL : endings[ending],
        .line = line,
        .status = (uint16_t)(status < 0 ? 0 : status),
        .outcome = (uint8_t)outcome_of(json),
        .retries = (uint8_t)(retries < UINT8_MAX ? retries : UINT8_MAX),
        .is_checked = has_known_answer(json) && server_must_count(json),
        .has_leak = has_leak(json)};
    /* Some servers fill the usage report with zeros. */
    if (entry.tokens == 0 && entry.chunks > 0)
        entry.tokens = -1;
    return entry;
}

static bool is_possible(const struct request_entry *entry)
{
    if (entry->index < 0 || entry->due < 0 || !entry->ended)
        return false;
    return entry->outcome == REQUEST_UNSETTLED ||
           (entry->lag >= 0 && entry->last >= 0 && entry->first <= entry->last &&
            (entry->first >= 0) == (entry->chunks > 0));
}

/* Not in the arena, which would keep each smaller copy too. */
static void keep(struct inference_account *account, struct request_entry entry)
{
    __typeof__(account->requests) *list = &account->requests;
    if (list->count == list->capacity) {
        list->capacity = list->capacity ? 2 * list->capacity : FIRST_CAPACITY;
        list->items =
            memory_required(realloc(list->items, list->capacity * sizeof entry));
    }
    list->items[list->count++] = entry;
}

static void take_request(struct inference_account *account, const json_t *json,
                         unsigned line)
{
    struct request_entry entry = entry_of(json, line);
    if (is_wrong(account, json, line))
        entry.outcome = REQUEST_WRONG;
    doubts_see(account, json, line);
    if (json_is_true(json_object_get(json, "warmup"))) {
        account->wrong_warmups += entry.outcome == REQUEST_WRONG;
        account->leaking_warmups += entry.has_leak;
        return;
    }
    if (!is_possible(&entry)) {
        account_say(account, &account->doubt, line, "this request's line is garbled");
        if (entry.outcome != REQUEST_WRONG)
            return;
    }
    if (entry.outcome == REQUEST_UNSETTLED && !account->doubt.text)
        account_say(account, &account->doubt, line, "the client %s request %lld (%s)",
                    text_equal(entry.ended, "local") ? "could not send" : "gave up",
                    (long long)entry.index, account_ending(&account->arena, json));
    if ((entry.outcome == REQUEST_FAILED || entry.outcome == REQUEST_REJECTED) &&
        !account->failure.text)
        account_say(account, &account->failure, line, "%s",
                    account_ending(&account->arena, json));
    keep(account, entry);
}

static bool read_counts(struct arena *arena, const json_t *pairs, time_counts *counts)
{
    size_t count = json_array_size(pairs);
    *counts = (time_counts){count ? ARENA_ARRAY(arena, struct time_count, count) : NULL,
                            count, count};
    for (size_t i = 0; i < count; i++) {
        const json_t *pair = json_array_get(pairs, i);
        counts->items[i] =
            (struct time_count){whole(json_array_get(pair, 0), LATEST_US),
                                whole(json_array_get(pair, 1), LARGEST_COUNT)};
        if (counts->items[i].time < 0 || counts->items[i].count < 0)
            return false;
    }
    return !pairs || json_is_array(pairs);
}

static void take_tick(struct inference_account *account, const json_t *json,
                      unsigned line)
{
    struct tick_entry tick = {time_at(json, "t"), json_get_integer(json, "client", 0),
                              .line = line};
    if (read_counts(&account->arena, json_object_get(json, "gaps"), &tick.gaps) &&
        read_counts(&account->arena, json_object_get(json, "blind"), &tick.blind) &&
        tick.t >= 0)
        VEC_PUSH(&account->arena, &account->ticks, tick);
    else
        account_say(account, &account->doubt, line, "this tick is garbled");
}

void account_take(struct inference_account *account, const json_t *json, unsigned line)
{
    const char *kind = json_get_text(json, "inference"),
               *text = json_get_text(json, "text");
    account->last_line = line;
    if (text_equal(kind, "request")) {
        take_request(account, json, line);
    } else if (text_equal(kind, "tick")) {
        take_tick(account, json, line);
    } else if (text_equal(kind, "start")) {
        account->epoch = json_get_integer(json, "epoch", 0);
    } else if (text_equal(kind, "stop") && account->offered <= 0) {
        account->offered = count_at(json, "requests");
        account->span = time_at(json, "span");
    } else if (text_equal(kind, "trouble")) {
        account_say(account, &account->doubt, line, "the client was in trouble: %.200s",
                    text ? text : "it does not say why");
    }
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Of two lines for one request, a wrong reply is the one that stays. */
static int by_index(const void *first, const void *second)
{
    const struct request_entry *a = first, *b = second;
    bool is_a_wrong = a->outcome == REQUEST_WRONG,
         is_b_wrong = b->outcome == REQUEST_WRONG;
    return a->index != b->index       ? ORDER(a->index, b->index)
           : is_a_wrong != is_b_wrong ? is_b_wrong - is_a_wrong
                                      : ORDER(a->line, b->line);
}

static int by_due(const void *first, const void *second)
{
    const struct request_entry *a = first, *b = second;
    return a->due != b->due ? ORDER(a->due, b->due) : ORDER(a->index, b->index);
}

static int by_time(const void *first, const void *second)
{
    const struct tick_entry *a = first, *b = second;
    return a->t != b->t             ? ORDER(a->t, b->t)
           : a->client != b->client ? ORDER(a->client, b->client)
                                    : ORDER(a->line, b->line);
}

static void drop_extras(struct inference_account *account)
{
    struct request_entry *all = account->requests.items;
    size_t kept = 0;
    for (size_t i = 0; i < account->requests.count; i++) {
        bool is_twice = kept && all[kept - 1].index == all[i].index,
             is_beyond = account->offered >= 0 && all[i].index >= account->offered;
        if (is_twice || is_beyond)
            account_say(account, &account->doubt, all[i].line, "request %lld %s",
                        (long long)all[i].index,
                        is_twice ? "has two lines" : "is not one of those offered");
        if (!is_twice && (!is_beyond || all[i].outcome == REQUEST_WRONG))
            all[kept++] = all[i];
    }
    account->requests.count = kept;
}

void account_finish(struct inference_account *account)
{
    if (account->requests.count) {
        qsort(account->requests.items, account->requests.count,
              sizeof(struct request_entry), by_index);
        drop_extras(account);
        qsort(account->requests.items, account->requests.count,
              sizeof(struct request_entry), by_due);
    }
    if (account->ticks.count)
        qsort(account->ticks.items, account->ticks.count, sizeof(struct tick_entry),
              by_time);
    VEC_EACH(request, &account->requests)
        if (request->due + request->last > account->end)
            account->end = request->due + request->last;
    doubts_settle(account);
}

void account_release(struct inference_account *account)
{
    free(account->requests.items);
    arena_release(&account->arena);
    *account = (struct inference_account){0};
}
