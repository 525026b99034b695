/* SPDX-License-Identifier: Apache-2.0 */
/* The probe `inference`: a replay of a mix against a service that has room for it. */

#include <math.h>

#include "analysis/inference/traffic.h"
#include "base/text.h"
#include "sim/programs/leader.h"

enum { VERSION = 1, SECOND_US = 1000000, LAG_US = 200, BLIND_US = 500 };
enum { QUEUE_US = 25000, PREFILL_US = 40, TOKEN_US = 12000, ANSWER_TOKENS = 2 };
#define NOISE 0.1
#define NONCE "simulated"

/* What the client saw in one second. */
struct tick {
    int open, chunks, gaps;
    int64_t latest_us;
};

struct replay {
    struct sim_capture capture;
    struct arena arena;
    struct inference_method method;
    offer_list offers;
    VEC(struct tick) ticks;
    int completed;
};

static struct tick *tick_at(struct replay *replay, int64_t time_us)
{
    size_t second = (size_t)(time_us / SECOND_US);
    while (replay->ticks.count <= second)
        VEC_PUSH(&replay->arena, &replay->ticks, (struct tick){0});
    return &replay->ticks.items[second];
}

static int64_t first_token_us(struct replay *replay, const struct offer *offer)
{
    struct sim_call *call = replay->capture.call;
    double usual_us =
        (QUEUE_US + PREFILL_US * offer->input) * sim_random_noise(&call->random, NOISE);
    bool stalls = sim_random_below(&call->random, 100) < SIM_STALLED_PERCENT &&
                  call->cluster->site.stalls_requests;
    return llround(usual_us) + (stalls ? SIM_STALL_MS * 1000 : 0);
}

static void count_chunks(struct replay *replay, int64_t due_us, int64_t first_us,
                         int chunks)
{
    int64_t last_us = due_us + first_us + (int64_t)(chunks - 1) * TOKEN_US;
    for (int i = 0; i < chunks; i++) {
        struct tick *tick = tick_at(replay, last_us - (int64_t)i * TOKEN_US);
        tick->chunks++;
        tick->gaps += i < chunks - 1;
    }
    tick_at(replay, due_us)->latest_us = due_us;
    for (int64_t second = due_us / SECOND_US; second < last_us / SECOND_US; second++)
        replay->ticks.items[second].open++;
}

static const char *describe_reply(struct replay *replay, const struct offer *offer,
                                  bool leaks)
{
    const struct inference_answer *answer = offer->answer;
    size_t other = (offer->tenant + 1) % replay->method.tenants.count;
    if (leaks)
        return arena_printf(&replay->arena, ", 'leak': {'tenant': '%s', 'text': '%s'}",
                            replay->method.tenants.items[other].name,
                            traffic_marker(&replay->arena, NONCE, other));
    if (!answer)
        return "";
    const char *right = answer->contains ? answer->contains : answer->equals;
    return arena_printf(&replay->arena, ", '%s': '%s', 'reply': '%s'",
                        answer->contains ? "contains" : "equals", right, right);
}

static void serve(struct replay *replay, const struct offer *offer, bool leaks)
{
    int chunks = offer->answer ? ANSWER_TOKENS : offer->output;
    int64_t first_us = first_token_us(replay, offer);
    count_chunks(replay, offer->due_us, first_us, chunks);
    sim_observe(&replay->capture,
                "'inference': 'request', 'index': %d, 'client': 0, 'due': %lld, 'lag': "
                "%d, 'tenant': '%s', 'input': %d, 'output': %d, 'ended': 'finish', "
                "'status': 200, 'first': %lld, 'last': %lld, 'chunks': %d, 'finish': "
                "'%s', 'prompt_tokens': %d, 'output_tokens': %d%s",
                replay->completed++, (long long)offer->due_us, LAG_US,
                replay->method.tenants.items[offer->tenant].name, offer->input,
                offer->output, (long long)first_us,
                (long long)first_us + (long long)(chunks - 1) * TOKEN_US, chunks,
                offer->answer ? "stop" : "length", offer->input, chunks,
                describe_reply(replay, offer, leaks));
}

