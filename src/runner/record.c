/* SPDX-License-Identifier: Apache-2.0 */
#include "runner/record.h"

#include <unistd.h>

#include "base/secrets.h"
#include "base/text.h"
#include "tools/tool.h"

/* Of a flood, the start is enough to show what it was. */
enum { KEPT_OF_FLOOD = 256 * 1024 };

static json_t *masked_list(struct arena *arena, const string_list *words)
{
    json_t *list = json_array();
    VEC_EACH(word, words)
        json_array_append_new(list, json_text(secrets_masked(arena, *word, environ)));
    return list;
}

int recorder_plan(struct recorder *recorder, const task_list *tasks, bool whole,
                  struct error *err)
{
    json_t *cases = json_array();
    VEC_EACH(task, tasks)
        json_array_append_new(cases, json_text(task->name));
    return store_add(recorder->store, "plan",
                     json_pack("{ss sb so}", "run", recorder->run->path, "whole", whole,
                               "cases", cases),
                     err);
}

int recorder_begin(struct recorder *recorder, struct turn *turn, struct error *err)
{
    struct arena scratch = {0};
    string_list nodes = task_nodes(&scratch, turn->task);
    json_t *commands = json_array();
    VEC_EACH(member, &turn->task->members)
        json_array_append_new(
            commands, json_pack("{so so so}", "node", json_text(member->node), "argv",
                                masked_list(&scratch, &member->argv), "environment",
                                masked_list(&scratch, &member->environment)));
    turn->tag = store_begin_attempt(recorder->store, recorder->run, turn->task->name,
                                    &nodes, commands, err);
    arena_release(&scratch);
    return turn->tag ? 0 : -1;
}

/* Standard output, then standard error, each ended by a newline if it lacks one. */
static void join_streams(struct process_result *result, struct buffer *joined,
                         json_t *lengths)
{
    struct buffer *streams[] = {&result->out, &result->err};
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        if (result->ending == ENDING_FLOOD && streams[i]->length > KEPT_OF_FLOOD)
            buffer_cut(streams[i], KEPT_OF_FLOOD);
        tools_redact(streams[i], environ);
        json_put_number(lengths, i ? "stderr_length" : "stdout_length",
                        (double)streams[i]->length);
        buffer_add(joined, streams[i]->data, streams[i]->length);
        if (joined->length && joined->data[joined->length - 1] != '\n')
            buffer_putc(joined, '\n');
    }
}

static void stamp(const struct recorder *recorder, struct arena *arena,
                  struct output *output, struct buffer *text)
{
    if (recorder->party)
        VEC_PUSH(arena, &output->labels,
                 arena_printf(arena, "party=%s", recorder->party));
    if (text->length && recorder->run->origin == ORIGIN_SIMULATED)
        buffer_printf(text, "%s\n", SIMULATED_MARK);
}

static int record_output(struct recorder *recorder, const struct task *task,
                         struct execution *execution, json_t *outputs,
                         struct error *err)
{
    const struct member *member = execution->member;
    struct arena scratch = {0};
    struct buffer joined = {0};
    json_t *lengths = json_object();
    struct output output = {
        .node = task->is_here ? NULL : member->node,
        .tool = member->tool,
        .ending = execution->result.ending,
        .code = execution->result.code,
        .cause = execution->cause ? secrets_masked(&scratch, execution->cause, environ)
                                  : NULL};
    list_append(&scratch, &output.labels, &member->labels);
    join_streams(&execution->result, &joined, lengths);
    stamp(recorder, &scratch, &output, &joined);
    int result = joined.length
                     ? store_put_output(recorder->store, recorder->run,
                                        store_log_name(&scratch, member->node), &joined,
                                        &output, err)
                     : 0;
    json_t *json = output_json(&output);
    json_object_update_new(json, lengths);
    json_array_append_new(outputs, json);
    buffer_release(&joined);
    arena_release(&scratch);
    return result;
}

int recorder_finish(struct recorder *recorder, struct turn *turn, struct error *err)
{
    json_t *outputs = json_array();
    /* All that a stream has to tell is in its pieces. */
    for (size_t i = 0; !turn->task->stream.tool && i < turn->task->members.count; i++) {
        if (record_output(recorder, turn->task, &turn->executions[i], outputs, err) <
            0) {
            json_decref(outputs);
            return -1;
        }
    }
    return store_end_attempt(recorder->store, turn->tag, outputs, err);
}

int recorder_piece(struct recorder *recorder, struct turn *turn, struct buffer *piece,
                   struct error *err)
{
    struct arena scratch = {0};
    struct output output = {.tool = turn->task->stream.tool};
    stamp(recorder, &scratch, &output, piece);
    int result = store_put_piece(recorder->store, turn->tag, piece, &output, err);
    arena_release(&scratch);
    return result;
}
