/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/train/events.h"

#include <string.h>

#include "base/text.h"

enum train_event_kind train_event_kind(const char *name)
{
    static const char *const progress[] = {
        "step",   "start",      "ready", "manifest", "restore", "save", "drain",
        "commit", "quarantine", "pause", "profile",  "end",     NULL};
    static const char *const trouble[] = {"stuck", "fault", NULL};
    static const char *const of_probe[] = {
        "log",  "joined", "prepared", "launch",  "kill", "tear", "silent",
        "exit", "lost",   "trace",    "problem", "nccl", NULL};
    return text_index(name, progress) >= 0   ? EVENT_PROGRESS
           : text_index(name, trouble) >= 0  ? EVENT_TROUBLE
           : text_index(name, of_probe) >= 0 ? EVENT_OF_PROBE
                                             : EVENT_UNKNOWN;
}

static bool begins_event(const char *text)
{
    return *text == '{' && text_starts(text_skip_space(text + 1), "\"train\"");
}

/* Python's json module prints these words, and a loss that is one must not go unseen.
 */
static void add_as_json(struct buffer *out, const char *text)
{
    static const char *const words[] = {"NaN",  "Infinity", "-Infinity", "nan",
                                        "-nan", "inf",      "-inf"};
    for (bool in_string = false; *text;) {
        size_t skipped = 0;
        for (size_t i = 0; !in_string && i < COUNT_OF(words); i++)
            if (*text == *words[i] && text_starts(text, words[i]))
                skipped = strlen(words[i]);
        size_t kept = in_string && *text == '\\' && text[1] ? 2 : 1;
        in_string ^= *text == '"';
        buffer_add(out, skipped ? "null" : text, skipped ? strlen("null") : kept);
        text += skipped ? skipped : kept;
    }
}

static const char *skip_blanks_and_colours(const char *text)
{
    for (text = text_skip_space(text); text_starts(text, "\033[");) {
        const char *end = text + 2 + strspn(text + 2, "0123456789;");
        if (!char_is_alpha(*end))
            break;
        text = text_skip_space(end + 1);
    }
    return text;
}

/* A count of operations can exceed 64 bits. */
static json_t *load(const char *text, json_error_t *end)
{
    json_t *event = json_loads(text, JSON_DISABLE_EOF_CHECK, end), *value;
    const char *key;
    if (event)
        return event;
    event = json_loads(text, JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, end);
    json_object_foreach(event, key, value)
        if (json_is_real(value))
            json_put_number(event, key, json_real_value(value));
    return event;
}

/* {"train": "corpus.txt"} is somebody's setting. */
static bool is_event(const json_t *object)
{
    const char *name = json_get_text(object, "train");
    enum train_event_kind kind = name ? train_event_kind(name) : EVENT_OF_PROBE;
    return kind == EVENT_UNKNOWN ? json_is_number(json_object_get(object, "t"))
                                 : kind != EVENT_OF_PROBE;
}

static json_t *parse_all(const char *text)
{
    json_t *events = json_array();
    while (*text) {
        json_error_t end;
        json_t *event = begins_event(text) ? load(text, &end) : NULL;
        if (!event || !is_event(event)) {
            json_decref(event);
            json_decref(events);
            return NULL;
        }
        json_array_append_new(events, event);
        text = skip_blanks_and_colours(text + end.position);
    }
    return events;
}

json_t *train_events_parse(const char *line)
{
    const char *start = strchr(line, '{');
    while (start && !begins_event(start))
        start = strchr(start + 1, '{');
    json_t *events = start ? parse_all(start) : NULL;
    if (events || !start)
        return events;
    struct buffer mended = {0};
    json_t *valid = json_text(start);
    add_as_json(&mended, json_string_value(valid));
    events = parse_all(buffer_text(&mended));
    json_decref(valid);
    buffer_release(&mended);
    return events;
}
