/* SPDX-License-Identifier: Apache-2.0 */
#include <inttypes.h>
#include <string.h>

#include "analysis/arithmetic.h"
#include "base/text.h"
#include "base/units.h"
#include "contract/cluster.h"
#include "report/page.h"
#include "report/plan.h"

enum { SHOWN_PAIRS = 3, NAME_WIDTH = 25 };

#define row(page, label, ...) page_item(page, 2, NAME_WIDTH, label, __VA_ARGS__)

static void show_list(struct page *page, const char *heading, string_list lines)
{
    if (lines.count)
        page_heading(page, heading);
    VEC_EACH(line, &lines)
        page_line(page, TONE_PLAIN, "  %s", *line);
}

static void show_counts(struct page *page, const struct plan_sheet *sheet)
{
    const struct pairing_request *request = pairing_request_of(sheet->pairing);
    struct coverage_counts counts =
        coverage_count((int64_t)request->nodes.count, sheet->gpus_per_node,
                       (int64_t)request->rails.count);
    page_heading(page, "The cluster");
    row(page, "nodes", "%zu", request->nodes.count);
    row(page, "rails", "%zu", request->rails.count);
    if (sheet->gpus_per_node) {
        row(page, "GPUs", "%" PRId64, counts.gpus);
        row(page, "directed local GPU pairs", "%" PRId64, counts.local_pairs);
    }
    row(page, "node pairs", "%" PRId64, counts.node_pairs);
    row(page, "pair and rail cases", "%" PRId64, counts.pair_rail_cases);
}

static void show_coverage(struct page *page, const struct pairing_coverage *coverage)
{
    const char *figures[PATH_CLASS_COUNT];
    int width = 0;
    for (int i = 0; i < PATH_CLASS_COUNT; i++) {
        figures[i] = arena_printf(&page->arena, "%" PRIu64 " of %" PRIu64,
                                  coverage->of[i].covered, coverage->of[i].total);
        if (width < (int)strlen(figures[i]))
            width = (int)strlen(figures[i]);
    }
    page_heading(page, "Covered");
    for (int i = 0; i < PATH_CLASS_COUNT; i++)
        if (coverage->of[i].covered)
            row(page, path_class_words[i].name, "%-*s  does not show %s", width,
                figures[i], path_class_words[i].not_shown);
        else if (coverage->of[i].total)
            row(page, path_class_words[i].name, "%s", figures[i]);
}

/* A booking is made in minutes, so those are given beside hours. */
static const char *time_words(struct arena *arena, double seconds)
{
    if (seconds < 120)
        return quantity_format(arena, seconds, unit_find("s"), 6);
    const char *minutes = quantity_format(arena, seconds / 60, unit_find("min"), 4);
    return seconds < 7200 ? minutes
                          : arena_printf(arena, "%s (%s)", minutes,
                                         quantity_format(arena, seconds / 3600,
                                                         unit_find("h"), 3));
}

static void show_time(struct page *page, const struct plan_sheet *sheet,
                      const struct pairing_coverage *coverage)
{
    struct arena *arena = &page->arena;
    struct plan_time time = plan_time(sheet, coverage);
    string_list left_out = plan_time_left_out(arena);
    page_heading(page, "Time, for one test of each case");
    row(page, "runs", "%.0f: %" PRIu64 " case%s x %" PRId64 " repeat%s, of %s each",
        time.runs, coverage->cases, text_plural(coverage->cases), sheet->repeats,
        text_plural((size_t)sheet->repeats),
        time_words(arena, (double)sheet->slot_ms / 1000));
    row(page, "side by side", "%s", time_words(arena, time.side_by_side_s));
    row(page, "serial", "%s", time_words(arena, time.serial_s));
    row(page, "not included", "%s", text_join(arena, &left_out, ", "));
    if (sheet->asides.count)
        page_heading(page, "Apart from that, by the contract");
    VEC_EACH(aside, &sheet->asides)
        row(page, aside->name, "%s%s", time_words(arena, aside->seconds), aside->words);
}

static void add_port(struct buffer *line, const struct pairing_request *request,
                     bool with_rail, uint32_t node, uint16_t rail)
{
    buffer_puts(line, request->nodes.items[node]);
    if (with_rail)
        buffer_printf(line, "/%s", request->rails.items[rail]);
}

static void show_round(FILE *out, const struct pairing *pairing, size_t round, bool all)
{
    const struct pairing_request *request = pairing_request_of(pairing);
    bool with_rails = !pairing_rails_alike(pairing);
    struct page page = page_open(out);
    struct buffer line = {0};
    pairing_cases cases = {0};
    plan_round(pairing, round, &page.arena, &cases);
    size_t shown = all || cases.count <= SHOWN_PAIRS + 1 ? cases.count : SHOWN_PAIRS;
    for (size_t i = 0; i < shown; i++) {
        const struct pairing_case *path = &cases.items[i];
        buffer_separate(&line, ", ");
        add_port(&line, request, with_rails, path->node, path->rail);
        buffer_puts(&line, " > ");
        add_port(&line, request, with_rails, path->peer, path->peer_rail);
    }
    if (shown < cases.count)
        buffer_printf(&line, " and %zu more", cases.count - shown);
    page_line(&page, TONE_PLAIN, "  %-4zu %s", round + 1, buffer_text(&line));
    buffer_release(&line);
    page_close(&page);
}

static void show_rounds(struct page *page, const struct pairing *pairing, bool all)
{
    size_t rounds = pairing_rounds(pairing), round = 0;
    page_heading(page, pairing_rails_alike(pairing) ? "Rounds, on every rail"
                                                    : "Rounds, as node/rail");
    while (round < rounds && (all || round < PAIRING_USUAL_ROUNDS) &&
           !ferror(page->out))
        show_round(page->out, pairing, round++, all);
    if (round < rounds)
        page_line(page, TONE_FAINT, "  and %zu more (--all lists them)",
                  rounds - round);
}

void plan_print(FILE *out, const struct plan_sheet *sheet, bool all)
{
    const struct pairing *pairing = sheet->pairing;
    struct pairing_coverage coverage = pairing_coverage(pairing);
    struct page page = page_open(out);
    string_list reasons = plan_reasons(&page.arena, pairing, &coverage);
    page_line(&page, TONE_STRONG, "%s",
              pairing_headline(&page.arena, pairing, &coverage));
    VEC_EACH(reason, &reasons)
        page_line(&page, TONE_PLAIN, "%s", *reason);
    show_counts(&page, sheet);
    show_coverage(&page, &coverage);
    show_list(&page, "Omitted", pairing_omissions(&page.arena, &coverage));
    show_list(&page, "A pass does not prove",
              plan_limits(&page.arena, pairing, &coverage));
    show_time(&page, sheet, &coverage);
    show_rounds(&page, pairing, all);
    page_close(&page);
}
