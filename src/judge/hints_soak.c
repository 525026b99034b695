/* SPDX-License-Identifier: Apache-2.0 */
#include "judge/hints_soak.h"

#include <ctype.h>

#include "analysis/soak/cause.h"
#include "base/text.h"
#include "judge/hints.h"
#include "judge/services.h"

#define LINK_CHECK "Check the port's cable, transceiver and switch port"

static const struct advice {
    const char *signals[4];
    const char *layer, *phrase, *text, *next;
} advice[] = {
    {{"clock", "throttled", "temperature"},
     "hardware",
     NULL,
     "Check the node's cooling and power supply",
     "shakedown run node --approve"},
    {{"gpu_errors"},
     "hardware",
     NULL,
     "Check the node's GPU links and risers",
     "shakedown run intranode"},
    {{"link_rate", "flaps", "errors"},
     "fabric",
     NULL,
     LINK_CHECK,
     "shakedown run pairs"},
    {{"waits", "resent"},
     "fabric",
     NULL,
     LINK_CHECK ", and any limit on its rate",
     "shakedown run pairs"},
    {{SIGNAL_LAST},
     "hardware",
     NULL,
     "Look for another process on the node, and check its processors' clocks",
     "shakedown run node --approve"},
    {{CAUSE_SHARED},
     "facility",
     "the load slowed, and many parts moved alike",
     "No one part is singled out. Suspect what they share: the room's cooling, the "
     "power or the fabric",
     "shakedown run scale"},
    {{CAUSE_UNSEEN},
     "workload",
     "the load slowed, and no part stood out",
     "Suspect what is not sampled: switches, storage, other traffic or the load itself",
     "shakedown run scale"},
};

/* "GPU 3", "mlx5_0/1" or "eth0"; NULL for a whole node. */
static const char *soak_part_name(struct arena *arena, const struct labels *labels)
{
    const char *gpu = labels_get(labels, "gpu"), *device = labels_get(labels, "device"),
               *port = labels_get(labels, "port");
    return gpu              ? arena_printf(arena, "GPU %s", gpu)
           : device && port ? arena_printf(arena, "%s/%s", device, port)
           : device         ? device
                            : labels_get(labels, "nic");
}

const char *soak_place_name(struct arena *arena, const struct labels *labels)
{
    const char *node = labels_get(labels, "node"),
               *part = soak_part_name(arena, labels);
    return node && part ? arena_printf(arena, "%s %s", node, part) : node;
}

static const struct advice *advice_on(const struct record *cause)
{
    const char *signal = labels_get(cause->labels, "part");
    for (size_t i = 0; signal && i < COUNT_OF(advice); i++)
        if (text_index(signal, advice[i].signals) >= 0)
            return &advice[i];
    return NULL;
}

static void blame(struct judge *judge, struct observation *failure,
                  const struct record *cause)
{
    static const string_list no_node;
    struct arena *arena = judge->arena;
    const struct advice *own = advice_on(cause);
    if (!own)
        return;
    const char *node = labels_get(cause->labels, "node"),
               *part = soak_part_name(arena, cause->labels),
               *place = soak_place_name(arena, cause->labels),
               *text = part ? arena_printf(arena, "%s: %s. %s", part, cause->text,
                                           own->text)
                            : arena_printf(arena, "%c%s. %s",
                                           toupper((unsigned char)*cause->text),
                                           cause->text + 1, own->text);
    string_list nodes = {0};
    if (node)
        VEC_PUSH(arena, &nodes, node);
    if (!failure->waiver)
        hints_add(judge, STAGE_SOAK, &nodes, own->next, "%s", text);
    if (place)
        failure->cause =
            arena_printf(arena, "%s%s%s%s", failure->cause ? failure->cause : "",
                         failure->likely  ? ", "
                         : failure->cause ? "; "
                                          : "",
                         failure->likely ? "" : "likely cause: ", place);
    if (failure->likely)
        return;
    struct likely_cause likely = {
        own->layer,
        node,
        &no_node,
        node ? arena_printf(arena, "%s likely slowed the soak", part ? part : "it")
             : own->phrase,
        text,
        own->next};
    failure->likely = arena_copy(arena, &likely, sizeof likely);
}

static bool accounts_for(const struct service_figure *figure,
                         const struct observation *failure)
{
    const struct record *record = &figure->record;
    return text_equal(record->metric, "soak.cause") && record->kind == VALUE_TEXT &&
           *record->text && !figure->run->is_table &&
           figure->run->file == failure->file &&
           labels_get(record->labels, "soak") == labels_get(failure->labels, "soak") &&
           labels_get(record->labels, "load") == labels_get(failure->labels, "load");
}

void hints_of_soak(struct judge *judge)
{
    static const char *const of_rate[] = {"soak.decline", "soak.deviation", NULL};
    struct arena scratch = {0};
    service_list figures = {0};
    EACH_TALLY(tally, judge) {
        VEC_EACH(failure, &tally->result->failures) {
            if (!failure->metric || !failure->labels || !failure->value.is_number ||
                text_index(failure->metric, of_rate) < 0)
                continue;
            if (!figures.count)
                figures = services_figures_by_run(judge, &scratch, STAGE_SOAK);
            VEC_EACH(figure, &figures)
                if (accounts_for(*figure, failure))
                    blame(judge, failure, &(*figure)->record);
        }
    }
    arena_release(&scratch);
}
