/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/inference/reply.h"

#include <string.h>

#include "base/text.h"
#include "probes/inference/skim.h"

enum { OPENING_BYTES = 2048, MOST_CONTENT_BYTES = 1 << 20, LONGEST_FINISH = 200 };

/* What one event holds. */
struct chunk {
    struct skim skim;
    bool has_output, is_error;
};

void reply_begin(struct reply *reply, const struct tenants *tenants, size_t tenant,
                 bool keeps_content)
{
    *reply = (struct reply){tenants, tenant, keeps_content, .prompt_tokens = -1,
                            .output_tokens = -1};
}

void reply_release(struct reply *reply)
{
    events_release(&reply->events);
    buffer_release(&reply->finish);
    buffer_release(&reply->content);
    buffer_release(&reply->complaint);
    buffer_release(&reply->around_leak);
    buffer_release(&reply->opening);
    buffer_release(&reply->token);
}

static void settle(struct reply *reply, enum ending ending, const char *ours,
                   const char *theirs)
{
    if (reply->ended)
        return;
    reply->ended = ending;
    buffer_puts(&reply->complaint, ours);
    theirs = text_skip_space(theirs);
    if (*theirs)
        buffer_separate(&reply->complaint, ": ");
    buffer_add(&reply->complaint, theirs, strnlen(theirs, OPENING_BYTES));
}

/* The servers' shapes: {"error": {"message"}}, {"error"}, {"message"} and {"detail"}.
 */
static void settle_by_error(struct reply *reply, enum ending ending, const char *text)
{
    json_t *json = json_loads(text, 0, NULL);
    const char *message = json_get_text(json_object_get(json, "error"), "message");
    for (const char *const *key =
             (const char *const[]){"message", "error", "detail", NULL};
         !message && *key; key++)
        message = json_get_text(json, *key);
    settle(reply, ending, "", message ? message : text);
    json_decref(json);
}

/* SGLang turns a request away within a stream, with the status as the error's code. */
static void take_error(struct reply *reply, const char *text)
{
    json_t *json = json_loads(text, 0, NULL);
    int64_t code = json_get_integer(json_object_get(json, "error"), "code",
                                    json_get_integer(json, "code", 0));
    bool is_refusal = !reply->ended && !reply->chunks && (code == 429 || code == 503);
    json_decref(json);
    if (is_refusal)
        reply->status = (int)code;
    settle_by_error(reply, is_refusal ? ENDED_STATUS : ENDED_ERROR, text);
}

static void search(struct reply *reply, enum strand strand, const char *data,
                   size_t length)
{
    if (!reply->leaked && reply->tenants->all.count > 1)
        reply->leaked =
            marker_find(reply->tenants, reply->tenant, &reply->watches[strand], data,
                        length, &reply->around_leak);
}

static void read_output(struct reply *reply, struct chunk *chunk, enum strand strand)
{
    struct buffer *token = &reply->token;
    if (!skim_text(&chunk->skim, token) || token->length == 0)
        return;
    chunk->has_output = true;
    search(reply, strand, token->data, token->length);
    if (strand != STRAND_CONTENT || !reply->keeps_content || reply->ended)
        return;
    if (reply->content.length + token->length > MOST_CONTENT_BYTES)
        settle(reply, ENDED_GARBLED, "the known answer is longer than 1 MiB", "");
    else
        buffer_add(&reply->content, token->data, token->length);
}

static void read_call(struct reply *reply, struct chunk *chunk)
{
    struct skim *skim = &chunk->skim;
    for (bool is_object = skim_object(skim); is_object && skim_member(skim);)
        if (SKIM_KEY_IS(skim, "name") || SKIM_KEY_IS(skim, "arguments"))
            read_output(reply, chunk, STRAND_ARGUMENTS);
        else
            skim_pass(skim);
}

static void read_calls(struct reply *reply, struct chunk *chunk)
{
    struct skim *skim = &chunk->skim;
    for (bool is_array = skim_array(skim); is_array && skim_item(skim);)
        for (bool is_object = skim_object(skim); is_object && skim_member(skim);)
            if (SKIM_KEY_IS(skim, "function"))
                read_call(reply, chunk);
            else
                skim_pass(skim);
}

