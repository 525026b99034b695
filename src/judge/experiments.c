/* SPDX-License-Identifier: Apache-2.0 */
/* Tells the collectives that were run to learn something from those that were run to
 * pass. */

#include <string.h>

#include "base/text.h"
#include "evidence/settings.h"
#include "judge/tally.h"

static bool is_log_of_collective(const struct run *run)
{
    return !run->is_table && run->yields && run_yields(run, "collective.busbw");
}

bool experiment_is_marked(const struct run *run)
{
    return labels_get(run->facts, "experiment") &&
           (is_log_of_collective(run) || contention_owns(run));
}

static bool is_declared(const struct contract *contract, const char *name,
                        const char *value)
{
    const char *declared = pairs_get(&contract->environment, name);
    return declared && strcasecmp(declared, value) == 0;
}

bool experiment_is_apart(const struct judge *judge, const struct gate *gate,
                         const struct run *run)
{
    if (experiment_is_marked(run))
        return !gate_term(gate, "experiment");
    const char *algorithm =
        run->status == RUN_OK ? labels_get(run->facts, "algorithm") : NULL;
    return algorithm && strcmp(algorithm, "default") != 0 &&
           !gate_term(gate, "algorithm") && is_log_of_collective(run) &&
           !is_declared(judge->contract, "NCCL_ALGO", algorithm);
}

const char *experiment_override(struct judge *judge, const struct gate *gate,
                                const struct run_state *state)
{
    if (!state->settings || !is_log_of_collective(state->run))
        return NULL;
    /* Runs are many, and their settings few. */
    uint64_t key[] = {(uintptr_t)state->settings, gate_term(gate, "algorithm") != NULL};
    struct map_entry *entry =
        map_entry(judge->arena, &judge->overrides, key, sizeof key);
    if (!entry->value) {
        string_list settings = text_split(judge->arena, state->settings, ' '),
                    found = {0};
        VEC_EACH(setting, &settings) {
            const char *value = text_after(*setting, "="),
                       *name = arena_strndup(judge->arena, *setting,
                                             strcspn(*setting, "="));
            if (value && setting_is_override(name, value) &&
                !is_declared(judge->contract, name, value) &&
                !(key[1] && !strcmp(name, "NCCL_ALGO")))
                VEC_PUSH(judge->arena, &found, *setting);
        }
        entry->value = text_join(judge->arena, &found, " ");
    }
    return *(const char *)entry->value ? entry->value : NULL;
}

/* A table's `algorithm` may be what NCCL chose by itself, so only a gate that asks for
 * it, and judges this very row, takes it away from the others. */
static bool is_another_gates_row(const struct judge *judge, const struct gate *gate,
                                 const struct group *group, const struct sample *sample)
{
    const char *algorithm = sample->run->run->is_table &&
                                    !gate_term(gate, "algorithm") &&
                                    text_starts(gate->metric, "collective.")
                                ? labels_get(sample->view->conditions, "algorithm")
                                : NULL;
    if (!algorithm || !strcmp(algorithm, "default") ||
        screen_row_error(sample->view->all))
        return false;
    const struct term *term;
    VEC_EACH(other, &judge->contract->gates)
        if (other->purpose == GATE_JUDGES && gate_term(other, "algorithm") &&
            gate_takes(other, group->metric) &&
            match_where(other, sample->run->run, sample->view, &term) == MATCH_YES)
            return true;
    return false;
}

/* A stage's run was meant to count. Were it only set aside, a node that an override of
 * its own slows down would pass on the others' results. */
static void hold_own_run(struct judge *judge, struct tally *tally,
                         const struct sample *sample, const char *override)
{
    const struct run *run = sample->run->run;
    if (history_change_since(judge, run->sequence, &sample->view->place->hosts,
                             tally->gate->stages))
        return;
    tally->touched = true;
    outcome_needs_repair(judge, tally, &sample->view->place->hosts);
    outcome_hold_at(judge, tally, sample,
                    "a run with %s is an experiment, and does not count: take that out "
                    "of the nodes' environment, or declare it under site.env",
                    override);
}

/* An override excuses no wrong transport. */
bool experiment_sets_aside(struct judge *judge, struct tally *tally,
                           const struct group *group, const struct sample *sample)
{
    const struct run *run = sample->run->run;
    const char *override = run->status == RUN_OK
                               ? experiment_override(judge, tally->gate, sample->run)
                               : NULL;
    bool is_apart = experiment_is_apart(judge, tally->gate, run) ||
                    is_another_gates_row(judge, tally->gate, group, sample);
    if (!is_apart && (!override || (text_equal(transport_of(sample), "socket") &&
                                    text_equal(tally->gate->transport, "rdma"))))
        return false;
    /* The algorithms that a stage forces are no news. */
    if (is_apart && labels_get(run->facts, "spans"))
        return true;
    if (run->origin != ORIGIN_IMPORTED && labels_get(run->facts, "spans")) {
        hold_own_run(judge, tally, sample, override);
    } else if (!tally->set_aside) {
        tally->set_aside =
            override ? arena_printf(
                           judge->arena,
                           "a run with %s is an experiment, and does not count: run it "
                           "without, or declare that under site.env",
                           override)
                     : "a run that is an experiment does not count";
        outcome_remark(judge, tally, tally->set_aside);
    }
    return true;
}
