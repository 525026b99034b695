/* SPDX-License-Identifier: Apache-2.0 */
#include "runner/streaming.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/secrets.h"
#include "base/text.h"
#include "tools/stream.h"

enum {
    LONGEST_PIECE_MS = 60000,
    FULL_PIECE_BYTES = 16 << 20, /* the next member's lines begin another */
    ERR_WINDOW_BYTES = 16384,
    QUOTED_BYTES = 2000,
};

static int64_t steady_us(const struct streaming *streaming)
{
    return streaming->executor->steady_us(streaming->executor);
}

void streaming_open(struct streaming *streaming, struct arena *arena)
{
    struct executor *executor = streaming->executor;
    streaming->members =
        ARENA_ARRAY(arena, struct streamed_member, streaming->task->members.count);
    streaming->epoch_us =
        (executor->now_us ? executor->now_us(executor) : clock_now_us()) -
        steady_us(streaming);
}

/* A reader of the whole file would take a CR for the end of a line, and miscount. */
static void make_fit(struct buffer *text)
{
    char *data = buffer_text(text);
    size_t kept = 0;
    for (size_t i = 0; i < text->length; i++)
        if (data[i] != '\r' || data[i + 1] != '\n')
            data[kept++] = (char)(data[i] == '\r' || !data[i] ? ' ' : data[i]);
    buffer_cut(text, kept);
    text_strip_colour(data);
    buffer_cut(text, strlen(data));
    secrets_mask(text, environ);
}

/* Masked before it is cut, since half a secret is not known for one. */
static void keep_end(struct buffer *text, size_t most)
{
    make_fit(text);
    if (text->length <= most)
        return;
    const char *from = text->data + text->length - most,
               *newline = memchr(from, '\n', most - 1);
    buffer_drop_front(text, (size_t)((newline ? newline + 1 : from) - text->data));
}

bool streaming_watch(struct streaming *streaming)
{
    bool is_due = !streaming->has_begun || steady_us(streaming) >= streaming->due_us;
    for (size_t i = 0; i < streaming->task->members.count; i++) {
        struct execution *execution = &streaming->executions[i];
        struct streamed_member *member = &streaming->members[i];
        if (execution->result.out.length > execution->output_limit)
            streaming->has_flood = member->has_flooded = true;
        if (member->has_flooded && execution->result.out.length)
            buffer_cut(&execution->result.out, 0);
        if (execution->result.err.length > (size_t)2 * ERR_WINDOW_BYTES)
            keep_end(&execution->result.err, ERR_WINDOW_BYTES);
        is_due |= execution->started &&
                  (!member->has_start || (execution->done && !member->has_end));
    }
    return is_due;
}

/* Where a row ends, if the line is one: a letter, then numbers. It holds no secret. */
static const char *end_of_row(const char *line)
{
    if (*line < 'a' || *line > 'z' || line[1] != ' ')
        return NULL;
    line += 2;
    while ((*line >= '0' && *line <= '9') || *line == ' ' || *line == '-')
        line++;
    return *line == '\n' ? line + 1 : NULL;
}

static void add_masked(struct buffer *out, const char *text, const char *end)
{
    while (text < end) {
        const char *from = text;
        for (const char *next; text < end && (next = end_of_row(text));)
            text = next;
        buffer_add(out, from, (size_t)(text - from));
        for (from = text; text < end && !end_of_row(text);)
            text = (const char *)memchr(text, '\n', (size_t)(end - text)) + 1;
        if (text == from)
            continue;
        struct buffer words = {0};
        buffer_add(&words, from, (size_t)(text - from));
        make_fit(&words);
        if (!words.length || words.data[words.length - 1] != '\n')
            buffer_putc(&words, '\n');
        buffer_add(out, words.data, words.length);
        buffer_release(&words);
    }
}

static size_t whole_lines(const char *text, size_t length)
{
    const char *last = memrchr(text, '\n', length);
    return last ? (size_t)(last + 1 - text) : 0;
}

static size_t ready_length(struct execution *execution, struct streamed_member *member)
{
    const char *text = buffer_text(&execution->result.out);
    size_t length = whole_lines(text, execution->result.out.length);
    const char *key = memmem(text, length, "-----BEGIN ", 11);
    member->is_held = key && !member->is_held && !execution->done &&
                      !memmem(key, length - (size_t)(key - text), "-----END ", 9);
    return member->is_held ? whole_lines(text, (size_t)(key - text)) : length;
}

static void add_lines(struct streaming *streaming, size_t index, struct buffer *piece)
{
    struct execution *execution = &streaming->executions[index];
    struct buffer *out = &execution->result.out, lines = {0};
    /* The last line of a process that was killed may lack more than its newline. */
    if (execution->done && execution->result.ending == ENDING_EXIT && out->length &&
        out->data[out->length - 1] != '\n')
        buffer_putc(out, '\n');
    size_t length = ready_length(execution, &streaming->members[index]);
    if (!length)
        return;
    add_masked(&lines, out->data, out->data + length);
    buffer_printf(piece, "@%zu %u\n", index, buffer_lines(&lines));
    buffer_add(piece, lines.data, lines.length);
    buffer_release(&lines);
    buffer_drop_front(out, length);
}

