/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/inference/flight.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

enum { LONGEST_TEXT = 300 };

static const char *const ending_names[] = {[ENDED_FINISH] = "finish",
                                           [ENDED_STATUS] = "status",
                                           [ENDED_ERROR] = "error",
                                           [ENDED_CUT] = "cut",
                                           [ENDED_GARBLED] = "garbled",
                                           [ENDED_BROKEN] = "broken",
                                           [ENDED_UNREACHABLE] = "unreachable",
                                           [ENDED_TIMEOUT] = "timeout",
                                           [ENDED_STOPPED] = "stopped",
                                           [ENDED_LOCAL] = "local"};

struct flight *flight_new(const struct engine_setup *setup,
                          const struct tenants *tenants, uint64_t index,
                          struct body *body)
{
    struct flight *flight = memory_required(calloc(1, sizeof *flight));
    flight->offer = schedule_offer(setup, index);
    flight->index = index;
    flight->body = body;
    reply_begin(&flight->reply, tenants, flight->offer->tenant, flight->offer->answer);
    return flight;
}

void flight_free(struct flight *flight)
{
    reply_release(&flight->reply);
    json_decref(flight->earlier);
    free(flight->body);
    free(flight);
}

void flight_send(struct flight *flight, const struct engine_setup *setup,
                 struct http_streams *streams)
{
    static const char agent[] = "User-Agent: shakedown/" SHAKEDOWN_VERSION;
    struct buffer id = {0};
    buffer_printf(&id, "X-Request-Id: " ENGINE_REQUEST_ID, setup->nonce,
                  flight->is_warmup ? "w" : "", flight->index);
    /* vLLM takes the id for its own, and may still hold the last attempt under it. */
    if (flight->earlier)
        buffer_printf(&id, "-%zu", json_array_size(flight->earlier) + 1);
    const char *const headers[] = {
        id.data, "Content-Type: application/json", agent,
        flight->reply.tenants->all.items[flight->offer->tenant].authorization, NULL};
    flight->stream = http_stream_start(streams, headers, flight->body->text,
                                       flight->body->length, flight);

    buffer_release(&id);
}

int64_t flight_pause_us(const struct flight *flight,
                        const struct inference_method *method)
{
    const struct reply *reply = &flight->reply;
    size_t retries = json_array_size(flight->earlier);
    bool may_pass = reply->ended == ENDED_STATUS
                        ? reply->status == 429 || reply->status / 100 == 5
                        : reply->ended == ENDED_CUT || reply->ended == ENDED_BROKEN ||
                              reply->ended == ENDED_UNREACHABLE;
    if (!may_pass || reply->leaked || retries >= (size_t)method->retries)
        return -1;
    int64_t pause_us = llround(ldexp(method->backoff_s, (int)retries) * 1e6);
    return pause_us > flight->retry_after_us ? pause_us : flight->retry_after_us;
}

static void put_integer(json_t *line, const char *key, int64_t value)
{
    json_object_set_new_nocheck(line, key, json_integer(value));
}

static void put_ending(json_t *line, const struct reply *reply)
{
    json_put_text(line, "ended", ending_names[reply->ended]);
    if (reply->status)
        put_integer(line, "status", reply->status);
}

void flight_start_over(struct flight *flight)
{
    struct reply *reply = &flight->reply;
    json_t *attempt = json_object();
    put_ending(attempt, reply);
    if (reply->chunks)
        json_put_bool(attempt, "began", true);
    flight->earlier = flight->earlier ? flight->earlier : json_array();
    json_array_append_new(flight->earlier, attempt);
    reply_release(reply);
    reply_begin(reply, reply->tenants, reply->tenant, reply->keeps_content);
    flight->first_us = flight->latest_us = flight->ended_us = flight->retry_after_us =
        0;
}

/* Masked before it is shortened, which might leave half a key. */
static void put_words(struct arena *arena, json_t *line, const char *key,
                      const struct reply *reply, const struct buffer *words)
{
    if (!words->length)
        return;
    char *text = tenants_mask(arena, reply->tenants, words->data);
    text[strnlen(text, LONGEST_TEXT)] = '\0';
    json_put_text(line, key, text_trim(text));
}

/* What is judged is what is written, so that a reader comes to the same. */
static bool put_answer(struct arena *arena, json_t *line, struct reply *reply,
                       const struct inference_answer *answer)
{
    json_put_text(line, "contains", answer->contains);
    json_put_text(line, "equals", answer->equals);
    const char *content = buffer_text(&reply->content),
               *shown = tenants_mask(arena, reply->tenants, content);
    /* A right answer may look like a part of a key. */
    if (traffic_answer_fits(answer->contains, answer->equals, content) &&
        !traffic_answer_fits(answer->contains, answer->equals, shown))
        shown = answer->contains ? answer->contains : answer->equals;
    json_put_text(line, "reply", shown);
    shown = json_get_text(line, "reply");
    return reply->ended != ENDED_FINISH ||
           traffic_answer_fits(answer->contains, answer->equals, shown) ||
           traffic_still_reasons(reply->finish.data, shown);
}

static void put_reply(struct arena *arena, json_t *line, const struct reply *reply)
{
    put_integer(line, "chunks", reply->chunks);
    put_words(arena, line, "text", reply, &reply->complaint);
    if (reply->ended == ENDED_FINISH)
        json_put_text(line, "finish", reply->finish.data);
    else
        put_words(arena, line, "finish", reply, &reply->finish);
    if (reply->prompt_tokens >= 0)
        put_integer(line, "prompt_tokens", reply->prompt_tokens);
    if (reply->output_tokens >= 0)
        put_integer(line, "output_tokens", reply->output_tokens);
    if (reply->leaked) {
        json_t *leak = json_pack("{so}", "tenant", json_text(reply->leaked->name));
        put_words(arena, leak, "text", reply, &reply->around_leak);
        json_object_set_new(line, "leak", leak);
    }
}

json_t *flight_line(struct flight *flight, const struct engine_setup *setup,
                    int64_t start_us, bool *is_wrong)
{
    const struct offer *offer = flight->offer;
    struct arena scratch = {0};
    json_t *line = json_pack("{ss}", "inference", "request");
    put_integer(line, "index", (int64_t)flight->index);
    put_integer(line, "client", (int64_t)setup->client);
    if (flight->is_warmup)
        json_put_bool(line, "warmup", true);
    put_integer(line, "due", flight->is_warmup ? 0 : flight->due_us - start_us);
    put_integer(line, "lag", flight->sent_us - flight->due_us + flight->held_us);
    json_put_text(line, "tenant", setup->method->tenants.items[offer->tenant].name);
    put_integer(line, "input", offer->input);
    put_integer(line, "output", offer->output);
    put_ending(line, &flight->reply);
    if (flight->earlier)
        json_object_set_new(line, "earlier", json_deep_copy(flight->earlier));
    if (flight->first_us)
        put_integer(line, "first", flight->first_us - flight->due_us);
    put_integer(line, "last", flight->ended_us - flight->due_us);
    put_reply(&scratch, line, &flight->reply);
    *is_wrong =
        (offer->answer && !put_answer(&scratch, line, &flight->reply, offer->answer)) ||
        flight->reply.leaked;
    arena_release(&scratch);
    return line;
}
