/* SPDX-License-Identifier: Apache-2.0 */
#include "judge/gathered.h"

#include "base/text.h"
#include "tools/gathering.h"

static bool counts(const struct gather_request *request, const struct piece *piece)
{
    return (!request->until || piece->sequence <= request->until) &&
           (!request->runs || map_get(request->runs, piece->attempt->stage_run->path));
}

static struct gathering *find_gathering(const struct gathered *gathered,
                                        const char *tool)
{
    VEC_EACH(gathering, &gathered->gatherings)
        if (text_equal(gathering->tool->name, tool))
            return gathering;
    return NULL;
}

static int take(struct gathered *gathered, struct pool *pool, const struct piece *piece,
                struct buffer *text, struct error *err)
{
    const struct output *output = &piece->output;
    if (!find_gathering(gathered, output->tool)) {
        const struct tool *tool = tool_find(output->tool);
        if (!tool || !tool->gather)
            return error_set(err, "%s: this release has no reader for a stream of '%s'",
                             output->file, output->tool);
        VEC_PUSH(&gathered->arena, &gathered->gatherings, (struct gathering){tool});
    }
    struct gathering *gathering = find_gathering(gathered, output->tool);
    struct source source = {.file = pool_intern(pool, output->file),
                            .lines_before = output->line,
                            .origin = piece->attempt->stage_run->origin,
                            .sequence = piece->attempt->sequence,
                            .known = labels_from_list(pool, &output->labels),
                            .asserted = labels_none(pool),
                            .tool = gathering->tool->name};
    return gathering_take(gathering, &source, buffer_text(text), text->length, err);
}

static void add_problem(struct gather_request *request, const struct error *err)
{
    struct arena *arena = &request->campaign->arena;
    VEC_PUSH(arena, &request->problems, arena_strdup(arena, err->text));
}

/* Returns false if the pieces that were taken before are not the first of those that
 * are good now. */
static bool go_on(struct gathered *gathered, struct gather_request *request)
{
    struct buffer text = {0};
    struct error err;
    const char *damaged = NULL;
    size_t good = 0;
    bool fits = true;
    request->problems.count = 0;
    for (size_t i = 0; fits && i < request->campaign->pieces.count; i++) {
        const struct piece *piece = &request->campaign->pieces.items[i];
        if (!counts(request, piece))
            continue;
        uint64_t key = hash_text((uint64_t)piece->sequence, piece->output.sha256);
        bool is_new = good == gathered->taken.count,
             is_known = !is_new && gathered->taken.items[good] == key;
        bool is_good =
            (is_known && request->is_trusting) ||
            (campaign_read_output(request->campaign, &piece->output, &text, &err) ==
                 0 &&
             (!is_new || take(gathered, request->pool, piece, &text, &err) == 0));
        if (is_good && is_new)
            VEC_PUSH(&gathered->arena, &gathered->taken, key);
        if (!is_good && !text_equal(damaged, piece->output.file)) {
            add_problem(request, &err);
            damaged = piece->output.file;
        }
        fits = is_new || is_good == is_known;
        good += is_good;
    }
    buffer_release(&text);
    return fits && good == gathered->taken.count;
}

bool gathered_update(struct gathered *gathered, struct gather_request *request)
{
    bool has_any = false;
    VEC_EACH(piece, &request->campaign->pieces)
        has_any = has_any || counts(request, piece);
    if (has_any && !go_on(gathered, request)) {
        gathered_release(gathered);
        go_on(gathered, request);
    }
    return has_any;
}

int gathered_read(struct gathered *gathered, struct gather_request *request,
                  const struct sink *sink, struct error *err)
{
    struct gathered own = {0};
    gathered = gathered ? gathered : &own;
    if (gathered_update(gathered, request))
        VEC_EACH(gathering, &gathered->gatherings)
            if (gathering_emit(gathering, request->pool, sink, err) < 0)
                add_problem(request, err);
    gathered_release(&own);
    return request->problems.count ? error_set(err, "%s", request->problems.items[0])
                                   : 0;
}

void *gathered_state(const struct gathered *gathered, const char *tool)
{
    const struct gathering *gathering = find_gathering(gathered, tool);
    return gathering ? gathering->state : NULL;
}

void gathered_release(struct gathered *gathered)
{
    VEC_EACH(gathering, &gathered->gatherings)
        gathering_close(gathering);
    arena_release(&gathered->arena);
    *gathered = (struct gathered){0};
}
