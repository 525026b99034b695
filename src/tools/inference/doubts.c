/* SPDX-License-Identifier: Apache-2.0
 * Why a run's figures may say more about us than about the service. */
#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "tools/inference/account_parts.h"

enum { FEWEST_LATE = 3, LATE_PERCENT = 1 };

struct tenant_record {
    const char *name;
    struct account_remark refusal; /* the first of its key */
    bool was_let_in;
};

struct account_setup {
    bool was_reached, was_understood;
    struct account_remark unreachable, unknown;
    struct map tenants_by_name;
    VEC(struct tenant_record *) tenants;
};

static bool has_reached(const json_t *attempt)
{
    static const char *const short_of_it[] = {"unreachable", "local", "stopped", NULL};
    return json_get_integer(attempt, "status", 0) > 0 ||
           text_index(json_get_text(attempt, "ended"), short_of_it) < 0;
}

static bool is_key_refused(int64_t status)
{
    return status == 401 || status == 403;
}

/* Whether the service knows no such model, or no such path. */
static bool is_name_refused(int64_t status, const char *text)
{
    static const char *const words[] = {"not found", "not exist", "unknown",
                                        "invalid model"};
    bool is_of_model = false;
    for (size_t i = 0; text && i < COUNT_OF(words); i++)
        is_of_model |= strcasestr(text, "model") && strcasestr(text, words[i]);
    return status == 404 || status == 405 || status / 100 == 3 ||
           (status / 100 == 4 && is_of_model);
}

static struct tenant_record *tenant_of(struct inference_account *account,
                                       const json_t *request)
{
    const char *name = json_get_text(request, "tenant");
    name = name ? name : "";
    struct map_entry *entry = map_entry(
        &account->arena, &account->setup->tenants_by_name, name, strlen(name));
    if (!entry->value) {
        struct tenant_record *tenant = ARENA_NEW(&account->arena, struct tenant_record);
        tenant->name = entry->key;
        entry->value = tenant;
        VEC_PUSH(&account->arena, &account->setup->tenants, tenant);
    }
    return entry->value;
}

static void quote(struct inference_account *account, struct account_remark *remark,
                  const json_t *request, unsigned line)
{
    if (!remark->text)
        *remark =
            (struct account_remark){account_ending(&account->arena, request), line};
}

void doubts_see(struct inference_account *account, const json_t *request, unsigned line)
{
    if (!account->setup)
        account->setup = ARENA_NEW(&account->arena, struct account_setup);
    struct account_setup *setup = account->setup;
    struct tenant_record *tenant = tenant_of(account, request);
    const json_t *earlier = json_object_get(request, "earlier");
    for (size_t i = 0; i <= json_array_size(earlier); i++) {
        const json_t *attempt = i ? json_array_get(earlier, i - 1) : request;
        int64_t status = json_get_integer(attempt, "status", 0);
        if (!has_reached(attempt)) {
            if (text_equal(json_get_text(attempt, "ended"), "unreachable"))
                quote(account, &setup->unreachable, attempt, line);
            continue;
        }
        /* It may have run out of time in the pause before its next attempt. */
        if (!i && !status && json_array_size(earlier) &&
            text_equal(json_get_text(attempt, "ended"), "timeout"))
            continue;
        setup->was_reached = true;
        if (is_key_refused(status)) {
            quote(account, &tenant->refusal, attempt, line);
            continue;
        }
        tenant->was_let_in = true;
        if (is_name_refused(status, json_get_text(request, "text")))
            quote(account, &setup->unknown, attempt, line);
        else
            setup->was_understood = true;
    }
}

static void check_setup(struct inference_account *account)
{
    const struct account_setup *setup = account->setup;
    if (!setup)
        return;
    if (!setup->was_reached && setup->unreachable.text)
        account_say(account, &account->doubt, setup->unreachable.line,
                    "no request reached the service (%s); check `url` and `ca_file`",
                    setup->unreachable.text);
    if (!setup->was_understood && setup->unknown.text)
        account_say(
            account, &account->doubt, setup->unknown.line,
            "the service knows no such model or path (%s); check `model`, `url` "
            "and `api`",
            setup->unknown.text);
    VEC_EACH(tenant, &setup->tenants)
        if (!(*tenant)->was_let_in && (*tenant)->refusal.text)
            account_say(
                account, &account->doubt, (*tenant)->refusal.line,
                "the service refused the key of the tenant %.40s each time (%s); "
                "check `key_variable`",
                (*tenant)->name, (*tenant)->refusal.text);
}

