/* SPDX-License-Identifier: Apache-2.0
 * Puts the lines of a drill in order. */
#include "tools/drill/account.h"

#include <math.h>

#include "base/arena_defer.h"
#include "base/text.h"

#define LATEST_S 1e11

const char *const phase_names[] = {"baseline", "loaded",   "inject", "hold", "rollback",
                                   "proof",    "recovery", "after",  "over", NULL};

static const char *key_of(struct arena *arena, const char *check, const char *node)
{
    return arena_printf(arena, "%s %s", check ? check : "", node ? node : "");
}

static const char *text_or(const json_t *json, const char *key, const char *fallback)
{
    return json_get_text(json, key) ? json_get_text(json, key) : fallback;
}

static bool take_poll(struct account *account, const struct observed_line *line)
{
    const json_t *json = line->json;
    const char *key = key_of(account->arena, json_get_text(json, "check"),
                             json_get_text(json, "node"));
    poll_list *polls = map_get(&account->polls, key);
    if (!polls) {
        polls = ARENA_NEW(account->arena, poll_list);
        map_put(account->arena, &account->polls, key, polls);
    }
    struct poll poll = {
        json_get_number(json, "began", NAN),
        json_get_number(json, "t", NAN),
        (int)json_get_integer(json, "status", -1),
        json_is_true(json_object_get(json, "stopped")),
        text_or(json, "out", polls->count ? VEC_LAST(polls)->output : ""),
        text_or(json, "err", polls->count ? VEC_LAST(polls)->complaint : ""),
        line->line};
    VEC_PUSH(account->arena, polls, poll);
    return poll.ended >= poll.began;
}

/* Returns whether the line makes sense. */
static bool take_line(struct account *account, const struct observed_line *line,
                      int *phase)
{
    const json_t *json = line->json;
    const char *name = text_or(json, "drill", ""), *text = text_or(json, "text", "");
    int64_t status = json_get_integer(json, "status", 0);
    if (status != (int)status)
        return false;
    if (text_equal(name, "poll"))
        return take_poll(account, line);
    if (text_equal(name, "phase")) {
        int next = text_index(text_or(json, "phase", ""), phase_names);
        if (next < *phase)
            return false;
        *phase = next;
        account->phases[next].began = json_get_number(json, "t", NAN);
        account->phases[next].line = line->line;
    } else if (text_equal(name, "lack")) {
        account->phases[*phase].lack = text;
        account->phases[*phase].line = line->line;
    } else if (text_equal(name, "ended")) {
        account->phases[*phase].status = (int)json_get_integer(json, "status", -1);
        account->phases[*phase].output = text;
        account->phases[*phase].line = line->line;
    } else if (text_equal(name, "abort") || text_equal(name, "blind")) {
        account->abort = text;
        account->is_blind = text_equal(name, "blind");
        account->abort_line = line->line;
    }
    return true;
}

struct kept {
    struct traffic traffic;
    json_t *others;
};

static void release_kept(void *context)
{
    struct kept *kept = context;
    traffic_release(&kept->traffic);
    json_decref(kept->others);
}

static struct kept *kept_of(struct observed *observed)
{
    if (observed->state)
        return observed->state;
    struct kept *kept = observed->state = ARENA_NEW(&observed->arena, struct kept);
    kept->others = json_array();
    arena_defer(&observed->arena, release_kept, kept);
    return kept;
}

void account_keep(struct observed *observed, struct observed_line line)
{
    struct kept *kept = kept_of(observed);
    if (text_equal(json_get_text(line.json, "drill"), "traffic")) {
        traffic_take(&kept->traffic, json_object_get(line.json, "line"), line.line);
    } else if (!json_get_text(line.json, "end")) {
        json_array_append(kept->others, (json_t *)line.json);
        VEC_PUSH(&observed->arena, &observed->lines, line);
    }
}

bool account_gather(struct account *account, struct reading *reading,
                    struct observed *observed)
{
    struct run *run = observed->run;
    struct error err;
    int phase = PHASE_BASELINE;
    *account = (struct account){reading, &observed->arena, observed, run};
    struct traffic *traffic = &kept_of(observed)->traffic;
    account->traffic = traffic;
    if (traffic->has_plan)
        account_finish(&traffic->account);
    for (int i = 0; i < PHASE_COUNT; i++) {
        account->phases[i].began = NAN;
        account->phases[i].status = -1;
        account->phases[i].line = run->line;
    }
    /* It ran on the controller, and a fault that was planned is no node's. */
    run->facts = labels_none(reading->pool);
    if (drill_from_json(account->arena, json_object_get(observed->first, "job"),
                        &account->drill, &account->cluster, &err) < 0)
        reading_mark(reading, run, RUN_INCOMPLETE, run->line, "%s", err.text);
    reading_fact(reading, run, "drill", account->drill.id);
    double latest = 0;
    VEC_EACH(line, &observed->lines) {
        double time = json_get_number(line->json, "t", NAN);
        /* All lines are stamped by one steady clock. */
        if (!take_line(account, line, &phase) || !(time >= latest && time < LATEST_S))
            reading_mark(reading, run, RUN_INCOMPLETE, line->line,
                         "this line is garbled");
        latest = time;
    }
    if (!observed->has_end)
        reading_mark(reading, run, RUN_INCOMPLETE, observed->last_line,
                     "the drill was cut short");
    return run->status == RUN_OK;
}

poll_list account_polls(const struct account *account, const char *check,
                        const char *node)
{
    const poll_list *polls =
        map_get(&account->polls, key_of(account->arena, check, node));
    return polls ? *polls : (poll_list){0};
}

const struct poll *account_first_good(const struct account *account, const char *check,
                                      double since)
{
    poll_list polls = account_polls(account, check, NULL);
    VEC_EACH(poll, &polls)
        if (poll->status == 0 && poll->began >= since)
            return poll;
    return NULL;
}

double account_began(const struct account *account, enum phase phase)
{
    return account->phases[phase].began;
}

bool account_is_under_fault(const struct account *account, const struct poll *poll)
{
    return !poll->is_stopped && poll->began >= account_began(account, PHASE_HOLD) &&
           poll->ended <= account_began(account, PHASE_ROLLBACK);
}

unsigned account_look_line(const struct account *account,
                           const struct server_look *look)
{
    const struct traffic *traffic = account->traffic;
    return traffic->look_lines.items[look - traffic->server.looks.items];
}

void account_number(const struct account *account, const char *metric, double value,
                    unsigned line)
{
    /* Moments since 1970 carry no more than microseconds. */
    reading_number(account->reading, account->run, metric, round(value * 1e6) / 1e6,
                   NULL, NULL, line);
}

void account_lack(const struct account *account, const char *metric, const char *format,
                  ...)
{
    va_list args;
    va_start(args, format);
    reading_unavailable(account->reading, account->run, metric,
                        arena_vprintf(account->arena, format, args), NULL,
                        account->phases[PHASE_INJECT].line);
    va_end(args);
}
