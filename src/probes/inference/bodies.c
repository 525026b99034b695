/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/inference/bodies.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { MOST_BYTES = 64 << 20, AHEAD_US = 10000000, FIRST_WARMUP_PROMPT = 1000000000 };

static void write_opening(struct buffer *text, const struct inference_method *method,
                          bool is_known)
{
    json_t *fields = json_pack("{so sb s{sb} sb}", "model", json_text(method->model),
                               "stream", true, "stream_options", "include_usage", true,
                               "ignore_eos", true),
           *value;
    const char *name;
    json_object_foreach(method->body, name, value)
        if (json_is_null(value))
            json_object_del(fields, name);
        else
            json_object_set(fields, name, value);
    if (is_known) {
        json_object_del(fields, "ignore_eos");
        json_object_del(fields, "min_tokens");
        json_object_set_new(fields, "temperature", json_integer(0));
    }
    json_add_line(text, fields);
    buffer_cut(text, text->length - 1);
    json_decref(fields);
}

void stock_open(struct stock *stock, const struct engine_setup *setup)
{
    *stock = (struct stock){setup, .next = setup->client};
    STAILQ_INIT(&stock->bodies);
    write_opening(&stock->openings[false], setup->method, false);
    write_opening(&stock->openings[true], setup->method, true);
}

/* jansson takes ten times as long, and a prompt may have megabytes. */
static void add_escaped(struct buffer *out, const char *text)
{
    for (const char *end = strchr(text, '\0'); text < end;) {
        const char *at = text;
        while (*at >= ' ' && *at <= '~' && *at != '"' && *at != '\\')
            at++;
        size_t wide = *at & 0x80 ? utf8_length(at, (size_t)(end - at)) : 0;
        buffer_add(out, text, (size_t)(at - text) + wide);
        if (!wide && at < end)
            buffer_printf(out, "\\u%04x", *at & 0x80 ? 0xfffd : *at);
        text = at + (wide ? wide : at < end);
    }
}

/* More servers know the older name, but OpenAI's reasoning models refuse it. */
static const char *length_key(const struct inference_method *method)
{
    return json_object_get(method->body, "max_tokens") ? "max_completion_tokens"
                                                       : "max_tokens";
}

static struct body *build(struct stock *stock, const struct offer *offer,
                          uint64_t index)
{
    const struct buffer *opening = &stock->openings[offer->answer != NULL];
    bool is_chat = stock->setup->method->is_chat;
    struct buffer *text = &stock->scratch;
    struct arena scratch = {0};
    buffer_cut(text, 0);
    buffer_add(text, opening->data, opening->length);
    buffer_printf(
        text, ", \"%s\": %d, %s: \"", length_key(stock->setup->method), offer->output,
        is_chat ? "\"messages\": [{\"role\": \"user\", \"content\"" : "\"prompt\"");
    add_escaped(text, traffic_prompt(&scratch, offer, stock->setup->nonce, index));
    buffer_puts(text, is_chat ? "\"}]}" : "\"}");
    arena_release(&scratch);
    struct body *body = memory_required(malloc(sizeof *body + text->length));
    body->length = text->length;
    memcpy(body->text, text->data, text->length);
    return body;
}

static struct body *build_next(struct stock *stock)
{
    uint64_t index = stock->next;
    stock->next += stock->setup->clients;
    return build(stock, schedule_offer(stock->setup, index), index);
}

bool stock_add(struct stock *stock, int64_t time_us)
{
    const struct engine_setup *setup = stock->setup;
    if (stock->bytes >= MOST_BYTES ||
        (stock->next >= setup->offers->count &&
         (!setup->goes_round ||
          schedule_due_us(setup, stock->next) > time_us + AHEAD_US)))
        return false;
    struct body *body = build_next(stock);
    STAILQ_INSERT_TAIL(&stock->bodies, body, link);
    stock->bytes += body->length;
    return true;
}

struct body *stock_take(struct stock *stock)
{
    struct body *body = STAILQ_FIRST(&stock->bodies);
    if (!body)
        return build_next(stock);
    STAILQ_REMOVE_HEAD(&stock->bodies, link);
    stock->bytes -= body->length;
    return body;
}

struct body *stock_warm_up(struct stock *stock, uint64_t index)
{
    return build(stock, schedule_offer(stock->setup, index),
                 FIRST_WARMUP_PROMPT + index);
}

void stock_release(struct stock *stock)
{
    while (!STAILQ_EMPTY(&stock->bodies))
        free(stock_take(stock));
    buffer_release(&stock->openings[false]);
    buffer_release(&stock->openings[true]);
    buffer_release(&stock->scratch);
}
