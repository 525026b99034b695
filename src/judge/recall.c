/* SPDX-License-Identifier: Apache-2.0 */
#include "judge/recall.h"

#include "judge/frozen.h"

/* About 300 MiB, and phases 1 to 5 of some 600 nodes. */
enum { MOST_RECORDS = 4 << 20 };

/* A record, or without its metric the end of the run. */
struct event {
    const struct run *run;
    struct record record;
};

struct memory {
    struct event *events;
    size_t count;
    int runs;
};

struct listener {
    const struct sink *sink;
    struct arena scratch;
    VEC(struct event) events;
};

static void take_record(void *context, const struct run *run,
                        const struct record *record)
{
    struct listener *listener = context;
    VEC_PUSH(&listener->scratch, &listener->events, (struct event){run, *record});
    listener->sink->record(listener->sink->context, run, record);
}

static void take_run(void *context, const struct run *run)
{
    struct listener *listener = context;
    VEC_PUSH(&listener->scratch, &listener->events, (struct event){run});
    listener->sink->end(listener->sink->context, run);
}

static int replay(const struct memory *memory, struct campaign *campaign,
                  const struct output *output, const struct sink *sink,
                  struct error *err)
{
    struct buffer bytes = {0};
    int result = campaign_read_output(campaign, output, &bytes, err);
    buffer_release(&bytes);
    for (size_t i = 0; result == 0 && i < memory->count; i++) {
        const struct event *event = &memory->events[i];
        if (event->record.metric)
            sink->record(sink->context, event->run, &event->record);
        else
            sink->end(sink->context, event->run);
    }
    return result < 0 ? -1 : memory->runs;
}

int recall_output_read(struct recall *recall, struct pool *pool,
                       struct campaign *campaign, const struct attempt *attempt,
                       const struct output *output, const struct sink *sink,
                       struct error *err)
{
    if (!recall)
        return frozen_output_read(campaign, attempt, output, pool, sink, err);
    struct arena *arena = &recall->pool.arena;
    uint64_t key[] = {(uint64_t)attempt->sequence,
                      (uint64_t)(output - attempt->outputs.items),
                      hash_text(0, output->sha256)};
    const struct memory *known = map_find(&recall->outputs, key, sizeof key);
    if (known)
        return replay(known, campaign, output, sink, err);
    /* The judge dates an imported run anew, so that one cannot be shared. */
    if (attempt->stage_run->origin == ORIGIN_IMPORTED || recall->records > MOST_RECORDS)
        return frozen_output_read(campaign, attempt, output, &recall->pool, sink, err);
    struct listener listener = {sink};
    int runs =
        frozen_output_read(campaign, attempt, output, &recall->pool,
                           &(struct sink){take_record, take_run, &listener}, err);
    if (runs > 0) {
        size_t count = listener.events.count;
        struct memory memory = {
            arena_copy(arena, listener.events.items, count * sizeof(struct event)),
            count, runs};
        map_entry(arena, &recall->outputs, key, sizeof key)->value =
            arena_copy(arena, &memory, sizeof memory);
        recall->records += count;
    }
    arena_release(&listener.scratch);
    return runs;
}

int recall_streams_read(struct recall *recall, struct gather_request *request,
                        const struct sink *sink, struct error *err)
{
    if (recall)
        request->pool = &recall->pool;
    return gathered_read(recall ? &recall->streams : NULL, request, sink, err);
}

struct recall *recall_review(struct recall *recall)
{
    if (recall->records > MOST_RECORDS) {
        recall_release(recall);
        recall->is_given_up = true;
    }
    return recall->is_given_up ? NULL : recall;
}

void recall_release(struct recall *recall)
{
    gathered_release(&recall->streams);
    pool_release(&recall->pool);
    *recall = (struct recall){0};
}
