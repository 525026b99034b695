/* SPDX-License-Identifier: Apache-2.0
 * What became of the inference traffic. Its figures have names of our own, so that none
 * counts for the stage `inference`. */
#include <math.h>

#include "base/text.h"
#include "tools/drill/account.h"
#include "tools/inference/figures.h"

struct story {
    const struct account *account;
    const struct traffic *traffic;
    const struct request_entry *requests; /* by `due` */
    size_t count;
    int64_t injected, released;
    replica_list replicas;
    struct account_interval before, after; /* `after` only if it is whole again */
    int64_t calm, whole; /* from when no request met trouble; from when all was well */
    unsigned calm_line, whole_line;
    const char *lack; /* why it is not whole at the end */
};

static int64_t time_of(const struct account *account, enum phase phase)
{
    return traffic_time(account->traffic, account_began(account, phase));
}

/* The last `steady` whose requests were all over before anything else began. */
static struct account_interval healthy_start(const struct account *account)
{
    int64_t loaded = time_of(account, PHASE_LOADED), until = loaded;
    VEC_EACH(request, &account->traffic->account.requests)
        if (request->due < until && request->due + request->last > loaded)
            until = request->due;
    return (struct account_interval){until - llround(account->drill.steady * 1e6),
                                     until};
}

/* Between two requests nobody looks, so trouble lasts until the next one is due. */
static void find_calm(struct story *story)
{
    size_t from =
        traffic_calm_from(story->traffic, &story->account->drill, story->count);
    story->calm = story->injected;
    story->calm_line = story->account->phases[PHASE_INJECT].line;
    for (size_t i = 0; i < from; i++) {
        const struct request_entry *request = &story->requests[i];
        if (!request_is_troubled(request) ||
            request->due + request->last < story->injected)
            continue;
        int64_t time = request_trouble_time(request);
        if (i + 1 < story->count && request[1].due > time)
            time = request[1].due;
        story->calm_line = time >= story->calm ? request->line : story->calm_line;
        story->calm = time > story->calm ? time : story->calm;
    }
}

static void put_off(struct story *story, int64_t time, unsigned line)
{
    story->whole_line = time > story->whole ? line : story->whole_line;
    story->whole = time > story->whole ? time : story->whole;
}

static void find_whole(struct story *story)
{
    const struct account *account = story->account;
    int64_t steady = llround(account->drill.steady * 1e6),
            last = story->count ? story->requests[story->count - 1].due : 0,
            after = time_of(account, PHASE_AFTER);
    size_t calm_from = traffic_calm_from(story->traffic, &account->drill, story->count);
    story->whole = time_of(account, PHASE_RECOVERY);
    story->whole_line = account->phases[PHASE_RECOVERY].line;
    put_off(story, story->calm, story->calm_line);
    if (calm_from == story->count || story->requests[calm_from].due + steady > last) {
        story->lack = "requests were still lost or retried in the last `steady`";
        story->whole_line = story->calm_line;
    }
    for (size_t i = 0; i < story->replicas.count && !story->lack; i++) {
        const struct replica *replica = story->replicas.items[i];
        const struct server_look *back = replica->back;
        if (back && back->t_us + steady <= last) {
            put_off(story, back->t_us, account_look_line(account, back));
            continue;
        }
        story->lack =
            back ? arena_printf(account->arena, "%s was not back for the last `steady`",
                                back->source)
                 : replica_lack(account->arena, replica);
        story->whole_line = account_look_line(account, replica->last);
    }
    story->after = (struct account_interval){
        story->whole > after ? story->whole : after, INT64_MAX};
}

static struct story story_of(const struct account *account)
{
    const struct traffic *traffic = account->traffic;
    struct story story = {account,
                          traffic,
                          traffic->account.requests.items,
                          traffic->account.requests.count,
                          time_of(account, PHASE_INJECT),
                          time_of(account, PHASE_ROLLBACK)};
    story.replicas =
        traffic_replicas(account->arena, traffic, story.injected, story.released);
    story.before = healthy_start(account);
    find_calm(&story);
    find_whole(&story);
    return story;
}

const char *serving_doubt(const struct account *account)
{
    const struct traffic *traffic = account->traffic;
    if (!account->drill.service.traffic)
        return NULL;
    VEC_EACH(line, &account->observed->lines)
        if (text_equal(json_get_text(line->json, "drill"), "exited") &&
            text_equal(json_get_text(line->json, "of"), "traffic"))
            return arena_printf(
                account->arena,
                "the traffic ended before the drill did, with status %d",
                (int)json_get_integer(line->json, "status", -1));
    if (!traffic->is_done || traffic->account.epoch <= 0)
        return "the traffic did not come to its end";
    if (traffic->account.doubt.text)
        return traffic->account.doubt.text;
    if (!account_totals(&traffic->account, healthy_start(account)).requests)
        return "the traffic shows no healthy start";
    struct account_interval fault = {time_of(account, PHASE_HOLD),
                                     time_of(account, PHASE_ROLLBACK)};
    return account_totals(&traffic->account, fault).requests
               ? NULL
               : "no request was due under the fault";
}

/* The loss of a replica that had no work shows nothing. */
int serving_saw_fault(const struct account *account)
{
    if (!account->drill.service.traffic)
        return 0;
    struct story story = story_of(account);
    size_t troubled = 0;
    bool is_replica_lost = false;
    for (size_t i = 0; i < story.count && story.requests[i].due < story.released; i++)
        troubled += request_is_troubled(&story.requests[i]) &&
                    story.requests[i].due + story.requests[i].last > story.injected;
    VEC_EACH(replica, &story.replicas)
        is_replica_lost |= (*replica)->was_lost && (*replica)->had_served;
    double stretches =
        ceil((double)(story.released - story.injected) / 1e6 / account->drill.steady);
    double allowed = (double)traffic_allowance(story.traffic, &account->drill);
    return is_replica_lost +
           (!serving_doubt(account) && (double)troubled > allowed * stretches);
}

