/* SPDX-License-Identifier: Apache-2.0 */
/* The gates that were not tested. One lost node, or one load that did not run, holds
 * dozens. */

#include <string.h>

#include "base/text.h"
#include "report/writer.h"

#define LEFT_OUT "they lack only results of nodes that were left out"
enum { FEWEST_TOGETHER = 4, LINE_BYTES = 80 };

bool untested_is_excused(const struct gate_result *result)
{
    return result->gate->optional && result->state == STATE_NOT_TESTED &&
           result->effect < DECISION_HOLD;
}

void untested_show_excused(struct writer *w)
{
    bool any = false;
    VEC_EACH(entry, &w->verdict->gates) {
        const struct gate_result *result = *entry;
        if (!untested_is_excused(result))
            continue;
        if (!any)
            page_heading(&w->page, "Optional, and not tested everywhere");
        any = true;
        page_line(&w->page, TONE_PLAIN, "  %s: %s%s", result->gate->id,
                  result->holds.count ? result->holds.items[0]->reason
                                      : "no result on ",
                  result->holds.count ? "" : writer_hosts(w, &result->missing_nodes));
    }
}

bool untested_are_left_out(const struct writer *w, const string_list *nodes)
{
    VEC_EACH(node, nodes)
        if (!w->verdict->campaign || !campaign_left_out(w->verdict->campaign, *node))
            return false;
    return nodes->count > 0;
}

bool untested_needs_all_nodes(const struct gate *gate)
{
    return gate->metric && (text_equal(gate->metric, "storage.tested") ||
                            text_starts(gate->metric, "scheduler.") ||
                            text_starts(gate->metric, "contention."));
}

/* Its test ran on all the nodes that were left. */
static bool is_short_of_left_out(const struct writer *w,
                                 const struct gate_result *result)
{
    const struct verdict *verdict = w->verdict;
    const string_list *nodes = &verdict->contract->cluster.nodes;
    size_t left = 0;
    if (!verdict->campaign || !untested_needs_all_nodes(result->gate) ||
        result->holds.count != 1)
        return false;
    VEC_EACH(node, nodes)
        left += !campaign_left_out(verdict->campaign, *node);
    const char *reason = result->holds.items[0]->reason;
    return left < nodes->count &&
           (text_starts(reason, "no result has nodes=") ||
            text_starts(reason, "no result has among=")) &&
           integer_after(reason, "the evidence has ") >= (int64_t)left;
}

bool untested_lacks_only_left_out(const struct writer *w,
                                  const struct gate_result *result)
{
    if (is_short_of_left_out(w, result))
        return true;
    /* Its other gaps hold nothing. */
    VEC_EACH(hold, &result->holds)
        if (result->gate->optional &&
            text_starts((*hold)->reason, "a run is incomplete"))
            return untested_are_left_out(w, &(*hold)->nodes);
    bool only = result->judged && (!result->missing_nodes.count ||
                                   untested_are_left_out(w, &result->missing_nodes));
    VEC_EACH(hold, &result->holds)
        only &= untested_are_left_out(w, &(*hold)->nodes);
    return only;
}

/* What it has in common with others, in words; NULL if it has a story of its own. */
static const char *cause_of(struct writer *w, const struct gate_result *result)
{
    const struct hold *hold = result->holds.count == 1 ? result->holds.items[0] : NULL;
    if (w->most != SHOWN_ENTRIES || result->effect == DECISION_ACCEPT ||
        !result->gate->metric)
        return NULL;
    if (untested_lacks_only_left_out(w, result))
        return LEFT_OUT;
    if (result->judged || !hold)
        return NULL;
    if (text_starts(hold->reason, "the evidence has no "))
        return "the evidence has no result for them";
    const char *unavailable = text_after(hold->reason, " is unavailable: ");
    return hold->nodes.count ? arena_printf(w->arena, "%s (%s)",
                                            unavailable ? unavailable : hold->reason,
                                            writer_hosts(w, &hold->nodes))
                             : NULL;
}

struct batch {
    const char *cause, *next;
    string_list ids;
    const struct hold *hold;
};

static void show_batch(struct writer *w, const struct batch *batch)
{
    struct buffer line = {0};
    const char *label = "gates";
    fputc('\n', w->page.out);
    page_line(&w->page, TONE_WARNING, "NOT TESTED  %zu gates (--all shows each)",
              batch->ids.count);
    VEC_EACH(id, &batch->ids) {
        buffer_printf(&line, "%s%s", *id, id == VEC_LAST(&batch->ids) ? "" : ", ");
        if (id != VEC_LAST(&batch->ids) && line.length + strlen(id[1]) < LINE_BYTES)
            continue;
        detail(w, label, "%s", text_trim(buffer_text(&line)));
        buffer_cut(&line, 0);
        label = "";
    }
    buffer_release(&line);
    detail(w, "why", "%s", batch->cause);
    if (batch->hold && batch->hold->file)
        detail(w, "", "%s", writer_cite(w, batch->hold->file, batch->hold->line));
    if (batch->next)
        detail(w, "get it", "%s", writer_command(w, batch->next, NULL));
}

void untested_show(struct writer *w)
{
    const struct verdict *verdict = w->verdict;
    struct batch **batches =
        ARENA_ARRAY(w->arena, struct batch *, verdict->gates.count);
    struct map by_cause = {0};
    for (size_t i = 0; i < verdict->gates.count; i++) {
        const struct gate_result *result = verdict->gates.items[i];
        const char *cause =
            result->state == STATE_NOT_TESTED ? cause_of(w, result) : NULL;
        if (!cause)
            continue;
        bool has_results = text_equal(cause, LEFT_OUT);
        const char *next = has_results ? NULL : result->next;
        const char *key = arena_printf(w->arena, "%s %s", cause, next ? next : "");
        if (!(batches[i] = map_get(&by_cause, key))) {
            struct batch batch = {cause, next,
                                  .hold = has_results ? NULL : result->holds.items[0]};
            batches[i] = arena_copy(w->arena, &batch, sizeof batch);
            map_put(w->arena, &by_cause, key, batches[i]);
        }
        VEC_PUSH(w->arena, &batches[i]->ids, result->gate->id);
    }
    for (size_t i = 0; i < verdict->gates.count; i++) {
        const struct gate_result *result = verdict->gates.items[i];
        if (batches[i] && batches[i]->ids.count >= FEWEST_TOGETHER) {
            if (batches[i]->ids.items[0] == result->gate->id)
                show_batch(w, batches[i]);
        } else if (result->state == STATE_NOT_TESTED &&
                   (w->most != SHOWN_ENTRIES || !untested_is_excused(result))) {
            gate_show_untested(w, result);
        }
    }
}