static json_t *event(const char *kind, int64_t at_us)
{
    return json_pack("{ss sI}", "stream", kind, "at", (json_int_t)at_us);
}

static void add_event(struct buffer *piece, json_t *json)
{
    json_add_line(piece, json);
    buffer_putc(piece, '\n');
    json_decref(json);
}

static void add_head(const struct streaming *streaming, int64_t at_us,
                     struct buffer *piece)
{
    add_event(piece, json_pack("{ss si sI ss}", "shakedown", "stream", "version",
                               STREAM_VERSION, "at", (json_int_t)at_us, "tool",
                               streaming->task->stream.tool));
}

static json_t *begin_event(const struct task *task, int64_t at_us)
{
    json_t *json = event("begin", at_us),
           *preface =
               task->stream.preface ? json_loads(task->stream.preface, 0, NULL) : NULL;
    json_put_text(json, "case", task->name);
    json_object_set_new(json, "preface", preface ? preface : json_object());
    return json;
}

static json_t *start_event(const struct member *member, size_t index, int64_t at_us)
{
    json_t *json = event("start", at_us);
    json_put_number(json, "member", (double)index);
    json_put_text(json, "node", member->node);
    json_put_text(json, "tool", member->tool);
    return json;
}

static void put_end_of(json_t *json, const char *key, struct buffer *text)
{
    keep_end(text, QUOTED_BYTES);
    if (text->length)
        json_put_text(json, key, text_trim(text->data));
    buffer_release(text);
}

static json_t *end_event(struct streaming *streaming, size_t index, int64_t at_us)
{
    struct execution *execution = &streaming->executions[index];
    bool has_flooded = streaming->members[index].has_flooded;
    enum ending ending = has_flooded ? ENDING_FLOOD : execution->result.ending;
    struct arena scratch = {0};
    json_t *json = event("end", at_us);
    json_put_number(json, "member", (double)index);
    json_put_text(json, "ending", ending_names[ending]);
    json_put_number(json, "code", has_flooded ? 0 : execution->result.code);
    if (execution->cause)
        json_put_text(json, "cause",
                      secrets_masked(&scratch, execution->cause, environ));
    /* A node that is lost is found to be so only after its task was told to stop. */
    if (execution->stopping && ending <= ENDING_SIGNAL)
        json_put_bool(json, "stopped", true);
    if (execution->restartable)
        json_put_bool(json, "restartable", true);
    put_end_of(json, "rest", &execution->result.out);
    put_end_of(json, "err", &execution->result.err);
    arena_release(&scratch);
    return json;
}

static void add_member(struct streaming *streaming, size_t index, int64_t at_us,
                       struct buffer *piece)
{
    struct execution *execution = &streaming->executions[index];
    struct streamed_member *member = &streaming->members[index];
    if (!execution->started || member->has_end)
        return;
    if (!member->has_start)
        add_event(piece, start_event(execution->member, index, at_us));
    add_lines(streaming, index, piece);
    if (execution->done)
        add_event(piece, end_event(streaming, index, at_us));
    member->has_start = true;
    member->has_end = execution->done;
}

static int put(struct streaming *streaming, struct buffer *piece, struct error *err)
{
    int result =
        streaming->is_failed ? 0 : streaming->put(streaming->context, piece, err);
    streaming->is_failed |= result < 0;
    buffer_release(piece);
    return result;
}

int streaming_take(struct streaming *streaming, enum stream_standing standing,
                   struct error *err)
{
    const struct task *task = streaming->task;
    int64_t now_us = steady_us(streaming), at_us = streaming->epoch_us + now_us,
            piece_ms = task->stream.piece_ms;
    struct buffer piece = {0};
    int result = 0;
    add_head(streaming, at_us, &piece);
    if (!streaming->has_begun)
        add_event(&piece, begin_event(task, at_us));
    for (size_t i = 0; i < task->members.count; i++) {
        if (piece.length > FULL_PIECE_BYTES) {
            result |= put(streaming, &piece, err);
            add_head(streaming, at_us, &piece);
        }
        add_member(streaming, i, at_us, &piece);
    }
    if (standing != STREAM_GOES_ON) {
        json_t *over = event("over", at_us);
        if (standing == STREAM_IS_INTERRUPTED)
            json_put_bool(over, "interrupted", true);
        add_event(&piece, over);
    }
    streaming->has_begun = true;
    streaming->due_us = now_us + 1000 * (piece_ms > 0 && piece_ms < LONGEST_PIECE_MS
                                             ? piece_ms
                                             : LONGEST_PIECE_MS);
    return result | put(streaming, &piece, err);
}