static void check_requests(struct inference_account *account)
{
    int64_t count = (int64_t)account->requests.count, first = 0;
    if (account->offered <= 0) {
        account_say(account, &account->doubt, account->last_line,
                    account->offered ? "it does not say how many requests were offered"
                                     : "no request was offered");
    } else if (count < account->offered) {
        while (first < count && account->requests.items[first].index == first)
            first++;
        account_say(account, &account->doubt, account->last_line,
                    "%lld of %lld requests have no line; the first is %lld",
                    (long long)(account->offered - count), (long long)account->offered,
                    (long long)first);
    }
    struct account_totals totals = account_totals(account, ACCOUNT_WHOLE);
    if (totals.without_output &&
        totals.without_output == totals.outcomes[REQUEST_COMPLETED])
        account_say(account, &account->doubt, account->last_line,
                    "no reply had any output; check `api` and `body`");
}

static int64_t count_above(const time_counts *counts, int64_t time)
{
    int64_t sum = 0;
    VEC_EACH(entry, counts)
        sum += entry->time > time ? entry->count : 0;
    return sum;
}

/* A busy machine may tick late, so the ticks are held against the chunks and not
 * against the clock. */
static void check_ticks(struct inference_account *account)
{
    int64_t chunks = 0, gaps = 0, ticked_chunks = 0, ticked_gaps = 0;
    VEC_EACH(request, &account->requests) {
        chunks += request->chunks;
        gaps += request->chunks ? request->chunks - 1 : 0;
    }
    VEC_EACH(tick, &account->ticks) {
        ticked_chunks += count_above(&tick->blind, -1);
        ticked_gaps += count_above(&tick->gaps, -1);
        if (tick > account->ticks.items && tick[-1].t == tick->t &&
            tick[-1].client == tick->client && tick->blind.count &&
            tick[-1].blind.count)
            account_say(account, &account->doubt, tick->line,
                        "this tick has two lines");
    }
    if (ticked_chunks < chunks || ticked_gaps < gaps)
        account_say(
            account, &account->doubt, account->last_line,
            "ticks are missing: they have %lld of %lld chunks, and %lld of %lld "
            "times between them",
            (long long)ticked_chunks, (long long)chunks, (long long)ticked_gaps,
            (long long)gaps);
}

static void check_lateness(struct inference_account *account, int64_t late, int64_t all,
                           const char *what, unsigned line)
{
    if (late < FEWEST_LATE || (double)late * 100 <= (double)all * LATE_PERCENT)
        return;
    account->is_client_late = true;
    account_say(
        account, &account->doubt, line,
        "the client was the bottleneck: %lld of %lld %s more than %s ms late. Give "
        "it an idle machine, or share the traffic among more `clients`",
        (long long)late, (long long)all, what,
        number_format((double)account->lag / 1e3, 6).text);
}

static void check_client(struct inference_account *account)
{
    int64_t late = 0, chunks = 0, unread = 0;
    unsigned late_line = 0, unread_line = 0;
    VEC_EACH(request, &account->requests) {
        late += request->lag > account->lag;
        late_line = late && !late_line ? request->line : late_line;
    }
    VEC_EACH(tick, &account->ticks) {
        chunks += count_above(&tick->blind, -1);
        unread += count_above(&tick->blind, account->lag);
        unread_line = unread && !unread_line ? tick->line : unread_line;
    }
    check_lateness(account, late, (int64_t)account->requests.count,
                   "requests were sent", late_line);
    check_lateness(account, unread, chunks, "chunks may have been read", unread_line);
}

void doubts_settle(struct inference_account *account)
{
    check_setup(account);
    check_requests(account);
    check_ticks(account);
    check_client(account);
}
