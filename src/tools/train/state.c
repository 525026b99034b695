/* SPDX-License-Identifier: Apache-2.0
 * Holds the digests of a restored state against those of the saved one. */
#include <string.h>

#include "base/text.h"
#include "tools/train/stream.h"

enum { MOST_PARTS = 1024 };

static const char *const needed_parts[] = {"weights", "optimizer", "scheduler",
                                           "rng",     "loader",    NULL};

struct saved_state {
    int ranks; /* of the life that saved it */
    train_settings digests;
};

struct state_key {
    int64_t step, rank;
};

void state_note_save(struct train_stream *stream, size_t life, int rank,
                     const json_t *event, unsigned line)
{
    struct state_key key = {json_get_integer(event, "step", 0), rank};
    struct saved_state state = {
        stream->job.lives.items[life].ranks,
        stream_settings(stream, json_object_get(event, "state"), line)};
    map_entry(stream->arena, &stream->digests, &key, sizeof key)->value =
        arena_copy(stream->arena, &state, sizeof state);
}

static const struct saved_state *saved_state(const struct train_stream *stream,
                                             int64_t step, int rank)
{
    struct state_key key = {step, rank};
    return map_find(&stream->digests, &key, sizeof key);
}

/* NULL if there is no room for another. */
static struct train_part *part_of(struct arena *arena, struct train_life *life,
                                  const char *name)
{
    VEC_EACH(part, &life->parts)
        if (strcmp(part->name, name) == 0)
            return part;
    if (life->parts.count == MOST_PARTS)
        return NULL;
    VEC_PUSH(arena, &life->parts, (struct train_part){name});
    return VEC_LAST(&life->parts);
}

static bool is_resized(const struct train_stream *stream, const struct train_life *life)
{
    const struct saved_state *first = saved_state(stream, life->restored_step, 0);
    return first && first->ranks != life->ranks;
}

void state_note_restore(struct train_stream *stream, size_t index, int rank,
                        const json_t *event, unsigned line)
{
    struct train_life *life = &stream->job.lives.items[index];
    const struct saved_state *saved = saved_state(stream, life->restored_step, rank);
    train_settings restored =
        stream_settings(stream, json_object_get(event, "state"), line);
    bool resized = is_resized(stream, life);
    string_list names = {0};
    if (resized && rank != 0)
        return;
    for (const char *const *name = needed_parts; *name; name++)
        VEC_PUSH(stream->arena, &names, *name);
    for (size_t i = 0; saved && i < saved->digests.count; i++)
        if (text_index(saved->digests.items[i].name, needed_parts) < 0)
            VEC_PUSH(stream->arena, &names, saved->digests.items[i].name);
    VEC_EACH(name, &names) {
        if (resized && strcmp(*name, "rng") == 0)
            continue;
        struct train_part *part = part_of(stream->arena, life, *name);
        if (!part) {
            reading_mark(stream->reading, stream->run, RUN_INCOMPLETE, line,
                         "the state has over %d parts", MOST_PARTS);
            return;
        }
        const char *before = saved ? train_setting_find(&saved->digests, *name) : NULL;
        before = before && *before ? before : NULL;
        part->unknown += !before;
        if (before && !text_equal(before, train_setting_find(&restored, *name)) &&
            part->lost++ == 0)
            part->line = line;
    }
}

void state_close(struct train_stream *stream, size_t index)
{
    struct train_life *life = &stream->job.lives.items[index];
    const struct life_events *kept = &stream->lives.items[index];
    life->restores_disagree |=
        kept->restores && life->restored_step != train_life_begin(life);
    if (life->parts.count == 0)
        for (const char *const *name = needed_parts; *name; name++)
            VEC_PUSH(stream->arena, &life->parts,
                     (struct train_part){*name, .unknown = 1});
    else if (kept->restores < life->ranks && !is_resized(stream, life))
        VEC_EACH(part, &life->parts)
            part->unknown++;
}
