/* SPDX-License-Identifier: Apache-2.0 */
/* A diff, for a terminal. */

#include "base/hostlist.h"
#include "base/text.h"
#include "fingerprint/diff.h"
#include "fingerprint/folds.h"
#include "report/page.h"

enum { SHOWN_LINES = 12 };

struct printer {
    struct page page;
    const struct diff *diff;
    bool is_terse;
};

static void print_list(struct printer *p, const char *heading, string_list lines)
{
    size_t shown = p->is_terse && lines.count > SHOWN_LINES ? SHOWN_LINES : lines.count;
    if (lines.count)
        page_heading(&p->page, heading);
    for (size_t i = 0; i < shown; i++)
        page_line(&p->page, TONE_PLAIN, "  %s", lines.items[i]);
    if (shown < lines.count)
        page_line(&p->page, TONE_FAINT, "  and %zu more; --all shows them",
                  lines.count - shown);
}

static void print_shifts(struct printer *p, const char *heading, enum shift_kind first,
                         enum shift_kind last)
{
    print_list(
        p, heading,
        shifts_fold(&p->page.arena, &p->diff->comparison, first, last, p->is_terse));
}

static void print_side(struct printer *p, const char *side,
                       const struct fingerprint *print)
{
    const struct print_source *source = &print->source;
    page_line(&p->page, TONE_PLAIN, "%s  %s: %s, %zu node%s, %s as of %s%s", side,
              source->package, source->name, print->nodes.count,
              text_plural(print->nodes.count), decision_names[source->decision],
              source->date, source->simulated ? ", SIMULATED" : "");
}

static const char *gate_text(struct arena *arena, const struct gate_turn *turn)
{
    return arena_printf(arena, "%s: %s, now %s%s%s%s",
                        (turn->after ? turn->after : turn->before)->id,
                        turn->before ? state_names[turn->before->state] : "not listed",
                        turn->after ? state_names[turn->after->state] : "not listed",
                        turn->nodes.count ? "; involving " : "",
                        turn->nodes.count ? hostlist_compress(arena, &turn->nodes) : "",
                        turn->is_reworded ? "; its terms changed" : "");
}

static void print_turns(struct printer *p, const char *heading, enum turn which)
{
    struct arena *arena = &p->page.arena;
    string_list lines = {0}, quiet = {0};
    VEC_EACH(turn, &p->diff->gates) {
        /* Those that had no failure and have none are many, and alike. */
        bool is_quiet = p->is_terse && !turn->nodes.count &&
                        (!turn->before || turn->before->state == STATE_PASS ||
                         turn->before->state == STATE_NOT_TESTED) &&
                        (!turn->after || turn->after->state == STATE_PASS ||
                         turn->after->state == STATE_NOT_TESTED) &&
                        !(which == TURN_CLEARED && turn->is_reworded);
        if (turn->turn == which && is_quiet)
            VEC_PUSH(arena, &quiet, (turn->after ? turn->after : turn->before)->id);
        else if (turn->turn == which)
            VEC_PUSH(arena, &lines, gate_text(arena, turn));
    }
    if (quiet.count)
        VEC_PUSH(arena, &lines,
                 arena_printf(arena, "%zu gate%s %s, such as %s", quiet.count,
                              text_plural(quiet.count),
                              which == TURN_CLEARED ? "that A left untested"
                                                    : "that B leaves untested",
                              quiet.items[0]));
    VEC_EACH(turn, &p->diff->findings) {
        const struct print_finding *finding = turn->finding;
        if (turn->turn == which)
            VEC_PUSH(arena, &lines,
                     arena_printf(arena, "%s %s%s%s", severity_names[finding->severity],
                                  finding->part ? finding->part : "",
                                  finding->part ? ": " : "", finding->text));
    }
    print_list(p, heading, lines);
}

static void print_stale(struct printer *p)
{
    struct arena *arena = &p->page.arena;
    const struct diff *diff = p->diff;
    string_list stale = stages_list(arena, diff->stale), lines = {0},
                owed = stages_list(arena, diff->stale & ~diff->after->source.stages);
    if (stale.count)
        VEC_PUSH(arena, &lines, text_join(arena, &stale, ", "));
    if (owed.count)
        VEC_PUSH(arena, &lines,
                 arena_printf(arena, "B has no gated result of: %s",
                              text_join(arena, &owed, ", ")));
    print_list(p, "Stages of A that the changes make stale", lines);
}

static void print_summary(struct printer *p)
{
    const struct diff *diff = p->diff;
    size_t unmeasured = 0;
    VEC_EACH(shift, &diff->comparison.shifts)
        unmeasured += shift->kind == SHIFT_UNMEASURED;
    page_line(&p->page, TONE_PLAIN, "%s", "");
    page_line(&p->page, diff->is_clean ? TONE_GOOD : TONE_BAD,
              "%s: %zu results compared, %zu of them figures%s",
              diff->warnings.count ? "NOT COMPARABLE"
              : diff->is_clean     ? "NO WORSE, and no part or version changed"
                                   : "WORSE OR CHANGED",
              diff->comparison.traits, diff->comparison.figures,
              unmeasured ? arena_printf(&p->page.arena, "; %zu of A's are not in B",
                                        unmeasured)
                         : "");
}

void diff_print(FILE *out, const struct diff *diff, bool shows_all)
{
    struct printer p = {page_open(out), diff, !shows_all};
    print_side(&p, "A", diff->before);
    print_side(&p, "B", diff->after);
    VEC_EACH(warning, &diff->warnings)
        page_line(&p.page, TONE_BAD, "WARNING: %s", *warning);
    print_list(&p, "Contract", diff->contract_changes);
    print_shifts(&p, "Nodes and parts", SHIFT_NEW, SHIFT_RECABLED);
    print_shifts(&p, "Versions", SHIFT_VERSION, SHIFT_VERSION);
    print_shifts(&p, "Settings and state", SHIFT_SETTING, SHIFT_SETTING);
    print_shifts(&p, "Counters", SHIFT_COUNTER, SHIFT_COUNTER);
    print_shifts(&p, "Performance, beyond noise", SHIFT_FIGURE, SHIFT_FLEET);
    print_shifts(&p, "Measured in A and not in B", SHIFT_UNMEASURED, SHIFT_UNMEASURED);
    print_turns(&p, "Gates and findings: new", TURN_NEW);
    print_turns(&p, "Gates and findings: cleared", TURN_CLEARED);
    print_turns(&p, "Gates and findings: not tested again", TURN_UNTESTED);
    print_turns(&p, "Gates and findings: still open", TURN_REMAINS);
    print_stale(&p);
    print_summary(&p);
    page_close(&p.page);
}
