/* SPDX-License-Identifier: Apache-2.0
 * Follows what a job prints. */
#include "probes/drill/load.h"

#include <fnmatch.h>
#include <string.h>

#include "base/process.h"
#include "base/text.h"
#include "probes/probe.h"
#include "probes/train/events.h"
#include "tools/log.h"

enum { MOST_CHATTER = 500, LONGEST_TEXT = 500, LONGEST_LINE = 1 << 20 };
enum { FEWEST_STEPS = 3 };

static json_t *line_of(const struct load *load, const char *name)
{
    json_t *line = drill_line(name);
    json_put_text(line, "of", load->name);
    return line;
}

void load_start(struct load *load, FILE *out, const struct fault *fault)
{
    if (!load->command || load->has_run)
        return;
    load->has_run = true;
    probe_print(out, line_of(load, "started"));
    errand_start(&load->errand, fault, load->command, true, NULL);
}

static void note_launch(struct load *load)
{
    load->has_launched = true;
    load->progress.count = 0;
}

static void take_event(struct load *load, FILE *out, struct arena *arena, json_t *event)
{
    const char *name = json_get_text(event, "train");
    bool is_step = text_equal(name, "step");
    /* Rank 0's steps are the job's, and a manifest is phase 6's business. */
    if ((is_step && json_get_integer(event, "rank", 0) != 0) ||
        text_equal(name, "manifest"))
        return;
    if (text_equal(name, "start"))
        note_launch(load);
    if (is_step && !json_is_true(json_object_get(event, "warmup")))
        VEC_PUSH(arena, &load->progress, drill_now());
    load->has_committed |= text_equal(name, "commit");
    if (json_get_text(event, "text"))
        drill_put_masked(event, "text", json_get_text(event, "text"));
    json_t *line = line_of(load, "event");
    json_object_set(line, "event", event);
    probe_print(out, line);
}

static void take_text(struct load *load, FILE *out, struct arena *arena,
                      const struct drill *drill, const char *text)
{
    bool is_matched = load->is_job && drill->job.progress && drill->job.starts;
    const char *name = is_matched && !fnmatch(drill->job.starts, text, 0) ? "launch"
                       : is_matched && !fnmatch(drill->job.progress, text, 0)
                           ? "progress"
                           : "text";
    if (text_equal(name, "launch"))
        note_launch(load);
    if (text_equal(name, "progress"))
        VEC_PUSH(arena, &load->progress, drill_now());
    buffer_cut(&load->last_words, 0);
    buffer_add(&load->last_words, text, strnlen(text, LONGEST_TEXT));
    if (text_equal(name, "text") && load->chatter++ >= MOST_CHATTER) {
        load->dropped++;
        return;
    }
    json_t *line = line_of(load, name);
    drill_put_masked(line, "text", buffer_text(&load->last_words));
    probe_print(out, line);
}

static void take_line(struct load *load, FILE *out, struct arena *arena,
                      const struct drill *drill, char *text)
{
    if (load->take && load->take(load->context, out, text))
        return;
    json_t *events =
               load->is_job && !drill->job.progress ? train_events_parse(text) : NULL,
           *event;
    size_t index;
    json_array_foreach(events, index, event)
        take_event(load, out, arena, event);
    text_strip_colour(text);
    if (!events && *text_skip_space(text))
        take_text(load, out, arena, drill, text_trim(text));
    json_decref(events);
}

void load_tend(struct load *load, FILE *out, struct arena *arena,
               const struct drill *drill)
{
    bool has_ended = errand_tend(&load->errand);
    for (int stream = 0; stream < 2; stream++) {
        struct buffer *output = &load->errand.output[stream];
        if (output->length && (has_ended || output->length > LONGEST_LINE))
            buffer_putc(output, '\n');
        char *text = buffer_text(output);
        size_t from = 0;
        for (size_t at = 0; at < output->length; at++) {
            if (text[at] != '\n' && text[at] != '\r')
                continue;
            text[at] = '\0';
            take_line(load, out, arena, drill, text + from);
            from = at + 1;
        }
        memmove(text, text + from, output->length - from);
        buffer_cut(output, output->length - from);
    }
    if (!has_ended)
        return;
    json_t *line = line_of(load, load->errand.is_stopped ? "stopped" : "exited");
    json_put_number(line, "status", load->errand.status);
    if (load->dropped)
        json_put_number(line, "dropped", (double)load->dropped);
    probe_print(out, line);
}

bool load_is_steady(const struct load *load, double since, double seconds)
{
    size_t count = 0, all = load->progress.count;
    while (count < all && load->progress.items[all - count - 1] >= since)
        count++;
    return load->errand.shell && count >= FEWEST_STEPS &&
           *VEC_LAST(&load->progress) - load->progress.items[all - count] >= seconds;
}

const char *load_describe_end(struct arena *arena, struct load *load)
{
    return arena_printf(arena, "the command `%s` %s%s%s", load->name,
                        ending_describe(arena, ENDING_EXIT, load->errand.status),
                        load->last_words.length ? ": " : "",
                        buffer_text(&load->last_words));
}

void load_release(struct load *load)
{
    errand_release(&load->errand);
    buffer_release(&load->last_words);
}
