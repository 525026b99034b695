/* SPDX-License-Identifier: Apache-2.0
 * An account at a glance. */
#include <math.h>

#include "tools/soak/review.h"

static double latest(const struct soak_part *part, int column)
{
    return part->values[column] < 0 || (part->lacking & BIT(column))
               ? NAN
               : (double)part->values[column];
}

static struct standing_node node_standing(struct arena *arena,
                                          const struct node_review *own)
{
    const struct soak_node *node = own->node;
    struct standing_node standing = {node->name,
                                     node->boot_id,
                                     own->watched_s,
                                     own->gap_s,
                                     node->line ? node->sampled_s : NAN,
                                     node->absences.count &&
                                         isnan(VEC_LAST(&node->absences)->back_s)};
    VEC_EACH(entry, &node->parts) {
        const struct soak_part *part = *entry;
        if (part->gpu)
            VEC_PUSH(arena, &standing.gpus,
                     (struct standing_gpu){part->gpu->index, latest(part, G_CLOCK),
                                           latest(part, G_TEMPERATURE),
                                           part->levels[GPU_THROTTLED] > 0});
    }
    return standing;
}

size_t soak_book_count(const struct soak_book *book)
{
    return book->accounts.count;
}

struct soak_standing soak_book_standing(struct arena *arena,
                                        const struct soak_book *book, size_t index)
{
    const struct soak_account *account = book->accounts.items[index];
    struct review review = review_account(arena, account, true);
    struct soak_standing standing = {.soak = account->soak,
                                     .load = account->course.load,
                                     .duration_s = account->duration_s,
                                     .now_s = account->now_s,
                                     .watched_s = INFINITY,
                                     .legs = account->legs.count,
                                     .is_open = !account_leg(account)->is_over,
                                     .ending = VEC_LAST(&review.outcomes)->ending,
                                     .rate = account->rate,
                                     .rate_unit = !account->is_training   ? "GB/s"
                                                  : account->lacks_tokens ? "steps/s"
                                                                          : "tokens/s",
                                     .progress_s = NAN,
                                     .course = review.course};
    VEC_EACH(leg, &account->legs) {
        standing.progress_s = fmax(standing.progress_s, (*leg)->progress_s);
        standing.passes += (*leg)->passes;
    }
    VEC_EACH(wrong, &review.wrong)
        standing.wrong += wrong->incident.count;
    VEC_EACH(own, &review.nodes) {
        standing.watched_s = fmin(standing.watched_s, own->watched_s);
        standing.gap_s = fmax(standing.gap_s, own->gap_s);
        VEC_PUSH(arena, &standing.nodes, node_standing(arena, own));
    }
    return standing;
}