static void read_refusal(struct reply *reply, struct skim *skim)
{
    if (!skim_text(skim, &reply->token) || reply->token.length == 0)
        return;
    search(reply, STRAND_REFUSAL, reply->token.data, reply->token.length);
    settle(reply, ENDED_ERROR, "the model refused to answer", "");
}

static void read_delta(struct reply *reply, struct chunk *chunk)
{
    struct skim *skim = &chunk->skim;
    for (bool is_object = skim_object(skim); is_object && skim_member(skim);)
        if (SKIM_KEY_IS(skim, "content"))
            read_output(reply, chunk, STRAND_CONTENT);
        else if (SKIM_KEY_IS(skim, "reasoning"))
            read_output(reply, chunk, STRAND_REASONING);
        else if (SKIM_KEY_IS(skim, "reasoning_content"))
            read_output(reply, chunk, STRAND_REASONING_CONTENT);
        else if (SKIM_KEY_IS(skim, "tool_calls"))
            read_calls(reply, chunk);
        else if (SKIM_KEY_IS(skim, "function_call"))
            read_call(reply, chunk);
        else if (SKIM_KEY_IS(skim, "refusal"))
            read_refusal(reply, skim);
        else
            skim_pass(skim);
}

/* Servers end a request that they gave up with abort, error, cancelled or timeout. */
static void read_finish(struct reply *reply, struct skim *skim)
{
    static const char *const whole[] = {
        "stop",      "length",        "tool_calls", "function_call",
        "eos_token", "stop_sequence", NULL};
    if (!skim_text(skim, &reply->token) || !reply->token.length || reply->ended)
        return;
    buffer_cut(&reply->finish, 0);
    buffer_add(&reply->finish, reply->token.data,
               strnlen(reply->token.data, LONGEST_FINISH));
    if (text_index(reply->finish.data, whole) < 0)
        settle(reply, ENDED_ERROR, "the service gave the request up",
               reply->finish.data);
}

static void read_choices(struct reply *reply, struct chunk *chunk)
{
    struct skim *skim = &chunk->skim;
    for (bool is_array = skim_array(skim); is_array && skim_item(skim);)
        for (bool is_object = skim_object(skim); is_object && skim_member(skim);)
            if (SKIM_KEY_IS(skim, "delta"))
                read_delta(reply, chunk);
            else if (SKIM_KEY_IS(skim, "text"))
                read_output(reply, chunk, STRAND_CONTENT);
            else if (SKIM_KEY_IS(skim, "finish_reason"))
                read_finish(reply, skim);
            else
                skim_pass(skim);
}

static void read_usage(struct reply *reply, struct skim *skim)
{
    int64_t prompt = -1, output = -1;
    for (bool is_object = skim_object(skim); is_object && skim_member(skim);)
        if (SKIM_KEY_IS(skim, "prompt_tokens"))
            prompt = skim_count(skim);
        else if (SKIM_KEY_IS(skim, "completion_tokens"))
            output = skim_count(skim);
        else
            skim_pass(skim);
    if (output >= 0 && !reply->ended) {
        reply->prompt_tokens = prompt;
        reply->output_tokens = output;
    }
}

/* Returns whether it is an object, and nothing more. */
static bool read_chunk(struct reply *reply, struct chunk *chunk, struct buffer *data)
{
    struct skim *skim = &chunk->skim;
    *chunk = (struct chunk){{buffer_text(data)}};
    bool is_object = skim_object(skim);
    while (is_object && skim_member(skim))
        if (SKIM_KEY_IS(skim, "choices"))
            read_choices(reply, chunk);
        else if (SKIM_KEY_IS(skim, "usage"))
            read_usage(reply, skim);
        else if (SKIM_KEY_IS(skim, "error"))
            chunk->is_error |= skim_pass(skim);
        else if (SKIM_KEY_IS(skim, "object"))
            chunk->is_error |= skim_text(skim, &reply->token) &&
                               text_equal(reply->token.data, "error");
        else
            skim_pass(skim);
    skim_peek(skim);
    return is_object && skim->at == data->data + data->length;
}

