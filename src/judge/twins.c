/* SPDX-License-Identifier: Apache-2.0 */
/* Finds one machine's output that stands for two nodes, by the UUIDs of its GPUs. */

#include <string.h>

#include "base/text.h"
#include "judge/tally.h"

#define UUID_PREFIX "GPU-"
enum { UUID_LENGTH = 36 };

/* Only NVIDIA's are known to be unique, and not one that someone has blanked. */
static bool is_unique(const char *text)
{
    if (!text_starts(text, UUID_PREFIX))
        return false;
    text += strlen(UUID_PREFIX);
    return strlen(text) == UUID_LENGTH && !text[strspn(text, "0123456789abcdef-")] &&
           !strstr(text, "-0000-0000-");
}

void twins_keep(struct judge *judge, const struct run *run, const struct view *view,
                const struct record *record)
{
    if (record->kind == VALUE_TEXT && view->place->hosts.count == 1 &&
        is_unique(record->text))
        VEC_PUSH(judge->arena, &judge->gpu_sightings,
                 (struct gpu_sighting){pool_intern(judge->pool, record->text),
                                       &view->place->hosts, run, record->line});
}

void twins_judge(struct judge *judge, struct tally *tally)
{
    struct map firsts = {0}, told = {0};
    VEC_EACH(seen, &judge->gpu_sightings) {
        /* A repair may have moved the GPU. */
        if (history_change_since(judge, seen->run->sequence, seen->host,
                                 STAGE_BIT(STAGE_NODE)))
            continue;
        const struct gpu_sighting *first = map_get(&firsts, seen->uuid);
        if (!first) {
            map_put(judge->arena, &firsts, seen->uuid, seen);
            continue;
        }
        const char *names[] = {first->host->items[0], seen->host->items[0]};
        /* The runner itself refuses two names for one machine, except in a rehearsal.
         */
        if (text_equal(names[0], names[1]) ||
            (first->run->origin != ORIGIN_IMPORTED &&
             seen->run->origin != ORIGIN_IMPORTED) ||
            !map_mark(judge->arena, &told, names[1], strlen(names[1])))
            continue;
        outcome_hold(
            judge, tally, seen->host, seen->run->file, seen->line,
            "it shows a GPU that %s shows too: one machine's output stands for both, "
            "or a GPU was moved with no repair on record",
            names[0]);
    }
}