static void emit_counts(const struct story *story)
{
    const struct account *account = story->account;
    struct account_totals totals =
        account_totals(&story->traffic->account,
                       (struct account_interval){story->before.from, INT64_MAX});
    double offered = (double)totals.requests;
    unsigned line = story->calm_line;
    account_number(account, "drills.offered", offered, line);
    account_number(account, "drills.lost_requests",
                   offered - (double)totals.outcomes[REQUEST_COMPLETED], line);
    /* Not rounded: one that is lost among millions must miss a floor of 100%. */
    reading_number(account->reading, account->run, "drills.completion",
                   100 * (double)totals.outcomes[REQUEST_COMPLETED] / offered, NULL,
                   NULL, line);
    account_number(account, "drills.retries", (double)totals.most_retries, line);
    account_number(account, "drills.retry_share",
                   100 * (double)totals.retries / offered, line);
}

static void emit_times(const struct story *story)
{
    const struct account *account = story->account;
    reading_number(account->reading, account->run, "drills.service_back", !story->lack,
                   NULL, reading_label(account->reading, NULL, "note", story->lack),
                   story->whole_line);
    if (story->lack) {
        account_lack(account, "drills.service_return", "%s", story->lack);
        account_lack(account, "drills.service_outage", "%s", story->lack);
        return;
    }
    account_number(account, "drills.service_return",
                   (double)(story->whole - story->released) / 1e6, story->whole_line);
    /* To the judge, a time of zero is one that was not taken. */
    account_number(account, "drills.service_outage",
                   fmax(1, (double)(story->calm - story->injected)) / 1e6,
                   story->calm_line);
}

static void emit_answers(const struct story *story)
{
    const struct account *account = story->account;
    int64_t known = story->traffic->answers,
            checked = account_totals(&story->traffic->account, story->after).checked;
    if (known <= 0)
        account_lack(account, "drills.checked",
                     "the section `inference` has no `answers`");
    else if (story->lack || checked < known)
        account_lack(account, "drills.checked", "%s",
                     story->lack ? story->lack
                                 : "too few known answers came back after the restore; "
                                   "raise `answer_share`");
    else
        account_number(account, "drills.checked", (double)checked,
                       account->phases[PHASE_AFTER].line);
}

static void emit_tail(const struct story *story, enum account_measure measure,
                      const char *name, int permille)
{
    const struct account *account = story->account;
    const struct inference_account *all = &story->traffic->account;
    struct reading *reading = account->reading;
    struct run *run = account->run;
    struct account_tail before = account_tail(all, measure, permille, story->before),
                        after = account_tail(all, measure, permille, story->after);
    const struct labels *labels = reading_label(reading, NULL, "percentile",
                                                number_format(permille / 10.0, 4).text),
                        *of_part = reading_label(reading, labels, "part", name);
    const char *metric = arena_printf(account->arena, "drills.%s", name),
               *lack = story->lack   ? story->lack
                       : *after.lack ? after.lack
                                     : NULL;
    unsigned line = account->phases[PHASE_AFTER].line;
    if (lack)
        reading_unavailable(reading, run, metric, lack, labels, line);
    else
        reading_number(reading, run, metric, fmax(after.us, 1) / 1e3, NULL,
                       inference_tail_labels(reading, labels, &after), line);
    if (!lack && *before.lack)
        lack = arena_printf(account->arena, "before the fault, %s", before.lack);
    if (lack)
        reading_unavailable(reading, run, "drills.slowdown", lack, of_part, line);
    else
        reading_number(reading, run, "drills.slowdown",
                       100 *
                           ((after.us + after.uncertainty_us) / fmax(before.us, 1) - 1),
                       NULL, of_part, line);
}

static void emit_tails(const struct story *story)
{
    static const int permilles[] = {500, 900, 950, 990, 999};
    for (size_t i = 0; i < COUNT_OF(permilles); i++) {
        emit_tail(story, MEASURE_TTFT, "ttft", permilles[i]);
        emit_tail(story, MEASURE_ITL, "itl", permilles[i]);
        emit_tail(story, MEASURE_TPOT, "tpot", permilles[i]);
        emit_tail(story, MEASURE_LATENCY, "latency", permilles[i]);
    }
}

void serving_emit(const struct account *account)
{
    struct story story = story_of(account);
    emit_counts(&story);
    emit_times(&story);
    emit_answers(&story);
    emit_tails(&story);
    replicas_emit(account, &story.replicas);
}

void serving_emit_wrong(const struct account *account)
{
    const struct inference_account *all = &account->traffic->account;
    struct account_totals totals = account_totals(all, ACCOUNT_WHOLE);
    unsigned line = all->wrong.text ? all->wrong.line : account->run->line;
    int64_t leaks = totals.leaks + all->leaking_warmups;
    reading_number(account->reading, account->run, "drills.wrong",
                   (double)(totals.outcomes[REQUEST_WRONG] + all->wrong_warmups), NULL,
                   reading_label(account->reading, NULL, "note", all->wrong.text),
                   line);
    /* A run that one wrong answer ended has not shown that nothing leaks. */
    if (leaks || !all->wrong.text)
        account_number(account, "drills.leaks", (double)leaks, line);
}
