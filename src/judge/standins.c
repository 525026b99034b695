/* SPDX-License-Identifier: Apache-2.0 */
#include "judge/standins.h"

#include "base/text.h"
#include "contract/methods.h"
#include "contract/storage.h"
#include "judge/inference_runs.h"
#include "judge/soak_terms.h"
#include "judge/training_derive.h"

/* Whether only the stage's own runs can show it. Others have a time to the target, the
 * rates of a storage, and a switch's counters. */
static bool is_the_stages(const struct judge *judge, const struct gate *gate,
                          const char *metric, enum stage stage)
{
    if (!methods_describe(judge->contract, stage))
        return false;
    if (stage == STAGE_SCHEDULER && text_starts(metric, "collective."))
        return gate->stages == STAGE_BIT(stage);
    if (metric_stages(metric) != STAGE_BIT(stage))
        return false;
    if (stage == STAGE_STORAGE)
        return text_equal(metric, "storage.tested") ||
               (judge->contract->storage->retrieval &&
                text_starts(metric, "retrieval."));
    return !text_equal(metric, "train.time_to_target") &&
           !text_equal(metric, "contention.switch_bytes");
}

/* Why the gate passes over a sample, or NULL. A fault counts wherever it showed; but
 * under other traffic, a lost request is none. */
static const char *objection_to(const struct judge *judge, const struct tally *tally,
                                const struct group *group, const struct sample *sample,
                                enum stage stage)
{
    const struct gate *gate = tally->gate;
    const struct run_state *state = sample->run;
    bool is_fault = stage == STAGE_INFERENCE ? metric_is_strict(group->info)
                                             : gate->max.unit && gate->max.number == 0;
    if (is_fault && sample->number > 0)
        return NULL;
    if (!state->run->is_table && text_equal(group->metric, "soak.duration"))
        return soak_objection(judge, tally, state->run);
    return state->run->is_table       ? "is a table"
           : stage == STAGE_INFERENCE ? inference_objection(judge, gate, state)
           : state->job && stage == STAGE_TRAIN ? state->job->departure
                                                : NULL;
}

static void set_aside(struct judge *judge, struct tally *tally, struct group *group,
                      enum stage stage)
{
    const char *objection = NULL;
    VEC_EACH(sample, &group->samples) {
        /* A soak's terms are the same for all its nodes. */
        if (sample == group->samples.items || sample->run != sample[-1].run ||
            !text_equal(group->metric, "soak.duration"))
            objection = objection_to(judge, tally, group, sample, stage);
        if (!objection)
            continue;
        sample->use = USE_DROPPED;
        /* That the search does not count is no news. */
        if (tally->set_aside || inference_is_search(sample->run))
            continue;
        tally->set_aside = arena_printf(
            judge->arena, "only the %s that `%s` describes count, and what is in %s %s",
            stage == STAGE_TRAIN ? "jobs" : "runs", stage_names[stage],
            sample->run->run->file, objection);
        outcome_remark(judge, tally, tally->set_aside);
    }
}

void standins_set_aside(struct judge *judge)
{
    EACH_TALLY(tally, judge)
        VEC_EACH(group, &tally->groups)
            for (size_t i = 0; (*group)->info && method_table[i]; i++)
                if (is_the_stages(judge, tally->gate, (*group)->metric,
                                  method_table[i]->stage))
                    set_aside(judge, tally, *group, method_table[i]->stage);
}
