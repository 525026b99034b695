/* SPDX-License-Identifier: Apache-2.0 */
#include "runner/vigil.h"

#include <math.h>

#include "base/hostlist.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "stages/soak/legs.h"

#define FIRST_PAUSE_S 0.5
#define LONGEST_PAUSE_S 30.0

/* Time never adds up across a new command, a repair or an amendment. */
static int64_t beginning_of(const struct campaign *campaign)
{
    int64_t sequence = campaign->command_sequence;
    VEC_EACH(note, &campaign->notes)
        if ((note->kind == NOTE_REPAIR || note->kind == NOTE_BASELINE) &&
            note->sequence > sequence)
            sequence = note->sequence;
    return sequence;
}

/* Returns the last leg, or NULL. */
static const struct attempt *count_legs(struct vigil *vigil)
{
    const char *prefix = leg_prefix(vigil->runner->arena, vigil->told.name);
    const struct attempt *last = NULL;
    vigil->told.legs = 0;
    VEC_EACH(attempt, &vigil->runner->campaign->attempts) {
        if (text_starts((*attempt)->name, prefix)) {
            last = *attempt;
            vigil->told.legs++;
        }
    }
    return last;
}

static string_list lost_among(struct arena *arena, struct executor *executor,
                              const string_list *nodes)
{
    string_list lost = {0};
    VEC_EACH(node, nodes)
        if (executor->report(executor, *node).problem)
            VEC_PUSH(arena, &lost, *node);
    return lost;
}

static void reach_again(struct vigil *vigil, const string_list *nodes)
{
    struct runner *runner = vigil->runner;
    struct executor *executor = runner->request->executor;
    struct arena arena = {0};
    struct error ignored; /* each node's report tells why it is still away */
    double rejoin_s = runner->ledger->contract->soak->rejoin_s, pause_s = FIRST_PAUSE_S;
    int64_t until_us = executor->steady_us(executor) + (int64_t)(1e6 * rejoin_s);
    string_list lost = lost_among(&arena, executor, nodes);
    if (runner->until_us && runner->until_us < until_us)
        until_us = runner->until_us;
    if (lost.count && !interrupt_requested())
        runner_say(runner->request, "stage soak: waiting up to %g s for %s: %s",
                   rejoin_s, hostlist_compress(&arena, &lost),
                   executor->report(executor, lost.items[0]).problem);
    while (lost.count && !interrupt_requested() &&
           executor->steady_us(executor) < until_us) {
        runner_pause(
            runner,
            fmin(pause_s, (double)(until_us - executor->steady_us(executor)) / 1e6));
        pause_s = fmin(2 * pause_s, LONGEST_PAUSE_S);
        if (!interrupt_requested())
            executor->connect(executor, nodes, &ignored);
        lost = lost_among(&arena, executor, nodes);
    }
    arena_release(&arena);
}

int vigil_await(struct vigil *vigil, const string_list *nodes)
{
    struct runner *runner = vigil->runner;
    struct executor *executor = runner->request->executor;
    string_list lost = lost_among(runner->arena, executor, nodes);
    if (!lost.count)
        return 0;
    reach_again(vigil, nodes);
    if (interrupt_requested())
        return 0;
    VEC_EACH(node, &lost)
        map_put(runner->arena, &vigil->told.boots, *node, "");
    VEC_EACH(node, nodes) {
        const char *problem = executor->report(executor, *node).problem;
        if ((problem ? runner_leave_out(runner, *node, LEFT_OUT_UNREACHABLE, problem)
                     : runner_take_back(runner, *node)) < 0)
            return -1;
    }
    /* The cause is then a lost login, network or allocation. */
    runner->unfinished |= runner_active_nodes(runner, runner->arena).count == 0;
    return store_commit(&runner->ledger->store, runner->err);
}

int vigil_open(struct vigil *vigil, struct runner *runner)
{
    *vigil = (struct vigil){.told.name =
                                arena_printf(runner->arena, "soak-%lld",
                                             (long long)beginning_of(runner->campaign)),
                            .runner = runner};
    const struct attempt *last = count_legs(vigil);
    string_list awaited = runner_active_nodes(runner, runner->arena);
    if (!last)
        return 0;
    VEC_EACH(node, &last->nodes) {
        const struct note *out = campaign_left_out(runner->campaign, *node);
        if (out && text_equal(out->id, LEFT_OUT_UNREACHABLE))
            VEC_PUSH(runner->arena, &awaited, *node);
    }
    return vigil_await(vigil, &awaited);
}

void vigil_update(struct vigil *vigil)
{
    struct runner *runner = vigil->runner;
    struct executor *executor = runner->request->executor;
    count_legs(vigil);
    VEC_EACH(node, &runner->request->nodes) {
        const char *id = executor->report(executor, *node).boot_id;
        if (id && *id)
            map_put(runner->arena, &vigil->told.boots, *node,
                    text_word(runner->arena, id));
    }
}
