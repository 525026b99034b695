/* SPDX-License-Identifier: Apache-2.0
 * Totals and percentiles of an account, over any interval. To itl and tpot, a request
 * that was lost adds its time since the first chunk, over its chunks. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "tools/inference/account.h"

enum { SAMPLES_BEYOND = 10, SAMPLES_OF_MEDIAN = 5, MEDIAN = 500, ALL = 1000 };
/* No model decodes a token of one stream in FLASH_US; many take no more than BRISK_US.
 */
enum { LONG_REPLY_TOKENS = 8, FLASH_US = 100, BRISK_US = 1000, BUFFERED_PERCENT = 10 };
enum { DIGIT_BITS = 9, TIME_BITS = 54 };

struct request_range {
    const struct request_entry *items;
    size_t count;
};

static size_t first_due_from(const struct inference_account *account, int64_t time)
{
    size_t low = 0, high = account->requests.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (account->requests.items[middle].due < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct request_range due_in(const struct inference_account *account,
                                   struct account_interval interval)
{
    size_t from = first_due_from(account, interval.from),
           to = first_due_from(account, interval.until);
    return from < to ? (struct request_range){account->requests.items + from, to - from}
                     : (struct request_range){0};
}

static int64_t length_of(const struct request_entry *request)
{
    return request->tokens >= 0 ? request->tokens : request->chunks;
}

static bool is_long(const struct request_entry *request)
{
    return length_of(request) > LONG_REPLY_TOKENS && request->chunks > 0;
}

/* It came all at once, after a wait in which it can have been decoded. */
static bool is_buffered(const struct request_entry *request)
{
    return is_long(request) &&
           (request->chunks == 1 ||
            (request->last - request->first < length_of(request) * FLASH_US &&
             request->first >= length_of(request) * BRISK_US));
}

static void add_completed(struct account_totals *totals,
                          const struct request_entry *request)
{
    totals->without_output += request->chunks == 0;
    totals->long_replies += is_long(request);
    totals->buffered += is_buffered(request);
    totals->without_usage += request->tokens < 0;
    if (request->tokens < 0)
        return;
    totals->tokens += request->tokens;
    if (request->is_checked || request->asked <= 0)
        return;
    totals->asked += request->asked;
    totals->given +=
        request->tokens < request->asked ? request->tokens : request->asked;
}

struct account_totals account_totals(const struct inference_account *account,
                                     struct account_interval interval)
{
    struct request_range range = due_in(account, interval);
    struct account_totals totals = {(int64_t)range.count};
    VEC_EACH(request, &range) {
        totals.outcomes[request->outcome]++;
        totals.retries += request->retries;
        if (request->retries > totals.most_retries)
            totals.most_retries = request->retries;
        totals.checked += request->is_checked;
        totals.leaks += request->has_leak;
        if (request->outcome == REQUEST_COMPLETED)
            add_completed(&totals, request);
    }
    return totals;
}

/* The tokens over which a reply's time is spread: those after its first chunk. */
static int64_t later_tokens(const struct request_entry *request)
{
    if (request->outcome != REQUEST_COMPLETED)
        return request->chunks;
    if (request->tokens < 2 || request->chunks == 0)
        return 0;
    return is_buffered(request) ? request->tokens
           : request->tokens > request->chunks
               ? request->tokens - request->tokens / request->chunks
               : request->tokens - 1;
}

static bool met_error(const struct request_entry *request)
{
    return request->outcome == REQUEST_FAILED || request->outcome == REQUEST_REJECTED;
}

/* A request's time in a measure, or -1. Of one that was lost, the least that it can
 * have been. */
static int64_t time_of(const struct request_entry *request,
                       enum account_measure measure)
{
    bool is_lost = request->outcome == REQUEST_TIMED_OUT || met_error(request);
    if (measure == MEASURE_LAG)
        return request->lag;
    if (measure == MEASURE_BLIND ||
        (!is_lost && (request->outcome != REQUEST_COMPLETED || !request->chunks)))
        return -1;
    if (measure == MEASURE_LATENCY)
        return request->last;
    if (measure == MEASURE_TTFT)
        return request->chunks ? request->first : request->last;
    /* No tick has the wait that its end cut short. The mean is the least that the
     * stream's longest wait can have been. */
    int64_t tokens = measure == MEASURE_TPOT || is_lost ? later_tokens(request) : 0,
            from = !is_lost && is_buffered(request) ? 0 : request->first;
    return tokens > 0 ? (request->last - from + tokens - 1) / tokens : -1;
}

/* One digit of the time at a rank, below the digits that are known. */
struct sieve {
    int64_t known;
    int shift;
    int64_t errors_above; /* a request that met an error counts only beyond this time */
    int64_t counts[1 << DIGIT_BITS];
};

static void sift(struct sieve *sieve, struct time_count sample)
{
    int64_t digits = sample.time >> sieve->shift;
    if (digits >> DIGIT_BITS == sieve->known)
        sieve->counts[digits & ((1 << DIGIT_BITS) - 1)] += sample.count;
}

static void sift_all(struct sieve *sieve, const struct inference_account *account,
                     enum account_measure measure, struct account_interval interval)
{
    struct request_range range = due_in(account, interval);
    for (size_t i = 0; measure != MEASURE_BLIND && i < range.count; i++) {
        int64_t time = time_of(&range.items[i], measure);
        if (time >= 0 && (measure == MEASURE_LAG || !met_error(&range.items[i]) ||
                          time > sieve->errors_above))
            sift(sieve, (struct time_count){time, 1});
    }
    if (measure != MEASURE_ITL && measure != MEASURE_BLIND)
        return;
    VEC_EACH(tick, &account->ticks)
        if (tick->t >= interval.from && tick->t < interval.until)
            VEC_EACH(sample, measure == MEASURE_ITL ? &tick->gaps : &tick->blind)
                sift(sieve, *sample);
}

/* Digit by digit, so that millions of samples need neither a copy nor a sort. */
static struct account_tail ranked(const struct inference_account *account,
                                  enum account_measure measure, int permille,
                                  struct account_interval interval,
                                  int64_t errors_above)
{
    struct account_tail tail = {0};
    int64_t known = 0, rank = 0;
    for (int shift = TIME_BITS - DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
        struct sieve sieve = {known, shift, errors_above};
        sift_all(&sieve, account, measure, interval);
        if (!tail.samples) {
            for (size_t i = 0; i < COUNT_OF(sieve.counts); i++)
                tail.samples += sieve.counts[i];
            if (!tail.samples)
                return tail;
            rank = tail.samples / ALL * permille +
                   (tail.samples % ALL * permille + ALL - 1) / ALL;
        }
        int digit = 0;
        while (rank > sieve.counts[digit])
            rank -= sieve.counts[digit++];
        known = known << DIGIT_BITS | digit;
    }
    tail.us = (double)known;
    return tail;
}

/* A quick error must not make a tail look better, nor a slow one stay out of it. So an
 * error counts if it came later than the tail of the other requests. */
static struct account_tail plain_tail(const struct inference_account *account,
                                      enum account_measure measure, int permille,
                                      struct account_interval interval)
{
    struct account_tail tail = ranked(account, measure, permille, interval, INT64_MAX);
    if (tail.samples && account->failure.text && measure != MEASURE_LAG &&
        measure != MEASURE_BLIND)
        tail.us = ranked(account, measure, permille, interval, (int64_t)tail.us).us;
    return tail;
}

static double mean_later_tokens(const struct inference_account *account,
                                struct account_interval interval)
{
    struct request_range range = due_in(account, interval);
    double tokens = 0, count = 0;
    VEC_EACH(request, &range) {
        if (met_error(request) || time_of(request, MEASURE_TPOT) < 0)
            continue;
        tokens += (double)later_tokens(request);
        count++;
    }
    return count > 0 ? tokens / count : 1;
}

#define LACK(tail, ...) snprintf((tail)->lack, sizeof(tail)->lack, __VA_ARGS__)

static void add_uncertainty(const struct inference_account *account,
                            enum account_measure measure, int permille,
                            struct account_interval interval, struct account_tail *tail)
{
    double blind = plain_tail(account, MEASURE_BLIND, permille, interval).us,
           lag = measure == MEASURE_TTFT || measure == MEASURE_LATENCY
                     ? plain_tail(account, MEASURE_LAG, permille, interval).us
                     : 0;
    tail->uncertainty_us = measure == MEASURE_TPOT
                               ? blind / mean_later_tokens(account, interval)
                               : blind + lag;
    /* Too few were late to spoil the run, but enough to be this very tail. */
    if (!account->is_client_late && !*tail->lack &&
        (blind > (double)account->lag || lag > (double)account->lag))
        LACK(tail,
             "at this percentile the client itself was %s ms late, and `lag` is %s ms",
             number_format((blind > lag ? blind : lag) / 1e3, 4).text,
             number_format((double)account->lag / 1e3, 6).text);
}

static void check_streaming(const struct inference_account *account,
                            enum account_measure measure,
                            struct account_interval interval, struct account_tail *tail)
{
    struct account_totals totals = account_totals(account, interval);
    if (measure == MEASURE_TPOT && totals.without_usage)
        LACK(tail, "%lld completed request%s no usage report",
             (long long)totals.without_usage,
             totals.without_usage == 1 ? " has" : "s have");
    if (measure == MEASURE_ITL &&
        totals.buffered * 100 > totals.long_replies * BUFFERED_PERCENT)
        LACK(tail,
             "%lld of %lld replies came all at once, so the service or a proxy buffers "
             "them; see inference.tpot",
             (long long)totals.buffered, (long long)totals.long_replies);
}

struct account_tail account_tail(const struct inference_account *account,
                                 enum account_measure measure, int permille,
                                 struct account_interval interval)
{
    struct account_tail tail = plain_tail(account, measure, permille, interval);
    int beyond = ALL - permille;
    tail.needed = beyond <= 0          ? 1
                  : permille <= MEDIAN ? SAMPLES_OF_MEDIAN
                                       : (SAMPLES_BEYOND * ALL + beyond - 1) / beyond;
    if (tail.samples < tail.needed)
        LACK(&tail, "this percentile needs %lld samples, and there %s %lld",
             (long long)tail.needed, tail.samples == 1 ? "is" : "are",
             (long long)tail.samples);
    if (measure == MEASURE_ITL || measure == MEASURE_TPOT)
        check_streaming(account, measure, interval, &tail);
    if (measure != MEASURE_LAG && measure != MEASURE_BLIND && tail.samples)
        add_uncertainty(account, measure, permille, interval, &tail);
    return tail;
}
