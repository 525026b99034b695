/* SPDX-License-Identifier: Apache-2.0 */
/* The outcome of a canary, for a terminal and as JSON. */

#include <math.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "canary/canary.h"
#include "report/page.h"

static const enum tone tones[] = {TONE_GOOD, TONE_WARNING, TONE_WARNING, TONE_BAD};

/* Only what the baseline has results for can go stale. */
static string_list stale_stages(struct arena *arena, const struct canary *canary,
                                stage_set stale)
{
    return stages_list(arena, stale & canary->baseline.source.stages);
}

static stage_set all_stale(const struct canary *canary)
{
    stage_set stale = 0;
    VEC_EACH(node, &canary->nodes)
        stale |= (*node)->stale;
    return stale;
}

/* NULL if nothing is stale. */
static const char *rerun_command(struct arena *arena, const struct canary *canary)
{
    string_list stages = stale_stages(arena, canary, all_stale(canary));
    const char *launcher = canary->request.launcher;
    if (!stages.count)
        return NULL;
    return arena_printf(
        arena, "shakedown run %s --contract CONTRACT --out evidence-%s --approve%s%s",
        text_join(arena, &stages, " "), clock_format_compact(canary->began_us).text,
        launcher ? " --launcher " : "", launcher ? launcher : "");
}

static const char *remark_name(const struct remark *remark)
{
    return remark->state == CANARY_HEALTHY ? "note" : canary_state_names[remark->state];
}

static void print_rate(struct page *page, const struct rate *rate)
{
    struct buffer text = {0};
    const char *gpu = labels_get(rate->labels, "gpu"),
               *op = labels_get(rate->labels, "op");
    VEC_EACH(reading, &rate->readings) {
        buffer_separate(&text, ", ");
        buffer_puts(&text, number_format(*reading, 4).text);
    }
    buffer_printf(&text, " %s", metric_find(rate->metric)->unit);
    if (!isnan(rate->baseline))
        buffer_printf(&text, " (baseline %s)", number_format(rate->baseline, 4).text);
    page_item(page, 2, 10, rate->check, "%s%s%s%s%s%s", gpu ? "gpu=" : "",
              gpu ? gpu : "", gpu ? " " : "", op ? op : "", op ? " " : "",
              buffer_finish(&text, &page->arena));
}

static void print_subject(struct page *page, const struct subject *subject)
{
    page_line(page, tones[subject->state], "%s%s: %s", subject->name,
              subject->is_group ? " together" : "", canary_state_names[subject->state]);
    for (int state = CANARY_FAULT; state >= CANARY_HEALTHY; state--)
        VEC_EACH(remark, &subject->remarks)
            if ((int)remark->state == state)
                page_item(page, 2, 10, remark_name(remark), "%s: %s", remark->check,
                          remark->text);
    if (subject->passed.count)
        page_item(page, 2, 10, "passed", "%s",
                  text_join(&page->arena, &subject->passed, ", "));
    if (subject->uncompared.count)
        page_item(page, 2, 10, "unseen", "%s",
                  text_join(&page->arena, &subject->uncompared, ", "));
    VEC_EACH(rate, &subject->rates)
        print_rate(page, *rate);
}

/* One line that can stand as the reason of a drained node. */
static const char *summary(struct arena *arena, const struct canary *canary)
{
    const struct subject *subject;
    for (size_t i = 0; (subject = canary_subject(canary, i)); i++)
        VEC_EACH(remark, &subject->remarks)
            if (remark->state == canary->state && remark->state != CANARY_HEALTHY)
                return arena_printf(arena, "%s: %s: %s: %s", remark_name(remark),
                                    subject->name, remark->check, remark->text);
    return arena_printf(arena, "healthy: %zu node%s, %s check", canary->nodes.count,
                        text_plural(canary->nodes.count), canary_form(canary));
}

void canary_print(FILE *out, const struct canary *canary)
{
    struct page page = page_open(out);
    struct arena *arena = &page.arena;
    const struct subject *subject;
    string_list quiet = {0}, stale = stale_stages(arena, canary, all_stale(canary));
    page_line(&page, tones[canary->state], "%s", summary(arena, canary));
    fputc('\n', out);
    for (size_t i = 0; (subject = canary_subject(canary, i)); i++) {
        if (canary->nodes.count > 1 && !subject->is_group && !subject->remarks.count)
            VEC_PUSH(arena, &quiet, subject->name);
        else
            print_subject(&page, subject);
    }
    if (quiet.count)
        page_line(&page, TONE_GOOD, "%s: healthy", hostlist_compress(arena, &quiet));
    if (canary->request.ignored.count)
        page_line(&page, TONE_PLAIN, "Ignored: %s",
                  text_join(arena, &canary->request.ignored, ", "));
    if (canary->baseline.source.unaccepted)
        page_line(&page, TONE_WARNING, "The baseline was not accepted: %s",
                  canary->baseline.source.unaccepted);
    if (stale.count) {
        page_heading(&page, arena_printf(arena, "Stale stages: %s",
                                         text_join(arena, &stale, ", ")));
        page_line(&page, TONE_PLAIN, "  %s", rerun_command(arena, canary));
    }
    page_close(&page);
}

static json_t *rate_json(const struct rate *rate)
{
    json_t *readings = json_array();
    VEC_EACH(reading, &rate->readings)
        json_array_append_new(readings, json_quantity(*reading));
    return json_pack("{ss ss ss so so so sb}", "check", rate->check, "metric",
                     rate->metric, "unit", metric_find(rate->metric)->unit, "labels",
                     labels_json(rate->labels), "baseline",
                     json_quantity(rate->baseline), "readings", readings, "slow",
                     rate_is_slow(rate));
}

static json_t *subject_json(struct arena *arena, const struct canary *canary,
                            const struct subject *subject)
{
    json_t *remarks = json_array(), *rates = json_array();
    string_list stale = stale_stages(arena, canary, subject->stale);
    VEC_EACH(remark, &subject->remarks)
        json_array_append_new(
            remarks, json_pack("{ss ss so}", "kind", remark_name(remark), "check",
                               remark->check, "text", json_text(remark->text)));
    VEC_EACH(rate, &subject->rates)
        json_array_append_new(rates, rate_json(*rate));
    return json_pack("{so ss so so so so so}", "name", json_text(subject->name),
                     "state", canary_state_names[subject->state], "findings", remarks,
                     "passed", json_text_list(&subject->passed), "figures", rates,
                     "unseen", json_text_list(&subject->uncompared), "stale",
                     json_text_list(&stale));
}

json_t *canary_json(const struct canary *canary)
{
    struct arena arena = {0};
    json_t *nodes = json_array();
    string_list stale = stale_stages(&arena, canary, all_stale(canary));
    VEC_EACH(node, &canary->nodes)
        json_array_append_new(nodes, subject_json(&arena, canary, *node));
    json_t *json = json_pack(
        "{si ss so ss ss so so so so so so so}", "version", 1, "state",
        canary_state_names[canary->state], "summary",
        json_text(summary(&arena, canary)), "form", canary_form(canary), "time",
        clock_format(canary->began_us).text, "seconds",
        json_quantity((double)canary->took_us / 1e6), "baseline",
        print_source_json(&canary->baseline.source), "nodes", nodes, "collective",
        canary->group ? subject_json(&arena, canary, canary->group) : json_null(),
        "ignored", json_text_list(&canary->request.ignored), "stale",
        json_text_list(&stale), "rerun", json_text(rerun_command(&arena, canary)));
    arena_release(&arena);
    return json;
}
