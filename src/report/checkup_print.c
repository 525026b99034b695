/* SPDX-License-Identifier: Apache-2.0 */
/* A checkup for a terminal, and as JSON. */

#include "base/hostlist.h"
#include "base/text.h"
#include "report/checkup.h"
#include "report/page.h"
#include "stages/stages.h"

static const char *const level_names[] = {"ok", "warning", "problem"};
static const enum tone level_tones[] = {TONE_PLAIN, TONE_WARNING, TONE_BAD};

static const char *state_of(const struct checkup *checkup, int stage)
{
    return !stage_driver_find((enum stage)stage, checkup->contract) ? "import"
           : checkup->missing[stage].count                          ? "blocked"
                                                                    : "runs";
}

static void print_checks(struct page *page, const struct checkup *checkup)
{
    const char *topic = NULL;
    page_line(page, TONE_STRONG, "%zu node%s, through the %s launcher",
              checkup->nodes.count, text_plural(checkup->nodes.count),
              checkup->launcher);
    VEC_EACH(remark, &checkup->checks) {
        page_line(page, level_tones[remark->level], "  %-13s %-8s %s%s%s: %s",
                  text_equal(topic, remark->topic) ? "" : remark->topic,
                  level_names[remark->level],
                  hostlist_compress(&page->arena, &remark->nodes),
                  remark->peers.count ? " to " : "",
                  hostlist_compress(&page->arena, &remark->peers), remark->text);
        topic = remark->topic;
    }
}

/* Several stages lack the same things, so each remedy is given once, after them. */
static void print_stages(struct page *page, const struct checkup *checkup)
{
    struct arena *arena = &page->arena;
    string_list remedies = {0};
    page_heading(page, "Stages");
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        string_list lacks = {0};
        VEC_EACH(remark, &checkup->missing[stage]) {
            const char *remedy =
                arena_printf(arena, "%s: %s", remark->text, remark->remedy);
            VEC_PUSH(arena, &lacks,
                     arena_printf(arena, "%s (%s)", remark->text,
                                  hostlist_compress(arena, &remark->nodes)));
            if ((!checkup->contract || checkup->wanted & STAGE_BIT(stage)) &&
                !list_has(&remedies, remedy))
                VEC_PUSH(arena, &remedies, remedy);
        }
        page_line(page,
                  !stage_driver_find((enum stage)stage, checkup->contract) ? TONE_PLAIN
                  : lacks.count                                            ? TONE_BAD
                                                                           : TONE_GOOD,
                  "  %-13s %-8s %s", stage_names[stage], state_of(checkup, stage),
                  text_join(arena, &lacks, "; "));
    }
    page_line(page, TONE_FAINT,
              "  A stage marked `import` runs only with its section. Else it judges "
              "logs given "
              "to `shakedown import`.");
    if (remedies.count)
        page_heading(page, "To get what is missing");
    VEC_EACH(remedy, &remedies)
        page_line(page, TONE_PLAIN, "  %s", *remedy);
}

void checkup_print(FILE *out, const struct checkup *checkup)
{
    struct page page = page_open(out);
    print_checks(&page, checkup);
    print_stages(&page, checkup);
    fputc('\n', out);
    page_line(&page, checkup->ready ? TONE_GOOD : TONE_BAD, "%s",
              checkup->ready ? "Ready: no stage that is needed is blocked. This is no "
                               "verdict on the nodes' health."
                             : "Not ready: a stage that is needed is blocked.");
    page_close(&page);
}

static json_t *remarks_json(const remark_list *remarks)
{
    struct arena arena = {0};
    json_t *list = json_array();
    VEC_EACH(remark, remarks) {
        json_t *json = json_pack("{ss ss}", "topic", remark->topic, "level",
                                 level_names[remark->level]);
        json_put_text(json, "nodes", hostlist_compress(&arena, &remark->nodes));
        if (remark->peers.count)
            json_put_text(json, "peers", hostlist_compress(&arena, &remark->peers));
        json_put_text(json, "text", remark->text);
        json_put_text(json, "remedy", remark->remedy);
        json_array_append_new(list, json);
    }
    arena_release(&arena);
    return list;
}

json_t *checkup_json(const struct checkup *checkup)
{
    json_t *stages = json_array();
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        json_array_append_new(stages,
                              json_pack("{ss ss so}", "stage", stage_names[stage],
                                        "state", state_of(checkup, stage), "missing",
                                        remarks_json(&checkup->missing[stage])));
    return json_pack("{sb ss so so}", "ready", checkup->ready, "launcher",
                     checkup->launcher, "checks", remarks_json(&checkup->checks),
                     "stages", stages);
}