/* One gap in 25 has another request's prompt in it. The mean stays TOKEN_US. */
static void print_ticks(struct replay *replay)
{
    int64_t time_us = 0, latest_us = 0;
    VEC_EACH(tick, &replay->ticks) {
        int slow = tick->gaps / 25;
        time_us += SECOND_US;
        latest_us = tick->latest_us ? tick->latest_us : latest_us;
        sim_observe(
            &replay->capture,
            "'inference': 'tick', 't': %lld, 'client': 0, 'open': %d, 'latest': "
            "%lld, 'gaps': [[%d, %d], [%d, %d]], 'blind': [[%d, %d]]",
            (long long)time_us, tick->open, (long long)latest_us, TOKEN_US / 24 * 23,
            tick->gaps - slow, 2 * TOKEN_US, slow, BLIND_US, tick->chunks);
    }
}

/* The replicas are vLLM, and take turns. */
static void read_metrics(struct replay *replay, const char *when)
{
    int replicas = (int)replay->method.metrics.count;
    for (int i = 0; i < replicas; i++)
        sim_observe(&replay->capture,
                    "'inference': 'server', 'when': '%s', 't': %zu, 'source': '%s', "
                    "'text': 'vllm:request_success_total{model_name=\\'%s\\'} %d\\n'",
                    when, replay->ticks.count * SECOND_US,
                    replay->method.metrics.items[i], replay->method.model,
                    (replay->completed + i) / replicas);
}

static json_t *describe_plan(struct replay *replay)
{
    const struct inference_method *method = &replay->method;
    return json_pack("{s{ss ss ss ss ss si sI sI s[s] sI si sI sI sI}}", "plan", "job",
                     "replay", "url", method->url, "model", method->model, "api",
                     method->is_chat ? "chat" : "completions", "traffic",
                     inference_traffic(&replay->arena, method), "speed", 1, "tenants",
                     (json_int_t)method->tenants.count, "answers",
                     (json_int_t)method->answers.count, "clients",
                     replay->capture.call->node->name, "timeout",
                     llround(method->timeout_s * SECOND_US), "retries", method->retries,
                     "lag", llround(method->lag_s * SECOND_US), "requests",
                     (json_int_t)replay->offers.count, "span",
                     (json_int_t)VEC_LAST(&replay->offers)->due_us);
}

/* Returns whether it got to its end. A leak aborts it. */
static bool offer_traffic(struct replay *replay)
{
    struct sim_call *call = replay->capture.call;
    int leak = sim_random_below(&call->random, (int)replay->offers.count);
    bool has_leaked = false;
    read_metrics(replay, "before");
    sim_observe(&replay->capture, "'inference': 'start', 'epoch': %lld",
                (long long)call->time_us);
    for (int i = 0; i < (int)replay->offers.count && !has_leaked; i++) {
        has_leaked = call->cluster->site.leaks_replies && i == leak;
        serve(replay, &replay->offers.items[i], has_leaked);
    }
    print_ticks(replay);
    if (!has_leaked)
        read_metrics(replay, "after");
    sim_observe(&replay->capture, "'end': '%s'", has_leaked ? "aborted" : "done");
    return !has_leaked;
}

static double lead(struct sim_call *call, struct sim_answer *answer, const json_t *plan)
{
    struct replay replay = {.capture.call = call};
    struct inference_method *method = &replay.method;
    struct error ignored;
    const struct doc *section = sim_plan_section(&replay.arena, plan, "section");
    double seconds = -1;
    if (section && text_equal(json_get_text(plan, "job"), "replay") &&
        inference_read(&replay.arena, method, section, &ignored) == 0 &&
        !method->trace.file && !method->clients.count &&
        traffic_offers(&replay.arena, method, NULL, 1, &replay.offers, &ignored) == 0) {
        replay.capture =
            sim_begin_with(call, answer, "inference", VERSION, describe_plan(&replay));
        answer->code = !offer_traffic(&replay);
        seconds = (double)replay.ticks.count;
    }
    arena_release(&replay.arena);
    return seconds;
}

static void take_part(struct sim_call *call, struct sim_answer *answer)
{
    sim_lead(call, answer, lead, "the simulated service takes one client's mix");
}

const struct sim_program sim_inference = {
    .words = (const char *const[]){TASK_SELF, "probe", "inference", "--raw", NULL},
    .takes_more = true,
    .answer = take_part,
};