static void end_stream(struct reply *reply)
{
    if (!reply->finish.length)
        settle(reply, ENDED_CUT, "the stream ended without its finish", "");
    else if (!reply->chunks)
        settle(reply, ENDED_GARBLED, "the stream finished without any output", "");
    else
        settle(reply, ENDED_FINISH, "", "");
}

static bool is_done(const char *text)
{
    return text_starts(text, "[DONE]") && !*text_skip_space(text + 6);
}

/* The last event of a stream that was cut may be half of one. */
static void take_chunk(struct reply *reply, struct buffer *data, bool may_be_half)
{
    struct chunk chunk;
    bool is_object = read_chunk(reply, &chunk, data);
    if (!is_object && may_be_half)
        settle(reply, ENDED_CUT, "the stream ended within an event", data->data);
    else if (!is_object)
        settle(reply, ENDED_GARBLED, "an event is no JSON object", data->data);
    else if (chunk.is_error)
        take_error(reply, data->data);
    else
        reply->chunks += chunk.has_output && !reply->ended;
}

static void take_event(struct reply *reply, enum event_kind kind, bool may_be_half)
{
    struct buffer *data = &reply->events.data;
    const char *start = buffer_text(data), *text = text_skip_space(start);
    reply->has_events = true;
    if (kind == EVENT_TOO_LONG)
        settle(reply, ENDED_GARBLED, "an event is longer than 1 MiB", "");
    else if (kind == EVENT_ERROR)
        take_error(reply, text);
    else if (is_done(text))
        end_stream(reply);
    else if (text < start + data->length)
        take_chunk(reply, data, may_be_half);
}

void reply_take_header(struct reply *reply, const struct http_piece *line)
{
    reply->status = line->status;
    search(reply, STRAND_BYTES, line->data, line->length);
}

void reply_take_body(struct reply *reply, const struct http_piece *piece)
{
    const char *at = piece->data, *end = at + piece->length;
    size_t room = OPENING_BYTES - reply->opening.length;
    if (!reply->has_events)
        buffer_add(&reply->opening, at, piece->length < room ? piece->length : room);
    for (enum event_kind kind;
         reply->status == 200 && (kind = events_next(&reply->events, &at, end));)
        take_event(reply, kind, false);
    search(reply, STRAND_BYTES, piece->data, piece->length);
}

static bool settle_by_status(struct reply *reply)
{
    if (reply->status == 0 || reply->status == 200)
        return false;
    settle_by_error(reply, ENDED_STATUS, buffer_text(&reply->opening));
    return true;
}

static void end_body(struct reply *reply)
{
    enum event_kind kind = events_rest(&reply->events);
    if (kind)
        take_event(reply, kind, true);
    if (!reply->has_events && reply->events.has_other_text)
        settle(reply, ENDED_GARBLED, "the answer is no stream",
               buffer_text(&reply->opening));
    end_stream(reply);
}

void reply_end(struct reply *reply, enum http_ending ending, const char *complaint)
{
    static const enum ending endings[] = {[STREAM_SHORT] = ENDED_CUT,
                                          [STREAM_BROKEN] = ENDED_BROKEN,
                                          [STREAM_UNREACHABLE] = ENDED_UNREACHABLE,
                                          [STREAM_NOT_HTTP] = ENDED_GARBLED,
                                          [STREAM_LOCAL] = ENDED_LOCAL};
    if (settle_by_status(reply))
        return;
    if (ending == STREAM_WHOLE)
        end_body(reply);
    else if (ending == STREAM_SHORT && reply->finish.length)
        settle(reply, ENDED_BROKEN, "", complaint);
    else
        settle(reply, endings[ending], "", complaint);
}

void reply_give_up(struct reply *reply, enum ending ending, const char *complaint)
{
    if (!settle_by_status(reply))
        settle(reply, ending, complaint, "");
}
