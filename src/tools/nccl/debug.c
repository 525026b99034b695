/* SPDX-License-Identifier: Apache-2.0 */
/* NCCL's debug output on its own: from a training job, or NCCL_DEBUG_FILE. */

#include <string.h>

#include "base/text.h"
#include "tools/nccl/channels.h"
#include "tools/tool.h"

static bool recognise(const char *text)
{
    return strstr(text, " NCCL INFO ");
}

/* "host:pid", given where ":pid" is. */
static const char *process_at(struct arena *arena, const char *line, const char *colon)
{
    const char *start = colon;
    while (start > line && !char_is_space(start[-1]))
        start--;
    return arena_strndup(arena, start, (size_t)(strchrnul(colon + 1, ':') - start));
}

static int read_debug(struct reading *reading, struct error *err)
{
    if (reading->run_count)
        return 0; /* the lines belong to the runs of nccl-tests around them */
    struct arena *scratch = &reading->scratch;
    struct nccl_channels channels = {0};
    struct run *run = NULL;
    struct map seen = {0};
    string_list hosts = {0};
    int64_t node_count = 0;
    VEC_EACH(line, &reading->log.lines) {
        const char *colon = nccl_debug_start(line->text);
        /* The reader of the training probe has taken its own. */
        if (!colon || text_starts(line->text, "{\"train\": \"nccl\""))
            continue;
        run = run ? run : reading_new_run(reading, line->number);
        nccl_channels_read(scratch, &channels, colon);
        int64_t nodes = integer_after(colon, " nNodes ");
        node_count = nodes > node_count ? nodes : node_count;
        const char *process = process_at(scratch, line->text, colon);
        if (map_mark(scratch, &seen, process, strlen(process))) {
            VEC_PUSH(&reading->pool->arena, &run->processes,
                     pool_intern(reading->pool, process));
            VEC_PUSH(scratch, &hosts,
                     arena_strndup(scratch, process, strcspn(process, ":")));
        }
    }
    if (!run)
        return 0;
    list_sort_unique(&hosts);
    reading_fact(reading, run, "hosts", text_join(scratch, &hosts, ","));
    nccl_channels_facts(reading, run, &channels, (size_t)node_count);
    if (reading_open(reading, run, err) < 0)
        return -1;
    reading_close(reading, run);
    return 0;
}

const struct tool tool_nccl_debug = {
    .name = "nccl-debug",
    .summary = "NCCL_DEBUG=INFO output, for the transport",
    .input = TOOL_LOG,
    .recognise = recognise,
    .read = read_debug,
};
