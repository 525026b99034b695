/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/observed.h"

#include "base/text.h"

#define ANY_MARK "{\"shakedown\": "

struct follower {
    struct reading *reading;
    const char *probe;
    int newest_version;
    int (*read)(struct reading *reading, struct observed *observed, struct error *err);
    void (*take)(struct observed *observed, struct observed_line line); /* or NULL */
    struct observed observed; /* has no run between two of them */
    json_t *kept;
};

static int end(struct follower *follower, struct error *err)
{
    int result = follower->observed.run
                     ? follower->read(follower->reading, &follower->observed, err)
                     : 0;
    arena_release(&follower->observed.arena);
    follower->observed = (struct observed){0};
    json_array_clear(follower->kept);
    return result;
}

static int begin(struct follower *follower, json_t *json, unsigned line,
                 struct error *err)
{
    struct reading *reading = follower->reading;
    int64_t version = json_get_integer(json, "version", 0);
    if (version < 1 || version > follower->newest_version)
        return error_set(
            err,
            "%s:%u: this release reads the output of the probe '%s' up to version %d",
            reading->source->file, line, follower->probe, follower->newest_version);
    struct run *run = reading_new_run(reading, line);
    reading_fact(reading, run, "node", json_get_text(json, "host"));
    run->content = hash_text(0, json_get_text(json, "time"));
    follower->observed = (struct observed){run, json, (int)version, .last_line = line};
    json_array_append(follower->kept, json);
    return 0;
}

static int read_line(struct follower *follower, const struct log_line *line,
                     json_t *json, struct error *err)
{
    struct observed *observed = &follower->observed;
    if (text_starts(line->text, ANY_MARK) && json) {
        if (end(follower, err) < 0)
            return -1;
        return text_equal(json_get_text(json, "shakedown"), follower->probe)
                   ? begin(follower, json, line->number, err)
                   : 0;
    }
    if (!observed->run)
        return 0;
    observed->last_line = line->number;
    if (follower->take && json_object_size(json))
        follower->take(observed, (struct observed_line){json, line->number});
    observed->has_end = json_get_text(json, "end");
    if (observed->has_end)
        return end(follower, err);
    if (json_object_size(json) == 0) {
        reading_mark(follower->reading, observed->run, RUN_INCOMPLETE, line->number,
                     "this line is garbled");
        return 0;
    }
    if (follower->take)
        return 0;
    json_array_append(follower->kept, json);
    VEC_PUSH(&observed->arena, &observed->lines,
             (struct observed_line){json, line->number});
    return 0;
}

int observed_read(struct reading *reading, const char *probe, int newest_version,
                  int (*read)(struct reading *reading, struct observed *observed,
                              struct error *err),
                  struct error *err)
{
    return observed_follow(reading, probe, newest_version, NULL, read, err);
}

int observed_follow(struct reading *reading, const char *probe, int newest_version,
                    void (*take)(struct observed *observed, struct observed_line line),
                    int (*read)(struct reading *reading, struct observed *observed,
                                struct error *err),
                    struct error *err)
{
    typedef VEC(const struct log_line *) line_list;
    line_list *lists =
        ARENA_ARRAY(&reading->scratch, line_list, reading->log.stream_count);
    struct follower follower = {reading, probe, newest_version,
                                read,    take,  .kept = json_array()};
    int result = 0;
    VEC_EACH(line, &reading->log.lines)
        if (*line->text == '{')
            VEC_PUSH(&reading->scratch, &lists[line->stream], line);
    for (size_t i = 0; i < reading->log.stream_count && result == 0; i++) {
        for (size_t at = 0; at < lists[i].count && result == 0; at++) {
            json_t *json = json_loads(lists[i].items[at]->text, 0, NULL);
            result = read_line(&follower, lists[i].items[at], json, err);
            json_decref(json);
        }
        result = result < 0 ? -1 : end(&follower, err);
    }
    json_decref(follower.kept);
    return result;
}

bool observed_recognise_nothing(const char *text)
{
    (void)text;
    return false;
}

int observed_read_nothing(struct reading *reading, struct error *err)
{
    (void)reading;
    (void)err;
    return 0;
}
