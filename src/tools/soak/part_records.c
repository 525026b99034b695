/* SPDX-License-Identifier: Apache-2.0
 * The records of a node, its GPUs and its ports. */
#include <math.h>

#include "tools/soak/records.h"

#define NEVER_SAMPLED "it was never sampled"

/* Why these counters cannot show that nothing happened, or NULL. */
static const char *doubt_of(const struct emitter *e, const struct soak_node *node,
                            const struct soak_part *part, unsigned columns)
{
    if (!part->seen)
        return NEVER_SAMPLED;
    if (part->port && !part->was_up)
        return "its link was down throughout";
    if (!(part->seen & columns))
        return "the part does not give this figure";
    if (part->saturated & columns)
        return "its counter is saturated, and can show no new event";
    if (part->lacking & columns)
        return "its last sample lacks this figure";
    double last_s = 0;
    for (int column = 0; column < COLUMNS; column++)
        last_s = fmax(last_s, part->values_s[column]);
    return node->sampled_s - last_s > part_patience_s(e->review->account, part)
               ? "its samples stopped, while its node's went on"
               : NULL;
}

static void emit_counter(const struct emitter *e, const char *metric,
                         const struct soak_node *node, const struct soak_part *part,
                         const struct labels *place, unsigned columns)
{
    incident_list all = {0};
    for (int column = 0; column < COLUMNS; column++) {
        incident_list own = columns & BIT(column)
                                ? review_own(e->review, node, part, column)
                                : (incident_list){0};
        VEC_EACH(incident, &own)
            VEC_PUSH(e->review->arena, &all, *incident);
    }
    emitter_count(e, metric, &all, place, doubt_of(e, node, part, columns), part->line);
}

static void emit_known(const struct emitter *e, const char *metric, double value,
                       const char *doubt, const struct labels *place,
                       struct incident about)
{
    if (isfinite(value) && !doubt)
        emitter_figure(e, metric, value, place, &about);
    else
        reading_unavailable(e->reading, e->run, metric,
                            doubt ? doubt : "the part does not give this figure", place,
                            about.line ? about.line : e->run->line);
}

static void emit_gpu(const struct emitter *e, const struct soak_node *node,
                     const struct soak_part *part)
{
    const struct labels *place = emitter_place(e, node, part);
    unsigned blind_line = part->line;
    const char *unseen = part->line ? NULL : NEVER_SAMPLED,
               *blind = xid_doubt(node, &blind_line);
    emit_counter(e, "soak.ecc_uncorrected", node, part, place, BIT(G_UNCORRECTED));
    emit_counter(e, "soak.ecc_corrected", node, part, place, BIT(G_CORRECTED));
    emit_counter(e, "soak.link_errors", node, part, place, BIT(G_LINK_ERRORS));
    emitter_count(e, "soak.xid", &part->xids.counted, place,
                  part->seen ? blind : NEVER_SAMPLED, blind_line);
    emit_known(e, "soak.throttled",
               part->samples > 0 ? 100 * part->throttled / part->samples : NAN, unseen,
               place,
               (struct incident){.line = part->throttled_line ? part->throttled_line
                                                              : part->line});
    emit_known(e, "soak.temperature", part->hottest, unseen, place,
               (struct incident){.line = part->hottest_line});
}

static void emit_port(const struct emitter *e, const struct soak_node *node,
                      const struct soak_part *part)
{
    const struct labels *place = emitter_place(e, node, part);
    incident_list own = review_own(e->review, node, part, P_BIT_ERRORS);
    struct incident errors = incidents_sum(&own);
    errors.line = errors.line ? errors.line : part->line;
    emit_counter(e, "soak.flaps", node, part, place, BIT(P_FLAPS));
    emit_counter(e, "soak.link_errors", node, part, place,
                 BIT(P_BIT_ERRORS) | BIT(P_ERRORS));
    emit_known(e, "soak.bit_error_rate",
               part->bits > 0 ? errors.count / part->bits : NAN,
               doubt_of(e, node, part, BIT(P_BIT_ERRORS)), place, errors);
}

void emit_node(const struct emitter *e, const struct node_review *own)
{
    const struct soak_node *node = own->node;
    const struct labels *place = emitter_place(e, node, NULL);
    emit_known(e, "soak.gap", own->gap_s,
               e->review->whole.count ? NULL : "the load never ran", place,
               (struct incident){own->longest_gap.from_s, own->longest_gap.until_s,
                                 own->gap_s, node->line});
    if (node->boot_id)
        reading_text(e->reading, e->run, "soak.boot_id", node->boot_id, place,
                     node->line);
    emitter_count(e, "soak.reboots", &own->reboots, place,
                  node->boot_id && node->line ? NULL : "it showed no boot id",
                  node->line);
    emitter_count(e, "soak.outages", &own->outages, place,
                  node->line ? NULL : NEVER_SAMPLED, node->line);
    if (node->xids.counted.count)
        emitter_count(e, "soak.xid", &node->xids.counted, place, NULL, node->line);
    VEC_EACH(part, &node->parts) {
        if ((*part)->gpu)
            emit_gpu(e, node, *part);
        else if (is_watched_port(*part))
            emit_port(e, node, *part);
    }
}
