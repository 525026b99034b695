/* SPDX-License-Identifier: Apache-2.0
 * Reads training events, with or without the lines of our probe around them. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "tools/observed.h"
#include "tools/tool.h"
#include "tools/train/stream.h"

enum { CAPTURE_VERSION = 1 };
#define ANY_MARK "{\"shakedown\": "

static bool is_event(const char *text)
{
    return text_starts(text, "{\"train\":");
}

static bool recognise(const char *text)
{
    return strstr(text, OBSERVED_MARK("train")) ||
           strstr(text, "{\"train\": \"start\"") ||
           strstr(text, "{\"train\":\"start\"");
}

static double positive(const json_t *object, const char *key)
{
    double value = json_number_value(json_object_get(object, key));
    return value > 0 ? value : NAN;
}

static void begin(struct train_stream *stream, struct reading *reading,
                  const json_t *header, unsigned line)
{
    *stream = (struct train_stream){reading,
                                    &reading->scratch,
                                    reading_new_run(reading, line),
                                    json_incref(json_object_get(header, "job")),
                                    .job = train_job_new(),
                                    .last_line = line};
    stream->preparation.killed_at = stream->preparation.silent_at = NAN;
    stream->hosts = json_copy_list(stream->arena, stream->plan, "hosts");
    if (stream->plan && stream->hosts.count == 0 && json_get_text(header, "host"))
        VEC_PUSH(stream->arena, &stream->hosts,
                 json_copy_text(stream->arena, header, "host"));
    stream->job.submitted = positive(header, "t");
    stream->job.period = positive(stream->plan, "period");
    stream->job.peak_flops = positive(stream->plan, "peak_flops");
    stream->job.flops_per_token = positive(stream->plan, "flops_per_token");
    stream->job.manifest =
        stream_settings(stream, json_object_get(stream->plan, "manifest"), line);
    stream->run->content = hash_text(0, json_get_text(header, "time"));
}

static void find_hosts(struct train_stream *stream)
{
    struct train_life *first = stream->job.lives.items;
    for (size_t i = 0; i < stream->host_of_rank.capacity; i++)
        if (stream->host_of_rank.entries[i].value)
            VEC_PUSH(stream->arena, &stream->hosts,
                     (const char *)stream->host_of_rank.entries[i].value);
    bool are_all_known = first && stream->hosts.count == (size_t)first->ranks;
    list_sort_unique(&stream->hosts);
    if (are_all_known)
        first->nodes = (int)stream->hosts.count;
}

static void add_facts(struct train_stream *stream)
{
    static const char *const keys[] = {"tier", "job", "batch"};
    struct reading *reading = stream->reading;
    if (!stream->plan)
        find_hosts(stream);
    string_list sorted = {0};
    list_append(stream->arena, &sorted, &stream->hosts);
    /* Hosts that the first launch leaves out have no part in the job's figures. */
    if (stream->plan && stream->lives.count &&
        (size_t)stream->job.lives.items->nodes < sorted.count)
        sorted.count = (size_t)stream->job.lives.items->nodes;
    list_sort_unique(&sorted);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        reading_fact(reading, stream->run, keys[i],
                     json_get_text(stream->plan, keys[i]));
    reading_fact(reading, stream->run, "hosts", text_join(stream->arena, &sorted, ","));
    if (stream->plan)
        reading_fact_integer(reading, stream->run, "nodes", (int64_t)sorted.count);
    reading_fact(reading, stream->run, "transport", transport_of_job(stream));
    train_add_facts(reading, stream->run, &stream->job);
    stream->run->yields = train_yields_of(json_get_text(stream->plan, "job"));
}

static void adopt_manifest(struct train_stream *stream)
{
    bool is_tied;
    const struct node_manifest *usual = manifests_usual(stream, &is_tied);
    for (size_t i = 0; usual && i < usual->fields.count; i++)
        if (!train_setting_find(&stream->job.manifest, usual->fields.items[i].name))
            VEC_PUSH(stream->arena, &stream->job.manifest, usual->fields.items[i]);
}

static int finish(struct train_stream *stream, struct error *err)
{
    int result = 0;
    if (stream->run && (stream->plan || stream->lives.count)) {
        adopt_manifest(stream);
        timeline_settle(stream);
        trouble_settle(stream);
        add_facts(stream);
        if ((result = reading_open(stream->reading, stream->run, err)) == 0) {
            train_emit(stream->reading, stream->run, &stream->job);
            plan_emit(stream);
            ranks_emit(stream);
            trouble_emit(stream);
            reading_close(stream->reading, stream->run);
        }
    }
    json_decref(stream->plan);
    *stream = (struct train_stream){0};
    return result;
}

static int take_header(struct train_stream *stream, struct reading *reading,
                       const json_t *json, unsigned line, struct error *err)
{
    int64_t version = json_get_integer(json, "version", 0);
    if (finish(stream, err) < 0)
        return -1;
    if (!text_equal(json_get_text(json, "shakedown"), "train") ||
        !json_is_object(json_object_get(json, "job")))
        return 0;
    if (version < 1 || version > CAPTURE_VERSION)
        return error_set(err,
                         "%s:%u: this release reads the output of the probe 'train' up "
                         "to version %d",
                         reading->source->file, line, CAPTURE_VERSION);
    begin(stream, reading, json, line);
    return 0;
}

static int take_line(struct train_stream *stream, struct reading *reading,
                     const struct log_line *line, struct error *err)
{
    bool is_header = text_starts(line->text, ANY_MARK);
    if (!is_header && !is_event(line->text) && !(stream->plan && *line->text == '{'))
        return 0;
    json_t *json = json_loads(line->text, 0, NULL);
    int result = 0;
    if (is_header && json) {
        result = take_header(stream, reading, json, line->number, err);
    } else {
        if (!stream->run)
            begin(stream, reading, NULL, line->number);
        stream->last_line = line->number;
        stream->has_end = stream->plan && json_get_text(json, "end");
        if (!json)
            reading_mark(reading, stream->run, RUN_INCOMPLETE, line->number,
                         "this line is garbled");
        else if (stream->has_end)
            result = finish(stream, err);
        else
            stream_take(stream, json, line->number);
    }
    json_decref(json);
    return result;
}

static int read_jobs(struct reading *reading, struct error *err)
{
    struct train_stream stream = {0};
    VEC_EACH(line, &reading->log.lines)
        if (take_line(&stream, reading, line, err) < 0)
            return -1;
    return finish(&stream, err);
}

const struct tool tool_train = {
    .name = "train",
    .summary = "shakedown probe train --raw, or a job's own training events",
    .input = TOOL_LOG,
    .is_ours = true,
    .yields = train_yields,
    .command = "shakedown run train --approve",
    .explains_exit = true,
    .recognise = recognise,
    .read = read_jobs,
};

const struct tool tool_train_member = OBSERVED_MEMBER("train");
